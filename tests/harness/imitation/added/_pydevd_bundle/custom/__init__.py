"""What the fork adds to pydevd."""
