"""The `safeinspect` command."""
