"""Reading the interpreter's memory, and calling its C functions.

Memory is read in words of eight bytes. `WORDS` is all of it as one array, so a wrong index crashes the process: use it
only under a capability whose self-test has checked that index.
Self-tests use `words_of` and `peek`, which are safe.
"""

from __future__ import annotations

import _ctypes
import _socket
import ctypes
import functools
from collections.abc import Callable
from typing import Any

from safeinspect.base.native import system_library
from safeinspect.cpython import Capability, Missing, expect, versions

if not versions.IS_CPYTHON:
    raise ImportError(versions.WHY_UNKNOWN)  # Even reading an instance's dictionary needs CPython's C functions.

WORD = ctypes.sizeof(ctypes.c_void_p)
# The word at an address is `WORDS[address >> 3]`. Where nothing may be read, the array is empty.
WORDS: Any = (ctypes.c_size_t * (0 if versions.WHY_UNKNOWN or versions.WHY_UNUSUAL_BUILD else 2**56)).from_address(0)
object_at: Callable[[int], Any] = vars(_ctypes)["PyObj_FromPtr"]

# An object starts with its reference count and its class. From 3.12 the upper half of the count may hold flags.
COUNT_MASK = 0xFFFFFFFF


def c_function(name: str, result: Any = None, *arguments: Any) -> Any:
    """A function of CPython's C API, with a prototype that is nobody else's. Calling it keeps the GIL."""
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


release = c_function("Py_DecRef", None, ctypes.c_size_t)  # a reference, by the object's address
# It takes an object's address and None. Unlike `vars`, it asks the object's class nothing.
generic_get_dict = c_function("PyObject_GenericGetDict", ctypes.py_object, ctypes.c_void_p, ctypes.c_void_p)
_get_slot = c_function("PyType_GetSlot", ctypes.c_void_p, ctypes.py_object, ctypes.c_int)
_GETATTRO_SLOT = 58  # `Py_tp_getattro`, of the stable ABI


def looks_up_as_object_does(cls: type) -> bool:
    """Many native classes have a `__getattribute__` that is the very function of `object`."""
    if not versions.SLOTS_OF_STATIC_CLASSES_CAN_BE_READ:
        return False
    # A socket has that function too. On Windows its slot holds the address of a stub that jumps there.
    own, *usual = (_get_slot(ctypes.py_object(each), _GETATTRO_SLOT) for each in (cls, object, _socket.socket))
    return own in usual


def runtime_address() -> int:
    """Where the state that all of a process's interpreters share begins."""
    return ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, "_PyRuntime"))


def words_of(sample: object, size: int = 0) -> list[int]:
    """The words that lie inside an object itself. An object whose size varies needs that `size`, in bytes."""
    start = id(sample) >> 3
    return list(WORDS[start : start + (size or type(sample).__basicsize__) // WORD])


def body_of(value: object) -> tuple[int, bytes]:
    """The address and the bytes of what follows the header in an object of a fixed size."""
    address = id(value) + object.__basicsize__
    return address, ctypes.string_at(address, type(value).__basicsize__ - object.__basicsize__)


def peek(address: int, size: int) -> bytes:
    """Up to a page of memory, or nothing if it is not mapped. The kernel reads it, so this cannot crash. POSIX only."""
    libc, ends, buffer = _libc(), (ctypes.c_int * 2)(), bytearray(size)
    if not size or libc.pipe(ends):
        return b""
    try:
        if libc.write(ends[1], ctypes.c_void_p(address), ctypes.c_size_t(size)) != size:
            return b""
        libc.read(ends[0], ctypes.byref(ctypes.c_char.from_buffer(buffer)), ctypes.c_size_t(size))
        return bytes(buffer)
    finally:
        libc.close(ends[0])
        libc.close(ends[1])


_libc = functools.cache(system_library)


def _check_header() -> None:
    if versions.WHY_UNUSUAL_BUILD:
        raise Missing(versions.WHY_UNUSUAL_BUILD)
    samples = [object()]
    expect(object.__basicsize__ == 2 * WORD, "an object")
    before = words_of(samples[0])
    samples *= 2
    after = words_of(samples[0])
    expect(before[1] == id(object) and (after[0] - before[0]) & COUNT_MASK == 1, "an object")


OBJECTS = Capability("read the memory of objects", _check_header)
