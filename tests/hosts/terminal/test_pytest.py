"""The pytest plugin, in real pytest runs."""

import re
import signal
import sys

import pytest

from harness import run
from harness.counting import COUNTING

pytestmark = pytest.mark.usefixtures("generous_limits")

CRASH = "<crash: SIGSEGV in Crashing.__repr__ (hostile.py:5)>"
HOSTILE = """
    import inspect
    import sys
    import psutil
    import pytest
    from hostile import *
    if sys.version_info < (3, 11):
        from exceptiongroup import ExceptionGroup

    class Model(Crashing):
        def __init__(self, size):
            raise ValueError("bad size")

    class Incomparable:
        def __eq__(self, other):
            return ctypes.string_at(0)

    def descend(value):
        descend(Incomparable())

    def test_arguments():
        Model(3)

    def test_locals():
        mixed, writing = [1, Recursing(), 2], Writing()
        raise RuntimeError

    def test_assertion():
        value = Crashing()
        assert value is None

    def test_message():
        assert False, Crashing()

    def test_comparison():
        value = Crashing()
        assert [value, 1] == [value, 2]

    def test_comparison_beyond_the_first_difference():
        assert {"a": 1, "b": Incomparable()} == {"a": 2, "b": Incomparable()}

    def test_global():
        global PROXY
        PROXY = Proxy()
        assert PROXY is None

    def test_exception_text():
        raise KeyError(Crashing())

    def test_exception_group():
        raise ExceptionGroup("several", [IndexError(Crashing())])

    def test_missing_attribute():
        Nameless().stored_nam

    def test_recursion_error():
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(len(inspect.stack(0)) + 30)
        try:
            descend(None)
        finally:
            sys.setrecursionlimit(limit)

    def test_no_copy_stays():
        with pytest.raises(AssertionError, match="crash"):
            assert Crashing() is None
        assert not psutil.Process().children()
"""
HEALTHY = """
    import pytest
    from healthy import *

    LIMIT = Point(9)

    def helper(values, broken):
        raise LookupError(values["tall"])

    def test_arguments():
        try:
            helper(values(), Broken())
        except LookupError as error:
            raise RuntimeError("wrapped") from error

    def test_missing_attribute():
        Point(1).lable

    def test_message():
        assert Point(1).x > LIMIT.x, Tall()

    @pytest.mark.parametrize("left, right", [
        (Point(1), Point(2)),
        ([Point(1), Point(2)], [Point(1), Point(3), Tall()]),
        ({"a": Point(1), "b": 2}, {"a": Point(2), "c": 2}),
        ({1, 2}, {2, 3}),
        ("one\\ntwo", "one\\nthree"),
        ([Broken()], [1]),
        (1.0, pytest.approx(2.0)),
    ])
    def test_comparison(left, right):
        assert left == right
"""
CRASHES = "from hostile import *\ndef test_it(): assert Crashing() is None"


@pytest.fixture
def run_pytest(write, monkeypatch):
    # The entry points of the other plugins are most of pytest's start-up time.
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:hypothesispytest -p no:timeout -p no:anyio")

    def run_pytest(source, *options, env=None):
        path = write(source, "test_sample.py")
        return run(sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *options, cwd=path.parent, env=env)

    return run_pytest


@pytest.mark.posix  # On Windows, ctypes turns this crash into an exception.
@pytest.mark.parametrize("name", ["arguments", "comparison_beyond_the_first_difference", "global"])
def test_stock_pytest_dies(run_pytest, name):
    """The control, which also shows that the plugin is off unless asked for."""
    result = run_pytest(HOSTILE, f"test_sample.py::test_{name}")
    assert "collected 1 item" in result.stdout
    assert result.returncode == -signal.SIGSEGV


