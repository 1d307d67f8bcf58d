"""Setting a thread's profiler and tracer aside while the guard uses those hooks, and putting them back as they were.

`sys.setprofile(sys.getprofile())` breaks a profiler that is written in C, whose function Python cannot name. So that
function is read from the thread's state, where the two functions lie just before the two objects that `sys.getprofile`
and `sys.gettrace` give. Without `HOOKS`, only hooks that Python can call are set aside.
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

from safeinspect.base import tools
from safeinspect.cpython import Capability, expect, versions
from safeinspect.cpython.memory import c_function
from safeinspect.cpython.threads import thread_state

T = TypeVar("T")
Hook = Callable[[types.FrameType, str, Any], Any]

monitoring: Any = getattr(sys, "monitoring", None)

_WATCHING_TOOLS = range(1, 6)  # all ids of `sys.monitoring` but the debugger's, which its host sees to
_Words = ctypes.c_size_t * 24  # Every known version's thread state is longer than this.
_WORDS_TO_OBJECT = 2  # from a hook's function
_set_profiler = c_function("PyEval_SetProfile", None, ctypes.c_void_p, ctypes.c_void_p)
_set_tracer = c_function("PyEval_SetTrace", None, ctypes.c_void_p, ctypes.c_void_p)


def _find_hooks() -> slice:
    """Where the profile function, the trace function, and the object of each are kept."""

    def probe(*event: object) -> None:
        pass

    words = _Words.from_address(thread_state())
    before, profiler = words[:], sys.getprofile()
    sys.setprofile(probe)
    probed = words[:]
    sys.setprofile(None)
    index = probed.index(id(probe)) if id(probe) in probed else 0
    function = index - _WORDS_TO_OBJECT
    # The profile function comes and goes with the probe, and the trace function after it stays as it is.
    is_found = function > 0 and probed[function] and not words[function] and probed[function + 1] == words[function + 1]
    if is_found:
        _set_profiler(before[function], before[index])
    elif callable(profiler):
        sys.setprofile(profiler)
    tracer = sys.gettrace()
    expect(is_found and words[index + 1] == (0 if tracer is None else id(tracer)), "a thread's state")
    return slice(function, index + 2)


HOOKS = Capability("set aside a profiler that is written in C", _find_hooks)


class _Hidden:
    """The callbacks of `sys.monitoring` are the process's, and several threads may be looking."""

    lock = _thread.RLock()
    threads: ClassVar[set[int]] = set()
    replaced: ClassVar[list[tuple[int, int, object, object]]] = []  # the tool, the event, its callback and ours


@contextlib.contextmanager
def hidden_from_monitoring() -> Iterator[None]:
    """Keep this thread from coverage tools and profilers, which do not see a debugger's own looks either."""
    watching = [
        tool for tool in _WATCHING_TOOLS if monitoring and monitoring.get_tool(tool) not in (None, "safeinspect")
    ]
    if not watching:
        yield
        return
    thread = thread_state()
    with _Hidden.lock:
        if not _Hidden.threads:
            for tool, event in product(watching, filter(None, vars(monitoring.events).values())):
                _filter_callback(tool, event)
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


def _filter_callback(tool: int, event: int) -> None:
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
    if not versions.HOOKS_COPY_VARIABLES:
        return hook

    def refreshing_hook(frame: types.FrameType, event: str, argument: Any) -> Any:
        released_first: set[object] = set()
        _watcher = weakref.ref(released_first, partial(getattr, frame, "f_locals"))
        return hook(frame, event, argument)

    return refreshing_hook


def can_set_aside() -> bool:
    """Whether `call_without_hooks` could put this thread's hooks back."""
    return bool(HOOKS) or all(hook is None or callable(hook) for hook in (sys.getprofile(), sys.gettrace()))


def call_without_hooks(function: Callable[[], T]) -> T:
    """The function may set hooks of its own. They fire even inside a debugger's callback, and are removed after."""
    profiler, tracer = sys.getprofile(), sys.gettrace()  # These references keep the two alive.
    if HOOKS:
        saved: Any = _Words.from_address(thread_state())[HOOKS.require()]
        profile, trace, profile_argument, trace_argument = saved
        set_profile, set_trace = partial(_set_profiler, profile), partial(_set_tracer, trace)
    else:
        set_profile, set_trace = partial(sys.setprofile), partial(tools.real_settrace())
        profile, trace, profile_argument, trace_argument = profiler is not None, tracer is not None, profiler, tracer
    # All in one frame, and through calls that make no event, so that the hooks never see a call without its return.
    try:
        if profile:
            _set_profiler(None, None)
        if trace:
            _set_tracer(None, None)
        return sys.call_tracing(function, ())
    finally:
        if trace or sys.gettrace() is not None:
            set_trace(trace_argument)
        if profile or sys.getprofile() is not None:
            set_profile(profile_argument)
