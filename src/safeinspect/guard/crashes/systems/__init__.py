"""What each system and processor contributes to surviving a crash. `common.py` says what that is."""
