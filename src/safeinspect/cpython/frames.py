"""Reading a running frame's variables and value stack from its memory.

`frame.f_locals` will not do. It leaves out the value stack, and before Python 3.13 it refreshes the frame's dictionary,
which undoes what the user has assigned at a debugger's prompt.

A frame keeps its variables and then its stack in one array of pointers. Each is called a slot here, and is named by its
index in `WORDS`. Only `first_slot` gives such an index, and only if `FRAMES` is there.
"""

from __future__ import annotations

import ctypes
import sys
import types
from typing import Any

from safeinspect.cpython import Capability, expect, versions
from safeinspect.cpython.memory import COUNT_MASK, OBJECTS, WORDS, c_function, object_at, release, words_of

_DATA_WORD = 3  # A frame object points to its data after its count, its type and `f_back`.
_TAGS = 3  # From 3.14 a slot's low bits mark a borrowed reference, or an integer that is no object.


def _find_slots() -> int:
    """How many words of a frame's data come before its first slot.

    The sample is the frame of a call that has returned. Such a frame keeps its data inside itself, so the pointer to
    the data can be checked without being followed.
    """

    def finished_frame(first: object, second: object) -> types.FrameType:
        return sys._getframe()

    def find_in(frame: types.FrameType) -> int:
        words = [word & ~_TAGS for word in words_of(frame, frame.__sizeof__())]
        data = (words[_DATA_WORD] - id(frame)) >> 3 if versions.FRAME_DATA_IS_SEPARATE else 0
        first = words.index(id(arguments[0]))
        expect(0 <= data < first and words[first + 1] == id(arguments[1]), "a frame")
        return first - data

    arguments = object(), object()
    # The sample refers to this frame, so a variable for it here would make a cycle that holds the whole stack.
    return find_in(finished_frame(*arguments))


def _find_generator() -> Any:
    """The C function that gives a frame's generator, or else the word of a frame that points to it."""
    if versions.FRAME_DATA_IS_SEPARATE:
        return c_function("PyFrame_GetGenerator", ctypes.c_size_t, ctypes.py_object)
    sample: Any = (each for each in "")
    return words_of(sample.gi_frame).index(id(sample))


FRAMES = Capability("read a running function's variables and operands", _find_slots, OBJECTS)
GENERATORS = Capability("find the generator that a frame belongs to", _find_generator, OBJECTS)


def first_slot(frame: types.FrameType) -> int:
    """The slot of the frame's first variable. It is valid for as long as the frame runs."""
    offset, start = FRAMES.require(), id(frame) >> 3
    return offset + (WORDS[start + _DATA_WORD] >> 3 if versions.FRAME_DATA_IS_SEPARATE else start)


def read_slots(start: int, count: int) -> list[Any]:
    """The objects in these slots, leaving out the empty ones. The caller must know that they are in use."""
    return [object_at(word & ~_TAGS) for word in WORDS[start : start + count] if word > _TAGS]


def first_operand(start: int) -> Any:
    """As `read_slots(start, count)[0]`, but quicker. Some versions put an empty slot before a call's function."""
    word = WORDS[start]
    return object_at((word if word > _TAGS else WORDS[start + 1]) & ~_TAGS)


def class_address(slot: int) -> int:
    """The `id` of the class of a slot's object. Reading it from memory is several times quicker than `object_at`."""
    return WORDS[(WORDS[slot] >> 3) + 1]  # type: ignore[no-any-return]


def class_addresses(start: int, count: int) -> list[int]:
    return [WORDS[(word >> 3) + 1] for word in WORDS[start : start + count] if word > _TAGS]


def unshared_object(slot: int) -> object:
    """The object in a slot, if nothing else refers to it; otherwise None."""
    word = WORDS[slot]
    return object_at(word) if word > _TAGS and not word & _TAGS and WORDS[word >> 3] & COUNT_MASK == 1 else None


def argument(frame: types.FrameType, position: int) -> Any:
    """What the parameter at this position holds now; None if it has been deleted. The frame must be running."""
    code = frame.f_code
    name = code.co_varnames[position]
    if not FRAMES:
        return frame.f_locals.get(name)
    is_cell = name in code.co_cellvars
    if is_cell and versions.CELLS_HAVE_SLOTS_OF_THEIR_OWN:
        position = code.co_nlocals + code.co_cellvars.index(name)
    (value,) = read_slots(first_slot(frame) + position, 1) or (None,)
    try:
        return value.cell_contents if is_cell and type(value) is types.CellType else value
    except ValueError:
        return None


def generator_of(frame: types.FrameType) -> Any:
    """The generator or coroutine that owns the frame; None if there is none, or no longer."""
    found = GENERATORS.require()
    address = found(frame) if versions.FRAME_DATA_IS_SEPARATE else WORDS[(id(frame) >> 3) + found]
    generator = object_at(address) if address else None
    if versions.FRAME_DATA_IS_SEPARATE:
        release(address)
    return generator
