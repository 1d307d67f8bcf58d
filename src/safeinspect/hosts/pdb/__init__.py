"""pdb, and the debuggers that are built on it, such as ipdb and pytest's."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from typing import Any

from safeinspect import _boot
from safeinspect.cpython import versions
from safeinspect.hosts import tracebacks
from safeinspect.hosts.host import Host
from safeinspect.hosts.pdb import commands, completion, display, printing
from safeinspect.hosts.pdb.names import debugger_class
from safeinspect.hosts.single_values import unseen_by_pdb


class PdbHost(Host):
    def patch(self) -> None:
        import pdb

        for part in (commands, completion, display, printing):
            part.protect(self.patches, pdb)
        tracebacks.protect(self.patches, ("pdb",))
        self._protect_ipython()
        self.patches.wrap(debugger_class(pdb), "reset", self._start_session)

    def _start_session(self, original: Callable[..., object], *arguments: object) -> object:
        self._protect_ipython()  # It may have been imported since the last.
        return original(*arguments)

    def _protect_ipython(self) -> None:
        """Its debugger prints some values by itself, and before Python 3.13 it also runs what is typed."""
        for name in ("IPython.core.debugger", "IPython.core.debugger_backport"):
            module = sys.modules.get(name)
            if module is not None and "repr" not in vars(module):
                printing.protect_repr(self.patches, module)
                if hasattr(module, "PdbClosureBackport") and module.PdbClosureBackport.__module__ == name:
                    commands.protect_backport(self.patches, module)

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
    elif versions.PDB_REUSES_ITS_LAST_INSTANCE:
        cls: Any = pdb.Pdb
        debugger = cls._last_pdb_instance or cls(mode="inline", backend="monitoring", colorize=True)
    else:
        debugger = pdb.Pdb()
    if header is not None:
        debugger.message(header)
    debugger.set_trace(sys._getframe(1), **options)
