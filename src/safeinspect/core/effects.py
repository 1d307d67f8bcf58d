"""What a look may not do in the live process, as far as Python can see it coming.

Each function gives the end of a sentence, such as "uses a socket", or None for what is harmless.
"""

from __future__ import annotations

import _thread
import dis
import functools
import io
import sys
import types
from typing import Any

from safeinspect.core import static

SOCKET = "uses a socket"
FILE = "uses a file"
PROCESS = "starts a process"
SIGNAL = "sends a signal"
LOCK = "waits for a lock or another thread"
CACHE = "would fill a cache"

_HARMLESS_OS = frozenset(
    ["access", "cpu_count", "device_encoding", "fspath", "fstat", "get_blocking", "get_inheritable", "get_terminal_size", "getcwd", "getcwdb", "getegid", "geteuid", "getgid", "getgroups", "getloadavg", "getlogin", "getpgid", "getpgrp", "getpid", "getppid", "getrandom", "getsid", "getuid", "isatty", "listdir", "lstat", "readlink", "scandir", "sched_getaffinity", "stat", "statvfs", "strerror", "sysconf", "times", "uname", "urandom", "waitstatus_to_exitcode"]
)
_OS_EFFECTS = {
    **dict.fromkeys(("fork", "forkpty", "system", "posix_spawn", "posix_spawnp", "spawnv", "startfile"), PROCESS),
    **dict.fromkeys(("kill", "killpg"), SIGNAL),
    **dict.fromkeys(("_exit", "abort", "execv", "execve"), "would end the process"),
    **dict.fromkeys(("wait", "wait3", "wait4", "waitid", "waitpid"), "waits for a process"),
}
# Native functions by module: the names that are refused, or None for all.
_FUNCTIONS: dict[str, tuple[str, set[str] | None]] = {
    "time": ("sleeps", {"sleep"}),
    "builtins": ("reads the terminal", {"input"}),
    "io": (FILE, {"open"}),
    "_io": (FILE, {"open"}),
    "fcntl": (FILE, None),
    "msvcrt": (FILE, None),
    "select": (SOCKET, {"select"}),
    "_socket": (SOCKET, {"getaddrinfo", "gethostbyaddr", "gethostbyname", "gethostbyname_ex", "getnameinfo"}),
    "_signal": (SIGNAL, {"alarm", "pause", "pthread_kill", "raise_signal", "setitimer", "signal", "sigwait"}),
    "_thread": ("starts a thread", {"start_new_thread", "start_joinable_thread"}),
    "_sqlite3": ("uses a database", {"connect"}),
    "_posixsubprocess": (PROCESS, None),
    "_winapi": (PROCESS, {"CreateProcess", "TerminateProcess", "WaitForSingleObject", "WaitForMultipleObjects"}),
}
_QUERIES = frozenset(
    ["__enter__", "fileno", "getblocking", "getpeername", "getsockname", "getsockopt", "gettimeout", "isatty", "readable", "seekable", "tell", "writable", "size", "find", "rfind", "cursor", "empty", "qsize", "cipher", "version", "getpeercert", "pending", "is_done", "_count", "_get_value", "_is_mine"]
)
# Native classes, any of whose methods but _QUERIES are refused.
_CLASSES = {
    "_socket.socket": SOCKET,
    "_ssl._SSLSocket": SOCKET,
    "select.poll": SOCKET,
    "select.epoll": SOCKET,
    "select.kqueue": SOCKET,
    "_io.FileIO": FILE,
    "_io._WindowsConsoleIO": FILE,
    "mmap.mmap": "uses shared memory",
    "_multiprocessing.SemLock": LOCK,
    "_thread._ThreadHandle": LOCK,
    "_queue.SimpleQueue": "uses a queue",
    "sqlite3.Connection": "uses a database",
    "sqlite3.Cursor": "uses a database",
    "psycopg2.extensions.cursor": "uses a database",
}
# Python functions that are better refused at the door than half-way through: name, then module.
_PYTHON_FUNCTIONS = {
    "get": {"queue": "uses a queue"},
    "put": {"queue": "uses a queue"},
    "start": {"threading": "starts a thread"},
    "submit": {"concurrent.futures.thread": LOCK, "concurrent.futures.process": LOCK},
    "__init__": {"subprocess": PROCESS, "socket": SOCKET},
    "_setup": {"django.utils.functional": CACHE},
    "_fetch_all": {"django.db.models.query": "uses a database"},
    "execute": {"psycopg.cursor": "uses a database", "sqlalchemy.orm.session": "uses a database"},
    "flush": {"sqlalchemy.orm.session": "uses a database"},
}
# Imports, logging and warnings use files and locks, and would be left broken if stopped.
_HOUSEKEEPING = {
    "_find_and_load": ("importlib._bootstrap", "_frozen_importlib"),
    "_log": ("logging",),
    "_showwarnmsg": ("warnings", "_py_warnings"),
    "print_exc": ("traceback",),
}
_CACHING_WORDS = ("cached", "lazy", "memoized", "reify")
_PURE_FUNCTIONS = frozenset(
    ["abs", "all", "any", "bin", "callable", "chr", "divmod", "format", "getattr", "hasattr", "hash", "hex", "id", "isinstance", "issubclass", "len", "max", "min", "oct", "ord", "pow", "repr", "round", "sorted", "sum"]
)
_PURE_METHODS = frozenset(["copy", "count", "get", "index", "items", "keys", "values"])
_IMMUTABLE = static.ids_of(str, bytes, int, float, tuple, frozenset)
_STORES = {f"{verb}_{target}" for verb in ("STORE", "DELETE") for target in ("ATTR", "SUBSCR", "SLICE", "GLOBAL")}
_LOCKS = static.ids_of(_thread.LockType, _thread.RLock)


