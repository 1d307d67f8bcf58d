"""Which of the things that a debugger does to a value would run the program's code."""

from __future__ import annotations

import types
from importlib.machinery import ModuleSpec
from typing import Any

from safeinspect import static
from safeinspect.static import blame, layouts, purity
from safeinspect.static.probes import ARRAY_ATTRIBUTES

# isinstance() and dir() go through these.
_TYPE_HOOKS = frozenset({"__getattribute__", "__class__"})
_METACLASS_HOOKS = _TYPE_HOOKS | {
    *("__getattr__", "__hash__", "__eq__", "__ne__", "__repr__", "__str__", "__bool__", "__len__"),
    *("__name__", "__qualname__", "__mro__", "__bases__", "__dict__", "__get__", "__set__"),
}
_PROBE_HOOKS = ARRAY_ATTRIBUTES | {"__getattr__", "__len__", "__iter__", "__dict__", "__rmod__", "isoformat"}
_TEXT_HOOKS = frozenset({"__repr__", "__str__"})
# Asked of a class that is itself the value.
_ASKED_OF_A_CLASS = ("__iter__", "__len__", "__get__", "__set__", "__delete__", "__code__", "__wrapped__")
_ITEM_HOOKS = frozenset({"__len__", "__iter__", "__getitem__", "__bool__", "items", "keys"})
_KEY_HOOKS = frozenset({"__hash__", "__eq__", "__lt__", "__gt__"})
_ALL_HOOKS = _METACLASS_HOOKS | _PROBE_HOOKS | _TEXT_HOOKS | _ITEM_HOOKS | _KEY_HOOKS | {"__dir__"}
_SPARE_PROOFS = 256
_SEQUENCES = (str, bytes, bytearray, list, tuple, dict, set, frozenset)


def _hooks_of(cls: type) -> set[str]:
    """The hooks that this class gets from anywhere but a trusted built-in type."""
    found: set[str] = set()
    for base in static.mro_of(cls):
        if not static.is_trusted(base):
            found.update(filter(static.namespace_of(base).__contains__, _ALL_HOOKS))
    # Python gives most classes a harmless `__dict__` getter of their own.
    stock_getter = type(static.find_in_class(cls, "__dict__")[1]) is types.GetSetDescriptorType
    if "__dict__" in found and stock_getter and not static.has_foreign_native_base(cls):
        found.remove("__dict__")
    return found


def _is_inert_metaclass(metaclass: type) -> bool:
    module = static.find_in_class(metaclass, "__module__")[1]
    return id(type(module)) in static.ids_of(str, types.GetSetDescriptorType) and _hooks_of(metaclass).isdisjoint(
        _METACLASS_HOOKS
    )


class Traits:
    """Facts about one class. Classes can be changed, so these are kept for one request at most."""

    __slots__ = (
        *("cls", "inert_items", "inert_key", "inert_names", "inert_probes", "inert_text", "inert_type"),
        *("is_plain", "places", "reader"),
    )

    def __init__(self, cls: type) -> None:
        self.cls = cls
        self.places: dict[str, str] = {}
        hooks = _hooks_of(cls)
        metaclass = type(cls)
        self.inert_type = (
            hooks.isdisjoint(_TYPE_HOOKS)
            and (metaclass is type or _is_inert_metaclass(metaclass))
            and bool(static.module_of(cls))
        )
        self.inert_names = self.inert_type and hooks.isdisjoint(("__dir__", "__dict__"))
        self.inert_items = hooks.isdisjoint(_ITEM_HOOKS)
        self.inert_key = hooks.isdisjoint(_KEY_HOOKS)
        self.is_plain = all(base is object or not static.is_native(base) for base in static.mro_of(cls))
        self.reader = None if "__str__" in hooks else layouts.repr_reader(cls)
        if self.reader:
            hooks.discard("__repr__")
        is_container = any(type.__subclasscheck__(base, cls) for base in _SEQUENCES)
        # Whether all that a row asks for is inert, the text aside.
        self.inert_probes = (
            self.inert_type and hooks.isdisjoint(_PROBE_HOOKS) and (self.inert_items or not is_container)
        )
        self.inert_text = self.inert_probes and hooks.isdisjoint(_TEXT_HOOKS)

    def place_of(self, member: str) -> str:
        if member not in self.places:
            self.places[member] = blame.place_of_member(self.cls, member)
        return self.places[member]


class TraitsCache(dict[int, Traits]):
    _spare_proofs = _SPARE_PROOFS

    def clear(self) -> None:
        super().clear()
        self._spare_proofs = _SPARE_PROOFS

    def of(self, value: object) -> Traits:
        cls = type(value)
        traits = self.get(id(cls))
        if traits is None:
            traits = self[id(cls)] = Traits(cls)
        return traits

    def has_inert_text(self, value: Any) -> bool:
        """Whether making a row for this value runs no code, leaving aside the values that it holds."""
        if not self.of(value).inert_text:
            return False
        if static.is_a(value, type):
            unprobed = all(static.find_in_class(value, name)[0] is None for name in ARRAY_ATTRIBUTES)
            return unprobed and all(
                static.read_stored(value, name) is not static.NEEDS_CODE for name in _ASKED_OF_A_CLASS
            )
        attributes = static.instance_dict(value)
        if _may_be_an_array(attributes):
            return False
        return not static.is_a(value, types.ModuleType) or _is_plain_module(attributes)

    def have_pure_text(self, values: list[object]) -> bool:
        """Whether a row that shows these values runs only Python code that is proved to do nothing but read.

        A proof is far slower than the call, and has no time limit. So a request has one for each row, and few to spare.
        """
        if len(values) - 1 > self._spare_proofs:
            return False
        self._spare_proofs -= len(values[1:])
        return all(self.has_inert_probes(value) and purity.has_pure_text(value) for value in values)

    def has_inert_probes(self, value: object) -> bool:
        """Whether this is an instance of Python classes, and all that its row asks for but the text runs no code."""
        traits = self.of(value)
        return traits.inert_probes and traits.is_plain and not _may_be_an_array(static.instance_dict(value))

    def has_inert_names(self, value: object) -> bool:
        """Whether `dir` runs no code."""
        attributes = static.instance_dict(value)
        return (
            self.of(value).inert_names
            and type(attributes) is dict
            and all(type(name) is str for name in list(attributes))
            and not (static.is_a(value, types.ModuleType) and "__dir__" in attributes)
            and type(value) is not types.MethodType
        )


def _may_be_an_array(attributes: dict[str, Any]) -> bool:
    return any(map(dict.keys(attributes).__contains__, ARRAY_ATTRIBUTES))


def _is_plain_module(attributes: dict[str, Any]) -> bool:
    """A module with no spec, or with no origin in it, asks its loader for its text."""
    spec = dict.get(attributes, "__spec__")
    named = type(spec) is ModuleSpec and all(type(static.read_stored(spec, name)) is str for name in ("origin", "name"))
    return named and not dict.__contains__(attributes, "__getattr__")
