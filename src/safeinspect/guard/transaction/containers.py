"""The built-in containers as places.

Each is told before an operation what may be replaced or removed, and saves no more than that: adding to the end of a
large list or dictionary costs nothing. A container is reached through the methods of its built-in base, never through
a subclass's.

Putting the contents back is not always enough. The program may be paused in a loop over the container, whose iterator
holds a position in the container's memory, or a count of its changes. Where undoing would disturb those, it is exact
only if no iterator over the container exists.
"""

from __future__ import annotations

import collections
import gc
import sys
import types
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from itertools import islice
from operator import is_
from typing import Any

from safeinspect import static
from safeinspect.base.causes import Reason
from safeinspect.cpython.objects import NativeCall, gaps_in, restoring_next_pop
from safeinspect.guard.transaction import InDoubt, Refused
from safeinspect.guard.transaction.places import Place, check_deaths, holding
from safeinspect.static import ABSENT, layouts

_MOST_SAVED, _MOST_READ = 100_000, 1000  # items
_MOST_BLOCKS_SEARCHED = 2_000_000  # Searching a heap of this size for iterators takes some tens of milliseconds.
_SAMPLES: tuple[Any, ...] = ({}, {}.values(), {}.items(), collections.OrderedDict(), collections.deque())
_ITERATORS = static.ids_of(type(iter(set())), *(type(walk(each)) for walk in (iter, reversed) for each in _SAMPLES))


class _Container(Place):
    def __init__(self, container: Any) -> None:
        self._container = container
        self._length = _length_of(container)
        self._is_walked: bool | None = None

    def added(self) -> Sequence[object]:
        has_grown = self._length < _length_of(self._container) and self._length < _MOST_READ
        items = layouts.stored_items(self._container, _MOST_READ) if has_grown else None
        start = 0 if items is None or layouts.is_set(self._container) else self._length * (1 + items.paired)
        return items.values[start:] if items else ()

    def has_filled_a_blank(self) -> bool:
        return not self._length and bool(_length_of(self._container))

    def save_all(self, *, only_adds: bool = False) -> None:
        """Before an operation that may change any part of it."""
        raise NotImplementedError

    def _check_size(self, size: int, only_adds: bool) -> None:
        if size > _MOST_SAVED:
            raise InDoubt if only_adds else Refused(Reason.CHANGE, f"a large {static.name_of(type(self._container))}")

    def _require_no_iterator(self) -> None:
        if self._is_walked is None:
            is_searchable = sys.getallocatedblocks() < _MOST_BLOCKS_SEARCHED
            self._is_walked = not is_searchable or not _ITERATORS.isdisjoint(
                map(id, map(type, gc.get_referrers(self._container)))
            )
        if self._is_walked:
            raise InDoubt


