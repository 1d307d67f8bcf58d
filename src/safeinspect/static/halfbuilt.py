"""Native objects that would crash the live process if they were asked anything, recognised by sight."""

from __future__ import annotations

import ctypes
import sys
import types

from safeinspect import static
from safeinspect.base.causes import Reason
from safeinspect.libraries.native_code import PYBIND11_BASE
from safeinspect.static import frames

_WORD = ctypes.sizeof(ctypes.c_void_p)
_OWNED, _SIMPLE_LAYOUT, _HOLDER_CONSTRUCTED = 1, 2, 4


def objection(value: object) -> Reason | None:
    """Why this value's code should not run by itself."""
    cls = type(value)
    if static.is_a(value, type) or not static.has_foreign_native_base(cls):
        return None
    if _is_unconstructed_pybind11(value):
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


def _is_unconstructed_pybind11(value: object) -> bool:
    """A pybind11 instance starts with the address of its C++ object, and ends with a byte of flags."""
    base = next((base for base in static.mro_of(type(value)) if static.name_of(base) == PYBIND11_BASE), None)
    if base is None:
        return False
    size = type.__dict__["__basicsize__"].__get__(base)
    flags = ctypes.c_ubyte.from_address(id(value) + size - _WORD).value
    address = ctypes.c_void_p.from_address(id(value) + object.__basicsize__).value
    if not flags & _SIMPLE_LAYOUT:
        # With several native bases, the address is that of a table of their addresses.
        return not address or not ctypes.c_void_p.from_address(address).value
    return not address or bool(flags & _OWNED and not flags & _HOLDER_CONSTRUCTED)
