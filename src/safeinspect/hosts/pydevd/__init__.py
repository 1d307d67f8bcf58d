"""The host for the pydevd family: debugpy, pydevd (PyDev) and pydevd-pycharm, with PyCharm's Python Console.

Wrappers put a `Node` wherever the debugger would hold one of the program's values, and give it the finished row
when it asks about that node. The debugger's own formatters make those rows, under the inspector's protection.

This file is imported half-way through the debugger's own import, so the other modules wait until they are needed.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import types

from safeinspect.base.tools import SetTrace
from safeinspect.hosts.host import Host

_CONSOLE = "_pydev_bundle.pydev_console_utils"


def _has_python_console() -> bool:
    """The other debuggers import a module of the same name, but only PyCharm's console has a Thrift protocol."""
    return _CONSOLE in sys.modules and "pydev_console" in sys.modules


def _expose_plugin(extension_utils: types.ModuleType) -> None:
    """Make sure that the debugger finds our plugin, which activates this host once the debugger has loaded."""
    # pkg_resources, or another plugin's __init__.py, hides a folder that has no __init__.py of its own.
    folder = os.path.normpath(os.path.join(__file__, "../../../../pydevd_plugins/extensions"))
    search_path = getattr(getattr(extension_utils, "extensions", None), "__path__", None)
    if search_path is not None and folder not in search_path:
        search_path.append(folder)


class PydevdHost(Host):
    own_files = ("pydevd", "_pydev")
    own_modules = ("_pydev", "pydevd", "__main__")

    def on_import(self, trigger: types.ModuleType) -> None:
        if trigger.__name__ != _CONSOLE:
            _expose_plugin(trigger)
        elif _has_python_console():  # It starts no debugger, and so activates no plugin.
            if self.is_active:
                self._adapt("python_console")
            self.activate()

    def patch(self) -> None:
        from safeinspect.hosts.pydevd import fallback

        with fallback.adapting(self.patches, "the adapter", is_essential=True):
            from safeinspect.hosts.pydevd import commands, dap, line, members, pauses, providers

            for part in (providers, members, commands, line, dap, pauses):
                part.apply(self.patches)
            for name in ("console", "completions", "exceptions", *["python_console"] * _has_python_console()):
                self._adapt(name)

    def _adapt(self, name: str) -> None:
        """Apply a module that the others can do without."""
        from safeinspect.hosts.pydevd import fallback

        with fallback.adapting(self.patches, name):
            importlib.import_module(f"{__name__}.{name}").apply(self.patches)

    def real_settrace(self) -> SetTrace | None:
        # pydevd replaces sys.settrace with a function that warns.
        return getattr(sys.modules.get("pydevd_tracing"), "_original_settrace", None)

    def tracer_kept_out(self) -> contextlib.AbstractContextManager[object]:
        from safeinspect.hosts.pydevd import ignoring

        return ignoring.ignoring_this_thread()

    def holds_thread(self, thread_id: int, top: types.FrameType) -> bool:
        from safeinspect.hosts.pydevd import threads

        return threads.is_held(thread_id, top)

    def has_told_user(self, message: str) -> bool:
        from safeinspect.hosts.pydevd import messages

        messages.tell_user(message)
        return True

    def release_threads_if_slow(self) -> float:
        from safeinspect.hosts.pydevd import threads

        return threads.release_if_slow()


HOST = PydevdHost()
