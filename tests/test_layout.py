"""The parts of the source's shape that the import check cannot see."""

import re

import pytest

from harness import ROOT

PACKAGE = ROOT / "src/safeinspect"


def test_the_lower_layers_name_no_debugger():
    layers = ("base", "config", "static", "guard", "snapshot", "inspection")
    texts = {path: path.read_text(encoding="utf-8") for layer in layers for path in (PACKAGE / layer).rglob("*.py")}
    assert len(texts) > 50
    assert [path.name for path, text in texts.items() if re.search("pydev|debugpy|pycharm|pdb", text, re.I)] == []


KNOWING_THE_INTERPRETER = re.compile(
    r"""
    # its version and its build
    \b(version_info|hexversion|python_version_tuple|abiflags|Py_GIL_DISABLED)\b | \bsys\.(version|implementation)\b
    # its memory and its C API
    | \b(pythonapi|py_object|PyObj_FromPtr|__basicsize__|c_function|object_at|words_of|WORDS)\b
    | \b(from_address|string_at|memmove|cast)\(\s*id\(
    # its bytecode
    | ^\s*(import|from)\ (dis|opcode)\b | \b(co_code|opname|opmap)\b
    """,
    re.VERBOSE | re.MULTILINE,
)
# These run, or hold a script that runs, in an interpreter that may be too old to import the package.
STANDING_ALONE = {"bootstrap/sitecustomize.py", "cli/interpreter.py"}


def test_only_one_layer_knows_the_interpreter():
    texts = {path.relative_to(PACKAGE).as_posix(): path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py")}
    knowing = {name for name, text in texts.items() if KNOWING_THE_INTERPRETER.search(text)}
    assert {name for name in knowing if not name.startswith("cpython/")} == STANDING_ALONE
    comparing = {name for name, text in texts.items() if re.search(r"\b(version_info|hexversion)\b", text)}
    assert comparing - STANDING_ALONE == {"cpython/versions.py"}


@pytest.mark.parametrize(
    "line",
    ["if sys.version_info < (3, 12):", "    import dis", "c_int.from_address(id(value) + 16)", "ctypes.pythonapi.Py_X"],
)
def test_knowing_the_interpreter_is_noticed(line):
    assert KNOWING_THE_INTERPRETER.search(f"import sys\n{line}\n")
