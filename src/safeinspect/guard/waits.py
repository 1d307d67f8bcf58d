"""A look's time, and the waits that would outlast it.

A wait is made here first, with a time limit. If the lock comes free, the look's own call then takes it.
"""

from __future__ import annotations

import _thread
import sys
import types
from collections.abc import Callable
from typing import Any

from safeinspect import static
from safeinspect.base.causes import Reason, Refusal
from safeinspect.base.clock import monotonic
from safeinspect.base.native import unpatched
from safeinspect.static import blame

_allocate_lock = unpatched("_thread", "allocate_lock")
_Lock = type(_allocate_lock())
_thread_id = unpatched("_thread", "get_ident")

LOCK_TYPES = static.ids_of(_Lock, _thread.RLock)
TAKING = frozenset({"acquire", "acquire_lock", "__enter__"})
RELEASING = frozenset({"release", "release_lock", "__exit__"})
RESETTING = frozenset({"_release_save", "_acquire_restore", "_at_fork_reinit"})

COMMITTED_TIME = 20  # how much longer than the time limit a committed look may take
_HOOKED_SHARE = 0.25  # of the time limit; an endless recursion shows itself by then
_UNDOABLE_SECONDS = 0.25  # a running thread mostly lets go of a lock by then, and a click can wait longer
_DESERTED_SECONDS = 1.0  # with no thread running for this long, none is going to
_POLL_SECONDS = 0.02
_NATIVE = static.ids_of(types.BuiltinFunctionType, types.MethodDescriptorType, type(_thread.RLock().acquire))
_WAITING_MODULES = ("threading", "queue", "socket", "selectors")


class Clock:
    """`deadline` is when the hooks have to act: by stopping the look, or, if it is committed, by standing aside."""

    def __init__(self, seconds: float, committed_seconds: float) -> None:
        now = monotonic()
        self.deadline = now + seconds
        self.committed = False
        self._hooked_seconds = seconds * _HOOKED_SHARE
        self._end_if_committed = now + max(seconds, committed_seconds)

    def commit(self) -> None:
        self.committed = True
        self.deadline = min(self.deadline, monotonic() + self._hooked_seconds)

    def credit(self, seconds: float) -> None:
        self.deadline += seconds
        self._end_if_committed += seconds

    def seconds_left(self) -> float:
        return max((self._end_if_committed if self.committed else self.deadline) - monotonic(), 0)


def before(function: Any, arguments: list[Any], keywords: dict[str, Any], clock: Clock) -> Refusal | None:
    """Why the call is not to be made, if it would wait for longer than the look may."""
    if id(type(function)) not in _NATIVE:
        return None
    name = function.__name__
    if name == "sleep" and function.__module__ == "time":
        outlasts = arguments and type(arguments[0]) in (int, float) and arguments[0] >= clock.seconds_left()
        return Refusal(Reason.SLEEP) if outlasts else None
    if name not in TAKING:
        return None
    lock, *options = arguments if type(function) is types.MethodDescriptorType else (function.__self__, *arguments)
    if id(type(lock)) not in LOCK_TYPES:
        return None
    given = dict(zip(("blocking", "timeout"), options), **keywords)
    timeout = given.get("timeout", -1)
    if given.get("blocking", True) in (False, 0) or (type(timeout) in (int, float) and 0 <= timeout <= _longest(clock)):
        return None
    return None if until(lambda seconds: _is_free_within(lock, seconds), clock) else Refusal(Reason.LOCK)


def until(is_ready: Callable[[float], bool], clock: Clock) -> bool:
    """`is_ready` may wait for the seconds that it is given. False if the look cannot wait for it."""
    now = monotonic()
    end, seen_running = now + _longest(clock), now
    seconds = 0.0
    while not is_ready(seconds):
        now, seconds = monotonic(), _POLL_SECONDS
        if _is_another_thread_running():
            seen_running = now
        if now >= end or now - seen_running >= (_DESERTED_SECONDS if clock.committed else 2 * _POLL_SECONDS):
            return False
    return True


def pause(seconds: float) -> None:
    """Sleep, whatever the program has done to `time.sleep`."""
    lock = _allocate_lock()
    lock.acquire()
    lock.acquire(True, seconds)


def _longest(clock: Clock) -> float:
    return clock.seconds_left() if clock.committed else min(clock.seconds_left(), _UNDOABLE_SECONDS)


def _is_free_within(lock: Any, seconds: float) -> bool:
    if not lock.acquire(True, seconds):
        return False
    lock.release()
    return True


def _is_another_thread_running() -> bool:
    """A paused thread waits in the debugger's code, as the debugger's own threads do."""
    this_thread = _thread_id()
    for thread, top in sys._current_frames().items():
        frame: types.FrameType | None = top
        while frame is not None and frame.f_back and frame.f_globals.get("__name__") in _WAITING_MODULES:
            frame = frame.f_back
        if thread != this_thread and frame is not None and not blame.is_tool_file(frame.f_code.co_filename):
            return True
    return False
