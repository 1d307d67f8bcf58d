"""What a forked copy rewrites in its interpreter, so that it runs none of the program's code and answers as it would.

Nothing here is ever written in the program itself. Each private pointer is found by making it point at something known
and searching for that. The search reads through the kernel, so it cannot crash however far it goes.
"""

from __future__ import annotations

import ctypes
import gc
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

from safeinspect.cpython import Capability, Missing, expect, versions
from safeinspect.cpython.memory import WORD, c_function, peek, runtime_address
from safeinspect.cpython.threads import thread_state

_LONGEST_SEARCH = 1 << 16
_PIECE = 512
_MOST_TRIES = 100
_NO_LIMIT = 2**30
_BODY_WORD = 1  # In the definition of a built-in function, its C function follows its name.
_ADDRESS = ctypes.c_void_p

# For the replacement of a built-in function that takes no arguments.
NativeFunction = ctypes.PYFUNCTYPE(ctypes.py_object, _ADDRESS, _ADDRESS)
_kept: list[object] = []  # what only the interpreter's C variables refer to, which hold no reference of their own


class _Found(NamedTuple):
    main_interpreter: int
    # The heads of the interpreter's lists:
    newest_thread: ctypes.c_void_p
    newest_interpreter: ctypes.c_void_p
    child_handlers: ctypes.c_void_p


def _words(address: int, count: int) -> list[int]:
    return memoryview(peek(address, count * WORD)).cast("P").tolist()


