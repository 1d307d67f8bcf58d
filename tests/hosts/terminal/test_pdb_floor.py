"""A healthy program does under pdb just what it does without safeinspect."""

import re
import sys

import pytest

PRELUDE = """
import pdb, sys
class Report:
    def __repr__(self):
        return f"Report({sorted([1])})"
"""


@pytest.fixture
def same_as_stock(run_python, mode, generous_limits):
    """same_as_stock(source, *commands) compares the two sessions, and gives what they printed."""

    def same_as_stock(source, *commands):
        results = [run_python(source, input="\n".join(commands), env={"SAFEINSPECT": on}) for on in "01"]
        stock, ours = ((each.returncode, re.sub(r"0x\w+", "", each.stdout), each.stderr) for each in results)
        assert ours == stock
        assert ours[0] == 0
        return ours[1]

    return same_as_stock


def test_a_first_stop_inside_mocks(same_as_stock):
    source = f"""{PRELUDE}
import os, time
from unittest import mock
report = Report()
with mock.patch("time.monotonic", side_effect=[1, 2]), mock.patch("os.getpid") as getpid:
    pdb.set_trace()
    print("clock", time.monotonic(), getpid.call_count)
pdb.set_trace()
print("still", getpid.call_count)
"""
    shown = same_as_stock(source, "p report", "c", "p report", "c")
    assert (shown.count("Report([1])"), "clock 1 0" in shown, "still 0" in shown) == (2, True, True)


def test_the_programs_own_files_with_standard_names(same_as_stock, write):
    """They do not run at the stop, and the program can still import them."""
    names = [name for name in ("mmap", "resource") if name not in sys.builtin_module_names]  # as mmap is on Windows
    for name in names:
        write(f"print('ran {name}')", f"{name}.py")
    source = f"{PRELUDE}\nreport = Report()\npdb.set_trace()\nprint('resumed')\nimport mmap, resource"
    assert "\nran ".join(["resumed", *names]) in same_as_stock(source, "p report", "c")


def test_such_files_that_the_program_has_imported(same_as_stock, write):
    """They stay in their place, and we do not take them for the standard modules."""
    for name in ("mmap", "resource"):
        write(f"print('ran {name}')", f"{name}.py")
    source = f"{PRELUDE}\nimport mmap, resource\nreport = Report()\npdb.set_trace()\nimport mmap, resource"
    assert "Report([1])" in same_as_stock(source, "p report", "c")


@pytest.mark.parametrize("earlier_stop", [False, True])
def test_a_stop_near_the_recursion_limit(same_as_stock, earlier_stop):
    source = f"""{PRELUDE}
def descend(depth, report):
    if depth < sys.getrecursionlimit() - 35:
        return descend(depth + 1, report)
    pdb.set_trace()
    return sys.getrecursionlimit()
if {earlier_stop}:
    pdb.set_trace()
print("limit", descend(0, Report()))
"""
    assert "limit 1000" in same_as_stock(source, *["c"] * earlier_stop, "p depth", "p report", "args", "c")


def test_a_subclass(same_as_stock):
    source = f"""{PRELUDE}
import pickle, reprlib
class Own(pdb.Pdb):
    def do_show(self, source):
        self.do_p(arg=source)
        self.message(type(self._getval_except(source)))
Own().set_trace()
print(pickle.loads(pickle.dumps(reprlib.repr))("end"))
"""
    assert "<class 'int'>" in same_as_stock(source, "show 1 + 1", "c")


def test_a_function_that_is_typed(same_as_stock):
    commands = ("!def twice(number: int): pass", "", "p twice.__annotations__", "c")
    assert "<class 'int'>" in same_as_stock(f"{PRELUDE}\npdb.set_trace()\npass", *commands)


def test_display(same_as_stock):
    """It reports a new object only if that differs, keeps an assignment, and runs no getter beside a slot."""
    source = f"""{PRELUDE}
import logging
class Size:
    def __init__(self, value):
        self.value = value
    def __eq__(self, other):
        return self.value == other.value
class Box:
    __slots__ = ("_key", "width")
    size = property(lambda self: Size(self.width))
    @property
    def ID(self):
        logging.warning("loading")
        self._key = 7
box = Box()
box.width = 1
pdb.set_trace()
pass
pass
box.width = 2
print("filled", hasattr(box, "_key"))
"""
    shown = same_as_stock(source, "display box.size", "display (kept := 4)", "p kept", *"nnnn", "c")
    assert shown.count("[old: ") == 1
    assert "filled False" in same_as_stock(source, "display box._key", "c")
