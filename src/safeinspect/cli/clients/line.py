"""A client for pydevd's line protocol that asks what PyCharm and PyDev ask."""

from __future__ import annotations

import ast
import contextlib
import itertools
import os
import re
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from safeinspect.cli.clients.client import LOOPBACK, Client, Context, Motion, hang_up, require_expandable, require_lazy
from safeinspect.cli.clients.errors import ClientError, Refused
from safeinspect.cli.clients.line_messages import Address, Command, elements, key_text, parse_rows, parse_stop
from safeinspect.cli.clients.process import in_background
from safeinspect.cli.clients.rows import Row, Rows
from safeinspect.cli.clients.session import Breakpoint, Program, Setup, Stop

_MOTIONS = {"resume": Command.RESUME, "over": Command.STEP_OVER, "in": Command.STEP_IN, "out": Command.STEP_OUT}
_ORDINARY_GROUP, _SPECIAL_GROUP, _RETURN_GROUP = range(3)
_TEMPORARY = "__py_debug_temp_var_"
_LOADED_LATER = "__pydevd_value_async"
_FIND_PYDEVD = "import importlib.util as u; s = u.find_spec('pydevd'); print(ascii(s and s.origin))"


class LineClient(Client):
    """Drives the pydevd that the program's interpreter imports, or the one in `folder`.

    `pycharm` chooses JetBrains' dialect, which has variable groups and paging. As that IDE does, the client then has
    text loaded after each listing, and keeps each result under a temporary name until the thread resumes.
    """

    def __init__(self, pycharm: bool, folder: Path | None = None, timeout: float = 10, run_timeout: float = 60) -> None:
        super().__init__(timeout, run_timeout)
        self.pycharm = pycharm
        self._folder = folder
        self._numbers = itertools.count(1, 2)  # The debugger numbers its own messages evenly.
        self._connection: socket.socket | None = None
        self._sending = threading.Lock()
        self._log_lines: set[tuple[str, int]] = set()
        self._listener: socket.socket | None = None
        self._temporary_names: dict[tuple[str, str], list[str]] = {}  # by thread and frame

    @property
    def port(self) -> int:
        """Where settrace() should connect, on 127.0.0.1."""
        if self._listener is None:
            self._listener = socket.create_server((LOOPBACK, 0))
            self._cleanup.callback(hang_up, self._listener)
            in_background(self._collect_connections, self._listener)
        return int(self._listener.getsockname()[1])

    def launch(self, program: Program, setup: Setup, options: Sequence[str] = ()) -> None:
        """`options` are arguments for pydevd.py, such as --multiprocess."""
        script = self._folder / "pydevd.py" if self._folder else _installed_pydevd(program, self.run_timeout)
        loading = {"PYDEVD_LOAD_VALUES_ASYNC": "True"} if self.pycharm else {}
        program = replace(program, env={"PYDEVD_DISABLE_FILE_VALIDATION": "1", **loading, **program.env})
        self._spawn(program, [str(script), *options, "--client", LOOPBACK, "--port", str(self.port), "--file"])
        self.accept(setup)

    def accept(self, setup: Setup) -> None:
        """Wait for a debugger to connect to `port`, and let its program run."""
        self._start(self._next_connection(), setup)

    def accept_subprocess(self, setup: Setup) -> LineClient:
        """A client for the next process that connects under --multiprocess. It is closed along with this one."""
        client = self._cleanup.enter_context(LineClient(self.pycharm, None, self.timeout, self.run_timeout))
        client._start(self._next_connection(), setup)
        return client

    def request(self, command: int, *fields: object) -> str:
        """Send any command and return the text of its answer. An error answer raises Refused."""
        return self._answer(self.send(command, *fields), command, self.timeout)

    def send(self, command: int, *fields: object) -> int:
        """Send a command without waiting for an answer."""
        if self._connection is None:
            raise ClientError("there is no session: call launch() or accept() first")
        # The wait for the answer reports a broken connection, along with the exit code.
        with self._sending:
            number = next(self._numbers)
            text = "\t".join(map(str, fields))
            with contextlib.suppress(OSError):
                self._connection.sendall(f"{int(command)}\t{number}\t{text}\n".encode())
        return number

    def locals(self) -> Rows:
        return self._frame_group(_ORDINARY_GROUP)

    def special_variables(self) -> Rows:
        """The locals that PyCharm folds away: dunder names, functions, classes and modules."""
        self._require_pycharm("a group of special variables")
        return self._frame_group(_SPECIAL_GROUP)

    def return_values(self) -> Rows:
        return Rows(row for row in self._frame_group(_RETURN_GROUP) if "isRetVal" in row.raw)

    def globals(self) -> Rows:
        # They come as the entries of a dict, with quoted names.
        rows = self._members(Address("GLOBAL", ("Globals",), ("dict",)), offset=0)
        return Rows(replace(row, name=key_text(row.name).strip("'")) for row in rows)

    def children(self, row: Row, offset: int = 0) -> Rows:
        """With an offset, a later page of a big container."""
        require_expandable(row)
        if offset:
            self._require_pycharm("paging")
        return self._members(row.address, offset)

    def load_values(self, rows: Sequence[Row]) -> Rows:
        """Fetch the text that a listing left out. The debugger reads it on another thread."""
        paths = ("\t".join((row.address.scope, *row.address.path)) for row in rows)
        loaded = parse_rows(self._ask(Command.LOAD_FULL_VALUE, "__pydev_val__".join(paths)), Address("FRAME"))
        if len(loaded) != len(rows):
            raise Refused(f"asked for {len(rows)} values and got {len(loaded)}")
        return Rows(replace(new, name=old.name, address=old.address) for old, new in zip(rows, loaded))

    def evaluate(self, expression: str, context: Context = "hover", keep_as: str = "") -> Row:
        """Hover and watch are one request here. "clipboard" asks for untrimmed text, and "repl" runs statements too.

        The result is stored in the frame, in order to be expanded. `keep_as` chooses its name there.
        """
        command = Command.EXECUTE if context == "repl" and not _is_expression(expression) else Command.EVALUATE
        text = expression.replace("\n", "@LINE@")
        if self.pycharm and command == Command.EVALUATE and not keep_as:
            keep_as = f"{_TEMPORARY}{next(self._numbers)}"
            self._temporary_names.setdefault((self.stop.thread, self.frame.id), []).append(keep_as)
        try:
            (row,) = parse_rows(self._ask(command, "LOCAL", text, int(context != "clipboard"), keep_as), Address(""))
        except Refused as refusal:
            return Row(expression, "", str(refusal), failed=True)
        address = Address("FRAME" if keep_as else "EXPRESSION", (keep_as or text,), (row.type,))
        return replace(row, name=expression, address=address)

    def view(self, row: Row) -> str:
        """The whole text, as View and Copy Value get it."""
        return self.evaluate(row.address.expression, "clipboard").text

    def view_as_array(self, row: Row) -> list[str]:
        """The cells that PyCharm's data viewer gets."""
        self._require_pycharm("a data viewer")
        everything = (0, 0, -1, -1, "%")
        answer = self.request(
            Command.GET_ARRAY,
            *everything,
            self.stop.thread,
            self.frame.id,
            "FRAME",
            _ORDINARY_GROUP,
            row.address.expression,
        )
        return [cell.text for cell in parse_rows(answer, row.address)]

    def console(self, code: str) -> None:
        """Enter code in the debug console, which prints what comes of it."""
        self._ask(Command.CONSOLE_EXECUTE, "LOCAL", code.replace("\n", "@LINE@"))

    def execute(self, code: str) -> Row:
        """Send the protocol's exec command, even for an expression."""
        answer = self._ask(Command.EXECUTE, "LOCAL", code.replace("\n", "@LINE@"), 1)
        return parse_rows(answer, Address("EXPRESSION"))[0]

    def completions(self, text: str) -> list[str]:
        answer = self._ask(Command.GET_COMPLETIONS, "FRAME", text)
        return [unquote(completion.attrib["p0"]) for completion in elements(answer, "comp")]

    def exception_text(self) -> str:
        # These editors show the (type, value, traceback) that the debugger puts among the locals.
        return self.find("__exception__", "1").text

    def set_variable(self, row: Row, expression: str) -> Row:
        answer = self._ask(Command.CHANGE_VARIABLE, "FRAME", row.address.expression, expression.replace("\n", "@LINE@"))
        return replace(parse_rows(answer, row.address)[0], name=row.name, address=row.address)

    def click(self, row: Row) -> Row:
        require_lazy(row)
        return self._only_child(self._only_child(row))

    def _collect_connections(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection, _ = listener.accept()
                self._adopt(connection)
                self._mailbox.put("connection", connection)

    def _next_connection(self) -> socket.socket:
        connection: socket.socket = self._mailbox.take("connection", "the debugger's connection", self.run_timeout)
        return connection

    def _start(self, connection: socket.socket, setup: Setup) -> None:
        self._connection = connection
        self._readers.append(in_background(self._read, connection))
        version = self.send(Command.VERSION, "1.1", "WINDOWS" if sys.platform == "win32" else "UNIX")
        self._answer(version, Command.VERSION, self.run_timeout)
        for point in setup.breakpoints:
            self._set_breakpoint(point)
        if setup.exceptions:
            at_first_raise = 2 if "raised" in setup.exceptions else 0
            uncaught = int("uncaught" in setup.exceptions)
            self.send(Command.ADD_EXCEPTION_BREAKPOINT, "python-BaseException", "", "", at_first_raise, uncaught, 1)
        if setup.return_values:
            self.send(Command.SHOW_RETURN_VALUES, "CMD_SHOW_RETURN_VALUES", 1)
        self.send(Command.RUN)

    def _set_breakpoint(self, point: Breakpoint) -> None:
        expression = None
        if point.log is not None:
            self._log_lines.add((_canonical(point.path), point.line))
            lone = re.fullmatch(r"\{([^{}]+)\}", point.log)
            expression = lone[1] if lone else f"f{point.log!r}"
        any_function, this_thread_only = "None", "NONE"
        place = ("python-line", point.path, point.line, any_function)
        self.send(Command.SET_BREAKPOINT, *place, this_thread_only, point.condition, expression)

    def _next_stop(self) -> Stop:
        stop: Stop = self._mailbox.take("stop", "a stop", self.run_timeout)
        return stop

    def _move(self, motion: Motion) -> None:
        while self._temporary_names:
            place, names = self._temporary_names.popitem()
            self.request(
                Command.EXECUTE, *place, "LOCAL", f"try:@LINE@  del {','.join(names)}@LINE@except:@LINE@  pass", 1
            )
        self.send(_MOTIONS[motion], self.stop.thread)

    def _frame_group(self, group: int) -> Rows:
        rows = parse_rows(self._ask(Command.GET_FRAME, "FRAME", *[group] * self.pycharm), Address("FRAME"))
        returned = Address("FRAME", ("__pydevd_ret_val_dict",), ("dict",))
        rows = Rows(
            replace(row, address=returned.child(repr(row.name), row.type)) if "isRetVal" in row.raw else row
            for row in rows
        )
        return self._loaded(Rows(row for row in rows if not row.name.startswith(_TEMPORARY)))

    def _members(self, address: Address, offset: int) -> Rows:
        paging = [_ORDINARY_GROUP] * self.pycharm + [offset] * bool(offset)
        return self._loaded(parse_rows(self._ask(Command.GET_VARIABLE, address.scope, *paging, *address.path), address))

    def _loaded(self, rows: Rows) -> Rows:
        """The IDE takes only the text from the second answer."""
        late = [row for row in rows if row.text == _LOADED_LATER]
        texts = (row.text for row in self.load_values(late)) if late else iter(())
        return Rows(replace(row, text=next(texts)) if row.text == _LOADED_LATER else row for row in rows)

    def _require_pycharm(self, feature: str) -> None:
        if not self.pycharm:
            raise ClientError(f"only PyCharm's backend has {feature}")

    def _ask(self, command: Command, *fields: object) -> str:
        return self.request(command, self.stop.thread, self.frame.id, *fields)

    def _answer(self, number: int, command: int, seconds: float) -> str:
        name = getattr(command, "name", command)
        kind, text = self._mailbox.take(number, f"the answer to command {name}", seconds)
        if kind == Command.ERROR:
            raise Refused(f"command {name} failed: {text}")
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
        elif command == Command.WRITE_TO_CONSOLE:
            for chunk in elements(text, "io"):
                self._mailbox.write("console", unquote(chunk.attrib["s"]))
        elif command == Command.ERROR:
            self._mailbox.write("console", text + "\n")
        elif command == Command.THREAD_SUSPENDED:
            stop, message = parse_stop(text)
            if stop.reason == "breakpoint" and (_canonical(stop.frames[0].path), stop.line) in self._log_lines:
                # A log point stops like any other breakpoint. It is the editor that prints and resumes.
                self._mailbox.write("console", message + "\n")
                self.send(Command.RESUME, stop.thread)
            else:
                self._mailbox.put("stop", stop)


def _installed_pydevd(program: Program, seconds: float) -> Path:
    try:
        command = [*program.python, "-c", _FIND_PYDEVD]
        answer = subprocess.run(command, env=program.environment, capture_output=True, timeout=seconds, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        raise ClientError(f"cannot ask {program.python[0]} for its pydevd: {error}") from error
    origin = ast.literal_eval(answer.stdout.splitlines()[-1].decode())
    if origin is None:
        raise ClientError(f"neither pydevd nor pydevd-pycharm is installed in {program.python[0]}")
    return Path(origin)


def _is_expression(code: str) -> bool:
    try:
        ast.parse(code, mode="eval")
    except SyntaxError:
        return False
    return True


def _canonical(path: Path | str) -> str:
    return os.path.normcase(os.path.realpath(path))
