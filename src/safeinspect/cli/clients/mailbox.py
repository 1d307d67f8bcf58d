"""Where the reading threads leave what they hear, and where the client waits for it."""

from __future__ import annotations

import re
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from safeinspect.cli.clients.errors import Died, Hung

T = TypeVar("T")

# How long the exit code and the last output may trail the end of the connection.
LAST_WORDS_SECONDS = 5.0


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
            return "".join(text for stream, text in self._output if only in (None, stream))

    def take(self, key: Hashable, awaited: str, seconds: float) -> Any:
        """Remove and return the oldest message under this key."""
        with self._changed:
            self._wait(lambda: self._messages.get(key), awaited, seconds)
            message = self._messages[key].popleft()
            if not self._messages[key]:
                del self._messages[key]
            return message

    def search_output(self, pattern: str, seconds: float) -> re.Match[str]:
        with self._changed:
            return self._wait(lambda: re.search(pattern, self.output()), f"output matching {pattern!r}", seconds)

    def wait_for_exit(self, seconds: float) -> int | None:
        def ended() -> bool:
            return self.exit_code is not None if self._exit_code_due else self._over

        with self._changed:
            if not self._changed.wait_for(ended, seconds):
                raise Hung("the program to end", seconds, self.output())
            return self.exit_code

    def _wait(self, look: Callable[[], T | None], awaited: str, seconds: float) -> T:
        self._changed.wait_for(lambda: look() or self._over, seconds)
        if self._over and self._exit_code_due:
            self._changed.wait_for(lambda: look() or self.exit_code is not None, LAST_WORDS_SECONDS)
        found = look()
        if found:
            return found
        if self._over:
            raise Died(awaited, self.exit_code, self.output())
        raise Hung(awaited, seconds, self.output())
