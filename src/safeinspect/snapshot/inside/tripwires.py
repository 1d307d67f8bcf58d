"""Noticing that code has reached a value that works only in the program, such as a tensor on a GPU."""

from __future__ import annotations

import contextlib
import functools
import re
import sys
import types
from collections.abc import Callable
from itertools import islice
from typing import Any, NoReturn

from safeinspect import static
from safeinspect.base.causes import Reason
from safeinspect.jobs.records import Member
from safeinspect.libraries import forking
from safeinspect.libraries.databases import SERVER_QUERIES
from safeinspect.static import blame, layouts

_MOST_PARTS = 200  # of one value, and of one level of a search
_DEEPEST_SEARCH = 3  # as in `self.losses[-1]`


def is_bound_to_the_process(value: object) -> bool:
    """Asked in the copy, where asking a broken tensor for its device costs nothing."""
    if static.is_a(value, type):
        return False
    if any(_package(static.module_of(base)) in forking.BOUND_TO_THE_PROCESS for base in static.mro_of(type(value))):
        return True
    tensor = _tensor_class()
    if tensor is None or not static.is_a(value, tensor):
        return False
    try:
        return tensor.device.__get__(value).type not in forking.HOST_DEVICES
    except Exception:
        return False


def _tensor_class() -> Any:
    return next((cls for cls in map(static.find_loaded, forking.TENSOR_CLASSES) if cls is not static.ABSENT), None)


def objection_to(member: Member) -> Reason | None:
    return forking.REFUSED_MEMBERS.get((_package(member.module), member.name.lower()))


def may_have_caused(error: BaseException) -> bool:
    """Whether the code that raised had such a value at hand, so that the error need not be one that the program has."""
    if sys.modules.keys().isdisjoint(forking.WITH_DEVICES):
        return False
    frames = [call.frame for call in blame.calls_in_traceback(error)]
    frames = [frame for frame in frames if not blame.is_tool_file(frame.f_code.co_filename)]
    if any(_package(str(frame.f_globals.get("__name__"))) in forking.BOUND_TO_THE_PROCESS for frame in frames):
        return True
    values = [value for frame in frames for value in _variables(frame)]
    for _ in range(_DEEPEST_SEARCH):
        if any(map(is_bound_to_the_process, values)):
            return True
        values = [part for value in values[:_MOST_PARTS] for part in _parts(value)]
    return False


def _variables(frame: types.FrameType) -> list[object]:
    return [*static.locals_of(frame).values(), *map(frame.f_globals.get, frame.f_code.co_names)]


def _parts(value: object) -> list[object]:
    if static.is_a(value, types.ModuleType):
        return []
    items = layouts.stored_items(value, _MOST_PARTS)
    return [*islice(dict.values(static.instance_dict(value)), _MOST_PARTS), *(items.values if items else ())]


class _Wire:
    """Stands in for a function. It equals the original, which a tensor's subclass may look up in a table."""

    def __init__(self, original: Any, trip: Callable[[], NoReturn]) -> None:
        self._original = original
        self._trip = trip

    def __call__(self, value: object, /, *arguments: Any, **keywords: Any) -> Any:
        return self._trip() if is_bound_to_the_process(value) else self._original(value, *arguments, **keywords)

    def __get__(self, instance: object, cls: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._original

    def __hash__(self) -> int:
        return hash(self._original)


def lay(trip: Callable[[], NoReturn]) -> None:
    """Call `trip` when other code reads a value that is bound to the process."""
    readers = [(cls, name) for cls in _wrapper_tensor_classes() for name in forking.CONVERSIONS]
    for path in forking.DEVICE_READERS:
        if path.partition(":")[0] in sys.modules and callable(static.find_loaded(path)):
            owner, name = re.split(r"[:.](?=\w+$)", path)
            readers.append((static.find_loaded(owner), name))
    for owner, name in readers:
        with contextlib.suppress(TypeError, AttributeError):
            setattr(owner, name, _Wire(getattr(owner, name), trip))
    for module in forking.DEVICE_MODULES:
        if module in sys.modules and vars(sys.modules[module]).get("_initialized"):
            vars(sys.modules[module])["_lazy_init"] = trip


def refuse_server_queries(refuse: Callable[[], NoReturn]) -> None:
    for path in SERVER_QUERIES:
        owner, _, name = path.rpartition(".")
        if type(method := static.find_loaded(path)) is types.FunctionType:
            setattr(static.find_loaded(owner), name, functools.wraps(method)(lambda *_, **__: refuse()))


def _wrapper_tensor_classes() -> list[type]:
    """A plain tensor goes straight to its driver, which is fenced off, and a wire would make its text much slower."""
    tensor = _tensor_class()
    classes: list[type] = [] if tensor is None else type.__subclasses__(tensor)
    plain = len(classes)
    for cls in classes:
        classes += type.__subclasses__(cls)
    return [cls for cls in classes[plain:] if forking.WRAPPER_TENSOR_HOOK in static.namespace_of(cls)]


def _package(module: str) -> str:
    return module.partition(".")[0]
