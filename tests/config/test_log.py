import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from safeinspect.config import log, settings

HEAD = rf"\d{{4}}-\d\d-\d\d \d\d:\d\d:\d\d safeinspect\[{os.getpid()}\] "


@pytest.fixture(autouse=True)
def file(tmp_path, forget_settings):
    path = tmp_path / "looks.log"
    settings.configure({"log": path})
    return path


def test_appends(file):
    """Each entry has the time and the pid, with its traceback indented below."""
    file.write_text("earlier\n")
    log.record("first", ['File "app.py", line 7\n  return self.name\n', "RecursionError"])
    log.record("second")
    traceback = '    File "app.py", line 7\n      return self.name\n    RecursionError\n'
    assert re.fullmatch(f"earlier\n{HEAD}first\n{traceback}{HEAD}second\n", file.read_text())


def test_unset(file, capsys):
    """Without the setting nothing is written."""
    settings.configure({"log": ""})
    log.record("blocked")
    assert not file.exists()
    assert capsys.readouterr() == ("", "")


def test_stderr(capsys):
    """The word stderr is not a file name."""
    settings.configure({"log": "stderr"})
    log.record("blocked")
    assert re.fullmatch(f"{HEAD}blocked\n", capsys.readouterr().err)


@pytest.mark.parametrize("stream", [None, object()])
def test_unusable_stderr(monkeypatch, stream):
    """A program without a working stderr gets no exception."""
    settings.configure({"log": "stderr"})
    monkeypatch.setattr(sys, "stderr", stream)
    log.record("blocked")


def test_odd_text(file):
    """Control characters and lone surrogates are escaped, so a name cannot fake an entry."""
    log.record("é\n\x1b\ud800")
    assert file.read_text(encoding="utf-8").endswith("] é\\n\\x1b\\ud800\n")


def test_holds_no_file(file):
    """A log that is deleted between entries starts again."""
    log.record("first")
    file.unlink()
    log.record("second")
    assert re.fullmatch(f"{HEAD}second\n", file.read_text())


def test_unwritable(file, capsys):
    """The failure is reported once, and logging resumes when it can."""
    file.mkdir()
    log.record("first")
    log.record("second")
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"safeinspect: cannot write the log {file}: ")
    file.rmdir()
    log.record("third")
    assert "third" in file.read_text()


@pytest.mark.posix
def test_pipe_without_a_reader(file, run_python):
    """A named pipe does not hang the program."""
    os.mkfifo(file)
    result = run_python("from safeinspect.config import log; log.record('x')", env={"SAFEINSPECT_LOG": str(file)})
    assert "cannot write the log" in result.stderr


@pytest.mark.posix
def test_concurrent_entries(file):
    """Entries written at once stay whole."""
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: log.record(f"entry {number}", [f"line {number}"]), range(200)))
    assert len(re.findall(rf"{HEAD}entry (\d+)\n    line \1\n", file.read_text())) == 200
