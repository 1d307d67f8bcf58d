"""Running the program's code in the program itself."""
