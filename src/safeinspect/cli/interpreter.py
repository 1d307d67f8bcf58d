"""The interpreter that a command is about: which one it is, and what it says of itself.

safeinspect may be installed as a tool, in an environment of its own. So `doctor` and `setup` cannot go by their own
process, and put their questions to the project's interpreter in a subprocess.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

_ANSWER_MARK = "interpreter:"
# Old Pythons have to get as far as saying that they are old.
_QUESTION = f"""
import sys
sys.path[:] = filter(None, sys.path)
import json, platform, sysconfig
files = dict()
if sys.version_info >= (3, 9):
    from importlib.machinery import PathFinder
    from importlib.util import find_spec
    specs = [find_spec("debugpy"), find_spec("pydevd"), PathFinder.find_spec("sitecustomize")]
    files = dict((spec.name, spec.origin) for spec in specs if spec and spec.has_location)
facts = [platform.python_implementation(), sys.version_info[:3], sysconfig.get_path("purelib"), files]
print("\\n{_ANSWER_MARK}" + json.dumps(facts))
"""
_PATIENCE_SECONDS = 60
_PROJECT_FOLDERS = (".venv", "venv")
_PROGRAMS = ("Scripts/python.exe", "python.exe") if os.name == "nt" else ("bin/python",)
_NAME_ONE = "Give --python the project's interpreter, such as .venv/bin/python."
_ACTIVATE_ONE = "Activate the project's environment, or give --python its interpreter."


class UnusableError(Exception):
    """A command has nothing that it can work with. The text says what is wrong, and `fix` what to do."""

    def __init__(self, what: str, fix: str) -> None:
        super().__init__(what)
        self.fix = fix


@dataclass(frozen=True)
class Interpreter:
    path: str
    implementation: str
    numbers: list[int]
    site_packages: Path
    sitecustomize: Path | None  # The one that it runs today.
    debugger_modules: dict[str, Path]  # "debugpy" and "pydevd", where they can be imported.

    @property
    def version(self) -> str:
        return ".".join(map(str, self.numbers))

    def require_support(self) -> None:
        if self.implementation != "CPython" or self.numbers < [3, 9]:
            raise UnusableError(f"This is {self.implementation} {self.version}.", "Use CPython 3.9 or later.")


def has_own_environment() -> bool:
    """Whether pipx or uv installed us, so that this interpreter is no project's."""
    return any(Path(sys.prefix, receipt).exists() for receipt in ("pipx_metadata.json", "uv-receipt.toml"))


def choose(project: Path) -> tuple[str, str]:
    """The interpreter, and how it was chosen."""
    conda = os.environ.get("CONDA_PREFIX")
    if active := os.environ.get("VIRTUAL_ENV"):
        return _inside(active, "the active environment, from VIRTUAL_ENV")
    # Most shells of conda's users have `base` active, whatever the project.
    if conda and os.environ.get("CONDA_DEFAULT_ENV") != "base":
        return _inside(conda, "the active environment, from CONDA_PREFIX")
    for name in _PROJECT_FOLDERS:
        if any((project / name / mark).exists() for mark in ("pyvenv.cfg", "conda-meta")):
            return _inside(project / name, f"the project's {name}")
    if not has_own_environment():
        return sys.executable, "doctor's own, since the project has no environment and none is active"
    if conda:
        return _inside(conda, "conda's base environment, from CONDA_PREFIX")
    raise UnusableError(
        "safeinspect has an environment of its own here. No other is active, and this folder has no .venv.",
        _ACTIVATE_ONE,
    )


def _inside(environment: str | Path, origin: str) -> tuple[str, str]:
    for program in _PROGRAMS:
        if os.path.isfile(path := os.path.join(environment, program)):
            return path, origin
    raise UnusableError(f"There is no Python in {environment} ({origin}).", _ACTIVATE_ONE)


def examine(python: str) -> Interpreter:
    # Before Python 3.12, `which` adds Windows' ending only to a bare name.
    found = shutil.which(python) or shutil.which(f"{python}.exe")
    if found is None:
        raise UnusableError(f"{python} is not a program that can be run.", _NAME_ONE)
    path = os.path.abspath(found)  # Following links would leave a virtual environment.
    implementation, numbers, site_packages, files = json.loads(_ask(path))
    modules = {name: Path(file) for name, file in files.items()}
    running = modules.pop("sitecustomize", None)
    return Interpreter(path, implementation, numbers, Path(site_packages), running, modules)


def _ask(path: str) -> str:
    command = [path, "-B", "-c", _QUESTION]
    try:
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=_PATIENCE_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise UnusableError(f"{path} did not start within {_PATIENCE_SECONDS} s.", _NAME_ONE) from None
    except OSError as error:
        raise UnusableError(f"{path} cannot be run: {error.strerror}.", _NAME_ONE) from None
    for line in result.stdout.splitlines():
        if line.startswith(_ANSWER_MARK):
            return line.removeprefix(_ANSWER_MARK)
    complaint = "".join(result.stderr.strip().splitlines()[-1:]) or f"exit code {result.returncode}"
    raise UnusableError(f"{path} is not a working Python ({complaint}).", _NAME_ONE)
