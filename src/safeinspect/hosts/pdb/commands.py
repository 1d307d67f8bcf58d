"""What the user types is rehearsed in a copy, and then runs in the program."""

from __future__ import annotations

import _thread
import functools
import sys
import types
from collections.abc import Callable
from typing import Any

from safeinspect.hosts import single_values
from safeinspect.hosts.patches import Patches
from safeinspect.hosts.pdb.names import paused_frame, shadow_builtin
from safeinspect.hosts.prompt import Entry, Prompt
from safeinspect.pause import Formatter, Inspector, Stopped

_PROMPT = "_safeinspect_prompt"


class _Thread(_thread._local):
    entry: Entry | None = None


_this_thread = _Thread()


def protect(patches: Patches, pdb: types.ModuleType) -> None:
    shadow_builtin(patches, pdb, "eval", functools.partial(_run, eval))
    shadow_builtin(patches, pdb, "exec", _execute)
    for name in ("do_p", "do_pp", "default"):
        patches.wrap(pdb.Pdb, name, _enter)
    patches.wrap(pdb.Pdb, "forget", _leave_frame)


def current_entry() -> Entry | None:
    """What is being carried out, if it is code that the user has typed."""
    return _this_thread.entry


def _enter(original: Callable[..., Any], debugger: Any, line: str) -> Any:
    entry = Entry(line.removeprefix("!"), vars(debugger).setdefault(_PROMPT, Prompt()))
    with single_values.inspecting() as inspector:
        objection = entry.objection(inspector, paused_frame(debugger), in_place=True)
    if objection is not None:
        return debugger.message(str(objection))
    outer, _this_thread.entry = _this_thread.entry, entry
    try:
        return original(debugger, line)
    finally:
        _this_thread.entry = outer


def _leave_frame(original: Callable[..., Any], debugger: Any) -> Any:
    vars(debugger).pop(_PROMPT, None)
    _this_thread.entry = None  # Typed code may have stopped in a debugger of its own.
    return original(debugger)


def _run(builtin: Callable[..., object], *arguments: Any, **keywords: Any) -> object:
    entry = _this_thread.entry or Entry("")
    try:
        return entry.run(Inspector(Formatter()), functools.partial(builtin, *arguments, **keywords))
    except Stopped as stopped:
        return stopped.placeholder


def _execute(*arguments: Any, **keywords: Any) -> None:
    placeholder = _run(exec, *arguments, **keywords)
    if placeholder is not None:
        sys.displayhook(placeholder)
