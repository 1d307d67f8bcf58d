"""Reading types and stored state without running any of the program's code.

`isinstance`, `__class__`, and hashing or comparing a class can all run such code. So types are compared by
identity, and classes are read through the descriptors of `type` itself.

This file has the basic questions, such as `read_attribute`, which gives NEEDS_CODE where `getattr` would run code. A
built-in type is called trusted if its own methods are known to reach nothing but the values that it holds. The modules
build on that. `traits` says which of a debugger's questions would run code for a class, and `layouts` how the reprs
that Python provides are put together. `text` uses both to size up a value's text, and `purity` works out what a
simple getter gives. `blame` names the code at fault when something has gone wrong.
"""

from __future__ import annotations

import builtins
import collections
import sys
import types
from collections.abc import Callable, Mapping
from typing import Any

from safeinspect.cpython.memory import generic_get_dict

ABSENT: Any = object()
NEEDS_CODE: Any = object()

mro_of: Callable[[type], tuple[type, ...]] = type.__dict__["__mro__"].__get__
namespace_of: Callable[[type], Mapping[str, Any]] = type.__dict__["__dict__"].__get__
_flags_of: Callable[[type], int] = type.__dict__["__flags__"].__get__
has_dict: Callable[[type], int] = type.__dict__["__dictoffset__"].__get__
_is_base_of: Callable[[type, type], bool] = type.__subclasscheck__
_name_of, _module_of = type.__dict__["__name__"].__get__, type.__dict__["__module__"].__get__
_IMMUTABLE, _HEAP_TYPE = 1 << 8, 1 << 9


def ids_of(*classes: type) -> frozenset[int]:
    """A set to test `id(type(value))` against, which never hashes a class."""
    return frozenset(map(id, classes))


SCALARS = ids_of(type(None), bool, int, float, str, bytes)
CONTAINERS = ids_of(list, tuple, set, frozenset, dict)
ROUTINES = ids_of(types.FunctionType, types.MethodType, types.BuiltinFunctionType, types.MethodWrapperType)
# Descriptors that give a stored value or a bound method, and do nothing else.
INERT_DESCRIPTORS = ids_of(
    types.FunctionType,
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
    types.ClassMethodDescriptorType,
    types.MemberDescriptorType,
    staticmethod,
    type(collections.namedtuple("Sample", "field").field),  # type: ignore[attr-defined]
)
# Built-in types whose own slots reach nothing but the values that they hold.
_TRUSTED = ids_of(
    *(object, type, type(None), type(...), type(NotImplemented), bool, int, float, complex, str, bytes, bytearray),
    *(tuple, list, dict, set, frozenset, range, slice, property, type({}.keys()), type({}.values()), type({}.items())),
    *(collections.deque, collections.defaultdict, collections.OrderedDict, types.SimpleNamespace),
    *(types.FunctionType, types.BuiltinFunctionType, types.MethodType, types.MethodWrapperType, types.ModuleType),
    *(types.MethodDescriptorType, types.WrapperDescriptorType, types.ClassMethodDescriptorType),
    *(types.MemberDescriptorType, types.GetSetDescriptorType, types.CodeType, types.FrameType, types.TracebackType),
    *(types.GeneratorType, types.CoroutineType, types.AsyncGeneratorType, types.MappingProxyType),
    *(BaseException, KeyError, AttributeError, NameError),
    *(
        error
        for error in vars(builtins).values()
        if type(error) is type and issubclass(error, BaseException) and "__str__" not in vars(error)
    ),
)
# The same, for native types that are not worth an import.
_TRUSTED_BY_NAME = {"datetime.date", "datetime.timedelta", "decimal.Decimal", "_thread.lock", "_thread.RLock"}
_GETTERS_THAT_RUN_CODE = {"__annotations__", "__annotate__", "__doc__", "__isabstractmethod__", "__type_params__"}


def is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def exact_text(text: str) -> str:
    """A true `str`, since a subclass brings its own methods with it."""
    return text if type(text) is str else "".join((text, ""))


def name_of(cls: type) -> str:
    return exact_text(_name_of(cls))


def qualified_name_of(cls: type) -> str:
    return exact_text(type.__dict__["__qualname__"].__get__(cls))


def module_of(cls: type) -> str:
    try:
        module = _module_of(cls)
    except AttributeError:
        return ""
    return module if type(module) is str else ""


def dotted_name_of(cls: type) -> str:
    return f"{module_of(cls)}.{name_of(cls)}"


def package_of(cls: type) -> str:
    return module_of(cls).partition(".")[0]


def is_a(value: object, cls: type) -> bool:
    """`isinstance` by the real type alone."""
    return _is_base_of(cls, type(value))


def is_on_heap(cls: type) -> bool:
    """False for a class that is part of the interpreter's, or an extension's, own data."""
    return bool(_flags_of(cls) & _HEAP_TYPE)


def is_trusted(cls: type) -> bool:
    """Whether this very class is native and its slots are known to be harmless."""
    if id(cls) in _TRUSTED:
        return True
    flags = _flags_of(cls)
    return bool(flags & _IMMUTABLE or not flags & _HEAP_TYPE) and dotted_name_of(cls) in _TRUSTED_BY_NAME


def is_native(cls: type) -> bool:
    """Whether this very class is written in C."""
    namespace = namespace_of(cls)
    return (
        not _flags_of(cls) & _HEAP_TYPE
        or type(namespace.get("__new__")) is types.BuiltinFunctionType
        or type(namespace.get("__init__")) is types.WrapperDescriptorType
    )


