"""Which of the things that a debugger does to a value would run the program's code.

To show one row, a debugger asks for the value's class, its length, its text, and whether it has a `shape`. Each of
those runs code only if the class overrides some special method, which is called a hook here. A question that runs no
code is called inert. `Traits` works out from a class's hooks which questions are inert for its instances, so that most
rows can be made with no protection at all.
"""

from __future__ import annotations

import functools
import types
from importlib.machinery import ModuleSpec
from typing import Any

from safeinspect import static
from safeinspect.base import stand_ins
from safeinspect.cpython.memory import looks_up_as_object_does
from safeinspect.static import layouts, purity
from safeinspect.static.models import PlainModels
from safeinspect.static.plain import PlainValues

# A debugger tries these on every value, to see whether it is an array or a table.
ASKED_OF_ALL = frozenset({"shape", "dtype"})
# Those, and what is asked next of a value that seems to be one.
ARRAY_ATTRIBUTES = ASKED_OF_ALL | {"iloc", "ndim"}
_ARRAY_NAMES = tuple(ARRAY_ATTRIBUTES)  # Given a set, `isdisjoint` might hash the program's keys instead.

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
_PROBED = (*ASKED_OF_ALL, "__len__", "__getattr__", "__getattribute__")
_NATIVE_MEMBERS = static.ids_of(
    types.WrapperDescriptorType, types.MethodDescriptorType, types.GetSetDescriptorType, types.MemberDescriptorType
)
_SPARE_PROOFS = 256
_SEQUENCES = (str, bytes, bytearray, list, tuple, dict, set, frozenset)


def _hooks_of(cls: type) -> set[str]:
    """The hooks that this class gets from anywhere but a trusted built-in type."""
    found: set[str] = set()
    for base in static.mro_of(cls):
        if not static.is_trusted(base):
            found.update(filter(static.namespace_of(base).__contains__, _ALL_HOOKS))
    if "__getattribute__" in found and looks_up_as_object_does(cls):
        found.remove("__getattribute__")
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

    def __init__(self, cls: type) -> None:
        self.cls = cls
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
        self.is_all_python = static.is_all_python(cls)
        self.dict_of = static.dict_reader(cls) if self.is_all_python else static.instance_dict
        self.stand_ins: dict[bool, type[stand_ins.KnownText]] = {}  # by whether `str` may be asked of them
        self.reader = None if "__str__" in hooks else layouts.repr_reader(cls)
        if self.reader:
            hooks.discard("__repr__")
        is_container = any(type.__subclasscheck__(base, cls) for base in _SEQUENCES)
        # Whether all that a row asks for is inert, the text aside.
        self.inert_probes = (
            self.inert_type and hooks.isdisjoint(_PROBE_HOOKS) and (self.inert_items or not is_container)
        )
        self.inert_text = self.inert_probes and hooks.isdisjoint(_TEXT_HOOKS)

    @functools.cached_property
    def has_probes_in_python(self) -> bool:
        """Whether asking for a length or a shape runs the program's Python code, which may keep a record of that."""
        members = (static.find_in_class(self.cls, name)[1] for name in _PROBED)
        return any(each is not static.ABSENT and id(type(each)) not in _NATIVE_MEMBERS for each in members)

    @functools.cached_property
    def slot_names(self) -> list[str]:
        members = (member for base in reversed(static.mro_of(self.cls)) for member in static.namespace_of(base).items())
        return [name for name, each in members if type(each) is types.MemberDescriptorType]


class TraitsCache(dict[int, Traits]):
    _spare_proofs = _SPARE_PROOFS

    @functools.cached_property
    def plain(self) -> PlainValues:
        return PlainValues()

    @functools.cached_property
    def _models(self) -> PlainModels:
        return PlainModels(lambda cls: _hooks_of(cls) - ARRAY_ATTRIBUTES)

    @functools.cached_property
    def prover(self) -> purity.Prover:
        return purity.Prover()

    def of(self, value: object) -> Traits:
        try:
            return self[id(type(value))]
        except KeyError:
            return self.setdefault(id(type(value)), Traits(type(value)))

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
        is_module = static.is_a(value, types.ModuleType)
        return not is_module or (has_text_from_its_spec(value) and not dict.__contains__(attributes, "__getattr__"))

    def have_pure_text(self, values: list[object], sure_to_be_shown: object) -> bool:
        """Whether a row that shows these values runs only code that is known or proved to do nothing but read.

        A proof is far slower than the call, and has no time limit. So a request has one for each row, and few to spare.
        """
        if len(values) - 1 > self._spare_proofs:
            return False
        self._spare_proofs -= len(values[1:])
        unknown = (value for value in values if not self._has_plain_text(value))
        return all(
            self.has_inert_probes(value) and self.prover.has_pure_text(value, is_sure_to_run=value is sure_to_be_shown)
            for value in unknown
        )

    def harmless_form(self, value: object, *, with_str: bool) -> Any:
        """The value if its text is pure, a stand-in if that text only stores attributes, or else `static.ABSENT`."""
        traits, cls = self.of(value), type(value)
        if self._has_plain_text(value):
            return value
        texts = self.prover.texts_despite_stores(value, with_str=with_str) if self.has_inert_probes(value) else None
        if not texts or "__repr__" not in texts:  # The default repr would show the address of the stand-in.
            return value if texts == {} else static.ABSENT
        if with_str not in traits.stand_ins:
            names = static.name_of(cls), static.qualified_name_of(cls), static.module_of(cls)
            traits.stand_ins[with_str] = stand_ins.class_like(*names, texts)
        return traits.stand_ins[with_str](texts)

    def _has_plain_text(self, value: object) -> bool:
        if self._models.is_model(value):
            asked = ARRAY_ATTRIBUTES - {"dtype"} if self._models.has_plain_dtype(value) else ARRAY_ATTRIBUTES
            return self.has_pure_probes(value, asked) and self._models.has_plain_layers(value)  # The slower is last.
        return value in self.plain

    def has_inert_probes(self, value: object) -> bool:
        """Whether this is an instance of Python classes, and all that its row asks for but the text runs no code."""
        traits = self.of(value)
        return traits.inert_probes and traits.is_all_python and not _may_be_an_array(traits.dict_of(value))

    def has_pure_probes(self, value: object, asked: frozenset[str] = ARRAY_ATTRIBUTES) -> bool:
        """Whether the code that a host runs to learn the value's length and shape is proved to do nothing but read."""
        prover = self.prover
        return prover.has_pure_length(value) and all(prover.has_plain_answer(value, name) for name in asked)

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
    return not dict.keys(attributes).isdisjoint(_ARRAY_NAMES)


def has_text_from_its_spec(module: object) -> bool:
    """A module with no spec, or with no origin in it, asks its loader for its text."""
    attributes = static.instance_dict(module)
    spec = dict.get(attributes, "__spec__")
    named = type(spec) is ModuleSpec and all(type(static.read_stored(spec, name)) is str for name in ("origin", "name"))
    return named and dict.__contains__(attributes, "__loader__")
