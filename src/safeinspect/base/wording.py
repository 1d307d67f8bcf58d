"""The one place where a cause becomes text. `label` names the member, and `place` is " (app.py:7)" or empty."""

from __future__ import annotations

from collections.abc import Collection

from safeinspect.base import placeholder as kinds
from safeinspect.base.causes import Cause, Crash, Error, Gap, InternalError, Recursion, Refusal, Timeout, TooLarge
from safeinspect.base.dispatch import assert_never
from safeinspect.base.placeholder import Placeholder


def placeholder(
    cause: Cause, label: str = "", place: str = "", *, earlier: bool = False, cut_short: bool = False
) -> Placeholder:
    """`earlier` and `cut_short` are as in a `Failure`."""
    kind, detail = _kind_and_detail(cause, label, place)
    detail += " at an earlier look" if earlier else ""
    return Placeholder(kind, f"{detail}; it was cut short, and may have changed the program" if cut_short else detail)


def not_run(crash: Crash, label: str, place: str, *, can_repeat: bool) -> Placeholder:
    """For a command that crashed in its rehearsal."""
    how = "enter it again" if can_repeat else "enter it twice in the console"
    return Placeholder(kinds.CRASH, f"{crash.ending} in {label}{place}, tried in a copy; {how} to run it all the same")


def offering_to_wait(shown: str) -> str:
    return f"{shown} Ask again to wait for as long as it takes."


def how_to_allow(refusal: Refusal, label: str, kind: str, rule: str) -> str:
    """`rule` is the dotted name of the member, or empty if it has none."""
    ways = f'allow = ["{kind}"]' + (f', or live = ["{rule}"] for this member alone,' if rule else "")
    why = refusal.reason.value.format(refusal.subject)
    return f"{label} waits for a click, since it {why}. To run it without one, put {ways} under [tool.safeinspect]."


def weaker_snapshot(gaps: Collection[Gap]) -> str:
    return f"the snapshot is weaker here: {'; '.join(gap.value for gap in Gap if gap in gaps)}."


def without_values(cause: Cause) -> Cause:
    """The cause as it may be logged: an exception's text or an attribute's name may be a secret."""
    if isinstance(cause, Error):
        return cause._replace(message=None)
    return cause._replace(attribute=None) if isinstance(cause, Recursion) else cause


def _kind_and_detail(cause: Cause, label: str, place: str) -> tuple[str, str]:
    def sentence(predicate: str) -> str:
        return f"{label} {predicate}{place}".lstrip()

    if isinstance(cause, Refusal):
        return kinds.NOT_EVALUATED, sentence(cause.reason.value.format(cause.subject))
    if isinstance(cause, Timeout):
        return kinds.TIMEOUT, sentence("ran out of time" if cause.seconds is None else f"took over {cause.seconds:g} s")
    if isinstance(cause, TooLarge):
        return kinds.TOO_LARGE, sentence(f"needed over {cause.megabytes} MB")
    if isinstance(cause, Crash):
        return kinds.CRASH, f"{cause.ending} in {label}{place}"
    if isinstance(cause, Recursion):
        return kinds.RECURSION, _recursion(cause)
    if isinstance(cause, Error):
        return kinds.RAISED, _error(cause, label)
    if isinstance(cause, InternalError):
        return kinds.RAISED, f"{cause.type_name} inside safeinspect"
    return assert_never(cause)


def _recursion(cause: Recursion) -> str:
    if cause.is_in_c:
        return f"{cause.function} is nested too deeply"
    wanted = "" if cause.attribute is None else f" for {cause.attribute!r}"
    return f"{cause.function} calls itself{wanted}{cause.place}"


def _error(cause: Error, label: str) -> str:
    if cause.message is None:
        return f"{cause.type_name} from {label}"
    return f"{cause.type_name}: {cause.message}" if cause.message else cause.type_name
