"""A child process for a check, with the same stack, recursion limit and settings whatever the caller has.

The constructor runs here, so it may write files and start threads, which it could not do in a snapshot.
"""

from __future__ import annotations

import _socket
import _thread
import contextlib
import contextvars
import functools
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from safeinspect.base.standard import resource
from safeinspect.config import settings
from safeinspect.snapshot import channel, contention
from safeinspect.snapshot.child import Child, Ended
from safeinspect.snapshot.errors import SandboxLost
from safeinspect.snapshot.inside import containment, pools
from safeinspect.snapshot.platform import Platform
from safeinspect.static.blame import calls_in_stack

_STACK_BYTES = 8 << 20
_LEVELS = 1000
_NO_SIZE_LIMIT = 1 << 30
_DONE = "done"

Send = Callable[[Any], None]


def run(platform: Platform, work: Callable[[Send], None], seconds: float, *, cut_off: bool) -> Iterator[Any]:
    """What `work` sends from a child process, which may be silent for `seconds` at a time. Raises SandboxLost.

    If there is no child, it raises OSError or NoSnapshot. With `cut_off` the child cannot use the files, pipes and
    sockets that this process has open.
    """
    on_main_thread = threading.current_thread() is threading.main_thread()
    # A constructor does better after the C library's fork, but that can freeze a process whose other threads are busy.
    unnoticed = contention.others_are_running(platform)
    child = Child(platform)
    try:
        child.start(
            functools.partial(_main, platform, work, on_main_thread, cut_off), lambda: None, unnoticed=unnoticed
        )
        while (message := child.receive(seconds)) != _DONE:
            if message is None:
                raise SandboxLost(f"took over {seconds:g} s")
            yield message
        return
    except Ended:
        pass
    finally:
        with contextlib.suppress(OSError):
            if child.pid:
                os.killpg(child.pid, signal.SIGKILL)  # with whatever the work has started
        ending = child.end()
    raise SandboxLost(f"ended with {ending or 'a crash'}")


def _main(
    platform: Platform, work: Callable[[Send], None], on_main_thread: bool, cut_off: bool, socket: _socket.socket
) -> NoReturn:
    connection = socket.fileno()
    send = functools.partial(channel.write, connection)

    def main() -> NoReturn:
        try:
            _set_levels_left()
            work(send)
            send(_DONE)
        finally:
            os._exit(1)

    try:
        os.setpgid(0, 0)
        _isolate(platform, connection, cut_off)
        # Thread-locals are the caller's only on its own thread, so that is left only when its stack may differ.
        if on_main_thread and _set_stack_size():
            main()
        _thread.stack_size(_STACK_BYTES)
        _thread.start_new_thread(contextvars.copy_context().run, (main,))
        threading.Event().wait()
    finally:
        os._exit(1)


def _isolate(platform: Platform, connection: int, cut_off: bool) -> None:
    if cut_off:
        # A fresh socket takes each one's place, so that a member that uses it is still seen to have an effect.
        descriptors = platform.cut_descriptors(keep=(connection,))
        descriptors.wake(descriptors.dormant)
        for number in descriptors.cut:
            stand_in, _peer = (end.detach() for end in _socket.socketpair())
            os.dup2(stand_in, number)
            os.close(stand_in)
    sys.stdout = sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
    containment.die_quietly(sys.stderr.fileno())
    pools.make_serial(platform.libraries())
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    defaults = settings.Settings("", "")
    settings.configure({"memory_mb": defaults.memory_mb, "max_process_mb": _NO_SIZE_LIMIT})


def _set_stack_size() -> bool:
    if sys.platform != "linux":
        return False
    try:
        resource.setrlimit(resource.RLIMIT_STACK, (_STACK_BYTES, resource.getrlimit(resource.RLIMIT_STACK)[1]))
    except (OSError, ValueError):
        return False
    return True


def _set_levels_left() -> None:
    """Counted by trying, since frames are not all that uses up the limit."""

    def levels_left() -> int:
        try:
            return levels_left() + 1
        except RecursionError:
            return 0

    sys.setrecursionlimit(len(calls_in_stack(sys._getframe(), None)) * 3 + _LEVELS)
    sys.setrecursionlimit(sys.getrecursionlimit() - levels_left() + _LEVELS)
