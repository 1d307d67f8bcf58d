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
from safeinspect.guard.hooks import call_without_hooks, hidden_from_monitoring
from safeinspect.guard.look_monitor import LookMonitor, Terms
from safeinspect.guard.recursion import Abort, RecursionMonitor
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

    With `seconds` it is a look, on the usual terms. Otherwise it is a command, which may do anything else.
    """
    terms = None if seconds is None else Terms(seconds, seconds * COMMITTED_TIME, disposable=disposable)
    return run_on(terms, function, member)


def run_on(terms: Terms | None, function: Callable[[], T], member: str) -> T:
    if _this_thread.looking or _this_thread.nesting >= _DEEPEST_NESTING:
        return function()
    with Budget(LOOK_DEPTH if terms else _COMMAND_DEPTH) as budget:
        budget.fit()
        monitor = LookMonitor(budget, member, terms) if terms else RecursionMonitor(budget, member)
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
