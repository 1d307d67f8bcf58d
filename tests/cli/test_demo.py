"""`safeinspect demo`, under real debugpy."""

import sys

import pytest

from harness import run
from safeinspect.cli.demo.cases import CASES


def demo(debugger, *cases, **env):
    return run(debugger.python, "-m", "safeinspect", "demo", *cases, env={"COLUMNS": "100", **env})


def columns(output):
    """The text of the left and the right column, unwrapped."""
    sides = zip(*(line.split(" |", 1) for line in output.splitlines() if " |" in line))
    return [" ".join(" ".join(side).split()) for side in sides]


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_programs_are_healthy(case):
    """With no debugger, each program prints what the demo compares against."""
    assert run(sys.executable, case.source).stdout.strip() == case.prints


@pytest.mark.linux
@pytest.mark.debuggers("debugpy")
def test_snapshot_mode(debugger, cache_dir):
    """The stock debugger kills, hangs and changes the programs, and with protection all four run on."""
    result = demo(debugger, SAFEINSPECT="0")
    assert result.returncode == 0, result.stdout + result.stderr
    stock, protected = columns(result.stdout)
    assert "The program died of SIGSEGV." in stock.partition("closed")[0]  # It leads with a case that kills stock.
    assert "The debugger hung" in stock
    assert "The program was changed: it printed \"body: b''\"." in stock
    assert protected.count("The program ran on") == 4
    assert "closed = <recursion: Cursor.__getattr__" in protected
    assert "size = <crash: SIGSEGV in Model.size" in protected
    assert "Account.balance" in protected
    assert "body = <not evaluated: Reply.body" in protected
    assert max(map(len, result.stdout.splitlines())) < 100
    assert list(cache_dir.iterdir()) == []


@pytest.mark.debuggers("debugpy")
def test_guard_mode(debugger):
    """Guard mode stops the recursion and survives the crash."""
    result = demo(debugger, "recursion", "crash", SAFEINSPECT_MODE="guard")
    assert result.returncode == 0, result.stdout + result.stderr
    _, protected = columns(result.stdout)
    assert "safeinspect is in guard mode" in " ".join(result.stdout.split())
    assert "closed = <recursion: Cursor.__getattr__" in protected
    assert "size = <crash: SIGSEGV in Model.size" in protected
    assert "The program died of" not in protected


@pytest.mark.debuggers("debugpy")
def test_failed_protection_is_an_error(debugger, write):
    """If the right-hand program comes to harm where it should not, the demo fails."""
    hook = write("import safeinspect\nsafeinspect.uninstall()", "site/sitecustomize.py")
    result = demo(debugger, "effect", PYTHONPATH=hook.parent, SAFEINSPECT_MODE="static")
    assert result.returncode == 1
    assert "protection failed in reply.py" in result.stderr


@pytest.mark.debuggers("pydevd")
def test_without_debugpy(debugger):
    """A missing debugpy comes with the command that installs it."""
    result = demo(debugger)
    assert result.returncode == 1
    assert "debugpy is not installed" in result.stderr
    assert "-m pip install debugpy" in result.stderr
