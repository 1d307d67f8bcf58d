import os
import subprocess
import sys
import venv

import pytest

from safeinspect.cli.setup import sitecustomize

HOME = '/Zoë\'s "new" disk\\lib'


@pytest.fixture
def python(tmp_path, monkeypatch):
    """An interpreter with nothing installed, whose site-packages comes before a distribution's sitecustomize."""
    venv.create(tmp_path / "env", symlinks=os.name != "nt")
    monkeypatch.setenv("PYTHONPATH", str(next(tmp_path.rglob("site-packages"))))
    (next(tmp_path.rglob("site-packages")) / "sitecustomize.py").write_text("print('mine')")
    return tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin") / "python"


def test_interpreter_with_nothing_installed(run_setup, python, tmp_path):
    """The interpreter calls install() after its own sitecustomize, with its path as it was, until --remove."""

    def run(code):
        return subprocess.check_output([python, "-c", f"import sys; print({code})"], text=True, cwd=tmp_path)

    path = run("sys.path")
    assert "+        safeinspect.install()" in run_setup("sitecustomize", "--python", python, "--dry-run").out
    assert run_setup("sitecustomize", "--python", python).out.startswith("Updated ")
    assert run("sys.modules['safeinspect'].is_installed()") == "mine\nTrue\n"
    assert run("sys.path") == path
    assert run_setup("sitecustomize", "--python", python).out == "Nothing to change.\n"
    run_setup("sitecustomize", "--python", python, "--remove")
    assert run("'safeinspect' in sys.modules") == "mine\nFalse\n"


def test_sitecustomize_that_would_never_run(run_setup, python, tmp_path, monkeypatch):
    """Another sitecustomize earlier on the path is named, with the ways round it."""
    (tmp_path / "sitecustomize.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    outcome = run_setup("sitecustomize", "--python", python)
    assert outcome.status == 1
    assert f"runs {tmp_path / 'sitecustomize.py'} at start-up" in outcome.err
    assert "first on PYTHONPATH" in outcome.err


def test_missing_interpreter(run_setup, tmp_path):
    """A wrong --python is named."""
    assert f"{tmp_path / 'nope'} is not a program" in run_setup("sitecustomize", "--python", tmp_path / "nope").err


def test_tool_environment(run_setup, tmp_path, monkeypatch):
    """Under pipx or uv tool, protecting the tool's own interpreter would protect nothing."""
    (tmp_path / "uv-receipt.toml").touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert "Name the project's interpreter with --python" in run_setup("sitecustomize").err


@pytest.mark.parametrize("before", [None, "", "a = 1", "\ufeffa = 1\r\n", "# coding: latin-1\nif 1:\n    pass\n"])
def test_round_trip(before):
    """The block holds the path as text, replaces an older block, and leaves no trace."""
    after = sitecustomize.with_block(before, HOME)
    module = compile(after.encode(), "sitecustomize.py", "exec")
    assert any(HOME in getattr(constant, "co_consts", ()) for constant in module.co_consts)
    assert sitecustomize.with_block(sitecustomize.with_block(before, "/old"), HOME) == after
    assert sitecustomize.without_block(after) == before


def test_lines_added_later_stay_apart():
    """Code on both sides of the block is not joined when the block goes."""
    assert sitecustomize.without_block(sitecustomize.with_block("a = 1", HOME) + "b = 2\n") == "a = 1\nb = 2\n"


@pytest.mark.parametrize("text", ["a = 1\ndef (:\n", "a = 1\n# begin safeinspect\nb = 2\n"])
def test_bad_file(run_setup, python, tmp_path, text):
    """A file that Python cannot run, or that holds half a block, is left alone and the line is named."""
    path = next(tmp_path.rglob("sitecustomize.py"))
    path.write_text(text)
    assert "sitecustomize.py, line 2: " in run_setup("sitecustomize", "--python", python).err
    assert path.read_text() == text
