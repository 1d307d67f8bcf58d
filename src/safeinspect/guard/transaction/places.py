"""The places in memory that a look can write to, and how a write to each is put back.

A place is read before and after the operation that may write to it. Each is as narrow as that operation allows, so
that what another thread writes next to it is left alone. Containers are reached through the methods of their built-in
base, never through a subclass's.
"""

from __future__ import annotations

import _random
import collections
import io
import types
from collections.abc import Hashable, Iterable, Sequence
from itertools import compress, count, islice, repeat
from operator import is_not
from typing import Any, NamedTuple

from safeinspect import static
from safeinspect.static import ABSENT, frames


class Change(NamedTuple):
    place: Place
    before: Any
    after: Any


class Place:
    """By default it holds one object, or ABSENT."""

    identity: Hashable = None  # equal for two that are the same place, where that can be told without running code

    def read(self) -> Any:
        raise NotImplementedError

    def write(self, value: Any) -> None:
        raise NotImplementedError

    def changes(self, before: Any, after: Any) -> list[Change]:
        """What happened between two readings."""
        return [] if before is after else [Change(self, before, after)]

    def swap(self, expected: Any, wanted: Any) -> bool:
        """Write `wanted`, but only if the place holds `expected`."""
        if self.read() is not expected:
            return False
        self.write(wanted)
        return True


class Key(Place):
    """One key of a mapping: an item, an instance's attribute or a global."""

    def __init__(self, base: Any, mapping: Any, key: object) -> None:
        self._base, self._mapping, self._key = base, mapping, key
        self.identity = id(mapping), key if type(key) is str or type(key) is int else (id(key),)

    def read(self) -> Any:
        return dict.get(self._mapping, self._key, ABSENT)

    def write(self, value: Any) -> None:
        if value is ABSENT:
            self._base.__delitem__(self._mapping, self._key)
        else:
            self._base.__setitem__(self._mapping, self._key, value)


class Link(Key):
    """An entry of a bounded `lru_cache`. The cache also links it into a list, so it may be taken out but not back."""

    def write(self, value: Any) -> None:
        if value is ABSENT:
            super().write(value)


class Slot(Place):
    """What a native descriptor stores in an object."""

    def __init__(self, descriptor: Any, owner: object) -> None:
        self._descriptor, self._owner = descriptor, owner
        self.identity = id(owner), id(descriptor), None

    def read(self) -> Any:
        try:
            return self._descriptor.__get__(self._owner)
        except AttributeError:
            return ABSENT

    def write(self, value: Any) -> None:
        if value is ABSENT:
            self._descriptor.__delete__(self._owner)
        else:
            self._descriptor.__set__(self._owner, value)


class ExceptionField(Slot):
    """The interpreter goes on writing to these for as long as the exception travels, also once it has left the look."""

    def swap(self, expected: Any, wanted: Any) -> bool:
        self.write(wanted)
        return True


class ClassAttribute(Place):
    def __init__(self, cls: type, name: str) -> None:
        self._cls, self._name = cls, name
        self.identity = id(cls), name

    def read(self) -> Any:
        return static.namespace_of(self._cls).get(self._name, ABSENT)

    def write(self, value: Any) -> None:
        if value is ABSENT:
            type.__delattr__(self._cls, self._name)
        else:
            type.__setattr__(self._cls, self._name, value)


class Cell(Place):
    def __init__(self, cell: types.CellType) -> None:
        self._cell = cell
        self.identity = id(cell)

    def read(self) -> Any:
        return frames.contents_of(self._cell)

    def write(self, value: Any) -> None:
        if value is ABSENT:
            del self._cell.cell_contents
        else:
            self._cell.cell_contents = value


class _State(Place):
    """A native object's state, as plain data."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def changes(self, before: Any, after: Any) -> list[Change]:
        return [] if before == after else [Change(self, before, after)]

    def swap(self, expected: Any, wanted: Any) -> bool:
        if self.read() != expected:
            return False
        self.write(wanted)
        return True


class RandomState(_State):
    def read(self) -> Any:
        return _random.Random.getstate(self._owner)

    def write(self, value: Any) -> None:
        _random.Random.setstate(self._owner, value)


class Count(_State):
    """The next number of an `itertools.count` that counts whole numbers by one. It follows the object's header."""

    def read(self) -> int:
        return int(frames.WORDS[(id(self._owner) >> 3) + 2])

    def write(self, value: int) -> None:
        frames.WORDS[(id(self._owner) >> 3) + 2] = value


class Stream(_State):
    """The bytes of a BytesIO, which it shares and does not copy, and its position. None once it is closed."""

    def read(self) -> tuple[bytes, int] | None:
        is_closed = vars(io.BytesIO)["closed"].__get__(self._owner)
        return None if is_closed else (io.BytesIO.getvalue(self._owner), io.BytesIO.tell(self._owner))

    def write(self, value: tuple[bytes, int] | None) -> None:
        if value is None:
            io.BytesIO.close(self._owner)
        else:
            io.BytesIO.__init__(self._owner, value[0])  # This also opens it again.
            io.BytesIO.seek(self._owner, value[1])


class Held(Place):
    """Whether the look holds a lock, which the lock itself cannot say."""

    def __init__(self, lock: Any) -> None:
        self._lock = lock

    def swap(self, expected: bool, wanted: bool) -> bool:
        return bool(self._lock.acquire(False)) if wanted else self._lock.release() is None


