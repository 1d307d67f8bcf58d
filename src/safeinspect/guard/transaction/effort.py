"""How much of a look is stepped through.

Stepping makes Python code 50 to 200 times slower, so it is spent on what is new. The effects that have to be refused or
undone nearly always come within the first few thousand steps. A look that is still going by then is committed, and
finishes at full speed, unless it seems that it may never finish: it is going round an open loop, or is stuck deep in a
recursion. Such a look has to stay stoppable. It keeps its hooks, but the instructions that have only read are no longer
judged.

A look that was long and did no harm is remembered by how it began. One that begins in the same way is committed at
once, unless it has an open loop, which other data may make endless. All of this counts steps and not seconds, so
that a busy machine gives the same rows.
"""

from __future__ import annotations

import enum
import itertools
import math
import types
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

from safeinspect import static
from safeinspect.cpython.plans import Point
from safeinspect.guard.transaction import functions

_OPENING = 100  # the steps by which a look is known again
_LONG = 2000  # the steps from which it is worth knowing again
_BUDGET = 4000
_STRETCH = 1000
_DEEP_RECURSION = 8  # calls of one function, none of which has returned since the budget ran out
_MOST_REMEMBERED = 10_000
_MOST_TURNS = 50_000_000  # about a second's worth
_ENDLESS_ITERATORS = static.ids_of(itertools.count, itertools.cycle, itertools.repeat)
_SIZED = static.ids_of(list, tuple, str, range, dict, set, frozenset, *map(type, ({}.keys(), {}.values(), {}.items())))

# The hashes of the openings of looks that have ended well with nothing to undo.
_long: set[int] = set()
_waitless: set[int] = set()  # these have taken no lock, and so need no hooks once they are committed


class Advice(enum.Enum):
    GO_ON = enum.auto()
    SKIP_READS = enum.auto()
    COMMIT = enum.auto()


class Effort:
    """The transaction appends each step to `path`, and asks for a `review` when that has reached `next_review`."""

    def __init__(self, member: Hashable) -> None:
        self.path: list[Point] = []
        self.next_review = _OPENING
        self.steps = 0  # up to the last review
        self.stretch: set[Point] = set()  # what ran in the last stretch that was reviewed
        self._member = member
        self._lasting: list[types.FrameType] | None = None  # outermost first
        self._in_open_loops: set[types.FrameType] = set()  # when the stack was last looked at
        self._opening: int | None = None
        self._seen: set[Point] = set()
        self._is_fed_endlessly = self._was_ever_open = False
        self._loops: dict[Point, tuple[object, int]] = {}  # what each walks, and its length then, by where it began

    @property
    def is_familiar(self) -> bool:
        """Whether a look that began in this way has ended well, and gave the hooks nothing to watch for."""
        return self._opening_so_far() in _waitless

    def note_loop(self, point: Point, iterable: object) -> None:
        if self.steps < _BUDGET:
            self._loops[point] = iterable if type(iterable) is list else None, _turns_over(iterable)

    def review(self, stack: Callable[[], list[types.FrameType]], has_met_endless_iterable: bool) -> Advice:
        """`stack` gives the look's frames, outermost first."""
        self._opening = self._opening_so_far()
        is_opening = not self.steps
        self.steps += len(self.path)
        self.stretch, self.next_review = set(self.path), _STRETCH
        self.path.clear()
        if is_opening and self._opening in _long:
            return Advice.COMMIT
        is_looping = self.stretch <= self._seen
        self._seen |= self.stretch
        if self.steps < _BUDGET:
            self._note_open_loops(stack())
            return Advice.GO_ON
        # What feeds a loop may have been skipped since it was first seen.
        self._is_fed_endlessly = is_looping and (
            self._is_fed_endlessly or has_met_endless_iterable or self._has_endless_feed()
        )
        return Advice.SKIP_READS if self.may_be_endless(stack) else Advice.COMMIT

    def _has_endless_feed(self) -> bool:
        """An open generator, a list that grows as it is walked, or nested loops that multiply to too many turns."""
        is_growing = any(type(walked) is list and len(walked) > turns for walked, turns in self._loops.values())
        # Few loops this long can end within the budget, so those that have begun are inside one another.
        turns = math.prod(turns for _, turns in self._loops.values() if turns >= _STRETCH)
        return is_growing or turns > _MOST_TURNS or any(point.is_in_open_generator for point in self.stretch)

    def may_be_endless(self, stack: Callable[[], list[types.FrameType]]) -> bool:
        """Only calls that last count. A recursion whose outer calls return has done a good part of its work."""
        now = stack()
        self.next_review = max(self.next_review, len(now))  # Or a deep recursion would take quadratic time.
        self._lasting = [frame for frame, before in zip(now, self._lasting or now) if frame is before]
        is_open = self._is_fed_endlessly or any(map(_is_in_open_loop, self._lasting))
        self._note_open_loops(now)
        self._was_ever_open |= self._is_fed_endlessly
        depths = Counter(id(frame.f_code) for frame in self._lasting)
        return is_open or max(depths.values(), default=0) > _DEEP_RECURSION

    def _note_open_loops(self, stack: list[types.FrameType]) -> None:
        """Libraries are full of short `while` loops. One counts if the same call is found in it twice running."""
        before, self._in_open_loops = self._in_open_loops, set(filter(_is_in_open_loop, stack))
        self._was_ever_open |= not before.isdisjoint(self._in_open_loops)

    def let_go(self) -> None:
        """Drop the program's frames and lists."""
        self._lasting, self._in_open_loops, self._loops = None, set(), {}

    def remember_as_harmless(self, *, was_committed: bool, may_have_waited: bool) -> None:
        """A short look is cheap to step through. If it commits anyway, it can at least do without hooks from there."""
        if self._was_ever_open:
            return
        is_long = self.steps + len(self.path) >= _LONG
        if is_long:
            _remember(_long, self._opening_so_far())
        if (is_long or was_committed) and not may_have_waited:
            _remember(_waitless, self._opening_so_far())

    def _opening_so_far(self) -> int:
        return hash((self._member, *self.path)) if self._opening is None else self._opening


def _remember(openings: set[int], opening: int) -> None:
    if len(openings) >= _MOST_REMEMBERED:
        openings.clear()
    openings.add(opening)


def _is_in_open_loop(frame: types.FrameType) -> bool:
    function = functions.known.get(id(frame.f_code))
    return function is not None and function.is_in_open_loop(frame.f_lasti)


def is_endless(value: Any) -> bool:
    """Whether a `for` loop over this, or a built-in's, would not end in good time."""
    if type(value) is range:
        return bool(value[_MOST_TURNS:])
    return id(type(value)) in _ENDLESS_ITERATORS


def _turns_over(value: Any) -> int:
    """How many turns a loop over this takes, if it is a built-in collection; otherwise 1."""
    return len(value) if id(type(value)) in _SIZED and not is_endless(value) else 1
