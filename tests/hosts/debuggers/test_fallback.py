"""A debugger that is not as the adapter expects. The suite `renames` tries each of its internals in this way."""

import pytest

from harness import unprotected
from harness.altering import altered_copy
from harness.clients import Debugger, Died, Program, Setup, marked_breakpoints
from harness.comparing import differences, look

PROGRAM = """
import os, sys, types

class Link:
    def __init__(self, target):
        self.target = target
    def __repr__(self):
        return "Link(%r)" % (self.target or self,)

class Retrying:
    def __repr__(self):
        for _ in range(2):
            try:
                return repr(self)
            except Exception:
                pass
        raise ValueError("gave up")

def main():
    healthy = types.SimpleNamespace(rows=[1, {"key": Link(2)}], os=os, function=len, cls=int, _hidden=3)
    runs = []  # BREAK
    sys.setrecursionlimit(10**6)
    bad, good, worse = Link(None), Link(1), Retrying()
    print("runs", len(runs))  # BREAK
main()
"""


@pytest.fixture
def start(debugger, write):
    """start(folder) debugs the program with the debugger in that folder."""
    clients, path = [], write(PROGRAM)

    def start(folder, protected=True):
        client = Debugger(debugger.kind, folder).client(30, 120)
        clients.append(client)
        unprotected.watch(lambda: client.output)
        program = Program(path, [debugger.python], env={"SAFEINSPECT": str(int(protected))})
        client.launch(program, Setup(marked_breakpoints(path)))
        client.wait_for_stop()
        return client

    yield start
    for client in clients:
        client.close()


@pytest.mark.falls_back
@pytest.mark.parametrize(
    "internal", ["frame_vars_to_xml", "_TYPE_RESOLVE_HANDLER"], ids=["at the start", "in a request"]
)
def test_the_debugger_answers_by_itself_but_cannot_recurse_without_end(debugger, start, internal, tmp_path):
    folder = altered_copy(debugger, tmp_path / "altered", rf"\b{internal}\b", "renamed")
    stock, protected = start(folder, protected=False), start(folder)
    assert differences(look(protected, 1), look(stock, 1)) == []
    assert protected.step_over().line == stock.step_over().line
    protected.resume_to_stop()
    rows = protected.locals()
    assert rows["good"].text.endswith("Link(1)")
    assert {"bad", "worse"} <= set(rows.names)
    assert protected.evaluate("repr(bad)", "watch").failed
    protected.evaluate("runs.append(1)", "repl")
    assert protected.finish() == 0
    assert "runs 1" in protected.stdout
    (report,) = unprotected.REPORT.findall(protected.output)
    assert internal in report


@pytest.mark.falls_back
def test_nor_can_it_crash(debugger, start, write, tmp_path):
    write("""
        import ctypes

        class Model:
            def __repr__(self):
                return ctypes.c_char.from_address(8).value

        def main():
            bad, good = Model(), [1]
            print("done")  # BREAK
        main()
    """)
    client = start(altered_copy(debugger, tmp_path / "altered", r"\bframe_vars_to_xml\b", "renamed"))
    rows = client.locals()
    assert "bad" in rows.names
    assert rows["good"].text.endswith("[1]")
    assert client.finish() == 0
    assert "the program has survived a crash (SIGSEGV in the value)" in client.output


@pytest.mark.linux
@pytest.mark.python(before=(3, 12))
def test_without_safeinspect_that_program_dies(debugger, start):
    stock = start(debugger.folder, protected=False)
    stock.resume_to_stop()
    with pytest.raises(Died):
        stock.locals()


@pytest.mark.debuggers("imitation")
@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (r'(SCOPE_\w+_VARS = ")', r"\1Our "),
        (r"inspect\.isclass\(attr_value\)", "isinstance(attr_value, (list, int))"),
        (r"return \(([0-3]), attr_name\)", r"return (-\1, attr_name[::-1])"),
        (r'(GENERATED_LEN_ATTR_NAME = )"len\(\)"', r'\1"length"'),
    ],
    ids=["names of groups", "members of groups", "order", "name of the length"],
)
def test_names_groups_and_order_are_those_of_the_debugger_that_is_running(
    debugger, start, pattern, replacement, tmp_path
):
    folder = altered_copy(debugger, tmp_path / "altered", pattern, replacement)
    stock, protected = start(folder, protected=False), start(folder)
    assert differences(look(protected, 3), look(stock, 3)) == []
    protected.resume_to_stop()
    assert protected.find("bad").text.startswith("<recursion:")


@pytest.mark.falls_back
@pytest.mark.debuggers("debugpy")
def test_the_debugger_still_releases_a_thread_that_its_getter_waits_for(debugger, write, tmp_path):
    path = write("""
        import concurrent.futures
        pool = concurrent.futures.ThreadPoolExecutor(1)
        class Remote:
            size = property(lambda self: pool.submit(lambda: 7).result())
        remote = Remote()
        remote.size
        print("done")  # BREAK
    """)
    folder = altered_copy(debugger, tmp_path / "altered", r"\b_TYPE_RESOLVE_HANDLER\b", "renamed")
    program = Program(path, [debugger.python], env={"PYDEVD_UNBLOCK_THREADS_ON_VARIABLES_TIMEOUT": "0.2"})
    with Debugger(debugger.kind, folder).client(30, 120) as client:
        client.launch(program, Setup(marked_breakpoints(path)))
        client.wait_for_stop()
        assert client.find("remote", "size").text == "7"
        assert client.wait_for_output(unprotected.REPORT.pattern)
