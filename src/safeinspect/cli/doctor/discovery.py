"""Finding the debuggers that an interpreter may be run under."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

from safeinspect.cli.clients import Kind
from safeinspect.cli.doctor.findings import Check
from safeinspect.cli.interpreter import Interpreter, UnusableError

_VSCODE_EXTENSION_FOLDERS = {
    "$VSCODE_EXTENSIONS": "VS Code",
    "~/.vscode/extensions": "VS Code",
    "~/.vscode-insiders/extensions": "VS Code Insiders",
    "~/.vscode-server/extensions": "VS Code Server",
    "~/.vscode-server-insiders/extensions": "VS Code Server Insiders",
    "~/.var/app/com.visualstudio.code/data/vscode/extensions": "VS Code",
    "~/.vscode-oss/extensions": "VSCodium",
    "~/.cursor/extensions": "Cursor",
    "~/.local/share/code-server/extensions": "code-server",
}
_IN_VSCODE = "ms-python.debugpy-*/bundled/libs"

# Each is a folder and a pattern below it.
_PYCHARM_HOMES = (
    ("/opt", "[Pp]y[Cc]harm*"),
    ("/usr/share", "pycharm*"),
    ("/snap", "pycharm*/current"),
    ("/Applications", "PyCharm*.app/Contents"),
    ("~", "pycharm*"),
    ("~/Applications", "PyCharm*.app/Contents"),
    ("~/.local/share/JetBrains/Toolbox/apps", "pycharm*"),
    ("~/.local/share/JetBrains/Toolbox/apps", "PyCharm*/ch-*/*"),
    ("~/.cache/JetBrains/RemoteDev/dist", "*pycharm*"),
    ("$PROGRAMFILES/JetBrains", "PyCharm*"),
    ("$LOCALAPPDATA/Programs", "PyCharm*"),
    ("$LOCALAPPDATA/JetBrains/Toolbox/apps", "PyCharm*/ch-*/*"),
)
_IN_PYCHARM = "plugins/python*/helpers"
_PYCHARM_UPLOAD = ("~", ".pycharm_helpers")  # Where it copies its debuggers for an interpreter over SSH.

_DISTRIBUTIONS = {"debugpy": "debugpy", "pydevd": "pydevd", "pycharm": "pydevd-pycharm"}


def find(interpreter: Interpreter) -> list[Check]:
    """The installed debuggers, and the newest copy that each editor bundles."""
    checks = [*_installed(interpreter), *_bundled_with_vscode(), *_bundled_with_pycharm()]
    unique: dict[str, Check] = {}
    for check in checks:
        unique.setdefault(f"{check.editor} {check.kind} {os.path.realpath(check.folder)}", check)
    return list(unique.values())


def in_folder(folder: Path) -> list[Check]:
    folder = folder.absolute()
    checks = [Check(_name(kind, folder), kind, str(folder)) for kind in _kinds_in(folder)]
    if not checks:
        raise UnusableError(
            f"There is no debugger in {folder}.", "Give --debugger the folder that holds debugpy/ or pydevd.py."
        )
    return checks


def _installed(interpreter: Interpreter) -> Iterator[Check]:
    for module, origin in interpreter.debugger_modules.items():
        folder = origin.parents[1] if module == "debugpy" else origin.parent
        kind = "debugpy" if module == "debugpy" else _pydevd_kind(folder)
        yield Check(f"{_name(kind, folder)}, installed", kind, str(folder))


def _bundled_with_vscode() -> Iterator[Check]:
    for extensions, editor in _VSCODE_EXTENSION_FOLDERS.items():
        for folder in _newest(extensions, _IN_VSCODE, "debugpy"):
            yield Check(f"{_name('debugpy', folder)}, bundled with {editor}", "debugpy", str(folder), "vscode")


def _bundled_with_pycharm() -> Iterator[Check]:
    for root, pattern in [*((root, f"{home}/{_IN_PYCHARM}") for root, home in _PYCHARM_HOMES), _PYCHARM_UPLOAD]:
        for folder in _newest(root, f"{pattern}/pydev", "pydevd.py"):
            yield Check("pydevd, bundled with PyCharm", "pycharm", str(folder), "pycharm")
        for folder in _newest(root, pattern, "debugpy"):
            yield Check("debugpy, bundled with PyCharm", "debugpy", str(folder), "pycharm")


def _newest(root: str, pattern: str, content: str) -> list[Path]:
    """The match with the highest version in its path, if any. Editors leave their old versions lying around."""
    root = os.path.expanduser(os.path.expandvars(root))
    if not os.path.isabs(root):
        return []
    matches = glob.glob(os.path.join(glob.escape(root), pattern, content))
    matches.sort(key=lambda path: [int(number) for number in re.findall(r"\d+", path)])
    return [Path(path).parent for path in matches[-1:]]


def _kinds_in(folder: Path) -> Iterator[Kind]:
    if os.path.isdir(folder / "debugpy"):
        yield "debugpy"
    if os.path.isfile(folder / "pydevd.py"):
        yield _pydevd_kind(folder)


def _pydevd_kind(folder: Path) -> Kind:
    return "pycharm" if os.path.exists(folder / "_pydevd_bundle" / "pydevd_thrift.py") else "pydevd"


def _name(kind: Kind, folder: Path) -> str:
    name = _DISTRIBUTIONS[kind]
    record = next(folder.glob(f"{name.replace('-', '_')}-*.dist-info"), None)
    return f"{name} {record.stem.partition('-')[2]}" if record else name
