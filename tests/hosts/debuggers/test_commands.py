"""What the user types or asks for: rehearsal, full speed, the text of results, and watches."""

import os
import signal
import threading

import pytest

from harness.clients import Refused

MODEL = """
import ctypes, os, pathlib, socket, sys, time

class Model:
    def __init__(self):
        self.handle, self.calls = 0, []
    @property
    def name(self):
        return ctypes.string_at(self.handle)
    @property
    def size(self):
        return 1
    @size.setter
    def size(self, value):
        self.name

class Receipt:
    def __repr__(self):
        with open("receipts", mode="a") as file:
            file.write("x")
        return "Receipt()"

class Broken:
    def __repr__(self):
        return ctypes.string_at(0)

class Slow:
    def __init__(self, seconds):
        self.seconds = seconds
    def __repr__(self):
        time.sleep(self.seconds)
        return "Slow()"

class Feed:
    def __init__(self):
        self.source = iter(range(5))
        self.socket, self.peer = socket.socketpair()
        self.peer.sendall(b"abcdef")
    def __len__(self):
        return sum(1 for _ in self.source)

def hooks():
    return sys.getprofile()

def depth(levels):
    return levels and 1 + depth(levels - 1)

def main():
    model, feed, held = Model(), Feed(), {"receipt": Receipt()}
    print("calls", model.calls, "left", list(feed.source), feed.socket.recv(9))  # BREAK
main()
"""


def typing_into(client, debugger):
    return (lambda code: client.evaluate(code, "repl")) if debugger.kind == "debugpy" else client.console


@pytest.mark.linux
def test_a_crash_costs_one_answer_and_the_rest_happens_once(debug, tmp_path):
    client = debug(MODEL)
    for source in ("print(model.name)", "model.calls.append(0); model.name"):
        assert "<crash: SIGSEGV in name (app.py:8), tried in a copy" in client.evaluate(source, "repl").text
    assert "<crash: SIGSEGV" in client.evaluate("len(model.name) > 0", "watch").text
    client.evaluate("model.calls.append(1); print('printed' * 2); open('file', 'a').write('x')", "repl")
    assert client.finish() == 0
    assert "calls [1] left" in client.stdout
    assert client.output.count("printedprinted") == 1
    assert (tmp_path / "file").read_text() == "x"


@pytest.mark.linux
def test_entering_it_again_runs_it(debug, debugger):
    client = debug(MODEL)
    enter = typing_into(client, debugger)
    enter("print(model.name)")
    enter("model.calls.append(1)")
    enter("print(model.name)")
    assert client.find("model", "calls").text.endswith("[1]")
    enter("print(model.name)")
    client.wait_for_output("the program has survived a crash")
    assert client.finish() == 0


@pytest.mark.linux
def test_what_the_editor_repeats_for_a_watch_or_a_copy_is_not_insisting(debug, debugger):
    client = debug(MODEL)
    typing_into(client, debugger)("model.name")
    assert "<crash:" in client.evaluate("model.name", "clipboard").text
    assert all("<crash:" in client.evaluate("len(model.name)", "watch").text for _ in range(3))
    assert client.finish() == 0


@pytest.mark.linux
def test_a_setter_and_a_click_are_rehearsed(debug, debugger):
    client = debug(MODEL, env={"SAFEINSPECT_LAZY": "*.Model.name"})
    assert "<crash: SIGSEGV in Model.name" in client.click(client.find("model", "name")).text
    try:
        answer = client.set_variable(client.find("model", "size"), "2").text
    except Refused:  # DAP's answer has no room for the reason.
        answer = client.wait_for_output("was not set: .*")[0]
    assert "<crash: SIGSEGV" in answer
    assert client.finish() == 0


