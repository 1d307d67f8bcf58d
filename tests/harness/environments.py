"""The environments that noxfile.py built beside the one in which pytest runs."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from harness import unprotected
from harness.clients import Debugger

ROOT = Path(__file__).parents[2]
PREFIX = Path(sys.prefix)
FIXED_TORCHDATA = PREFIX / "torchdata-0.6.0/lib/python3.9/site-packages"  # With the torch that it needs.


@dataclass(frozen=True)
class DebuggerEnvironment:
    """A virtual environment with one debugger, the checkout installed editable, and this environment's libraries."""

    name: str
    prefix: Path

    @property
    def kind(self):
        """One of "debugpy", "pydevd" and "pycharm". The imitation of PyCharm's fork is a debugpy."""
        return "debugpy" if self.name == "imitation" else self.name.rstrip("0123456789")

    @property
    def python(self):
        return str(self.prefix / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))

    @property
    def folder(self):
        """Its site-packages, where the debugger is."""
        return next(self.prefix.glob("Lib/site-packages" if os.name == "nt" else "lib/python*/site-packages"))

    def client(self, timeout=30, run_timeout=120):
        """A client with limits that a busy machine meets. It can debug any interpreter of this version."""
        client = Debugger(self.kind, self.folder).client(timeout, run_timeout)
        unprotected.watch(lambda: client.output)
        return client

    def refresh_start_up_files(self):
        """An editable install links to the source but copies these."""
        for name in ("safeinspect.pth", "safeinspect.start"):
            current, installed = (ROOT / "src" / name).read_bytes(), self.folder / name
            if not installed.exists() or installed.read_bytes() != current:
                installed.unlink(missing_ok=True)  # It may be a hard link into the installer's cache.
                installed.write_bytes(current)


DEBUGGERS = {path.name: DebuggerEnvironment(path.name, path) for path in sorted(PREFIX.glob("debuggers/*"))}


def built_for_suite():
    record = PREFIX / "suite.txt"
    return record.read_text() if record.exists() else "default"
