"""Calling a function under the guard's monitors. In each of these ways a native crash comes out as Stopped."""

from __future__ import annotations

import _thread
import contextlib
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from safeinspect import static
from safeinspect.base import tools
from safeinspect.base.causes import Error
from safeinspect.cpython.hooks import call_without_hooks, can_set_aside
from safeinspect.guard import waits
from safeinspect.guard.crashes.survival import Attempt
from safeinspect.guard.depth import Budget, headroom
from safeinspect.guard.look_monitor import LookMonitor
from safeinspect.guard.recursion import Abort, RecursionMonitor, StartMonitor, Stopped
from safeinspect.guard.transaction.journal import Overlay
from safeinspect.guard.transaction.terms import Batch, Terms
from safeinspect.static import blame

T = TypeVar("T")

# The deepest that a look and a command may recurse, however high the program has set its limit.
MOST_LEVELS, _MOST_LEVELS_OF_A_COMMAND = 100_000, 1_000_000
_DEEPEST_NESTING = 6
_TRIES_FOR_A_LOCK = 3


class _Thread(_thread._local):
    nesting = 0
    looking = False


_this_thread = _Thread()


def run(
    function: Callable[[], T],
    member: str,
    *,
    seconds: float | None = None,
    disposable: bool = False,
    is_hot: bool = False,
) -> T:
    """Call `function`, raising Stopped if it crashes or recurses without end. `member` names it in the placeholder.

    With `seconds` it is a look, on the usual terms. Otherwise it may do anything else, but each call is slower.
    Code that `is_hot` runs too often to arm the thread each time, so its crash is fatal.
    """
    if is_hot:
        return _run_monitored(None, function, member)
    if seconds is None:
        return run_under(RecursionMonitor, function, member)
    return look(Terms(seconds, disposable=disposable), function, member)


def look(terms: Terms, function: Callable[[], T], member: str) -> T:
    """Call `function` as a transaction. Raises Stopped if it is refused, or passes a limit."""
    overlay = terms.overlay or Overlay()
    try:
        with Attempt(member), contextlib.nullcontext(terms.batch) if terms.batch else Batch() as batch:
            batch.hide()
            whole_terms = terms if terms.overlay and terms.batch else terms._replace(overlay=overlay, batch=batch)
            for _ in range(_TRIES_FOR_A_LOCK - 1):
                try:
                    return _run_monitored(whole_terms, function, member)
                except Stopped as stopped:
                    # Its writes are undone now, so it can wait without their being seen, and start again.
                    if stopped.awaited is None or not waits.briefly(stopped.awaited.is_over):
                        raise
            return _run_monitored(whole_terms, function, member)
    finally:
        if terms.overlay is None:
            overlay.undo()


def run_at_full_speed(function: Callable[[], T], member: str, *, is_suspect: bool = False) -> T:
    """As `run` with no time limit. Python's own limit ends a recursion, unless the stack could end first.

    Code that `is_suspect` has been seen to recurse, and may be of the kind that catches the error and tries again.
    """
    with headroom() as budget, Attempt(member):
        if not (is_suspect or budget.may_outgrow_stack()):
            try:
                return function()
            except RecursionError as error:
                raise recursion_in(error, member) from None
        return _run_monitored(None, function, member, RecursionMonitor if is_suspect else StartMonitor)


def run_under(
    monitor_type: type[RecursionMonitor], function: Callable[[], T], member: str, error: type[BaseException] = Abort
) -> T:
    """As `run` with no time limit, for a caller that has its own way to end a recursion, or `error` for a crash."""
    with Attempt(member, error):
        return _run_monitored(None, function, member, monitor_type)


def recursion_in(error: RecursionError, member: str) -> Stopped:
    calls = blame.calls_in_traceback(error)
    return Stopped(blame.recursion(calls, member), calls)


def _run_monitored(
    terms: Terms | None, function: Callable[[], T], member: str, monitor_type: type[RecursionMonitor] = RecursionMonitor
) -> T:
    if _this_thread.looking or _this_thread.nesting >= _DEEPEST_NESTING or not can_set_aside():
        return function()
    with Budget(MOST_LEVELS if terms else _MOST_LEVELS_OF_A_COMMAND) as budget:
        budget.fit()
        monitor = LookMonitor(budget, member, terms) if terms else monitor_type(budget, member)
        _this_thread.nesting += 1
        _this_thread.looking = terms is not None
        try:
            with contextlib.nullcontext() if terms else tools.tracers_kept_out():
                result = call_without_hooks(partial(monitor.call, function))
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
