"""The views of a real kernel. The tests of one mode share a kernel, and so run in one worker."""

import contextlib
import re

import psutil
import pytest

from harness import ends, unprotected
from harness.notebook import PROVIDER, SHAPES, Kernel
from harness.notebook.values import LIMITS, PLACEHOLDERS, assert_placeholders

pytestmark = pytest.mark.linux

FAILURE = """
    def fail(first, second, third):
        return (first, second, third, counting) and 1 / 0
    fail({})
"""


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    """kernels(**env) starts one that lasts for all the tests here."""
    with contextlib.ExitStack() as cleanup:
        yield lambda **env: cleanup.enter_context(contextlib.closing(Kernel(tmp_path_factory.mktemp("k"), **env)))


@pytest.fixture(scope="module")
def stock(kernels):
    return kernels(SAFEINSPECT="0")


@pytest.fixture(
    scope="module", params=[pytest.param(mode, marks=pytest.mark.xdist_group(mode)) for mode in ("snapshot", "guard")]
)
def protected(request, kernels):
    return kernels(SAFEINSPECT_MODE=request.param, **LIMITS)


def reset(kernel, source):
    kernel.stderr = ""
    assert kernel.run(f"%reset -f\nget_ipython().InteractiveTB.set_mode('Context')\n{source}") == ""


@pytest.fixture
def kernel(protected, hostile):
    """It holds the hostile values. Afterwards it must be alive and unchanged, with no copy left."""
    reset(protected, hostile)
    unprotected.watch(lambda: protected.stderr)
    yield protected
    assert protected.run("print(counting.reads)") == "0\n"
    assert not [child for child in psutil.Process(protected.pid).children() if "launcher" in str(child.cmdline())]


def test_inspect_request(kernel):
    """The panel takes its value from between `String form:` and the next title."""
    assert_placeholders(lambda name: re.search(r"String form: *(.*)\n\w+:", kernel.inspect(name))[1])
    assert re.search(r"(?s)Type: +Crashing.*Docstring: +It has a docstring", kernel.inspect("crashing"))
    assert "Counting()" in kernel.inspect("counting")


def test_a_dotted_name(kernel):
    """The getters on the way are protected too."""
    for ask in (kernel.inspect, lambda name: kernel.run(f"{name}?")):
        assert "<crash: SIGSEGV" in ask("holder.fatal.upper")
        assert "<recursion: Holder" in ask("holder.endless.upper")
    assert re.search("holder.slow.upper (sleeps|took over)", kernel.inspect("holder.slow.upper"))


def test_a_default_in_a_signature(kernel):
    kernel.run("def train(model=crashing):\n    'Trains.'")
    assert re.search(r"(?s)<crash: SIGSEGV.*Trains", kernel.inspect("train"))


def test_shapes_for_the_panel(kernel):
    for name in PLACEHOLDERS:
        assert kernel.shape(name) == {"type": kernel.types()[name], "shape": "", "count": 0}


def test_run_and_debug_view(kernel):
    rows = kernel.variables()
    assert_placeholders(lambda name: rows[name]["value"])
    assert (rows["healthy"]["value"], rows["counting"]["value"]) == ("[1, 2]", "Counting()")
    assert re.fullmatch(r"__main__\.Crashing\d+", rows["crashing"]["type"])


def test_children_in_the_run_and_debug_view(kernel):
    """A bad member costs neither a sibling nor its container's other elements."""
    values = {name: row["value"] for name, row in kernel.variables("holder").items()}
    assert (values["plain"], values["computed"]) == ("1", "['a', 'b']")
    assert [values[name].partition(":")[0] for name in ("fatal", "endless")] == ["<crash", "<recursion"]
    assert re.search("slow (sleeps|took over)", values["slow"])
    kernel.run("crashing.label = 'kept'; mixed = [crashing, recursing, sleeping, 4]")
    rows = kernel.variables("mixed")
    assert_placeholders(lambda name: rows[str(list(PLACEHOLDERS).index(name))]["value"])
    assert rows["3"]["value"] == "4"
    assert kernel.variables("mixed", 0)["label"]["value"] == "'kept'"
    assert kernel.variables()["mixed"]["count"] == 4


def test_the_rows_under_a_value_agree_with_a_row_that_rests_on_a_sibling(kernel, request):
    kernel.run("""
class Message:
    _parsed = []
    body = property(lambda self: self._parsed.extend([["subject"]]))
    headers = property(lambda self: next(iter(self._parsed), None))

message = Message()
""")
    # Under the guard each getter runs by itself, and the view lists no None.
    is_shared = request.node.callspec.params["protected"] == "snapshot"
    assert ("headers" in kernel.variables("message")) == is_shared
    if is_shared:
        assert kernel.variables("message", "headers")["0"]["value"] == "'subject'"
    assert kernel.run("print(Message._parsed); del message").strip() == "[]"


