"""What it takes to make one of the interpreter's calls of native code fail, from inside a fault handler.

The interpreter calls a getter, a slot or a method through a pointer, and takes NULL or -1 from it to mean that an
exception is set. This module knows which functions fail in which way, which must never be left half-way, and where on
the C stack the innermost Python frame is. `guard/crashes/rescue.py` puts that to use.
"""

from __future__ import annotations

import ctypes
import sys
import types
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from safeinspect.cpython import Capability, Missing, expect, versions
from safeinspect.cpython.memory import OBJECTS, WORD, WORDS, c_function

_WORDS_SEARCHED = 16  # Every known version's thread state is longer than this.
_WORDS_OF_A_WHOLE_STATE = 128  # with its private part, where the C stack is watched
_MARGINS = (16 * 1024, 32 * 1024, 64 * 1024)
_TRACING_BEFORE_3_11 = 44
_FRAME_DATA, _PREVIOUS_FRAME = 3, 1  # words of a frame object, and of the data that it points to
_NEARBY = 64 * 1024

# Words of a class. A pair is the word that points to a table, and a word of that table.
_CLASS_WORDS, _METHODS, _GETSETS = 50, 29, 31
_TABLES = {10: 3, 12: 36, 13: 10, 14: 3, 20: 2}  # async, number, sequence, mapping and buffer, with their lengths
_NAME, _CALL = 3, 16
_SLOTS = (8, 9, 11, 15, 16, 17, 18, 19, 25, 27, 28, 34, 35, 37, 39)  # tp_getattr to tp_new, less those below
_SLOTS_THAT_CANNOT_FAIL = (6, 23, 24, 47, 49)  # dealloc, traverse, clear, del and finalize
_SLOTS_FAILING_WITH_MINUS_ONE = (9, 15, 19, 35, 37)  # setattr, hash, setattro, descr_set and init
# bool; length, ass_item and contains; length and ass_subscript; getbuffer.
_ENTRIES_FAILING_WITH_MINUS_ONE = {12: (9,), 13: (0, 5, 7), 14: (0, 2), 20: (0,)}
_BUFFER, _RELEASE_BUFFER = 20, 1


def addresses(names: str) -> list[int]:
    """Of those of these functions of the C API that this version has."""
    functions = [c_function(name) for name in names.split() if hasattr(ctypes.pythonapi, name)]
    return [ctypes.c_size_t.from_buffer_copy(function).value for function in functions]


class Interface(NamedTuple):
    """The functions that a handler calls or looks for, by address, and the offsets in a thread's state that it uses."""

    take_gil: int
    release_gil: int  # With an argument of 0 it keeps the GIL, and only evens the count of `take_gil`.
    set_exception: int  # It takes over a reference to the class and one to the instance, and runs no code.
    running_thread: int  # It gives the calling thread's state only if that thread has the GIL.
    bytecode_loop: int
    never_left: frozenset[int]  # Leaving one of these half-way would corrupt the interpreter.
    tracing: int  # an int. While it is set, no trace hook, profiler or monitoring tool hears of the thread.
    frame_chain: int  # a word, for `innermost_frame`; 0 if this version has none that leads to the C stack
    stack_limits: int  # the words of `limits_for`; 0 if this version does not watch the C stack


def _find_interface() -> Interface:
    state = c_function("PyThreadState_Get", ctypes.c_size_t)()
    take, release, set_exception, loop, running, *_ = addresses(
        "PyGILState_Ensure PyGILState_Release PyErr_Restore _PyEval_EvalFrameDefault "
        "PyThreadState_GetUnchecked _PyThreadState_UncheckedGet"
    )
    never_left = addresses(
        "_PyEval_EvalFrameDefault _Py_Dealloc PyObject_Malloc PyObject_Realloc PyObject_Free PyMem_Malloc "
        "PyMem_Realloc PyMem_Free Py_FatalError _Py_FatalErrorFunc _Py_FatalErrorFormat"
    )
    get_slot = c_function("PyType_GetSlot", ctypes.c_size_t, ctypes.py_object, ctypes.c_int)
    sample = type("Sample", (list,), {})
    words = WORDS[id(sample) >> 3 : (id(sample) >> 3) + _CLASS_WORDS]
    # The numbers are those of Py_tp_dealloc, Py_tp_init and Py_mp_length, which are part of the stable ABI.
    expect((words[6], words[37]) == (get_slot(sample, 52), get_slot(sample, 60)), "a class")
    expect(words[14] - id(sample) < type.__basicsize__ and WORDS[words[14] >> 3] == get_slot(sample, 4), "a class")
    offsets = _find_tracing(state), _find_chain(state), _find_stack_limits(state)
    return Interface(take, release, set_exception, running, loop, frozenset(never_left), *offsets)


