"""One request: where each of its questions is answered.

A question is first tried with none of the program's code. Those that need some become jobs, and run together, in a copy
of the process or else under the guard. Last, a job that was refused for an effect which the user allows runs in the
program. Only a failure to make a copy at all sends a job from a copy to the guard: a job that has ended a copy is at
fault.
"""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Sequence
from functools import partial
from typing import Any

from safeinspect import failures, static, timing
from safeinspect.base import wording
from safeinspect.base.causes import Crash, Gap, Reason, Refusal
from safeinspect.base.clock import monotonic
from safeinspect.config import settings
from safeinspect.cpython import support
from safeinspect.failures import UNKNOWN_MEMBER, Failure, Member, Purpose
from safeinspect.guard import devices
from safeinspect.guard.crashes import record as crash_record
from safeinspect.guard.transaction.terms import Batch
from safeinspect.inspection import answers, samples
from safeinspect.inspection.answers import Kept, Raised
from safeinspect.inspection.evaluator import Evaluator
from safeinspect.inspection.formatter import Formatter
from safeinspect.inspection.gates import Gate, GuardGate, OpenGate
from safeinspect.inspection.jobs import Courier, Job
from safeinspect.inspection.nodes import Node
from safeinspect.inspection.origins import Origins
from safeinspect.inspection.permissions import explanation, is_permitted
from safeinspect.inspection.records import BARE, Action, Style
from safeinspect.inspection.repeats import Repeats
from safeinspect.inspection.sharing import Sharing, in_order
from safeinspect.snapshot import NoSnapshot
from safeinspect.static.interruptions import is_interruption

Question = tuple[Node, Style]

_UNDER_THE_GUARD = "read in the program itself, as in guard mode."
_ON_A_GPU = Refusal(Reason.GPU)
_SHARE_FOR_PARTS = 0.1  # of a request's time, kept for the parts of the containers whose text has failed

# The user hears each of these once in the life of the process.
_told: set[str] = set()
_told_gaps: set[Gap] = set()


