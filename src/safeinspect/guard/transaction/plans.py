"""Which of a function's instructions can change something or run native code, and where their operands are.

The interpreter does not tell a hook how deep the value stack is. But the depth before an instruction is the same on
every path that leads to it, so it is worked out here from the bytecode, as the compiler does.
"""

from __future__ import annotations

import dis
import enum
import functools
import sys
import types
from typing import Any, NamedTuple

_VERSION = sys.version_info[:2]
KNOWN_BYTECODE = (3, 9) <= _VERSION <= (3, 15)
_REMEMBERED = 8192


class Kind(enum.Enum):
    CALL = enum.auto()
    CALL_UNPACKED = enum.auto()
    GET_ATTRIBUTE = enum.auto()
    SET_ATTRIBUTE = enum.auto()
    GET_ITEM = enum.auto()
    SPECIAL_METHOD = enum.auto()  # of the first operand
    SET_ITEM = enum.auto()
    SET_GLOBAL = enum.auto()
    SET_NAME = enum.auto()
    SET_CELL = enum.auto()
    ITERATE = enum.auto()
    FORMAT = enum.auto()
    ENTER = enum.auto()
    RAISE = enum.auto()
    MAKE = enum.auto()  # it only makes a dictionary
    NOTHING = enum.auto()  # it only follows one of the others


class Point(NamedTuple):
    """An instruction. Its result, if it has one, takes the place of its first operand."""

    kind: Kind
    slot: int = 0  # of the first operand, counted from the frame's first variable
    operands: int = 0
    detail: Any = None  # the name of the attribute, variable or method; for a call, the names of its keywords
    deletes: bool = False
    next_offset: int = -1  # where its result can be read; -1 if that is of no interest


_IN_PLACE = ("add", "and", "floordiv", "lshift", "matmul", "mul", "mod", "or", "pow", "rshift", "sub", "truediv", "xor")
_OLD_IN_PLACE = (
    *("ADD", "AND", "FLOOR_DIVIDE", "LSHIFT", "MATRIX_MULTIPLY", "MULTIPLY", "MODULO", "OR", "POWER", "RSHIFT"),
    *("SUBTRACT", "TRUE_DIVIDE", "XOR"),
)
_FIRST_IN_PLACE, _SUBSCRIPT = 13, 26  # as arguments of BINARY_OP
# By name: the kind, how many operands it has at the top of the stack, and a detail that is always the same.
_SIMPLE: dict[str, tuple[Kind, int, Any]] = {
    **dict.fromkeys(("LOAD_ATTR", "LOAD_METHOD"), (Kind.GET_ATTRIBUTE, 1, None)),
    **dict.fromkeys(("STORE_ATTR", "DELETE_ATTR"), (Kind.SET_ATTRIBUTE, 1, None)),
    **dict.fromkeys(("STORE_GLOBAL", "DELETE_GLOBAL"), (Kind.SET_GLOBAL, 0, None)),
    **dict.fromkeys(("STORE_NAME", "DELETE_NAME"), (Kind.SET_NAME, 0, None)),
    **dict.fromkeys(("SETUP_WITH", "BEFORE_WITH"), (Kind.ENTER, 1, None)),
    **dict.fromkeys(("FORMAT_SIMPLE", "CONVERT_VALUE"), (Kind.FORMAT, 1, None)),
    **dict.fromkeys(
        (
            *("GET_ITER", "GET_YIELD_FROM_ITER", "GET_AWAITABLE", "GET_AITER", "CONTAINS_OP"),
            *("UNPACK_SEQUENCE", "UNPACK_EX", "LIST_EXTEND", "SET_UPDATE"),
        ),
        (Kind.ITERATE, 1, None),
    ),
    **{f"INPLACE_{old}": (Kind.SPECIAL_METHOD, 2, f"__i{new}__") for old, new in zip(_OLD_IN_PLACE, _IN_PLACE)},
    "BINARY_SUBSCR": (Kind.GET_ITEM, 2, None),
    "STORE_SUBSCR": (Kind.SET_ITEM, 3, None),
    "DELETE_SUBSCR": (Kind.SPECIAL_METHOD, 2, "__delitem__"),
    "STORE_SLICE": (Kind.SET_ITEM, 4, None),
    "FORMAT_WITH_SPEC": (Kind.FORMAT, 2, None),
}
_CALLS = ("CALL", "CALL_KW", "CALL_FUNCTION", "CALL_FUNCTION_KW", "CALL_METHOD")
KEYWORDS_ON_STACK = object()
# How far down the stack a `with` block's exit function lies when the block raises, and the slots that it takes.
_EXIT = (7, 1) if _VERSION < (3, 11) else (4, 1) if _VERSION < (3, 14) else (5, 2)
# What these start is ended at the next point, whichever that is.
_READS = (Kind.GET_ATTRIBUTE, Kind.GET_ITEM, Kind.ITERATE, Kind.FORMAT)
_ENDS = frozenset({"RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE"})
_ALWAYS_JUMP = frozenset({"JUMP_ABSOLUTE", "JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"})
_JUMPS = frozenset({*dis.hasjrel, *dis.hasjabs})


def iterates_unseen(function: types.FunctionType) -> bool:
    """From 3.15 a generator expression asks its argument for an iterator before any hook is told of its frame."""
    return _VERSION >= (3, 15) and function.__code__.co_name == "<genexpr>"


