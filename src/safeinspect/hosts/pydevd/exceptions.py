"""The text of an exception that the program has stopped on, which is a look."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from _pydevd_bundle import pydevd_frame_utils

from safeinspect import static
from safeinspect.hosts.patches import Patches
from safeinspect.hosts.pydevd import pauses
from safeinspect.hosts.pydevd.dialects import DIALECT
from safeinspect.hosts.pydevd.fallback import look_or_stock


def _text_of(value: object) -> str:
    with pauses.current() as pause:
        return pause.inspector.text(value, str, "__str__")


def _has_stored_chain(error: object) -> bool:
    """Whether the debugger can follow an exception's causes without running code."""
    seen = set()
    while error is not None and id(error) not in seen and static.is_a(error, BaseException):
        seen.add(id(error))
        links = [static.read_attribute(error, name) for name in ("__cause__", "__context__", "__traceback__")]
        if any(link is static.NEEDS_CODE for link in links):
            return False
        error = links[1] if links[0] is None else links[0]
    return True


@look_or_stock
def _list_frames(
    original: Callable[..., Any], traceback: Any, frame: Any, cls: Any, error: Any, **keywords: Any
) -> Any:
    """The debugger keeps each exception of the chain only to ask for its text, on whatever thread."""
    if not _has_stored_chain(error):
        error = _text_of(error)
    first = frames = original(traceback, frame, cls, error, **keywords)
    while frames is not None:
        if frames.exc_desc is not None:
            frames.exc_desc = _text_of(frames.exc_desc)
        frames = frames.chained_frames_list
    return first


@look_or_stock
def _describe_exception(original: Callable[..., Any], *arguments: Any) -> Any:
    *before, cls, error, traceback = arguments
    return original(*before, _text_of(cls), _text_of(error), traceback)


def apply(patches: Patches) -> None:
    patches.wrap(DIALECT.command_factory(), "_make_send_curr_exception_trace_str", _describe_exception)
    if DIALECT.speaks_dap:
        patches.wrap(pydevd_frame_utils, "create_frames_list_from_traceback", _list_frames)
