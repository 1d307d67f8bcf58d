"""The fork's rows under an array. Its items are one level further down, under a helper object."""

from _pydevd_bundle.custom.pydevd_text import text_of
from _pydevd_bundle.pydevd_extension_api import StrPresentationProvider, TypeResolveProvider

from .pydevd_helpers import find_mod_attr

PAGE = 100


class NdArrayItemsContainer:
    def __init__(self, items):
        self.items = items


class _Resolver:
    def resolve(self, value, name):
        return self.get_dictionary(value)[name]


class Arrays(_Resolver):
    def can_provide(self, cls, name):
        return issubclass(cls, find_mod_attr("numpy", "ndarray") or ())

    def get_str(self, array):
        return text_of(array)

    def get_dictionary(self, array):
        has_bounds = array.dtype.kind in "biufc" and array.size <= 2**20
        return {
            "array": NdArrayItemsContainer(array),
            "dtype": array.dtype,
            **{name: getattr(array, name)() if has_bounds else "not computed" for name in ("max", "min")},
            "shape": array.shape,
            "size": array.size,
        }

    def get_contents_debug_adapter_protocol(self, array, fmt):
        # As in the fork, these suffixes have no dot.
        return [(name, value, "" if name == "array" else name) for name, value in self.get_dictionary(array).items()]


class Items(_Resolver):
    def can_provide(self, cls, name):
        return cls is NdArrayItemsContainer

    def get_dictionary(self, holder):
        count = len(holder.items)
        page = {str(index).zfill(len(str(count))): item for index, item in enumerate(holder.items[:PAGE])}
        return {**page, "__len__": count}

    def get_contents_debug_adapter_protocol(self, holder, fmt):
        listed = self.get_dictionary(holder).items()
        return [(name, value, f"[{int(name)}]" if name.isdigit() else f".{name}") for name, value in listed]


TypeResolveProvider.register(Arrays)
TypeResolveProvider.register(Items)
StrPresentationProvider.register(Arrays)
