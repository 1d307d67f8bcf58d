"""Making native thread pools serial. Their threads are not in the copy, and parallel work would wait for them."""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Iterable

from safeinspect.libraries import forking


def make_serial(libraries: Iterable[bytes]) -> None:
    for path in libraries:
        for prefixes, functions, argument in forking.POOL_SWITCHES:
            if path.rpartition(b"/")[2].startswith(prefixes):
                for function in functions:
                    with contextlib.suppress(OSError, AttributeError):
                        ctypes.PyDLL(os.fsdecode(path), os.RTLD_NOLOAD)[function](argument)
