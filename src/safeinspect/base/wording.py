"""The one place where a cause becomes text. `label` names the member, and `place` is " (app.py:7)" or empty."""

from __future__ import annotations

from collections.abc import Collection

from safeinspect.base import placeholder as kinds
from safeinspect.base.causes import (
    LIKELY_TO_CRASH,
    Cause,
    Crash,
    Error,
    Gap,
    InternalError,
    Reason,
    Recursion,
    Refusal,
    Timeout,
    TooLarge,
)
from safeinspect.base.dispatch import assert_never
from safeinspect.base.placeholder import Placeholder

_WITHOUT_A_CLICK = {
    Reason.AWAIT: "have the program load it before the breakpoint",
    Reason.CAPTURE: "step past the capture to see it",
    Reason.ITEM_MISSING: "list the collection again",
}
_AIMS = {
    Reason.NOT_REACHED: "evaluate it and the rest",
    Reason.INTERRUPTED: "try again",
    Reason.EXIT: "let it end the program",
    **dict.fromkeys((Reason.SLEEP, Reason.SLOW_BEFORE), "wait for it"),
    **dict.fromkeys((Reason.LOCK, Reason.INPUT), "run it and risk a hang"),
}


def placeholder(
    cause: Cause, label: str = "", place: str = "", *, earlier: bool = False, cut_short: bool = False
) -> Placeholder:
    """`earlier` and `cut_short` are as in a `Failure`."""
    kind, detail = _kind_and_detail(cause, label, place)
    detail += " when last tried" if earlier else ""
    return Placeholder(kind, f"{detail}; it was cut short, and may have changed the program" if cut_short else detail)


def with_advice(shown: Placeholder, cause: Cause, gesture: str) -> Placeholder:
    """For a row in an editor. `gesture` is how the user has it evaluated, and is empty if nothing does that."""
    reason = cause.reason if isinstance(cause, Refusal) else None
    if not gesture:
        advice = _WITHOUT_A_CLICK.get(reason) if reason else None
    elif isinstance(cause, (Timeout, TooLarge)):
        advice = f"{gesture} to {'wait longer' if isinstance(cause, Timeout) else 'allow it more'}"
    elif reason is None or reason in LIKELY_TO_CRASH:
        advice = f"{gesture} to run it and risk a crash"
    else:
        advice = f"{gesture} to {_AIMS.get(reason, 'run it')}"
    return Placeholder(shown.kind, f"{shown.detail}; {advice}") if advice else shown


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


def still_running(label: str, place: str, seconds: float, *, is_remembered: bool) -> str:
    later = " From now on it waits for a click, until `safeinspect forget`." if is_remembered else ""
    return f"{label}{place} has taken over {seconds:g} s, and cannot be stopped without harming the program.{later}"


def survived(crash: Crash, label: str) -> str:
    harm = "Native code was cut short and may have damaged it, so restart it when convenient."
    return f"the program has survived a crash ({crash.ending} in {label}). {harm}"


def unprotected(news: str, fault: str, message: str) -> str:
    """For a tool that is not as expected."""
    return f"{news} ({fault}: {' '.join(message.split())}). This version of the tool may need a newer safeinspect."


def weaker_snapshot(gaps: Collection[Gap]) -> str:
    losses = "; ".join(gap.value for gap in Gap if gap in gaps)
    return f"the snapshot is weaker here: {losses}. `safeinspect doctor` shows what still holds."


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
