"""Changes to files, all worked out before any is written."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from safeinspect.cli.setup import diff

_LARGEST_FILE_MB = 4
_LARGEST_FILE = _LARGEST_FILE_MB * 2**20
LINE_END = re.compile(r"\r\n|\n|\r")


class SetupError(Exception):
    """Setup cannot go on. The text names the cause."""


class UnreadableError(SetupError):
    """A file's text cannot be edited safely."""

    def __init__(self, line: int | None, problem: str) -> None:
        super().__init__(f"line {line}: {problem}" if line else problem)

    @classmethod
    def at(cls, text: str, offset: int, problem: str) -> UnreadableError:
        return cls(len(LINE_END.findall(text, 0, offset)) + 1, problem)


@dataclass(frozen=True)
class Change:
    """One file's text before and after. None means that the file does not exist."""

    path: Path
    before: str | None
    after: str | None

    def diff(self) -> str:
        old, new = ((text or "").splitlines() for text in (self.before, self.after))
        old_name, new_name = (os.devnull if text is None else str(self.path) for text in (self.before, self.after))
        return "\n".join(diff.unified(old, new, old_name, new_name))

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
            before = read(path)
            after = editor(before)
        except UnreadableError as error:
            raise SetupError(f"{path}, {error}. Nothing was changed.") from None
        if after != before:
            if after is not None and len(to_bytes(after)) > _LARGEST_FILE:
                # --remove could not read it.
                raise SetupError(f"{path} would grow past the limit of {_LARGEST_FILE_MB} MB. Nothing was changed.")
            if before is not None and not os.access(path, os.W_OK):
                raise SetupError(f"{path} is read-only. Nothing was changed.")
            self.changes.append(Change(path, before, after))
        return after


def line_end(text: str) -> str:
    """The line end that a text uses."""
    found = LINE_END.search(text)
    return found[0] if found else "\n"


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def from_bytes(data: bytes) -> str:
    """Decode so that to_bytes gives every byte back, a BOM and another encoding's accents included."""
    return data.decode("utf-8", "surrogateescape")


def read(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
    except FileNotFoundError:
        return None
    if len(data) > _LARGEST_FILE:
        raise UnreadableError(None, f"the file is larger than the limit of {_LARGEST_FILE_MB} MB")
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
