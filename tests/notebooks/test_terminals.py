"""IPython, ipdb and pudb on a real terminal, with nothing done but installing."""

import contextlib
import re
import signal

import pytest

from harness.notebook.values import LIMITS, assert_placeholders
from harness.terminal import Screen, Terminal

pytestmark = pytest.mark.linux

IPYTHON = ["-m", "IPython", "--simple-prompt", "--no-banner", "--colors=nocolor", "-i", "app.py"]
IN = r"(In \[\d+\]:|ipdb>) $"
STOP = """
def work(first, second, third):
    {enter}
    total = 1
    return total
work({arguments})
print("reads", counting.reads)
"""
ARGUMENTS = "crashing, recursing, sleeping"


@pytest.fixture
def start(write, tmp_path):
    with contextlib.ExitStack() as terminals:

        def start(kind, source, *arguments, **env):
            write(source)
            env = {**LIMITS, "PAGER": "cat", "XDG_CONFIG_HOME": str(tmp_path), **env}
            started = kind(arguments[0], tmp_path, env, *arguments[1:])
            return terminals.enter_context(contextlib.closing(started))

        yield start


def test_ipython(start, hostile, mode):
    ipython = start(Terminal, hostile + "def fail(*values):\n    return values and 1 / 0", IPYTHON, IN)
    lines = {line.split()[0]: line for line in ipython.ask("%whos").splitlines()}
    assert_placeholders(lines.get)
    assert_placeholders(lambda name: ipython.ask(f"{name}?"))
    ipython.ask("%xmode verbose")
    assert_placeholders(lambda name: ipython.ask(f"fail({name})"))
    ipython.ask(f"fail({ARGUMENTS})")
    ipython.ask("%debug")
    listed = ipython.ask("args")
    assert_placeholders(lambda name: listed)
    ipython.ask("quit")
    assert ipython.ask("print(counting.reads, counting)") == "0 Counting()"


def test_stock_ipython_dies(start, hostile):
    ipython = start(Terminal, hostile, IPYTHON, IN, SAFEINSPECT="0")
    ipython.ask("%whos Crashing" + re.search(r"Crashing(\d+)", hostile)[1])
    assert ipython.process.wait(60) == -signal.SIGSEGV


def test_healthy_values_in_ipython(start, healthy):
    def read(**env):
        ipython = start(Terminal, healthy + "def fail(*values):\n    return values and 1 / 0", IPYTHON, IN, **env)
        commands = ("%whos", "account?", "array?", "%xmode verbose", "fail(mapping, series)", "%debug", "args", "quit")
        return [re.sub("0x[0-9a-f]+", "", ipython.ask(command)) for command in commands]

    assert read(SAFEINSPECT_TIMEOUT="10") == read(SAFEINSPECT="0")


def test_ipdb(start, hostile, mode):
    source = hostile + STOP.format(enter="import ipdb; ipdb.set_trace()", arguments=ARGUMENTS)
    ipdb = start(Terminal, source, ["app.py"], IN, IPY_TEST_SIMPLE_PROMPT="1")
    listed = ipdb.ask("args")
    assert_placeholders(lambda name: listed)
    for command in ("p first", "first", "pinfo first"):
        assert "Crashing" in ipdb.ask(command)
    assert "reads 0" in ipdb.ask("continue")


def pudb(start, source, stringifier, tmp_path, **env):
    """pudb as someone has it who has dismissed its welcome, and has a wide Variables pane."""
    (tmp_path / "pudb").mkdir(exist_ok=True)
    settings = f"seen_welcome = z\nsidebar_width = 6\nstringifier = {stringifier}\nvariables_weight = 20"
    (tmp_path / "pudb/pudb.cfg").write_text(f"[pudb]\n{settings}\n")
    screen = start(Screen, source, ["app.py"], **env)
    screen.wait_for("Breakpoints")
    return screen


@pytest.mark.parametrize("stringifier", ["default", "repr"])
def test_pudb(start, hostile, mode, stringifier, tmp_path):
    """Its default text for an object asks for its length."""
    enter = "held = holder; import pudb; pudb.set_trace()"
    screen = pudb(start, hostile + STOP.format(enter=enter, arguments=ARGUMENTS), stringifier, tmp_path)
    shown = screen.wait_for("third: ")
    assert_placeholders(lambda name: shown)
    screen.type("V\x1b[B\\")  # Into the pane, down to `held`, and open it.
    shown = screen.wait_for("slow: ")
    assert all(re.search(each, shown) for each in ("plain: 1", "fatal: <crash", "endless: <recursion", "slow: <"))
    screen.type("n")
    screen.wait_for("Add Watch Expression")
    screen.type("held.fatal.upper\r")
    screen.wait_for("held.fatal.upper: <crash")
    screen.type("Cn")
    screen.wait_for("total: 1")
    screen.type("c")
    screen.wait_for("reads 0")
    assert screen.process.wait(60) == 0


@pytest.mark.parametrize("stringifier", ["default", "repr", "str"])
def test_healthy_values_in_pudb(start, healthy, stringifier, tmp_path):
    arguments = "account, mapping, [array, point, series]"
    source = healthy + STOP.format(enter="import pudb; pudb.set_trace()", arguments=arguments)

    def read(**env):
        screen = pudb(start, source, stringifier, tmp_path, **env)
        screen.wait_for("third: ")
        screen.type("V\x1b[B\x1b[B\\\x1b[A\\\x1b[A\\Cn")  # Open each, from the last to the first, and then step.
        return re.sub("0x[0-9a-f]+", "", screen.wait_for("total: 1"))

    ours = read(SAFEINSPECT_TIMEOUT="10")
    assert "history" in ours
    assert ours == read(SAFEINSPECT="0")


def test_stock_pudb_dies(start, hostile, tmp_path):
    source = hostile + STOP.format(enter="import pudb; pudb.set_trace()", arguments="crashing, 1, 2")
    with pytest.raises(EOFError):
        pudb(start, source, "repr", tmp_path, SAFEINSPECT="0").wait_for("third: ")
