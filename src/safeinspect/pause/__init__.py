"""One pause of one thread."""
