"""The variables that an editor would give a session in this project. `safeinspect setup` protects through them."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from safeinspect.cli.setup import jsonc, python_path
from safeinspect.cli.setup.plan import UnreadableError

_PYCHARM_FILES = ("*.run.xml", ".run/*.run.xml", ".idea/runConfigurations/*.xml")
_VSCODE_PLATFORM = {"darwin": "osx", "win32": "windows"}.get(sys.platform, "linux")


class UnreadableConfigurationError(Exception):
    """An editor's file cannot be read."""


@dataclass(frozen=True)
class RunConfiguration:
    label: str
    env: dict[str, str]

    @property
    def names_bootstrap(self) -> bool:
        value = self.env.get("PYTHONPATH", "")
        return python_path.without_entry(value) != value


def read(editor: str, project: Path) -> list[RunConfiguration]:
    """Those that launch Python, with the ones that `setup` has changed first."""
    files = [".vscode/launch.json"] if editor == "vscode" else _PYCHARM_FILES
    parse = _vscode_entries if editor == "vscode" else _pycharm_entries
    found = []
    for path in (path for pattern in files for path in sorted(project.glob(pattern))):
        shown = path.relative_to(project).as_posix()
        try:
            for name, env in parse(path):
                expanded = {variable: _expand(value, project) for variable, value in env.items()}
                found.append(RunConfiguration(f'"{name}" in {shown}', expanded))
        except (OSError, ElementTree.ParseError, UnreadableError) as error:
            raise UnreadableConfigurationError(f"{shown} cannot be read: {error}") from error
    return sorted(found, key=lambda configuration: not configuration.names_bootstrap)


def _vscode_entries(path: Path) -> Iterator[tuple[str, dict[str, str]]]:
    text = path.read_text(encoding="utf-8", errors="replace")
    entries = None if jsonc.is_blank(text) else jsonc.parse(text).get("configurations")
    for entry in entries.children if entries else ():
        if entry.get_string("type") in ("debugpy", "python") and entry.get_string("request") == "launch":
            env = (entry.get(_VSCODE_PLATFORM) or entry).get("env") or entry.get("env")
            members = env.children if env else ()
            yield entry.get_string("name") or "", {m.key: m.string for m in members if m.key and m.string is not None}


def _pycharm_entries(path: Path) -> Iterator[tuple[str, dict[str, str]]]:
    for entry in ElementTree.parse(path).iter("configuration"):
        if entry.get("type") in ("PythonConfigurationType", "tests"):
            env = {variable.get("name", ""): variable.get("value", "") for variable in entry.iterfind("envs/env")}
            env.pop("", None)
            yield entry.get("name") or f"{entry.get('factoryName')} template", env


def _expand(value: str, project: Path) -> str:
    home = os.path.expanduser("~")
    macros = {
        "${workspaceFolder}": str(project),
        "${userHome}": home,
        "${pathSeparator}": os.sep,
        "${/}": os.sep,
        "$PROJECT_DIR$": str(project),
        "$USER_HOME$": home,
    }
    for macro, meaning in macros.items():
        value = value.replace(macro, meaning)
    return re.sub(r"\$\{env:([^}]*)\}", lambda variable: os.environ.get(variable[1], ""), value)
