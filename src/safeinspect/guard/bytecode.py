"""What a function is about to do that no profile hook is told of, read from its instructions."""

from __future__ import annotations

import dis
import functools
import sys
import types
from typing import NamedTuple

from safeinspect import static

_RESUMABLE = 0x20 | 0x80 | 0x200  # generators and both kinds of coroutine
_ENTERS = ("SETUP_WITH", "BEFORE_WITH", "LOAD_SPECIAL")
_ITERATES = ("GET_ITER", "FOR_ITER", "LOAD_FAST_AND_CLEAR")  # The last begins an inlined comprehension.
# From 3.14 a generator expression is handed its iterable as it is.
_MAKES_A_GENERATOR = ("MAKE_FUNCTION", "SET_FUNCTION_ATTRIBUTE") if sys.version_info >= (3, 14) else ()
_LOADS = ("LOAD_FAST", "LOAD_GLOBAL", "LOAD_DEREF", "LOAD_NAME", "STORE_FAST_LOAD_FAST")
_FILLERS = ("COPY", "EXTENDED_ARG", "PUSH_NULL", "CACHE")
_CONSUMERS = frozenset({"next", "list", "enumerate"})
_STORES = {f"{verb}_{target}" for verb in ("STORE", "DELETE") for target in ("ATTR", "SUBSCR", "SLICE", "GLOBAL")}
_OPERAND_OPCODES = frozenset(map(dis.opmap.get, (*_ENTERS, *_ITERATES, *_MAKES_A_GENERATOR)))
_REMEMBERED = 4096


class Operand(NamedTuple):
    """The `a.b.c` of `with a.b.c`, `for x in a.b.c` or `next(a.b.c)`."""

    offset: int
    is_entered: bool
    names: tuple[str, ...]

    def value_in(self, frame: types.FrameType) -> object:
        """What is stored under those names, or one of `static`'s markers."""
        first, *attributes = self.names
        variables = frame.f_locals if frame.f_code.co_flags & 1 else {}  # A class body's may be any mapping.
        value = variables[first] if first in variables else dict.get(frame.f_globals, first)
        for name in attributes:
            value = static.read_stored(value, name)
        return value


def is_resumable(code: types.CodeType) -> bool:
    return bool(code.co_flags & _RESUMABLE)


@functools.lru_cache(maxsize=_REMEMBERED)
def stores_outside_itself(code: types.CodeType) -> bool:
    return any(
        step.opname in _STORES or (step.opname == "STORE_DEREF" and step.argval in code.co_freevars)
        for step in dis.get_instructions(code)
    )


@functools.lru_cache(maxsize=_REMEMBERED)
def spins_unseen(code: types.CodeType) -> bool:
    """Before 3.12, `while True: pass` on one line is a jump to itself, which makes no line event."""
    if sys.version_info >= (3, 12):
        return False
    if sys.version_info >= (3, 11):
        return bytes((dis.opmap["JUMP_BACKWARD"], 1)) in code.co_code
    unit = 2 if sys.version_info >= (3, 10) else 1
    steps = enumerate(zip(code.co_code[::2], code.co_code[1::2]))
    jump = dis.opmap["JUMP_ABSOLUTE"]
    return any(step == (jump, 2 * index // unit % 256) for index, step in steps)


@functools.lru_cache(maxsize=_REMEMBERED)
def unprotected_offsets(code: types.CodeType) -> frozenset[int]:
    """Where `try:`, `except` and the exit of a `with` begin. An exception there would skip the handlers."""
    entries = getattr(dis.Bytecode(code), "exception_entries", ())
    raw, nop = code.co_code, dis.opmap["NOP"]
    tries = [entry.start - 2 for entry in entries if raw[entry.start - 2] == nop]
    exits = [offset for offset in range(0, len(raw), 2) if raw[offset] == dis.opmap["WITH_EXCEPT_START"]]
    return frozenset([*tries, *exits, *(entry.target for entry in entries)])


def enters_result(frame: types.FrameType) -> bool:
    """Whether the call that this frame is making gives the operand of a `with`."""
    later = (step.opname for step in dis.get_instructions(frame.f_code) if step.offset > frame.f_lasti)
    return next((name for name in later if name not in _FILLERS), "") in _ENTERS


@functools.lru_cache(maxsize=_REMEMBERED)
def operands_by_line(code: types.CodeType) -> dict[int, list[Operand]]:
    found: dict[int, list[Operand]] = {}
    if _OPERAND_OPCODES.isdisjoint(code.co_code[::2]) and _CONSUMERS.isdisjoint(code.co_names):
        return found
    line_starts = dict(dis.findlinestarts(code))
    line = first_line = start = 0
    names: list[str] = []
    is_consumed, previous = False, ""
    for step in dis.get_instructions(code):
        line = line_starts.get(step.offset) or line
        if step.opname in _FILLERS:
            continue
        if step.opname == "LOAD_ATTR" and names:
            names.append(step.argval)
            continue
        if names and (is_consumed or step.opname in (*_ENTERS, *_ITERATES)):
            found.setdefault(first_line, []).append(Operand(start, step.opname in _ENTERS, tuple(names)))
        is_consumed = (len(names) == 1 and names[0] in _CONSUMERS) or previous in _MAKES_A_GENERATOR
        names, start, first_line, previous = [], step.offset, line, step.opname
        if step.opname.startswith(_LOADS):
            names = [step.argval[-1] if type(step.argval) is tuple else step.argval]
    return found
