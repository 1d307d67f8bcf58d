"""The ways in which the evaluator may be let into the program's code, in the live process."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Callable
from typing import TypeVar

from safeinspect import static
from safeinspect.base.causes import Reason, Refusal, Timeout
from safeinspect.guard import caches, runner
from safeinspect.guard.crashes import record as crash_record
from safeinspect.guard.recursion import Stopped
from safeinspect.jobs import failures
from safeinspect.jobs.failures import Blocked
from safeinspect.jobs.records import Member, Purpose
from safeinspect.jobs.timing import Pace
from safeinspect.static import halfbuilt

T = TypeVar("T")


class NeedsCode(Exception):
    """A job cannot be answered statically."""

    def __init__(self, member: Member) -> None:
        self.member = member


class Gate:
    """Lets nothing through, except what a `live` rule asks for."""

    is_command = False
    ran_live = False

    def run(self, member: Member, owner: object, function: Callable[[], T]) -> T:
        raise NeedsCode(member)

    def run_live(self, member: Member, function: Callable[[], T]) -> T:
        """Run as a command: nothing is refused, and only runaway recursion is stopped."""
        self.ran_live = True
        try:
            return runner.run(function, member.label)
        except Stopped as stopped:
            raise blocked_by_guard(member, stopped) from None

    def objects_to(self, value: object) -> bool:
        """Whether the value's text must not be made as part of another's."""
        return False


class ClosedGate(Gate):
    """Lets nothing through at all."""

    def run_live(self, member: Member, function: Callable[[], T]) -> T:
        raise NeedsCode(member)


class CommandGate(Gate):
    """For a click, which the user has asked for."""

    is_command = True


class GuardGate(Gate):
    """For a look in the live process."""

    def __init__(self, pace: Pace) -> None:
        self._pace = pace

    def objects_to(self, value: object) -> bool:
        return _objection_to_value(value) is not None

    def run(self, member: Member, owner: object, function: Callable[[], T]) -> T:
        name = f"{member.module}.{member.label}"
        objection = (
            Reason.CRASHED_BEFORE if crash_record.has_crashed(name) else _objection_to_member(owner, member.name)
        )
        if objection:
            raise Blocked(failures.fail(member, Refusal(objection)))
        getter = caches.getter_behind(owner, member.name) if member.purpose is Purpose.VALUE else None
        seconds = self._pace.seconds_for(member)
        # A name is all that is kept, and an expression may hold more than names.
        record = crash_record.attempting(name) if member.type_name else contextlib.nullcontext()
        try:
            with record:
                if getter is not None:
                    return runner.run(lambda: getter(owner), member.label, seconds=seconds, pure=True)  # type: ignore[no-any-return]
                return runner.run(function, member.label, seconds=seconds)
        except Stopped as stopped:
            if isinstance(stopped.cause, Timeout) and not stopped.cut_short:
                raise Blocked(self._pace.overrun(member, seconds, stopped.trace)) from None
            raise blocked_by_guard(member, stopped) from None


def blocked_by_guard(member: Member, stopped: Stopped) -> Blocked:
    return Blocked(failures.fail(member, stopped.cause, stopped.trace)._replace(cut_short=stopped.cut_short))


def _objection_to_value(value: object) -> Reason | None:
    return Reason.CACHE if caches.is_unresolved_proxy(value) else halfbuilt.objection(value)


def _objection_to_member(owner: object, name: str) -> Reason | None:
    if name == "__getitem__" and static.is_a(owner, collections.defaultdict):
        return Reason.NEW_KEY
    return Reason.CACHE if caches.is_memoised_property(owner, name) else _objection_to_value(owner)
