"""What the listing of a computed collection has to provide, so that each item opens as its row has shown it.

The getter runs again when an item is opened, and by then it may give other items. So each gets a fingerprint, by which
it is looked for. One that is not found has to come from somewhere else. In snapshot mode that is the copy which listed
it (see `origins`). The guard has no copy. It holds on to the program's own items instead, and if new items may come
differently it keeps the getter's writes, which leaves the program as a stock debugger would.
"""

from __future__ import annotations

import gc
from collections import Counter
from functools import cached_property, partial

from safeinspect import static
from safeinspect.cpython.copies import new_objects, unfrozen_objects
from safeinspect.guard.transaction.inputs import Input
from safeinspect.inspection import holders
from safeinspect.inspection.access import Access
from safeinspect.inspection.answers import Answers, Kept
from safeinspect.inspection.fingerprints import fingerprints_of
from safeinspect.inspection.formatter import Formatter, Found
from safeinspect.inspection.holders import Holders
from safeinspect.inspection.nodes import Fingerprint, Node
from safeinspect.static import blame, layouts

_ITEMS_TRIED = 1000


class ListedItems:
    """It is made before the value is listed, since a listing holds the items and makes objects of its own."""

    def __init__(self, value: object, node: Node, formatter: Formatter, access: Access, answers: Answers) -> None:
        self._node, self._formatter, self._access, self._answers = node, formatter, access, answers
        self._collection = formatter.listed_value(value)
        self._holders: Holders | None = None  # if no item can move before it is opened
        self._keep_writes_if_items_would_differ(value)
        if access.gate.is_copy:
            self._holders = self._holders_in_copy()
            if answers.made_in_copy is not None and layouts.stored_items(self._collection, 0):
                answers.made_in_copy.update(new_objects())
        elif self._may_change_after_undo():
            self._holders = self._holders_under_guard()

    def fingerprints(self, listing: list[Found], kept: Kept) -> dict[int, Fingerprint]:
        """By address. The guard's hold on the items goes into `kept`."""
        formatter, made, others = self._formatter, self._answers.made_in_copy, self._holders
        items = [each.value for each in listing if not (each.attribute or formatter.is_own(each.value))]
        is_copy, traits = self._access.gate.is_copy, self._access.traits
        take = partial(fingerprints_of, self._collection, items, traits, made, others or Holders(), is_copy=is_copy)
        if others is None:
            taken = take(is_held=False, is_stored=False)
            # A call that is undone comes again in the same order, even if its keys are times.
            is_undone = bool(self._answers.overlay.journals)
            return {address: each._replace(key=None) for address, each in taken.items()} if is_undone else taken
        if is_copy:
            return take(is_held=formatter.holds_values, is_stored=not self._is_throwaway)
        if formatter.has_pane:
            # A thread may count on an item's being freed, unless the debugger or the getter would have held it too.
            all_last = formatter.holds_values or not (self._is_throwaway or self._is_programs_own_and_unchanged)
            kept.items.update(((self._node, id(item)), item) for item in items if all_last or id(item) in others.stored)
        return take(is_held=formatter.holds_values, is_stored=True)

    @property
    def _is_throwaway(self) -> bool:
        return self._node in self._answers.throwaways

    def _holders_in_copy(self) -> Holders:
        collection, answers = self._collection, self._answers
        if not layouts.stored_objects(collection, _ITEMS_TRIED):
            return Holders()
        shared, made = holders.shared_items(collection), unfrozen_objects()
        added, earlier, namespaces = dict[int, Counter[int]](), set[int](), set[int]()
        for stores in filter(None, map(answers.stores.get, self._node.way_up())):
            added.update(stores.added())
            earlier.update(*stores.contents.values())
            namespaces |= stores.namespaces
        by_call = holders.references_from((each for each in made if id(each) not in namespaces), collection, shared)
        filled = added.pop(id(collection), ())
        by_call = sum(added.values(), by_call)
        old = {address for address, count in shared.items() if count > by_call[address]}
        return Holders(old, {*filled, *by_call}, earlier)

    # Under the guard

    def _holders_under_guard(self) -> Holders:
        """With any new item, the call would have been kept."""
        collection, overlay = self._collection, self._answers.overlay
        items = set(map(id, layouts.stored_objects(collection, _ITEMS_TRIED)))
        if not (items and self._is_throwaway):
            return Holders(items)
        by_new = holders.references_from(overlay.objects_at(self._new_addresses), collection, items)
        return Holders(items, {*by_new, *map(id, overlay.added_objects())})

    @cached_property
    def _new_addresses(self) -> set[int]:
        return self._answers.overlay.new_addresses()

    @property
    def _is_programs_own_and_unchanged(self) -> bool:
        collection = self._collection
        is_old = gc.is_tracked(collection) and id(collection) not in self._new_addresses
        return is_old and not self._answers.overlay.has_written_to(collection)

    def _may_change_after_undo(self) -> bool:
        """Whether this call will be undone, and a thread, a signal handler or a file could change the next."""
        overlay = self._answers.overlay
        return (
            overlay.has_company or Input.OUTSIDE in overlay.inputs or bool(overlay.journals and blame.signal_handlers())
        )

    def _keep_writes_if_items_would_differ(self, value: object) -> None:
        overlay = self._answers.overlay
        if not (overlay.journals and layouts.stored_objects(value, _ITEMS_TRIED)):
            return
        # A mapping's keys are listed in one call and its rows made in the next, so an item would not match its key.
        has_drawn_keys = Input.TOKENS in overlay.inputs and static.is_a(value, dict)
        may_differ = Input.ORDER in overlay.inputs or layouts.is_set(value)
        if not may_differ and (has_drawn_keys or self._may_change_after_undo()):
            may_differ = not self._is_programs_own_and_unchanged and holders.has_new_items(value, self._new_addresses)
        if may_differ:
            overlay.keep()
