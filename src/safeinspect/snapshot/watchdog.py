"""Waiting for a copy's next reply, and ending the copy if it runs into a limit first."""

from __future__ import annotations

from typing import NamedTuple

from safeinspect import failures, timing
from safeinspect.base.causes import Crash, Reason, Refusal, Timeout, TooLarge
from safeinspect.base.clock import monotonic
from safeinspect.config import settings
from safeinspect.failures import UNKNOWN_MEMBER, Failure
from safeinspect.snapshot import contention, fork_safety
from safeinspect.snapshot.channel import Reply
from safeinspect.snapshot.child import Ended
from safeinspect.snapshot.copy import Copy
from safeinspect.snapshot.platform import Wait

_POLL_SECONDS = 0.005
_MOST_KERNEL_SECONDS = 1.0  # excused; well within what a check's sandbox adds to the timeout
_SILENT_SECONDS = 2.0  # outside the program's code; only a copy that is stopped or broken takes this long


class Setback(NamedTuple):
    """The copy has ended with no answer. The job in flight has this failure, unless a fresh copy does better."""

    failure: Failure
    is_stale: bool = False  # the job is not at fault, even if it was the copy's first
    is_outdated: bool = False  # another thread or process was writing what it read
    lock: contention.Lock | None = None  # what the copy was stuck on
    seconds: float = 0  # the time that the stuck member had
    was_wasted: bool = False  # it was waited for in a spoiled copy, perhaps on a lock that the abandoned job holds


STALE = Setback(failures.fail(UNKNOWN_MEMBER, Refusal(Reason.NOT_IN_A_COPY)), is_stale=True)


def next_reply(copy: Copy, pace: timing.Pace) -> Reply | Setback:
    platform, pid = copy.platform, copy.process.pid
    timed, due, growth_before, queued_before, in_kernel_before = -1.0, 0.0, 0.0, 0.0, 0.0
    waits: list[Wait] = []
    while True:
        try:
            message = copy.process.receive(_POLL_SECONDS)
        except Ended:
            return _after_death(copy)
        if type(message) is tuple:
            return Reply(copy.courier.result_of(message))
        if message is not None:
            reply: Reply = message
            if reply.stale:
                return STALE if reply.result is None else Setback(reply.result, is_outdated=True)
            if type(reply.result) is tuple:
                return reply._replace(result=copy.courier.result_of(reply.result))
            if contention.program_holds_any(reply.released):
                return reply._replace(last=True)  # A later job could find that lock free, and go another way.
            copy.is_spoiled |= reply.spoils
            crashed = type(reply.result) is Failure and isinstance(reply.result.cause, Crash)
            return Setback(reply.result) if crashed else reply
        now, queued, in_kernel = monotonic(), platform.seconds_queued(pid), platform.seconds_in_kernel(pid)
        deadline, seconds = copy.page.times()
        if deadline != timed:
            timed, growth_before, waits = deadline, copy.growth, []
            queued_before, in_kernel_before = queued, in_kernel
            due = deadline or now + _SILENT_SECONDS
        # Neither a busy machine nor slow paging is the value's fault, as far as the request has the time.
        # An endless loop can live in the kernel too, so that excuse at most doubles the value's time.
        excused = queued - queued_before + min(in_kernel - in_kernel_before, seconds, _MOST_KERNEL_SECONDS)
        grace = max(0, min(excused, pace.deadline - due))
        copy.measure()
        limit = settings.current().memory_mb * (timing.EXTENDED_MEMORY if seconds > pace.timeout else 1)
        too_large = bool(deadline) and copy.growth > limit
        earlier_waits, waits = waits, contention.hopeless_waits(platform, pid)
        stuck = bool(waits) and waits == earlier_waits
        if now > due + grace or too_large or stuck:
            break
    if copy.is_spoiled:
        return STALE._replace(was_wasted=True)
    lock = contention.lock_behind(platform, pid, waits[0]) if stuck else None
    trace = copy.examine(alive=bool(deadline)).trace
    # It may have moved on at the last moment, or have been filled by the values before this one.
    if copy.page.times()[0] != deadline or (too_large and growth_before > limit / 4):
        return STALE
    member = copy.page.member()
    if too_large:
        return Reply(failures.fail(member, TooLarge(limit), trace), last=True)
    if fork_safety.waits_for_a_device(trace):
        return Reply(failures.needs_process(member, Refusal(Reason.GPU)), last=True)
    if stuck:
        failure = failures.fail(member, Refusal(Reason.LOCK), trace)
        if fork_safety.may_work_in_the_process(member, trace):
            return Reply(failure._replace(needs_process=True), last=True)
        return Setback(failure, lock=lock, seconds=seconds or pace.slice)
    if not deadline:
        return Setback(failures.fail(member, Timeout(_SILENT_SECONDS)))
    return Reply(pace.overrun(member, seconds, trace), last=True)


def _after_death(copy: Copy) -> Setback:
    ending, trace = copy.examine(alive=False)
    # The C library blocks every signal while it starts a process, so the copy could not say so itself.
    cause = Refusal(Reason.PROCESS) if ending == "SIGSYS" else Crash(ending)
    return Setback(failures.fail(copy.page.member(), cause, trace))
