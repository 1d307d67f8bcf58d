"""The few instructions that simple reprs and getters are made of, in one form for every version of Python.

A call is always the callable and then its arguments: the NULL or `self` that some versions put beside it is left out.
"""

from __future__ import annotations

import dis
import enum
import functools
import types
from typing import Any, NamedTuple

from safeinspect.cpython import bytecode

_LONGEST = 2000  # bytes
_REMEMBERED = 4096


class Op(enum.Enum):
    CONSTANT = enum.auto()
    LOAD = enum.auto()
    STORE = enum.auto()
    GLOBAL = enum.auto()
    ATTRIBUTE = enum.auto()
    OPERATOR = enum.auto()  # a binary one, by its symbol
    TRUTH = enum.auto()
    CALL = enum.auto()
    CONVERT = enum.auto()
    FORMAT = enum.auto()  # its argument says whether there is a specification
    JOIN = enum.auto()
    TUPLE = enum.auto()
    COPY = enum.auto()
    POP = enum.auto()
    JUMP_IF = enum.auto()  # on a value that it pops; its argument is the truth that jumps, and the offset
    RETURN = enum.auto()
    OTHER = enum.auto()


Instruction = tuple[Op, Any]


class Listing(NamedTuple):
    instructions: list[Instruction]
    index_at: dict[int, int]  # by the offset of an instruction


_SKIPPED = {"RESUME", "NOP", "NOT_TAKEN", "EXTENDED_ARG", "PUSH_NULL", "PRECALL", "SETUP_FINALLY", "POP_BLOCK"}
_WITH_THEIR_ARGUMENT = {
    **dict.fromkeys(("LOAD_CONST", "LOAD_SMALL_INT"), Op.CONSTANT),
    **dict.fromkeys(("LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_FAST_BORROW"), Op.LOAD),
    **dict.fromkeys(("LOAD_ATTR", "LOAD_METHOD"), Op.ATTRIBUTE),
    **dict.fromkeys(("CALL", "CALL_FUNCTION", "CALL_METHOD"), Op.CALL),
    "STORE_FAST": Op.STORE,
    "LOAD_GLOBAL": Op.GLOBAL,
    "COMPARE_OP": Op.OPERATOR,
    "BUILD_STRING": Op.JOIN,
    "BUILD_TUPLE": Op.TUPLE,
    "COPY": Op.COPY,
}
_PAIRS = {
    **dict.fromkeys(("LOAD_FAST_LOAD_FAST", "LOAD_FAST_BORROW_LOAD_FAST_BORROW"), (Op.LOAD, Op.LOAD)),
    "STORE_FAST_LOAD_FAST": (Op.STORE, Op.LOAD),
}
_OLD_OPERATORS = {"ADD": "+", "SUBTRACT": "-", "MULTIPLY": "*", "TRUE_DIVIDE": "/", "FLOOR_DIVIDE": "//", "MODULO": "%"}
_FIXED: dict[str, list[Instruction]] = {
    **{f"BINARY_{name}": [(Op.OPERATOR, symbol)] for name, symbol in {**_OLD_OPERATORS, "SUBSCR": "[]"}.items()},
    "TO_BOOL": [(Op.TRUTH, True)],
    "UNARY_NOT": [(Op.TRUTH, False)],
    "FORMAT_SIMPLE": [(Op.FORMAT, False)],
    "FORMAT_WITH_SPEC": [(Op.FORMAT, True)],
    "POP_TOP": [(Op.POP, None)],
    "RETURN_VALUE": [(Op.RETURN, None)],
}
_CONVERSIONS = (None, str, repr, ascii)
_COMMON_CONSTANTS = {repr(each): each for each in (None, True, False, "", -1)}


@functools.lru_cache(maxsize=_REMEMBERED)
def listing_of(code: types.CodeType) -> Listing | None:
    """None for code that is long, or that is not called in the plain way."""
    if not bytecode.BYTECODE or not bytecode.takes_only_positions(code) or len(code.co_code) > _LONGEST:
        return None
    listing = Listing([], {})
    for instruction in dis.get_instructions(code):
        listing.index_at[instruction.offset] = len(listing.instructions)
        listing.instructions.extend(_translate(instruction))
    return listing


def _translate(instruction: dis.Instruction) -> list[Instruction]:
    name, number, value = instruction.opname, instruction.arg or 0, instruction.argval
    if name in _SKIPPED:
        return []
    if name in _FIXED:
        return _FIXED[name]
    if name in _WITH_THEIR_ARGUMENT:
        return [(_WITH_THEIR_ARGUMENT[name], value)]
    if name in _PAIRS:
        return list(zip(_PAIRS[name], value))
    if name == "LOAD_COMMON_CONSTANT" and instruction.argrepr in _COMMON_CONSTANTS:
        return [(Op.CONSTANT, _COMMON_CONSTANTS[instruction.argrepr])]
    if name == "RETURN_CONST":
        return [(Op.CONSTANT, value), (Op.RETURN, None)]
    if name == "BINARY_OP":
        return [(Op.OPERATOR, instruction.argrepr)]
    if name == "IS_OP":
        return [(Op.OPERATOR, "is"), (Op.TRUTH, not number)]
    if name == "CONVERT_VALUE":
        return [(Op.CONVERT, (_CONVERSIONS[number], 1))]
    if name == "FORMAT_VALUE":
        conversion, has_specification = _CONVERSIONS[number & 3], bool(number & 4)
        return [(Op.CONVERT, (conversion, 1 + has_specification))] * bool(conversion) + [(Op.FORMAT, has_specification)]
    return _translate_jump(name.replace("_FORWARD_", "_"), value)


def _translate_jump(name: str, offset: int) -> list[Instruction]:
    if name == "JUMP_FORWARD":
        return [(Op.CONSTANT, True), (Op.JUMP_IF, (True, offset))]
    if name in ("POP_JUMP_IF_TRUE", "POP_JUMP_IF_FALSE"):
        return [(Op.JUMP_IF, ("TRUE" in name, offset))]
    if name in ("POP_JUMP_IF_NONE", "POP_JUMP_IF_NOT_NONE"):
        return [(Op.CONSTANT, None), (Op.OPERATOR, "is"), (Op.JUMP_IF, ("NOT" not in name, offset))]
    if name in ("JUMP_IF_TRUE_OR_POP", "JUMP_IF_FALSE_OR_POP"):
        return [(Op.COPY, 1), (Op.JUMP_IF, ("TRUE" in name, offset)), (Op.POP, None)]
    return [(Op.OTHER, name)]
