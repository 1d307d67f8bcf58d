"""`safeinspect check`."""

import json
import sys

import pytest

from harness import FIXED_TORCHDATA, run

pytestmark = pytest.mark.linux

ITERATOR = "torchdata.dataloader2.dataloader2:DataLoader2Iterator"


@pytest.fixture
def check(write):
    path = write(
        """
        import ctypes
        from collections import OrderedDict
        print("imported")

        class Cursor:
            def __getattr__(self, name):
                return getattr(self.owner, name)

        class Model:
            def __repr__(self):
                return ctypes.string_at(0)

        class Pair(tuple):
            def __new__(cls, left, right): ...

        class Plain: ...

        Alias, LIMIT = Plain, 3
        """,
        "shop.py",
    )
    return lambda *arguments, env=None: run(
        sys.executable, "-m", "safeinspect", "check", *arguments, cwd=path.parent, env=env, timeout=280
    )


def kinds(result):
    classes = json.loads(result.stdout)["classes"]
    return {each["name"]: {finding["kind"] for finding in each["findings"]} for each in classes}


def test_the_table(check):
    """Findings and gaps go to stdout, and progress to stderr."""
    result = check("shop")
    lines = result.stdout.splitlines()
    assert result.returncode == 1
    assert lines[1] == "shop:Cursor  recursion  Cursor.__getattr__ calls itself for 'owner' (shop.py:7)"
    assert lines[2].startswith("shop:Model   crash      SIGSEGV in Model.__repr__")
    assert "shop:Pair    unchecked  __new__ raised TypeError" in result.stdout
    assert "Hint: __getattr__ reads" in result.stdout
    assert lines[-1] == "4 classes: 2 with findings, 1 not fully checked."
    assert "[4/4] shop:Plain" in result.stderr


def test_json(check):
    """It lists the module's own classes once each, whatever the import prints."""
    result = check("shop", "--json", "--ignore", "__repr__", "--ignore", "__str__")
    assert kinds(result) == {"shop:Cursor": {"recursion"}, "shop:Model": set(), "shop:Pair": set(), "shop:Plain": set()}
    assert set(json.loads(result.stdout)["classes"][0]["findings"][0]) == {"kind", "detail", "looks", "states", "hint"}


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("shop:Plain", 0, "1 class: 0 with findings"),
        ("shop:Pair", 2, "unchecked"),
        ("shop:Nothing", 2, "shop has no class 'Nothing'"),
        ("shop:LIMIT", 2, "shop:LIMIT is not a class"),
        ("shop.py", 2, "shop.py is a file"),
        ("absent", 2, "cannot import 'absent': ModuleNotFoundError"),
        ("keyword", 2, "keyword has no classes of its own"),
        ("shop --timeout 0", 2, "must be a number of seconds above 0"),
    ],
)
def test_exit_status(check, arguments, status, message):
    """Only a target that was checked and is clean gives 0."""
    result = check(*arguments.split())
    assert result.returncode == status
    assert message in result.stdout + result.stderr


def test_the_standard_library_is_clean(check):
    """No false alarm for these modules."""
    result = check("--json", "dataclasses", "decimal", "fractions", "collections")
    assert {"decimal:Decimal", "fractions:Fraction", "collections:ChainMap", "dataclasses:Field"} < set(kinds(result))
    assert result.returncode == 0, result.stdout


@pytest.mark.torchdata
def test_torchdata_before_and_after_its_fix(check):
    """0.5.1 recurses before `__init__`, and 0.6.0 does not."""
    assert kinds(check("--json", ITERATOR)) == {ITERATOR: {"recursion"}}
    fixed = check("--json", ITERATOR, env={"PYTHONPATH": FIXED_TORCHDATA})
    assert json.loads(fixed.stdout)["classes"] == [{"name": ITERATOR, "findings": [], "unchecked": []}]


@pytest.mark.heavy
def test_the_native_classes_of_torch(check):
    """Dozens of them crash, and the command itself survives."""
    result = check("--json", "torch._C")
    crashing = {name for name, found in kinds(result).items() if "crash" in found}
    assert result.returncode == 1
    assert "torch._C:ScriptObject" in crashing
    assert len(crashing) > 30
