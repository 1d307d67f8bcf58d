"""Telling the user something. This has to work in a debugger that is not as expected, so it imports none of it."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

_STDERR = 2  # as the debugger numbers the streams
_RETURN = 502  # the number of any command that only carries a message


def _debugger() -> Any:
    return sys.modules["_pydevd_bundle.pydevd_constants"].get_global_debugger()


def uses_dap() -> bool:
    debugger = _debugger()
    return debugger is not None and "Json" in type(debugger.cmd_factory).__name__


def refresh_variables() -> None:
    """Have a DAP editor ask for its rows again."""
    with contextlib.suppress(Exception):
        event = {"type": "event", "event": "invalidated", "body": {"areas": ["variables"]}, "seq": -1}
        command = sys.modules["_pydevd_bundle.pydevd_net_command"].NetCommand(_RETURN, 0, event, is_json=True)
        _debugger().writer.add_command(command)


def tell_user(message: str) -> None:
    line = f"safeinspect: {message}\n"
    with contextlib.suppress(Exception):
        if uses_dap():
            _debugger().writer.add_command(_debugger().cmd_factory.make_io_message(line, _STDERR))
            return
    # The program may have put a buffer in place of stderr; the debugger's own redirection leads to the IDE.
    stream = sys.stderr if "pydev" in type(sys.stderr).__module__ else sys.__stderr__
    with contextlib.suppress(Exception):
        print(line, end="", file=stream, flush=True)
