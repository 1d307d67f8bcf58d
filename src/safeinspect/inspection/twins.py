"""Twins of the program's iterators, for a watch such as `list(lines)` to use up in their place.

The guard cannot wind an iterator back, so it refuses to advance one. But a generator that has not started is only a
call that has yet to be made, and the iterators of built-in sequences can be copied.
"""

from __future__ import annotations

import inspect
import types
from typing import Any

from safeinspect import static
from safeinspect.base.standard import copy

_SEQUENCES: tuple[Any, ...] = ([], (), "", "\N{EM DASH}", b"", range(0))
_COPYABLE = static.ids_of(*(type(iter(each)) for each in _SEQUENCES), type(reversed([])))
_PACKING = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


def with_twins(namespace: dict[str, Any], names: set[str]) -> dict[str, Any]:
    """The namespace with a twin under each of these names whose value can have one."""
    made: dict[int, object] = {}
    return {**namespace, **{name: _twin(namespace[name], made) for name in names & namespace.keys()}}


def _twin(value: Any, made: dict[int, object]) -> object:
    """`made` has the twins so far, so that two names for one iterator stay so."""
    if id(value) not in made:
        made[id(value)] = value
        if id(type(value)) in _COPYABLE:
            made[id(value)] = copy.copy(value)
        elif type(value) is types.GeneratorType and inspect.getgeneratorstate(value) == inspect.GEN_CREATED:
            made[id(value)] = _call_again(value, made)
    return made[id(value)]


def _call_again(generator: Any, made: dict[int, object]) -> object:
    frame, code = generator.gi_frame, generator.gi_code
    variables = {name: _twin(value, made) for name, value in frame.f_locals.items()}
    count = code.co_argcount + code.co_kwonlyargcount + bin(code.co_flags & _PACKING).count("1")
    if count > code.co_argcount:
        code = code.replace(co_argcount=count, co_kwonlyargcount=0, co_flags=code.co_flags & ~_PACKING)
    cells = [types.CellType(variables[name]) if name in variables else types.CellType() for name in code.co_freevars]
    function = types.FunctionType(code, frame.f_globals, closure=tuple(cells))
    return function(*(variables[name] for name in code.co_varnames[:count]))
