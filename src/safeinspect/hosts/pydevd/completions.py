"""Completions and documentation pop-ups, each of which is one look."""

from __future__ import annotations

import importlib
import types
from collections.abc import Callable
from typing import Any

from safeinspect import static
from safeinspect.base.placeholder import Placeholder
from safeinspect.hosts.patches import Patches
from safeinspect.hosts.pydevd import pauses
from safeinspect.hosts.pydevd.dialects import DIALECT
from safeinspect.hosts.pydevd.fallback import look_or_stock
from safeinspect.inspection import Inspector, Style
from safeinspect.static import expressions


@look_or_stock
def _complete(original: Callable[..., Any], frame: Any, typed: str) -> Any:
    if frame is None:
        return original(frame, typed)
    return complete(lambda *arguments: DIALECT.plain_completions(original(*arguments)), frame, typed)


def complete(completer: Callable[[Any, str], Any], frame: types.FrameType, typed: str) -> Any:
    """`completer` takes a frame, or something with its two namespaces, and gives plain data."""
    with pauses.current() as pause, pause.inspector.request():
        found = pause.inspector.perform("completion", lambda: completer(frame, typed))
        if type(found) is not Placeholder:
            return found
        # One bad member has spoilt the list, so complete on something that has the same names and no code.
        source, dot, start = typed.rpartition(".")
        variables: dict[str, Any]
        if dot:
            names = dict.fromkeys(_names(pause.inspector, frame, source))
            variables, typed = {"value": _Names(names)}, f"value.{start}"
        else:
            variables = dict.fromkeys([*frame.f_globals, *static.locals_of(frame)])
        return completer(types.SimpleNamespace(f_globals={}, f_locals=variables), typed)


class _Names:
    def __init__(self, names: dict[str, None]) -> None:
        vars(self).update(names)


def _names(inspector: Inspector, frame: types.FrameType, source: str) -> list[str]:
    tree = expressions.parse(source)
    if tree is None:
        return []
    node = inspector.node_for(frame, tree)
    listed = list(filter(None, (child.node.attribute_name for child in inspector.children(node, Style()))))
    value = inspector.live_value(node)
    return listed if value is static.ABSENT else [*listed, *static.stored_names(value)]


def describe(original: Callable[..., Any], *arguments: Any) -> str:
    with pauses.current() as pause:
        return str(pause.inspector.perform("the description", lambda: static.exact_text(original(*arguments) or "")))


def apply(patches: Patches) -> None:
    patches.wrap(*DIALECT.completer(), _complete)
    patches.wrap(importlib.import_module("_pydevd_bundle.pydevd_console"), "get_description", look_or_stock(describe))
