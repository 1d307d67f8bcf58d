"""Running and debugging programs that are written in the test."""

import contextlib
import sys
import textwrap

import pytest

from harness.clients import Program, Setup, marked_breakpoints
from harness.environments import DEBUGGERS
from harness.processes import run


@pytest.fixture
def debugger(request):
    """Each debugger's environment in turn."""
    if request.param not in DEBUGGERS:
        pytest.fail("this environment has no debuggers: run the tests through nox", pytrace=False)
    return DEBUGGERS[request.param]


@pytest.fixture(params=[pytest.param("snapshot", marks=pytest.mark.linux), "guard"])
def mode(request, cache_dir, monkeypatch):
    """Each of the two modes that run code, for every program that the test starts."""
    monkeypatch.setenv("SAFEINSPECT_MODE", request.param)
    return request.param


@pytest.fixture
def write(tmp_path):
    """write(source, name="app.py") puts dedented text in the test's folder. Its first line of text is line 1."""

    def write(source, name="app.py"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source).lstrip("\n"), encoding="utf-8")
        return path

    return write


@pytest.fixture
def run_python(write):
    """run_python(source) runs a program with no debugger and returns the CompletedProcess."""

    def run_python(source, *arguments, python=sys.executable, env=None, input="", timeout=120):
        path = write(source)
        env = {"PYTHONIOENCODING": "utf-8", **(env or {})}
        return run(python, path, *arguments, env=env, cwd=path.parent, input=input, timeout=timeout)

    return run_python


@pytest.fixture
def new_client(debugger):
    """new_client() gives a client that has not started anything. It is closed after the test."""
    with contextlib.ExitStack() as clients:
        yield lambda: clients.enter_context(debugger.client())


@pytest.fixture
def debug(debugger, new_client, write):
    """debug(source) runs a program under the debugger and returns the client, paused at the first stop."""

    def debug(
        source,
        *,
        protected=True,
        env=None,
        python=None,
        arguments=(),
        breakpoints=(),
        exceptions=(),
        return_values=False,
        options=(),
        wait=True,
    ):
        path = write(source) if isinstance(source, str) else source
        changes = {"PYTHONIOENCODING": "utf-8", **({} if protected else {"SAFEINSPECT": "0"}), **(env or {})}
        changes = {name: None if value is None else str(value) for name, value in changes.items()}
        program = Program(path, [str(python or debugger.python)], arguments, changes)
        client = new_client()
        client.launch(program, Setup([*marked_breakpoints(path), *breakpoints], exceptions, return_values), options)
        if wait:
            client.wait_for_stop()
        return client

    return debug
