"""What the user's terminal allows: its colours, its width, and how its shell reads a command."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
from typing import Literal

Style = Literal["plain", "bold", "dim", "red", "green", "yellow"]

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33}


def paint(text: str, style: Style) -> str:
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if style != "plain" and _shows_colour() else text


def width() -> int:
    return shutil.get_terminal_size(fallback=(100, 24)).columns


def command_line(*words: str) -> str:
    """A command that can be pasted into this system's shell."""
    if os.name != "nt":
        return shlex.join(words)
    # subprocess.list2cmdline leaves `&` and `(` bare, which the shells read as their own. No path can hold a `"`.
    return " ".join(word if re.fullmatch(r"[\w.:/\\~-]+", word) else f'"{word}"' for word in words)


def _shows_colour() -> bool:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or not sys.stdout.isatty():
        return False
    # The old Windows console prints the codes as text. The terminals that understand them say so.
    return os.name != "nt" or any(name in os.environ for name in ("WT_SESSION", "TERM_PROGRAM", "TERM"))
