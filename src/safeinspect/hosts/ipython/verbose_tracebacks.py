"""The values in a traceback under `%xmode verbose`: each frame's arguments, and the variables on its line.

The exception's own message is the cell's output, and is left alone.
"""

from __future__ import annotations

import _thread
import functools
import importlib
import types
from collections.abc import Callable
from typing import Any

from safeinspect import static
from safeinspect.hosts import single_values, views
from safeinspect.hosts.patches import Patches, assigned, stock
from safeinspect.inspection import Inspector, Row, Style

_ARGUMENT = Style(options=(("argument", True),))
_VARIABLE = Style()


class _Thread(_thread._local):
    inspector: Inspector | None = None  # while a traceback is being made


_this_thread = _Thread()


def protect(patches: Patches, shell_class: Any) -> None:
    ultratb = importlib.import_module("IPython.core.ultratb")
    patches.wrap(ultratb, "eqrepr", _argument, everywhere=False)
    patches.wrap(ultratb.VerboseTB, "structured_traceback", functools.partial(_format, _Texts(stock(ultratb.eqrepr))))
    patches.shadow_builtin(ultratb, "repr", _variable)


class _Texts(views.View):
    def row(self, value: object, style: Style) -> Row:
        return views.answered(static.exact_text(self.describe(value) if style.options else repr(value)))


def _format(view: _Texts, original: Callable[..., Any], formatter: Any, *arguments: Any, **keywords: Any) -> Any:
    if not getattr(formatter, "include_vars", True) or single_values.is_looking():
        return original(formatter, *arguments, **keywords)
    with single_values.inspecting(view) as inspector, inspector.request():
        # A copy knows only the values that were named before it was made.
        entry = next((each for each in arguments if type(each) is types.TracebackType), None)
        while entry is not None:
            if entry.tb_frame.f_code.co_name != "<module>":
                for value in list(static.locals_of(entry.tb_frame).values()):
                    inspector.root(value)
            entry = entry.tb_next
        with assigned(_this_thread, "inspector", inspector):
            return original(formatter, *arguments, **keywords)


def _text(inspector: Inspector, value: object, style: Style, prefix: str) -> Any:
    inspector.restart_clock()
    row = inspector.row(inspector.root(value), style)
    return row.extras[0][1] if row.extras else prefix + row.text


def _argument(original: Callable[..., str], value: object, *options: Any, **keywords: Any) -> Any:
    inspector = _this_thread.inspector
    return _text(inspector, value, _ARGUMENT, "=") if inspector else original(value, *options, **keywords)


def _variable(value: object) -> Any:
    inspector = _this_thread.inspector
    return _text(inspector, value, _VARIABLE, "") if inspector else repr(value)
