"""Crash once, never twice: remembering the members whose evaluation ended an earlier run.

This is for the crashes that `survival.py` cannot survive. While a look is in progress a marker file names its member,
and a fault handler adds evidence to that file as the process dies. A later run finds it there: see `files.py`.
"""

from __future__ import annotations

import _thread
import os
import sys
from collections.abc import Callable
from functools import partial
from io import FileIO
from os import getpid
from os.path import dirname

from safeinspect.base.native import unpatched
from safeinspect.config.program import module_file
from safeinspect.guard.crashes import fault_handlers, files, survival

_thread_id = unpatched("_thread", "get_ident")
_STANDARD_MODULES = frozenset(getattr(sys, "stdlib_module_names", sys.builtin_module_names))
_STANDARD_FOLDERS = (dirname(os.__file__), f"{dirname(os.__file__)}{os.sep}lib-dynload")


class _Process:
    """The looks in progress in one process. They share a marker, because fault handlers are process-wide."""

    def __init__(self) -> None:
        self.pid = getpid()
        self.lock = _thread.RLock()
        self.looks: list[attempting] = []
        self.batches = 0
        self.marker: FileIO | None = None
        self.undo: list[Callable[[], object]] = []

    def update_marker(self) -> None:
        if self.marker is None:
            self.marker = files.open_marker(_folder())
            self.undo.append(partial(files.remove_marker, self.marker))
            system = survival.arm()
            (system.report_to if system else fault_handlers.report_faults)(self.marker, self.undo)
        # Of nested looks the innermost comes last, and takes the blame.
        files.write_marker(self.marker, {look.thread: look.name for look in self.looks})

    def settle(self, steps: list[Callable[[], object]]) -> None:
        """Take these steps, and whatever else is due now that a look or a batch has ended."""
        if not (self.looks or self.batches):
            steps += self.undo
            self.marker, self.undo = None, []
        elif self.marker is not None:
            steps.append(self.update_marker if self.looks else partial(files.void_marker, self.marker))
        survival.run_all(steps)


_process = _Process()
_crashes: dict[str, list[tuple[str, str]]] | None = None
_known_folder: tuple[str | None, str] | None = None


def has_crashed(member: str) -> bool:
    """Whether looking at this member ended an earlier run."""
    owner, _, name = member.rpartition(".")
    return name in crashed_members(owner)


def crashed_members(owner: str) -> list[str]:
    """The members of a class, given as `module.Class`, that have ended earlier runs."""
    return sorted(name for name, file in _by_class().get(owner, ()) if file == _home(owner or name))


def is_empty() -> bool:
    return not _by_class()


def is_standard(module: str) -> bool:
    """Whether a module belongs to the standard library. Python 3.9 has no list of those, so its file tells there."""
    top = module.partition(".")[0]
    if top in _STANDARD_MODULES or hasattr(sys, "stdlib_module_names"):
        return top in _STANDARD_MODULES
    folder = dirname(module_file(top))
    return folder in _STANDARD_FOLDERS or folder == f"{_STANDARD_FOLDERS[0]}{os.sep}{top}"


def _by_class() -> dict[str, list[tuple[str, str]]]:
    """The record is read once."""
    global _crashes
    if _crashes is None:
        crashes: dict[str, list[tuple[str, str]]] = {}
        try:
            for member, file in files.read(_folder()):
                cls, _, name = member.rpartition(".")
                crashes.setdefault(cls, []).append((name, file))
        except Exception:
            return {}
        _crashes = crashes
    return _crashes


class attempting:
    """A context in which a crash is recorded against the member. Where that cannot be arranged, it does nothing."""

    __slots__ = ("_hold", "_is_holding", "_member", "_process", "_undo", "name", "thread")
    name: tuple[str, str]
    thread: int

    def __init__(self, member: str) -> None:
        self._member = member
        self._hold, self._is_holding = survival.hold(), False
        self._process = _process
        self._undo: list[Callable[[], object]] = []

    def __enter__(self) -> None:
        try:
            process = self._process = _this_process()
            self.thread, self.name = _thread_id(), (self._member, _home(self._member))
            self._hold.__enter__()
            self._is_holding = True
            is_armed = survival.arm() is not None
            with process.lock:
                process.looks.append(self)
                process.update_marker()
                # This comes second because faulthandler sets up its own signal stack only once, and counts on it after.
                if not is_armed:
                    fault_handlers.prepare_thread(self._undo)
        except Exception:
            pass
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *exception: object) -> None:
        process = self._process
        try:
            if process.pid == getpid():  # Or the look has forked, and the marker is the parent's.
                with process.lock:
                    if self in process.looks:
                        process.looks.remove(self)
                    process.settle(self._undo)
        finally:
            if self._is_holding:
                self._is_holding = False
                self._hold.__exit__()


class batch(survival.hold):
    """A context whose looks share one marker and one arming, since both are slow. Between two it names nothing."""

    def __enter__(self) -> None:
        super().__enter__()
        self._process = _this_process()
        with self._process.lock:
            self._process.batches += 1

    def __exit__(self, *exception: object) -> None:
        if self._process.pid == getpid():
            with self._process.lock:
                self._process.batches -= 1
                self._process.settle([])
        super().__exit__()


def recorded() -> list[tuple[str, str]]:
    """Each member on record, with the file of its top-level module or script ("" if it has none)."""
    return sorted({*files.read(_folder()), *files.read_slow(_folder())})


def clear() -> None:
    """Forget every crash. Any that cannot be deleted stay on record."""
    global _crashes
    files.remove_all(_folder())
    _crashes = None


def _this_process() -> _Process:
    global _process
    if _process.pid != getpid():
        _process = _Process()
    return _process


def _folder() -> str:
    """The record's folder, worked out again only if its variable changes."""
    global _known_folder
    chosen = os.environ.get("SAFEINSPECT_CACHE_DIR")
    if _known_folder is None or _known_folder[0] != chosen:
        _known_folder = chosen, files.folder()
    return _known_folder[1]


def _home(member: str) -> str:
    """What tells one project's `__main__.Model` or `app.Model` from another's.

    A standard class is every program's, and crashes only because of what one has put in it. So its entry is that
    program's alone, and one that names the standard library's own file, or none, counts for no program.
    """
    top = member.partition(".")[0]
    return (module_file("__main__") or "-") if is_standard(top) else module_file(top)
