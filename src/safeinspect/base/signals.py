"""The C library's structures for signal handlers, as Linux and macOS lay them out."""

import ctypes
import sys

_IS_LINUX = sys.platform == "linux"

SA_SIGINFO = 4 if _IS_LINUX else 0x40
SA_ONSTACK = 0x08000000 if _IS_LINUX else 1
SA_NODEFER = 0x40000000 if _IS_LINUX else 0x10
SA_RESETHAND = 0x80000000 if _IS_LINUX else 4


class SignalAction(ctypes.Structure):
    """`struct sigaction`, with room for whatever follows the flags."""

    _fields_ = (
        ("handler", ctypes.c_void_p),
        ("mask", ctypes.c_char * (128 if _IS_LINUX else 4)),
        ("flags", ctypes.c_uint),
        ("rest", ctypes.c_char * 64),
    )


class SignalStack(ctypes.Structure):
    """`stack_t`."""

    _flags, _size = ("flags", ctypes.c_int), ("size", ctypes.c_size_t)
    _fields_ = (("start", ctypes.c_void_p), *((_flags, _size) if _IS_LINUX else (_size, _flags)))
