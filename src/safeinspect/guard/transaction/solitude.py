"""Knowing whether a look has run alone, and helping it to.

A write can be undone only if nobody has seen it. Some debuggers leave the other threads running during a pause, and
in any debugger a thread that waits in native code may wake up. They can run only by taking the interpreter's lock, the
GIL, which counts how often it has changed hands. So while that count stands still, the look is alone.

A thread that wants the GIL waits for the switch interval, and asks for it if the count has not moved meanwhile. So a
look can keep the GIL for a while by lengthening the interval and raising the count itself. It still lets go whenever it
sleeps or reads a file, and the count then shows that.

The garbage collector is held off as well, since it runs the program's finalisers.
"""

from __future__ import annotations

import _thread
import collections
import gc
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, compress, repeat
from operator import methodcaller

from safeinspect.cpython.objects import ids_between
from safeinspect.cpython.threads import GIL, Gil
from safeinspect.guard import threads

_HOLDING_INTERVAL = 50_000  # microseconds; also what the look loses if it hands the GIL to a busy thread meanwhile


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


class Solitude:
    """Lasts from the start of a look until its writes have been undone or kept."""

    def __init__(self, is_alone: bool) -> None:
        _Collector.hold()
        self._first_object: list[object] = []
        gil = self._gil = GIL.require() if GIL else Gil()  # With no real one, no look is undoable.
        # These are built-ins only, so that the GIL cannot change hands between reading the count and using it.
        self._counts: Iterator[int] = map(getattr, repeat(gil), repeat("switches"))
        self._raise_count = map(setattr, repeat(gil), repeat("switches"), map((1).__add__, self._counts)).__next__
        self._intrusions = 0
        self._expected = self._gil.switches
        self._is_holding = False
        self._programs_interval = 0  # while ours stands in for it
        self._is_alone = is_alone
        self._others = {} if is_alone else threads.free_threads()
        self.hold()

    @property
    def has_company(self) -> bool:
        return bool(self._others)

    def new_addresses(self) -> set[int]:
        """Of the objects that the collector has begun to track meanwhile."""
        return set(ids_between(self._first_object, []))

    def objects_at(self, new_addresses: set[int]) -> list[object]:
        """They are picked in one native call, since another thread fails if we hold a tuple that it is filling."""
        young: list[object] = []
        new: list[object] = []
        picked = compress(young, map(new_addresses.__contains__, map(id, young)))
        steps = map(young.extend, map(gc.get_objects, [0])), map(new.extend, [picked]), map(list.clear, [young])
        collections.deque(chain(*steps), 0)
        try:
            return new.copy()
        finally:
            new.clear()  # It is among the new objects itself.

    def close(self) -> None:
        self.let_go()
        self._others = {}
        _Collector.let_go()

    def intrusions(self) -> int:
        """How often another of the program's threads may have run. Each call also renews the hold on the GIL."""
        if self._gil.switches != self._expected:
            self._expected = self._gil.switches
            # Which thread ran is not recorded. The debugger's own do not count, nor do those that it has paused.
            before, self._others = self._others, {} if self._is_alone else threads.free_threads()
            if not threads.have_all_rested(before, self._others):
                self._intrusions += 1
                self.let_go()
        elif self._is_holding:
            self._expected += 1
            self._raise_count()
        return self._intrusions

    def hold(self) -> None:
        """Keep the other threads waiting, for as long as `intrusions` is called often."""
        if self.has_company and not self._is_holding:
            self._is_holding = True
            self._expected += 1
            self._raise_count()
            if self._gil.interval < _HOLDING_INTERVAL:
                self._programs_interval, self._gil.interval = self._gil.interval, _HOLDING_INTERVAL

    def let_go(self) -> None:
        if self._programs_interval and self._gil.interval == _HOLDING_INTERVAL:
            self._gil.interval = self._programs_interval
        self._is_holding, self._programs_interval = False, 0

    def run_at_once(self, calls: Sequence[Callable[[], object]]) -> bool:
        """Make these native calls with nothing in between; or none, if the GIL has changed hands since `intrusions`."""
        remaining = iter(calls)
        gated = chain.from_iterable(compress([remaining], map(self._expected.__eq__, self._counts)))
        results = map(methodcaller("__call__"), gated)
        for _ in calls:
            try:
                collections.deque(results, 0)
                break
            except Exception:  # One place that refuses its old value must not cost the others theirs.
                continue
        return next(remaining, None) is None
