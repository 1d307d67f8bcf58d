"""What a look may not do in the live process, as far as Python can see it coming.

Each function gives the end of a sentence, such as "uses a socket", or None for what is harmless.
"""

from __future__ import annotations

import _imp
import contextlib
import io
import sys
import types
from typing import Any

from safeinspect import static
from safeinspect.guard import bytecode, caches, locks

SOCKET = "uses a socket"
FILE = "uses a file"
PROCESS = "starts a process"
SIGNAL = "sends a signal"
LOCK = "waits for a lock or another thread"
CACHE = "would fill a cache"
_SLEEP = "sleeps"
_THREAD = "starts a thread"
_QUEUE = "uses a queue"
_DATABASE = "uses a database"
_EVENT_LOOP = "runs an event loop"

# What some code is excused.
ANYTHING = "anything"  # It would be left broken if it were stopped.
REPORTING = "reporting"  # It may use files.

_HARMLESS_OS = frozenset(
    {
        *("access", "cpu_count", "device_encoding", "fspath", "fstat", "isatty", "listdir", "lstat", "readlink"),
        *("scandir", "sched_getaffinity", "stat", "statvfs", "strerror", "sysconf", "times", "uname", "urandom"),
        *("confstr", "listdrives", "major", "minor", "ttyname", "waitstatus_to_exitcode"),
    }
)
_OS_EFFECTS = {
    **dict.fromkeys(("fork", "forkpty", "system", "posix_spawn", "posix_spawnp", "spawnv", "startfile"), PROCESS),
    **dict.fromkeys(("kill", "killpg"), SIGNAL),
    **dict.fromkeys(("_exit", "abort", "execv", "execve"), "would end the process"),
    **dict.fromkeys(("wait", "wait3", "wait4", "waitid", "waitpid"), "waits for a process"),
}
# Native functions by module: how the refused names start.
_FUNCTIONS: dict[str, tuple[str, tuple[str, ...]]] = {
    "time": (_SLEEP, ("sleep",)),
    "builtins": ("reads the terminal", ("input",)),
    "io": (FILE, ("open",)),
    "_io": (FILE, ("open",)),
    "fcntl": (FILE, ("",)),
    "msvcrt": (FILE, ("getch", "getwch", "locking", "put", "setmode")),
    "select": (SOCKET, ("select",)),
    "_socket": (SOCKET, ("close", "getaddrinfo", "gethostby", "getnameinfo", "socketpair")),
    "_signal": (SIGNAL, ("alarm", "pause", "pthread_kill", "raise_signal", "setitimer", "signal", "sigwait", "sigti")),
    "_thread": (_THREAD, ("start_",)),
    "_sqlite3": (_DATABASE, ("connect",)),
    "_posixsubprocess": (PROCESS, ("",)),
    "_posixshmem": ("uses shared memory", ("",)),
    "_multiprocessing": (SOCKET, ("closesocket", "recv", "send")),
    "_winapi": ("calls Windows", ("Co", "Create", "Exit", "Read", "Terminate", "Wait", "Write")),
    "winreg": ("changes the registry", ("Create", "Delete", "Set")),
}
_QUERIES = frozenset(
    {
        *("fileno", "getblocking", "getpeername", "getsockname", "getsockopt", "gettimeout", "isatty", "readable"),
        *("seekable", "tell", "writable", "size", "find", "rfind", "cursor", "empty", "qsize", "cipher", "version"),
        *("getpeercert", "pending", "is_done", "_count", "_get_value", "_is_mine", "_is_zero", "__sizeof__"),
    }
)
# Classes, any of whose native methods but _QUERIES are refused.
_CLASSES = {
    **dict.fromkeys(("_socket.socket", "socket.SocketIO", "_ssl._SSLSocket"), SOCKET),
    **dict.fromkeys(("select.poll", "select.epoll", "select.kqueue"), SOCKET),
    **dict.fromkeys(("_io.FileIO", "_io._WindowsConsoleIO"), FILE),
    **dict.fromkeys(("_multiprocessing.SemLock", "_thread._ThreadHandle"), LOCK),
    **dict.fromkeys(("sqlite3.Connection", "sqlite3.Cursor", "psycopg2.extensions.cursor"), _DATABASE),
    "mmap.mmap": "uses shared memory",
    "_queue.SimpleQueue": _QUEUE,
}
_WRAPPERS: tuple[tuple[type, str], ...] = (
    (io.TextIOWrapper, "buffer"),
    (io.BufferedReader, "raw"),
    (io.BufferedWriter, "raw"),
    (io.BufferedRandom, "raw"),
)
# Python functions that would do harm if they were stopped half-way, so they are refused at the door.
_PYTHON_FUNCTIONS = {
    **dict.fromkeys(("queue:Queue.get", "queue:Queue.put"), _QUEUE),
    **dict.fromkeys(("multiprocessing.queues:Queue.get", "multiprocessing.queues:Queue.put"), _QUEUE),
    **dict.fromkeys(("threading:Thread.join", "threading:Condition.wait", "threading:Barrier.wait"), LOCK),
    "threading:Thread.start": _THREAD,
    "concurrent.futures.thread:ThreadPoolExecutor.submit": LOCK,
    "concurrent.futures.process:ProcessPoolExecutor.submit": LOCK,
    **dict.fromkeys(("asyncio.runners:run", "asyncio.base_events:BaseEventLoop.run_until_complete"), _EVENT_LOOP),
    "gevent.hub:sleep": _SLEEP,
    **dict.fromkeys(("subprocess:Popen.__init__", "multiprocessing.process:BaseProcess.start"), PROCESS),
    "subprocess:Popen.communicate": "waits for a process",
    **dict.fromkeys(("socket:socket.__init__", "socket:socket.close", "socket:socket.makefile"), SOCKET),
    **dict.fromkeys(("http.client:HTTPConnection.putrequest", "http.client:HTTPResponse.read"), SOCKET),
    **dict.fromkeys(("urllib3.response:HTTPResponse.read", "urllib3.response:HTTPResponse.stream"), SOCKET),
    "django.utils.functional:LazyObject._setup": CACHE,
    "django.db.models.query:ModelIterable.__iter__": _DATABASE,
    "django.db.backends.base.base:BaseDatabaseWrapper._cursor": _DATABASE,
    "psycopg.cursor:Cursor.execute": _DATABASE,
    **dict.fromkeys(("sqlalchemy.orm.session:Session.execute", "sqlalchemy.orm.session:Session.flush"), _DATABASE),
}
_EXCUSED = {
    **dict.fromkeys(("importlib._bootstrap:_find_and_load", "importlib._bootstrap:_lock_unlock_module"), ANYTHING),
    **dict.fromkeys(("_frozen_importlib:_find_and_load", "_frozen_importlib:_lock_unlock_module"), ANYTHING),
    "logging:Logger._log": REPORTING,
    "warnings:_showwarnmsg": REPORTING,
    "_py_warnings:_showwarnmsg": REPORTING,
    "traceback:print_exc": REPORTING,
    "linecache:updatecache": REPORTING,
}
_PURE_FUNCTIONS = frozenset(
    {
        *("abs", "all", "any", "bin", "callable", "chr", "divmod", "format", "getattr", "hasattr", "hash", "hex"),
        *("id", "isinstance", "issubclass", "len", "max", "min", "oct", "ord", "pow", "repr", "round", "sorted", "sum"),
    }
)
_PURE_METHODS = frozenset({"copy", "count", "get", "index", "items", "keys", "values"})
_IMMUTABLE = static.ids_of(str, bytes, int, float, tuple, frozenset)

