"""The bootstrap folder as one entry of a PYTHONPATH value.

The value lies in a file of the user's, and is edited as it is spelled there, so that their escapes survive. An escape
is therefore read as one character: the `;` that ends XML's `&amp;` is no separator on Windows, while `&#59;` is one.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import safeinspect
from safeinspect.cli.setup.plan import SetupError

PACKAGE = Path(os.path.abspath(safeinspect.__file__)).parent

# Ours is known by its ending, so that it is still found after safeinspect has moved.
_OUR_ENDING = re.compile(r"safeinspect[/\\]+bootstrap\Z")
_VARIABLE = r"\$\{[^{}]*\}"  # ${env:NAME} holds a colon.


class Spelling(NamedTuple):
    """How a kind of file writes text."""

    escape: str  # A pattern for one escaped character.
    read: Callable[[str], str]


_PLAIN = Spelling("(?!)", str)


def bootstrap_folder() -> str:
    folder = (PACKAGE / "bootstrap").as_posix()
    misread = re.search(rf"{os.pathsep}|\$\{{|\$\w+\$", folder)
    if misread:
        raise SetupError(
            f"{folder} cannot go on an editor's PYTHONPATH because of the {misread[0]!r} in it. "
            "Install safeinspect in another folder, or in the project's own environment."
        )
    return folder


def with_entry(value: str, entry: str, spelling: Spelling) -> str:
    """Put ours first, where no other sitecustomize hides it. An empty entry would mean the working folder."""
    rest = without_entry(value, spelling)
    return entry + os.pathsep + rest if rest else entry


def without_entry(value: str, spelling: Spelling = _PLAIN) -> str:
    kept = [pair for pair in _entries(value, spelling) if not _OUR_ENDING.search(spelling.read(pair[1]))]
    return "".join(map("".join, kept)).removeprefix(kept[0][0]) if kept else ""


def our_entries(value: str) -> tuple[str, ...]:
    return tuple(entry for _, entry in _entries(value, _PLAIN) if _OUR_ENDING.search(entry))


def _entries(value: str, spelling: Spelling) -> Iterator[tuple[str, str]]:
    """Each entry as it is spelled, after the separator that comes before it."""
    separator, start = "", 0
    for found in re.finditer(f"{_VARIABLE}|{spelling.escape}|{os.pathsep}", value):
        if spelling.read(found[0]) == os.pathsep:
            yield separator, value[start : found.start()]
            separator, start = found[0], found.end()
    yield separator, value[start:]
