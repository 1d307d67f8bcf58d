"""The interface that both protocols share."""

from __future__ import annotations

import contextlib
import re
import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Literal, TypeVar

from safeinspect.cli.clients.errors import ClientError, Refused
from safeinspect.cli.clients.mailbox import LAST_WORDS_SECONDS, Mailbox
from safeinspect.cli.clients.process import ProcessTree, in_background, relay
from safeinspect.cli.clients.rows import Row, Rows
from safeinspect.cli.clients.session import Frame, Program, Setup, Stop

Self = TypeVar("Self", bound="Client")
Context = Literal["hover", "watch", "repl", "clipboard"]
Motion = Literal["resume", "over", "in", "out"]

LOOPBACK = "127.0.0.1"


class Client(ABC):
    """One debug session. Leaving the `with` block ends every process that it started.

    `timeout` limits each request. `run_timeout` limits the waits during which the program runs: for the start, for a
    stop and for the end. Both may be changed at any time. A wait raises Hung when it runs out, and Died if the
    program ends first.
    """

    def __init__(self, timeout: float = 10, run_timeout: float = 60) -> None:
        self.timeout = timeout
        self.run_timeout = run_timeout
        self.pid: int | None = None
        self._mailbox = Mailbox()
        self._cleanup = contextlib.ExitStack()
        self._readers: list[threading.Thread] = []
        self._stop: Stop | None = None
        self._depth = 0

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._cleanup.close()

    # Starting

    @abstractmethod
    def launch(self, program: Program, setup: Setup) -> None:
        """Start the program under the debugger and let it run."""

    def spawn(self, program: Program) -> None:
        """Start a program that brings up its debugger by itself, as debugpy.listen() and settrace() do."""
        self._spawn(program, ())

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
        exit_code = self._mailbox.wait_for_exit(self.run_timeout)
        for reader in self._readers:
            reader.join(LAST_WORDS_SECONDS)
        return exit_code

    @property
    def exit_code(self) -> int | None:
        return self._mailbox.exit_code

    # Output

    @property
    def output(self) -> str:
        """All that the debug console shows: stdout, stderr and the debugger's messages."""
        return self._mailbox.output().replace("\r\n", "\n")

    @property
    def stdout(self) -> str:
        return self._mailbox.output("stdout").replace("\r\n", "\n")

    @property
    def stderr(self) -> str:
        return self._mailbox.output("stderr").replace("\r\n", "\n")

    def wait_for_output(self, pattern: str) -> re.Match[str]:
        """Wait for a regular expression to match. Output travels apart from the answers, and may trail them."""
        return self._mailbox.search_output(pattern, self.run_timeout)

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

    def _spawn(self, program: Program, debugger_arguments: Sequence[str]) -> None:
        command = [*program.python, *debugger_arguments, str(program.path), *program.arguments]
        tree = ProcessTree(command, {"PYTHONUNBUFFERED": "1", **program.environment}, program.folder)
        self._cleanup.callback(tree.kill)
        tree.close_stdin()
        self.pid = tree.process.pid
        self._mailbox.expect_exit_code()
        relays = [
            in_background(relay, pipe, partial(self._mailbox.write, stream))
            for stream, pipe in (("stdout", tree.stdout), ("stderr", tree.stderr))
        ]

        def report_exit() -> None:
            exit_code = tree.process.wait()
            # A child of the program may hold the pipes open for ever.
            for thread in relays:
                thread.join(LAST_WORDS_SECONDS / 4)
            self._mailbox.end(exit_code)

        in_background(report_exit)

    def _adopt(self, connection: socket.socket) -> None:
        connection.settimeout(None)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._cleanup.callback(hang_up, connection)

    def _only_child(self, row: Row) -> Row:
        children = self.children(row)
        if len(children) != 1:
            raise Refused(f"clicking {row.name!r} should give one row, but gave {children.names}")
        return children[0]


def hang_up(connection: socket.socket) -> None:
    # Closing alone does not wake a thread that is reading.
    with connection, contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def require_expandable(row: Row) -> None:
    if not row.expandable:
        raise Refused(f"{row.name!r} cannot be expanded: it reads {row.text!r}")


def require_lazy(row: Row) -> None:
    if not row.lazy:
        raise Refused(f"{row.name!r} is not click-to-evaluate: it reads {row.text!r}")
