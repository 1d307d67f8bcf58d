"""Recognising native objects that would crash the live process if they were asked anything.

An extension's object has no valid native state until its `__init__` has finished, and its getters seldom check. A
debugger meets such an object whenever it stops inside that `__init__`, or after one that has raised.
"""

from __future__ import annotations

import sys
import types

from safeinspect import static
from safeinspect.base.causes import Reason
from safeinspect.cpython import frames, objects
from safeinspect.libraries.native_code import PYBIND11_BASE


def objection(value: object) -> Reason | None:
    """Why this value's code should not run by itself."""
    cls = type(value)
    if static.is_a(value, type) or not static.has_foreign_native_base(cls):
        return None
    base = next((base for base in static.mro_of(cls) if static.name_of(base) == PYBIND11_BASE), None)
    if base is not None and objects.is_unconstructed_pybind11(value, base):
        return Reason.NEVER_CONSTRUCTED
    return Reason.BEING_CONSTRUCTED if _is_being_initialised(value) else None


def _is_being_initialised(value: object) -> bool:
    frame: types.FrameType | None = sys._getframe()
    while frame is not None:
        code = frame.f_code
        if code.co_name == "__init__" and code.co_argcount and frames.argument(frame, 0) is value:
            return True
        frame = frame.f_back
    return False
