"""Put safeinspect on the PYTHONPATH of the Python entries in .vscode/launch.json."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from safeinspect.cli.setup import jsonc, jsonc_edit, python_path
from safeinspect.cli.setup.jsonc import Node
from safeinspect.cli.setup.plan import Plan, UnreadableError, line_end

_LAUNCH_FILE = Path(".vscode", "launch.json")
_HEADER = "// Created by safeinspect setup.\n"
_EMPTY_FILE = _HEADER + '{\n    "version": "0.2.0",\n    "configurations": [\n    ]\n}\n'
_THIS_PLATFORM = {"darwin": "osx", "win32": "windows"}.get(sys.platform, "linux")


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
    text = result.edit(project / _LAUNCH_FILE, lambda text: add(text, folder))
    for entry in _python_entries(jsonc.parse(text or "{}"), "attach"):
        result.notes.append(
            f'"{entry.get_string("name")}" attaches, so it cannot protect its program. '
            f"Start that program with PYTHONPATH={folder}"
        )
    return result


def plan_removal(project: Path) -> Plan:
    result = Plan()
    result.edit(project / _LAUNCH_FILE, remove)
    return result


def add(text: str | None, folder: str) -> str:
    if text is not None and not jsonc.is_blank(text) and _names_another_copy(text, folder):
        text = remove(text)
    if text is None:
        text = _EMPTY_FILE
    elif jsonc.is_blank(text):
        text += ("\n" + _EMPTY_FILE).replace("\n", line_end(text))
    return _repeat(lambda text: _next_addition(text, folder), text)


def remove(text: str | None) -> str | None:
    if text is None or jsonc.is_blank(text):
        return text
    text = _repeat(_next_removal, text)
    newline = line_end(text)
    empty_file = _EMPTY_FILE.replace("\n", newline)
    if text == empty_file:
        return None
    return text.removesuffix(newline + empty_file).replace(_HEADER.replace("\n", newline), "")


def _repeat(next_edit: Callable[[str], str | None], text: str) -> str:
    """Make one edit at a time, each on a fresh parse: offsets stay true, and a broken result is never returned."""
    while (edited := next_edit(text)) is not None:
        text = edited
    return text


def _next_addition(text: str, folder: str) -> str | None:
    root = _require(text, jsonc.parse(text), "{")
    configurations = root.get("configurations")
    if configurations is None:
        return jsonc_edit.append(text, root, "configurations", [])
    _require(text, configurations, "[")
    entries = _python_entries(root, "launch")
    if all(map(_is_for_tests, entries)):
        return jsonc_edit.append(text, configurations, None, launch_entry(folder))
    if not any(map(_is_for_tests, entries)):
        return jsonc_edit.append(text, configurations, None, pytest_entry(folder))
    for entry in entries:
        # A platform's own env takes the place of the entry's.
        platform = entry.get(_THIS_PLATFORM)
        edited = _protect(text, platform if platform and platform.get("env") else entry, folder)
        if edited != text:
            return edited
    return None


def _protect(text: str, owner: Node, folder: str) -> str:
    env = owner.get("env")
    if env is None:
        return jsonc_edit.append(text, owner, "env", {"PYTHONPATH": folder})
    path = _path_in(_require(text, env, "{"))
    if path is None:
        return jsonc_edit.append(text, env, "PYTHONPATH", folder)
    if path.string is None:
        raise UnreadableError.at(text, path.start, "PYTHONPATH should be a string")
    if python_path.without_entry(path.string) != path.string:
        return text
    entry = json.dumps(folder, ensure_ascii=False)[1:-1]
    return _rewrite(text, path, lambda source: python_path.with_entry(source, entry))


def _next_removal(text: str) -> str | None:
    root = jsonc.parse(text)
    nodes = list(_descendants(root))
    for parent, node in nodes:
        if jsonc_edit.is_as_added(text, node):
            return jsonc_edit.delete(text, parent, node)
    for entry, env, path in _paths(root):
        added = any(jsonc_edit.is_marked(text, node) for node in (entry, env, path))
        if added and not python_path.without_entry(path.string or ""):
            return jsonc_edit.delete(text, env, path)
        if (edited := _rewrite(text, path, python_path.without_entry)) != text:
            return edited
    # What is still marked holds the user's work, and is theirs now.
    return next((jsonc_edit.unmark(text, node) for _, node in nodes if jsonc_edit.is_marked(text, node)), None)


def _rewrite(text: str, string: Node, change: Callable[[str], str]) -> str:
    """Change a string as it is spelled in the file, so that the user's escapes stay."""
    start, end = string.value_start + 1, string.end - 1
    return text[:start] + change(text[start:end]) + text[end:]


def _names_another_copy(text: str, folder: str) -> bool:
    values = [path.string or "" for _, _, path in _paths(jsonc.parse(text))]
    return any(
        python_path.without_entry(value) != value and f"{folder}{os.pathsep}" not in value + os.pathsep
        for value in values
    )


def _python_entries(root: Node, request: str) -> list[Node]:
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
    for entry in _python_entries(root, "launch"):
        for owner in (entry, entry.get(_THIS_PLATFORM)):
            if owner and (env := owner.get("env")) and (path := _path_in(env)) and path.string is not None:
                yield entry, env, path


def _path_in(env: Node) -> Node | None:
    if _THIS_PLATFORM != "windows":
        return env.get("PYTHONPATH")
    # There debugpy refuses two names that differ only in case.
    return next((child for child in reversed(env.children) if (child.key or "").upper() == "PYTHONPATH"), None)


def _descendants(parent: Node) -> Iterator[tuple[Node, Node]]:
    for child in parent.children:
        yield parent, child
        yield from _descendants(child)


def _require(text: str, node: Node, bracket: str) -> Node:
    if node.bracket != bracket:
        kind = "an object" if bracket == "{" else "an array"
        raise UnreadableError.at(text, node.start, f"{node.key or 'the top level'} should be {kind}")
    return node
