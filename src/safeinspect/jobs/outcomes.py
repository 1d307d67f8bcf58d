"""What members have given in this pause. Code runs once a pause, so that every view of a member agrees."""

from __future__ import annotations

import types
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from safeinspect.jobs.failures import Blocked
from safeinspect.jobs.gates import NeedsCode
from safeinspect.static import blame

T = TypeVar("T")

# By the owner's address and a question. Each entry holds its owner, so that the address stays taken.
_Table = dict[tuple[int, Hashable], tuple[object, Any]]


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

    def __init__(self) -> None:
        self._stored: _Table = {}  # took no code to make; until another thread may have run
        self._computed: _Table = {}  # until the program changes
        self._clicked: _Table = {}  # until the pause ends

    def forget_stored(self) -> None:
        self._stored.clear()

    def forget_computed(self) -> None:
        self._computed.clear()

    def forget_clicked(self) -> None:
        self._clicked.clear()

    def stored(self, owner: object, question: Hashable, read: Callable[[], T]) -> T:
        """The answer of `read`, which runs none of the program's code."""
        key = id(owner), question
        if key not in self._stored:
            self._stored[key] = owner, read()
        answer: T = self._stored[key][1]
        return answer

    def computed(self, owner: object, question: Hashable, compute: Callable[[], T], *, clicked: bool) -> T | Raised:
        """The answer of `compute`. A look that is blocked may be tried again, but a click is never repeated."""
        key = id(owner), question
        found = self._clicked.get(key) or self._computed.get(key)
        if found is None:
            outcome: object
            try:
                outcome = compute()
            except (NeedsCode, Stale):
                raise
            except Blocked as blocked:
                if not clicked:
                    raise
                outcome = blocked
            except Exception as error:
                outcome = Raised(_without_our_frames(error), owner, inert=False, clicked=clicked)
            found = (self._clicked if clicked else self._computed)[key] = owner, outcome
        answer: T | Raised | Blocked = found[1]
        if type(answer) is Blocked:
            raise Blocked(answer.failure)
        return answer  # type: ignore[return-value]


def _without_our_frames(error: Exception) -> Exception:
    entry = vars(BaseException)["__traceback__"].__get__(error)
    while entry is not None and blame.is_own_file(entry.tb_frame.f_code.co_filename):
        entry = entry.tb_next
    return BaseException.with_traceback(error, entry)
