"""What /proc says about a process. Where there is no /proc, it says nothing."""

from __future__ import annotations

import mmap
import os
import posix

from safeinspect.snapshot.linux import syscalls

_FUTEX_WAITS = (0, 9)


def read(path: str) -> bytes:
    try:
        descriptor = posix.open(f"/proc/{path}", os.O_RDONLY)
    except OSError:
        return b""
    try:
        return b"".join(iter(lambda: posix.read(descriptor, 1 << 16), b""))
    except OSError:
        return b""
    finally:
        posix.close(descriptor)


def private_megabytes(pid: int | str) -> float:
    """Resident memory that no file backs."""
    pages = read(f"{pid}/statm").split()
    return (int(pages[1]) - int(pages[2])) * mmap.PAGESIZE / 2**20 if pages else 0


def seconds_queued(pid: int) -> float:
    """How long the process has been ready to run while the processors were busy with others."""
    fields = read(f"{pid}/schedstat").split()
    return int(fields[1]) / 1e9 if fields else 0


def endless_waits(pid: int) -> list[bytes]:
    """A description of each thread if all of them are asleep on a lock with no timeout; otherwise nothing."""
    try:
        threads = posix.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    waits = []
    for thread in threads:
        call = read(f"{pid}/task/{thread}/syscall").split()
        if len(call) < 5 or int(call[0]) != syscalls.ALL["futex"]:
            return []
        if int(call[2], 16) & 0x7F not in _FUTEX_WAITS or int(call[4], 16):
            return []
        # Its time on the CPU tells a thread that sleeps from one that keeps waking.
        waits.append(call[1] + read(f"{pid}/task/{thread}/schedstat"))
    return waits
