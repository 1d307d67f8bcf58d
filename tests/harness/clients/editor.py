"""The interface that a test drives, which is the same for both protocols."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from typing import Literal

from harness.clients.rows import Row, Rows
from harness.clients.session import Frame, Setup, Stop
from safeinspect.cli.clients import ClientError, Program, Refused

Context = Literal["hover", "watch", "repl", "clipboard"]
Motion = Literal["resume", "over", "in", "out"]


class Editor(ABC):
    """What is mixed into one of the product's clients, from which come `output`, `stdout`, `pid` and the time limits.

    A wait raises Hung when its time runs out, and Died if the program ends first.
    """

    _stop: Stop | None = None
    _depth = 0

    # Starting

    @abstractmethod
    def launch(self, program: Program, setup: Setup, options=()) -> None:
        """Start the program under the debugger and let it run."""

    def spawn(self, program: Program) -> None:
        """Start a program that brings up its debugger by itself, as debugpy.listen() and settrace() do."""
        self._start_process(program, ())

    # Running

    @property
    def stop(self) -> Stop:
        """The current pause."""
        if self._stop is None:
            raise ClientError("the program is not paused: call wait_for_stop() first")
        return self._stop

    @property
    def frame(self) -> Frame:
        """The frame that looks and commands apply to."""
        return self.stop.frames[self._depth]

    def select_frame(self, depth: int) -> None:
        """Choose a caller's frame; 0 is the innermost."""
        if not 0 <= depth < len(self.stop.frames):
            raise ClientError(f"there is no frame {depth}: the stack has {len(self.stop.frames)}")
        self._depth = depth

    def wait_for_stop(self) -> Stop:
        self._stop, self._depth = self._next_stop(), 0
        return self._stop

    def resume(self) -> None:
        self._leave("resume")

    def resume_to_stop(self) -> Stop:
        self._leave("resume")
        return self.wait_for_stop()

    def step_over(self) -> Stop:
        self._leave("over")
        return self.wait_for_stop()

    def step_in(self) -> Stop:
        self._leave("in")
        return self.wait_for_stop()

    def step_out(self) -> Stop:
        self._leave("out")
        return self.wait_for_stop()

    def finish(self) -> int | None:
        """Resume if paused, and wait for the program's end and the last of its output.

        The exit code is negative for a signal, and None for a process that this client did not start.
        """
        if self._stop is not None:
            self.resume()
        return self.wait_for_exit()

    @property
    def exit_code(self) -> int | None:
        return self._mailbox.exit_code

    # Output

    @property
    def stderr(self) -> str:
        return self._mailbox.output("stderr")

    def wait_for_output(self, pattern: str) -> re.Match[str]:
        """Wait for a regular expression to match. Output travels apart from the answers, and may trail them."""
        return self._mailbox.wait(lambda: re.search(pattern, self.output), f"output like {pattern!r}", self.run_timeout)

    # Looking

    @abstractmethod
    def locals(self) -> Rows: ...

    @abstractmethod
    def globals(self) -> Rows: ...

    @abstractmethod
    def children(self, row: Row) -> Rows: ...

    @abstractmethod
    def return_values(self) -> Rows:
        """What the calls just stepped over returned, if the set-up asked for it."""

    def find(self, name: str, *members: str) -> Row:
        """The row reached by expanding a local, and then each member in turn."""
        row = self.locals()[name]
        for member in members:
            row = self.children(row)[member]
        return row

    def expand(self, name: str, *members: str) -> Rows:
        """The children of the row that find() gives."""
        return self.children(self.find(name, *members))

    @abstractmethod
    def evaluate(self, expression: str, context: Context = "hover") -> Row:
        """An expression's row. If it raises, the row has `failed` set."""

    @abstractmethod
    def completions(self, text: str) -> list[str]: ...

    @abstractmethod
    def exception_text(self) -> str:
        """How the editor words the exception that stopped the program."""

    # Commands

    @abstractmethod
    def set_variable(self, row: Row, expression: str) -> Row: ...

    @abstractmethod
    def click(self, row: Row) -> Row:
        """Evaluate a click-to-evaluate row, and return the result."""

    # For the protocols

    @abstractmethod
    def _next_stop(self) -> Stop: ...

    @abstractmethod
    def _move(self, motion: Motion) -> None: ...

    def _leave(self, motion: Motion) -> None:
        self._move(motion)
        self._stop = None

    def _only_child(self, row: Row) -> Row:
        children = self.children(row)
        if len(children) != 1:
            raise Refused(f"clicking {row.name!r} should give one row, but gave {children.names}")
        return children[0]


def require_expandable(row: Row) -> None:
    if not row.expandable:
        raise Refused(f"{row.name!r} cannot be expanded: it reads {row.text!r}")


def require_lazy(row: Row) -> None:
    if not row.lazy:
        raise Refused(f"{row.name!r} is not click-to-evaluate: it reads {row.text!r}")
