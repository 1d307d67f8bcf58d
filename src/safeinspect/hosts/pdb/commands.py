"""What the user types is rehearsed in a copy, and then runs in the program."""

from __future__ import annotations

import _thread
import functools
import sys
import types
from collections.abc import Callable
from typing import Any

from safeinspect.hosts import single_values
from safeinspect.hosts.patches import Patches, assigned
from safeinspect.hosts.pdb.names import debugger_class, paused_frame
from safeinspect.hosts.prompt import Entry, Prompt
from safeinspect.inspection import Formatter, Inspector, Stopped, headroom

_PROMPT = "_safeinspect_prompt"


class _Thread(_thread._local):
    entry: Entry | None = None


_this_thread = _Thread()


def protect(patches: Patches, pdb: types.ModuleType) -> None:
    debugger = debugger_class(pdb)
    patches.shadow_builtin(pdb, "eval", functools.partial(_run, eval))
    patches.shadow_builtin(pdb, "exec", _execute)
    for name in ("do_p", "do_pp", "default"):
        patches.wrap(debugger, name, _enter)
    patches.wrap(debugger, "forget", _leave_frame)
    patches.wrap(debugger, "_cmdloop", _with_headroom)


def protect_backport(patches: Patches, backport: types.ModuleType) -> None:
    patches.shadow_builtin(backport, "exec", _execute)
    patches.wrap(backport.PdbClosureBackport, "default", _enter)


def current_entry() -> Entry | None:
    """What is being carried out, if it is code that the user has typed."""
    return _this_thread.entry


def _enter(original: Callable[..., Any], debugger: Any, *arguments: str, **keywords: str) -> Any:
    line = next(iter((*arguments, *keywords.values())), "")
    entry = Entry(line.removeprefix("!"), vars(debugger).setdefault(_PROMPT, Prompt()))
    with single_values.inspecting() as inspector:
        objection = entry.objection(inspector, paused_frame(debugger), in_place=True)
    if objection is not None:
        return debugger.message(str(objection))
    with assigned(_this_thread, "entry", entry):
        return original(debugger, *arguments, **keywords)


def _with_headroom(original: Callable[..., Any], *arguments: Any) -> Any:
    """Our frames must not take a command over the recursion limit, where the program has stopped just under it."""
    with headroom():
        return original(*arguments)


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


def _execute(code: object, *arguments: Any, **keywords: Any) -> None:
    if isinstance(code, str):  # `exec` would compile it under our own `from __future__` imports.
        code = compile(code, "<string>", "exec", dont_inherit=True)
    placeholder = _run(exec, code, *arguments, **keywords)
    if placeholder is not None:
        sys.displayhook(placeholder)
