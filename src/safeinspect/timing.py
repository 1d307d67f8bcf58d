"""The one policy for time: how long a member may run, in a copy or under the guard.

A request has an `Allowance`, which passes only while the program's code runs. A `Schedule` spends it on the request's
jobs. Each gets the full timeout until one of them hangs. After that the rest get a short slice first, so that one slow
value cannot starve its siblings, and those that need more are tried again with what is left.

A value that used up its full time is remembered from pause to pause. From then on it gets only a short try, so that a
hang is not paid for at every step, but a value that has recovered is shown.
"""

from __future__ import annotations

import contextlib
import enum
import weakref
from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from itertools import islice
from operator import is_
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from safeinspect import failures
from safeinspect.base.causes import Cause, Timeout
from safeinspect.base.clock import monotonic
from safeinspect.config import settings
from safeinspect.failures import UNKNOWN_MEMBER, Failure, Member, Patience
from safeinspect.static.blame import Site

# How much more a value gets after a click.
EXTENDED_TIME = 20
EXTENDED_MEMORY = 4
_SHORTEST_SLICE = 0.01
_FREE_SECONDS = 0.002
_MOST_FREE_REQUESTS = 4
_LONGEST_RUN = 256  # jobs; those after one that ends a copy are sent again
_MOST_REMEMBERED = 10_000
_SHORT_TRIES = 10


class Turn(enum.IntEnum):
    """In place of a result: the job is to be asked again after its siblings, in this order."""

    TEXT = 1
    PROBES = 2  # A mock would show a debugger's questions about its length and shape in other rows.
    NEXT_ROUND = 3  # Its value has gone with a copy, so its getter has to run again.


class Pace(NamedTuple):
    """The limits for one run of jobs."""

    timeout: float
    slice: float  # less than `timeout` when the request is short of time
    deadline: float
    lets_last_finish: bool = False  # whether a member that starts before the deadline may run on past it

    def seconds_for(self, member: Member) -> float:
        if member.patience is Patience.USUAL:
            left = max(self.deadline - monotonic(), 0)
            return self.slice if left and self.lets_last_finish else min(self.slice, left)
        return self.timeout * EXTENDED_TIME if member.patience is Patience.EXTENDED else self.timeout / 10

    def overrun(
        self, member: Member, seconds: float, trace: Sequence[Site] = (), cause: Cause | None = None
    ) -> Failure:
        """The failure of a member that did not finish in the `seconds` that it was given: a timeout, or `cause`."""
        if seconds < self.timeout:
            return failures.not_reached(member)
        return failures.fail(member, cause or Timeout(seconds), trace)._replace(is_slow=True)


def request_seconds(current: settings.Settings) -> float:
    if current.sources["request_timeout"] == "default":
        return max(current.request_timeout, current.timeout * 2)  # Someone who raises the timeout wants to wait.
    return current.request_timeout


class Allowance:
    """The time that a request has left."""

    def __init__(self, current: settings.Settings, factor: int = 1) -> None:
        self.timeout = current.timeout
        self.seconds = request_seconds(current) * factor
        self._free_left = self.seconds * _MOST_FREE_REQUESTS
        self._overtime_left = current.timeout * EXTENDED_TIME

    def charge(self, seconds: float) -> None:
        """For one answer. Its start is free, so that a request has the time for thousands of quick ones."""
        free = min(seconds, _FREE_SECONDS, self._free_left)
        self._free_left -= free
        self.seconds -= seconds - free

    def excuse_overtime(self, seconds: float) -> None:
        """A member that could not be stopped, or that we made slow, must not cost its siblings their time."""
        excused = min(seconds, self._overtime_left)
        self.seconds += excused
        self._overtime_left -= excused


class Timed(Protocol):
    """What the schedule needs to know of a job."""

    member: Member  # the first piece of the program's code that it needs
    patience: Patience

    def whereabouts(self) -> Hashable:
        """The same for the same question about the same value at a later pause. It holds addresses, and no values."""

    def witnesses(self) -> list[object]:
        """Objects that tell the value from a new one at its address, and that can all be referred to weakly."""


class _SlowValue(NamedTuple):
    failure: Failure
    short_tries: int
    witnesses: list[weakref.ref[object]]
    settings: settings.Settings  # Under other limits it may not be slow at all.


