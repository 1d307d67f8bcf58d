"""The kernel filter that stops a copy at its first outside effect, whether Python or C asks for it.

It guards against accidents and is no security sandbox. What is not known to be harmless raises SIGSYS.
"""

from __future__ import annotations

import ctypes
import errno
import re
import struct
from collections import deque
from collections.abc import Collection, Iterable
from itertools import chain, repeat
from operator import setitem
from typing import NamedTuple

from safeinspect.snapshot.inside.containment import FAULTS
from safeinspect.snapshot.inside.descriptors import Descriptors
from safeinspect.snapshot.libc import libc
from safeinspect.snapshot.linux import syscalls, traps

Run = tuple[int, int]  # the first and the last of some consecutive descriptors

_LOAD, _JUMP, _IF_EQUAL, _IF_ABOVE, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x05, 0x15, 0x25, 0x35, 0x45, 0x06
_ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _MODE_FILTER = 22, 38, 2
_SIZE = 8
# A filter has at most 4,096 instructions, and each run of descriptors takes three, in each of seven places.
_MOST_RUNS = 170
_SPLITS = 5  # what is cut from some number up is still several runs, round those that the copy keeps
_MARKED = re.compile(b"\1+")

_CLONE_THREAD, _MAP_SHARED, _MAP_ANONYMOUS, _PROT_WRITE, _MADV_REMOVE = 0x10000, 0x01, 0x20, 0x02, 9
_HARMLESS_IOCTLS = (0x5401, 0x802C542A, 0x5413, 0x5450, 0x5451)  # is it a terminal, its size, close-on-exec
_F_GETFD, _F_SETFD, _LOCK_COMMANDS = 1, 2, (5, 6, 7, 36, 37, 38)
_CLOCK_REALTIME, _CPU_CLOCKS = 0, (2, 3)


def _instruction(code: int, operand: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, if_true, if_false, operand)


_ALLOW = _instruction(_RETURN, 0x7FFF0000)
_TRAP = _instruction(_RETURN, 0x00030000)


def _answer(error_number: int) -> bytes:
    return _instruction(_RETURN, 0x00050000 | error_number)


def _argument(index: int) -> bytes:
    return _instruction(_LOAD, 16 + 8 * index)


