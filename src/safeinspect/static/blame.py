"""Naming the code at fault, from a stack or a traceback.

A placeholder should point at the user's code. So the functions here tell the program's frames from ours and from the
debugger's, find the cycle in a runaway recursion, and turn frames into plain `Site`s that keep no value alive.
"""

from __future__ import annotations

import functools
import os
import types
from collections import Counter
from collections.abc import Sequence
from os.path import basename, dirname
from typing import Any, NamedTuple, TypeVar

from safeinspect import static
from safeinspect.base import tools
from safeinspect.base.causes import Recursion
from safeinspect.cpython import bytecode

E = TypeVar("E", bound=BaseException)

_signal = __import__("_signal")  # `signal` wraps each answer in an enum, which is slow.
_CYCLE_WINDOW = 60
_CALLS_AT_EACH_END = 1000
_PACKAGE = dirname(dirname(__file__))


class Call(NamedTuple):
    """One frame of a stack, outermost first in a list."""

    frame: types.FrameType
    line: int


class Site(NamedTuple):
    """Where a call was, with none of its values."""

    path: str
    line: int
    function: str
    module: str = ""  # as it was imported; empty if only the path is known
    offset: int = 0  # of the instruction, for a call that was under way


def calls_in_stack(frame: types.FrameType | None, outermost: types.FrameType | None) -> list[Call]:
    calls = []
    while frame is not None and frame is not outermost:
        calls.append(Call(frame, frame.f_lineno))
        frame = frame.f_back
    return calls[::-1]


def calls_in_traceback(error: BaseException) -> list[Call]:
    calls = []
    entry = vars(BaseException)["__traceback__"].__get__(error)
    while entry is not None:
        calls.append(Call(entry.tb_frame, entry.tb_lineno))
        entry = entry.tb_next
    return calls


def without_own_frames(error: E) -> E:
    """Start the exception's traceback at the program's code."""
    entry = vars(BaseException)["__traceback__"].__get__(error)
    while entry is not None and is_own_file(entry.tb_frame.f_code.co_filename):
        entry = entry.tb_next
    return BaseException.with_traceback(error, entry)


def is_own_file(path: str) -> bool:
    return path.startswith(_PACKAGE + os.sep)


def is_tool_file(path: str) -> bool:
    """Whether a file is ours, a debugger's or `reprlib`, and so never the one at fault."""
    return _is_tool_file(static.exact_text(path), tools.own_files())


@functools.lru_cache(maxsize=1024)
def _is_tool_file(path: str, own_files: tuple[str, ...]) -> bool:
    return is_own_file(path) or basename(path).startswith(("reprlib.", *own_files)) or path.startswith(own_files)


def place(path: str, line: int | None) -> str:
    return "" if path.startswith("<") else f" ({basename(path)}:{line})"


def place_of_member(cls: type, name: str) -> str:
    """Where a property or method is written, as " (app.py:7)"; empty for native code."""
    member = static.find_in_class(cls, name)[1]
    if member is static.ABSENT:
        member = static.find_in_class(cls, "__getattr__")[1]
    if static.is_a(member, property):
        member = vars(property)["fget"].__get__(member)
    elif static.is_a(member, functools.cached_property):
        member = static.read_stored(member, "func")
    if type(member) is not types.FunctionType:
        return ""
    return place(member.__code__.co_filename, member.__code__.co_firstlineno)


def repeating_code(calls: Sequence[Call]) -> set[int]:
    """The ids of the code objects that a runaway recursion goes round."""
    for window in (calls[-_CYCLE_WINDOW:], calls):
        counts = Counter(id(call.frame.f_code) for call in window)
        cycle = {code for code, count in counts.items() if count > 2}
        if cycle:
            break
    return cycle


def recursion(calls: Sequence[Call], member: str) -> Recursion:
    """Name the function that calls itself; `member` stands in when the recursion is all in C."""
    calls = _abridged(calls)
    cycle = repeating_code(calls)
    repeats = [call for call in calls if id(call.frame.f_code) in cycle]
    repeats = [call for call in repeats if not is_tool_file(call.frame.f_code.co_filename)]
    if not repeats:
        return Recursion(member, is_in_c=True)
    code = repeats[0].frame.f_code
    # The very last call may have been stopped before its first line.
    frame, line = [call for call in repeats if call.frame.f_code is code][-2:][0]
    arguments = [frame.f_locals.get(name) for name in code.co_varnames[: min(code.co_argcount, 2)]]
    wanted = None
    if code.co_name in ("__getattr__", "__getattribute__") and len(arguments) == 2 and type(arguments[1]) is str:
        wanted = arguments[1]
    name = _function_name(code, arguments[0] if arguments else None)
    return Recursion(name, wanted, place(code.co_filename, line))


def _function_name(code: types.CodeType, first_argument: object) -> str:
    qualified: str | None = getattr(code, "co_qualname", None)
    if qualified:
        return qualified.rpartition("<locals>.")[2]
    owner, _ = static.find_in_class(type(first_argument), code.co_name)
    return f"{static.name_of(owner)}.{code.co_name}" if owner else code.co_name


def sites(calls: Sequence[Call]) -> list[Site]:
    return [
        Site(
            static.exact_text(frame.f_code.co_filename),
            line or 0,
            frame.f_code.co_name,
            module_name(frame),
            frame.f_lasti,
        )
        for frame, line in _abridged(calls)
    ]


def _abridged(calls: Sequence[Call]) -> Sequence[Call]:
    """The middle of a very deep stack only repeats its ends."""
    if len(calls) <= 2 * _CALLS_AT_EACH_END:
        return calls
    return [*calls[:_CALLS_AT_EACH_END], *calls[-_CALLS_AT_EACH_END:]]


def module_name(frame: types.FrameType) -> str:
    name = dict.get(frame.f_globals, "__name__")
    return name if type(name) is str else ""


def signal_handlers() -> list[types.CodeType]:
    """The code of the program's handlers, which may run at any point in the main thread."""
    handlers: list[Any] = list(filter(callable, map(_signal.getsignal, range(1, _signal.NSIG))))
    handlers = [handler.__func__ if type(handler) is types.MethodType else handler for handler in handlers]
    return [handler.__code__ for handler in handlers if type(handler) is types.FunctionType]


def came_from_signal(error: BaseException) -> bool:
    """Whether this is a real Ctrl-C, or came from a signal handler, and was not raised by the value's own code."""
    calls = calls_in_traceback(error)
    codes = set(map(id, signal_handlers()))
    if any(id(call.frame.f_code) in codes for call in calls):
        return True
    entry = vars(BaseException)["__traceback__"].__get__(error)
    while entry is not None and entry.tb_next is not None:
        entry = entry.tb_next
    return type(error) is KeyboardInterrupt and not (entry and bytecode.is_at_raise_statement(entry))
