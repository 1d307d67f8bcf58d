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
from safeinspect.hosts.patches import assigned
from safeinspect.hosts.prompt import Entry
from safeinspect.inspection import Formatter, Inspector, Node, Row, Style, headroom
from safeinspect.static import text
from safeinspect.static.layouts import Layout, stored_items
from safeinspect.static.text import Walk
from safeinspect.static.traits import TraitsCache

T = TypeVar("T")
Convert = Callable[[Any], str]

WHOLE_REPR = Style(bare=True, whole=True)
_EVERYTHING = text.Reach(text.UNLIMITED)
_REBUILT = static.ids_of(list, tuple, set, frozenset, dict, collections.deque)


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
def inspecting(formatter: Formatter | None = None, shown: dict[int, Node] | None = None) -> Iterator[Inspector]:
    looking = assigned(_this_thread, "looking", True)
    with (
        headroom(),
        contextlib.closing(Inspector(formatter or Formatter(), shown)) as inspector,
        looking,
        unseen_by_pdb(),
    ):
        yield inspector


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
        return inspector.perform(label, function)


def shown(
    value: object, convert: Convert, *, most_items: int = 0, compares: bool = False, entry: Entry | None = None
) -> str:
    """`convert(value)`, with a placeholder for each part of the value that cannot be read safely.

    `convert` reads at most `most_items` of each list and tuple, if that is given. With `compares` it also uses `==`.
    `entry` is the command whose result it is.
    """
    if type(value) is Placeholder:
        value = Verbatim(repr(value))
    if is_looking() or static.is_a(value, Verbatim):
        return convert(value)
    with inspecting(_Converter(convert, most_items, compares)) as inspector:
        node = inspector.root(value)
        row = entry.row(inspector, node, Style()) if entry else inspector.row(node, Style())
        if _is_converted(row):
            return row.text
        if id(type(value)) not in _REBUILT or (entry and entry.is_held_back):
            return convert(Verbatim(row.text))
        parts = _Parts(inspector, value, WHOLE_REPR._replace(asked=entry is not None))
        # The faulty parts are gone now, so what is left may take as long as a big diff does.
        row = inspector.extended_row(inspector.root(parts.rebuilt(keep_healthy=True)), Style())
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
        # The evaluator would take a value that has only `__eq__` for a static one.
        return self._compares and not compares_inertly(value) and not _has_active_text(value)

    def row(self, value: object, style: Style) -> Row:
        return Row(text=static.exact_text(self._convert(value)))


def _has_active_text(value: object) -> bool:
    return bool(text.Survey(value, _EVERYTHING, TraitsCache()).active)


class _Parts:
    """The values inside nested built-in containers, each read by itself."""

    def __init__(self, inspector: Inspector, whole: object, style: Style) -> None:
        self._whole = whole
        leaves: dict[int, object] = {}

        def note(leaf: object, is_key: bool) -> None:
            if not compares_inertly(leaf):
                leaves[id(leaf)] = leaf

        _Rebuild(note).visit(whole)
        rows = inspector.rows([(inspector.root(leaf), style) for leaf in leaves.values()])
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

        return _Rebuild(replace).visit(self._whole)


class _Rebuild(Walk[Any]):
    """Copies nested built-in containers. `replace` takes each other value, and whether it is part of a key."""

    def __init__(self, replace: Callable[[Any, bool], object]) -> None:
        super().__init__()
        self._replace = replace
        self._in_key = False

    def layout_of(self, value: Any) -> Layout | None:
        return stored_items(value, text.UNLIMITED) if id(type(value)) in _REBUILT else None

    def leaf(self, value: Any) -> Any:
        return self._replace(value, self._in_key)

    def cut_off(self, value: Any, layout: Layout, is_cycle: bool) -> Any:
        return Verbatim("{...}" if layout.paired else "[...]")

    def container(self, value: Any, layout: Layout) -> Any:
        was_in_key, items = self._in_key, []
        for index, item in enumerate(layout.values):
            self._in_key = was_in_key or (layout.hashed and not (layout.paired and index % 2))
            items.append(self.visit(item))
        self._in_key = was_in_key
        if layout.paired:
            return dict(zip(items[::2], items[1::2]))
        return collections.deque(items, value.maxlen) if type(value) is collections.deque else type(value)(items)
