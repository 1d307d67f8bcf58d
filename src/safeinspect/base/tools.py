"""The debuggers in this process, as far as the layers under their hosts have to know them."""

from __future__ import annotations

import _thread
import collections
import contextlib
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

SetTrace = Callable[[Any], object]

_SETTRACE: SetTrace = sys.settrace


class Tool:
    """The part of a host that the lower layers use."""

    own_files: tuple[str, ...] = ()  # how the names or paths of its source files start; they never get the blame

    def real_settrace(self) -> SetTrace | None:
        """The interpreter's `sys.settrace`, if the tool has put a function of its own there."""
        return None

    def tracer_kept_out(self) -> contextlib.AbstractContextManager[object]:
        """A block in which the tool does not stop the calling thread, although tracing is on."""
        return contextlib.nullcontext()

    def holds_thread(self, thread_id: int, top: types.FrameType) -> bool:
        """Whether this thread, with this innermost frame, is the tool's own or is one that it has paused."""
        return False

    def release_threads_if_slow(self) -> float:
        """Do as the tool does by itself when a request is slow. Gives the time at which the paused threads will run."""
        return 0.0

    def has_told_user(self, message: str) -> bool:
        """Show a line in the tool's console. False if it has none but the terminal."""
        return False


_present: list[Tool] = []
_own_files: tuple[str, ...] = ()  # of them all
# By native id. `threading` forgets a thread a moment before it ends, and it would then be taken for the program's.
passing_threads: collections.deque[int] = collections.deque(maxlen=4)


def register(tool: Tool) -> None:
    """It stays registered when its host is switched off: the tool is still there, and a look may be under way."""
    global _own_files
    if tool not in _present:
        _present.append(tool)
        _own_files += tool.own_files


def own_files() -> tuple[str, ...]:
    return _own_files


def note_passing_thread() -> None:
    """The calling thread is one that a tool has started for a single request."""
    passing_threads.append(_thread.get_native_id())


def holds_thread(thread_id: int, top: types.FrameType) -> bool:
    return any(tool.holds_thread(thread_id, top) for tool in _present)


def release_threads_if_slow() -> float:
    return max((tool.release_threads_if_slow() for tool in _present), default=0.0)


def tell_user(message: str) -> None:
    if not any(tool.has_told_user(message) for tool in _present):
        with contextlib.suppress(Exception):
            print(f"safeinspect: {message}", file=sys.__stderr__, flush=True)


def real_settrace() -> SetTrace:
    return next(filter(None, (tool.real_settrace() for tool in _present)), _SETTRACE)


@contextlib.contextmanager
def tracers_kept_out() -> Iterator[None]:
    with contextlib.ExitStack() as blocks:
        for tool in _present:
            blocks.enter_context(tool.tracer_kept_out())
        yield
