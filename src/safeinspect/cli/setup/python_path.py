"""The bootstrap folder as one entry of a PYTHONPATH value."""

from __future__ import annotations

import os
import re
from pathlib import Path

import safeinspect
from safeinspect.cli.setup.plan import SetupError

PACKAGE = Path(os.path.abspath(safeinspect.__file__)).parent

# Ours is known by its ending, so one written by any release from any place is found. ${env:NAME} holds a colon.
_OUR_ENTRY = re.compile(
    rf"(?:^|(?<={os.pathsep}))(?:\$\{{[^}}]*\}}|(?!\$\{{)[^{os.pathsep}])*?"
    rf"safeinspect(?:/|\\+)bootstrap(?:{os.pathsep}|$)"
)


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
    rest = _OUR_ENTRY.sub("", value)
    was_last = rest != value and not value.endswith(os.pathsep) and value.endswith("bootstrap")
    return rest.removesuffix(os.pathsep) if was_last else rest
