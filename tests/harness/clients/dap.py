"""The rest of what VS Code asks of debugpy."""

from __future__ import annotations

import contextlib
import socket
from typing import NamedTuple

from harness.clients.editor import Context, Editor, Motion, require_expandable, require_lazy
from harness.clients.rows import Row, Rows
from harness.clients.session import Frame, Setup, Stop
from safeinspect.cli.clients import ClientError, Program
from safeinspect.cli.clients.dap import DapClient, Message
from safeinspect.cli.clients.line import LOOPBACK, hang_up
from safeinspect.cli.clients.process import in_background

_MOTIONS = {"resume": "continue", "over": "next", "in": "stepIn", "out": "stepOut"}
_ROW_FIELDS = {"name", "type", "value", "result", "evaluateName", "variablesReference"}


class _Address(NamedTuple):
    reference: int
    parent: int


class DapEditor(Editor, DapClient):
    def launch(self, program: Program, setup: Setup, options=()) -> None:
        """`options` are keys of launch.json, and replace those made from `program`."""
        script = {} if "module" in options else {"program": str(program.path)}
        self._start("launch", {**self._start_adapter(program), **script, **dict(options)}, setup)

    def attach(self, port: int, setup: Setup, options=()) -> None:
        """Join a program that called debugpy.listen(), or a subprocess announced by a "debugpyAttach" event."""
        try:
            connection = socket.create_connection((LOOPBACK, port), self.timeout)
        except OSError as error:
            raise ClientError(f"cannot attach to port {port}: {error}") from error
        connection.settimeout(None)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.callback(hang_up, connection)
        self._outgoing = connection.makefile("wb")
        self.callback(self._close_outgoing)
        in_background(self._read, connection.makefile("rb"))
        self._start("attach", {"connect": {"host": LOOPBACK, "port": port}, **dict(options)}, setup)

    def wait_for_event(self, name: str) -> Message:
        """The body of the oldest event of this name that has not been taken yet."""
        body: Message = self._mailbox.take(name, f"the {name!r} event", self.run_timeout)
        return body

    def locals(self) -> Rows:
        return self._scope(0)

    def globals(self) -> Rows:
        return self._scope(1)

    def children(self, row: Row) -> Rows:
        require_expandable(row)
        return self._variables(row.address.reference)

    def return_values(self) -> Rows:
        return Rows(row for row in self.locals() if row.name.startswith("(return) "))

    def evaluate(self, expression: str, context: Context = "hover") -> Row:
        response = self.request("evaluate", expression=expression, frameId=int(self.frame.id), context=context)
        if not response["success"]:
            return Row(expression, "", response.get("message", ""), failed=True)
        return _row({**response["body"], "name": expression}, parent=0)

    def completions(self, text: str) -> list[str]:
        body = self._ask("completions", text=text, column=len(text) + 1, frameId=int(self.frame.id))
        return [target["label"] for target in body["targets"]]

    def exception_text(self) -> str:
        body = self._ask("exceptionInfo", threadId=int(self.stop.thread))
        return f"{body['exceptionId']}: {body['description']}"

    def set_variable(self, row: Row, expression: str) -> Row:
        body = self._ask("setVariable", variablesReference=row.address.parent, name=row.name, value=expression)
        return _row({**body, "name": row.name}, row.address.parent)

    def click(self, row: Row) -> Row:
        require_lazy(row)
        return self._only_child(row)

    def _start(self, command: str, configuration: Message, setup: Setup) -> None:
        defaults = {
            "justMyCode": "raised" in setup.exceptions,  # The standard library raises before the program starts.
            "showReturnValue": setup.return_values,
        }
        self._begin(command, {**defaults, **configuration})
        for path in dict.fromkeys(point.path for point in setup.breakpoints):
            points = [
                _without_none(line=point.line, condition=point.condition, logMessage=point.log)
                for point in setup.breakpoints
                if point.path == path
            ]
            self._ask("setBreakpoints", source={"path": str(path)}, breakpoints=points)
        self._ask("setExceptionBreakpoints", filters=list(setup.exceptions))
        # A short program may end before this is answered.
        self._send("configurationDone", {})

    def _next_stop(self) -> Stop:
        event = self._mailbox.take("stopped", "a stop", self.run_timeout)
        frames = [
            Frame(str(frame["id"]), frame["name"], frame.get("source", {}).get("path", ""), frame["line"])
            for frame in self._ask("stackTrace", threadId=event["threadId"])["stackFrames"]
        ]
        return Stop(event["reason"], str(event["threadId"]), frames)

    def _move(self, motion: Motion) -> None:
        self._send(_MOTIONS[motion], {"threadId": int(self.stop.thread)})

    def _scope(self, index: int) -> Rows:
        return self._variables(self._ask("scopes", frameId=int(self.frame.id))["scopes"][index]["variablesReference"])

    def _variables(self, reference: int) -> Rows:
        variables = self._ask("variables", variablesReference=reference)["variables"]
        return Rows(_row(variable, reference) for variable in variables)

    def _close_outgoing(self) -> None:
        with contextlib.suppress(OSError):
            self._outgoing.close()


def _without_none(**fields: object) -> Message:
    return {name: value for name, value in fields.items() if value is not None}


def _row(fields: Message, parent: int) -> Row:
    reference = fields.get("variablesReference", 0)
    return Row(
        name=fields["name"],
        type=fields.get("type", ""),
        text=fields["value" if "value" in fields else "result"],
        expandable=bool(reference),
        lazy=bool((fields.get("presentationHint") or {}).get("lazy")),
        evaluate_name=fields.get("evaluateName"),
        raw={key: value for key, value in fields.items() if key not in _ROW_FIELDS},
        address=_Address(reference, parent),
    )