@pytest.mark.parametrize("collect", ["set", "list"])
def test_an_item_opens_as_its_row_although_each_call_orders_them_anew(kernel, collect):
    kernel.run(f"""
import functools, random, time

class Vertex:
    def __init__(self, name): self.name = name
    def __repr__(self): return str(self.name)

class Graph:
    @functools.cached_property
    def vertices(self):
        return {collect}(map(Vertex, random.SystemRandom().sample(range(80), 80)))

graph = Graph()
""")
    rows = kernel.variables("graph", "vertices", start=50)
    assert len({row["value"] for row in rows.values()}) == 30
    for index in (50, 57, 79):
        assert kernel.variables("graph", "vertices", index)["name"]["value"] == rows[str(index)]["value"]


def test_rich_view(kernel):
    assert_placeholders(lambda name: kernel.rich_view(name)["text/plain"])


def test_whos(kernel):
    lines = {line.split()[0]: line for line in kernel.run("%whos").splitlines()}
    assert_placeholders(lines.get)
    assert lines["healthy"].split() == ["healthy", "list", "n=2"]
    assert lines["counting"].endswith(" Counting()")


@pytest.mark.parametrize("marks", ["?", "??"])
def test_question_mark(kernel, marks):
    assert_placeholders(lambda name: kernel.run(name + marks))


def test_verbose_traceback(kernel):
    kernel.run("%xmode verbose")
    traceback = kernel.run(FAILURE.format(", ".join(PLACEHOLDERS)))
    arguments = dict(zip(PLACEHOLDERS, ("first", "second", "third")))
    assert_placeholders(lambda name: re.search(rf"\b{arguments[name]}=(<.*?>)", traceback)[1])
    assert traceback.endswith("ZeroDivisionError: division by zero")
    # IPython shows the variables on a line only if that is in a file.
    (kernel.folder / "steps.py").write_text(
        "def divide(*values):\n    a, b, c, d = values\n    divmod([a, b, c, d], 1)"
    )
    traceback = kernel.run("__import__('steps').divide(crashing, recursing, sleeping, counting)")
    assert_placeholders(lambda name: re.search(rf"\b{dict(zip(PLACEHOLDERS, 'abc'))[name]} = .*", traceback)[0])
    assert "d = Counting()" in traceback


def test_post_mortem(kernel):
    kernel.run(FAILURE.format(", ".join(PLACEHOLDERS)))
    listed, shown, typed, printed = kernel.post_mortem("args", "p second", "holder.fatal", "print('once')")
    assert_placeholders(lambda name: listed)
    assert re.match(PLACEHOLDERS["recursing"], shown)
    assert typed.startswith("<crash: SIGSEGV")
    assert printed == "once"


def test_a_value_that_prints(kernel):
    """The kernel's stdout is a socket that another thread serves, which a copy cannot use."""
    kernel.run("""
        import logging, warnings
        class Chatty:
            def __repr__(self):
                print("working", flush=True)
                logging.getLogger("chatty").warning("working")
                warnings.warn("working")
                return "Chatty()"
        chatty = Chatty()
    """)
    assert "String form: Chatty()" in kernel.inspect("chatty")
    assert kernel.variables()["chatty"]["value"] == "Chatty()"


@pytest.mark.parametrize(
    "source",
    [
        "datetime.time(tzinfo=type('Zone', (datetime.tzinfo,), {'utcoffset': fatal, '__repr__': fatal})())",
        "numpy.frombuffer((ctypes.c_double * 4).from_address(64))",
        "numpy.array([crashing])",
        "numpy.set_printoptions(formatter={'int': fatal}) or numpy.arange(2)",
    ],
    ids=["zone", "unmapped", "objects", "formatter"],
)
def test_a_value_that_only_seems_plain(tmp_path, hostile, source):
    """An array or a time needs no protection, unless it leads to other memory or to the program's code."""
    with contextlib.closing(Kernel(tmp_path, **LIMITS)) as kernel:
        kernel.run(f"{hostile}\nimport datetime, numpy\nfatal = lambda *_: ctypes.string_at(0)\nvalue = {source}")
        assert "<crash: SIGSEGV" in kernel.inspect("value")


@pytest.mark.parametrize("setting", [{"SAFEINSPECT_NEVER": "numpy.ndarray"}, {"SAFEINSPECT_MODE": "static"}], ids=str)
def test_the_settings_hold_for_a_plain_value(tmp_path, setting):
    with contextlib.closing(Kernel(tmp_path, **setting)) as kernel:
        kernel.run("import numpy\nvalue = numpy.arange(2)")
        assert "<not evaluated: ndarray.__repr__" in kernel.inspect("value")


def test_nothing_read_earlier_is_shown_again(kernel):
    """Another thread changes the value, with no cell in between."""
    kernel.run("""
        import os, threading
        class Gauge:
            level = 0
            def __repr__(self):
                return f"level {sorted([self.level])}"
        gauge = Gauge()
        os.mkfifo("raise")
        def work():
            with open("raise") as pipe:
                gauge.level = 1
            os.remove("raise")
        threading.Thread(target=work).start()
    """)
    assert "level [0]" in kernel.inspect("gauge")
    pipe = kernel.folder / "raise"
    pipe.write_text("")
    while pipe.exists():
        pass
    assert "level [1]" in kernel.inspect("gauge")


