"""Running the program's code in the live process, and stopping it before it does harm.

A profile hook follows the depth of the calls. For a look it also refuses outside effects, and a trace hook keeps
the time. The interpreter removes a hook that raises, so each of the two puts the other back.
"""

from __future__ import annotations

import _thread
import contextlib
import sys
import types
from collections import Counter
from collections.abc import Callable, Iterator
from time import monotonic
from typing import Any, NoReturn, TypeVar

from safeinspect.core import blame, effects, static
from safeinspect.core.depth import Budget
from safeinspect.core.placeholder import NOT_EVALUATED, RAISED, TIMEOUT, Placeholder

T = TypeVar("T")

LOOK_DEPTH = 10_000
_COMMAND_DEPTH = 100_000
_LEVELS_BETWEEN_CHECKS = 8
_DEEPEST_NESTING = 6
_STRIKES = 3


class Debugger:
    """What the guard needs from a debugger that it runs under. A host replaces these."""

    settrace: Callable[[Any], object] = sys.settrace
    # Inside this block the debugger must not stop this thread.
    ignoring_this_thread: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext


class Stopped(Exception):
    """The code did not run to its end. Only a recursion's placeholder names its culprit; the rest say what it did."""

    def __init__(self, placeholder: Placeholder, calls: list[blame.Call]) -> None:
        self.placeholder = placeholder
        self.trace = blame.sites(calls)


class Abort(BaseException):
    """Unwinds the guarded code past its `except Exception`."""


class _Thread(_thread._local):
    nesting = 0
    looking = False


_this_thread = _Thread()


def run(function: Callable[[], T], member: str, *, seconds: float | None = None, pure: bool = False) -> T:
    """Call `function`, raising Stopped if it recurses without end. `member` names it in the placeholder.

    With `seconds` it is a look: it has that long, and outside effects are refused. With `pure` it may not even
    change memory.
    """
    if _this_thread.looking or _this_thread.nesting >= _DEEPEST_NESTING:
        return function()
    with Budget(_COMMAND_DEPTH if seconds is None else LOOK_DEPTH) as budget:
        budget.fit()
        watch = _Watch(budget, member) if seconds is None else _Look(budget, member, seconds, pure)
        _this_thread.nesting += 1
        _this_thread.looking = seconds is not None
        try:
            with Debugger.ignoring_this_thread():
                result: T = watch.call(function)
        except BaseException as error:
            if watch.stopped is None and static.is_a(error, RecursionError):
                watch.note_recursion(blame.calls_in_traceback(error))
            if watch.stopped is None or (type(error) is not Abort and blame.came_from_signal(error)):
                raise
        finally:
            _this_thread.nesting -= 1
            _this_thread.looking = False
        stopped, watch.stopped = watch.stopped, None
        if stopped is not None:
            raise stopped from None
        return result


@contextlib.contextmanager
def suspended() -> Iterator[None]:
    """For our own code, when a command calls back into it."""
    profiler = sys.getprofile()
    sys.setprofile(None)
    try:
        yield
    finally:
        sys.setprofile(profiler)


def raised(error: BaseException) -> Placeholder:
    """The placeholder for an exception, whose own text is no more to be trusted than any other."""
    name = static.name_of(type(error))
    try:
        text = static.exact_text(run(lambda: str(error), f"{name}.__str__"))
    except BaseException as second:
        if type(second) is Abort or blame.came_from_signal(second):
            raise
        text = ""
    return Placeholder(RAISED, f"{name}: {text}" if text else name)


