"""The copy's side: answer jobs until something goes wrong, and then say what."""

from __future__ import annotations

import posix
import signal
import sys
import types
from collections.abc import Callable
from typing import NoReturn, TypeVar

from safeinspect.base import tools
from safeinspect.base.causes import Cause, Reason, Refusal
from safeinspect.base.clock import monotonic
from safeinspect.guard import runner
from safeinspect.guard.depth import Budget
from safeinspect.guard.recursion import Abort, Stopped
from safeinspect.jobs import failures
from safeinspect.jobs.evaluator import Evaluator
from safeinspect.jobs.failures import Blocked
from safeinspect.jobs.gates import Gate, blocked_by_guard
from safeinspect.jobs.outcomes import Stale
from safeinspect.jobs.records import Failure, Job, Member, Purpose
from safeinspect.jobs.timing import Pace
from safeinspect.snapshot import channel, containment, fork_safety, overflow
from safeinspect.snapshot.channel import Reply, StatusPage
from safeinspect.snapshot.descriptors import Descriptors
from safeinspect.snapshot.impersonation import Impersonation
from safeinspect.snapshot.libc import libc
from safeinspect.snapshot.linux import proc
from safeinspect.static import blame

T = TypeVar("T")

_DEEP = 30  # calls; an overflow that is noticed this far down may be about to be retried
_NOBODY = Member.labelled("the copy")


class Worker(Gate):
    """The gate of a copy: it lets everything through, having first written down what is about to run."""

    def __init__(self, evaluator: Evaluator, trace: int, page: StatusPage) -> None:
        self._evaluator = evaluator
        self._connection = -1
        self._trace = trace
        self._page = page
        self._impersonation = Impersonation()
        self._program_pid = posix.getpid()
        self._contained = False
        self._pace = Pace(0, 0, 0)
        self._member = _NOBODY
        self._base: types.FrameType | None = None
        self._overflow: RecursionError | None = None
        self._tripped = False

    def main(self, connection: int) -> NoReturn:
        """Runs in the copy, and never returns into the program's code."""
        self._connection = connection
        try:
            try:
                self._set_up()
            except Exception as error:
                self._send(Reply(f"the copy could not be set up ({type(error).__name__}: {error})", last=True))
            self._send(Reply(""))
            self._serve()
        finally:
            posix._exit(0)

    def _set_up(self) -> None:
        sys.setprofile(None)
        tools.real_settrace()(None)
        containment.detach(self._program_pid, self._trace)
        self._evaluator.formatter.prepare_copy()
        descriptors = Descriptors(keep=(self._connection, self._trace))
        mappings = proc.read("self/maps")
        fork_safety.run_openmp_serially(mappings)
        fork_safety.set_tripwires(self._trip)
        self._contained = containment.contain(descriptors, mappings, self._page.address, self._program_pid, self._stop)
        self._impersonation.begin(descriptors, self._stop)
        overflow.listen(self._on_overflow)
        Budget(runner.LOOK_DEPTH).fit(monitored=False)
        self._evaluator.move_into_copy(self)

    def _serve(self) -> None:
        buffer = bytearray()
        while True:
            while (request := channel.unpack(buffer)) is None:
                received = posix.read(self._connection, 1 << 16)
                if not received:
                    return
                buffer += received
            jobs, self._pace = request
            for job in jobs:
                self._send(self._answer(job))

    def _answer(self, job: Job) -> Reply:
        known = len(sys.modules)
        try:
            result = self._evaluator.answer(job)
        except Stale:
            return Reply(last=True, stale=True)
        return Reply(result, imported=tuple(sys.modules)[known:] if len(sys.modules) > known else ())

    def _send(self, reply: Reply) -> None:
        channel.write(self._connection, reply)
        if reply.last:
            self._page.end()
            posix._exit(0)

    def run(self, member: Member, owner: object, function: Callable[[], T], overlay: object) -> T:
        seconds = self._pace.seconds_for(member)
        if not seconds:
            raise Blocked(failures.not_reached(member))
        self._member, self._base, self._overflow, self._tripped = member, sys._getframe(), None, False
        started = monotonic()
        self._page.begin(member, started + seconds, seconds)
        try:
            if reason := fork_safety.objection_to(member):
                raise Blocked(failures.fail(member, Refusal(reason)))
            if fork_safety.is_bound_to_the_process(owner):
                raise Blocked(self._needs_process(member))
            return function() if self._contained else self._run_uncontained(member, function, seconds)
        except RecursionError as error:
            self._overflow = self._overflow or error
            raise
        finally:
            self._page.end()
            if member.extended:
                self._pace = self._pace._replace(deadline=self._pace.deadline + monotonic() - started)
            # Whatever the code made of these, its result is not to be believed.
            if self._tripped:
                raise Blocked(self._on_gpu(member))
            if self._overflow is not None:
                raise Blocked(self._recursion(blame.calls_in_traceback(self._overflow)))

    def _run_uncontained(self, member: Member, function: Callable[[], T], seconds: float) -> T:
        """With no kernel filter, the guard refuses what it can see. The alarm ends a hang that outlives the program."""
        libc.signal(signal.SIGALRM, None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
        signal.alarm(int(seconds) + 5)
        try:
            return runner.run(function, member.label, seconds=seconds + 1, disposable=True)
        except Stopped as stopped:
            raise blocked_by_guard(member, stopped) from None
        finally:
            signal.alarm(0)

    def run_live(self, member: Member, function: Callable[[], T]) -> T:
        raise Blocked(self._needs_process(member))

    def _needs_process(self, member: Member) -> Failure:
        return failures.fail(member, Refusal(Reason.NOT_IN_A_COPY))._replace(needs_process=True)

    def _on_gpu(self, member: Member) -> Failure:
        """Text is made again in the program. Some other object's getter waits for a click."""
        return failures.fail(member, Refusal(Reason.GPU))._replace(needs_process=member.purpose is Purpose.TEXT)

    def _trip(self) -> NoReturn:
        self._tripped = True
        raise Abort

    def _recursion(self, calls: list[blame.Call]) -> Failure:
        return failures.fail(self._member, blame.recursion(calls, self._member.label), blame.sites(calls))

    def _on_overflow(self, error: RecursionError | None) -> None:
        calls = blame.calls_in_stack(sys._getframe(2), self._base)
        if error is None or len(calls) > _DEEP:
            self._send(Reply(self._recursion(calls), last=True))
        self._overflow = self._overflow or error

    def _stop(self, cause: Cause) -> NoReturn:
        """End here and now, so that no library can catch the failure and make something else of it."""
        trace = blame.sites(blame.calls_in_stack(sys._getframe(1), self._base))
        failure = failures.fail(self._member, cause, trace)
        if failure.is_refused_for(Reason.GPU):
            failure = self._on_gpu(self._member)
        self._send(Reply(failure, last=True))
        posix._exit(0)
