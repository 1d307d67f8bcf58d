"""The log of what was blocked and why. Callers pass names and causes, never the program's values."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Sequence

from safeinspect.config import settings

_unwritable: set[str] = set()


def record(message: str, traceback_lines: Sequence[str] = ()) -> None:
    """Append one entry to the log, if there is one."""
    # Not contextlib.suppress, whose own frames could be the ones to hit the recursion limit.
    try:
        destination = settings.current().log
        if destination == "stderr":
            _to_stderr(_entry(message, traceback_lines))
        elif destination:
            _to_file(destination, _entry(message, traceback_lines))
    except Exception:
        pass


def _entry(message: str, traceback_lines: Sequence[str]) -> str:
    """A first line at the margin and the rest indented, so that no text can pass for another entry."""
    lines = [f"{time.strftime('%Y-%m-%d %H:%M:%S')} safeinspect[{os.getpid()}] {message}"]
    lines += [f"    {line}" for chunk in traceback_lines for line in chunk.splitlines()]
    return "".join(f"{_printable(line)}\n" for line in lines)


def _printable(line: str) -> str:
    return line if line.isprintable() else "".join(char if char.isprintable() else repr(char)[1:-1] for char in line)


def _to_stderr(text: str) -> None:
    if sys.stderr is not None:
        sys.stderr.write(text)
        sys.stderr.flush()


def _to_file(path: str, entry: str) -> None:
    try:
        # One unbuffered write keeps the entries of several processes apart.
        with open(path, "ab", buffering=0, opener=_open_without_waiting) as file:
            file.write(entry.encode())
    except OSError as error:
        if path not in _unwritable:
            _unwritable.add(path)
            _to_stderr(f"safeinspect: cannot write the log {path}: {error.strerror}\n")


def _open_without_waiting(path: str, flags: int) -> int:
    """A named pipe that nobody reads would otherwise hang the debugger."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0), 0o666)
