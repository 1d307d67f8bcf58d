"""Telling a plain chain of names, attributes and subscripts, which is a look, from any other expression."""

from __future__ import annotations

import ast
import builtins
import types
from typing import Any

from safeinspect import static
from safeinspect.jobs.formatter import is_dunder
from safeinspect.pause.inspector import Inspector
from safeinspect.pause.nodes import Node

_KEYS = static.ids_of(type(None), int, str, bytes)  # as steps, True and 1.0 would be taken for 1
_CHAIN_PARTS = (
    ast.Name,
    ast.Attribute,
    ast.Subscript,
    ast.Constant,
    ast.Slice,
    ast.Tuple,
    ast.UnaryOp,
    ast.USub,
    ast.Load,
)


def parse(source: str) -> ast.expr | None:
    try:
        return compile(source.strip(), "<string>", "eval", ast.PyCF_ONLY_AST).body  # type: ignore[attr-defined,no-any-return]
    except (SyntaxError, ValueError, RecursionError):
        return None


def is_chain(tree: ast.expr) -> bool:
    head = tree
    while isinstance(head, (ast.Attribute, ast.Subscript)):
        head = head.value
    return isinstance(head, ast.Name) and all(isinstance(part, _CHAIN_PARTS) for part in ast.walk(tree))


def look_up(frame: types.FrameType, name: str) -> Any:
    """What a name means in a frame, or `static.ABSENT`."""
    for namespace in (static.locals_of(frame), frame.f_globals, vars(builtins)):
        if name in namespace:
            return namespace[name]
    return static.ABSENT


def node_for(inspector: Inspector, frame: types.FrameType, tree: ast.expr) -> Node:
    """The node for an expression. For a chain it is the very node that the Variables pane shows."""
    if isinstance(tree, ast.Name) and (value := look_up(frame, tree.id)) is not static.ABSENT:
        return inspector.root(value)
    if isinstance(tree, ast.Attribute):
        owner = node_for(inspector, frame, tree.value)
        return owner.child(("attribute", _mangled(inspector.live_value(owner), tree.attr)))
    if isinstance(tree, ast.Subscript) and id(type(key := _constant(frame, tree.slice))) in _KEYS:
        return node_for(inspector, frame, tree.value).child(("subscript", key))
    return inspector.root(frame).child(("expression", ast.unparse(tree)))


def _constant(frame: types.FrameType, tree: ast.expr) -> Any:
    if isinstance(tree, ast.Name):
        return look_up(frame, tree.id)
    try:
        return ast.literal_eval(tree)
    except (ValueError, TypeError):
        return static.ABSENT


def _mangled(owner: object, name: str) -> str:
    """`self.__secret` is stored under the name of the class that set it."""
    if name.startswith("__") and not is_dunder(name) and static.read_stored(owner, name) is static.ABSENT:
        for base in static.mro_of(type(owner)):
            private = f"_{static.name_of(base).lstrip('_')}{name}"
            if static.read_stored(owner, private) is not static.ABSENT:
                return private
    return name
