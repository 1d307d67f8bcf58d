"""Running the program's code in the program itself, and stopping it before it does harm. `runner` is the way in."""
