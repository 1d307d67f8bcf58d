"""The walk over the values inside a repr, which runs none of their code."""

from __future__ import annotations

from typing import Any, Generic, TypeVar

from safeinspect import static
from safeinspect.static.layouts import Layout

R = TypeVar("R")

DEEPEST = 24
_SHORT = static.ids_of(type(None), bool, float, complex)
_WIDEST_INT = 14_000  # bits; making decimal digits takes quadratic time


class Walk(Generic[R]):
    """Tells the kinds of value apart, and ends cycles and deep nests. A subclass says what each kind gives."""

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
        if is_cycle or len(self._enclosing) >= DEEPEST:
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
