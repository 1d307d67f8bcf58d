"""The tree of what has been looked at in one pause. A node is a path to a value, which may exist only in a copy."""

from __future__ import annotations

import functools
from itertools import count
from typing import NamedTuple

from safeinspect.jobs import steps
from safeinspect.jobs.records import Row
from safeinspect.jobs.steps import Step
from safeinspect.jobs.style import Style

_keys = count(1)


class Node:
    """Hosts use `key`, `lister` and the members above `child`. The rest is the inspector's."""

    __slots__ = (
        "children",
        "extended",
        "key",
        "lister",
        "listings",
        "owner",
        "parent",
        "resolved_by_click",
        "rows",
        "step",
    )

    def __init__(self, owner: object, parent: Node | None, step: Step) -> None:
        self.owner = owner  # see `Inspector.of`
        self.parent = parent
        self.step = step
        self.key = next(_keys)
        self.lister = ""  # which of the host's listings it is a member of
        self.extended = False  # it was clicked, and has the larger limits
        self.resolved_by_click = False  # it is a proxy whose target the user has had fetched
        self.children: dict[Step, Node] = {}
        self.rows: dict[Style, Row] = {}
        self.listings: dict[Style, list[Child]] = {}

    def attribute(self, name: str) -> Node:
        return self.child(steps.Attribute(name))

    def subscript(self, key: int | str | bytes | None) -> Node:
        return self.child(steps.Subscript(key))

    def resolved(self, name: str) -> Node:
        """What the formatter's `resolve` gives for the name."""
        return self.child(steps.Resolved(name))

    def error(self) -> Node:
        """The exception of a node whose row has an `error`."""
        return self.child(steps.ErrorOf())

    @property
    def attribute_name(self) -> str | None:
        return self.step.name if isinstance(self.step, steps.Attribute) else None

    @property
    def rows_so_far(self) -> list[Row]:
        """The rows that have been made for it, in any style."""
        return list(self.rows.values())

    def child(self, step: Step) -> Node:
        node = self.children.get(step)
        if node is None:
            node = self.children[step] = Node(self.owner, self, step)
        return node

    def lineage(self) -> list[Node]:
        nodes = [self]
        while nodes[-1].parent is not None:
            nodes.append(nodes[-1].parent)
        return nodes[::-1]

    def cached_row(self, style: Style) -> Row | None:
        row = self.rows.get(style)
        if row is None and self.rows and not style.asked:
            row = self.rows.get(_unlisted(style))
            if row is not None and row.error is not None and style.lister:
                return None
            # A member that has no value has none in any style.
            row = row or next((each for each in self.rows.values() if each.has_no_value), None)
        return row

    def cache_row(self, style: Style, row: Row) -> None:
        self.rows[style] = row
        if not row.folded:
            self.rows.setdefault(_unlisted(style), row)

    def forget(self) -> None:
        """Drop what was read here and below, except what took a click and a long wait."""
        pending = [self]
        while pending:
            node = pending.pop()
            node.listings.clear()
            if not node.extended:
                node.rows.clear()
            pending.extend(node.children.values())


@functools.lru_cache(maxsize=64)
def _unlisted(style: Style) -> Style:
    return style._replace(folded=(), lister="") if style.folded or style.lister else style


class Child(NamedTuple):
    name: str
    node: Node
    edit: tuple[str, str] | None = None
