"""A short cut for `safe_repr`: scalars, and the containers and dataclasses that hold nothing else, need no guard.

It does not use `walk`, since setting a walk up costs several times as much as the whole repr of such a value.
"""

from __future__ import annotations

import types
from typing import Any

from safeinspect import static

_NUMBERS = static.ids_of(type(None), bool, float, complex)
_HARMLESS_DEFAULTS = static.SCALARS | {id(types.MemberDescriptorType)}
_MOST_ITEMS = 1000
_SMALL = 2**256


def flat_repr(value: Any, limit: int) -> str | None:
    """The repr, or at least its first `limit` characters and one more; None if the value is not that simple."""
    cls = type(value)
    if cls is list or cls is dict:
        # For the whole of a long one, repr under the guard is faster.
        return _container(value, limit) if min(limit, len(value)) < _MOST_ITEMS else None
    return _scalar(value, limit) or (_dataclass(value, cls, limit) if type(cls) is type else None)


def _scalar(value: Any, limit: int) -> str | None:
    cls = type(value)
    if cls is int:
        return repr(value) if -_SMALL < value < _SMALL else None
    if cls is str:
        return repr(value) if len(value) <= limit else None
    return repr(value) if id(cls) in _NUMBERS else None


def _container(value: Any, limit: int) -> str | None:
    paired = type(value) is dict
    pieces = []
    room = limit
    try:
        for item in value.items() if paired else value:
            if paired:
                key, text = _scalar(item[0], limit), _scalar(item[1], limit)
                text = key and text and f"{key}: {text}"
            else:
                text = _scalar(item, limit)
            if text is None:
                return None
            pieces.append(text)
            room -= len(text) + 2
            if room < -1:
                break
    except RuntimeError:  # another thread has changed it
        return None
    return ("{%s}" if paired else "[%s]") % ", ".join(pieces)


def _dataclass(value: Any, cls: type, limit: int) -> str | None:
    namespace = cls.__dict__
    function = namespace.get("__repr__")
    if type(function) is not types.FunctionType or "__dataclass_fields__" not in namespace or len(cls.__mro__) != 2:
        return None
    generated = function.__dict__.get("__wrapped__")
    if type(generated) is not types.FunctionType or generated.__code__.co_filename != "<string>":
        return None
    if "__getattribute__" in namespace or "__getattr__" in namespace or "__class__" in namespace:
        return None
    pieces = []
    # The generated code reads `__class__`, `__qualname__`, and then each field that it shows.
    for name in generated.__code__.co_names[2:]:
        if id(type(namespace.get(name))) not in _HARMLESS_DEFAULTS:
            return None
        text = _scalar(getattr(value, name, static.ABSENT), limit)
        if text is None:
            return None
        pieces.append(f"{name}={text}")
    return f"{cls.__qualname__}({', '.join(pieces)})"
