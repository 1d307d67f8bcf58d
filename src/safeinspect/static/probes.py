"""What debuggers ask of a value in order to show its row, other than its text."""

# Tried on every value, to see whether it is an array or a table.
ASKED_OF_ALL = frozenset({"shape", "dtype"})
# Those, and what is asked next of a value that seems to be one.
ARRAY_ATTRIBUTES = ASKED_OF_ALL | {"iloc", "ndim"}
