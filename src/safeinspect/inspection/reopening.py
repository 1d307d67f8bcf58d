"""Going back to a computed value, so that what is under it agrees with its row.

The value has gone with the copy that made it, so its getter has to run again. By itself it gives what the program would
get now, and that is nearly always what the row has shown. But the getters of a listing share a copy, as they share the
process under a stock debugger, so a row may rest on what a sibling has stored: `body` parses a message, and `headers`
reads the result. A copy cannot tell that this has happened. So the row is made again first. Only if it comes out
differently, and the siblings account for that, do they run along with the getter from then on.

A click or Set Value under such a row runs those siblings in the program, as a stock debugger would have. Leaving out
those that the row does not seem to need could give the click a value that is half made.

The same comparison of rows settles whether the program has made the same item again, where `fingerprints` cannot tell.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence
from itertools import zip_longest

from safeinspect import static
from safeinspect.inspection.nodes import AmongSiblings, Doubt, ListedRow, Node, Resolved
from safeinspect.inspection.records import BARE, Action, Outlined, Row, Style
from safeinspect.inspection.request import Question, Request
from safeinspect.inspection.rows import placeholder_row, rows_for

_ADDRESS = re.compile(r"0x[0-9a-fA-F]+|\d{12,}")  # What a getter makes has another in each copy.
_WORD = re.compile(r"datetime\.\w+\([^)]*|[\w.:+-]+|\S")  # A time is one word, so that all of it counts as changing.


def node_to_open(request: Request, node: Node) -> Node:
    if listed := _in_doubt(request, node):
        alone = _row_again(request, node, listed)
        node.listed, noise = listed._replace(opens_as=node), set()
        if 0 < _distance(listed.row, alone) < math.inf:
            # What differs each time, as a clock does, says nothing about the siblings, and they may be slow.
            noise = _differences(alone, _row_again(request, node, listed))
        if distance := _distance(listed.row, alone, noise):
            if _distance(listed.row, _row_again(request, _among_siblings(node, listed), listed), noise) < distance:
                _settle(request, node, listed)
            else:
                request.retire_copy()
        request.restart_clock()
    return settled(node)


def load_texts(request: Request, wanted: Sequence[Question]) -> None:
    """The rows that a listing gave had no text, but they had a type, a length and a shape to agree with."""
    listings = [_in_doubt(request, node) for node, _ in wanted]
    rows = rows_for(request, [(settled(node), style) for node, style in wanted])
    unlike = [
        (node, style, listed, distance)
        for (node, style), listed, row in zip(wanted, listings, rows)
        if listed and (distance := _distance_of_text(listed, row, style))
    ]
    request.retire_copy()  # If no other is needed, the kernel frees it while the host writes the rows.
    again = rows_for(request, [(_among_siblings(node, listed), style) for node, style, listed, _ in unlike])
    for (node, style, listed, distance), row in zip(unlike, again):
        if _distance_of_text(listed, row, style) < distance:
            _settle(request, node, listed)
    made = request.evaluator.answers.rows
    made.update((node, made[settled(node)]) for node, _ in wanted if settled(node) is not node)


def look_alikes_on_the_way(request: Request, node: Node) -> list[tuple[Node, Row | None]]:
    """From the top down, the items that only their text tells from others, and that the program does not have yet."""
    items = [each for each in node.way_up() if each.doubt is Doubt.LOOK_ALIKE]
    return [(item, _bare_row(request, item)) for item in reversed(items) if request.live_value(item) is static.ABSENT]


def reads_as_shown(request: Request, item: Node, shown: Row | None) -> bool:
    """For a look-alike that the program has just made."""
    if not request.evaluator.values.is_as_listed(item):
        return True  # Its text may show the stamp that has changed.
    row = _bare_row(request, item)
    if not (shown and row and (differences := _differences(shown, row))):
        return True
    return differences <= _differences(row, _bare_row(request, item) or row)  # A thread may be at work.


def note_lost(item: Node) -> None:
    """The rows of the item's listing lead nowhere, until it is listed again."""
    for each in item.parent.children if item.parent else ():
        each.amend_fingerprint(doubt=Doubt.LOST)


def _bare_row(request: Request, node: Node) -> Row | None:
    (row,) = request.ask(Action.ROW, [(node, BARE._replace(trial=True))])
    request.retire_copy()
    return row if type(row) is Row else None


def _in_doubt(request: Request, node: Node) -> ListedRow | None:
    listed = node.listed
    return listed if listed and not listed.opens_as and request.reached_value(node) is static.ABSENT else None


def _settle(request: Request, node: Node, listed: ListedRow) -> None:
    """The row rests on the siblings."""
    opens_as = _among_siblings(node, listed)
    node.listed = listed._replace(opens_as=opens_as)
    node.last_row = opens_as.last_row or listed.row
    request.forget_failures_of(node)  # That it has failed by itself is no reason for it to fail in the next listing.
    if listed.row.failure:
        request.kept.failed_texts[opens_as] = listed.row.failure


def settled(node: Node) -> Node:
    """The node that a row has been found to open as, or else its own."""
    return (node.listed and node.listed.opens_as) or node


def _among_siblings(node: Node, listed: ListedRow) -> Node:
    assert node.parent is not None
    siblings = [each for each in listed.getters.nodes[listed.before_it] if each.parent is node.parent]
    names = frozenset(each.member_name for each in (node, *siblings))
    return node.parent.child(
        AmongSiblings(node.member_name, names, type(node.step) is Resolved, listed.getters.seconds)
    )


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


def _distance(shown: Row, row: Row, noise: Collection[int] = ()) -> float:
    """In how many of their details two rows differ, leaving out those at the places in `noise`."""
    return sum(place not in noise for place in _differences(shown, row)) if _has_type_of(shown, row) else math.inf


def _distance_of_text(listed: ListedRow, row: Row, style: Style) -> float:
    """For a row that the listing may have shown without its text. Only the host's own rows have extras."""
    if style == listed.style or not _has_type_of(listed.row, row):
        return _distance(listed.row, row)
    is_hosts_own = all(not each.failure and each.length is None for each in (row, listed.row))
    return 1 if is_hosts_own and row.extras != listed.row.extras else 0


def _has_type_of(shown: Row, row: Row) -> bool:
    return row.type_name == shown.type_name and not (row.error or row.has_no_value)


def _differences(shown: Row, row: Row) -> set[int]:
    details = ((each.extras, each.length, *_WORD.findall(_ADDRESS.sub("", each.text))) for each in (shown, row))
    pairs = () if shown.failure else zip_longest(*details)
    return {place for place, (one, other) in enumerate(pairs) if one != other}
