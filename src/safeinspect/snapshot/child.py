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

from safeinspect.snapshot import channel, fork

_SEND_SECONDS = 2.0
_NO_SIGPIPE = getattr(_socket, "MSG_NOSIGNAL", 0)


class Ended(Exception):
    """The child has gone."""


class Child:
    def __init__(self, main: Callable[[int], NoReturn]) -> None:
        """Fork, and call `main` in the child with its end of the connection. Raises OSError."""
        self._buffer = bytearray()
        self._socket, theirs = _socket.socketpair()
        try:
            theirs.setblocking(True)
            self.pid = fork.fork()
            if not self.pid:
                main(theirs.fileno())
        except BaseException:
            self._socket.close()
            raise
        finally:
            theirs.close()

    def send(self, message: object) -> None:
        self._socket.settimeout(_SEND_SECONDS)
        # If it has gone, the next receive says so.
        with contextlib.suppress(OSError):
            self._socket.sendall(channel.pack(message), _NO_SIGPIPE)

    def receive(self, seconds: float) -> Any:
        """The next message, or None if the child is silent for that long."""
        self._socket.settimeout(seconds)
        try:
            while (message := channel.unpack(self._buffer)) is None:
                received = self._socket.recv(1 << 18)
                if not received:
                    raise Ended
                self._buffer += received
        except _socket.timeout:
            return None
        except (OSError, pickle.UnpicklingError):
            raise Ended from None
        return message

    def signal(self, number: int) -> bool:
        """Signal it if it is still our child. Once the program has reaped it, its pid may be anyone's."""
        try:
            if self.pid and hasattr(posix, "waitid"):
                posix.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            if self.pid:
                posix.kill(self.pid, number)
        except (ChildProcessError, ProcessLookupError):
            self.pid = 0
        return bool(self.pid)

    def end(self) -> str | None:
        """Kill and reap it. Gives how it ended, as "SIGSEGV" or "exit(3)"; None if the program has reaped it."""
        try:
            return _ending(posix.waitpid(self.pid, 0)[1]) if self.signal(signal.SIGKILL) else None
        except ChildProcessError:
            return None
        finally:
            self.pid = 0
            self._socket.close()


def _ending(status: int) -> str:
    if not os.WIFSIGNALED(status):
        return f"exit({os.WEXITSTATUS(status)})"
    number = os.WTERMSIG(status)
    return next((each.name for each in signal.Signals if each == number), f"signal {number}")
