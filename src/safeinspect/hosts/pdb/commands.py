"""What the user types runs live, and only runaway recursion is stopped."""

from __future__ import annotations

import functools
import sys
import types
from collections.abc import Callable
from typing import Any

from safeinspect.hosts.patches import Patches
from safeinspect.hosts.pdb.names import shadow_builtin
from safeinspect.pause import Stopped, headroom, run_command


def protect(patches: Patches, pdb: types.ModuleType) -> None:
    shadow_builtin(patches, pdb, "eval", functools.partial(_run, eval))
    shadow_builtin(patches, pdb, "exec", _execute)


def _run(builtin: Callable[..., object], *arguments: Any, **keywords: Any) -> object:
    with headroom():
        try:
            return run_command(functools.partial(builtin, *arguments, **keywords), "the command")
        except Stopped as stopped:
            return stopped.placeholder


def _execute(*arguments: Any, **keywords: Any) -> None:
    placeholder = _run(exec, *arguments, **keywords)
    if placeholder is not None:
        sys.displayhook(placeholder)
