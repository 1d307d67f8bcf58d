"""Telling a plain chain of names, attributes and subscripts, which is a look, from any other expression."""

from __future__ import annotations

import ast
import builtins
import types
from typing import Any

from safeinspect import static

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
_PASSIVE_PARTS = (
    *(ast.Module, ast.Expr, ast.Assign, ast.Delete, ast.Try, ast.ExceptHandler, ast.Pass),
    *(ast.Name, ast.Constant, ast.expr_context),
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


def namespace(frame: types.FrameType) -> dict[str, Any]:
    """A new dictionary in which code sees the frame's names, in its inner scopes too."""
    return {"globals": lambda: frame.f_globals, **frame.f_globals, **static.locals_of(frame)}


def is_active(source: str) -> bool:
    """False for what is not Python, and for statements that only move values between names."""
    return not all(isinstance(part, _PASSIVE_PARTS) for part in _parts_of(source))


def names_read_by(source: str) -> set[str]:
    return {part.id for part in _parts_of(source) if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Load)}


def with_inner_code(code: types.CodeType) -> list[types.CodeType]:
    """The code, and that of the functions and comprehensions in it."""
    found = [code]
    for each in found:
        found += (constant for constant in each.co_consts if type(constant) is types.CodeType)
    return found


def links_of_target(assignment: str) -> list[ast.expr]:
    """For `a.b[0] = 1`, they are `a`, `a.b` and `a.b[0]`."""
    links = [part.targets[0] for part in _parts_of(assignment) if isinstance(part, ast.Assign)][:1]
    while links and isinstance(links[0], (ast.Attribute, ast.Subscript)):
        links.insert(0, links[0].value)
    return links


def _parts_of(source: str) -> list[ast.AST]:
    try:
        return list(ast.walk(compile(source, "<string>", "exec", ast.PyCF_ONLY_AST)))
    except (SyntaxError, ValueError, RecursionError):
        return []


def look_up(frame: types.FrameType, name: str) -> Any:
    """What a name means in a frame, or `static.ABSENT`."""
    for namespace in (static.locals_of(frame), frame.f_globals, vars(builtins)):
        if name in namespace:
            return namespace[name]
    return static.ABSENT


def constant(frame: types.FrameType, tree: ast.expr) -> Any:
    """The value of a name or a literal, or `static.ABSENT`."""
    if isinstance(tree, ast.Name):
        return look_up(frame, tree.id)
    try:
        return ast.literal_eval(tree)
    except (ValueError, TypeError):
        return static.ABSENT


def mangled(owner: object, name: str) -> str:
    """`self.__secret` is stored under the name of the class that set it."""
    if name.startswith("__") and not static.is_dunder(name) and static.read_stored(owner, name) is static.ABSENT:
        for base in static.mro_of(type(owner)):
            private = f"_{static.name_of(base).lstrip('_')}{name}"
            if static.read_stored(owner, private) is not static.ABSENT:
                return private
    return name
