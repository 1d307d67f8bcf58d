"""The C library, with calls that keep the GIL."""

from __future__ import annotations

import ctypes
import gc
import posix
from collections.abc import Callable

from safeinspect.base.signals import SA_NODEFER, SA_SIGINFO, SignalAction

_FAILED_HANDLER = 70

libc = ctypes.PyDLL(None, use_errno=True)
libc.signal.argtypes = (ctypes.c_int, ctypes.c_void_p)
libc.mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
libc.read.argtypes = libc.write.argtypes = (ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t)
_sigaction = libc.sigaction

_handlers: dict[int, Callable[[int, int], None]] = {}


def _handle(number: int, information: int, context: int) -> None:
    collects = gc.isenabled()
    gc.disable()  # the interrupted code may hold a lock that a finaliser needs
    try:
        _handlers[number](information, context)
    except BaseException:
        posix._exit(_FAILED_HANDLER)  # or a call that was never made would return, with some result
    if collects:
        gc.enable()


# Every callback is made in the program. Where SELinux forbids writable code, libffi keeps them in shared memory, so a
# copy that made one would write to the program's.
_on_signal = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(_handle)


def on_fault(number: int, handler: Callable[[int, int], None]) -> None:
    """Call `handler(siginfo, context)` at the faulting instruction itself. It may be called again while it runs."""
    _handlers[number] = handler
    action = SignalAction(handler=ctypes.cast(_on_signal, ctypes.c_void_p), flags=SA_SIGINFO | SA_NODEFER)
    _sigaction(number, ctypes.byref(action), None)
