"""A recursion budget for one thread: how much deeper the code that is being looked at may go.

A budget has two jobs. It gives a look some room when the program has stopped just under its recursion limit. And it
ends a recursion before the end of the C stack, which a program that has raised its limit would otherwise run into.

`sys.setrecursionlimit` moves the limit of every thread, so the counters in this thread's own state are shifted
instead, and shifted back. Part of the stack is kept in reserve, for our own code at the point where it stops a
recursion, and for whatever the interpreter does on that code's behalf.
"""

from __future__ import annotations

import _thread
import sys

from safeinspect.cpython import copies, versions
from safeinspect.cpython.threads import recursion_counters
from safeinspect.guard.stack import stack_bounds, stack_left

USEFUL_DEPTH = 250  # what a look gets when the program stopped just under its limit
MARGIN = 40  # levels kept back, so that a check runs before the interpreter's own
_BYTES_PER_LEVEL = versions.STACK_BYTES_PER_LEVEL
_BYTES_PER_NATIVE_UNIT = 1024  # the repr of a SimpleNamespace takes about 800
_UNITS_PER_LEVEL = 3  # of the native counter, for a call of Python code from C
_NATIVE_MARGIN = 64
_LEVELS_UNDER_THE_NATIVE_LIMIT = 2000  # where that counter cannot be read. At its limit our hooks would fail too.
# From 3.14 the interpreter watches the stack itself, and our check must come first.
_RESERVED_BYTES = (80 if versions.WATCHES_THE_C_STACK else 16) * 1024
# Our own loops run at the deepest point of a recursion, where they may be compiled. A small stack spares what it can.
_RESERVED_FOR_THE_JIT = 192 * 1024 if versions.JIT_NEEDS_MUCH_STACK else 0
_LEAST_USABLE_BYTES = 64 * 1024
_MOST_OPEN_BUDGETS = 16


class _Thread(_thread._local):
    open_budgets = 0


_this_thread = _Thread()


class Budget:
    """The depth that the calling thread may still use. Leaving the `with` block puts its counters back."""

    def __init__(self, most: int) -> None:
        self.counter, self._counts_up, self._native = recursion_counters()
        self._shift = self._native_shift = self._reserve = 0
        if versions.COUNTS_CALLS_IN_C_APART and self._native is None:
            most = min(most, _LEVELS_UNDER_THE_NATIVE_LIMIT)
        self._most, self._kept = most, MARGIN
        self._limit = sys.getrecursionlimit()
        self._start = self._levels_left()
        self._allowance = min(max(self._start, USEFUL_DEPTH), most) + MARGIN

    def follow_limit(self) -> None:
        """Allow what a new recursion limit allows, counted from where the budget began."""
        limit = sys.getrecursionlimit()
        self._start, self._limit = self._start + limit - self._limit, limit
        self._allowance = min(max(self._start, USEFUL_DEPTH), self._most) + MARGIN

    def spend_margin(self) -> None:
        """Make room for the clean-up of code that has been stopped."""
        self._kept = MARGIN // 5

    def restore_margin(self) -> None:
        self._kept = MARGIN

    def __enter__(self) -> Budget:
        _this_thread.open_budgets += 1
        return self

    def __exit__(self, *exception: object) -> None:
        _this_thread.open_budgets -= 1
        self.release()

    def release(self) -> None:
        self.counter.value += self._shift if self._counts_up else -self._shift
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
        if versions.WATCHES_THE_C_STACK or stack is None:
            return False
        units = self._levels_left() * _UNITS_PER_LEVEL
        if self._native is not None:
            units = min(units, self._native.value)
        return units * _BYTES_PER_LEVEL > (stack - _reserve_in(stack)) * _UNITS_PER_LEVEL

    def _levels_left(self) -> int:
        return sys.getrecursionlimit() - self.counter.value if self._counts_up else self.counter.value

    def needs_monitor(self) -> bool:
        """Whether no fixed number of levels is right: one that the stack is sure to hold may refuse healthy code.

        Before 3.12 one counter serves for calls that take much stack and for calls that take little or none.
        """
        stack = stack_left()
        if not versions.RECURSION_LIMIT_COVERS_C or stack is None:
            return False
        return (self._start - self.used) * _BYTES_PER_LEVEL > stack - _reserve_in(stack)

    def fit(self, *, raise_only: bool = False, monitored: bool = True) -> bool:
        """Set the counters to what the limit and the real stack allow from here. False if that is next to nothing.

        A monitored thread is fitted again as it goes deeper, so a cautious guess at the cost of a level loses nothing.
        """
        left = sys.getrecursionlimit() - self.counter.value if self._counts_up else self.counter.value
        used = self._start - (left - self._shift)
        room = self._allowance - used
        stack = stack_left()
        self._reserve = self._reserve or _reserve_in(stack or 0)
        # A guess at an unknown stack would stop healthy code, so that is left to the interpreter's own limit.
        spare = sys.maxsize if stack is None else stack - self._reserve
        if monitored:
            room = min(room, spare // _BYTES_PER_LEVEL)
        has_room, room = room > self._kept, max(room, MARGIN)
        if room > left or not raise_only:
            self._shift += room - left
            self.counter.value += left - room if self._counts_up else room - left
        if self._native is None or raise_only:
            return has_room
        natural = self._native.value - self._native_shift
        native_room = max(min(natural, spare // _BYTES_PER_NATIVE_UNIT), _NATIVE_MARGIN)
        self._native_shift = native_room - natural
        self._native.value = native_room
        return has_room and natural > _NATIVE_MARGIN * self._kept // MARGIN


def _reserve_in(stack: int) -> int:
    return max(_RESERVED_BYTES, min(_RESERVED_FOR_THE_JIT, stack - _LEAST_USABLE_BYTES))


def limit_for_good(most: int) -> bool:
    """For a copy of the process, which never has to put its counters back. True if its looks still need a monitor."""
    budget = Budget(most)
    budget.fit(monitored=False)
    if _RESERVED_FOR_THE_JIT and (stack := stack_bounds()):
        # The interpreter keeps a margin of its own, which is about half of our usual reserve.
        copies.limit_c_stack(stack[_reserve_in(stack_left() or 0) - _RESERVED_BYTES // 2 :])
    return budget.needs_monitor()


def headroom() -> Budget:
    """A `with` block in which our own code can run, however close to its limit the program stopped."""
    budget = Budget(USEFUL_DEPTH)
    # Otherwise code that recurses through us would be given more room at every level.
    if _this_thread.open_budgets < _MOST_OPEN_BUDGETS:
        budget.fit(raise_only=True)
    return budget
