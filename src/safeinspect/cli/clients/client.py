"""What a session looks like to its caller, whichever protocol carries it."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from safeinspect.cli.clients.mailbox import LAST_WORDS_SECONDS, Mailbox
from safeinspect.cli.clients.process import ProcessTree, in_background, relay


@dataclass(frozen=True)
class Program:
    """A script and how to run it."""

    path: Path
    python: Sequence[str] = (sys.executable,)
    arguments: Sequence[str] = ()
    env: Mapping[str, str | None] = field(default_factory=dict)  # Changes to ours; None removes a variable.
    cwd: Path | None = None

    @property
    def folder(self) -> Path:
        """The working directory: by default, the script's."""
        return self.cwd or self.path.parent

    @property
    def environment(self) -> dict[str, str]:
        return {name: value for name, value in {**os.environ, **self.env}.items() if value is not None}


@dataclass(frozen=True)
class Row:
    """One row of a Variables pane."""

    name: str
    type: str
    text: str
    address: Any = field(default=None, compare=False, repr=False)  # How its client finds it again in this pause.


class Client(contextlib.ExitStack, ABC):
    """One debug session. Leaving the `with` block ends every process that it started.

    `timeout` limits each request. `run_timeout` limits the waits during which the program runs: for the start, for a
    stop and for the end. Both may be changed at any time.
    """

    timeout: float = 20
    run_timeout: float = 60

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.pid: int | None = None
        self._folder = folder
        self._mailbox = Mailbox()
        self._readers: list[threading.Thread] = []
        self._thread = self._frame = ""  # The debugger's names for the place of the current pause.

    def run_to_mark(self, program: Program) -> None:
        """Start the program under the debugger, and wait until it stops at the line that ends in `# BREAK`."""
        lines = program.path.read_text(encoding="utf-8").splitlines()
        line = next(number for number, text in enumerate(lines, 1) if text.endswith("# BREAK"))
        self._run_to(program, line)

    @abstractmethod
    def locals(self) -> Sequence[Row]: ...

    @abstractmethod
    def children(self, row: Row) -> Sequence[Row]: ...

    @abstractmethod
    def try_other_requests(self, local: str) -> None:
        """Hover over a local, run a command and ask for completions. The answers are not kept."""

    @abstractmethod
    def resume(self) -> None: ...

    def wait_for_exit(self) -> int | None:
        """Wait for the program's end and the last of its output. The exit code is negative for a signal."""
        exit_code = self._mailbox.wait_for_exit(self.run_timeout)
        for reader in self._readers:
            reader.join(LAST_WORDS_SECONDS)
        return exit_code

    @property
    def output(self) -> str:
        """All that the debug console shows: stdout, stderr and the debugger's messages."""
        return self._mailbox.output()

    @property
    def stdout(self) -> str:
        return self._mailbox.output("stdout")

    @abstractmethod
    def _run_to(self, program: Program, line: int) -> None: ...

    def _start_process(self, program: Program, debugger_arguments: Sequence[str]) -> None:
        """Start the program as our own child, and collect its output and its exit code."""
        command = [*program.python, *debugger_arguments, str(program.path), *program.arguments]
        tree = ProcessTree(command, {"PYTHONUNBUFFERED": "1", **program.environment}, program.folder)
        self.callback(tree.kill)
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
