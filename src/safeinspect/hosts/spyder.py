"""Spyder's Variable Explorer, whose kernel describes every variable after each cell and each step.

It does so through small functions that each ask one thing about one value. Each call that would run the program's code
becomes a look, so that a bad size costs neither the value's text nor another row. Spyder asks the same of every
variable that it lists, so the first such call is answered for all of them together.
"""

from __future__ import annotations

import _thread
import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from safeinspect import static
from safeinspect.base.causes import Refusal
from safeinspect.hosts.host import Host
from safeinspect.hosts.patches import assigned, stock
from safeinspect.hosts.single_values import inspecting
from safeinspect.inspection import Formatter, Inspector, Row, Style, note_change
from safeinspect.static.layouts import stored_items
from safeinspect.static.plain import is_array
from safeinspect.static.traits import TraitsCache

_KERNEL, _VIEW = "spyder_kernels.console.kernel", "spyder_kernels.utils.nsview"
_BUILT_IN = static.SCALARS | static.CONTAINERS  # No question harms these, since Spyder asks about each item by itself.
_ITEMS_SHOWN = (10, 5)  # of a container, and of one inside it


def _has_inert_type(value: object, traits: TraitsCache) -> bool:
    return traits.of(value).inert_type


def _has_inert_dtype(value: object, traits: TraitsCache) -> bool:
    has_none = static.find_in_class(type(value), "dtype")[0] is None
    return is_array(value) or (has_none and traits.of(value).inert_type)


def _has_inert_text(value: object, traits: TraitsCache) -> bool:
    return traits.has_inert_text(value)


def _has_inert_size(value: object, traits: TraitsCache) -> bool:
    if is_array(value):
        return True
    if not traits.of(value).inert_type or static.overrides(type(value), "__len__"):
        return False
    for name in ("size", "shape", "__len__"):
        with contextlib.suppress(AttributeError):
            found = static.read_attribute(value, name)
            if found is static.NEEDS_CODE or (name != "__len__" and id(type(found)) not in static.SCALARS):
                return False
    return True


class _Probe(NamedTuple):
    name: str  # what a placeholder and a rule call it, as if it were a member
    is_inert: Callable[[object, TraitsCache], bool]
    fallback: Callable[[object, str], object]  # from the value and the placeholder
    is_asked_of_all: bool = True  # as against only by the filter, of the variables that get that far


_VIEW_PROBES = {
    "value_to_display": _Probe("text", _has_inert_text, lambda value, placeholder: placeholder),
    "get_size": _Probe("size", _has_inert_size, lambda value, placeholder: placeholder),
    "get_human_readable_type": _Probe("type", _has_inert_dtype, lambda value, _: static.name_of(type(value))),
    "get_type_string": _Probe("python_type", _has_inert_type, lambda *_: "Unknown"),
    "get_numpy_type_string": _Probe("numpy_type", _has_inert_dtype, lambda *_: "Unknown"),
    "is_supported": _Probe("is_supported", _has_inert_dtype, lambda *_: True, False),
    "is_callable_or_module": _Probe("is_callable", _has_inert_type, lambda value, _: callable(value), False),
}
_KERNEL_PROBES = {
    **{
        f"_is_{kind}": _Probe(f"is_{kind}", _has_inert_type, lambda *_: False)
        for kind in ("list", "dict", "set", "array", "image", "data_frame", "series")
    },
    **{f"_get_array_{name}": _Probe(name, _has_inert_dtype, lambda *_: None) for name in ("shape", "ndim")},
}


class _Call(NamedTuple):
    """A call of one of Spyder's functions, less the value."""

    function: Callable[..., object]
    before: tuple[object, ...]
    after: tuple[object, ...]
    keywords: dict[str, object]

    def on(self, value: object) -> object:
        return self.function(*self.before, value, *self.after, **self.keywords)


class _Answers(Formatter):
    """A value's `resolved` nodes are the results of Spyder's functions for it."""

    def __init__(self) -> None:
        self.calls: dict[str, _Call] = {}  # Kept between refreshes, since a copy knows only those from before it.

    def resolve(self, value: object, name: str) -> object:
        return _plain(self.calls[name].on(value))

    def is_own(self, value: object) -> bool:
        return True

    def row(self, value: Any, style: Style) -> Row:
        return Row(extras=(("answer", value),))


def _plain(answer: Any) -> object:
    """As it would reach Spyder. A shape may hold NumPy's integers."""
    if id(type(answer)) in static.SCALARS:
        return answer
    if isinstance(answer, tuple):
        return tuple(map(_plain, answer))
    return answer.__index__() if hasattr(answer, "__index__") else static.exact_text(str(answer))


