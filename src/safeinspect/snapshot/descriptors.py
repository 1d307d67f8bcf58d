"""Cutting a copy off from the files, sockets and pipes that it shares with the program.

They are replaced, not merely left alone: a peer must see the end of a stream when a running thread closes it.
"""

from __future__ import annotations

import _socket
import os
import posix
import stat
from collections.abc import Collection
from typing import Any

from safeinspect.base.causes import Reason

_FOLDER = "/proc/self/fd" if os.path.isdir("/proc/self/fd") else "/dev/fd"
_STATELESS_DEVICES = {os.makedev(1, minor) for minor in (3, 5, 8, 9)}  # null, zero, random, urandom
_GPU_DEVICES = ("/dev/nvidia", "/dev/kfd", "/dev/dri/", "/dev/dxg")


class Descriptors:
    """What each inherited descriptor was, once it has been replaced."""

    def __init__(self, keep: Collection[int]) -> None:
        self.files: set[int] = set()  # reopened with an offset of their own, for reading only
        self.cut: dict[int, Reason] = {}  # what using one would have done
        self.addresses: dict[tuple[int, str], Any] = {}
        self.terminals = {number: posix.get_terminal_size(number) for number in (1, 2) if posix.isatty(number)}
        numbers = [int(name) for name in posix.listdir(_FOLDER)]
        null = posix.open(os.devnull, os.O_RDWR)
        # Wrapping a descriptor in a socket object would otherwise make the program's socket non-blocking.
        default_timeout = _socket.getdefaulttimeout()
        _socket.setdefaulttimeout(None)
        for number in numbers:
            if number in (1, 2) and number not in keep:
                posix.dup2(null, number)
            elif number != null and number not in keep:
                self._replace(number, null)
        _socket.setdefaulttimeout(default_timeout)

    def _replace(self, number: int, null: int) -> None:
        try:
            status = posix.fstat(number)
        except OSError:
            return
        if stat.S_ISCHR(status.st_mode) and status.st_rdev in _STATELESS_DEVICES:
            return
        if stat.S_ISSOCK(status.st_mode):
            self._note_addresses(number)
            self.cut[number] = Reason.SOCKET
        elif stat.S_ISFIFO(status.st_mode):
            self.cut[number] = Reason.PIPE
        elif posix.isatty(number):
            self.cut[number] = Reason.TERMINAL
            return
        elif (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)) and self._reopen(number):
            return
        else:
            self.cut[number] = Reason.GPU if _target(number).startswith(_GPU_DEVICES) else Reason.FILE
        posix.dup2(null, number)

    def _reopen(self, number: int) -> bool:
        # Elsewhere, opening /dev/fd/N shares the offset.
        if not _FOLDER.startswith("/proc") or _target(number).startswith(("/proc/", "anon_inode:")):
            return False
        try:
            offset = posix.lseek(number, 0, os.SEEK_CUR)
            private = posix.open(f"{_FOLDER}/{number}", os.O_RDONLY)
            posix.lseek(private, offset, os.SEEK_SET)
        except OSError:
            return False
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
                self.addresses[number, question] = getattr(connection, question)()
            except OSError as error:
                self.addresses[number, question] = error.with_traceback(None)
        connection.detach()


def _target(number: int) -> str:
    try:
        return posix.readlink(f"{_FOLDER}/{number}")
    except OSError:
        return ""
