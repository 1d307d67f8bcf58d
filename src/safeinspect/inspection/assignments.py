"""Having Set Value reach the very value that its row has shown.

An editor sets a row by its expression, such as `graph.vertices[0].name`, and the getters on the way then run in the
program. Twice that can lead elsewhere than it did for the row. A value may rest on its siblings, which then have to run
first (see `reopening`). And a computed list may come in a new order, so that the index has to change (`fingerprints`).
"""

from __future__ import annotations

import ast
import types
from collections.abc import Sequence

from safeinspect import static
from safeinspect.inspection.inspector import Inspector
from safeinspect.inspection.nodes import Listed, Node
from safeinspect.inspection.rows import live_value, reached_value
from safeinspect.static import expressions, layouts


def prepare_to_set(inspector: Inspector, frame: types.FrameType, source: str) -> str:
    """`source` is an assignment, or only its target. Gives the one to use, which is nearly always the same."""
    links = expressions.links_of_target(source) or expressions.links_of_target(f"{source} = None")
    if len(links) < 3 or links[-1].end_lineno != 1:  # It takes a name, a getter, and something of the getter's value.
        return source
    target = ast.unparse(links[-1])
    with inspector.request() as request:
        if isinstance(links[0], ast.Name):
            inspector.node_for(frame, links[0])  # This brings back what an earlier inspector has shown of it.
        shown = list(request.kept.roots.values())
        for node in shown:
            shown += node.children
        labels = set(map(_label_of_link, links))
        for node in shown:
            opened = (node.listed and node.listed.opens_as) or node
            may_have_moved = type(node.step) is Listed and node.step.fingerprint and _label_of(node) in labels
            if (opened is not node or may_have_moved) and (link := _link_for(inspector, frame, opened, links[:-1])):
                _correct_index(link, inspector.fetch(opened), inspector.live_value(opened.parent or opened))
    corrected = ast.unparse(links[-1])
    return source if corrected == target else corrected + source.encode()[links[-1].end_col_offset :].decode()


def _link_for(inspector: Inspector, frame: types.FrameType, node: Node, links: Sequence[ast.expr]) -> ast.expr | None:
    """The link that spells this node, if the program does not have the node's value yet."""
    with inspector.request() as request:
        live_value(request, node)
        start, ahead = request.evaluator.values.last_reached(node)
        owner, wanted = reached_value(request, start), list(map(_label_of, ahead))
    for after, link in enumerate(links if wanted else (), 1):
        spelled = links[after : after + len(wanted)]
        if list(map(_label_of_link, spelled)) == wanted and _address_of(inspector, frame, link) == id(owner):
            return spelled[-1]
    return None


def _address_of(inspector: Inspector, frame: types.FrameType, link: ast.expr) -> object:
    """An object has the same address in a copy, where it is safe to follow any key."""
    return inspector.perform("the expression", lambda: id(eval(ast.unparse(link), expressions.namespace(frame))))


def _correct_index(link: ast.expr, item: object, sequence: object) -> None:
    stored = layouts.stored_items(sequence, 1 << 20) if item is not static.ABSENT else None
    if isinstance(link, ast.Subscript) and stored and not stored.hashed:
        places = [str(place) for place, each in enumerate(stored.values) if each is item]
        if places and _label_of_link(link) not in places:
            link.slice = ast.Constant(int(places[0]))


def _label_of(node: Node) -> str | None:
    """A debugger pads an index with zeros."""
    name = node.step.name if type(node.step) is Listed else node.attribute_name
    return str(int(name)) if name and name.isdecimal() else name


def _label_of_link(link: ast.expr) -> str:
    return ast.unparse(link.slice) if isinstance(link, ast.Subscript) else getattr(link, "attr", "")
