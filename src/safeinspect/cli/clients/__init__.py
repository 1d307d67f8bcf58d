"""The editor's side of a debug session: debugpy over DAP, and pydevd and PyCharm's backend over the line protocol."""

from safeinspect.cli.clients.client import Client
from safeinspect.cli.clients.dap import DapClient
from safeinspect.cli.clients.debugger import Debugger
from safeinspect.cli.clients.errors import ClientError, Died, Hung, Refused
from safeinspect.cli.clients.line import LineClient
from safeinspect.cli.clients.rows import Row, Rows
from safeinspect.cli.clients.session import Breakpoint, Frame, Program, Setup, Stop, marked_breakpoints

__all__ = [
    "Breakpoint",
    "Client",
    "ClientError",
    "DapClient",
    "Debugger",
    "Died",
    "Frame",
    "Hung",
    "LineClient",
    "Program",
    "Refused",
    "Row",
    "Rows",
    "Setup",
    "Stop",
    "marked_breakpoints",
]
