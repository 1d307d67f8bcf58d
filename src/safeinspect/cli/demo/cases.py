"""The bundled programs, and what to look at in each."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Case:
    title: str
    file_name: str
    variable: str  # The local that gets expanded.
    members: tuple[str, ...]  # The rows worth printing.
    prints: str  # What the program prints when it is left alone.
    needs_snapshot: bool = True
    deadlocks: bool = False

    @property
    def source(self) -> Path:
        return Path(__file__).with_name("programs") / self.file_name


CASES = {
    "recursion": Case(
        title="Endless recursion: a __getattr__ that forwards to a member that is not set yet",
        file_name="cursor.py",
        variable="self",
        members=("closed",),
        prints="closed: False",
        needs_snapshot=False,
    ),
    "crash": Case(
        title="Native crash: a property that reads through a null handle",
        file_name="model.py",
        variable="model",
        members=("handle", "size"),
        prints="handle: 0",
    ),
    "hang": Case(
        title="Hang: a property that waits for a lock that the paused thread holds",
        file_name="account.py",
        variable="account",
        members=("balance", "payments"),
        prints="balance: 35",
        deadlocks=True,
    ),
    "effect": Case(
        title="Outside effect: a property that drains a socket",
        file_name="reply.py",
        variable="reply",
        members=("body", "status"),
        prints="body: b'hello'",
    ),
}
