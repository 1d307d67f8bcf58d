"""Starting a child process, talking to it, and ending it."""

from __future__ import annotations

import _socket
import contextlib
import os
import pickle
import posix
import signal
from collections.abc import Callable
from typing import Any, NoReturn

from safeinspect.snapshot import channel
from safeinspect.snapshot.platform import Platform
from safeinspect.static.interruptions import Suppress, is_interruption

_SEND_SECONDS, _BRANCH_SECONDS = 2.0, 10.0
_NO_SIGPIPE = getattr(_socket, "MSG_NOSIGNAL", 0)


class Ended(Exception):
    """The child has gone."""


class Child:
    def __init__(self, platform: Platform) -> None:
        """Raises OSError. Whoever makes one calls `end`, even if `start` raises."""
        self._platform = platform
        self._pids: list[int] = []
        self._buffer = bytearray()
        self._socket, self._theirs = _socket.socketpair()

    @property
    def pid(self) -> int:
        return self._pids[0] if self._pids else 0

    @property
    def has_unread(self) -> bool:
        return bool(self._buffer)

    def start(self, main: Callable[[_socket.socket], NoReturn], wait: Callable[[], None], *, unnoticed: bool) -> None:
        """Fork as `Platform.fork` does, and call `main` in the child with its end of the connection."""
        try:
            self._theirs.setblocking(True)
            self._platform.fork(self._pids, wait, unnoticed=unnoticed)
            if not self.pid:
                self._platform.be_expendable()
                main(self._theirs)
        finally:
            if self._pids == [0]:
                posix._exit(1)
            self._theirs.close()

    def start_from(self, origin: Child) -> None:
        """Send another child this one's end of the connection, which has it make a branch. Raises OSError or Ended."""
        with contextlib.closing(self._theirs):
            self._theirs.setblocking(True)
            rights = _socket.SOL_SOCKET, _socket.SCM_RIGHTS, channel.DESCRIPTOR.pack(self._theirs.fileno())
            try:
                origin._socket.sendmsg([b"\0"], [rights], _NO_SIGPIPE)
                self._note_branch(origin.receive(_BRANCH_SECONDS))
            except BaseException as error:
                if not self._pids and is_interruption(error):  # The branch is made all the same, and must be reaped.
                    with contextlib.suppress(Ended):
                        self._note_branch(origin.receive(_SEND_SECONDS))
                raise

    def _note_branch(self, pid: object) -> None:
        if type(pid) is not int:
            raise Ended
        self._pids.append(pid)

    def send(self, message: object) -> None:
        self._socket.settimeout(_SEND_SECONDS)
        # If it has gone, the next receive says so.
        with Suppress(OSError):
            self._socket.sendall(channel.pack(message), _NO_SIGPIPE)

    def receive(self, seconds: float) -> Any:
        """The next message, or None if the child is silent for that long."""
        with Suppress(OSError, pickle.UnpicklingError) as attempt:
            while (message := channel.unpack(self._buffer)) is None:
                self._socket.settimeout(seconds)
                received = self._socket.recv(1 << 18)
                if not received:
                    raise Ended
                self._buffer += received
            return message
        if attempt.caught is not _socket.timeout:
            raise Ended
        return None

    def signal(self, number: int) -> bool:
        """Signal it if it is still our child. Once the program has reaped it, its pid may be anyone's."""
        if self.pid:
            with Suppress(ChildProcessError, ProcessLookupError):
                if hasattr(posix, "waitid"):
                    posix.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT | self._platform.wait_flags)
                posix.kill(self.pid, number)
                return True
        self._pids.clear()
        return False

    def end(self) -> str | None:
        """Kill and reap it. Gives how it ended, as "SIGSEGV" or "exit(3)"; None if the program has reaped it."""
        status = None
        with Suppress(ChildProcessError):
            if self.signal(signal.SIGKILL):
                status = posix.waitpid(self.pid, self._platform.wait_flags)[1]
        self._pids.clear()
        self._socket.close()
        return None if status is None else _ending(status)


def _ending(status: int) -> str:
    if not os.WIFSIGNALED(status):
        return f"exit({os.WEXITSTATUS(status)})"
    number = os.WTERMSIG(status)
    return next((each.name for each in signal.Signals if each == number), f"signal {number}")
