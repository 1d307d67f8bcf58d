"""The clients against the stock debuggers: every other debugger test rests on these."""

import signal

import pytest

from harness import ends
from harness.clients import ClientError, Died, Hung, Program, Refused, Setup, marked_breakpoints

SHAPES = """
    class Point:
        def __init__(self):
            self.x = 1
            self.tags = ["a", "b"]
            self.table = {"key": 1}

    def double(number):
        return number * 2

    def main():
        point, text = Point(), "é <&> 100%"
        result = double(21)  # BREAK
        print(result, point.x, point.tags, point.table, LIMIT)

    LIMIT = 7
    main()
"""


@pytest.fixture
def stock(debug):
    return lambda source, **options: debug(source, protected=False, **options)


def test_rows(stock):
    """Locals, globals and members arrive with their names, types and text."""
    client = stock(SHAPES)
    assert (client.stop.reason, client.stop.function, client.stop.line) == ("breakpoint", "main", 12)
    assert "é <&> 100%" in client.locals()["text"].text
    assert client.find("point", "x").type == "int"
    assert not client.find("point", "x").expandable
    assert {"0", "1"} <= set(client.expand("point", "tags").names)
    assert client.globals()["LIMIT"].text.endswith("7")
    client.select_frame(1)
    assert "LIMIT" in client.locals()
    with pytest.raises(Refused, match="not click-to-evaluate"):
        client.click(client.find("LIMIT"))


def test_evaluation(stock, debugger):
    """Expressions give rows that expand, errors give failed rows, and statements run in the console."""
    client = stock(SHAPES)
    assert client.children(client.evaluate("point", "watch"))["x"].text.endswith("1")
    assert client.evaluate("missing", "watch").failed
    whole = "variables" if debugger.name == "imitation" else "clipboard"  # the context that asks for untrimmed text
    assert "z" * 5000 in client.evaluate("'z' * 5000", whole).text
    client.evaluate("point.x = 5\npoint.x += 1", "repl")
    assert client.evaluate("point.x").text.endswith("6")
    assert "tags" in client.completions("point.")


def test_setting_variables(stock):
    """Members, list elements, dict entries and globals can be changed."""
    client = stock(SHAPES)
    assert client.set_variable(client.find("point", "x"), "2").text.endswith("2")
    client.set_variable(client.find("point", "tags", "1"), "'c'")
    client.set_variable(next(row for row in client.expand("point", "table") if row.name.startswith("'key'")), "3")
    client.set_variable(client.globals()["LIMIT"], "8")
    assert client.finish() == 0
    assert "42 2 ['a', 'c'] {'key': 3} 8\n" in client.stdout


def test_stepping(stock):
    """Steps land where they should, and return values are shown on request."""
    client = stock(SHAPES, return_values=True)
    assert client.step_in().function == "double"
    assert client.step_out().function == "main"
    stop = client.step_over()
    assert (stop.reason, stop.line) == ("step", 13)
    assert any("double" in row.name and row.text.endswith("42") for row in client.return_values())


def test_conditions_and_log_points(stock):
    """A condition picks the stop, and a log point prints without stopping."""
    client = stock("""
        def main():
            for n in range(3):
                pass  # BREAK if n == 1
            print("done")  # BREAK log last was {n}
        main()
    """)
    assert client.locals()["n"].text.endswith("1")
    assert client.finish() == 0
    assert "last was 2" in client.output


@pytest.mark.parametrize("when", ["raised", "uncaught"])
def test_exception_stops(stock, when):
    """Both kinds of exception breakpoint stop, and the exception's text can be read."""
    client = stock("def main():\n    raise ValueError('bad input')\nmain()", exceptions=[when])
    assert (client.stop.reason, client.stop.function) == ("exception", "main")
    assert "bad input" in client.exception_text()


@pytest.mark.posix
def test_death(stock):
    """A look that kills the program raises Died, naming the signal."""
    client = stock("""
        import ctypes
        class Fatal:
            def __repr__(self):
                return ctypes.string_at(0)
        def main():
            subject = Fatal()
            pass  # BREAK
        main()
    """)
    with pytest.raises(Died, match="died of SIGSEGV") as caught:
        client.locals()
    assert caught.value.exit_code == client.exit_code == -signal.SIGSEGV


