"""The cache of a `functools.lru_cache` as a place.

Its entries are in a dictionary. A bounded cache also links them into a ring, in the order of their last use, and both
kinds count their hits and misses. Python code can reach neither the ring nor the counts, so they are saved from the
cache's memory. An entry that has been evicted cannot be put back.
"""

from __future__ import annotations

import functools
import types
from itertools import compress
from operator import is_
from typing import Any

from safeinspect import static
from safeinspect.cpython.objects import NativeCall, cache_table, restoring_cache
from safeinspect.guard.transaction import InDoubt
from safeinspect.guard.transaction.containers import Mapping

MEMOISED: Any = type(functools.lru_cache(len))

_MAY_BE_MEMOISED = static.ids_of(MEMOISED, property)
_MOST_LINKS = 10_000


class Memo(Mapping):
    def __init__(self, function: Any, has_missed: bool = False) -> None:
        """With `has_missed`, a call is under way that has already been counted as a miss."""
        super().__init__(cache_table(function))
        self._function, usage = function, MEMOISED.cache_info(function)
        self._is_bounded, self._misses = usage.maxsize is not None, usage.misses - has_missed
        if self._is_bounded and self._length > _MOST_LINKS:
            raise InDoubt
        self._links = list(self._container.values()) if self._is_bounded else []
        self._restoring = restoring_cache(function, self._links, self._misses)

    def has_changed(self) -> bool:
        return len(self._container) != self._length or self._has_evicted()

    def _has_evicted(self) -> bool:
        """An evicted link is used again for the new entry, so the same keys may be back, in other links."""
        if not self._is_bounded:
            return False
        table, usage = self._container, MEMOISED.cache_info(self._function)
        is_full = usage.currsize >= usage.maxsize
        if is_full and usage.misses - self._misses > len(table) - self._length:
            return True
        return len(table) < self._length or not all(map(is_, self._links, table.values()))

    def way_back(self) -> list[NativeCall]:
        if self._has_evicted():
            raise InDoubt
        new_links = list(self._container.values())[self._length :] if self._is_bounded else []
        return self._restoring(new_links) + super().way_back()


def memoised_methods(cls: type) -> dict[int, list[Any]]:
    """The class's memoised functions and getters, by the address of the code that each wraps."""
    found: dict[int, list[Any]] = {}
    for base in filter(static.is_on_heap, static.mro_of(cls)):
        members = list(static.namespace_of(base).values())
        for member in compress(members, map(_MAY_BE_MEMOISED.__contains__, map(id, map(type, members)))):
            function = member.fget if type(member) is property else member
            if type(function) is MEMOISED and type(wrapped := wrapped_by(function)) is types.FunctionType:
                found.setdefault(id(wrapped.__code__), []).append(function)
    return found


def wrapped_by(function: Any) -> Any:
    return dict.get(static.instance_dict(function), "__wrapped__")
