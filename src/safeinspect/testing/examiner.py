"""Running the probes on a value, and turning what goes wrong into findings."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from safeinspect import static
from safeinspect.base import placeholder
from safeinspect.guard import effects
from safeinspect.guard import runner as guard
from safeinspect.jobs import failures
from safeinspect.jobs.evaluator import Evaluator
from safeinspect.jobs.formatter import Formatter
from safeinspect.jobs.records import VALUE, Failure, Hop, Job, Member, Style
from safeinspect.jobs.timing import Pace
from safeinspect.pause.dispatcher import NoSnapshot, new_supervisor
from safeinspect.testing import probes, verdict
from safeinspect.testing.probes import Probe
from safeinspect.testing.verdict import Finding, Verdict

_KINDS = {
    placeholder.RECURSION: verdict.RECURSION,
    placeholder.CRASH: verdict.CRASH,
    placeholder.RAISED: verdict.CRASH,
    placeholder.TIMEOUT: verdict.HANG,
    placeholder.TOO_LARGE: verdict.MEMORY,
    placeholder.NOT_EVALUATED: verdict.EFFECT,
}
_keys = itertools.count(1)


class Examiner:
    """Gives each probe its full time in a copy. The user's mode, rules and request limit play no part."""

    def __init__(self, subject: str, ignore: Collection[str], timeout: float) -> None:
        self.subject = subject
        self.timeout = timeout
        self._ignore = ignore
        self._hung: set[str] = set()

    def examine(self, value: object, state: str = "") -> Iterator[Verdict]:
        """A verdict for each probe, as soon as it has one."""
        listed: list[str] = []
        try:
            for probe, outcome in self._run(value, probes.of_whole(value)):
                listed += [] if isinstance(outcome, Failure) else outcome
                yield self._judge(probe, outcome, state)
            for probe, outcome in self._run(value, probes.of_members(value, listed)):
                yield self._judge(probe, outcome, state)
        except NoSnapshot as reason:
            yield Verdict(self.subject, unchecked=(f"the remaining members, because {reason}",))

    def _run(self, value: object, offered: Iterable[Probe]) -> Iterator[tuple[Probe, list[str] | Failure]]:
        # A member that has hung is not waited for again at each line of __init__.
        wanted = [probe for probe in offered if probe.look not in self._hung and not self._is_ignored(probe)]
        for outcome, probe in zip(self._outcomes(value, wanted), wanted):
            yield probe, outcome

    def _is_ignored(self, probe: Probe) -> bool:
        return any(fnmatchcase(probe.member, pattern) for pattern in self._ignore)

    def _outcomes(self, value: object, wanted: Sequence[Probe]) -> Iterator[list[str] | Failure]:
        evaluator, jobs = Evaluator(Formatter()), []
        for probe, key in zip(wanted, _keys):
            call = evaluator.reader.values[key] = _label(value, probe), probe.run
            jobs.append(Job("call", (Hop(key, ("root",), id(call), False),), Style(), key))
        supervisor, done = new_supervisor(evaluator), 0
        try:
            while done < len(jobs):
                for outcome in supervisor.run(jobs[done:], Pace(self.timeout, self.timeout, math.inf)):
                    done += 1
                    yield outcome
        finally:
            supervisor.stop()

    def _judge(self, probe: Probe, outcome: list[str] | Failure, state: str) -> Verdict:
        if not isinstance(outcome, Failure):
            return Verdict(self.subject)
        kind, detail = _KINDS[outcome.placeholder.kind], outcome.placeholder.detail
        if outcome.needs_process or detail.endswith("uses the GPU"):
            return Verdict(self.subject, unchecked=(f"{probe.look}, which does not work in a copy of the process",))
        if outcome.placeholder.kind == placeholder.RAISED:
            detail = f"{outcome.member.label} raises {detail}"
        elif effects.LOCK in detail:
            kind = verdict.HANG
        if outcome.placeholder.kind == placeholder.TIMEOUT:
            self._hung.add(probe.look)
        return Verdict(self.subject, (Finding(kind, detail, (probe.look,), (state,) if state else ()),))


class GuardedExaminer(Examiner):
    """For a system with no fork: the probes run in this process."""

    def _outcomes(self, value: object, wanted: Sequence[Probe]) -> Iterator[list[str] | Failure]:
        return (self._guarded(probe.run, _label(value, probe)) for probe in wanted)

    def _guarded(self, function: Callable[[], list[str]], label: str) -> list[str] | Failure:
        member = Member("", "", label, "", VALUE)
        try:
            return guard.run(function, label, seconds=self.timeout)
        except guard.Stopped as stopped:
            return failures.fail(member, stopped.placeholder.kind, stopped.placeholder.detail)
        except SystemExit as error:
            return failures.fail(member, placeholder.RAISED, guard.raised(error).detail)


def _label(value: object, probe: Probe) -> str:
    return f"{static.name_of(type(value))}.{probe.member}"
