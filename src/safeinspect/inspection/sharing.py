"""Which of a listing's jobs share a copy, and in what order they run there.

Whatever a job writes stays in its copy, where the next job can see it. Getters may see each other's work, as they do
under a stock debugger. But no getter may see what a text has loaded, and no stored value's text what a getter has
changed. So stored values and getters get a copy each, and in the second all the getters run before any text.

That takes two passes. In the first the copy runs each getter. If the row then needs more of the program's code, the
copy keeps the value and answers with a `timing.Turn`. The second pass asks for those rows again. A sibling may have
ended the copy meanwhile, and the values with it. A fresh one then replays the healthy getters in order, since one that
ran again by itself would miss what those before it had done.

The two passes are one round, which is all that most listings take. No replay starts once they have used a timeout in
all. The rows whose values are lost after that make up a new round, and only their own getters run again.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Sequence
from functools import partial
from itertools import takewhile
from typing import Any

from safeinspect import static
from safeinspect.base.clock import monotonic
from safeinspect.failures import Failure
from safeinspect.inspection.jobs import Job
from safeinspect.inspection.nodes import Getters, Node
from safeinspect.inspection.records import Action
from safeinspect.inspection.repeats import Repeats
from safeinspect.libraries import forking
from safeinspect.snapshot import Copies
from safeinspect.timing import Mark, Pace, Run, Schedule, Turn


def in_order(jobs: Sequence[Job]) -> list[Job]:
    """The stored values, and then the getters in the order of `dir`, which is how a stock debugger calls them."""
    return sorted(jobs, key=lambda job: (job.is_computed, job.getter_name))


def _groups(jobs: Sequence[Job]) -> list[list[Job]]:
    """The jobs of one group share a copy."""
    stored = [job for job in jobs if not job.is_computed]
    computed = in_order([job for job in jobs if job.is_computed])
    if computed and all(map(_has_text_that_only_reads, stored)):
        for job in stored:
            job.only_reads = True
        return [stored + computed]
    # Some debuggers also ask each value for its length and shape, and a mock would show those calls in later rows.
    if len(stored) > 1 and stored[0].evaluator.formatter.probes_values:
        stored.sort(key=_has_probes_that_may_write)
    return [group for group in (stored, computed) if group]


def _has_probes_that_may_write(job: Job) -> bool:
    """Many a class has a hook on its attributes that only reads, as torch's modules do."""
    value, traits = job.evaluator.values.reached(job.node), job.evaluator.access.traits
    return traits.of(value).has_probes_in_python and not traits.has_pure_probes(value)


def _has_text_that_only_reads(job: Job) -> bool:
    """True of a library's own objects inside one of its models, or inside a plain table."""
    if job.node.parent is None:
        return False
    owner = job.evaluator.values.reached(job.node.parent)
    library = static.package_of(type(owner))
    if library not in forking.TEXTS_THAT_ONLY_READ and owner not in job.evaluator.access.traits.plain:
        return False
    return all(type(part) is type or static.package_of(type(part)) == library for part in job.active_parts())


class _Round:
    def __init__(self, first_wait: Mark, *, is_repeat: bool) -> None:
        self.is_repeat = is_repeat  # Its getters have run once, and the request has paid for that.
        self.first_wait = first_wait  # the schedule when a text first had to wait
        self.healthy: list[Job] = []  # the getters that have finished, in order
        self.getters = Getters()  # the same, for `reopening`
        self.first_in_copy = 0  # among them
        self.waiting: dict[Job, Turn] = {}
        self.are_values_lost = False