class Mapping(_Container):
    """A dictionary: the items of one, an instance's attributes, or a module's globals.

    Its entries lie in an array in their order, where a removed one leaves a gap until the array is rebuilt. An iterator
    holds a position in that array. So it is disturbed only if the array had gaps, and has been rebuilt since.
    """

    def __init__(self, container: dict[Any, Any]) -> None:
        super().__init__(container)
        self._gaps = gaps_in(container)
        self._last_key = next(dict.__reversed__(container), ABSENT)
        self._replaced: dict[object, object] = {}
        self._saved: dict[Any, Any] | None = None

    def save_key(self, key: object) -> None:
        """Before the key is set. A new key needs nothing, since it goes to the end."""
        if not hashes_natively(key):
            self.save_all(only_adds=True)
        elif (value := dict.get(self._container, key, ABSENT)) is not ABSENT and key not in self._replaced:
            check_deaths([value])
            if self._saved is None:
                self._replaced[key] = value

    def save_all(self, *, only_adds: bool = False) -> None:
        if self._saved is not None:
            return
        container = self._container
        self._check_size(dict.__len__(container), only_adds)
        if not only_adds:
            check_deaths([*dict.keys(container), *dict.values(container)])
        if static.find_in_class(type(container), "__iter__")[0] is dict:
            self._saved = dict.copy(container)  # This reuses the hashes, and so calls no key's `__hash__`.
        elif all(map(hashes_natively, dict.keys(container))):
            self._saved = dict(dict.items(container))
        else:
            raise InDoubt

    def has_changed(self) -> bool:
        added = (dict.__len__(self._container) if self._saved is None else len(self._saved)) - self._length
        replaced = (dict.get(self._container, key, ABSENT) is not old for key, old in self._replaced.items())
        return bool(added) or any(replaced) or self._differs_from_saved()

    def written_keys(self) -> Iterable[object]:
        return [*self._replaced, *self.added()[::2], *(self._saved or ())]

    def has_filled_a_blank(self) -> bool:
        were_blank = (dict.get(self._container, key) for key, old in self._replaced.items() if layouts.is_blank(old))
        return not all(map(layouts.is_blank, (*were_blank, *self.added()[1::2])))

    def _differs_from_saved(self) -> bool:
        parts = () if self._saved is None else (dict.keys, dict.values)
        return not all(_are_the_same(part(self._container), part(self._saved)) for part in parts)  # type: ignore[arg-type]

    def way_back(self) -> list[NativeCall]:
        container, calls = self._container, list[NativeCall]()
        is_refilled = self._saved is not None and (self._differs_from_saved() or gaps_in(container) != self._gaps)
        if self._gaps and (is_refilled or gaps_in(container) != self._gaps):
            self._require_no_iterator()
        grown = container if self._saved is None else self._saved
        added = dict.__len__(grown) - self._length
        if added < 0 or next(islice(dict.__reversed__(grown), added, None), ABSENT) is not self._last_key:
            raise InDoubt  # Code that was not stepped through has removed a key.
        if is_refilled:
            calls += [holding(*dict.items(container)), partial(dict.clear, container)]
            calls += [partial(dict.update, container, self._saved)]
        calls += [holding(*islice(reversed(dict.items(grown)), added), *map(partial(dict.get, grown), self._replaced))]
        calls += [partial(dict.__setitem__, container, key, old) for key, old in self._replaced.items()]
        return calls + [partial(dict.popitem, container)] * added  # This leaves no gap.


class List(_Container):
    """A list or a bytearray. Their iterators hold only an index, so undoing never disturbs one."""

    def __init__(self, container: Any) -> None:
        super().__init__(container)
        self._base: Any = list if static.is_a(container, list) else bytearray
        self._start = self._length
        self._tail: list[object] = []  # what it held from `_start` on
        self._replaced: dict[int, object] = {}  # by index

    def save_item(self, index: int) -> None:
        if index < self._start and index not in self._replaced:
            value = self._base.__getitem__(self._container, index)
            check_deaths([value])
            self._replaced[index] = value

    def save_from(self, index: int) -> None:
        if index < self._start:
            self._check_size(self._start - index, only_adds=False)
            check_deaths(items := list(self._base.__getitem__(self._container, slice(index, self._start))))
            self._start, self._tail = index, items + self._tail

    def save_all(self, *, only_adds: bool = False) -> None:
        self.save_from(0)

    def has_changed(self) -> bool:
        read = partial(self._base.__getitem__, self._container)
        if not _are_the_same(read(slice(self._start, None)), self._tail):
            return True
        return any(read(index) is not old for index, old in self._replaced.items())

    def way_back(self) -> list[NativeCall]:
        write = partial(self._base.__setitem__, self._container)
        items = [(slice(self._start, None), self._tail), *self._replaced.items()]
        read, length = partial(self._base.__getitem__, self._container), self._base.__len__(self._container)
        displaced = holding(
            read(slice(self._start, None)), *(read(index) for index in self._replaced if index < length)
        )
        return [displaced, *(partial(write, *item) for item in items)]


