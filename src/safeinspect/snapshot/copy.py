"""One copy, as the program sees it: a process to talk to, watch and end."""

from __future__ import annotations

import _imp
import _socket
import contextlib
import os
import pickle
import posix
import re
import signal
import sys
from typing import Any, NamedTuple

from safeinspect.base.clock import monotonic
from safeinspect.base.native import unpatched
from safeinspect.config import settings
from safeinspect.jobs.evaluator import Evaluator
from safeinspect.pause.dispatcher import NoSnapshot
from safeinspect.snapshot import channel, fork
from safeinspect.snapshot.linux import proc
from safeinspect.snapshot.worker import Worker
from safeinspect.static.blame import Site, is_own_file

POLL_SECONDS = 0.005
_IMPORT_LOCK_SECONDS = 0.1
_SEND_SECONDS = 2.0
_TRACE_SECONDS = 0.1
_NO_SIGPIPE = getattr(_socket, "MSG_NOSIGNAL", 0)
_FAULTS = {
    b"Segmentation": "SIGSEGV",
    b"Aborted": "SIGABRT",
    b"Bus": "SIGBUS",
    b"Illegal": "SIGILL",
    b"Float": "SIGFPE",
}
_TRACE_LINE = re.compile(r'  File "(.*)", line (\d+) in (.*)')


class Ended(Exception):
    """The copy has gone."""


class Remains(NamedTuple):
    cause: str  # a signal's name, or "exit(3)"
    trace: list[Site]


class Copy:
    def __init__(self, evaluator: Evaluator) -> None:
        self.start_megabytes = proc.private_megabytes("self")
        _check_fork_is_possible(self.start_megabytes)
        self._buffer = bytearray()
        with contextlib.ExitStack() as on_failure, contextlib.ExitStack() as child_ends:
            try:
                self.page = on_failure.enter_context(contextlib.closing(channel.StatusPage()))
                self._socket, theirs = _socket.socketpair()
                on_failure.callback(self._socket.close)
                child_ends.callback(theirs.close)
                theirs.setblocking(True)
                self._trace, their_trace = posix.pipe()
                for stack, descriptor in ((on_failure, self._trace), (child_ends, their_trace)):
                    stack.callback(posix.close, descriptor)
                    posix.set_blocking(descriptor, False)
                worker = Worker(evaluator, theirs.fileno(), their_trace, self.page)
                self.pid = fork.fork()
            except OSError as error:
                raise NoSnapshot(f"the fork failed ({error.strerror or error})") from None
            if not self.pid:
                worker.main()
            self._resources = on_failure.pop_all()

    def send(self, message: object) -> None:
        self._socket.settimeout(_SEND_SECONDS)
        # If it has gone, the next receive says so.
        with contextlib.suppress(OSError):
            self._socket.sendall(channel.pack(message), _NO_SIGPIPE)

    def receive(self, seconds: float = POLL_SECONDS) -> Any:
        """The next message, or None if there is none within that time."""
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

    def examine(self, *, alive: bool) -> Remains:
        """End the copy, and find out where it was. A live one is made to write its stack first."""
        if alive and self._signal(signal.SIGABRT):
            with contextlib.suppress(Ended):
                self.receive(_TRACE_SECONDS)
        status = self._kill()
        written = b""
        with contextlib.suppress(OSError):
            written = posix.read(self._trace, 1 << 16)
        if status is None:
            # The program has reaped it, or ignores its children.
            cause = next((name for words, name in _FAULTS.items() if words in written.partition(b"\n")[0]), "an exit")
        elif os.WIFSIGNALED(status):
            number = os.WTERMSIG(status)
            cause = next((each.name for each in signal.Signals if each == number), f"signal {number}")
        else:
            cause = f"exit({os.WEXITSTATUS(status)})"
        return Remains(cause, _parse_trace(written.decode(errors="replace")))

    def close(self) -> None:
        self._kill()
        self._resources.close()

    def _signal(self, number: int) -> bool:
        """Signal the copy if it is still our child. Once the program has reaped it, its pid may be anyone's."""
        try:
            if self.pid and hasattr(posix, "waitid"):
                posix.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            if self.pid:
                posix.kill(self.pid, number)
        except (ChildProcessError, ProcessLookupError):
            self.pid = 0
        return bool(self.pid)

    def _kill(self) -> int | None:
        try:
            return posix.waitpid(self.pid, 0)[1] if self._signal(signal.SIGKILL) else None
        except ChildProcessError:
            return None
        finally:
            self.pid = 0


def _check_fork_is_possible(megabytes: float) -> None:
    limit = settings.current().max_process_mb
    if megabytes > limit:
        raise NoSnapshot(f"the process holds more than max_process_mb ({limit} MB)")
    if "t" in getattr(sys, "abiflags", ""):
        raise NoSnapshot("this is a free-threaded interpreter")
    give_up = monotonic() + _IMPORT_LOCK_SECONDS
    while _imp.lock_held():
        if monotonic() > give_up:
            raise NoSnapshot("a paused thread holds the import lock")
        unpatched("time", "sleep")(0.001)


def _parse_trace(written: str) -> list[Site]:
    """faulthandler writes the innermost call first. The calls outside the gate are the program's paused stack."""
    sites = []
    for path, line, function in _TRACE_LINE.findall(written):
        if function == "run" and is_own_file(path):
            break
        sites.append(Site(path, int(line), function))
    return sites[::-1]
