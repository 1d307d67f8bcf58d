"""How a class reads and assigns the attribute of one name. A proof asks this at nearly every instruction."""

from __future__ import annotations

import types
from collections.abc import Callable
from typing import Any

from safeinspect import static
from safeinspect.cpython.memory import looks_up_as_object_does

_GETATTR = getattr  # as it is now, whatever a test patches later


def _hooks(cls: type) -> list[bool]:
    return [static.find_in_class(cls, hook)[0] is not None for hook in ("__get__", "__set__", "__delete__")]


_USUAL_DESCRIPTOR_HOOKS = {id(cls): _hooks(cls) for cls in (object, property, types.FunctionType)}


class Lookups(dict[str, "Lookup"]):
    """Those of one class, by name, and what they have in common."""

    def __init__(self, cls: type) -> None:
        self.cls = cls  # so that its address stays taken
        self.has_hook = static.overrides(cls, "__getattribute__")
        self.has_fallback = static.overrides(cls, "__getattr__")
        self.is_generic = not (self.has_hook or type.__subclasscheck__(type, cls)) or looks_up_as_object_does(cls)
        self.is_ordinary = self.is_generic and static.is_all_python(cls)
        self.dict_of = static.dict_reader(cls) if self.is_ordinary else static.instance_dict
        self.assigns_as_usual = self.is_ordinary and static.find_in_class(cls, "__setattr__")[0] is object

    def __missing__(self, name: str) -> Lookup:
        return self.setdefault(name, Lookup(self, name))


class Lookup:
    """How one class reads and assigns the attribute of one name."""

    def __init__(self, common: Lookups, name: str) -> None:
        self.descriptor = static.find_in_class(common.cls, name)[1]
        self.has_hook, self.is_generic = common.has_hook, common.is_generic
        self._dict_of = common.dict_of
        self.is_slot = type(self.descriptor) is types.MemberDescriptorType
        gets, sets, deletes = _USUAL_DESCRIPTOR_HOOKS.get(id(type(self.descriptor))) or _hooks(type(self.descriptor))
        self.is_in_dict = bool(static.has_dict(common.cls)) and not (sets or deletes)
        self.read: Callable[[Any, str], Any] = static.read_attribute
        if common.is_ordinary and not (gets or common.has_fallback):
            self.read = _GETATTR  # It is several times quicker.
        elif self.is_generic and self.has_hook:
            self.read = static.read_stored  # An extension's class, such as a socket's, has a hook that is object's.
        self.stored_name = self.descriptor.__name__ if self.is_slot else name  # A slot may have a second name.
        has_room = "__slots__" in static.namespace_of(self.descriptor.__objclass__) if self.is_slot else self.is_in_dict
        self.is_assignable = common.assigns_as_usual and has_room

    def holder(self, owner: object) -> object:
        """What has the attribute's value: the instance for a slot, its dictionary, or None if code decides."""
        if not self.is_generic:
            return None
        return owner if self.is_slot else self._dict_of(owner) if self.is_in_dict else None
