"""What the listing of a computed collection has to provide, so that each item opens as its row has shown it.

The getter runs again when an item is opened, and by then it may give other items. So each gets a fingerprint, by which
it is looked for. One that is not found has to come from somewhere else. In snapshot mode that is the copy which listed
it (see `origins`). The guard has no copy. It holds on to the program's own items instead, and if new items may come
differently it keeps the getter's writes, which leaves the program as a stock debugger would.
"""

from __future__ import annotations

import gc
from functools import partial

from safeinspect import static
from safeinspect.cpython.copies import new_objects, unfrozen_objects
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
        self._keep_writes_if_items_would_differ(value)
        self._holders = self._read_holders()
        if answers.made_in_copy is not None and layouts.stored_items(self._collection, 0):
            answers.made_in_copy.update(new_objects())

    def fingerprints(self, listing: list[Found], kept: Kept) -> dict[int, Fingerprint]:
        """By address. The guard's hold on the items goes into `kept`."""
        formatter, made, others = self._formatter, self._answers.made_in_copy, self._holders
        items = [each.value for each in listing if not (each.attribute or formatter.is_own(each.value))]
        take = partial(fingerprints_of, self._collection, items, self._access.traits, made, others or Holders())
        if others is None:
            taken = take(is_held=False, is_stored=False)
            # A call that is undone comes again in the same order, even if its keys are times.
            is_undone = bool(self._answers.overlay.journals)
            return {address: each._replace(key=None) for address, each in taken.items()} if is_undone else taken
        if self._access.gate.is_copy:
            return take(is_held=formatter.holds_values, is_stored=not self._is_throwaway)
        if formatter.has_pane:
            # A thread may count on an item's being freed, unless the debugger or the getter would have held it too.
            all_last = formatter.holds_values or not (self._is_throwaway or self._is_programs_own_and_unchanged())
            kept.items.update(((self._node, id(item)), item) for item in items if all_last or id(item) in others.new)
        return take(is_held=formatter.holds_values, is_stored=True)

    @property
    def _is_throwaway(self) -> bool:
        return self._node in self._answers.throwaways

    def _is_programs_own_and_unchanged(self) -> bool:
        """Under the guard, of the collection."""
        collection, overlay = self._collection, self._answers.overlay
        is_old = gc.is_tracked(collection) and id(collection) not in overlay.new_addresses()
        return is_old and not overlay.has_written_to(collection)

    def _may_change_after_undo(self) -> bool:
        """Whether the guard will undo this call, and a thread or a signal handler could run before the next."""
        overlay = self._answers.overlay
        return overlay.has_company or bool(overlay.journals and blame.signal_handlers())

    def _keep_writes_if_items_would_differ(self, value: object) -> None:
        overlay = self._answers.overlay
        may_differ = overlay.is_unrepeatable or bool(overlay.journals and layouts.is_set(value))
        # A mapping's keys are listed in one call and its rows made in the next, so an item would not match its key.
        new_items_may_differ = (overlay.has_made_tokens and static.is_a(value, dict)) or self._may_change_after_undo()
        if new_items_may_differ and not (may_differ or self._is_programs_own_and_unchanged()):
            may_differ = holders.has_new_items(value, overlay.new_addresses())
        if may_differ and layouts.stored_objects(value, _ITEMS_TRIED):
            overlay.keep()

    def _read_holders(self) -> Holders | None:
        """None if no item can move before it is opened."""
        collection = self._collection
        if self._access.gate.is_copy:
            return holders.holders_of(collection, unfrozen_objects)
        if not self._may_change_after_undo():
            return None
        found = holders.holders_of(collection, self._answers.overlay.new_objects) if self._is_throwaway else Holders()
        # With any new item, the call would have been kept.
        return found._replace(old=set(map(id, layouts.stored_objects(collection, _ITEMS_TRIED))))
