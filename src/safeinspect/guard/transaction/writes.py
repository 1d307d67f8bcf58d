"""Saving the place that an operation is about to write to. An operation that has no place here cannot be undone."""

from __future__ import annotations

import _random
import _thread
import collections
import io
import itertools
import types
from collections.abc import Callable
from typing import Any

from safeinspect import static
from safeinspect.base.causes import Reason
from safeinspect.guard.transaction import InDoubt, Refused, containers, natives, places
from safeinspect.guard.transaction.journal import Journal
from safeinspect.guard.transaction.natives import Native
from safeinspect.libraries.natives import STREAM_READS

_CONTAINERS: dict[type, Any] = {
    collections.OrderedDict: containers.OrderedMapping,
    dict: containers.Mapping,
    list: containers.List,
    bytearray: containers.List,
    set: containers.Set,
    collections.deque: containers.Deque,
}
_HOMES = static.ids_of(*_CONTAINERS, collections.defaultdict)
_SETTING_A_KEY = ("__setitem__", "setdefault", "__missing__")
_APPENDING = ("append", "extend", "__iadd__")
_ADDING = frozenset({*_SETTING_A_KEY, *_APPENDING, "appendleft", "extendleft", "add", "update", "__ior__"})
_BY_KEY = ("__delitem__", "pop", "discard", "remove", "add", "setdefault")
_NATIVE_FIELDS = static.ids_of(types.MemberDescriptorType, types.GetSetDescriptorType)
_ThreadLocal = _thread._local


def before_method(journal: Journal, call: Native) -> None:
    """For a method that may change `self`."""
    home, name, (owner, *arguments) = call.home, call.name, call.arguments
    if id(home) in _HOMES:
        before_container(journal, owner, name, arguments)
    elif home is itertools.count and name == "__next__" and _counts_by_one(owner):
        journal.place(places.Count, owner)
    elif home is _random.Random:
        journal.place(places.RandomState, owner)
    elif static.is_a(owner, io.BytesIO):
        if name not in STREAM_READS:
            raise Refused(Reason.CHANGE, "a BytesIO")
        journal.place(places.Stream, owner)
    elif natives.is_python_stream(type(owner)):
        if name in ("close", "__exit__"):
            before_variable(journal, static.instance_dict(owner), "__IOBase_closed")
    elif natives.is_iterator(type(owner)):
        raise Refused(Reason.ITERATOR)
    else:
        raise InDoubt


def before_container(journal: Journal, container: Any, method: str = "", arguments: list[Any] | None = None) -> None:
    """For a method of a built-in container, or with none, for any change to it."""
    base: Any = next((base for base in _CONTAINERS if static.is_a(container, base)), None)
    if base is None:
        raise InDoubt
    first = arguments[0] if arguments else static.ABSENT
    if _changes_nothing(base, container, method, first):
        return
    place = journal.place(_CONTAINERS[base], container)
    if base is dict and method in _SETTING_A_KEY:
        place.save_key(first)
    elif type(place) is not containers.List:
        place.save_all(only_adds=method in _ADDING)
    elif method == "pop" and not arguments:
        place.save_from(max(base.__len__(container) - 1, 0))
    elif method == "__setitem__" and type(first) is int and base.__len__(container):
        place.save_item(first % base.__len__(container))
    elif method not in _APPENDING:
        place.save_all()
        place.changes_while_unwinding |= method == "sort"  # It holds the items aside, and puts them back at its end.


def before_new_keys(journal: Journal, mapping: dict[Any, Any]) -> None:
    """For native code that only ever adds to a dictionary."""
    journal.place(containers.Mapping, mapping)


def before_attribute(journal: Journal, owner: Any, name: str, deletes: bool) -> None:
    """For the ordinary way of setting or deleting an attribute."""
    field = static.find_in_class(type(owner), name)[1]
    if id(type(field)) in _NATIVE_FIELDS:
        # An extension's own fields may be worked out from others, or be stored as no object at all.
        if not static.is_trusted(field.__objclass__) and static.has_foreign_native_base(field.__objclass__):
            raise InDoubt
        before_reference(journal, places.slot, owner, field)
    elif static.is_a(owner, type):
        before_reference(journal, places.class_attribute, owner, name)
    elif static.is_a(owner, _ThreadLocal):
        before_variable(journal, _ThreadLocal.__getattribute__(owner, "__dict__"), name, deletes)
    else:
        before_variable(journal, static.instance_dict(owner), name, deletes)


def before_variable(journal: Journal, namespace: dict[str, Any], name: str, deletes: bool = False) -> None:
    if type(namespace) is dict and not deletes:
        journal.place(containers.Mapping, namespace).save_key(name)
    else:
        before_container(journal, namespace, "__delitem__" if deletes else "__setitem__", [name])


def before_reference(journal: Journal, kind: Callable[..., places.Reference], owner: object, *details: object) -> None:
    known = len(journal.places)
    place = journal.place(kind, owner, *details)
    if len(journal.places) > known:
        places.check_deaths([place.before])


def _changes_nothing(base: Any, container: Any, method: str, key: object) -> bool:
    """Removing what is not there is common, and so is adding what is. Neither is worth saving a whole container for."""
    is_hashed = base is set or base is dict or base is collections.OrderedDict
    if not is_hashed or method not in _BY_KEY or key is static.ABSENT or not containers.hashes_natively(key):
        return False
    return base.__contains__(container, key) is (method in _ADDING)


def _counts_by_one(count: Any) -> bool:
    return bool(itertools.count.__repr__(count) == f"count({places.Count(count).read()})")
