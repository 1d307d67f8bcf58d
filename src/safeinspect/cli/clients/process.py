"""A child process that can be ended together with everything that it started."""

from __future__ import annotations

import codecs
import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

from safeinspect.cli.clients.mailbox import LAST_WORDS_SECONDS, ClientError


class ProcessTree:
    """A process with three pipes, in a process group or a Windows job of its own."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str] | None = None, cwd: Path | None = None) -> None:
        pipe = subprocess.PIPE
        try:
            self.process = subprocess.Popen(
                command, env=env, cwd=cwd, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
        except OSError as error:
            raise ClientError(f"cannot start {command[0]}: {error}") from error
        assert self.process.stdin and self.process.stdout and self.process.stderr
        self.stdin, self.stdout, self.stderr = self.process.stdin, self.process.stdout, self.process.stderr
        self._kill = _killer(self.process.pid)

    def close_stdin(self) -> None:
        with contextlib.suppress(OSError):
            self.stdin.close()

    def wait(self, seconds: float) -> None:
        """Give the process some time to end by itself."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)

    def kill(self) -> None:
        self._kill()
        self.process.kill()
        self.close_stdin()
        self.wait(LAST_WORDS_SECONDS)


def in_background(job: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=job, args=arguments, daemon=True)
    thread.start()
    return thread


def relay(pipe: IO[bytes], write: Callable[[str], None]) -> None:
    """Pass on a pipe's text as it arrives, and close the pipe at its end."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    with pipe:
        while data := os.read(pipe.fileno(), 1 << 16):
            write(decoder.decode(data))


if sys.platform == "win32":
    import ctypes
    from ctypes import wintypes

    _SET_QUOTA_AND_TERMINATE = 0x0101

    def _killer(pid: int) -> Callable[[], None]:
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = wintypes.HANDLE
        job = wintypes.HANDLE(kernel.CreateJobObjectW(None, None))
        process = wintypes.HANDLE(kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid))
        kernel.AssignProcessToJobObject(job, process)
        kernel.CloseHandle(process)

        def kill() -> None:
            kernel.TerminateJobObject(job, 1)
            kernel.CloseHandle(job)

        return kill

    def kill_group(leader: int) -> None:
        """Windows has no groups to leave: the job of the process that we started holds all its descendants."""

else:

    def _killer(pid: int) -> Callable[[], None]:
        return lambda: kill_group(pid)

    def kill_group(leader: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)
