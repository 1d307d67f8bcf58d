"""Finishing rows: filling in an outline, and finding what can still be shown of a value whose job failed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from safeinspect import static
from safeinspect.base.causes import Crash
from safeinspect.jobs import steps
from safeinspect.jobs.records import Action, Failure, Outlined, Purpose, Row
from safeinspect.jobs.style import BARE, Style
from safeinspect.pause.nodes import Node
from safeinspect.pause.questions import Questions
from safeinspect.static import text

_FIRST_LEAVES = 16


def placeholder_row(failure: Failure) -> Row:
    return Row("Placeholder", "safeinspect", str(failure.placeholder), failure=failure)


class Rows:
    def __init__(self, questions: Questions) -> None:
        self._questions = questions

    def one(self, node: Node, style: Style) -> Row:
        self._questions.catch_up()
        return node.cached_row(style) or self.many([(node, style)])[0]

    def many(self, wanted: Sequence[tuple[Node, Style]]) -> list[Row]:
        questions = self._questions
        questions.catch_up()
        missing = list(dict.fromkeys(pair for pair in wanted if pair[0].cached_row(pair[1]) is None))
        if missing:
            with questions.request():
                for (node, style), result in zip(missing, questions.ask_all(Action.ROW, missing, leave_time=True)):
                    node.cache_row(style, self._finish(node, style, result))
        return [node.cached_row(style) or Row() for node, style in wanted]

    def _finish(self, node: Node, style: Style, result: Row | Outlined | Failure) -> Row:
        if isinstance(result, Row):
            return result
        if isinstance(result, Outlined):
            return self._fill(node, result)
        member = result.member
        if member.purpose is Purpose.VALUE:
            return self._stored_row(node, style) or placeholder_row(result)
        row = Row(member.type_name, member.module, str(result.placeholder), True, failure=result)
        if member.has_parts:
            outlined = self._questions.ask(Action.OUTLINE, node, style)
            if isinstance(outlined, Outlined) and outlined.parts != [None]:
                return self._fill(node, outlined)
        elif not style.bare and self._may_have_healthy_repr(result):
            bare = self.one(node, BARE._replace(whole=style.whole))
            return row if bare.failure else row._replace(text=bare.text, length=-1, failure=None)
        return row

    def _may_have_healthy_repr(self, failure: Failure) -> bool:
        """The host's formatter also asks for `__class__`, `len` and the like, and one of those may be at fault."""
        if failure.culprit:
            return failure.culprit not in ("__repr__", "__str__")
        return self._questions.formatter.probes_values and isinstance(failure.cause, Crash)

    def _stored_row(self, node: Node, style: Style) -> Row | None:
        """What is stored under a name is shown even when the class's `__getattribute__` fails."""
        if node.parent is None or node.attribute_name is None:
            return None
        owner = self._questions.live_value(node.parent)
        value = static.ABSENT if owner is static.ABSENT else static.read_stored(owner, node.attribute_name)
        if value is static.ABSENT or value is static.NEEDS_CODE:
            return None
        self._questions.supply(node, value)
        return self._finish(node, style, self._questions.ask(Action.ROW, node, style))

    def _fill(self, node: Node, outlined: Outlined) -> Row:
        leaves = [node.child(steps.Leaf(outlined.limit, index)) for index in range(outlined.parts.count(None))]

        def texts() -> Iterator[str]:
            # In growing batches, since a few long ones fill the row.
            start, size = 0, _FIRST_LEAVES
            while start < len(leaves):
                yield from (row.text for row in self.many([(leaf, BARE) for leaf in leaves[start : start + size]]))
                start, size = start + size, size * 4

        return outlined.row._replace(text=text.fill(outlined.parts, texts().__next__, outlined.limit))