@pytest.mark.debuggers("debugpy", "pycharm")
def test_healthy_requests_do_what_they_do_in_stock(debug, debugger, mode):
    source = """
        import ctypes, gc, socket, weakref
        ours, peer = socket.socketpair()
        peer.sendall(b"abc")
        class Line:
            __safeinspect__, reads = {"number": "live"}, []
            number = property(lambda self: self.reads.append(1))
            def __repr__(self):
                return f"Line({ours.recv(1)})"
        async def five():
            return 5
        def read():
            return ctypes.string_at(handle)
        line, big, data, handle = Line(), Line(), ctypes.create_string_buffer(b"data"), 0
        reference = weakref.ref(big)
        print("left", line.reads, ours.recv(9))  # BREAK
    """
    client = debug(source, env={"SAFEINSPECT_ALLOW": "network", "IPYTHONENABLE": "False"})
    enter = client.console if debugger.kind == "pycharm" else lambda code: client.evaluate(code, "repl")
    for code in ("print()", "del big", "gc.collect()", "line.number"):
        enter(code)
    assert client.evaluate("reference() is None", "repl").text.endswith("True")
    assert client.evaluate("line", "clipboard").text.endswith("Line(b'a')")
    if debugger.kind == "pycharm":
        assert "crash" not in client.evaluate("handle = ctypes.addressof(data); read()", "repl").text
    else:
        assert client.evaluate("await five()", "watch").text == "5"
    assert client.finish() == 0
    assert "left [1] b'bc'" in client.stdout


@pytest.mark.libraries
@pytest.mark.debuggers("pycharm")
def test_a_result_that_shows_itself_in_ipython(debug, tmp_path):
    source = "class Plot:\n    def _ipython_display_(self): print('plotted')\npass  # BREAK"
    client = debug(source, env={"IPYTHONDIR": tmp_path})
    client.console("Plot()")
    assert client.finish() == 0
    assert "plotted" in client.output
    assert "Plot object" not in client.output


def test_typed_code_runs_with_no_hook(debug, mode):
    """With a raised limit the hook leaves a long computation, and stays for a deep one."""
    client = debug(MODEL)
    assert client.evaluate("hooks() is None", "repl").text.endswith("True")
    client.evaluate("sys.setrecursionlimit(10**6)", "repl")
    assert client.evaluate("[hooks() for _ in range(9999)][-1] is None", "repl").text.endswith("True")
    assert client.evaluate("depth(12_000)", "repl").text.endswith("12000")
    assert client.finish() == 0


def test_a_result_is_shown_whatever_its_text_does(debug, debugger, mode, tmp_path):
    client = debug(MODEL, env={"SAFEINSPECT_TIMEOUT": "0.25"})
    assert "<not evaluated: Receipt.__repr__" in client.find("held").text
    assert not (tmp_path / "receipts").exists()
    assert client.evaluate("Slow(0.4)", "repl").text.endswith("Slow()")
    assert client.evaluate("[Receipt(), 1]", "repl").text.endswith("[Receipt(), 1]")
    assert (tmp_path / "receipts").read_text() == "x"
    assert client.evaluate("held['receipt']", "clipboard").text.endswith("Receipt()")
    assert (tmp_path / "receipts").read_text() == "xx"
    if mode == "snapshot":
        assert "[Receipt(), <crash: SIGSEGV in Broken" in client.evaluate("[Receipt(), Broken()]", "repl").text
    assert client.finish() == 0


def test_asking_again_waits_for_a_very_slow_text(debug, mode):
    client = debug(MODEL, env={"SAFEINSPECT_TIMEOUT": "0.02"})
    assert client.evaluate("Slow(0.6)", "clipboard").text.endswith("Ask again to wait for as long as it takes.")
    assert client.evaluate("Slow(0.6)", "clipboard").text.endswith("Slow()")
    assert client.finish() == 0


@pytest.mark.debuggers("debugpy")
def test_a_watch_is_a_look_unless_its_calls_have_an_outside_effect(debug, mode):
    client = debug(MODEL)
    length = client.evaluate("len(feed)", "watch").text
    assert length == "5" if mode == "snapshot" else "would use up an iterator" in length
    assert client.evaluate("model.calls.append(1) or model.size + 1", "watch").text == "2"
    assert client.evaluate("model.missing + 1", "watch").text.startswith("AttributeError: ")
    assert "uses a socket" in client.evaluate("feed.socket.recv(1)", "hover").text
    result = client.evaluate("[feed.socket.recv(2)]", "watch")
    assert client.children(result)["0"].text == "b'ab'"
    assert client.finish() == 0
    assert "calls [] left [0, 1, 2, 3, 4] b'cdef'" in client.stdout


