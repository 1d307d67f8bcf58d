"""The `traceback` module's own looks at an exception, protected only when a tool is the one asking."""

from __future__ import annotations

import functools
import sys
import traceback
import types
from collections.abc import Callable, Collection
from typing import Any

from safeinspect import static
from safeinspect.base.placeholder import Placeholder
from safeinspect.hosts import single_values
from safeinspect.hosts.patches import Patches, Wrapper
from safeinspect.static.traits import TraitsCache

# Before Python 3.11 pytest brings exceptiongroup, which replaces parts of traceback with its own.
_BACKPORT = "exceptiongroup._formatting"
_GO_BETWEENS = ("traceback", _BACKPORT, "functools", "safeinspect.")


def protect(patches: Patches, tools: Collection[str]) -> None:
    """Make a look of the exception text that these modules ask for. The program's own calls stay as they are."""
    wrappers: dict[str, Wrapper] = {"_some_str": _text, "_safe_string": _text, "_compute_suggestion_error": _suggestion}
    for module in filter(None, (traceback, sys.modules.get(_BACKPORT))):
        for name in wrappers.keys() & vars(module).keys():
            patches.wrap(module, name, functools.partial(_for_tools, tools, wrappers[name]), everywhere=False)


def _for_tools(tools: Collection[str], wrapper: Wrapper, original: Any, *arguments: Any, **keywords: Any) -> Any:
    frame: types.FrameType | None = sys._getframe()
    while frame is not None and str(frame.f_globals.get("__name__")).startswith(_GO_BETWEENS):
        frame = frame.f_back
    if frame is None or frame.f_globals.get("__name__") not in tools:
        return original(*arguments, **keywords)
    return wrapper(original, *arguments, **keywords)


def _text(original: Callable[..., str], value: object, *options: Any, **keywords: Any) -> str:
    return single_values.shown(value, lambda each: original(each, *options, **keywords))


def _suggestion(original: Callable[..., object], error: BaseException, entry: object, *options: Any) -> object:
    """A similar name comes from `dir` of the object that lacked an attribute, or `hasattr` of a frame's `self`."""
    suggest = functools.partial(original, error, entry, *options)
    if type(error) is NameError and entry is None:
        return suggest()
    if type(error) is AttributeError and TraitsCache().has_inert_names(static.read_stored(error, "obj")):
        return suggest()
    suggestion = single_values.call("the suggestion", suggest)
    return None if type(suggestion) is Placeholder else suggestion
