"""Cutting a copy off from the files, sockets and pipes that it shares with the program.

They are replaced, not merely left alone: a peer must see the end of a stream when a running thread closes it.

A file can still be read, through a descriptor of the copy's own. But whoever watches its folder hears of each opening.
So a file starts out dormant, as a mere handle on its path, and is opened only when a look first uses it.
"""

from __future__ import annotations

import _socket
import contextlib
import fcntl
import os
import posix
import re
import stat
import termios
from collections import deque
from collections.abc import Callable, Collection, Iterable
from io import FileIO
from itertools import repeat
from typing import Any

from safeinspect.base.causes import Reason
from safeinspect.base.standard import resource
from safeinspect.libraries.forking import GPU_DEVICES
from safeinspect.snapshot.libc import libc

_DEVICE_FILES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")
STATELESS_DEVICES = {posix.stat(path).st_rdev for path in _DEVICE_FILES if posix.access(path, os.F_OK)}
_WIDEST_HOLE = 1024
_HIGHEST = 1 << 20
_WATCHERS = ("anon_inode:inotify", "anon_inode:[fanotify]")
_WATCH = re.compile(rb" ino:(\w+) .*? mask:(\w+)")
_READING_EVENTS = 0x31  # open, access, and close without a write


class Descriptors:
    """What each inherited descriptor was, once it has been replaced."""

    def __init__(self, numbers: Iterable[int] | None, keep: Collection[int], folder: str = "") -> None:
        """`numbers` is None if the system cannot list them. In `folder`, each is a link that opens its file anew."""
        self._keep = keep
        self._folder = folder
        self.files: set[int] = set()  # They can be read, from an offset of their own.
        self.dormant: dict[int, int] = {}  # the files that have yet to be opened, with their offsets
        self._watched: set[int] = set()  # the inodes in which the program would hear of a reading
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
        files = []
        for number in numbers:
            if number in (1, 2) and number not in keep:
                posix.dup2(null, number)
            elif number != null and number not in keep and not self._cut_unless_file(number):
                files.append(number)
        _socket.setdefaulttimeout(default_timeout)
        for number in files:  # All the watchers are known by now.
            if reason := self._make_dormant(number):
                self.cut[number] = reason
                posix.dup2(null, number)
        self.wake(self.unfollowed)  # SQLite reads too often to be redirected.

    def is_watched(self, path: str) -> bool:
        """Whether the program would hear that this is opened or read."""
        if self._watched:
            path = os.path.realpath(path)
            for each in (path, os.path.dirname(path)):
                with contextlib.suppress(OSError):
                    if posix.stat(each).st_ino in self._watched:
                        return True
        return False

    def open_again(self, number: int) -> int:
        """A new descriptor that reads a dormant file from where the program has got to. Raises OSError."""
        private = libc.open(f"{self._folder}/{number}".encode(), os.O_RDONLY)
        if private < 0:
            raise OSError("it cannot be read")
        posix.lseek(private, self.dormant[number], os.SEEK_SET)
        return int(private)

    def wake(self, numbers: Iterable[int]) -> None:
        """Open these dormant files now, under their own numbers."""
        for number in list(numbers):
            try:
                _move(self.open_again(number), number)
                del self.dormant[number]
            except OSError:
                self._cut_file(number)

    def offsets(self) -> dict[int, int]:
        """Of the files that the copy has open by itself. Its branches share them, and so move them."""
        offsets = {}
        for number in range(max([*self._keep, *self.cut, *self.files]) + _WIDEST_HOLE):
            if number not in self.cut and number not in self.dormant:
                with contextlib.suppress(OSError):
                    offsets[number] = posix.lseek(number, 0, os.SEEK_CUR)
        return offsets

    def _cut_file(self, number: int) -> None:
        self.files.discard(number)
        self.dormant.pop(number, None)
        self.unfollowed.pop(number, None)
        self.cut[number] = Reason.FILE
        posix.dup2(self._null, number)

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
                self._cut_file(number)

    def _cut_unless_file(self, number: int) -> bool:
        """False for a file or a folder, which is left as it is."""
        try:
            status = posix.fstat(number)
        except OSError:
            return True
        if stat.S_ISCHR(status.st_mode) and status.st_rdev in STATELESS_DEVICES:
            return True
        if stat.S_ISSOCK(status.st_mode):
            self._note_addresses(number)
            self.cut[number] = Reason.SOCKET
        elif stat.S_ISFIFO(status.st_mode):
            self.cut[number] = Reason.PIPE
        elif posix.isatty(number):
            self.cut[number] = Reason.TERMINAL
            if number:
                _replace_terminal(number)
            return True
        elif (target := self._target(number)) in _WATCHERS:
            self._note_watches(number)
            self.cut[number] = Reason.FILE
        elif stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode):
            return False
        else:
            self.cut[number] = Reason.GPU if target.startswith(GPU_DEVICES) else Reason.FILE
        posix.dup2(self._null, number)
        return True

    def _note_watches(self, number: int) -> None:
        with contextlib.suppress(OSError), FileIO(f"{self._folder}info/{number}") as description:
            watches = _WATCH.findall(description.readall())
            self._watched.update(int(inode, 16) for inode, events in watches if int(events, 16) & _READING_EVENTS)

    def _make_dormant(self, number: int) -> Reason | None:
        """Gives what using the file would do, if it has to be cut instead."""
        path = self._target(number)
        if not path or path.startswith(("/proc/", "anon_inode:")):
            return Reason.FILE
        if self.is_watched(path.removesuffix(" (deleted)")):
            return Reason.WATCHED_FILE
        try:
            offset = posix.lseek(number, 0, os.SEEK_CUR)
            handle = posix.open(f"{self._folder}/{number}", vars(os)["O_PATH"])
        except OSError:
            return Reason.FILE
        self.flags[number] = libc.fcntl(number, fcntl.F_GETFL)
        if self.flags[number] & os.O_NOFOLLOW:
            self.unfollowed[number] = path
        _move(handle, number)
        self.files.add(number)
        self.dormant[number] = offset
        return None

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


def _move(source: int, number: int) -> None:
    posix.dup2(source, number, posix.get_inheritable(number))
    posix.close(source)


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
