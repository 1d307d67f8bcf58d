"""Waiting for a debugger, and the ways in which a wait can fail.

A client has threads that read the debugger's messages and the program's output. They leave what they hear in a
mailbox, and the client takes it from there. No wait lasts for ever: it raises Died if the session ends first, and
Hung when its time runs out.
"""

from __future__ import annotations

import signal
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")

# How long the exit code and the last output may trail the end of the connection.
LAST_WORDS_SECONDS = 5.0

_WINDOWS_CRASHES = {0xC0000005: "an access violation", 0xC00000FD: "a stack overflow", 0xC0000409: "an abort"}


class ClientError(Exception):
    """A debug session failed."""


class Died(ClientError):
    """The program or its debugger ended while an answer was awaited."""

    def __init__(self, awaited: str, exit_code: int | None, output: str) -> None:
        super().__init__(f"the program {describe_exit(exit_code)} before {awaited}{_tail(output)}")
        self.exit_code = exit_code


class Hung(ClientError):
    """An answer did not come in time."""

    def __init__(self, awaited: str, seconds: float, output: str) -> None:
        super().__init__(f"waited {seconds:g} s for {awaited}{_tail(output)}")
        self.seconds = seconds


class Refused(ClientError):
    """The debugger answered with an error, or with something that cannot be read."""


def describe_exit(code: int | None) -> str:
    """Finish the sentence "the program ..."."""
    if code is None:
        return "lost its debugger"
    if code & 0xFFFFFFFF in _WINDOWS_CRASHES:
        return f"died of {_WINDOWS_CRASHES[code & 0xFFFFFFFF]}"
    if -code in set(signal.Signals):
        return f"died of {signal.Signals(-code).name}"
    return f"exited with code {code}"


def _tail(output: str) -> str:
    return f"; its output ends:\n{output[-2000:].rstrip()}" if output.strip() else ""


class Mailbox:
    """Messages by key, the output so far, and whether the session is over."""

    def __init__(self) -> None:
        self.exit_code: int | None = None
        self._changed = threading.Condition()
        self._messages: defaultdict[Hashable, deque[Any]] = defaultdict(deque)
        self._output: list[tuple[str, str]] = []
        self._over = False
        self._exit_code_due = False

    def put(self, key: Hashable, message: object) -> None:
        with self._changed:
            self._messages[key].append(message)
            self._changed.notify_all()

    def write(self, stream: str, text: str) -> None:
        with self._changed:
            self._output.append((stream, text))
            self._changed.notify_all()

    def expect_exit_code(self) -> None:
        self._exit_code_due = True

    def end(self, exit_code: int | None = None) -> None:
        """Record that no more answers will come."""
        with self._changed:
            self._over = True
            if self.exit_code is None:
                self.exit_code = exit_code
            self._changed.notify_all()

    def output(self, only: str | None = None) -> str:
        with self._changed:
            return "".join(text for stream, text in self._output if only in (None, stream)).replace("\r\n", "\n")

    def take(self, key: Hashable, awaited: str, seconds: float) -> Any:
        """Remove and return the oldest message under this key."""
        return self.wait(lambda: self._messages.get(key), awaited, seconds).popleft()

    def wait_for_exit(self, seconds: float) -> int | None:
        def ended() -> bool:
            return self.exit_code is not None if self._exit_code_due else self._over

        with self._changed:
            if not self._changed.wait_for(ended, seconds):
                raise Hung("the program to end", seconds, self.output())
            return self.exit_code

    def wait(self, look: Callable[[], T | None], awaited: str, seconds: float) -> T:
        """Return the first true result of `look`, which is called whenever something arrives."""
        with self._changed:
            self._changed.wait_for(lambda: look() or self._over, seconds)
            if self._over and self._exit_code_due:
                self._changed.wait_for(lambda: look() or self.exit_code is not None, LAST_WORDS_SECONDS)
            if found := look():
                return found
            if self._over:
                raise Died(awaited, self.exit_code, self.output())
            raise Hung(awaited, seconds, self.output())
