"""Making a failure from a cause, and writing it to the log."""

from __future__ import annotations

from collections.abc import Sequence

from safeinspect.base import wording
from safeinspect.base.causes import EFFECT_KINDS, Cause, Reason, Refusal, Timeout, TooLarge
from safeinspect.config import log
from safeinspect.jobs.records import Failure, Member, OnClick, Purpose
from safeinspect.libraries.databases import DRIVER_PATHS
from safeinspect.static import blame
from safeinspect.static.probes import ARRAY_ATTRIBUTES

_CLICKS: dict[type, OnClick] = {Refusal: OnClick.RUN_LIVE, Timeout: OnClick.EXTEND, TooLarge: OnClick.EXTEND}
_USED_BY_DRIVERS = EFFECT_KINDS["network"] | EFFECT_KINDS["files"] | {Reason.SHARED_MEMORY}
_LOGGED_CALLS = 15


class Blocked(Exception):
    """Ends a job with a placeholder."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


def fail(member: Member, cause: Cause, trace: Sequence[blame.Site] = ()) -> Failure:
    culprit = next((site for site in trace if not blame.is_tool_file(site.path)), None)
    # A debugger's formatter calls more than __repr__.
    if culprit and member.purpose is not Purpose.VALUE and _is_asked_by_formatters(culprit.function):
        place = member.place if culprit.function == member.name else blame.place(culprit.path, culprit.line)
        member = member._replace(name=culprit.function, place=place)
    if isinstance(cause, Refusal) and cause.reason in _USED_BY_DRIVERS and any(map(_is_in_a_driver, trace)):
        cause = Refusal(Reason.DATABASE)
    ends = (*trace[:_LOGGED_CALLS], *trace[max(_LOGGED_CALLS, len(trace) - _LOGGED_CALLS) :])
    return Failure(cause, member, _CLICKS.get(type(cause)), culprit.function if culprit else "", ends)


def _is_in_a_driver(site: blame.Site) -> bool:
    return any(map(site.path.replace("\\", "/").__contains__, DRIVER_PATHS))


def _is_asked_by_formatters(name: str) -> bool:
    return (name.startswith("__") and name != "__del__") or name in ARRAY_ATTRIBUTES


def not_reached(member: Member) -> Failure:
    return fail(member, Refusal(Reason.NOT_REACHED))._replace(click=OnClick.EXTEND_THEN_LIVE)


def report(failure: Failure) -> None:
    """Log a failure with names and places only."""
    shown = failure._replace(cause=wording.without_values(failure.cause)).placeholder
    lines = [f'File "{site.path}", line {site.line}, in {site.function}' for site in failure.trace]
    if len(lines) == 2 * _LOGGED_CALLS:
        lines.insert(_LOGGED_CALLS, "...")
    log.record(f"{shown.kind}: {shown.detail}", lines)
