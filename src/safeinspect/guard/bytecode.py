"""Facts about a function that are read from its instructions."""

from __future__ import annotations

import dis
import functools
import sys
import types
from typing import NamedTuple

_RESUMABLE = 0x20 | 0x80 | 0x200  # generators and both kinds of coroutine
_VARIADIC, _KEYWORDS = 0x04, 0x08


def _opcodes(*names: str) -> frozenset[int]:
    return frozenset(dis.opmap[name] for name in names if name in dis.opmap)


_ENTERS = _opcodes("SETUP_WITH", "BEFORE_WITH", "LOAD_SPECIAL")
_HANDLERS = _ENTERS | _opcodes("SETUP_FINALLY", "SETUP_ASYNC_WITH", "PUSH_EXC_INFO")
_YIELDS = _opcodes("YIELD_VALUE", "YIELD_FROM")
_BACKWARD_JUMPS = frozenset(dis.hasjabs) | _opcodes(*(name for name in dis.opmap if "JUMP_BACKWARD" in name))
_REMEMBERED = 4096


class Facts(NamedTuple):
    is_resumable: bool
    loops: bool  # before 3.11 this errs towards yes
    spins_unseen: bool
    has_handlers: bool
    may_wait: bool  # it has a `with` block, or names something that takes a lock or sleeps
    keywords_position: int | None  # of the variable that takes `**keywords`


@functools.lru_cache(maxsize=_REMEMBERED)
def facts_of(code: types.CodeType) -> Facts:
    opcodes = set(code.co_code[::2])
    names = " ".join((*code.co_names, *code.co_varnames, *code.co_freevars))
    last_parameter = code.co_argcount + code.co_kwonlyargcount + bool(code.co_flags & _VARIADIC)
    return Facts(
        is_resumable(code),
        bool(opcodes & _BACKWARD_JUMPS),
        _spins_unseen(code),
        bool(opcodes & _HANDLERS),
        bool(opcodes & _ENTERS) or any(word in names for word in ("acquire", "sleep", "__enter__")),
        last_parameter if code.co_flags & _KEYWORDS else None,
    )


def is_resumable(code: types.CodeType) -> bool:
    return bool(code.co_flags & _RESUMABLE)


def _spins_unseen(code: types.CodeType) -> bool:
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


def is_yielding(frame: types.FrameType) -> bool:
    """For a frame that is being left. Depending on the version, it stands at the yield or next to it."""
    raw, offset = frame.f_code.co_code, frame.f_lasti
    neighbour = offset + 2 if sys.version_info < (3, 11) else offset - 2 if sys.version_info >= (3, 13) else offset
    return raw[offset] in _YIELDS or raw[neighbour % len(raw)] in _YIELDS
