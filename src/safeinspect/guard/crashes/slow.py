"""Slow once, never twice: remembering the members whose look could not be stopped, and passed its time limit.

They are kept beside the crashes, each for one program only: a class that is slow with one program's data may be quick
with another's. Keeping the record is a convenience, so a folder that cannot be read or written is no error.
"""

from __future__ import annotations

import contextlib
import functools

from safeinspect.config.program import module_file
from safeinspect.guard.crashes import files


def is_recorded(member: str) -> bool:
    """`member` is given as `module.Class.name`."""
    return member in _of_this_program()


def add(member: str) -> None:
    _of_this_program().add(member)
    with contextlib.suppress(OSError):
        files.write_slow(files.folder(), member, module_file("__main__"))


def remove(member: str) -> None:
    _of_this_program().discard(member)
    with contextlib.suppress(OSError):
        files.remove_slow(files.folder(), member, module_file("__main__"))


@functools.cache
def _of_this_program() -> set[str]:
    recorded = files.read_slow(files.folder())
    program = module_file("__main__") if recorded else ""
    return {member for member, file in recorded if file == program}
