"""Watching committed looks from another thread, so that they can run with no hooks to slow them down.

Time never ends a committed look. The watchdog reports one that is slow, and ends one that is using up the machine's
memory, where the stock debugger would be lost too.

Neither `threading` nor a debugger knows of its thread, which waits in built-ins so that it has no frame meanwhile.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
from collections.abc import Callable
from functools import partial
from itertools import chain, repeat, starmap, takewhile
from operator import not_
from typing import Any

from safeinspect.base.clock import monotonic
from safeinspect.base.native import system_library, unpatched
from safeinspect.cpython.threads import raise_in, start_unseen_thread

_TICK_SECONDS = 0.05
_SECONDS_TO_END = 1.0
_allocate_lock, _thread_id = unpatched("_thread", "allocate_lock"), unpatched("_thread", "get_ident")

# How much memory the process has taken, and how much the machine has. Asking keeps the GIL, and opens no file.
if sys.platform == "win32":
    _system = system_library()
    _THIS_PROCESS = ctypes.c_void_p(-1)
    _PEAK_COMMITTED = 8  # `PeakPagefileUsage`, the last word of PROCESS_MEMORY_COUNTERS

    def peak_megabytes() -> int:
        counters = (ctypes.c_size_t * (_PEAK_COMMITTED + 1))()
        _system.K32GetProcessMemoryInfo(_THIS_PROCESS, counters, ctypes.sizeof(counters))
        return int(counters[_PEAK_COMMITTED]) >> 20

    def machine_megabytes() -> int:
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX, which starts with its own size
        _system.GlobalMemoryStatusEx(status)
        return int(status[1]) >> 20

else:
    from safeinspect.base.standard import resource

    def peak_megabytes() -> int:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)

    def machine_megabytes() -> int:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20


class Watch:
    """One look on the calling thread. `error` is raised in it if the process's peak passes `most_megabytes`."""

    def __init__(
        self, slow_time: float, on_slow: Callable[[], object] | None, most_megabytes: int, error: type[BaseException]
    ) -> None:
        self._slow_time, self._on_slow, self._most_megabytes = slow_time, on_slow, most_megabytes
        self._targets = [(_thread_id(), id(error))]
        self._results: list[object] = []

    @property
    def has_fired(self) -> bool:
        return bool(self._results)

    def check(self) -> None:
        """On the watchdog's thread."""
        if self._targets and not self._results and peak_megabytes() > self._most_megabytes:
            # One native call reads the target and raises in it, so `end` comes wholly before or after.
            self._results.extend(starmap(raise_in, self._targets))
        if self._targets:
            self.report_if_slow()

    def report_if_slow(self) -> None:
        if monotonic() > self._slow_time:
            on_slow, self._on_slow = self._on_slow, None
            if on_slow is not None:
                on_slow()

    def end(self) -> None:
        """The exception may still arrive during this call, but not once a call has returned."""
        self._targets.clear()
        # Entering a function delivers an exception that is pending. Withdrawing it instead would leave a flag set in
        # Python 3.11, on which any traced code then loops for ever.
        _deliver()


def _deliver() -> None:
    pass


class Watchdog:
    """The thread starts with the first look that it is given, and serves the later ones too."""

    def __init__(self) -> None:
        self._watches: list[Watch] = []
        self._dismissed: Any = None  # a lock, while there is a thread
        self._ended: Any = None  # another, which the thread releases as its last step

    def dismiss(self) -> None:
        """Wait for the thread. If it first ran while the program was exiting, Python would abort."""
        self._watches.clear()
        dismissed, self._dismissed = self._dismissed, None
        if dismissed is not None:
            dismissed.release()
            self._ended.acquire(True, _SECONDS_TO_END)

    def take(self, watch: Watch) -> None:
        """If no thread can be started, the look goes unwatched, as in the stock debugger."""
        self._watches[:] = [watch]
        if self._dismissed is None:
            dismissed, self._ended = _allocate_lock(), _allocate_lock()
            dismissed.acquire()
            self._ended.acquire()
            ticks = takewhile(not_, map(dismissed.acquire, repeat(True), repeat(_TICK_SECONDS)))
            steps = chain(map(partial(_check, self._watches), ticks), starmap(self._ended.release, [()]))
            self._dismissed = dismissed if start_unseen_thread(steps) else None


def _check(watches: list[Watch], tick: object) -> None:
    for watch in watches[:]:
        with contextlib.suppress(Exception):
            watch.check()
