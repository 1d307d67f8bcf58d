"""Telling the objects that a look has made, its own, from older ones.

The garbage collector links each new container to the end of a list. A marker is put there when the look starts, and
whatever comes to lie behind it is new. Collections are held off meanwhile, since they move objects to other lists.
If another thread has run since the marker was put, the new objects may be that thread's, and all count as older.

That misses objects that the collector does not track, and it misleads about dictionaries: an older object's `__dict__`
may be made, or start being tracked, only now. These are the look's own only when they are adopted.

To take an own object for an older one is safe, and costs a journal entry or a refusal.
"""

from __future__ import annotations

import gc

from safeinspect.cpython.objects import ids_between
from safeinspect.guard.transaction.solitude import Solitude


class Ages:
    def __init__(self, solitude: Solitude) -> None:
        self._solitude, self._intrusions = solitude, solitude.intrusions()
        # An address that has been an own object's can only be taken again by a newer one.
        self._own: set[int] = set()
        # These two hold their objects, for which that is not so.
        self._own_dicts: dict[int, object] = {}
        self._older: dict[int, object] = {}
        gc.callbacks.append(self._on_collection)
        self._marker: list[object] | None = []  # last, or a collection could move it unnoticed

    def close(self) -> None:
        if self._on_collection in gc.callbacks:
            gc.callbacks.remove(self._on_collection)
        self._own_dicts.clear()
        self._older.clear()

    def is_own(self, value: object) -> bool:
        address = id(value)
        if type(value) is dict:
            return address in self._own_dicts
        if address in self._older:
            return False
        if address not in self._own:
            self._own.update(self._new_ids())
            if address not in self._own:
                self._older[address] = value
                return False
        return True

    def adopt(self, value: object) -> None:
        """Nothing that is older than the look can reach this value."""
        if type(value) is dict:
            self._own_dicts[id(value)] = value
        else:
            self._own.add(id(value))

    def disown(self, value: object) -> None:
        self._older[id(value)] = value

    def catch_up(self) -> None:
        """Note all that the look has made so far."""
        self._own.update(self._new_ids())

    def skip_ahead(self) -> None:
        """What has been made since `catch_up` belongs to the program, as a module does."""
        self._own.difference_update(self._new_ids())

    def _new_ids(self) -> list[int]:
        first = self._marker
        if first is None:
            return []
        last = self._marker = []
        ids = ids_between(first, last)
        before, self._intrusions = self._intrusions, self._solitude.intrusions()
        return ids if self._marker is last and self._intrusions == before else []

    def _on_collection(self, phase: str, details: object) -> None:
        """Someone has asked for one. What was not noted by now counts as older."""
        self._marker = None if phase == "start" else []
