"""Telling which native function a callable is, and what is known about a native class."""

from __future__ import annotations

import builtins
import functools
import types
from typing import Any, NamedTuple

from safeinspect import static
from safeinspect.libraries import natives as known

UNBOUND_METHODS = static.ids_of(types.MethodDescriptorType, types.WrapperDescriptorType)
_NATIVE_ENTRIES = UNBOUND_METHODS | static.ids_of(types.ClassMethodDescriptorType, types.BuiltinFunctionType)
_BORROWED = static.ids_of(
    *(type(functools.lru_cache(len)), functools.partial, types.BuiltinFunctionType, types.MethodWrapperType),
    staticmethod,
)
_NO_OPERATORS = ("__new__", "__wrapped__")
_ITERABLES: tuple[Any, ...] = ([], (), {}, "", b"", range(0))
_SAMPLES = (*vars(builtins).values(), *vars(types).values(), *(type(iter(each)) for each in _ITERABLES))
_CORE_CLASSES = sorted(id(each) for each in _SAMPLES if type(each) is type and not static.is_on_heap(each))
_STATIC_METHODS = ("str.maketrans", "bytes.maketrans", "bytearray.maketrans")
_READING_NAMES = frozenset(known.READING_FUNCTIONS)
_READING_PREFIXES = tuple(name[:-1] for name in known.READING_FUNCTIONS if name.endswith("*"))


class Native(NamedTuple):
    """A call of native code. A method has a `home`, the class that defines it, and `self` as its first argument."""

    module: str
    home: type | None
    name: str
    arguments: list[Any]
    keywords: dict[str, Any]

    @property
    def is_contained(self) -> bool:
        """Whether it changes nothing but `self`."""
        if self.name in known.UNCONTAINED and not (self.name == "set" and self.home is None):
            return False
        if self.home is not None:
            return is_contained(self.home)
        path = f"{self.module}:{self.name}"
        return self.module in known.CONTAINED_MODULES or path in _READING_NAMES or path.startswith(_READING_PREFIXES)

    @property
    def only_reads(self) -> bool:
        """Whether a contained method leaves `self` as it is."""
        is_immutable = self.home is not None and static.name_of(self.home) in known.IMMUTABLE_CLASSES
        if static.is_dunder(self.name):
            return self.name not in known.CHANGING_SPECIAL_METHODS or (is_immutable and self.name == "__call__")
        return is_immutable or self.name in known.READING_METHODS


def identify(function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Native | None:
    """None for a callable that is no native function or method."""
    kind = type(function)
    if id(kind) in UNBOUND_METHODS:
        return _method(function.__objclass__, function.__name__, arguments, keywords)
    if kind is types.MethodWrapperType:
        return _method(function.__objclass__, function.__name__, [function.__self__, *arguments], keywords)
    if static.is_a(function, types.BuiltinFunctionType):
        return _builtin(function, arguments, keywords)
    if static.name_of(kind) == "cython_function_or_method":
        # Its class is not recorded, but it is among those of `self`.
        bases = static.mro_of(type(arguments[0])) if arguments else ()
        home = next((base for base in bases if static.namespace_of(base).get(function.__name__) is function), None)
        return Native(str(function.__module__), home, function.__name__, arguments, keywords)
    return None


def _builtin(function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Native:
    name, owner = function.__name__, function.__self__
    if type(owner) is types.ModuleType:
        return Native(vars(owner).get("__name__", ""), None, name, arguments, keywords)
    if static.is_a(owner, type) and (home := _home_of(owner, name)) and not _is_method(home, name):
        # A class method, or `__new__`: it makes an instance, as a function of the module would.
        return Native(module_of(home), None, static.name_of(home) if name == "__new__" else name, arguments, keywords)
    if owner is not None and (home := _home_of(type(owner), name)):
        return _method(home, name, [owner, *arguments], keywords)
    return Native("builtins" if function.__qualname__ in _STATIC_METHODS else "", None, name, arguments, keywords)


def _method(home: type, name: str, arguments: list[Any], keywords: dict[str, Any]) -> Native:
    return Native(module_of(home), home, name, arguments, keywords)


def _home_of(cls: type, name: str) -> type | None:
    """The first class with a native method of that name. `super()` may have passed over some that override it."""
    entries = ((base, static.namespace_of(base).get(name)) for base in static.mro_of(cls))
    return next((base for base, entry in entries if id(type(entry)) in _NATIVE_ENTRIES), None)


def _is_method(home: type, name: str) -> bool:
    return id(type(static.namespace_of(home)[name])) in UNBOUND_METHODS


def module_of(cls: type) -> str:
    """Some extensions leave their classes in `builtins`. Python's own lie together in the interpreter's memory."""
    module = static.module_of(cls)
    is_pythons = _CORE_CLASSES[0] <= id(cls) <= _CORE_CLASSES[-1] or type.__subclasscheck__(BaseException, cls)
    return "" if module == "builtins" and not is_pythons else module


def is_contained(cls: type) -> bool:
    """Whether the native methods that this very class defines change nothing but `self`."""
    return module_of(cls) in known.CONTAINED_MODULES


def only_computes(cls: type) -> bool:
    """Whether the getters and operators that this very class defines are known to change nothing."""
    return static.dotted_name_of(cls) in known.COMPUTING_CLASSES


def is_computing_member(owner: Any, member: str) -> bool:
    """Whether the owner's class is from a library that only computes, where stepping would find nothing."""
    cls = type(owner.__self__ if type(owner) is types.MethodType and member == "__repr__" else owner)
    return f"{static.module_of(cls)}.".startswith(known.COMPUTING_PACKAGES)


def unusual_methods(cls: type, names: tuple[str, ...]) -> list[str]:
    """Those of these special methods that are neither written in Python nor a contained class's own."""
    methods = ((name, static.find_in_class(cls, name)[1]) for name in names)
    return [
        name
        for name, method in methods
        if not (method is static.ABSENT or method is None or type(method) is types.FunctionType)
        and not (id(type(method)) in UNBOUND_METHODS and method.__name__ == name and is_contained(method.__objclass__))
    ]


def borrowed_methods(cls: type) -> dict[str, Any]:
    """The special methods of a class that are some other object's native code: a cache, a partial, a bound built-in."""
    found = {}
    for base in reversed(static.mro_of(cls)):
        namespace = static.namespace_of(base)
        if static.is_on_heap(base) and not _BORROWED.isdisjoint(map(id, map(type, namespace.values()))):
            for name, member in namespace.items():
                if id(type(member)) in _BORROWED and type(name) is str and static.is_dunder(name):
                    found[name] = member.__func__ if type(member) is staticmethod else member
    return {name: each for name, each in found.items() if id(type(each)) in _BORROWED and name not in _NO_OPERATORS}


def is_iterator(cls: type) -> bool:
    """Whether native code keeps the position of this class's instances."""
    kinds = (type(static.find_in_class(cls, name)[1]) for name in ("__next__", "__anext__"))
    is_native = any(kind is types.WrapperDescriptorType for kind in kinds)
    return cls is types.CoroutineType or (is_native and not forwards(cls) and not is_python_stream(cls))


def is_python_stream(cls: type) -> bool:
    """Whether it is a stream whose state is all in Python's hands."""
    bases = [name for name in map(static.dotted_name_of, static.mro_of(cls)) if name.startswith("_io.")]
    return bool(bases) and known.ABSTRACT_STREAMS.issuperset(bases)


def forwards(cls: type) -> bool:
    """Whether an instance passes what is done to it on to another object. It then has every method."""
    return any(static.dotted_name_of(base) in known.FORWARDING_CLASSES for base in static.mro_of(cls))
