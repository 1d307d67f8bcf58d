"""pdb and ipdb, on a real terminal."""

import contextlib
import re
import signal

import psutil
import pytest

from harness.counting import COUNTING
from harness.terminal import Terminal

pytestmark = [pytest.mark.posix, pytest.mark.usefixtures("generous_limits")]

CRASH = "<crash: SIGSEGV in Crashing.__repr__ (hostile.py:5)>"
RECURSION = "<recursion: Recursing.__getattr__ calls itself for 'target' (hostile.py:17)>"
PROGRAM = """
    from hostile import *

    def work(first, second):
        breakpoint()
        total = 1
        total = 2
        return first

    work({arguments})
    print("finished")
"""


@pytest.fixture
def terminal(write, tmp_path):
    """terminal(source) runs a program until its first prompt. None is the last program again."""
    with contextlib.ExitStack() as terminals:

        def start(source, *, hook="pdb.set_trace", prompt=r"\(Pdb\) $", arguments=("app.py",), **env):
            if source:
                write(source)
            started = Terminal(arguments, tmp_path, {"PYTHONBREAKPOINT": hook, **env}, prompt)
            return terminals.enter_context(contextlib.closing(started))

        yield start


@pytest.mark.parametrize("command", ["args", "p first", "pp second", "display first", "return"])
def test_stock_pdb_dies(terminal, command):
    """The control: each of these ends the program."""
    pdb = terminal(PROGRAM.format(arguments="Crashing(), [Crashing()]"), SAFEINSPECT="0")
    pdb.ask(command)
    assert pdb.process.wait(60) == -signal.SIGSEGV


@pytest.mark.linux
def test_a_crashing_value(terminal):
    """Each way of showing it gives a placeholder, its neighbours are whole, and no copy stays."""
    pdb = terminal(PROGRAM.format(arguments="Crashing(), [1, Crashing(), {'key': Recursing()}]"))
    assert pdb.ask("args") == f"first = {CRASH}\nsecond = [1, {CRASH}, {{'key': {RECURSION}}}]"
    assert pdb.ask("p first") == pdb.ask("first") == CRASH
    assert pdb.ask("pp second").splitlines()[:2] == ["[1,", f" {CRASH},"]
    assert pdb.ask("display first") == f"display first: {CRASH}"
    assert f"work()->{CRASH}" in pdb.ask("return")
    assert f"work()->{CRASH}" in pdb.ask("where")
    assert pdb.ask("retval") == pdb.ask("rv") == CRASH
    assert not psutil.Process(pdb.process.pid).children()
    assert pdb.finish() == 0


@pytest.mark.linux
@pytest.mark.parametrize("way", ["breakpoint", "safeinspect.set_trace", "-m pdb"])
def test_every_way_into_pdb(terminal, mode, way):
    """Installing is enough, and the session goes on from where it was."""
    source = PROGRAM.format(arguments="Crashing(), [Recursing(), Sleeping()]")
    if way == "-m pdb":
        pdb = terminal(source, arguments=["-m", "pdb", "app.py"], hook="0", SAFEINSPECT_TIMEOUT="1")
        pdb.ask("tbreak 5")
        pdb.ask("continue")
    else:
        pdb = terminal(source, hook="" if way == "breakpoint" else way, SAFEINSPECT_TIMEOUT="1")
    listed = pdb.ask("args")
    assert f"first = {CRASH}" in listed
    assert re.search(rf"second = \[{re.escape(RECURSION)}, <(not evaluated|timeout): Sleeping", listed)
    assert "work()" in pdb.ask("next")
    assert "finished" in pdb.ask("continue")


def test_a_program_that_only_imports_pdb(run_python):
    """doctest even makes a Pdb. Nothing more of ours is loaded."""
    result = run_python(r"""
        import doctest, pdb, sys
        __test__ = {"example": ">>> 1 + 1\n2"}
        print(doctest.testmod().attempted, sorted(name for name in sys.modules if name.startswith("safeinspect")))
    """)
    assert (result.stdout, result.stderr) == ("1 ['safeinspect', 'safeinspect._boot']\n", "")


def test_a_program_with_a_pdb_of_its_own(run_python, write):
    write("class Pdb:\n    atoms = 3", "pdb.py")
    result = run_python("import pdb; print(pdb.Pdb().atoms)")
    assert (result.stdout, result.stderr) == ("3\n", "")


@pytest.mark.linux
def test_hangs_and_effects(terminal, tmp_path):
    """A look has a time limit and no effect, while a command has its effect."""
    pdb = terminal(PROGRAM.format(arguments="Hanging(), Writing()"), SAFEINSPECT_TIMEOUT="1")
    first, second = pdb.ask("args").splitlines()
    assert first.startswith("first = <timeout: Hanging.__repr__")
    assert second.startswith("second = <not evaluated: Writing.__repr__ writes")
    assert not (tmp_path / "written").exists()
    assert pdb.ask("p repr(second)") == "'Writing()'"
    assert (tmp_path / "written").exists()


