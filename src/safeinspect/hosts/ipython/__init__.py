"""IPython, in a terminal or in a Jupyter kernel, and the editors' views that ask a kernel about its variables.

Each module here protects one view, and can do without the others. `%debug` is pdb, which has a host of its own. What a
cell runs, and the output that it makes, never pass through any of this.
"""

from __future__ import annotations

import os
import sys

from safeinspect.hosts import views
from safeinspect.hosts.host import Host
from safeinspect.hosts.ipython import object_info, rich_view, verbose_tracebacks, vscode, whos

# A program may well have a `formatters.py` of its own, so these are known by their whole paths.
_DESCRIBING_FILES = ("core/oinspect.py", "core/magics/namespace.py", "core/formatters.py", "lib/pretty.py")


class IPythonHost(Host):
    def patch(self) -> None:
        folder = sys.modules["IPython"].__path__[0]
        self.own_files = (vscode.FILE, *(os.path.join(folder, *name.split("/")) for name in _DESCRIBING_FILES))
        shell_class = sys.modules["IPython.core.interactiveshell"].InteractiveShell
        for view in (object_info, rich_view, verbose_tracebacks, vscode, whos):
            try:
                view.protect(self.patches, shell_class)
            except Exception as error:
                views.report("one of IPython's views is not protected", error, view.__name__.rpartition(".")[2])


HOST = IPythonHost()
