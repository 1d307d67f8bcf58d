"""Evaluating a chain such as `order.items[first:]` link by link, so that the rules apply to each member in it."""

from __future__ import annotations

import ast
import operator
import types
from collections.abc import Callable
from functools import partial
from typing import Any

from safeinspect import static
from safeinspect.jobs.gateway import Gateway
from safeinspect.jobs.outcomes import Raised
from safeinspect.jobs.records import Purpose
from safeinspect.static import expressions


class _Broken(Exception):
    def __init__(self, raised: Raised) -> None:
        self.raised = raised


class Chain:
    def __init__(self, gateway: Gateway, frame: types.FrameType, get_attribute: Callable[[object, str], Any]) -> None:
        self._gateway = gateway
        self._frame = frame
        self._get_attribute = get_attribute

    def evaluate(self, tree: ast.expr) -> Any:
        """The value of an expression for which `expressions.is_chain` holds, or a Raised."""
        try:
            return self._value(tree)
        except _Broken as broken:
            return broken.raised

    def _value(self, tree: ast.expr | None) -> Any:
        outcome = None if tree is None else self._outcome(tree)
        if type(outcome) is Raised:
            raise _Broken(outcome)
        return outcome

    def _outcome(self, tree: ast.expr) -> Any:
        if isinstance(tree, ast.Attribute):
            owner = self._value(tree.value)
            return self._get_attribute(owner, expressions.mangled(owner, tree.attr))
        if isinstance(tree, ast.Subscript):
            return self._apply(tree, operator.getitem, self._value(tree.value), self._value(tree.slice))
        if isinstance(tree, ast.Slice):
            return slice(*map(self._value, (tree.lower, tree.upper, tree.step)))
        if isinstance(tree, ast.Tuple):
            return tuple(map(self._value, tree.elts))
        value = expressions.constant(self._frame, tree)
        if value is not static.ABSENT:
            return value
        if isinstance(tree, ast.UnaryOp):
            return self._apply(tree, operator.neg, self._value(tree.operand))
        return Raised(NameError(f"name {ast.unparse(tree)!r} is not defined"), None, inert=True)

    def _apply(self, tree: ast.expr, function: Callable[..., Any], owner: object, *operands: object) -> Any:
        call = partial(function, owner, *operands)
        run = partial(self._gateway.run, owner, f"__{function.__name__}__", Purpose.VALUE, call)
        return self._gateway.once(owner, (id(self._frame), ast.unparse(tree)), run)
