"""The bootstrap folder as one entry of a PYTHONPATH value."""

from __future__ import annotations

import os
import re
from pathlib import Path

import safeinspect
from safeinspect.cli.setup.plan import SetupError

PACKAGE = Path(os.path.abspath(safeinspect.__file__)).parent

# Ours is known by its ending, so one written by any release from any place is found.
_OUR_ENDING = re.compile(r"safeinspect(?:/|\\+)bootstrap\Z")
_VARIABLE_OR_SEPARATOR = re.compile(rf"\$\{{[^{{}}]*\}}|{os.pathsep}")  # ${env:NAME} holds a colon.


def bootstrap_folder() -> str:
    folder = (PACKAGE / "bootstrap").as_posix()
    misread = re.search(rf"{os.pathsep}|\$\{{|\$\w+\$", folder)
    if misread:
        raise SetupError(
            f"{folder} cannot go on an editor's PYTHONPATH because of the {misread[0]!r} in it. "
            "Install safeinspect in another folder, or in the project's own environment."
        )
    return folder


def with_entry(value: str, entry: str) -> str:
    """Put ours first, where no other sitecustomize hides it. An empty entry would mean the working folder."""
    rest = without_entry(value)
    return entry + os.pathsep + rest if rest else entry


def without_entry(value: str) -> str:
    return os.pathsep.join(entry for entry in _entries(value) if not _OUR_ENDING.search(entry))


def our_entries(value: str) -> tuple[str, ...]:
    return tuple(filter(_OUR_ENDING.search, _entries(value)))


def _entries(value: str) -> list[str]:
    separators = [found.start() for found in _VARIABLE_OR_SEPARATOR.finditer(value) if found[0] == os.pathsep]
    return [value[before + 1 : after] for before, after in zip([-1, *separators], [*separators, len(value)])]
