"""The host for the pydevd family: debugpy, pydevd (PyDev) and pydevd-pycharm.

Wrappers put a `Node` wherever the debugger would hold one of the program's values, and give it the finished row
when it asks about that node. The debugger's own formatters make those rows, under the inspector's protection.

This file is imported half-way through the debugger's own import, so the other modules wait until they are needed.
"""

from __future__ import annotations

import contextlib
import os
import sys
import types
from typing import TYPE_CHECKING

from safeinspect.base.tools import SetTrace
from safeinspect.hosts.host import Host

if TYPE_CHECKING:
    from safeinspect.pause import Formatter


class PydevdHost(Host):
    own_files = ("pydevd", "_pydev")
    own_modules = ("_pydev", "pydevd", "__main__")

    def on_import(self, trigger: types.ModuleType) -> None:
        """Make sure that the debugger finds our plugin, which activates this host once the debugger has loaded."""
        # pkg_resources, or another plugin's __init__.py, hides a folder that has no __init__.py of its own.
        folder = os.path.normpath(os.path.join(__file__, "../../../../pydevd_plugins/extensions"))
        search_path = getattr(getattr(trigger, "extensions", None), "__path__", None)
        if search_path is not None and folder not in search_path:
            search_path.append(folder)

    def patch(self) -> None:
        from safeinspect import pause
        from safeinspect.hosts.pydevd import (
            commands,
            completions,
            console,
            dap,
            exceptions,
            line,
            members,
            pauses,
            providers,
            tracer,
        )

        pauses.apply(self.patches, self.formatter)
        for part in (providers, members, commands, console, completions, exceptions, tracer, line, dap):
            part.apply(self.patches)
        if sys.platform == "linux":
            # Now, before the program can shadow a module. A failure is reported at a pause.
            with contextlib.suppress(pause.NoSnapshot):
                pause.load_snapshots()

    def formatter(self) -> Formatter:
        from safeinspect.hosts.pydevd import formatters

        return formatters.for_this_session()

    def real_settrace(self) -> SetTrace:
        # pydevd replaces sys.settrace with a function that warns.
        settrace: SetTrace = sys.modules["pydevd_tracing"]._original_settrace
        return settrace

    def tracer_kept_out(self) -> contextlib.AbstractContextManager[object]:
        from safeinspect.hosts.pydevd import tracer

        return tracer.ignoring_this_thread()


HOST = PydevdHost()
