"""Noticing that code has reached a value that works only in the program, such as a tensor on a GPU."""

from __future__ import annotations

import contextlib
import functools
import re
import sys
import types
from collections.abc import Callable
from typing import Any, NoReturn

from safeinspect import static
from safeinspect.base.causes import Reason
from safeinspect.guard import devices
from safeinspect.libraries import forking
from safeinspect.libraries.databases import SERVER_QUERIES, SQLALCHEMY_NOT_AWAITED
from safeinspect.static import blame

_BEFORE_THE_LAST_NAME = re.compile(r"[:.](?=\w+$)")

_unbound_classes: dict[int, type] = {}  # by address; only a copy ever adds one


def is_bound_to_the_process(value: object) -> bool:
    cls = type(value)
    if id(cls) in _unbound_classes:
        return False
    is_bound = devices.is_bound_to_the_process(value, may_run_code=True)
    if not is_bound and not static.is_a(value, devices.tensor_class() or type):
        _unbound_classes[id(cls)] = cls
    return is_bound


def may_have_caused(error: BaseException) -> bool:
    """Whether the code that raised had such a value at hand, so that the error need not be one that the program has."""
    if sys.modules.keys().isdisjoint(forking.WITH_DEVICES):
        return False
    frames = [call.frame for call in blame.calls_in_traceback(error)]
    frames = [frame for frame in frames if not blame.is_tool_file(frame.f_code.co_filename)]
    if any(_package(str(frame.f_globals.get("__name__"))) in forking.BOUND_TO_THE_PROCESS for frame in frames):
        return True
    variables = [value for frame in frames for value in static.variables_of(frame)]
    return devices.is_at_hand(variables, is_bound_to_the_process)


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
            owner, name = _BEFORE_THE_LAST_NAME.split(path)
            readers.append((static.find_loaded(owner), name))
    for owner, name in readers:
        with contextlib.suppress(TypeError, AttributeError):
            setattr(owner, name, _Wire(getattr(owner, name), trip))
    for module in devices.started_modules():
        module._lazy_init = trip
    if devices.started_modules():
        devices.refusing_data(trip).__enter__()  # The fence round the driver would do as well, but it ends the copy.


def refuse_server_queries(refuse: Callable[[], NoReturn]) -> None:
    for path in SERVER_QUERIES:
        owner, _, name = path.rpartition(".")
        if type(method := static.find_loaded(path)) is types.FunctionType:
            setattr(static.find_loaded(owner), name, functools.wraps(method)(lambda *_, **__: refuse()))


def refuse_at_errors(refuse: Callable[[Reason], NoReturn]) -> None:
    """Among them is SQLAlchemy's, which would roll back the copy's session. Later values would be read from that."""
    for path, reason in {**forking.TELLTALE_ERRORS, SQLALCHEMY_NOT_AWAITED: Reason.AWAIT}.items():
        if static.is_a(error_class := static.find_loaded(path), type):
            error_class.__init__ = lambda *_, reason=reason, **__: refuse(reason)


def _wrapper_tensor_classes() -> list[type]:
    """A plain tensor goes straight to its driver, which is fenced off, and a wire would make its text much slower."""
    tensor = devices.tensor_class()
    classes: list[type] = [] if tensor is None else type.__subclasses__(tensor)
    for cls in classes:
        classes += type.__subclasses__(cls)
    return list(filter(devices.works_in_python, classes))


def _package(module: str) -> str:
    return module.partition(".")[0]
