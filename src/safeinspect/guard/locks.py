"""The locks that a look takes: it must not wait for one, nor keep one when it is stopped."""

from __future__ import annotations

import _thread
from collections import Counter
from typing import Any

from safeinspect import static
from safeinspect.base.native import unpatched

_Lock = type(unpatched("_thread", "allocate_lock")())
TYPES = static.ids_of(_Lock, _thread.RLock)
TAKING = frozenset({"acquire", "acquire_lock", "__enter__"})
_CHANGES = {"acquire": 1, "acquire_lock": 1, "release": -1, "release_lock": -1}


def would_wait(lock: Any) -> bool:
    if type(lock) is _Lock:
        return bool(lock.locked())
    return not (lock._is_owned() or repr(lock).startswith("<unlocked"))


class Ledger:
    """Counts explicit calls only, since a `with` block gives its lock back by itself."""

    def __init__(self) -> None:
        self._held: Counter[Any] = Counter()

    def note(self, lock: object, method: str) -> None:
        """Call this just before the method runs."""
        change = _CHANGES.get(method, 0)
        if change < 0 or (change and not would_wait(lock)):
            self._held[lock] += change

    def release_all(self) -> None:
        for lock in self._held.elements():
            if lock.locked() if type(lock) is _Lock else lock._is_owned():
                lock.release()
