"""Going back to a computed value, so that what is under it agrees with its row.

The value has gone with the copy that made it, so its getter has to run again. By itself it gives what the program would
get now, and that is nearly always what the row has shown. But the getters of a listing share a copy, as they share the
process under a stock debugger, so a row may rest on what a sibling has stored: `body` parses a message, and `headers`
reads the result. A copy cannot tell that this has happened. So the row is made again first. Only if it comes out
differently, and the siblings account for that, do they run along with the getter from then on.
"""

from __future__ import annotations

import enum
import re
from collections.abc import Callable, Sequence
from functools import partial

from safeinspect import static
from safeinspect.inspection.nodes import AmongSiblings, ListedRow, Node
from safeinspect.inspection.records import Action, Outlined, Row, Style
from safeinspect.inspection.request import Question, Request
from safeinspect.inspection.rows import placeholder_row, reached_value, rows_for

_ADDRESS = re.compile(r"0x[0-9a-fA-F]+|\d{12,}")  # What a getter makes has another in each copy.


class _Likeness(enum.IntEnum):
    NONE = enum.auto()
    SAME_TYPE = enum.auto()
    SAME = enum.auto()


def node_to_open(request: Request, node: Node) -> Node:
    if listed := _in_doubt(request, node):
        alone = _row_again(request, node, listed)
        node.listed, likeness = listed._replace(opens_as=node), _likeness(listed, alone)
        # What differs each time, as a clock does, says nothing about the siblings, and they may be slow.
        is_steady = likeness is _Likeness.SAME_TYPE and _details(_row_again(request, node, listed)) == _details(alone)
        if is_steady or likeness is _Likeness.NONE:
            if _likeness(listed, _row_again(request, _among_siblings(node, listed), listed)) > likeness:
                _settle(request, node, listed)
            else:
                request.retire_copy()
        request.restart_clock()
    return _settled(node)


def load_texts(request: Request, wanted: Sequence[Question]) -> None:
    """The rows that a listing gave had no text, but they had a type, a length and a shape to agree with."""
    listings = [_in_doubt(request, node) for node, _ in wanted]
    rows = rows_for(request, [(_settled(node), style) for node, style in wanted])
    unlike = [
        (node, style, listed, likeness)
        for (node, style), listed, row in zip(wanted, listings, rows)
        if listed and (likeness := _likeness(listed, row, style)) is not _Likeness.SAME
    ]
    request.retire_copy()  # If no other is needed, the kernel frees it while the host writes the rows.
    again = rows_for(request, [(_among_siblings(node, listed), style) for node, style, listed, _ in unlike])
    for (node, style, listed, likeness), row in zip(unlike, again):
        if _likeness(listed, row, style) > likeness:
            _settle(request, node, listed)
    made = request.evaluator.answers.rows
    made.update((node, made[_settled(node)]) for node, _ in wanted if _settled(node) is not node)


def last_among_siblings(node: Node) -> Node | None:
    """For the node of an expression: of the editor's rows on the same way, the last that rests on its siblings."""
    steps = []
    while node.parent is not None and node.step is not None:
        steps.append(node.step)
        node = node.parent
    last = None
    for step in reversed(steps):
        node = _settled(node.child(step))
        last = node if type(node.step) is AmongSiblings else last
    return last


def narrow_way_to(request: Request, node: Node) -> None:
    """The getters that lead to the node are about to run in the program. Leave out the siblings that no row needs."""
    while node.parent is not None:
        step, listed = node.step, node.listed
        if type(step) is AmongSiblings and listed:
            is_enough = partial(_is_enough, request, node, listed, _likeness(listed, _row_again(request, node, listed)))
            needed = _needed(is_enough, {step.name}, sorted(step.names - {step.name}))
            node.step, node.listed = step._replace(names=frozenset({step.name, *needed})), None
            request.restart_clock()
        node = node.parent


def _is_enough(request: Request, node: Node, listed: ListedRow, wanted: _Likeness, names: set[str]) -> bool:
    assert node.parent is not None and type(node.step) is AmongSiblings
    request.restart_clock()
    with_these = node.parent.child(node.step._replace(names=frozenset(names)))
    return _likeness(listed, _row_again(request, with_these, listed)) >= wanted


def _needed(is_enough: Callable[[set[str]], bool], given: set[str], others: list[str]) -> set[str]:
    """Those of the others that the given ones cannot do without. Together with all of them they are enough."""
    if not others or is_enough(given):
        return set()
    if len(others) == 1:
        return set(others)
    first, second = others[: len(others) // 2], others[len(others) // 2 :]
    of_second = _needed(is_enough, given | set(first), second)
    return of_second | _needed(is_enough, given | of_second, first)


def _in_doubt(request: Request, node: Node) -> ListedRow | None:
    listed = node.listed
    return listed if listed and not listed.opens_as and reached_value(request, node) is static.ABSENT else None


def _settle(request: Request, node: Node, listed: ListedRow) -> None:
    """The row rests on the siblings."""
    opens_as = _among_siblings(node, listed)
    node.listed = opens_as.listed = listed._replace(opens_as=opens_as)
    node.last_row = opens_as.last_row or listed.row
    request.forget_failures_of(node)  # That it has failed by itself is no reason for it to fail in the next listing.
    if listed.row.failure:
        request.kept.failed_texts[opens_as] = listed.row.failure


def _settled(node: Node) -> Node:
    return (node.listed and node.listed.opens_as) or node


def _among_siblings(node: Node, listed: ListedRow) -> Node:
    assert node.parent is not None and node.attribute_name is not None
    siblings = [each for each in listed.getters.nodes[listed.before_it] if each.parent is node.parent]
    names = frozenset(filter(None, (each.attribute_name for each in (node, *siblings))))
    return node.parent.child(AmongSiblings(node.attribute_name, names, listed.getters.seconds))


def _row_again(request: Request, node: Node, listed: ListedRow) -> Row:
    """As it comes out in a fresh copy."""
    request.retire_copy()
    style = listed.style._replace(trial=True)
    if listed.row.failure is None:
        request.evaluator.answers.rows.pop(node, None)
        return rows_for(request, [(node, style)])[0]
    # A text that has failed is not tried again. An outline gives the type without it.
    (outlined,) = request.ask(Action.OUTLINE, [(node, style)])
    return outlined.row if type(outlined) is Outlined else placeholder_row(outlined)


def _likeness(listed: ListedRow, row: Row, style: Style | None = None) -> _Likeness:
    """`style` is that of the row, if it may be another than the listing's."""
    shown = listed.row
    if row.type_name != shown.type_name or row.error or row.has_no_value:
        return _Likeness.NONE
    if style in (None, listed.style):
        is_same = shown.failure or _details(row) == _details(shown)
    else:  # Only the host's own rows have extras.
        is_same = any(each.failure or each.length is not None for each in (row, shown)) or row.extras == shown.extras
    return _Likeness.SAME if is_same else _Likeness.SAME_TYPE


def _details(row: Row) -> tuple[object, ...]:
    return _ADDRESS.sub("", row.text), row.extras, row.length