def is_all_python(cls: type) -> bool:
    return all(base is object or not is_native(base) for base in mro_of(cls))


def has_foreign_native_base(cls: type) -> bool:
    """Whether instances hold native state that belongs to an extension module."""
    for base in mro_of(cls):
        if is_native(base) and not is_trusted(base) and module_of(base) not in ("builtins", "typing"):
            return True
    return False


def find_in_class(cls: type, name: str) -> tuple[type | None, Any]:
    """The first class in the MRO that defines `name`, and what it holds; `(None, ABSENT)` if none does."""
    for base in mro_of(cls):
        namespace = namespace_of(base)
        if name in namespace:
            return base, namespace[name]
    return None, ABSENT


def overrides(cls: type, name: str) -> bool:
    """Whether `name` comes from a class that is not trusted."""
    owner, _ = find_in_class(cls, name)
    return owner is not None and not is_trusted(owner)


def instance_dict(value: object) -> dict[Any, Any]:
    """The real `__dict__`, even where the class hides it. It may be a subclass, so use `dict`'s own methods."""
    if not has_dict(type(value)) or _is_base_of(type, type(value)):
        return {}
    try:
        found: dict[Any, Any] = generic_get_dict(id(value), None)
    except AttributeError:
        return {}
    return found


def dict_reader(cls: type) -> Callable[[object], dict[Any, Any]]:
    """As `instance_dict` for a class that `is_all_python`, but several times quicker if it has the usual getter."""
    owner, getter = find_in_class(cls, "__dict__")
    is_usual = type(getter) is types.GetSetDescriptorType and getter.__name__ == "__dict__"
    return getter.__get__ if is_usual and getter.__objclass__ is owner else instance_dict


def find_loaded(path: str) -> Any:
    """What `module:name.name` is, if that module has been imported; otherwise ABSENT."""
    module, _, names = path.partition(":")
    found: Any = sys.modules.get(module, ABSENT)
    for name in names.split(".") if names and found is not ABSENT else ():
        found = find_in_class(found, name)[1] if is_a(found, type) else dict.get(instance_dict(found), name, ABSENT)
    return found


def locals_of(frame: types.FrameType) -> Mapping[str, Any]:
    """A frame's variables. A class body may keep them in a dict subclass that has methods of its own."""
    variables = frame.f_locals
    return dict(dict.items(variables)) if type(variables) is not dict and is_a(variables, dict) else variables


def variables_of(frame: types.FrameType) -> list[object]:
    """The values of a frame's locals, and of the globals that its code names."""
    return [*locals_of(frame).values(), *map(frame.f_globals.get, frame.f_code.co_names)]


def stored_names(value: object) -> list[str]:
    """The names in the instance and its classes, sorted as `dir` sorts them."""
    keys = list(dict.keys(instance_dict(value)))
    for base in mro_of(value if is_a(value, type) else type(value)):  # type: ignore[arg-type]
        keys.extend(namespace_of(base))
    return sorted({exact_text(key) for key in keys if is_a(key, str)})


def read_attribute(value: object, name: str) -> Any:
    """What `getattr` gives, or raises, if that runs none of the program's code; otherwise NEEDS_CODE."""
    cls = type(value)
    if overrides(cls, "__getattribute__") or (cls is types.MethodType and name not in namespace_of(cls)):
        return NEEDS_CODE
    found = read_stored(value, name)
    if found is not ABSENT:
        return found
    module_hook = is_a(value, types.ModuleType) and dict.__contains__(instance_dict(value), "__getattr__")
    if module_hook or overrides(cls, "__getattr__"):
        return NEEDS_CODE
    return getattr(value, name)


def read_stored(value: Any, name: str) -> Any:
    """What ordinary lookup finds with the class's attribute hooks left out: a value, ABSENT or NEEDS_CODE."""
    cls = type(value)
    owner, attribute = find_in_class(cls, name)
    if not _is_data_descriptor(attribute):
        if is_a(value, type):
            own_owner, own = find_in_class(value, name)
            if own_owner is not None:
                return _bind(own, name, None, value)
        else:
            own = dict.get(instance_dict(value), name, ABSENT)
            if own is not ABSENT:
                return own
    return ABSENT if owner is None else _bind(attribute, name, value, cls)


def _is_data_descriptor(attribute: object) -> bool:
    kind = type(attribute)
    if attribute is ABSENT or kind is types.FunctionType or find_in_class(kind, "__get__")[0] is None:
        return False
    return find_in_class(kind, "__set__")[0] is not None or find_in_class(kind, "__delete__")[0] is not None


def _bind(attribute: Any, name: str, instance: object, cls: type) -> Any:
    kind = type(attribute)
    if kind is types.GetSetDescriptorType:
        inert = instance is None or _is_inert_getter(attribute, name, cls)
    elif kind is classmethod:
        inert = type(attribute.__func__) is types.FunctionType
    elif kind is property:
        inert = instance is None
    elif id(kind) in INERT_DESCRIPTORS:
        inert = True
    else:
        return attribute if find_in_class(kind, "__get__")[0] is None else NEEDS_CODE
    if not inert:
        return NEEDS_CODE
    try:
        return attribute.__get__(instance, cls)
    except AttributeError:
        return ABSENT
    except Exception:
        return NEEDS_CODE


def _is_inert_getter(getter: types.GetSetDescriptorType, name: str, cls: type) -> bool:
    if is_trusted(getter.__objclass__):
        return getter.__name__ not in _GETTERS_THAT_RUN_CODE
    return name in ("__dict__", "__weakref__") and getter.__name__ == name and not has_foreign_native_base(cls)
