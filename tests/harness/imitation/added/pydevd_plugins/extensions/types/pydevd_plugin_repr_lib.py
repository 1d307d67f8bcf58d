"""The fork makes nearly all text in a plugin, which does not trim it for View or for the console."""

from _pydevd_bundle.custom.pydevd_text import text_of
from _pydevd_bundle.pydevd_extension_api import StrPresentationProvider

from .pydevd_helpers import find_mod_attr


class TextOfAnything(StrPresentationProvider):
    def can_provide(self, cls, name):
        bases = filter(None, (find_mod_attr("numpy", "ndarray"), find_mod_attr("django.forms", "Form")))
        return not issubclass(cls, tuple(bases))

    def get_str(self, value):
        return text_of(value)

    def get_str_in_context(self, value, context):
        return text_of(value, trim=context not in ("variables", "repl"))
