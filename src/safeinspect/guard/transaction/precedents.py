"""Remembering which operations were harmless, so that a loop is not judged again at every turn.

Most verdicts depend only on the instruction, the function that it calls, the classes of its operands, and on some of
those operands being the look's own. All of that can be read from the stack's words, without making any object.
"""

from __future__ import annotations

import types
from collections.abc import Hashable
from typing import Any

from safeinspect import static
from safeinspect.guard.transaction import natives, plans
from safeinspect.guard.transaction.ages import Ages
from safeinspect.guard.transaction.plans import Kind, Point
from safeinspect.static.frames import WORDS, object_at

_CALL = Kind.CALL
_FUNCTION = id(types.FunctionType)
_LASTING = natives.UNBOUND_METHODS | static.ids_of(type)
PYTHON_CALL = object()


class Precedents:
    def __init__(self, ages: Ages) -> None:
        self._ages = ages
        # The positions of the operands that have to be the look's own, and all that the key has the address of.
        self._harmless: dict[Hashable, tuple[list[int], object]] = {}

    def covers(self, point: Point, start: int) -> object:
        """Whether the operation with its operands from this word on is known to be harmless, or is a PYTHON_CALL."""
        if point.operands == 1 and point.kind is not _CALL:
            addresses = [WORDS[start] & -4]
            key: Hashable = (id(point), WORDS[(addresses[0] >> 3) + 1])
        else:
            addresses = [word & -4 for word in WORDS[start : start + point.operands] if word > 3]
            classes = [WORDS[(address >> 3) + 1] for address in addresses]
            if point.kind is _CALL:
                if classes[0] == _FUNCTION:
                    return not plans.iterates_unseen(object_at(addresses[0])) and PYTHON_CALL
                classes[0] = addresses[0]
            key = (id(point), *classes)
        found = self._harmless.get(key)
        if found is None:
            return False
        for position in found[0]:  # noqa: SIM110 (this is the hottest code of a look)
            if not self._ages.is_own(object_at(addresses[position])):
                return False
        return True

    def note(self, point: Point, operands: list[Any], own: list[object]) -> None:
        """The operation was harmless, given only its operands' classes and that these values are the look's own."""
        positions = [position for position, operand in enumerate(operands) if any(operand is each for each in own)]
        if (
            not operands
            or point.kind is Kind.CALL_UNPACKED
            or len({id(operands[each]) for each in positions}) < len({*map(id, own)})
        ):
            return
        held: list[object] = list(map(type, operands))
        if point.kind is _CALL:
            function = held[0] = operands[0]
            is_bound = type(function) is types.BuiltinFunctionType and type(function.__self__) is not types.ModuleType
            if is_bound or not (id(type(function)) in _LASTING or type(function) is types.BuiltinFunctionType):
                return
        self._harmless[(id(point), *map(id, held))] = positions, (point, held)
