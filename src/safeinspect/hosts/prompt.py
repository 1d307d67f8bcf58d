"""What the user enters: its rehearsal, the text of its result, and entering it again to insist."""

from __future__ import annotations

import textwrap
import types
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from safeinspect import static
from safeinspect.base import wording
from safeinspect.base.causes import Crash, Reason, Recursion, Timeout, TooLarge
from safeinspect.base.placeholder import Placeholder
from safeinspect.pause import Failure, Inspector, Node, Row, Style
from safeinspect.static import blame, expressions

T = TypeVar("T")

_LABEL = "the command"


class Prompt:
    """It lasts for one pause."""

    def __init__(self) -> None:
        self.held_back: str | None = None  # the last entry, if that was not carried out in full


class Entry:
    """One request of the user's. It has no `prompt` if an editor may repeat it by itself, which is not insisting."""

    def __init__(self, source: str, prompt: Prompt | None = None) -> None:
        self.result: Node | None = None  # the value whose text is asked for
        self._source = source
        self._prompt = prompt or Prompt()
        self._can_repeat = prompt is not None
        self.insists = self._prompt.held_back == source
        self._prompt.held_back = None
        self._is_rehearsed = self.insists
        self.recurses = False  # in the rehearsal, which has less room than the program and so is no proof

    @property
    def is_held_back(self) -> bool:
        return self._prompt.held_back is not None

    def objection(self, inspector: Inspector, frame: types.FrameType | None) -> Placeholder | None:
        """What to answer in place of running it, if it crashes a copy."""
        was_rehearsed, self._is_rehearsed = self._is_rehearsed, True
        code = textwrap.dedent(self._source)
        if was_rehearsed or frame is None or not expressions.is_active(code) or self._is_stored(inspector, frame):
            return None
        failure = inspector.rehearse(partial(exec, code, expressions.namespace(frame)), _LABEL)
        self.recurses = failure is not None and isinstance(failure.cause, Recursion)
        if failure is None or not isinstance(failure.cause, Crash):
            return None
        self._prompt.held_back = self._source
        sites = [site for site in failure.trace if not site.path.startswith("<") and not blame.is_tool_file(site.path)]
        label, place = (sites[0].function, blame.place(sites[0].path, sites[0].line)) if sites else (_LABEL, "")
        return wording.not_run(failure.cause, label, place, can_repeat=self._can_repeat)

    def run(self, inspector: Inspector, function: Callable[[], T]) -> T:
        """Raises `Stopped` for an endless recursion."""
        return inspector.command(function, _LABEL, is_suspect=self.recurses)

    def row(self, inspector: Inspector, node: Node, style: Style) -> Row:
        style = style._replace(asked=True)
        row = inspector.unprotected_row(node, style) if self.insists else inspector.row(node, style)
        if not self._can_repeat or not any(map(_needs_patience, filter(None, (row.failure, *row.failed_parts)))):
            return row
        self._prompt.held_back = self._source
        return row._replace(text=wording.offering_to_wait(row.text))

    def _is_stored(self, inspector: Inspector, frame: types.FrameType) -> bool:
        tree = expressions.parse(self._source)
        if tree is None or not expressions.is_chain(tree):
            return False
        return inspector.live_value(inspector.node_for(frame, tree)) is not static.ABSENT


def _needs_patience(failure: Failure) -> bool:
    return isinstance(failure.cause, (Timeout, TooLarge)) or failure.reason in (Reason.SLEEP, Reason.LOCK)
