"""Setting a thread's profiler and tracer aside, and putting them back as they were.

`sys.setprofile(sys.getprofile())` breaks a profiler that is written in C, whose function Python cannot name. So that
function is read from the thread's state, where it lies two words before the object that `sys.getprofile` gives.
"""

from __future__ import annotations

import _thread
import contextlib
import ctypes
import sys
import types
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any, ClassVar, TypeVar

from safeinspect.guard.depth import thread_state

T = TypeVar("T")
Hook = Callable[[types.FrameType, str, Any], Any]

_WATCHING_TOOLS = range(1, 6)  # all ids of `sys.monitoring` but the debugger's, which its host sees to
_Words = ctypes.c_size_t * 24
_Setter = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
_set_profiler = _Setter(("PyEval_SetProfile", ctypes.pythonapi))
_set_tracer = _Setter(("PyEval_SetTrace", ctypes.pythonapi))


def _find_hooks() -> slice:
    """Where the profile function, the trace function, and the object of each are kept."""

    def probe(*event: object) -> None:
        pass

    words = _Words.from_address(thread_state())
    before, kept_alive = words[:], sys.getprofile()
    sys.setprofile(probe)
    index = words[:].index(id(probe))
    _set_profiler(before[index - 2], before[index])
    del kept_alive
    return slice(index - 2, index + 2)


_HOOKS = _find_hooks()


class _Hidden:
    """The callbacks of `sys.monitoring` are the process's, and several threads may be looking."""

    lock = _thread.RLock()
    threads: ClassVar[set[int]] = set()
    replaced: ClassVar[list[tuple[int, int, object, object]]] = []  # the tool, the event, its callback and ours


@contextlib.contextmanager
def hidden_from_monitoring() -> Iterator[None]:
    """Keep this thread from coverage tools and profilers, which do not see a debugger's own looks either."""
    monitoring: Any = getattr(sys, "monitoring", None)
    tools = [tool for tool in _WATCHING_TOOLS if monitoring and monitoring.get_tool(tool) not in (None, "safeinspect")]
    if not tools:
        yield
        return
    thread = thread_state()
    with _Hidden.lock:
        if not _Hidden.threads:
            for tool, event in product(tools, filter(None, vars(monitoring.events).values())):
                _filter_callback(monitoring, tool, event)
        _Hidden.threads.add(thread)
    try:
        yield
    finally:
        with _Hidden.lock:
            _Hidden.threads.discard(thread)
            while _Hidden.replaced and not _Hidden.threads:
                tool, event, theirs, ours = _Hidden.replaced.pop()
                if (newer := monitoring.register_callback(tool, event, theirs)) is not ours:
                    monitoring.register_callback(tool, event, newer)


def _filter_callback(monitoring: Any, tool: int, event: int) -> None:
    theirs: Any = None

    def ours(*arguments: Any) -> Any:
        return None if theirs is None or thread_state() in _Hidden.threads else theirs(*arguments)

    theirs = monitoring.register_callback(tool, event, ours)
    if theirs is None:
        monitoring.register_callback(tool, event, None)
    else:
        _Hidden.replaced.append((tool, event, theirs, ours))


def keeping_cells(hook: Hook) -> Hook:
    """Before 3.11 a frame's variables are copied out before its trace hook and back after it.

    That would revert what another thread has stored in a closure meanwhile. So the copy is refreshed at the very end,
    by a built-in that runs as the wrapper's variables are released, when no other thread can come in between.
    """
    if sys.version_info >= (3, 11):
        return hook

    def refreshing_hook(frame: types.FrameType, event: str, argument: Any) -> Any:
        released_first: set[object] = set()
        _watcher = weakref.ref(released_first, partial(getattr, frame, "f_locals"))
        return hook(frame, event, argument)

    return refreshing_hook


def call_without_hooks(function: Callable[[], T]) -> T:
    """The function may set hooks of its own. They fire even inside a debugger's callback, and are removed after."""
    words = _Words.from_address(thread_state())
    kept_alive = sys.getprofile(), sys.gettrace()
    profile, trace, profiler, tracer = words[_HOOKS]
    # All in one frame and through ctypes, so that the hooks never see a call without its return.
    try:
        if profile:
            _set_profiler(None, None)
        if trace:
            _set_tracer(None, None)
        return sys.call_tracing(function, ())
    finally:
        if trace or sys.gettrace() is not None:
            _set_tracer(trace, tracer)
        if profile or sys.getprofile() is not None:
            _set_profiler(profile, profiler)
        del kept_alive
