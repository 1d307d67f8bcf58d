"""PyCharm's own debugpy, imitated by a plugin for the stock one."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.debuggers("debugpy")

FORK = {"PYTHONPATH": Path(__file__).with_name("pycharm_debugpy")}
PROGRAM = """
import ctypes, os
CALLS = []

class Feed:
    def __len__(self):
        CALLS.append("len")
        return 3

class Grid:
    shape = property(lambda self: CALLS.append("shape") or (2, 2))
    dtype = property(lambda self: CALLS.append("dtype") or "int8")

class Handle:
    def __len__(self):
        os.abort()
    def __repr__(self):
        return "Handle()"

class Broken:
    def __repr__(self):
        return ctypes.string_at(0)

def main():
    number, xs, subject = 42, [1], SUBJECT
    print("calls", CALLS, xs)  # BREAK
main()
"""
FORKS = "import sys; print('forks', sys.modules['safeinspect.snapshot.supervisor'].Counts.forks)"


def program(subject):
    return PROGRAM.replace("SUBJECT", subject)


def test_rows_are_the_forks_own_and_its_probes_change_nothing(debug, mode):
    """The last element of the long list lies past what the stock formatter reads."""
    source = (
        program("[Feed(), Grid(), [0] * 100 + [Grid()]]")
        .replace("    dtype =", "    __repr__ = lambda self: CALLS.append('repr') or 'Grid()'\n    dtype =")
        .replace("class Feed:", "class Feed:\n    __repr__ = lambda self: 'Feed()'")
    )
    stock, protected = (debug(source, env=FORK, protected=each) for each in (False, True))
    rows = [[*client.locals(), *client.expand("subject")[2:]] for client in (stock, protected)]
    assert rows[0] == rows[1]
    assert any("dtype: int8" in row.raw.get("presentationHint", {}).get("attributes", ()) for row in rows[1])
    assert stock.finish() == protected.finish() == 0
    assert "'dtype'" in stock.stdout
    assert "calls [] [1]" in protected.stdout


def test_plain_values_are_shown_in_static_mode(debug):
    client = debug(program("Feed()"), env={**FORK, "SAFEINSPECT_MODE": "static"})
    rows = client.locals()
    assert (rows["number"].text, rows["xs"].text) == ("42", "[1]")
    assert "static mode" in rows["subject"].text


@pytest.mark.linux
def test_plain_values_need_no_fork(debug):
    client = debug(program("{'key': (1.5, None)}") + FORKS, env=FORK)
    assert client.find("subject", "'key'").text == "(1.5, None)"
    assert client.finish() == 0
    assert "forks 0" in client.stdout


@pytest.mark.linux
@pytest.mark.libraries
def test_its_console_is_protected_and_the_pane_follows_it(debug, tmp_path):
    client = debug(program("Handle()"), env={**FORK, "IPYTHONDIR": tmp_path})
    client.timeout = 60
    assert (client.find("subject").text, client.find("xs").text) == ("Handle()", "[1]")
    client.evaluate("xs.append(2)", "pydevConsole")
    assert client.find("xs").text == "[1, 2]"
    client.evaluate("len(subject)", "pydevConsole")
    client.evaluate("Broken()", "pydevConsole")
    assert client.finish() == 0
    assert "<crash: SIGABRT in __len__ (app.py:15), tried in a copy" in client.output
    assert "<crash: SIGSEGV in Broken.__repr__" in client.output
    assert "calls [] [1, 2]" in client.stdout


def test_its_console_without_ipython_is_no_look(debug, mode):
    client = debug(program("Grid()"))
    assert client.evaluate("subject.shape", "pydevConsole").text == "(2, 2)"
    assert client.finish() == 0
    assert "calls ['shape']" in client.stdout
