"""Changes to files, all worked out before any is written."""

from __future__ import annotations

import codecs
import contextlib
import difflib
import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

_LINE_END = re.compile(r"\r\n|\n|\r")


class SetupError(Exception):
    """Setup cannot go on. The text names the cause."""


class UnreadableError(SetupError):
    """A file's text cannot be edited safely."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")

    @classmethod
    def at(cls, text: str, offset: int, problem: str) -> UnreadableError:
        return cls(len(_LINE_END.findall(text, 0, offset)) + 1, problem)


@dataclass(frozen=True)
class Change:
    """One file's text before and after. None means that the file does not exist."""

    path: Path
    before: str | None
    after: str | None

    def diff(self) -> str:
        old, new = ((text or "").splitlines() for text in (self.before, self.after))
        old_name, new_name = (os.devnull if text is None else str(self.path) for text in (self.before, self.after))
        return "\n".join(difflib.unified_diff(old, new, old_name, new_name, lineterm=""))

    def apply(self) -> str:
        """Write the change, and say what was done."""
        if self.after is not None:
            _write_atomically(self.path, to_bytes(self.after))
            return f"{'Created' if self.before is None else 'Updated'} {self.path}"
        self.path.unlink()
        if self.path.parent.name in (".vscode", ".run"):
            with contextlib.suppress(OSError):  # It holds other files.
                self.path.parent.rmdir()
        return f"Removed {self.path}"


@dataclass
class Plan:
    """What setup will write, and what the user should know besides."""

    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def edit(self, path: Path, editor: Callable[[str | None], str | None]) -> str | None:
        """Plan to pass a file's text through `editor`, and return the result."""
        try:
            before = _read(path)
            after = editor(before)
        except UnreadableError as error:
            raise SetupError(f"{path}, {error}. Nothing was changed.") from None
        if after != before:
            if before is not None and not os.access(path, os.W_OK):
                raise SetupError(f"{path} is read-only. Nothing was changed.")
            self.changes.append(Change(path, before, after))
        return after


def line_end(text: str) -> str:
    """The line end that a text uses."""
    found = _LINE_END.search(text)
    return found[0] if found else "\n"


def indentation(text: str, offset: int) -> str:
    """The blanks that start the line which holds `offset`."""
    line = text[max(text.rfind("\n", 0, offset), text.rfind("\r", 0, offset)) + 1 : offset]
    return line[: len(line) - len(line.lstrip(" \t"))]


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def from_bytes(data: bytes) -> str:
    """Decode so that to_bytes gives every byte back, a BOM and another encoding's accents included."""
    return data.decode("utf-8", "surrogateescape")


def _read(path: Path) -> str | None:
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return None
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:4]:
        raise UnreadableError(1, "this is UTF-16 or UTF-32 text; save it as UTF-8")
    return from_bytes(data)


def _write_atomically(path: Path, data: bytes) -> None:
    target = path.resolve()  # A symbolic link stays one.
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
