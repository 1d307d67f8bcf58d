"""Who else holds the items of a collection that a getter has just given.

An item that only new objects hold is new itself. One that the getter has also stored somewhere, as in a cache of which
it hands out copies, would come again at the next call, had the first one really run in the program.

Ask before the collection is listed, since a listing holds the items too.
"""

from __future__ import annotations

import collections
import gc
import sys
from collections.abc import Container, Iterable, Set
from typing import NamedTuple

from safeinspect.static import layouts

OWN_REFERENCES = 3  # while they are counted: the argument, and two variables or containers
_MOST_COUNTED = 500


class Holders(NamedTuple):
    """The addresses of a collection's first items, by what else holds them."""

    old: Set[int] = frozenset()  # something that was there before the call
    stored: Set[int] = frozenset()  # something that the call has made, or has put them into
    earlier: Set[int] = frozenset()  # something that is known to have held them before the call


def shared_items(collection: object) -> dict[int, int]:
    """By address, how many other references there are to each of its first items that has any."""
    items = layouts.stored_objects(collection, _MOST_COUNTED)
    counts = list(map(sys.getrefcount, items))
    return {id(item): count - OWN_REFERENCES for item, count in zip(items, counts) if count > OWN_REFERENCES}


def references_from(holders: Iterable[object], collection: object, items: Container[int]) -> collections.Counter[int]:
    """By address, how many references these objects have to each of the items. The collection is left out."""
    held = gc.get_referents(*(each for each in holders if each is not collection))
    return collections.Counter(filter(items.__contains__, map(id, held)))


def has_new_items(collection: object, made: set[int]) -> bool:
    """`made` has the addresses of the new objects that the collector tracks. Any other is new if it is not shared."""
    older = shared_items(collection).keys() - made
    return not older.issuperset(map(id, layouts.stored_objects(collection, _MOST_COUNTED)))