@pytest.mark.parametrize("mode", ["guard", pytest.param("snapshot", marks=pytest.mark.linux)])
def test_recursion_with_a_raised_limit(terminal, mode):
    """Looks and commands both end, and the debugger has not stepped into them."""
    source = PROGRAM.format(arguments="Recursing(), None").replace("*", "*; import sys; sys.setrecursionlimit(10**6)")
    pdb = terminal(source, SAFEINSPECT_MODE=mode)
    pdb.ask("step")
    for command in ("p first", "first", "p first.name", "first.name"):
        assert pdb.ask(command) == RECURSION
    assert "work()" in pdb.ask("next")
    assert pdb.finish() == 0


@pytest.mark.linux
def test_display_is_a_watch(terminal):
    """A chain runs in a copy and shows its changes, and what was assigned at the prompt stays."""
    pdb = terminal("""
        class Meter:
            level = reads = 0
            @property
            def reading(self):
                self.reads += 1
                return self.level

        def work(meter, note):
            breakpoint()
            pass
            meter.level = 5
            pass

        work(Meter(), "old")
    """)
    pdb.ask("!note = 'new'")
    assert pdb.ask("display meter.reading") == "display meter.reading: 0"
    assert pdb.ask("p note") == "'new'"
    assert "display meter.reading: 5  [old: 0]" in pdb.ask("until 12")
    assert pdb.ask("p meter.reads") == "0"


@pytest.mark.linux
def test_completion(terminal):
    """Where `dir` crashes, the stored names are offered. Stock pdb dies."""
    source = PROGRAM.format(arguments="Nameless(), None")
    pdb = terminal(source)
    assert pdb.ask("p first.stored_name") == "1"
    pdb.type("p first.stor\t\r")
    assert re.search(r"first.stored_name\s*\n1\n", pdb.read_until(r"\n\(Pdb\) $"))
    stock = terminal(source, SAFEINSPECT="0")
    stock.type("p first.stor\t")
    assert stock.process.wait(60) == -signal.SIGSEGV


@pytest.mark.linux
def test_exception_text(terminal):
    """An exception that holds a crashing value is reported, at a stop and from a command."""
    pdb = terminal("""
        from hostile import *
        def fail():
            raise ValueError(Crashing())
        try:
            breakpoint()
            pass
            fail()
        except ValueError:
            pass
    """)
    assert pdb.ask("fail()") == f"*** ValueError: ValueError({CRASH})"
    assert any(CRASH in pdb.ask("next") for _ in range(3))
    assert pdb.finish() == 0


def test_healthy_values_read_as_in_stock_pdb(terminal):
    """The same session with and without protection."""
    source = """
        import healthy
        def work(values, *rest, flag=None):
            breakpoint()
            point = healthy.Point(1)
            values["points"].append(point)
            point = healthy.Point(2)
            return values
        work(healthy.values(), 1)
    """
    commands = [
        *("args", "p values", "pp values", "values['tall']", "p healthy.Broken()", "pp [healthy.Broken()]", "p 1/0"),
        *("p missing", "!extra = 4", "p extra", "display point", "display values['points']", "display point.x"),
        *("display len(values['points'])", "display flag.nothing", "next", "next", "next", "display", "undisplay"),
        *("whatis work", "retval", "return", "where", "retval"),
    ]
    # pdb warns of a file that was written after it started.
    sessions = [terminal(source, SAFEINSPECT="0"), terminal(None)]
    stock, protected = (
        [pdb.greeting, *(re.sub(r"id=\d+", "", pdb.ask(command)) for command in commands)] for pdb in sessions
    )
    assert protected == stock


def test_a_repr_that_raises(terminal):
    """`args` reports it on every Python, although older pdbs end the program."""
    pdb = terminal(PROGRAM.format(arguments="__import__('healthy').Broken(), 2"))
    assert re.fullmatch(r"(?s)first = \*\*\* repr\(first\) failed: .*ready \*\*\*\nsecond = 2", pdb.ask("args"))


@pytest.mark.linux
def test_static_values_cost_no_fork(terminal):
    """Plain data is shown by the program itself."""
    program = PROGRAM.format(arguments="{'a': [1, 2.0, None]}, object()").replace("*", f"*; {COUNTING}")
    pdb = terminal(f"{program}    print('forks', Counts.forks)")
    for command in ("args", "pp first", "display first['a']", "display total", "return", "where", "p first['a'][0]"):
        pdb.ask(command)
    assert "forks 0" in pdb.ask("continue")


