"""A real, short debug session with a hostile value in it."""

from __future__ import annotations

import json
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safeinspect.cli.clients import ClientError, Debugger, Program, Setup, marked_breakpoints


@dataclass(frozen=True)
class Observation:
    member: str | None  # How the member that calls itself read.
    messages: list[str]  # Our lines in the debug console, without their prefix.
    state: dict[str, Any]  # What debuggee.py reported.


def observe(debugger: Debugger, python: str, env: Mapping[str, str]) -> Observation:
    """Raises ClientError if the session does not get to its end."""
    with tempfile.TemporaryDirectory(prefix="safeinspect-doctor-") as folder, debugger.client(20, 30) as client:
        # Run where it lies, it would put a folder of ours on the interpreter's path.
        path = Path(shutil.copy(Path(__file__).with_name("debuggee.py"), folder))
        report = Path(folder, "report.json")
        client.launch(Program(path, [python], [str(report)], env, Path.cwd()), Setup(marked_breakpoints(path)))
        client.wait_for_stop()
        members = client.expand("hostile") if "hostile" in client.locals().names else []
        exit_code = client.finish()
        if exit_code or not report.exists():
            raise ClientError(f"the program ended with code {exit_code}:\n{client.output[-2000:]}")
        lines = (line.partition(":") for line in client.output.splitlines())
        return Observation(
            member=next((row.text for row in members if row.name == "endless"), None),
            messages=list(dict.fromkeys(text.strip() for speaker, _, text in lines if speaker == "safeinspect")),
            state=json.loads(report.read_text(encoding="utf-8")),
        )