def _find_tracing(state: int) -> int:
    if not versions.CAN_ENTER_TRACING:
        return _TRACING_BEFORE_3_11
    fields = (ctypes.c_int * (2 * _WORDS_SEARCHED)).from_address(state)
    enter = c_function("PyThreadState_EnterTracing", None, ctypes.c_size_t)
    leave = c_function("PyThreadState_LeaveTracing", None, ctypes.c_size_t)
    before = fields[:]
    enter(state)
    try:
        after = fields[:]
    finally:
        leave(state)
    (index,) = [index for index, value in enumerate(before) if after[index] == value + 1]
    return index * ctypes.sizeof(ctypes.c_int)


def _find_chain(state: int) -> int:
    if not versions.FRAME_CHAIN_REACHES_THE_C_STACK:
        return 0

    def words_at(depth: int) -> list[int]:
        if depth:
            return next(map(words_at, [depth - 1]))  # A call through C starts a bytecode loop of its own.
        # Python 3.10 keeps the frame object there too. Those are on the heap, where they may happen to descend as well.
        frame = id(sys._getframe())
        return [0 if word == frame else word for word in WORDS[state >> 3 : (state >> 3) + _WORDS_SEARCHED]]

    if versions.THREAD_POINTS_TO_ITS_BYTECODE_LOOP:
        depths = enumerate(zip(words_at(1), words_at(2), words_at(3)))
        (index,) = [i for i, (one, two, three) in depths if 0 < one - two < _NEARBY > two - three > WORD]
        return index * WORD

    def own_and_callers() -> tuple[int, int]:
        data = WORDS[(id(sys._getframe()) >> 3) + _FRAME_DATA]
        index = WORDS[state >> 3 : (state >> 3) + _WORDS_SEARCHED].index(data)
        return index, WORDS[(data >> 3) + _PREVIOUS_FRAME]

    index, callers = own_and_callers()
    expect(callers == WORDS[(id(sys._getframe()) >> 3) + _FRAME_DATA], "a frame")
    return index * WORD


def _find_stack_limits(state: int) -> int:
    """They are the stack's top, and two addresses near its end that lie a power of two apart."""
    if not versions.WATCHES_THE_C_STACK:
        return 0
    words = WORDS[state >> 3 : (state >> 3) + _WORDS_OF_A_WHOLE_STATE]
    for index, (top, soft, hard) in enumerate(zip(words, words[1:], words[2:])):
        if top > soft > hard > _NEARBY and soft - hard in _MARGINS and top - soft < 1 << 47:
            return index * WORD
    raise Missing("the limits of the C stack were not found")


def limits_for(stack: range) -> list[int]:
    """What a thread's state has to hold while it runs on another stack.

    With the wrong limits the interpreter takes its stack for full. It then puts off freeing objects, or aborts.
    """
    return [stack.stop, stack.start + 2 * _MARGINS[0], stack.start + _MARGINS[0]]


INTERFACE = Capability("make a call of native code fail", _find_interface, OBJECTS)

clear_exception = c_function("PyErr_Clear")
add_reference = c_function("Py_IncRef", None, ctypes.py_object)


