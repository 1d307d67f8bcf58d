"""Running the probes on a value, and turning what goes wrong into findings."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from safeinspect import static
from safeinspect.base.causes import Crash, Error, Gap, InternalError, Reason, Recursion, Refusal, Timeout, TooLarge
from safeinspect.inspection import Failure, NoSnapshot, Task
from safeinspect.testing import probes, verdict
from safeinspect.testing.probes import Probe
from safeinspect.testing.verdict import Finding, ForwardingFinding, Verdict

_KINDS: dict[type, str] = {
    Recursion: verdict.RECURSION,
    Crash: verdict.CRASH,
    Error: verdict.CRASH,
    InternalError: verdict.CRASH,
    Timeout: verdict.HANG,
    TooLarge: verdict.MEMORY,
    Refusal: verdict.EFFECT,
}
_UNCHECKED = {
    Gap.NATIVE_EFFECTS: "effects inside native code",
    Gap.SHARED_MEMORY: "writes to shared memory",
    Gap.MEMORY_LIMIT: "the use of memory",
}

# Runs calls, each for at most so many seconds. Gives the result or the Failure of each, and then any gaps that it had.
Trial = Callable[[Sequence[Task], float], Iterator[Any]]


class Examiner:
    def __init__(self, subject: str, ignore: Collection[str], timeout: float, trial: Trial) -> None:
        self._trial = trial
        self.subject = subject
        self.timeout = timeout
        self._ignore = ignore
        self._hung: set[str] = set()
        self._gaps: set[Gap] = set()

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
        missed = (what for gap, what in _UNCHECKED.items() if gap in self._gaps)
        yield Verdict(
            self.subject, unchecked=tuple(f"{what}, because this system cannot watch for that" for what in missed)
        )

    def _run(self, value: object, offered: Iterable[Probe]) -> Iterator[tuple[Probe, list[str] | Failure]]:
        # A member that has hung is not waited for again at each line of __init__.
        wanted = [probe for probe in offered if probe.look not in self._hung and not self._is_ignored(probe)]
        tasks = [Task(f"{static.name_of(type(value))}.{probe.member}", probe.run) for probe in wanted]
        outcomes = self._trial(tasks, self.timeout)
        yield from zip(wanted, outcomes)
        self._gaps.update(outcomes)

    def _is_ignored(self, probe: Probe) -> bool:
        return any(fnmatchcase(probe.member, pattern) for pattern in self._ignore)

    def _judge(self, probe: Probe, outcome: list[str] | Failure, state: str) -> Verdict:
        if not isinstance(outcome, Failure):
            return Verdict(self.subject)
        if outcome.needs_process or outcome.reason in (Reason.GPU, Reason.UNFORKED_MEMORY):
            return Verdict(self.subject, unchecked=(f"{probe.look}, which does not work in a copy of the process",))
        cause, detail = outcome.cause, outcome.placeholder.detail
        kind = verdict.HANG if outcome.reason is Reason.LOCK else _KINDS[type(cause)]
        if isinstance(cause, (Error, InternalError)):
            detail = f"{outcome.member.label} raises {detail}"
        if isinstance(cause, Timeout):
            self._hung.add(probe.look)
        finding = ForwardingFinding if isinstance(cause, Recursion) and cause.is_attribute_hook else Finding
        return Verdict(self.subject, (finding(kind, detail, (probe.look,), (state,) if state else ()),))
