"""A thread's recursion counters, the GIL, and starting or interrupting a thread behind Python's back.

The counters and the GIL lie in private structures whose fields move from version to version. They are not taken from a
table, but found by searching for values that the self-test knows.
"""

from __future__ import annotations

import collections
import ctypes
import gc
import sys
import types
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain, compress, starmap
from operator import methodcaller

from safeinspect.base.native import unpatched
from safeinspect.cpython import Capability, Missing, expect, versions
from safeinspect.cpython.memory import OBJECTS, WORD, c_function, runtime_address

_INTS_SEARCHED = 24  # Every known version's thread state is longer than this.
_WORDS_SEARCHED = 2048 if versions.GIL_BELONGS_TO_AN_INTERPRETER else 72  # and so is what holds its GIL
_UNCOUNTED_LEVELS = 80
_call = methodcaller("__call__")
_thread_id = unpatched("_thread", "get_ident")

# The address of the calling thread's state, which also serves as a name for the thread.
thread_state: Callable[[], int] = c_function("PyThreadState_Get", ctypes.c_void_p)
# It takes a thread's id and the address of an exception class, which that thread then raises.
raise_in = c_function("PyThreadState_SetAsyncExc", ctypes.c_int, ctypes.c_ulong, ctypes.c_void_p)

_Body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_start_thread = c_function("PyThread_start_new_thread", ctypes.c_long, _Body, ctypes.c_void_p)
_enter_tracing = versions.HAS_MONITORING and c_function("PyThreadState_EnterTracing", None, ctypes.c_void_p)
_bodies: collections.deque[object] = collections.deque(maxlen=256)  # A body must outlast its thread.


def other_threads_tops() -> dict[int, types.FrameType]:
    """By a thread's id, its innermost frame.

    Python 3.11 makes those objects while it holds the lock of its list of threads, and making one can start a garbage
    collection. A finaliser or a callback that needs that lock, or lets in a thread that does, then hangs the process.
    So the collector is switched off, by built-ins alone, so that no other thread gets to see that.
    """
    afterwards: list[Callable[[], object]] = []
    note_if_enabled = partial(afterwards.extend, compress([gc.enable], map(_call, [gc.isenabled])))
    results = map(_call, chain([note_if_enabled, gc.disable, sys._current_frames], afterwards))
    try:
        tops: dict[int, types.FrameType] = list(results)[2]
    finally:
        collections.deque(results, 0)  # An audit hook may have raised.
    del tops[_thread_id()]  # It is this frame, which would hold itself.
    return tops


def start_unseen_thread(steps: Iterable[object]) -> bool:
    """Exhaust an iterator on a new thread, of which neither `threading` nor a debugger hears. False if none starts.

    It is started through the C API, which nothing patches. `sys.monitoring` reports on every thread, so this one first
    tells the interpreter that it is a tracer itself.
    """
    hiding = map(_enter_tracing, starmap(thread_state, [()])) if _enter_tracing else ()
    _bodies.append(body := _Body(partial(next, map(collections.deque, [chain(hiding, steps)], [0]))))
    return bool(_start_thread(body, None) != -1)


def _find_counters() -> tuple[int, bool, int | None]:
    """The offset of the Python counter, whether it counts up, and the offset of the C counter of 3.12 and 3.13."""
    fields = (ctypes.c_int * _INTS_SEARCHED).from_address(thread_state())

    def directly(levels: int) -> list[int]:
        return directly(levels - 1) if levels else fields[:]

    def through_c(levels: int) -> list[int]:
        return next(map(through_c, [levels - 1])) if levels else fields[:]

    base, one, three, native_base, native = directly(0), directly(1), directly(3), through_c(0), through_c(3)
    python = [i for i in range(len(base)) if (one[i] - base[i], three[i] - base[i]) in ((1, 3), (-1, -3))]
    natives = [i for i in range(len(base)) if three[i] == base[i] and 3 <= native_base[i] - native[i] <= 24]
    expect(len(python) == 1, "a thread's state")
    size = ctypes.sizeof(ctypes.c_int)
    return python[0] * size, one[python[0]] > base[python[0]], natives[0] * size if len(natives) == 1 else None


COUNTERS = Capability("give one thread a recursion limit of its own", _find_counters)


class _CountedFrames:
    """Stands in for a counter that cannot be reached. Writing to it moves no limit, but hooks can still follow it.

    It reads too high, so that a hook stops a recursion before the interpreter's own limit does.
    """

    def __init__(self) -> None:
        self._depth, self._shift, self._reads_until_count = 0, _UNCOUNTED_LEVELS, 0

    @property
    def value(self) -> int:
        if not self._reads_until_count:
            frame: types.FrameType | None = sys._getframe()
            self._depth = 0
            while frame is not None:
                frame, self._depth = frame.f_back, self._depth + 1
            self._reads_until_count = 1 + self._depth // 32
        # Counting at every call would take quadratic time, so each read in between is taken for one level more.
        self._reads_until_count, self._depth = self._reads_until_count - 1, self._depth + 1
        return self._depth + self._shift

    @value.setter
    def value(self, value: int) -> None:
        self._shift = value - self._depth


def recursion_counters() -> tuple[ctypes.c_int | _CountedFrames, bool, ctypes.c_int | None]:
    """For the calling thread: the counter of Python calls, whether that counts up, and any counter of calls in C.

    A counter that counts up holds the depth, and one that counts down holds the levels that are left.
    """
    try:
        python, counts_up, native = COUNTERS.require()
    except Missing:
        return _CountedFrames(), True, None
    state, at = thread_state(), ctypes.c_int.from_address
    return at(state + python), counts_up, None if native is None else at(state + native)


def depths() -> tuple[int, int]:
    """What the calling thread's counters read, for `restore_depths`."""
    python, counts_up, native = recursion_counters()
    return python.value if counts_up else python.value - sys.getrecursionlimit(), 0 if native is None else native.value


def restore_depths(earlier: tuple[int, int]) -> None:
    """Make the counters read as they did, for a caller that is as deep as the caller of `depths` was."""
    python, counts_up, native = recursion_counters()
    python.value = earlier[0] if counts_up else earlier[0] + sys.getrecursionlimit()
    if native is not None:
        native.value = earlier[1]


class Gil(ctypes.Structure):
    _fields_ = (
        ("interval", ctypes.c_ulong),  # the microseconds that a thread waits before it asks for its turn
        ("holder", ctypes.c_size_t),
        ("locked", ctypes.c_int),
        ("switches", ctypes.c_ulong),  # how often it has changed hands
    )


def _find_gil() -> Gil:
    """It is known by its first three fields: the switch interval, and that this thread holds it."""
    this_interpreter = c_function("PyInterpreterState_Get", ctypes.c_size_t)
    start = this_interpreter() if versions.GIL_BELONGS_TO_AN_INTERPRETER else runtime_address()
    thread = thread_state()
    for gil in map(Gil.from_address, range(start, start + WORD * _WORDS_SEARCHED, WORD)):
        if gil.holder == thread and (gil.locked, gil.interval) == (1, round(sys.getswitchinterval() * 1e6)):
            return gil
    raise Missing("the GIL was not found")


GIL = Capability("tell whether another thread has run", _find_gil, OBJECTS)

COUNTERS.reason  # noqa: B018 (Its test takes a few levels, which a program that stops at its limit does not have.)
