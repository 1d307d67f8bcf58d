"""The fork lists a tensor without its methods, and without the members that are views of it."""

import inspect

from _pydevd_bundle.pydevd_extension_api import TypeResolveProvider
from _pydevd_bundle.pydevd_resolver import defaultResolver

from .pydevd_helpers import find_mod_attr

VIEWS = {"H", "T", "data", "imag", "mH", "mT", "real"}


class Tensors(TypeResolveProvider):
    def can_provide(self, cls, name):
        return issubclass(cls, find_mod_attr("torch", "Tensor") or ())

    def resolve(self, tensor, name):
        return getattr(tensor, name)

    def get_dictionary(self, tensor):
        members = defaultResolver.get_dictionary(tensor, sorted(set(dir(tensor)) - VIEWS))
        return {name: value for name, value in members.items() if not inspect.isroutine(value)}

    def get_contents_debug_adapter_protocol(self, tensor, fmt=None):
        return [(name, value, f".{name}") for name, value in self.get_dictionary(tensor).items()]