class Member(Place):
    """A set's element that is equal to this one."""

    def __init__(self, container: Any, item: object) -> None:
        self._container, self._item = container, item

    def read(self) -> bool:
        return set.__contains__(self._container, self._item)

    def write(self, value: bool) -> None:
        (set.add if value else set.discard)(self._container, self._item)


class Members(Place):
    """A whole set."""

    def __init__(self, container: Any) -> None:
        self._container = container

    def read(self) -> dict[int, object]:
        return _by_address(set.__iter__(self._container))

    def changes(self, before: dict[int, object], after: dict[int, object]) -> list[Change]:
        gone = [Change(Member(self._container, before[key]), True, False) for key in before.keys() - after.keys()]
        return gone + [Change(Member(self._container, after[key]), False, True) for key in after.keys() - before.keys()]


class Entries(Place):
    """A whole mapping, with the order of its keys."""

    def __init__(self, base: Any, mapping: Any) -> None:
        self._base, self._mapping = base, mapping

    def read(self) -> list[tuple[Any, Any]]:
        return list(self._base.items(self._mapping))

    def changes(self, before: list[tuple[Any, Any]], after: list[tuple[Any, Any]]) -> list[Change]:
        old, new = ({id(key): value for key, value in items} for items in (before, after))
        old_keys, new_keys = ([key for key, _ in items] for items in (before, after))
        changes = [
            Change(Key(self._base, self._mapping, key), old.get(address, ABSENT), new.get(address, ABSENT))
            for address, key in _by_address([*old_keys, *new_keys]).items()
            if old.get(address, ABSENT) is not new.get(address, ABSENT)
        ]
        same = _common_length(old_keys, new_keys)
        if same == len(old_keys):
            return changes
        # In either direction, the order is put right once the keys are.
        order = _Order(self._base, self._mapping)
        return [Change(order, old_keys[same:], []), *changes, Change(order, [], new_keys[same:])]


class _Order(Place):
    """The last keys of a mapping."""

    def __init__(self, base: Any, mapping: Any) -> None:
        self._base, self._mapping = base, mapping

    def swap(self, expected: list[Any], wanted: list[Any]) -> bool:
        keys, mapping = list(filter(dict.keys(self._mapping).__contains__, wanted)), repeat(self._mapping)
        if self._base is collections.OrderedDict:
            moves = map(self._base.move_to_end, mapping, keys)
        else:
            moves = map(dict.__setitem__, mapping, keys, map(dict.pop, mapping, keys))
        collections.deque(moves, 0)  # All in C, so that no other thread finds a key missing.
        return True


class NewKeys(Place):
    """The end of a dictionary, for native code that only ever adds to it. The cost does not follow its size."""

    def __init__(self, mapping: dict[Any, Any], entry: type[Key] = Key) -> None:
        self._mapping, self._entry = mapping, entry

    def read(self) -> tuple[int, object]:
        return dict.__len__(self._mapping), next(dict.__reversed__(self._mapping), ABSENT)

    def changes(self, before: tuple[int, object], after: tuple[int, object]) -> list[Change]:
        length, last_key = before
        changes = []
        for key, value in reversed(dict.items(self._mapping)):
            if key is last_key:
                break
            changes.append(Change(self._entry(dict, self._mapping, key), ABSENT, value))
        else:
            del changes[max(after[0] - length, 0) :]
        return changes[::-1]


class Items(Place):
    """A run of the items of a list, a bytearray or a deque. With `only`, no other item is taken as the look's."""

    def __init__(self, base: Any, sequence: Any, start: int = 0, stop: int | None = None, only: Any = ABSENT) -> None:
        self._base, self._sequence, self._start, self._stop, self._only = base, sequence, start, stop, only

    def read(self) -> list[Any]:
        return self._run(self._start, self._stop)

    def changes(self, before: list[Any], after: list[Any]) -> list[Change]:
        if self._only is not ABSENT:
            head = next((index for index, item in enumerate(after) if item is self._only), len(after))
            removed, added = [], after[head : head + 1]
        else:
            head = _common_length(before, after)
            tail = _common_length(before[head:][::-1], after[head:][::-1])
            removed, added = before[head : len(before) - tail], after[head : len(after) - tail]
        return (
            [Change(Items(self._base, self._sequence, self._start + head), removed, added)] if removed or added else []
        )

    def swap(self, expected: list[Any], wanted: list[Any]) -> bool:
        base, sequence, start, stop = self._base, self._sequence, self._start, self._start + len(expected)
        if _common_length(self._run(start, stop), expected) < len(expected):
            return False
        if base is not collections.deque:
            base.__setitem__(sequence, slice(start, stop), wanted)
            return True
        for _ in expected:
            base.__delitem__(sequence, start)
        for position, item in enumerate(wanted, start):
            base.insert(sequence, position, item)
        return True

    def _run(self, start: int, stop: int | None) -> list[Any]:
        if self._base is not collections.deque:
            return list(self._base.__getitem__(self._sequence, slice(start, stop)))
        # From the end, which is where a long deque mostly changes.
        tail = list(islice(self._base.__reversed__(self._sequence), max(self._base.__len__(self._sequence) - start, 0)))
        return tail[::-1][: None if stop is None else stop - start]


def _by_address(values: Iterable[object]) -> dict[int, object]:
    held = list(values)
    return dict(zip(map(id, held), held))


def _common_length(first: Sequence[Any], second: Sequence[Any]) -> int:
    """How many of the first items are the very same objects."""
    return next(compress(count(), map(is_not, first, second)), min(len(first), len(second)))
