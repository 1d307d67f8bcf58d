"""The terms of a look: its limits, and what it shares with the other looks of its request.

Whoever asks for a look fills these in, and the monitor and the transaction only read them.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import NamedTuple

from safeinspect.base import tools
from safeinspect.base.causes import Refusal
from safeinspect.cpython.hooks import hidden_from_monitoring
from safeinspect.guard.transaction.journal import Overlay
from safeinspect.guard.transaction.precedents import Precedents
from safeinspect.guard.watchdog import Watchdog


class Batch:
    """A `with` block for the looks of one request."""

    def __init__(self) -> None:
        self.watchdog = Watchdog()
        self.precedents = Precedents()
        self.has_had_costly_look = False
        self.seconds_earned = 0.0  # what stepping has cost, for which no look has been charged
        self._hiding: contextlib.ExitStack | None = None

    def hide(self) -> None:
        """Keep this thread from debuggers, coverage tools and profilers until the block ends."""
        if self._hiding is None:
            self._hiding = contextlib.ExitStack()
            self._hiding.enter_context(tools.tracers_kept_out())
            self._hiding.enter_context(hidden_from_monitoring())

    def __enter__(self) -> Batch:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._hiding or contextlib.nullcontext():
            self.watchdog.dismiss()


class Terms(NamedTuple):
    """The first two limits hold while the look can still be undone, and the next two once it is committed."""

    seconds: float
    megabytes: int = 512
    slow_seconds: float = float("inf")  # it is not stopped then, but `on_slow` is called, perhaps on another thread
    committed_megabytes: int | None = None  # None for half of the machine's memory
    on_slow: Callable[[], object] | None = None
    owner: object = None  # the value whose `member` the look starts with, if it starts with one
    member: str = ""
    overlay: Overlay | None = None  # takes the writes of a look that ends well; with none they are undone at once
    batch: Batch | None = None
    earns_time: bool = False  # whether it is charged only a share of the time for which it is stepped through
    objection: Refusal | None = None  # see `Transaction`, for this and the next
    disposable: bool = False
