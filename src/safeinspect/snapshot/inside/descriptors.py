"""Cutting a copy off from the files, sockets and pipes that it shares with the program.

They are replaced, not merely left alone: a peer must see the end of a stream when a running thread closes it.
"""

from __future__ import annotations

import _socket
import contextlib
import fcntl
import os
import posix
import resource
import stat
import termios
from collections import deque
from collections.abc import Callable, Collection, Iterable
from itertools import repeat
from typing import Any

from safeinspect.base.causes import Reason
from safeinspect.snapshot.libc import libc

_DEVICE_FILES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")
STATELESS_DEVICES = {posix.stat(path).st_rdev for path in _DEVICE_FILES if posix.access(path, os.F_OK)}
_WIDEST_HOLE = 1024
_HIGHEST = 1 << 20
_GPU_DEVICES = ("/dev/nvidia", "/dev/kfd", "/dev/dri/", "/dev/dxg")


class Descriptors:
    """What each inherited descriptor was, once it has been replaced."""

    def __init__(self, numbers: Iterable[int] | None, keep: Collection[int], folder: str = "") -> None:
        """`numbers` is None if the system cannot list them. In `folder`, each is a link that opens its file anew."""
        self._keep = keep
        self._folder = folder
        self.files: set[int] = set()  # reopened with an offset of their own, for reading only
        self.flags: dict[int, int] = {}  # as the program has those files open
        self.unfollowed: dict[int, str] = {}  # the paths of those that were opened with O_NOFOLLOW
        self.cut: dict[int, Reason] = {}  # what using one would have done
        self._addresses: dict[tuple[int, str], Any] = {}
        self._more_addresses: Callable[[int, str], Any] = lambda number, question: None
        self.terminals = {number: posix.get_terminal_size(number) for number in (1, 2) if posix.isatty(number)}
        numbers = _probe(max(keep)) if numbers is None else numbers
        null = self._null = posix.open(os.devnull, os.O_RDWR)
        # Wrapping a descriptor in a socket object would otherwise make the program's socket non-blocking.
        default_timeout = _socket.getdefaulttimeout()
        _socket.setdefaulttimeout(None)
        for number in numbers:
            if number in (1, 2) and number not in keep:
                posix.dup2(null, number)
            elif number != null and number not in keep:
                self._replace(number)
        _socket.setdefaulttimeout(default_timeout)

    def cut_sockets(self, numbers: Collection[int], address: Callable[[int, str], Any]) -> None:
        """For further sockets, whose addresses have been noted in some faster way."""
        self._more_addresses = address
        self.cut.update(zip(numbers, repeat(Reason.SOCKET)))
        deque(map(posix.dup2, repeat(self._null), numbers), 0)

    def address(self, number: int, question: str) -> Any:
        """What "getsockname" or "getpeername" gave or raised; None if that was no socket."""
        return self._addresses.get((number, question), self._more_addresses(number, question))

    def cut_from(self, first: int) -> None:
        """Cut every number from there up, files and free ones too, so that they can be told by one comparison."""
        for number in range(first, max(*self.cut, *self.files) + 1):
            if number not in self.cut and number not in self._keep:
                self.files.discard(number)
                self.unfollowed.pop(number, None)
                self.cut[number] = Reason.FILE
                posix.dup2(self._null, number)

    def _replace(self, number: int) -> None:
        try:
            status = posix.fstat(number)
        except OSError:
            return
        if stat.S_ISCHR(status.st_mode) and status.st_rdev in STATELESS_DEVICES:
            return
        if stat.S_ISSOCK(status.st_mode):
            self._note_addresses(number)
            self.cut[number] = Reason.SOCKET
        elif stat.S_ISFIFO(status.st_mode):
            self.cut[number] = Reason.PIPE
        elif posix.isatty(number):
            self.cut[number] = Reason.TERMINAL
            if number:
                _replace_terminal(number)
            return
        elif (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)) and self._reopen(number):
            return
        else:
            self.cut[number] = Reason.GPU if self._target(number).startswith(_GPU_DEVICES) else Reason.FILE
        posix.dup2(self._null, number)

    def _reopen(self, number: int) -> bool:
        path = self._target(number)
        if not self._folder or path.startswith(("/proc/", "anon_inode:")):
            return False
        try:
            offset = posix.lseek(number, 0, os.SEEK_CUR)
            private = posix.open(f"{self._folder}/{number}", os.O_RDONLY)
            posix.lseek(private, offset, os.SEEK_SET)
        except OSError:
            return False
        self.flags[number] = libc.fcntl(number, fcntl.F_GETFL)
        if self.flags[number] & os.O_NOFOLLOW:
            self.unfollowed[number] = path
        posix.dup2(private, number, posix.get_inheritable(number))
        posix.close(private)
        self.files.add(number)
        return True

    def _note_addresses(self, number: int) -> None:
        try:
            connection = _socket.socket(fileno=number)
        except OSError:
            return
        for question in ("getsockname", "getpeername"):
            try:
                self._addresses[number, question] = getattr(connection, question)()
            except OSError as error:
                self._addresses[number, question] = error.with_traceback(None)
        connection.detach()

    def _target(self, number: int) -> str:
        try:
            return posix.readlink(f"{self._folder}/{number}") if self._folder else ""
        except OSError:
            return ""


def _replace_terminal(number: int) -> None:
    """With a new one that has the same modes and size. It may be a pty, whose other end waits for it to hang up."""
    with contextlib.suppress(OSError, termios.error):
        modes, size = termios.tcgetattr(number), fcntl.ioctl(number, termios.TIOCGWINSZ, bytes(8))
        stand_in = posix.open("/dev/ptmx", os.O_RDWR | os.O_NOCTTY)
        try:
            termios.tcsetattr(stand_in, termios.TCSANOW, modes)
            fcntl.ioctl(stand_in, termios.TIOCSWINSZ, size)
            posix.dup2(stand_in, number)
        finally:
            posix.close(stand_in)


def _probe(highest_known: int) -> list[int]:
    """Try each number until a long run of them is free, and close whatever lies beyond."""
    numbers, number, end = [], 0, highest_known + _WIDEST_HOLE
    while number < end:
        if libc.fcntl(number, fcntl.F_GETFD) >= 0:
            numbers.append(number)
            end = max(end, number + _WIDEST_HOLE)
        number += 1
    posix.closerange(end, min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], _HIGHEST))
    return numbers
