"""Clients that do all that an editor does. They extend the product's, which do only what its commands need."""

from dataclasses import dataclass
from pathlib import Path

from harness.clients.dap import DapEditor
from harness.clients.line import LineEditor
from harness.clients.rows import Row, Rows
from harness.clients.session import Breakpoint, Setup, marked_breakpoints
from safeinspect.cli.clients import ClientError, Died, Hung, Program, Refused

__all__ = [
    "Breakpoint",
    "ClientError",
    "Debugger",
    "Died",
    "Hung",
    "Program",
    "Refused",
    "Row",
    "Rows",
    "Setup",
    "marked_breakpoints",
]


@dataclass(frozen=True)
class Debugger:
    """One of "debugpy", "pydevd" and "pycharm", in the folder that holds `debugpy/` or `pydevd.py`."""

    kind: str
    folder: Path

    def client(self, timeout=30, run_timeout=120):
        """A client, by default with limits that a busy machine meets."""
        client = DapEditor(self.folder) if self.kind == "debugpy" else LineEditor(self.folder, self.kind == "pycharm")
        client.timeout, client.run_timeout = timeout, run_timeout
        return client