class _Refresh:
    """One description of the namespace."""

    def __init__(self, inspector: Inspector) -> None:
        self._inspector = inspector
        self._traits = TraitsCache()
        self._lost: dict[int, str] = {}  # placeholders, for values that have crashed or hung once already
        self._has_looked = False
        self._rows: dict[tuple[str, int], Row] = {}  # by the question and the value's address
        self.listed: dict[int, object] = {}  # the variables that Spyder's filter has let through, by address

    def expect(self, value: object, depth: int = 0) -> None:
        """Name a value before the first look, so that one copy serves them all."""
        if id(type(value)) in static.CONTAINERS:
            items = stored_items(value, _ITEMS_SHOWN[depth]) if depth < len(_ITEMS_SHOWN) else None
            for item in items.values if items else ():
                self.expect(item, depth + 1)
        elif id(type(value)) not in static.SCALARS:
            self._inspector.root(value)

    def answer(self, probe: _Probe, call: _Call, value: object) -> object:
        if self._is_harmless(probe, value):
            return call.on(value)
        level = call.keywords.get("level")
        name = f"{probe.name} at depth {level}" if level else probe.name
        is_new = (name, id(value)) not in self._rows
        if is_new and id(value) in self._lost:
            return probe.fallback(value, self._lost[id(value)])
        if is_new and id(value) in self.listed and probe.is_asked_of_all and not level:
            others = (each for address, each in self.listed.items() if address not in self._lost)
            self._look(name, call, [each for each in others if not self._is_harmless(probe, each)])
        row = self._rows.get((name, id(value)))
        if row is None or (row.failure is not None and row.failure.postponed):
            if row is not None:
                note_change()  # The others have used up its time. That is forgotten, and it gets its own.
            (row,) = self._look(name, call, [value])
        if row.failure is not None:
            return probe.fallback(value, row.text)
        return probe.fallback(value, "<raised: {}: {}>".format(*row.error)) if row.error else row.extras[0][1]

    def _is_harmless(self, probe: _Probe, value: object) -> bool:
        is_inert = id(type(value)) in _BUILT_IN or probe.is_inert(value, self._traits)
        return is_inert or self._inspector.is_plain(value, probe.name)

    def _look(self, name: str, call: _Call, values: list[object]) -> list[Row]:
        with assigned(_this_thread, "refresh", None):
            if not self._has_looked:
                self._has_looked = True
                # Spyder imports libraries on first use. A copy would do so again at each refresh.
                stock(sys.modules[_VIEW].value_to_display)(object())
            if _ANSWERS.calls.get(name) != call:
                _ANSWERS.calls[name] = call
                self._inspector.retire_copy()
            self._inspector.restart_clock()
            # Spyder changes these while it makes a text, and cannot put them back if the guard stops it.
            with getattr(sys.modules.get("numpy"), "printoptions", contextlib.nullcontext)():
                rows = self._inspector.rows([(self._inspector.root(each).resolved(name), Style()) for each in values])
        for value, row in zip(values, rows):
            self._rows[name, id(value)] = row
            if row.failure is not None and not isinstance(row.failure.cause, Refusal):
                self._lost[id(value)] = row.text
        return rows


class _Thread(_thread._local):
    refresh: _Refresh | None = None


_ANSWERS = _Answers()
_this_thread = _Thread()


def _describe(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    if _this_thread.refresh is not None:
        return original(*arguments, **keywords)
    with inspecting(_ANSWERS) as inspector, inspector.request(), assigned(_this_thread, "refresh", _Refresh(inspector)):
        return original(*arguments, **keywords)


def _filter(original: Callable[..., Any], namespace: dict[str, object], *arguments: Any, **keywords: Any) -> Any:
    refresh = _this_thread.refresh
    if refresh is None:
        return original(namespace, *arguments, **keywords)
    for value in list(namespace.values()):
        refresh.expect(value)
    listed = original(namespace, *arguments, **keywords)
    refresh.listed = {id(value): value for value in listed.values()}
    return listed


def _ask(probe: _Probe, position: int, original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    if _this_thread.refresh is None or id(type(arguments[position])) in _BUILT_IN:
        return original(*arguments, **keywords)
    call = _Call(original, arguments[:position], arguments[position + 1 :], keywords)
    return _this_thread.refresh.answer(probe, call, arguments[position])


def _length(original: Callable[..., Any], kernel: object, value: object) -> Any:
    """This is for Spyder's menus, which know None for a size that failed."""
    size = original(kernel, value)
    return None if type(size) is str else size


class SpyderHost(Host):
    own_files = ("nsview", "lazymodules")
    own_modules = ("spyder_kernels",)

    def patch(self) -> None:
        kernel, view = sys.modules[_KERNEL].SpyderKernel, sys.modules[_VIEW]
        for name, probe in _VIEW_PROBES.items():
            self.patches.wrap(view, name, functools.partial(_ask, probe, 0))
        for name, probe in _KERNEL_PROBES.items():
            self.patches.wrap(kernel, name, functools.partial(_ask, probe, 1))
        self.patches.wrap(kernel, "_get_len", _length)
        self.patches.wrap(view, "get_remote_data", _filter)
        self.patches.wrap(kernel, "get_namespace_view", _describe)
        self.patches.wrap(kernel, "get_var_properties", _describe)
        if hasattr(kernel, "get_state"):  # From Spyder 6 it asks for both together.
            self.patches.wrap(kernel, "get_state", _describe)


HOST = SpyderHost()
