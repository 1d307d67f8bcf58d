"""The C library, with calls that keep the GIL."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable

from safeinspect.base.signals import SA_SIGINFO, SignalAction

libc = ctypes.PyDLL(None, use_errno=True)
libc.signal.argtypes = (ctypes.c_int, ctypes.c_void_p)
libc.mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
_EAGER = (
    libc.fork,
    libc.sigaction,
    *((libc.prctl,) if sys.platform == "linux" else ()),
)  # looked up once, not per copy

_Handler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
_handlers: list[object] = []


def on_fault(number: int, handler: Callable[[int, int], None]) -> SignalAction:
    """Call `handler(siginfo, context)` at the faulting instruction itself. Gives the action that it replaces."""
    callback = _Handler(lambda _, information, context: handler(information, context))
    _handlers.append(callback)
    action = SignalAction(handler=ctypes.cast(callback, ctypes.c_void_p), flags=SA_SIGINFO)
    previous = SignalAction()
    libc.sigaction(number, ctypes.byref(action), ctypes.byref(previous))
    return previous
