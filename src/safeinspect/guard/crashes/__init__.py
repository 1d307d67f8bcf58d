"""Remembering which looks have crashed the program."""
