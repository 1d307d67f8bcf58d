"""Calling a function under the guard's monitors."""

from __future__ import annotations

import _thread
import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import TypeVar

from safeinspect import static
from safeinspect.base import tools
from safeinspect.base.causes import Error
from safeinspect.guard.depth import Budget
from safeinspect.guard.hooks import call_without_hooks
from safeinspect.guard.look_monitor import LookMonitor
from safeinspect.guard.recursion import Abort, RecursionMonitor
from safeinspect.static import blame

T = TypeVar("T")

LOOK_DEPTH = 10_000
_COMMAND_DEPTH = 100_000
_DEEPEST_NESTING = 6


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
        monitor = RecursionMonitor(budget, member) if seconds is None else LookMonitor(budget, member, seconds, pure)
        _this_thread.nesting += 1
        _this_thread.looking = seconds is not None
        try:
            with tools.tracers_kept_out():
                result = call_without_hooks(lambda: monitor.call(function))
        except BaseException as error:
            if monitor.stopped is None and static.is_a(error, RecursionError):
                monitor.note_recursion(blame.calls_in_traceback(error))
            if monitor.stopped is None or (type(error) is not Abort and blame.came_from_signal(error)):
                raise
        finally:
            _this_thread.nesting -= 1
            _this_thread.looking = False
        stopped, monitor.stopped = monitor.stopped, None
        if stopped is not None:
            stopped.cut_short = monitor.committed
            raise stopped from None
        return result


@contextlib.contextmanager
def suspended() -> Iterator[None]:
    """For our own code, when a command calls back into it."""
    profiler = sys.getprofile()
    if not static.is_a(getattr(profiler, "__self__", None), RecursionMonitor):
        yield
        return
    sys.setprofile(None)
    try:
        yield
    finally:
        sys.setprofile(profiler)


def cause_of(error: BaseException) -> Error:
    """An exception as data. Its own text is no more to be trusted than any other."""
    name = static.name_of(type(error))
    try:
        text = static.exact_text(run(lambda: str(error), f"{name}.__str__"))
    except BaseException as second:
        if type(second) is Abort or blame.came_from_signal(second):
            raise
        text = ""
    return Error(name, text)
