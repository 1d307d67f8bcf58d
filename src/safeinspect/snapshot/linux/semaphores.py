"""Letting a copy take the locks that guard shared memory, as reading a `multiprocessing.Value` does.

It takes a private copy of the semaphore, which keeps no other process out. So what it read counts only if no shared
memory has changed meanwhile. A write to anything but a semaphore is still refused.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterable
from functools import partial

from safeinspect.base.standard import mmap
from safeinspect.snapshot.linux import memory
from safeinspect.snapshot.linux.memory import Fences, Mapping

_SEMAPHORES = b"/dev/shm/sem."
_NOT_DEVICES = (b"/dev/shm/", b"/dev/zero")
_MOST_BYTES = 16 << 20  # all of it is compared after each job


class Semaphores:
    def __init__(self, mappings: Iterable[Mapping], fences: Fences) -> None:
        shared = [each for each in mappings if each.path.startswith(_NOT_DEVICES) or not each.path.startswith(b"/dev/")]
        self._regions = [each.region for each in shared]
        self._seen: dict[range, tuple[int, bytes]] = {}  # the address of a second view, and what it held
        self._private: set[range] = set()
        if sum(map(len, self._regions)) <= _MOST_BYTES:
            for each in shared:
                if each.path.startswith(_SEMAPHORES):
                    fences.until_touched(each.region, mmap.PROT_READ, partial(self._make_private, each.region))

    def have_changed(self) -> bool:
        return any(ctypes.string_at(view, len(held)) != held for view, held in self._seen.values())

    def _make_private(self, semaphore: range) -> bool:
        if not self._seen:
            for region in self._regions:
                if (view := memory.map_again(region)) >= 0:  # or the copy has closed it
                    self._seen[region] = view, ctypes.string_at(view, len(region))
        if semaphore in self._private or semaphore not in self._seen:
            return False
        self._private.add(semaphore)
        if memory.map_private(len(semaphore), semaphore.start) < 0:
            return False
        ctypes.memmove(semaphore.start, self._seen[semaphore][1], len(semaphore))
        return True
