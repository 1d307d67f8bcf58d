"""What any system can do to keep a copy to itself."""

from __future__ import annotations

import _signal
import faulthandler
import os
import posix
import signal
import stat
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from safeinspect.base.causes import Cause, Reason, Refusal
from safeinspect.cpython import copies, versions
from safeinspect.guard.crashes import survival
from safeinspect.libraries.forking import GPU_DEVICES
from safeinspect.snapshot.inside import connections
from safeinspect.snapshot.inside.descriptors import STATELESS_DEVICES
from safeinspect.snapshot.libc import libc

# Ends the copy, having told the program why.
Stop = Callable[[Cause], NoReturn]

FAULTS = [int(each) for each in (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT)]
_SYNCHRONOUS = [*FAULTS, int(signal.SIGSYS), int(signal.SIGTRAP)]
_ASYNCHRONOUS = _signal.valid_signals() - set(_SYNCHRONOUS)
_OWN_STATE = ("/proc/self/", "/proc/thread-self/")
_SAME_IN_A_COPY = ("maps", "exe", "cmdline", "environ", "auxv", "cgroup", "mountinfo", "mounts")


class Exits(NamedTuple):
    stop: Stop
    retry: Stop  # for a cause that may have passed by the time that a fresh copy tries


def die_quietly(trace_descriptor: int) -> None:
    """Call none of the program's crash handlers, but write the stack to this descriptor."""
    survival.switch_off()
    faulthandler.disable()
    for number in _SYNCHRONOUS:
        libc.signal(number, None)
    faulthandler.enable(trace_descriptor, all_threads=False, **versions.WITHOUT_C_STACK)
    _signal.pthread_sigmask(signal.SIG_SETMASK, _ASYNCHRONOUS)
    sys.dont_write_bytecode = True


def refuse_audited_effects(stop: Stop) -> None:
    """For what a filter on system calls cannot see."""

    def on_audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "builtins.id":
            return  # Nearly every event is this one.
        if event in ("open", "os.listdir", "os.scandir"):
            effect = _effect_of_opening(arguments[0])
            if effect:
                stop(Refusal(effect))
        elif event in ("gc.get_objects", "gc.get_referrers", "sys._current_frames", "sys._current_exceptions"):
            if sys._getframe(1).f_code is not copies.unfrozen_objects.__code__:
                stop(Refusal(Reason.PROCESS_STATE))  # The program's objects and threads are hidden here.
        elif event in ("subprocess.Popen", "os.system", "os.posix_spawn"):
            # These block every signal first, so that a filter's handler would never hear of it.
            stop(Refusal(Reason.PROCESS))
        elif event == "sqlite3.connect":
            connections.note_connecting()

    sys.addaudithook(on_audit)


def _effect_of_opening(path: object) -> Reason | None:
    """Reading is harmless, except from something that is used up by it or that is different in a copy."""
    if not isinstance(path, (str, bytes, os.PathLike)):
        return None
    try:
        name = os.fsdecode(path)
        status = posix.stat(name)
    except (OSError, ValueError):
        return None
    if (name.startswith(_OWN_STATE) or name == "/dev/fd") and not name.endswith(_SAME_IN_A_COPY):
        return Reason.PROCESS_STATE
    return effect_of_opening_special_file(name, status)


def effect_of_opening_special_file(path: str, status: os.stat_result) -> Reason | None:
    """Even with nothing read, opening a pipe wakes its writer, and opening a serial port resets what is behind it."""
    if stat.S_ISFIFO(status.st_mode) or path.startswith(("/dev/stdin", "/dev/fd/")):
        return Reason.PIPE
    if not stat.S_ISCHR(status.st_mode) or status.st_rdev in STATELESS_DEVICES:
        return None
    return Reason.GPU if path.startswith(GPU_DEVICES) else Reason.DEVICE