@pytest.mark.linux
@pytest.mark.parametrize("options", ["-vv", "-n 1"])
def test_hostile_values(run_pytest, tmp_path, options):
    """Each failure has an ordinary report with placeholders, and the remaining tests run."""
    result = run_pytest(HOSTILE, "--safeinspect", "--showlocals", *options.split())
    assert "11 failed, 1 passed" in result.stdout, result.stderr[:2000]
    for expected in (
        "self = <crash: SIGSEGV in Model.__repr__ (hostile.py:5)>, size = 3",
        "<recursion: Recursing.__getattr__ calls itself for 'target' (hostile.py:17)>, 2]",
        "writing    = <not evaluated: Writing.__repr__ writes",
        f"assert {CRASH} is None",
        f"AssertionError: {CRASH}",
        "At index 1 diff: 1 != 2",
        "{'a': 1} != {'a': 2}",
        "assert Proxy() is None",
        f"KeyError: KeyError({CRASH})",
        f"IndexError: IndexError({CRASH})",
    ):
        assert expected.replace(", ", ",") in re.sub(r",\s+", ",", result.stdout)
    assert not (tmp_path / "written").exists()


@pytest.mark.linux
def test_a_hanging_value(run_pytest):
    """It costs its own time limit, and nothing of its neighbours."""
    source = "from hostile import *\ndef test_it(): assert [1, Hanging(), 2] is None"
    result = run_pytest(source, "--safeinspect", env={"SAFEINSPECT_TIMEOUT": "0.2"})
    assert re.search(r"assert \[1, <timeout: Hanging.__repr__ .*>, 2\] is None", result.stdout)


@pytest.mark.parametrize("options", ["--showlocals", "--showlocals -vv --color=yes --tb=short"])
def test_healthy_reports_are_unchanged(run_pytest, options):
    """The same run with and without protection."""
    stock, protected = (
        re.sub(r"0x[0-9a-f]+|[0-9a-f]{4,}>|id=\d+|in [\d.]+s", "", run_pytest(HEALTHY, *options.split(), flag).stdout)
        for flag in ("--no-safeinspect", "--safeinspect")
    )
    assert "10 failed" in stock
    assert protected.splitlines()[:-1] == stock.splitlines()[:-1]


def test_guard_mode(run_pytest):
    """Recursion is stopped without a fork, although pytest's formatter catches everything."""
    source = "from hostile import *\ndef test_it(value=[1, Recursing()]): assert value is None"
    result = run_pytest(source, "--safeinspect", env={"SAFEINSPECT_MODE": "guard"})
    assert "assert [1, <recursion: Recursing.__getattr__" in result.stdout


@pytest.mark.linux
def test_the_ini_setting(run_pytest, write):
    """It switches the plugin on, unless the option or the variable says no."""
    write("[pytest]\nsafeinspect = true", "pytest.ini")
    assert CRASH in run_pytest(CRASHES).stdout
    assert run_pytest(CRASHES, "--no-safeinspect").returncode == -signal.SIGSEGV
    assert run_pytest(CRASHES, env={"SAFEINSPECT": "0"}).returncode == -signal.SIGSEGV


def test_a_bad_ini_setting(run_pytest):
    """The error names the setting."""
    result = run_pytest("", "-o", "safeinspect=maybe")
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert "safeinspect must be true or false" in result.stderr


def test_it_is_free_when_off(run_pytest):
    """Only the file with the options is imported, and pytest has nothing to warn of."""
    result = run_pytest(
        """
        import sys
        def test_it():
            ours = {name for name in sys.modules if name.startswith("safeinspect.")} - {"safeinspect._boot"}
            assert ours == {"safeinspect.hosts", "safeinspect.hosts.pytest_plugin"}
    """,
        "-W",
        "error",
    )
    assert result.returncode == 0, result.stdout


@pytest.mark.linux
def test_static_values_cost_no_fork_and_the_run_leaves_nothing(run_python, write):
    """Plain data is reported by pytest's own process, and the patches end with the run."""
    write("def test_it(data={'a': [1, 'b']}):\n    assert data == {'a': [2]}, 'no'", "test_sample.py")
    result = run_python(f"""
        import pytest, safeinspect
        from _pytest._io.saferepr import SafeRepr
        {COUNTING}
        before = SafeRepr.repr
        code = pytest.main(["--safeinspect", "--showlocals", "test_sample.py"])
        print(int(code), Counts.forks, SafeRepr.repr is before, safeinspect.is_installed())
    """)
    assert result.stdout.splitlines()[-1] == "1 0 True False"
