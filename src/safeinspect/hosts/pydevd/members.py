"""Taking the debugger's member listings apart, so that each getter runs by itself.

A lister is a function of the debugger's that walks `dir` and calls `getattr`. Given a stand-in, it lists tokens in
place of values. Given another, it shows how it would have written one member's exception.
"""

from __future__ import annotations

import _thread
import contextlib
import sys
import types
from collections.abc import Callable
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple

from _pydevd_bundle import pydevd_resolver

from safeinspect import static
from safeinspect.hosts.patches import Patches, assigned, stock
from safeinspect.hosts.pydevd.dialects import DIALECT
from safeinspect.inspection import DEFAULT_LISTER

PANDAS_LISTER = "pandas"
PLUGIN_LISTER = "plugin"  # any other resolver, whose listing is not taken apart
PANDAS_PLUGIN = "pydevd_plugins.extensions.types.pydevd_plugin_pandas_types"


class Token(NamedTuple):
    attribute: str
    lister: str


class _Deferred(NamedTuple):
    value: object
    without_methods: bool


class _Thread(_thread._local):
    deferred: _Deferred | None = None


_this_thread = _Thread()


def deferring(value: object, *, without_methods: bool) -> contextlib.AbstractContextManager[None]:
    """Inside this block, the listers give tokens for this value's members."""
    return assigned(_this_thread, "deferred", _Deferred(value, without_methods))


def drops_routines(lister: str) -> bool:
    return lister == PANDAS_LISTER or (lister == DEFAULT_LISTER and not DIALECT.lists_routines)


def tokens_for(names: list[str]) -> dict[str, Token]:
    return _list(DEFAULT_LISTER, _Recorder(names, DEFAULT_LISTER), names) if names else {}


def dap_entries_for(names: list[str]) -> list[tuple[str, Token, Any]]:
    """As `tokens_for`, in the order and with the expressions that the debugger gives an object's members over DAP."""
    resolver = pydevd_resolver.defaultResolver
    return list(resolver.get_contents_debug_adapter_protocol(_Recorder(names, DEFAULT_LISTER))) if names else []


def error_text(lister: str, error: Exception) -> str | None:
    """What the lister shows for a member that raises this; None if it leaves the member out."""
    # A generator that has finished throws from C, so that no frame of ours gets into the traceback.
    finished = (each for each in "")
    next(finished, None)
    namespace = {
        "__dir__": lambda self: ["member"],
        "throw": staticmethod(partial(finished.throw, error)),
        "member": property(methodcaller("throw")),
    }
    traceback = vars(BaseException)["__traceback__"].__get__(error)
    stand_in: Any = type("StandIn", (), namespace)
    try:
        shown: str | None = _list(lister, stand_in(), ["member"]).get("member")
    finally:
        del stand_in.throw  # A class lasts until a collection, and the error may hold the program's objects.
        BaseException.with_traceback(error, traceback)
    return shown


def _list(lister: str, stand_in: object, names: list[str]) -> dict[str, Any]:
    if lister == PANDAS_LISTER:
        return stock(sys.modules[PANDAS_PLUGIN]._get_dictionary)(stand_in, {})  # type: ignore[no-any-return]
    default = stock(getattr(pydevd_resolver.DefaultResolver, DIALECT.default_lister))
    return DIALECT.listed_members(default(pydevd_resolver.defaultResolver, stand_in, names))


class _Recorder:
    def __init__(self, names: list[str], lister: str) -> None:
        self.state = names, lister

    def __dir__(self) -> list[str]:
        return object.__getattribute__(self, "state")[0]  # type: ignore[no-any-return]

    def __getattribute__(self, name: str) -> Token:
        return Token(name, object.__getattribute__(self, "state")[1])


def _is_deferred(value: object) -> bool:
    return _this_thread.deferred is not None and _this_thread.deferred.value is value


def _without_methods(value: object, names: list[str]) -> list[str]:
    """Most names of a library's object are methods. Leaving them out here spares a row for each, only to be dropped."""
    cls, stored = type(value), static.instance_dict(value)
    if static.overrides(cls, "__getattribute__") or static.is_a(value, type):
        return names
    return [
        name
        for name in names
        if type(static.find_in_class(cls, name)[1]) is not types.FunctionType or dict.__contains__(stored, name)
    ]


def _list_members(
    original: Callable[..., Any], resolver: Any, value: object, names: Any = None, *more: Any, **keywords: Any
) -> Any:
    if _is_deferred(value):
        from_dict = any((*more, *keywords.values()))
        if not names:
            names, from_dict = DIALECT.member_names(resolver, value)
        if names and not from_dict:
            names = [static.exact_text(name) for name in names if static.is_a(name, str)]
            if _this_thread.deferred and _this_thread.deferred.without_methods:
                names = _without_methods(value, names) or names  # Given no names, the lister would look for its own.
            return original(resolver, _Recorder(names, DEFAULT_LISTER), names)
        if from_dict:
            return original(resolver, value, names, True)
    return original(resolver, value, names, *more, **keywords)


def _list_table(original: Callable[..., Any], value: object, *arguments: Any) -> Any:
    return original(_Recorder(dir(value), PANDAS_LISTER) if _is_deferred(value) else value, *arguments)


def apply(patches: Patches) -> None:
    patches.wrap(pydevd_resolver.DefaultResolver, DIALECT.default_lister, _list_members)
    if hasattr(sys.modules.get(PANDAS_PLUGIN), "_get_dictionary"):
        patches.wrap(sys.modules[PANDAS_PLUGIN], "_get_dictionary", _list_table)
