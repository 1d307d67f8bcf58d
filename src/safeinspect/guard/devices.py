"""Values whose data lives on a GPU, or behind threads that only the program has.

A copy of the process cannot reach a GPU, so such a value is read under the guard. And nobody may read it while a CUDA
graph is being captured: a kernel would be recorded in the graph, and waiting for its result would spoil the capture.

torch has one hook that hears of every operation on a tensor, a "function mode". Both cases use it, to let a look ask
for a tensor's shape but not for its data. CuPy has no such hook, so during its captures a value that holds one of its
arrays, streams or events may run no native code.
"""

from __future__ import annotations

import contextlib
import functools
import sys
import types
from collections.abc import Callable
from contextlib import AbstractContextManager
from itertools import chain, islice
from typing import Any, NoReturn

from safeinspect import static
from safeinspect.libraries import forking
from safeinspect.static import layouts
from safeinspect.static.interruptions import Suppress

_MOST_PARTS = 200  # of one value, and of one level of a search
_DEEPEST_SEARCH = 3  # as in `self.losses[-1]`


def are_in_use() -> bool:
    return not sys.modules.keys().isdisjoint(forking.BOUND_TO_THE_PROCESS) or bool(started_modules())


def started_modules() -> list[Any]:
    """Those of torch's modules for a kind of device that have used one."""
    modules = filter(None, map(sys.modules.get, forking.DEVICE_MODULES))
    return [module for module in modules if static.instance_dict(module).get("_initialized") is True]


def tensor_class() -> Any:
    return next((cls for cls in map(static.find_loaded, forking.TENSOR_CLASSES) if cls is not static.ABSENT), None)


def is_bound_to_the_process(value: object, *, may_run_code: bool = False) -> bool:
    """A subclass that does a tensor's work in Python may compute its device, so it is asked only if code may run."""
    if static.is_a(value, type):
        return False
    bases = static.mro_of(type(value))
    if any(static.package_of(base) in forking.BOUND_TO_THE_PROCESS for base in bases):
        return True
    return (may_run_code or not any(map(works_in_python, bases))) and _is_on_a_device(value)


def is_at_hand(values: list[object], is_wanted: Callable[[object], bool]) -> bool:
    """Whether one of these values is wanted, or holds one that is among its first attributes and items."""
    for _ in range(_DEEPEST_SEARCH - 1):
        if any(map(is_wanted, values)):
            return True
        values = [part for value in values[:_MOST_PARTS] for part in _parts(value)]
    return any(map(is_wanted, values))


def _parts(value: object) -> list[object]:
    if static.is_a(value, types.ModuleType):
        return []
    items = layouts.stored_items(value, _MOST_PARTS)
    return [*islice(dict.values(static.instance_dict(value)), _MOST_PARTS), *(items.values if items else ())]


def works_in_python(cls: type) -> bool:
    return forking.WRAPPER_TENSOR_HOOK in static.namespace_of(cls) and static.module_of(cls) != "torch"


def _is_on_a_device(value: object) -> bool:
    tensor = tensor_class()
    if tensor is not None and static.is_a(value, tensor):
        with Suppress(Exception):
            return _ask(value, "device").type not in forking.HOST_DEVICES
    return False


def _ask(tensor: object, getter: str) -> Any:
    """What torch's native getter gives, with no say for a subclass or a mode."""
    with sys.modules["torch._C"].DisableTorchFunction():
        return getattr(tensor_class(), getter).__get__(tensor)


def sketch(value: object) -> str:
    """All that can be said of a tensor on a device without reading it. It is empty for any other value."""
    if tensor_class() is None or not (is_bound_to_the_process(value) and _is_on_a_device(value)):
        return ""
    with Suppress(RuntimeError):  # A nested tensor has no shape.
        shape, dtype, device = (_ask(value, getter) for getter in ("shape", "dtype", "device"))
        return f"{static.name_of(type(value))}(shape={tuple(shape)}, dtype={dtype}, device='{device}')"
    return ""


def is_capturing() -> bool:
    """Whether this thread's stream is recording a graph."""
    if "torch.cuda" in sys.modules and sys.modules["torch.cuda"] in started_modules():
        with Suppress(Exception):  # After a kernel has failed, so does every call.
            return bool(sys.modules["torch.cuda"].is_current_stream_capturing())
    return False


class CupyCapture:
    """For one run of looks. CuPy is asked only once one of its values has been found, since asking would start CUDA."""

    def __init__(self) -> None:
        self._array = static.find_loaded(forking.CUPY_ARRAY)
        self._is_possible = static.is_a(self._array, type)
        self._handles = [cls for cls in map(static.find_loaded, forking.CUPY_HANDLES) if static.is_a(cls, type)]
        self._without_any: object = None  # the last such owner, since its other getters come next

    def may_be_spoiled_by(self, owner: object, member: str) -> bool:
        if not self._is_possible or owner is self._without_any:
            return False
        if static.is_a(owner, self._array) and _is_field(self._array, member):
            return False
        if self._is_handle(owner):
            if static.is_dunder(member):
                return False
        elif not is_at_hand([owner], self._is_made_with_cuda):
            self._without_any = owner
            return False
        self._is_possible = False
        with Suppress(Exception):
            stream = static.find_loaded(forking.CUPY_STREAM)()
            self._is_possible = bool(stream.ptr and stream.is_capturing())  # The default stream cannot be captured.
        return self._is_possible

    def _is_handle(self, value: object) -> bool:
        return any(static.is_a(value, cls) for cls in self._handles)

    def _is_made_with_cuda(self, value: object) -> bool:
        address = static.read_stored(value, "ptr") if self._is_handle(value) else None
        return static.is_a(value, self._array) or (type(address) is int and address > forking.CUPY_LAST_DEFAULT_STREAM)


def _is_field(cls: type, name: str) -> bool:
    is_native = type(static.find_in_class(cls, name)[1]) is types.GetSetDescriptorType
    return is_native and name != forking.CUPY_FIELD_WITH_A_KERNEL


def refusing_data(refuse: Callable[[], NoReturn]) -> AbstractContextManager[object]:
    """A block in which this thread calls `refuse` in place of any operation on the data of a tensor on a device."""
    base = static.find_loaded(forking.FUNCTION_MODE)
    return contextlib.nullcontext() if base is static.ABSENT else _mode_class(base)(refuse)


@functools.cache
def _mode_class(base: Any) -> Any:
    class Mode(base):  # type: ignore[misc]
        def __init__(self, refuse: Callable[[], NoReturn]) -> None:
            self._refuse = refuse

        def __torch_function__(self, function: Any, classes: object, args: Any = (), kwargs: Any = None) -> Any:
            given = [*args, *(kwargs or {}).values()]
            operands = chain(given, *(each for each in given if type(each) is list or type(each) is tuple))
            if getattr(function, "__name__", "") not in forking.TENSOR_METADATA and any(map(_is_on_a_device, operands)):
                self._refuse()
            return function(*args, **kwargs or {})

    return Mode
