"""The older containers that a getter can reach, and what it has put into them.

In a copy the collector lists what a getter has made, but nothing tells what it has written to. A getter that fills
`self._items` on its first call would seem to have stored nothing. So the containers that its code names, and those of
the functions that it names, are read before the call and again after it. That runs none of the program's code.

Only addresses are kept, since a reference would keep alive whatever the getter drops.
"""

from __future__ import annotations

import gc
import types
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

from safeinspect import static
from safeinspect.static import layouts

_MOST_REACHED, _MOST_STEPS = 200, 8
_MOST_ITEMS, _ITEMS_FOLLOWED = 500, 4  # of one container
_HOOKS = ("__get__", "__getattr__", "__wrapped__")
_WRAPPERS = static.ids_of(property, classmethod, staticmethod, types.MethodType, types.CellType)


class Stores:
    """Those within reach of one member of one object, as they are now."""

    def __init__(self, owner: object, member: str) -> None:
        self._owner, self._member = owner, member
        self.contents: dict[int, list[int]] = {}  # by container
        self.namespaces: set[int] = set()  # Reading an object's `__dict__` may make it, so these seem to be new.
        self._names = dict.fromkeys((member, *_HOOKS))
        reached, tried = {id(owner): owner}, dict[int, int]()
        for _ in range(_MOST_STEPS):
            names = list(self._names)
            for address, value in list(reached.items())[:_MOST_REACHED]:
                parts = self._named_parts(value, names[tried.get(address, 0) :])
                for part in parts if address in tried else chain(self._fixed_parts(value), parts):
                    if id(type(part)) not in static.SCALARS:
                        reached[id(part)] = part
                tried[address] = len(names)

    def added(self) -> dict[int, Counter[int]]:
        """By container, what has been put into it since, and how often."""
        now = Stores(self._owner, self._member).contents
        changed = (address for address, items in self.contents.items() if now.get(address, items) != items)
        return {address: Counter(now[address]) - Counter(self.contents[address]) for address in changed}

    def _fixed_parts(self, value: object) -> Iterable[object]:
        """What code can reach in it without a name."""
        if type(value) is types.FunctionType:
            names = list(_names_in(value.__code__))
            self._names.update(dict.fromkeys(names))
            return chain(_values_under(value.__globals__, names), value.__closure__ or (), value.__defaults__ or ())
        if id(type(value)) in _WRAPPERS:
            return gc.get_referents(value)
        items = layouts.stored_objects(value, _MOST_ITEMS)
        if layouts.stored_items(value, 0):
            self.contents[id(value)] = list(map(id, items))
        classes = static.mro_of(value if static.is_a(value, type) else type(value))  # type: ignore[arg-type]
        return [cls for cls in classes if static.is_on_heap(cls)] + items[:_ITEMS_FOLLOWED]

    def _named_parts(self, value: object, names: list[str]) -> Iterable[object]:
        cls = type(value)
        if not names or cls is types.FunctionType:
            return ()
        if static.is_a(value, type):
            return map(static.namespace_of(value).get, names)  # type: ignore[arg-type]
        namespace = value if cls is dict else static.instance_dict(value)
        if namespace and namespace is not value:
            self.namespaces.add(id(namespace))
        has_slots = static.find_in_class(cls, "__slots__")[0] is not None and static.is_all_python(cls)
        return chain(_values_under(namespace, names), gc.get_referents(value) if has_slots else ())


def _names_in(code: types.CodeType) -> Iterator[str]:
    """A text may be a name too, as for `getattr` or as a key."""
    yield from code.co_names
    for constant in code.co_consts:
        if type(constant) is types.CodeType:
            yield from _names_in(constant)
        elif type(constant) is str:
            yield constant


def _values_under(namespace: object, names: list[str]) -> Iterable[object]:
    return map(dict.get.__get__(namespace), names)
