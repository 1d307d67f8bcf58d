"""Simple facts about a function that are read from its instructions, such as whether it loops.

The guard uses them to choose which events its hooks need. It does so on any version, since it must always be able to
stop a recursion. So an instruction's name that does not exist here matches nothing, and a wrong answer on an unknown
version costs only speed or a placeholder. Whatever has to be right about every instruction asks for `BYTECODE` first.
"""

from __future__ import annotations

import dis
import functools
import types

from safeinspect.cpython import Capability, expect, versions

_RESUMABLE = 0x20 | 0x80 | 0x200  # generators and both kinds of coroutine
_VARIADIC, _KEYWORDS = 0x04, 0x08


def _opcodes(*names: str) -> frozenset[int]:
    return frozenset(dis.opmap[name] for name in names if name in dis.opmap)


_ENTERS = _opcodes("SETUP_WITH", "BEFORE_WITH", "LOAD_SPECIAL")
_HANDLERS = _ENTERS | _opcodes("SETUP_FINALLY", "SETUP_ASYNC_WITH", "PUSH_EXC_INFO")
_YIELDS = _opcodes("YIELD_VALUE", "YIELD_FROM")
_RAISES, _NOPS, _EXITS = map(_opcodes, ("RAISE_VARARGS", "NOP", "WITH_EXCEPT_START"))
JUMPS = frozenset(getattr(dis, "hasjump", None) or (*dis.hasjrel, *dis.hasjabs))
_BACKWARD_JUMPS = _opcodes(*(name for name in dis.opmap if "JUMP_BACKWARD" in name)) or frozenset(dis.hasjabs)
_REMEMBERED = 4096


def _check_format() -> None:
    """Each instruction is an opcode and one byte of argument, and the few that are looked for by name exist."""
    raw = _opcodes.__code__.co_code
    is_paired = all(raw[each.offset] == each.opcode and not each.offset % 2 for each in dis.get_instructions(_opcodes))
    expect(is_paired and all((_ENTERS, _YIELDS, _RAISES, _EXITS, _BACKWARD_JUMPS)), "bytecode")


BYTECODE = Capability("read a function's instructions", _check_format)


class Facts:
    """Working these out takes some microseconds, so whoever needs them at every call keeps them."""

    def __init__(self, code: types.CodeType) -> None:
        opcodes = set(code.co_code[::2])
        names = " ".join((*code.co_names, *code.co_varnames, *code.co_freevars))
        last_parameter = code.co_argcount + code.co_kwonlyargcount + bool(code.co_flags & _VARIADIC)
        self.is_resumable = is_resumable(code)
        self.loops = bool(opcodes & _BACKWARD_JUMPS)  # With absolute jumps, this errs towards yes.
        self.spins_unseen = spins_unseen(code)
        self.has_handlers = bool(opcodes & _HANDLERS)
        # It has a `with` block, or names something that takes a lock or sleeps.
        self.may_wait = bool(opcodes & _ENTERS) or any(word in names for word in ("acquire", "sleep", "__enter__"))
        # Calling its trace hook would refill the dictionary that `locals()` gave it.
        self.is_disturbed_by_hooks = versions.HOOKS_COPY_VARIABLES and _gets_its_variables(code)
        # The positions of the variables that take `*arguments` and `**keywords`.
        self.variadic_position = last_parameter - 1 if code.co_flags & _VARIADIC else None
        self.keywords_position = last_parameter if code.co_flags & _KEYWORDS else None


def takes_only_positions(code: types.CodeType) -> bool:
    """Whether it is a plain function, each of whose parameters can be given by position."""
    return not (code.co_flags & (_RESUMABLE | _VARIADIC | _KEYWORDS) or code.co_kwonlyargcount)


def is_resumable(code: types.CodeType) -> bool:
    return bool(code.co_flags & _RESUMABLE)


def _gets_its_variables(code: types.CodeType) -> bool:
    if "vars" in code.co_names:
        without_argument = (dis.opmap["LOAD_GLOBAL"], code.co_names.index("vars") % 256, dis.opmap["CALL_FUNCTION"], 0)
        if bytes(without_argument) in code.co_code:
            return True
    return "locals" in code.co_names or "f_locals" in code.co_names


def spins_unseen(code: types.CodeType) -> bool:
    """Before 3.12, `while True: pass` on one line is a jump to itself, which makes no line event."""
    if versions.JUMP_TO_ITSELF_IS_A_LINE_EVENT:
        return False
    if not versions.HAS_ABSOLUTE_JUMPS:
        return bytes((dis.opmap["JUMP_BACKWARD"], 1)) in code.co_code
    steps = enumerate(zip(code.co_code[::2], code.co_code[1::2]))
    jump = dis.opmap["JUMP_ABSOLUTE"]
    return any(step == (jump, 2 * index // versions.BYTES_PER_JUMP_UNIT % 256) for index, step in steps)


@functools.lru_cache(maxsize=_REMEMBERED)
def unprotected_offsets(code: types.CodeType) -> frozenset[int]:
    """Where `try:`, `except` and the exit of a `with` begin. An exception there would skip the handlers."""
    entries = getattr(dis.Bytecode(code), "exception_entries", ())
    raw = code.co_code
    tries = [entry.start - 2 for entry in entries if raw[entry.start - 2] in _NOPS]
    exits = [offset for offset in range(0, len(raw), 2) if raw[offset] in _EXITS]
    return frozenset([*tries, *exits, *(entry.target for entry in entries)])


def is_yielding(frame: types.FrameType) -> bool:
    """For a frame that is being left. Depending on the version, it stands at the yield or next to it."""
    raw, offset = frame.f_code.co_code, frame.f_lasti
    return raw[offset] in _YIELDS or raw[(offset + versions.YIELD_DISTANCE) % len(raw)] in _YIELDS


def is_at_raise_statement(entry: types.TracebackType) -> bool:
    return entry.tb_frame.f_code.co_code[entry.tb_lasti] in _RAISES
