"""Values that are worked out on first use and then kept. A look that fills one changes what the program sees later."""

from __future__ import annotations

import functools
import types

from safeinspect import static
from safeinspect.libraries import caches as known

_LRU_CACHE = type(functools.lru_cache(len))


def would_be_filled(descriptor: object, instance: object, name: object = None) -> bool:
    """Whether this is `cached_property` or a look-alike, and has no value for the instance yet."""
    kinds = [static.name_of(base).lower() for base in static.mro_of(type(descriptor))]
    if instance is None or not any(word in kind for kind in kinds for word in known.CACHING_WORDS):
        return False
    if _has_harmless_caches(instance):
        return False
    # A look-alike that is a data descriptor is asked even when it has its value.
    name = name or static.read_stored(descriptor, "__name__")
    return not (type(name) is str and dict.__contains__(static.instance_dict(instance), name))


def getter_behind(owner: object, name: str) -> types.FunctionType | None:
    """The function behind an unfilled cached property, which can be called without filling it."""
    descriptor = static.find_in_class(type(owner), name)[1]
    if static.find_in_class(type(descriptor), "__get__")[0] is None or not would_be_filled(descriptor, owner, name):
        return None
    candidates = (static.read_stored(descriptor, attribute) for attribute in known.WRAPPED_GETTERS)
    return next((each for each in candidates if type(each) is types.FunctionType), None)


def is_memoised_property(owner: object, name: str) -> bool:
    """`@property` over `@functools.cache`, which does not say whether it has a value."""
    descriptor = static.find_in_class(type(owner), name)[1]
    return type(descriptor) is property and type(descriptor.fget) is _LRU_CACHE and not _has_harmless_caches(owner)


def _has_harmless_caches(instance: object) -> bool:
    module = static.module_of(type(instance))
    if module.startswith(known.STATEFUL_MODULES):
        return False
    return module.partition(".")[0] in known.HARMLESS_PACKAGES or module.startswith(known.HARMLESS_MODULES)


def is_unresolved_proxy(value: object) -> bool:
    """lazy-object-proxy and wrapt call their factory from C, where no hook can tell it from any other call."""
    for base in static.mro_of(type(value)):
        module, namespace = static.module_of(base), static.namespace_of(base)
        resolved = namespace.get("__resolved__")
        if type(resolved) is property and type(resolved.fget) is types.FunctionType:
            module = str(resolved.fget.__module__)  # One of the classes forwards its own `__module__`.
        is_native = type(resolved) is types.GetSetDescriptorType and "__factory__" in namespace
        if resolved is not None and (is_native or module.startswith(known.LAZY_PROXY_PACKAGE)):
            return not resolved.__get__(value, type(value))
        if (module.partition(".")[0], static.name_of(base)) == known.ALWAYS_LAZY_PROXY:
            return True
    return False
