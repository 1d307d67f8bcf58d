"""Sizing up a value's text before it is made, and making it within a budget where it would be too long.

The repr of a list calls the repr of every element, so a harmless container can run any code for any time. A `Walk`
goes through such a value without running any of its code, and stops once it has seen enough. There are two kinds.

A `Survey` is made first. It tells whether the text would be too long, and which values inside would run code of their
own. If there are none, or all are proved pure, the debugger may format the value as it always does.

An `Outline` is for a text that is too long, or that has failed as a whole. It has the text of all that Python itself
would format, and a gap for each value that has to be asked. `fill` asks for those one at a time, so that one bad
element costs only its own text.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, Generic, NamedTuple, TypeVar

from safeinspect import static
from safeinspect.static.layouts import Layout
from safeinspect.static.traits import TraitsCache

R = TypeVar("R")

UNLIMITED = sys.maxsize // 8

_STRINGS: tuple[Any, ...] = (str, bytes, bytearray)
_OBJECT_WIDTH = 8  # a low guess at the text of an object that has to be asked
_DEEPEST = 24
_SHORT = static.ids_of(type(None), bool, float, complex)
_WIDEST_INT = 14_000  # bits; making decimal digits takes quadratic time
_MOST_FIELDS = 4
_WIDEST_FIELD = 30


class Walk(Generic[R]):
    """Visits the values inside a repr, and ends cycles and deep nests. A subclass says what each kind gives."""

    def __init__(self) -> None:
        self._enclosing: set[int] = set()

    @property
    def depth(self) -> int:
        """How many containers lie round the value being visited."""
        return len(self._enclosing)

    def visit(self, value: Any) -> R:
        cls = type(value)
        if id(cls) in _SHORT or (cls is int and value.bit_length() < _WIDEST_INT):
            return self.scalar(value)
        if cls is str or cls is bytes or cls is bytearray:
            return self.string(value)
        layout = self.layout_of(value)
        if layout is None:
            return self.leaf(value)
        is_cycle = id(value) in self._enclosing
        if is_cycle or len(self._enclosing) >= _DEEPEST:
            return self.cut_off(value, layout, is_cycle)
        self._enclosing.add(id(value))
        try:
            return self.container(value, layout)
        finally:
            self._enclosing.remove(id(value))

    def layout_of(self, value: Any) -> Layout | None:
        """None for a value that is not to be entered."""
        raise NotImplementedError

    def scalar(self, value: Any) -> R:
        """A number or None, whose text is short."""
        return self.leaf(value)

    def string(self, value: Any) -> R:
        return self.leaf(value)

    def leaf(self, value: Any) -> R:
        raise NotImplementedError

    def cut_off(self, value: Any, layout: Layout, is_cycle: bool) -> R:
        """A container that is inside itself, or too far down."""
        raise NotImplementedError

    def container(self, value: Any, layout: Layout) -> R:
        """It visits as many of `layout.values` as it likes. `depth` counts this container."""
        raise NotImplementedError


class Reach(NamedTuple):
    """How much of a value a formatter reads."""

    limit: int
    # Takes a value's type, its length and its depth. Gives the items read, or None for the type's own repr.
    items_read: Callable[[type, int, int], int | None] | None = None


class Survey(Walk[None]):
    """What formatting a value would touch. The cost follows the limit, not the size of the value."""

    def __init__(self, value: object, reach: Reach, traits: TraitsCache) -> None:
        super().__init__()
        self.active: list[object] = []  # the values whose code would run
        self._has_active_keys = False
        self._reach = reach
        self._room = reach.limit
        self._traits = traits
        self._items_read = reach.items_read  # None inside a value that the formatter leaves to its own repr
        self._surveyed: set[int] = set()
        self.visit(value)

    @property
    def too_long(self) -> bool:
        return self._room < 0

    def harmless_form(self, value: Any, *, with_str: bool) -> Any:
        """What is proved to give this value's text and do nothing else: the value, a stand-in, or `static.ABSENT`.

        Without `with_str`, the result may be asked only for its `repr`.
        """
        if len(self.active) == 1 and self.active[0] is value and not self._traits.of(value).reader:
            return self._traits.harmless_form(value, with_str=with_str)
        # A formatter may leave out some of what the survey has met, but never the start of a sequence.
        first = next(iter(value), static.ABSENT) if type(value) is list or type(value) is tuple else static.ABSENT
        is_pure = not self._has_active_keys and self._traits.have_pure_text(self.active, first)
        return value if is_pure else static.ABSENT

    def layout_of(self, value: Any) -> Layout | None:
        reader = self._traits.of(value).reader
        return reader(value, 0) if reader else None

    def scalar(self, value: Any) -> None:
        pass

    def string(self, value: Any) -> None:
        if self._items_read is None or self._items_read(type(value), len(value), self.depth) is None:
            self._room -= len(value)

    def leaf(self, value: Any) -> None:
        inert = type(value) is not int and self._traits.has_inert_text(value)
        if not inert or self._traits.of(value).reader:
            self.active.append(value)
        self._room -= _OBJECT_WIDTH + (_string_length(value) if inert else 0)

    def cut_off(self, value: Any, layout: Layout, is_cycle: bool) -> None:
        if not is_cycle:
            self.leaf(value)

    def container(self, value: Any, layout: Layout) -> None:
        if id(value) in self._surveyed:
            return
        if self._reach.limit == UNLIMITED:
            self._surveyed.add(id(value))  # No limit would end a walk that met a shared value again and again.
        if not (layout.complete and self._traits.has_inert_text(value)):
            self.active.append(value)
        items_read = self._items_read
        read = items_read(type(value), layout.length, self.depth - 1) if items_read else None
        count = layout.length if read is None else min(read, layout.length)
        self._room -= count * (6 if layout.paired else 3)
        if self._room < 0:
            return
        reader = self._traits.of(value).reader
        filled = reader(value, count) if reader and len(layout.values) < count else layout
        if filled is None:
            self.active.append(value)
            return
        if filled.hashed:
            keys = [key for key in filled.values[:: 1 + filled.paired] if not self._is_inert_key(key)]
            self.active += keys
            self._has_active_keys |= bool(keys)
        self._items_read = None if read is None else items_read
        for item in filled.values:
            self.visit(item)
            if self._room < 0:
                break
        self._items_read = items_read

    def _is_inert_key(self, key: Any, depth: int = 0) -> bool:
        if type(key) is str or type(key) is int:
            return True
        if not self._traits.of(key).inert_key:
            return False
        if not static.is_a(key, tuple):
            return True
        return depth < _DEEPEST and all(self._is_inert_key(part, depth + 1) for part in tuple.__iter__(key))


def _string_length(value: object) -> int:
    return next((base.__len__(value) for base in _STRINGS if static.is_a(value, base)), 0)


class Outline(Walk[None]):
    """A repr of about `limit` characters. `parts` has None wherever the next of `leaves` must give its own text."""

    def __init__(self, value: object, limit: int, traits: TraitsCache) -> None:
        super().__init__()
        self.parts: list[str | None] = []
        self.leaves: list[object] = []
        self._room = limit
        self._traits = traits
        self.visit(value)

    def layout_of(self, value: Any) -> Layout | None:
        reader = self._traits.of(value).reader
        return reader(value, max(self._room, 0) // 2 + 1) if reader else None

    def scalar(self, value: Any) -> None:
        self._add(repr(value))

    def string(self, value: Any) -> None:
        self._add(repr(_start_of(type(value), value, self._room)))

    def leaf(self, value: Any) -> None:
        base = next((base for base in _STRINGS if static.is_a(value, base)), None)
        if base and not static.overrides(type(value), "__repr__"):
            shown = repr(_start_of(base, value, self._room))
            self._add(shown.replace("bytearray", static.name_of(type(value)), 1) if base is bytearray else shown)
        else:
            self.parts.append(None)
            self.leaves.append(value)  # It takes no room, or the outline could end before the text is long enough.

    def cut_off(self, value: Any, layout: Layout, is_cycle: bool) -> None:
        self._add(layout.again if is_cycle and layout.again else f"{layout.opening}...{layout.closing}")

    def container(self, value: Any, layout: Layout) -> None:
        before, between, after = layout.pair
        self._add(layout.opening)
        for index, item in enumerate(layout.values):
            if layout.paired and index % 2:
                self._add(between)
            else:
                self._add(f"{after}, {before}" if index else before)
            if self._room < 0:
                return
            if layout.labels:
                self._add(f"{layout.labels[index]}=")
            self.visit(item)
        self._add(after + layout.closing)

    def _add(self, text: str) -> None:
        self.parts.append(text)
        self._room -= len(text)


def _start_of(base: Any, string: Any, room: int) -> Any:
    """Enough of a string to fill the room. Which quotes its repr has depends on those in all of it, so they follow."""
    start = base.__getitem__(string, slice(max(room, 0) + 1))
    if len(start) < base.__len__(string):
        for quote in ("'", '"') if base is str else (b"'", b'"'):
            if base.__contains__(string, quote):
                start += quote
    return start


def fill(parts: list[str | None], next_leaf: Callable[[], str], limit: int) -> str:
    """Join an outline, asking for no more leaves than fit."""
    pieces = []
    length = 0
    for part in parts:
        pieces.append(next_leaf() if part is None else part)
        length += len(pieces[-1])
        if length > limit:
            break
    return cut("".join(pieces), limit)


def cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit] + "..."


def sketch(value: object, traits: TraitsCache) -> str:
    """A value's class and its first stored fields, for when its own text cannot be had: `Book(id=1, title='Dune')`.

    It is empty for a value that stores nothing under a public name.
    """
    fields = list(islice(_public_fields(value, traits), _MOST_FIELDS + 1))
    shown = [f"{name}={_brief(field, traits)}" for name, field in fields[:_MOST_FIELDS]]
    shown += ["..."] * (len(fields) > _MOST_FIELDS)
    return f"{static.name_of(type(value))}({', '.join(shown)})" if shown else ""


def _public_fields(value: object, traits: TraitsCache) -> Iterator[tuple[str, object]]:
    stored = list(dict.items(static.instance_dict(value)))
    stored += [(name, static.read_stored(value, name)) for name in traits.of(value).slot_names]
    for name, field in stored:
        is_there = field is not static.ABSENT and field is not static.NEEDS_CODE
        if is_there and type(name) is str and not name.startswith("_"):
            yield name, field


def _brief(field: object, traits: TraitsCache) -> str:
    if id(type(field)) in _SHORT or (type(field) is int and field.bit_length() < _WIDEST_FIELD):
        return cut(repr(field), _WIDEST_FIELD)
    outline = Outline(field, _WIDEST_FIELD, traits)
    leaves = (f"<{static.name_of(type(leaf))}>" for leaf in outline.leaves)
    return fill(outline.parts, leaves.__next__, _WIDEST_FIELD)
