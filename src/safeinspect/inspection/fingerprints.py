"""Knowing an item again, once a getter has made its collection a second time.

A set of new objects is ordered by their addresses, which differ at each call, and so is any list that is made from that
set. Neither an item's position nor its name then leads back to the item that its row has shown. What it stores does. So
each line of a computed collection carries a fingerprint, which is read without running any of the program's code. An
object that the program had before the call is known by its address, however it changes. But a thread may have freed it
and put another object there, so an address leads to a new place only if what is stored there bears it out.

It is needed when the call that was listed cannot serve: for a click or Set Value, which run the getter in the program,
and once the copy that `origins` has kept may be out of date. A slice or a random choice may not have the item at
all. It is then missing, and no other takes its place. But an item may also just hold a new token or a later time, which
`differences` has to judge.
"""

from __future__ import annotations

import collections
import functools
import gc
import types
from collections.abc import Callable, Iterable
from itertools import chain, count, islice, repeat
from typing import Any

from safeinspect import static
from safeinspect.base.clock import monotonic
from safeinspect.guard.transaction.inputs import Input
from safeinspect.inspection.answers import commands_anywhere
from safeinspect.inspection.differences import (
    KnownBy,
    has_kept_pace,
    is_explained,
    is_name,
    is_stamp,
    is_word,
    number_in,
)
from safeinspect.inspection.holders import Holders
from safeinspect.inspection.nodes import Doubt, Fingerprint, Page, Sample
from safeinspect.static import layouts
from safeinspect.static.traits import TraitsCache

Marks = frozenset[int]

_MOST_IN_A_SET, _MOST_IN_A_SEQUENCE = 30_000, 2_000  # that are searched; a sequence is seldom out of order
_MOST_MARKS, _MOST_MARKS_IN_ALL = 24, 100_000  # of one item, and of all of them, so that a search stays under a second
_MORE_FOR_OWN_FIELDS = 3  # times as many, since a wide record may differ only in its last
_HOLDERS_TRIED = 4  # of one mark; one that many items have says little
_TEXTS, _LONGEST_TEXT = static.ids_of(str, bytes), 500
_UNREAD = 0  # the mark of an item that holds native state, or more values than are read