class _Counting(_Container):
    """It counts its changes, and an iterator raises once that count has moved. It is always saved whole."""

    _saved: list[Any] | None = None

    def _contents(self) -> list[Any]:
        raise NotImplementedError

    def _refill(self, contents: list[Any]) -> list[NativeCall]:
        raise NotImplementedError

    def save_all(self, *, only_adds: bool = False) -> None:
        if self._saved is None:
            self._check_size(_length_of(self._container), only_adds)
            contents = self._contents()
            if not only_adds:
                check_deaths(contents)
            self._saved = contents

    def has_changed(self) -> bool:
        return self._saved is not None and not _are_the_same(self._contents(), self._saved)

    def way_back(self) -> list[NativeCall]:
        if self._saved is None:
            return []
        self._require_no_iterator()
        return [holding(self._contents()), *self._refill(self._saved)] if self.has_changed() else []


class Deque(_Counting):
    def _contents(self) -> list[Any]:
        return list(collections.deque.__iter__(self._container))

    def _refill(self, contents: list[Any]) -> list[NativeCall]:
        deque = collections.deque
        return [partial(deque.clear, self._container), partial(deque.extend, self._container, contents)]


class OrderedMapping(_Counting):
    def _contents(self) -> list[Any]:
        """Keys and values in turn. Even walking it hashes the keys."""
        if not all(map(hashes_natively, dict.keys(self._container))):
            raise InDoubt
        keys = collections.OrderedDict.__iter__(self._container)
        return [part for key in keys for part in (key, dict.__getitem__(self._container, key))]

    def _refill(self, contents: list[Any]) -> list[NativeCall]:
        base, pairs = collections.OrderedDict, zip(contents[::2], contents[1::2])
        return [partial(base.clear, self._container), *(partial(base.__setitem__, self._container, *p) for p in pairs)]


class Set(_Counting):
    """A set counts nothing, but its table may be rebuilt, which disturbs an iterator as much. So can its order be."""

    def save_all(self, *, only_adds: bool = False) -> None:
        if self._saved is None:
            super().save_all(only_adds=only_adds)
            self._copy = _copy_of_set(self._container)
            self._restore_next_pop = restoring_next_pop(self._container)

    def way_back(self) -> list[NativeCall]:
        return [] if self._saved is None else [*super().way_back(), self._restore_next_pop]

    def _contents(self) -> list[Any]:
        return list(set.__iter__(self._container))

    def _refill(self, contents: list[Any]) -> list[NativeCall]:
        container, older = self._container, set(map(id, contents))
        added = [item for item in self._contents() if id(item) not in older]
        remaining = [item for item in self._contents() if id(item) in older]
        if _are_the_same(remaining, contents) and all(map(hashes_natively, added)):
            return [partial(set.discard, container, item) for item in added]
        if not _are_the_same(_copy_of_set(self._copy), contents):
            raise InDoubt  # It would come back in another order.
        return [partial(set.clear, container), partial(set.update, container, self._copy)]


def hashes_natively(key: Any) -> bool:
    """Whether the key can be looked up again without running the program's code."""
    cls = type(key)
    if id(cls) in static.SCALARS:
        return True
    if static.overrides(cls, "__hash__") or static.overrides(cls, "__eq__") or cls is types.MethodType:
        return False
    return not static.is_a(key, tuple) or all(map(hashes_natively, tuple.__iter__(key)))


def _copy_of_set(original: Any) -> set[object]:
    copy: set[object] = set()
    copy.update(original)  # This reuses the hashes, and passes over a subclass's methods.
    return copy


def _length_of(container: Any) -> int:
    base: Any = next(base for base in (dict, list, set, collections.deque, bytearray) if static.is_a(container, base))
    return int(base.__len__(container))


def _are_the_same(first: Iterable[object], second: Collection[object]) -> bool:
    """Whether they have the very same objects, in the same order."""
    items = list(first)
    return len(items) == len(second) and all(map(is_, items, second))