@functools.lru_cache(maxsize=_REMEMBERED)
def plan_of(code: types.CodeType) -> dict[int, Point]:
    """The points by offset. Raises ValueError for bytecode that does not add up."""
    # A hook hears of an instruction that has prefixes at the offset of the first.
    offsets, steps = [], []
    prefixed = False
    for step in dis.get_instructions(code):
        if not prefixed:
            offsets.append(step.offset)
        prefixed = step.opname == "EXTENDED_ARG"
        if not prefixed:
            steps.append(step)
    variables = _count_variables(code)
    points: dict[int, Point] = {}
    for index, depth in sorted(_depths(code, offsets, steps).items()):
        point = _point(code, steps, index, variables + depth)
        if point is None:
            continue
        following = offsets[index + 1] if index + 1 < len(steps) else -1
        before = steps[index - 1].opname
        if before == "PRECALL" or (_VERSION < (3, 11) and before == "DICT_MERGE" and point.kind is Kind.CALL_UNPACKED):
            # The call may be made by PRECALL itself. And on Windows no hook is called after DICT_MERGE.
            index -= 1
            point = point._replace(operands=point.operands + (before == "DICT_MERGE"))
        makes = (
            point.kind in (Kind.CALL, Kind.CALL_UNPACKED, Kind.MAKE, Kind.ENTER) or steps[index].opname == "GET_ITER"
        )
        is_exit = steps[index].opname == "WITH_EXCEPT_START"
        points[offsets[index]] = point._replace(next_offset=following) if makes and not is_exit else point
        if makes or point.kind not in _READS:
            points.setdefault(following, Point(Kind.NOTHING))
    return points


def _point(code: types.CodeType, steps: list[dis.Instruction], index: int, top: int) -> Point | None:
    step = steps[index]
    name, argument = step.opname, step.arg or 0
    if name in _SIMPLE:
        kind, operands, detail = _SIMPLE[name]
        return Point(kind, top - operands, operands, detail or step.argval, name.startswith("DELETE"))
    if name in _CALLS or name == "CALL_FUNCTION_EX":
        operands = 1 - _effect(step)
        keywords: object = KEYWORDS_ON_STACK if name.endswith("_KW") else ()
        for earlier in steps[max(index - 2, 0) : index][-1 - (_VERSION == (3, 11)) :]:
            keywords = code.co_consts[earlier.arg or 0] if earlier.opname == "KW_NAMES" else keywords
        return Point(Kind.CALL if name in _CALLS else Kind.CALL_UNPACKED, top - operands, operands, keywords)
    if name == "WITH_EXCEPT_START":
        return Point(Kind.CALL, top - _EXIT[0], _EXIT[1], ())
    if name == "BINARY_OP" and argument == _SUBSCRIPT:
        return Point(Kind.GET_ITEM, top - 2, 2)
    if name == "BINARY_OP" and argument >= _FIRST_IN_PLACE:
        return Point(Kind.SPECIAL_METHOD, top - 2, 2, f"__i{_IN_PLACE[argument - _FIRST_IN_PLACE]}__")
    if name in ("STORE_DEREF", "DELETE_DEREF") and step.argval in code.co_freevars:
        return Point(Kind.SET_CELL, argument + (code.co_nlocals if _VERSION < (3, 11) else 0), 1)
    if name == "FORMAT_VALUE":
        return Point(Kind.FORMAT, top - 1 + _effect(step), 1)
    if name in ("BUILD_MAP", "BUILD_CONST_KEY_MAP"):
        return Point(Kind.MAKE, top - 1 + _effect(step))
    return Point(Kind.RAISE, top - argument, 1) if name == "RAISE_VARARGS" and argument else None


def _depths(code: types.CodeType, offsets: list[int], steps: list[dis.Instruction]) -> dict[int, int]:
    """The depth of the stack before each instruction that can be reached, by its index."""
    index_at = {offset: index for index, offset in enumerate(offsets)}
    handlers = getattr(dis.Bytecode(code), "exception_entries", ())
    pending = [(0, int(steps[0].opname == "GEN_START"))]
    pending += [(index_at[each.target], each.depth + 1 + each.lasti) for each in handlers]
    depths: dict[int, int] = {}
    while pending:
        index, depth = pending.pop()
        if index in depths:
            if depths[index] != depth:
                raise ValueError("two paths disagree on the depth of the stack")
            continue
        if not 0 <= depth <= code.co_stacksize:
            raise ValueError("the depth of the stack is out of bounds")
        depths[index], step = depth, steps[index]
        if step.opcode in _JUMPS:
            pending.append((index_at[step.argval], depth + _effect(step, jump=True)))
        if step.opname not in _ENDS and step.opname not in _ALWAYS_JUMP:
            pending.append((index + 1, depth + _effect(step)))
    return depths


def _effect(step: dis.Instruction, *, jump: bool = False) -> int:
    if step.opname == "RETURN_GENERATOR":
        return 1  # what the generator is first resumed with
    if _VERSION == (3, 11) and step.opname in ("PRECALL", "CALL"):
        # `dis` puts the arguments down to PRECALL, but they stay until CALL.
        return 0 if step.opname == "PRECALL" else -1 - (step.arg or 0)
    return dis.stack_effect(step.opcode, step.arg, jump=jump)


def _count_variables(code: types.CodeType) -> int:
    # From 3.11 an argument that is a cell has one slot, and before that two.
    shared = len({*code.co_varnames} & {*code.co_cellvars}) if _VERSION >= (3, 11) else 0
    return code.co_nlocals + len(code.co_cellvars) + len(code.co_freevars) - shared
