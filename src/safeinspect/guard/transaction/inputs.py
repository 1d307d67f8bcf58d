"""What a getter has drawn on beside the program's memory. Any of it can make a second call give other items.

The guard learns this while it judges each native call. A copy judges nothing, so there a `Watch` has to listen.
"""

from __future__ import annotations

import enum
import io
import sys
import types
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from safeinspect.cpython.hooks import call_without_hooks
from safeinspect.guard.transaction import natives
from safeinspect.libraries import effects as known
from safeinspect.static import blame

T = TypeVar("T")

_MOST_EVENTS = 50_000  # Hearing them comes out of the getter's time.


class Input(enum.Flag):
    NONE = 0
    CLOCK = enum.auto()
    TOKENS = enum.auto()  # random bytes, as for a UUID
    ORDER = enum.auto()  # It has chosen items by chance, or walked a set of new objects.
    OUTSIDE = enum.auto()  # what somebody else may change at any time, such as a file or a database
    UNKNOWN = CLOCK | TOKENS | OUTSIDE


def input_of(call: natives.Native) -> Input:
    if call.name in known.OUTSIDE_READS.get(call.module, ()):
        return Input.OUTSIDE
    if call.name in known.RANDOM_DRAWS.get(call.module, ()):
        return Input.TOKENS
    return Input.CLOCK if call.name in known.CLOCKS.get(call.module, ()) else Input.NONE


def _input_in_a_copy(call: natives.Native) -> Input:
    """A copy also lets a getter start a thread, and read a file that is open already. The guard refuses both."""
    if call.module == "_thread" and call.name.startswith("start_"):
        return Input.UNKNOWN
    reads_stream = call.module == "_io" and call.name in known.STREAM_READS
    return Input.OUTSIDE if reads_stream and call.home not in (io.BytesIO, io.StringIO) else input_of(call)


class Watch:
    """A profile hook, which hears of the built-in functions that Python code calls, but not of those that C calls."""

    def __init__(self) -> None:
        self._called: dict[object, object] = {}  # one of each kind
        self._events = 0
        self._has_chosen = False

    def call(self, function: Callable[[], T]) -> T:
        return call_without_hooks(partial(self._listen_to, function))

    def _listen_to(self, function: Callable[[], T]) -> T:
        sys.setprofile(self._on_event)
        return function()

    def _on_event(self, frame: types.FrameType, event: str, called: Any) -> None:
        if event.startswith("c") and not blame.is_own_file(frame.f_code.co_filename):
            self._events += 1
            if self._events >= _MOST_EVENTS:
                sys.setprofile(None)
            elif event == "c_call":
                self._called[called.__module__, id(type(called.__self__)), called.__name__] = called
            elif event == "call" and frame.f_code.co_name in known.RANDOM_CHOICES:
                self._has_chosen |= blame.module_name(frame) == "random"

    @property
    def inputs(self) -> Input:
        """Anything, for a getter that was native or long, has started a thread, or ran under the guard's own hooks."""
        inputs = Input.NONE if 0 < self._events < _MOST_EVENTS else Input.UNKNOWN
        for function in self._called.values():
            if call := natives.identify(function, [], {}):
                inputs |= _input_in_a_copy(call)
        return inputs | Input.ORDER if self._has_chosen else inputs
