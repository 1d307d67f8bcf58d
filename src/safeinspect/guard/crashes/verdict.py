"""Whether surviving a crash has been seen to work on this interpreter.

The mechanism rewrites a thread's registers, which a shadow stack, signed return addresses or an unusual compiler could
defeat. A program that went on after a wrong guess might give wrong results, which is worse than dying. So before the
first crash is survived, `trial.py` goes through several in a process of its own, and checks the interpreter after each.

The trial runs from inside the fault handler, when the program would otherwise be dead. So a healthy program never has
a subprocess that it did not start, and no step waits for one. The verdict is kept beside the crash record, in a file
for each interpreter and release of the system and of safeinspect. The trial itself writes that file, with a line before
each thing that it tries, so the last line says how far it got.
"""

from __future__ import annotations

import os
import sys
from binascii import crc32
from contextlib import suppress
from io import FileIO
from os import makedirs, replace, unlink, urandom
from os.path import basename, dirname, join
from typing import NamedTuple

from safeinspect.cpython import versions
from safeinspect.guard.crashes import files
from safeinspect.guard.crashes.systems.common import System

PASSED = "passed"
_SECONDS = 60
_START = "import sys; sys.path[0] = sys.argv[1]; from safeinspect.guard.crashes import trial; trial.main(sys.argv[2])"
_PACKAGE_PARENT = dirname(dirname(dirname(dirname(__file__))))


class Verdict(NamedTuple):
    reason: str | None = None  # why a crash is not to be survived, in a clause that can follow "because"

    @property
    def has_passed(self) -> bool:
        return self.reason is None


def remembered() -> Verdict | None:
    return _read(join(files.folder(), _file_name()))


def reach(system: System) -> Verdict:
    """Run the trial now, and remember its verdict if it came to one."""
    python, folder = _python(), _writable_folder()
    if python and folder:
        draft = join(folder, f"{urandom(8).hex()}.new")
        try:
            if not system.run_process([python, "-S", "-B", "-c", _START, _PACKAGE_PARENT, draft], _SECONDS):
                return Verdict(f"its trial did not end within {_SECONDS} s")
            if verdict := _read(draft):
                with suppress(OSError):
                    replace(draft, join(files.folder(), _file_name()))
                return verdict
        finally:
            with suppress(OSError):
                unlink(draft)
    # In a frozen or embedded Python, say. Our own tests then have to stand in for the trial.
    return Verdict(None if system.is_tested else "no Python could be started for its trial")


def _python() -> str:
    """In a frozen or embedded Python, `sys.executable` is some other program, and must not be started."""
    path = getattr(sys, "_base_executable", None) or sys.executable or ""
    return path if basename(path).lower().startswith("python") and not hasattr(sys, "frozen") else ""


def _writable_folder() -> str:
    for folder in (files.folder(), os.environ.get("TMPDIR"), os.environ.get("TEMP")):
        if folder and not folder.startswith("~"):
            with suppress(OSError):
                makedirs(folder, mode=0o700, exist_ok=True)
                if os.access(folder, os.W_OK):
                    return folder
    return ""


def _file_name() -> str:
    if sys.platform == "win32":
        system = sys.getwindowsversion()[:3]
    else:
        system = os.uname()[2:]
    facts = _python(), versions.BUILD, system, sys.modules["safeinspect"].__version__
    return f"{crc32(ascii(facts).encode()):08x}.verdict"


def _read(path: str) -> Verdict | None:
    try:
        with FileIO(path) as file:
            lines = file.readall().decode(errors="replace").splitlines()
    except OSError:
        return None
    if not lines:
        return None
    return Verdict(None if lines[-1] == PASSED else f"its trial failed at {lines[-1]}")
