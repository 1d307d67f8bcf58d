"""A look's writes to older objects, in order."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from safeinspect.guard.transaction.places import Change, ExceptionField, Place
from safeinspect.static import ABSENT, blame

_SET_BY_RAISING = [vars(BaseException)[f"__{name}__"] for name in ("suppress_context", "cause", "context", "traceback")]


class Journal:
    def __init__(self) -> None:
        self.changes: list[Change] = []
        self.is_entangled = False  # another thread has written to a place between two of the look's writes to it
        self._latest: dict[Hashable, int] = {}  # the position of each place's last change
        # The places of the operations that have begun and not ended, with what each held when it was last read.
        # There are several when native code calls back into Python, as `list.extend` does with a generator.
        self._open: list[tuple[object, Place]] = []
        self._held: list[Any] = []
        self._raised: dict[int, tuple[BaseException, list[tuple[Place, Any]]]] = {}  # by address

    def begin(self, operation: object, places: list[Place]) -> None:
        self._record(0)
        self._held += [place.read() for place in places]
        self._open += [(operation, place) for place in places]

    def end(self, operation: object) -> None:
        first = len(self._open)
        while first and self._open[first - 1][0] is operation:
            first -= 1
        self._record(first)
        del self._open[first:]
        # What has just been recorded must not be put down to an operation round this one as well.
        self._held = [place.read() for _, place in self._open]

    def watch_raised(self, error: BaseException) -> None:
        """An older exception is raised again."""
        fields = [ExceptionField(field, error) for field in _SET_BY_RAISING]
        self._raised.setdefault(id(error), (error, [(field, field.read()) for field in fields]))

    def note(self, change: Change) -> None:
        self.changes.append(change)

    def close(self) -> None:
        try:
            self._record(0)
            for error, fields in self._raised.values():
                blame.without_own_frames(error)
                self.changes += [Change(place, before, place.read()) for place, before in fields]
        finally:
            self._open, self._held, self._raised = [], [], {}

    def _record(self, first: int) -> None:
        for index in range(first, len(self._open)):
            place = self._open[index][1]
            before, self._held[index] = self._held[index], place.read()
            for change in place.changes(before, self._held[index]):
                self._add(change)

    def _add(self, change: Change) -> None:
        """Later writes to one place are merged, so that undoing never takes another thread's value for one of them."""
        place, before, after = change
        position = self._latest.get(place.identity)
        if position is not None:
            earlier = self.changes[position]
            self.is_entangled |= earlier.after is not before
            if before is not ABSENT and after is not ABSENT:
                self.changes[position] = earlier._replace(after=after)
                return
        if place.identity is not None:
            self._latest[place.identity] = len(self.changes)
        self.changes.append(change)

    def undo(self) -> None:
        """A place that no longer holds what the look put there has been written by another thread, and is left."""
        _undo(self.changes)

    def redo(self) -> bool:
        """Make the changes again: all of them, or, if the program has moved on, none."""
        for done, (place, before, after) in enumerate(self.changes):
            if not _swap(place, before, after):
                _undo(self.changes[:done])
                return False
        return True

    def clear(self) -> None:
        """Forget the changes, which are the program's now or are no longer needed."""
        self.changes, self._open, self._held, self._raised, self._latest = [], [], [], {}, {}


class Overlay:
    """The journals that are in force while one question is answered.

    A getter's value is true only together with the getter's writes: it may be a list that the getter has just filled.
    So those writes stay until the value has been shown, and are made again for each later question about it.
    """

    def __init__(self) -> None:
        self.journals: list[Journal] = []

    def redo(self, journals: list[Journal]) -> bool:
        """False if one of them cannot be made again, so that what depends on it has to be computed afresh."""
        for journal in journals:
            if journal not in self.journals:
                if not journal.redo():
                    return False
                self.journals.append(journal)
        return True

    def undo(self) -> None:
        while self.journals:
            self.journals.pop().undo()

    def keep(self) -> None:
        """Something that cannot be undone has been built on these writes, so they stay as well."""
        while self.journals:
            self.journals.pop().clear()


def _undo(changes: list[Change]) -> None:
    for place, before, after in reversed(changes):
        _swap(place, after, before)


def _swap(place: Place, expected: object, wanted: object) -> bool:
    try:
        return expected is wanted or place.swap(expected, wanted)
    except Exception:  # A key's own `__hash__` may raise, and a buffer may refuse to be resized.
        return False