def test_hang(stock):
    """A request that is never answered raises Hung, and closing ends the program."""
    client = stock("import threading\npass  # BREAK")
    client.timeout = 0.2
    with pytest.raises(Hung, match=r"waited 0\.2 s"):
        client.evaluate("threading.Event().wait()")
    client.close()
    assert ends(client.pid)


def test_ending_without_a_stop(stock):
    """Waiting for a stop that never comes reports the exit code and the output."""
    with pytest.raises(Died, match=r"(?s)exited with code 3 before a stop.*farewell"):
        stock("print('farewell')\nraise SystemExit(3)")


def test_missing_interpreter(new_client, write):
    """An interpreter that does not exist is named."""
    with pytest.raises(ClientError, match="cannot start no-such-python"):
        new_client().launch(Program(write("pass"), ["no-such-python"]), Setup())


@pytest.mark.debuggers("debugpy")
def test_attach(debugger, new_client, write):
    """The DAP client attaches to debugpy.listen()."""
    path = write("""
        import debugpy
        print("port", debugpy.listen(("127.0.0.1", 0))[1])
        debugpy.wait_for_client()
        def main():
            answer = 42
            pass  # BREAK
        main()
    """)
    client = new_client()
    client.spawn(Program(path, [debugger.python], env={"SAFEINSPECT": "0"}))
    client.attach(int(client.wait_for_output(r"port (\d+)\s")[1]), Setup(marked_breakpoints(path)))
    client.wait_for_stop()
    assert client.locals()["answer"].text == "42"
    assert client.finish() == 0


@pytest.mark.debuggers("pycharm")
def test_accept(debugger, new_client, write):
    """The line client accepts pydevd_pycharm.settrace()."""
    path = write("""
        import sys, pydevd_pycharm
        def main():
            answer = 42
            pydevd_pycharm.settrace("127.0.0.1", port=int(sys.argv[1]))
            print(answer)
        main()
    """)
    client = new_client()
    client.spawn(Program(path, [debugger.python], [str(client.port)], {"SAFEINSPECT": "0"}))
    client.accept(Setup())
    client.wait_for_stop()
    assert client.locals()["answer"].text == "42"
    assert client.finish() == 0


@pytest.mark.debuggers("pycharm")
def test_pycharm_groups_pages_and_late_values(stock):
    """Special variables, later pages and asynchronously loaded text can all be fetched."""
    source = "import os, fractions\nnumbers = list(range(250))\nhalf = fractions.Fraction(1, 2)\npass  # BREAK"
    client = stock(source)
    assert "os" in client.special_variables()
    assert "os" not in client.locals()
    assert client.children(client.find("numbers"), offset=200)["249"].text == "249"
    assert "__pydevd_value_async" in client.request(114, client.stop.thread, client.frame.id, "FRAME", 0)
    assert client.find("half").text in ("1/2", "Fraction(1, 2)")
    assert client.children(client.evaluate("[half]", keep_as="kept"))["0"].type == "Fraction"


def test_subprocess(stock, debugger, new_client, write):
    """A subprocess is debugged by a client of its own."""
    child = write("answer = 42\npass  # BREAK", "child.py")
    source = "import subprocess, sys\nsubprocess.run([sys.executable, 'child.py'], check=True)"
    setup = Setup(marked_breakpoints(child))
    if debugger.kind == "debugpy":
        parent = stock(source, options={"subProcess": True}, wait=False)
        announcement = parent.wait_for_event("debugpyAttach")
        client = new_client()
        client.attach(announcement["connect"]["port"], setup, announcement)
    else:
        parent = stock(source, options=["--multiprocess"], wait=False)
        client = parent.accept_subprocess(setup)
    client.wait_for_stop()
    assert client.locals()["answer"].text.endswith("42")
    assert client.finish() is None
    assert parent.finish() == 0


def test_click(debug):
    """Clicking is one call on both protocols. This one needs protection, which alone makes such rows."""
    source = """
        class Lazy:
            @property
            def answer(self):
                return 42
        subject = Lazy()
        pass  # BREAK
    """
    client = debug(source, env={"SAFEINSPECT_MODE": "static"})
    row = client.find("subject", "answer")
    assert row.lazy
    assert client.click(row).text.endswith("42")
