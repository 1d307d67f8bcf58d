"""The standard modules that we need and a debugger may not have imported, loaded without taking their names.

A program may have a `resource.py` of its own. If the standard module were in `sys.modules`, the program's import would
get that instead. And if the program's were there first, we would get the wrong one.

Ours may be a second instance of the module, so its classes must not be used to recognise the program's objects.
"""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from types import ModuleType
from typing import TYPE_CHECKING

from safeinspect.base.late_loading import standard_folders

if TYPE_CHECKING:
    import array
    import bisect
    import copy
    import mmap
    import resource
    import textwrap

__all__ = ["array", "bisect", "copy", "mmap", "resource", "textwrap"]


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(name)
    module = globals()[name] = _load(name)
    return module


def _load(name: str) -> ModuleType:
    spec, present = PathFinder.find_spec(name, standard_folders()), sys.modules.get(name)
    if spec is None or spec.loader is None or getattr(present, "__file__", None) == spec.origin:
        return import_module(name)  # It is there already, or is built in and so comes before the program's files.
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    if sys.modules.get(name) is module:  # An extension of the older kind enters itself.
        del sys.modules[name]
        sys.modules.update({name: present} if present else {})
    return module
