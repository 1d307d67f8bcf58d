"""What the user enters: its rehearsal, the text of its result, and entering it again to insist."""

from __future__ import annotations

import types
from collections.abc import Callable
from typing import TypeVar

from safeinspect.base import wording
from safeinspect.base.causes import Crash, Reason, Recursion, Timeout, TooLarge
from safeinspect.base.placeholder import Placeholder
from safeinspect.base.standard import textwrap
from safeinspect.inspection import Failure, Inspector, Node, Row, Style
from safeinspect.static import blame, expressions

T = TypeVar("T")

_LABEL = "the command"


class Prompt:
    """It lasts for one pause."""

    def __init__(self) -> None:
        self.held_back: tuple[str, bool] | None = None  # the last entry, if that was not carried out in full


class Entry:
    """One request of the user's. It has no `prompt` if an editor may repeat it by itself, which is not insisting.

    Nor is copying an answer, for which an editor sends the same source again: that request `is_copy`.
    """

    def __init__(self, source: str, prompt: Prompt | None = None, *, is_copy: bool = False) -> None:
        self.result: Node | None = None  # the value whose text is asked for
        self._source = source
        self._request = source, is_copy
        self._prompt = prompt or Prompt()
        self._can_repeat = prompt is not None
        self.insists = self._prompt.held_back == self._request
        self._prompt.held_back = None
        self._is_rehearsed = self.insists
        self._objection: Placeholder | None = None
        self.recurses = False  # in the rehearsal, which has less room than the program and so is no proof

    @property
    def is_held_back(self) -> bool:
        return self._prompt.held_back is not None

    def objection(
        self, inspector: Inspector, frame: types.FrameType | None, *, in_place: bool = False
    ) -> Placeholder | None:
        """What to answer in place of running it, if it crashes a copy.

        A debugger that runs it `in_place` lets the functions that it calls see the globals that it has just set.
        """
        was_rehearsed, self._is_rehearsed = self._is_rehearsed, True
        code = textwrap.dedent(self._source)
        if was_rehearsed:
            return self._objection  # A debugger may go on to try another way of running the same entry.
        tree = expressions.parse(code)
        if frame is None or not expressions.is_active(code) or (tree and inspector.is_stored(frame, tree)):
            return None

        def rehearsal() -> None:
            # Only the copy gathers the variables. Here that would keep alive whatever the command deletes.
            exec(code, *((frame.f_globals, frame.f_locals) if in_place else (expressions.namespace(frame),)))

        failure = inspector.rehearse(rehearsal, _LABEL)
        self.recurses = failure is not None and isinstance(failure.cause, Recursion)
        if failure is None or not isinstance(failure.cause, Crash):
            return None
        self._prompt.held_back = self._request
        sites = [site for site in failure.trace if not site.path.startswith("<") and not blame.is_tool_file(site.path)]
        label, place = (sites[0].function, blame.place(sites[0].path, sites[0].line)) if sites else (_LABEL, "")
        self._objection = wording.not_run(failure.cause, label, place, can_repeat=self._can_repeat)
        return self._objection

    def run(self, inspector: Inspector, function: Callable[[], T]) -> T:
        """Raises `Stopped` for an endless recursion."""
        return inspector.command(function, _LABEL, is_suspect=self.recurses)

    def row(self, inspector: Inspector, node: Node, style: Style) -> Row:
        style = style._replace(asked=True)
        row = inspector.unprotected_row(node, style) if self.insists else inspector.row(node, style)
        if not self._can_repeat or not any(map(_needs_patience, filter(None, (row.failure, *row.failed_parts)))):
            return row
        self._prompt.held_back = self._request
        return row._replace(text=wording.offering_to_wait(row.text))


def _needs_patience(failure: Failure) -> bool:
    return isinstance(failure.cause, (Timeout, TooLarge)) or failure.reason in (Reason.SLEEP, Reason.LOCK)
