"""The protections under which the program's code may run in the live process.

Every question is first tried behind a plain `Gate`, which turns away whatever needs protection by raising `NeedsCode`.
It is then asked again behind a `GuardGate`, or in a copy, whose gate is `snapshot.worker.Worker`. The two open gates
are for what the user has allowed or clicked.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import NoReturn, TypeVar

from safeinspect import failures, static, timing
from safeinspect.base import wording
from safeinspect.base.causes import Crash, Reason, Refusal, Timeout
from safeinspect.base.clock import monotonic
from safeinspect.config import settings
from safeinspect.failures import Blocked, Member, OnClick, Patience
from safeinspect.guard import devices, lazy, runner
from safeinspect.guard.crashes import culprits
from safeinspect.guard.crashes import record as crash_record
from safeinspect.guard.crashes import slow as slow_record
from safeinspect.guard.recursion import Abort, Stopped
from safeinspect.guard.transaction.journal import Overlay
from safeinspect.guard.transaction.terms import Batch, Terms
from safeinspect.static import halfbuilt

T = TypeVar("T")

_AS_USUAL = contextlib.nullcontext()


class NeedsCode(Exception):
    """A job cannot be answered statically."""

    def __init__(self, member: Member) -> None:
        self.member = member


class Gate:
    """Lets nothing through, except what a `live` rule asks for."""

    runs_code = False
    is_copy = False
    is_open = False  # whether everything runs in the program, but for what a `never` rule names
    is_click = False  # whether the outcomes are kept for the rest of the pause
    wants_proofs = True  # whether a proof of purity costs less than the gate does
    ran_live = False

    def run(self, member: Member, owner: object, function: Callable[[], T]) -> T:
        raise NeedsCode(member)

    def run_live(self, member: Member, function: Callable[[], T]) -> T:
        """Run as a command: nothing is refused, and only runaway recursion is stopped."""
        self.ran_live = True
        try:
            return runner.run_at_full_speed(function, member.label)
        except Stopped as stopped:
            raise Blocked(failures.stopped_by_guard(member, stopped)) from None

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

    def run_live(self, member: Member, function: Callable[[], T]) -> T:
        began = monotonic()
        result = super().run_live(member, function)
        if slow_record.is_recorded(member.dotted_name) and monotonic() - began < settings.current().timeout:
            slow_record.remove(member.dotted_name)
        return result


class GuardGate(Gate):
    """For a look in the live process."""

    runs_code = True

    def __init__(self, pace: timing.Pace, batch: Batch, overlay: Overlay, tell_user: Callable[[str], None]) -> None:
        self._pace, self._batch, self._overlay, self._tell_user = pace, batch, overlay, tell_user
        self._slow_seconds = pace.timeout * timing.EXTENDED_TIME
        self._recording, self._recorded = contextlib.ExitStack(), ""
        self._cupy_capture = devices.CupyCapture()

    def close(self) -> None:
        self._record("")

    def _record(self, name: str) -> None:
        """Have a fatal crash recorded against this member from now on. The elements of a list mostly have the same."""
        if name != self._recorded:
            self._recording.close()
            self._recorded = name
            if name:
                self._recording.enter_context(crash_record.attempting(name))

    def objects_to(self, value: object) -> bool:
        is_slow = slow_record.is_recorded(f"{static.dotted_name_of(type(value))}.__repr__")
        return is_slow or bool(
            lazy.objection(value, "__repr__") or halfbuilt.objection(value) or culprits.objection(value)
        )

    def run(self, member: Member, owner: object, function: Callable[[], T]) -> T:
        if refusal := self._refusal_on_record(member, owner):
            raise Blocked(failures.fail(member, refusal))
        if crash := culprits.earlier_crash(owner, member.dotted_name):
            raise Blocked(failures.fail(member, crash)._replace(earlier=True, click=OnClick.RUN_LIVE))
        # What had to be cut short at an earlier look is not let into native code, and so committed, again.
        is_retry = member.patience is Patience.SHORT_AND_UNDOABLE
        suspicion = culprits.objection(owner, member.name) if member.type_name else None
        if self._cupy_capture.may_be_spoiled_by(owner, member.name):
            suspicion = Refusal(Reason.CAPTURE)
        caution = Refusal(Reason.NOT_REACHED) if is_retry else suspicion
        terms, overlay = self._terms(member, owner, caution), self._overlay
        try:
            # A name is all that is kept, and an expression may hold more than names. Writing to the record lets other
            # threads run, so it waits while they could see a look's writes: that look's member then takes the blame.
            if member.type_name and not overlay.has_company:
                self._record(culprits.name_to_record(owner, member.dotted_name))
            elif not overlay.journals:
                self._record("")
            with _sparing_the_capture(member) if devices.is_capturing() else _AS_USUAL:
                return runner.look(terms, function, member.label)
        except Stopped as stopped:
            if isinstance(stopped.cause, Crash) and stopped.has_crashed and member.type_name:
                culprits.note_survived(owner, member.dotted_name, stopped.cause)
            # A sleep that is too long for a short try may fit the full time.
            is_sleep = stopped.cause == Refusal(Reason.SLEEP) and terms.seconds < self._pace.timeout
            is_out_of_time = isinstance(stopped.cause, Timeout) or is_sleep or (is_retry and stopped.cause is caution)
            if is_out_of_time and not stopped.cut_short:
                raise Blocked(self._pace.overrun(member, terms.seconds, stopped.trace)) from None
            raise Blocked(failures.stopped_by_guard(member, stopped)) from None

    def _refusal_on_record(self, member: Member, owner: object) -> Refusal | None:
        if slow_record.is_recorded(member.dotted_name):
            return Refusal(Reason.SLOW_BEFORE, f"{self._slow_seconds:g}")
        reason = Reason.CRASHED_BEFORE if crash_record.has_crashed(member.dotted_name) else halfbuilt.objection(owner)
        return Refusal(reason) if reason else None

    def _terms(self, member: Member, owner: object, objection: Refusal | None) -> Terms:
        current, seconds = settings.current(), self._pace.seconds_for(member)
        megabytes = current.memory_mb * (timing.EXTENDED_MEMORY if member.patience is Patience.EXTENDED else 1)
        return Terms(
            seconds,
            megabytes,
            slow_seconds=self._slow_seconds,
            # A healthy loader may need far more than the default, and stopping it would leave it half done.
            committed_megabytes=None if current.sources["memory_mb"] == "default" else megabytes,
            on_slow=partial(self._note_slow, member),
            owner=owner,
            member=member.name if member.type_name else "",
            overlay=self._overlay,
            batch=self._batch,
            earns_time=seconds == self._pace.timeout,
            objection=objection,
        )

    def _note_slow(self, member: Member) -> None:
        # A container's text is slow only because of what this one holds.
        is_remembered = bool(member.type_name) and not member.has_parts
        if is_remembered:
            slow_record.add(member.dotted_name)
        self._tell_user(
            wording.still_running(member.label, member.place, self._slow_seconds, is_remembered=is_remembered)
        )


@contextlib.contextmanager
def _sparing_the_capture(member: Member) -> Iterator[None]:
    """Even a committed look is stopped. Without us it would end a moment later, with CUDA's own error."""
    was_refused = False

    def refuse() -> NoReturn:
        nonlocal was_refused
        was_refused = True
        raise Abort

    try:
        with devices.refusing_data(refuse):
            yield
    finally:
        if was_refused:  # The look may have caught the exception, and made something else of it.
            raise Blocked(failures.fail(member, Refusal(Reason.CAPTURE))) from None
