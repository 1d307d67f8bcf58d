"""Running a debugger's own code with protection from endless recursion and native crashes, and from nothing else.

This is for a request that the debugger's adapter could not answer, so it knows nothing of the debugger. The debugger
has handlers round the program's code, which turn an exception into a row or an error message. A recursion is therefore
ended with an ordinary RecursionError and a crash with a SystemError, and the debugger goes on to answer as it would for
any other.
"""

from __future__ import annotations

import types
from collections.abc import Callable
from typing import Any, TypeVar

from safeinspect.base.causes import Crash
from safeinspect.guard import runner
from safeinspect.guard.crashes import survival
from safeinspect.guard.recursion import Abort, RecursionMonitor, Stopped

T = TypeVar("T")


class _RequestMonitor(RecursionMonitor):
    """Code that catches the error cannot start again, because each call of the cycle is refused until it is left."""

    def _profile(self, frame: types.FrameType, event: str, argument: Any) -> None:
        if event == "call":
            survival.mend()
        if event == "call" and self._cycle and not self._is_inside_cycle(frame):
            # The next value may use the same functions, and be healthy.
            self._cycle.clear()
            self._budget.restore_margin()
            self.stopped = None
        try:
            super()._profile(frame, event, argument)
        except Abort:
            raise self._error() from None

    def _trace(self, frame: types.FrameType, event: str, argument: Any) -> Any:
        try:
            if self._cycle and self._is_inside_cycle(frame):
                super()._trace(frame, event, argument)
            else:
                super()._trace(frame, "return", argument)  # This puts the profile hook back, and refuses nothing.
        except Abort:
            raise self._error() from None

    def _is_inside_cycle(self, frame: types.FrameType) -> bool:
        caller = frame.f_back
        while caller is not None and caller is not self._base:
            if id(caller.f_code) in self._cycle:
                return True
            caller = caller.f_back
        return False

    def _error(self) -> RecursionError:
        return RecursionError(str(self.stopped.placeholder) if self.stopped else "endless recursion")


def run(function: Callable[[], T]) -> T:
    """Call `function`. A recursion or a crash that it does not handle comes out of it as that error."""
    results: list[T] = []
    try:
        runner.run_under(_RequestMonitor, lambda: results.append(function()), "the value", SystemError)
    except Stopped as stopped:
        if not results:
            error = SystemError if isinstance(stopped.cause, Crash) else RecursionError
            raise error(str(stopped.placeholder)) from None
    return results.pop()
