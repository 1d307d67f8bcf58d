"""A question about a value, and its answer."""
