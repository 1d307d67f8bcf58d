"""Choosing where a job runs: statically if it can, otherwise in a copy or under the guard."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from safeinspect import static
from safeinspect.base import wording
from safeinspect.base.causes import Crash, Gap, InternalError, Reason, Refusal
from safeinspect.base.clock import monotonic
from safeinspect.config import settings
from safeinspect.guard.crashes import record as crash_record
from safeinspect.jobs import failures, timing
from safeinspect.jobs.evaluator import Evaluator
from safeinspect.jobs.gates import ClosedGate, Gate, GuardGate, NeedsCode
from safeinspect.jobs.records import UNKNOWN_MEMBER, Failure, Job, Member, Purpose
from safeinspect.jobs.steps import Attribute
from safeinspect.snapshot import NoSnapshot, new_supervisor
from safeinspect.static import blame
from safeinspect.static.interruptions import is_interruption

if TYPE_CHECKING:
    from safeinspect.snapshot.supervisor import Supervisor

_UNDER_THE_GUARD = "read under the guard, in the program itself."
_REHEARSAL_SECONDS = 0.2  # with the fork; ending the copy comes on top
# An effect would happen twice, or a healthy command would crash.
_NO_REHEARSAL_WITH = {Gap.NATIVE_EFFECTS, Gap.SHARED_MEMORY, Gap.UNFORKED_MEMORY}

_told: set[str] = set()
_told_gaps: set[Gap] = set()


class Dispatcher:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._supervisor: Supervisor | None = None
        self._fell_back = False
        self._crashes: dict[int, Failure] = {}  # by the key of the node whose job ended a copy
        self.copy_only = False  # raise NoSnapshot rather than run anything in the program

    def tell_once(self, message: str) -> None:
        if message not in _told:
            _told.add(message)
            self._evaluator.formatter.tell_user(message)

    def drop_copy(self) -> None:
        if self._supervisor is not None:
            self._supervisor.stop()

    def try_statically(self, job: Job) -> Any:
        """The job's result, or the Member whose code it needs."""
        try:
            return self._answer(job, ClosedGate() if self.copy_only else Gate())
        except NeedsCode as needed:
            return needed.member

    def run_in_program(self, job: Job, gate: Gate) -> Any:
        if self.copy_only:
            raise NoSnapshot
        return self._answer(job, gate)

    def rehearse(self, nothing: Job, job: Job) -> Failure | None:
        """How the job fails in a copy, if it does so soon. `nothing` shows first what that copy cannot contain."""
        if settings.current().mode != "snapshot" or self._fell_back:
            return None
        pace = timing.Pace(math.inf, _REHEARSAL_SECONDS, monotonic() + _REHEARSAL_SECONDS)
        try:
            supervisor = self._supervisor = self._supervisor or new_supervisor(self._evaluator)
            supervisor.stop()  # Earlier looks may have changed that copy.
            list(supervisor.run([nothing], pace))
            (result,) = [None] if supervisor.gaps & _NO_REHEARSAL_WITH else supervisor.run([job], pace)
        except Exception as error:
            if is_interruption(error):
                raise
            return None  # The user's code is to run, whatever has become of the copy.
        finally:
            self.drop_copy()
        return result if type(result) is Failure else None

    def run(self, jobs: Sequence[tuple[Job, Member]], allowance: timing.Allowance, reserve: float) -> list[Any]:
        """The results of jobs that need the program's code. See `timing.schedule` for the rest."""
        current = settings.current()
        if current.mode == "static":
            why = Refusal(Reason.STATIC_MODE)
            return [failures.fail(member, why)._replace(culprit=member.name) for _, member in jobs]
        # A getter can change the copy, so the text of stored values is made first. Getters run in dir()'s order.
        order = sorted(range(len(jobs)), key=lambda index: _getter_name(*jobs[index]))
        under_guard = partial(self._under_guard, allowance)

        def in_its_mode(batch: Sequence[Job], pace: timing.Pace) -> Iterator[Any]:
            return (self._in_copy if current.mode == "snapshot" and not self._fell_back else under_guard)(batch, pace)

        ordered = [jobs[index] for index in order]
        with crash_record.batch():
            results = timing.schedule(in_its_mode, ordered, current.timeout, allowance, reserve)
            redo = [place for place, result in enumerate(results) if type(result) is Failure and result.needs_process]
            again = timing.schedule(under_guard, [ordered[at] for at in redo], current.timeout, allowance, reserve)
        for place, result in zip(redo, again):
            if not results[place].is_refused_for(Reason.RULE):
                self.tell_once(f"values that do not work in a copy, such as those on a GPU, are {_UNDER_THE_GUARD}")
            results[place] = result
        return [result for _, result in sorted(zip(order, results), key=lambda pair: pair[0])]

    def _answer(self, job: Job, gate: Gate) -> Any:
        gateway = self._evaluator.gateway
        previous, gateway.gate = gateway.gate, gate
        try:
            return self._evaluator.answer(job)
        finally:
            gateway.gate = previous
            if gate.ran_live:
                self.drop_copy()

    def _under_guard(self, allowance: timing.Allowance, jobs: Sequence[Job], pace: timing.Pace) -> Iterator[Any]:
        if self.copy_only:
            raise NoSnapshot
        for job in jobs:
            due = monotonic() + pace.timeout
            result = self._crashes.get(job.path[-1].key) or self._answer(job, GuardGate(pace))
            overtime = max(monotonic() - due, 0)
            allowance.excuse_overtime(overtime)
            yield result
            if overtime or (type(result) is Failure and result.ran_out_of_time):
                return

    def _in_copy(self, jobs: Sequence[Job], pace: timing.Pace) -> Iterator[Any]:
        try:
            supervisor = self._supervisor = self._supervisor or new_supervisor(self._evaluator)
            for index, result in enumerate(supervisor.run(jobs, pace)):
                if type(result) is Failure and isinstance(result.cause, Crash):
                    self._crashes[jobs[index].path[-1].key] = result
                if untold := supervisor.gaps - _told_gaps:
                    _told_gaps.update(untold)
                    self.tell_once(wording.weaker_snapshot(untold))
                yield result
        except NoSnapshot as reason:
            if self.copy_only:
                raise
            self._fell_back = True
            self.tell_once(f"no snapshot, because {reason}. Values are {_UNDER_THE_GUARD}")
        except Exception as error:
            if is_interruption(error):
                raise
            # A fault of ours costs the job in flight, which may be the very one that must not run in the program.
            trace = blame.sites(blame.calls_in_traceback(error))
            yield failures.fail(UNKNOWN_MEMBER, InternalError(static.name_of(type(error))), trace)


def _getter_name(job: Job, member: Member) -> str:
    step = job.path[-1].step
    return step.name if member.purpose is Purpose.VALUE and isinstance(step, Attribute) else ""
