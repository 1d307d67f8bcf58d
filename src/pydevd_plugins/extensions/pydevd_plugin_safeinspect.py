"""Switches safeinspect on. pydevd imports this as it starts, and anything raised here would stop it."""

import sys

from _pydevd_bundle.pydevd_extension_api import DebuggerEventHandler

# As a subprocess starts, debugpy warns of any module named `pydev...` whose file is outside its own copy of pydevd.
globals().pop("__file__", None)


class SafeInspect(DebuggerEventHandler):  # type: ignore[misc]
    def on_debugger_modules_loaded(self, **_: object) -> None:
        if sys.modules.get("safeinspect._boot", ...) is None:
            return  # It failed as the interpreter started, and has said so.
        try:
            from safeinspect._boot import activate
        except Exception as error:
            sys.stderr.write(f"safeinspect: protection is off: {error!r}\n")
        else:
            activate("safeinspect.hosts.pydevd")
