"""Making a new copy unable to touch anything outside itself, and saying what it tried."""

from __future__ import annotations

import _signal
import contextlib
import ctypes
import faulthandler
import os
import posix
import re
import resource
import signal
import stat
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from safeinspect.base.causes import Cause, Crash, Reason, Refusal
from safeinspect.snapshot.descriptors import Descriptors
from safeinspect.snapshot.libc import libc, on_fault
from safeinspect.snapshot.linux import seccomp, syscalls

# Ends the copy, having told the program why.
Stop = Callable[[Cause], NoReturn]

_FAULTS = [int(each) for each in (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT)]
_SYNCHRONOUS = [*_FAULTS, int(signal.SIGSYS), int(signal.SIGTRAP)]
_ASYNCHRONOUS = _signal.valid_signals() - set(_SYNCHRONOUS)
_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE = 1, 4
_EFFECTS = {
    number: effect
    for calls, effect in (
        (syscalls.SOCKETS, Reason.SOCKET),
        (syscalls.FILE_CHANGES, Reason.FILE_SYSTEM),
        (syscalls.WRITES, Reason.FILE_WRITE),
        (syscalls.LOCKS, Reason.FILE_LOCK),
        (syscalls.PROCESSES, Reason.PROCESS),
        (syscalls.SIGNALS, Reason.SIGNAL),
        (syscalls.WAITS, Reason.CHILD_STATE),
        (syscalls.PROCESS_STATE, Reason.PROCESS_STATE),
        (syscalls.SHARED_MEMORY, Reason.SHARED_MEMORY),
    )
    for number in calls.values()
}
_ON_A_DESCRIPTOR = {*syscalls.READS.values(), *syscalls.WRITES.values(), syscalls.ALL["ioctl"], syscalls.ALL["fcntl"]}
_POLLS = {syscalls.ALL.get("poll"), syscalls.ALL["ppoll"]}
# Where a signal handler finds the call's first two arguments, and the fields of siginfo_t.
_ARGUMENTS_OFFSET = 104 if syscalls.MACHINE == "x86_64" else 184
_ADDRESS_OFFSET, _SYSCALL_OFFSET = 16, 24
_WRITABLE_SHARED = re.compile(rb"([0-9a-f]+)-([0-9a-f]+)")
_OWN_STATE = ("/proc/self/", "/proc/thread-self/")
_SAME_IN_A_COPY = ("maps", "exe", "cmdline", "environ", "auxv", "cgroup", "mountinfo", "mounts")


def detach(program_pid: int, trace_descriptor: int) -> None:
    """Die quietly, and never later than the program."""
    _signal.pthread_sigmask(signal.SIG_SETMASK, _ASYNCHRONOUS)
    if sys.platform == "linux":
        libc.prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
        with contextlib.suppress(OSError):
            score = posix.open("/proc/self/oom_score_adj", os.O_WRONLY)
            posix.write(score, b"1000")
            posix.close(score)
    if posix.getppid() != program_pid:
        posix._exit(0)
    try:
        # One byte is too small for a core file, and is also the limit that turns off a crash reporter's pipe.
        resource.setrlimit(resource.RLIMIT_CORE, (1, 1))
    except (OSError, ValueError):
        if sys.platform == "linux":
            libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    faulthandler.disable()
    for number in _SYNCHRONOUS:
        libc.signal(number, None)
    options: dict[str, Any] = {"c_stack": False} if sys.version_info >= (3, 14) else {}
    faulthandler.enable(trace_descriptor, all_threads=False, **options)
    sys.dont_write_bytecode = True


def contain(descriptors: Descriptors, mappings: bytes, own_memory: int, program_pid: int, stop: Stop) -> bool:
    """Have every outside effect call `stop`. False if this system cannot do that."""
    if not syscalls.SUPPORTED:
        return False

    def on_system_call(information: int, context: int) -> None:
        number = ctypes.c_int.from_address(information + _SYSCALL_OFFSET).value
        first, second = (ctypes.c_long * 2).from_address(context + _ARGUMENTS_OFFSET)
        if number == syscalls.ALL["kill"] and first == program_pid and second in _FAULTS:
            stop(Crash(signal.Signals(second).name))
        if number in _POLLS:
            stop(Refusal(descriptors.cut.get(ctypes.c_int.from_address(first).value, Reason.SOCKET)))
        if number in _ON_A_DESCRIPTOR and ctypes.c_int(first).value in descriptors.cut:
            stop(Refusal(descriptors.cut[ctypes.c_int(first).value]))
        stop(Refusal(_EFFECTS.get(number, Reason.SYSTEM_CALL), str(number)))

    def on_audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            effect = _effect_of_opening(arguments[0])
            if effect:
                stop(Refusal(effect))
        elif event in ("gc.get_objects", "gc.get_referrers"):
            stop(Refusal(Reason.PROCESS_STATE))  # the program's objects are frozen out of the collector's sight
        elif event in ("subprocess.Popen", "os.system", "os.posix_spawn"):
            # These block every signal first, so that the handler above would never hear of it.
            stop(Refusal(Reason.PROCESS))

    _protect_shared_memory(mappings, own_memory, stop)
    on_fault(signal.SIGSYS, on_system_call)
    sys.addaudithook(on_audit)
    return seccomp.install(posix.getpid(), descriptors.cut, {*descriptors.cut, *descriptors.files})


def _effect_of_opening(path: object) -> Reason | None:
    """Reading is harmless, except from something that is used up by it or that is different in a copy."""
    if not isinstance(path, (str, bytes, os.PathLike)):
        return None
    try:
        name = os.fsdecode(path)
        status = posix.stat(name)
    except (OSError, ValueError):
        return None
    if name.startswith(_OWN_STATE) and not name.endswith(_SAME_IN_A_COPY):
        return Reason.PROCESS_STATE
    if stat.S_ISFIFO(status.st_mode) or name.startswith(("/dev/stdin", "/dev/fd/")):
        return Reason.PIPE
    return Reason.DEVICE if stat.S_ISCHR(status.st_mode) and os.major(status.st_rdev) != 1 else None


def _protect_shared_memory(mappings: bytes, own_memory: int, stop: Stop) -> None:
    regions = []
    for before in mappings.replace(b" rwxs ", b" rw-s ").split(b" rw-s ")[:-1]:
        found = _WRITABLE_SHARED.fullmatch(before.rpartition(b"\n")[2])
        if found and int(found[1], 16) != own_memory:
            regions.append(range(int(found[1], 16), int(found[2], 16)))
    if not regions:
        return
    for region in regions:
        if libc.mprotect(region.start, len(region), 1):
            raise OSError("shared memory could not be made read-only")

    def on_segmentation_fault(information: int, context: int) -> None:
        address = ctypes.c_size_t.from_address(information + _ADDRESS_OFFSET).value
        if any(address in region for region in regions):
            stop(Refusal(Reason.SHARED_MEMORY))
        stop(Crash("SIGSEGV"))

    on_fault(signal.SIGSEGV, on_segmentation_fault)
