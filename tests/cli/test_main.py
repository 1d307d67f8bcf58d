"""The command itself: version, help, bad input and colour."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import safeinspect
from harness import run

COMMAND = (sys.executable, "-m", "safeinspect")


def test_version():
    """The script and `python -m` both print the version."""
    script = Path(sys.executable).with_name("safeinspect")
    assert run(script, "--version").stdout == f"safeinspect {safeinspect.__version__}\n"
    assert run(*COMMAND, "--version").stdout == f"safeinspect {safeinspect.__version__}\n"


@pytest.mark.parametrize("subcommand", ["demo", "doctor", "setup"])
def test_help(subcommand):
    """Each subcommand is listed and has help of its own."""
    assert subcommand in run(*COMMAND, "--help").stdout
    assert run(*COMMAND, subcommand, "--help").stdout.startswith(f"usage: safeinspect {subcommand}")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [([], "required: COMMAND"), (["docter"], "invalid choice"), (["demo", "fire"], "there is no case 'fire'")],
)
def test_bad_arguments(arguments, complaint):
    """Bad arguments are named, with no traceback."""
    result = run(*COMMAND, *arguments)
    assert result.returncode == 2
    assert complaint in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.posix
@pytest.mark.parametrize(
    ("env", "coloured"), [({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)]
)
def test_colour_on_a_terminal(env, coloured):
    """A terminal gets colour, unless it is dumb or NO_COLOR has a value."""
    reader, terminal = os.openpty()
    with open(reader, "rb", buffering=0) as screen, open(terminal, "wb") as stdout:
        command = [*COMMAND, "doctor", "--python", "no-such-python"]
        subprocess.run(command, stdout=stdout, env={**os.environ, "TERM": "xterm", **env}, timeout=60)
        shown = b""
        while b"could not be checked" not in shown:
            shown += screen.read(4096)
    assert (b"\x1b[" in shown) == coloured


def test_plain_pipe():
    """A pipe gets no colour, and characters that its encoding lacks are escaped."""
    result = run(*COMMAND, "doctor", "--python", "pythön", env={"PYTHONIOENCODING": "ascii"})
    assert "pyth\\xf6n" in result.stdout
    assert "\x1b[" not in result.stdout


@pytest.mark.posix
def test_closed_pipe():
    """A reader that has gone causes no traceback."""
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as stdout:
        command = [*COMMAND, "doctor", "--python", "no-such-python"]
        assert subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, timeout=60).stderr == b""
