"""A client for debugpy that asks what VS Code asks.

It starts debugpy's adapter, and talks to it through pipes. The adapter starts the program, and passes on its output
and its exit code as events.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

from safeinspect.cli.clients.client import Client, Program, Row
from safeinspect.cli.clients.mailbox import LAST_WORDS_SECONDS, ClientError, Died, Refused
from safeinspect.cli.clients.process import ProcessTree, in_background, kill_group, relay

Message = dict[str, Any]

_CAPABILITIES = {
    "adapterID": "debugpy",
    "clientID": "vscode",
    "pathFormat": "path",
    "linesStartAt1": True,
    "columnsStartAt1": True,
    "supportsVariableType": True,
    "supportsVariablePaging": True,
}
# debugpy reports death by signal N as the exit code 256 - N.
_SIGNAL_EXIT_CODES = range(0) if sys.platform == "win32" else range(256 - 15, 256 - 3)
# How the adapter answers in place of a program that has gone.
_DISCONNECTED = ("No more messages", "disconnected unexpectedly", "Server is not available")


class DapClient(Client):
    _outgoing: IO[bytes]

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._numbers = itertools.count(1)

    def locals(self) -> Sequence[Row]:
        return self._variables(self._ask("scopes", frameId=int(self._frame))["scopes"][0]["variablesReference"])

    def children(self, row: Row) -> Sequence[Row]:
        return self._variables(row.address)

    def try_other_requests(self, local: str) -> None:
        self.request("evaluate", expression=local, frameId=int(self._frame), context="hover")
        self.request("evaluate", expression="len('')", frameId=int(self._frame), context="repl")
        self._ask("completions", text=local, column=len(local) + 1, frameId=int(self._frame))

    def resume(self) -> None:
        self._send("continue", {"threadId": int(self._thread)})

    def request(self, command: str, **arguments: Any) -> Message:
        """Send any request and return the whole response, successful or not."""
        return self._response(self._send(command, arguments), command, self.timeout)

    def _run_to(self, program: Program, line: int) -> None:
        self._begin("launch", {**self._start_adapter(program), "program": str(program.path)})
        self._ask("setBreakpoints", source={"path": str(program.path)}, breakpoints=[{"line": line}])
        self._ask("setExceptionBreakpoints", filters=[])
        self._send("configurationDone", {})
        thread = self._mailbox.take("stopped", "a stop", self.run_timeout)["threadId"]
        self._thread, self._frame = str(thread), str(self._ask("stackTrace", threadId=thread)["stackFrames"][0]["id"])

    def _start_adapter(self, program: Program) -> Message:
        """Start the adapter, and return the keys of launch.json that say how to run the program."""
        tree = ProcessTree([*program.python, str(self._folder / "debugpy" / "adapter")], cwd=program.folder)
        self.callback(self._end_launched, tree)
        self._mailbox.expect_exit_code()
        complaints = in_background(relay, tree.stderr, partial(self._mailbox.write, "console"))
        self._outgoing = tree.stdin

        def listen() -> None:
            self._read(tree.stdout)
            complaints.join(LAST_WORDS_SECONDS)
            tree.wait(LAST_WORDS_SECONDS)
            self._mailbox.end(tree.process.returncode or None)

        in_background(listen)
        return {
            "python": list(program.python),
            "args": list(program.arguments),
            "cwd": str(program.folder),
            "env": dict(program.env),
            "console": "internalConsole",
        }

    def _begin(self, command: str, configuration: Message) -> None:
        """Send "launch" or "attach", and wait until the debugger is ready for breakpoints."""
        self._response(self._send("initialize", _CAPABILITIES), "initialize", self.run_timeout)
        # A subprocess would wait for a client of its own.
        self._send(command, {"justMyCode": False, "subProcess": False, **configuration})
        refusal = self._mailbox.take("initialized", "the 'initialized' event", self.run_timeout).get("refusal")
        if refusal is not None:
            raise Refused(f"{command} failed: {refusal}")

    def _variables(self, reference: int) -> Sequence[Row]:
        return [
            Row(row["name"], row.get("type", ""), row["value"], row["variablesReference"])
            for row in self._ask("variables", variablesReference=reference)["variables"]
        ]

    def _ask(self, command: str, **arguments: Any) -> Message:
        response = self.request(command, **arguments)
        if not response["success"]:
            raise Refused(f"{command} failed: {response.get('message')}")
        return response.get("body") or {}

    def _send(self, command: str, arguments: Mapping[str, Any]) -> int:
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
        if not response["success"] and response.get("message", "").endswith(_DISCONNECTED):
            with contextlib.suppress(ClientError):
                self._mailbox.wait_for_exit(LAST_WORDS_SECONDS)
            raise Died(awaited, self._mailbox.exit_code, self.output)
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