def _cells(start: int) -> Iterator[tuple[int, int]]:
    """The address and the content of each word of a structure whose size is not known."""
    for piece in range(start, start + _LONGEST_SEARCH, _PIECE):
        yield from zip(range(piece, piece + _PIECE, WORD), _words(piece, _PIECE // WORD))


def _find_newest_thread(interpreter: int) -> int:
    new, newest, older = (
        c_function(name, _ADDRESS, _ADDRESS)
        for name in ("PyThreadState_New", "PyInterpreterState_ThreadHead", "PyThreadState_Next")
    )
    clear, delete = (c_function(f"PyThreadState_{verb}", None, _ADDRESS) for verb in ("Clear", "Delete"))
    for _ in range(_MOST_TRIES):
        unused = new(interpreter)
        try:
            for address, content in _cells(interpreter):
                # A thread state starts with the links to its two neighbours.
                if content == unused and _words(unused, 2) == [0, older(unused)]:
                    return address
                if newest(interpreter) != unused:  # a real thread has started
                    break
        finally:
            clear(unused)
            delete(unused)
    raise Missing("the list of threads was not found")


def _find_newest_interpreter(main: int) -> int:
    """It comes just before the pointer to the main one."""
    newest = c_function("PyInterpreterState_Head", _ADDRESS)
    for address, content in _cells(runtime_address()):
        if content == main and _words(address - WORD, 1) == [newest()]:
            return address - WORD
    raise Missing("the list of interpreters was not found")


def _find_child_handlers(interpreter: int) -> int:
    """The garbage collector could name this list too, but not once the program has called `gc.freeze`."""
    marker = partial(int)
    os.register_at_fork(after_in_child=marker)
    for address, content in _cells(interpreter):
        # A list's header ends with its type, which is followed by its length and the address of its items.
        header = _words(content + object.__basicsize__ - WORD, 3) if content and not content % WORD else []
        if header[:1] == [id(list)] and id(marker) in _words(header[2], min(header[1], _PIECE)):
            handlers: list[object] = ctypes.cast(content, ctypes.py_object).value
            del handlers[list(map(id, handlers)).index(id(marker))]
            return address
    raise Missing("the at-fork handlers were not found")


def _body_address(function: object) -> int:
    """A built-in function's header is followed by a pointer to its definition."""
    return (_ADDRESS.from_address(id(function) + object.__basicsize__).value or 0) + _BODY_WORD * WORD


def _find_all() -> _Found:
    if not hasattr(os, "fork"):
        raise Missing("this system has no fork")
    if versions.IS_FREE_THREADED:  # Another thread could be half-way through changing any object.
        raise Missing(versions.WHY_UNUSUAL_BUILD)
    main = c_function("PyInterpreterState_Main", _ADDRESS)()
    if c_function("PyInterpreterState_Get", _ADDRESS)() != main:
        raise Missing("only the main interpreter survives a fork")
    body = c_function("PyCFunction_GetFunction", _ADDRESS, ctypes.py_object)(gc.enable)
    expect(_words(_body_address(gc.enable), 1) == [body], "a built-in function")
    heads = (find(main) for find in (_find_newest_thread, _find_newest_interpreter, _find_child_handlers))
    return _Found(main, *map(_ADDRESS.from_address, heads))


COPIES = Capability("make a copy of the process that runs none of its code", _find_all)
_after_fork_in_child: Any = hasattr(os, "fork") and c_function("PyOS_AfterFork_Child")
_type_modified = c_function("PyType_Modified", None, ctypes.py_object)


def steps_after_fork() -> list[Callable[[], object]]:
    """The native calls that put the interpreter in order in a child of the calling thread, running no Python code.

    `PyOS_AfterFork_Child` would delete the other threads and interpreters and call the at-fork handlers, so the lists
    of all three are emptied first. The interpreters are listed again afterwards, since a value may ask after them.
    """
    found, thread = COPIES.require(), thread_state()
    newest_interpreter: list[int] = []
    return [
        partial(setattr, found.newest_thread, "value", thread),
        partial((_ADDRESS * 2).from_address(thread).__setitem__, slice(None), (None, None)),
        partial(newest_interpreter.extend, map(getattr, [found.newest_interpreter], ["value"])),
        partial(setattr, found.newest_interpreter, "value", found.main_interpreter),
        partial(setattr, found.child_handlers, "value", None),
        _after_fork_in_child,
        partial(next, map(setattr, [found.newest_interpreter], ["value"], newest_interpreter)),
    ]


def replace_body(function: object, replacement: Any) -> None:
    """Make a built-in function call a `NativeFunction`. This reaches those who imported the function by name too."""
    COPIES.require()
    _ADDRESS.from_address(_body_address(function)).value = ctypes.cast(replacement, _ADDRESS).value


def update_class(cls: type, members: dict[str, object]) -> None:
    """Set attributes of a class, even of one that is immutable."""
    (namespace,) = gc.get_referents(vars(cls))
    namespace.update(members)
    _type_modified(cls)


def limit_c_stack(addresses: range) -> None:
    """Have the interpreter take these for the whole of this thread's stack. Only 3.14.1 and later can be told so."""
    name = "PyUnstable_ThreadState_SetStackProtection"
    if hasattr(ctypes.pythonapi, name):
        c_function(name, ctypes.c_int, *[ctypes.c_size_t] * 3)(thread_state(), addresses.start, len(addresses))


def listen_for_recursion_errors(listener: Callable[[RecursionError | None], None]) -> None:
    """Call `listener` as each error is made. If it gets None it must not return, since the limit has been lifted.

    Debuggers catch that error and show something else. The interpreter is given a subclass to raise, which costs
    nothing until it happens, where a profile hook would slow every call.
    """

    def initialise(error: RecursionError, *arguments: object) -> None:
        error.args = arguments
        listener(error)

    constructor: Any = initialise
    if versions.RECURSION_ERROR_IS_MADE_AT_THE_LIMIT:
        # C functions alone must make room for the listener.
        lifted = map(sys.setrecursionlimit, repeat(_NO_LIMIT))
        constructor = staticmethod(partial(next, map(lambda _: listener(None), lifted)))  # noqa: C417
    subclass: Any = type("RecursionError", (RecursionError,), {"__init__": constructor, "__module__": "builtins"})
    _kept.append(subclass)
    ctypes.py_object.in_dll(ctypes.pythonapi, "PyExc_RecursionError").value = subclass


def unfrozen_objects(generation: int | None = None) -> list[object]:
    """In a copy, what the running job has made. The rest is frozen, so the collector leaves it out."""
    return gc.get_objects(generation)


def new_objects() -> dict[int, bool]:
    """The addresses of the `unfrozen_objects`.

    Those that map to True are in the order in which they were made. A collection has moved the others about.
    """
    young = dict.fromkeys(map(id, unfrozen_objects(generation=0)), True)
    return young | dict.fromkeys(map(id, unfrozen_objects()), False) | young
