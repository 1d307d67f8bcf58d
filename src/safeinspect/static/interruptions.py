"""Exceptions from the program's signal handlers, which can be raised at any point in our code, and are never ours."""

from __future__ import annotations

import types
from typing import Any

from safeinspect import static
from safeinspect.static import blame


def is_interruption(error: BaseException) -> bool:
    """A handler may be any callable, and may have removed itself. But it was given the frame that it interrupted."""
    if static.is_a(error, KeyboardInterrupt):
        return True
    frames = [call.frame for call in blame.calls_in_traceback(error)]
    if all(blame.is_own_file(frame.f_code.co_filename) for frame in frames):
        return False
    return any(map(_was_given, frames[1:], frames)) or blame.came_from_signal(error)


def _was_given(callee: types.FrameType, caller: types.FrameType) -> bool:
    values = list(static.locals_of(callee).values())
    return any(value is caller or (type(value) is tuple and id(caller) in map(id, value[-1:])) for value in values)


class Suppress:
    """`contextlib.suppress` that lets an interruption through. An alarm's usual TimeoutError is an OSError."""

    def __init__(self, *classes: type[Exception]) -> None:
        self._classes = classes
        self.caught: type[BaseException] | None = None

    def __enter__(self) -> Suppress:
        return self

    def __exit__(self, cls: Any, error: BaseException | None, traceback: object) -> bool:
        if error is not None and issubclass(cls, self._classes) and not is_interruption(error):
            self.caught = cls
        return self.caught is not None
