"""How the program and its copy talk: messages on a socket, and a shared page that outlives a crash."""

from __future__ import annotations

import ctypes
import functools
import io
import marshal
import pickle
import posix
import struct
from collections.abc import Sequence
from pickle import dumps
from typing import Any, NamedTuple, Protocol

from safeinspect.base.standard import mmap
from safeinspect.failures import UNKNOWN_MEMBER, Member, Patience, Purpose

DESCRIPTOR = struct.Struct("i")
_LENGTH = struct.Struct("Q")
_TIMES = struct.Struct("dd")
_PAGE_SIZE = 1 << 14
_LONGEST_NAME = 500
# How a message starts if it is not an ordinary pickle.
_BUILT_IN, _REPEATED = b"b", b"r"


class Courier(Protocol):
    """What knows the meaning of a job. The program makes one just before each fork, and the copy inherits it."""

    def describe(self, jobs: Sequence[Any]) -> list[Any] | None:
        """The jobs as plain data; None if this copy is too old for them."""

    def result_of(self, answer: tuple[Any, ...]) -> Any:
        """The result that a bare tuple from `answer` stands for."""

    def prepare(self) -> None:
        """Called in the copy, once it is contained."""

    def begin(self, gate: Any) -> None:
        """Called in the copy, with the gate that the program's code is to pass."""

    def answer(self, described: Any) -> Any:
        """Called in the copy. The commonest results may be given as bare tuples, which are much quicker to send."""


class Reply(NamedTuple):
    """The answer to one job. With `stale` a newer copy has to be asked, and a result is shown if none can say."""

    result: Any = None
    last: bool = False  # the copy ends after sending it
    stale: bool = False
    imported: tuple[str, ...] = ()
    spoils: bool = False  # the job was abandoned half-way, and the copy can now only repeat its refusal
    released: tuple[tuple[int, bytes], ...] = ()  # see `contention.release_locks_of`


class _OwnRecords(pickle.Unpickler):
    """Unpickling one of the program's classes would run its code in the live process."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] != "safeinspect":
            raise pickle.UnpicklingError(f"{module}.{name} is not plain data")
        return super().find_class(module, name)


def pack(message: object) -> bytes:
    try:
        body = _BUILT_IN + marshal.dumps(message) if type(message) is tuple else dumps(message, protocol=4)
    except ValueError:
        body = dumps(message, protocol=4)
    return _LENGTH.pack(len(body)) + body


def write(descriptor: int, message: object) -> None:
    write_packed(descriptor, pack(message))


def write_packed(descriptor: int, data: bytes) -> None:
    while data:
        data = data[posix.write(descriptor, data) :]


def unpack(buffer: bytearray) -> Any:
    """Take the first message out of the buffer; None if it has not all arrived."""
    if len(buffer) < _LENGTH.size:
        return None
    end = _LENGTH.size + _LENGTH.unpack_from(buffer)[0]
    if len(buffer) < end:
        return None
    body = bytes(buffer[_LENGTH.size : end])
    del buffer[:end]
    if body.startswith(_BUILT_IN):
        return marshal.loads(body[1:])
    return _unpickle_repeated(body[1:]) if body.startswith(_REPEATED) else _unpickle(body)


def pack_repeated(reply: Reply) -> bytes:
    """For a refusal that the elements of a whole list may give. It is unpickled only once."""
    body = _REPEATED + dumps(reply, protocol=4)
    return _LENGTH.pack(len(body)) + body


def _unpickle(body: bytes) -> Any:
    return _OwnRecords(io.BytesIO(body)).load()


_unpickle_repeated = functools.lru_cache(maxsize=1)(_unpickle)


class StatusPage:
    """Which member the copy is running, and until when it may."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, _PAGE_SIZE)
        self._member: Member | None = None
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))

    def close(self) -> None:
        self._memory.close()

    def begin(self, member: Member, deadline: float, seconds: float) -> None:
        if member is not self._member:
            self._member = member
            fields = (field[:_LONGEST_NAME] if type(field) is str else int(field) for field in member)
            message = pack(tuple(fields))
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
        if not self.times()[0]:
            return UNKNOWN_MEMBER
        member = Member(*unpack(bytearray(self._memory[_TIMES.size :])))
        return member._replace(purpose=Purpose(member.purpose), patience=Patience(member.patience))
