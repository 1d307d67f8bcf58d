"""Finishing rows and listings, which may take more questions.

The evaluator gives a row, an outline or a failure. An outline is filled in with the text of each of its parts. For a
failure this module finds what can still be shown: a container by its parts, a value by its plain `repr`, a stored
attribute past a broken `__getattribute__`. So one bad member never costs a sibling, or a container's other elements.
"""

from __future__ import annotations

import functools
import types
from collections.abc import Iterator, Sequence
from typing import Any

from safeinspect import static
from safeinspect.base import wording
from safeinspect.base.causes import BY_THE_SETTINGS, HELD_BACK, Crash, Error, InternalError, Reason
from safeinspect.failures import Failure, OnClick, Purpose
from safeinspect.inspection import nodes
from safeinspect.inspection.gates import OpenGate
from safeinspect.inspection.nodes import Child, Line, ListedRow, Node
from safeinspect.inspection.permissions import is_permitted
from safeinspect.inspection.records import BARE, Action, Outlined, Row, Style
from safeinspect.inspection.request import Question, Request
from safeinspect.static import text

_FIRST_LEAVES = 16
_TRIAL = BARE._replace(trial=True)


def placeholder_row(failure: Failure) -> Row:
    return Row("Placeholder", "safeinspect", str(failure.placeholder), failure=failure)


def _advised(request: Request, row: Row, style: Style) -> Row:
    """In an editor's pane, a placeholder also says what to do next."""
    failure, formatter = row.failure, request.formatter
    if failure is None or not formatter.has_pane or style.bare or style.asked:
        return row
    gesture = "" if not failure.click else formatter.gesture if row.is_lazy else f"{formatter.gesture} its row repr()"
    shown = failure.placeholder
    return row._replace(text=row.text.replace(str(shown), str(wording.with_advice(shown, failure.cause, gesture)), 1))


def rows_for(request: Request, wanted: Sequence[Question]) -> list[Row]:
    """A row is made once in a request, however often the host asks for it."""
    answers = request.evaluator.answers
    made, clicked = answers.rows, request.kept.clicked_rows
    rows: list[Any] = [
        _among(clicked.get(node), style) or _among(made.get(node), style) if node in made or node in clicked else None
        for node, style in wanted
    ]
    missing = [index for index, row in enumerate(rows) if row is None]
    for index, result in zip(missing, request.ask(Action.ROW, [wanted[index] for index in missing]) if missing else ()):
        node, style = wanted[index]
        shared = answers.shared.pop(node, None)  # Finishing the row may ask about the same node again.
        row = result if type(result) is Row else _advised(request, _finish(request, node, style, result), style)
        rows[index] = node.last_row = row
        if row is not result and (failure := row.failure or _clickable_part(row)):
            request.kept.failed_texts[node] = failure
        if shared and not (row.error or row.folded or row.is_placeholder):
            node.listed = ListedRow(row, style, *shared)
        elif node.listed and style.lister and not style.trial and row != node.listed.row:
            node.listed = None
        (clicked if node.is_extended else made).setdefault(node, {})[style] = row
    return rows


def _among(rows: dict[Style, Row] | None, style: Style) -> Row | None:
    """A row that was made for another listing will do, unless it shows that listing's way with an exception."""
    if not rows or style in rows:
        return rows[style] if rows else None
    for other, row in () if style.asked else rows.items():
        is_alike = _unlisted(other) == _unlisted(style) and not row.folded and not (row.error and style.lister)
        if is_alike or row.has_no_value:
            return row
    return None


@functools.lru_cache(maxsize=64)
def _unlisted(style: Style) -> Style:
    return style._replace(folded=(), lister="")


def _ask(request: Request, action: Action, node: Node, style: Style) -> Any:
    return request.ask(action, [(node, style)])[0]


def _finish(request: Request, node: Node, style: Style, result: Row | Outlined | Failure) -> Row:
    if isinstance(result, Row):
        return result
    if isinstance(result, Outlined):
        return _fill(request, node, style, result)
    member, formatter = result.member, request.formatter
    if member.purpose is Purpose.VALUE:
        return _stored_row(request, node, style) or placeholder_row(result)
    row = Row(member.type_name, member.module, str(result.placeholder), True, failure=result)
    if member.has_parts:
        return _row_by_parts(request, node, style, result) or row
    is_for_an_effect = result.click is OnClick.RUN_LIVE and result.reason not in HELD_BACK | BY_THE_SETTINGS
    if formatter.has_pane and member.is_proxy and not (style.bare or node.is_resolved) and is_for_an_effect:
        return placeholder_row(result.without_value())._replace(is_unresolved=True)
    # The host's formatter also asks for `__class__`, `len` and the like, and one of those may be at fault.
    is_probe = formatter.probes_values and isinstance(result.cause, Crash)
    if not style.bare and (result.culprit not in ("__repr__", "__str__") if result.culprit else is_probe):
        (bare,) = rows_for(request, [(node, _bare(style)._replace(whole=style.whole))])
        if not bare.failure:
            return row._replace(text=bare.text, length=-1, failure=None)
    is_sketched = (formatter.has_pane and row.runs_live_on_click) or result.reason is Reason.CAPTURE
    return _with_what_is_known(request, node, row) if is_sketched else row


def _with_what_is_known(request: Request, node: Node, row: Row) -> Row:
    """For a value whose text was refused."""
    clicked = request.kept.clicked.get((id(request.reached_value(node)), nodes.Builtin("repr")))
    if clicked and type(clicked[1]) is str:
        return row._replace(text=text.cut(clicked[1], request.formatter.text_limit), length=-1)
    sketch = _ask(request, Action.SKETCH, node, _TRIAL)
    return row._replace(text=f"{row.text} {sketch}") if sketch and type(sketch) is str else row


