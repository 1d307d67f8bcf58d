"""The PYTHONPATH that direnv, conda or the terminal's settings give to debugpy's launcher."""

import json
import os
import sys

import pytest

from harness import run
from harness.clients import Died
from harness.ways_in import BOOTSTRAP, PROGRAM, is_protected

pytestmark = pytest.mark.debuggers("debugpy")

PATHS = """\
import json, os, subprocess, sys
child = subprocess.check_output([sys.executable, "-c", "import sys; print(sys.path)"], text=True)
with open("paths.json", "w") as file:
    json.dump([sys.path, child], file)
"""
OURS = str(BOOTSTRAP)


@pytest.fixture
def paths(debug, tmp_path, monkeypatch):
    """The sys.path of a program and of its child, for a launch entry's PYTHONPATH, with `one` and `two` inherited."""
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path / "one"), "two"]))

    def paths(*entries, protected=True, debugging=True):
        env = {"PYTHONPATH": os.pathsep.join(entries)} if entries else {}
        if debugging:
            client = debug(PATHS + "pass  # BREAK\n", env=env, protected=protected)
            assert client.finish() == 0
            assert "safeinspect" not in client.stderr
        else:
            with pytest.raises(Died):  # The client waits for a debugger until the program ends.
                debug(PATHS, env=env, options={"noDebug": True})
        report = tmp_path / "paths.json"
        found = json.loads(report.read_text())
        report.unlink()
        return found

    return paths


def test_imports_work_after_setup(debug, write, tmp_path, monkeypatch):
    """A module and a sitecustomize on the terminal's path are found, and the session is protected."""
    write("", "lib/from_direnv.py")
    write("import sys; sys.customised = True", "lib/sitecustomize.py")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "lib"))
    client = debug("import from_direnv, sys\nassert sys.customised\n" + PROGRAM, env={"PYTHONPATH": OURS})
    assert is_protected(client)
    assert client.finish() == 0


def test_the_path_is_as_without_setup(paths, tmp_path):
    """Also with protection off, and when VS Code repeats ours and appends the part of the path that it has itself."""
    stock = paths()
    assert str(tmp_path / "two") in stock[0]
    assert paths(OURS, protected=False) == paths(OURS, OURS, "two") == stock


def test_running_without_debugging(paths):
    assert paths(OURS, debugging=False) == paths(debugging=False)


def test_an_entry_with_its_own_path(paths):
    """That replaces the terminal's, as it did before setup."""
    assert paths(OURS, "src") == paths("src")


def test_another_parent(debugger, tmp_path):
    """A process that is not the launcher means the PYTHONPATH that it gives."""
    start = "import os, subprocess, sys; subprocess.run(sys.argv[2:], env={**os.environ, 'PYTHONPATH': sys.argv[1]}, "
    command = [sys.executable, "-c", start + "start_new_session=True)", OURS, debugger.python, "-c"]
    result = run(*command, "import os; print(os.environ['PYTHONPATH'])", env={"PYTHONPATH": tmp_path})
    assert (result.stdout, result.stderr) == (OURS + "\n", "")