class Sharing:
    """For one listing. `copies_for` gives the copies that serve a node."""

    def __init__(self, schedule: Schedule[Job], in_copy: Run[Job], copies_for: Callable[[Node], Copies]) -> None:
        self._schedule, self._in_copy, self._copies_for = schedule, in_copy, copies_for
        self._run = Repeats(in_copy).run
        self._replay_left = schedule.allowance.timeout

    def run(self, jobs: Sequence[Job]) -> None:
        """The results are left in the schedule."""
        schedule, groups = self._schedule, _groups(jobs)
        for index, group in enumerate(groups):
            if index:
                self._retire_copies_for(group)
            if len(group) > 1 and group[-1].is_computed:
                self._try_in_rounds(group)
            else:
                schedule.try_each(self._run, group)
        for group in groups:
            if len(groups) > 1 and not schedule.postponed.isdisjoint(group):
                self._retire_copies_for(group)
            schedule.retry(self._run, group)

    def _retire_copies_for(self, jobs: list[Job]) -> None:
        for copies in {self._copies_for(job.node) for job in jobs}:
            copies.retire()

    def _try_in_rounds(self, jobs: list[Job]) -> None:
        first = self._try_getters(jobs, is_repeat=False)
        if not first.waiting:
            return
        with self._schedule.as_it_was_at(first.first_wait):
            left, size = self._try_texts(first), 2
            while left:
                tried, untried = left[:size], left[size:]
                lost = self._try_texts(self._try_getters(tried, is_repeat=True))
                # Copies keep ending, so a round takes only twice as many rows as the last one has finished.
                left, size = lost + untried, max(2 * (len(tried) - len(lost)), 1)

    def _try_getters(self, jobs: list[Job], *, is_repeat: bool) -> _Round:
        this_round = _Round(self._schedule.mark(), is_repeat=is_repeat)
        for job in jobs:
            job.defers_text = True
        self._schedule.try_each(partial(self._run_getters, this_round), jobs)
        for job in jobs:
            job.defers_text = False
        return this_round

    def _try_texts(self, this_round: _Round) -> list[Job]:
        """Gives the jobs whose values were lost."""
        waiting = this_round.waiting
        self._schedule.try_each(partial(self._run_texts, this_round), sorted(waiting, key=waiting.__getitem__))
        return [job for job in waiting if self._schedule.results[job] is Turn.NEXT_ROUND]

    def _run_getters(self, this_round: _Round, jobs: Sequence[Job], pace: Pace) -> Generator[Any, None, None]:
        # Cutting a getter short would end the copy, and so lose the values that are waiting.
        pace = pace._replace(deadline=math.inf if this_round.is_repeat else pace.deadline, lets_last_finish=True)
        since = monotonic()
        for result, job in zip(self._run(jobs, pace), jobs):
            before, since = since, monotonic()
            if type(result) is Turn:
                if not this_round.waiting:
                    this_round.first_wait = self._schedule.mark()
                this_round.waiting[job] = result
            if type(result) is not Failure and job.is_computed:
                this_round.healthy.append(job)
                self._note_siblings(this_round, job, since - before, is_text_due=type(result) is Turn)
                if this_round.is_repeat:
                    self._schedule.allowance.excuse_overtime(since - before)
            yield result
        if not self._copies_for(jobs[-1].node).is_intact:
            this_round.are_values_lost |= bool(this_round.waiting)
            this_round.first_in_copy = len(this_round.getters.nodes)

    def _note_siblings(self, this_round: _Round, job: Job, seconds: float, *, is_text_due: bool) -> None:
        """Not for a value that stays in its copy, as after a click, nor where the guard has stood in."""
        getters, copies = this_round.getters, self._copies_for(job.node)
        if job.node.member_name and not job.node.is_extended and copies.are_possible and not copies.is_one_kept:
            if is_text_due or len(getters.nodes) > this_round.first_in_copy:
                before_it = slice(None) if is_text_due else slice(this_round.first_in_copy, len(getters.nodes))
                job.evaluator.answers.shared[job.node] = getters, before_it
            getters.nodes.append(job.node)
            getters.seconds += seconds

    def _run_texts(self, this_round: _Round, jobs: Sequence[Job], pace: Pace) -> Generator[Any, None, None]:
        if this_round.are_values_lost and self._replay_left <= 0:
            yield from [Turn.NEXT_ROUND] * len(jobs)
            return
        if this_round.are_values_lost:
            seconds = self._replay(this_round.healthy, pace.timeout)
            self._schedule.allowance.excuse_overtime(seconds)
            pace = pace._replace(deadline=pace.deadline + seconds)
        yield from self._run(jobs, pace)
        this_round.are_values_lost = not self._copies_for(jobs[-1].node).is_intact

    def _replay(self, healthy: list[Job], timeout: float) -> float:
        """Gives the seconds that it took. A getter that fails only now, having seen its siblings' work, is left out."""
        started = monotonic()
        while healthy and monotonic() - started < self._replay_left:
            getters = [job.with_action(Action.REACH) for job in healthy]
            copies = self._copies_for(getters[0].node)
            copies.retire()
            if not copies.are_possible:  # They would run again in the program.
                break
            results = list(self._in_copy(getters, Pace(timeout, timeout, math.inf)))
            done = len(list(takewhile(lambda result: result is None, results)))
            if done == len(getters) or not results:
                break
            del healthy[done]
        seconds = monotonic() - started
        self._replay_left -= seconds
        return seconds
