"""Noticing that code has changed a value, as a `__repr__` does that loads its object's data first.

A container has changed if its items differ, and any other object if an attribute has been replaced. A new attribute
does not count: that is how a cached property keeps what it would give anyway. Only the objects nearest to the value are
watched, since touching an object in a copy costs a page of memory.
"""

from __future__ import annotations

import gc
import types
from itertools import islice

from safeinspect import static
from safeinspect.static import layouts

_MOST_OBJECTS, _MOST_ITEMS = 16, 100
_NOT_ENTERED = static.SCALARS | static.ids_of(types.FunctionType, types.ModuleType)


class Fingerprint:
    def __init__(self, value: object) -> None:
        self._objects: list[tuple[object, int | None, list[object]]] = []  # each with what `_contents_of` gave
        waiting = [value]
        for each in islice(waiting, _MOST_OBJECTS):
            length, held = _contents_of(each)
            self._objects.append((each, length, held))
            if len(waiting) < _MOST_OBJECTS:
                waiting += (part for part in held if id(type(part)) not in _NOT_ENTERED and not static.is_a(part, type))

    def has_changed(self) -> bool:
        for each, length, held in self._objects:
            length_now, held_now = _contents_of(each)
            rest = map(id, held_now)  # Each search goes on from where the last one ended.
            if length != length_now or not all(id(part) in rest for part in held):
                return True
        return False


def _contents_of(value: object) -> tuple[int | None, list[object]]:
    """Its length if it is a container, and the objects that it holds."""
    attributes, items = static.instance_dict(value), layouts.stored_items(value, _MOST_ITEMS)
    held = items.values if items else [part for part in gc.get_referents(value) if part is not attributes]
    return items.length if items else None, [*held, *islice(dict.values(attributes), _MOST_ITEMS)]