_Index = dict[str, list[tuple[str, str, str]]]


def _by_function_name(table: dict[str, str]) -> _Index:
    index: _Index = {}
    for path, verdict in table.items():
        module, _, qualified_name = path.partition(":")
        cls, _, name = qualified_name.rpartition(".")
        index.setdefault(name, []).append((module, cls, verdict))
    return index


_REFUSED_BY_NAME, _EXCUSED_BY_NAME = _by_function_name(_PYTHON_FUNCTIONS), _by_function_name(_EXCUSED)
# No other Python function is refused or excused, unless the look must be pure.
NOTABLE_NAMES = frozenset({*_REFUSED_BY_NAME, *_EXCUSED_BY_NAME, "__get__", "__del__", "write", "flush"})


def _look_up(index: _Index, frame: types.FrameType) -> str | None:
    for module, cls, verdict in index.get(frame.f_code.co_name, ()):
        if dict.get(frame.f_globals, "__name__") == module:
            owner = frame.f_globals.get(cls)
            if not cls or (isinstance(owner, type) and static.is_a(_argument(frame, 0), owner)):
                return verdict
    return None


def _argument(frame: types.FrameType, position: int) -> object:
    code = frame.f_code
    return frame.f_locals.get(code.co_varnames[position]) if position < code.co_argcount else None


