"""Noting the addresses of all the sockets at once. A server has thousands, so no bytecode runs for each."""

from __future__ import annotations

import _socket
import ctypes
import errno
import fcntl
import os
import struct
from collections.abc import Collection, Sequence
from itertools import compress, repeat
from operator import not_
from typing import Any

from safeinspect.base.standard import array, bisect, mmap
from safeinspect.snapshot.libc import libc

_ROOM = 112  # bytes; enough for an address of any of these families
_FAMILIES = frozenset({_socket.AF_INET, _socket.AF_INET6, _socket.AF_UNIX})
_Question = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
_QUESTIONS = {name: _Question((name, libc)) for name in ("getsockname", "getpeername")}


class _Answers:
    """What the kernel wrote for each of the numbers, by its position among them."""

    def __init__(self, question: str, numbers: Sequence[int]) -> None:
        size = _ROOM * len(numbers)
        self.addresses = mmap.mmap(-1, size or 1, flags=mmap.MAP_PRIVATE)
        self.lengths = array.array("I", [_ROOM]) * len(numbers)
        first, length = ctypes.addressof(ctypes.c_char.from_buffer(self.addresses)), self.lengths.buffer_info()[0]
        places = range(first, first + size, _ROOM), range(length, length + 4 * len(numbers), 4)
        self.failures = list(map(_QUESTIONS[question], numbers, *places))

    def decode(self, position: int) -> Any:
        """As the `socket` module gives it."""
        if self.failures[position]:
            return OSError(errno.ENOTCONN, os.strerror(errno.ENOTCONN))
        address = self.addresses[position * _ROOM : position * _ROOM + self.lengths[position]]
        (family,), rest = struct.unpack_from("H", address), address[2:]
        if family == _socket.AF_UNIX:
            return rest if rest.startswith(b"\0") else os.fsdecode(rest.partition(b"\0")[0])
        if family == _socket.AF_INET:
            port, host = struct.unpack_from("!H4s", rest)
            return _socket.inet_ntop(family, host), port
        port, flow, host = struct.unpack_from("!HI16s", rest)
        return _socket.inet_ntop(family, host), port, flow, struct.unpack_from("I", address, 24)[0]


class Sockets:
    """Those of the usual families, among the descriptors below `limit`."""

    def __init__(self, limit: int, keep: Collection[int]) -> None:
        self._own = _Answers("getsockname", range(limit))
        families = memoryview(self._own.addresses).cast("H")[:: _ROOM // 2]
        usual = list(map(_FAMILIES.__contains__, families))  # what is no socket has left its family at zero
        for number in keep:
            usual[number] = False
        self.numbers = list(compress(range(limit), usual))
        self._peers = _Answers("getpeername", self.numbers)
        unknown = list(compress(range(limit), map(not_, usual)))
        flags = map(libc.fcntl, unknown, repeat(fcntl.F_GETFD))
        self.others = list(compress(unknown, map((-1).__ne__, flags)))  # whatever else is open

    def address(self, number: int, question: str) -> Any:
        """The address or the error; None if that is none of these sockets."""
        position = bisect.bisect_left(self.numbers, number)
        if self.numbers[position : position + 1] != [number]:
            return None
        return self._own.decode(number) if question == "getsockname" else self._peers.decode(position)