class _Watch:
    """Ends runaway recursion, also when the code catches the error and tries again."""

    def __init__(self, budget: Budget, member: str) -> None:
        self.stopped: Stopped | None = None
        self._budget = budget
        self._counter = budget.counter
        self._checked_at = budget.counter.value
        self._member = member
        self._cycle: set[int] = set()
        self._base: types.FrameType | None = None

    def call(self, function: Callable[[], T]) -> T:
        profiler, tracer = sys.getprofile(), sys.gettrace()
        self._base = sys._getframe()
        try:
            if tracer is not None:
                Debugger.settrace(None)
            # Hooks do not fire inside a debugger's own callback unless tracing is turned on again.
            return sys.call_tracing(self._enter, (function,))  # type: ignore[no-any-return]
        finally:
            self._base = None
            if sys.gettrace() is not tracer:
                Debugger.settrace(tracer)
            if static.module_of(type(profiler)) in ("cProfile", "_lsprof", "profiling.tracing"):
                profiler.enable()  # type: ignore[union-attr]
            elif profiler is not None:
                sys.setprofile(profiler)

    def _enter(self, function: Callable[[], T]) -> T:
        try:
            self._arm()
            return function()
        finally:
            self._base = None  # the hooks do nothing from here on
            sys.setprofile(None)
            if sys.gettrace() is not None:
                Debugger.settrace(None)

    def _arm(self) -> None:
        sys.setprofile(self._profile)

    def _profile(self, frame: types.FrameType, event: str, argument: Any) -> None:
        if event == "call":
            if abs(self._counter.value - self._checked_at) >= _LEVELS_BETWEEN_CHECKS or self._cycle:
                self._check_depth(frame)
        elif argument is sys.setrecursionlimit and event == "c_call":
            # It measures the new limit against the counter, which must be the true one.
            self._budget.release()
        elif argument is sys.setrecursionlimit:
            self._budget.restart(_COMMAND_DEPTH)
            self._budget.fit()

    def _check_depth(self, frame: types.FrameType) -> None:
        if self._base is None:
            return
        if id(frame.f_code) not in self._cycle:
            has_room = self._budget.fit()
            self._checked_at = self._counter.value
            if has_room:
                return
            self.note_recursion(blame.calls_in_stack(frame, self._base))
        self._abort_from_profile()

    def note_recursion(self, calls: list[blame.Call]) -> None:
        # Only the functions of the cycle are refused from now on, so that clean-up code still runs.
        self._cycle |= blame.repeating_code(calls)
        self.stopped = self.stopped or Stopped(blame.recursion(calls, self._member), calls)

    def _abort_from_profile(self) -> NoReturn:
        Debugger.settrace(self._trace)
        raise Abort

    def _trace(self, frame: types.FrameType, event: str, argument: Any) -> Any:
        # A call reaches the trace hook first, so the profile hook is back in time to see this same call.
        if self._base is not None and sys.getprofile() is None:
            sys.setprofile(self._profile)


class _Look(_Watch):
    """Also keeps the time and refuses outside effects."""

    def __init__(self, budget: Budget, member: str, seconds: float, pure: bool) -> None:
        super().__init__(budget, member)
        self._deadline = monotonic() + seconds
        self._pure = pure
        self._exempt: types.FrameType | None = None
        self._exempt_since = 0.0
        self._overdue_visits: Counter[tuple[int, int]] = Counter()
        self._strikes = 0

    def _arm(self) -> None:
        super()._arm()
        Debugger.settrace(self._trace)

    def _profile(self, frame: types.FrameType, event: str, argument: Any) -> None:
        if self._base is None:
            return
        if self._strikes and sys.gettrace() is None:
            Debugger.settrace(self._trace)
            for call in blame.calls_in_stack(frame, self._base)[1:]:
                call.frame.f_trace = self._trace_line
        if event == "call" and (abs(self._counter.value - self._checked_at) >= _LEVELS_BETWEEN_CHECKS or self._cycle):
            self._check_depth(frame)
        if self._exempt is not None:
            if event == "return" and frame is self._exempt:
                self._exempt = None
                self._deadline += monotonic() - self._exempt_since
            return
        effect = None
        if event == "call":
            if effects.is_housekeeping(frame):
                self._exempt, self._exempt_since = frame, monotonic()
                frame.f_trace = None
                return
            effect = effects.of_python_call(frame, pure=self._pure)
        elif event == "c_call":
            effect = effects.of_native_call(argument, frame, pure=self._pure)
        if effect:
            self._note(frame, NOT_EVALUATED, effect)
            self._abort_from_profile()

    def _trace(self, frame: types.FrameType, event: str, argument: Any) -> Any:
        super()._trace(frame, event, argument)
        return self._trace_line if self._base is not None and self._exempt is None else None

    def _trace_line(self, frame: types.FrameType, event: str, argument: Any) -> Any:
        if self._base is None:
            return None
        if self.stopped is not None:
            super()._trace(frame, event, argument)
        if event == "line":
            effect = effects.of_line(frame)
            if effect:
                self._note(frame, NOT_EVALUATED, effect)
            if effect or (monotonic() > self._deadline and self._is_looping(frame)):
                self._strikes += 1
                raise Abort
        elif event == "exception" and type.__subclasscheck__(RecursionError, argument[0]):
            self.note_recursion(blame.calls_in_stack(frame, self._base))
        return self._trace_line

    def _is_looping(self, frame: types.FrameType) -> bool:
        """Code that is out of time is stopped only where it repeats itself, never half-way through a clean-up."""
        position = id(frame.f_code), frame.f_lasti
        self._overdue_visits[position] += 1
        if self._overdue_visits[position] < _STRIKES and self._strikes < _STRIKES:
            return False
        self._overdue_visits.clear()
        self._note(frame, TIMEOUT, "ran out of time")
        return True

    def _note(self, frame: types.FrameType, kind: str, what: str) -> None:
        calls = blame.calls_in_stack(frame, self._base)
        self.stopped = self.stopped or Stopped(Placeholder(kind, what), calls)
