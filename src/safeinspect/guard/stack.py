"""How much C stack the calling thread has left.

Python's recursion limit counts calls and not bytes, so it says little about a thread with a small stack or a program
that has raised the limit. The system is asked for the stack's bounds once for each thread. The stack pointer is then
read by having the C library save the registers. Where that is among them is found by trial, so no processor is named.
"""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Callable
from io import FileIO
from types import SimpleNamespace
from typing import Any

from safeinspect.base.native import system_library, unpatched

# Room for any architecture's saved registers; aarch64 needs 4,560 bytes.
_CONTEXT_WORDS = 1280
# Linux stops a growing stack this far from the mapping below it.
_LINUX_GUARD_GAP = 1024 * 1024
_WINDOWS_GUARD_PAGES = 4 * 4096
# The end of any stack but a small one is kept back, for `crashes/rescue.py` to lend after an overflow.
RESERVE = 16 * 1024
SMALLEST_WITH_A_RESERVE = 16 * RESERVE

# Thread ids are reused, so bounds are kept in storage that ends with the thread. Greenlets share their thread's.
_thread_state = unpatched("_thread", "_local")()
_native_thread_id = getattr(sys.modules["_thread"], "get_native_id", os.getpid)


def stack_left() -> int | None:
    """The bytes between the stack pointer and the end of this thread's stack, or None where that is unknown."""
    if _pointer_index is None:
        return None
    try:
        stack = getattr(_thread_state, "stack", None)
        if stack is None or (stack.rlimit and stack.rlimit != _stack_rlimit(_RLIMIT_STACK)):
            stack = _thread_state.stack = _measure()
        _capture(stack.registers)
        left: int = stack.registers[_pointer_index] - stack.low
    except Exception:
        return None
    # Outside the bounds lies the stack of some coroutine library, whose size we cannot know.
    size: int = stack.high - stack.low
    return max(left - RESERVE * (size >= SMALLEST_WITH_A_RESERVE), 0) if 0 <= left <= size else None


def stack_bounds() -> range | None:
    """The addresses of the stack that this thread is running on."""
    return None if stack_left() is None else range(_thread_state.stack.low, _thread_state.stack.high)


def _measure() -> SimpleNamespace:
    """This thread's bounds, the rlimit that they depend on (if any), and a buffer for its registers.

    It calls no other Python function, because the caller may have no frames to spare.
    """
    rlimit = None
    start, size = ctypes.c_size_t(), ctypes.c_size_t()
    if sys.platform == "win32":
        end, guarantee = ctypes.c_size_t(), ctypes.c_ulong(0)
        _system.GetCurrentThreadStackLimits(ctypes.byref(start), ctypes.byref(end))
        _system.SetThreadStackGuarantee(ctypes.byref(guarantee))  # Zero only asks.
        low, high = start.value + _WINDOWS_GUARD_PAGES + guarantee.value, end.value
    elif sys.platform == "darwin":
        thread = ctypes.c_void_p(_system.pthread_self())
        high = _system.pthread_get_stackaddr_np(thread)
        low = high - _system.pthread_get_stacksize_np(thread)
    else:
        attributes = (ctypes.c_size_t * 32)()
        if _system.pthread_getattr_np(ctypes.c_void_p(_system.pthread_self()), attributes):
            raise OSError("the stack's bounds are not available")
        _system.pthread_attr_getstack(attributes, ctypes.byref(start), ctypes.byref(size))
        _system.pthread_attr_destroy(attributes)
        low, high = start.value, start.value + size.value
        if _native_thread_id() == os.getpid():
            # The first thread's stack grows on demand, and musl reports only what it has grown to so far.
            with FileIO("/proc/self/maps") as maps:
                below, _, own = maps.read().partition(b" [stack]\n")[0].rpartition(b"\n")
            bottom, top = map(int, own.split()[0].split(b"-"), (16, 16))
            if bottom < high <= top:  # Not so after a fork from another thread.
                floor = int(below.rpartition(b"\n")[2].split()[0].split(b"-")[1], 16) + _LINUX_GUARD_GAP
                rlimit = _stack_rlimit(_RLIMIT_STACK)
                low = min(bottom, max(floor, top - rlimit[0]) if rlimit[0] >= 0 else floor)
    # 64-bit Windows wants the buffer aligned to 16 bytes, which its allocator does.
    return SimpleNamespace(low=low, high=high, rlimit=rlimit, registers=_Context())


def _find_pointer_index() -> int | None:
    """Which saved register is the stack pointer: the lowest of those that follow the depth of the C stack."""
    stack = _thread_state.stack = _measure()

    def registers_at(depth: int) -> list[int]:
        if depth:
            return next(map(registers_at, [depth - 1]))  # A call through C, which a plain call need not be.
        _capture(stack.registers)
        return list(stack.registers)

    candidates = [
        (shallow, index)
        for index, (shallow, middle, deep) in enumerate(zip(registers_at(0), registers_at(1), registers_at(2)))
        if stack.low <= deep < middle < shallow <= stack.high
    ]
    return min(candidates)[1] if candidates else None


def _register_saver() -> Any:
    if sys.platform == "win32":
        save = _system.RtlCaptureContext
    else:
        # glibc and macOS scramble the stack pointer in setjmp. musl does not, and has no getcontext.
        save = getattr(_system, "getcontext", None) or _system.setjmp
    save.restype = None
    return save


try:
    _system = system_library()
    _Context = ctypes.c_size_t * _CONTEXT_WORDS
    _capture = _register_saver()
    _RLIMIT_STACK: int
    _stack_rlimit: Callable[[int], tuple[int, int]]
    if sys.platform != "win32":
        from safeinspect.base.standard import resource

        _RLIMIT_STACK, _stack_rlimit = resource.RLIMIT_STACK, resource.getrlimit
        _system.pthread_self.restype = ctypes.c_void_p
    if sys.platform == "darwin":
        _system.pthread_get_stackaddr_np.restype = _system.pthread_get_stacksize_np.restype = ctypes.c_size_t
    _pointer_index = _find_pointer_index()
except Exception:
    _pointer_index = None
