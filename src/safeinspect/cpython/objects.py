"""The state of built-in objects that Python code cannot reach, but that an exact undo has to know or put back.

A function here that is named `restoring_...` reads the state as it is now, and gives a call that writes it back. Such a
call runs no Python code, so that no other thread can come between the calls of one undo.
"""

from __future__ import annotations

import collections
import ctypes
import functools
import gc
import itertools
import sys
from collections.abc import Callable
from functools import partial
from operator import rshift
from typing import Any

from safeinspect.cpython import Capability, expect, versions
from safeinspect.cpython.memory import OBJECTS, WORD, WORDS, object_at, release, words_of

NativeCall = Callable[[], object]

# Each of these counts words from the start of an object.
_POSITION_WORD = 4  # of a dictionary's iterator, after the dictionary and its length
_FINGER_WORD = 7  # of a set: where `pop` is to search next
_NUMBER_WORD = 2  # of an `itertools.count`
_PREVIOUS_WORD, _NEXT_WORD = 2, 3  # of a link in the ring of an `lru_cache`, and of the cache, which is the ring's root
_COLLECTOR_WORD = -2  # The garbage collector's pointer to the next object in its list lies before the object.

_PYBIND11_OWNED, _PYBIND11_SIMPLE_LAYOUT, _PYBIND11_HOLDER_CONSTRUCTED = 1, 2, 4


def _check_containers() -> None:
    mapping, numbers = dict.fromkeys(range(5)), {5, 6}
    del mapping[2]
    positions = [words_of(reversed(each))[_POSITION_WORD] for each in (mapping, {})]
    expect(positions == [4, 2**64 - 1], "a dictionary's iterator")
    finger = numbers.pop() + 1
    expect(words_of(numbers)[_FINGER_WORD] == finger, "a set")
    expect(words_of(itertools.count(12345))[_NUMBER_WORD] == 12345, "an itertools.count")


def _check_collector() -> None:
    expect(sys.getsizeof([]) - [].__sizeof__() == -_COLLECTOR_WORD * WORD, "the garbage collector's list")
    # They are made in one native call. A collection may still part two of them, but not most.
    lists: list[list[object]] = list(map(list, [()] * 20))
    keys = list(map(_collector_word, lists))
    expect(sum(WORDS[key] >> 3 == after for key, after in zip(keys, keys[1:])) > 10, "the garbage collector's list")


def _find_cache_words() -> tuple[int, int, int]:
    """Where an `lru_cache` has its dictionary, its misses and its hits."""
    sample = functools.lru_cache(11)(abs)
    for number in (1, 2, 3, 4, 5, 5, 5, 5, 5, 5, 5, 5):
        sample(number)
    table = [each for each in gc.get_referents(sample) if type(each) is dict and 5 in each].pop()
    # The ring owns a reference to each link, beside the dictionary's.
    usual_count = next(map(sys.getrefcount, {0: object()}.values()))
    expect(set(map(sys.getrefcount, table.values())) == {usual_count + 1}, "an lru_cache")
    ring = [sample, *table.values()]
    for index, words in enumerate(map(words_of, ring)):
        neighbours = id(ring[index - 1]), id(ring[(index + 1) % len(ring)])
        expect((words[_PREVIOUS_WORD], words[_NEXT_WORD]) == neighbours, "an lru_cache")
    words = [0, *words_of(sample)[1:]]  # Its reference count could pass for one of the other counts.
    expect(all(words.count(each) == 1 for each in (id(table), 5, 7)), "an lru_cache")
    return words.index(id(table)), words.index(5), words.index(7)


CONTAINERS = Capability("put dictionaries, sets and counters back exactly", _check_containers, OBJECTS)
COLLECTOR = Capability("tell new objects from older ones", _check_collector, OBJECTS)
CACHES = Capability("put an lru_cache back exactly", _find_cache_words, OBJECTS)


def _word(value: object, offset: int) -> int:
    CONTAINERS.require()
    return (id(value) >> 3) + offset


def gaps_in(mapping: dict[Any, Any]) -> int:
    """How many removed entries lie in a dictionary's array. An iterator that goes backwards starts at its end."""
    backwards = dict.__reversed__(mapping)
    return int((WORDS[_word(backwards, _POSITION_WORD)] + 1) % 2**64 - dict.__len__(mapping))


def restoring_next_pop(numbers: set[Any]) -> NativeCall:
    word = _word(numbers, _FINGER_WORD)
    return partial(WORDS.__setitem__, word, WORDS[word])


def next_number(count: itertools.count[int]) -> int:
    """It means nothing unless the counter counts whole numbers by one."""
    return int(WORDS[_word(count, _NUMBER_WORD)])


def setting_next_number(count: itertools.count[int], number: int) -> NativeCall:
    return partial(WORDS.__setitem__, _word(count, _NUMBER_WORD), number)


def cache_table(cache: object) -> Any:
    """The dictionary of an `lru_cache`. A bounded cache's values are the links of its ring."""
    return object_at(WORDS[(id(cache) >> 3) + CACHES.require()[0]])


def restoring_cache(cache: object, links: list[object], misses: int) -> Callable[[list[object]], list[NativeCall]]:
    """Saves the hits, and the order of these links. The function that it gives takes the links added since."""
    _, misses_word, hits_word = CACHES.require()
    words = [(id(cache) >> 3) + offset for offset in (misses_word, hits_word)]
    words += [(id(link) >> 3) + offset for offset in (_PREVIOUS_WORD, _NEXT_WORD) for link in (cache, *links)]
    contents = [misses, *map(WORDS.__getitem__, words[1:])]
    return lambda added: [
        partial(collections.deque, map(WORDS.__setitem__, words, contents), 0),
        *(partial(release, id(link)) for link in added),
    ]


def _collector_word(value: object) -> int:
    return (id(value) >> 3) + _COLLECTOR_WORD


def ids_between(first: list[object], last: list[object]) -> list[int]:
    """The ids of the objects that the garbage collector began to track between these two; none if it cannot tell."""
    if not COLLECTOR:
        return []
    start, end = _collector_word(first), _collector_word(last)
    words = [start]
    # The list is extended from an iterator over itself. That is all C, so no other thread can free an object half-way.
    # The collector's list is a ring, so the walk ends even if a collection has just parted the two.
    following = map(rshift, map(WORDS.__getitem__, words), itertools.repeat(3))
    words.extend(itertools.takewhile(start.__ne__, itertools.takewhile(end.__ne__, following)))
    return [(word - _COLLECTOR_WORD) << 3 for word in words]


def is_unconstructed_pybind11(value: object, base: type) -> bool:
    """An instance of pybind11's base class starts with the address of its C++ object, and ends with a byte of flags."""
    if versions.WHY_UNKNOWN:
        return False
    flags = ctypes.c_ubyte.from_address(id(value) + type.__dict__["__basicsize__"].__get__(base) - WORD).value
    address = ctypes.c_void_p.from_address(id(value) + object.__basicsize__).value
    if not flags & _PYBIND11_SIMPLE_LAYOUT:
        # With several native bases, the address is that of a table of their addresses.
        return not address or not ctypes.c_void_p.from_address(address).value
    return not address or bool(flags & _PYBIND11_OWNED and not flags & _PYBIND11_HOLDER_CONSTRUCTED)