def test_a_cell_and_its_output_are_left_alone(kernel):
    assert kernel.run("repr(counting); counting", user_expressions={"shown": "counting"}) == "Counting()"
    assert kernel.run("print(counting.reads); counting.reads = 0") == "3\n"


def test_healthy_values_read_as_they_do_without_us(protected, stock, healthy):
    def read(kernel):
        reset(kernel, healthy)
        names = list(kernel.types())
        variables = [name for name in names if name not in ("numpy", "pandas")]
        dotted = ("account.owner", "account.history", "account.history.keys", "numbers[1]", "missing", "point.missing")
        opened = [(name,) for name in ("mapping", "ordered", "members", "point", "account", "numbers", "colour")]
        opened += [("account", "history"), ("account", "history", "opened"), ("mapping", 3, 0), ("mapping", "point")]
        seen = {
            "whos": [kernel.run(f"%whos {kinds}") for kinds in ("", "list ndarray", "Nothing")],
            "inspect": [kernel.inspect(name) for name in (*variables, *dotted)],
            "source": [kernel.inspect(name, 1) for name in ("function", "account", "pathlib.PurePath")],
            "question": [kernel.run(f"{name}?") for name in ("account", "%whos", *dotted)],
            "shapes": [kernel.shape(name) for name in ("array", "series", "mapping", "account", "number")],
            "variables": kernel.variables(),
            "children": [kernel.variables(*path) for path in opened] + [kernel.variables("numbers", start=100)],
            "rich": [kernel.rich_view(name) for name in ("account", "a_table_with_a_long_name", "mapping", "missing")],
            "verbose": kernel.run(
                "%xmode verbose\ncounting = 0" + FAILURE.format("text, [account, point], array").replace("\n    ", "\n")
            ),
            "debug": kernel.post_mortem("args", "pp mapping", "series", "[each for each in second]", "missing"),
        }
        unstable = r"0x[0-9a-f]+|In\[\d+\]|/k\d+/ipykernel_\d+/\d+"
        return {view: re.sub(unstable, "", str(answers)).split("\\n") for view, answers in seen.items()}

    ours, theirs = read(protected), read(stock)
    for view in theirs:
        assert ours[view] == theirs[view], view
    assert protected.stderr == stock.stderr


def test_an_extension_that_has_changed(protected, healthy):
    """It costs one line, and the view is then the script's own."""
    reset(protected, "numbers = [1, 2]")
    script = PROVIDER.replace("getVariableDescription(", "describe(")
    for _ in range(2):
        assert protected.variables(script=script)["numbers"]["value"] == "[1, 2]"
    while "safeinspect:" not in protected.stderr:
        protected.next_output()
    assert protected.stderr.count("safeinspect:") == 1
    assert "has no getVariableDescription" in protected.stderr


@pytest.mark.parametrize("mode", ["snapshot", "guard"])
def test_at_a_breakpoint(tmp_path, hostile, mode):
    """The rich view, and the panel's script as an evaluation, go through debugpy there."""
    with contextlib.closing(Kernel(tmp_path, SAFEINSPECT_MODE=mode, **LIMITS)) as kernel:
        kernel.run(hostile)
        cell, thread, frame = kernel.stop_in("total = 1\nprint(total)\n", 2)
        for name, kind in zip(PLACEHOLDERS, ("<crash", "<recursion", ("<not evaluated", "<timeout"))):
            assert kernel.rich_view(name, frameId=frame)["text/plain"].startswith(kind)
        assert kernel.rich_view("healthy", frameId=frame) == {"text/plain": "[1, 2]"}
        for code in (SHAPES, "_VSCODE_getVariable('info', True, healthy)"):
            answer = kernel.debug("evaluate", expression=code, frameId=frame, context="repl")["result"]
        assert '"count": 2' in answer
        kernel.debug("continue", threadId=thread)
        assert kernel.outcome(cell) == "1\n"


@pytest.mark.parametrize("mode", ["snapshot", "guard"])
def test_an_item_still_opens_in_the_debugger_after_a_cell_has_replaced_it(tmp_path, mode):
    with contextlib.closing(Kernel(tmp_path, SAFEINSPECT_MODE=mode, **LIMITS)) as kernel:
        kernel.run("""
import time, types

class Plan:
    _tasks = [types.SimpleNamespace(name=name) for name in "ab"]
    tasks = property(lambda self: time.sleep(0) or list(self._tasks))

plan = Plan()
""")
        kernel.attach()
        rows = kernel.debugger_rows
        first = rows(rows(rows()["plan"])["tasks"])["0"]
        kernel.run("plan._tasks[0] = types.SimpleNamespace(name='a', is_done=True)")
        assert rows(first)["name"]["value"] == "'a'"


def test_the_stock_kernel_dies(tmp_path, hostile):
    with contextlib.closing(Kernel(tmp_path, SAFEINSPECT="0")) as kernel:
        kernel.run(hostile)
        kernel.client.inspect("crashing")
        assert ends(kernel.pid, 60)
