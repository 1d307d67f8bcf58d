"""Native functions that are written as lists of calls, and run with no Python frame, no GIL and no allocation.

    Routine([Call(write, descriptor, text, length), Jump(abort)])

A function or an argument is a number, a `Cell` whose content is read when the call is made, or a buffer, which stands
for its address. `processors.py` has the machine code that steps through such a list.
"""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

Cell = ctypes.c_size_t
WORD = ctypes.sizeof(Cell)
word_at = Cell.from_address

_PLAIN, _BRANCH, _LAST = 0, 1, 2
_ARGUMENTS = 5


class Call:
    """`result` is where to keep what it gives. On Windows it can run on another `stack`, given by its top."""

    def __init__(self, function: Any, *arguments: Any, result: Cell | None = None, stack: int = _PLAIN) -> None:
        self._buffers = function, arguments
        padding = [0] * (_ARGUMENTS - len(arguments))
        self.cells = [*map(_as_cell, (function, *arguments, *padding)), Cell() if result is None else result]
        self.kind = stack


class Branch(Call):
    """If the function gives the `start` of a routine, that one's calls are made in place of the rest."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        super().__init__(function, *arguments)
        self.kind = _BRANCH


class Jump(Call):
    """Ends a routine by handing its arguments on to a function, or if that is 0 by returning a value."""

    def __init__(self, function: Any, otherwise: Any = 0) -> None:
        super().__init__(function, otherwise)
        self.kind = _LAST


class Routine:
    """It must be kept for as long as anything may run it. `System.compile` makes a C function of it."""

    def __init__(self, calls: Sequence[Call]) -> None:
        self._calls = calls
        words = [word for call in calls for word in (*map(ctypes.addressof, call.cells), call.kind)]
        self._words = (Cell * len(words))(*words)
        self.start = ctypes.addressof(self._words)


def address_of(function: Any) -> int:
    """Of a ctypes function's code."""
    return Cell.from_buffer_copy(function).value


def _as_cell(value: Any) -> Cell:
    if isinstance(value, Cell):
        return value
    if isinstance(value, int):
        return Cell(value)
    return Cell(address_of(value) if callable(value) else ctypes.addressof(value))
