"""Single looks, for tools that print one value at a time. No copy outlives the call that needed it."""

from __future__ import annotations

import _thread
import collections
import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from safeinspect import static
from safeinspect.base.placeholder import Placeholder
from safeinspect.jobs.formatter import Formatter
from safeinspect.jobs.records import Row, Style
from safeinspect.pause.inspector import Inspector
from safeinspect.static import text
from safeinspect.static.traits import TraitsCache

T = TypeVar("T")
Convert = Callable[[Any], str]

WHOLE_REPR = Style(bare=True, whole=True)
_EVERYTHING = text.Reach(text.UNLIMITED)
_REBUILT = static.ids_of(list, tuple, set, frozenset, dict, collections.deque)
_DEEPEST = 24


class _Thread(_thread._local):
    looking = False


_this_thread = _Thread()


class Verbatim:
    """Stands in for a value, with text that is already made."""

    def __init__(self, shown: str) -> None:
        self._shown = shown

    def __repr__(self) -> str:
        return self._shown


def is_looking() -> bool:
    """Whether this thread is inside a look, where one formatter may call another freely."""
    return _this_thread.looking


@contextlib.contextmanager
def inspecting(formatter: Formatter | None = None) -> Iterator[Inspector]:
    inspector = Inspector(formatter or Formatter())
    was_looking, _this_thread.looking = _this_thread.looking, True
    try:
        with unseen_by_pdb():
            yield inspector
    finally:
        _this_thread.looking = was_looking
        inspector.close()


@contextlib.contextmanager
def unseen_by_pdb() -> Iterator[None]:
    """The guard turns tracing back on, and a pdb that uses sys.monitoring would then step into the guarded code."""
    monitoring: Any = getattr(sys, "monitoring", None)
    with contextlib.ExitStack() as restore:
        if monitoring and monitoring.get_tool(monitoring.DEBUGGER_ID) == "bdbtracer":
            for event in vars(monitoring.events).values():
                callback = event and monitoring.register_callback(monitoring.DEBUGGER_ID, event, None)
                if callback:
                    restore.callback(monitoring.register_callback, monitoring.DEBUGGER_ID, event, callback)
        yield


def call(label: str, function: Callable[[], T]) -> T | Placeholder:
    """Run a function that gives plain data."""
    if is_looking():
        return function()
    with inspecting() as inspector:
        return inspector.call(label, function)


def shown(value: object, convert: Convert, *, most_items: int = 0, compares: bool = False) -> str:
    """`convert(value)`, with a placeholder for each part of the value that cannot be read safely.

    `convert` reads at most `most_items` of each list and tuple, if that is given. With `compares` it also uses `==`.
    """
    if type(value) is Placeholder:
        value = Verbatim(repr(value))
    if is_looking() or static.is_a(value, Verbatim):
        return convert(value)
    with inspecting(_Converter(convert, most_items, compares)) as inspector:
        row = inspector.row(inspector.root(value), Style())
        if _is_converted(row):
            return row.text
        if id(type(value)) not in _REBUILT:
            return convert(Verbatim(row.text))
        parts = _Parts(inspector, value)
        # The faulty parts are gone now, so what is left may take as long as a big diff does.
        node = inspector.root(parts.rebuilt(keep_healthy=True))
        node.patient = True
        row = inspector.row(node, Style())
        return row.text if _is_converted(row) else convert(parts.rebuilt(keep_healthy=False))


def compares_inertly(value: object) -> bool:
    """Whether printing and comparing the value both run none of the program's code."""
    return not text.Survey(value, _EVERYTHING, _ComparedTraits()).active


def _is_converted(row: Row) -> bool:
    return row.failure is None and row.length is None


class _ComparedTraits(TraitsCache):
    def has_inert_text(self, value: Any) -> bool:
        return super().has_inert_text(value) and self.of(value).inert_key


class _Converter(Formatter):
    def __init__(self, convert: Convert, most_items: int, compares: bool) -> None:
        self._convert = convert
        self._most_items = most_items
        self._compares = compares

    def reach(self, style: Style) -> text.Reach:
        return text.Reach(text.UNLIMITED, self._items_read) if self._most_items else _EVERYTHING

    def _items_read(self, cls: type, length: int, depth: int) -> int | None:
        return self._most_items if cls is list or cls is tuple else length if cls is dict else None

    def is_customised(self, value: object) -> bool:
        # The core would take a value that has only `__eq__` for a static one.
        return self._compares and not compares_inertly(value) and not _has_active_text(value)

    def row(self, value: object, style: Style) -> Row:
        return Row(text=static.exact_text(self._convert(value)))


def _has_active_text(value: object) -> bool:
    return bool(text.Survey(value, _EVERYTHING, TraitsCache()).active)


class _Parts:
    """The values inside nested built-in containers, each read by itself."""

    def __init__(self, inspector: Inspector, whole: object) -> None:
        self._whole = whole
        leaves: dict[int, object] = {}

        def note(leaf: object, is_key: bool) -> None:
            if not compares_inertly(leaf):
                leaves[id(leaf)] = leaf

        _rebuild(whole, note, ())
        rows = inspector.rows([(inspector.root(leaf), WHOLE_REPR) for leaf in leaves.values()])
        self._rows = dict(zip(leaves, rows))
        self._stand_ins = {address: Verbatim(row.text) for address, row in self._rows.items()}

    def rebuilt(self, *, keep_healthy: bool) -> object:
        """The containers again, with stand-ins. A key always gets one, since hashing it here would run its code."""

        def replace(leaf: object, is_key: bool) -> object:
            row = self._rows.get(id(leaf))
            if row is None:
                return leaf
            healthy = row.failure.postponed if row.failure else row.length is None
            return leaf if keep_healthy and healthy and not is_key else self._stand_ins[id(leaf)]

        return _rebuild(self._whole, replace, ())


def _rebuild(value: Any, replace: Callable[[Any, bool], object], outer: tuple[int, ...], is_key: bool = False) -> Any:
    cls = type(value)
    if id(cls) not in _REBUILT:
        return replace(value, is_key)
    if id(value) in outer or len(outer) >= _DEEPEST:
        return Verbatim("{...}" if cls is dict else "[...]")
    outer = (*outer, id(value))
    if cls is dict:
        pairs = list(value.items())
        return {_rebuild(key, replace, outer, True): _rebuild(item, replace, outer) for key, item in pairs}
    items = [_rebuild(item, replace, outer, is_key or cls is set or cls is frozenset) for item in list(value)]
    return cls(items, value.maxlen) if cls is collections.deque else cls(items)
