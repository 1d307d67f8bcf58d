"""The pointers in the interpreter's private state that a copy rewrites.

Each is found once, by making it point at something known and searching for that, and not from a table of versions.
"""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from functools import partial
from typing import Any

from safeinspect.snapshot.libc import WORD, peek

_LONGEST_SEARCH = 1 << 16
_PIECE = 512
_MOST_TRIES = 100


def python_api(name: str, result: Any = None, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


main_interpreter: int = python_api("PyInterpreterState_Main", ctypes.c_void_p)()
_this_interpreter: int = python_api("PyInterpreterState_Get", ctypes.c_void_p)()


def _words(address: int, count: int) -> list[int]:
    return memoryview(peek(address, count * WORD)).cast("P").tolist()


def _cells(start: int) -> Iterator[tuple[int, int]]:
    """The address and the content of each word of a structure whose size is not known."""
    for piece in range(start, start + _LONGEST_SEARCH, _PIECE):
        yield from zip(range(piece, piece + _PIECE, WORD), _words(piece, _PIECE // WORD))


def _find_newest_thread() -> int:
    new = python_api("PyThreadState_New", ctypes.c_void_p, ctypes.c_void_p)
    clear, delete = (python_api(f"PyThreadState_{verb}", None, ctypes.c_void_p) for verb in ("Clear", "Delete"))
    newest = python_api("PyInterpreterState_ThreadHead", ctypes.c_void_p, ctypes.c_void_p)
    for _ in range(_MOST_TRIES):
        unused = new(main_interpreter)
        try:
            for address, content in _cells(main_interpreter):
                if content == unused:
                    return address
                if newest(main_interpreter) != unused:  # a real thread has started
                    break
        finally:
            clear(unused)
            delete(unused)
    raise RuntimeError("the list of threads was not found")


def _find_newest_interpreter() -> int:
    """It comes just before the pointer to the main one."""
    newest = python_api("PyInterpreterState_Head", ctypes.c_void_p)
    for address, content in _cells(ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, "_PyRuntime"))):
        if content == main_interpreter and _words(address - WORD, 1) == [newest()]:
            return address - WORD
    raise RuntimeError("the list of interpreters was not found")


def _find_child_handlers() -> int:
    """The garbage collector could name this list too, but not once the program has called `gc.freeze`."""
    marker = partial(int)
    os.register_at_fork(after_in_child=marker)
    for address, content in _cells(main_interpreter):
        # A list's header ends with its type, which is followed by its length and the address of its items.
        header = _words(content + object.__basicsize__ - WORD, 3) if content and not content % WORD else []
        if header[:1] == [id(list)] and id(marker) in _words(header[2], min(header[1], _PIECE)):
            handlers: list[object] = ctypes.cast(content, ctypes.py_object).value
            del handlers[list(map(id, handlers)).index(id(marker))]
            return address
    raise RuntimeError("the at-fork handlers were not found")


if _this_interpreter != main_interpreter:
    raise RuntimeError("only the main interpreter survives a fork")

NEWEST_THREAD = ctypes.c_void_p.from_address(_find_newest_thread())
NEWEST_INTERPRETER = ctypes.c_void_p.from_address(_find_newest_interpreter())
CHILD_HANDLERS = ctypes.c_void_p.from_address(_find_child_handlers())
