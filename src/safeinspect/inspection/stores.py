"""The older containers that a getter can reach, and what it has put into them.

In a copy the collector lists what a getter has made, but nothing tells what it has written to. A getter that fills
`self._items` on its first call would seem to have stored nothing. So the containers that its code names, and those of
the functions that it names, are read before the call and again after it. That runs none of the program's code.

What it caches need not be the items. It may keep only their ids, and give the same items at the next call by way of
those. So it also counts whether any place that was blank has been filled.

The guard knows what a call has written, and asks here only whether the new items' own code could read that.

Only addresses are kept, since a reference would keep alive whatever the getter drops.
"""

from __future__ import annotations

import gc
import types
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from itertools import chain, islice
from typing import Any, NamedTuple

from safeinspect import static
from safeinspect.guard.transaction.memos import MEMOISED
from safeinspect.static import expressions, layouts

_MOST_REACHED, _MOST_ROUNDS = 200, 6
_MOST_ITEMS, _ITEMS_FOLLOWED = 500, 4  # of one container
_HOOKS = ("__get__", "__getattr__", "__wrapped__")
_WRAPPERS = static.ids_of(property, classmethod, staticmethod, types.MethodType, types.CellType, MEMOISED)
_RUN_FOR_A_ROW = ("__repr__", "__str__", "__len__", "__dir__", "__getattr__", "__getattribute__")


class Writes(NamedTuple):
    added: dict[int, Counter[int]]  # by container, what has been put into it, and how often
    has_filled_a_blank: bool


class Stores:
    """Those within reach of some members of one object, as they are now."""

    def __init__(self, owner: object, *members: str) -> None:
        self._owner, self._members = owner, members
        self.contents: dict[int, list[int]] = {}  # by container
        self.namespaces: set[int] = set()  # Reading an object's `__dict__` may make it, so these seem to be new.
        self._fullness = Counter[int]()  # by address; it grows when a blank place there is filled
        self._names: dict[object, None] = dict.fromkeys((*members, *_HOOKS))
        reached = [owner, own] if (own := static.instance_dict(owner)) else [owner]
        tried: dict[int, int | None] = dict.fromkeys(map(id, reached))  # how many of the names, by address
        for _ in range(_MOST_ROUNDS):  # A function that is reached brings new names to look for in the earlier objects.
            for value in reached:
                parts, tried[id(value)] = self._read(value, tried[id(value)])
                for part in parts:
                    if id(part) not in tried and len(reached) < _MOST_REACHED:
                        tried[id(part)] = None
                        reached.append(part)
        self.reach = tried.keys() | self._names.keys()  # addresses and names

    def writes(self) -> Writes:
        """What has happened to them since."""
        now = Stores(self._owner, *self._members)
        changed = (address for address, items in self.contents.items() if now.contents.get(address, items) != items)
        added = {address: Counter(now.contents[address]) - Counter(self.contents[address]) for address in changed}
        return Writes(added, any(now._fullness.get(address, old) > old for address, old in self._fullness.items()))

    def _read(self, value: object, names_tried: int | None) -> tuple[list[object], int]:
        """Gives the objects in it that are newly within reach, and how many names it has now been searched for."""
        if names_tried == len(self._names):
            return [], names_tried
        parts = [] if names_tried is not None else list(self._fixed_parts(value))
        names = list(self._names)
        named = [each for each in self._named_parts(value, names[names_tried:]) if each is not None]
        self._names.update((each, None) for each in named if type(each) is str or type(each) is int)  # as keys
        parts += named
        if id(value) not in self.contents:
            self._fullness[id(value)] += len(parts) - sum(map(layouts.is_blank, parts))
        return [each for each in parts if id(type(each)) not in static.SCALARS], len(names)

    def _fixed_parts(self, value: object) -> Iterable[object]:
        """What code can reach in it without a name."""
        if type(value) is types.FunctionType:
            names = list(_names_in(value.__code__))
            self._names.update(dict.fromkeys(names))
            return chain(_values_under(value.__globals__, names), value.__closure__ or (), value.__defaults__ or ())
        if id(type(value)) in _WRAPPERS:
            return gc.get_referents(value)
        items = layouts.stored_objects(value, _MOST_ITEMS)
        if stored := layouts.stored_items(value, _MOST_ITEMS):
            self.contents[id(value)] = list(map(id, items))
            # A mapping is filled with each new key. A list that had items already is more likely a log.
            entries, places = (stored.length, stored.values[1::2]) if stored.paired else (bool(stored.length), items)
            self._fullness[id(value)] = entries - sum(map(layouts.is_blank, places))
        classes = static.mro_of(value if static.is_a(value, type) else type(value))  # type: ignore[arg-type]
        return [cls for cls in classes if static.is_on_heap(cls)] + items[:_ITEMS_FOLLOWED]

    def _named_parts(self, value: object, names: list[object]) -> Iterable[object]:
        cls = type(value)
        if not names or cls is types.FunctionType:
            return ()
        if static.is_a(value, type):
            return map(static.namespace_of(value).get, names)  # type: ignore[arg-type]
        if type(value) is list or type(value) is tuple:
            return [value[index] for index in names if type(index) is int and 0 <= index < len(value)]
        under_keys = _values_under_plain_keys(value, set(names)) if static.is_a(value, dict) else []
        if namespace := static.instance_dict(value):
            self.namespaces.add(id(namespace))
        has_slots = static.find_in_class(cls, "__slots__")[0] is not None and static.is_all_python(cls)
        return chain(under_keys, _values_under(namespace, names), gc.get_referents(value) if has_slots else ())


def within_reach_of(items: Iterable[object], new_addresses: Set[int]) -> set[object]:
    """The addresses and names that the getters and texts of these items can reach, or those of new objects in them."""
    reached, unreached = list(items), set(new_addresses)
    for value in reached:
        parts = {id(each): each for each in gc.get_referents(value) if id(each) in unreached}
        unreached.difference_update(parts)
        reached += parts.values()
    examples = {id(type(each)): each for each in reached}.values()
    stores = (Stores(each, *names) for each in examples if (names := list(_members_with_code(type(each)))))
    return set().union(*(each.reach for each in stores))


def _members_with_code(cls: type) -> Iterator[str]:
    for base in filter(static.is_on_heap, static.mro_of(cls)):
        for name, member in list(static.namespace_of(base).items()):
            is_getter = static.find_in_class(type(member), "__get__")[0] is not None and not static.is_dunder(name)
            if name in _RUN_FOR_A_ROW or (is_getter and id(type(member)) not in static.INERT_DESCRIPTORS):
                yield name


def _names_in(code: types.CodeType) -> Iterator[object]:
    """A text or a number may be a name too, as for `getattr` or as a key."""
    for each in expressions.with_inner_code(code):
        yield from each.co_names
        yield from (constant for constant in each.co_consts if type(constant) is str or type(constant) is int)


def _values_under(namespace: object, names: list[object]) -> Iterable[object]:
    return map(dict.get.__get__(namespace), names)


def _values_under_plain_keys(mapping: Any, keys: set[object]) -> list[object]:
    """It is not asked for them, since a lookup could call the `__eq__` of another of its keys."""
    pairs = islice(dict.items(mapping), _MOST_ITEMS)
    return [item for key, item in pairs if (type(key) is str or type(key) is int) and key in keys]
