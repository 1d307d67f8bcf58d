"""Setting a thread's profiler and tracer aside, and putting them back as they were.

`sys.setprofile(sys.getprofile())` breaks a profiler that is written in C, whose function Python cannot name. So that
function is read from the thread's state, where it lies two words before the object that `sys.getprofile` gives.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from typing import TypeVar

from safeinspect.guard.depth import thread_state

T = TypeVar("T")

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
