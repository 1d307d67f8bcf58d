"""Running looks in a forked copy of the paused process."""
