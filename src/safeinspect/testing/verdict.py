"""What a check found, and how that is worded."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

RECURSION = "recursion"
CRASH = "crash"
HANG = "hang"
MEMORY = "memory"
EFFECT = "effect"

_HINTS = {
    RECURSION: "Look for a property or __repr__ that reaches itself, such as a getter that reads its own name.",
    CRASH: "Check that the native object exists before using it, and raise an ordinary exception if it does not.",
    HANG: "Do not wait in a property or __repr__: give the state as it is now, and leave waiting to a method.",
    MEMORY: "Show a bounded summary, such as the first few items, and leave the full result to a method.",
    EFFECT: "Debuggers run every property and __repr__. Move the work to a method, and show only stored state.",
}
_FORWARDING_HINT = (
    "__getattr__ reads an attribute that is not set yet, which calls __getattr__ again. "
    "Raise AttributeError for that name, or give the attribute a default on the class."
)
_MOST_NAMED = 4


class Finding(NamedTuple):
    """One fault."""

    kind: str  # "recursion", "crash", "hang", "memory" or "effect"
    detail: str  # names the code at fault
    looks: tuple[str, ...]  # what a debugger does that meets it, such as "repr(obj)" or "obj.name"
    states: tuple[str, ...] = ()  # for a class, the points in construction at which it does

    @property
    def hint(self) -> str:
        """The usual fix."""
        return _HINTS[self.kind]

    @property
    def circumstances(self) -> str:
        more = f" and {len(self.looks) - _MOST_NAMED} more" if len(self.looks) > _MOST_NAMED else ""
        looks = f"on {', '.join(self.looks[:_MOST_NAMED])}{more}"
        if len(self.states) > 1:
            return f"{looks}; first {self.states[0]}, last {self.states[-1]}"
        return "; ".join((looks, *self.states))


class ForwardingFinding(Finding):
    """A recursion in `__getattr__` or `__getattribute__`. It is a class, since a finding's four fields are public."""

    __slots__ = ()

    @property
    def hint(self) -> str:
        return _FORWARDING_HINT


class Verdict(NamedTuple):
    """The result of checking one value or class."""

    subject: str
    findings: tuple[Finding, ...] = ()
    unchecked: tuple[str, ...] = ()  # what this system did not allow, and why
    obstacle: str = ""  # why the class could not be constructed as asked

    def __str__(self) -> str:
        lines = [f"{self.subject} is not safe to inspect:" if self.findings else f"{self.subject} has no findings."]
        for finding in self.findings:
            lines += [f"  {finding.kind}: {finding.detail}", f"    {finding.circumstances}"]
        lines += [f"Hint: {hint}" for hint in hints(self.findings)]
        lines += [f"Not checked: {gap}" for gap in (*self.unchecked, self.obstacle) if gap]
        return "\n".join(lines)


def hints(findings: Iterable[Finding]) -> list[str]:
    return list(dict.fromkeys(finding.hint for finding in findings))


def combine(verdicts: Sequence[Verdict]) -> Verdict:
    """One verdict for several on the same subject, with each fault once."""
    merged: dict[tuple[str, str], Finding] = {}
    for finding in (finding for verdict in verdicts for finding in verdict.findings):
        earlier = merged.get((finding.kind, finding.detail), finding)
        merged[finding.kind, finding.detail] = finding._replace(
            looks=tuple(dict.fromkeys(earlier.looks + finding.looks)),
            states=tuple(dict.fromkeys(earlier.states + finding.states)),
        )
    unchecked = tuple(dict.fromkeys(gap for verdict in verdicts for gap in verdict.unchecked))
    obstacle = next((verdict.obstacle for verdict in reversed(verdicts) if verdict.obstacle), "")
    return Verdict(verdicts[0].subject, tuple(merged.values()), unchecked, obstacle)
