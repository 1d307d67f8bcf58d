"""The C library and the thread primitives as they really are, whatever the program has done to Python's."""

from __future__ import annotations

import sys
from typing import Any


def unpatched(module: str, name: str) -> Any:
    """An attribute of a standard module as it was before gevent patched it."""
    saved = getattr(sys.modules.get("gevent.monkey"), "saved", {})
    return saved.get(module, {}).get(name) or getattr(__import__(module), name)


def system_library() -> Any:
    """A private handle on libc or kernel32: its calls keep the GIL, and its prototypes are nobody else's."""
    import ctypes

    if sys.platform == "win32":

        class Kernel(ctypes.PyDLL):
            _func_flags_ = ctypes.PyDLL._func_flags_ & ~ctypes.CDLL._func_flags_  # Keep the GIL, but not as cdecl.

        return Kernel("kernel32")
    return ctypes.PyDLL(None)
