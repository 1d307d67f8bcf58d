"""What a new copy does to itself before it runs any of the program's code, on any system."""
