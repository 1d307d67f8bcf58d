"""Making native thread pools serial. Their threads are not in the copy, and parallel work would wait for them."""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
from collections.abc import Iterable

from safeinspect.libraries import forking

_ANY_WITH_A_POOL = re.compile(b"|".join(prefix for prefixes, *_ in forking.POOL_SWITCHES for prefix in prefixes))


def make_serial(libraries: Iterable[bytes]) -> None:
    for path in filter(_ANY_WITH_A_POOL.search, libraries):
        for prefixes, functions, argument in forking.POOL_SWITCHES:
            if path.rpartition(b"/")[2].startswith(prefixes):
                for function in functions:
                    with contextlib.suppress(OSError, AttributeError):
                        ctypes.PyDLL(os.fsdecode(path), os.RTLD_NOLOAD)[function](argument)
