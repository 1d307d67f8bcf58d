"""Sizing up a value's text before it is made, and making it within a budget where it would be too long."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from safeinspect import static
from safeinspect.static.traits import TraitsCache

UNLIMITED = sys.maxsize // 8

_SHORT = static.ids_of(type(None), bool, float, complex)
_STRINGS: tuple[Any, ...] = (str, bytes, bytearray)
_DEEPEST = 24
_WIDEST_INT = 14_000  # bits; making decimal digits takes quadratic time
_OBJECT_WIDTH = 8  # a low guess at the text of an object that has to be asked


class Reach(NamedTuple):
    """How much of a value a formatter reads."""

    limit: int
    # Takes a value's type, its length and its depth. Gives the items read, or None for the type's own repr.
    items_read: Callable[[type, int, int], int | None] | None = None


class Survey:
    """What formatting a value would touch. The cost follows the limit, not the size of the value."""

    __slots__ = ("_open", "_reach", "_room", "_traits", "active")

    def __init__(self, value: object, reach: Reach, traits: TraitsCache) -> None:
        self.active: list[object] = []  # the values whose code would run
        self._reach = reach
        self._room = reach.limit
        self._traits = traits
        self._open: set[int] = set()
        self._visit(value, 0, reach.items_read is not None)

    @property
    def too_long(self) -> bool:
        return self._room < 0

    def _visit(self, value: Any, depth: int, may_cut: bool) -> None:
        cls = type(value)
        if id(cls) in _SHORT or (cls is int and value.bit_length() < _WIDEST_INT) or id(value) in self._open:
            return
        if cls is str or cls is bytes or cls is bytearray:
            read = self._items_read(cls, len(value), depth) if may_cut else None
            self._room -= len(value) if read is None else 0
            return
        traits = self._traits.of(value)
        inert = cls is not int and self._traits.has_inert_text(value)
        layout = traits.reader(value, 0) if traits.reader and depth < _DEEPEST else None
        if not inert or (traits.reader and not (layout and layout.complete)):
            self.active.append(value)
        if layout is None or traits.reader is None:
            self._room -= _OBJECT_WIDTH + (_string_length(value) if inert else 0)
            return
        read = self._items_read(cls, layout.length, depth) if may_cut else None
        count = layout.length if read is None else min(read, layout.length)
        self._room -= count * (6 if layout.paired else 3)
        if self._room < 0:
            return
        if len(layout.values) < count:
            layout = traits.reader(value, count)
            if layout is None:
                self.active.append(value)
                return
        if layout.hashed:
            self.active += [key for key in layout.values[:: 1 + layout.paired] if not self._is_inert_key(key)]
        self._open.add(id(value))
        for item in layout.values:
            self._visit(item, depth + 1, read is not None)
            if self._room < 0:
                break
        # With no limit to end the walk, a shared value is visited only once.
        if self._reach.limit != UNLIMITED:
            self._open.remove(id(value))

    def _items_read(self, cls: type, length: int, depth: int) -> int | None:
        return self._reach.items_read(cls, length, depth) if self._reach.items_read else None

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


class Outline:
    """A repr of about `limit` characters. `parts` has None wherever the next of `leaves` must give its own text."""

    __slots__ = ("_open", "_room", "_traits", "leaves", "parts")

    def __init__(self, value: object, limit: int, traits: TraitsCache) -> None:
        self.parts: list[str | None] = []
        self.leaves: list[object] = []
        self._room = limit
        self._traits = traits
        self._open: set[int] = set()
        self._write(value)

    def _add(self, text: str) -> None:
        self.parts.append(text)
        self._room -= len(text)

    def _write(self, value: Any) -> None:
        cls = type(value)
        if id(cls) in _SHORT or (cls is int and value.bit_length() < _WIDEST_INT):
            return self._add(repr(value))
        if cls is str or cls is bytes or cls is bytearray:
            return self._add(repr(value[: max(self._room, 0) + 1]))
        reader = self._traits.of(value).reader
        layout = reader(value, max(self._room, 0) // 3 + 1) if reader else None
        if layout is None:
            return self._write_leaf(value)
        if id(value) in self._open or len(self._open) >= _DEEPEST:
            return self._add(f"{layout.opening}...{layout.closing}")
        self._open.add(id(value))
        self._add(layout.opening)
        for index, item in enumerate(layout.values):
            if index:
                self._add(": " if layout.paired and index % 2 else ", ")
            if self._room < 0:
                break
            if layout.labels:
                self._add(f"{layout.labels[index]}=")
            self._write(item)
        else:
            self._add(layout.closing)
        self._open.remove(id(value))
        return None

    def _write_leaf(self, value: Any) -> None:
        base = next((base for base in _STRINGS if static.is_a(value, base)), None)
        if base and not static.overrides(type(value), "__repr__"):
            self._write(base.__getitem__(value, slice(max(self._room, 0) + 1)))
        else:
            self.parts.append(None)
            self.leaves.append(value)
            self._room -= _OBJECT_WIDTH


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
