"""Who else holds the items of a collection that a getter has just given.

An item that only new objects hold is new itself. One that the getter has also stored somewhere, as in a cache of which
it hands out copies, would come again at the next call, had the first one really run in the program.

Ask before the collection is listed, since a listing holds the items too.
"""

from __future__ import annotations

import gc
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Set
from typing import NamedTuple

from safeinspect.static import layouts

OWN_REFERENCES = 3  # while they are counted: the argument, and two variables or containers
MOST_COUNTED = 1000


class Holders(NamedTuple):
    """The addresses of a collection's first items, by what else holds them."""

    old: Set[int] = frozenset()  # something that seems to have been there before the call
    stored: Set[int] = frozenset()  # something that the call has made, or has put them into
    earlier: Set[int] = frozenset()  # a container in which they were seen before the call


def holders_of(
    collection: object, new_objects: Callable[[], Iterable[object]], added: Mapping[int, Counter[int]]
) -> Holders:
    """`added` has what the call has put into each older container, all by address."""
    shared = shared_items(collection)
    held = gc.get_referents(*(each for each in new_objects() if each is not collection)) if shared else ()
    by_call = Counter(filter(shared.__contains__, map(id, held)))
    by_call = sum((more for address, more in added.items() if address != id(collection)), by_call)
    old = {address for address, count in shared.items() if count > by_call[address]}
    return Holders(old, {*by_call, *added.get(id(collection), ())})


def shared_items(collection: object) -> dict[int, int]:
    """By address, how many other references there are to each of its first items that has any."""
    items = layouts.stored_objects(collection, MOST_COUNTED)
    counts = list(map(sys.getrefcount, items))
    return {id(item): count - OWN_REFERENCES for item, count in zip(items, counts) if count > OWN_REFERENCES}
