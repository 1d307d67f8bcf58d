"""What native code does to memory, which the guard cannot watch. Native code that is not named here may do anything."""

from __future__ import annotations

# The functions of these modules change nothing, and the methods of their classes change nothing but `self`.
# The tables below have the exceptions.
CONTAINED_MODULES = frozenset(
    {
        *("builtins", "types", "typing", "_typing", "_abc", "ast", "_ast", "operator", "_operator", "itertools"),
        *("functools", "_functools", "collections", "_collections", "_bisect", "_heapq", "weakref", "_weakref"),
        *("math", "cmath", "_statistics", "decimal", "_decimal", "_random", "array", "_struct", "_contextvars"),
        *("datetime", "_datetime", "zoneinfo", "time", "re", "_sre", "_string", "unicodedata", "_codecs", "binascii"),
        *("_json", "_csv", "zlib", "_hashlib", "_md5", "_sha1", "_sha2", "_sha256", "_sha512", "_sha3", "_blake2"),
        *("io", "_io", "os", "posix", "nt", "_stat", "pwd", "grp", "_socket", "_thread", "_asyncio", "_warnings"),
        *("_uuid", "_suggestions", "_tokenize", "string.templatelib", "Token"),
        *("markupsafe._speedups", "multidict._multidict", "yarl._quoting_c", "wrapt._wrappers", "_wrappers"),
        *(f"sqlalchemy.cyextension.{name}" for name in ("collections", "immutabledict", "resultproxy", "util")),
        *(f"sqlalchemy.util._{name}_cy" for name in ("collections", "immutabledict")),
        *("sqlalchemy.engine._row_cy", "sqlalchemy.engine._util_cy", "sqlalchemy.sql._util_cy"),
    }
)
# Classes of other modules whose getters and operators change nothing, the in-place operators aside.
COMPUTING_CLASSES = frozenset(
    {
        *("numpy.ndarray", "numpy.generic", "numpy.dtype", "numpy.bool", "numpy.bool_", "numpy.int64", "numpy.int32"),
        *("numpy.float64", "numpy.float32", "torch._C.TensorBase", "torch._C._TensorBase", "torch.Size"),
        *("torch.dtype", "torch.device"),
    }
)
# Packages whose objects compute and fill caches of their own, but query nothing and use nothing up when looked at.
COMPUTING_PACKAGES = ("mpmath.", "networkx.", "scipy.", "sklearn.", "sqlalchemy.sql.", "sympy.")
# Modules that make a class for each of their objects, which nothing looks for among the subclasses of its base.
MAKING_PRIVATE_CLASSES = ("unittest.mock", "mock.mock")
# Single functions of other modules that change nothing. A name that ends in * stands for all that start so.
READING_FUNCTIONS = (
    *("sys:get*", "sys:_get*", "sys:exc_info", "sys:exception", "sys:intern", "sys:is_*", "sys:audit"),
    *("gc:get_referents", "gc:is*", "_locale:localeconv", "_locale:getencoding", "_locale:nl_langinfo"),
    *("_imp:is_*", "_signal:getsignal", "_opcode:*", "_winapi:LCMapStringEx"),
)
# Functions and methods of contained modules that change something else than `self`.
UNCONTAINED = frozenset(
    {
        *("breakpoint", "setcontext", "localcontext", "register", "register_error", "_abc_register", "tzset"),
        *("pack_into", "readinto1", "setdefaulttimeout", "_set_running_loop", "run", "send", "throw"),
        *("setitem", "delitem", "iadd", "iand", "iconcat", "imul", "ior", "isub", "ixor", "call", "methodcaller"),
        *("memoryview", "getbuffer", "set", "reset", "Future", "Task", "interrupt_main", "ZoneInfo"),
    }
)
# Functions that change their first argument.
CHANGING_FUNCTIONS = frozenset(
    {
        *("heapify", "heappop", "heappush", "heappushpop", "heapreplace", "_heapify_max", "_heapreplace_max"),
        *("heapify_max", "heappop_max", "heappush_max", "heappushpop_max", "heapreplace_max", "_heappop_max"),
        *("insort", "insort_left", "insort_right", "_count_elements", "_remove_dead_weakref"),
    }
)
# Functions and methods that at most keep, compare or describe what they are given, and so use up no iterator.
NOT_CONSUMING = frozenset(
    {
        *("ascii", "bool", "callable", "dir", "format", "hash", "id", "isinstance", "issubclass", "iter", "len"),
        *("repr", "str", "super", "type", "print", "partial", "method", "property", "ref", "ReferenceType", "repeat"),
        *("SimpleNamespace", "object", "append", "appendleft", "add", "insert", "get", "pop", "setdefault", "discard"),
        *("index", "count", "remove", "getsizeof", "getrefcount", "is_", "is_not", "__call__"),
        *("_abc_instancecheck", "_abc_subclasscheck", "__setitem__", "__getitem__", "__eq__", "__ne__", "__get__"),
    }
)
# These take items, but what they give does not depend on the order in which those come.
IGNORING_ORDER = frozenset(
    {"all", "any", "set", "frozenset", "union", "intersection", "difference", "isdisjoint", "issubset", "issuperset"}
)
# The keyword arguments that native code iterates over or calls. It only keeps the others.
USED_KEYWORDS = frozenset({"iterable", "buffer", "raw", "key", "func", "repl"})
# Functions that may iterate over the items of what they are given.
ITERATING_ITEMS = frozenset({"from_iterable", "map", "starmap", "dict"})
# Functions and methods that call what they are given.
INDIRECT = frozenset(
    {
        *("accumulate", "dropwhile", "filter", "filterfalse", "groupby", "iter", "map", "max", "min"),
        *("reduce", "sort", "sorted", "starmap", "sub", "subn", "takewhile"),
    }
)

