"""The copy's side: answer jobs until something goes wrong, and then say what."""

from __future__ import annotations

import _signal
import _socket
import _thread
import errno
import gc
import os
import posix
import signal
import sys
import types
from collections import deque
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from safeinspect import failures
from safeinspect.base.causes import Cause, Gap, Reason, Refusal
from safeinspect.base.clock import monotonic
from safeinspect.cpython import copies
from safeinspect.failures import UNKNOWN_MEMBER, Blocked, Failure, Member, Patience
from safeinspect.guard import depth, runner
from safeinspect.guard.recursion import Abort, Stopped
from safeinspect.snapshot import channel, contention
from safeinspect.snapshot.channel import Courier, Reply, StatusPage
from safeinspect.snapshot.errors import NEEDS_A_FRESH_COPY
from safeinspect.snapshot.inside import connections, containment, pools, tripwires
from safeinspect.snapshot.inside.impersonation import Impersonation
from safeinspect.snapshot.libc import libc
from safeinspect.snapshot.platform import Platform
from safeinspect.static import blame
from safeinspect.timing import Pace

T = TypeVar("T")

_DEEP = 30  # calls; an overflow that is noticed this far down may be about to be retried
_SECONDS_IF_SPOILED = 0.02
# A look that is refused for one of these is healthy, and is made again under the guard.
_ONLY_IN_THE_PROGRAM = (Reason.GPU, Reason.UNFORKED_MEMORY, Reason.HANDLED_FAULT, Reason.WATCHED_FILE)


