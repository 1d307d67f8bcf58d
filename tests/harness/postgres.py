"""A throw-away PostgreSQL server for the heavy suite."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def postgres():
    """The connection string of a server on 127.0.0.1."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        pytest.fail("initdb was not found: install PostgreSQL", pytrace=False)
    user = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def tool(name, *arguments):
            command = [Path(initdb).with_name(name), "--pgdata", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, stdout=subprocess.DEVNULL, timeout=120, check=True)

        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        tool("initdb", "--username=tester", "--auth=trust", "--no-sync", "--locale=C", "--encoding=UTF8")
        tool("pg_ctl", "start", f"--log={folder}/log", f"--options=-h 127.0.0.1 -p {port} -k {folder} -F")
        try:
            yield f"host=127.0.0.1 port={port} user=tester dbname=postgres"
        finally:
            tool("pg_ctl", "stop", "--mode=immediate")
