"""The copy's side: answer jobs until something goes wrong, and then say what."""

from __future__ import annotations

import posix
import signal
import sys
import types
from collections.abc import Callable
from typing import NoReturn, TypeVar

from safeinspect.base.clock import monotonic
from safeinspect.base.placeholder import NOT_EVALUATED, RECURSION
from safeinspect.guard import effects
from safeinspect.guard import runner as guard
from safeinspect.guard.depth import Budget
from safeinspect.jobs import failures
from safeinspect.jobs.evaluator import Evaluator
from safeinspect.jobs.failures import Blocked
from safeinspect.jobs.gates import Gate, blocked_by_guard
from safeinspect.jobs.reader import Stale
from safeinspect.jobs.records import TEXT, VALUE, Failure, Job, Member
from safeinspect.jobs.timing import Pace
from safeinspect.snapshot import channel, containment, fork_safety, overflow
from safeinspect.snapshot.channel import Reply, StatusPage
from safeinspect.snapshot.descriptors import GPU, Descriptors
from safeinspect.snapshot.impersonation import Disguise
from safeinspect.snapshot.libc import libc
from safeinspect.snapshot.linux import proc
from safeinspect.static import blame

T = TypeVar("T")

_DEEP = 30  # calls; an overflow that is noticed this far down may be about to be retried
_NOBODY = Member("", "", "the copy", "", VALUE)


class Worker(Gate):
    """The gate of a copy: it lets everything through, having first written down what is about to run."""

    def __init__(self, evaluator: Evaluator, connection: int, trace: int, page: StatusPage) -> None:
        self._evaluator = evaluator
        self._connection = connection
        self._trace = trace
        self._page = page
        self._disguise = Disguise()
        self._program_pid = posix.getpid()
        self._contained = False
        self._pace = Pace(0, 0, 0)
        self._member = _NOBODY
        self._base: types.FrameType | None = None
        self._overflow: RecursionError | None = None
        self._tripped = False

    def main(self) -> NoReturn:
        """Runs in the copy, and never returns into the program's code."""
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
        guard.Debugger.settrace(None)
        containment.detach(self._program_pid, self._trace)
        self._evaluator.formatter.prepare_copy()
        descriptors = Descriptors(keep=(self._connection, self._trace))
        mappings = proc.read("self/maps")
        fork_safety.run_openmp_serially(mappings)
        fork_safety.set_tripwires(self._trip)
        self._contained = containment.contain(descriptors, mappings, self._page.address, self._program_pid, self._stop)
        self._disguise.put_on(descriptors, self._stop)
        overflow.listen(self._on_overflow)
        Budget(guard.LOOK_DEPTH).fit(watched=False)
        self._evaluator.reader.gate = self
        self._evaluator.reader.in_copy = True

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
        data = memoryview(channel.pack(reply))
        while data:
            data = data[posix.write(self._connection, data) :]
        if reply.last:
            self._page.end()
            posix._exit(0)

    def run(self, member: Member, owner: object, function: Callable[[], T]) -> T:
        seconds = self._pace.seconds_for(member)
        if not seconds:
            raise Blocked(failures.not_reached(member))
        self._member, self._base, self._overflow, self._tripped = member, sys._getframe(), None, False
        started = monotonic()
        self._page.begin(member, started + seconds, seconds)
        try:
            if fork_safety.is_known_to_use_a_socket(member):
                raise Blocked(failures.fail(member, NOT_EVALUATED, effects.SOCKET))
            if fork_safety.is_bound_to_the_process(owner):
                raise Blocked(self._needs_process(member))
            return function() if self._contained else self._run_uncontained(member, function, seconds)
        except RecursionError as error:
            self._overflow = self._overflow or error
            raise
        finally:
            self._page.end()
            if member.patient:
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
            return guard.run(function, member.label, seconds=seconds + 1)
        except guard.Stopped as stopped:
            raise blocked_by_guard(member, stopped) from None
        finally:
            signal.alarm(0)

    def run_live(self, member: Member, function: Callable[[], T]) -> T:
        raise Blocked(self._needs_process(member))

    def _needs_process(self, member: Member) -> Failure:
        return failures.fail(member, NOT_EVALUATED, "does not work in a copy")._replace(needs_process=True)

    def _on_gpu(self, member: Member) -> Failure:
        """Text is made again in the program. Some other object's getter waits for a click."""
        return failures.fail(member, NOT_EVALUATED, GPU)._replace(needs_process=member.purpose == TEXT)

    def _trip(self) -> NoReturn:
        self._tripped = True
        raise guard.Abort

    def _recursion(self, calls: list[blame.Call]) -> Failure:
        placeholder = blame.recursion(calls, self._member.label)
        return failures.fail(self._member, RECURSION, placeholder.detail, blame.sites(calls))

    def _on_overflow(self, error: RecursionError | None) -> None:
        calls = blame.calls_in_stack(sys._getframe(2), self._base)
        if error is None or len(calls) > _DEEP:
            self._send(Reply(self._recursion(calls), last=True))
        self._overflow = self._overflow or error

    def _stop(self, kind: str, what: str) -> NoReturn:
        """End here and now, so that no library can catch the failure and make something else of it."""
        trace = blame.sites(blame.calls_in_stack(sys._getframe(1), self._base))
        failure = self._on_gpu(self._member) if what == GPU else failures.fail(self._member, kind, what, trace)
        self._send(Reply(failure, last=True))
        posix._exit(0)