def fingerprints_of(
    collection: object,
    listed: list[object],
    traits: TraitsCache,
    made: dict[int, bool] | None,
    others: Holders,
    *,
    is_copy: bool,
    is_held: bool,
    is_stored: bool,
) -> dict[int, Fingerprint]:
    """By address. A number or a text in a sequence has none, since it cannot be opened and is set by its index.

    Only a copy can tell the program's objects from new ones. `made` is its `Answers.made_in_copy`. The debugger by
    itself would keep this very collection if it `is_held`. Otherwise it would call the getter again, and get the same
    items only if the getter has stored them.
    """
    is_set, old_objects = layouts.is_set(collection), set()
    page_items = {id(item): item for item in listed if is_set or id(type(item)) not in static.SCALARS}
    if not (page_items and layouts.stored_items(collection, 0)):
        return {}

    def was_there_before(value: object) -> bool:
        return made is not None and gc.is_tracked(value) and id(value) not in made

    def is_old(value: object) -> bool:
        if was_there_before(value):
            old_objects.add(id(value))
        return id(value) in old_objects

    items, is_programs_collection = Items(collection, traits, is_old), was_there_before(collection)
    all_would_last = is_held or (is_stored and not is_programs_collection)  # A thread may refill the program's own.
    if is_set or len(items.stored) < _MOST_IN_A_SEQUENCE:
        own = set(map(id, items.stored))  # as against a line for the length
        page_items = {address: item for address, item in page_items.items() if address in own}
    alike = collections.Counter(map(items.marks_of, page_items.values()))
    known_old = None if made is None else frozenset(old_objects)
    common = frozenset.intersection(*alike) if len(page_items) > 1 else frozenset()
    holders_by_mark = collections.Counter(chain.from_iterable(alike.elements()))
    # Even in a copy, the collector knows the age of neither an array nor a dictionary of numbers.
    seem_old = {each for each in page_items.keys() & others.old if made is None or not gc.is_tracked(page_items[each])}
    is_by_address = not is_set and bool(seem_old or items.old_marks - common)
    contents = _unique_contents(items, page_items) if is_by_address else {}
    positions = ((position, item) for position, item in enumerate(items.stored) if id(item) in page_items)
    places = frozenset(hash((position, items.marks_of(item))) for position, item in positions)
    as_made = dict.fromkeys(filter(made.__getitem__, filter(page_items.__contains__, made))) if made else {}
    is_shuffled = list(as_made) != list(filter(as_made.__contains__, page_items))
    page = Page(
        marks=frozenset(alike),
        places=places,
        keys=frozenset(map(items.key_of, page_items.values())),
        old_objects=known_old,
        order=items.order,
        commands=commands_anywhere(),
        time=monotonic(),
        is_of_a_copy=is_copy,
        is_of_a_set=is_set,
        is_shuffled=is_shuffled,
    )

    def fingerprint(item: object) -> Fingerprint:
        marks, is_own = items.marks_of(item), id(item) in old_objects
        names = marks if is_own else frozenset(filter(items.is_steady, marks - common))
        has_no_age, is_shared, is_twin = not gc.is_tracked(item), id(item) in others.old, alike[marks] > 1
        is_new_and_stored = (is_shared or is_programs_collection) and not (is_own or has_no_age)
        can_be_opened = id(type(item)) not in static.SCALARS
        would_last = can_be_opened and (all_would_last or is_new_and_stored or id(item) in others.stored)
        if made is None or is_own or not would_last or (has_no_age and traits.of(item).reader):
            doubt = Doubt.NONE
        elif is_twin and _UNREAD in marks:
            doubt = Doubt.LOOK_ALIKE if is_shuffled else Doubt.NAMELESS
        else:
            doubt = Doubt.NONE if names else Doubt.NAMELESS
        address, old_marks = id(item) if id(item) in seem_old else None, marks & items.old_marks
        unique = contents.get(id(item)) if address or old_marks - common else None
        if unique and made is None:  # It may well be new, and a later call may give a neighbour its time and address.
            unique = frozenset(filter(items.is_steady, unique))
        own_marks = frozenset(mark for mark in marks if holders_by_mark[mark] == 1)
        if len(page_items) == 1:  # Nothing shows which of its values would tell it from another.
            own_marks = items.names_among(marks)
        return Fingerprint(
            marks=marks,
            page=page,
            key=items.key_of(item),
            names=names,
            own_marks=own_marks,
            numbers=items.numbers_among(marks),
            old_marks=old_marks,
            address=address,
            is_surely_older=address in others.earlier,
            unique_contents=unique,
            is_twin=is_twin,
            doubt=doubt,
            would_last=would_last,
            can_be_opened=can_be_opened,
            is_named=bool(items.names_among(own_marks)),
        )

    return {address: fingerprint(item) for address, item in page_items.items()}


def sample_of(collection: object, traits: TraitsCache, inputs: Input) -> Sample:
    items = Items(collection, traits, lambda _: False)
    marks = frozenset(chain(map(hash, items.keys.values()), *map(items.marks_of, items.stored)))
    return Sample(marks, monotonic(), inputs)


def _unique_contents(items: Items, page_items: dict[int, object]) -> dict[int, Marks]:
    """By address, what each stores and none of the others does."""
    contents = {address: items.contents_of(item) for address, item in page_items.items()}
    counts = collections.Counter(chain.from_iterable(contents.values()))
    repeated = {mark for mark, holders in counts.items() if holders > 1}
    return {address: marks - repeated for address, marks in contents.items()}


