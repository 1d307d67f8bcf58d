"""Making the debugger ignore one thread, while the guard has tracing on for it.

The last resort needs this too, so it imports nothing of the debugger's and uses only the switches that it finds.
"""

from __future__ import annotations

import _thread
import contextlib
import sys
import threading
from collections.abc import Iterator
from typing import Any

from safeinspect.cpython import versions

_MONITORS = ("_pydevd_bundle.pydevd_pep_669_tracing", "_pydevd_bundle.pydevd_pep_669_tracing_cython")


class _Thread(_thread._local):
    ignored = False


_this_thread = _Thread()


def is_ignored() -> bool:
    return _this_thread.ignored


@contextlib.contextmanager
def ignoring_this_thread() -> Iterator[None]:
    """Neither sys.monitoring nor frame evaluation has a switch for one thread, so the debugger's own are used."""
    # Not current_thread(), which would register a thread that Python did not start.
    thread = vars(threading)["_active"].get(threading.get_ident())
    with contextlib.ExitStack() as stack:

        def override(state: object, field: str, value: object) -> None:
            if hasattr(state, field):
                stack.callback(setattr, state, field, getattr(state, field))
                setattr(state, field, value)

        def offers(*functions: str) -> bool:
            return all(hasattr(monitoring, name) for name in functions)

        override(_this_thread, "ignored", True)
        monitoring: Any = sys.modules.get("_pydevd_sys_monitoring.pydevd_sys_monitoring")
        if not versions.HAS_MONITORING or switchless_monitors():
            override(getattr(thread, "additional_info", None), "is_tracing", 1)
        elif offers("suspend_current_thread_tracing", "resume_current_thread_tracing"):
            if monitoring.suspend_current_thread_tracing():
                stack.callback(monitoring.resume_current_thread_tracing)
        elif offers("stop_monitoring", "start_monitoring") and not getattr(thread, "pydev_do_not_trace", False):
            monitoring.stop_monitoring(False)
            stack.callback(monitoring.start_monitoring, False)
        for name in _MONITORS:
            state = getattr(getattr(sys.modules.get(name), "_thread_local_info", None), "thread_info", None)
            override(state, "trace", False)
            override(state, "additional_info", None)  # not all of PyCharm's callbacks look at `trace`
        yield


def switchless_monitors() -> list[Any]:
    """Before 2025 PyCharm's callbacks keep no state for a thread, other than `is_tracing` for lines."""
    loaded = filter(None, map(sys.modules.get, _MONITORS))
    return [module for module in dict.fromkeys(loaded) if not hasattr(module, "_thread_local_info")]
