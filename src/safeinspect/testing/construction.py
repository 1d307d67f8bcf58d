"""The states in which a debugger meets an instance while it is being made. This runs only in a sandbox."""

from __future__ import annotations

import os
import sys
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from safeinspect import static

BEFORE = "before __init__"
AFTER = "after __init__"

# Takes the instance and the name of its state.
Visit = Callable[[object, str], None]


def allocate(cls: Any, args: Sequence[object], kwargs: Mapping[str, object], visit: Visit) -> None:
    visit(cls.__new__(cls, *args, **kwargs), BEFORE)


def initialise(cls: Any, args: Sequence[object], kwargs: Mapping[str, object], visit: Visit) -> None:
    """Call the class, and stop once at each line of its own `__init__` and of its bases'."""
    instances: list[object] = []
    visited: set[tuple[str, int]] = set()

    def on_call(frame: types.FrameType, event: str, argument: object) -> Any:
        code = frame.f_code
        if code.co_name != "__init__" or not code.co_argcount:
            return None
        first = frame.f_locals.get(code.co_varnames[0])
        if not instances and static.is_a(first, cls):
            instances.append(first)
        return on_line if instances and first is instances[0] else None

    def on_line(frame: types.FrameType, event: str, argument: object) -> Any:
        path, line = frame.f_code.co_filename, frame.f_lineno
        if event == "line" and (path, line) not in visited:
            visited.add((path, line))
            visit(instances[0], f"in __init__ at {os.path.basename(path)}:{line}")
        return on_line

    sys.settrace(on_call)
    try:
        finished = cls(*args, **kwargs)
    finally:
        sys.settrace(None)
    visit(finished, AFTER)
