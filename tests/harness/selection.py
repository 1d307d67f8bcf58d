"""Which tests run here. A test that cannot run is deselected, and a skip is a failure."""

import os
import sys
from pathlib import Path

import pytest

from harness.environments import DEBUGGERS, built_for_suite

TESTS = Path(__file__).parents[1]
# A test belongs to one of these by its marker or by its folder. All other tests make up "default" and "matrix".
SPECIAL_SUITES = (
    "crashes",
    "heavy",
    "notebooks",
    "releases",
    "renames",
    "spyder",
    "torchdata",
    "vscode",
    "packaging",
    "wine",
)


def pytest_addoption(parser):
    parser.addoption(
        "--suite",
        choices=("default", "matrix", *SPECIAL_SUITES),
        default=built_for_suite(),
        help="the tests to run (default: those that this environment was built for)",
    )


def pytest_report_header(config):
    return f"suite: {config.option.suite}; debuggers: {', '.join(DEBUGGERS) or 'none'}"


def pytest_ignore_collect(collection_path, config):
    # Another suite's modules may import what is not installed here.
    if collection_path.parent == TESTS and collection_path.name in set(SPECIAL_SUITES) - {config.option.suite}:
        return True
    return None


def pytest_generate_tests(metafunc):
    if "debugger" in metafunc.fixturenames:
        # With no environments the fixture fails and says how to build them.
        metafunc.parametrize("debugger", list(DEBUGGERS) or ["missing"], indirect=True)


def pytest_collection_modifyitems(config, items):
    chosen, others = [], []
    for item in items:
        runs = _in_suite(item, config.option.suite) and _fits_machine(item) and _fits_debugger(item)
        (chosen if runs else others).append(item)
    items[:] = chosen
    config.hook.pytest_deselected(items=others)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _refuse_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_skip((yield))


def _refuse_skip(report):
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"Tests may not skip or xfail; leave them out with a marker. {report.longrepr}"
        vars(report).pop("wasxfail", None)
    return report


def _in_suite(item, suite):
    homes = {name for name in SPECIAL_SUITES if item.get_closest_marker(name) or TESTS / name in item.path.parents}
    if homes or suite in SPECIAL_SUITES:
        return suite in homes
    return suite == "default" or not item.get_closest_marker("libraries")


def _fits_machine(item):
    if item.get_closest_marker("linux") and sys.platform != "linux":
        return False
    if item.get_closest_marker("posix") and os.name != "posix":
        return False
    return all(_is_python(*mark.args, **mark.kwargs) for mark in item.iter_markers("python"))


def _is_python(since=(3,), before=(4,)):
    return since <= sys.version_info[:2] < before


def _fits_debugger(item):
    name = item.callspec.params.get("debugger") if hasattr(item, "callspec") else None
    for mark in item.iter_markers("debuggers"):
        unknown = set(mark.args) - {"debugpy", "imitation", "pydevd", "pycharm", "pycharm223"}
        if unknown:
            raise pytest.UsageError(f"{item.nodeid}: there is no debugger named {unknown.pop()!r}")
        if name in DEBUGGERS and not {name, DEBUGGERS[name].kind} & set(mark.args):
            return False
    return True
