"""Where the debugged program's own files are, as opposed to those of the tool that runs it."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from os import getcwd
from os.path import abspath, basename, dirname, isabs, isfile, join, normcase, normpath
from types import FrameType, ModuleType

from safeinspect.libraries import launchers

_module_namespace = vars(ModuleType)["__dict__"].__get__


def module_file(name: str) -> str:
    """The absolute path of a loaded module, or "" if it has none. A lazy module is not woken."""
    module = sys.modules.get(name)
    path = _module_namespace(module).get("__file__") if issubclass(type(module), ModuleType) else None
    return _locate(path) if type(path) is str else ""


def project_folders() -> Iterator[str]:
    """Folders that may lie inside the user's project, likeliest first."""
    script = module_file("__main__")
    if _is_users_file(script):
        yield dirname(script)
    try:
        working_directory = getcwd()
    except OSError:
        pass
    else:
        yield working_directory
    # A test that has moved to a temporary folder is still on the stack.
    for path in reversed(_files_on_stack()):
        if _is_users_file(path):
            yield dirname(path)
            break


def _locate(path: str) -> str:
    if isabs(path):
        return path
    if not path or path.startswith("<"):
        return ""
    # Debuggers leave a script's path as it was typed, and the program may have changed directory since.
    # They do put the script's folder on sys.path.
    typed = normpath(path)
    tail = os.sep + typed.rpartition(os.pardir + os.sep)[2]
    for folder in sys.path:
        if type(folder) is str and isabs(folder):
            candidate = join(folder, basename(typed))
            if candidate.endswith(tail) and isfile(candidate):
                return candidate
    # The shell's PWD does not follow os.chdir.
    for folder in (os.curdir, os.environ.get("PWD", os.curdir)):
        if isfile(join(folder, typed)):
            return abspath(join(folder, typed))
    return ""


def _files_on_stack() -> list[str]:
    paths = []
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        paths.append(frame.f_code.co_filename)
        frame = frame.f_back
    return paths


def _is_users_file(path: str) -> bool:
    if not isabs(path):
        return False
    path = normcase(normpath(path))
    if any(part in launchers.FOLDERS or part.startswith(launchers.NAME_PREFIXES) for part in path.split(os.sep)):
        return False
    for name, file in launchers.FOLDERS_WITH_FILES.items():
        above, folder, _ = path.rpartition(os.sep + name + os.sep)
        if folder and isfile(above + folder + file):
            return False
    installed = (
        dirname(os.__file__),
        dirname(dirname(__file__)),
        join(sys.prefix, "Scripts" if os.name == "nt" else "bin"),
    )
    return not path.startswith(tuple(normcase(folder) + os.sep for folder in installed))
