"""The settings and the log."""
