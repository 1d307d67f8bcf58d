"""The variables that an editor would give a session in this project. `safeinspect setup` protects through them."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Iterator
from pathlib import Path

from safeinspect.cli.clients import Kind
from safeinspect.cli.setup import jsonc, plan, pycharm, python_path, vscode
from safeinspect.cli.setup.plan import UnreadableError
from safeinspect.cli.setup.run_xml import Element, debug_servers, python_configurations


class UnreadableConfigurationError(Exception):
    """An editor's file cannot be read."""


@dataclasses.dataclass(frozen=True)
class RunConfiguration:
    name: str
    env: dict[str, str]
    python: str | None = None  # If it names one, in place of the project's.
    attaches_to: Kind | None = None  # The debugger that a program started elsewhere has to import.
    file: str = ""

    @property
    def label(self) -> str:
        return f'"{self.name}" in {self.file}'

    @property
    def is_private(self) -> bool:
        """Whether it is in a file that `setup` does not write."""
        return self.file == pycharm.PRIVATE_FILE

    @property
    def bootstrap_folders(self) -> tuple[str, ...]:
        return python_path.our_entries(self.env.get("PYTHONPATH", ""))


def read(editor: str, project: Path) -> list[RunConfiguration]:
    """Those that debug Python, with the ones that `setup` has changed first."""
    files = [vscode.LAUNCH_FILE] if editor == "vscode" else [*pycharm.SHARED_FILES, pycharm.PRIVATE_FILE]
    parse = _vscode_entries if editor == "vscode" else _pycharm_entries
    found = []
    for path in (path for pattern in files for path in sorted(project.glob(pattern))):
        shown = path.relative_to(project).as_posix()
        try:
            for entry in parse(plan.read(path) or ""):
                env = {variable: _expand(value, project) for variable, value in entry.env.items()}
                python = _expand(entry.python or "", project)
                # What is left is one of the editor's own commands, which gives the project's interpreter.
                chosen = python if python and "${" not in python else None
                found.append(dataclasses.replace(entry, env=env, python=chosen, file=shown))
        except (OSError, UnreadableError) as error:
            raise UnreadableConfigurationError(f"{shown} cannot be read: {error}") from error
    return sorted(found, key=lambda configuration: not configuration.bootstrap_folders)


def _vscode_entries(text: str) -> Iterator[RunConfiguration]:
    root = jsonc.parse("{}" if jsonc.is_blank(text) else text)
    for entry in vscode.python_entries(root, "launch"):
        platform = entry.get(vscode.THIS_PLATFORM) or entry
        env = platform.get("env") or entry.get("env")
        variables = {m.key: m.string for m in (env.children if env else ()) if m.key and m.string is not None}
        python = platform.get_string("python") or entry.get_string("python")
        yield RunConfiguration(entry.get_string("name") or "", variables, python)
    for entry in vscode.python_entries(root, "attach"):
        yield RunConfiguration(entry.get_string("name") or "", {}, attaches_to="debugpy")


def _pycharm_entries(text: str) -> Iterator[RunConfiguration]:
    for server in debug_servers(text):
        yield RunConfiguration(server.attributes.get("name", ""), {}, attaches_to="pycharm")
    for entry in python_configurations(text):
        if not entry.children:
            continue  # Only a reference to a configuration that is defined elsewhere.
        name = entry.attributes.get("name") or f"{entry.attributes.get('factoryName')} template"
        envs = entry.child("envs")
        options = _values(entry.children)
        python = options.get("SDK_HOME") if options.get("IS_MODULE_SDK") == "false" else None
        yield RunConfiguration(name, _values(envs.children if envs else []), python)


def _values(elements: list[Element]) -> dict[str, str]:
    return {name: each.attributes.get("value", "") for each in elements if (name := each.attributes.get("name"))}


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
    # In one pass, so that nothing in a folder's name or a variable's value is taken for a macro.
    pattern = "|".join([r"\$\{env:([^}]*)\}", *map(re.escape, macros)])
    return re.sub(pattern, lambda found: macros.get(found[0]) or os.environ.get(found[1], ""), value)
