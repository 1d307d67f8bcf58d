"""The fork's debug console, when the IDE has switched IPython on."""

import os
import sys

from _pydevd_bundle.pydevd_save_locals import update_globals_and_locals

ENABLED = os.environ.get("CONSOLE_USES_IPYTHON") == "True"


def run_cell(frame, code):
    """None if there is no IPython, and the code is still to be run. Otherwise whether more lines are needed."""
    try:
        from IPython.core.interactiveshell import InteractiveShell
        from traitlets.config import Config
    except ImportError:
        return None
    config = Config(HistoryManager={"enabled": False}, InteractiveShell={"xmode": "Plain"})
    shell = InteractiveShell.instance(config=config)
    before = {**frame.f_globals, **frame.f_locals}
    shell.user_ns.update(before)
    tracer = sys.gettrace()
    if tracer is not None:
        sys.settrace(None)
    try:
        shell.run_cell(code.replace("@LINE@", "\n"), store_history=True)
    finally:
        if tracer is not None:
            sys.settrace(tracer)
        after = {
            name: value for name, value in shell.user_ns.items() if name in before or name not in shell.user_ns_hidden
        }
        update_globals_and_locals(after, before, frame)
    return False
