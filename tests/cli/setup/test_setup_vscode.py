import json
import os
import stat

import pytest

from safeinspect.cli.setup import jsonc, python_path, vscode

FOLDER = python_path.bootstrap_folder()
PLATFORM = vscode.THIS_PLATFORM


@pytest.fixture
def launch(tmp_path):
    (tmp_path / ".vscode").mkdir()
    return tmp_path / ".vscode" / "launch.json"


def with_entry(**members):
    return json.dumps({"configurations": [{"type": "debugpy", "request": "launch", **members}]}, indent=2)


def python_paths(text):
    entries = jsonc.parse(text).get("configurations").children
    return [entry.get("env").get_string("PYTHONPATH") if entry.get("env") else None for entry in entries]


def test_new_project(run_setup, tmp_path):
    """A project without a launch.json gets two entries, and --remove leaves nothing behind."""
    assert run_setup("vscode", tmp_path).out.startswith("Created ")
    assert python_paths((tmp_path / ".vscode" / "launch.json").read_text()) == [FOLDER, FOLDER]
    assert run_setup("vscode", tmp_path).out == "Nothing to change.\n"
    assert run_setup("vscode", tmp_path, "--remove").status == 0
    assert list(tmp_path.iterdir()) == []
    assert run_setup("vscode", tmp_path, "--remove").out == "Nothing to remove.\n"


def test_dry_run(run_setup, tmp_path, launch):
    """--dry-run prints a diff and writes nothing."""
    launch.write_text(with_entry(env={"PYTHONPATH": "src"}))
    diff = run_setup("vscode", tmp_path, "--dry-run").out
    assert '-        "PYTHONPATH": "src"\n' in diff
    assert f'+        "PYTHONPATH": "{FOLDER}{os.pathsep}src"\n' in diff
    assert launch.read_text() == with_entry(env={"PYTHONPATH": "src"})


