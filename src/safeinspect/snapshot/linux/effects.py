"""Saying what a system call that the filter has stopped would have done."""

from __future__ import annotations

import ctypes
import signal

from safeinspect.base.causes import Crash, Reason, Refusal
from safeinspect.snapshot.inside.containment import FAULTS, Stop
from safeinspect.snapshot.inside.descriptors import Descriptors
from safeinspect.snapshot.linux import syscalls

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
# Where a signal handler finds the call's first two arguments, and its number.
_ARGUMENTS_OFFSET = 104 if syscalls.MACHINE == "x86_64" else 184
_SYSCALL_OFFSET = 24


def report(stop: Stop, descriptors: Descriptors, program_pid: int, information: int, context: int) -> None:
    """`information` and `context` are the addresses that the handler of SIGSYS was given."""
    number = ctypes.c_int.from_address(information + _SYSCALL_OFFSET).value
    first, second = (ctypes.c_long * 2).from_address(context + _ARGUMENTS_OFFSET)
    if number == syscalls.ALL["kill"] and first == program_pid and second in FAULTS:
        stop(Crash(signal.Signals(second).name))
    if number in _POLLS:
        stop(Refusal(descriptors.cut.get(ctypes.c_int.from_address(first).value, Reason.SOCKET)))
    if number in _ON_A_DESCRIPTOR and ctypes.c_int(first).value in descriptors.cut:
        stop(Refusal(descriptors.cut[ctypes.c_int(first).value]))
    stop(Refusal(_EFFECTS.get(number, Reason.SYSTEM_CALL), str(number)))
