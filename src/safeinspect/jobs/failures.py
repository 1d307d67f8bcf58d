"""Wording a failure, and writing it to the log."""

from __future__ import annotations

from collections.abc import Sequence

from safeinspect.base.placeholder import CRASH, NOT_EVALUATED, RAISED, RECURSION, TIMEOUT, TOO_LARGE, Placeholder
from safeinspect.config import log
from safeinspect.jobs.records import CLICK_LIVE, CLICK_PATIENT, CLICK_RETRY, VALUE, Failure, Member
from safeinspect.static import blame

_CLICKS = {NOT_EVALUATED: CLICK_LIVE, TIMEOUT: CLICK_PATIENT, TOO_LARGE: CLICK_PATIENT}
_PROBES = ("shape", "dtype")
_LOGGED_CALLS = 15


class Blocked(Exception):
    """Ends a job with a placeholder."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


def fail(member: Member, kind: str, what: str, trace: Sequence[blame.Site] = ()) -> Failure:
    """`what` is a signal for a crash, the whole detail for a recursion or an exception, and otherwise a predicate."""
    culprit = next((site for site in trace if not blame.is_tool_file(site.path)), None)
    # A debugger's formatter calls more than __repr__.
    if culprit and member.purpose != VALUE and (culprit.function.startswith("__") or culprit.function in _PROBES):
        place = member.place if culprit.function == member.name else blame.place(culprit.path, culprit.line)
        member = member._replace(name=culprit.function, place=place)
    if kind in (RECURSION, RAISED):
        detail = what
    elif kind == CRASH:
        detail = f"{what} in {member.label}{member.place}"
    else:
        detail = f"{member.label} {what}{member.place}"
    ends = (*trace[:_LOGGED_CALLS], *trace[max(_LOGGED_CALLS, len(trace) - _LOGGED_CALLS) :])
    return Failure(Placeholder(kind, detail), member, _CLICKS.get(kind, ""), culprit.function if culprit else "", ends)


def not_reached(member: Member) -> Failure:
    return fail(member, NOT_EVALUATED, "was not reached in time")._replace(click=CLICK_RETRY, postponed=True)


def report(failure: Failure) -> None:
    """Log a failure with names and places only: an exception's text or an attribute's name may be a secret."""
    kind, detail = failure.placeholder.kind, failure.placeholder.detail
    if kind == RAISED:
        detail = f"{detail.partition(':')[0].partition(' ')[0]} from {failure.member.label}"
    elif kind == RECURSION:
        detail = detail.partition(" for ")[0]
    lines = [f'File "{site.path}", line {site.line}, in {site.function}' for site in failure.trace]
    if len(lines) == 2 * _LOGGED_CALLS:
        lines.insert(_LOGGED_CALLS, "...")
    log.record(f"{kind}: {detail}", lines)
