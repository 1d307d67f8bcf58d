"""Making a copy answer as the program would, where the fork has changed the answer, and keeping it quiet."""

from __future__ import annotations

import _thread
import os
import posix
import sys
import types
from collections.abc import Callable
from typing import Any

from safeinspect import static
from safeinspect.base.causes import Reason, Refusal
from safeinspect.cpython import copies, versions
from safeinspect.snapshot.inside.containment import Stop
from safeinspect.snapshot.inside.descriptors import Descriptors

_IDENTITIES = (posix.getpid, posix.getppid, _thread.get_native_id)
_answers = [0] * len(_IDENTITIES)
# Made in the program, as every callback is; see `libc`.
_BODIES = [copies.NativeFunction(lambda *_, index=index: _answers[index]) for index in range(len(_IDENTITIES))]


class Impersonation:
    """Made in the program just before the fork, to note its answers. `begin` is called in the copy."""

    def __init__(self) -> None:
        self._identities = [function() for function in _IDENTITIES]
        events = sys.modules.get("asyncio.events")
        self._loop = events._get_running_loop() if hasattr(events, "_get_running_loop") else None  # type: ignore[union-attr]

    def begin(self, descriptors: Descriptors, stop: Stop) -> None:
        _answers[:] = self._identities
        for function, body in zip(_IDENTITIES, _BODIES):
            if static.is_a(function, types.BuiltinFunctionType):
                copies.replace_body(function, body)
        self.keep_loop_running()
        _keep_threads_alive(stop)
        _keep_addresses(descriptors)
        _keep_terminal(descriptors)
        _drop_output()

    def keep_loop_running(self) -> None:
        """asyncio takes a loop that was started by another process for none, so this follows each fork."""
        if self._loop is not None:
            sys.modules["asyncio.events"]._set_running_loop(self._loop)


class _RunningHandle:
    def __init__(self, ident: int, stop: Stop) -> None:
        self.ident = ident
        self._stop = stop

    def is_done(self) -> bool:
        return False

    def join(self, timeout: float | None = None) -> None:
        self._stop(Refusal(Reason.LOCK))


def _keep_threads_alive(stop: Stop) -> None:
    """From 3.13 the interpreter marks the other threads' handles as done."""
    if versions.FORK_ENDS_THREAD_HANDLES:
        for ident, thread in list(getattr(sys.modules.get("threading"), "_active", {}).items()):
            state = static.instance_dict(thread)
            for name in [name for name, value in state.items() if type(value) is vars(_thread)["_ThreadHandle"]]:
                state[name] = _RunningHandle(ident, stop)


def _keep_addresses(descriptors: Descriptors) -> None:
    socket_class = getattr(sys.modules.get("socket"), "socket", None)

    def remembering(question: str, original: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def ask(connection: Any) -> Any:
            answer = descriptors.address(connection.fileno(), question)
            if isinstance(answer, OSError):
                raise answer
            return original(connection) if answer is None else answer

        ask.__name__ = ask.__qualname__ = question
        return ask

    if isinstance(socket_class, type):
        for question in ("getsockname", "getpeername"):
            setattr(socket_class, question, remembering(question, getattr(socket_class, question, _missing)))


def _missing(connection: object) -> None:
    raise OSError("not a socket")


def _keep_terminal(descriptors: Descriptors) -> None:
    """Tables are laid out for the terminal's width."""
    terminals = descriptors.terminals
    if terminals:
        os.get_terminal_size = lambda number=1: terminals.get(number) or posix.get_terminal_size(number)
        os.isatty = lambda number: number in terminals or posix.isatty(number)
    for number in terminals:
        static.instance_dict((sys.__stdout__, sys.__stderr__)[number - 1])["isatty"] = lambda: True


def _drop_output() -> None:
    # The streams stay the objects that they were, wherever they lead, and only stop writing.
    for stream in (sys.stdout, sys.stderr):
        static.instance_dict(stream).update(write=len, writelines=lambda lines: None, flush=lambda: None)
    logging: Any = sys.modules.get("logging")
    if hasattr(logging, "_lock") and hasattr(logging, "Logger"):
        logging._lock = _thread.RLock()  # a paused thread may hold the real one
        logging.Logger.callHandlers = lambda logger, record: None
