"""Having a dying process write a report of the fault to a file. Being killed from outside writes nothing.

This is for a process in which `survival.py` cannot put its own handlers in place. faulthandler does it best, but it has
one destination, which cannot be read back. So when the program is using it, a handler of ours goes in front of the
program's instead: it writes to our file, steps aside and passes the fault on. So does one for SIGTRAP, which
faulthandler leaves out, and with which a failed assertion ends on arm64.
"""

from __future__ import annotations

import ctypes
import faulthandler
import sys
from collections.abc import Callable
from functools import partial
from io import FileIO
from itertools import chain
from operator import methodcaller
from typing import Any

from safeinspect.base.native import system_library
from safeinspect.base.signals import SA_RESETHAND, SignalAction, SignalStack
from safeinspect.cpython import versions
from safeinspect.libraries.native_code import FAULTING_RUNTIMES

Steps = list[Callable[[], object]]

_system = system_library()
_SignalHandler = ctypes.CFUNCTYPE(None, ctypes.c_int)
_signal = __import__("_signal")
_FATAL_SIGNALS = [
    getattr(_signal, name) for name in ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL") if hasattr(_signal, name)
]
_SIGNAL_STACK_BYTES = 256 * 1024
_CONTINUE_EXECUTION = -1
_spare_signal_stacks: list[Any] = []


def report_faults(file: FileIO, undo: Steps) -> None:
    """Send evidence of a crash to the file, until the steps added to `undo` have been run, last first."""
    if sys.platform != "win32" and not sys.modules.keys().isdisjoint(FAULTING_RUNTIMES):
        return
    name_thread = partial(faulthandler.dump_traceback, file.fileno(), all_threads=True)
    report: Steps = [partial(file.write, b"Fatal Python error\n"), name_thread]
    if not faulthandler.is_enabled():
        _borrow_faulthandler(file, undo)
    else:
        _go_in_front(report, undo)
    if sys.platform in ("linux", "darwin"):
        _replace(_signal.SIGTRAP, report, undo)


def _borrow_faulthandler(file: FileIO, undo: Steps) -> None:
    destination = _Destination(file)

    def give_back() -> None:
        # faulthandler lets go of our destination if the program has taken it over meanwhile.
        if sys.getrefcount(destination) > references:
            faulthandler.disable()

    references = sys.getrefcount(destination)
    undo.append(give_back)
    faulthandler.enable(destination, all_threads=True, **versions.WITHOUT_C_STACK)


class _Destination:
    """The file as faulthandler sees it, in an object that nothing else refers to."""

    def __init__(self, file: FileIO) -> None:
        self.fileno = file.fileno
        self.flush = file.flush


def _handler(prototype: Any, steps: Steps, result: int | None = None) -> Any:
    """A C function of one argument that runs the steps once.

    It is made of built-ins alone: a Python frame would run the debugger's and the guard's hooks mid-crash.
    """
    run_steps = filter(().__contains__, map(methodcaller("__call__"), steps))
    return prototype(partial(next, chain(run_steps, [result])))


if sys.platform == "win32":
    _ExceptionFilter = ctypes.WINFUNCTYPE(ctypes.c_long, ctypes.c_void_p)
    _set_filter = _system.SetUnhandledExceptionFilter
    _set_signal = ctypes.PyDLL("python", handle=sys.dllhandle).PyOS_setsig
    _set_filter.restype = _set_signal.restype = ctypes.c_void_p

    def prepare_thread(undo: Steps) -> None:
        """Windows needs nothing for each thread: it keeps a few pages for handling a stack overflow."""

    def _go_in_front(report: Steps, undo: Steps) -> None:
        # Running the faulting instruction again is what passes an exception on.
        _replace(_set_filter, partial(_handler, _ExceptionFilter, result=_CONTINUE_EXECUTION), report, [], undo)
        abort_again: Steps = [partial(_signal.raise_signal, _signal.SIGABRT)]
        _replace(partial(_set_signal, _signal.SIGABRT), partial(_handler, _SignalHandler), report, abort_again, undo)

    def _replace(swap: Any, make_handler: Any, report: Steps, pass_on: Steps, undo: Steps) -> None:
        previous = ctypes.c_void_p()
        handler = make_handler([*report, partial(swap, previous), *pass_on])

        def give_back() -> None:
            installed = swap(previous)
            if installed != ctypes.c_void_p.from_buffer_copy(handler).value:  # The program has changed it meanwhile.
                swap(ctypes.c_void_p(installed))

        previous.value = swap(handler)
        undo.append(give_back)

else:

    def prepare_thread(undo: Steps) -> None:
        """Give this thread a stack for signal handlers, without which an overflow of its own leaves no trace."""
        try:
            memory = _spare_signal_stacks.pop()
        except IndexError:
            memory = ctypes.create_string_buffer(_SIGNAL_STACK_BYTES)
        previous = SignalStack()
        ours = SignalStack(start=ctypes.addressof(memory), size=_SIGNAL_STACK_BYTES)
        undo.append(partial(_spare_signal_stacks.append, memory))
        if _system.sigaltstack(ctypes.byref(ours), ctypes.byref(previous)) == 0:
            previous.size = previous.size or _SIGNAL_STACK_BYTES  # macOS checks it even when disabling.
            undo.append(partial(_system.sigaltstack, ctypes.byref(previous), None))

    def _go_in_front(report: Steps, undo: Steps) -> None:
        if sys.platform in ("linux", "darwin"):
            for number in _FATAL_SIGNALS:
                _replace(number, report, undo)

    def _replace(number: int, report: Steps, undo: Steps) -> None:
        previous = SignalAction()
        _system.sigaction(number, None, ctypes.byref(previous))
        step_aside = partial(_system.sigaction, number, ctypes.byref(previous), None)
        handler = _handler(_SignalHandler, [*report, step_aside, partial(getattr(_system, "raise"), number)])
        action = SignalAction.from_buffer_copy(previous)
        action.handler = ctypes.c_void_p.from_buffer_copy(handler).value
        action.flags |= SA_RESETHAND  # A handler that fails must not be tried for ever.

        def give_back() -> None:
            _system.sigaction(number, None, ctypes.byref(action))
            if action.handler == ctypes.c_void_p.from_buffer_copy(handler).value:  # Or the program has changed it.
                step_aside()

        undo.append(give_back)
        _system.sigaction(number, ctypes.byref(action), None)
