"""What the fork asks of a value, besides its text."""

import contextlib
import inspect
import os

ON_DEMAND = os.environ.get("PYDEVD_LOAD_VALUES_ON_DEMAND") == "True"


def unsorted_names(value):
    try:
        return [*dict.fromkeys(type(value).__dir__(value))]
    except Exception:
        return dir(value)


def waits_for_demand(value):
    if not ON_DEMAND:
        return False
    cls = type(value)
    is_number = cls.__module__ == "numpy" and any(word in cls.__name__ for word in ("int", "float", "complex", "bool"))
    return not (is_number or cls.__module__ == "builtins") or isinstance(value, (list, tuple, dict))


def type_hints(value, module, type_name):
    hints = [f"qualifiedType: {module}.{type_name}"] if module else []
    with contextlib.suppress(TypeError, OSError):
        hints.append(f"typeSourceFile: {inspect.getfile(value.__class__)}")
    return hints


def size_hints(value):
    def has(name):
        return inspect.getattr_static(value, name, None) is not None

    hints = []
    with contextlib.suppress(BaseException):
        if not ON_DEMAND and has("shape") and not callable(value.shape):
            hints.append(f"shape: {tuple(value.shape)}")
        elif not ON_DEMAND and has("__len__") and not isinstance(value, str):
            hints.append(f"shape: {len(value)}")
        if has("dtype"):
            hints.append(f"dtype: {value.dtype!s}")
    return hints
