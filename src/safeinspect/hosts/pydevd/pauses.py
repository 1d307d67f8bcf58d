"""The inspector of each paused thread, which lives from the stop to the resume."""

from __future__ import annotations

import _thread
import contextlib
import itertools
import os
import types
from collections.abc import Callable, Iterator
from typing import Any

from _pydevd_bundle import pydevd_constants

from safeinspect import static
from safeinspect.base.native import unpatched
from safeinspect.hosts.patches import Patches, assigned
from safeinspect.hosts.prompt import Entry, Prompt
from safeinspect.hosts.pydevd import fallback, formatters, link, tracer
from safeinspect.inspection import Formatter, Inspector, Node, headroom, note_change
from safeinspect.static.interruptions import Suppress

_WRITER_SECONDS = 0.0003  # for the debugger's writer thread to send the stop event, which a fork would hold up
_tokens = itertools.count(int.from_bytes(os.urandom(2), "big"))  # another run starts elsewhere
_sleep = unpatched("time", "sleep")


def new_token() -> str:
    return f"{next(_tokens) % 0x10000:04x}"


class Pause:
    copies_used = 0  # at the last stop, where the IDE will have asked much the same as it does at the next

    def __init__(
        self, new_formatter: Callable[[], Formatter] = formatters.for_this_session, shown: dict[int, Node] | None = None
    ) -> None:
        self._shown = shown
        self._new_formatter = new_formatter
        self.frame: types.FrameType | None = None  # in the Python Console, whose requests name none
        self.has_clicks = False
        self.context: str | None = None  # the kind of request that is being served, where that matters
        self.names: dict[tuple[int, str], Node] = {}  # by the address of the parent or frame, and what the IDE calls it
        self.unfetched: dict[str, Node] = {}  # by temporary name, the results that only a copy has
        self.prompt = Prompt()
        self.entry: Entry | None = None  # what the user has asked for in the request that is being served
        self.token = new_token()
        self._inspector: Inspector | None = None

    @property
    def inspector(self) -> Inspector:
        if self._inspector is None:
            self._inspector = Inspector(self._new_formatter(), self._shown)
        return self._inspector

    def close(self) -> None:
        if self._inspector is not None:
            Pause.copies_used = self._inspector.copies_used or Pause.copies_used
            self._inspector.close()


class _Thread(_thread._local):
    pause: Pause | None = None


_this_thread = _Thread()


def is_paused() -> bool:
    return _this_thread.pause is not None


@contextlib.contextmanager
def current() -> Iterator[Pause]:
    """This thread's pause. A request from a thread that is not paused gets one of its own."""
    if _this_thread.pause is not None:
        yield _this_thread.pause
        return
    with contextlib.closing(Pause()) as pause, entered(pause):
        yield pause


def entered(pause: Pause) -> contextlib.AbstractContextManager[None]:
    return assigned(_this_thread, "pause", pause)


@contextlib.contextmanager
def serving(context: str | None, entry: Entry | None = None) -> Iterator[Pause]:
    with current() as pause:
        outer = pause.context, pause.entry
        pause.context, pause.entry = context, entry or pause.entry
        try:
            yield pause
        finally:
            pause.context, pause.entry = outer


def entry_for(node: object) -> Entry | None:
    """The request that asks for this node's text, if the user's does."""
    entry = _this_thread.pause.entry if _this_thread.pause else None
    return entry if entry is not None and node is not None and entry.result is node else None


def context() -> str | None:
    return _this_thread.pause.context if _this_thread.pause else None


def _wait_for_requests(original: Callable[..., Any], debugger: object, thread: object, frame: Any, *more: Any) -> Any:
    """The first copy is made while the IDE is still asking for the stack."""
    expected, Pause.copies_used = Pause.copies_used, 0
    if is_paused() and type(frame) is types.FrameType:
        if expected:
            _sleep(_WRITER_SECONDS)
        # Whatever goes wrong here will go wrong again in the request, which reports it.
        with current() as pause, Suppress(Exception):
            pause.inspector.expect([frame, *static.locals_of(frame).values()] if expected else [], expected)
    return original(debugger, thread, frame, *more)


def apply(patches: Patches) -> None:
    def wait_while_suspended(original: Callable[..., Any], debugger: object, *more: Any, **keywords: Any) -> Any:
        with headroom():
            link.send_at_once(debugger)
            tracer.wrap_template_plugins(patches)
            # The debugger calls this again from within, after a jump to another line.
            outer, pause = _this_thread.pause, Pause()
            if outer is not None:
                outer.close()
            _this_thread.pause = pause
            note_change(may_be_a_command=False)  # It has run, and may have changed what other threads have read.
            try:
                return original(debugger, *more, **keywords)
            finally:
                _this_thread.pause = outer
                pause.close()

    def wrap_debugger(debugger: object) -> None:
        # pydevd.py runs both as __main__ and as a module, so its class is taken from the instance.
        patches.wrap(type(debugger), "do_wait_suspend", wait_while_suspended)
        with Suppress(Exception):  # These only save time.
            patches.wrap(type(debugger), "_do_wait_suspend", _wait_for_requests)
            link.wake_for_requests(patches, type(debugger))
        with fallback.adapting(patches, "tracer"):
            tracer.apply(patches, type(debugger))

    def set_debugger(original: Callable[..., Any], debugger: object) -> Any:
        if debugger is not None:
            with fallback.adapting(patches, "pauses", is_essential=True):
                wrap_debugger(debugger)
        return original(debugger)

    patches.wrap(pydevd_constants, "set_global_debugger", set_debugger)
    if (debugger := pydevd_constants.get_global_debugger()) is not None:
        wrap_debugger(debugger)
