"""The program's side: give jobs to a copy, replace the copy when it ends, and decide whose fault that was."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from safeinspect.base.causes import Gap
from safeinspect.base.clock import monotonic
from safeinspect.base.native import unpatched
from safeinspect.jobs import timing
from safeinspect.jobs.evaluator import Evaluator
from safeinspect.jobs.records import Job
from safeinspect.snapshot import contention, fork_safety, watchdog
from safeinspect.snapshot.channel import Reply
from safeinspect.snapshot.copy import Copy
from safeinspect.snapshot.errors import NoSnapshot
from safeinspect.snapshot.platform import Platform
from safeinspect.snapshot.watchdog import Setback

_MOST_FALSE_STARTS = 3
# Before each further copy, when a writer was in the way. A write in the clock tick of the fork counts as a later one.
_SECONDS_FOR_A_WRITER = (0.002, 0.01, 0.02)

_sleep = unpatched("time", "sleep")


class Counts:
    """For tests and benchmarks."""

    forks = 0
    round_trips = 0


class _FalseStart(Exception):
    """A copy has ended before it was ready for a job. The text is for the user."""


class Supervisor:
    def __init__(self, evaluator: Evaluator, new_platform: Callable[[], Platform]) -> None:
        self._evaluator = evaluator
        self._new_platform = new_platform
        self._copy: Copy | None = None
        self._dying: Copy | None = None
        self._may_guess = self._may_spoil = True
        self.gaps: set[Gap] = set()  # what its copies have not been able to enforce

    def stop(self) -> None:
        """Leave no copy, not even a dead one."""
        try:
            self._drop()
        finally:
            self._reap()

    def _drop(self) -> None:
        """Kill the copy. The next one need not wait while the kernel frees its memory."""
        copy, self._copy = self._copy, None
        if copy is not None:
            try:
                copy.kill()
                self._reap()
            finally:
                self._dying = copy

    def _reap(self) -> None:
        copy, self._dying = self._dying, None
        if copy is not None:
            copy.close()

    def run(self, jobs: Sequence[Job], pace: timing.Pace) -> Iterator[Any]:
        """The results of the first jobs, and at least one. Raises NoSnapshot only if none of them has been started."""
        left = len(jobs)
        try:
            reply: Reply | Setback = self._first_reply(jobs, pace)
            # A later job that has a setback is the first of the next run, and so gets a fresh copy.
            while isinstance(reply, Reply):
                fork_safety.note_imports(reply.imported)
                yield reply.result
                if reply.last or self._copy is None:
                    return
                left -= 1
                if not left:
                    return
                reply = self._next_reply(self._copy, pace)
        finally:
            # Whatever interrupted the exchange, the copy's later answers would be taken for those to other jobs.
            if left:
                self._drop()

    def _first_reply(self, jobs: Sequence[Job], pace: timing.Pace) -> Reply:
        """Try the first job until it has an answer, or a failure that is its own."""
        started, wait = monotonic(), _no_wait
        false_starts = stale = stuck = 0
        setback, pauses = None, iter(_SECONDS_FOR_A_WRITER)
        while True:
            fresh = self._copy is None
            try:
                reply = self._submit(jobs, pace, wait)
            except (_FalseStart, NoSnapshot) as reason:
                self.stop()
                false_starts += 1
                if type(reason) is _FalseStart and false_starts < _MOST_FALSE_STARTS:
                    continue
                if setback is None:
                    raise NoSnapshot(str(reason)) from None
                return Reply(setback.failure, last=True)
            if isinstance(reply, Reply):
                return reply
            self._drop()
            setback, failure = reply, reply.failure
            if setback.lock is not None:
                stuck += 1
                deadline = started + setback.seconds
                # The holder may have finished since the fork, so the first try is never the last.
                if stuck > 1 and not contention.others_are_running(self._new_platform()):
                    return Reply(failure, last=True)
                if stuck > 1 and monotonic() > deadline:
                    return Reply(pace.overrun(failure.member, setback.seconds, failure.trace, failure.cause), last=True)
                wait = partial(setback.lock.wait_until_free, deadline) if stuck > 1 else _no_wait
            elif fresh and setback.is_outdated:
                self._may_guess = False
                pause = next(pauses, None)
                if pause is None or monotonic() > pace.deadline:
                    return Reply(failure, last=True)
                wait = partial(_sleep, pause)
            elif fresh:
                stale += 1
                if not setback.is_stale or stale >= _MOST_FALSE_STARTS:
                    return Reply(failure, last=True)

    def _submit(self, jobs: Sequence[Job], pace: timing.Pace, wait: Callable[[], None]) -> Reply | Setback:
        fresh = self._copy is None
        if self._copy is None:
            fork_safety.repeat_imports()
            platform = self._new_platform()
            if self._may_guess:
                platform.allow_guessing()
            self._copy = Copy(self._evaluator, platform, wait, may_spoil=self._may_spoil)
            Counts.forks += 1
        copy = self._copy
        copy.process.send((jobs, pace))
        Counts.round_trips += 1
        if fresh:
            greeting = watchdog.next_reply(copy, pace)
            if isinstance(greeting, Setback):
                if greeting.lock or greeting.is_stale:
                    return greeting
                copy.platform.note_wrong_guess()
                if greeting.is_outdated:
                    return greeting
                raise _FalseStart("the copy did not start")
            if greeting.last:
                copy.platform.note_wrong_guess()
                raise _FalseStart(greeting.result if type(greeting.result) is str else "the copy did not start")
            copy.platform.note_watching(copy.process.pid)
            # Each side has closed some since the fork.
            self.gaps |= greeting.result & copy.platform.gaps
        return self._next_reply(copy, pace)

    def _next_reply(self, copy: Copy, pace: timing.Pace) -> Reply | Setback:
        reply = watchdog.next_reply(copy, pace)
        if isinstance(reply, Setback) and reply.was_wasted:
            self._may_spoil = False
        return reply


def _no_wait() -> None:
    pass
