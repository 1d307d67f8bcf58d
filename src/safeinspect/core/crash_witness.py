"""Having a dying process write its last words to a file. Being killed from outside writes nothing.

faulthandler does this best, but it has one destination, which cannot be read back. So when the program is using it,
a handler of ours goes in front of the program's instead: it writes to our file, steps aside and passes the fault on.
"""

from __future__ import annotations

import faulthandler
import sys
from functools import partial
from itertools import chain
from operator import methodcaller

from safeinspect.core.native import system_library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from io import FileIO
    from typing import Any

    Undo = list[Callable[[], object]]

try:
    import ctypes

    _system = system_library()
except Exception:
    _system = None

_signal = __import__("_signal")
_FATAL_SIGNALS = [
    getattr(_signal, name) for name in ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL") if hasattr(_signal, name)
]
# These runtimes fault in the course of normal work, and die if another handler gets the signal first.
_FAULTING_RUNTIMES = ("_jpype", "jnius", "jep", "juliacall", "julia", "clr", "wasmtime", "wasmer")
_SIGNAL_STACK_BYTES = 256 * 1024
_CONTINUE_EXECUTION = -1
_spare_signal_stacks: list[Any] = []


def watch_process(file: FileIO, undo: Undo) -> None:
    """Send evidence of a crash to the file, until the steps added to `undo` have been run, last first."""
    if sys.platform != "win32" and not sys.modules.keys().isdisjoint(_FAULTING_RUNTIMES):
        return
    if not faulthandler.is_enabled():
        _borrow_faulthandler(file, undo)
    elif _system is not None:
        _go_in_front(partial(faulthandler.dump_traceback, file.fileno(), all_threads=True), undo)


def _borrow_faulthandler(file: FileIO, undo: Undo) -> None:
    destination = _Destination(file)

    def give_back() -> None:
        # faulthandler lets go of our destination if the program has taken it over meanwhile.
        if sys.getrefcount(destination) > references:
            faulthandler.disable()

    references = sys.getrefcount(destination)
    undo.append(give_back)
    faulthandler.enable(destination, all_threads=True)


class _Destination:
    """The file as faulthandler sees it, in an object that nothing else refers to."""

    def __init__(self, file: FileIO) -> None:
        self.fileno = file.fileno
        self.flush = file.flush


def _handler(prototype: Any, steps: list[Callable[[], object]], result: int | None = None) -> Any:
    """A C function of one argument that runs the steps once.

    It is made of built-ins alone: a Python frame would run the debugger's and the guard's hooks mid-crash.
    """
    run_steps = filter(().__contains__, map(methodcaller("__call__"), steps))
    return prototype(partial(next, chain(run_steps, [result])))


if sys.platform == "win32":

    def watch_thread(undo: Undo) -> None:
        """Windows needs nothing for each thread: it keeps a few pages for handling a stack overflow."""

    def _go_in_front(testify: Callable[[], object], undo: Undo) -> None:
        python = ctypes.PyDLL("python", handle=sys.dllhandle)
        for install, prototype, result in (
            (_system.SetUnhandledExceptionFilter, ctypes.WINFUNCTYPE(ctypes.c_long, ctypes.c_void_p), -1),
            (python.PyOS_setsig, ctypes.CFUNCTYPE(None, ctypes.c_int), None),
        ):
            install.restype = ctypes.c_void_p
            if result != _CONTINUE_EXECUTION:
                install = partial(install, _signal.SIGABRT)
            previous = ctypes.c_void_p()
            step_aside = partial(install, previous)
            steps = [testify, step_aside]
            if result != _CONTINUE_EXECUTION:
                steps.append(partial(_signal.raise_signal, _signal.SIGABRT))
            handler = _handler(prototype, steps, result)
            undo.append(partial(id, handler))
            previous.value = install(handler)
            undo.append(step_aside)

else:
    if _system is not None:
        _IS_LINUX = sys.platform == "linux"
        _SS_DISABLE, _SA_RESETHAND = (2, 0x80000000) if _IS_LINUX else (4, 4)
        _SignalHandler = ctypes.CFUNCTYPE(None, ctypes.c_int)

        class _SignalStack(ctypes.Structure):
            _flags, _size = ("flags", ctypes.c_int), ("size", ctypes.c_size_t)
            _fields_ = (("start", ctypes.c_void_p), *((_flags, _size) if _IS_LINUX else (_size, _flags)))

        class _SignalAction(ctypes.Structure):
            _fields_ = (
                ("handler", _SignalHandler),
                ("mask", ctypes.c_char * (128 if _IS_LINUX else 4)),
                ("flags", ctypes.c_uint),
                ("rest", ctypes.c_char * 64),
            )

    def watch_thread(undo: Undo) -> None:
        """Give this thread a stack for signal handlers, without which an overflow of its own leaves no trace."""
        if _system is None:
            return
        try:
            memory = _spare_signal_stacks.pop()
        except IndexError:
            memory = ctypes.create_string_buffer(_SIGNAL_STACK_BYTES)
        # macOS checks the size even of a stack that is being disabled.
        previous = _SignalStack()
        ours = _SignalStack(start=ctypes.addressof(memory), size=_SIGNAL_STACK_BYTES)
        undo.append(partial(_spare_signal_stacks.append, memory))
        if _system.sigaltstack(ctypes.byref(ours), ctypes.byref(previous)) == 0:
            previous.size = previous.size or _SIGNAL_STACK_BYTES
            undo.append(partial(_system.sigaltstack, ctypes.byref(previous), None))

    def _go_in_front(testify: Callable[[], object], undo: Undo) -> None:
        if sys.platform not in ("linux", "darwin"):
            return
        for number in _FATAL_SIGNALS:
            previous = _SignalAction()
            _system.sigaction(number, None, ctypes.byref(previous))
            step_aside = partial(_system.sigaction, number, ctypes.byref(previous), None)
            ours = _SignalAction.from_buffer_copy(previous)
            ours.handler = _handler(_SignalHandler, [testify, step_aside, partial(getattr(_system, "raise"), number)])
            ours.flags |= _SA_RESETHAND  # A handler that fails must not be tried for ever.
            undo += [partial(id, ours), step_aside]
            _system.sigaction(number, ctypes.byref(ours), None)
