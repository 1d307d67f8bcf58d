"""A system call that the filter has stopped, as the handler of SIGSYS finds it."""

from __future__ import annotations

import ctypes

from safeinspect.snapshot.libc import libc
from safeinspect.snapshot.linux import syscalls

# As the fifth argument, which none of these calls uses, it tells the filter that our own code is calling.
PASSWORD = 0x5AFE1259
AT_FDCWD = -100
PASSABLE = ("openat", "pread64", "fcntl", "memfd_create", "clock_nanosleep", "clone")

# Which argument of a call is its descriptor.
DESCRIPTOR_INDEX = {
    **{syscalls.ALL[name]: 0 for name in (*syscalls.READS, *syscalls.WRITES, "ioctl", "fcntl")},
    syscalls.ALL["mmap"]: 4,
}

_NUMBER_OFFSET = 24  # in siginfo_t
# Which words of the signal's context hold the six arguments, and the result.
_ARGUMENTS, _RESULT = ((13, 14, 17, 7, 5, 6), 18) if syscalls.MACHINE == "x86_64" else (range(23, 29), 23)
_Context = ctypes.c_long * 29
_syscall = ctypes.PYFUNCTYPE(*[ctypes.c_long] * 8)(("syscall", libc))
_errno = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_int))(("__errno_location", libc))


class Trap:
    def __init__(self, information: int, context: int) -> None:
        """These are the addresses that the handler was given."""
        self._registers = registers = _Context.from_address(context)
        self.number = ctypes.c_int.from_address(information + _NUMBER_OFFSET).value
        self.arguments: list[int] = [registers[index] for index in _ARGUMENTS]

    @property
    def descriptor(self) -> int:
        """The one that the call is about, or -1."""
        index = DESCRIPTOR_INDEX.get(self.number)
        return -1 if index is None else as_int(self.arguments[index])

    def answer(self, result: int) -> None:
        """The call gives this once the handler returns. An error is its negated number."""
        self._registers[_RESULT] = result


def call(name: str, first: int, second: int, third: int = 0, fourth: int = 0) -> int:
    """Make one of the PASSABLE calls in spite of the filter. The result is as `Trap.answer` takes it."""
    return repeat(syscalls.ALL[name], [first, second, third, fourth, PASSWORD, 0])


def repeat(number: int, arguments: list[int]) -> int:
    """Make any call, which the filter may stop in its turn."""
    error = _errno()
    result: int = _syscall(number, *arguments)
    return -error[0] if result == -1 else result


def as_int(argument: int) -> int:
    """The upper half of an `int` argument's register may hold anything."""
    return ctypes.c_int(argument).value
