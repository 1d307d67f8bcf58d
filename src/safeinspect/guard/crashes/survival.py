"""Surviving a native crash in the live process: the guard's door to that.

    with Attempt("Model.name"):     # raises Stopped, with a Crash as its cause, where the process would have died
        model.name

A thread is *armed* while our fault handlers are in place and know of it. That takes some thirty system calls, so a
request puts a `hold` round its looks: the first arms the thread, and it stays so until the hold ends. Afterwards the
program's handlers, signal stack and timers are as they were.

`rescue.py` gets a thread out of a crash, `systems/` has what differs between systems, and `verdict.py` says whether all
that has been seen to work on this interpreter. Where it cannot be done an `Attempt` does nothing, and a crash is only
recorded.
"""

from __future__ import annotations

import _thread
import sys
import types
from collections.abc import Callable
from functools import partial
from os import getpid

from safeinspect.base import tools, wording
from safeinspect.base.causes import Crash
from safeinspect.base.native import unpatched
from safeinspect.cpython import Capability, Missing, native_calls, threads
from safeinspect.guard.crashes import verdict
from safeinspect.guard.crashes.rescue import Rescue
from safeinspect.guard.crashes.systems.common import Station, Steps, System
from safeinspect.guard.recursion import Abort, Stopped
from safeinspect.guard.stack import SMALLEST_WITH_A_RESERVE, stack_bounds, stack_left
from safeinspect.static import blame

# These are imported now because a paused thread may hold the import lock later.
if sys.platform == "win32":
    from safeinspect.guard.crashes.systems.windows import Windows as _ThisSystem
elif sys.platform == "darwin":
    from safeinspect.guard.crashes.systems.macos import MacOS as _ThisSystem
elif sys.platform == "linux":
    from safeinspect.guard.crashes.systems.linux import Linux as _ThisSystem

_thread_id = unpatched("_thread", "get_ident")


def _set_up() -> System:
    if sys.platform not in ("win32", "darwin", "linux"):
        raise Missing(f"it has not been written for {sys.platform}")
    try:
        return _ThisSystem()
    except OSError as error:
        raise Missing(f"its handlers could not be made ({error})") from None


HANDLERS = Capability("survive a native crash in guard mode", _set_up, native_calls.INTERFACE)


class _Process:
    """Fault handlers are the whole process's, and stay for as long as any thread is armed."""

    def __init__(self) -> None:
        self.is_off = False
        self.is_trusted: bool | None = None  # None until a verdict has been read or reached
        self.has_read_verdict = self.has_told_user = False
        self.armed_threads = 0
        self.undo: Steps = []
        self.spare: list[tuple[Station, Rescue]] = []
        self._locks: dict[int, _thread.RLock] = {}

    @property
    def lock(self) -> _thread.RLock:
        """A forked child gets a new one, since the thread that held the old one may be gone."""
        return self._locks.setdefault(getpid(), _thread.RLock())

    def usable_system(self) -> System | None:
        if self.is_off or not HANDLERS:
            return None
        system = HANDLERS.require()
        if not self.has_read_verdict:
            known = verdict.remembered()
            self.is_trusted = known.has_passed if known else None if system.may_run_code() else False
            self.has_read_verdict = True
        return None if self.is_trusted is False else system

    def release(self) -> None:
        with self.lock:
            self.armed_threads -= 1
            if not self.armed_threads:
                run_all(self.undo)


class _Thread:
    def __init__(self) -> None:
        self.holds = 0
        self.has_looked = False  # since it last let go
        self.attempts: list[Attempt] = []
        self.undo: Steps = []
        self.station: Station | None = None
        self.rescue: Rescue | None = None
        self.unclaimed: Crash | None = None  # one that came between two attempts


_process = _Process()
_locals = unpatched("_thread", "_local")()


def _this_thread() -> _Thread:
    thread: _Thread | None = getattr(_locals, "thread", None)
    if thread is None:
        thread = _locals.thread = _Thread()
    return thread


class hold:
    """A `with` block in which the calling thread, once armed, stays so.

    A finaliser that crashes between two looks is then survived too.
    """

    __slots__ = ("_thread",)

    def __enter__(self) -> None:
        self._thread = _this_thread()
        self._thread.holds += 1

    def __exit__(self, *exception: object) -> None:
        thread = self._thread
        thread.holds -= 1
        if not thread.holds:
            thread.station = thread.rescue = None
            run_all(thread.undo)
            if thread.unclaimed is not None:
                crash, thread.unclaimed = thread.unclaimed, None
                _tell_user(crash, "a finaliser")


