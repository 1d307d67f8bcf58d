"""The editor's side of a debug session, as far as `doctor` and `demo` need it.

Both commands prove their point in a real session: they start a program under a debugger, let it stop at one line, read
some rows and let it finish. debugpy speaks the Debug Adapter Protocol (`dap`), while pydevd and PyCharm's backend speak
pydevd's line protocol (`line`). The tests extend these clients with the rest of what an editor does.
"""

from pathlib import Path
from typing import Literal

from safeinspect.cli.clients.client import Client, Program, Row
from safeinspect.cli.clients.dap import DapClient
from safeinspect.cli.clients.line import LineClient
from safeinspect.cli.clients.mailbox import ClientError, Died, Hung, Refused, describe_exit

__all__ = ["Client", "ClientError", "Died", "Hung", "Kind", "Program", "Refused", "Row", "client_for", "describe_exit"]

Kind = Literal["debugpy", "pydevd", "pycharm"]


def client_for(kind: Kind, folder: Path) -> Client:
    """A client for the debugger in the folder that holds `debugpy/` or `pydevd.py`."""
    return DapClient(folder) if kind == "debugpy" else LineClient(folder, pycharm=kind == "pycharm")
