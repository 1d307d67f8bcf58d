"""Opening and reading files in a copy, on the kernel's behalf.

Opening can be an effect in itself. A named pipe loses its data, a device may be reset, and a program that watches a
folder hears of it. The filter cannot read a path, so it stops every opening, and those that are harmless are made here.
It also stops each use of a dormant file (see `descriptors`), which is made again on a descriptor that is really open.
"""

from __future__ import annotations

import ctypes
import fcntl
import os
import posix

from safeinspect.base.causes import Reason, Refusal
from safeinspect.snapshot.inside.containment import Stop, effect_of_opening_special_file
from safeinspect.snapshot.inside.descriptors import Descriptors
from safeinspect.snapshot.libc import libc
from safeinspect.snapshot.linux import proc, syscalls, traps
from safeinspect.snapshot.linux.traps import AT_FDCWD, Trap, as_int

_WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_READING = {*syscalls.READS.values(), syscalls.ALL["mmap"]}
_M_ARENA_MAX, _MOST_ARENAS = -8, 1024


class Files:
    def __init__(self, descriptors: Descriptors, stop: Stop) -> None:
        self._descriptors, self._stop = descriptors, stop
        self._awake: dict[int, int] = {}  # what stands for each dormant file that has been used
        # Left to choose this itself, malloc opens a file, and the handler of that would call malloc again.
        if hasattr(libc, "mallopt"):
            libc.mallopt(_M_ARENA_MAX, _MOST_ARENAS)

    def refuse_if_noticed(self, trap: Trap) -> None:
        """End the copy if this call opens something that must not be opened, even to read it."""
        if not (opening := _opening(trap)) or not opening[1]:
            return
        path = os.fsdecode(ctypes.string_at(opening[1]))
        if opening[0] != AT_FDCWD:
            path = os.path.join(f"{proc.ROOT}/self/fd/{opening[0]}", path)
        try:
            reason = effect_of_opening_special_file(path, posix.stat(path))
        except OSError:
            return
        if not reason and not opening[2] & _WRITING_FLAGS and self._descriptors.is_watched(path):
            reason = Reason.WATCHED_FILE
        if reason:
            self._stop(Refusal(reason))

    def emulate(self, trap: Trap) -> bool:
        """Answer a call that only reads. False if this is another call."""
        if opening := _opening(trap):
            if not opening[2] & _WRITING_FLAGS:
                trap.answer(traps.call("openat", *opening))
            return not opening[2] & _WRITING_FLAGS
        number, arguments = trap.descriptor, list(trap.arguments)
        if number not in self._descriptors.dormant:
            return False
        if trap.number == syscalls.ALL["fcntl"] and as_int(arguments[1]) == fcntl.F_GETFD:
            trap.answer(traps.call("fcntl", number, fcntl.F_GETFD))
            return True
        if trap.number in _READING:
            arguments[traps.DESCRIPTOR_INDEX[trap.number]] = self._wake(number)
            trap.answer(traps.repeat(trap.number, arguments))
        return trap.number in _READING

    def _wake(self, number: int) -> int:
        if number not in self._awake:
            try:
                self._awake[number] = self._descriptors.open_again(number)
            except OSError:
                self._stop(Refusal(Reason.FILE))
        return self._awake[number]


def _opening(trap: Trap) -> tuple[int, int, int] | None:
    """The folder, the address of the path and the flags, if the call opens a file."""
    if trap.number == syscalls.ALL["openat"]:
        return as_int(trap.arguments[0]), trap.arguments[1], as_int(trap.arguments[2])
    return (AT_FDCWD, trap.arguments[0], as_int(trap.arguments[1])) if trap.number == syscalls.ALL.get("open") else None
