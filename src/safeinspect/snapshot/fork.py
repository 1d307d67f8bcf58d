"""A fork that runs none of the program's code on either side.

`os.fork` does harm on both. In the parent it waits for the import lock and runs the handlers of
`os.register_at_fork`, which wait for locks that paused threads hold. None of that is done here.

The child cannot do without `PyOS_AfterFork_Child`, which rebuilds the GIL and the interpreter's locks. But that also
deletes every other thread and interpreter, which runs finalisers (a thread-local database connection would roll back
the program's transaction), and calls the handlers that reseed `random` and mark threads as stopped. So the child first
rewrites the interpreter's lists of all three, and Python finds nothing to delete or call.

From the first step to the last no bytecode may run. Between bytecodes the interpreter runs signal handlers and hands
over the GIL, and in the child the thread that asked for it does not exist. Each step is therefore a C function, and
they are called by C code too: `deque(map(call, steps), 0)` consumes a lazy `map`, and a branch is a dictionary lookup
inside the same chain of iterators.
"""

from __future__ import annotations

import _imp
import ctypes
import gc
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from itertools import compress
from operator import methodcaller

from safeinspect.base import tools
from safeinspect.cpython import copies, versions
from safeinspect.snapshot.libc import libc

Step = Callable[[], object]  # a C function, with its arguments

_call = methodcaller("__call__")
_set_signal_mask = partial(libc.pthread_sigmask, int(signal.SIG_SETMASK))
_SignalSet = ctypes.c_char * 128
_ALL_SIGNALS = b"\xff" * ctypes.sizeof(_SignalSet)
_hooks: list[object] = []  # kept in a child, since even a tracer may have a finaliser


def _all_of(steps: Iterable[Step]) -> Step:
    return partial(deque, map(_call, steps), 0)


def branch(test: Step, expected: object, then: Iterable[Step], otherwise: Iterable[Step]) -> Step:
    return _all_of(map({expected: _all_of(then)}.get, map(_call, [test]), [_all_of(otherwise)]))


def fork(system_call: Step, first_steps: Iterable[Step], pids: list[int], last_steps: Iterable[Step] = ()) -> None:
    """Add the result to `pids`, where an exception from a signal handler cannot lose it. Raises OSError.

    The parent takes `last_steps` just before the call, and the child `first_steps` before any other. The child is left
    with all signals blocked and the collector off.
    """
    mask = _SignalSet()
    in_child: list[Step] = [
        *first_steps,
        gc.freeze,  # the program's garbage has finalisers too
        # The import lock is about to be released, whoever holds it.
        *([branch(_imp.lock_held, True, [], [_imp.acquire_lock])] if versions.FORK_RELEASES_THE_IMPORT_LOCK else []),
        *copies.steps_after_fork(),
        partial(_hooks.extend, map(_call, [sys.getprofile, sys.gettrace])),
        partial(sys.setprofile, None),
        partial(tools.real_settrace(), None),
    ]
    in_parent: list[Step] = [partial(_set_signal_mask, mask, None)]
    steps: list[Step] = [
        partial(in_parent.extend, compress([gc.enable], map(_call, [gc.isenabled]))),
        gc.disable,
        partial(_set_signal_mask, _ALL_SIGNALS, mask),
        *last_steps,
        partial(pids.extend, map(_call, [system_call])),
        branch(partial(pids.__getitem__, -1), 0, in_child, in_parent),
    ]
    _all_of(steps)()
    if pids[-1] < 0:
        pids.pop()
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
