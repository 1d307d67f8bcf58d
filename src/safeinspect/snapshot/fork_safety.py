"""Applying what `libraries.forking` knows, in the program and in a copy."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import os
import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

from safeinspect import static
from safeinspect.base.causes import Reason
from safeinspect.guard import runner
from safeinspect.jobs.records import Member, Purpose
from safeinspect.libraries import forking
from safeinspect.static.blame import Site

_OPENMP_RUNTIME = re.compile(forking.OPENMP_RUNTIMES)

_wanted: set[str] = set()


def note_imports(modules: Sequence[str]) -> None:
    """A copy has had to import these."""
    _wanted.update(module for module in modules if module.startswith(forking.FORMATTING_MODULES))


def repeat_imports() -> None:
    """Import in the program, once, what each new copy would import to make a library's text."""
    while _wanted:
        with contextlib.suppress(Exception):
            runner.run(partial(importlib.import_module, _wanted.pop()), "an import", seconds=1)


def is_bound_to_the_process(value: object) -> bool:
    """Asked in the copy, where asking a broken tensor for its device costs nothing."""
    if static.is_a(value, type):
        return False
    if any(_package(static.module_of(base)) in forking.BOUND_TO_THE_PROCESS for base in static.mro_of(type(value))):
        return True
    tensor = next((cls for cls in map(static.find_loaded, forking.TENSOR_CLASSES) if cls is not static.ABSENT), None)
    if tensor is None or not static.is_a(value, tensor):
        return False
    try:
        return tensor.device.__get__(value).type not in forking.HOST_DEVICES
    except Exception:
        return False


def objection_to(member: Member) -> Reason | None:
    return forking.REFUSED_MEMBERS.get((_package(member.module), member.name.lower()))


def may_work_in_the_process(member: Member, trace: Sequence[Site]) -> bool:
    """Whether a copy that waits for ever is waiting for one of these libraries' pools, on behalf of its own value."""
    if _package(member.module) in forking.WITH_THREAD_POOLS:
        return True
    folders = trace[-1].path.split(os.sep) if trace else ()
    return member.purpose is Purpose.TEXT and not forking.WITH_THREAD_POOLS.isdisjoint(folders)


def _package(module: str) -> str:
    return module.partition(".")[0]


def run_openmp_serially(memory_map: bytes) -> None:
    """A parallel region would wait for the threads that the program started."""
    ends = (memory_map.find(b"\n", found.start()) for found in _OPENMP_RUNTIME.finditer(memory_map))
    lines = (memory_map[memory_map.rfind(b"\n", 0, end) + 1 : end] for end in ends)
    for path in {line.split(None, 5)[-1] for line in lines}:
        with contextlib.suppress(OSError, AttributeError):
            ctypes.PyDLL(os.fsdecode(path), os.RTLD_NOLOAD).omp_set_max_active_levels(0)


def set_tripwires(trip: Callable[[], NoReturn]) -> None:
    """Call `trip` when other code reaches a value that is bound to the process."""

    def wire(owner: Any, name: str) -> None:
        original = vars(owner)[name]

        def checked(value: object, *arguments: Any, **keywords: Any) -> Any:
            return trip() if is_bound_to_the_process(value) else original(value, *arguments, **keywords)

        with contextlib.suppress(TypeError, AttributeError):
            setattr(owner, name, checked)

    for path in forking.DEVICE_READERS:
        owner_path, name = re.split(r"[:.](?=\w+$)", path)
        owner = static.find_loaded(owner_path)
        if name in getattr(owner, "__dict__", ()):
            wire(owner, name)
    for module in forking.DEVICE_MODULES:
        if module in sys.modules and vars(sys.modules[module]).get("_initialized"):
            vars(sys.modules[module])["_lazy_init"] = trip
