"""Which interpreter is the project's, when the user has named none."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from safeinspect.cli.doctor.findings import UnusableError
from safeinspect.cli.setup.sitecustomize import has_own_environment

_PROJECT_FOLDERS = (".venv", "venv")
_PROGRAMS = ("Scripts/python.exe", "python.exe") if os.name == "nt" else ("bin/python",)
_NAME_ONE = "Activate the project's environment, or give --python its interpreter."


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
        "safeinspect has an environment of its own here. No other is active, and this folder has no .venv.", _NAME_ONE
    )


def _inside(environment: str | Path, origin: str) -> tuple[str, str]:
    for program in _PROGRAMS:
        if os.path.isfile(path := os.path.join(environment, program)):
            return path, origin
    raise UnusableError(f"There is no Python in {environment} ({origin}).", _NAME_ONE)
