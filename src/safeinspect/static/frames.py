"""Reading a running frame's variables and value stack from its memory.

`frame.f_locals` will not do. It leaves out the value stack, and before Python 3.13 it refreshes the frame's dictionary,
which undoes what the user has assigned at a debugger's prompt.

A frame keeps its variables and then its stack in one array of pointers, called slots here. Where that array starts is
found by looking for a known argument. `READABLE` is false on builds that are not laid out in that way.
"""

from __future__ import annotations

import _ctypes
import ctypes
import sys
import types
from collections.abc import Callable
from typing import Any

from safeinspect import static

_IS_USUAL_BUILD = sys.maxsize > 2**32 and "free-threading" not in sys.version
_DATA_POINTER = 3  # From 3.11 a frame object points to its data, after its count, its type and `f_back`.
_LONGEST_HEADER = 64
_COUNT = 0xFFFFFFFF  # of an object's first word
_TAGS = 3  # From 3.14 a slot's low bits mark a borrowed reference, or an integer that is no object.

# All of memory: the word at an address is `WORDS[address >> 3]`.
WORDS: Any = (ctypes.c_size_t * (2**56 if _IS_USUAL_BUILD else 0)).from_address(0)
object_at: Callable[[int], Any] = vars(_ctypes)["PyObj_FromPtr"]


def _data_of(frame: types.FrameType) -> int:
    return WORDS[(id(frame) >> 3) + _DATA_POINTER] >> 3 if sys.version_info >= (3, 11) else id(frame) >> 3


def _find_slots(first: object, second: object) -> int:
    data = _data_of(sys._getframe())
    for offset in range(_LONGEST_HEADER):
        if (WORDS[data + offset] & ~_TAGS, WORDS[data + offset + 1] & ~_TAGS) == (id(first), id(second)):
            return offset
    return 0


_SLOTS = _find_slots(object(), object()) if _IS_USUAL_BUILD else 0
READABLE = bool(_SLOTS)


def first_slot(frame: types.FrameType) -> int:
    """The index in WORDS of the frame's first variable. It holds while the frame runs."""
    return _data_of(frame) + _SLOTS


def read_slots(start: int, count: int) -> list[Any]:
    """The objects in these slots, leaving out the empty ones. The caller must know that they are in use."""
    return [object_at(word & ~_TAGS) for word in WORDS[start : start + count] if word > _TAGS]


def argument(frame: types.FrameType, position: int) -> object:
    """What the parameter at this position holds now, or `static.ABSENT`. The frame must be on this thread's stack."""
    code = frame.f_code
    name = code.co_varnames[position]
    if not READABLE:
        return frame.f_locals.get(name, static.ABSENT)
    is_cell = name in code.co_cellvars
    if is_cell and sys.version_info < (3, 11):
        position = code.co_nlocals + code.co_cellvars.index(name)
    (value,) = read_slots(first_slot(frame) + position, 1) or (static.ABSENT,)
    return contents_of(value) if is_cell and type(value) is types.CellType else value


def is_only_reference(word: int) -> bool:
    """Whether a slot's word is the one reference that its object has."""
    return word > _TAGS and not word & _TAGS and WORDS[word >> 3] & _COUNT == 1


def holds(word: int, value: object) -> bool:
    return word & ~_TAGS == id(value)


if sys.version_info >= (3, 11):
    _get_generator = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object)(("PyFrame_GetGenerator", ctypes.pythonapi))
    _release = ctypes.PYFUNCTYPE(None, ctypes.c_size_t)(("Py_DecRef", ctypes.pythonapi))

    def generator_of(frame: types.FrameType) -> object:
        """The generator or coroutine that owns the frame; None if there is none, or no longer."""
        address = _get_generator(frame)
        generator = object_at(address) if address else None
        _release(address)
        return generator

else:
    _sample = (each for each in "")
    _header = range(_SLOTS)
    _GENERATOR = next((word for word in _header if WORDS[_data_of(_sample.gi_frame) + word] == id(_sample)), 0)

    def generator_of(frame: types.FrameType) -> object:
        address = WORDS[_data_of(frame) + _GENERATOR]
        return object_at(address) if address else None


def contents_of(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return static.ABSENT
