"""Finishing listings: naming each line, and adding one for whatever failed for the object as a whole."""

from __future__ import annotations

from safeinspect import static
from safeinspect.base.causes import Error, InternalError
from safeinspect.jobs import steps
from safeinspect.jobs.records import Action, Entry, Failure, OnClick, Purpose, Row
from safeinspect.jobs.style import BARE, Style
from safeinspect.pause.nodes import Child, Node
from safeinspect.pause.questions import Questions
from safeinspect.pause.rows import Rows, placeholder_row


class Children:
    def __init__(self, questions: Questions, rows: Rows) -> None:
        self._questions = questions
        self._rows = rows

    def of(self, node: Node, style: Style) -> list[Child]:
        self._questions.catch_up()
        children = node.listings.get(style)
        if children is None:
            with self._questions.request():
                children = node.listings[style] = self._list(node, style)
        return children

    def _list(self, node: Node, style: Style) -> list[Child]:
        entries = self._questions.ask(Action.ENTRIES, node, style)
        offered = [row.failure or _clickable_part(row) for row in node.rows.values()]
        if isinstance(entries, Failure):
            if entries.member.purpose is Purpose.VALUE:
                return []
            failure, entries = entries, self._questions.ask(Action.STORED_ENTRIES, node, style)
            # With a container's items listed nothing is missing, unless it has a __dir__ of its own.
            has_items = not isinstance(entries, Failure) and any(entry.step == steps.Length() for entry in entries)
            offered += [failure] if failure.culprit == "__dir__" or not has_items else []
        children = [] if isinstance(entries, Failure) else self._name(node, entries)
        if style.offset:
            return children
        failed = {each.member.purpose: each for each in offered if each and each.member.purpose is not Purpose.VALUE}
        for purpose, failure in failed.items():
            step = steps.Builtin("repr" if purpose is Purpose.TEXT else "dir")
            if failure.click or (purpose is Purpose.NAMES and not isinstance(failure.cause, (Error, InternalError))):
                children.insert(
                    0, Child(f"{step.name}()", self._offer(node.child(step), failure), (f"{step.name}(", ")"))
                )
        return children

    def _offer(self, node: Node, failure: Failure) -> Node:
        """The line for `repr()` or `dir()` shows the failure that is already known, to be read or clicked."""
        if not node.rows and self._questions.live_value(node) is static.ABSENT:
            node.cache_row(
                BARE, placeholder_row(failure._replace(member=failure.member._replace(purpose=Purpose.VALUE)))
            )
        return node

    def _name(self, node: Node, entries: list[Entry]) -> list[Child]:
        key_rows = iter(self._rows.many([(node.child(entry.key_step), BARE) for entry in entries if entry.key_step]))
        children: dict[str, Child] = {}
        for entry in entries:
            name = entry.name
            if name is None:
                name = self._questions.formatter.item_name(next(key_rows).text, entry.key_id)
            if name in children:
                name = f"{name} (id: {entry.key_id or len(children)})"
            children[name] = Child(name, node.child(entry.step), entry.edit)
            children[name].node.lister = entry.lister
        return list(children.values())


def _clickable_part(row: Row) -> Failure | None:
    """One click runs the text of every element, so none of them may be known to crash or hang."""
    can_run = all(part.postponed or part.click is OnClick.RUN_LIVE for part in row.failed_parts)
    return next((part for part in row.failed_parts if can_run and part.click is OnClick.RUN_LIVE), None)
