"""`describe`: protected rows for a program that has no debugger."""

from __future__ import annotations

from typing import NamedTuple

from safeinspect import static
from safeinspect.base.placeholder import Placeholder
from safeinspect.inspection import DEFAULT_LISTER, Formatter, Inspector, Node, Row, Style

_MEMBER = Style(folded=("function",), lister=DEFAULT_LISTER)


class Description(NamedTuple):
    """One row of a Variables pane, and those under it."""

    name: str
    type: str
    text: str
    placeholder: Placeholder | None  # why `text` is not the value's own
    children: tuple[Description, ...]


def describe(obj: object, depth: int = 1) -> Description:
    """What a protected debugger would show for `obj`, expanded `depth` levels, by the settings in force."""
    if type(depth) is not int or depth < 0:
        raise ValueError(f"depth must be a whole number of at least 0, not {depth!r}")
    inspector = Inspector(_WithoutMethods())
    try:
        root = inspector.root(obj)
        return _describe(inspector, "", root, inspector.row(root, Style()), depth)
    finally:
        inspector.close()


class _WithoutMethods(Formatter):
    def group(self, value: object) -> str:
        return "function" if id(type(value)) in static.ROUTINES else ""


def _describe(inspector: Inspector, name: str, node: Node, row: Row, depth: int) -> Description:
    shown = []
    if depth and row.expandable:
        with inspector.request():
            inspector.recall([node])
            children = inspector.children(inspector.reopen(node), Style())
            wanted = [(child.node, _MEMBER if child.node.lister else Style()) for child in children]
            rows = inspector.rows(wanted)
            inspector.hold([child.node for child in children])
        for child, child_row in zip(children, rows):
            if not child_row.folded:
                shown.append(_describe(inspector, child.name, child.node, child_row, depth - 1))
    placeholder = row.failure.placeholder if row.failure else None
    return Description(name, row.type_name, row.text, placeholder, tuple(shown))
