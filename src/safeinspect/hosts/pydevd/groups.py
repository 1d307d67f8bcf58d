"""Which group of the pane a row is in. The debugger decides that, and calls a group a scope.

It goes by the row's name and by its value. The value may exist only in a copy, and one value has many names. So a row
records the kind of its value, and the debugger is later asked where a sample of that kind goes under the row's name.
If it treats a value unlike the sample, the row records the debugger's own answer in place of a kind.
"""

from __future__ import annotations

import functools
import inspect
import types

from _pydevd_bundle import pydevd_resolver

from safeinspect.hosts.patches import stock

ORDINARY, ROUTINE = "", "function"
_SAMPLES = {ORDINARY: None, ROUTINE: len, "class": int, "module": types}
_PLAIN_NAME = "name"


def is_routine(value: object) -> bool:
    return inspect.isroutine(value) or isinstance(value, types.MethodWrapperType)


def kind_of(value: object) -> str:
    """This may ask the value for its class."""
    scope, usual = _ask(_PLAIN_NAME, value), scopes_by_kind(_PLAIN_NAME)
    if scope == usual[ORDINARY] and scope != usual[ROUTINE]:
        return ORDINARY
    if is_routine(value):
        kind = ROUTINE
    else:
        kind = "class" if inspect.isclass(value) else "module" if inspect.ismodule(value) else ORDINARY
    return kind if scope == usual[kind] else f"={scope}"


def scope_of(name: str, kind: str, among_return_values: bool) -> str:
    scopes = scopes_by_kind(name, among_return_values)
    if kind in scopes:
        return scopes[kind]
    # The answer was for a plain name, and holds for any other that the debugger treats alike.
    return kind[1:] if scopes == scopes_by_kind(_PLAIN_NAME) else scopes[ORDINARY]


def scopes_by_kind(name: str, among_return_values: bool = False) -> dict[str, str]:
    # A key of a namespace may be any object, which the cache must not keep alive.
    ask = _ask_for_samples if type(name) is str else _ask_for_samples.__wrapped__
    return ask(name, among_return_values)


@functools.lru_cache(maxsize=4096)
def _ask_for_samples(name: str, among_return_values: bool) -> dict[str, str]:
    return {kind: _ask(name, sample, among_return_values) for kind, sample in _SAMPLES.items()}


def _ask(name: str, value: object, among_return_values: bool = False) -> str:
    return str(stock(pydevd_resolver.get_var_scope)(name, value, "", among_return_values))
