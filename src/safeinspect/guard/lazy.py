"""Recognising the libraries' values that do real work when they are looked at, such as an unevaluated query.

The rules are data, in `libraries.lazy`. They name classes by package and name, so no library has to be imported.
"""

from __future__ import annotations

import functools
import types

from safeinspect import static
from safeinspect.base.causes import Reason
from safeinspect.libraries.lazy import LAZY_CLASSES, Lazy

_NAMES = frozenset(name.partition(".")[2] for name in LAZY_CLASSES)


def objection(value: object, member: str) -> Reason | None:
    if type(value) is types.MethodType and member in ("__repr__", "__str__", "__format__"):
        return objection(value.__self__, "__repr__")  # A bound method's text holds that of its object.
    rules = (rule for rule in _rules_of(type(value)) if not rule.members or member in rule.members)
    return next((rule.reason for rule in rules if _applies(rule, value)), None)


def may_object(cls: type) -> bool:
    return cls is types.MethodType or bool(_rules_of(cls))


def _rules_of(cls: type) -> list[Lazy]:
    named = (f"{_package(base)}.{name}" for base in static.mro_of(cls) if (name := static.name_of(base)) in _NAMES)
    return [LAZY_CLASSES[name] for name in named if name in LAZY_CLASSES]


def _applies(rule: Lazy, value: object) -> bool:
    if rule.holding:
        path, package = rule.holding
        return _package(type(functools.reduce(static.read_stored, path.split("."), value))) == package
    if rule.unless:
        getter = static.find_in_class(type(value), rule.unless)[1]
        return type(getter) is types.GetSetDescriptorType and not getter.__get__(value)
    return True


def _package(cls: type) -> str:
    return static.package_of(cls).lstrip("_")
