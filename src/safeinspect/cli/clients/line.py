"""A client for pydevd's line protocol that asks what PyCharm and PyDev ask.

The client listens on a port and starts pydevd, which connects to it. A message is one line of fields with tabs between
them: a command's number, a sequence number and the arguments. Answers are XML. The debugger keeps no objects, so a
request names a value by its path from the frame.
"""

from __future__ import annotations

import contextlib
import itertools
import socket
import sys
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from safeinspect.cli.clients.client import Client, Program, Row
from safeinspect.cli.clients.mailbox import Refused
from safeinspect.cli.clients.process import in_background

LOOPBACK = "127.0.0.1"
LOADED_LATER = "__pydevd_value_async"  # What PyCharm's listings hold in place of a text that is fetched afterwards.

# The commands, with the numbers that pydevd's constants give them.
RUN, THREAD_SUSPENDED, RESUME, GET_VARIABLE, SET_BREAKPOINT = 101, 105, 106, 110, 111
EVALUATE, GET_FRAME, EXECUTE, WRITE_TO_CONSOLE, GET_COMPLETIONS = 113, 114, 115, 116, 120
LOAD_FULL_VALUE, VERSION, ERROR = 151, 501, 901


class LineClient(Client):
    """`pycharm` chooses JetBrains' dialect, in which variables come in groups and their text is loaded later."""

    _connection: socket.socket

    def __init__(self, folder: Path, pycharm: bool) -> None:
        super().__init__(folder)
        self.pycharm = pycharm
        self._ordinary_group = [0] if pycharm else []
        self._numbers = itertools.count(1, 2)  # The debugger numbers its own messages evenly.
        self._sending = threading.Lock()
        listener = socket.create_server((LOOPBACK, 0))
        self.port: int = listener.getsockname()[1]
        self.callback(hang_up, listener)
        in_background(self._collect_connections, listener)

    def locals(self) -> Sequence[Row]:
        return self._listing(self._ask(GET_FRAME, "FRAME", *self._ordinary_group), ())

    def children(self, row: Row) -> Sequence[Row]:
        return self._listing(self._ask(GET_VARIABLE, "FRAME", *self._ordinary_group, *row.address), row.address)

    def try_other_requests(self, local: str) -> None:
        # PyCharm has a result stored in the frame, under a name of its choice, in order to expand it.
        self._ask(EVALUATE, "LOCAL", local, 1, "__py_debug_temp_var_1" if self.pycharm else "")
        self._ask(EXECUTE, "LOCAL", "pass", 1)
        self._ask(GET_COMPLETIONS, "FRAME", local)

    def resume(self) -> None:
        self.send(RESUME, self._thread)

    def request(self, command: int, *fields: object) -> str:
        """Send any command and return the text of its answer. An error answer raises Refused."""
        return self._answer(self.send(command, *fields), command, self.timeout)

    def send(self, command: int, *fields: object) -> int:
        """Send a command without waiting for an answer."""
        with self._sending:
            number = next(self._numbers)
            text = "\t".join(map(str, fields))
            # The wait for the answer reports a broken connection, along with the exit code.
            with contextlib.suppress(OSError):
                self._connection.sendall(f"{command}\t{number}\t{text}\n".encode())
        return number

    def _run_to(self, program: Program, line: int) -> None:
        self._start_debugger(program)
        self._begin(self._next_connection())
        self._set_breakpoint(program.path, line)
        self.send(RUN)
        (thread,) = elements(self._mailbox.take("stop", "a stop", self.run_timeout), "thread")
        self._thread, self._frame = thread.attrib["id"], next(thread.iter("frame")).attrib["id"]

    def _start_debugger(self, program: Program, options: Sequence[str] = ()) -> None:
        loading = {"PYDEVD_LOAD_VALUES_ASYNC": "True"} if self.pycharm else {}
        program = replace(program, env={"PYDEVD_DISABLE_FILE_VALIDATION": "1", **loading, **program.env})
        pydevd = [str(self._folder / "pydevd.py"), *options, "--client", LOOPBACK, "--port", str(self.port), "--file"]
        self._start_process(program, pydevd)

    def _collect_connections(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection, _ = listener.accept()
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.callback(hang_up, connection)
                self._mailbox.put("connection", connection)

    def _next_connection(self) -> socket.socket:
        connection: socket.socket = self._mailbox.take("connection", "the debugger's connection", self.run_timeout)
        return connection

    def _begin(self, connection: socket.socket) -> None:
        """Greet the debugger, which is then ready for breakpoints."""
        self._connection = connection
        self._readers.append(in_background(self._read, connection))
        greeting = self.send(VERSION, "1.1", "WINDOWS" if sys.platform == "win32" else "UNIX")
        self._answer(greeting, VERSION, self.run_timeout)

    def _set_breakpoint(self, path: Path, line: int, condition: str | None = None, log: str | None = None) -> None:
        any_function, this_thread_only = "None", "NONE"
        self.send(SET_BREAKPOINT, "python-line", path, line, any_function, this_thread_only, condition, log)

    def _listing(self, xml: str, parent: tuple[str, ...]) -> list[Row]:
        rows = []
        for element in elements(xml, "var"):
            name, text = unquote(element.get("name", "")), unquote(element.get("value", ""))
            if text == LOADED_LATER:
                (loaded,) = elements(self._ask(LOAD_FULL_VALUE, "FRAME", *parent, name), "var")
                text = unquote(loaded.get("value", ""))
            rows.append(Row(name, element.get("type", ""), text, address=(*parent, name)))
        return rows

    def _ask(self, command: int, *fields: object) -> str:
        return self.request(command, self._thread, self._frame, *fields)

    def _answer(self, number: int, command: int, seconds: float) -> str:
        kind, text = self._mailbox.take(number, f"the answer to command {command}", seconds)
        if kind == ERROR:
            raise Refused(f"command {command} failed: {text}")
        return str(text)

    def _read(self, connection: socket.socket) -> None:
        try:
            with contextlib.suppress(OSError), connection.makefile("rb") as incoming:
                for line in incoming:
                    if line.endswith(b"\n"):
                        command, number, text = line[:-1].decode().split("\t", 2)
                        self._deliver(int(command), int(number), unquote(text))
        finally:
            self._mailbox.end()

    def _deliver(self, command: int, number: int, text: str) -> None:
        if number % 2:
            self._mailbox.put(number, (command, text))
        elif command == WRITE_TO_CONSOLE:
            for chunk in elements(text, "io"):
                self._mailbox.write("console", unquote(chunk.attrib["s"]))
        elif command == ERROR:
            self._mailbox.write("console", text + "\n")
        elif command == THREAD_SUSPENDED:
            self._mailbox.put("stop", text)


def elements(xml: str, tag: str) -> list[ElementTree.Element]:
    try:
        return list(ElementTree.fromstring(xml).iter(tag))
    except ElementTree.ParseError as error:
        raise Refused(f"the answer is not XML ({error}): {xml[:500]!r}") from error


def hang_up(connection: socket.socket) -> None:
    # Closing alone does not wake a thread that is reading.
    with connection, contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
