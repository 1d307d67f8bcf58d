"""The one place where answers live.

A row has to show what the program would give now. Another thread or process may have changed that at any time, so an
answer lives for one request, in `Answers`. Nothing is ever invalidated: the next request starts with an empty one.

Three things outlast a request, in `Kept`: the values that the editor holds references to, the results of clicks, and
failures, so that a hang is paid for once.
"""

from __future__ import annotations

import _thread
import itertools
from collections.abc import Container, Hashable, Iterable
from typing import Any, cast

from safeinspect.failures import Failure
from safeinspect.guard.transaction.journal import Journal, Overlay
from safeinspect.inspection.nodes import Getters, Node, Sample
from safeinspect.inspection.records import Row, Style
from safeinspect.inspection.stores import Stores


class Raised:
    """What stands for the value of a member that raised an ordinary exception."""

    def __init__(self, error: Exception, owner: object, *, inert: bool, clicked: bool = False) -> None:
        self.error = error
        self.owner = owner
        self.inert = inert  # it came from Python itself
        self.clicked = clicked


def _release(outcomes: Iterable[object]) -> None:
    """An exception's traceback leads to our frames, and they lead back to it. That cycle would hold its owner."""
    for outcome in outcomes:
        if type(outcome) is Raised:
            vars(outcome).clear()


class _Changes(_thread._local):
    anywhere = commands = 0  # These are shared, since they are set on the class.
    by_this_thread = 0


_changes = _Changes()
_request_numbers = itertools.count()


def note_change(*, may_be_a_command: bool = True) -> None:
    """The program's code has run unprotected, so that nothing that any inspector has read can be trusted."""
    _Changes.anywhere += 1
    _Changes.commands += may_be_a_command
    _changes.by_this_thread += 1


def changes_anywhere() -> int:
    return _Changes.anywhere


def commands_anywhere() -> int:
    return _Changes.commands


def changes_by_this_thread() -> int:
    return _changes.by_this_thread


class Answers:
    """What has been read in one request.

    Under the guard a getter's value is true only together with the getter's writes. So whatever is read while a journal
    of writes is in force rests on that journal, and goes when it is undone.
    """

    def __init__(self) -> None:
        self.number = next(_request_numbers)
        self.overlay = Overlay()
        # A node's value is under the node itself. What else has been read about it is under the node and a question.
        self.known: dict[Hashable, Any] = {}
        self.rows: dict[Node, dict[Style, Row]] = {}
        self.shared: dict[Node, tuple[Getters, slice]] = {}  # the getters that had run in the copy that made its row
        self.raised: list[Raised] = []
        # The values that the tool by itself would make again, each with its `holders.shared_items`.
        self.throwaways: dict[Node, Container[int]] = {}
        self.stores: dict[Node, Stores] = {}  # in a copy, by a getter's node, as they were before it ran
        self.samples: dict[Node, Sample | None] = {}  # by collection; None if one could not be taken
        self.with_origins_on_call: set[Node | None] = set()  # collections, where another item will not do
        self.has_run_in_program = False  # Then some of the program's objects may last only for this request.
        self.made_in_copy: dict[int, bool] | None = None  # its jobs' objects by address, unless some are unknown
        self._rests_on: dict[Hashable, Journal] = {}

    def add(self, key: Hashable, answer: object, journal: Journal | None) -> None:
        self.known[key] = answer
        if journal is not None:
            self._rests_on[key] = journal

    def undo(self, down_to: Node | None = None) -> None:
        """Undo the looks' writes, but for those that this node's value rests on."""
        self.overlay.undo(self._rests_on.get(down_to))
        for key, journal in list(self._rests_on.items()):
            if journal not in self.overlay.journals and self._rests_on.pop(key).is_undone:
                del self.known[key]

    def close(self) -> None:
        _release(self.raised)
        self.raised.clear()
        self.known.clear()


class Kept:
    """What lasts for a pause."""

    def __init__(self) -> None:
        self.has_more_time = False  # for each request, since the user has clicked a row that was not reached
        self.roots: dict[int, Node] = {}  # by the address of the value
        self.held: dict[Node, Any] = {}  # the values of the roots, and of other nodes that the editor can open
        self.items: dict[tuple[Node, int | None], object] = {}  # of listings that the guard has undone, by address
        # By the owner's address and the step. The owner is kept too, so that its address stays taken.
        self.clicked: dict[tuple[int, Hashable], tuple[object, Any]] = {}
        self.samples: dict[Node, Sample | None] = {}  # from just before a click or Set Value had the program make those
        self.clicked_rows: dict[Node, dict[Style, Row]] = {}  # those that took a long wait, or showed a crash
        # By a node and a question. Each has the value that failed, since another may be in its place by now.
        self.failures: dict[tuple[object, ...], tuple[object, Failure]] = {}
        self.failed_texts: dict[Node, Failure] = {}  # what a node's listing offers to run as `repr()`
        self.crashes: dict[Node, Failure] = {}  # What has ended a copy is never run in the program instead.

    def nodes_with_outcomes(self) -> list[Node]:
        return [*self.clicked_rows, *self.crashes, *(cast(Node, key[0]) for key in self.failures)]

    def close(self) -> None:
        _release(outcome for _, outcome in self.clicked.values())
        self.has_more_time = False
        for table in vars(self).values():
            if isinstance(table, dict):
                table.clear()
