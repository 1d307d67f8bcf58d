"""How the program and its copy talk: messages on a socket, and a shared page that outlives a crash."""

from __future__ import annotations

import ctypes
import io
import pickle
import posix
import struct
from mmap import mmap
from pickle import dumps
from typing import Any, NamedTuple

from safeinspect.jobs.records import UNKNOWN_MEMBER, Member

_LENGTH = struct.Struct("Q")
_TIMES = struct.Struct("dd")
_PAGE_SIZE = 1 << 14
_LONGEST_NAME = 500


class Reply(NamedTuple):
    """The answer to one job. With `stale` a newer copy has to be asked, and a result is shown if none can say."""

    result: Any = None
    last: bool = False  # the copy ends after sending it
    stale: bool = False
    imported: tuple[str, ...] = ()
    spoils: bool = False  # the job was abandoned half-way, and the copy can now only repeat its refusal


class _OwnRecords(pickle.Unpickler):
    """Unpickling one of the program's classes would run its code in the live process."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] != "safeinspect":
            raise pickle.UnpicklingError(f"{module}.{name} is not plain data")
        return super().find_class(module, name)


def pack(message: object) -> bytes:
    body = dumps(message, protocol=4)
    return _LENGTH.pack(len(body)) + body


def write(descriptor: int, message: object) -> None:
    data = memoryview(pack(message))
    while data:
        data = data[posix.write(descriptor, data) :]


def unpack(buffer: bytearray) -> Any:
    """Take the first message out of the buffer; None if it has not all arrived."""
    if len(buffer) < _LENGTH.size:
        return None
    end = _LENGTH.size + _LENGTH.unpack_from(buffer)[0]
    if len(buffer) < end:
        return None
    body = io.BytesIO(buffer[_LENGTH.size : end])
    del buffer[:end]
    return _OwnRecords(body).load()


class StatusPage:
    """Which member the copy is running, and until when it may."""

    def __init__(self) -> None:
        self._memory = mmap(-1, _PAGE_SIZE)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))

    def close(self) -> None:
        self._memory.close()

    def begin(self, member: Member, deadline: float, seconds: float) -> None:
        message = pack(tuple(field[:_LONGEST_NAME] if type(field) is str else field for field in member))
        self._memory[_TIMES.size : _TIMES.size + len(message)] = message
        self.allow(deadline, seconds)

    def allow(self, deadline: float, seconds: float) -> None:
        self._memory[: _TIMES.size] = _TIMES.pack(deadline, seconds)

    def end(self) -> None:
        self.allow(0, 0)

    def times(self) -> tuple[float, float]:
        """The deadline and the seconds allowed; zeros until a job has reached its first member."""
        return _TIMES.unpack(self._memory[: _TIMES.size])

    def member(self) -> Member:
        """To be read only once the copy is dead."""
        return Member(*unpack(bytearray(self._memory[_TIMES.size :]))) if self.times()[0] else UNKNOWN_MEMBER
