"""A real Jupyter kernel, and the requests that JupyterLab and VS Code's Jupyter extension make of it.

No package has the extension. The two scripts beside this file are ours, and behave as its hidden cells do: they have
the same functions, ask the same things of each value, and give answers of the same form.
"""

import contextlib
import itertools
import json
import os
import queue
import re
import sys
import textwrap
from pathlib import Path

from jupyter_client import KernelManager

PATIENCE = 60
SHAPES, PROVIDER = (Path(__file__).with_name(f"{name}.txt").read_text() for name in ("shapes", "provider"))
IN_BACKGROUND = """\
def __jupyter_exec_background__():
    import threading, traceback
    from IPython.display import display

    handle = display({{"application/x-started": ""}}, raw=True, display_id=True)

    def do_implementation():
{body}

    def answer():
        try:
            handle.update({{"application/x-result": do_implementation()}}, raw=True)
        except Exception:
            handle.update({{"application/x-error": traceback.format_exc()}}, raw=True)

    threading.Thread(target=answer, daemon=True).start()

__jupyter_exec_background__()
del __jupyter_exec_background__
"""


def without_colour(text):
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


class Kernel:
    def __init__(self, folder, **env):
        folders = dict.fromkeys(("IPYTHONDIR", "TMPDIR", "SAFEINSPECT_CACHE_DIR"), str(folder))
        # A kernel that knows it is under pytest does not forward what is written to its descriptors.
        dropped = ("SAFEINSPECT", "PYTEST_CURRENT_TEST")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
        self._manager = KernelManager(transport="ipc", ip=str(Path(folder, "kernel")))
        self._manager.kernel_spec.argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        self._manager.start_kernel(env={**inherited, **folders, **env}, cwd=str(folder))
        self.pid, self.client = self._manager.provisioner.pid, self._manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(PATIENCE)
        self.folder, self.stderr = Path(folder), ""
        self._numbers = itertools.count(1, 10)  # The kernel takes the next numbers for requests of its own.

    def close(self):
        self.client.stop_channels()
        self._manager.shutdown_kernel(now=True)

    def _receive(self, get_message):
        for _ in range(PATIENCE):
            with contextlib.suppress(queue.Empty):
                return get_message(timeout=1)
            assert self._manager.is_alive(), "the kernel has died"
        raise TimeoutError("the kernel does not answer")

    def next_output(self):
        message = self._receive(self.client.get_iopub_msg)
        if message["content"].get("name") == "stderr":
            self.stderr += message["content"]["text"]
        return message

    def run(self, code, **options):
        """All that the cell shows, but for stderr: printed text, results, a traceback and the pager."""
        return self.outcome(self.client.execute(textwrap.dedent(code), stop_on_error=False, **options))

    def outcome(self, cell):
        shown = []
        while True:
            message = self.next_output()
            content = message["content"]
            if message["parent_header"].get("msg_id") != cell:
                continue
            if content.get("execution_state") == "idle":
                break
            shown.append(content["text"] if content.get("name") == "stdout" else "")
            shown.append(content.get("data", {}).get("text/plain", ""))
            shown.append("\n".join(content.get("traceback", ())))
        self.reply = self._reply_to(cell)
        shown += [page["data"]["text/plain"] for page in self.reply.get("payload", ())]
        return without_colour("".join(shown))

    def _reply_to(self, request):
        while (reply := self._receive(self.client.get_shell_msg))["parent_header"]["msg_id"] != request:
            pass
        return reply["content"]

    def post_mortem(self, *commands):
        """What each command prints in `%debug`."""
        cell = self.client.execute("%debug", allow_stdin=True)
        for command in (*(line for each in commands for line in ("p 'next'", each)), "quit"):
            self._receive(self.client.get_stdin_msg)
            self.client.input(command)
        return [answer.strip() for answer in self.outcome(cell).split("'next'\n")[1:]]

    # VS Code

    def inspect(self, name, detail_level=0):
        """The text from which the Variables panel takes a value; None if there is no such name."""
        reply = self._reply_to(self.client.inspect(name, detail_level=detail_level))
        assert reply["status"] == "ok", reply
        return without_colour(reply["data"]["text/plain"]) if reply["found"] else None

    def _ask_panel_script(self, call):
        return json.loads(self.run(f"{SHAPES}\n{call}\ndel _VSCODE_getVariable", store_history=False))

    def types(self):
        return self._ask_panel_script("_names = %who_ls\n_VSCODE_getVariable('types', False, _names)\ndel _names")

    def shape(self, name):
        return self._ask_panel_script(f"_VSCODE_getVariable('info', False, {name})")

    def variables(self, root=None, *chain, start=0, script=PROVIDER):
        """The rows of the Run and Debug view, by name: the notebook's variables, or the children of one."""
        listing = "names = %who_ls\nreturn _VSCODE_getVariableDescriptions(names)"
        call = f"return _VSCODE_getAllChildrenDescriptions({root!r}, {list(chain)}, {start})" if root else listing
        self.client.execute(IN_BACKGROUND.format(body=textwrap.indent(script + call, " " * 8)), store_history=False)
        while (message := self.next_output())["msg_type"] not in ("update_display_data", "error"):
            pass
        assert "application/x-result" in message["content"].get("data", ()), message["content"]
        return {row["name"]: row for row in json.loads(message["content"]["data"]["application/x-result"])}

    # JupyterLab's debugger

    def debug(self, command, **arguments):
        content = {"type": "request", "seq": next(self._numbers), "command": command, "arguments": arguments}
        self.client.control_channel.send(self.client.session.msg("debug_request", content))
        reply = self._receive(self.client.get_control_msg)["content"]
        assert reply["success"], reply
        return reply.get("body")

    def rich_view(self, name, **frame):
        return self.debug("richInspectVariables", variableName=name, **frame)["data"]

    def attach(self):
        self.debug("initialize", adapterID="python", pathFormat="path", linesStartAt1=True)
        self.debug("attach")

    def debugger_rows(self, parent=None):
        """Between cells: the notebook's variables by name, or the children of one of those rows."""
        if parent is None:
            rows = self.debug("inspectVariables")["variables"]
        else:
            rows = self.debug("variables", variablesReference=parent["variablesReference"])["variables"]
        return {row["name"]: row for row in rows}

    def stop_in(self, code, line):
        """Run a cell to a breakpoint, and return the ids of the cell, its thread and its frame."""
        self.attach()
        source = {"path": self.debug("dumpCell", code=code)["sourcePath"]}
        self.debug("setBreakpoints", source=source, breakpoints=[{"line": line}])
        self.debug("configurationDone")
        cell = self.client.execute(code)
        while (content := self.next_output()["content"]).get("event") != "stopped":
            pass
        thread = content["body"]["threadId"]
        return cell, thread, self.debug("stackTrace", threadId=thread)["stackFrames"][0]["id"]
