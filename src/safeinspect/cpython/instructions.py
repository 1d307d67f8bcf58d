"""The few instructions that simple reprs and getters are made of, in one form for every version of Python.

A call is always the callable and then its arguments: the NULL or `self` that some versions put beside it is left out.
"""

from __future__ import annotations

import dis
import functools
import types
from typing import Any, Literal, NamedTuple

from safeinspect.cpython import bytecode

_LONGEST = 2000  # bytes
_REMEMBERED = 4096


# These are strings and not an enum, whose members take as long to fetch as most instructions take to follow.
Op = Literal[
    "constant",
    "load",
    "store",
    "global",
    "store global",
    "free",  # a variable of an enclosing function
    "attribute",
    "store attribute",
    "store item",
    "operator",  # a binary one, by its symbol; `+=` is given as `+`, which is the same for a number or a string
    "truth",
    "call",
    "convert",
    "format",  # its argument says whether there is a specification
    "join",
    "tuple",
    "copy",
    "swap",
    "pop",
    "jump if",  # on a value that it pops; its argument is the truth that jumps, and the offset
    "return",
    "raise",
    "other",
]
Instruction = tuple[Op, Any]


class Listing(NamedTuple):
    instructions: list[Instruction]
    index_at: dict[int, int]  # by the offset of an instruction
    lines: list[int]  # of each instruction
    loops: bool
    has_handlers: bool

    def index_of(self, offset: int) -> int:
        """For a frame's `f_lasti`, which during a call may lie in the caches that follow the instruction."""
        return self.index_at[max(start for start in self.index_at if start <= offset)]


_JUMPS = {*dis.hasjrel, *dis.hasjabs}
_SKIPPED = {
    *("RESUME", "NOP", "NOT_TAKEN", "EXTENDED_ARG", "PUSH_NULL", "PRECALL"),
    *("COPY_FREE_VARS", "SETUP_FINALLY", "POP_BLOCK"),
}
_WITH_THEIR_ARGUMENT: dict[str, Op] = {
    **dict.fromkeys(("LOAD_CONST", "LOAD_SMALL_INT"), "constant"),
    **dict.fromkeys(("LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_FAST_BORROW"), "load"),
    **dict.fromkeys(("LOAD_ATTR", "LOAD_METHOD"), "attribute"),
    **dict.fromkeys(("CALL", "CALL_FUNCTION", "CALL_METHOD"), "call"),
    "STORE_FAST": "store",
    "STORE_ATTR": "store attribute",
    "LOAD_GLOBAL": "global",
    "STORE_GLOBAL": "store global",
    "LOAD_DEREF": "free",
    "COMPARE_OP": "operator",
    "BUILD_STRING": "join",
    "BUILD_TUPLE": "tuple",
    "COPY": "copy",
    "SWAP": "swap",
}
_PAIRS: dict[str, tuple[Op, Op]] = {
    **dict.fromkeys(("LOAD_FAST_LOAD_FAST", "LOAD_FAST_BORROW_LOAD_FAST_BORROW"), ("load", "load")),
    "STORE_FAST_LOAD_FAST": ("store", "load"),
}
_OLD_OPERATORS = {"ADD": "+", "SUBTRACT": "-", "MULTIPLY": "*", "TRUE_DIVIDE": "/", "FLOOR_DIVIDE": "//", "MODULO": "%"}
_FIXED: dict[str, list[Instruction]] = {
    **{f"BINARY_{name}": [("operator", symbol)] for name, symbol in {**_OLD_OPERATORS, "SUBSCR": "[]"}.items()},
    **{f"INPLACE_{name}": [("operator", symbol)] for name, symbol in _OLD_OPERATORS.items()},
    "DUP_TOP": [("copy", 1)],
    "DUP_TOP_TWO": [("copy", 2), ("copy", 2)],
    "ROT_TWO": [("swap", 2)],
    "ROT_THREE": [("swap", 3), ("swap", 2)],
    "STORE_SUBSCR": [("store item", None)],
    "TO_BOOL": [("truth", True)],
    "UNARY_NOT": [("truth", False)],
    "FORMAT_SIMPLE": [("format", False)],
    "FORMAT_WITH_SPEC": [("format", True)],
    "POP_TOP": [("pop", None)],
    "RETURN_VALUE": [("return", None)],
}
_CONVERSIONS = (None, str, repr, ascii)
_COMMON_CONSTANTS = {repr(each): each for each in (None, True, False, "", -1)}


@functools.lru_cache(maxsize=_REMEMBERED)
def listing_of(code: types.CodeType) -> Listing | None:
    """None for code that is long, or that is not called in the plain way."""
    if not bytecode.BYTECODE or not bytecode.takes_only_positions(code) or len(code.co_code) > _LONGEST:
        return None
    steps = list(dis.get_instructions(code))
    loops = any(step.opcode in _JUMPS and step.argval <= step.offset for step in steps)
    listing = Listing([], {}, [], loops, bytecode.Facts(code).has_handlers)
    line, line_starts = code.co_firstlineno, dict(dis.findlinestarts(code))
    for instruction in steps:
        line, translated = line_starts.get(instruction.offset) or line, _translate(instruction)
        listing.index_at[instruction.offset] = len(listing.instructions)
        listing.instructions.extend(translated)
        listing.lines.extend([line] * len(translated))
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
        return [("constant", _COMMON_CONSTANTS[instruction.argrepr])]
    if name == "RETURN_CONST":
        return [("constant", value), ("return", None)]
    if name == "RAISE_VARARGS" and number == 1:
        return [("raise", None)]
    if name == "LOAD_SUPER_ATTR":
        # The class and the instance are on the stack even if the source has passed no arguments.
        call: list[Instruction] = [("call", 2)] if number & 2 else [("pop", None), ("pop", None), ("call", 0)]
        return [*call, ("attribute", value)]
    if name == "BINARY_OP":
        return [("operator", instruction.argrepr.rstrip("="))]
    if name in ("IS_OP", "CONTAINS_OP"):
        return [("operator", "is" if name == "IS_OP" else "in"), ("truth", not number)]
    if name == "CONVERT_VALUE":
        return [("convert", (_CONVERSIONS[number], 1))]
    if name == "FORMAT_VALUE":
        conversion, has_specification = _CONVERSIONS[number & 3], bool(number & 4)
        steps: list[Instruction] = [("convert", (conversion, 1 + has_specification)), ("format", has_specification)]
        return steps if conversion else steps[1:]
    return _translate_jump(name.replace("_FORWARD_", "_"), value)


def _translate_jump(name: str, offset: int) -> list[Instruction]:
    if name == "JUMP_FORWARD":
        return [("constant", True), ("jump if", (True, offset))]
    if name in ("POP_JUMP_IF_TRUE", "POP_JUMP_IF_FALSE"):
        return [("jump if", ("TRUE" in name, offset))]
    if name in ("POP_JUMP_IF_NONE", "POP_JUMP_IF_NOT_NONE"):
        return [("constant", None), ("operator", "is"), ("jump if", ("NOT" not in name, offset))]
    if name in ("JUMP_IF_TRUE_OR_POP", "JUMP_IF_FALSE_OR_POP"):
        return [("copy", 1), ("jump if", ("TRUE" in name, offset)), ("pop", None)]
    return [("other", name)]
