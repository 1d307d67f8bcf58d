"""Following the names by which the IDE asks for a row, and listing what is under it. A click is such a path too."""

from __future__ import annotations

import functools

from _pydevd_bundle import pydevd_xml

from safeinspect.hosts.patches import stock
from safeinspect.hosts.pydevd import groups, members
from safeinspect.hosts.pydevd.dialects import DIALECT
from safeinspect.hosts.pydevd.pauses import Pause
from safeinspect.hosts.pydevd.results import CONFIRM, RESULT
from safeinspect.inspection import DEFAULT_LISTER, Inspector, Node, Row, Style

_TAB = "@_@TAB_CHAR@_@"


def style_of(node: Node, *, deferred: bool = False, whole: bool = False) -> Style:
    return _style(node.lister, deferred, whole)


@functools.cache
def _style(lister: str, deferred: bool, whole: bool) -> Style:
    return Style((("deferred", True),) if deferred else (), whole, folded=_folded(lister), lister=lister)


def _folded(lister: str) -> tuple[str, ...]:
    return (groups.ROUTINE,) if members.drops_routines(lister) else ()


def loads_later() -> bool:
    """Whether the IDE fetches the text of most values with a request of its own."""
    return not stock(pydevd_xml.should_evaluate_full_value)([])


def split_offset(path: str) -> tuple[int, list[str]]:
    """The first item of the page that is asked for, and the names."""
    names = path.split("\t") if path else []
    return (int(names.pop(0)) if DIALECT.pages_by_offset and names and names[0].isdecimal() else 0), names


class Path:
    """`node` is where the names lead from the start, or None if they lead nowhere."""

    def __init__(self, pause: Pause, start: Node | None, names: list[str]) -> None:
        self._pause = pause
        self._is_confirmed = False  # whether the last name was this pause's confirmation
        self.node = self._start = start
        for name in names:
            if self.node is not None:
                self.node = self._descend(self.node, name)

    def rows_below(self, offset: int) -> dict[str, Row]:
        node, inspector, deferred = self.node, self._pause.inspector, loads_later()
        if node is None:
            return {}
        if self._is_confirmed:
            self._pause.has_clicks = True
            # This protocol cannot have the IDE refresh the other rows that a click stands for, so they are shown here.
            others = self._unreached_beside(node) if inspector.click(node, style_of(node)) else {}
            return {RESULT: inspector.row(node, style_of(node)._replace(folded=())), **others}
        # Making the node's own row again would cost time, and its probes could show in the rows under it.
        was_healthy = node.last_row is not None and node.last_row.failure is None
        children = self._list(node, offset) if was_healthy else {}
        if not children:
            row = inspector.row(node, style_of(node, deferred=deferred))
            if row.is_lazy:
                return {CONFIRM + self._pause.token: row}
            inspector.retire_copy()
            children = self._list(node, offset)
        rows = inspector.rows([(child, style_of(child, deferred=deferred)) for child in children.values()])
        if deferred:  # The request for their text is to run no getter again.
            inspector.hold([child for child in children.values() if child.attribute_name])
        return {name: row for name, row in zip(children, rows) if not (row.hidden or row.folded)}

    def _unreached_beside(self, node: Node) -> dict[str, Row]:
        siblings = self._list(node.parent) if node.parent and node.attribute_name else {}
        wanted = {
            name: each
            for name, each in siblings.items()
            if name != RESULT and each.attribute_name and each.last_row and each.last_row.is_unreached
        }
        rows = self._pause.inspector.rows([(each, style_of(each)) for each in wanted.values()])
        return {name: row for name, row in zip(wanted, rows) if not (row.hidden or row.folded)}

    def _descend(self, node: Node, name: str) -> Node | None:
        after_confirmation, self._is_confirmed = self._is_confirmed, name == CONFIRM + self._pause.token
        if self._is_confirmed or (after_confirmation and name == RESULT):
            return node
        if name.startswith(CONFIRM):
            return None
        if after_confirmation and node.parent is not None:
            node = node.parent  # It is one of the other rows that the click stood for.
        key = id(node), name.replace(_TAB, "\t")
        if key not in self._pause.names:
            # The Python Console has a pause for each request, and must not take a row for one of a later call.
            if item := node.computed_item(key[1]):
                return item
            self._list(node)
        if key in self._pause.names:
            return self._pause.names[key]
        # A name that no listing gave: an index on a later page, a plain key, or a hidden attribute.
        if name.isdecimal():
            return node.subscript(int(name))
        is_dict = type(Inspector.of(node).live_value(node)) is dict
        return node.subscript(name) if is_dict else node.attribute(name)

    def _list(self, node: Node, offset: int = 0) -> dict[str, Node]:
        inspector, style = Inspector.of(node), Style(folded=_folded(DEFAULT_LISTER), offset=offset)
        opened = node if node is self._start else inspector.reopen(node)  # A watch's row was made by itself.
        children = {child.name: child.node for child in inspector.children(opened, style)}
        for name, child in children.items():
            from_plugin = child.lister == members.PLUGIN_LISTER
            self._pause.names[id(node), name] = opened.resolved(name) if from_plugin else child
        return children
