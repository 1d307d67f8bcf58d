"""Knowing a torch model whose text cannot do harm, and so needs no protection.

A model is a tree of layers. Its text gives each layer's name and settings, such as `in_features=64`, and reads no
tensor. That is far too much code for a proof, and a program that holds a model is slow to copy. So the text counts as
pure if every layer leaves it to torch's own code, and has only numbers and strings for settings.
"""

from __future__ import annotations

import types
from collections import OrderedDict
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

from safeinspect import static
from safeinspect.libraries import plain
from safeinspect.static.expressions import with_inner_code
from safeinspect.static.operations import is_small

_MOST_LAYERS = 3000  # in all the texts of one request
_DEEPEST = 20
_LONGEST_SETTING = 16
_REGISTRIES = static.ids_of(dict, OrderedDict)


class PlainModels:
    """It lasts for one request, since a class may be changed between two."""

    def __init__(self, hooks_of: Callable[[type], Iterable[str]]) -> None:
        """`hooks_of` names the special methods of a class that may run when an instance is shown."""
        self._hooks_of = hooks_of
        self._base = static.find_loaded(plain.LAYER)
        self._layers_left = _MOST_LAYERS
        self._names_read: dict[int, frozenset[str] | None] = {}  # by the address of a class

    def is_model(self, value: object) -> bool:
        return type(self._base) is type and static.is_a(value, self._base)

    def has_plain_dtype(self, model: object) -> bool:
        """Whether it has transformers' getter of that name, and that would run only torch's own code."""
        member = static.find_in_class(type(model), "dtype")[1]
        getter: Any = member.fget if type(member) is property else None
        if _module_of(getter) != plain.DTYPE_MODULE or _names_in(getter.__code__) != plain.DTYPE_NAMES:
            return False
        count_modes = static.find_loaded(plain.COUNT_FUNCTION_MODES)
        if type(count_modes) is not types.BuiltinFunctionType or count_modes():
            return False
        parameter_class, ahead = static.find_loaded(plain.PARAMETER), [model]
        for _ in range(_MOST_LAYERS):
            if not (ahead and self._is_plain_layer(layer := ahead.pop()) and _is_walked_by_torch(layer)):
                break
            for parameter in list(dict.values(static.instance_dict(layer)[plain.OWN_PARAMETERS])):
                if parameter is not None and type(parameter) is not parameter_class:
                    return False
                if parameter is not None and parameter_class.is_floating_point(parameter):
                    return True
            ahead += [child for child in reversed(_children_of(layer)) if child is not None]
        return False

    def has_plain_layers(self, model: object) -> bool:
        level = [model]
        for _ in range(_DEEPEST):
            self._layers_left -= len(level)
            if self._layers_left < 0 or not all(map(self._is_plain_layer, level)):
                return False
            level = [child for layer in level for child in _children_of(layer) if child is not None]
            if not level:
                return True
        return False

    def _is_plain_layer(self, layer: object) -> bool:
        cls, stored = type(layer), static.instance_dict(layer)
        if id(cls) not in self._names_read:
            self._names_read[id(cls)] = self._names_read_by_text(cls)
        names = self._names_read[id(cls)]
        if names is None or type(stored) is not dict or any(map(stored.__contains__, plain.LAYER_TEXT_METHODS)):
            return False
        registries = [stored.get(name, static.ABSENT) for name in plain.LAYER_REGISTRIES]
        if not _REGISTRIES.issuperset(map(id, map(type, registries))):
            return False
        if not all(type(name) is str for name in list(chain(stored, *map(dict.keys, registries)))):
            return False
        if not names:
            return True
        # Many a layer passes its whole dictionary to a template, so any public attribute may be shown.
        shown = {name for name in list(stored) if not name.startswith("_")} | (names - plain.HARMLESS_NAMES)
        return all(_is_setting(stored.get(name, static.ABSENT)) for name in shown)

    def _names_read_by_text(self, cls: type) -> frozenset[str] | None:
        """The names in the method that gives a layer's settings. None if the text may run other code than torch's."""
        if type(cls) is not type or not issubclass(cls, self._base) or not static.is_all_python(cls):
            return None
        for name in (*self._hooks_of(cls), *plain.LAYER_TEXT_METHODS):
            if not _module_of(static.find_in_class(cls, name)[1]).startswith(plain.LAYERS_PACKAGE):
                return None
        names = frozenset(static.find_in_class(cls, plain.LAYER_SETTINGS_METHOD)[1].__code__.co_names)
        # In a subclass, a property may stand for a setting.
        members = (static.find_in_class(cls, name)[1] for name in {*names, *plain.LAYER_REGISTRIES} - {"__dict__"})
        is_stored = all(member is static.ABSENT or _is_setting(member) for member in members)
        return names if is_stored and not static.overrides(cls, "__format__") else None


def _children_of(layer: object) -> list[object]:
    return list(dict.values(static.instance_dict(layer)[plain.CHILD_LAYERS]))


def _is_walked_by_torch(layer: object) -> bool:
    """torch's walk also puts each layer into a set."""
    cls, stored = type(layer), static.instance_dict(layer)
    homes = (_module_of(stored.get(name, static.find_in_class(cls, name)[1])) for name in plain.LAYER_WALKS)
    return all(home.startswith(plain.LAYERS_PACKAGE) for home in homes) and not static.overrides(cls, "__hash__")


def _names_in(code: types.CodeType) -> set[str]:
    return {name for each in with_inner_code(code) for name in each.co_names}


def _module_of(method: object) -> str:
    """By its globals, since a wrapper takes the `__module__` of what it wraps."""
    name = dict.get(method.__globals__, "__name__") if type(method) is types.FunctionType else None
    return name if type(name) is str else ""


def _is_setting(value: Any) -> bool:
    is_sequence = type(value) is tuple or type(value) is list
    return len(value) <= _LONGEST_SETTING and all(map(is_small, value)) if is_sequence else is_small(value)
