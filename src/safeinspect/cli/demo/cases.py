"""The bundled programs, what to look at in each, and debugging one of them to see what happens."""

from __future__ import annotations

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from safeinspect.cli.clients import Died, Hung, Program, Row, client_for, describe_exit

_PATIENCE_WITH_A_DEADLOCK_SECONDS = 3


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
    "crash": Case(
        title="Native crash: a property that reads through a null handle",
        file_name="model.py",
        variable="model",
        members=("handle", "size"),
        prints="handle: 0",
        needs_snapshot=False,
    ),
    "recursion": Case(
        title="Endless recursion: a __getattr__ that forwards to a member that is not set yet",
        file_name="cursor.py",
        variable="self",
        members=("closed",),
        prints="closed: False",
        needs_snapshot=False,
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


@dataclass(frozen=True)
class Outcome:
    """What was seen, and never what was expected."""

    rows: list[Row]  # The variable, and then its members.
    ending: str
    unharmed: bool


def debug(debugpy: Path, case: Case, mode: str | None) -> Outcome:
    """Stop, expand the variable and continue: under protection in this mode, or with None under stock debugpy."""
    with tempfile.TemporaryDirectory(prefix="safeinspect-demo-") as folder, client_for("debugpy", debugpy) as client:
        path = Path(shutil.copy(case.source, folder))
        # A cache of its own keeps the demo's crashes out of the user's record.
        env = {"SAFEINSPECT": "1" if mode else "0", "SAFEINSPECT_MODE": mode, "SAFEINSPECT_CACHE_DIR": folder}
        client.run_to_mark(Program(path, env=env))
        rows: list[Row] = []
        try:
            rows.extend(row for row in client.locals() if row.name == case.variable)
            if case.deadlocks and mode in (None, "guard"):
                client.timeout = _PATIENCE_WITH_A_DEADLOCK_SECONDS
            rows.extend(row for row in client.children(rows[0]) if row.name in case.members)
            client.resume()
            exit_code = client.wait_for_exit()
        except Died as death:
            return Outcome(rows, f"The program {describe_exit(death.exit_code)}.", unharmed=False)
        except Hung as hang:
            return Outcome(rows, f"The debugger hung: no answer in {hang.seconds:g} s.", unharmed=False)
        printed = client.stdout.strip()
    if exit_code:
        return Outcome(rows, f"The program {describe_exit(exit_code)}.", unharmed=False)
    if printed != case.prints:
        return Outcome(rows, f'The program was changed: it printed "{printed}".', unharmed=False)
    return Outcome(rows, f'The program ran on and printed "{printed}".', unharmed=True)
