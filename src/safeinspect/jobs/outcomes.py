"""What members have given in this pause. Code runs once a pause, so that every view of a member agrees."""

from __future__ import annotations

import types
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from safeinspect.guard.transaction.journal import Journal, Overlay
from safeinspect.jobs.failures import Blocked
from safeinspect.jobs.gates import NeedsCode
from safeinspect.jobs.steps import Builtin
from safeinspect.static import blame

T = TypeVar("T")

# By the owner's address and a question. An entry has the owner, so that the address stays taken, the answer, and the
# undone writes that the answer rests on.
_Table = dict[tuple[int, Hashable], tuple[object, Any, list[Journal]]]


class Raised:
    """The outcome of a member that raised an ordinary exception."""

    def __init__(self, error: Exception, owner: object, *, inert: bool, clicked: bool = False) -> None:
        self.error = error
        self.owner = owner
        self.inert = inert  # it came from Python itself
        self.clicked = clicked


class Stale(Exception):
    """The copy is too old to have a value that the live process has, or has lost it."""


def identity_of(value: object) -> int:
    """An address that is the same in a copy. Bound methods and exceptions are made anew at each lookup."""
    if type(value) is Raised:
        return id(value.owner)
    return id(value.__self__) if type(value) is types.MethodType else id(value)


class Outcomes:
    """Three tables, by how long an entry stays true."""

    def __init__(self, overlay: Overlay) -> None:
        self._overlay = overlay
        self._stored: _Table = {}  # took no code to make; until another thread may have run
        self._computed: _Table = {}  # until the program changes
        self._clicked: _Table = {}  # until the pause ends

    def forget_stored(self) -> None:
        self._stored.clear()

    def forget_computed(self) -> None:
        _empty(self._computed)

    def forget_clicked(self) -> None:
        _empty(self._clicked)

    def forget_clicked_text(self) -> None:
        """An object's row shows this text, which must not outlive a change to the object."""
        for key in [key for key in self._clicked if key[1] == Builtin("repr")]:
            _empty({key: self._clicked.pop(key)})

    def stored(self, owner: object, question: Hashable, read: Callable[[], T]) -> T:
        """The answer of `read`, which runs none of the program's code."""
        key = id(owner), question
        if key not in self._stored:
            self._stored[key] = owner, read(), []
        answer: T = self._stored[key][1]
        return answer

    def computed(self, owner: object, question: Hashable, compute: Callable[[], T], *, clicked: bool) -> T | Raised:
        """The answer of `compute`. A look that is blocked may be tried again, but a click is never repeated."""
        key = id(owner), question
        found = self._clicked.get(key) or self._computed.get(key)
        if found is None or not self._overlay.redo(found[2]):
            outcome: object
            try:
                outcome = compute()
            except (NeedsCode, Stale):
                raise
            except Blocked as blocked:
                if not clicked:
                    raise
                outcome = Blocked(blocked.failure)  # with no traceback
            except Exception as error:
                outcome = Raised(blame.without_own_frames(error), owner, inert=False, clicked=clicked)
            found = (self._clicked if clicked else self._computed)[key] = owner, outcome, list(self._overlay.journals)
        answer: Any = found[1]
        if type(answer) is Blocked:
            raise Blocked(answer.failure)
        return cast("T | Raised", answer)


def _empty(table: _Table) -> None:
    """An exception's traceback leads to our frames, and they lead back to it. That cycle would hold its owner."""
    while table:
        _, answer, journals = table.popitem()[1]
        for journal in journals:
            journal.clear()
        if type(answer) is Raised:
            vars(answer).clear()
