"""What a look may not do in the live process, as far as Python can see it coming.

Each function gives the refusal, or None for what is harmless.
"""

from __future__ import annotations

import _imp
import contextlib
import io
import sys
import types
from typing import Any, TypeVar

from safeinspect import static
from safeinspect.base.causes import Reason, Refusal
from safeinspect.guard import bytecode, caches, locks
from safeinspect.libraries import effects as known
from safeinspect.libraries.effects import Excuse

_WRAPPERS: tuple[tuple[type, str], ...] = (
    (io.TextIOWrapper, "buffer"),
    (io.BufferedReader, "raw"),
    (io.BufferedWriter, "raw"),
    (io.BufferedRandom, "raw"),
)
_PURE_FUNCTIONS = frozenset(
    {
        *("abs", "all", "any", "bin", "callable", "chr", "divmod", "format", "getattr", "hasattr", "hash", "hex"),
        *("id", "isinstance", "issubclass", "len", "max", "min", "oct", "ord", "pow", "repr", "round", "sorted", "sum"),
    }
)
_PURE_METHODS = frozenset({"copy", "count", "get", "index", "items", "keys", "values"})
_IMMUTABLE = static.ids_of(str, bytes, int, float, tuple, frozenset)

V = TypeVar("V")
_Index = dict[str, list[tuple[str, str, V]]]


def _by_function_name(table: dict[str, V]) -> _Index[V]:
    index: _Index[V] = {}
    for path, verdict in table.items():
        module, _, qualified_name = path.partition(":")
        cls, _, name = qualified_name.rpartition(".")
        index.setdefault(name, []).append((module, cls, verdict))
    return index


_REFUSED_BY_NAME, _EXCUSED_BY_NAME = _by_function_name(known.PYTHON_FUNCTIONS), _by_function_name(known.EXCUSED)
# No other Python function is refused or excused, unless the look must be pure.
NOTABLE_NAMES = frozenset({*_REFUSED_BY_NAME, *_EXCUSED_BY_NAME, "__get__", "__del__", "write", "flush"})


def _look_up(index: _Index[V], frame: types.FrameType) -> V | None:
    for module, cls, verdict in index.get(frame.f_code.co_name, ()):
        if dict.get(frame.f_globals, "__name__") == module:
            owner = frame.f_globals.get(cls)
            if not cls or (isinstance(owner, type) and static.is_a(_argument(frame, 0), owner)):
                return verdict
    return None


def _argument(frame: types.FrameType, position: int) -> object:
    code = frame.f_code
    return frame.f_locals.get(code.co_varnames[position]) if position < code.co_argcount else None


def _is_standard_stream(value: object) -> bool:
    return value is not None and id(value) in map(id, (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__))


def excuse(frame: types.FrameType) -> Excuse | None:
    """What this call, and all that it calls, may do although a look may not."""
    name = frame.f_code.co_name
    if name == "__del__" or (name in ("write", "flush") and _is_standard_stream(_argument(frame, 0))):
        return Excuse.ANYTHING
    return None if _is_blocked_import(frame) else _look_up(_EXCUSED_BY_NAME, frame)


def _is_blocked_import(frame: types.FrameType) -> bool:
    return frame.f_code.co_name in ("_find_and_load", "_lock_unlock_module") and _imp.lock_held()


def waits_for_an_import(lock_method: Any, caller: types.FrameType) -> bool:
    """The one place where an import is stopped: a paused thread may be half-way through the same module."""
    in_module_lock = (caller.f_code.co_filename, caller.f_code.co_name) == ("<frozen importlib._bootstrap>", "acquire")
    return in_module_lock and of_native_call(lock_method, caller, pure=False) is not None


def of_python_call(frame: types.FrameType, *, pure: bool) -> Refusal | None:
    if _is_blocked_import(frame):
        return Refusal(Reason.LOCK)
    if frame.f_code.co_name == "__get__" and caches.would_be_filled(_argument(frame, 0), _argument(frame, 1)):
        return Refusal(Reason.CACHE)
    reason = _look_up(_REFUSED_BY_NAME, frame)
    if reason is None and pure and bytecode.stores_outside_itself(frame.f_code):
        reason = Reason.CACHE
    return reason and Refusal(reason)


def of_native_call(function: Any, caller: types.FrameType, *, pure: bool) -> Refusal | None:
    name, owner = function.__name__, function.__self__
    if type(owner) is types.ModuleType:
        module = vars(owner).get("__name__", "")
        is_pure = module == "math" or (module == "builtins" and name in _PURE_FUNCTIONS)
        return _of_function(module, name) or (Refusal(Reason.CACHE) if pure and not is_pure else None)
    if id(type(owner)) in _IMMUTABLE:
        return None
    if id(type(owner)) in locks.TYPES:
        # These ask whether a lock is held by trying it without waiting.
        only_tries = caller.f_code.co_name in ("_is_owned", "_wait_for_tstate_lock")
        return Refusal(Reason.LOCK) if name in locks.TAKING and not only_tries and locks.would_wait(owner) else None
    effect = None if name in known.QUERIES else of_using(owner)
    return effect or (
        Refusal(Reason.CACHE) if pure and not (static.is_trusted(type(owner)) and name in _PURE_METHODS) else None
    )


def _of_function(module: str, name: str) -> Refusal | None:
    if module in ("posix", "nt"):
        harmless = name in known.HARMLESS_OS or name.startswith(("_", "get", "W"))
        if name in known.OS_EFFECTS:
            return Refusal(known.OS_EFFECTS[name])
        return None if harmless else Refusal(Reason.OS_CALL, name)
    effect, prefixes = known.FUNCTIONS.get(module, (None, ()))
    return Refusal(effect) if effect and name.startswith(prefixes) else None


def may_matter(cls: type) -> bool:
    """Whether any native method of any instance could be refused, in a look that need not be pure."""
    is_wrapper = any(type.__subclasscheck__(wrapper, cls) for wrapper, _ in _WRAPPERS)
    return is_wrapper or cls is types.ModuleType or id(cls) in locks.TYPES or _of_class(cls) is not None


def of_using(value: Any) -> Refusal | None:
    """The effect of reading, writing or closing this value."""
    if static.is_trusted(type(value)) or _is_standard_stream(value):
        return None
    for wrapper, inner in _WRAPPERS:
        if static.is_a(value, wrapper):
            with contextlib.suppress(AttributeError, ValueError):  # It is detached.
                value = vars(wrapper)[inner].__get__(value)
    return _of_class(type(value))


def _of_class(cls: type) -> Refusal | None:
    names = (f"{static.module_of(base)}.{static.name_of(base)}" for base in static.mro_of(cls))
    return next((Refusal(known.CLASSES[name]) for name in names if name in known.CLASSES), None)


def of_entering(value: object) -> Refusal | None:
    """The effect of `with value`. Its exit cannot be refused, and would close a file or end a transaction."""
    if id(type(value)) in locks.TYPES:
        return Refusal(Reason.LOCK) if locks.would_wait(value) else None
    return of_using(value)
