"""The `traceback` module's own looks at an exception, protected only when a tool is the one asking."""

from __future__ import annotations

import functools
import sys
import traceback
import types
from collections.abc import Callable, Collection
from typing import Any

from safeinspect.core import static
from safeinspect.core.traits import TraitsCache
from safeinspect.hosts import looks
from safeinspect.hosts.patches import Patches

# Before Python 3.11 pytest brings exceptiongroup, which replaces parts of traceback with its own.
_BACKPORT = "exceptiongroup._formatting"
_GO_BETWEENS = ("traceback", _BACKPORT, "functools", "safeinspect.")


def protect(patches: Patches, tools: Collection[str]) -> None:
    """Make a look of the exception text that these modules ask for. The program's own calls stay as they are."""
    wrappers = {"_some_str": _text, "_safe_string": _text, "_compute_suggestion_error": _suggestion}
    for module in filter(None, (traceback, sys.modules.get(_BACKPORT))):
        for name in wrappers.keys() & vars(module).keys():
            patches.wrap(module, name, functools.partial(_for_tools, tools, wrappers[name]), everywhere=False)


def _for_tools(
    tools: Collection[str], wrapper: Callable[..., Any], original: Any, *arguments: Any, **keywords: Any
) -> Any:
    frame: types.FrameType | None = sys._getframe()
    while frame is not None and str(frame.f_globals.get("__name__")).startswith(_GO_BETWEENS):
        frame = frame.f_back
    if frame is None or frame.f_globals.get("__name__") not in tools:
        return original(*arguments, **keywords)
    return wrapper(lambda subject: original(subject, *arguments[1:], **keywords), arguments[0])


def _text(convert: looks.Convert, value: object) -> str:
    return looks.shown(value, convert)


def _suggestion(suggest: Callable[[BaseException], object], error: BaseException) -> object:
    """A similar name comes from `dir` of the object that lacked an attribute, or `hasattr` of a frame's `self`."""
    if type(error) is AttributeError and TraitsCache().has_inert_names(static.read_stored(error, "obj")):
        return suggest(error)
    suggestion = looks.call("the suggestion", lambda: suggest(error))
    return suggestion if type(suggestion) in (str, tuple) else None
