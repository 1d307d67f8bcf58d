"""The inspector of each paused thread, which lives from the stop to the resume."""

from __future__ import annotations

import _thread
import contextlib
import functools
import itertools
import os
import types
from collections.abc import Callable, Iterator
from typing import Any

from _pydevd_bundle import pydevd_constants

from safeinspect import static
from safeinspect.base.native import unpatched
from safeinspect.config import log, settings
from safeinspect.hosts.patches import Patches, Wrapper
from safeinspect.hosts.prompt import Entry, Prompt
from safeinspect.hosts.pydevd import formatters, link, tracer
from safeinspect.pause import Formatter, Inspector, Node, headroom, note_change
from safeinspect.static import blame
from safeinspect.static.interruptions import Suppress, is_interruption

_WRITER_SECONDS = 0.001  # for the debugger's writer thread to send the stop event, which a fork would hold up
_MOST_INTERRUPTIONS = 10
_FOLDED_AWAY = (type, types.ModuleType, types.FunctionType, types.MethodType)
_tokens = itertools.count(int.from_bytes(os.urandom(2), "big"))  # another run starts elsewhere
_sleep = unpatched("time", "sleep")


class Pause:
    listed_variables = False  # whether the IDE has asked for a frame's since the last stop
    new_formatter: Callable[[], Formatter]  # the host's

    def __init__(self) -> None:
        self.context: str | None = None  # the kind of request that is being served, where that matters
        self.names: dict[tuple[int, str], Node] = {}  # by the parent's key (0 for none) and what the IDE calls it
        self.unfetched: dict[str, Node] = {}  # by temporary name, the results that only a copy has
        self.prompt = Prompt()
        self.entry: Entry | None = None  # what the user has asked for in the request that is being served
        self.token = f"{next(_tokens) % 0x10000:04x}"
        self._inspector: Inspector | None = None

    @property
    def inspector(self) -> Inspector:
        if self._inspector is None:
            self._inspector = Inspector(Pause.new_formatter())
        return self._inspector

    def close(self) -> None:
        if self._inspector is not None:
            self._inspector.close()


class _Thread(_thread._local):
    pause: Pause | None = None


_this_thread = _Thread()
_faults: set[str] = set()


def is_paused() -> bool:
    return _this_thread.pause is not None


@contextlib.contextmanager
def current() -> Iterator[Pause]:
    """This thread's pause. A request from a thread that is not paused gets one of its own."""
    if _this_thread.pause is not None:
        yield _this_thread.pause
        return
    pause = _this_thread.pause = Pause()
    try:
        yield pause
    finally:
        _this_thread.pause = None
        pause.close()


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
    return entry if entry is not None and entry.result is node else None


def context() -> str | None:
    return _this_thread.pause.context if _this_thread.pause else None


def or_stock(wrapper: Wrapper) -> Wrapper:
    """If our side of a look fails, say so once and let the debugger answer by itself."""

    def past_interruptions(*arguments: Any, **keywords: Any) -> Any:
        # The debugger too swallows what a signal handler raises while it looks. That is no reason to look unprotected.
        for _ in range(_MOST_INTERRUPTIONS):
            try:
                return wrapper(*arguments, **keywords)
            except Exception as error:
                if not is_interruption(error):
                    raise
        return wrapper(*arguments, **keywords)

    @functools.wraps(wrapper)
    def protected(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        try:
            return past_interruptions(original, *arguments, **keywords)
        except Exception as error:
            if is_interruption(error):
                raise
            fault = f"{type(error).__name__} in {wrapper.__name__.lstrip('_')}"
            log.record(fault, [f"{site.path}:{site.line}" for site in blame.sites(blame.calls_in_traceback(error))])
            if not _faults:
                formatters.tell_user(f"a request was answered without protection ({fault}: {error})")
            _faults.add(fault)
        return original(*arguments, **keywords)

    return protected


def _wait_for_requests(original: Callable[..., Any], debugger: object, thread: object, frame: Any, *more: Any) -> Any:
    """An IDE that listed the locals at the last stop will ask again, so they are read before its request arrives."""
    expected, Pause.listed_variables = Pause.listed_variables, False
    if expected and is_paused() and type(frame) is types.FrameType and settings.current().mode == "snapshot":
        _sleep(_WRITER_SECONDS)
        # Whatever goes wrong here will go wrong again in the request, which reports it.
        with current() as pause, Suppress(Exception):
            variables = list(static.locals_of(frame).items())
            pause.inspector.read_ahead([value for name, value in variables if _is_listed_at_once(name, value)])
    return original(debugger, thread, frame, *more)


def _is_listed_at_once(name: str, value: object) -> bool:
    return not name.startswith("__") and not any(static.is_a(value, cls) for cls in _FOLDED_AWAY)


def apply(patches: Patches, new_formatter: Callable[[], Formatter]) -> None:
    Pause.new_formatter = new_formatter

    def wait_while_suspended(original: Callable[..., Any], debugger: object, *more: Any, **keywords: Any) -> Any:
        with headroom():
            link.send_at_once(debugger)
            tracer.wrap_template_plugins(patches)
            # The debugger calls this again from within, after a jump to another line.
            outer, pause = _this_thread.pause, Pause()
            if outer is not None:
                outer.close()
            _this_thread.pause = pause
            note_change()  # this thread has run, which may have changed what other paused threads have read
            try:
                return original(debugger, *more, **keywords)
            finally:
                _this_thread.pause = outer
                pause.close()

    def wrap_debugger(debugger: object) -> None:
        # pydevd.py runs both as __main__ and as a module, so its class is taken from the instance.
        if debugger is not None:
            patches.wrap(type(debugger), "do_wait_suspend", wait_while_suspended)
            patches.wrap(type(debugger), "_do_wait_suspend", _wait_for_requests)
            link.wake_for_requests(patches, type(debugger))
            tracer.wrap_breakpoint_handlers(patches, type(debugger))

    def set_debugger(original: Callable[..., Any], debugger: object) -> Any:
        try:
            wrap_debugger(debugger)
        except Exception as error:
            patches.undo()
            formatters.tell_user(f"protection is off: {error}")
        return original(debugger)

    patches.wrap(pydevd_constants, "set_global_debugger", set_debugger)
    wrap_debugger(pydevd_constants.get_global_debugger())
