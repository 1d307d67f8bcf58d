"""One copy, as the program sees it: a process to talk to, watch and end."""

from __future__ import annotations

import contextlib
import posix
import re
import signal
from collections.abc import Callable
from typing import NamedTuple

from safeinspect.config import settings
from safeinspect.snapshot import channel
from safeinspect.snapshot.child import Child, Ended
from safeinspect.snapshot.errors import NoSnapshot
from safeinspect.snapshot.platform import Platform
from safeinspect.snapshot.worker import Worker
from safeinspect.static.blame import Site, is_own_file
from safeinspect.static.interruptions import Suppress, is_interruption

_TRACE_SECONDS = 0.1
_FAULTS = {
    b"Segmentation": "SIGSEGV",
    b"Aborted": "SIGABRT",
    b"Bus": "SIGBUS",
    b"Illegal": "SIGILL",
    b"Float": "SIGFPE",
}
_TRACE_LINE = re.compile(r'  File "(.*)", line (\d+) in (.*)')


class Remains(NamedTuple):
    ending: str  # a signal's name, or "exit(3)"
    trace: list[Site]


class _Instruments:
    """The page and the pipe by which a copy is watched. Its branches use them too, so only one may work at a time."""

    def __init__(self) -> None:
        self.users = 1
        with contextlib.ExitStack() as resources:
            self.page = resources.enter_context(contextlib.closing(channel.StatusPage()))
            self.trace, self.their_trace = posix.pipe()
            resources.callback(posix.close, self.trace)
            self._resources = resources.pop_all()

    def release(self) -> None:
        self.users -= 1
        if not self.users:
            self._resources.close()


class Copy:
    has_started = False  # whether its greeting has been waited for
    is_spoiled = False  # see `Reply.spoils`
    growth = 0.0  # in megabytes, when it was last measured

    def __init__(
        self, courier: channel.Courier, platform: Platform, instruments: _Instruments, megabytes: float
    ) -> None:
        """`of_program` and `branch` make one. It is to release the instruments, even if this raises OSError."""
        self.courier, self.platform, self.page = courier, platform, instruments.page
        self._instruments, self._start_megabytes = instruments, megabytes
        with contextlib.ExitStack() as resources:
            resources.callback(instruments.release)
            self.process = Child(platform)
            resources.callback(self.process.end)
            self._resources = resources.pop_all()

    @classmethod
    def of_program(
        cls, courier: channel.Courier, platform: Platform, wait: Callable[[], None], *, may_spoil: bool
    ) -> Copy:
        """Fork straight after `wait` returns. Raises NoSnapshot."""
        megabytes = platform.megabytes()
        _check_fork_is_possible(megabytes)
        with contextlib.ExitStack() as on_failure, contextlib.ExitStack() as child_ends:
            try:
                instruments = _Instruments()
                child_ends.callback(posix.close, instruments.their_trace)
                copy = on_failure.enter_context(contextlib.closing(cls(courier, platform, instruments, megabytes)))
                for descriptor in (instruments.trace, instruments.their_trace):
                    posix.set_blocking(descriptor, False)
                worker = Worker(courier, platform, instruments.their_trace, copy.page, may_spoil=may_spoil)
                copy.process.start(worker.main, wait, unnoticed=True)
            except OSError as error:
                if is_interruption(error):
                    raise
                raise NoSnapshot(f"the fork failed ({error.strerror or error})") from None
            child_ends.close()
            on_failure.pop_all()
        return copy

    def can_branch(self) -> bool:
        return self.platform.can_branch and len(self.platform.waits(self.process.pid)) == 1

    def branch(self) -> Copy:
        """Have this copy fork. Raises OSError or Ended."""
        self.page.end()
        self._read_trace()  # It may be left from the last branch.
        megabytes = self.platform.megabytes(self.process.pid)
        with contextlib.ExitStack() as on_failure:
            self._instruments.users += 1
            branch = Copy(self.courier, self.platform, self._instruments, megabytes)
            on_failure.callback(branch.close)
            branch.process.start_from(self.process)
            on_failure.pop_all()
        return branch

    def measure(self) -> None:
        self.growth = self.platform.megabytes(self.process.pid) - self._start_megabytes

    def examine(self, *, alive: bool) -> Remains:
        """End the copy, and find out where it was. A live one is made to write its stack first."""
        if alive and self.process.signal(signal.SIGABRT):
            with contextlib.suppress(Ended):
                self.process.receive(_TRACE_SECONDS)
        ending, written = self.process.end(), self._read_trace()
        if ending is None:
            # The program has reaped it, or ignores its children.
            ending = next((name for words, name in _FAULTS.items() if words in written.partition(b"\n")[0]), "an exit")
        return Remains(ending, _parse_trace(written.decode(errors="replace")))

    def _read_trace(self) -> bytes:
        with Suppress(OSError):
            return posix.read(self._instruments.trace, 1 << 16)
        return b""

    def kill(self) -> None:
        self.process.signal(signal.SIGKILL)

    def close(self) -> None:
        try:
            self.process.end()
        finally:
            self._resources.close()  # which ends it again, in case a signal handler has raised


def _check_fork_is_possible(megabytes: float) -> None:
    limit = settings.current().max_process_mb
    if megabytes > limit:
        raise NoSnapshot(f"the process holds more than max_process_mb ({limit} MB)")


def _parse_trace(written: str) -> list[Site]:
    """faulthandler writes the innermost call first. The calls outside the worker are the program's paused stack."""
    sites = []
    for path, line, function in _TRACE_LINE.findall(written):
        if function in ("run", "main") and is_own_file(path):
            break
        sites.append(Site(path, int(line), function))
    return sites[::-1]