# Classes of contained modules whose instances never change.
IMMUTABLE_CLASSES = frozenset(
    {
        *("NoneType", "bool", "int", "float", "complex", "str", "bytes", "tuple", "frozenset", "range", "slice"),
        *("type", "code", "property", "mappingproxy", "dict_keys", "dict_values", "dict_items", "immutabledict"),
        *("date", "time", "datetime", "timedelta", "timezone", "tzinfo", "ZoneInfo", "Decimal", "Pattern", "Match"),
        *("Struct", "DirEntry", "MultiDictProxy", "CIMultiDictProxy", "BaseRow", "frozendict"),
        *(
            "attrgetter",
            "itemgetter",
            "ReferenceType",
            "weakref",
            "function",
            "Scanner",
            "Encoder",
            "_Quoter",
            "_Unquoter",
        ),
    }
)
# Classes of contained modules whose methods act on another object, or whose new instances the program may share.
FORWARDING_CLASSES = frozenset(
    {
        *("weakref.ProxyType", "weakref.CallableProxyType", "builtins.weakproxy", "builtins.weakcallableproxy"),
        *("_wrappers.ObjectProxy", "wrapt._wrappers.ObjectProxy", "builtins.memoryview", "decimal.Context"),
    }
)
# The methods of the other classes that leave `self` as it is, other than special methods.
READING_METHODS = frozenset(
    {
        *("copy", "count", "get", "getall", "getone", "index", "items", "keys", "values", "decode", "hex", "find"),
        *("difference", "intersection", "isdisjoint", "issubset", "issuperset", "symmetric_difference", "union"),
        *("getvalue", "tell", "fileno", "isatty", "readable", "writable", "seekable", "getstate", "digest"),
        *("hexdigest", "tobytes", "tolist", "startswith", "endswith", "split", "strip", "locked", "_is_owned"),
        *("done", "cancelled", "get_name", "get_loop", "get_coro", "getsockname", "getpeername", "gettimeout"),
    }
)
# The special methods that may change `self`.
CHANGING_SPECIAL_METHODS = frozenset(
    f"__{name}__"
    for name in (
        *("init", "setstate", "del", "call", "enter", "exit", "aenter", "aexit", "next", "anext", "await"),
        *("setattr", "delattr", "setitem", "delitem", "set", "delete", "set_name"),
        *("iadd", "iand", "ifloordiv", "ilshift", "imatmul", "imod", "imul", "ior", "ipow", "irshift", "isub"),
        *("itruediv", "ixor"),
    )
)
# The methods of a stream in memory that change only its position, or close it.
STREAM_READS = frozenset(
    {
        "read",
        "read1",
        "readline",
        "readlines",
        "readinto",
        "seek",
        "flush",
        "close",
        "__enter__",
        "__exit__",
        "__next__",
    }
)
# The bases of streams that are written in Python. Their methods only call those of the subclass.
ABSTRACT_STREAMS = frozenset(f"_io._{kind}IOBase" for kind in ("", "Raw", "Buffered", "Text"))
