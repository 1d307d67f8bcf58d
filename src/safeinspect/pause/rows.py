"""Finishing rows: filling in an outline, and finding what can still be shown of a value whose job failed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from safeinspect import static
from safeinspect.base.causes import BY_THE_SETTINGS, HELD_BACK, Crash
from safeinspect.jobs import steps
from safeinspect.jobs.records import Action, Failure, OnClick, Outlined, Purpose, Row
from safeinspect.jobs.style import BARE, Style
from safeinspect.pause.nodes import Node
from safeinspect.pause.permissions import is_permitted
from safeinspect.pause.questions import Questions
from safeinspect.static import text

_FIRST_LEAVES = 16
_TRIAL = BARE._replace(trial=True)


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
            return self._fill(node, style, result)
        member = result.member
        if member.purpose is Purpose.VALUE:
            return self._stored_row(node, style) or placeholder_row(result)
        row = Row(member.type_name, member.module, str(result.placeholder), True, failure=result)
        if member.has_parts:
            return self._row_by_parts(node, style, result) or row
        has_pane = self._questions.formatter.has_pane
        if has_pane and member.is_proxy and not (style.bare or node.resolved_by_click) and _is_for_an_effect(result):
            unresolved = result._replace(member=member._replace(purpose=Purpose.VALUE))
            return placeholder_row(unresolved)._replace(is_unresolved=True)
        if not style.bare and self._may_have_healthy_repr(result):
            bare = self.one(node, _bare(style)._replace(whole=style.whole))
            if not bare.failure:
                return row._replace(text=bare.text, length=-1, failure=None)
        return self._with_what_is_known(node, row) if has_pane and row.runs_live_on_click else row

    def _with_what_is_known(self, node: Node, row: Row) -> Row:
        """For a value whose text was refused."""
        clicked = self._questions.live_value(node.child(steps.Builtin("repr")))
        if type(clicked) is str:
            return row._replace(text=text.cut(clicked, self._questions.formatter.text_limit), length=-1)
        sketch = self._questions.ask(Action.SKETCH, node, _TRIAL)
        return row._replace(text=f"{row.text} {sketch}") if sketch and type(sketch) is str else row

    def _row_by_parts(self, node: Node, style: Style, failure: Failure) -> Row | None:
        outlined = self._questions.ask(Action.OUTLINE, node, style)
        has_parts = isinstance(outlined, Outlined) and outlined.parts != [None]
        if is_permitted(failure, style):
            # The host's own text is made in the program, unless an element is seen to fail in some other way.
            failed = self._fill(node, _TRIAL, outlined).failed_parts if has_parts else ()
            if all(is_permitted(part, style) for part in failed):
                whole = self._questions.run_in_program(Action.ROW, node, style)
                if isinstance(whole, Row):
                    return whole
        # The long wait has been had once, and is not repeated for each element.
        style = style._replace(asked=False) if failure.ran_out_of_time else style
        return self._fill(node, style, outlined) if has_parts else None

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

    def _fill(self, node: Node, style: Style, outlined: Outlined) -> Row:
        leaves = [node.child(steps.Leaf(outlined.limit, index)) for index in range(outlined.parts.count(None))]
        failed: list[Failure] = []

        def texts() -> Iterator[str]:
            # In growing batches, since a few long ones fill the row.
            start, size = 0, _FIRST_LEAVES
            while start < len(leaves):
                rows = self.many([(leaf, _bare(style)) for leaf in leaves[start : start + size]])
                failed.extend(row.failure for row in rows if row.failure)
                yield from (row.text for row in rows)
                start, size = start + size, size * 4

        filled = text.fill(outlined.parts, texts().__next__, outlined.limit)
        return outlined.row._replace(text=filled, failed_parts=tuple(failed))


def _bare(style: Style) -> Style:
    return BARE._replace(asked=style.asked, trial=style.trial)


def _is_for_an_effect(failure: Failure) -> bool:
    return failure.click is OnClick.RUN_LIVE and failure.reason not in HELD_BACK | BY_THE_SETTINGS
