"""One program, debugged once."""

from __future__ import annotations

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from safeinspect.cli.clients import DapClient, Died, Hung, Program, Row, Setup, marked_breakpoints
from safeinspect.cli.clients.errors import describe_exit
from safeinspect.cli.demo.cases import Case

_PATIENCE_SECONDS = 20
_PATIENCE_WITH_A_DEADLOCK_SECONDS = 3


@dataclass(frozen=True)
class Outcome:
    """What was seen, and never what was expected."""

    rows: list[Row]  # The variable, and then its members.
    ending: str
    unharmed: bool


def debug(case: Case, mode: str | None) -> Outcome:
    """Stop, expand the variable and continue: under protection in this mode, or with None under stock debugpy."""
    with tempfile.TemporaryDirectory(prefix="safeinspect-demo-") as folder, DapClient() as client:
        path = Path(shutil.copy(case.source, folder))
        # A cache of its own keeps the demo's crashes out of the user's record.
        env = {"SAFEINSPECT": "1" if mode else "0", "SAFEINSPECT_MODE": mode, "SAFEINSPECT_CACHE_DIR": folder}
        client.timeout = _PATIENCE_SECONDS
        client.launch(Program(path, env=env), Setup(marked_breakpoints(path)))
        client.wait_for_stop()
        rows: list[Row] = []
        try:
            rows.append(client.find(case.variable))
            if case.deadlocks and mode in (None, "guard"):
                client.timeout = _PATIENCE_WITH_A_DEADLOCK_SECONDS
            rows.extend(row for row in client.children(rows[0]) if row.name in case.members)
            exit_code = client.finish()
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
