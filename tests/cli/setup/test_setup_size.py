"""Big files. Work is counted in calls and bytes, which a busy machine does not change."""

import json
import sys
import tracemalloc

import pytest

from safeinspect.cli.setup import pycharm, python_path, vscode
from safeinspect.cli.setup.plan import Change

FOLDER = python_path.bootstrap_folder()
LIMIT = 4 * 2**20


def launch_json(count, indent=4):
    envs = [{}, {"env": {}}, {"env": {"PYTHONPATH": "src"}}]
    entries = [{"name": f"n{i}", "type": "debugpy", "request": "launch", **envs[i % 3]} for i in range(count)]
    return json.dumps({"configurations": entries}, indent=indent)


def run_xml(count):
    entry = '  <configuration name="é" type="PythonConfigurationType">\n    <module name="m" />\n  </configuration>\n'
    return f"<component>\n{entry * count}</component>\n"


def calls_made(function, *arguments):
    calls = 0

    def count(frame, event, argument):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        function(*arguments)
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize(
    ("editor", "make"),
    [(vscode, launch_json), (vscode, lambda count: launch_json(count, None)), (pycharm, run_xml)],
    ids=["vscode", "vscode-one-line", "pycharm"],
)
def test_work_is_linear(editor, make):
    """Four times the entries take four times the work to add, to show and to remove."""

    def round_trip(before):
        after = editor.add(before, FOLDER)
        assert Change("file", before, after).diff().count(FOLDER) == after.count(FOLDER) > 0
        assert editor.remove(after) == before

    assert calls_made(round_trip, make(200)) < 4.4 * calls_made(round_trip, make(50))


def test_copies_of_an_added_entry_go_together():
    """Neighbours that are all removed leave no comma behind, and a comment before them stays closed."""
    before = '{"configurations": [\n  {"type": "python", "request": "launch"} // mine\n]}'
    after = vscode.add(before, FOLDER)
    added = after[after.rindex("/* added") : after.rindex("\n]")]
    assert vscode.remove(after.replace(added, ",\n  ".join([added] * 3))) == before
    assert vscode.remove(after.replace(added + "\n", ",\n  ".join([added] * 3))) == before.replace("\n]", "\n  ]")


@pytest.mark.parametrize("member", ["args", "PYTHONPATH"])
def test_memory_for_a_long_string(member):
    text = json.dumps({"configurations": [{"type": "debugpy", "request": "launch", "env": {member: "a\\" * 300_000}}]})
    tracemalloc.start()
    try:
        assert vscode.remove(vscode.add(text, FOLDER)) == text
        assert tracemalloc.get_traced_memory()[1] < 15 * len(text)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("size", "message"),
    [(LIMIT + 1, "the file is larger than the limit of 4 MB"), (LIMIT, "would grow past the limit of 4 MB")],
)
def test_file_past_the_limit(run_setup, write, tmp_path, size, message):
    """It is left alone, and so is one that --remove could not read afterwards."""
    path = write("{}".ljust(size), ".vscode/launch.json")
    outcome = run_setup("vscode", tmp_path)
    assert (outcome.status, path.stat().st_size) == (1, size)
    assert message in outcome.err


@pytest.mark.parametrize("after", ["a\nc\nd\nx\ne\nf\ng\nh\ni\nj\nk\nl\nM", "", "\n".join(map(str, range(99)))])
def test_the_diff_is_true(after):
    """Applying its hunks at the lines that they name gives the new text."""
    before = "\n".join("abcdefghijklm")
    old, new, taken = before.splitlines(), [], 0
    for line in Change("file", before, after).diff().splitlines()[2:]:
        if line.startswith("@@"):
            start = int(line[4:].partition(",")[0]) - 1
            new, taken = new + old[taken:start], start
            continue
        if line[0] in " -":
            assert old[taken] == line[1:]
            taken += 1
        if line[0] in " +":
            new.append(line[1:])
    assert new + old[taken:] == after.splitlines()
