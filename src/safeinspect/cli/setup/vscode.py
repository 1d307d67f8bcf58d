"""Put safeinspect on the PYTHONPATH of the Python entries in .vscode/launch.json."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from safeinspect.cli.setup import jsonc, python_path
from safeinspect.cli.setup.jsonc import JsonDraft, Node
from safeinspect.cli.setup.plan import Plan, UnreadableError, line_end
from safeinspect.cli.terminal import command_line

LAUNCH_FILE = ".vscode/launch.json"
_HEADER = "// Created by safeinspect setup.\n"
_EMPTY_FILE = _HEADER + '{\n    "version": "0.2.0",\n    "configurations": [\n    ]\n}\n'
THIS_PLATFORM = {"darwin": "osx", "win32": "windows"}.get(sys.platform, "linux")
_JSON = python_path.Spelling(r"\\(?:u....|.)", jsonc.unescape)


def launch_entry(folder: str) -> dict[str, object]:
    return {
        "name": "Python: current file (safeinspect)",
        "type": "debugpy",
        "request": "launch",
        "program": "${file}",
        "console": "integratedTerminal",
        "env": {"PYTHONPATH": folder},
    }


def pytest_entry(folder: str) -> dict[str, object]:
    """The Testing view debugs with this entry, and puts its own runner in the place of the module."""
    return {
        "name": "Python: pytest (safeinspect)",
        "type": "debugpy",
        "request": "launch",
        "module": "pytest",
        "purpose": ["debug-test"],
        "console": "integratedTerminal",
        "env": {"PYTHONPATH": folder},
    }


def plan(project: Path, folder: str) -> Plan:
    result = Plan()
    text = result.edit(project / LAUNCH_FILE, lambda text: add(text, folder))
    for entry in python_entries(jsonc.parse(text or "{}"), "attach"):
        result.notes.append(
            f'"{entry.get_string("name")}" attaches, so it cannot protect its program. '
            f"Start that program with PYTHONPATH={command_line(folder)}"
        )
    return result


def plan_removal(project: Path) -> Plan:
    result = Plan()
    result.edit(project / LAUNCH_FILE, remove)
    return result


def add(text: str | None, folder: str) -> str:
    if text is not None and not jsonc.is_blank(text) and _names_another_copy(text, folder):
        text = remove(text)
    if text is None:
        text = _EMPTY_FILE
    elif jsonc.is_blank(text):
        text += ("\n" + _EMPTY_FILE).replace("\n", line_end(text))
    return _repeat(lambda draft: _add_next(draft, folder), text)


def remove(text: str | None) -> str | None:
    if text is None or jsonc.is_blank(text):
        return text
    text = _repeat(_remove_next, text)
    newline = line_end(text)
    empty_file = _EMPTY_FILE.replace("\n", newline)
    if text == empty_file:
        return None
    return text.removesuffix(newline + empty_file).replace(_HEADER.replace("\n", newline), "")


def _repeat(edit: Callable[[JsonDraft], None], text: str) -> str:
    """Edit in a few rounds, each on a fresh parse, so that a broken result is never returned."""
    while True:
        draft = JsonDraft(text)
        edit(draft)
        if not draft.is_changed:
            return text
        text = draft.result()


def _add_next(draft: JsonDraft, folder: str) -> None:
    root = _require(draft.text, draft.root, "{")
    configurations = root.get("configurations")
    if configurations is None:
        draft.append(root, "configurations", [])
        return
    _require(draft.text, configurations, "[")
    entries = python_entries(root, "launch")
    if all(map(_is_for_tests, entries)):
        draft.append(configurations, None, launch_entry(folder))
    elif not any(map(_is_for_tests, entries)):
        draft.append(configurations, None, pytest_entry(folder))
    else:
        for entry in entries:
            # A platform's own env takes the place of the entry's.
            platform = entry.get(THIS_PLATFORM)
            _protect(draft, platform if platform and platform.get("env") else entry, folder)


def _protect(draft: JsonDraft, owner: Node, folder: str) -> None:
    env = owner.get("env")
    if env is None:
        draft.append(owner, "env", {"PYTHONPATH": folder})
    elif (path := _path_in(_require(draft.text, env, "{"))) is None:
        draft.append(env, "PYTHONPATH", folder)
    elif path.string is None:
        raise UnreadableError.at(draft.text, path.start, "PYTHONPATH should be a string")
    elif not python_path.our_entries(path.string):
        entry = json.dumps(folder, ensure_ascii=False)[1:-1]
        draft.rewrite(path, lambda source: python_path.with_entry(source, entry, _JSON))


def _remove_next(draft: JsonDraft) -> None:
    _delete_untouched(draft, draft.root)
    if not draft.is_changed:
        for entry, env, path in _paths(draft.root):
            if any(map(draft.is_marked, (entry, env, path))) and not python_path.without_entry(path.string or ""):
                draft.delete(env, [path])
            else:
                draft.rewrite(path, lambda source: python_path.without_entry(source, _JSON))
    if not draft.is_changed:
        # What is still marked holds the user's work, and is theirs now.
        for node in _descendants(draft.root):
            draft.unmark(node)


def _delete_untouched(draft: JsonDraft, parent: Node) -> None:
    untouched = []
    for child in parent.children:
        if draft.is_as_added(child):
            untouched.append(child)
        else:
            _delete_untouched(draft, child)
    if untouched:
        draft.delete(parent, untouched)


def _names_another_copy(text: str, folder: str) -> bool:
    ours = (python_path.our_entries(path.string or "") for _, _, path in _paths(jsonc.parse(text)))
    return any(entries and folder not in entries for entries in ours)


def python_entries(root: Node, request: str) -> list[Node]:
    configurations = root.get("configurations")
    return [
        entry
        for entry in (configurations.children if configurations else ())
        if entry.get_string("type") in ("debugpy", "python") and entry.get_string("request") == request
    ]


def _is_for_tests(entry: Node) -> bool:
    purpose = entry.get("purpose")
    return purpose is not None and any(child.string == "debug-test" for child in purpose.children)


def _paths(root: Node) -> Iterator[tuple[Node, Node, Node]]:
    """Each PYTHONPATH string, after the entry and the env that hold it."""
    for entry in python_entries(root, "launch"):
        for owner in (entry, entry.get(THIS_PLATFORM)):
            if owner and (env := owner.get("env")) and (path := _path_in(env)) and path.string is not None:
                yield entry, env, path


def _path_in(env: Node) -> Node | None:
    if THIS_PLATFORM != "windows":
        return env.get("PYTHONPATH")
    # There debugpy refuses two names that differ only in case.
    return next((child for child in reversed(env.children) if (child.key or "").upper() == "PYTHONPATH"), None)


def _descendants(parent: Node) -> Iterator[Node]:
    for child in parent.children:
        yield child
        yield from _descendants(child)


def _require(text: str, node: Node, bracket: str) -> Node:
    if node.bracket != bracket:
        kind = "an object" if bracket == "{" else "an array"
        raise UnreadableError.at(text, node.start, f"{node.key or 'the top level'} should be {kind}")
    return node
