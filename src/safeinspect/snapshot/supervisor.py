"""The program's side: give jobs to a copy, replace the copy when it ends, and decide whose fault that was.

A copy takes some milliseconds to make and to set itself up, and each request needs a fresh one. So while one is
working, the program makes the next, if more requests are expected. That spare is used only if nothing in the program
can have run since, and is otherwise thrown away.

A copy can be set aside as an origin, which runs nothing more. An `OriginSupervisor` then gives jobs to its branches,
which are forks of it. A fork has no threads, so a copy that has started any serves by itself for as long as it lasts.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from safeinspect import timing
from safeinspect.base.clock import monotonic
from safeinspect.base.native import unpatched
from safeinspect.snapshot import contention, fork_safety, watchdog
from safeinspect.snapshot.channel import Courier, Reply
from safeinspect.snapshot.child import Ended
from safeinspect.snapshot.copy import Copy
from safeinspect.snapshot.errors import NoSnapshot, OriginLost
from safeinspect.snapshot.platform import Platform
from safeinspect.snapshot.watchdog import Setback
from safeinspect.static import blame
from safeinspect.static.interruptions import Suppress

if TYPE_CHECKING:
    from safeinspect.snapshot import Tally

_MOST_FALSE_STARTS = _MOST_DYING = 3
_JOBS_THAT_HIDE_A_FORK = 12
_MANY_JOBS, _SECONDS_FOR_MANY_REPLIES = 32, 0.0005
# Before each further copy, when a writer was in the way. A write in the clock tick of the fork counts as a later one.
_SECONDS_FOR_A_WRITER = (0.002, 0.01, 0.02)

_sleep = unpatched("time", "sleep")


class _FalseStart(Exception):
    """A copy has ended before it was ready for a job. The text is for the user."""


class Supervisor:
    is_one_kept = is_lost = False

    def __init__(self, new_platform: Callable[[], Platform], tally: Tally) -> None:
        self.used = 0
        self.megabytes = 0.0
        self.tally = tally
        self._new_platform = new_platform
        self._copy: Copy | None = None
        self._dying: list[Copy] = []
        self._spare: tuple[Copy, object] | None = None  # with the state of the other threads when it was made
        self._expected: int | None = None
        self._is_retired = True
        self._may_guess = self._may_spoil = True

    @property
    def is_intact(self) -> bool:
        return self._copy is not None and not self._copy.is_spoiled

    def activity(self) -> object:
        return contention.activity(self._new_platform())

    def kill(self) -> None:
        self._is_retired = True
        self._drop()
        self._drop_origin()
        self._copy, self._spare = self._spare and self._spare[0], None
        self._drop()

    def stop(self) -> None:
        try:
            self.kill()
        finally:
            self._reap(0)

    def retire(self) -> None:
        self._is_retired = True
        if not self.is_one_kept:
            self._drop()

    def set_aside(self, activity: object, at_all_costs: bool) -> Supervisor | None:
        copy = self._copy
        if copy is None or copy.is_spoiled:
            return None
        if self.is_one_kept:
            return self if at_all_costs else None
        can_branch = copy.can_branch()
        if not (at_all_costs or can_branch):
            return None
        supervisor, self._copy = OriginSupervisor(self, copy, activity, can_branch), None
        return supervisor

    def expect(self, count: int, new_courier: Callable[[], Courier]) -> None:
        self._expected = count
        self._make_spare(new_courier)

    def _make_spare(self, new_courier: Callable[[], Courier], jobs_in_flight: int = 0) -> None:
        if self._spare is not None or self._expected is None:
            return
        # Once more are used than were expected, there is no telling. One is then made if that delays nothing.
        is_wanted = self.used < self._expected or (
            self.used > self._expected and jobs_in_flight >= _JOBS_THAT_HIDE_A_FORK
        )
        if is_wanted and (threads := contention.state_if_still(self._new_platform())) is not None:
            with Suppress(NoSnapshot):
                self._spare = self._fork(new_courier, _no_wait), threads

    def _take_spare(self) -> Copy | None:
        spare, self._spare = self._spare, None
        if spare is None or spare[1] == contention.state_if_still(self._new_platform()):
            return spare and spare[0]
        self._copy = spare[0]
        self._drop()
        return None

    def _fork(self, new_courier: Callable[[], Courier], wait: Callable[[], None]) -> Copy:
        fork_safety.repeat_imports()
        platform = self._new_platform()
        if self._may_guess:
            platform.allow_guessing()
        return Copy.of_program(new_courier(), platform, wait, may_spoil=self._may_spoil)

    def _drop(self) -> None:
        """Kill the copy. The next one need not wait while the kernel frees its memory."""
        copy, self._copy = self._copy, None
        if copy is not None:
            try:
                copy.kill()
                self._reap(_MOST_DYING - 1)
            finally:
                self._dying.append(copy)

    def _drop_origin(self, *, was_stuck: bool = False) -> None:
        """These copies are made from the program itself."""

    def _has_programs_locks(self) -> bool:
        """Whether a lock that is held in the copy is known to stay so in the program. Trying again is cheap here."""
        return False

    def _reap(self, leaving: int) -> None:
        if len(self._dying) > leaving:
            try:
                self._dying.pop(0).close()
            finally:  # A signal handler may raise.
                self._reap(leaving)

    def run(self, jobs: Sequence[Any], pace: timing.Pace, new_courier: Callable[[], Courier]) -> Iterator[Any]:
        left = len(jobs)
        self.used, self._is_retired = self.used + self._is_retired, False
        try:
            reply: Reply | Setback = self._first_reply(jobs, pace, new_courier)
            # A later job that has a setback is the first of the next run, and so gets a fresh copy.
            while isinstance(reply, Reply):
                if reply.imported:
                    fork_safety.note_imports(reply.imported)
                yield reply.result
                if reply.last or self._copy is None:
                    return
                left -= 1
                if not left:
                    return
                if left > _MANY_JOBS and not self._copy.process.has_unread:
                    _sleep(_SECONDS_FOR_MANY_REPLIES)  # Waking us for each would take a fifth of the copy's time.
                reply = self._next_reply(self._copy, pace)
        finally:
            # Whatever interrupted the exchange, the copy's later answers would be taken for those to other jobs.
            if left:
                self._drop()

    def _first_reply(self, jobs: Sequence[Any], pace: timing.Pace, new_courier: Callable[[], Courier]) -> Reply:
        """Try the first job until it has an answer, or a failure that is its own."""
        started, wait = monotonic(), _no_wait
        false_starts = stale = stuck = 0
        setback, pauses = None, iter(_SECONDS_FOR_A_WRITER)
        while True:
            if self._copy is None and setback is None:
                self._copy = self._take_spare()
            fresh = self._copy is None  # Whatever goes wrong in a spare is tried again in a copy that is not.
            try:
                reply = self._submit(jobs, pace, new_courier, wait)
            except (_FalseStart, NoSnapshot) as reason:
                self._drop()
                self._drop_origin()
                false_starts += 1
                if type(reason) is _FalseStart and false_starts < _MOST_FALSE_STARTS:
                    continue
                if setback is None:
                    raise NoSnapshot(str(reason)) from None
                return Reply(setback.failure, last=True)
            if isinstance(reply, Reply):
                return reply
            self._drop()
            setback, failure = reply, reply.failure
            if setback.lock and self._has_programs_locks():
                return Reply(failure, last=True)
            if setback.lock or setback.is_outdated:
                # Its locks and its databases stay as they were when it was made.
                self._drop_origin(was_stuck=setback.lock is not None)
            if setback.lock is not None:
                stuck += 1
                deadline = started + setback.seconds
                # The holder may have finished since the fork, so the first try is never the last.
                if stuck > 1 and not contention.others_are_running(self._new_platform()):
                    return Reply(failure, last=True)
                if stuck > 1 and monotonic() > deadline:
                    return Reply(pace.overrun(failure.member, setback.seconds, failure.trace, failure.cause), last=True)
                wait = partial(setback.lock.wait_until_free, deadline) if stuck > 1 else _no_wait
            elif fresh and setback.is_outdated:
                self._may_guess = False
                pause = next(pauses, None)
                if pause is None or monotonic() > pace.deadline:
                    return Reply(failure, last=True)
                wait = partial(_sleep, pause)
            elif fresh:
                stale += 1
                if not setback.is_stale or stale >= _MOST_FALSE_STARTS:
                    return Reply(failure, last=True)

    def _submit(
        self, jobs: Sequence[Any], pace: timing.Pace, new_courier: Callable[[], Courier], wait: Callable[[], None]
    ) -> Reply | Setback:
        began = monotonic()
        copy = self._copy = self._copy or self._fork(new_courier, wait)
        if (described := copy.courier.describe(jobs)) is None:
            return watchdog.STALE
        copy.process.send((described, pace))
        self._make_spare(new_courier, len(jobs))
        if not copy.has_started:
            copy.has_started = True
            greeting = watchdog.next_reply(copy, pace)
            if isinstance(greeting, Setback):
                if greeting.lock or greeting.is_stale:
                    return greeting
                copy.platform.note_wrong_guess()
                if greeting.is_outdated:
                    return greeting
                raise _FalseStart("the copy did not start")
            if greeting.last:
                copy.platform.note_wrong_guess(may_be_chance=True)
                raise _FalseStart(greeting.result if type(greeting.result) is str else "the copy did not start")
            if wait is _no_wait:
                self.tally.seconds_starting += monotonic() - began
            copy.platform.note_watching(copy.process.pid)
            # Each side has closed some since the fork.
            self.tally.gaps |= greeting.result & copy.platform.gaps
        return self._next_reply(copy, pace)

    def _next_reply(self, copy: Copy, pace: timing.Pace) -> Reply | Setback:
        reply = watchdog.next_reply(copy, pace)
        if isinstance(reply, Setback) and reply.was_wasted:
            self._may_spoil = False
        return reply


class OriginSupervisor(Supervisor):
    def __init__(self, first: Supervisor, copy: Copy, activity: object, can_branch: bool) -> None:
        super().__init__(first._new_platform, first.tally)
        copy.measure()
        self.megabytes, self._dying, self._activity = copy.growth, first._dying, activity
        self._was_stuck = False
        self._origin = copy if can_branch else None
        self._copy = None if can_branch else copy

    @property
    def is_one_kept(self) -> bool:  # type: ignore[override]
        return self._origin is None and self.is_intact

    @property
    def is_lost(self) -> bool:  # type: ignore[override]
        return self._origin is None and not self.is_intact

    def _fork(self, new_courier: Callable[[], Courier], wait: Callable[[], None]) -> Copy:
        branch = None
        try:
            with Suppress(OSError, Ended):
                branch = self._origin and self._origin.branch()
        finally:
            if branch is None:  # The origin is of no more use even if the exchange was only interrupted.
                self._drop_origin()
        if branch is None:
            raise OriginLost(was_stuck=self._was_stuck)
        return branch

    def _drop_origin(self, *, was_stuck: bool = False) -> None:
        self._was_stuck |= was_stuck
        self._copy, self._origin = self._origin, None
        self._drop()

    def _has_programs_locks(self) -> bool:
        platform = self._new_platform()
        is_same = self._activity is not None and self._activity == contention.activity(platform)
        return is_same and not (blame.signal_handlers() or contention.others_are_running(platform))


def _no_wait() -> None:
    pass
