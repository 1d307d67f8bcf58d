"""Telling the objects that a look has made, its own, from older ones.

The garbage collector links each new container to the end of a list. A marker is put there when the look starts, and
whatever comes to lie behind it is new. Collections are held off meanwhile, since they move objects to other lists.

That misses objects that the collector does not track, and it misleads about dictionaries: an older object's `__dict__`
may be made, or start being tracked, only now. These are the look's own only when they are adopted.

To take an own object for an older one is safe, and costs a journal entry or a refusal.
"""

from __future__ import annotations

import _thread
import gc
from itertools import repeat, takewhile
from operator import rshift

from safeinspect.static.frames import WORDS

_LINKS = 2  # words before an object; the first points to the next object's


class _Collector:
    """The collector's threshold is the process's, and several threads may be looking."""

    lock = _thread.RLock()
    holds = 0
    threshold = 0

    @classmethod
    def hold(cls) -> None:
        with cls.lock:
            cls.holds += 1
            if cls.holds == 1:
                cls.threshold = gc.get_threshold()[0]
                gc.set_threshold(0)

    @classmethod
    def let_go(cls) -> None:
        with cls.lock:
            cls.holds -= 1
            if not cls.holds and not gc.get_threshold()[0]:  # Or the program has set another.
                gc.set_threshold(cls.threshold)


class Ages:
    def __init__(self) -> None:
        # An address that has been an own object's can only be taken again by a newer one.
        self._own: set[int] = set()
        # These two hold their objects, for which that is not so.
        self._own_dicts: dict[int, object] = {}
        self._older: dict[int, object] = {}
        _Collector.hold()
        gc.callbacks.append(self._on_collection)
        self._marker: list[object] | None = []  # last, or a collection could move it unnoticed

    def close(self) -> None:
        if self._on_collection in gc.callbacks:
            gc.callbacks.remove(self._on_collection)
        _Collector.let_go()
        self._own_dicts.clear()
        self._older.clear()

    def is_own(self, value: object) -> bool:
        key = _key(value)
        if type(value) is dict:
            return key in self._own_dicts
        if key in self._older:
            return False
        if key not in self._own:
            self._own.update(self._new_keys())
            if key not in self._own:
                self._older[key] = value
                return False
        return True

    def adopt(self, value: object) -> None:
        """Nothing that is older than the look can reach this value."""
        if type(value) is dict:
            self._own_dicts[_key(value)] = value
        else:
            self._own.add(_key(value))

    def disown(self, value: object) -> None:
        self._older[_key(value)] = value

    def catch_up(self) -> None:
        """Note all that the look has made so far."""
        self._own.update(self._new_keys())

    def skip_ahead(self) -> None:
        """What has been made since `catch_up` belongs to the program, as a module does."""
        self._own.difference_update(self._new_keys())

    def _new_keys(self) -> list[int]:
        first = self._marker
        if first is None:
            return []
        last = self._marker = []
        start, keys = _key(first), [_key(first)]
        # The list is extended from an iterator over itself. That is all C, so no other thread can free an object
        # half-way. The collector's list is a ring, so the walk ends even if a collection has just parted the markers.
        following = map(rshift, map(WORDS.__getitem__, keys), repeat(3))
        keys.extend(takewhile(start.__ne__, takewhile(_key(last).__ne__, following)))
        return keys if self._marker is last else []

    def _on_collection(self, phase: str, details: object) -> None:
        """Someone has asked for one. What was not noted by now counts as older."""
        self._marker = None if phase == "start" else []


def _key(value: object) -> int:
    return (id(value) >> 3) - _LINKS
