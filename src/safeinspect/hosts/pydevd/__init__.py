"""The host for the pydevd family: debugpy, pydevd (PyDev) and pydevd-pycharm.

Wrappers put a `Node` wherever the debugger would hold one of the program's values, and give it the finished row
when it asks about that node. The debugger's own formatters make those rows, under the inspector's protection.
"""

from __future__ import annotations

import contextlib
import sys

from safeinspect.hosts.patches import Patches

_patches = Patches(module_prefixes=("_pydev", "pydevd", "__main__"))


def is_active() -> bool:
    return _patches.applied


def activate() -> None:
    """Wrap the debugger. If it is not as expected, raise and leave it as it was."""
    if _patches.applied:
        return
    from safeinspect.hosts.pydevd import commands, console, dap, line, members, pauses, providers, side_looks, tracer

    try:
        for part in (providers, pauses, members, commands, console, side_looks, tracer, line):
            part.apply(_patches)
        if not members.IS_PYCHARM:
            dap.apply(_patches)
    except BaseException:
        _patches.undo()
        raise
    if sys.platform == "linux":
        # Now, before the program can shadow a module or freeze the collector. A failure is reported at a pause.
        with contextlib.suppress(Exception):
            import safeinspect.snapshot.supervisor  # noqa: F401


def deactivate() -> None:
    _patches.undo()
