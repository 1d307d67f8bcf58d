"""Asking an interpreter about itself."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from safeinspect.cli.doctor.findings import UnusableError

_ANSWER_MARK = "interpreter:"
# Old Pythons have to get as far as saying that they are old.
_QUESTION = f"""
import sys
sys.path[:] = filter(None, sys.path)
import json, platform
origins = dict()
if sys.version_info >= (3, 9):
    from importlib.util import find_spec
    origins = dict((spec.name, spec.origin) for spec in map(find_spec, ["debugpy", "pydevd"]) if spec and spec.origin)
print("\\n{_ANSWER_MARK}" + json.dumps([platform.python_implementation(), sys.version_info[:3], origins]))
"""
_NAME_ONE = "Give --python the project's interpreter, such as .venv/bin/python."
_PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Interpreter:
    path: str
    version: str
    debugger_modules: dict[str, Path]  # "debugpy" and "pydevd", where they can be imported.


def examine(python: str) -> Interpreter:
    found = shutil.which(python)
    if found is None:
        raise UnusableError(f"{python} is not a program that can be run.", _NAME_ONE)
    # Following links would leave a virtual environment.
    path = os.path.abspath(found)
    implementation, numbers, origins = json.loads(_ask(path))
    version = ".".join(map(str, numbers))
    if implementation != "CPython" or numbers < [3, 9]:
        raise UnusableError(f"This is {implementation} {version}.", "Use CPython 3.9 or later.")
    return Interpreter(path, version, {name: Path(origin) for name, origin in origins.items()})


def _ask(path: str) -> str:
    command = [path, "-c", _QUESTION]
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
