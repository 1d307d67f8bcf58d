"""Built-in rules for libraries that do not work, or work differently, after a fork."""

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
from safeinspect.guard import runner as guard
from safeinspect.jobs.records import TEXT, Member
from safeinspect.static.blame import Site

# Their values live on a device, or behind threads that a copy does not have.
_BOUND_TO_THE_PROCESS = frozenset({"jax", "jaxlib", "cupy", "tensorflow", "mlx"})
# Most of what they do works in a copy. The rest waits for a thread pool.
_WITH_THREAD_POOLS = _BOUND_TO_THE_PROCESS | {"polars", "pyarrow", "duckdb", "_duckdb", "PySide6", "PyQt5", "PyQt6"}
_OPENMP_RUNTIME = re.compile(rb"/lib(?:gomp|omp|iomp5)[-.]")
_TORCH_DEVICES = ("torch.cuda", "torch.xpu")
# Imported on first use, and known to do nothing but define things. Any other import stays in the copy.
_FORMATTING_MODULES = ("pandas.io.formats.", "numpy._core.arrayprint", "numpy.core.arrayprint")

_wanted: set[str] = set()


def note_imports(modules: Sequence[str]) -> None:
    """A copy has had to import these."""
    _wanted.update(module for module in modules if module.startswith(_FORMATTING_MODULES))


def repeat_imports() -> None:
    """Import in the program, once, what each new copy would import to make a library's text."""
    while _wanted:
        with contextlib.suppress(Exception):
            guard.run(partial(importlib.import_module, _wanted.pop()), "an import", seconds=1)


def is_bound_to_the_process(value: object) -> bool:
    """Asked in the copy, where asking a broken tensor for its device costs nothing."""
    if static.is_a(value, type):
        return False
    if any(_package(static.module_of(base)) in _BOUND_TO_THE_PROCESS for base in static.mro_of(type(value))):
        return True
    native = sys.modules.get("torch._C")
    tensor = getattr(native, "TensorBase", None) or getattr(native, "_TensorBase", None)
    if tensor is None or not static.is_a(value, tensor):
        return False
    try:
        return tensor.device.__get__(value).type not in ("cpu", "meta")
    except Exception:
        return False


def is_known_to_use_a_socket(member: Member) -> bool:
    """ZeroMQ notices the fork before it makes a system call, and then retries for ever."""
    return _package(member.module) == "zmq" and member.name.lower() == "events"


def may_work_in_the_process(member: Member, trace: Sequence[Site]) -> bool:
    """Whether a copy that waits for ever is waiting for one of these libraries' pools, on behalf of its own value."""
    if _package(member.module) in _WITH_THREAD_POOLS:
        return True
    folders = trace[-1].path.split(os.sep) if trace else ()
    return member.purpose == TEXT and not _WITH_THREAD_POOLS.isdisjoint(folders)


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

    tensor_text = sys.modules.get("torch._tensor_str")
    jax_array = getattr(sys.modules.get("jax._src.array"), "ArrayImpl", None)
    for owner, names in ((tensor_text, ["_str"]), (jax_array, ["__repr__", "__str__", "__format__"])):
        for name in names:
            if name in getattr(owner, "__dict__", ()):
                wire(owner, name)
    for module in _TORCH_DEVICES:
        if module in sys.modules and vars(sys.modules[module]).get("_initialized"):
            # torch calls this before its first use of the device in a new process.
            vars(sys.modules[module])["_lazy_init"] = trip
