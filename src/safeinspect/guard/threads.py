"""The program's other threads: whether any of them could run during a look.

That matters twice. A look can be undone only if no other thread has seen its writes, and a wait for a lock can end only
if some thread is left to release it. A thread is called free if no debugger is holding it. A free thread may still be
resting in one of the standard library's waits, which is recognised by its innermost frame.
"""

from __future__ import annotations

import types
from typing import Optional

from safeinspect.base import tools
from safeinspect.cpython import frames
from safeinspect.cpython.threads import other_threads_tops
from safeinspect.static import blame

# Where the standard library's threads wait, by module and function. Each of these returns when its wait is over.
_WAITING_PLACES = {
    *(("threading", name) for name in ("wait", "join", "_wait_for_tstate_lock", "_shutdown")),
    ("selectors", "select"),
    ("socket", "accept"),
}
# A pool's worker waits in its own loop. With its queue empty, only another thread can give it work.
_WORKER = "concurrent.futures.thread", "_worker"

# By a thread's id, the call in which it is waiting; None if it is not known to be waiting.
Survey = dict[int, Optional[types.FrameType]]


def free_threads() -> Survey:
    """The other threads that no debugger is holding."""
    tops = other_threads_tops()
    free = {thread: top for thread, top in tops.items() if not tools.holds_thread(thread, top) and not _is_ours(top)}
    return {thread: top if _is_waiting(top) else None for thread, top in free.items()}


def have_all_rested(before: Survey, now: Survey) -> bool:
    """Whether each is still in the very call in which it was waiting, and so has run none of the program's code."""
    return before == now and None not in now.values()


def is_any_at_work() -> bool:
    """Whether there is a free thread that does not need another to wake it."""
    return not all(top is not None and _waits_for_another(top) for top in free_threads().values())


def _place(top: types.FrameType) -> tuple[object, str]:
    return dict.get(top.f_globals, "__name__"), top.f_code.co_name


def _is_waiting(top: types.FrameType) -> bool:
    if _place(top) != _WORKER:
        return _place(top) in _WAITING_PLACES
    # Not `f_locals`, whose copy of the variables would keep a finished piece of work alive.
    return bool(frames.argument(top, top.f_code.co_varnames.index("work_queue")).empty())


def _is_ours(frame: types.FrameType) -> bool:
    while frame.f_back is not None:
        frame = frame.f_back
    return blame.is_own_file(frame.f_code.co_filename)


def _waits_for_another(top: types.FrameType) -> bool:
    return _place(top) == _WORKER or (_place(top)[0] == "threading" and top.f_locals.get("timeout") in (None, -1))
