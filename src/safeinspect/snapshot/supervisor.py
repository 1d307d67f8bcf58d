"""The program's side: give jobs to a copy, hold it to its limits, and replace it when it dies."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from typing import Any

from safeinspect.base.causes import Crash, Reason, Refusal, TooLarge
from safeinspect.base.clock import monotonic
from safeinspect.config import settings
from safeinspect.jobs import failures, timing
from safeinspect.jobs.evaluator import Evaluator
from safeinspect.jobs.records import Failure, Job
from safeinspect.snapshot import fork_safety
from safeinspect.snapshot.channel import Reply
from safeinspect.snapshot.child import Ended
from safeinspect.snapshot.copy import Copy
from safeinspect.snapshot.errors import NoSnapshot
from safeinspect.snapshot.linux import proc

_POLL_SECONDS = 0.005
_SILENT_SECONDS = 2.0  # outside the program's code; only a copy that is stopped or broken takes this long
_MOST_FALSE_STARTS = 3


class Counts:
    """For tests and benchmarks."""

    forks = 0
    round_trips = 0


class Supervisor:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._copy: Copy | None = None
        self._false_starts = 0
        self._growth = 0.0

    def stop(self) -> None:
        copy, self._copy = self._copy, None
        if copy is not None:
            copy.close()

    def run(self, jobs: Sequence[Job], pace: timing.Pace) -> Iterator[Any]:
        """The results of the first jobs, until the copy has to be replaced. Raises NoSnapshot."""
        finished = False
        try:
            finished = yield from self._exchange(jobs, pace)
        finally:
            # Whatever interrupted the exchange, the copy's later answers would be taken for those to other jobs.
            if not finished:
                self.stop()

    def _exchange(self, jobs: Sequence[Job], pace: timing.Pace) -> Generator[Any, None, bool]:
        fresh = self._copy is None
        if self._copy is None:
            fork_safety.repeat_imports()
            self._copy, self._growth = Copy(self._evaluator), 0.0
            Counts.forks += 1
        copy = self._copy
        copy.process.send((jobs, pace))
        Counts.round_trips += 1
        if fresh:
            greeting = self._wait(copy, pace)
            if greeting.last:
                self._note_false_start(greeting.result if type(greeting.result) is str else "the copy did not start")
                return False
        for _ in jobs:
            reply = self._wait(copy, pace)
            if reply.stale:
                if fresh:
                    self._note_false_start("the copy keeps dying")
                return False
            fresh, self._false_starts = False, 0
            fork_safety.note_imports(reply.imported)
            yield reply.result
            if reply.last:
                return False
        return True

    def _note_false_start(self, reason: str) -> None:
        self._false_starts += 1
        if self._false_starts >= _MOST_FALSE_STARTS:
            raise NoSnapshot(reason)

    def _wait(self, copy: Copy, pace: timing.Pace) -> Reply:
        """The copy's next reply, or one made up for it if it dies or has to be ended."""
        heard_at, timed, growth_before = monotonic(), 0.0, self._growth
        queued_before = 0.0
        waits: list[bytes] = []
        while True:
            try:
                reply: Reply | None = copy.process.receive(_POLL_SECONDS)
            except Ended:
                return _after_death(copy)
            if reply is not None:
                return reply
            now = monotonic()
            deadline, seconds = copy.page.times()
            if not deadline:
                if now > heard_at + _SILENT_SECONDS:
                    raise NoSnapshot("the copy stopped answering")
                continue
            queued = proc.seconds_queued(copy.process.pid)
            if deadline != timed:
                timed, growth_before, queued_before, waits = deadline, self._growth, queued, []
            # A busy machine is not the value's fault, as far as the request has the time.
            grace = max(0, min(queued - queued_before, pace.deadline - deadline))
            heard_at = now
            self._growth = proc.private_megabytes(copy.process.pid) - copy.start_megabytes
            limit = settings.current().memory_mb * (timing.EXTENDED_MEMORY if seconds > pace.timeout else 1)
            earlier_waits, waits = waits, proc.endless_waits(copy.process.pid)
            stuck = bool(waits) and waits == earlier_waits
            if now > deadline + grace or self._growth > limit or stuck:
                break
        trace = copy.examine(alive=True).trace
        too_large = self._growth > limit
        # It may have moved on at the last moment, or have been filled by the values before this one.
        if copy.page.times()[0] != deadline or (too_large and growth_before > limit / 4):
            return Reply(last=True, stale=True)
        member = copy.page.member()
        if too_large:
            failure = timing.remember(failures.fail(member, TooLarge(limit), trace))
        elif stuck:
            failure = failures.fail(member, Refusal(Reason.LOCK), trace)
            failure = failure._replace(needs_process=fork_safety.may_work_in_the_process(member, trace))
        else:
            failure = pace.overrun(member, seconds, trace)
        return Reply(failure, last=True)


def _after_death(copy: Copy) -> Reply:
    ending, trace = copy.examine(alive=False)
    if not copy.page.times()[0]:
        return Reply(last=True, stale=True)
    failure: Failure
    if ending == "SIGSYS":
        # The C library blocks every signal while it starts a process, so the copy could not say so itself.
        failure = failures.fail(copy.page.member(), Refusal(Reason.PROCESS), trace)
    else:
        failure = failures.fail(copy.page.member(), Crash(ending), trace)
    return Reply(failure, last=True)
