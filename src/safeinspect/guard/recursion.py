"""Ending an endless recursion before it overflows the stack or takes for ever.

Python's own limit is not enough. A program may have raised it beyond what the C stack can hold. And code that catches
the RecursionError and tries something else, as a `__getattr__` with a fallback does, takes exponential time to fail.

So a profile hook follows the depth, and asks the `Budget` every few levels whether there is still room. When there is
none, the monitor notes which functions make up the cycle and raises `Abort`. From then on every call of those functions
is refused, which ends the retries, while any other function may still run, so that `finally` and `with` can clean up.
"""

from __future__ import annotations

import sys
import types
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from safeinspect.base import tools, wording
from safeinspect.base.causes import Cause, Crash, Reason, Refusal
from safeinspect.base.placeholder import Placeholder
from safeinspect.guard.depth import Budget
from safeinspect.guard.waits import Wait
from safeinspect.static import blame, queries

T = TypeVar("T")

LEVELS_BETWEEN_CHECKS = 8
_EVENTS_OF_A_START = 5000
_SHALLOW = 100  # levels


class Stopped(Exception):
    """The code did not run to its end."""

    def __init__(self, cause: Cause, calls: list[blame.Call], label: str = "") -> None:
        self._label = label
        self.has_crashed = isinstance(cause, Crash)  # and was not merely about to
        self.cause = Crash("SIGABRT") if cause == Refusal(Reason.ABORT) else queries.noting_await(cause, calls)
        self.cut_short = False  # it may have changed something first
        self.awaited: Wait | None = None  # for a look that could be tried again once this wait is over
        self.trace = blame.sites(calls)

    @property
    def placeholder(self) -> Placeholder:
        """Only a recursion's and a crash's name the code at fault."""
        return wording.placeholder(self.cause, self._label, cut_short=self.cut_short)


class Abort(BaseException):
    """Unwinds the guarded code past its `except Exception`."""


class _OnRelease:
    def __init__(self, action: Callable[[], object]) -> None:
        self._action = action

    def __del__(self) -> None:
        self._action()


class RecursionMonitor:
    """The interpreter removes a hook that raises. Each is put back, because the code may catch Abort and try again."""

    def __init__(self, budget: Budget, member: str) -> None:
        self.stopped: Stopped | None = None
        self.committed = False  # whether it was a look that could not be undone
        self._budget = budget
        self._counter = budget.counter
        self._checked_at = budget.counter.value
        self._member = member
        self._settrace = tools.real_settrace()
        self._cycle: set[int] = set()
        self._base: types.FrameType | None = None  # The hooks do nothing while this is None.

    def call(self, function: Callable[[], T]) -> T:
        """The thread must have no hooks."""
        try:
            self._arm()
            self._base = sys._getframe()
            return function()
        finally:
            self._base = None
            if sys.gettrace() is not None:
                self._settrace(None)
            sys.setprofile(None)

    def take_stop(self) -> Stopped:
        stopped, self.stopped = self.stopped, None
        assert stopped is not None
        stopped.cut_short = self.committed
        return stopped

    def note_recursion(self, calls: list[blame.Call]) -> None:
        # Only the functions of the cycle are refused from now on, so that clean-up code still runs.
        self._cycle |= blame.repeating_code(calls)
        self.stopped = self.stopped or Stopped(blame.recursion(calls, self._member), calls)

    def _arm(self) -> None:
        sys.setprofile(self._profile)

    def _profile(self, frame: types.FrameType, event: str, argument: Any) -> None:
        if event == "call":
            is_due = abs(self._counter.value - self._checked_at) >= LEVELS_BETWEEN_CHECKS or self._cycle
            if is_due and self._is_too_deep(frame):
                self._abort_from_profile()
        elif argument is sys.setrecursionlimit and event != "return":
            self._follow_new_limit(event)

    def _follow_new_limit(self, event: str) -> None:
        if event == "c_call":
            self._budget.release()  # The new limit is measured against the counter, which must be the true one.
        else:
            self._budget.follow_limit()
            self._budget.fit()

    def _is_too_deep(self, frame: types.FrameType) -> bool:
        """Whether this call, which is just starting, has to be stopped."""
        if self._base is None:
            return False
        if id(frame.f_code) in self._cycle:
            return True
        has_room = self._budget.fit()
        self._checked_at = self._counter.value
        if has_room:
            return False
        self.note_recursion(blame.calls_in_stack(frame, self._base))
        self._budget.spend_margin()
        # A call outside the cycle may be an `__exit__`. The next call of the cycle will do as well.
        return id(frame.f_code) in self._cycle or not self._cycle or not self._budget.fit()

    def _trace(self, frame: types.FrameType, event: str, argument: Any) -> Any:
        if self._base is not None and sys.getprofile() is None:
            sys.setprofile(self._profile)
            if event == "call" and id(frame.f_code) in self._cycle:  # The profile hook may have missed this call.
                self._abort_from_trace(frame, None)

    def _abort_from_profile(self) -> NoReturn:
        self._settrace(self._trace)
        raise Abort

    def _abort_from_trace(self, frame: types.FrameType, line_hook: Any) -> NoReturn:
        def put_back() -> None:
            if self._base is not None:
                self._settrace(self._trace)
                frame.f_trace = line_hook

        # Having removed the thread's hook, the interpreter lets go of the frame's.
        frame.f_trace = _OnRelease(put_back)  # type: ignore[assignment]
        raise Abort


class StartMonitor(RecursionMonitor):
    """Follows only the start of a long computation. One that has not gone deep by then runs on at full speed."""

    def __init__(self, budget: Budget, member: str) -> None:
        super().__init__(budget, member)
        self._events_left = _EVENTS_OF_A_START

    def _profile(self, frame: types.FrameType, event: str, argument: Any) -> None:
        self._events_left -= 1
        if self._events_left < 0 and self.stopped is None and self._budget.used < _SHALLOW:
            sys.setprofile(None)
            self._budget.release()
        else:
            super()._profile(frame, event, argument)