class Worker:
    """The gate of a copy: it lets everything through, having first written down what is about to run."""

    runs_code = is_copy = True
    wants_proofs = is_open = is_click = False

    def __init__(self, courier: Courier, platform: Platform, trace: int, page: StatusPage, *, may_spoil: bool) -> None:
        self._courier = courier
        self._platform = platform
        self._connection = -1
        self._trace = trace
        self._page = page
        self._impersonation = Impersonation()
        self._collects = gc.isenabled()
        self._pace = Pace(0, 0, 0)
        self._member = UNKNOWN_MEMBER
        self._base: types.FrameType | None = None
        self._overflow: RecursionError | None = None
        self._tripped = self._needs_monitor = False
        self._thread = _thread.get_ident()
        self._is_fresh = True
        self._received = bytearray()
        self._offsets: dict[int, int] = {}  # of the open files, as they were before the first branch
        self._jobs: deque[Any] = deque()
        self._may_spoil = may_spoil
        self._spoiled_by: tuple[Cause, list[blame.Site]] | None = None  # a refusal, and the calls that led to it
        self._last_refusal: tuple[Any, ...] = ()  # of one that held no lock: its cause, member, calls and reply
        self._sending = _thread.RLock()  # a thread that a getter has started may end the copy at any time

    def main(self, socket: _socket.socket) -> NoReturn:
        """Runs in the copy, and never returns into the program's code."""
        self._socket, self._connection = socket, socket.fileno()
        try:
            try:
                self._set_up()
            except Exception as error:
                self._send(Reply(f"the copy could not be set up ({type(error).__name__}: {error})", last=True))
            self._send(Reply(self._platform.gaps))
            self._serve()
        finally:
            posix._exit(0)

    def _set_up(self) -> None:
        descriptors = self._descriptors = self._platform.cut_descriptors(keep=(self._connection, self._trace))
        self._platform.note_fault_handlers()
        containment.die_quietly(self._trace)
        pools.make_serial(self._platform.libraries())
        self._platform.contain(descriptors, self._page.address, containment.Exits(self._stop, self._retry))
        containment.refuse_audited_effects(self._stop)
        # What follows lets go of objects, which may have finalisers.
        self._courier.prepare()
        tripwires.lay(self._trip)
        tripwires.refuse_server_queries(lambda: self._stop(Refusal(Reason.DATABASE)))
        tripwires.refuse_at_errors(lambda reason: self._stop(Refusal(reason)))
        connections.watch(lambda: self._retry(Refusal(Reason.DATABASE)), contention.program_has_other_threads)
        self._impersonation.begin(descriptors, self._stop)
        if self._collects:
            gc.enable()
        copies.listen_for_recursion_errors(self._on_overflow)
        self._needs_monitor = depth.limit_for_good(runner.MOST_LEVELS)
        self._courier.begin(self)

    def _serve(self) -> None:
        while True:
            while self._jobs:
                reply, self._is_fresh = self._answer(self._jobs.popleft()), False
                self._send(reply)
            while (request := channel.unpack(self._received)) is None:
                received, rights, *_ = self._socket.recvmsg(1 << 16, _socket.CMSG_LEN(channel.DESCRIPTOR.size))
                if not received:
                    return
                if rights:
                    self._branch(*channel.DESCRIPTOR.unpack(rights[0][2]))
                else:
                    self._received += received
            self._jobs, self._pace = deque(request[0]), request[1]

    def _branch(self, connection: int) -> None:
        """Fork. The branch goes on to serve the new connection, and this copy, its origin, waits as it is."""
        self._offsets = self._offsets or self._descriptors.offsets()
        blocked = _signal.pthread_sigmask(signal.SIG_BLOCK, [])
        if pid := self._platform.branch():
            posix.close(connection)
            channel.write(self._connection, pid)
            return
        _signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        posix.dup2(connection, self._connection)
        posix.close(connection)
        while self._offsets:  # It may become an origin itself, with others.
            posix.lseek(*self._offsets.popitem(), os.SEEK_SET)
        self._impersonation.keep_loop_running()
        if self._collects:
            gc.enable()
        self._is_fresh = True
        self._send(Reply(self._platform.gaps))

    def _answer(self, job: Any) -> Reply:
        known, self._member = len(sys.modules), UNKNOWN_MEMBER
        result = self._courier.answer(job)
        if result is NEEDS_A_FRESH_COPY:
            return Reply(last=True, stale=True)
        if refusal := self._platform.outdated():
            return Reply(failures.fail(self._member, refusal), last=True, stale=True)
        gc.freeze()  # or the finalisers of this job's garbage would run in another's time, and be blamed on it
        self._page.end()
        return Reply(result, imported=tuple(sys.modules)[known:] if len(sys.modules) > known else ())

    def _send(self, reply: Reply) -> None:
        with self._sending:
            if reply.last and not self._is_fresh and _thread.get_ident() != self._thread:
                reply = Reply(last=True, stale=True)  # an earlier job may have started that thread
            if self._spoiled_by:
                reply = Reply(last=True, stale=True)
            is_bare = type(reply.result) is tuple and not reply.imported
            channel.write(self._connection, reply.result if is_bare else reply)
            if reply.last:
                posix._exit(0)

    def run(self, member: Member, owner: object, function: Callable[[], T]) -> T:
        seconds = self._pace.seconds_for(member)
        if not seconds:
            raise Blocked(failures.not_reached(member))
        if self._spoiled_by:
            seconds = min(seconds, _SECONDS_IF_SPOILED)
        self._member, self._base, self._overflow, self._tripped = member, sys._getframe(), None, False
        started = monotonic()
        self._page.begin(member, started + seconds, seconds)
        try:
            if tripwires.is_bound_to_the_process(owner):
                raise Blocked(failures.needs_process(member, Refusal(Reason.NOT_IN_A_COPY)))
            if Gap.NATIVE_EFFECTS in self._platform.gaps:
                return self._run_uncontained(member, function, seconds)
            return runner.run_at_full_speed(function, member.label) if self._needs_monitor else function()
        except Stopped as stopped:
            raise Blocked(failures.stopped_by_guard(member, stopped)) from None
        except RecursionError as error:
            self._overflow = self._overflow or error
            raise
        except Exception as error:
            self._tripped = self._tripped or tripwires.may_have_caused(error)
            if type(error) is OSError and error.errno == errno.EFAULT:  # the kernel has met a fence
                raise Blocked(failures.fail(member, Refusal(Reason.NOT_IN_A_COPY))) from None
            raise
        finally:
            # The rest of the job stays this member's: letting go of what it made runs finalisers.
            self._page.allow(monotonic() + seconds, seconds)
            if member.patience is Patience.EXTENDED:
                self._pace = self._pace._replace(deadline=self._pace.deadline + monotonic() - started)
            if connections.have_written():
                self._stop(Refusal(Reason.DATABASE))  # or later looks would see its rows
            self._base = None  # The frame would keep its callers' variables, and so count as a holder of the value.
            # Whatever the code made of these, its result is not to be believed.
            if self._tripped:
                raise Blocked(failures.needs_process(member, Refusal(Reason.GPU)))
            if self._overflow is not None:
                raise Blocked(self._recursion(blame.calls_in_traceback(self._overflow)))

    def _run_uncontained(self, member: Member, function: Callable[[], T], seconds: float) -> T:
        """With no kernel filter, the guard refuses what it can see. The alarm ends a hang that outlives the program."""
        libc.signal(signal.SIGALRM, None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
        signal.alarm(int(seconds) + 5)
        try:
            return runner.run(function, member.label, seconds=seconds + 1, disposable=True)
        finally:
            signal.alarm(0)

    def run_live(self, member: Member, function: Callable[[], T]) -> T:
        raise Blocked(failures.needs_process(member, Refusal(Reason.RULE, "live")))

    def objects_to(self, value: object) -> bool:
        return False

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
        stack = blame.calls_in_stack(sys._getframe(1), self._base)
        trace = blame.sites(stack)
        if self._last_refusal[:3] == (cause, self._member, trace) and _thread.get_ident() == self._thread:
            self._go_on_spoiled(self._last_refusal[3])
        if isinstance(cause, Refusal) and cause.reason in _ONLY_IN_THE_PROGRAM:
            self._send(Reply(failures.needs_process(self._member, cause), last=True))
        failure = failures.fail(self._member, cause, trace)
        calls = [site for site in trace if not blame.is_tool_file(site.path)]
        is_own_effect = isinstance(cause, Refusal) and calls and _thread.get_ident() == self._thread
        # With no kernel filter it is the guard that contains a job, and the abandoned one has left it unusable.
        may_spoil = self._may_spoil and Gap.NATIVE_EFFECTS not in self._platform.gaps
        if may_spoil and is_own_effect and self._spoiled_by in (None, (cause, calls)):
            self._spoiled_by = cause, calls
            released = contention.release_locks_of(stack)
            packed_reply = channel.pack_repeated(Reply(failure, spoils=True, released=released))
            self._last_refusal = () if released else (cause, self._member, trace, packed_reply)
            self._go_on_spoiled(packed_reply)
        self._send(Reply(failure, last=True))
        posix._exit(0)

    def _go_on_spoiled(self, packed_reply: bytes) -> NoReturn:
        """Serve on top of the abandoned job, since a list's other elements are likely to be refused as well.

        What that job has half done could falsify any answer but one: the same refusal, by way of the same calls.
        """
        try:
            self._page.end()
            with self._sending:
                channel.write_packed(self._connection, packed_reply)
            depth.limit_for_good(runner.MOST_LEVELS)  # The abandoned calls are still on the stack.
            self._serve()
        finally:
            posix._exit(0)

    def _retry(self, cause: Cause) -> NoReturn:
        trace = blame.sites(blame.calls_in_stack(sys._getframe(1), self._base))
        self._send(Reply(failures.fail(self._member, cause, trace), last=True, stale=True))
        posix._exit(0)