_slow_values: dict[Hashable, _SlowValue] = {}
J = TypeVar("J", bound=Timed)
# Gives the results of as many of its jobs as it likes, in order.
Run = Callable[[Sequence[J], Pace], Generator[Any, None, None]]
Mark = tuple[float, bool]  # the seconds that were left, and whether jobs got only a short slice


class Schedule(Generic[J]):
    """Runs jobs until only `reserve` seconds are left. All get a first try before any is tried again."""

    def __init__(self, allowance: Allowance, reserve: float) -> None:
        self.allowance = allowance
        self.results: dict[J, Any] = {}  # of each job, or its Failure
        self.postponed: set[J] = set()  # those that needed more than a short slice
        self._reserve = reserve
        self._is_hurried = False

    @property
    def _left(self) -> float:
        return self.allowance.seconds - self._reserve

    def mark(self) -> Mark:
        return self.allowance.seconds, self._is_hurried

    @contextlib.contextmanager
    def as_it_was_at(self, mark: Mark) -> Iterator[None]:
        """For jobs that have let others go first, and must not have less time for that."""
        lent, is_hurried = max(mark[0] - self.allowance.seconds, 0), self._is_hurried
        self.allowance.seconds += lent
        self._is_hurried = mark[1]
        try:
            yield
        finally:
            self.allowance.seconds -= lent
            self._is_hurried |= is_hurried

    def run(self, run: Run[J], jobs: Sequence[J]) -> None:
        self.try_each(run, jobs)
        self.retry(run, jobs)

    def try_each(self, run: Run[J], jobs: Sequence[J]) -> None:
        waiting, timeout = deque(jobs), self.allowance.timeout
        while waiting and (left := self._left) > 0:
            short = min(timeout, max(_SHORTEST_SLICE, min(timeout / 10, left / (2 * len(waiting)))))
            batch = list(islice(waiting, _LONGEST_RUN))
            for job in batch if _slow_values else ():
                job.patience = _patience_with(job)
            since = monotonic()
            for result in run(batch, Pace(timeout, short if self._is_hurried else timeout, since + left)):
                before, since = since, monotonic()
                self.allowance.charge(since - before)
                job = waiting.popleft()
                if type(result) is Failure:
                    result = _note_failure(job, result).blaming(job.member)
                    if result.postponed and self._is_hurried:
                        self.postponed.add(job)
                    self._is_hurried |= result.ran_out_of_time or result.is_slow
                elif _slow_values and type(result) is not Turn:
                    _slow_values.pop(job.whereabouts(), None)
                self.results[job] = result
        self.results.update((job, failures.not_reached(job.member)) for job in waiting)

    def retry(self, run: Run[J], jobs: Sequence[J]) -> None:
        """Give the full timeout to those of the jobs that were postponed."""
        self._is_hurried = False
        for job in jobs if self.postponed else ():
            if job in self.postponed and self._left > 0:
                self.postponed.remove(job)
                self.try_each(run, [job])
                self._is_hurried = False


def _patience_with(job: Timed) -> Patience:
    slow = _slow_values.get(job.whereabouts())
    if slow is None or slow.settings is not settings.current():
        return Patience.USUAL
    then, now = [each() for each in slow.witnesses], job.witnesses()
    if len(then) != len(now) or not all(map(is_, then, now)):
        return Patience.USUAL
    return Patience.SHORT_AND_UNDOABLE if slow.failure.cut_short else Patience.SHORT


def _note_failure(job: Timed, failure: Failure) -> Failure:
    """Remember a slow value. One that has failed a short try shows what was found when it had its full time."""
    member = failure.member
    if failure.postponed and member.patience is not Patience.USUAL and job.whereabouts() in _slow_values:
        slow = _slow_values.pop(job.whereabouts())
        if slow.short_tries > 1:
            _slow_values[job.whereabouts()] = slow._replace(short_tries=slow.short_tries - 1)
        at_fault = member._replace(name=slow.failure.member.name, place=slow.failure.member.place)
        return slow.failure._replace(member=at_fault, earlier=True)
    if failure.is_slow and member.patience is not Patience.EXTENDED and member != UNKNOWN_MEMBER:
        if len(_slow_values) >= _MOST_REMEMBERED:
            _slow_values.clear()
        witnesses = list(map(weakref.ref, job.witnesses()))
        _slow_values[job.whereabouts()] = _SlowValue(failure, _SHORT_TRIES, witnesses, settings.current())
    return failure
