"""What the listing of a computed collection has to provide, so that each item opens as its row has shown it.

The getter runs again when an item is opened, and by then it may give other items. So each gets a fingerprint, by which
it is looked for. One that is not found has to come from somewhere else. In snapshot mode that is the copy which listed
it (see `origins`). The guard has no copy. It holds on to the items instead. Where that would not do for new ones, it
keeps the getter's writes, which leaves the program as a stock debugger would.
"""

from __future__ import annotations

import gc
from functools import partial

from safeinspect import static
from safeinspect.cpython.copies import new_objects, unfrozen_objects
from safeinspect.guard.transaction.inputs import Input
from safeinspect.inspection.access import Access
from safeinspect.inspection.answers import Answers, Kept
from safeinspect.inspection.fingerprints import fingerprints_of
from safeinspect.inspection.formatter import Formatter, Found
from safeinspect.inspection.holders import MOST_COUNTED, Holders, holders_of
from safeinspect.inspection.nodes import Fingerprint, Node
from safeinspect.inspection.stores import within_reach_of
from safeinspect.static import blame, layouts


class ListedItems:
    """It is made before the value is listed, since a listing holds the items and makes objects of its own."""

    def __init__(self, value: object, node: Node, formatter: Formatter, access: Access, answers: Answers) -> None:
        self._node, self._formatter, self._access, self._answers = node, formatter, access, answers
        self._collection = formatter.listed_value(value)
        self._is_programs_own = False  # Under the guard, whether the collection is older than the call, and unchanged.
        self._has_filled_a_blank = False  # The getters may then have cached their choice of items.
        self._timed_items: set[int] = set()  # Under the guard, the new ones that only time could change.
        self._reach_of_their_code: set[object] = set()
        # There are none if no item can move before it is opened.
        self._holders = self._holders_in_copy() if access.gate.is_copy else self._holders_under_guard()
        if answers.made_in_copy is not None and layouts.stored_items(self._collection, 0):
            answers.made_in_copy.update(new_objects())

    def fingerprints(self, listing: list[Found], kept: Kept) -> dict[int, Fingerprint]:
        """By address. The guard's hold on the items goes into `kept`."""
        formatter, others = self._formatter, self._holders
        items = [each.value for each in listing if not (each.attribute or formatter.is_own(each.value))]
        made, is_copy, traits = self._answers.made_in_copy, self._access.gate.is_copy, self._access.traits
        take = partial(fingerprints_of, self._collection, items, traits, made, others or Holders(), is_copy=is_copy)
        if others is None:
            taken = take(is_held=False, is_stored=False)
            # A call that is undone comes again in the same order, even if its keys are tokens.
            is_undone = bool(self._answers.overlay.journals)
            return {address: each._replace(key=None) for address, each in taken.items()} if is_undone else taken
        is_held = formatter.holds_values or self._has_filled_a_blank
        if is_copy:
            return take(is_held=is_held, is_stored=not self._is_throwaway)
        # A thread may count on an item's being freed, unless the debugger or the getter would have held it too.
        all_last = is_held or not (self._is_throwaway or self._is_programs_own)
        # Even a number may be a cache. With no thread or handler to notice, the old items are held just in case.
        some_last = others.stored if self._may_be_changed_by_program else {*others.stored, *others.old}
        lasting = {id(item): item for item in items if formatter.has_pane and (all_last or id(item) in some_last)}
        taken, timed = take(is_held=is_held, is_stored=True), self._timed_items & lasting.keys()
        reach, overlay = self._reach_of_their_code, self._answers.overlay
        # An item that reads its call's writes is true only together with them, and so cannot be held.
        held = lasting.keys() - timed if reach and not reach.isdisjoint(overlay.written()) else lasting.keys()
        if not all(taken[address].is_named for address in timed - held if address in taken):
            overlay.keep()
            return take(is_held=False, is_stored=False)
        kept.items.update(((self._node, address), lasting[address]) for address in held)
        return {
            address: each._replace(
                would_last=address in lasting,
                held_at=address if address in held else None,
                has_code=bool(reach),
                is_timed=address in timed,
            )
            for address, each in taken.items()
        }

    @property
    def _is_throwaway(self) -> bool:
        return self._node in self._answers.throwaways

    @property
    def _may_be_changed_by_program(self) -> bool:
        return self._answers.overlay.has_company or bool(blame.signal_handlers())

    def _holders_in_copy(self) -> Holders:
        if not layouts.stored_objects(self._collection, MOST_COUNTED):
            return Holders()
        on_the_way = list(filter(None, map(self._answers.stores.get, self._node.way_up())))
        writes = [stores.writes() for stores in on_the_way]
        self._has_filled_a_blank = any(each.has_filled_a_blank for each in writes)
        added = {address: items for each in writes for address, items in each.added.items()}
        namespaces = {address for stores in on_the_way for address in stores.namespaces}
        earlier = {address for stores in on_the_way for items in stores.contents.values() for address in items}
        found = holders_of(
            self._collection, lambda: [each for each in unfrozen_objects() if id(each) not in namespaces], added
        )
        return found._replace(earlier=earlier)

    def _holders_under_guard(self) -> Holders | None:
        """This keeps the getter's writes instead, if its next call could give other new items."""
        collection, overlay = self._collection, self._answers.overlay
        if not (overlay.journals and layouts.stored_objects(collection, MOST_COUNTED)):
            return None
        if Input.ORDER in overlay.inputs or layouts.is_set(collection):
            overlay.keep()
            return None
        may_change = self._may_be_changed_by_program or Input.OUTSIDE in overlay.inputs
        # A mapping's keys are listed in one call and its rows made in the next, so an item would not match its key.
        is_keyed_by_chance = Input.TOKENS in overlay.inputs and static.is_a(collection, dict)
        is_timed = Input.CLOCK in overlay.inputs
        if not (may_change or is_keyed_by_chance or is_timed):
            return None
        made, self._has_filled_a_blank = overlay.new_addresses(), overlay.has_filled_a_blank()
        self._is_programs_own = gc.is_tracked(collection) and id(collection) not in made
        self._is_programs_own &= id(collection) not in overlay.written()
        found = holders_of(collection, partial(overlay.objects_at, made), overlay.added())
        items = layouts.stored_objects(collection, MOST_COUNTED)
        new = {id(item) for item in items if (id(item) in made if gc.is_tracked(item) else id(item) not in found.old)}
        if new and not self._is_programs_own:
            self._timed_items = new
            if may_change or is_keyed_by_chance:
                overlay.keep()
            else:
                self._reach_of_their_code = within_reach_of((item for item in items if id(item) in new), made)
        old = set(map(id, items)) - self._timed_items
        return found._replace(old=old) if (may_change or is_timed) and overlay.journals else None
