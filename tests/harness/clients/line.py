"""The rest of what PyCharm and PyDev ask of pydevd."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from harness.clients import line_messages
from harness.clients.editor import Context, Editor, Motion, require_expandable, require_lazy
from harness.clients.line_messages import Address, key_text, parse_rows, parse_stop
from harness.clients.rows import Row, Rows
from harness.clients.session import Breakpoint, Setup, Stop
from safeinspect.cli.clients import ClientError, Program, Refused, line
from safeinspect.cli.clients.line import LOADED_LATER, LineClient, elements

_MOTIONS = {
    "resume": line.RESUME,
    "over": line_messages.STEP_OVER,
    "in": line_messages.STEP_IN,
    "out": line_messages.STEP_OUT,
}
_ORDINARY_GROUP, _SPECIAL_GROUP, _RETURN_GROUP = range(3)
_TEMPORARY = "__py_debug_temp_var_"


class LineEditor(Editor, LineClient):
    """As PyCharm does, its client keeps each result under a temporary name until the thread resumes."""

    def __init__(self, folder: Path, pycharm: bool) -> None:
        super().__init__(folder, pycharm)
        self._log_lines: set[tuple[str, int]] = set()
        self._temporary_names: dict[tuple[str, str], list[str]] = {}  # by thread and frame

    def launch(self, program: Program, setup: Setup, options: Sequence[str] = ()) -> None:
        """`options` are arguments for pydevd.py, such as --multiprocess."""
        self._start_debugger(program, options)
        self.accept(setup)

    def accept(self, setup: Setup) -> None:
        """Wait for a debugger to connect to `port`, and let its program run."""
        self._start(self._next_connection(), setup)

    def accept_subprocess(self, setup: Setup) -> LineEditor:
        """A client for the next process that connects under --multiprocess. It is closed along with this one."""
        client = self.enter_context(LineEditor(self._folder, self.pycharm))
        client.timeout, client.run_timeout = self.timeout, self.run_timeout
        client._start(self._next_connection(), setup)
        return client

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
        loaded = parse_rows(self._ask(line.LOAD_FULL_VALUE, "__pydev_val__".join(paths)), Address("FRAME"))
        if len(loaded) != len(rows):
            raise Refused(f"asked for {len(rows)} values and got {len(loaded)}")
        return Rows(replace(new, name=old.name, address=old.address) for old, new in zip(rows, loaded))

    def evaluate(self, expression: str, context: Context = "hover", keep_as: str = "") -> Row:
        """Hover and watch are one request here. "clipboard" asks for untrimmed text, and "repl" runs statements too.

        The result is stored in the frame, in order to be expanded. `keep_as` chooses its name there.
        """
        command = line.EXECUTE if context == "repl" and not _is_expression(expression) else line.EVALUATE
        text = expression.replace("\n", "@LINE@")
        if self.pycharm and command == line.EVALUATE and not keep_as:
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
            line_messages.GET_ARRAY,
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
        self._ask(line_messages.CONSOLE_EXECUTE, "LOCAL", code.replace("\n", "@LINE@"))

    def execute(self, code: str) -> Row:
        """Send the protocol's exec command, even for an expression."""
        answer = self._ask(line.EXECUTE, "LOCAL", code.replace("\n", "@LINE@"), 1)
        return parse_rows(answer, Address("EXPRESSION"))[0]

    def completions(self, text: str) -> list[str]:
        answer = self._ask(line.GET_COMPLETIONS, "FRAME", text)
        return [unquote(completion.attrib["p0"]) for completion in elements(answer, "comp")]

    def exception_text(self) -> str:
        # These editors show the (type, value, traceback) that the debugger puts among the locals.
        return self.find("__exception__", "1").text

    def set_variable(self, row: Row, expression: str) -> Row:
        answer = self._ask(
            line_messages.CHANGE_VARIABLE, "FRAME", row.address.expression, expression.replace("\n", "@LINE@")
        )
        return replace(parse_rows(answer, row.address)[0], name=row.name, address=row.address)

    def click(self, row: Row) -> Row:
        require_lazy(row)
        return self._only_child(self._only_child(row))

    def _start(self, connection, setup: Setup) -> None:
        self._begin(connection)
        for point in setup.breakpoints:
            self._set_breakpoint(point.path, point.line, point.condition, self._log_expression(point))
        if setup.exceptions:
            at_first_raise = 2 if "raised" in setup.exceptions else 0
            uncaught = int("uncaught" in setup.exceptions)
            self.send(
                line_messages.ADD_EXCEPTION_BREAKPOINT, "python-BaseException", "", "", at_first_raise, uncaught, 1
            )
        if setup.return_values:
            self.send(line_messages.SHOW_RETURN_VALUES, "CMD_SHOW_RETURN_VALUES", 1)
        self.send(line.RUN)

    def _log_expression(self, point: Breakpoint) -> str | None:
        if point.log is None:
            return None
        self._log_lines.add((_canonical(point.path), point.line))
        lone = re.fullmatch(r"\{([^{}]+)\}", point.log)
        return lone[1] if lone else f"f{point.log!r}"

    def _next_stop(self) -> Stop:
        return parse_stop(self._mailbox.take("stop", "a stop", self.run_timeout))[0]

    def _move(self, motion: Motion) -> None:
        while self._temporary_names:
            place, names = self._temporary_names.popitem()
            self.request(
                line.EXECUTE, *place, "LOCAL", f"try:@LINE@  del {','.join(names)}@LINE@except:@LINE@  pass", 1
            )
        self.send(_MOTIONS[motion], self.stop.thread)

    def _frame_group(self, group: int) -> Rows:
        rows = parse_rows(self._ask(line.GET_FRAME, "FRAME", *[group] * self.pycharm), Address("FRAME"))
        returned = Address("FRAME", ("__pydevd_ret_val_dict",), ("dict",))
        rows = Rows(
            replace(row, address=returned.child(repr(row.name), row.type)) if "isRetVal" in row.raw else row
            for row in rows
        )
        return self._loaded(Rows(row for row in rows if not row.name.startswith(_TEMPORARY)))

    def _members(self, address: Address, offset: int) -> Rows:
        paging = [_ORDINARY_GROUP] * self.pycharm + [offset] * bool(offset)
        return self._loaded(parse_rows(self._ask(line.GET_VARIABLE, address.scope, *paging, *address.path), address))

    def _loaded(self, rows: Rows) -> Rows:
        """The IDE takes only the text from the second answer."""
        late = [row for row in rows if row.text == LOADED_LATER]
        texts = (row.text for row in self.load_values(late)) if late else iter(())
        return Rows(replace(row, text=next(texts)) if row.text == LOADED_LATER else row for row in rows)

    def _require_pycharm(self, feature: str) -> None:
        if not self.pycharm:
            raise ClientError(f"only PyCharm's backend has {feature}")

    def _ask(self, command: int, *fields: object) -> str:
        return self.request(command, self.stop.thread, self.frame.id, *fields)

    def _deliver(self, command: int, number: int, text: str) -> None:
        if command == line.THREAD_SUSPENDED:
            stop, message = parse_stop(text)
            if stop.reason == "breakpoint" and (_canonical(stop.frames[0].path), stop.line) in self._log_lines:
                # A log point stops like any other breakpoint. It is the editor that prints and resumes.
                self._mailbox.write("console", message + "\n")
                self.send(line.RESUME, stop.thread)
                return
        super()._deliver(command, number, text)


def _is_expression(code: str) -> bool:
    try:
        ast.parse(code, mode="eval")
    except SyntaxError:
        return False
    return True


def _canonical(path: Path | str) -> str:
    return os.path.normcase(os.path.realpath(path))