class Items:
    """Those of one value, as one call has made it. Only a built-in container has any."""

    def __init__(self, collection: object, traits: TraitsCache, is_old: Callable[[object], bool]) -> None:
        self._is_set, self._traits, self._is_old = layouts.is_set(collection), traits, is_old
        stored = layouts.stored_items(collection, _MOST_IN_A_SET if self._is_set else _MOST_IN_A_SEQUENCE)
        self.stored = stored.values[stored.paired :: 1 + stored.paired] if stored else ()
        self._has_keys = bool(stored and stored.paired)
        pairs = zip(stored.values[::2], self.stored) if stored and stored.paired else ()
        self.keys = {id(item): key for key, item in pairs if id(type(key)) in static.SCALARS}  # by address
        self._most_marks = min(_MOST_MARKS, 1 + _MOST_MARKS_IN_ALL // (len(self.stored) + 1))
        self._marks: dict[int, tuple[object, Marks]] = {}  # The item is kept, so that its address stays taken.
        self._contents: dict[int, object] = {_UNREAD: None}  # by mark
        self.old_marks: set[int] = set()
        self._class_marks: set[int] = set()  # those that say only of what class a value is

    def find(
        self, wanted: Fingerprint, in_its_place: object, held: object, sample: Sample | None, *, has_its_name: bool
    ) -> object:
        """The item that the fingerprint was taken of, or `static.ABSENT`.

        `held` is that very item, if the guard has held it. An item that has changed in its place counts only with a
        sample. The likeliest will do after a command, which may have changed any item beyond recognition. It does too
        where the debugger by itself would go by position.
        """
        if wanted.doubt is Doubt.LOST:
            return static.ABSENT
        if held is not static.ABSENT and id(held) in map(id, self.stored):
            return held
        if wanted.key is not None and not has_its_name:
            in_its_place, has_its_name = self._under_its_key(wanted, in_its_place, sample)
        found, page = self._likeliest(wanted, in_its_place, has_its_name), wanted.page
        if wanted.address is not None and (wanted.would_last or not page.is_of_a_copy):
            there = next((item for item in self.stored if id(item) == wanted.address), found)
            found = there if self._bears_out(wanted, there, found) else found
        elif wanted.old_marks and not self._bears_out(wanted, found, in_its_place):
            found = in_its_place
        must_be_sure = wanted.would_last and page.commands == commands_anywhere()
        if not must_be_sure or id(found) == wanted.address or self._is_the_same(wanted, found, sample):
            return found
        if wanted.unique_contents and wanted.unique_contents <= self.contents_of(in_its_place):
            return in_its_place  # The program has replaced the record by a newer one.
        if sample is None or not wanted.needs_sample:
            return static.ABSENT
        if self._has_kept_its_place(wanted, in_its_place, has_its_name, sample):
            return in_its_place
        moved = [item for item in self._namesakes(wanted) if self._is_alike(wanted, item, sample)]
        return moved[0] if len(moved) == 1 else static.ABSENT

    def is_a_successor(self, wanted: Fingerprint, item: object) -> bool:
        """Whether it has only the index of the item, and not the program's objects by which that was known."""
        may_be_another = id(item) != wanted.address and wanted.page.commands == commands_anywhere()
        return may_be_another and not wanted.anchors <= self.marks_of(item)

    def _under_its_key(self, wanted: Fingerprint, in_its_place: object, sample: Sample | None) -> tuple[object, bool]:
        """Gives also whether the key is still there. If not, its place will do if the key there may be a new draw."""
        for item in self.stored:
            if self.key_of(item) == wanted.key:
                return item, True
        key = self.key_of(in_its_place)
        is_anothers = key is not None and key in wanted.page.keys
        if key is not None and sample:
            known_by = self._known_by(wanted, in_its_place)
            is_anothers |= not is_explained(key, self.keys[id(in_its_place)], sample, known_by, is_on_every_item=False)
        may_be_new = wanted.would_last and wanted.address is None
        return in_its_place if may_be_new and not is_anothers else static.ABSENT, False

    def _likeliest(self, wanted: Fingerprint, in_its_place: object, has_its_name: bool) -> object:
        """The item that is most like the fingerprint. The one in its place wins a tie.

        In a sequence a position means something, so a new item leaves it only if all that were listed are still there,
        unchanged but for what no item has any more, such as the time at which each was made. One that would last also
        leaves it for an item that is just like it, and has its name. In a set the most alike will do.
        """
        if wanted.marks == self.marks_of(in_its_place) or (wanted.is_twin and not self._is_set):
            return in_its_place
        page, same = wanted.page, self._holders.get(hash(wanted.marks), [])
        if same and self._is_old(same[0]):
            return same[0]
        if self._is_set and wanted.is_programs_own:
            return static.ABSENT
        # Items of unknown age may be the program's own, which a command or a thread can make look like one another.
        has_same_addresses, is_after_command = page.order == self.order, page.commands != commands_anywhere()
        if has_same_addresses and is_after_command:
            return in_its_place
        is_unchanged = list(map(self._has_item_with, page.marks))
        is_only_reordered = all(is_unchanged)
        if not self._is_set:
            if not (any(is_unchanged) or has_same_addresses or is_after_command):
                matches = {marks: found[0] for marks in page.marks if len(found := self._singled_out_by(marks)) == 1}
                is_one_to_one = len(set(map(id, matches.values()))) == len(page.marks)
                return matches[wanted.marks] if is_one_to_one else in_its_place
            is_named = wanted.would_last and not (has_same_addresses or is_after_command) and self._namesakes(wanted)
            return same[0] if len(same) == 1 and (is_only_reordered or is_named) else in_its_place
        if same and has_same_addresses and not is_only_reordered:
            return in_its_place
        return self._most_alike(wanted, [in_its_place, *same], has_its_name)

    def _most_alike(self, wanted: Fingerprint, first: list[object], has_its_name: bool) -> object:
        """Unless that is plainly another element. The `first` win a tie, and start with the one in its place."""
        others = (item for mark in wanted.marks for item in self._holders.get(mark, ()))
        found = max(chain(first, others), key=lambda item: len(self.marks_of(item) & wanted.marks))
        # A set's line is named by an address, which under the guard may be that of one of the program's objects.
        if not wanted.names or (has_its_name and found is first[0] and wanted.page.old_objects is None):
            return found
        marks = self.marks_of(found)
        is_more_like_another = max(len(marks & each) for each in wanted.page.marks) > len(marks & wanted.marks)
        return static.ABSENT if is_more_like_another or marks.isdisjoint(wanted.names) else found

    def _bears_out(self, wanted: Fingerprint, at_its_address: object, rival: object) -> bool:
        """Whether what they store speaks for the first, and none of it for the rival.

        It is enough that nothing speaks against it, if the address is surely the program's and its object would last.
        """
        if wanted.unique_contents is None or at_its_address is rival:
            return True
        kept, rivals = (wanted.unique_contents & self.contents_of(item) for item in (at_its_address, rival))
        is_older = wanted.address is None or wanted.is_surely_older
        return kept > rivals or (kept == wanted.unique_contents and wanted.would_last and is_older)

    def _is_the_same(self, wanted: Fingerprint, item: object, sample: Sample | None) -> bool:
        """Whether it has changed at most in its state, while all that were listed are still there."""
        marks, page = self.marks_of(item), wanted.page.marks
        if marks == wanted.marks:
            return True
        kept = self._own_among(item, marks & wanted.marks if len(page) > 1 else wanted.old_marks)
        if not (kept and all(self._has_item_with(each) or self._singled_out_by(each) for each in page)):
            return False
        # A number may only count the lines, so it does not outweigh a new name or id.
        changes = map(self._contents.get, self._changes(wanted, item, sample))
        return any(map(self._is_name_or_own_object, kept)) or not any(
            is_word(each) or is_stamp(each) for each in changes
        )

    def _has_kept_its_place(
        self, wanted: Fingerprint, in_its_place: object, has_its_name: bool, sample: Sample
    ) -> bool:
        """Whether nothing suggests that this is another item. `has_its_name` is about the line that it is on."""
        page = wanted.page
        if page.is_of_a_set or page.is_shuffled or not wanted.old_marks <= self.marks_of(in_its_place):
            return False
        if self._has_keys and has_its_name:
            return True
        if not self._is_alike(wanted, in_its_place, sample):
            return False
        if (namesakes := self._namesakes(wanted)) and id(in_its_place) not in map(id, namesakes):
            return False
        unchanged = (place for place in enumerate(map(self.marks_of, self.stored)) if place[1] in page.marks)
        return page.places.issuperset(map(hash, unchanged))

    def _is_alike(self, wanted: Fingerprint, item: object, sample: Sample) -> bool:
        return wanted.old_marks <= self.marks_of(item) and not self._changes(wanted, item, sample)

    def _changes(self, wanted: Fingerprint, item: object, sample: Sample | None) -> list[int]:
        """The item's new marks that neither chance nor time explains."""
        marks = self.marks_of(item)
        if sample is None:
            return list(marks - wanted.marks)
        known_by, seconds = self._known_by(wanted, item), sample.time - wanted.page.time
        may_keep_pace = known_by is not KnownBy.PLACE or len(self.stored) == len(wanted.page.places) == 1
        lost = [number for mark, number in wanted.numbers if may_keep_pace and mark not in marks]
        return [
            mark
            for mark in marks - wanted.marks
            if not has_kept_pace(self._contents[mark], lost, seconds, sample, known_by)
            and not is_explained(mark, self._contents[mark], sample, known_by, is_on_every_item=mark in self._common)
        ]

    def _known_by(self, wanted: Fingerprint, item: object) -> KnownBy:
        kept = self._own_among(item, self.marks_of(item) & wanted.own_marks)
        if any(map(self._is_name_or_own_object, kept)):
            return KnownBy.NAME
        return KnownBy.NUMBER if kept else KnownBy.PLACE

    def _own_among(self, item: object, marks: Marks) -> list[int]:
        """Those that no other item has."""
        return [mark for mark in marks if list(map(id, self._holders.get(mark, ()))) == [id(item)]]

    def _is_name(self, mark: int) -> bool:
        return is_name(self._contents.get(mark))

    def _is_name_or_own_object(self, mark: int) -> bool:
        return mark in self.old_marks or self._is_name(mark)

    def numbers_among(self, marks: Marks) -> frozenset[tuple[int, float]]:
        return frozenset((mark, number) for mark in marks if (number := number_in(self._contents[mark])) is not None)

    def names_among(self, marks: Marks) -> Marks:
        """The words, the ids and the program's objects, but not the names of classes."""
        return frozenset(filter(self._is_name_or_own_object, marks - self._class_marks))

    def _namesakes(self, wanted: Fingerprint) -> list[object]:
        """The items that alone have one of its names."""
        return self._singled_out_by(filter(self._is_name, wanted.marks & self._holders.keys()))

    def _has_item_with(self, marks: Marks) -> bool:
        return hash(marks) in self._holders

    def _singled_out_by(self, marks: Iterable[int]) -> list[object]:
        """The items that alone have one of these. They are not counted, or an item's state could outweigh its name."""
        holders = (self._holders.get(mark, ()) for mark in marks)
        return list({id(each[0]): each[0] for each in holders if len(each) == 1}.values())

    @functools.cached_property
    def order(self) -> int:
        return hash(tuple(map(id, self.stored)))

    @functools.cached_property
    def _common(self) -> Marks:
        """The marks that each of several items has."""
        return frozenset.intersection(*map(self.marks_of, self.stored)) if len(self.stored) > 1 else frozenset()

    @functools.cached_property
    def _holders(self) -> dict[int, list[object]]:
        """The first items that have each mark. The hash of all an item's marks counts as one more."""
        holders: dict[int, list[object]] = {}
        for item in self.stored:
            for mark in (hash(marks := self.marks_of(item)), *marks):
                if len(found := holders.setdefault(mark, [])) < _HOLDERS_TRIED:
                    found.append(item)
        return holders

    def marks_of(self, item: object) -> Marks:
        """A hash for each of the values that are nearest to the item, together with the way that leads there."""
        if id(item) not in self._marks:
            self._marks[id(item)] = item, self._read(item, self._is_old)
        return self._marks[id(item)][1]

    def key_of(self, item: object) -> int | None:
        return hash(self.keys[id(item)]) if id(item) in self.keys else None

    def contents_of(self, item: object) -> Marks:
        """The marks that it would have if no object were known by its address."""
        marks = self.marks_of(item)
        return marks if marks.isdisjoint(self.old_marks) else self._read(item, lambda _: False)

    def _read(self, item: object, goes_by_address: Callable[[object], bool]) -> Marks:
        marks, reached = set(), [(0, item)]
        for way, value in reached:
            is_old = goes_by_address(value)
            content = (id(value),) if is_old else self._content(value)
            marks.add(mark := hash((way, content)))
            self._contents[mark] = content
            if is_old:
                self.old_marks.add(mark)
            elif id(type(value)) not in static.SCALARS:
                if content == static.name_of(type(value)):
                    self._class_marks.add(mark)
                room = max(self._most_marks * (1 if way else _MORE_FOR_OWN_FIELDS) - len(reached), 0)
                parts = list(islice(self._parts(value, room), room))
                reached += [(hash((way, key)), part) for key, part in parts]
                traits = self._traits.of(value)
                if len(parts) == room or not (traits.is_all_python or traits.reader):
                    marks.add(_UNREAD)
        return frozenset(marks)

    def is_steady(self, mark: int) -> bool:
        return not is_stamp(self._contents[mark])

    def _content(self, value: Any) -> object:
        cls = type(value)
        if cls is float:
            return repr(value)  # A NaN is hashed by its address.
        if id(cls) in static.SCALARS:
            return value[:_LONGEST_TEXT] if id(cls) in _TEXTS else value
        # A date or a decimal is read by its text. An array has no hash, and its text would take too long.
        is_small = not self._traits.of(value).is_all_python and static.find_in_class(cls, "__hash__")[1] is not None
        return repr(value) if is_small and value in self._traits.plain else static.name_of(cls)

    def _parts(self, value: object, most: int) -> Iterable[tuple[object, object]]:
        if type(value) is types.FunctionType:  # A cell may be empty.
            yield from enumerate(chain(gc.get_referents(*value.__closure__ or ()), value.__defaults__ or ()))
        traits = self._traits.of(value)
        stored = None if traits.is_all_python else layouts.stored_items(value, most)
        if stored:  # The elements of a set have no positions.
            yield from zip(repeat("") if layouts.is_set(value) else count(), stored.values)
        yield from (field for field in list(islice(dict.items(traits.dict_of(value)), most)) if type(field[0]) is str)
        slots = ((name, static.read_stored(value, name)) for name in traits.slot_names if traits.is_all_python)
        yield from (slot for slot in slots if slot[1] is not static.ABSENT)
