"""Why a value could not be shown, as data. Code branches on these; `wording` turns them into text."""

from __future__ import annotations

import enum
from typing import NamedTuple, Union


class Reason(enum.Enum):
    """Why a member was not run. Each value is the predicate of its sentence, with `{}` for the refusal's subject."""

    __hash__ = object.__hash__  # An enum's own is Python code, and each refused row is looked up in several sets.

    # It would have an outside effect.
    SOCKET = "uses a socket"
    FILE = "uses a file"
    FILE_WRITE = "writes to a file"
    FILE_SYSTEM = "writes to the file system"
    FILE_LOCK = "locks a file"
    PIPE = "uses a pipe"
    DEVICE = "uses a device"
    TERMINAL = "uses the terminal"
    INPUT = "reads the terminal"
    GPU = "uses the GPU"
    DATABASE = "queries the database"
    AWAIT = "needs a query that has to be awaited"
    CAPTURE = "would spoil the CUDA graph that is being captured"
    SHARED_MEMORY = "uses shared memory"
    PROCESS = "starts a process"
    THREAD = "starts a thread"
    SIGNAL = "sends a signal"
    EXIT = "would end the process"
    ABORT = "would abort the process"  # It is shown as the crash that it would be.
    REGISTRY = "changes the registry"
    WINDOWS_CALL = "calls Windows"
    OS_CALL = "calls os.{}"
    SYSTEM_CALL = "makes system call {}"
    # It would wait.
    LOCK = "waits for a lock or another thread"
    SLEEP = "sleeps"
    QUEUE = "uses a queue"
    EVENT_LOOP = "runs an event loop"
    CHILD_WAIT = "waits for a process"
    # It would change the program's memory.
    CACHE = "would fill a cache"
    ITERATOR = "would use up an iterator"
    CHANGE = "would change {} for good"
    QUERY = "runs a query"
    READING = "reads its data"
    # A copy would give another answer than the program.
    CHILD_STATE = "asks after a child process"
    PROCESS_STATE = "reads the state of the process"
    UNFORKED_MEMORY = "uses memory that a copy does not get"
    HANDLED_FAULT = "makes a fault that the program handles"
    WATCHED_FILE = "reads a file that the program watches"
    NOT_IN_A_COPY = "does not work in a copy of the program"
    ITEM_MISSING = "was not found again when its collection was computed anew"
    # It is likely to crash.
    CRASHED_BEFORE = "ended an earlier run"
    CLASS_CRASHED_BEFORE = "uses native code, and {} ended an earlier run"
    CLASS_CRASHED = "uses native code, and {} has crashed"
    NEVER_CONSTRUCTED = "belongs to a native object that was never constructed"
    BEING_CONSTRUCTED = "belongs to a native object whose __init__ is still running"
    # It could not be stopped once, and was slow.
    SLOW_BEFORE = "took over {} s when last tried"
    # The settings hold it back.
    RULE = "has the rule {!r}"
    STATIC_MODE = "is not run in static mode"
    NOT_REACHED = "was not reached in time"
    INTERRUPTED = "was interrupted by Ctrl-C"


# What the setting `allow` can name. Each refusal that is not in HELD_BACK or NEVER_RUN belongs to "all" too.
EFFECT_KINDS = {
    "database": {Reason.DATABASE, Reason.QUERY},
    "network": {Reason.SOCKET},
    "files": {Reason.FILE, Reason.FILE_WRITE, Reason.FILE_SYSTEM, Reason.FILE_LOCK, Reason.OS_CALL, Reason.READING},
    "processes": {Reason.PROCESS, Reason.PIPE, Reason.SIGNAL, Reason.CHILD_WAIT, Reason.CHILD_STATE},
}
KIND_OF_EFFECT = {reason: kind for kind, reasons in EFFECT_KINDS.items() for reason in reasons}
ALL_EFFECTS = "all"
LIKELY_TO_CRASH = {
    *(Reason.CRASHED_BEFORE, Reason.CLASS_CRASHED_BEFORE, Reason.CLASS_CRASHED),
    *(Reason.NEVER_CONSTRUCTED, Reason.BEING_CONSTRUCTED),
}
# In the program these would end it or hang it, so only a click runs them.
HELD_BACK = {
    *(Reason.EXIT, Reason.LOCK, Reason.SLEEP, Reason.INPUT, Reason.NOT_REACHED, Reason.INTERRUPTED, Reason.SLOW_BEFORE),
    *LIKELY_TO_CRASH,
}
# In the program these could only fail, and might break it, so neither a click nor a setting runs them.
NEVER_RUN = {Reason.AWAIT, Reason.CAPTURE, Reason.ITEM_MISSING}
BY_THE_SETTINGS = {Reason.RULE, Reason.STATIC_MODE}
IN_MEMORY = {Reason.CACHE, Reason.ITERATOR, Reason.CHANGE, Reason.QUEUE}


class Gap(enum.Enum):
    """What a copy cannot enforce on this system. Each value tells the user what follows from that."""

    NATIVE_EFFECTS = "a write from C really happens, since there is no seccomp filter"
    SHARED_MEMORY = "a write to shared memory really happens"
    UNFORKED_MEMORY = "memory that is not forked, such as a GPU's, may read as zeros or as a crash"
    MEMORY_LIMIT = "memory_mb and max_process_mb are not enforced"
    LOCK_WAITS = "a wait for a lock is a timeout, even if another thread held it only for a moment"
    VISIBLE_CHILD = "a thread that waits for any child process may get the copy"
    FORK_HANDLERS = "the at-fork handlers of C libraries run, which can freeze a program whose other threads are busy"
    ORPHAN = "a copy that hangs outlives a killed program by some seconds"


class Refusal(NamedTuple):
    reason: Reason
    subject: str = ""


class Recursion(NamedTuple):
    function: str
    attribute: str | None = None  # what a `__getattr__` or `__getattribute__` was asked for
    place: str = ""
    is_in_c: bool = False  # no Python function repeats, so `function` is the member that was looked at

    @property
    def is_attribute_hook(self) -> bool:
        return self.function.rpartition(".")[2] in ("__getattr__", "__getattribute__")


class Crash(NamedTuple):
    ending: str  # a signal's name, or "exit(3)"


class Error(NamedTuple):
    """An exception from the program's code."""

    type_name: str
    message: str | None = None  # None if it was not asked for


class InternalError(NamedTuple):
    type_name: str


class Timeout(NamedTuple):
    seconds: float | None = None


class TooLarge(NamedTuple):
    megabytes: int


Cause = Union[Refusal, Recursion, Crash, Error, InternalError, Timeout, TooLarge]
