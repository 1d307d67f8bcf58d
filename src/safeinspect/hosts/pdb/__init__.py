"""pdb, and the debuggers that are built on it, such as ipdb and pytest's."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

from safeinspect import _boot
from safeinspect.hosts import tracebacks
from safeinspect.hosts.host import Host
from safeinspect.hosts.pdb import commands, completion, display, printing
from safeinspect.hosts.single_values import unseen_by_pdb


class PdbHost(Host):
    def activate(self) -> None:
        # If this is its first import, the import hook has activated us by the time that it returns.
        import pdb  # noqa: F401

        super().activate()

    def patch(self) -> None:
        for part in (commands, completion, display, printing):
            part.protect(self.patches, sys.modules["pdb"])
        tracebacks.protect(self.patches, ("pdb",))

    def tracer_kept_out(self) -> contextlib.AbstractContextManager[object]:
        return unseen_by_pdb()


HOST = PdbHost()


def set_trace(*, header: str | None = None, **options: Any) -> None:
    """`pdb.set_trace`, after `install()`. Use it as `PYTHONBREAKPOINT=safeinspect.set_trace`."""
    import pdb

    _boot.install()
    # pdb.set_trace() itself would stop in this function, so its few lines are repeated here.
    debugger: Any
    make_pytest_debugger = getattr(getattr(pdb.set_trace, "__self__", None), "_init_pdb", None)
    if make_pytest_debugger:
        debugger, header = make_pytest_debugger("set_trace", header=header), None
    elif sys.version_info >= (3, 14):
        debugger = pdb.Pdb._last_pdb_instance or pdb.Pdb(mode="inline", backend="monitoring", colorize=True)
    else:
        debugger = pdb.Pdb()
    if header is not None:
        debugger.message(header)
    debugger.set_trace(sys._getframe(1), **options)
