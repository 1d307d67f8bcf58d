"""What a Variables pane shows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Row:
    """One row. Rows are equal when an editor would show them alike."""

    name: str
    type: str
    text: str
    expandable: bool = False
    lazy: bool = False  # Click to evaluate.
    evaluate_name: str | None = None  # DAP only.
    failed: bool = False  # An evaluation raised, and the text is the error.
    raw: Mapping[str, Any] = field(default_factory=dict)  # The protocol's remaining fields.
    address: Any = field(default=None, compare=False, repr=False)  # How its client finds it again in this pause.


class Rows(list[Row]):
    """A list of rows that can also be indexed, and tested with `in`, by name."""

    @property
    def names(self) -> list[str]:
        return [row.name for row in self]

    def __contains__(self, item: object) -> bool:
        return item in self.names if isinstance(item, str) else super().__contains__(item)

    def __getitem__(self, key):
        if not isinstance(key, str):
            return super().__getitem__(key)
        for row in self:
            if row.name == key:
                return row
        raise KeyError(f"no row is named {key!r}; there are {self.names}")
