"""What every host is."""

from __future__ import annotations

import contextlib
import sys
import types

from safeinspect.base import tools
from safeinspect.hosts.patches import Patches


class Host(tools.Tool):
    """The adapter for one tool. A subclass gives `patch`, and whatever else of this class or `Tool` differs."""

    own_modules: tuple[str, ...] = ()  # how the names start of the modules that may import a patched function by name

    def __init__(self) -> None:
        self.patches = Patches(self.own_modules)

    def patch(self) -> None:
        """Send the tool's looks through an inspector, by way of `self.patches`."""
        raise NotImplementedError

    def on_import(self, trigger: types.ModuleType) -> None:
        """Called when the module that `_boot` waits for has just run."""
        self.activate()

    @property
    def is_active(self) -> bool:
        return self.patches.applied

    def activate(self) -> None:
        """If the tool is not as expected, raise and leave it as it was."""
        if self.is_active:
            return
        try:
            self.patch()
        except BaseException:
            self.deactivate()
            raise
        tools.register(self)
        if sys.platform == "linux":
            from safeinspect.inspection import NoSnapshot, load_snapshots

            # Now, before the program can shadow a module or mock a function. A failure is reported at a look.
            with contextlib.suppress(NoSnapshot):
                load_snapshots()

    def deactivate(self) -> None:
        self.patches.undo()
