"""Applying what `libraries.forking` knows, on the program's side."""

from __future__ import annotations

import _imp
import importlib
import os
from collections.abc import Sequence
from functools import partial

from safeinspect.guard import runner
from safeinspect.jobs.records import Member, Purpose
from safeinspect.libraries import forking
from safeinspect.static.blame import Site
from safeinspect.static.interruptions import Suppress

_wanted: set[str] = set()


def note_imports(modules: Sequence[str]) -> None:
    """A copy has had to import these."""
    _wanted.update(module for module in modules if module.startswith(forking.FORMATTING_MODULES))


def repeat_imports() -> None:
    """Import in the program, once, what each new copy would import to make a library's text."""
    while _wanted and not _imp.lock_held():  # a paused thread may hold it
        with Suppress(Exception):
            runner.run(partial(importlib.import_module, _wanted.pop()), "an import", seconds=1)


def may_work_in_the_process(member: Member, trace: Sequence[Site]) -> bool:
    """Whether a copy that waits for ever is waiting for one of these libraries' pools, on behalf of its own value."""
    if member.module.partition(".")[0] in forking.WITH_THREAD_POOLS:
        return True
    folders = trace[-1].path.split(os.sep) if trace else ()
    return member.purpose is Purpose.TEXT and not forking.WITH_THREAD_POOLS.isdisjoint(folders)
