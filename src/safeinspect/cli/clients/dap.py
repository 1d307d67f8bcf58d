"""A client for debugpy that asks what VS Code asks."""

from __future__ import annotations

import contextlib
import itertools
import json
import socket
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from safeinspect.cli.clients.client import LOOPBACK, Client, Context, Motion, require_expandable, require_lazy
from safeinspect.cli.clients.errors import ClientError, Died, Refused
from safeinspect.cli.clients.mailbox import LAST_WORDS_SECONDS
from safeinspect.cli.clients.process import ProcessTree, in_background, kill_group, relay
from safeinspect.cli.clients.rows import Row, Rows
from safeinspect.cli.clients.session import Frame, Program, Setup, Stop

Message = dict[str, Any]

_MOTIONS = {"resume": "continue", "over": "next", "in": "stepIn", "out": "stepOut"}
_CAPABILITIES = {
    "adapterID": "debugpy",
    "clientID": "vscode",
    "pathFormat": "path",
    "linesStartAt1": True,
    "columnsStartAt1": True,
    "supportsVariableType": True,
    "supportsVariablePaging": True,
}
_ROW_FIELDS = {"name", "type", "value", "result", "evaluateName", "variablesReference"}
# debugpy reports death by signal N as the exit code 256 - N.
_SIGNAL_EXIT_CODES = range(0) if sys.platform == "win32" else range(256 - 15, 256 - 3)


class _Address(NamedTuple):
    reference: int
    parent: int


class DapClient(Client):
    """Drives the debugpy that `python` imports (by default the program's interpreter), or the one in `folder`."""

    def __init__(
        self,
        python: Sequence[str] | None = None,
        folder: Path | None = None,
        timeout: float = 10,
        run_timeout: float = 60,
    ) -> None:
        super().__init__(timeout, run_timeout)
        self._adapter_python = python
        self._folder = folder
        self._numbers = itertools.count(1)
        self._outgoing: IO[bytes] | None = None

    def launch(self, program: Program, setup: Setup, options: Mapping[str, Any] | None = None) -> None:
        """`options` are keys of launch.json, and replace those made from `program`."""
        adapter = ["-m", "debugpy.adapter"] if self._folder is None else [str(self._folder / "debugpy" / "adapter")]
        tree = ProcessTree([*(self._adapter_python or program.python), *adapter], cwd=program.folder)
        self._cleanup.callback(self._end_launched, tree)
        self._mailbox.expect_exit_code()
        complaints = in_background(relay, tree.stderr, partial(self._mailbox.write, "console"))
        self._outgoing = tree.stdin

        def listen() -> None:
            self._read(tree.stdout)
            complaints.join(LAST_WORDS_SECONDS)
            tree.wait(LAST_WORDS_SECONDS)
            self._mailbox.end(tree.process.returncode or None)

        in_background(listen)
        configuration = {
            "python": list(program.python),
            "args": list(program.arguments),
            "cwd": str(program.folder),
            "env": dict(program.env),
            "console": "internalConsole",
            **({} if "module" in (options or {}) else {"program": str(program.path)}),
            **(options or {}),
        }
        self._start("launch", configuration, setup)

    def attach(self, port: int, setup: Setup, options: Mapping[str, Any] | None = None) -> None:
        """Join a program that called debugpy.listen(), or a subprocess announced by a "debugpyAttach" event."""
        try:
            connection = socket.create_connection((LOOPBACK, port), self.timeout)
        except OSError as error:
            raise ClientError(f"cannot attach to port {port}: {error}") from error
        self._adopt(connection)
        self._outgoing = connection.makefile("wb")
        self._cleanup.callback(self._close_outgoing)
        in_background(self._read, connection.makefile("rb"))
        self._start("attach", {"connect": {"host": LOOPBACK, "port": port}, **(options or {})}, setup)

    def request(self, command: str, **arguments: Any) -> Message:
        """Send any request and return the whole response, successful or not."""
        return self._response(self._send(command, arguments), command, self.timeout)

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
        self._response(self._send("initialize", _CAPABILITIES), "initialize", self.run_timeout)
        defaults = {
            "justMyCode": "raised" in setup.exceptions,  # The standard library raises before the program starts.
            "subProcess": False,  # A subprocess would wait for a client of its own.
            "showReturnValue": setup.return_values,
        }
        self._send(command, {**defaults, **configuration})
        refusal = self.wait_for_event("initialized").get("refusal")
        if refusal is not None:
            raise Refused(f"{command} failed: {refusal}")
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

    def _ask(self, command: str, **arguments: Any) -> Message:
        response = self.request(command, **arguments)
        if not response["success"]:
            raise Refused(f"{command} failed: {response.get('message')}")
        return response.get("body") or {}

    def _send(self, command: str, arguments: Mapping[str, Any]) -> int:
        if self._outgoing is None:
            raise ClientError("there is no session: call launch() or attach() first")
        number = next(self._numbers)
        body = json.dumps({"seq": number, "type": "request", "command": command, "arguments": arguments}).encode()
        # The wait for the answer reports a broken connection, along with the exit code.
        with contextlib.suppress(OSError):
            self._outgoing.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
            self._outgoing.flush()
        return number

    def _response(self, number: int, command: str, seconds: float) -> Message:
        awaited = f"the answer to {command!r}"
        response: Message = self._mailbox.take(number, awaited, seconds)
        if not response["success"] and _means_disconnected(response.get("message", "")):
            with contextlib.suppress(ClientError):
                self._mailbox.wait_for_exit(LAST_WORDS_SECONDS)
            raise Died(awaited, self.exit_code, self.output)
        return response

    def _read(self, incoming: IO[bytes]) -> None:
        with incoming, contextlib.suppress(OSError, ValueError):
            while (message := _read_message(incoming)) is not None:
                self._deliver(message)
        self._mailbox.end()

    def _deliver(self, message: Message) -> None:
        body = message.get("body") or {}
        event = message.get("event")
        if message["type"] == "response":
            self._mailbox.put(message["request_seq"], message)
            if message["command"] in ("launch", "attach") and not message["success"]:
                self._mailbox.put("initialized", {"refusal": message.get("message", "")})
        elif event == "output":
            if body.get("category") != "telemetry":
                self._mailbox.write(body.get("category", "console"), body["output"])
        elif event == "process":
            self.pid = body.get("systemProcessId")
        elif event == "exited":
            code = body["exitCode"]
            self._mailbox.end(code - 256 if code in _SIGNAL_EXIT_CODES else code)
        else:
            self._mailbox.put(event, body)
            if event == "terminated":
                self._mailbox.end()

    def _end_launched(self, adapter: ProcessTree) -> None:
        # The program has a process group of its own. Until we know it, only the adapter can end it.
        if self.pid is None:
            adapter.close_stdin()
            adapter.wait(LAST_WORDS_SECONDS)
        if self.pid is not None:
            kill_group(self.pid)
        adapter.kill()

    def _close_outgoing(self) -> None:
        with contextlib.suppress(OSError):
            if self._outgoing is not None:
                self._outgoing.close()


def _read_message(incoming: IO[bytes]) -> Message | None:
    length = None
    while line := incoming.readline():
        # An interpreter's start-up files may have printed something before the first header.
        _, found, value = line.partition(b"Content-Length:")
        if found:
            length = int(value)
        elif length is not None and not line.strip():
            message: Message = json.loads(incoming.read(length))
            return message
    return None


def _means_disconnected(message: str) -> bool:
    """Whether the adapter is answering in place of a program that has gone."""
    return message == "No more messages" or message.endswith(("disconnected unexpectedly", "Server is not available"))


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