@pytest.mark.debuggers("debugpy")
def test_a_watch_that_computes_is_not_timed_out_by_the_guards_own_slowness(debug):
    client = debug("first = 1  # BREAK", env={"SAFEINSPECT_MODE": "guard", "SAFEINSPECT_TIMEOUT": "2"})
    assert client.evaluate("sum(abs(each) for each in range(3_000_000))", "watch").text == "4499998500000"


@pytest.mark.debuggers("debugpy")
def test_a_watch_may_recurse_as_deep_as_the_programs_limit_allows(debug, mode, generous_limits):
    """The second has already computed for so long that the guard has let go of it."""
    client = debug(MODEL.replace("def main", "sys.setrecursionlimit(10**6)\ndef main"))
    levels = 20_000 if client.evaluate("sys.version_info >= (3, 11)").text == "True" else 2_000
    assert client.evaluate(f"depth({levels})", "watch").text == str(levels)
    assert client.evaluate(f"sum(abs(0) for _ in range(50_000)) + depth({levels})", "watch").text == str(levels)
    assert client.finish() == 0


@pytest.mark.debuggers("debugpy")
def test_a_console_error_reads_as_in_stock(debug, mode):
    """With its cause and its notes, also when the exception makes its own text."""
    source = """
        class ApiError(Exception):
            def __str__(self):
                return "request failed"
        def fetch():
            try:
                return {}["token"]
            except KeyError as cause:
                error = ApiError()
                error.__notes__ = ["try later"]
                raise error from cause
        first = 1  # BREAK
    """
    ours, stock = (debug(source, protected=each).evaluate("fetch()", "repl").text for each in (True, False))
    assert "KeyError: 'token'" in ours
    assert ours == stock


@pytest.mark.linux
@pytest.mark.debuggers("debugpy")
@pytest.mark.parametrize("context", ["repl", "watch"])
def test_a_request_is_answered_after_ctrl_c(debug, mode, context, generous_limits):
    source = """
        import os, time
        class Report:
            def __repr__(self):
                end = time.monotonic() + 2
                while time.monotonic() < end:
                    pass
                return "Report()"
        def main():
            held = {"pid": os.getpid(), "report": Report()}
            print("end")  # BREAK
        main()
    """
    client = debug(source)
    ctrl_c = threading.Timer(1, os.kill, [int(client.evaluate("held['pid']").text), signal.SIGINT])
    ctrl_c.start()
    answer = client.evaluate("held['report']", context).text
    ctrl_c.join()
    assert "interrupted" in answer or "KeyboardInterrupt" in answer or answer == "Report()"
    assert client.evaluate("1 + 1", "repl").text == "2"


@pytest.mark.linux
@pytest.mark.debuggers("debugpy")
def test_the_time_to_make_a_copy_is_not_the_rehearsals(debug):
    """A delay stands in for a large process."""
    slow_fork = """
import safeinspect.snapshot.child as child
start = child.Child.start
def start_slowly(self, main, wait, unnoticed):
    start(self, lambda connection: time.sleep(0.5) or main(connection), wait, unnoticed=unnoticed)
child.Child.start = start_slowly
def main"""
    client = debug(MODEL.replace("def main", slow_fork))
    assert "tried in a copy" in client.evaluate("print(model.name)", "repl").text
    assert client.finish() == 0
    assert "survived" not in client.output


@pytest.mark.debuggers("debugpy")
@pytest.mark.parametrize("stack_is_known", [True, False])
def test_a_getter_that_fails_in_a_deep_import_shows_its_error(debug, write, mode, stack_is_known, generous_limits):
    """The import system calls itself for each module. Some sandboxes do not say how large the stack is."""
    for index in range(40):
        write(f"import layer{index + 1}", f"layer{index}.py")
    source = f"""
        from safeinspect.guard import stack
        if not {stack_is_known}:
            stack._pointer_index = None
        class Device:
            handle = property(lambda self: __import__("layer0"))
        device = Device()
        first = 1  # BREAK
    """
    client = debug(source)
    assert "Traceback (most recent call last)" in client.find("device", "handle").text
    assert client.finish() == 0
