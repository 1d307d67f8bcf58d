"""The names that pdb sees: those of its own module, and those of the paused frame."""

from __future__ import annotations

import functools
import sys
import types
from typing import Any, cast

from safeinspect.hosts.patches import Patches


def shadow_builtin(patches: Patches, module: types.ModuleType, name: str, function: object) -> None:
    """Replace a built-in for one module. Each Python calls it from other methods, and this reaches them all."""
    setattr(module, name, function)
    patches.on_undo(functools.partial(delattr, module, name))


def paused_frame(debugger: Any) -> types.FrameType:
    """Before 3.13, asking the real frame for its locals would undo what the user has assigned at the prompt."""
    if sys.version_info >= (3, 13):
        return cast(types.FrameType, debugger.curframe)
    names = types.SimpleNamespace(f_globals=debugger.curframe.f_globals, f_locals=debugger.curframe_locals)
    return cast(types.FrameType, names)
