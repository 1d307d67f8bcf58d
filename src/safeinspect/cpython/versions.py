"""Every fact about a version or a build of Python, under a name that says what differs.

No other module compares versions. To support a new release, raise `NEWEST`, run the tests on it, and add a fact here
for each thing that has changed. Until then that release has no capabilities, and the facts describe it as the newest
one that is known.
"""

from __future__ import annotations

import os
import sys
from typing import Any

OLDEST, NEWEST = (3, 9), (3, 15)
_VERSION = sys.version_info[:2]

# Which interpreter this is. Each reason is None if there is nothing to object to.

BUILD = sys.version  # It names the release, the compiler and the day, and on Windows the processor.
IS_CPYTHON = sys.implementation.name == "cpython"
WHY_UNKNOWN = (
    f"this is {sys.implementation.name}, and not CPython"
    if not IS_CPYTHON
    else "this release of safeinspect does not know Python {}.{}".format(*_VERSION)
    if not OLDEST <= _VERSION <= NEWEST
    else None
)
IS_FREE_THREADED = "free-threading" in sys.version
_IS_BUILD = {
    "free-threaded": IS_FREE_THREADED,
    "debug": hasattr(sys, "gettotalrefcount") or hasattr(sys, "getobjects"),
    "32-bit": sys.maxsize < 2**32,
}
WHY_UNUSUAL_BUILD = next((f"this is a {kind} build of Python" for kind in _IS_BUILD if _IS_BUILD[kind]), None)

# Frames and hooks

# A frame object points to its variables and value stack, where it used to contain them.
FRAME_DATA_IS_SEPARATE = _VERSION >= (3, 11)
# An argument that an inner function uses has a slot as an argument, and another among the cells.
CELLS_HAVE_SLOTS_OF_THEIR_OWN = _VERSION < (3, 11)
# A frame's variables are copied to its dictionary before each call of its trace hook, and back after it.
HOOKS_COPY_VARIABLES = _VERSION < (3, 11)
# `f_locals` is a view of the variables. Before, reading it refilled a dictionary, and lost what was assigned there.
F_LOCALS_IS_A_VIEW = _VERSION >= (3, 13)
# `sys.monitoring` exists, reports on all threads, and is what debuggers use.
HAS_MONITORING = _VERSION >= (3, 12)
CAN_ENTER_TRACING = _VERSION >= (3, 11)  # through the C API, which hides a thread from every hook
SLOTS_OF_STATIC_CLASSES_CAN_BE_READ = _VERSION >= (3, 10)  # with `PyType_GetSlot`
# A thread's state leads to an address inside the C frame of its innermost bytecode loop: directly, or by its frames.
FRAME_CHAIN_REACHES_THE_C_STACK = _VERSION >= (3, 10)
THREAD_POINTS_TO_ITS_BYTECODE_LOOP = (3, 10) <= _VERSION < (3, 13)

# Recursion

# The recursion limit counts calls in C as well as calls in Python.
RECURSION_LIMIT_COVERS_C = _VERSION < (3, 12)
# Calls in C have a counter and a limit of their own.
COUNTS_CALLS_IN_C_APART = (3, 12) <= _VERSION < (3, 14)
# The C stack that one level of a recursion through `__getattr__` takes, with a little to spare. It depends on the
# compiler: up to 880 bytes have been measured on 3.9 and 3.10, and 736 on 3.11.
STACK_BYTES_PER_LEVEL = 1024 if _VERSION < (3, 11) else 768
# The interpreter compares the stack pointer with the end of the C stack, and no longer counts calls in C.
WATCHES_THE_C_STACK = _VERSION >= (3, 14)
# A RecursionError is made at the limit itself, with no levels to spare for its `__init__`.
RECURSION_ERROR_IS_MADE_AT_THE_LIMIT = _VERSION >= (3, 12)
# When a loop becomes hot, the JIT compiles it there and then. That takes 120 to 140 KiB of C stack in one go, and it
# does not check that so much is left. Python 3.15 has moved those buffers off the stack.
JIT_NEEDS_MUCH_STACK = (3, 13) <= _VERSION <= (3, 14) and (
    vars(sys)["_jit"].is_enabled() if "_jit" in vars(sys) else os.environ.get("PYTHON_JIT", "0") not in ("", "0")
)

# Threads and forks

GIL_BELONGS_TO_AN_INTERPRETER = _VERSION >= (3, 12)  # and not to the process
LOCKS_ARE_PYMUTEXES = _VERSION >= (3, 13)  # and not the system's semaphores
FORK_RELEASES_THE_IMPORT_LOCK = _VERSION >= (3, 13)  # in the child, which used to get a new one
FORK_ENDS_THREAD_HANDLES = _VERSION >= (3, 13)  # so that the other threads read as finished in the child

# Bytecode

BYTES_PER_JUMP_UNIT = 2 if _VERSION >= (3, 10) else 1
HAS_ABSOLUTE_JUMPS = _VERSION < (3, 11)
JUMP_TO_ITSELF_IS_A_LINE_EVENT = _VERSION >= (3, 12)
HAS_PRECALL = _VERSION == (3, 11)  # an instruction before each CALL, which may make the call itself
HAS_TO_BOOL = _VERSION >= (3, 13)  # one instruction asks for a value's truth, and the jumps only take its answer
SKIPS_HOOK_AFTER_DICT_MERGE = _VERSION < (3, 11)  # on Windows, where the next instruction is jumped to directly
# A generator expression asks its argument for an iterator before any hook is told of its frame.
GENERATOR_EXPRESSIONS_ITERATE_EARLY = _VERSION >= (3, 15)
# How far down the stack a `with` block's exit function lies when the block raises, and how many slots it takes.
WITH_EXIT_DEPTH, WITH_EXIT_SLOTS = (7, 1) if _VERSION < (3, 11) else (4, 1) if _VERSION < (3, 14) else (5, 2)
# How many bytes beyond the `f_lasti` of a frame that yields its yield instruction may lie.
YIELD_DISTANCE = 2 if _VERSION < (3, 11) else 0 if _VERSION < (3, 13) else -2

# The standard library

ORDERED_DICT_SHOWS_PAIRS = _VERSION < (3, 12)  # as OrderedDict([(1, 2)])
PDB_REUSES_ITS_LAST_INSTANCE = _VERSION >= (3, 14)
# For `faulthandler.enable`, which would otherwise unwind the C stack, and take locks that the crashing code may hold.
WITHOUT_C_STACK: dict[str, Any] = {"c_stack": False} if _VERSION >= (3, 14) else {}
