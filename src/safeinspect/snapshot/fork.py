"""A fork that the program does not notice, and that runs none of its code on either side.

`os.fork` does four things round the system call, and two of them do harm here:

1. `PyOS_BeforeFork` runs the `before` handlers of `os.register_at_fork` and takes the interpreter's locks.
2. In the parent, `PyOS_AfterFork_Parent` releases those locks and runs the `after_in_parent` handlers.
3. In the child, `PyOS_AfterFork_Child` rebuilds the GIL and the locks, and deletes the state of every other thread.
4. It then runs the `after_in_child` handlers.

The handlers wait for locks that paused threads hold, reseed `random` and mark threads as stopped. So their three
lists, which are ordinary lists that the garbage collector can find, are emptied for the length of the call.

Deleting a thread's state frees its thread-locals, which runs finalisers: a thread-local database connection would roll
back the program's transaction. So the child first rewrites the interpreter's linked list of threads to hold only the
calling one, and Python finds nothing to delete.

From the first step to the last no bytecode may run. The interpreter hands over the GIL only between bytecodes, and a
thread that got it would see the empty handler lists or, in the child, would not exist to give it back. Each step is
therefore a C function, and they are called by C code too: `deque(map(call, steps), 0)` consumes a lazy `map`. The
branch on the fork's result is a dictionary lookup inside the same chain of iterators.
"""

from __future__ import annotations

import _imp
import ctypes
import gc
import os
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain, tee
from operator import methodcaller
from typing import Any

from safeinspect.snapshot.libc import libc

_WORD = ctypes.sizeof(ctypes.c_void_p)
_LONGEST_SEARCH = 16_384
_call = methodcaller("__call__")


def _python_api(name: str, result: Any = None, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_before_fork = _python_api("PyOS_BeforeFork")
_after_fork_in_parent = _python_api("PyOS_AfterFork_Parent")
_after_fork_in_child = _python_api("PyOS_AfterFork_Child")
_this_thread = _python_api("PyThreadState_Get", ctypes.c_void_p)
_this_interpreter = _python_api("PyInterpreterState_Get", ctypes.c_void_p)
_newest_thread = _python_api("PyInterpreterState_ThreadHead", ctypes.c_void_p, ctypes.c_void_p)


def _find_handler_lists() -> list[list[object]]:
    def marker() -> None:
        pass

    os.register_at_fork(before=marker, after_in_parent=marker, after_in_child=marker)
    lists = [referrer for referrer in gc.get_referrers(marker) if type(referrer) is list]
    for handlers in lists:
        handlers[:] = [handler for handler in handlers if handler is not marker]
    if len(lists) != 3:
        raise RuntimeError("the at-fork handlers were not found")
    return lists


_HANDLER_LISTS = _find_handler_lists()


def _head_of_thread_list() -> ctypes.c_void_p:
    """The interpreter's pointer to its newest thread. When that is this thread, any other cell will do."""
    interpreter = _this_interpreter()
    newest = _newest_thread(interpreter)
    if newest != _this_thread():
        for offset in range(0, _LONGEST_SEARCH, _WORD):
            cell = ctypes.c_void_p.from_address(interpreter + offset)
            if cell.value == newest:
                return cell
            if offset % 512 == 0 and _newest_thread(interpreter) != newest:
                return _head_of_thread_list()
        raise OSError("the list of threads was not found")
    return ctypes.c_void_p()


def _all_of(steps: Iterable[Callable[[], object]]) -> Callable[[], object]:
    return partial(deque, map(_call, steps), 0)


def fork() -> int:
    """Fork, as `os.fork` does. Raises OSError."""
    thread = _this_thread()
    # A thread state starts with the links to its two neighbours.
    links = (ctypes.c_void_p * 2).from_address(thread)
    kept: list[list[object]] = [[] for _ in _HANDLER_LISTS]
    prepare = [
        _imp.acquire_lock,
        *(partial(saved.extend, handlers) for saved, handlers in zip(kept, _HANDLER_LISTS)),
        *(handlers.clear for handlers in _HANDLER_LISTS),
        _before_fork,
    ]
    in_parent = [
        _after_fork_in_parent,
        *(partial(handlers.extend, saved) for saved, handlers in zip(kept, _HANDLER_LISTS)),
        _imp.release_lock,
    ]
    in_child: list[Callable[[], object]] = [
        gc.freeze,  # the program's garbage has finalisers too
        partial(setattr, _head_of_thread_list(), "value", thread),
        partial(links.__setitem__, slice(None), (None, None)),
        _after_fork_in_child,
        _imp.release_lock,
    ]
    to_branch, to_return = tee(map(_call, [libc.fork]))
    branch = map({0: _all_of(in_child)}.get, to_branch, [_all_of(in_parent)])
    deque(map(_call, chain(prepare, branch)), 0)
    pid: int = next(to_return)
    if pid < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return pid
