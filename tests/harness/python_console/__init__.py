"""Driving PyCharm's real Python Console as the IDE does. Only the transport under `stand_ins/` is ours."""

import contextlib
import dataclasses
import json
import os
import re
import socket
import textwrap
from functools import partial
from pathlib import Path

from harness import unprotected
from harness.clients import Refused, Row, Rows
from safeinspect.cli.clients.line import LOADED_LATER, LOOPBACK, hang_up
from safeinspect.cli.clients.mailbox import Mailbox
from safeinspect.cli.clients.process import ProcessTree, in_background, relay

STAND_INS = Path(__file__).with_name("stand_ins")
TIMEOUT = 60


class PythonConsole(contextlib.ExitStack):
    """One console, from the folder that holds `pydevconsole.py`. It has the methods of a client that `walk` needs."""

    def __init__(self, python, folder, cwd, env=()):
        super().__init__()
        self._mailbox = Mailbox()
        defaults = {"PYTHONPATH": STAND_INS, "IPYTHONENABLE": False, "IPYTHONDIR": cwd, "PYTHONUNBUFFERED": 1}
        env = {name: str(value) for name, value in {**os.environ, **defaults, **dict(env)}.items() if value is not None}
        with socket.create_server((LOOPBACK, 0)) as listener, contextlib.ExitStack() as on_failure:
            options = ["--mode=client", f"--host={LOOPBACK}", f"--port={listener.getsockname()[1]}"]
            tree = ProcessTree([str(python), str(folder / "pydevconsole.py"), *options], env, cwd)
            on_failure.callback(tree.kill)
            for stream, pipe in (("stdout", tree.stdout), ("stderr", tree.stderr)):
                in_background(relay, pipe, partial(self._mailbox.write, stream))
            unprotected.watch(lambda: self.output)
            listener.settimeout(TIMEOUT)
            self._connection = listener.accept()[0]
            self.push(on_failure.pop_all())
        self.callback(hang_up, self._connection)
        in_background(self._read)

    @property
    def output(self):
        return self._mailbox.output()

    def wait_for_output(self, pattern):
        return self._mailbox.wait(lambda: re.search(pattern, self.output), f"output like {pattern!r}", TIMEOUT)

    def call(self, method, *arguments):
        self._connection.sendall(json.dumps([method, *arguments]).encode() + b"\n")
        answer = self._mailbox.take("answer", f"the answer to {method}", TIMEOUT)
        if "error" in answer:
            raise Refused(answer["error"])
        return answer["result"]

    def enter(self, code):
        self.call("execMultipleLines", textwrap.dedent(code))
        self.wait_for_command()

    def wait_for_command(self):
        self._mailbox.take("notifyFinished", "the end of the command", TIMEOUT)

    def locals(self, group=0):
        return self._rows(self.call("getFrame", group), ())

    def children(self, row, offset=0):
        return self._rows(
            self.call("getVariable", "\t".join([str(offset)] * bool(offset) + [*row.address])), row.address
        )

    def find(self, name, *members):
        row = self.locals()[name]
        for member in members:
            row = self.children(row)[member]
        return row

    def click(self, row):
        (confirmation,) = self.children(row)
        (result,) = self.children(confirmation)
        return result

    def evaluate(self, expression, trim=True):
        return _row(*self.call("evaluate", expression, trim), ())

    def completions(self, text):
        return [option["name"] for option in self.call("getCompletions", text, text)]

    def load(self, paths):
        self.call("loadFullValue", 1, ["\t".join(path) for path in paths])
        return self._mailbox.take("returnFullValue", "the values", TIMEOUT)[1]

    def _rows(self, values, parent):
        rows = Rows(_row(value, parent) for value in values)
        late = [row.address for row in rows if row.text == LOADED_LATER]
        texts = iter([value["value"] for value in self.load(late)] if late else ())
        return Rows(dataclasses.replace(row, text=next(texts)) if row.text == LOADED_LATER else row for row in rows)

    def _read(self):
        with contextlib.suppress(OSError, ValueError), self._connection.makefile("rb") as incoming:
            for line in incoming:
                self._mailbox.put(*json.loads(line))
        self._mailbox.end()


def _row(value, parent):
    name, type_name, text = (value.pop(field) or "" for field in ("name", "type", "value"))
    expandable, failed = (bool(value.pop(field)) for field in ("isContainer", "isErrorOnEval"))
    return Row(name, type_name, text, expandable, failed=failed, raw=value, address=(*parent, name))
