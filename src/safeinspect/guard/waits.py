"""The calls that sleep or take a lock, and whether such a wait can end.

A hook cannot interrupt a thread that is blocked in native code, so a look that waited for a lock which a paused thread
holds would hang the debugger. The guard therefore does the wait itself first, in short turns that it can give up. If
the lock comes free, the guard lets go of it again, and the look's own call then takes it.
"""

from __future__ import annotations

import _thread
import sys
import types
from collections.abc import Callable
from typing import Any, NamedTuple

from safeinspect import static
from safeinspect.base.clock import monotonic
from safeinspect.base.native import unpatched
from safeinspect.guard import threads

_allocate_lock = unpatched("_thread", "allocate_lock")
_Lock = type(_allocate_lock())

LOCK_TYPES = static.ids_of(_Lock, _thread.RLock)
TAKING = frozenset({"acquire", "acquire_lock", "__enter__"})
RELEASING = frozenset({"release", "release_lock", "__exit__"})
RESETTING = frozenset({"_release_save", "_acquire_restore", "_at_fork_reinit"})

SHORT_SECONDS = 0.25  # a running thread mostly lets go of a lock by then, and a click can wait longer
_DESERTED_SECONDS = 2.0  # with no thread running for this long, none is going to
_POLL_SECONDS = 0.02
_NATIVE = static.ids_of(types.BuiltinFunctionType, types.MethodDescriptorType, type(_thread.RLock().acquire))

IsReady = Callable[[float], bool]  # it may wait for the seconds that it is given


class Wait(NamedTuple):
    lock: Any  # None for a sleep
    seconds: float | None  # None if it has no end of its own

    def is_over(self, seconds: float) -> bool:
        """Whether the lock comes free within this time."""
        if not (self.lock.acquire(True, seconds) if seconds else self.lock.acquire(False)):
            return False
        self.lock.release()
        return True


def may_wait(function: Any) -> bool:
    """Whether this may be a native function that sleeps or takes a lock."""
    return id(type(function)) in _NATIVE and (function.__name__ in TAKING or function.__name__ == "sleep")


def wait_in(function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Wait | None:
    """The wait that such a call would begin, if it is a sleep or asks for a lock that is not free."""
    if function.__name__ == "sleep":
        is_known = function.__module__ == "time" and arguments and type(arguments[0]) in (int, float)
        return Wait(None, arguments[0]) if is_known else None
    lock, *options = arguments if type(function) is types.MethodDescriptorType else (function.__self__, *arguments)
    given = dict(zip(("blocking", "timeout"), options), **keywords)
    if id(type(lock)) not in LOCK_TYPES or given.get("blocking", True) in (False, 0):
        return None
    timeout = given.get("timeout", -1)
    wait = Wait(lock, timeout if type(timeout) in (int, float) and timeout >= 0 else None)
    return None if wait.is_over(0) else wait


def briefly(is_ready: IsReady, seconds: float = SHORT_SECONDS) -> bool:
    """Wait for as long as a look can that may still be refused. False if that was not enough."""
    return _until(is_ready, monotonic() + min(seconds, SHORT_SECONDS), 0, 2 * _POLL_SECONDS)


def while_there_is_hope(is_ready: IsReady, release_time: float) -> bool:
    """Wait as the stock debugger would, which releases the paused threads at that time. False if it would never end."""
    return _until(is_ready, sys.float_info.max, release_time, _DESERTED_SECONDS)


def pause(seconds: float) -> None:
    """Sleep, whatever the program has done to `time.sleep`."""
    lock = _allocate_lock()
    lock.acquire()
    lock.acquire(True, seconds)


def _until(is_ready: IsReady, end: float, release_time: float, deserted_seconds: float) -> bool:
    last_hope, seconds = max(monotonic(), release_time), 0.0
    while not is_ready(seconds):
        now, seconds = monotonic(), _POLL_SECONDS
        if threads.is_any_at_work():
            last_hope = max(last_hope, now)
        if now >= end or now - last_hope >= deserted_seconds:
            return False
    return True
