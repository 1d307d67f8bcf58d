"""Sharing a request's time out among its values."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from safeinspect.base.causes import Cause, Timeout
from safeinspect.base.clock import monotonic
from safeinspect.config.settings import Settings
from safeinspect.jobs import failures
from safeinspect.jobs.records import UNKNOWN_MEMBER, Failure, Job, Member, Purpose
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

# Values that ran into a limit at an earlier look. They get a short try, in case they have recovered.
_slow: dict[tuple[int, Purpose], tuple[Failure, int]] = {}  # with the number of short tries left


class Pace(NamedTuple):
    """The limits for one run of jobs."""

    timeout: float
    slice: float  # less than `timeout` when the request is short of time
    deadline: float

    def seconds_for(self, member: Member) -> float:
        if member.extended:
            return self.timeout * EXTENDED_TIME
        if (member.origin, member.purpose) in _slow:
            return self.timeout / 10
        return min(self.slice, max(self.deadline - monotonic(), 0))

    def overrun(
        self, member: Member, seconds: float, trace: Sequence[Site] = (), cause: Cause | None = None
    ) -> Failure:
        """The failure of a member that did not finish in the `seconds` that it was given: a timeout, or `cause`."""
        key = member.origin, member.purpose
        if key in _slow and not member.extended:
            earlier, tries = _slow.pop(key)
            if tries > 1:
                _slow[key] = earlier, tries - 1
            at_fault = member._replace(name=earlier.member.name, place=earlier.member.place)
            return earlier._replace(member=at_fault, earlier=True)
        if seconds < self.timeout:
            return failures.not_reached(member)
        return remember(failures.fail(member, cause or Timeout(seconds), trace))


def remember(failure: Failure) -> Failure:
    if not failure.member.extended and failure.member != UNKNOWN_MEMBER:
        if len(_slow) >= _MOST_REMEMBERED:
            _slow.clear()
        _slow[failure.member.origin, failure.member.purpose] = failure, _SHORT_TRIES
    return failure


def was_cut_short(member: Member) -> bool:
    earlier = _slow.get((member.origin, member.purpose))
    return earlier is not None and earlier[0].cut_short and not member.extended


def is_remembered(origin: int) -> bool:
    return any((origin, purpose) in _slow for purpose in Purpose)


def forget() -> None:
    _slow.clear()


def request_seconds(settings: Settings) -> float:
    seconds = settings.request_timeout
    if settings.sources["request_timeout"] == "default":
        # Someone who raises only the timeout wants to wait that long.
        seconds = max(seconds, settings.timeout * 2)
    return seconds


# Gives the results of as many of the jobs as it likes, in order, and at least one.
Runner = Callable[[Sequence[Job], Pace], Iterator[Any]]


class Allowance:
    """The time that a request has left. It passes only while the program's code is being run."""

    def __init__(self, settings: Settings) -> None:
        self.seconds = request_seconds(settings)
        self._free_left = self.seconds * _MOST_FREE_REQUESTS
        self._overtime_left = settings.timeout * EXTENDED_TIME

    def charge(self, seconds: float) -> None:
        """For one answer. Its start is free, so that a request has the time for thousands of quick ones."""
        free = min(seconds, _FREE_SECONDS, self._free_left)
        self._free_left -= free
        self.seconds -= seconds - free

    def excuse_overtime(self, seconds: float) -> None:
        """One slow member that could not be stopped must not cost its siblings their time."""
        excused = min(seconds, self._overtime_left)
        self.seconds += excused
        self._overtime_left -= excused


def schedule(
    runner: Runner, jobs: Sequence[tuple[Job, Member]], timeout: float, allowance: Allowance, reserve: float
) -> list[Any]:
    """Run jobs until only `reserve` is left. After one hangs the rest get a short try first, so that none starves."""
    results: dict[int, Any] = {}
    waiting, postponed = deque(range(len(jobs))), deque[int]()
    hurried = False
    while (waiting or postponed) and (left := allowance.seconds - reserve) > 0:
        if not waiting:
            waiting.append(postponed.popleft())
            hurried = False
        share = left / (2 * len(waiting))
        short = min(timeout, max(_SHORTEST_SLICE, min(timeout / 10, share)))
        since = monotonic()
        pace = Pace(timeout, short if hurried else timeout, since + left)
        for result in runner([jobs[index][0] for index in islice(waiting, _LONGEST_RUN)], pace):
            before, since = since, monotonic()
            allowance.charge(since - before)
            index = waiting.popleft()
            job, member = jobs[index]
            results[index] = result.blaming(member) if type(result) is Failure else result
            if type(result) is not Failure:
                _slow.pop((job.origin, member.purpose), None)
            elif result.ran_out_of_time or is_remembered(job.origin):
                if result.postponed and hurried:
                    postponed.append(index)
                hurried = True
    return [results[index] if index in results else failures.not_reached(job[1]) for index, job in enumerate(jobs)]
