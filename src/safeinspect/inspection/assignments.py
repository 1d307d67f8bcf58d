"""Having Set Value reach the very value that its row has shown.

An editor sets a row by its expression, such as `graph.vertices[0].name`, and the getters on the way then run in the
program. That can lead elsewhere than it did for the row: a value may rest on its siblings (see `reopening`), and a
computed list may come in a new order (`fingerprints`). Such a value is therefore fetched by way of its node, and takes
the place of the expression's start.
"""

from __future__ import annotations

import ast
import contextlib
import re
import types
from collections.abc import Iterator, Sequence

from safeinspect import static
from safeinspect.inspection.answers import commands_anywhere
from safeinspect.inspection.inspector import Inspector, ItemMissing, missing
from safeinspect.inspection.nodes import Fingerprint, Listed, Node
from safeinspect.inspection.reopening import settled
from safeinspect.static import expressions

_LITERAL_WITH_ADDRESS = re.compile(r"^(b?['\"].*|[-\d.]+) \(\d+\)$")

targets: dict[int, object] = {}  # by address, while the debugger runs an assignment that names one


@contextlib.contextmanager
def aimed_at_its_row(inspector: Inspector, frame: types.FrameType, source: str) -> Iterator[str]:
    """`source` is an assignment, or only its target. Gives the one to run in the block, which is mostly the same.

    Raises ItemMissing, since the assignment would go to another item.
    """
    links = expressions.links_of_target(source) or expressions.links_of_target(f"{source} = None")
    value = static.ABSENT
    for node, link in _rows_on_the_way(inspector, frame, links[:-1]) if len(links) > 2 else ():
        # Siblings must not run a second time, but a list has to show what its getter gives after the change.
        value = inspector.fetch(node, as_click=type(node.step) is not Listed)
        rest = source.encode()[link.end_col_offset :].decode()
    if value is static.ABSENT:
        yield source
        return
    targets[id(value)] = value
    try:
        yield f"__import__('sys').modules[{__name__!r}].targets[{id(value)}]{rest}"
    finally:
        targets.pop(id(value), None)


def address_in_program(inspector: Inspector, element: Node) -> int | None:
    """Of an element that a computed set has shown, by which a debugger replaces it. None if there is none like it."""
    if element.fingerprint is not None:
        with contextlib.suppress(ItemMissing):
            inspector.fetch(element)
            with inspector.request() as request:
                inspector.recall([element])
                found = request.live_value(element)
                return id(found) if request.evaluator.values.is_as_listed(element) else None
    return None


def _rows_on_the_way(
    inspector: Inspector, frame: types.FrameType, links: Sequence[ast.expr]
) -> list[tuple[Node, ast.expr]]:
    """Those that the expression could miss, from the top down, each with the link that spells it."""
    with inspector.request() as request:
        if isinstance(links[0], ast.Name):
            inspector.node_for(frame, links[0])  # This brings back what an earlier inspector has shown of it.
        shown, labels = list(request.kept.roots.values()), set(map(_label_of_link, links))
        for node in shown:
            # Each listing may have left a node for the same key, and the last one counts.
            latest = {_label_of(child): child for child in node.children if type(child.step) is Listed}
            shown += [child for child in node.children if type(child.step) is not Listed] + list(latest.values())
        among_siblings = [settled(node) for node in shown if settled(node) is not node]
        named = [node for node in shown if node.fingerprint and _label_of(node) in labels]
        items = [node for node in named if node.fingerprint and _is_current(inspector, node.fingerprint)]
        if named and not items and _leads_nowhere(inspector, frame, links[-1]):
            raise missing(named[-1])
        found = [(node, link) for node in among_siblings + items if (link := _link_for(inspector, frame, node, links))]
    return sorted(found, key=lambda pair: links.index(pair[1]))


def _is_current(inspector: Inspector, item: Fingerprint) -> bool:
    """After a command the user may mean another item by the same index."""
    return item.page.commands == commands_anywhere() or not inspector.may_have_rows_from_before_a_command


def _leads_nowhere(inspector: Inspector, frame: types.FrameType, link: ast.expr) -> bool:
    """The program's own call may have made other keys than the rows show. Not every host reports that."""

    def lacks_a_key() -> bool:
        try:
            eval(ast.unparse(link), expressions.namespace(frame))
        except KeyError:
            return True
        return False

    return inspector.perform("the expression", lacks_a_key) is True


def _link_for(inspector: Inspector, frame: types.FrameType, node: Node, links: Sequence[ast.expr]) -> ast.expr | None:
    """The link that spells this node, if the program does not have the node's value yet."""
    with inspector.request() as request:
        request.live_value(node)
        start, ahead = request.evaluator.values.last_reached(node)
        owner, wanted = request.reached_value(start), list(map(_label_of, ahead))
    for after, link in enumerate(links if wanted else (), 1):
        spelled = links[after : after + len(wanted)]
        if list(map(_label_of_link, spelled)) == wanted and _address_of(inspector, frame, link) == id(owner):
            is_start_of_source = (spelled[-1].end_lineno, spelled[-1].col_offset) == (1, 0)
            return spelled[-1] if is_start_of_source else None
    return None


def _address_of(inspector: Inspector, frame: types.FrameType, link: ast.expr) -> object:
    """An object has the same address in a copy, where it is safe to follow any key."""
    return inspector.perform("the expression", lambda: id(eval(ast.unparse(link), expressions.namespace(frame))))


def _label_of(node: Node) -> str | None:
    """A debugger pads an index with zeros, and some put an address after a key."""
    name = _LITERAL_WITH_ADDRESS.sub(r"\1", node.step.name) if type(node.step) is Listed else node.attribute_name
    return str(int(name)) if name and name.isdecimal() else name


def _label_of_link(link: ast.expr) -> str:
    return ast.unparse(link.slice) if isinstance(link, ast.Subscript) else getattr(link, "attr", "")
