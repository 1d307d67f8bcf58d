import itertools
import os
import sys

import pytest
from jupyter_client.manager import start_new_kernel

from harness import ends

pytestmark = pytest.mark.linux

CLASSES = """\
import ctypes
class Node:
    @property
    def parent(self):
        return self.parent
class Fatal:
    def __repr__(self):
        return ctypes.string_at(0)
class Counter:
    reads = 0
    def __repr__(self):
        self.reads += 1
        return "Counter()"
class Fancy:
    def _repr_html_(self):
        return "<b>fancy</b>" * 20_000
node, fatal, counter, fancy, numbers = Node(), Fatal(), Counter(), Fancy(), [1, 2]
"""
CELL = "total = 1\nprint(total)\n"
PATIENCE = 60


class Notebook:
    """The requests that JupyterLab's debugger makes."""

    def __init__(self, manager, client):
        self.manager, self.client = manager, client
        self._numbers = itertools.count(1, 10)  # The kernel takes the next numbers for requests of its own.

    def run(self, code):
        reply = self.client.execute(code, reply=True, timeout=PATIENCE)
        assert reply["content"]["status"] == "ok", reply["content"]

    def send(self, command, **arguments):
        content = {"type": "request", "seq": next(self._numbers), "command": command, "arguments": arguments}
        self.client.control_channel.send(self.client.session.msg("debug_request", content))

    def ask(self, command, **arguments):
        self.send(command, **arguments)
        reply = self.client.get_control_msg(timeout=PATIENCE)["content"]
        assert reply["success"], reply
        return reply.get("body")

    def rows(self, command, **arguments):
        return {row["name"]: row for row in self.ask(command, **arguments)["variables"]}

    def stop_in(self, code, line):
        """Run a cell to a breakpoint, and return the ids of its thread and frame."""
        source = {"path": self.ask("dumpCell", code=code)["sourcePath"]}
        self.ask("setBreakpoints", source=source, breakpoints=[{"line": line}])
        self.ask("configurationDone")
        self.client.execute(code)
        while (content := self.client.get_iopub_msg(timeout=PATIENCE)["content"]).get("event") != "stopped":
            pass
        thread = content["body"]["threadId"]
        return thread, self.ask("stackTrace", threadId=thread)["stackFrames"][0]["id"]


@pytest.fixture
def notebook(request, tmp_path, generous_limits):
    """A kernel that has run CLASSES, with its debugger on. Its parameter is the value of SAFEINSPECT."""
    folders = {name: str(tmp_path) for name in ("IPYTHONDIR", "TMPDIR")}
    path = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    env = {**os.environ, **folders, "PATH": path, "SAFEINSPECT": getattr(request, "param", "1")}
    manager, client = start_new_kernel(env=env, cwd=str(tmp_path))
    try:
        notebook = Notebook(manager, client)
        notebook.run(CLASSES)
        notebook.ask("initialize", adapterID="python", pathFormat="path", linesStartAt1=True, supportsVariableType=True)
        notebook.ask("attach")
        yield notebook
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_variables_at_a_breakpoint(notebook):
    """The pane shows placeholders, the rich view of a healthy value works, and the cell runs on unchanged."""
    thread, frame = notebook.stop_in(CELL, 2)
    scope = notebook.ask("scopes", frameId=frame)["scopes"][0]
    rows = notebook.rows("variables", variablesReference=scope["variablesReference"])
    assert rows["fatal"]["value"].startswith("<crash: SIGSEGV in Fatal.__repr__")
    members = notebook.rows("variables", variablesReference=rows["node"]["variablesReference"])
    assert members["parent"]["value"].startswith("<recursion: Node.parent")
    rich = notebook.ask("richInspectVariables", variableName="fancy", frameId=frame)
    assert rich["data"]["text/html"] == "<b>fancy</b>" * 20_000
    notebook.ask("continue", threadId=thread)
    assert notebook.client.get_shell_msg(timeout=PATIENCE)["content"]["status"] == "ok"
    notebook.run("assert counter.reads == 0")


def test_variables_between_cells(notebook):
    """The kernel's own inspectVariables is protected with nothing paused, and never shows a stale value."""
    rows = notebook.rows("inspectVariables")
    assert rows["fatal"]["value"].startswith("<crash: SIGSEGV in Fatal.__repr__")
    assert (rows["counter"]["value"], rows["numbers"]["value"]) == ("Counter()", "[1, 2]")
    members = notebook.rows("variables", variablesReference=rows["node"]["variablesReference"])
    assert members["parent"]["value"].startswith("<recursion: Node.parent")
    assert notebook.ask("richInspectVariables", variableName="fancy")["data"]["text/html"] == "<b>fancy</b>" * 20_000
    notebook.run("assert counter.reads == 0; numbers.append(3); Counter.__repr__ = lambda self: 'changed'")
    rows = notebook.rows("inspectVariables")
    assert (rows["counter"]["value"], rows["numbers"]["value"]) == ("changed", "[1, 2, 3]")


@pytest.mark.parametrize("notebook", ["0"], indirect=True)
def test_stock_kernel_dies(notebook):
    """Without safeinspect, listing the variables kills the kernel."""
    notebook.send("inspectVariables")
    assert ends(notebook.manager.provisioner.pid, PATIENCE)
