"""The looks that are not rows: completions, documentation pop-ups and the text of an exception."""

from __future__ import annotations

import importlib
import types
from collections.abc import Callable
from typing import Any

from _pydevd_bundle import pydevd_comm, pydevd_frame_utils

from safeinspect import static
from safeinspect.base.placeholder import Placeholder
from safeinspect.hosts.patches import Patches
from safeinspect.hosts.pydevd import pauses
from safeinspect.hosts.pydevd.members import IS_PYCHARM
from safeinspect.jobs.records import Style
from safeinspect.pause import expressions
from safeinspect.pause.inspector import Inspector


def _complete(original: Callable[..., Any], frame: Any, typed: str) -> Any:
    if frame is None:
        return original(frame, typed)

    def attempt() -> Any:
        found = original(frame, typed)
        return found if IS_PYCHARM else [tuple(static.exact_text(str(part)) for part in each) for each in found]

    with pauses.current() as pause, pause.inspector.request():
        found = pause.inspector.call("completion", attempt)
        if type(found) is not Placeholder:
            return found
        # One bad member has spoilt the list, so complete on something that has the same names and no code.
        source, dot, start = typed.rpartition(".")
        variables: dict[str, Any]
        if dot:
            names = dict.fromkeys(_names(pause.inspector, frame, source))
            variables, typed = {"value": _Names(names)}, f"value.{start}"
        else:
            variables = dict.fromkeys([*frame.f_globals, *static.locals_of(frame)])
        return original(types.SimpleNamespace(f_globals={}, f_locals=variables), typed)


class _Names:
    def __init__(self, names: dict[str, None]) -> None:
        vars(self).update(names)


def _names(inspector: Inspector, frame: types.FrameType, source: str) -> list[str]:
    tree = expressions.parse(source)
    if tree is None:
        return []
    node = expressions.node_for(inspector, frame, tree)
    listed = [child.node.step[1] for child in inspector.children(node, Style()) if child.node.step[0] == "attribute"]
    value = inspector.live_value(node)
    return listed if value is static.ABSENT else [*listed, *static.stored_names(value)]


def _describe(original: Callable[..., Any], *arguments: Any) -> str:
    with pauses.current() as pause:
        return str(pause.inspector.call("the description", lambda: static.exact_text(original(*arguments) or "")))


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


def _describe_exception(original: Callable[..., Any], *arguments: Any) -> Any:
    *before, cls, error, traceback = arguments
    return original(*before, _text_of(cls), _text_of(error), traceback)


def apply(patches: Patches) -> None:
    completer = importlib.import_module("_pydev_bundle._pydev_completer")
    patches.wrap(completer, "generate_completions_as_xml" if IS_PYCHARM else "generate_completions", _complete)
    patches.wrap(importlib.import_module("_pydevd_bundle.pydevd_console"), "get_description", _describe)
    home = pydevd_comm if IS_PYCHARM else importlib.import_module("_pydevd_bundle.pydevd_net_command_factory_xml")
    patches.wrap(home.NetCommandFactory, "_make_send_curr_exception_trace_str", _describe_exception)
    if not IS_PYCHARM:
        patches.wrap(pydevd_frame_utils, "create_frames_list_from_traceback", _list_frames)
