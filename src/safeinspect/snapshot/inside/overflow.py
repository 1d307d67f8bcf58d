"""Hearing of a RecursionError in a copy, even if it is caught.

Debuggers catch that error and show something else. The interpreter is given a subclass to raise, which costs nothing
until it happens, where a profile hook would slow every call.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from functools import partial
from itertools import repeat
from typing import Any

_RECURSION_ERROR: Any = ctypes.py_object.in_dll(ctypes.pythonapi, "PyExc_RecursionError")
_NO_LIMIT = 2**30


def listen(listener: Callable[[RecursionError | None], None]) -> None:
    """Call `listener` as each error is made. If it gets None it must not return, since the limit has been lifted."""

    def initialise(error: RecursionError, *arguments: object) -> None:
        error.args = arguments
        listener(error)

    constructor: Any = initialise
    if sys.version_info >= (3, 12):
        # The error is made at the limit itself, so C functions alone must make room for the listener.
        lifted = map(sys.setrecursionlimit, repeat(_NO_LIMIT))
        constructor = staticmethod(partial(next, map(lambda _: listener(None), lifted)))  # noqa: C417
    namespace = {"__init__": constructor, "__module__": "builtins"}
    _RECURSION_ERROR.value = type("RecursionError", (RecursionError,), namespace)
