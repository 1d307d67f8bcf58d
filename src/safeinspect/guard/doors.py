"""What is decided about a Python function as it is entered, from its name."""

from __future__ import annotations

import _imp
import sys
import types
from typing import TypeVar

from safeinspect import static
from safeinspect.base.causes import Reason, Refusal
from safeinspect.base.native import unpatched
from safeinspect.guard.transaction.outside import is_standard_stream
from safeinspect.libraries import effects as known
from safeinspect.static import blame, frames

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


_REFUSED = _by_function_name(known.PYTHON_FUNCTIONS)
_EXCUSED = _by_function_name(dict.fromkeys(known.EXCUSED, True))
_CALLING_BACK = _by_function_name(dict.fromkeys(known.CALLING_BACK, True))
# No function with any other name is refused or excused.
NOTABLE_NAMES = frozenset({*_REFUSED, *_EXCUSED, *_IMPORTING, "__del__", "__init__", "write", "flush"})


def objection(frame: types.FrameType) -> Reason | None:
    return _look_up(_REFUSED, frame)


def is_excused(frame: types.FrameType) -> bool:
    """Whether this call is the program's own business, like another thread's: it is neither watched nor undone."""
    name = frame.f_code.co_name
    if name == "__del__" or (name in ("write", "flush") and is_standard_stream(first_argument(frame))):
        return True
    if name == "__init__" and static.is_a(first_argument(frame), _ThreadLocal):
        return True  # It is called once for each thread, and native code remembers that.
    return is_import(frame) or is_reporting(frame)


def is_reporting(frame: types.FrameType) -> bool:
    return bool(_look_up(_EXCUSED, frame))


def is_tools_report(frame: types.FrameType) -> bool:
    return is_reporting(frame) and frame.f_back is not None and blame.is_tool_file(frame.f_back.f_code.co_filename)


def ends_excuse(frame: types.FrameType) -> bool:
    """Whether excused code is calling back into the values that the look has given it."""
    return frame.f_code.co_name in _CALLING_BACK and bool(_look_up(_CALLING_BACK, frame))


def is_import(frame: types.FrameType) -> bool:
    return frame.f_code.co_name in _IMPORTING and frame.f_code.co_filename == _IMPORTLIB


def imports_standard_module(frame: types.FrameType) -> bool:
    name = first_argument(frame)
    return type(name) is str and name.partition(".")[0] in _STANDARD_LIBRARY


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