class Attempt(hold):
    """A `with` block that raises Stopped if native code has crashed in it, whatever its own code made of that.

    `label` names the member. The crashed call raises `error`, by default one that `except Exception` does not hide.
    """

    __slots__ = ("_base", "_depths", "_error", "_label", "_stopped")

    def __init__(self, label: str, error: type[BaseException] = Abort) -> None:
        self._label, self._error = label, error
        self._stopped: Stopped | None = None

    def __enter__(self) -> None:
        self._base: types.FrameType | None = sys._getframe(1)
        self._depths = threads.depths()
        super().__enter__()
        self._thread.attempts.append(self)
        try:
            arm()
        except BaseException:
            self.__exit__(None, None)
            raise
        if self._thread.rescue is not None:
            self._thread.rescue.is_wanted = self._thread.has_looked = True

    def __exit__(self, *exception: object) -> None:
        self._thread.attempts.remove(self)
        self._base = None
        if self._stopped is not None:
            threads.restore_depths(self._depths)  # The discarded frames may have counted themselves in.
            if self._thread.station is not None:
                self._thread.station.mend()
        super().__exit__()
        if self._stopped is not None:
            assert isinstance(self._stopped.cause, Crash)
            _tell_user(self._stopped.cause, self._label)
            # In no variable, which with the traceback would make a cycle that holds the program's objects.
            raise self._take_stop() from None

    def _take_stop(self) -> Stopped:
        stopped, self._stopped = self._stopped, None
        assert stopped is not None
        return stopped

    def note(self, crash: Crash) -> BaseException:
        """Inside the fault handler. Gives the exception for the crashed call."""
        calls = blame.calls_in_stack(sys._getframe(1), self._base)
        calls = [call for call in calls if not blame.is_own_file(call.frame.f_code.co_filename)]
        stopped = Stopped(crash, calls, self._label)
        self._stopped = self._stopped or stopped
        return self._error(str(stopped.placeholder))


class letting_go(hold):
    """A `with` block in which the values that looks have made are dropped, and their finalisers may crash."""

    def __enter__(self) -> None:
        super().__enter__()
        if self._thread.has_looked:
            with Attempt("a finaliser"):
                pass  # The thread now stays armed for as long as this hold lasts.
            self._thread.has_looked = False


def mend() -> None:
    """Get ready for another stack overflow, in code that has caught one and goes on within the same Attempt."""
    thread = _this_thread()
    has_crashed = thread.attempts and thread.attempts[-1]._stopped is not None
    if has_crashed and thread.station is not None and (stack_left() or 0) > SMALLEST_WITH_A_RESERVE // 2:
        thread.station.mend()


def arm() -> System | None:
    """Arm the calling thread, if it can be, until its hold ends. Outside an Attempt a crash is still fatal."""
    thread = _this_thread()
    if thread.station is None:
        try:
            _arm(thread)
        except BaseException as error:
            run_all(thread.undo)
            if not isinstance(error, Exception) or blame.came_from_signal(error):
                raise
    return None if thread.station is None else thread.station.system


def _arm(thread: _Thread) -> None:
    with _process.lock:  # Also so that two threads do not each set up a system.
        system, stack = _process.usable_system(), stack_bounds()
        if system is None or stack is None:
            return
        if not _process.spare:
            station = system.new_station()
            _process.spare.append((station, Rescue(station, _make_error)))
        station, rescue = _process.spare.pop()
        rescue.is_wanted = False
        thread.undo += [partial(_process.spare.append, (station, rescue)), _process.release]
        _process.armed_threads += 1
        if _process.armed_threads == 1:
            system.take_faults(_process.undo)
    station.arm(_thread_id(), threads.thread_state(), stack, thread.undo)
    thread.station, thread.rescue = station, rescue


def _make_error(name: str) -> BaseException | None:
    if _process.is_trusted is None:
        _process.is_trusted = verdict.reach(HANDLERS.require()).has_passed
    if not _process.is_trusted:
        return None
    thread, crash = _this_thread(), Crash(name)
    if thread.attempts:
        return thread.attempts[-1].note(crash)
    thread.unclaimed = crash
    return Abort(name)


def _tell_user(crash: Crash, label: str) -> None:
    if not _process.has_told_user:
        _process.has_told_user = True
        tools.tell_user(wording.survived(crash, label))


def run_all(steps: list[Callable[[], object]]) -> None:
    """Take these steps of an undo, last first. One that fails must not cost the others theirs."""
    while steps:
        try:  # noqa: SIM105 (suppress needs frames, and there may be none to spare)
            steps.pop()()
        except Exception:
            pass


def switch_off() -> None:
    """For a copy of the process, which is there to die."""
    _process.is_off = True


def trust_without_a_verdict() -> None:
    """For the process that is to reach one."""
    _process.is_trusted = _process.has_read_verdict = True


def why_not() -> str | None:
    """For `doctor`: why a crash would not be survived, by a new trial; None if it would."""
    return HANDLERS.reason or verdict.reach(HANDLERS.require()).reason
