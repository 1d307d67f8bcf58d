"""The debuggers in this process, as far as the layers under their hosts have to know them."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

SetTrace = Callable[[Any], object]

_SETTRACE: SetTrace = sys.settrace


class Tool:
    """The part of a host that the lower layers use."""

    own_files: tuple[str, ...] = ()  # how the names of its source files start; they never get the blame

    def real_settrace(self) -> SetTrace | None:
        """The interpreter's `sys.settrace`, if the tool has put a function of its own there."""
        return None

    def tracer_kept_out(self) -> contextlib.AbstractContextManager[object]:
        """A block in which the tool does not stop the calling thread, although tracing is on."""
        return contextlib.nullcontext()


_present: list[Tool] = []


def register(tool: Tool) -> None:
    """It stays registered when its host is switched off: the tool is still there, and a look may be under way."""
    if tool not in _present:
        _present.append(tool)


def owns_file(name: str) -> bool:
    return any(name.startswith(tool.own_files) for tool in _present)


def real_settrace() -> SetTrace:
    return next(filter(None, (tool.real_settrace() for tool in _present)), _SETTRACE)


@contextlib.contextmanager
def tracers_kept_out() -> Iterator[None]:
    with contextlib.ExitStack() as blocks:
        for tool in _present:
            blocks.enter_context(tool.tracer_kept_out())
        yield
