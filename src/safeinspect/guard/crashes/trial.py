"""The program that proves, in a process of its own, that a crash can be survived. `verdict.py` starts it.

It commits each kind of crash that the interpreter alone can be brought to, under Python frames with native ones between
them. After each it checks that the crash arrived as an exception, that every frame unwound, and that the interpreter
still works. It must not end in any other way than by its last line.
"""

from __future__ import annotations

import ctypes
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from safeinspect.base.causes import Crash
from safeinspect.guard.crashes import survival, verdict
from safeinspect.guard.recursion import Stopped

_STACK_BYTES = 1024 * 1024
_LEVELS = 100_000  # Each takes at least 16 bytes of stack.
_DEPTH = 3
_NO_ERROR_DIALOGUES = 3
_kept: list[object] = []  # Letting go of nested iterators would overflow the stack too.


def _read_nowhere() -> object:
    return ctypes.c_char.from_address(8).value


def _abort_without_the_gil() -> object:
    return ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).abort()


def _overflow() -> object:
    if not _kept:
        nested: Iterator[Any] = iter([0])
        for _ in range(_LEVELS):
            nested = map(abs, nested)
        _kept.append(nested)
    return next(_kept[0])  # type: ignore[call-overload]


def _under_frames(depth: int, crash: Callable[[], object], unwound: list[float]) -> None:
    half = depth / 2
    try:
        list(map(_under_frames, [depth - 1], [crash], [unwound])) if depth else crash()
    finally:
        unwound.append(half)


def _survives(crash: Callable[[], object]) -> bool:
    unwound: list[float] = []
    try:
        with survival.Attempt("the trial"):
            _under_frames(_DEPTH, crash, unwound)
    except Stopped as stopped:
        if not isinstance(stopped.cause, Crash):
            return False
    else:
        return False
    gc.collect()
    sizes: list[int] = []
    other = threading.Thread(target=lambda: sizes.append(len(bytearray(1 << 16))))
    other.start()
    other.join()
    return unwound == [depth / 2 for depth in range(_DEPTH + 1)] and sizes == [1 << 16] and gc.isenabled()


def main(path: str) -> NoReturn:
    with open(path, "x", buffering=1) as report:

        def try_each(*crashes: tuple[str, Callable[[], object]]) -> None:
            for name, crash in crashes:
                report.write(f"{name}\n")
                try:
                    if not (_survives(crash) and _survives(crash)):  # The first must leave it ready for the second.
                        os._exit(1)
                except BaseException:
                    os._exit(1)
                survived.append(name)

        survived: list[str] = []
        _prepare_process()
        try_each(("a bad pointer", _read_nowhere), ("an abort", os.abort), ("an abort in C", _abort_without_the_gil))
        threading.stack_size(_STACK_BYTES)
        thread = threading.Thread(target=try_each, args=[("a stack overflow", _overflow)])
        thread.start()
        thread.join()
        if "a stack overflow" in survived:  # Wine may end an overflowing thread, and leave the process.
            report.write(f"{verdict.PASSED}\n")
    os._exit(0)


def _prepare_process() -> None:
    survival.trust_without_a_verdict()
    if sys.platform == "win32":
        ctypes.windll.kernel32.SetErrorMode(_NO_ERROR_DIALOGUES)
    else:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.pthread_sigmask(signal.SIG_SETMASK, [])  # It has inherited the mask of a fault handler.
        signal.signal(signal.SIGABRT, signal.SIG_DFL)
