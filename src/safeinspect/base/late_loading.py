"""Importing our modules beside a program, perhaps in the middle of it, as at a terminal debugger's first stop.

By then a test may have mocked the clock, and a module that bound the mock would go on calling it. The program's folder
may hold a `struct.py`, which must neither run nor be displaced. And it may have stopped deep in a recursion. So for
the time of the import, the standard library is made to look as it did when the interpreter started.

This module itself imports only what is built in.
"""

import _thread
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    T = TypeVar("T")

_LEVELS_FOR_IMPORTS = 250
_find_on_path = sys.modules["_frozen_importlib_external"].PathFinder.find_spec


def standard_folders() -> "list[str]":
    library = getattr(sys.modules["os"], "__file__", "")[: -len("/os.py")]
    extensions = (each for each in sys.path if type(each) is str and each.endswith(("lib-dynload", "DLLs")))
    return [library, *extensions] if library else []


class _StandardFinder:
    """Finds a standard module for one thread, where the program's path would give another of the same name."""

    def __init__(self) -> None:
        self._thread = _thread.get_ident()
        self._folders = standard_folders()
        self.shadowed: list[str] = []

    def find_spec(self, name: str, path: object = None, target: object = None) -> "Any":
        if path is not None or name in sys.builtin_module_names or _thread.get_ident() != self._thread:
            return None
        standard, usual = _find_on_path(name, self._folders), _find_on_path(name)
        if standard is None or usual is None:
            return None
        # `typing` is the one module of ours that a debugger may never import by itself.
        if usual.origin == standard.origin and not (name == "typing" and _is_beside_the_script(name, standard.origin)):
            return None
        self.shadowed.append(name)
        return standard


def _is_beside_the_script(name: str, standard_file: str) -> bool:
    """A debugger loads us before it puts the folder of the script, or the working directory, on the path.

    The import system is not asked, since it would remember for good that such a folder does not exist yet.
    """
    paths = sys.modules["os"].path
    scripts = (each for each in getattr(sys, "argv", ()) if type(each) is str and each.endswith(".py"))
    stems = (paths.join(folder, name) for folder in (*map(paths.dirname, scripts), ""))
    files = filter(paths.isfile, (stem + ending for stem in stems for ending in (".py", "/__init__.py")))
    return any(not paths.samefile(file, standard_file) for file in files)


def run(load: "Callable[[], T]", at_start: "dict[str, dict[str, Any]]") -> "T":
    """`at_start` has what some standard modules held when the interpreter started, by their names."""
    replaced = [
        (namespace, name, namespace[name], original)
        for module, originals in at_start.items()
        for namespace in [getattr(sys.modules.get(module), "__dict__", {})]
        for name, original in originals.items()
        if callable(original) and namespace.get(name, original) is not original
    ]
    finder, finders, more_levels = _StandardFinder(), sys.meta_path, _levels_lacking()
    try:
        if more_levels:
            sys.setrecursionlimit(sys.getrecursionlimit() + more_levels)
        sys.meta_path = [finder, *finders]  # Another thread may be walking the old list.
        for namespace, name, _, original in replaced:
            namespace[name] = original
        return load()
    finally:
        for namespace, name, replacement, original in replaced:
            if namespace.get(name) is original:
                namespace[name] = replacement
        finders[:] = [each for each in sys.meta_path if each is not finder]
        sys.meta_path = finders
        for name in finder.shadowed:
            sys.modules.pop(name, None)
        if more_levels:
            sys.setrecursionlimit(sys.getrecursionlimit() - more_levels)


def _levels_lacking() -> int:
    frame: Any = sys._getframe()
    depth = 0
    while frame is not None:
        frame, depth = frame.f_back, depth + 1
    return max(depth + _LEVELS_FOR_IMPORTS - sys.getrecursionlimit(), 0)