def _row_by_parts(request: Request, node: Node, style: Style, failure: Failure) -> Row | None:
    outlined = _ask(request, Action.OUTLINE, node, style)
    has_parts = isinstance(outlined, Outlined) and outlined.parts != [None]
    if is_permitted(failure, style):
        # The host's own text is made in the program, unless an element is seen to fail in some other way.
        failed = _fill(request, node, _TRIAL, outlined).failed_parts if has_parts else ()
        if all(is_permitted(part, style) for part in failed):
            whole = request.behind(OpenGate(), Action.ROW, node, style)
            if isinstance(whole, Row):
                return whole
    # The long wait has been had once, and is not repeated for each element.
    style = style._replace(asked=False) if failure.ran_out_of_time else style
    return _fill(request, node, style, outlined) if has_parts else None


def _stored_row(request: Request, node: Node, style: Style) -> Row | None:
    """What is stored under a name is shown even when the class's `__getattribute__` fails."""
    step = node.step
    if node.parent is None or type(step) is not nodes.Attribute or step.is_stored:
        return None
    owner = request.reached_value(node.parent)
    value = static.ABSENT if owner is static.ABSENT else static.read_stored(owner, step.name)
    if value is static.ABSENT or value is static.NEEDS_CODE:
        return None
    node.step = step._replace(is_stored=True)
    return _finish(request, node, style, _ask(request, Action.ROW, node, style))


def _fill(request: Request, node: Node, style: Style, outlined: Outlined) -> Row:
    leaves = [node.child(nodes.Leaf(outlined.limit, index)) for index in range(outlined.parts.count(None))]
    if len(leaves) == 1 and node.parent is not None and _is_method_of(request, node, node.parent):
        leaves = [node.parent]  # so that its methods share one row, and a crash or a hang is paid for once
    failed: list[Failure] = []

    def texts() -> Iterator[str]:
        # In growing batches, since a few long ones fill the row.
        start, size = 0, _FIRST_LEAVES
        while start < len(leaves):
            rows = rows_for(request, [(leaf, _bare(style)) for leaf in leaves[start : start + size]])
            failed.extend(row.failure for row in rows if row.failure)
            yield from (row.text for row in rows)
            start, size = start + size, size * 4

    filled = text.fill(outlined.parts, texts().__next__, outlined.limit)
    return outlined.row._replace(text=filled, failed_parts=tuple(failed))


def _is_method_of(request: Request, node: Node, parent: Node) -> bool:
    value = request.reached_value(node)
    is_bound = type(value) is types.MethodType and value.__self__ is request.reached_value(parent)
    return is_bound and not request.evaluator.access.traits.of(value.__self__).reader


def _bare(style: Style) -> Style:
    return BARE._replace(asked=style.asked, trial=style.trial)


def children_of(request: Request, node: Node, style: Style) -> list[Child]:
    """The lines under a node, with one more for whatever has failed for the object as a whole."""
    node.bring_to_front()
    lines, offered = _ask(request, Action.LINES, node, style), [request.kept.failed_texts.get(node)]
    if type(lines) is Failure and lines.reason is Reason.ITEM_MISSING and node.fingerprint and node.fingerprint.anchors:
        node.amend_fingerprint(own_marks=frozenset())  # The user is about to see what has taken its index.
        lines = _ask(request, Action.LINES, node, style)
    if isinstance(lines, Failure):
        if lines.reason is Reason.ITEM_MISSING:
            request.keep_failure_of(why := node.child(nodes.ErrorOf()), lines)
            return [Child("item", why)]
        if lines.member.purpose is Purpose.VALUE:
            return []
        failure, lines = lines, _ask(request, Action.STORED_LINES, node, style)
        # With a container's items listed nothing is missing, unless it has a __dir__ of its own.
        has_items = not isinstance(lines, Failure) and any(line.step == nodes.Length() for line in lines)
        offered += [failure] if failure.culprit == "__dir__" or not has_items else []
    children = [] if isinstance(lines, Failure) else _name(request, node, lines)
    for failure in () if style.offset else filter(None, offered):
        purpose = failure.member.purpose
        is_news = purpose is Purpose.NAMES and not isinstance(failure.cause, (Error, InternalError))
        if purpose is not Purpose.VALUE and (failure.click or is_news):
            step = nodes.Builtin("repr" if purpose is Purpose.TEXT else "dir")
            # Its row is the failure that is known already, to be read or clicked.
            request.keep_failure_of(node.child(step), failure.without_value())
            children.insert(0, Child(f"{step.name}()", node.child(step), (f"{step.name}(", ")")))
    return children


def _name(request: Request, node: Node, lines: list[Line]) -> list[Child]:
    key_rows = iter(rows_for(request, [(node.child(line.key_step), BARE) for line in lines if line.key_step]))
    children: dict[str, Child] = {}
    for name, step, edit, lister, _, key_id in lines:
        if name is None:
            name = request.formatter.item_name(next(key_rows).text, key_id)
        if name in children:
            name = f"{name} (id: {key_id or len(children)})"
        child = node.child(step)
        child.lister = lister
        if type(step) is nodes.Listed and not request.formatter.holds_values:
            request.kept.held.pop(child, None)  # Set Value has held an item, and this line may now show another.
        children[name] = Child(name, child, edit)
    return list(children.values())


def _clickable_part(row: Row) -> Failure | None:
    """One click runs the text of every element, so none of them may be known to crash or hang."""
    can_run = all(part.postponed or part.click is OnClick.RUN_LIVE for part in row.failed_parts)
    return next((part for part in row.failed_parts if can_run and part.click is OnClick.RUN_LIVE), None)