def is_housekeeping(frame: types.FrameType) -> bool:
    modules = _HOUSEKEEPING.get(frame.f_code.co_name)
    return modules is not None and frame.f_globals.get("__name__") in modules


def is_caching_descriptor(descriptor: object) -> bool:
    """Whether this is `cached_property` or one of its look-alikes."""
    names = [static.name_of(base).lower() for base in static.mro_of(type(descriptor))]
    return any(word in name for name in names for word in _CACHING_WORDS)


def of_python_call(frame: types.FrameType, *, pure: bool) -> str | None:
    code = frame.f_code
    by_module = _PYTHON_FUNCTIONS.get(code.co_name)
    if by_module and frame.f_globals.get("__name__") in by_module:
        return by_module[frame.f_globals["__name__"]]
    if code.co_name == "__get__" and code.co_argcount >= 2:
        descriptor, instance = (frame.f_locals.get(name) for name in code.co_varnames[:2])
        if instance is not None and is_caching_descriptor(descriptor) and not _is_filled(descriptor, instance):
            return CACHE
    return CACHE if pure and any(step.opname in _STORES for step in dis.get_instructions(code)) else None


def _is_filled(descriptor: object, instance: object) -> bool:
    """A look-alike that is a data descriptor is asked even when it has its value."""
    name = static.read_stored(descriptor, "__name__")
    return type(name) is str and dict.__contains__(static.instance_dict(instance), name)


def of_native_call(function: Any, caller: types.FrameType, *, pure: bool) -> str | None:
    if type(function) is not types.BuiltinFunctionType:
        return None
    name, owner = function.__name__, function.__self__
    if type(owner) is types.ModuleType:
        module = vars(owner).get("__name__", "")
        if pure and module != "math" and not (module == "builtins" and name in _PURE_FUNCTIONS):
            return CACHE
        if module in ("posix", "nt"):
            harmless = name in _HARMLESS_OS or (name.startswith("_") and name not in _OS_EFFECTS)
            return None if harmless else _OS_EFFECTS.get(name, f"calls os.{name}")
        effect, names = _FUNCTIONS.get(module, (None, None))
        return effect if names is None or name in names else None
    if id(type(owner)) in _IMMUTABLE:
        return None
    if pure and not (static.is_trusted(type(owner)) and name in _PURE_METHODS):
        return CACHE
    if id(type(owner)) in _LOCKS:
        # threading asks whether a lock is held by trying it without waiting.
        only_tries = caller.f_code.co_name in ("_is_owned", "_wait_for_tstate_lock") and not _is_joining(caller)
        return _of_taking(owner) if name in ("acquire", "acquire_lock", "__enter__") and not only_tries else None
    return None if name in _QUERIES or static.is_trusted(type(owner)) else _of_using(owner)


def _is_joining(frame: types.FrameType) -> bool:
    return frame.f_back is not None and frame.f_back.f_code.co_name == "join"


def _of_taking(lock: Any) -> str | None:
    if type(lock) is _thread.LockType:
        return LOCK if lock.locked() else None
    return None if lock._is_owned() or repr(lock).startswith("<unlocked") else LOCK


def _of_using(value: Any) -> str | None:
    if value is sys.stdout or value is sys.stderr or value is sys.__stdout__ or value is sys.__stderr__:
        return None
    for wrapper, inner in ((io.TextIOWrapper, "buffer"), (io.BufferedReader, "raw"), (io.BufferedWriter, "raw"),
                           (io.BufferedRandom, "raw")):  # fmt: skip
        if static.is_a(value, wrapper):
            value = vars(wrapper)[inner].__get__(value)
    for base in static.mro_of(type(value)):
        effect = _CLASSES.get(f"{static.module_of(base)}.{static.name_of(base)}")
        if effect:
            return effect
    return None


def of_line(frame: types.FrameType) -> str | None:
    """`with lock:` and `for line in file:` call nothing that a hook sees, so their operands are read beforehand."""
    found = _operands(frame.f_code).get(frame.f_lasti)
    if found is None:
        return None
    is_with, first, *attributes = found
    value = frame.f_locals.get(first, static.ABSENT)
    if value is static.ABSENT:
        value = frame.f_globals.get(first)
    for name in attributes:
        value = static.read_stored(value, name)
    if is_with:
        return _of_taking(value) if id(type(value)) in _LOCKS else None
    return None if static.is_trusted(type(value)) else _of_using(value)


@functools.lru_cache(maxsize=4096)
def _operands(code: types.CodeType) -> dict[int, tuple[Any, ...]]:
    """For each `with a.b.c` or `for ... in a.b.c`, by the offset where it starts: whether it is a `with`, and the names."""
    found = {}
    start, names = 0, []
    for step in dis.get_instructions(code):
        if step.opname.startswith(("LOAD_FAST", "LOAD_GLOBAL", "LOAD_DEREF", "LOAD_NAME")):
            start, names = step.offset, [step.argval]
        elif step.opname == "LOAD_ATTR" and names:
            names.append(step.argval)
        elif step.opname not in ("COPY", "EXTENDED_ARG"):
            if names and step.opname in ("SETUP_WITH", "BEFORE_WITH", "LOAD_SPECIAL", "GET_ITER"):
                found[start] = (step.opname != "GET_ITER", *names)
            names = []
    return found
