"""Choosing the client for a debugger."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from safeinspect.cli.clients.client import Client
from safeinspect.cli.clients.dap import DapClient
from safeinspect.cli.clients.line import LineClient

Kind = Literal["debugpy", "pydevd", "pycharm"]


@dataclass(frozen=True)
class Debugger:
    """A debugger in the folder that holds `debugpy/` or `pydevd.py`, or else in the program's interpreter."""

    kind: Kind
    folder: Path | None = None

    def client(self, timeout: float = 10, run_timeout: float = 60) -> Client:
        if self.kind == "debugpy":
            return DapClient(None, self.folder, timeout, run_timeout)
        return LineClient(self.kind == "pycharm", self.folder, timeout, run_timeout)