@pytest.mark.parametrize(
    "before",
    [
        b"",
        b"// nothing yet",
        b"{}",
        b'{"configurations": []}',
        b'\xef\xbb\xbf{\r\n\t"configurations": [ // mine\r\n\t],\r\n}',
        b'{ // caf\xe9 in Latin-1\n "configurations": [{"type": "python", "request": "launch", "env": {},},]}',
    ],
)
def test_round_trip(run_setup, tmp_path, launch, before):
    """Setup protects the file in its own line ends, and --remove gives back every byte."""
    launch.write_bytes(before)
    assert run_setup("vscode", tmp_path).status == 0
    after = launch.read_bytes()
    assert python_paths(after.decode(errors="replace")) == [FOLDER, FOLDER]
    assert after.count(b"\r\n") == (after.count(b"\n") if b"\r\n" in before else 0)
    assert run_setup("vscode", tmp_path, "--remove").status == 0
    assert launch.read_bytes() == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b'{\n"a": 1\n"b": 2}', "line 3: expected ',' or '}' but found '\"'"),
        (b'{\r\n"a": "C:\\Users"}', "line 2: a string is not closed, or has a backslash that should be doubled"),
        (b"{\n\n/* open", "line 3: a comment is not closed"),
        (b"{\n'a': 1}", "line 2: expected a name in double quotes"),
        (b"{}\n{}", "line 2: expected the end of the file"),
        (b"[]", "line 1: the top level should be an object"),
        (b'{\n"configurations": {}}', "line 2: configurations should be an array"),
        (with_entry(env=None).encode(), "line 6: env should be an object"),
        (with_entry(env={"PYTHONPATH": ["src"]}).encode(), "line 7: PYTHONPATH should be a string"),
        (b"[" * 5000, "line 1: values are nested more than 100 deep"),
        ("{}".encode("utf-16"), "line 1: this is UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_file(run_setup, tmp_path, launch, text, message):
    """A file that cannot be edited is left alone, and the error names the line."""
    launch.write_bytes(text)
    outcome = run_setup("vscode", tmp_path)
    assert outcome.status == 1
    assert f"{launch}, {message}" in outcome.err
    assert launch.read_bytes() == text


def test_missing_project(run_setup, tmp_path):
    """A mistyped folder is an error, and is not created."""
    outcome = run_setup("vscode", tmp_path / "typo")
    assert (outcome.status, list(tmp_path.iterdir())) == (1, [])
    assert "typo is not a folder" in outcome.err


@pytest.mark.posix
def test_link_and_mode_stay(run_setup, tmp_path, launch):
    """A linked launch.json is edited where it lies and keeps its permissions."""
    real = tmp_path / "real.json"
    real.write_text("{}")
    real.chmod(0o600)
    launch.symlink_to(real)
    run_setup("vscode", tmp_path)
    assert launch.is_symlink()
    assert FOLDER in real.read_text()
    assert stat.S_IMODE(real.stat().st_mode) == 0o600


def test_failed_write(run_setup, tmp_path, launch, monkeypatch):
    """When the disk fills, the old file is whole and no draft is left."""

    def fail(descriptor):
        raise OSError("No space left on device")

    launch.write_text("{}")
    monkeypatch.setattr(os, "fsync", fail)
    assert "No space left" in run_setup("vscode", tmp_path).err
    assert [path.read_text() for path in launch.parent.iterdir()] == ["{}"]


def test_attach_is_pointed_out(run_setup, tmp_path, launch):
    """An attach entry has no env, so setup says what to do in its place."""
    launch.write_text(with_entry(name="Remote", request="attach"))
    assert f'"Remote" attaches, so it cannot protect its program. Start that program with PYTHONPATH={FOLDER}' in (
        run_setup("vscode", tmp_path).out
    )
    assert python_paths(launch.read_text()) == [None, FOLDER, FOLDER]


def test_platform_env():
    """Where this platform's env takes the place of the entry's, that is the one extended."""
    text = vscode.add(with_entry(**{PLATFORM: {"env": {"A": "1"}}}), FOLDER)
    entry = jsonc.parse(text).get("configurations").children[0]
    assert entry.get(PLATFORM).get("env").get_string("PYTHONPATH") == FOLDER


@pytest.mark.parametrize("before", [None, with_entry(), with_entry(env={"PYTHONPATH": "${env:PYTHONPATH}"})])
def test_moved_install(before):
    """After safeinspect has moved, setup replaces the old folder."""
    assert vscode.add(vscode.add(before, "/old/safeinspect/bootstrap"), FOLDER) == vscode.add(before, FOLDER)


def test_our_entry_as_another_tool_spells_it():
    """Escapes in it, or in place of the separator after it, do not hide it or make it take the next entry along."""
    before = with_entry(env={"PYTHONPATH": "src"})
    respelled = before.replace("src", rf"\/old\/safeinspect\/bootstrap\u{ord(os.pathsep):04x}src")
    assert vscode.remove(respelled) == before
    assert vscode.add(respelled, FOLDER) == vscode.add(before, FOLDER)


def test_remove_keeps_later_work():
    """What the user has since put into an added entry or env survives --remove."""
    text = vscode.add(with_entry(), FOLDER)
    text = text.replace('{"PYTHONPATH"', '{"TOKEN": "1", "PYTHONPATH"', 1).replace('"module"', '"args": [], "module"')
    first, second = json.loads(vscode.remove(text))["configurations"]
    assert first["env"] == {"TOKEN": "1"}
    assert (second["args"], second["env"]) == ([], {})


def test_remove_after_formatting():
    """An addition is still known after a formatter has moved its blanks and added commas."""
    text = vscode.add(with_entry(), FOLDER).replace('{"PYTHONPATH"', '{\n"PYTHONPATH"').replace('p"}', 'p",\n}')
    assert vscode.remove(text) == with_entry()


def test_removal_keeps_a_comment_closed():
    """The line end after a comment stays when something else shares the removed member's line."""
    text = vscode.add('{"configurations": [{"type": "python",\n"request": "launch" // why\n}]}', FOLDER)
    assert python_paths(vscode.remove(text.replace('p"}\n}', 'p"}}'))) == [None]


@pytest.mark.parametrize("name", [f"a{os.pathsep}b", "${x}", "$X$"])
def test_folder_an_editor_would_misread(run_setup, tmp_path, monkeypatch, name):
    """An install folder that would be split or expanded is refused."""
    monkeypatch.setattr(python_path, "PACKAGE", tmp_path / name / "safeinspect")
    assert "cannot go on an editor's PYTHONPATH" in run_setup("vscode", tmp_path).err
