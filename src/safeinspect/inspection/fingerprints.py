"""Knowing an item again, once a getter has made its collection a second time.

A set of new objects is ordered by their addresses, which differ at each call, and so is any list that is made from that
set. Neither an item's position nor its name then leads back to the item that its row has shown. What it stores does. So
each line of a computed collection carries a fingerprint, which is read without running any of the program's code.

It is needed when the call that was listed cannot serve: for a click or Set Value, which run the getter in the program,
and once the copy that `origins` has kept is out of date.
"""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterable, Sequence
from itertools import count, islice, repeat
from typing import Any

from safeinspect import static
from safeinspect.inspection.answers import changes_anywhere
from safeinspect.inspection.formatter import Found
from safeinspect.inspection.nodes import Fingerprint
from safeinspect.static import layouts
from safeinspect.static.traits import TraitsCache

_MOST_IN_A_SET, _MOST_IN_A_SEQUENCE = 30_000, 2_000  # that are searched; a sequence is seldom out of order
_MOST_MARKS, _MOST_MARKS_IN_ALL = 24, 100_000  # of one item, and of all of them, so that a search stays under a second
_MORE_FOR_OWN_FIELDS = 3  # times as many, since a wide record may differ only in its last
_HOLDERS_TRIED = 4  # of one mark; one that many items have says little
_TEXTS, _LONGEST_TEXT = static.ids_of(str, bytes), 500


class Items:
    """Those of one value, as one call has made it. Only a built-in container has any."""

    def __init__(self, collection: object, traits: TraitsCache) -> None:
        self._is_set, self._traits = layouts.is_set(collection), traits
        stored = layouts.stored_items(collection, _MOST_IN_A_SET if self._is_set else _MOST_IN_A_SEQUENCE)
        self._items = stored.values[stored.paired :: 1 + stored.paired] if stored else ()
        self._most_marks = min(_MOST_MARKS, 1 + _MOST_MARKS_IN_ALL // (len(self._items) + 1))
        self._marks: dict[int, tuple[object, frozenset[int]]] = {}  # The item is kept, so that its address stays taken.

    def fingerprints(self, listing: Sequence[Found], *, would_last: bool) -> dict[int, Fingerprint]:
        """By address. A number or a text in a sequence has none, since it cannot be opened and is set by its index."""
        listed = [found.value for found in listing if self._is_set or id(type(found.value)) not in static.SCALARS]
        own = set(map(id, self._items if listed else ()))  # as against a line for the length, or for another page
        items = {id(item): item for item in listed if id(item) in own}
        alike = collections.Counter(map(self.marks_of, items.values()))
        page = frozenset(alike)

        def fingerprint(item: object) -> Fingerprint:
            marks = self.marks_of(item) if self._is_set or alike[self.marks_of(item)] == 1 else frozenset()
            wants_origin = would_last and id(type(item)) not in static.SCALARS
            return Fingerprint(marks, page, self._order, changes_anywhere(), self._is_set, wants_origin)

        return {address: fingerprint(item) for address, item in items.items()}

    def find(self, wanted: Fingerprint, in_its_place: object) -> object:
        """The item that is most like the fingerprint. The one in its place wins a tie.

        In a sequence a position means something, so an item leaves it only if all that were listed are still there,
        unchanged but for what no item has any more, such as the time at which each was made. In a set the most alike
        will do.
        """
        # Such items may be the program's own, which a command or a thread can change to look like one another.
        has_same_addresses = wanted.order == self._order
        is_after_command = wanted.changes != changes_anywhere()
        if (has_same_addresses and is_after_command) or wanted.marks in (self.marks_of(in_its_place), frozenset()):
            return in_its_place
        is_unchanged = [hash(marks) in self._holders for marks in wanted.page]
        same, is_only_reordered = self._holders.get(hash(wanted.marks), []), all(is_unchanged)
        if not self._is_set:
            if not (any(is_unchanged) or has_same_addresses or is_after_command):
                matches = {marks: found[0] for marks in wanted.page if len(found := self._singled_out_by(marks)) == 1}
                is_one_to_one = len(set(map(id, matches.values()))) == len(wanted.page)
                return matches[wanted.marks] if is_one_to_one else in_its_place
            return same[0] if len(same) == 1 and is_only_reordered else in_its_place
        if same and has_same_addresses and not is_only_reordered:
            return in_its_place
        others = (item for mark in wanted.marks for item in self._holders.get(mark, ()))
        return max([in_its_place, *same, *others], key=lambda item: len(self.marks_of(item) & wanted.marks))

    def _singled_out_by(self, marks: frozenset[int]) -> list[object]:
        """The items that alone have one of these. They are not counted, or an item's state could outweigh its name."""
        holders = (self._holders.get(mark, ()) for mark in marks)
        return list({id(each[0]): each[0] for each in holders if len(each) == 1}.values())

    @functools.cached_property
    def _order(self) -> int:
        return hash(tuple(map(id, self._items)))

    @functools.cached_property
    def _holders(self) -> dict[int, list[object]]:
        """The first items that have each mark. The hash of all an item's marks counts as one more."""
        holders: dict[int, list[object]] = {}
        for item in self._items:
            for mark in (hash(marks := self.marks_of(item)), *marks):
                if len(found := holders.setdefault(mark, [])) < _HOLDERS_TRIED:
                    found.append(item)
        return holders

    def marks_of(self, item: object) -> frozenset[int]:
        """A hash for each of the values that are nearest to the item, together with the way that leads there."""
        if id(item) not in self._marks:
            marks, reached = set(), [(0, item)]
            for way, value in reached:
                marks.add(hash((way, self._content(value))))
                room = self._most_marks * (1 if way else _MORE_FOR_OWN_FIELDS) - len(reached)
                if room > 0 and id(type(value)) not in static.SCALARS:
                    reached += [(hash((way, key)), part) for key, part in islice(self._parts(value, room), room)]
            self._marks[id(item)] = item, frozenset(marks)
        return self._marks[id(item)][1]

    def _content(self, value: Any) -> object:
        cls = type(value)
        if cls is float:
            return repr(value)  # A NaN is hashed by its address.
        if id(cls) in static.SCALARS:
            return value[:_LONGEST_TEXT] if id(cls) in _TEXTS else value
        traits = self._traits.of(value)
        is_native = not (traits.is_all_python or traits.reader) and static.has_foreign_native_base(cls)  # as a date is
        return repr(value) if is_native and self._traits.has_inert_text(value) else static.name_of(cls)

    def _parts(self, value: object, most: int) -> Iterable[tuple[object, object]]:
        traits = self._traits.of(value)
        stored = None if traits.is_all_python else layouts.stored_items(value, most)
        if stored:  # The elements of a set have no positions.
            yield from zip(repeat("") if layouts.is_set(value) else count(), stored.values)
        yield from (field for field in list(islice(dict.items(traits.dict_of(value)), most)) if type(field[0]) is str)
        slots = ((name, static.read_stored(value, name)) for name in traits.slot_names if traits.is_all_python)
        yield from (slot for slot in slots if slot[1] is not static.ABSENT)
