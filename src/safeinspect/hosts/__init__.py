"""One adapter for each tool that shows values."""
