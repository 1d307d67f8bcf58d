"""PyCharm's tracer on sys.monitoring, which the IDE turns on with a variable."""

import textwrap

import pytest

from harness import DEBUGGERS
from harness.clients import Program, Setup, marked_breakpoints
from harness.ways_in import NODE

MONITORING = {"USE_LOW_IMPACT_MONITORING": "1", "WRAPT_DISABLE_EXTENSIONS": "1"}
PROXIES = """\
import wrapt
class Lazy:
    asked = 0
    def __init__(self, target):
        self.target = target
    def __getattr__(self, name):
        return getattr(self.target, name)
    @property
    def __class__(self):
        Lazy.asked += 1
        return self.target.__class__
def build():
    return Lazy([]), wrapt.ObjectProxy([])
"""
PROGRAM = f"""{PROXIES}{NODE}
def main():
    print("start")  # BREAK
    build()
    print("asked", Lazy.asked)
main()
"""


@pytest.mark.usefixtures("mode")
def test_proxies_are_built_unasked(debug):
    """The tracer runs none of a proxy's code, and breakpoints, steps and looks work as usual."""
    client = debug(PROGRAM, env=MONITORING)
    line = client.frame.line
    assert client.evaluate("node.parent").type == "Placeholder"
    assert client.step_over().frames[0].line == line + 1
    assert client.step_over().frames[0].line == line + 2
    assert client.finish() == 0
    assert "asked 0" in client.stdout


def test_the_tracer_keeps_out_of_a_command(debug):
    """It neither stops at an exception that the command catches, nor walks the stack as a recursion unwinds."""
    client = debug(
        NODE
        + textwrap.dedent("""
            import sys
            def recover():
                try:
                    raise KeyError
                except KeyError:
                    return 7
            def main():
                print("done")  # BREAK
            sys.setrecursionlimit(1_000_000)
            main()
        """),
        env=MONITORING,
        exceptions=["raised"],
    )
    assert client.evaluate("recover()", "repl").text == "7"
    assert client.evaluate("[node.parent]", "repl").text.startswith("<recursion: Node.parent")
    assert client.finish() == 0


def test_stock_233_kills_the_program(write):
    """With no pane open, in the proxy's __init__."""
    debugger, path = DEBUGGERS["pycharm233"], write(PROGRAM)
    with debugger.client() as client:
        program = Program(path, [debugger.python], env={**MONITORING, "SAFEINSPECT": "0"})
        client.launch(program, Setup(marked_breakpoints(path)))
        client.wait_for_stop()
        assert client.finish() == 1
        assert "RecursionError" in client.stderr
