"""Running other processes, and watching them end."""

import os
import subprocess
import time

import psutil
import pytest

from harness import unprotected


def run(*command, env=None, cwd=None, input="", timeout=120):
    """Run a command to its end and return the CompletedProcess. `env` changes ours; None removes a variable."""
    environment = {name: str(value) for name, value in {**os.environ, **(env or {})}.items() if value is not None}
    try:
        result = subprocess.run(
            [str(word) for word in command],
            env=environment,
            cwd=cwd,
            input=input,
            timeout=timeout,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except subprocess.TimeoutExpired as expired:
        pytest.fail(f"{command} was still running after {timeout} s\n{expired.stdout}\n{expired.stderr}")
    unprotected.watch(lambda: result.stdout + result.stderr)
    return result


def ends(pid, timeout=10):
    """Whether the process is gone, or a zombie, within the time. It need not be our child."""
    deadline = time.monotonic() + timeout
    try:
        process = psutil.Process(pid)
        while process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.01)
    except psutil.NoSuchProcess:
        pass
    return True
