"""Remembering which operations were harmless, so that a loop is not judged again at every turn.

Most verdicts depend only on the instruction, the function that it calls, the classes of its operands, and on some of
those operands being the look's own. All of that can be read from the stack's words, without making any object.
"""

from __future__ import annotations

import types
from collections.abc import Hashable
from typing import Any

from safeinspect import static
from safeinspect.cpython import plans, versions
from safeinspect.cpython.frames import class_address, class_addresses, first_operand, read_slots
from safeinspect.cpython.plans import Kind, Point
from safeinspect.guard.transaction import natives
from safeinspect.guard.transaction.ages import Ages

_CALL, _MAY_ITERATE_UNSEEN = Kind.CALL, versions.GENERATOR_EXPRESSIONS_ITERATE_EARLY
_LASTING = natives.UNBOUND_METHODS | static.ids_of(type)
PYTHON_CALL = object()


class Precedents:
    """What has been found out about classes. It holds them, so it lasts for one request at most."""

    def __init__(self) -> None:
        # Classes, by address and the name of an attribute, whose instances give it with no native code of note.
        self.plain_reads: dict[tuple[int, str], type] = {}
        self.ordinary_classes: dict[int, type] = {}  # by address, those that have no borrowed special method
        self.memoised_methods: dict[int, tuple[type, dict[int, list[Any]]]] = {}  # see `memos`, by the class's address
        # The positions of the operands that have to be the look's own, and all that the key has the address of.
        self._harmless: dict[Hashable, tuple[list[int], object]] = {}

    def covers(self, point: Point, start: int, ages: Ages) -> object:
        """Whether the operation with its operands from this slot on is known to be harmless, or is a PYTHON_CALL."""
        if point.kind is _CALL:
            function = first_operand(start)
            if type(function) is types.FunctionType:
                return not (_MAY_ITERATE_UNSEEN and plans.iterates_unseen(function)) and PYTHON_CALL
            key: Hashable = (point, id(function), *class_addresses(start, point.operands)[1:])
        elif point.operands == 1:
            key = (point, class_address(start))
        else:
            key = (point, *class_addresses(start, point.operands))
        found = self._harmless.get(key)
        if found is None:
            return False
        for position in found[0]:
            if not ages.is_own(read_slots(start, point.operands)[position] if position else first_operand(start)):
                return False
        return True

    def note(self, point: Point, operands: list[Any], own: list[object]) -> None:
        """The operation was harmless, given only its operands' classes and that these values are the look's own."""
        if not operands or point.kind is Kind.CALL_UNPACKED:
            return
        positions: list[int] = []
        if own:
            addresses = set(map(id, own))
            positions = [position for position, operand in enumerate(operands) if id(operand) in addresses]
            if not addresses.issubset(map(id, operands)):
                return
        held: list[object] = list(map(type, operands))
        if point.kind is _CALL:
            function = held[0] = operands[0]
            is_bound = type(function) is types.BuiltinFunctionType and type(function.__self__) is not types.ModuleType
            if is_bound or not (id(type(function)) in _LASTING or type(function) is types.BuiltinFunctionType):
                return
        self._harmless[(point, *map(id, held))] = positions, held
