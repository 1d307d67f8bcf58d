"""What /proc says about a process. Where there is no /proc, it says nothing."""

from __future__ import annotations

import ctypes
import os
import posix
from collections.abc import Container

from safeinspect.base.standard import mmap
from safeinspect.snapshot.libc import libc
from safeinspect.snapshot.linux import syscalls
from safeinspect.snapshot.platform import Wait
from safeinspect.static.interruptions import Suppress

ROOT = "/proc"

_FUTEX_WAITS = (0, 9)
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
_Buffer = ctypes.c_char * (1 << 14)


def read(path: str, *, only_the_start: bool = False) -> bytes:
    """It keeps the GIL: a file comes a page at a time, and a busy thread would take its turn after each."""
    descriptor = libc.open(f"{ROOT}/{path}".encode(), os.O_RDONLY | os.O_CLOEXEC)
    if descriptor < 0:
        return b""
    try:
        pieces, buffer = [], _Buffer()
        while (size := libc.read(descriptor, buffer, len(buffer))) > 0:
            pieces.append(buffer[:size])
            if only_the_start:
                break
        return b"".join(pieces)  # type: ignore[arg-type]
    finally:
        libc.close(descriptor)


def read_memory(pid: int, address: int, size: int) -> bytes:
    with Suppress(OSError, OverflowError):
        descriptor = posix.open(f"{ROOT}/{pid}/mem", os.O_RDONLY)
        try:
            return posix.pread(descriptor, size, address)
        finally:
            posix.close(descriptor)
    return b""


def descriptor_limit() -> int:
    """A number above that of every open descriptor, or 0. Listing them takes many times as long as trying each."""
    size = read("self/status").partition(b"\nFDSize:")[2].split(None, 1)
    return int(size[0]) if size else 0


def private_megabytes(pid: int | str) -> float:
    pages = read(f"{pid}/statm").split()
    return (int(pages[1]) - int(pages[2])) * mmap.PAGESIZE / 2**20 if pages else 0


def seconds_queued(pid: int) -> float:
    fields = read(f"{pid}/schedstat").split()
    return int(fields[1]) / 1e9 if fields else 0


def seconds_in_kernel(pid: int) -> float:
    fields = read(f"{pid}/stat").rpartition(b")")[2].split()  # from the state on: the name before it may hold spaces
    return int(fields[12]) / _TICKS_PER_SECOND if fields else 0


def waits(pid: int | str, skipped: Container[int]) -> dict[int, Wait | None]:
    return {thread: None if thread in skipped else _wait(f"{pid}/task/{thread}") for thread in _threads(pid)}


def progress(skipped: Container[int]) -> dict[int, bytes]:
    return {thread: b"" if thread in skipped else _progress(f"self/task/{thread}") for thread in _threads("self")}


def _threads(pid: int | str) -> list[int]:
    with Suppress(OSError):
        return list(map(int, posix.listdir(f"{ROOT}/{pid}/task")))
    return []


def _progress(thread: str) -> bytes:
    """A thread's times are brought up to date when it goes to sleep, and a system that keeps none gives zeros."""
    times = read(f"{thread}/schedstat") if read(f"{thread}/syscall")[:1].isdigit() else b""
    return times if times.strip(b"0 \n") else b""


def _wait(thread: str) -> Wait | None:
    call = read(f"{thread}/syscall").split()
    if not syscalls.SUPPORTED or len(call) < 5 or int(call[0]) != syscalls.ALL["futex"]:
        return None
    address, operation, expected, timeout = (int(argument, 16) for argument in call[1:5])
    if operation & 0x7F not in _FUTEX_WAITS:
        return None
    return Wait(address, expected, bool(timeout), read(f"{thread}/schedstat"))
