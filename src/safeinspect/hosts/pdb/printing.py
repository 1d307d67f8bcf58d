"""The text of a value: `p`, `pp`, a bare expression, `args`, return values and the stack listing."""

from __future__ import annotations

import functools
import pprint
import reprlib
import sys
import types
from collections.abc import Callable
from typing import Any

from safeinspect import static
from safeinspect.base.stand_ins import exception_like
from safeinspect.hosts import single_values
from safeinspect.hosts.patches import Patches
from safeinspect.hosts.pdb.commands import current_entry
from safeinspect.hosts.pdb.names import debugger_class
from safeinspect.inspection import outside_command


def protect(patches: Patches, pdb: types.ModuleType) -> None:
    debugger = debugger_class(pdb)
    protect_repr(patches, pdb)
    patches.replace(pdb, "pprint", types.SimpleNamespace(**{**vars(pprint), "pformat": _pretty}))
    patches.wrap(reprlib, "repr", _abridged, everywhere=False)
    reprlib.repr.__qualname__ = "repr"  # Pickling finds a function by this.
    if not hasattr(debugger, "_safe_repr"):
        patches.wrap(debugger, "do_args", _with_protected_locals)
        patches.wrap(debugger, "do_a", _with_protected_locals)
        patches.wrap(debugger, "do_retval", _return_value)
        patches.wrap(debugger, "do_rv", _return_value)


def protect_repr(patches: Patches, module: types.ModuleType) -> None:
    patches.shadow_builtin(module, "repr", functools.partial(text_of, convert=repr))


def text_of(value: object, convert: single_values.Convert) -> str:
    """`convert(value)` as a look. For an ordinary exception a look-alike is raised, which pdb reports in its way."""

    def tagged(value: object) -> str:
        try:
            return f"={static.exact_text(convert(value))}"
        except RecursionError:
            raise
        except Exception as error:
            return f"!{static.module_of(type(error))}\n{static.qualified_name_of(type(error))}\n{error}"

    # The result of a statement is printed while the statement is still under the guard.
    with outside_command():
        outcome = single_values.shown(value, tagged, entry=current_entry())
    if outcome.startswith("="):
        return outcome[1:]
    module, name, message = outcome[1:].split("\n", 2)
    raise exception_like(name, message, module)


def text_or_error(value: object, expression: str) -> str:
    """As newer pdbs do. In the older ones, an exception from `repr` ends the program."""
    try:
        return text_of(value, repr)
    except Exception as error:
        return f"*** repr({expression}) failed: {static.name_of(type(error))}: {error} ***"


def _pretty(value: object, **options: Any) -> str:
    return text_of(value, functools.partial(pprint.pformat, **options))


def _abridged(original: single_values.Convert, x: object) -> str:
    """bdb and IPython each have a `format_stack_entry`, which imports reprlib for itself."""
    if sys._getframe(2).f_code.co_name != "format_stack_entry":
        return original(x)
    # Thirty characters would leave nothing of a placeholder.
    return single_values.shown(
        x, lambda value: repr(value) if type(value) is single_values.Verbatim else original(value)
    )


class _Deferred:
    def __init__(self, name: str, value: object) -> None:
        self._name = name
        self._value = value

    def __repr__(self) -> str:
        return text_or_error(self._value, self._name)


def _with_protected_locals(original: Callable[[Any, str], object], debugger: Any, argument: str) -> object:
    """Older pdbs format arguments with `%r`, which no name can shadow."""
    real = debugger.curframe_locals
    debugger.curframe_locals = {name: _Deferred(name, value) for name, value in real.items()}
    try:
        return original(debugger, argument)
    finally:
        debugger.curframe_locals = real


def _return_value(original: Callable[[Any, str], object], debugger: Any, argument: str) -> None:
    if "__return__" in debugger.curframe_locals:
        debugger.message(text_or_error(debugger.curframe_locals["__return__"], "retval"))
    else:
        original(debugger, argument)