def _when(values: Iterable[int], block: bytes, test: int = _IF_EQUAL) -> bytes:
    """Run `block` if the loaded word passes the test for any of the values. It must return, or load that word again."""
    values = list(values)
    tests = (_instruction(test, value, len(values) - index) for index, value in enumerate(values))
    return b"".join(tests) + _instruction(_JUMP, len(block) // _SIZE) + block


def _for(names: Iterable[str], block: bytes) -> bytes:
    return _when((syscalls.ALL[name] for name in names if name in syscalls.ALL), block)


def _runs(*groups: Collection[int]) -> list[Run]:
    """Of all their numbers together. There may be very many, so no bytecode runs for each."""
    marks = bytearray(1 + max(chain([0], *groups)))
    deque(map(setitem, repeat(marks), chain(*groups), repeat(1)), 0)
    return [(run.start(), run.end() - 1) for run in _MARKED.finditer(marks)]


def _on_descriptors(runs: Iterable[Run], verdict: bytes, otherwise: bytes = _ALLOW, index: int = 0) -> bytes:
    """The verdict if that argument is in one of these."""
    tests = (_instruction(_IF_AT_LEAST, low, 0, 2) + _instruction(_IF_ABOVE, high, 1) + verdict for low, high in runs)
    return _argument(index) + b"".join(tests) + otherwise


def _allow_if(index: int, values: Iterable[int], test: int = _IF_EQUAL) -> bytes:
    return _argument(index) + _when(values, _ALLOW, test)


def _trap_if(index: int, values: Iterable[int], test: int = _IF_EQUAL) -> bytes:
    return _argument(index) + _when(values, _TRAP, test)


_NUMBER = _instruction(_LOAD, 0)
_OWN_CALLS = _NUMBER + _for(traps.PASSABLE, _allow_if(4, [traps.PASSWORD]) + _NUMBER)
# Built once, in the program, so that each copy adds only what depends on its descriptors.
_FIXED_RULES = b"".join(
    (
        _for(syscalls.HARMLESS, _ALLOW),
        # Only a path tells a file from a pipe or a device, so `files` has to see it.
        _for(["open", "openat"], _TRAP),
        _for(
            ["mmap"], _argument(3) + _when([_MAP_SHARED], _trap_if(2, [_PROT_WRITE], _IF_ANY_BIT), _IF_ANY_BIT) + _ALLOW
        ),
        _for(["madvise"], _trap_if(2, [_MADV_REMOVE]) + _ALLOW),
        _for(["ioctl"], _allow_if(1, _HARMLESS_IOCTLS) + _TRAP),
        _for(["clone"], _allow_if(0, [_CLONE_THREAD], _IF_ANY_BIT) + _TRAP),
        # Their arguments are out of a filter's sight. The C library then uses the older call.
        _for(["clone3", "openat2"], _answer(errno.ENOSYS)),
        _for(["kill", "poll", "ppoll"], _allow_if(1, [0]) + _TRAP),
        _for(["select", "pselect6", "prlimit64"], _allow_if(0, [0]) + _TRAP),
        # Any thread but its own may be the program's.
        _for(["sched_setaffinity"], _allow_if(0, [0]) + _answer(0)),
        _for(["clock_gettime"], _trap_if(0, _CPU_CLOCKS) + _ALLOW),
    )
)


class Ranges(NamedTuple):
    unreadable: list[Run]
    unwritable: list[Run]


def make_fit(descriptors: Descriptors) -> Ranges:
    """Cut as many more of them as it takes for the filter to have room."""
    while True:
        ranges = Ranges(_runs(descriptors.cut, descriptors.dormant), _runs(descriptors.cut, descriptors.files))
        beyond = [
            runs[_MOST_RUNS][0] for runs in (*ranges, _runs(descriptors.unfollowed)) if len(runs) > _MOST_RUNS + _SPLITS
        ]
        if not beyond:
            return ranges
        descriptors.cut_from(min(beyond))


def _own_signals(own_pid: int, program_pid: int) -> bytes:
    """A branch inherits the filter but has a later id. The C library's `tgkill` always names the caller's process.

    `tkill` names only a thread. Its faults pass, or a branch's abort would not read as a crash.
    """
    own = _allow_if(0, [own_pid]) + _when([program_pid], _TRAP)
    later = {"tgkill": _ALLOW, "tkill": _allow_if(1, FAULTS) + _TRAP}
    return b"".join(_for([name], own + _when([own_pid], rule, _IF_ABOVE) + _TRAP) for name, rule in later.items())


def install(own_pid: int, program_pid: int, ranges: Ranges, preads: Collection[int], *, sleeps: bool) -> bool:
    """Filter this thread and those that it starts. False if the kernel will not.

    It also traps `pread` on these descriptors, and with `sleeps` the C library's sleeps.
    """
    if not syscalls.SUPPORTED:
        return False
    unreadable, unwritable = ranges
    reading, writing = _on_descriptors(unreadable, _TRAP), _on_descriptors(unwritable, _TRAP)
    fcntl = _allow_if(1, [_F_SETFD]) + _when(_LOCK_COMMANDS, _TRAP) + _when([_F_GETFD], reading) + writing
    rules = b"".join(
        (
            _OWN_CALLS,
            _for(["clock_nanosleep"], _trap_if(0, [_CLOCK_REALTIME]) + _ALLOW) if sleeps else b"",
            _for(
                ["mmap"], _allow_if(3, [_MAP_ANONYMOUS], _IF_ANY_BIT) + _on_descriptors(unreadable, _TRAP, _NUMBER, 4)
            ),
            _FIXED_RULES,
            _for(["pread64"], _on_descriptors(_runs(preads), _TRAP, otherwise=_NUMBER)),
            _for(syscalls.READS, reading),
            _for(syscalls.WRITES, writing),
            _for(["fcntl"], fcntl),
            # If a number came free, a new file that got it would be taken for the old one.
            _for(["close"], _on_descriptors(unwritable, _answer(0))),
            _own_signals(own_pid, program_pid),
            _TRAP,
        )
    )
    code = _instruction(_LOAD, 4) + _when([_ARCHITECTURES[syscalls.MACHINE]], rules) + _TRAP
    buffer = ctypes.create_string_buffer(code, len(code))
    program = struct.pack("HP", len(code) // _SIZE, ctypes.addressof(buffer))
    return not libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) and not libc.prctl(
        _PR_SET_SECCOMP, _MODE_FILTER, program, 0, 0
    )
