"""Putting each instruction that matters to the judge, as the call that it amounts to.

This is the one place that turns the kinds of `cpython.plans` into questions for `calls`. Operands of the commonest
built-in types are passed over here, since their operators run no code and change nothing.
"""

from __future__ import annotations

import types
from typing import Any

from safeinspect import static
from safeinspect.base.dispatch import assert_never
from safeinspect.cpython.plans import KEYWORDS_ON_STACK, Kind, Point
from safeinspect.guard.transaction import places, writes
from safeinspect.guard.transaction.calls import COLLECTIONS, Judge
from safeinspect.guard.transaction.journal import Journal

_NUMBERS_AND_TEXT = static.SCALARS | static.ids_of(complex, tuple)
_INDEXED = _NUMBERS_AND_TEXT | static.ids_of(list, dict, range)

Invocation = tuple[Any, list[Any], dict[str, Any]]


def call_at(point: Point, operands: list[Any]) -> Invocation | None:
    """The function, arguments and keywords of an instruction that calls one."""
    if point.kind is Kind.CALL:
        operands, names = (
            (operands[:-1], operands[-1]) if point.detail is KEYWORDS_ON_STACK else (operands, point.detail)
        )
        last = len(operands) - len(names)
        return operands[0], operands[1:last], dict(zip(names, operands[last:])) if names else {}
    if point.kind is Kind.CALL_UNPACKED:
        function, arguments, *mappings = operands
        keywords = {name: value for each in mappings if type(each) is dict for name, value in each.items()}
        # What another iterable gives is not known yet, and a rule that needs it is then in doubt.
        return function, list(arguments) if id(type(arguments)) in COLLECTIONS else [], keywords
    if point.kind is Kind.ENTER:
        return static.find_in_class(type(operands[0]), "__enter__")[1], operands, {}
    return None


def examine(judge: Judge, frame: types.FrameType, point: Point, operands: list[Any], call: Invocation | None) -> None:
    """`call` is what `call_at` gives."""
    kind = point.kind
    judge.meet(operands)
    if kind is Kind.CALL or kind is Kind.CALL_UNPACKED:
        if kind is Kind.CALL_UNPACKED and id(type(operands[1])) not in COLLECTIONS:
            judge.iterate(operands[1])
            judge.hands_over_items = True
        if call is not None:
            judge.call(*call)
    elif kind is Kind.ENTER:
        judge.special_method("__enter__", operands)
    elif kind is Kind.GET_ATTRIBUTE:
        judge.read(operands[0], point.detail)
    elif kind is Kind.SET_ATTRIBUTE:
        judge.store(operands[0], point.detail, point.deletes)
    elif kind is Kind.GET_ITEM:
        if id(type(operands[0])) not in _INDEXED:
            judge.special_method("__getitem__", operands)
    elif kind is Kind.SPECIAL_METHOD:
        if id(type(operands[0])) not in _NUMBERS_AND_TEXT:
            judge.special_method(point.detail, operands)
        if point.detail != "__delitem__":  # With no in-place method, the plain operator stands in.
            judge.operator((point.detail.replace("__i", "__"), point.detail.replace("__i", "__r")), operands)
    elif kind is Kind.OPERATOR:
        judge.operator(point.detail, operands)
    elif kind is Kind.ITERATE:
        judge.iterate(operands[0])
    elif kind is Kind.SEARCH:
        if static.find_in_class(type(operands[1]), "__contains__")[0] is None:
            judge.iterate(operands[1])
        else:
            judge.operator(("__contains__",), operands[1:])
    elif kind is Kind.FORMAT:
        judge.read(operands[0], "__format__")
    elif kind is Kind.SET_ITEM:
        value, container, *bounds = operands
        key = slice(*bounds) if len(bounds) > 1 else bounds[0]
        judge.special_method("__setitem__", [container, key])
        if type(key) is slice:
            judge.consume(value)
    elif kind is Kind.SET_CELL:
        if not judge.is_own(operands[0]):
            judge.write(writes.before_reference, places.cell, operands[0])
    elif kind is Kind.SET_GLOBAL:
        if not judge.is_own(frame.f_globals):
            judge.write(writes.before_variable, frame.f_globals, point.detail, point.deletes)
    elif kind is Kind.SET_NAME:
        # In a class body or under `exec`, where `f_locals` is the real namespace.
        judge.special_method("__delitem__" if point.deletes else "__setitem__", [frame.f_locals, point.detail])
    elif kind is Kind.RAISE:
        if static.is_a(operands[0], BaseException) and not judge.is_own(operands[0]):
            judge.write(Journal.place, places.RaisedAgain, operands[0])
    elif kind is Kind.MAKE or kind is Kind.NOTHING:
        return
    else:
        assert_never(kind)
