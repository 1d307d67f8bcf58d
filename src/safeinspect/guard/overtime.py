"""Choosing where to stop code that is out of time or memory.

An exception at just any line could skip a `with` block's exit, or cut a clean-up short. So code is stopped only where
a frame that has been running for a while starts to repeat itself.
"""

from __future__ import annotations

import types
from collections import Counter

from safeinspect.base.causes import Cause
from safeinspect.base.clock import monotonic
from safeinspect.cpython import bytecode
from safeinspect.static import blame

_EVENTS_BETWEEN_SAMPLES = 2000
_SECONDS_BETWEEN_SAMPLES = 0.05
_REPEATED_CALLS = 3
# Code that outlasts these is stopped at any line.
_MOST_SAMPLES = 5
_MOST_SECONDS = 0.5


class Overtime:
    """Is asked at each line and call once a limit is passed. It holds frames, so it must not outlive the look."""

    def __init__(self, base: types.FrameType | None, cause: Cause) -> None:
        self.cause = cause
        self._base = base
        self._stops = 0
        self._stops_before: dict[tuple[types.FrameType, int], int] = {}  # when each line first ran
        self._give_up_at = monotonic() + _MOST_SECONDS
        self._start_again()

    def _start_again(self) -> None:
        self._samples, self._events_left, self._next_sample = 0, 0, 0.0
        self._seen: set[types.FrameType] = set()
        self._lasting: set[types.FrameType] = set()
        self._lasting_code: set[int] = set()
        self._loop_heads: dict[types.FrameType, int] = {}
        self._calls: Counter[tuple[types.FrameType, int, int]] = Counter()

    def stops_here(self, frame: types.FrameType, event: str) -> bool:
        if event == "line" and frame.f_lasti in bytecode.unprotected_offsets(frame.f_code):
            return False
        now = monotonic()
        self._events_left -= 1
        if self._events_left < 0 or now > self._next_sample:
            self._sample_stack(frame, now)
        if event != "line":
            stops = self._is_repeated_call(frame)
        else:
            is_unending = now > self._give_up_at and self._samples > _MOST_SAMPLES
            stops = self._has_caught_it_before(frame) or is_unending or self._is_at_loop_head(frame)
        if stops:
            self._stops += 1
            self._start_again()  # The clean-up that follows is new work.
        return stops

    def _sample_stack(self, frame: types.FrameType, now: float) -> None:
        """A frame that is on the stack at two samples is a lasting one."""
        present = {call.frame for call in blame.calls_in_stack(frame, self._base)}
        self._lasting |= present & self._seen
        self._lasting_code = {id(each.f_code) for each in present & self._lasting}
        self._seen |= present
        self._samples += 1
        self._events_left, self._next_sample = _EVENTS_BETWEEN_SAMPLES, now + _SECONDS_BETWEEN_SAMPLES

    def _has_caught_it_before(self, frame: types.FrameType) -> bool:
        """A line that runs after two different stops is in a handler that retries. Raising there gets past it."""
        return bool(self._stops) and self._stops_before.setdefault((frame, frame.f_lasti), self._stops) < self._stops

    def _is_at_loop_head(self, frame: types.FrameType) -> bool:
        if frame not in self._lasting:
            return False
        lowest = self._loop_heads.get(frame)
        if lowest is None or frame.f_lasti < lowest:
            self._loop_heads[frame] = frame.f_lasti
        return frame.f_lasti == lowest

    def _is_repeated_call(self, frame: types.FrameType) -> bool:
        """Recursion, or a loop that is written in C, such as `list(iterator)`."""
        caller = frame.f_back
        if caller is None or caller not in self._lasting or bytecode.is_resumable(frame.f_code):
            return False
        place = caller, caller.f_lasti, id(frame.f_code)
        self._calls[place] += 1
        return self._calls[place] >= _REPEATED_CALLS or id(frame.f_code) in self._lasting_code
