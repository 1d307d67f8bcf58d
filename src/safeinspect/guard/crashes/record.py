"""Crash once, never twice: remembering the members whose evaluation ended an earlier run."""

from __future__ import annotations

import _thread
import os
from functools import partial
from os import getpid

from safeinspect.base.native import unpatched
from safeinspect.config.program import module_file
from safeinspect.guard.crashes import fault_handlers, files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from io import FileIO

_thread_id = unpatched("_thread", "get_ident")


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
            fault_handlers.report_faults(self.marker, self.undo)
        # Of nested looks the innermost comes last, and takes the blame.
        files.write_marker(self.marker, {look.thread: look.name for look in self.looks})

    def settle(self, steps: list[Callable[[], object]]) -> None:
        """Take these steps, and whatever else is due now that a look or a batch has ended."""
        if not (self.looks or self.batches):
            steps += self.undo
            self.marker, self.undo = None, []
        elif self.marker is not None:
            steps.append(self.update_marker if self.looks else partial(files.void_marker, self.marker))
        while steps:
            try:  # noqa: SIM105 (suppress needs frames, and there may be none to spare)
                steps.pop()()
            except Exception:
                pass


_process = _Process()
_crashes: dict[str, list[tuple[str, str]]] | None = None
_known_folder: tuple[str | None, str] | None = None


def has_crashed(member: str) -> bool:
    """Whether looking at this member ended an earlier run."""
    owner, _, name = member.rpartition(".")
    return name in crashed_members(owner)


def crashed_members(owner: str) -> list[str]:
    """The members of a class, given as `module.Class`, that have ended earlier runs. The record is read once."""
    global _crashes
    try:
        crashes = _crashes
        if crashes is None:
            crashes = {}
            for member, file in files.read(_folder()):
                cls, _, name = member.rpartition(".")
                crashes.setdefault(cls, []).append((name, file))
            _crashes = crashes
        return sorted(name for name, file in crashes.get(owner, ()) if file == _home(owner or name))
    except Exception:
        return []


class attempting:
    """A context in which a crash is recorded against the member. Where that cannot be arranged, it does nothing."""

    __slots__ = ("_member", "_process", "_undo", "name", "thread")
    name: tuple[str, str]
    thread: int

    def __init__(self, member: str) -> None:
        self._member = member
        self._process = _process
        self._undo: list[Callable[[], object]] = []

    def __enter__(self) -> None:
        try:
            process = self._process = _this_process()
            self.thread, self.name = _thread_id(), (self._member, _home(self._member))
            with process.lock:
                process.looks.append(self)
                process.update_marker()
                # This comes second because faulthandler sets up its own signal stack only once, and counts on it after.
                fault_handlers.prepare_thread(self._undo)
        except Exception:
            pass
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *exception: object) -> None:
        process = self._process
        if process.pid != getpid():  # The look has forked, and the marker is the parent's.
            return
        with process.lock:
            if self in process.looks:
                process.looks.remove(self)
            process.settle(self._undo)


class batch:
    """A context whose looks share one marker, since making a file is slow. Between two it names nothing."""

    def __enter__(self) -> None:
        self._process = _this_process()
        with self._process.lock:
            self._process.batches += 1

    def __exit__(self, *exception: object) -> None:
        if self._process.pid == getpid():
            with self._process.lock:
                self._process.batches -= 1
                self._process.settle([])


def recorded() -> list[tuple[str, str]]:
    """Each member on record, with the file of its top-level module or script ("" if it has none)."""
    return sorted(files.read(_folder()))


def clear() -> int:
    """Forget every crash, and return how many members that was. Any that cannot be deleted stay on record."""
    global _crashes
    before = recorded()
    files.remove_all(_folder())
    _crashes = None
    return len(set(before) - set(recorded()))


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
    """What tells one project's `__main__.Model` or `app.Model` from another's."""
    return module_file(member.partition(".")[0])
