"""The Python functions that the guard treats specially as they are entered, because of what they are.

Most Python code needs no verdict, since its instructions are stepped through. There are two exceptions, and the tables
for both are in `libraries.effects`.

Some functions are refused at once, such as the entry to a database client. Stepping through one would reach the same
refusal at its socket thousands of instructions later, perhaps after the look has had to be committed.

Others are exempt: they are neither stepped through, nor stopped, nor undone. An import is one, since half a module
cannot be taken back, and logging is another. The monitor asks here only about the names in `NOTABLE_NAMES`.
"""

from __future__ import annotations

import _imp
import enum
import sys
import types
from typing import TypeVar

from safeinspect import static
from safeinspect.base.causes import Reason, Refusal
from safeinspect.base.native import unpatched
from safeinspect.cpython import frames
from safeinspect.guard import devices
from safeinspect.guard.transaction.outside import is_standard_stream
from safeinspect.libraries import effects as known
from safeinspect.static import blame

V = TypeVar("V")
_Index = dict[str, list[tuple[str, str, V]]]

_IMPORTLIB = "<frozen importlib._bootstrap>"
_IMPORTING = ("_find_and_load", "_lock_unlock_module")
_STANDARD_LIBRARY: frozenset[str] = getattr(sys, "stdlib_module_names", frozenset())
_NAMED_TUPLE_CODE = {id(Refusal._replace.__code__), id(Refusal._make.__code__)}  # which all of them share
_ThreadLocal = unpatched("_thread", "_local")
_thread_id = unpatched("_thread", "get_ident")


def _by_function_name(table: dict[str, V]) -> _Index[V]:
    index: _Index[V] = {}
    for path, verdict in table.items():
        module, _, qualified_name = path.partition(":")
        cls, _, name = qualified_name.rpartition(".")
        index.setdefault(name, []).append((module, cls, verdict))
    return index


_REFUSED = _by_function_name({**known.PYTHON_FUNCTIONS, **dict.fromkeys(known.ASKING_THE_DEVICE, Reason.CAPTURE)})
_REPORTING = _by_function_name(dict.fromkeys(known.REPORTING, True))
_TRACELESS = _by_function_name(dict.fromkeys(known.TRACELESS, True))
_CALLING_BACK = _by_function_name(dict.fromkeys(known.CALLING_BACK, True))
# No function with any other name is refused or exempt.
NOTABLE_NAMES = frozenset({*_REFUSED, *_REPORTING, *_TRACELESS, *_IMPORTING, "__del__", "__init__", "write", "flush"})


def reason_to_refuse(frame: types.FrameType) -> Reason | None:
    """A tool's own calls are let through: a debugger's formatter may put a message of its own in a queue."""
    reason = None if _is_called_by_a_tool(frame) and is_helper(frame) else _look_up(_REFUSED, frame)
    return None if reason is Reason.CAPTURE and not devices.is_capturing() else reason


class Exemption(enum.Enum):
    """Why a call is neither stepped through nor undone."""

    TRACELESS = enum.auto()  # nothing that it does can be told afterwards, as when it fills a cache
    REPORT = enum.auto()  # its output outlasts an undo
    IMPORT = enum.auto()
    INTRUSION = enum.auto()  # it would have run without the look, as a finaliser or a signal handler would


def exemption(frame: types.FrameType) -> Exemption | None:
    name = frame.f_code.co_name
    # A thread-local's `__init__` is called once for each thread, and native code remembers that.
    if name == "__del__" or (name == "__init__" and static.is_a(first_argument(frame), _ThreadLocal)):
        return Exemption.INTRUSION
    if name in ("write", "flush") and is_standard_stream(first_argument(frame)):
        return Exemption.REPORT
    if is_reporting(frame):
        # A tool only makes an error's text with it.
        return Exemption.TRACELESS if is_tools_report(frame) else Exemption.REPORT
    return Exemption.IMPORT if is_import(frame) else Exemption.TRACELESS if _look_up(_TRACELESS, frame) else None


def is_reporting(frame: types.FrameType) -> bool:
    return bool(_look_up(_REPORTING, frame))


def is_tools_report(frame: types.FrameType) -> bool:
    return is_reporting(frame) and _is_called_by_a_tool(frame)


def _is_called_by_a_tool(frame: types.FrameType) -> bool:
    return frame.f_back is not None and blame.is_tool_file(frame.f_back.f_code.co_filename)


def is_callback_from_exempt_code(frame: types.FrameType) -> bool:
    """Whether exempt code is calling back into the values that the look has given it."""
    return frame.f_code.co_name in _CALLING_BACK and bool(_look_up(_CALLING_BACK, frame))


def is_import(frame: types.FrameType) -> bool:
    return frame.f_code.co_name in _IMPORTING and frame.f_code.co_filename == _IMPORTLIB


def module_to_run(frame: types.FrameType) -> str | None:
    """What an import will run for the first time. The standard library's modules touch nothing of a program's."""
    name = first_argument(frame)
    is_new = type(name) is str and name not in sys.modules and name.partition(".")[0] not in _STANDARD_LIBRARY
    return str(name) if is_new else None


def would_block_import(frame: types.FrameType) -> bool:
    """Whether another thread holds the import lock, or is half-way through the module that this call imports."""
    lock = sys.modules["_frozen_importlib"]._module_locks.get(first_argument(frame), lambda: None)()
    return _imp.lock_held() or (lock is not None and lock.owner not in (None, _thread_id()))


def is_helper(frame: types.FrameType) -> bool:
    """Whether this is code that tools use to put text together."""
    module = dict.get(frame.f_globals, "__name__")
    if type(module) is not str:
        return False
    makes_a_record = module.startswith("namedtuple_") or id(frame.f_code) in _NAMED_TUPLE_CODE
    return makes_a_record or module.partition(".")[0] in known.FORMATTING_HELPERS


def _look_up(index: _Index[V], frame: types.FrameType) -> V | None:
    for module, cls, verdict in index.get(frame.f_code.co_name, ()):
        if dict.get(frame.f_globals, "__name__") == module:
            owner = frame.f_globals.get(cls)
            if not cls or (isinstance(owner, type) and static.is_a(first_argument(frame), owner)):
                return verdict
    return None


def first_argument(frame: types.FrameType) -> object:
    return frames.argument(frame, 0) if frame.f_code.co_argcount else None
