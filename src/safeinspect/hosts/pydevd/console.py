"""The debug consoles of PyCharm and PyDev, which print a result themselves. Printing it is a look."""

from __future__ import annotations

import builtins
import contextlib
import importlib
import sys
from collections.abc import Callable
from typing import Any

from safeinspect import static
from safeinspect.base.placeholder import Placeholder
from safeinspect.hosts.patches import Patches
from safeinspect.hosts.pydevd import commands, pauses
from safeinspect.hosts.pydevd.dialects import DIALECT
from safeinspect.pause import Inspector, Style, note_change, outside_command

_CONSOLE = DIALECT.console_module()


def _text(inspector: Inspector, value: object, pretty: Callable[[], str] | None = None) -> str:
    """Called from inside the command, which may have changed anything."""
    note_change()
    with outside_command():
        shown = inspector.call("the result", pretty) if pretty else None
        return shown if type(shown) is str else inspector.row(inspector.root(value), Style(bare=True, whole=True)).text


def _run(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    with pauses.current() as pause, contextlib.ExitStack() as undo:

        def display(value: object) -> None:
            if value is not None:
                sys.stdout.write(_text(pause.inspector, value) + "\n")
                vars(builtins)["_"] = value

        def format_for_ipython(stock: Callable[..., Any], hook: object, value: object) -> Any:
            shown = _text(pause.inspector, value, lambda: static.exact_text(stock(hook, value)[0]["text/plain"]))
            return {"text/plain": shown}, {}

        def restore_display() -> None:
            if sys.displayhook is display:
                sys.displayhook = sys.__displayhook__

        if sys.displayhook is sys.__displayhook__:
            sys.displayhook = display
            undo.callback(restore_display)
        if getattr(_CONSOLE, "IPYTHON", False):
            patches = Patches()
            undo.callback(patches.undo)
            hook_class = importlib.import_module("IPython.core.displayhook").DisplayHook
            patches.wrap(hook_class, "compute_format_data", format_for_ipython)
        result = commands.run(lambda: original(*arguments, **keywords))
    if type(result) is Placeholder:
        raise RecursionError(str(result))
    return result


def apply(patches: Patches) -> None:
    patches.wrap(_CONSOLE, "console_exec", _run)
    patches.wrap(importlib.import_module("_pydevd_bundle.pydevd_console"), "execute_console_command", _run)
