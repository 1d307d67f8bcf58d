"""The functions and classes that have an outside effect, that wait, or whose results come from outside."""

from __future__ import annotations

from safeinspect.base.causes import Reason

HARMLESS_OS = frozenset(
    {
        *("access", "cpu_count", "device_encoding", "fspath", "fstat", "isatty", "listdir", "lstat", "readlink"),
        *("scandir", "sched_getaffinity", "stat", "statvfs", "strerror", "sysconf", "times", "uname", "urandom"),
        *("confstr", "listdrives", "major", "minor", "ttyname", "waitstatus_to_exitcode"),
    }
)
_ASKING_THE_FILES = (
    *("access", "fstat", "listdir", "lstat", "open", "pread", "read", "readlink", "scandir", "stat", "statvfs"),
    *("_path_exists", "_path_isdir", "_path_isfile", "_path_islink", "_path_lexists"),
)
# Native functions and methods by module, whose next call may give something else although the program is as it was.
OUTSIDE_READS = {
    **dict.fromkeys(("posix", "nt"), _ASKING_THE_FILES),
    **dict.fromkeys(("io", "_io"), ("FileIO", "open", "open_code")),
    "sqlite3": ("execute",),
    "mmap": ("read", "readline"),
}
STREAM_READS = ("read", "readline", "readlines", "seek")
RANDOM_DRAWS = {"posix": ("urandom", "getrandom"), "nt": ("urandom",), "_random": ("seed",)}
RANDOM_CHOICES = ("choice", "choices", "sample", "shuffle")  # of `random`, which are written in Python
CLOCKS = {
    "time": (
        *(name + unit for name in ("time", "monotonic", "perf_counter", "clock_gettime") for unit in ("", "_ns")),
        *("asctime", "ctime", "gmtime", "localtime", "strftime"),
    ),
    "datetime": ("now", "today", "utcnow"),
}
OS_EFFECTS = {
    **dict.fromkeys(
        ("fork", "forkpty", "system", "posix_spawn", "posix_spawnp", "spawnv", "startfile"), Reason.PROCESS
    ),
    **dict.fromkeys(("kill", "killpg"), Reason.SIGNAL),
    **dict.fromkeys(("_exit", "execv", "execve"), Reason.EXIT),
    "abort": Reason.ABORT,
    **dict.fromkeys(("wait", "wait3", "wait4", "waitid", "waitpid"), Reason.CHILD_WAIT),
}
# Native functions by module: how the refused names start.
FUNCTIONS: dict[str, tuple[Reason, tuple[str, ...]]] = {
    "builtins": (Reason.INPUT, ("input",)),
    "fcntl": (Reason.FILE, ("",)),
    "msvcrt": (Reason.FILE, ("getch", "getwch", "locking", "put", "setmode")),
    "select": (Reason.SOCKET, ("select",)),
    "_socket": (Reason.SOCKET, ("close", "getaddrinfo", "gethostby", "getnameinfo", "socketpair")),
    "_signal": (
        Reason.SIGNAL,
        ("alarm", "pause", "pthread_kill", "raise_signal", "setitimer", "signal", "sigwait", "sigti"),
    ),
    "_thread": (Reason.THREAD, ("start_",)),
    "_sqlite3": (Reason.DATABASE, ("connect",)),
    "_posixsubprocess": (Reason.PROCESS, ("",)),
    "_posixshmem": (Reason.SHARED_MEMORY, ("",)),
    "_multiprocessing": (Reason.SOCKET, ("closesocket", "recv", "send")),
    "_winapi": (Reason.WINDOWS_CALL, ("Co", "Create", "Exit", "Read", "Terminate", "Wait", "Write")),
    "winreg": (Reason.REGISTRY, ("Create", "Delete", "Set")),
}
QUERIES = frozenset(
    {
        *("fileno", "getblocking", "getpeername", "getsockname", "getsockopt", "gettimeout", "isatty", "readable"),
        *("seekable", "tell", "writable", "size", "find", "rfind", "empty", "qsize", "cipher", "version"),
        *("getpeercert", "pending", "is_done", "_count", "_get_value", "_is_mine", "_is_zero", "__sizeof__"),
    }
)
# Classes that may not be made, and any of whose native methods but QUERIES are refused.
CLASSES = {
    **dict.fromkeys(("_socket.socket", "socket.SocketIO", "_ssl._SSLSocket"), Reason.SOCKET),
    **dict.fromkeys(("select.poll", "select.epoll", "select.kqueue"), Reason.SOCKET),
    **dict.fromkeys(("_io.FileIO", "_io._WindowsConsoleIO"), Reason.FILE),
    **dict.fromkeys(("_multiprocessing.SemLock", "_thread._ThreadHandle"), Reason.LOCK),
    **dict.fromkeys(("sqlite3.Connection", "sqlite3.Cursor"), Reason.DATABASE),
    **dict.fromkeys(("psycopg2.extensions.connection", "psycopg2.extensions.cursor"), Reason.DATABASE),
    **dict.fromkeys(("_duckdb.DuckDBPyConnection", "duckdb.duckdb.DuckDBPyConnection"), Reason.DATABASE),
    "subprocess.Popen": Reason.PROCESS,
    "mmap.mmap": Reason.SHARED_MEMORY,
    "_queue.SimpleQueue": Reason.QUEUE,
}
# Python functions that are refused at the door, before native code on the way to their effect can commit the look.
PYTHON_FUNCTIONS = {
    **dict.fromkeys(("queue:Queue.get", "queue:Queue.put"), Reason.QUEUE),
    **dict.fromkeys(("multiprocessing.queues:Queue.get", "multiprocessing.queues:Queue.put"), Reason.QUEUE),
    **dict.fromkeys(("threading:Thread.join", "threading:Condition.wait", "threading:Barrier.wait"), Reason.LOCK),
    "threading:Thread.start": Reason.THREAD,
    "concurrent.futures.thread:ThreadPoolExecutor.submit": Reason.LOCK,
    "concurrent.futures.process:ProcessPoolExecutor.submit": Reason.LOCK,
    **dict.fromkeys(("asyncio.runners:run", "asyncio.base_events:BaseEventLoop.run_until_complete"), Reason.EVENT_LOOP),
    "gevent.hub:sleep": Reason.SLEEP,
    "multiprocessing.process:BaseProcess.start": Reason.PROCESS,
    "subprocess:Popen.communicate": Reason.CHILD_WAIT,
    **dict.fromkeys(("socket:socket.__init__", "socket:socket.close", "socket:socket.makefile"), Reason.SOCKET),
    **dict.fromkeys(("http.client:HTTPConnection.putrequest", "http.client:HTTPResponse.read"), Reason.SOCKET),
    "django.db.models.query:ModelIterable.__iter__": Reason.DATABASE,
    "django.db.backends.base.base:BaseDatabaseWrapper._cursor": Reason.DATABASE,
    "sqlalchemy.engine.base:Connection._execute_context": Reason.DATABASE,
    "psycopg.connection:Connection.cursor": Reason.DATABASE,
    "psycopg.cursor:Cursor.execute": Reason.DATABASE,
    "ibis.expr.types.rich:capture_rich_renderable": Reason.QUERY,  # the text of an expression in interactive mode
    **dict.fromkeys(("ibis.expr.types.core:Expr.execute", "ibis.expr.types.core:Expr.to_pyarrow"), Reason.QUERY),
    **dict.fromkeys(
        ("sqlalchemy.orm.session:Session.execute", "sqlalchemy.orm.session:Session.flush"), Reason.DATABASE
    ),
}
# These are refused only while a CUDA graph is being captured, which asking after the device's work would spoil.
ASKING_THE_DEVICE = (
    *("torch.cuda:synchronize", "torch.accelerator:synchronize", "torch.cuda.streams:Event.elapsed_time"),
    *(f"torch.cuda.streams:{cls}.{name}" for cls in ("Stream", "Event") for name in ("query", "synchronize")),
)
# Python functions that a look runs as they are. The first write a report, which no undo takes back.
REPORTING = (
    *("logging:Logger.callHandlers", "warnings:_showwarnmsg", "_py_warnings:_showwarnmsg", "traceback:print_exc"),
    *("warnings:WarningMessage.__init__", "_py_warnings:WarningMessage.__init__", "_pydev_bundle.pydev_log:exception"),
)
# These leave no trace that can be told, such as a table that gives what an empty one would.
TRACELESS = (
    "pathlib:Path._opener",  # Python 3.9's. Its caller `open` has been judged, and takes the descriptor.
    *("linecache:updatecache", "re:_compile", "encodings:search_function", "logging:Logger.isEnabledFor"),
    *("importlib._bootstrap:cb", "_frozen_importlib:cb"),
)
# Where a function that reports runs the program's code, which is watched again.
CALLING_BACK = ("logging:LogRecord.getMessage",)
# Packages with which tools put text together. When a tool calls them, they are part of the tool.
FORMATTING_HELPERS = frozenset(
    {
        "contextlib",
        "difflib",
        "html",
        "inspect",
        "linecache",
        "pprint",
        "queue",
        "re",
        "tokenize",
        "traceback",
        "urllib",
        "warnings",
        "_py_warnings",
        "_pytest",
    }
)