class Request:
    def __init__(self, formatter: Formatter, kept: Kept, origins: Origins) -> None:
        self.formatter = formatter
        self.settings = settings.current()
        self.evaluator = Evaluator(formatter, self.settings, kept)
        self.changes = answers.changes_by_this_thread()
        self.kept = kept
        self.origins = origins
        self.restart_clock()
        for problem in self.settings.problems:
            self._tell_once(problem)

    def close(self) -> None:
        self.retire_copy()
        self.evaluator.answers.close()

    def retire_copy(self) -> None:
        """The rest of this request gets a fresh one."""
        self.origins.retire()

    def restart_clock(self) -> None:
        self._allowance = timing.Allowance(self.settings, timing.EXTENDED_TIME if self.kept.has_more_time else 1)

    def new_courier(self) -> Courier:
        return Courier(self.evaluator)

    def ask(self, action: Action, wanted: Sequence[Question]) -> list[Any]:
        """A result or a Failure for each question."""
        results = self._look(action, wanted)
        missing = [node for (node, _), each in zip(wanted, results) if type(each) is Failure and _is_missing(each)]
        if missing and samples.take(self, (item for node in missing for item in node.way_up())):
            results = self._look(action, wanted)
        for index, result in enumerate(results):
            if type(result) is not Failure:
                continue
            node, style = wanted[index]
            has_no_value = result.member.purpose is Purpose.VALUE and action is not Action.PERFORM
            if has_no_value and _may_run_live(result, node, style):
                # The value comes first and alone, so that its text and its listing still get their protection.
                result = self.behind(OpenGate(), Action.REACH, node, style) or self._look(action, [wanted[index]])[0]
            if type(result) is Failure and _may_run_live(result, node, style):
                result = self.behind(OpenGate(), action, node, style)
            if (
                type(result) is Failure
                and self.formatter.has_pane
                and not style.trial
                and (line := explanation(result))
            ):
                self.formatter.tell_user(line)
            results[index] = result
        return results

    def live_value(self, node: Node) -> Any:
        """The node's value if the program has it without protection being needed, and otherwise `static.ABSENT`."""
        self.behind(Gate(), Action.REACH, node, BARE)
        return self.reached_value(node)

    def reached_value(self, node: Node) -> Any:
        """The same, but only as far as this request has already got."""
        value = self.evaluator.values.reached(node)
        return static.ABSENT if type(value) is Raised else value

    def behind(self, gate: Gate, action: Action, node: Node, style: Style) -> Any:
        """Answer in the program, with this gate in place."""
        try:
            return self.evaluator.answer(action, node, style, gate=gate)
        finally:
            if gate.ran_live:
                self._note_run_in_program()

    def _note_run_in_program(self) -> None:
        self.evaluator.answers.has_run_in_program = True
        self.origins.note_look_in_program()

    def _look(self, action: Action, wanted: Sequence[Question]) -> list[Any]:
        evaluator, kept = self.evaluator, self.kept
        gate = evaluator.access.gate = Gate()
        results = [evaluator.answer(action, node, style) for node, style in wanted]
        if gate.ran_live:
            self._note_run_in_program()
        jobs: dict[int, Job] = {}
        for index, result in enumerate(results):
            if type(result) is Member:
                job = Job(action, *wanted[index], result, evaluator)
                results[index] = self._failure_in_this_pause(job) if kept.failures else None
                if results[index] is None:
                    jobs[index] = job
            elif type(result) is Failure:
                failures.report(result)
        if jobs:
            for (index, job), result in zip(jobs.items(), self._run(list(jobs.values()))):
                results[index] = result
                if type(result) is Failure:
                    self._keep_failure(job, result)
            if wanted[0][1].asked:
                self.restart_clock()
        return results

    def _failure_in_this_pause(self, job: Job) -> Failure | None:
        found = self.kept.failures.get(_key(job, Purpose.VALUE)) or self.kept.failures.get(_key(job, Purpose.TEXT))
        return found[1] if found and found[0] is job.subject else None

    def keep_failure_of(self, node: Node, failure: Failure) -> None:
        """It stands for the node's own, so that the node is not looked at."""
        job = Job(Action.ROW, node, BARE, failure.member, self.evaluator)
        self.kept.failures[_key(job, Purpose.VALUE)] = job.subject, failure

    def forget_failures_of(self, node: Node) -> None:
        self.kept.failures = {key: found for key, found in self.kept.failures.items() if key[0] is not node}

    def _keep_failure(self, job: Job, failure: Failure) -> None:
        failures.report(failure)
        # A look that leads to a run in the program is that run's rehearsal, and is needed each time.
        # And a missing item may be there in the next call.
        if not _may_run_live(failure, job.node, job.style) and not _is_missing(failure):
            self.kept.failures[_key(job, failure.member.purpose)] = job.subject, failure

    # Running jobs

    def _run(self, jobs: list[Job]) -> list[Any]:
        if warning := support.warning(wants_copies=self.settings.mode == "snapshot"):
            self._tell_once(warning)
        if self.settings.mode == "static":
            why = Refusal(Reason.STATIC_MODE)
            return [failures.fail(job.member, why)._replace(culprit=job.member.name) for job in jobs]
        has_parts = jobs[0].action is Action.ROW and not jobs[0].style.bare
        reserve = self.settings.request_timeout * _SHARE_FOR_PARTS * has_parts
        schedule: timing.Schedule[Job] = timing.Schedule(self._allowance, reserve)
        results = schedule.results
        if self.settings.mode == "snapshot" and devices.are_in_use():  # Such a process is slow to copy.
            results.update(
                (job, failures.needs_process(job.member, _ON_A_GPU)) for job in jobs if job.is_bound_to_the_process()
            )
        with crash_record.batch(), Batch() as batch:
            under_guard = partial(self._under_guard, batch)
            if self.settings.mode == "snapshot":
                sharing = Sharing(schedule, partial(self._in_copy, batch), self.origins.copies_for)
                sharing.run([job for job in jobs if job not in results])
            else:
                schedule.run(Repeats(under_guard).run, in_order(jobs))
            if again := [job for job, result in results.items() if type(result) is Failure and result.needs_process]:
                if any(results[job].reason is not Reason.RULE for job in again):
                    self._tell_once(
                        f"values that need the real process, such as those on a GPU, are {_UNDER_THE_GUARD}"
                    )
                schedule.run(under_guard, again)
        return [results[job] for job in jobs]

    def _in_copy(self, batch: Batch, jobs: Sequence[Job], pace: timing.Pace) -> Generator[Any, None, None]:
        origins, tally = self.origins, self.origins.of_program.tally
        if not origins.copies_for(jobs[0].node).are_possible:
            yield from self._under_guard(batch, jobs, pace)
            return
        began, seconds_starting, on_the_way = monotonic(), tally.seconds_starting, jobs[0].node.seconds_for_siblings
        pace = pace._replace(deadline=pace.deadline + on_the_way)
        try:
            for index, result in enumerate(origins.run(jobs, pace, self.new_courier)):
                if not index:
                    excused = tally.seconds_starting - seconds_starting + on_the_way
                    self._allowance.excuse_overtime(min(excused, monotonic() - began))
                if type(result) is Failure and type(result.cause) is Crash:
                    self.kept.crashes[jobs[index].node] = result
                if not index and (untold := tally.gaps - _told_gaps):
                    _told_gaps.update(untold)
                    self._tell_once(wording.weaker_snapshot(untold))
                yield result
        except NoSnapshot as reason:
            if support.COPIES:  # Otherwise the warning about this interpreter has said so.
                self._tell_once(f"no snapshot, because {reason}. Values are {_UNDER_THE_GUARD}")
        except KeyboardInterrupt:
            if not self.formatter.has_pane:
                raise
            yield failures.interrupted()
        except Exception as error:
            if is_interruption(error):
                raise
            # It costs the job in flight, which may be the very one that must not run in the program.
            yield failures.internal(UNKNOWN_MEMBER, error)

    def _under_guard(self, batch: Batch, jobs: Sequence[Job], pace: timing.Pace) -> Generator[Any, None, None]:
        evaluator, known = self.evaluator, self.evaluator.answers
        usual = evaluator.access.gate
        gate = evaluator.access.gate = GuardGate(pace, batch, known.overlay, self.formatter.tell_user)
        self._note_run_in_program()  # What is committed would be missing from a copy.
        try:
            for job in jobs:
                due, batch.seconds_earned = monotonic() + pace.timeout, 0
                result = self.kept.crashes.get(job.node) or evaluator.answer(
                    job.action, job.node, job.style, job.patience
                )
                known.undo(down_to=job.node.parent)  # Its siblings need the same writes as its parent's value does.
                overtime = max(monotonic() - due, batch.seconds_earned)
                self._allowance.excuse_overtime(overtime)
                yield result
                if overtime or (type(result) is Failure and result.ran_out_of_time):
                    return
        finally:
            evaluator.access.gate = usual
            with contextlib.closing(gate):
                known.undo()

    def _tell_once(self, message: str) -> None:
        if message not in _told:
            _told.add(message)
            self.formatter.tell_user(message)


def _key(job: Job, purpose: Purpose) -> tuple[object, ...]:
    """For `Kept.failures`. A member that has no value has none whatever is asked, unless it is given more time."""
    style, is_extended = job.style, job.node.is_extended
    if purpose is Purpose.VALUE:
        return job.node, style.asked, is_extended
    return job.node, style.asked, is_extended, job.action, style.options, style.whole, style.bare, style.offset


def _is_missing(failure: Failure) -> bool:
    return failure.reason is Reason.ITEM_MISSING


def _may_run_live(failure: Failure, node: Node, style: Style) -> bool:
    if failure.member.has_parts:
        return False  # A container is left to `rows`, since another of its elements may crash.
    return is_permitted(failure, style, is_watch=node.is_watch and failure.member.purpose is Purpose.VALUE)
