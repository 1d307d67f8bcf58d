"""Which threads the debugger is holding, and letting them go for a look that may be waiting for one."""

from __future__ import annotations

import _thread
import collections
import contextlib
import threading
import types
from collections.abc import Callable, Iterator

from safeinspect import static
from safeinspect.base.clock import monotonic
from safeinspect.static import blame

_WAITING_MODULES = ("threading", "queue")


class _Thread(_thread._local):
    start_timer: Callable[[], float] | None = None
    release_time = 0.0


_this_thread = _Thread()


def _is_idle_console(frame: types.FrameType, top: types.FrameType) -> bool:
    """The Python Console's main thread waits for commands, which only the thread that is looking can bring it."""
    if frame.f_code.co_name != "process_exec_queue" or top.f_code.co_name != "wait":
        return False
    commands = static.read_stored(frame.f_locals.get("interpreter"), "exec_queue")
    waiting = static.read_stored(commands, "queue")
    return type(waiting) is collections.deque and not waiting


def is_held(thread_id: int, top: types.FrameType) -> bool:
    """Whether the thread is the debugger's own, or is paused or idle and is evaluating nothing."""
    if static.read_stored(vars(threading)["_active"].get(thread_id), "is_pydev_daemon_thread") is True:
        return True
    frame: types.FrameType | None = top
    while frame is not None:
        if blame.is_tool_file(frame.f_code.co_filename):
            if frame.f_code.co_name == "do_wait_suspend":
                return True
        elif dict.get(frame.f_globals, "__name__") not in _WAITING_MODULES:
            return _is_idle_console(frame, top)
        frame = frame.f_back
    return False


@contextlib.contextmanager
def released_on_demand(
    releasing: Callable[[], contextlib.AbstractContextManager[object]], seconds: float
) -> Iterator[None]:
    """debugpy resumes the other threads when a request has taken these seconds. `releasing` starts that timer.

    Only a committed look can be waiting for them, so the timer waits for one. Otherwise they stay paused.
    """
    with contextlib.ExitStack() as timers:

        def start_timer() -> float:
            timers.enter_context(releasing())
            return monotonic() + seconds

        _this_thread.start_timer = start_timer
        try:
            yield
        finally:
            _this_thread.start_timer, _this_thread.release_time = None, 0.0


def release_if_slow() -> float:
    start_timer, _this_thread.start_timer = _this_thread.start_timer, None
    if start_timer is not None:
        _this_thread.release_time = start_timer()
    return _this_thread.release_time
