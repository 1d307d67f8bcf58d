"""The debug consoles that print a result themselves: PyCharm's two, and PyDev's."""

from __future__ import annotations

import builtins
import contextlib
import importlib
import sys
from collections.abc import Callable
from types import FrameType, SimpleNamespace
from typing import Any

from _pydevd_bundle import pydevd_constants

from safeinspect import static
from safeinspect.base.placeholder import Placeholder
from safeinspect.hosts.patches import Patches
from safeinspect.hosts.prompt import Entry
from safeinspect.hosts.pydevd import commands, pauses
from safeinspect.hosts.pydevd.dialects import DIALECT
from safeinspect.hosts.pydevd.fallback import command_or_stock
from safeinspect.inspection import Inspector, Style, note_change, outside_command
from safeinspect.static import text
from safeinspect.static.traits import TraitsCache

_CONSOLE = DIALECT.console_module()
_CONSOLE_OF_THE_FORK = "_pydevd_bundle.custom.pydevd_ipython_console"  # in PyCharm's own debugpy
_PLAIN_DATA = text.Reach(100_000)


class _BuiltInData(TraitsCache):
    """IPython asks any other value for methods of its own."""

    def has_inert_text(self, value: Any) -> bool:
        return id(type(value)) in static.CONTAINERS


def _is_plain_data(value: object) -> bool:
    survey = text.Survey(value, _PLAIN_DATA, _BuiltInData())
    return not (survey.active or survey.too_long)


def _text(inspector: Inspector, entry: Entry, value: object, pretty: Callable[[], str] | None = None) -> str:
    """Called from inside the command, which may have changed anything."""
    note_change()
    with outside_command():
        if pretty is not None:
            shown = (
                pretty()
                if entry.insists or _is_plain_data(value)
                else inspector.perform("the result", pretty, asked=True)
            )
            if type(shown) is str:
                return shown
        return entry.row(inspector, inspector.root(value), Style(bare=True, whole=True)).text


def _run(
    original: Callable[[str], Any], frame: FrameType | None, source: str, *, uses_ipython: bool, may_pass: bool = False
) -> Any:
    """A console that `may_pass` answers None if it has run nothing, and the debugger then evaluates the source."""
    with pauses.current() as pause, contextlib.ExitStack() as undo:
        inspector = pause.inspector
        entry = pause.entry or Entry(commands.as_entered(source), pause.prompt)

        def display(value: object) -> None:
            if value is not None:
                sys.stdout.write(_text(inspector, entry, value) + "\n")
                vars(builtins)["_"] = value

        def format_for_ipython(stock: Callable[..., Any], hook: object, value: object) -> Any:
            if static.find_in_class(type(value), "_ipython_display_")[0] is not None:
                return stock(hook, value)  # It has no text: it shows itself, as a plot does in a browser.
            shown = _text(inspector, entry, value, lambda: static.exact_text(stock(hook, value)[0]["text/plain"]))
            return {"text/plain": shown}, {}

        def restore_display() -> None:
            if sys.displayhook is display:
                sys.displayhook = sys.__displayhook__

        # An indented line belongs to a block that has not ended.
        if objection := entry.objection(inspector, None if source[:1].isspace() else frame):
            answer = original("pass")  # Each console has an answer of its own shape.
            if answer is not None or not may_pass:
                sys.stdout.write(f"{objection}\n")
            return answer
        if sys.displayhook is sys.__displayhook__:
            sys.displayhook = display
            undo.callback(restore_display)
        if uses_ipython:
            patches = Patches()
            undo.callback(patches.undo)
            with contextlib.suppress(ImportError):
                hook_class = importlib.import_module("IPython.core.displayhook").DisplayHook
                patches.wrap(hook_class, "compute_format_data", format_for_ipython)
        result = commands.run(lambda: original(source), entry, frame)
        if type(result) is not Placeholder:
            return result
        sys.stdout.write(f"{result}\n")
        return original("pass")


@command_or_stock
def _execute(original: Callable[..., Any], thread_id: str, frame_id: str, source: str, *more: Any) -> Any:
    request = SimpleNamespace(thread_id=thread_id, frame_id=frame_id)
    frame = DIALECT.frame_at(DIALECT.place_of_request(request, pydevd_constants.get_global_debugger()))
    uses_ipython = getattr(_CONSOLE, "IPYTHON", False)
    return _run(lambda code: original(thread_id, frame_id, code, *more), frame, source, uses_ipython=uses_ipython)


@command_or_stock
def _push(original: Callable[..., Any], frame: Any, thread_id: str, frame_id: str, source: str, *more: Any) -> Any:
    return _run(lambda code: original(frame, thread_id, frame_id, code, *more), frame, source, uses_ipython=False)


@command_or_stock
def _run_cell(original: Callable[..., Any], frame: FrameType, source: str) -> Any:
    return _run(lambda code: original(frame, code), frame, source, uses_ipython=True, may_pass=True)


def apply(patches: Patches) -> None:
    patches.wrap(_CONSOLE, "console_exec", _execute)
    patches.wrap(importlib.import_module("_pydevd_bundle.pydevd_console"), "execute_console_command", _push)
    with contextlib.suppress(ImportError):
        patches.wrap(importlib.import_module(_CONSOLE_OF_THE_FORK), "run_cell", _run_cell)
