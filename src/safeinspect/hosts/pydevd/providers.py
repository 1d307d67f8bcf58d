"""What the extension API can do: the text and the children of a node that the debugger holds."""

from __future__ import annotations

import builtins
import sys
import types
from collections.abc import Callable
from functools import partial
from typing import Any

from _pydevd_bundle import pydevd_extension_utils, pydevd_xml
from _pydevd_bundle.pydevd_extension_api import StrPresentationProvider, TypeResolveProvider

from safeinspect import static
from safeinspect.hosts.patches import Patches, UnexpectedInternals
from safeinspect.hosts.pydevd.formatters import stock_data
from safeinspect.hosts.pydevd.messages import refresh_variables
from safeinspect.inspection import Inspector, Node, Style

_WHOLE_TEXT = ("clipboard", "variables")  # the contexts of Copy Value, and of PyCharm's View
_USUAL_STYLE = Style()
_LONG_SAMPLE = ["text" * 1000]


class Click:
    """What a lazy row refers to. Asking for its children evaluates the node."""

    def __init__(self, node: Node, name: str, style: Style) -> None:
        self.node, self.name, self.style = node, name, style


def dap_style(fmt: dict[str, Any] | None, **options: Any) -> Style:
    if not (fmt or options):
        return _USUAL_STYLE
    chosen = {key: True for key in ("hex", "rawString") if fmt and fmt.get(key)}
    whole = "rawString" in chosen or options.get("context") in _WHOLE_TEXT
    return Style(tuple({**chosen, **options}.items()), whole=whole)


def reads_as_in_pane(context: str | None) -> bool:
    """Whether a request in this context of DAP can share the pane's row. Not if the pane loads its text on demand."""
    if context not in ("hover", "watch"):
        return context is None
    return stock_data(_LONG_SAMPLE, context=context) == stock_data(_LONG_SAMPLE)


def is_shown_as_set(node: object) -> bool:
    return type(node) is Node and node.last_row is not None and node.last_row.type_name == "set"


class NodeProvider:
    """It stays registered after uninstall(), for the rows that the IDE still shows."""

    def can_provide(self, type_object: type, type_name: str) -> bool:
        return type_object is Node or type_object is Click

    def get_str(self, node: Node, *_: object) -> str:
        return node.last_row.text if node.last_row else ""

    def get_dictionary(self, node: Node) -> dict[str, Node]:
        return {child.name: child.node for child in Inspector.of(node).children(node, Style())}

    def resolve(self, node: Node, name: str) -> Node:
        return self.get_dictionary(node)[name]

    def get_contents_debug_adapter_protocol(self, node: Node | Click, fmt: Any = None) -> list[tuple[str, Node, Any]]:
        if isinstance(node, Click):
            if Inspector.of(node.node).click(node.node, node.style):
                refresh_variables()
            return [(node.name, node.node, "")]
        children = Inspector.of(node).children(node, dap_style(fmt))
        # Joining the two ends with the parent's expression gives the child's.
        return [(name, child, edit and (lambda parent, ends=edit: parent.join(ends))) for name, child, edit in children]

    def change_var_from_name(self, node: Node, name: str, new_value: object) -> str | None:
        """An element of a set has no expression to assign to, so the set's resolver replaces it."""
        container = (Inspector.of(node).fetch if is_shown_as_set(node) else Inspector.of(node).live_value)(node)
        if not static.is_a(container, set):
            return None
        resolver = pydevd_xml.get_type(set())[2]
        change: Callable[[], str | None] = partial(resolver.change_var_from_name, container, name, new_value)
        return Inspector.of(node).command(change, "the new value")


def _import_if_loaded(name: str, *arguments: Any) -> types.ModuleType:
    if name not in sys.modules:
        raise ImportError(name)
    return sys.modules[name]


def map_loaded_types(original: types.FunctionType) -> Any:
    """The debugger imports Django to learn two of its classes, which can wait for a lock that a paused thread holds."""
    names = {**original.__globals__, "__builtins__": {**vars(builtins), "__import__": _import_if_loaded}}
    return types.FunctionType(original.__code__, names)()


def apply(patches: Patches) -> None:
    patches.wrap(pydevd_xml, "_create_default_type_map", map_loaded_types)
    # The debugger keeps these very lists, so this also works long after it has loaded its plugins.
    lists = [pydevd_extension_utils.extensions_of_type(kind) for kind in (TypeResolveProvider, StrPresentationProvider)]
    if any(type(provider) is NodeProvider for provider in lists[0]):
        return
    for providers in lists:
        providers.insert(0, NodeProvider())
    try:
        if type(pydevd_xml.get_type(object.__new__(Click))[2]) is not NodeProvider:
            raise UnexpectedInternals("the debugger does not use our plugin")
    except Exception:
        for providers in lists:  # A plugin that it cannot call would cost every value its resolver.
            del providers[0]
        raise
