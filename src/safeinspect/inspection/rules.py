"""Rules for a type or one member, from the settings or from the class's own `__safeinspect__`."""

from __future__ import annotations

import sys
import types
from collections.abc import Iterator
from fnmatch import fnmatchcase

from safeinspect import static
from safeinspect.config.settings import Settings

LIVE = "live"
LAZY = "lazy"
NEVER = "never"

_STRICTEST_FIRST = (NEVER, LAZY, LIVE)


def find(settings: Settings, value: object, member: str) -> str:
    """The rule for one member of a value, or "". Settings beat the class, and a member's rule beats its type's."""
    cls: type = value if static.is_a(value, type) else type(value)  # type: ignore[assignment]
    if settings.never or settings.lazy or settings.live:
        names = [name for base in static.mro_of(cls) if base is not object for name in _dotted_names(base)]
        for wanted in (member, ""):
            for rule in _STRICTEST_FIRST:
                if any(_matches(name, wanted, pattern) for pattern in getattr(settings, rule) for name in names):
                    return rule
    return _declared(cls, member)


def _matches(type_name: str, member: str, pattern: str) -> bool:
    if not member:
        return fnmatchcase(type_name, pattern)
    # "shop.*" matches "shop.Order.total" too, but it names the type and must not rank as a member's rule.
    return fnmatchcase(f"{type_name}.{member}", pattern) and not fnmatchcase(type_name, pattern)


def _dotted_names(cls: type) -> Iterator[str]:
    """Where the class was defined, and each parent package that exports it, as `requests` does `Response`."""
    module, name = static.module_of(cls), static.qualified_name_of(cls)
    yield f"{module}.{name}"
    if "<locals>." in name:
        yield f"{module}.{name.rpartition('<locals>.')[2]}"
    while "." in module:
        module = module.rpartition(".")[0]
        package = sys.modules.get(module)
        if static.is_a(package, types.ModuleType) and dict.get(static.instance_dict(package), name) is cls:
            yield f"{module}.{name}"


def _declared(cls: type, member: str) -> str:
    for base in static.mro_of(cls):
        declared = static.namespace_of(base).get("__safeinspect__")
        if type(declared) is dict:
            patterns = {key: rule for key, rule in declared.items() if type(key) is str}
            matching = (rule for pattern, rule in patterns.items() if fnmatchcase(member, pattern))
            declared = patterns[member] if member in patterns else next(matching, None)
        if type(declared) is str:
            # A misspelt rule was still meant to hold something back.
            return declared.lower() if declared.lower() in _STRICTEST_FIRST else LAZY
    return ""
