"""What looks have written to older objects, and undoing it.

A `Journal` belongs to one look. It holds a `Place` for each dictionary, list, slot or the like that the look has
written to, and each place remembers what it held before the first write. To undo the look, every place is asked for
the native calls that put it back, and all of those are made at once, with no chance for another thread to run.

An undo is exact or it does not happen. If one place cannot be put back, or another thread may have seen the writes,
then all of them stay, which is what the stock debugger would have left.

A look that ends well is not undone straight away, because its value is still to be shown. Its journal waits in an
`Overlay` until then.
"""

from __future__ import annotations

import functools
import operator
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from safeinspect.cpython.objects import NativeCall
from safeinspect.guard.transaction import InDoubt
from safeinspect.guard.transaction.inputs import Input
from safeinspect.guard.transaction.places import Place
from safeinspect.guard.transaction.solitude import Solitude

P = TypeVar("P", bound=Place)

_UNDO_ATTEMPTS = 10


class Journal:
    """The places that one look has written to, or was about to."""

    def __init__(self) -> None:
        self.places: dict[tuple[Hashable, ...], Any] = {}
        self.is_undone = False
        self.inputs = Input.NONE

    def place(self, kind: Callable[..., P], owner: object, *details: Any) -> P:
        """`kind(owner, *details)`, made at the first write to it. Details are names or descriptors."""
        key = kind, id(owner), *details
        place: P | None = self.places.get(key)
        if place is None:
            place = self.places[key] = kind(owner, *details)
        return place

    def has_changes(self) -> bool:
        try:
            return any(place.has_changed() for place in self.places.values())
        except InDoubt:
            return True

    def way_back(self) -> list[NativeCall] | None:
        """None if it would not be exact."""
        try:
            return [call for place in reversed(self.places.values()) for call in place.way_back()]
        except InDoubt:
            return None

    def clear(self) -> None:
        self.places.clear()


class Overlay:
    """The journals whose writes are in force.

    A getter's value is true only together with the getter's writes: it may be a list that the getter has just filled.
    So those writes stay while the value's row or children are made, and the looks that make them add journals of their
    own. Nothing is ever redone: once a journal is undone, the value is dropped and its getter has to run again.
    """

    def __init__(self) -> None:
        self.journals: list[Journal] = []
        self._solitude: Solitude | None = None
        self._intrusions = 0  # at the end of the last look

    @property
    def last(self) -> Journal | None:
        return self.journals[-1] if self.journals else None

    @property
    def inputs(self) -> Input:
        return functools.reduce(operator.or_, (journal.inputs for journal in self.journals), Input.NONE)

    @property
    def has_company(self) -> bool:
        """Whether there are writes in force that another thread would see if it got the chance."""
        return bool(self.journals) and self._solitude is not None and self._solitude.has_company

    def new_addresses(self) -> set[int]:
        """Of what the looks have made, as far as the collector tracks it. The journals are among it."""
        return self._solitude.new_addresses() if self._solitude else set()

    def objects_at(self, new_addresses: set[int]) -> list[object]:
        return self._solitude.objects_at(new_addresses) if self._solitude else []

    def written(self) -> set[object]:
        """The addresses of the containers that the looks have written to, and the names of the attributes and keys."""
        found: set[object] = set()
        for journal in self.journals:
            for (_, address, *details), place in journal.places.items():
                names = [getattr(each, "__name__", each) for each in details]  # A slot is given by its descriptor.
                found.update(names or [address], (key for key in place.written_keys() if type(key) is str))
        return found

    def has_filled_a_blank(self) -> bool:
        return any(place.has_filled_a_blank() for journal in self.journals for place in journal.places.values())

    def added(self) -> dict[int, Counter[int]]:
        """What the looks have added to each older container, all by address."""
        places = (each for journal in reversed(self.journals) for each in journal.places.items())
        return {cast(int, key[1]): Counter(map(id, items)) for key, place in places if (items := place.added())}

    def begin_look(self, *, is_alone: bool = False) -> Solitude:
        """`is_alone` is for a process that is known to have no other thread."""
        if self._solitude is not None and self._solitude.intrusions() != self._intrusions:
            self.keep()
        if self._solitude is None:
            self._solitude, self._intrusions = Solitude(is_alone), 0
        return self._solitude

    def add(self, journal: Journal, intrusions: int) -> bool:
        """For a look that has ended well, unseen up to this count of intrusions. False if there is nothing to undo."""
        self._intrusions = intrusions
        if not journal.has_changes():
            if self.journals:  # Its value goes when these are undone.
                self.journals[-1].inputs |= journal.inputs
            journal.clear()
            return False
        self.journals.append(journal)
        return True

    def undo_own(self, journal: Journal, intrusions: int) -> bool:
        """Undo a look that is still under way, unless it has been seen since that count or cannot be undone exactly."""
        if not self._undo(journal, intrusions):
            return False
        journal.clear()
        return True

    def undo(self, down_to: Journal | None = None) -> None:
        """Undo the journals after this one, or all of them. Those that cannot be undone exactly are kept."""
        while self.journals and self.journals[-1] is not down_to:
            if self._undo(self.journals[-1], self._intrusions):
                self.journals[-1].is_undone = True
                self.journals.pop().clear()
            else:
                self.keep()
        if not self.journals:
            self._end_solitude()

    def keep(self) -> None:
        """The writes have been seen or built on, so they stay, as they would in the stock debugger."""
        journals, self.journals = self.journals, []
        self._end_solitude()
        for journal in journals:
            journal.clear()

    def _undo(self, journal: Journal, intrusions: int) -> bool:
        solitude = self._solitude
        if solitude is None or not journal.places:
            return not journal.places
        for _ in range(_UNDO_ATTEMPTS):  # One of the debugger's threads may take the GIL just before the calls.
            if solitude.intrusions() != intrusions:
                break
            solitude.hold()
            calls = journal.way_back()
            if calls is None:
                break
            if solitude.run_at_once(calls):
                return True
        return False

    def _end_solitude(self) -> None:
        solitude, self._solitude = self._solitude, None
        if solitude is not None:
            solitude.close()
