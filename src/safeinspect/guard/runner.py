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
from safeinspect.guard.depth import Budget, headroom
from safeinspect.guard.hooks import call_without_hooks, hidden_from_monitoring
from safeinspect.guard.look_monitor import LookMonitor, Terms
from safeinspect.guard.recursion import Abort, RecursionMonitor, StartMonitor, Stopped
from safeinspect.guard.waits import COMMITTED_TIME
from safeinspect.static import blame

T = TypeVar("T")

LOOK_DEPTH = 10_000
_COMMAND_DEPTH = 100_000
_DEEPEST_NESTING = 6


class _Thread(_thread._local):
    nesting = 0
    looking = False


_this_thread = _Thread()


def run(function: Callable[[], T], member: str, *, seconds: float | None = None, disposable: bool = False) -> T:
    """Call `function`, raising Stopped if it recurses without end. `member` names it in the placeholder.

    With `seconds` it is a look, on the usual terms. Otherwise it may do anything else, but each call is slower.
    """
    terms = None if seconds is None else Terms(seconds, seconds * COMMITTED_TIME, disposable=disposable)
    return run_on(terms, function, member)


def run_at_full_speed(function: Callable[[], T], member: str, *, is_suspect: bool = False) -> T:
    """As `run` with no time limit. Python's own limit ends a recursion, unless the stack could end first.

    Code that `is_suspect` has been seen to recurse, and may be of the kind that catches the error and tries again.
    """
    with headroom() as budget:
        if not (is_suspect or budget.may_outgrow_stack()):
            try:
                return function()
            except RecursionError as error:
                raise recursion_in(error, member) from None
        return run_on(None, function, member, RecursionMonitor if is_suspect else StartMonitor)


def recursion_in(error: RecursionError, member: str) -> Stopped:
    calls = blame.calls_in_traceback(error)
    return Stopped(blame.recursion(calls, member), calls)


def run_on(
    terms: Terms | None, function: Callable[[], T], member: str, monitor_type: type[RecursionMonitor] = RecursionMonitor
) -> T:
    if _this_thread.looking or _this_thread.nesting >= _DEEPEST_NESTING:
        return function()
    with Budget(LOOK_DEPTH if terms else _COMMAND_DEPTH) as budget:
        budget.fit()
        monitor = LookMonitor(budget, member, terms) if terms else monitor_type(budget, member)
        _this_thread.nesting += 1
        _this_thread.looking = terms is not None
        try:
            with tools.tracers_kept_out(), hidden_from_monitoring() if terms else contextlib.nullcontext():
                result = call_without_hooks(lambda: monitor.call(function))
        except BaseException as error:
            if monitor.stopped is None and static.is_a(error, RecursionError):
                monitor.note_recursion(blame.calls_in_traceback(error))
            if monitor.stopped is None or (type(error) is not Abort and blame.came_from_signal(error)):
                raise
        finally:
            _this_thread.nesting -= 1
            _this_thread.looking = False
        if monitor.stopped is not None:
            # In no variable, which with the traceback would make a cycle that holds the program's objects.
            raise monitor.take_stop() from None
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
