"""Locks that nothing in a copy would release: those that other threads held at the fork, and an abandoned job's.

In the program the first kind may come free, and the second kind was never taken.
"""

from __future__ import annotations

import _thread
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

from safeinspect import static
from safeinspect.base import tools
from safeinspect.base.clock import monotonic
from safeinspect.base.native import unpatched
from safeinspect.cpython import versions
from safeinspect.cpython.memory import WORD, body_of, peek
from safeinspect.cpython.threads import other_threads_tops
from safeinspect.snapshot.platform import Platform, Wait
from safeinspect.static import blame

_POLL_SECONDS = 0.0001
_LONGEST_WAIT = 0.1  # a lock that the copy made itself, as a Condition does, is not at that address in the program
_LOCKED, _HAS_PARKED = 1, 2  # the bits of a PyMutex
_sleep = unpatched("time", "sleep")


class Lock(NamedTuple):
    """A lock is at the same address in the program, where it can be watched without being touched."""

    address: int
    size: int
    is_free_at_zero: bool  # as a mutex is; a semaphore is free above it

    def wait_until_free(self, deadline: float) -> None:
        """It returns holding the GIL, so no Python thread takes the lock again before a fork that follows at once."""
        deadline = min(deadline, monotonic() + _LONGEST_WAIT)
        while any(peek(self.address, self.size)) == self.is_free_at_zero and monotonic() < deadline:
            _sleep(_POLL_SECONDS)


def lock_behind(platform: Platform, pid: int, wait: Wait) -> Lock:
    # A thread that waits for a PyMutex sleeps on a semaphore of its own, which follows the mutex's address.
    if versions.LOCKS_ARE_PYMUTEXES:
        mutex = int.from_bytes(platform.read_memory(pid, wait.address - WORD, WORD), sys.byteorder)
        if platform.read_memory(pid, mutex, 1) == bytes([_LOCKED | _HAS_PARKED]):
            return Lock(mutex, 1, is_free_at_zero=True)
    return Lock(wait.address, 4, is_free_at_zero=wait.expected != 0)


def release_locks_of(calls: Iterable[blame.Call]) -> tuple[tuple[int, bytes], ...]:
    """In a copy, release the locks among the variables of the program's calls, and among those variables' attributes.

    It gives the address and the earlier bytes of each, since only the program can tell whether the calls took them.
    """
    frames = [call.frame for call in calls if not blame.is_tool_file(call.frame.f_code.co_filename)]
    values = [value for frame in frames for value in static.variables_of(frame)]
    for owner in list(values):
        values += *dict.values(static.instance_dict(owner)), *static.namespace_of(type(owner)).values()
    held = {each: body_of(each) for each in values if type(each) is _thread.LockType and each.locked()}
    for lock in held:
        lock.release()
    return tuple(held.values())


def program_holds_any(released: Iterable[tuple[int, bytes]]) -> bool:
    return any(peek(address, len(body)) == body for address, body in released)


def hopeless_waits(platform: Platform, pid: int) -> list[Wait]:
    """A copy's threads, if each of them waits for something that only one of the program's threads could do."""
    threads = platform.waits(pid).values()
    waits = [wait for wait in threads if wait is not None]
    if len(waits) < len(threads):
        return []
    if any(wait.is_timed for wait in waits):
        # It would end by itself, but with a timeout that the program need not have had.
        return waits if len(waits) == 1 and program_has_other_threads() else []
    return waits


def program_has_other_threads() -> bool:
    return bool(set(_python_threads(of_tools=False)) - {_thread.get_native_id()})


def others_are_running(platform: Platform) -> bool:
    """Whether the program has another thread that can go on by itself. An idle pool's threads cannot."""
    left_out = _own_threads()
    return any(wait is None or wait.is_timed for thread, wait in platform.waits().items() if thread not in left_out)


def state_if_still(platform: Platform) -> object:
    """A record of the program's other threads, native ones too, that stays the same only as long as none of them runs.

    None if one is running now, or if that cannot be told. A signal handler could run on this very thread.
    """
    left_out = _own_threads()
    threads = platform.waits(skipped=left_out)
    others = {thread: wait for thread, wait in threads.items() if thread not in left_out}
    return others if threads and all(others.values()) and not blame.signal_handlers() else None


def activity(platform: Platform) -> object:
    """As `state_if_still`, but a thread may also sleep in any other call, or be paused by the debugger.

    Such a thread is likely to run soon, so a copy that is made in advance would mostly be wasted. Signal handlers are
    left to the caller.
    """
    threads, tops = _threads_by_ident(), other_threads_tops()
    held = (threads.get(ident) for ident, top in tops.items() if tools.holds_thread(ident, top))
    own, paused = _own_threads(), {static.read_stored(thread, "_native_id") for thread in held}
    progress = platform.progress(skipped=own | paused)
    # A paused thread stays in the record, since it may be resumed and end.
    others = {thread: thread in paused or times for thread, times in progress.items() if thread not in own}
    return others if progress and all(others.values()) else None


def _own_threads() -> set[Any]:
    """The native ids of this thread and of the debugger's."""
    return {_thread.get_native_id(), *_python_threads(of_tools=True), *tools.passing_threads}


def _threads_by_ident() -> dict[int, object]:
    return dict(getattr(sys.modules.get("threading"), "_active", {}))


def _python_threads(*, of_tools: bool) -> list[Any]:
    def is_a_tools(thread: object) -> bool:
        return any(static.module_of(base).startswith(tools.own_files()) for base in static.mro_of(type(thread)))

    threads = _threads_by_ident().values()
    return [static.read_stored(thread, "_native_id") for thread in threads if is_a_tools(thread) == of_tools]
