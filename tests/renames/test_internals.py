"""Whichever of its internals a debugger renames, healthy values read as before and endless recursion kills nothing.

If anything else goes unprotected, the user is told. The names are all those that occur both in the adapter's source
and among the debugger's definitions, so a new dependency is tested without being listed.
"""

import ast
import contextlib
import functools
import re
import types

import pytest

from harness import DEBUGGERS, ROOT, unprotected
from harness.altering import altered_copy
from harness.clients import Debugger, Program, Setup, marked_breakpoints
from harness.comparing import differences, look, shown
from harness.python_console import PythonConsole

pytestmark = [pytest.mark.falls_back, pytest.mark.usefixtures("generous_limits")]

ADAPTER = ROOT / "src/safeinspect/hosts/pydevd"
FIXED = {
    # Python's own names, and ours, which the debugger happens to define too.
    *dir(types.FrameType),
    *dir(types.CodeType),
    *("_getframe", "_thread", "MethodWrapperType", "OrderedDict", "SetTrace", "type_name"),
    # Without these the debugger does not load a plugin, or the IDE cannot reach the console.
    *("pydevd_extension_api", "pydev_console_utils"),
    *("changeVariable", "getCompletions", "getDescription", "getFrame", "loadFullValue"),
}
VALUES = """
import sys
class Point:
    x, _y = 1, [2]
    size = property(lambda self: len(self._y))
    broken = property(lambda self: {}["missing"])
    def __repr__(self):
        return "Point()".expandtabs()
    def move(self):
        pass

class Endless:
    def __repr__(self):
        return repr(self)

class Counter:
    reads = 0
    @property
    def counted(self):
        self.reads += 1
        return self.reads
"""
PROGRAM = f"""{VALUES}
def main():
    point, table, number = Point(), {{"key": Point()}}, 1
    number += 0  # BREAK log at {{point.size}}
    number += 0  # BREAK if point.size
    sys.setrecursionlimit(10**6)
    endless, counter = Endless(), Counter()
    print("number", number, "reads", counter.reads)  # BREAK
main()
"""


def identifiers(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and re.fullmatch(r"[\w.]+", node.value):
            yield from node.value.split(".")
        elif isinstance(node, ast.ImportFrom):
            yield from [*node.module.split("."), *(alias.name for alias in node.names)]
        elif isinstance(node, ast.Attribute):
            yield node.attr


def internals(debugger, *, of_console):
    """Plain words, such as `value`, are left out: a search cannot tell the debugger's from Python's."""
    paths = [path for path in ADAPTER.rglob("*.py") if (path.name == "python_console.py") == of_console]
    used = {name for path in paths for name in identifiers(ast.parse(path.read_text(encoding="utf-8")))}
    defined = set()
    for path in debugger.folder.glob("**/_pydev*_bundle/*.py"):
        for source in (path, path.parents[1] / "pydevd.py", path.parents[1] / "pydevd_tracing.py"):
            defined |= definitions(source)
    return sorted(name for name in used & defined - FIXED if re.search("[_A-Z]", name) and not name.startswith("__"))


@functools.cache
def definitions(path):
    found = re.findall(r"^\s*(?:def|class) (\w+)|^(?:\s*self\.|    )?(\w+) = ", path.read_text(encoding="utf-8"), re.M)
    return {path.stem, *map("".join, found)}


def rename(debugger, name, tmp_path):
    return altered_copy(debugger, tmp_path / "debugger", rf"\b{name}\b", f"{name}_renamed")


@contextlib.contextmanager
def session(debugger, folder, path, env):
    with Debugger(debugger.kind, folder).client(30, 60) as client:
        client.launch(Program(path, [debugger.python], env=env), Setup(marked_breakpoints(path)))
        client.wait_for_stop()
        yield client


def healthy_answers(client):
    rows = {source: client.evaluate(source, "hover") for source in ("point", "point.size", "point.nothing")}
    rows.update({source: client.evaluate(source, "repl") for source in ("len(table)", "number += 1")})
    answers = [*look(client, 2), *shown(rows), client.completions("point.si")]
    answers.append(client.set_variable(client.find("number"), "number + 1").text)
    return [*answers, client.wait_for_output(r"at \d")[0], client.step_over().line]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """The program, and a function that gives the answers of a debugger that is neither changed nor protected."""
    path = tmp_path_factory.mktemp("program") / "app.py"
    path.write_text(PROGRAM)

    @functools.cache
    def answers(debugger):
        with session(debugger, debugger.folder, path, {"SAFEINSPECT": "0"}) as client:
            return healthy_answers(client)

    return path, answers


def comparable(answers):
    """The hints of a group, and the traceback of a member that raises, name the debugger's own files and classes."""
    return [re.sub(r"(Traceback|qualifiedType: _pydev).*", r"\1", str(answer)) for answer in answers]


def cases():
    """To save time, CI tries a third of the names. It leaves out most modules, which all fail alike, and repeats."""
    names = {debugger: internals(DEBUGGERS[debugger], of_console=False) for debugger in ("imitation", "pycharm")}
    for debugger, own in names.items():
        for index, name in enumerate(own):
            is_shared = debugger == "imitation" and name in names["pycharm"]
            is_module = name.startswith("pydevd_") and name != "pydevd_xml"
            is_left_out = is_shared or is_module or index % 3 > 0
            yield pytest.param(debugger, name, marks=[pytest.mark.exhaustive] * is_left_out)


@pytest.mark.parametrize(("name", "internal"), list(cases()))
def test_debugger(name, internal, expected, tmp_path):
    debugger, (path, stock_answers) = DEBUGGERS[name], expected
    with session(debugger, rename(debugger, internal, tmp_path), path, {}) as client:
        assert differences(comparable(healthy_answers(client)), comparable(stock_answers(debugger))) == []
        client.resume_to_stop()
        assert client.find("counter", "counted").text.isdecimal()
        client.evaluate("endless", "hover")
        client.evaluate("repr(endless)", "repl")
        assert client.finish() == 0
        assert "number 3" in client.stdout
        assert "reads 0" in client.stdout or unprotected.REPORT.search(client.output)


@pytest.mark.parametrize("internal", sorted({*internals(DEBUGGERS["pycharm"], of_console=True)} - {"getVariable"}))
def test_python_console(internal, tmp_path):
    debugger, env = DEBUGGERS["pycharm"], {"PYDEVD_LOAD_VALUES_ASYNC": True}
    with PythonConsole(debugger.python, rename(debugger, internal, tmp_path), tmp_path, env) as console:
        console.enter(VALUES + "sys.setrecursionlimit(10**6)\npoint, endless, counter = Point(), Endless(), Counter()")
        assert (console.find("point").text, console.evaluate("point.size").text) == ("Point()", "1")
        assert console.children(console.find("point")).names == ["_y", "broken", "size", "x"]
        assert console.completions("point.si") == ["size"]
        assert console.find("counter", "counted").text.isdecimal()
        console.evaluate("endless")
        console.enter("print('reads', counter.reads)")
        assert console.wait_for_output(r"reads (\d+)")[1] == "0" or unprotected.REPORT.search(console.output)
