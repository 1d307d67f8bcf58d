"""Where a method of a built-in class writes. A method that has no place here cannot be undone."""

from __future__ import annotations

import _random
import _thread
import collections
import io
import itertools
import types
from typing import Any

from safeinspect import static
from safeinspect.base.causes import Reason
from safeinspect.guard.transaction import natives, places
from safeinspect.guard.transaction.natives import Native
from safeinspect.guard.transaction.places import Place
from safeinspect.guard.transaction.verdicts import InDoubt, Refused
from safeinspect.libraries.natives import STREAM_READS

_MOST_COPIED = 100_000  # items; a container is copied before a method that may change any part of it
_MAPPINGS = static.ids_of(dict, collections.defaultdict, collections.OrderedDict)
_SEQUENCES = static.ids_of(list, bytearray, collections.deque)
_BASES = (collections.OrderedDict, dict, list, set, collections.deque, bytearray)
_NATIVE_FIELDS = static.ids_of(types.MemberDescriptorType, types.GetSetDescriptorType)
_ThreadLocal = _thread._local


def of_method(call: Native) -> Place | None:
    """The place that a method may change in `self`. None if it is going to change nothing."""
    home, name, (owner, *arguments) = call.home, call.name, call.arguments
    if id(home) in _MAPPINGS:
        return _of_mapping(collections.OrderedDict if home is collections.OrderedDict else dict, owner, name, arguments)
    if id(home) in _SEQUENCES:
        return _of_sequence(home, owner, name, arguments)
    if home is set:
        return places.Member(owner, arguments[0]) if name == "add" else _whole(set, owner)
    if (
        home is itertools.count
        and name == "__next__"
        and itertools.count.__repr__(owner) == f"count({places.Count(owner).read()})"
    ):
        return places.Count(owner)
    if home is _random.Random:
        return places.RandomState(owner)
    if static.is_a(owner, io.BytesIO):
        if name not in STREAM_READS:
            raise Refused(Reason.CHANGE, "a BytesIO")
        return places.Stream(owner)
    if natives.is_python_stream(type(owner)):
        closes = name in ("close", "__exit__")
        return places.Key(dict, static.instance_dict(owner), "__IOBase_closed") if closes else None
    if natives.is_iterator(type(owner)):
        raise Refused(Reason.ITERATOR)
    raise InDoubt


def of_container(container: object) -> Place:
    """The place for any change to a container."""
    base = next((base for base in _BASES if static.is_a(container, base)), None)
    if base is None:
        raise InDoubt
    return _whole(base, container)


def of_attribute(owner: Any, name: str, deletes: bool) -> Place | None:
    """The place that the ordinary way of setting or deleting an attribute writes to."""
    field = static.find_in_class(type(owner), name)[1]
    if id(type(field)) in _NATIVE_FIELDS:
        # An extension's own fields may be worked out from others, or be stored as no object at all.
        if not static.is_trusted(field.__objclass__) and static.has_foreign_native_base(field.__objclass__):
            raise InDoubt
        return places.Slot(field, owner)
    if static.is_a(owner, type):
        return places.ClassAttribute(owner, name)
    if static.is_a(owner, _ThreadLocal):
        attributes = _ThreadLocal.__getattribute__(owner, "__dict__")
    else:
        attributes = static.instance_dict(owner)
    return _of_mapping(dict, attributes, "__delitem__" if deletes else "__setitem__", [name])


def of_variable(namespace: dict[str, Any], name: str, deletes: bool) -> Place | None:
    return _of_mapping(dict, namespace, "__delitem__" if deletes else "__setitem__", [name])


def _of_mapping(base: Any, mapping: Any, name: str, arguments: list[Any]) -> Place | None:
    if name in ("__setitem__", "setdefault", "__missing__"):
        return places.Key(base, mapping, arguments[0])
    if name in ("__delitem__", "pop") and not dict.__contains__(mapping, arguments[0]):
        return None
    return _whole(base, mapping)  # Putting a key back takes the order of the others.


def _of_sequence(base: Any, sequence: Any, name: str, arguments: list[Any]) -> Place:
    length = base.__len__(sequence)
    if base is collections.deque and base.maxlen.__get__(sequence) is not None:
        return _whole(base, sequence)  # Adding at one end may drop an item at the other.
    if name == "append" and base is not bytearray:
        return places.Items(base, sequence, length, only=arguments[0])
    if name in ("append", "extend", "__iadd__"):
        return places.Items(base, sequence, length)
    if name == "pop" and not arguments:
        return places.Items(base, sequence, max(length - 1, 0), length)
    if name == "__setitem__" and type(arguments[0]) is int and length:
        return places.Items(base, sequence, arguments[0] % length, arguments[0] % length + 1)
    return _whole(base, sequence)


def _whole(base: Any, container: Any) -> Place:
    if base.__len__(container) > _MOST_COPIED:
        raise Refused(Reason.CHANGE, f"a large {static.name_of(base)}")
    if base is set:
        return places.Members(container)
    return places.Items(base, container) if id(base) in _SEQUENCES else places.Entries(base, container)