def _is_standard_stream(value: object) -> bool:
    return value is not None and id(value) in map(id, (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__))


def excuse(frame: types.FrameType) -> str | None:
    """What this call, and all that it calls, may do although a look may not."""
    name = frame.f_code.co_name
    if name == "__del__" or (name in ("write", "flush") and _is_standard_stream(_argument(frame, 0))):
        return ANYTHING
    return None if _is_blocked_import(frame) else _look_up(_EXCUSED_BY_NAME, frame)


def _is_blocked_import(frame: types.FrameType) -> bool:
    return frame.f_code.co_name in ("_find_and_load", "_lock_unlock_module") and _imp.lock_held()


def waits_for_an_import(lock_method: Any, caller: types.FrameType) -> bool:
    """The one place where an import is stopped: a paused thread may be half-way through the same module."""
    in_module_lock = (caller.f_code.co_filename, caller.f_code.co_name) == ("<frozen importlib._bootstrap>", "acquire")
    return in_module_lock and of_native_call(lock_method, caller, pure=False) is not None


def of_python_call(frame: types.FrameType, *, pure: bool) -> str | None:
    if _is_blocked_import(frame):
        return LOCK
    if frame.f_code.co_name == "__get__" and caches.would_be_filled(_argument(frame, 0), _argument(frame, 1)):
        return CACHE
    return _look_up(_REFUSED_BY_NAME, frame) or (
        CACHE if pure and bytecode.stores_outside_itself(frame.f_code) else None
    )


def of_native_call(function: Any, caller: types.FrameType, *, pure: bool) -> str | None:
    name, owner = function.__name__, function.__self__
    if type(owner) is types.ModuleType:
        module = vars(owner).get("__name__", "")
        is_pure = module == "math" or (module == "builtins" and name in _PURE_FUNCTIONS)
        return _of_function(module, name) or (CACHE if pure and not is_pure else None)
    if id(type(owner)) in _IMMUTABLE:
        return None
    if id(type(owner)) in locks.TYPES:
        # These ask whether a lock is held by trying it without waiting.
        only_tries = caller.f_code.co_name in ("_is_owned", "_wait_for_tstate_lock")
        return LOCK if name in locks.TAKING and not only_tries and locks.would_wait(owner) else None
    effect = None if name in _QUERIES else of_using(owner)
    return effect or (CACHE if pure and not (static.is_trusted(type(owner)) and name in _PURE_METHODS) else None)


def _of_function(module: str, name: str) -> str | None:
    if module in ("posix", "nt"):
        harmless = name in _HARMLESS_OS or name.startswith(("_", "get", "W"))
        return _OS_EFFECTS.get(name, None if harmless else f"calls os.{name}")
    effect, prefixes = _FUNCTIONS.get(module, (None, ()))
    return effect if name.startswith(prefixes) else None


def may_matter(cls: type) -> bool:
    """Whether any native method of any instance could be refused, in a look that need not be pure."""
    is_wrapper = any(type.__subclasscheck__(wrapper, cls) for wrapper, _ in _WRAPPERS)
    return is_wrapper or cls is types.ModuleType or id(cls) in locks.TYPES or _of_class(cls) is not None


def of_using(value: Any) -> str | None:
    """The effect of reading, writing or closing this value."""
    if static.is_trusted(type(value)) or _is_standard_stream(value):
        return None
    for wrapper, inner in _WRAPPERS:
        if static.is_a(value, wrapper):
            with contextlib.suppress(AttributeError, ValueError):  # It is detached.
                value = vars(wrapper)[inner].__get__(value)
    return _of_class(type(value))


def _of_class(cls: type) -> str | None:
    names = (f"{static.module_of(base)}.{static.name_of(base)}" for base in static.mro_of(cls))
    return next((_CLASSES[name] for name in names if name in _CLASSES), None)


def of_entering(value: object) -> str | None:
    """The effect of `with value`. Its exit cannot be refused, and would close a file or end a transaction."""
    if id(type(value)) in locks.TYPES:
        return LOCK if locks.would_wait(value) else None
    return of_using(value)
