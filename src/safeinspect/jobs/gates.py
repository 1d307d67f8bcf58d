"""The ways in which the evaluator may be let into the program's code, in the live process."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import TypeVar

from safeinspect import static
from safeinspect.base.causes import Reason, Refusal, Timeout
from safeinspect.guard import lazy, runner
from safeinspect.guard.crashes import record as crash_record
from safeinspect.guard.look_monitor import Terms
from safeinspect.guard.recursion import Stopped
from safeinspect.guard.transaction.journal import Overlay
from safeinspect.guard.waits import COMMITTED_TIME
from safeinspect.jobs import failures, timing
from safeinspect.jobs.failures import Blocked
from safeinspect.jobs.records import Member
from safeinspect.jobs.timing import Pace
from safeinspect.static import halfbuilt

T = TypeVar("T")


class NeedsCode(Exception):
    """A job cannot be answered statically."""

    def __init__(self, member: Member) -> None:
        self.member = member


class Gate:
    """Lets nothing through, except what a `live` rule asks for."""

    runs_code = False
    is_open = False  # whether everything runs in the program, but for what a `never` rule names
    is_click = False  # whether the outcomes are kept for the rest of the pause
    wants_proofs = True  # whether a proof of purity costs less than the gate does
    ran_live = False

    def run(self, member: Member, owner: object, function: Callable[[], T], overlay: Overlay) -> T:
        raise NeedsCode(member)

    def run_live(self, member: Member, function: Callable[[], T]) -> T:
        """Run as a command: nothing is refused, and only runaway recursion is stopped."""
        self.ran_live = True
        try:
            return runner.run_at_full_speed(function, member.label)
        except Stopped as stopped:
            raise blocked_by_guard(member, stopped) from None

    def objects_to(self, value: object) -> bool:
        """Whether the value's text must not be made as part of another's."""
        return False


class ClosedGate(Gate):
    """Lets nothing through at all."""

    def run_live(self, member: Member, function: Callable[[], T]) -> T:
        raise NeedsCode(member)


class OpenGate(Gate):
    """For a look that was refused for an effect which the user allows."""

    runs_code = is_open = True


class ClickGate(OpenGate):
    is_click = True


class GuardGate(Gate):
    """For a look in the live process."""

    runs_code = True

    def __init__(self, pace: Pace) -> None:
        self._pace = pace

    def objects_to(self, value: object) -> bool:
        return bool(lazy.objection(value, "__repr__") or halfbuilt.objection(value) or _crash_in_class_of(value))

    def run(self, member: Member, owner: object, function: Callable[[], T], overlay: Overlay) -> T:
        name = f"{member.module}.{member.label}"
        objection = Reason.CRASHED_BEFORE if crash_record.has_crashed(name) else halfbuilt.objection(owner)
        if objection:
            raise Blocked(failures.fail(member, Refusal(objection)))
        seconds, longest = self._pace.seconds_for(member), self._pace.timeout * COMMITTED_TIME
        asked = member.name if member.type_name else ""
        # What had to be cut short at an earlier look is not let into native code, and so committed, again.
        is_retry = timing.was_cut_short(member)
        caution = Refusal(Reason.NOT_REACHED) if is_retry else _crash_in_class_of(owner) if asked else None
        is_asked_for = member.extended or member.is_watch
        terms = Terms(seconds, longest, owner, asked, overlay, is_asked_for, seconds == self._pace.timeout, caution)
        # A name is all that is kept, and an expression may hold more than names.
        record = crash_record.attempting(name) if asked else contextlib.nullcontext()
        try:
            with record:
                return runner.run_on(terms, function, member.label)
        except Stopped as stopped:
            is_timeout = isinstance(stopped.cause, Timeout)
            if not stopped.cut_short and (is_timeout or (is_retry and stopped.cause is caution)):
                raise Blocked(self._pace.overrun(member, seconds, stopped.trace)) from None
            if is_timeout:
                failure = failures.fail(member, Timeout(longest), stopped.trace)._replace(cut_short=True)
                raise Blocked(timing.remember(failure)) from None
            raise blocked_by_guard(member, stopped) from None


def blocked_by_guard(member: Member, stopped: Stopped) -> Blocked:
    return Blocked(failures.fail(member, stopped.cause, stopped.trace)._replace(cut_short=stopped.cut_short))


def _crash_in_class_of(value: object) -> Refusal | None:
    """What ended one run is mostly a native handle that all the members use, so none of them may use native code."""
    for base in static.mro_of(type(value)):
        name = static.name_of(base)
        for member in crash_record.crashed_members(f"{static.module_of(base)}.{name}"):
            return Refusal(Reason.CLASS_CRASHED_BEFORE, f"{name}.{member}")
    return None
