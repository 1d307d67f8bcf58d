"""Finding pdb's own class, and the names that it sees in the paused frame."""

from __future__ import annotations

import types
from typing import Any, cast

from safeinspect.cpython import versions


def debugger_class(pdb: types.ModuleType) -> Any:
    """A Jupyter kernel puts a subclass of its own in the place of `pdb.Pdb`."""
    return next(cls for cls in pdb.Pdb.__mro__ if cls.__module__ == pdb.__name__)


def paused_frame(debugger: Any) -> types.FrameType:
    """Before 3.13, asking the real frame for its locals would undo what the user has assigned at the prompt."""
    if versions.F_LOCALS_IS_A_VIEW:
        return cast(types.FrameType, debugger.curframe)
    names = types.SimpleNamespace(f_globals=debugger.curframe.f_globals, f_locals=debugger.curframe_locals)
    return cast(types.FrameType, names)
