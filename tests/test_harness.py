"""The harness keeps its promises: it catches orphans and skips, and deselects by marker."""

import sys

import pytest

from harness import ROOT, run


@pytest.fixture
def inner_pytest(write, tmp_path):
    """Run one file of tests under the project's configuration."""

    def inner_pytest(source, *arguments):
        plugins = ("-p", "harness.selection", "-p", "harness.isolation", "-p", "no:cacheprovider")
        command = (sys.executable, "-m", "pytest", "-c", ROOT / "pyproject.toml", "--rootdir", tmp_path, *plugins)
        tests = (write(source, "test_inner.py"), "--basetemp", tmp_path / "temp", "--confcutdir", tmp_path)
        return run(*command, *tests, *arguments, env={"PYTHONPATH": ROOT / "tests", "SAFEINSPECT_MODE": "static"})

    return inner_pytest


@pytest.mark.linux
def test_orphans_fail_the_test(inner_pytest):
    """A grandchild that has left its session is still found, and ended."""
    result = inner_pytest("""
        import subprocess
        def test_leak():
            subprocess.run("sleep 600 >/dev/null 2>&1 &", shell=True, start_new_session=True)
    """)
    assert result.returncode == 1
    assert "processes were left running" in result.stdout


@pytest.mark.falls_back  # The inner test's report is in this one's output.
def test_a_request_that_was_left_to_the_debugger_fails_the_test(inner_pytest):
    source = """
        import sys, pytest
        from harness import run
        LINE = "safeinspect: a request was answered without protection, except from endless recursion (KeyError)"
        def test_by_accident():
            run(sys.executable, "-c", f"print({LINE!r})")
        @pytest.mark.falls_back
        def test_on_purpose():
            test_by_accident()
    """
    result = inner_pytest(source)
    assert "2 passed, 1 error" in result.stdout
    assert "ERROR at teardown of test_by_accident" in result.stdout


def test_selection_and_isolation(inner_pytest):
    """Markers deselect, a skip fails, and no setting is inherited."""
    source = """
        import os, pytest
        def test_clean():
            assert [name for name in os.environ if name.startswith("SAFEINSPECT")] == ["SAFEINSPECT_CACHE_DIR"]
        def test_skip():
            pytest.skip()
        @pytest.mark.heavy
        def test_heavy(): ...
        @pytest.mark.libraries
        def test_library(): ...
        @pytest.mark.python(before=(3, 9))
        def test_ancient(): ...
    """
    assert "1 failed, 1 passed, 3 deselected" in inner_pytest(source, "--suite", "matrix").stdout
