"""A recursion budget for one thread.

`sys.setrecursionlimit` moves the limit of every thread, so the counters in this thread's own state are shifted
instead, and shifted back. They are found by reading that state at known depths, not from a table of versions.
"""

from __future__ import annotations

import _thread
import ctypes
import sys
from collections.abc import Callable

from safeinspect.guard.stack import stack_left

USEFUL_DEPTH = 250  # what a look gets when the program stopped just under its limit
MARGIN = 40  # levels kept back, so that a check runs before the interpreter's own
_BYTES_PER_LEVEL = 768
_BYTES_PER_NATIVE_UNIT = 1024  # the repr of a SimpleNamespace takes about 800
_UNITS_PER_LEVEL = 3  # of the native counter, for a call of Python code from C
_NATIVE_MARGIN = 64
# From 3.14 the interpreter watches the stack itself, and our check must come first.
_RESERVED_BYTES = (80 if sys.version_info >= (3, 14) else 16) * 1024
_CAUTIOUS_LEVELS = 150  # when the stack's size cannot be had; fits 128 KiB
_FIELDS = 24
_MOST_OPEN_BUDGETS = 16

thread_state: Callable[[], int] = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThreadState_Get", ctypes.pythonapi))


def _find_counters() -> tuple[int, bool, int | None]:
    """The offset of the Python counter, whether it counts up, and the offset of the C counter of 3.12 and 3.13."""
    fields = (ctypes.c_int * _FIELDS).from_address(thread_state())

    def directly(levels: int) -> list[int]:
        return directly(levels - 1) if levels else fields[:]

    def through_c(levels: int) -> list[int]:
        return next(map(through_c, [levels - 1])) if levels else fields[:]

    base, one, three, native_base, native = directly(0), directly(1), directly(3), through_c(0), through_c(3)
    python = [i for i in range(_FIELDS) if (one[i] - base[i], three[i] - base[i]) in ((1, 3), (-1, -3))]
    natives = [i for i in range(_FIELDS) if three[i] == base[i] and 3 <= native_base[i] - native[i] <= 24]
    if len(python) != 1:
        raise RuntimeError("this interpreter's recursion counter was not found")
    size = ctypes.sizeof(ctypes.c_int)
    return python[0] * size, one[python[0]] > base[python[0]], natives[0] * size if len(natives) == 1 else None


_PYTHON_OFFSET, _COUNTS_UP, _NATIVE_OFFSET = _find_counters()


class _Thread(_thread._local):
    open_budgets = 0


_this_thread = _Thread()


class Budget:
    """The depth that the calling thread may still use. Leaving the `with` block puts its counters back."""

    __slots__ = ("_allowance", "_kept", "_limit", "_most", "_native", "_native_shift", "_shift", "_start", "counter")

    def __init__(self, most: int) -> None:
        state = thread_state()
        self.counter = ctypes.c_int.from_address(state + _PYTHON_OFFSET)
        self._native = None if _NATIVE_OFFSET is None else ctypes.c_int.from_address(state + _NATIVE_OFFSET)
        self._shift = self._native_shift = 0
        self._most, self._kept = most, MARGIN
        self._limit = sys.getrecursionlimit()
        self._start = self._limit - self.counter.value if _COUNTS_UP else self.counter.value
        self._allowance = min(max(self._start, USEFUL_DEPTH), most) + MARGIN

    def follow_limit(self) -> None:
        """Allow what a new recursion limit allows, counted from where the budget began."""
        limit = sys.getrecursionlimit()
        self._start, self._limit = self._start + limit - self._limit, limit
        self._allowance = min(max(self._start, USEFUL_DEPTH), self._most) + MARGIN

    def spend_margin(self) -> None:
        """Make room for the clean-up of code that has been stopped."""
        self._kept = MARGIN // 5

    def __enter__(self) -> Budget:
        _this_thread.open_budgets += 1
        return self

    def __exit__(self, *exception: object) -> None:
        _this_thread.open_budgets -= 1
        self.release()

    def release(self) -> None:
        self.counter.value += self._shift if _COUNTS_UP else -self._shift
        if self._native is not None:
            self._native.value -= self._native_shift
        self._shift = self._native_shift = 0

    @property
    def used(self) -> int:
        """The levels between here and where the budget began."""
        return self._start - (self._levels_left() - self._shift)

    def may_outgrow_stack(self) -> bool:
        """Whether recursion could reach the end of this thread's stack before the interpreter stops it."""
        stack = stack_left()
        if sys.version_info >= (3, 14) or stack is None:
            return False
        units = self._levels_left() * _UNITS_PER_LEVEL
        if self._native is not None:
            units = min(units, self._native.value)
        return units * _BYTES_PER_LEVEL > (stack - _RESERVED_BYTES) * _UNITS_PER_LEVEL

    def _levels_left(self) -> int:
        return sys.getrecursionlimit() - self.counter.value if _COUNTS_UP else self.counter.value

    def fit(self, *, raise_only: bool = False, monitored: bool = True) -> bool:
        """Set the counters to what the limit and the real stack allow from here. False if that is next to nothing.

        A monitored thread is fitted again as it goes deeper, so a cautious guess at the cost of a level loses nothing.
        """
        left = sys.getrecursionlimit() - self.counter.value if _COUNTS_UP else self.counter.value
        used = self._start - (left - self._shift)
        room = self._allowance - used
        stack = stack_left()
        spare = (_CAUTIOUS_LEVELS - used) * _BYTES_PER_LEVEL if stack is None else stack - _RESERVED_BYTES
        if monitored or sys.version_info < (3, 12):
            room = min(room, spare // _BYTES_PER_LEVEL)
        has_room, room = room > self._kept, max(room, MARGIN)
        if room > left or not raise_only:
            self._shift += room - left
            self.counter.value += left - room if _COUNTS_UP else room - left
        if self._native is None or raise_only:
            return has_room
        natural = self._native.value - self._native_shift
        native_room = max(min(natural, spare // _BYTES_PER_NATIVE_UNIT), _NATIVE_MARGIN)
        self._native_shift = native_room - natural
        self._native.value = native_room
        return has_room and natural > _NATIVE_MARGIN * self._kept // MARGIN


def headroom() -> Budget:
    """A `with` block in which our own code can run, however close to its limit the program stopped."""
    budget = Budget(USEFUL_DEPTH)
    # Otherwise code that recurses through us would be given more room at every level.
    if _this_thread.open_budgets < _MOST_OPEN_BUDGETS:
        budget.fit(raise_only=True)
    return budget