@pytest.mark.linux
@pytest.mark.parametrize("start", ["import pdb; safeinspect.install()", "safeinspect.install(); import pdb"])
def test_install_and_uninstall(terminal, start):
    """Either order works, and afterwards pdb is its old self."""
    source = PROGRAM.format(arguments="Crashing(), None").replace("*", f"*; import safeinspect; {start}")
    pdb = terminal(source)
    assert pdb.ask("p first") == CRASH
    pdb.ask("safeinspect.uninstall()")
    pdb.ask("p first")
    assert pdb.process.wait(60) == -signal.SIGSEGV


@pytest.mark.linux
@pytest.mark.parametrize(
    ("option", "hook"),
    [("--safeinspect --pdb", ""), ("-k failure --pdb", ""), ("-k breakpoint", "safeinspect.set_trace")],
)
def test_under_pytest(terminal, option, hook):
    """`--pdb` is protected with or without the reports, and `set_trace` stops in the test with capturing off."""
    source = """
        from hostile import *
        def test_failure():
            value = Crashing()
            assert False
        def test_breakpoint():
            value = Crashing()
            breakpoint()
            pass
    """
    pdb = terminal(source, arguments=["-m", "pytest", "app.py", *option.split()], hook=hook)
    assert pdb.ask("p value") == CRASH


@pytest.mark.linux
@pytest.mark.libraries
def test_ipdb(terminal):
    """ipdb has its own stack listing, and IPython's completer."""
    source = PROGRAM.format(arguments="Crashing(), Nameless()")
    ipdb = terminal(source, hook="ipdb.set_trace", prompt="ipdb>", PROMPT_TOOLKIT_NO_CPR="1")
    for keys, expected in [
        ("args\r", f"first = {CRASH}"),
        ("pp [first]\r", f"[{CRASH}]"),
        ("p second.stor\t", "ed_name"),
        (" + 41\r", "42"),
        ("p pathlib.PurePo\t", "sixPath"),
        ("\r", "<class 'pathlib"),
        ("return\r", CRASH),
    ]:
        ipdb.type(keys)
        then_prompt = "(?s:.*)ipdb>" if keys.endswith("\r") else ""
        assert expected in ipdb.read_until(re.escape(expected) + then_prompt)
    assert ipdb.finish() == 0


@pytest.mark.parametrize("mode", ["guard"], indirect=True)
def test_a_look_keeps_an_assignment_at_the_prompt(run_python, mode):
    """A native value is checked against each `__init__` on the stack, which must not refresh that frame's variables."""
    source = """
        import array, datetime, safeinspect

        class Booking:
            def __init__(self):
                nights, day, samples = 1, datetime.datetime(2020, 1, 2), array.array("h")
                safeinspect.set_trace()
                print("nights", nights)

        Booking()
    """
    result = run_python(source, input="!nights = 5\np day\np samples\nc\n")
    assert "datetime.datetime(2020, 1, 2, 0, 0)" in result.stdout
    assert "nights 5" in result.stdout


@pytest.mark.linux
def test_typed_code_is_rehearsed_and_then_runs_once(terminal):
    pdb = terminal(PROGRAM.format(arguments="Crashing(), []"))
    for command in ("p repr(first)", "!print(first)", "pp [str(first)]"):
        assert pdb.ask(command).startswith("<crash: SIGSEGV in __repr__ (hostile.py:6), tried in a copy")
    assert pdb.ask("!print('once', second.append(1))") == "once None"
    assert pdb.ask("p second") == "[1]"
    pdb.ask("p repr(first)")
    assert pdb.ask("p repr(first)").endswith("<crash: SIGSEGV in the command>")


def test_a_result_is_shown_whatever_its_text_does(terminal, mode, tmp_path):
    pdb = terminal(PROGRAM.format(arguments="Writing(), [Writing(), Recursing()]"))
    assert "first = <not evaluated: Writing.__repr__" in pdb.ask("args")
    assert not (tmp_path / "written").exists()
    assert pdb.ask("p first") == pdb.ask("first") == "Writing()"
    assert pdb.ask("p second") == f"[Writing(), {RECURSION}]"
    assert (tmp_path / "written").exists()


def test_display_is_a_look_unless_its_calls_have_an_outside_effect(terminal, mode, tmp_path):
    pdb = terminal(PROGRAM.format(arguments="[1, 2], Writing()"))
    assert pdb.ask("display first.pop() + 1") == "display first.pop() + 1: 3"
    assert pdb.ask("p first") == "[1, 2]"
    assert pdb.ask("display str(second)") == "display str(second): 'Writing()'"
    assert (tmp_path / "written").exists()


def test_typed_code_sees_the_names_that_it_does_in_stock(terminal, mode):
    reader = "*; import ctypes; handle, read = 0, lambda: ctypes.string_at(handle)"
    pdb = terminal(PROGRAM.format(arguments="ctypes.create_string_buffer(b'data'), 2").replace("*", reader))
    assert pdb.ask("!global handle; handle = ctypes.addressof(first); read()") == "b'data'"
    assert pdb.ask("display dir()") == "display dir(): ['first', 'second']"
