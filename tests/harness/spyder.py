"""A real Spyder kernel, and the part of Spyder that talks to it."""

import contextlib
import os
import sys
import uuid

from jupyter_client import KernelManager

PATIENCE = 60
# Spyder's defaults.
SETTINGS = {
    **dict.fromkeys(("exclude_private", "exclude_callables_and_modules", "filter_on"), True),
    **dict.fromkeys(("check_all", "exclude_uppercase", "exclude_capitalized", "exclude_unsupported", "minmax"), False),
    **dict.fromkeys(("show_callable_attributes", "show_special_attributes"), False),
    "excluded_names": [],
}


class Spyder:
    def __init__(self, manager, client, settings):
        self.pid, self.client = manager.provisioner.pid, client
        self.printed = ""
        self._comm = uuid.uuid4().hex
        self._send(client.shell_channel, "comm_open", target_name="spyder_api", data={})
        self._call_from_kernel("_comm_ready")
        self.call("set_configuration", {"namespace_view_settings": {**SETTINGS, **settings}, "faulthandler": True})

    def call(self, name, *arguments):
        """Call one of the kernel's functions. Spyder uses the control channel, which has a thread of its own."""
        self._call(name, arguments, send_reply=True)
        reply = self._wait_for("remote_call_reply", name)
        assert not reply["is_error"], reply
        return reply["call_return_value"]

    def run(self, code):
        """Run a cell, and return the state that the kernel sends after it."""
        self._cell = self.client.execute(code)
        return self._state_after_cell()

    def debug(self, code):
        """Start a cell that stops in Spyder's debugger, and return the state at the stop."""
        self._cell = self.client.execute(code)
        return self._call_from_kernel("pdb_input")["call_kwargs"]["state"]

    def resume(self):
        """Let that cell run to its end, and return the state after it."""
        self._call("pdb_input_reply", ["continue"], send_reply=False)
        return self._state_after_cell()

    def _state_after_cell(self):
        while (reply := self.client.get_shell_msg(timeout=PATIENCE))["parent_header"]["msg_id"] != self._cell:
            pass
        assert reply["content"]["status"] == "ok", reply["content"]
        return self._call_from_kernel("update_state")["call_args"][0]

    def _call(self, name, arguments, **settings):
        call = {"call_name": name, "call_id": name, "call_args": arguments, "call_kwargs": {}}
        self._tell_kernel("remote_call", {**call, "settings": settings})

    def _call_from_kernel(self, name):
        call = self._wait_for("remote_call", name)
        if call["settings"].get("send_reply"):
            reply = {"is_error": False, "call_id": call["call_id"], "call_name": name, "call_return_value": None}
            self._tell_kernel("remote_call_reply", reply)
        return call

    def _tell_kernel(self, kind, content):
        self._send(self.client.control_channel, "comm_msg", data={"spyder_msg_type": kind, "content": content})

    def _send(self, channel, kind, **content):
        channel.send(self.client.session.msg(kind, {"comm_id": self._comm, **content}))

    def _wait_for(self, kind, name):
        while True:
            message = self.client.get_iopub_msg(timeout=PATIENCE)
            if message["msg_type"] == "stream":
                self.printed += message["content"]["text"]
            data = message["content"].get("data", {}) if message["msg_type"] == "comm_msg" else {}
            if data.get("spyder_msg_type") == kind and data["content"]["call_name"] == name:
                return data["content"]


@contextlib.contextmanager
def started(folder, env=None, **settings):
    """A kernel in which safeinspect is only installed. Keywords are the explorer's settings."""
    folders = dict.fromkeys(("IPYTHONDIR", "TMPDIR", "XDG_DATA_HOME"), str(folder))
    with contextlib.ExitStack() as cleanup:
        manager = KernelManager()
        manager.kernel_spec.argv = [sys.executable, "-m", "spyder_kernels.console", "-f", "{connection_file}"]
        manager.start_kernel(env={**os.environ, **folders, **(env or {})}, cwd=str(folder))
        cleanup.callback(manager.shutdown_kernel, now=True)
        client = manager.client()
        client.start_channels()
        cleanup.callback(client.stop_channels)
        client.wait_for_ready(PATIENCE)
        yield Spyder(manager, client, settings)