def innermost_frame(chain: int, stack: range) -> int:
    """An address inside the C frame of the loop that runs the innermost Python frame; 0 if it is not on this stack.

    `chain` is what the word at `Interface.frame_chain` held when the thread crashed.
    """
    while chain and chain not in stack and not versions.THREAD_POINTS_TO_ITS_BYTECODE_LOOP:
        chain = WORDS[(chain >> 3) + _PREVIOUS_FRAME]  # Each loop starts the chain with a frame among its variables.
    return chain if chain in stack else 0


def reserve_frames(classes: Iterable[type]) -> None:
    """See to it that calling these classes' methods needs no `malloc`.

    An old interpreter takes a function's first frame from there, and keeps it for the next call. It does so before it
    looks at the arguments, so a call that is bound to fail is enough.
    """
    if not versions.FRAME_DATA_IS_SEPARATE:
        for method in (each for cls in classes for base in cls.__mro__ for each in vars(base).values()):
            if type(method) is types.FunctionType:
                with suppress(TypeError):
                    method(no_such_parameter=None)


class Callees:
    """The native functions that the interpreter can call, by address. They are as of the last `update`."""

    def __init__(self) -> None:
        # The interpreter calls these by name.
        self.failing_with_minus_one = {
            *addresses("PyObject_Size PyObject_Hash PyObject_IsTrue PyObject_SetAttr PyObject_SetItem"),
            *addresses("PyObject_DelItem PyObject_GetBuffer PySequence_Contains PySequence_Size"),
        }
        self.failing = self.failing_with_minus_one | {
            *addresses("PyObject_Repr PyObject_Str PyObject_GetAttr PyObject_GetItem PyObject_Vectorcall")
        }
        self.never_failing: set[int] = set()
        # It calls any C function through a pointer, with no GIL, and some builds have it inside the interpreter.
        self.foreign_call: int = WORDS[(id(vars(ctypes)["_CFuncPtr"]) >> 3) + _CALL]
        self._read: set[tuple[int, int]] = set()  # each class's address and its name's, since the first can be reused

    def update(self) -> None:
        """With large libraries loaded, the first time takes a few tenths of a second."""
        classes, seen = [object], set[int]()
        for cls in classes:
            if id(cls) not in seen:
                seen.add(id(cls))
                classes += type.__subclasses__(cls)
                start = id(cls) >> 3
                if (start, WORDS[start + _NAME]) not in self._read:
                    self._add_class(WORDS[start : start + _CLASS_WORDS])
                    self._read.add((start, WORDS[start + _NAME]))
        function_of = c_function("PyCFunction_GetFunction", ctypes.c_size_t, ctypes.py_object)
        for module in map(sys.modules.get, sys.builtin_module_names):
            values: Any = list(vars(module).values()) if type(module) is types.ModuleType else ()
            self.failing.update(function_of(each) for each in values if type(each) is types.BuiltinFunctionType)
        self.failing |= self.failing_with_minus_one
        for found in (self.failing, self.failing_with_minus_one, self.never_failing):
            found.discard(0)

    def _add_class(self, words: list[int]) -> None:
        self.failing.update(map(words.__getitem__, _SLOTS))
        self.failing_with_minus_one.update(map(words.__getitem__, _SLOTS_FAILING_WITH_MINUS_ONE))
        self.never_failing.update(map(words.__getitem__, _SLOTS_THAT_CANNOT_FAIL))
        for index, length in _TABLES.items():
            if start := words[index] >> 3:
                table = WORDS[start : start + length]
                if index == _BUFFER:
                    self.never_failing.add(table.pop(_RELEASE_BUFFER))
                self.failing.update(table)
                self.failing_with_minus_one.update(
                    map(table.__getitem__, _ENTRIES_FAILING_WITH_MINUS_ONE.get(index, ()))
                )
        # Each of these arrays ends with an entry that has no name.
        method, getset = words[_METHODS] >> 3, words[_GETSETS] >> 3
        while method and WORDS[method]:
            self.failing.add(WORDS[method + 1])
            method += 4
        while getset and WORDS[getset]:
            self.failing.add(WORDS[getset + 1])
            self.failing_with_minus_one.add(WORDS[getset + 2])
            getset += 5
