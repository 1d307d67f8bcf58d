"""Where to stop a program, and where it did stop."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

_MARK = re.compile(r"# BREAK(?: if (?P<condition>.+?))?(?: log (?P<log>.+?))?\s*$")


@dataclass(frozen=True)
class Breakpoint:
    path: Path
    line: int
    condition: str | None = None
    log: str | None = None  # A message with {expressions}, logged in place of stopping.


@dataclass(frozen=True)
class Setup:
    """What an editor tells the debugger before the program runs."""

    breakpoints: Sequence[Breakpoint] = ()
    exceptions: Sequence[Literal["raised", "uncaught"]] = ()
    return_values: bool = False


@dataclass(frozen=True)
class Frame:
    id: str
    function: str
    path: str
    line: int


@dataclass(frozen=True)
class Stop:
    """A pause. The reason is "breakpoint", "step", "exception" or "pause"; the innermost frame comes first."""

    reason: str
    thread: str
    frames: Sequence[Frame]

    @property
    def function(self) -> str:
        return self.frames[0].function

    @property
    def line(self) -> int:
        return self.frames[0].line


def marked_breakpoints(path: Path) -> list[Breakpoint]:
    """The lines that end in `# BREAK`, optionally followed by `if CONDITION` and by `log MESSAGE`."""
    marks = (_MARK.search(line) for line in path.read_text(encoding="utf-8").split("\n"))
    return [Breakpoint(path, line, mark["condition"], mark["log"]) for line, mark in enumerate(marks, 1) if mark]
