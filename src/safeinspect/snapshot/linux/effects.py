"""Saying what a system call that the filter has stopped would have done."""

from __future__ import annotations

import ctypes
import fcntl
import signal

from safeinspect.base.causes import Crash, Reason, Refusal
from safeinspect.snapshot.inside.containment import FAULTS, Stop
from safeinspect.snapshot.inside.descriptors import Descriptors
from safeinspect.snapshot.libc import libc
from safeinspect.snapshot.linux import syscalls
from safeinspect.snapshot.linux.traps import Trap, as_int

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
_POLLS = {syscalls.ALL.get("poll"), syscalls.ALL["ppoll"]}


def answer_flags(descriptors: Descriptors, trap: Trap) -> bool:
    """Answer a call that asks how a file is open, which it no longer is. False if this is another call."""
    number, command = map(as_int, trap.arguments[:2])
    if trap.number != syscalls.ALL["fcntl"] or command != fcntl.F_GETFL or number not in descriptors.files:
        return False
    trap.answer(descriptors.flags[number])
    return True


def report(stop: Stop, descriptors: Descriptors, program_pid: int, trap: Trap) -> None:
    number, (first, second, third, *_) = trap.number, trap.arguments
    if number == syscalls.ALL["kill"] and first == program_pid and second in FAULTS:
        stop(Crash(signal.Signals(second).name))
    if number == syscalls.ALL["tgkill"] and first == libc.getpid() and third in FAULTS:
        stop(Crash(signal.Signals(third).name))  # The ids have wrapped round, so the filter does not know this branch.
    if number in _POLLS:
        stop(Refusal(descriptors.cut.get(ctypes.c_int.from_address(first).value, Reason.SOCKET)))
    if trap.descriptor in descriptors.cut:
        stop(Refusal(descriptors.cut[trap.descriptor]))
    stop(Refusal(_EFFECTS.get(number, Reason.SYSTEM_CALL), str(number)))
