"""Raising an exception in this thread after a time, with no hook to slow the thread down meanwhile.

The waiting is done by a thread that neither `threading` nor a debugger knows of. It is started through the C API, which
nothing patches, and it runs only built-ins, so no tracer is told of it.
"""

from __future__ import annotations

import collections
import ctypes
from functools import partial
from itertools import chain, starmap

from safeinspect.base.native import unpatched

_Body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_start_thread = ctypes.PYFUNCTYPE(ctypes.c_long, _Body, ctypes.c_void_p)(
    ("PyThread_start_new_thread", ctypes.pythonapi)
)
_raise_in = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_ulong, ctypes.c_void_p)(
    ("PyThreadState_SetAsyncExc", ctypes.pythonapi)
)
_allocate_lock, _thread_id = unpatched("_thread", "allocate_lock"), unpatched("_thread", "get_ident")
_bodies: collections.deque[object] = collections.deque(maxlen=256)  # A body must outlast its thread.


class Watchdog:
    def __init__(self, seconds: float, error: type[BaseException]) -> None:
        """Raises OSError if no thread can be started."""
        self._cancelled = _allocate_lock()
        self._cancelled.acquire()
        self._targets = [(_thread_id(), id(error))]
        self._results: list[object] = []
        # The thread holds the GIL from reading a target to raising in it, so `cancel` comes wholly before or after.
        steps = chain(map(self._cancelled.acquire, [True], [seconds]), starmap(_raise_in, self._targets))
        body = _Body(partial(next, map(self._results.extend, [steps])))
        _bodies.append(body)
        if _start_thread(body, None) == -1:
            raise OSError("no thread could be started")

    @property
    def has_fired(self) -> bool:
        return len(self._results) > 1

    def cancel(self) -> None:
        """The exception may still arrive during this call, but not once a call has returned."""
        self._targets.clear()
        # Entering a function delivers an exception that is pending. Withdrawing it instead would leave a flag set in
        # Python 3.11, on which any traced code then loops for ever.
        self._wake()

    def _wake(self) -> None:
        if self._cancelled.locked():
            self._cancelled.release()
