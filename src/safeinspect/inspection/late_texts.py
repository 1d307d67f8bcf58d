"""Making a listing's texts after all its getters, as a debugger does, so that no getter sees what a text has loaded.

In a first pass the copy runs each getter. If the row then needs more of the program's code, the copy keeps the value
and answers with a `timing.Turn`. The second pass asks for those rows again.

A sibling may end the copy meanwhile, and the values go with it. A getter that ran again by itself could give another
value, having missed what those before it had done. So a fresh copy first replays all the healthy getters, in order.

Those two passes are one round, which is all that most listings take. Texts wait for one timeout at most, or slow
getters could use up their time, and replays get another timeout in all. The rows that are left beyond either limit
start a new round. A copy that has made a text runs no more getters, so that round gets a fresh one.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Sequence
from itertools import takewhile
from typing import Any

from safeinspect import timing
from safeinspect.base.clock import monotonic
from safeinspect.failures import Failure
from safeinspect.inspection.jobs import Job
from safeinspect.inspection.records import Action


class LateTexts:
    """For one listing. `is_intact` tells whether the last copy can go on, and `replay` runs jobs in a fresh one."""

    def __init__(
        self,
        schedule: timing.Schedule[Job],
        run: timing.Run[Job],
        is_intact: Callable[[], bool],
        replay: Callable[[Sequence[Job], timing.Pace], list[Any]],
    ) -> None:
        self._schedule, self._run, self._is_intact, self._replay = schedule, run, is_intact, replay
        self._replay_left = schedule.allowance.timeout

    def try_each(self, jobs: list[Job]) -> None:
        most = len(jobs)
        while jobs:
            tried, untried = jobs[:most], jobs[most:]
            self._run_round(tried)
            left = [job for job in tried if self._schedule.results[job] is timing.Turn.NEXT_ROUND]
            if self._replay_left <= 0:  # Copies keep ending, so few getters are run ahead, only to be lost with one.
                most = 2 * (len(tried) - len(left)) or 1
            jobs = left + untried

    def _run_round(self, jobs: Sequence[Job]) -> None:
        self._wait_left = self._schedule.allowance.timeout
        self._healthy: list[Job] = []
        self._waiting: dict[Job, timing.Turn] = {}
        self._first_wait, self._are_values_lost = self._schedule.mark(), False
        self._schedule.try_each(self._run_getters, jobs)
        for job in jobs:
            job.waits_until = 0
        if self._waiting:
            with self._schedule.as_it_was_at(self._first_wait):
                self._schedule.try_each(self._run_texts, sorted(self._waiting, key=self._waiting.__getitem__))

    def _run_getters(self, jobs: Sequence[Job], pace: timing.Pace) -> Generator[Any, None, None]:
        since = monotonic()
        for job in jobs:
            job.waits_until = since + self._wait_left
        if not self._waiting and self._wait_left > 0:
            jobs[0].waits_until = math.inf  # However slow the copy is to start, the round gets somewhere.
        for result, job in zip(self._run(jobs, pace), jobs):
            before, since = since, monotonic()
            if result is timing.Turn.TEXT or result is timing.Turn.PROBES:
                if not self._waiting:
                    self._first_wait = self._schedule.mark()
                self._waiting[job] = result
            if type(result) is not Failure and result is not timing.Turn.NEXT_ROUND and job.is_computed:
                self._healthy.append(job)
                self._wait_left -= since - before
            yield result
        self._are_values_lost |= bool(self._waiting) and not self._is_intact()

    def _run_texts(self, jobs: Sequence[Job], pace: timing.Pace) -> Generator[Any, None, None]:
        if self._are_values_lost and self._replay_left <= 0:
            yield from [timing.Turn.NEXT_ROUND] * len(jobs)
            return
        if self._are_values_lost:
            seconds = self._restore_values(pace.timeout)
            self._schedule.allowance.excuse_overtime(seconds)
            pace = pace._replace(deadline=pace.deadline + seconds)
        yield from self._run(jobs, pace)
        self._are_values_lost = not self._is_intact()

    def _restore_values(self, timeout: float) -> float:
        """Gives the seconds that it took. A getter that fails only now, having seen its siblings' work, is left out."""
        started = monotonic()
        while self._healthy and monotonic() - started < self._replay_left:
            getters = [job.with_action(Action.REACH) for job in self._healthy]
            results = self._replay(getters, timing.Pace(timeout, timeout, monotonic() + 2 * timeout))
            done = len(list(takewhile(lambda result: result is None, results)))
            if done == len(getters) or not results:
                break
            del self._healthy[done]
        seconds = monotonic() - started
        self._replay_left -= seconds
        return seconds
