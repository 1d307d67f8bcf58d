"""The ways in which the evaluator may be let into the program's code, in the live process."""

from __future__ import annotations

import collections
import contextlib
import types
from collections.abc import Callable
from typing import TypeVar

from safeinspect.core import crash_record, effects, failures, guard, halfbuilt, static
from safeinspect.core.failures import Blocked
from safeinspect.core.placeholder import NOT_EVALUATED, TIMEOUT
from safeinspect.core.records import VALUE, Member
from safeinspect.core.timing import Pace

T = TypeVar("T")

_WRAPPED_GETTERS = ("real_func", "func", "fget", "wrapped")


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
            return guard.run(function, member.label)
        except guard.Stopped as stopped:
            raise blocked_by_guard(member, stopped) from None

    def objects_to(self, value: object) -> bool:
        """Whether the value's text must not be made as part of another's."""
        return False


class CommandGate(Gate):
    """For a click, which the user has asked for."""

    is_command = True


class GuardGate(Gate):
    """For a look in the live process."""

    def __init__(self, pace: Pace) -> None:
        self._pace = pace

    def objects_to(self, value: object) -> bool:
        return halfbuilt.objection(value) is not None

    def run(self, member: Member, owner: object, function: Callable[[], T]) -> T:
        name = f"{member.module}.{member.label}"
        objection = "ended an earlier run" if crash_record.has_crashed(name) else halfbuilt.objection(owner)
        if member.name == "__getitem__" and static.is_a(owner, collections.defaultdict):
            objection = "would add a key"
        if objection:
            raise Blocked(failures.fail(member, NOT_EVALUATED, objection))
        getter = _cached_getter(owner, member.name) if member.purpose == VALUE else None
        seconds = self._pace.seconds_for(member)
        # A name is all that is kept, and an expression may hold more than names.
        record = crash_record.attempting(name) if member.type_name else contextlib.nullcontext()
        try:
            with record:
                if getter is not None:
                    return guard.run(lambda: getter(owner), member.label, seconds=seconds, pure=True)  # type: ignore[no-any-return]
                return guard.run(function, member.label, seconds=seconds)
        except guard.Stopped as stopped:
            if stopped.placeholder.kind == TIMEOUT:
                raise Blocked(self._pace.overrun(member, seconds, stopped.trace)) from None
            raise blocked_by_guard(member, stopped) from None


def blocked_by_guard(member: Member, stopped: guard.Stopped) -> Blocked:
    return Blocked(failures.fail(member, stopped.placeholder.kind, stopped.placeholder.detail, stopped.trace))


def _cached_getter(owner: object, name: str) -> types.FunctionType | None:
    """The function behind an unfilled cached property, which can be called without filling it."""
    descriptor = static.find_in_class(type(owner), name)[1]
    if not effects.is_caching_descriptor(descriptor) or dict.__contains__(static.instance_dict(owner), name):
        return None
    candidates = (static.read_stored(descriptor, attribute) for attribute in _WRAPPED_GETTERS)
    return next((each for each in candidates if type(each) is types.FunctionType), None)
