"""Applying what `libraries.forking` knows, on the program's side."""

from __future__ import annotations

import _imp
import importlib
import os
import sys
from collections.abc import Iterable, Sequence
from functools import partial

from safeinspect.base.native import unpatched
from safeinspect.config.program import module_file
from safeinspect.failures import Member, Purpose
from safeinspect.guard import runner
from safeinspect.libraries import forking
from safeinspect.static.blame import Site
from safeinspect.static.interruptions import Suppress

_wanted: set[str] = set()
_thread_id = unpatched("_thread", "get_ident")


def note_imports(modules: Sequence[str]) -> None:
    """A copy has had to import these."""
    _wanted.update(module for module in modules if module.startswith(forking.FORMATTING_MODULES))


def repeat_imports() -> None:
    """Import in the program, once, what each new copy would import to make a library's text."""
    while _wanted and not _is_another_thread_importing():
        with Suppress(Exception):
            runner.run_at_full_speed(partial(importlib.import_module, _wanted.pop()), "an import")


def _is_another_thread_importing() -> bool:
    """It may be paused, and then its locks would never come free."""
    locks = filter(None, (lock() for lock in list(sys.modules["_frozen_importlib"]._module_locks.values())))
    return _imp.lock_held() or any(lock.owner not in (None, _thread_id()) for lock in locks)


def may_work_in_the_process(member: Member, trace: Sequence[Site]) -> bool:
    """Whether a copy that waits for ever is waiting for one of these libraries' pools, on behalf of its own value."""
    if member.module.partition(".")[0] in forking.WITH_THREAD_POOLS:
        return True
    return member.purpose is Purpose.TEXT and _ends_in(trace, forking.WITH_THREAD_POOLS)


def waits_for_a_device(trace: Sequence[Site]) -> bool:
    """Whether a copy that is stuck or out of time was inside a library that cannot work there."""
    return _ends_in(trace, forking.BOUND_TO_THE_PROCESS)


def _ends_in(trace: Sequence[Site], packages: Iterable[str]) -> bool:
    # The trace is faulthandler's, which names no modules and escapes whatever is not ASCII.
    files = filter(None, map(module_file, packages))
    folders = (os.path.dirname(file) + os.sep for file in files if os.path.basename(file) == "__init__.py")
    escaped = tuple(folder.encode("ascii", "backslashreplace").decode() for folder in folders)
    return bool(trace) and trace[-1].path.startswith(escaped)
