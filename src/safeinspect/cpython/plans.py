"""Which of a function's instructions can change something or run native code, and where their operands are.

Such an instruction is a `Point`, and a function's points are its `Plan`. A point has a `Kind` that means the same on
every version, so the guard never sees an opcode.

The interpreter does not tell a hook how deep the value stack is. But the depth before an instruction is the same on
every path that leads to it, so it is worked out here from the bytecode, as the compiler does.

A plan also guesses which loops are open, meaning that they have no end in sight. The guess only chooses between two
safe things for a long loop. An open one keeps its hooks, so that it can be stopped. Any other is committed, and runs at
full speed. So a wrong guess costs a placeholder for a slow getter, or a hang that the stock debugger would have too.
"""

from __future__ import annotations

import dis
import enum
import types
from typing import Any, NamedTuple

from safeinspect.cpython import bytecode, versions
from safeinspect.cpython.bytecode import JUMPS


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
    OPERATOR = enum.auto()  # it changes no operand by design, and its detail is the special methods that it may call
    ITERATE = enum.auto()
    SEARCH = enum.auto()
    FORMAT = enum.auto()
    ENTER = enum.auto()
    RAISE = enum.auto()
    MAKE = enum.auto()  # it only makes a dictionary
    NOTHING = enum.auto()  # it only follows one of the others


class Point:
    """An instruction. Its result, if it has one, takes the place of its first operand."""

    __slots__ = ("acts", "deletes", "detail", "is_in_open_generator", "kind", "line", "next_offset", "operands", "slot")

    def __init__(self, kind: Kind, slot: int = 0, operands: int = 0, detail: Any = None, deletes: bool = False) -> None:
        self.kind = kind
        self.slot = slot  # of the first operand, counted from the frame's first variable
        self.operands = operands
        self.detail = detail  # the name of the attribute, variable or method; for a call, the names of its keywords
        self.deletes = deletes
        self.next_offset = -1  # where its result can be read; -1 if that is of no interest
        self.line: int | None = None  # in a function that loops
        self.is_in_open_generator = False  # in a generator's open loop, which no stack shows between two items
        self.acts = False  # it has been seen to do more than read, in any look so far


_IN_PLACE = ("add", "and", "floordiv", "lshift", "matmul", "mul", "mod", "or", "pow", "rshift", "sub", "truediv", "xor")
_OLD_IN_PLACE = (
    *("ADD", "AND", "FLOOR_DIVIDE", "LSHIFT", "MATRIX_MULTIPLY", "MULTIPLY", "MODULO", "OR", "POWER", "RSHIFT"),
    *("SUBTRACT", "TRUE_DIVIDE", "XOR"),
)
_COMPARING = tuple(f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge"))
_TESTING = (Kind.OPERATOR, 1, ("__bool__", "__len__"))
_TESTS = (
    ["TO_BOOL"] if versions.HAS_TO_BOOL else [name for name in dis.opmap if "_IF_TRUE" in name or "_IF_FALSE" in name]
)
_GIVING_A_TRUTH = ("COMPARE_OP", "IS_OP", "CONTAINS_OP", "CHECK_EXC_MATCH", "WITH_EXCEPT_START")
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
            *("GET_ITER", "GET_YIELD_FROM_ITER", "GET_AWAITABLE", "GET_AITER"),
            *("UNPACK_SEQUENCE", "UNPACK_EX", "LIST_EXTEND", "SET_UPDATE"),
        ),
        (Kind.ITERATE, 1, None),
    ),
    **{f"INPLACE_{old}": (Kind.SPECIAL_METHOD, 2, f"__i{new}__") for old, new in zip(_OLD_IN_PLACE, _IN_PLACE)},
    **{
        f"BINARY_{old}": (Kind.OPERATOR, 2, (f"__{new}__", f"__r{new}__")) for old, new in zip(_OLD_IN_PLACE, _IN_PLACE)
    },
    **dict.fromkeys(_TESTS if versions.HAS_TO_BOOL else (*_TESTS, "UNARY_NOT"), _TESTING),
    "COMPARE_OP": (Kind.OPERATOR, 2, _COMPARING),
    "UNARY_NEGATIVE": (Kind.OPERATOR, 1, ("__neg__",)),
    "UNARY_POSITIVE": (Kind.OPERATOR, 1, ("__pos__",)),
    "UNARY_INVERT": (Kind.OPERATOR, 1, ("__invert__",)),
    "CONTAINS_OP": (Kind.SEARCH, 2, None),
    "BINARY_SLICE": (Kind.GET_ITEM, 3, None),
    "BINARY_SUBSCR": (Kind.GET_ITEM, 2, None),
    "STORE_SUBSCR": (Kind.SET_ITEM, 3, None),
    "DELETE_SUBSCR": (Kind.SPECIAL_METHOD, 2, "__delitem__"),
    "STORE_SLICE": (Kind.SET_ITEM, 4, None),
    "FORMAT_WITH_SPEC": (Kind.FORMAT, 2, None),
}
_CALLS = ("CALL", "CALL_KW", "CALL_FUNCTION", "CALL_FUNCTION_KW", "CALL_METHOD")
KEYWORDS_ON_STACK = object()
# What these start is ended at the next point, whichever that is.
_READS = (Kind.GET_ATTRIBUTE, Kind.GET_ITEM, Kind.OPERATOR, Kind.ITERATE, Kind.SEARCH, Kind.FORMAT)
_ENDS = frozenset({"RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE"})
_ALWAYS_JUMP = frozenset({"JUMP_ABSOLUTE", "JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"})
_DRAINING = ("pop", "popleft", "popitem", "heappop")
_LONGEST_TEST = 6  # instructions


def iterates_unseen(function: types.FunctionType) -> bool:
    """Whether calling it asks its argument for an iterator before any hook is told of its frame."""
    return versions.GENERATOR_EXPRESSIONS_ITERATE_EARLY and function.__code__.co_name == "<genexpr>"


class Plan(NamedTuple):
    points: dict[int, Point]  # by offset
    open_loops: list[range]  # the offsets of each


def plan_of(code: types.CodeType) -> Plan:
    """Raises ValueError for bytecode that does not add up."""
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
        is_hidden = versions.SKIPS_HOOK_AFTER_DICT_MERGE and before == "DICT_MERGE" and point.kind is Kind.CALL_UNPACKED
        if before == "PRECALL" or is_hidden:
            # A hook before the call itself could come too late or not at all, so the point moves one instruction up.
            index -= 1
            point.operands += before == "DICT_MERGE"
        makes = (
            point.kind in (Kind.CALL, Kind.CALL_UNPACKED, Kind.MAKE, Kind.ENTER) or steps[index].opname == "GET_ITER"
        )
        is_exit = steps[index].opname == "WITH_EXCEPT_START"
        points[offsets[index]], point.next_offset = point, following if makes and not is_exit else -1
        if makes or point.kind not in _READS:
            points.setdefault(following, Point(Kind.NOTHING))
    open_by_loop = _loops_in(dict(zip(offsets, steps)))
    open_loops = [loop for loop, is_open in open_by_loop.items() if is_open]
    if open_by_loop:
        starts, line = dict(dis.findlinestarts(code)), None
        for offset in range(0, offsets[-1] + 1, 2):
            line = starts.get(offset, line)
            if point := points.get(offset):
                point.line = line
                point.is_in_open_generator = bytecode.is_resumable(code) and any(offset in loop for loop in open_loops)
    return Plan(points, open_loops)


def _point(code: types.CodeType, steps: list[dis.Instruction], index: int, top: int) -> Point | None:
    step = steps[index]
    name, argument = step.opname, step.arg or 0
    if name in _TESTS and steps[index - 1].opname in _GIVING_A_TRUTH and not step.is_jump_target:
        return None
    if name == "CALL_INTRINSIC_1" and step.argrepr == "INTRINSIC_UNARY_POSITIVE":
        name = "UNARY_POSITIVE"
    if name in _SIMPLE:
        kind, operands, detail = _SIMPLE[name]
        return Point(kind, top - operands, operands, detail or step.argval, name.startswith("DELETE"))
    if name in _CALLS or name == "CALL_FUNCTION_EX":
        operands = 1 - _effect(step)
        keywords: object = KEYWORDS_ON_STACK if name.endswith("_KW") else ()
        for earlier in steps[max(index - 2, 0) : index][-1 - versions.HAS_PRECALL :]:
            keywords = code.co_consts[earlier.arg or 0] if earlier.opname == "KW_NAMES" else keywords
        return Point(Kind.CALL if name in _CALLS else Kind.CALL_UNPACKED, top - operands, operands, keywords)
    if name == "WITH_EXCEPT_START":
        return Point(Kind.CALL, top - versions.WITH_EXIT_DEPTH, versions.WITH_EXIT_SLOTS, ())
    if name == "BINARY_OP" and argument == _SUBSCRIPT:
        return Point(Kind.GET_ITEM, top - 2, 2)
    if name == "BINARY_OP" and argument >= _FIRST_IN_PLACE:
        return Point(Kind.SPECIAL_METHOD, top - 2, 2, f"__i{_IN_PLACE[argument - _FIRST_IN_PLACE]}__")
    if name == "BINARY_OP":
        return Point(Kind.OPERATOR, top - 2, 2, (f"__{_IN_PLACE[argument]}__", f"__r{_IN_PLACE[argument]}__"))
    if name in ("STORE_DEREF", "DELETE_DEREF") and step.argval in code.co_freevars:
        return Point(Kind.SET_CELL, argument + (code.co_nlocals if versions.CELLS_HAVE_SLOTS_OF_THEIR_OWN else 0), 1)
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
        if step.opcode in JUMPS:
            pending.append((index_at[step.argval], depth + _effect(step, jump=True)))
        if step.opname not in _ENDS and step.opname not in _ALWAYS_JUMP:
            pending.append((index + 1, depth + _effect(step)))
    return depths


def _effect(step: dis.Instruction, *, jump: bool = False) -> int:
    if step.opname == "RETURN_GENERATOR":
        return 1  # what the generator is first resumed with
    if versions.HAS_PRECALL and step.opname in ("PRECALL", "CALL"):
        # `dis` puts the arguments down to PRECALL, but they stay until CALL.
        return 0 if step.opname == "PRECALL" else -1 - (step.arg or 0)
    return dis.stack_effect(step.opcode, step.arg, jump=jump)


def _count_variables(code: types.CodeType) -> int:
    shared = 0 if versions.CELLS_HAVE_SLOTS_OF_THEIR_OWN else len({*code.co_varnames} & {*code.co_cellvars})
    return code.co_nlocals + len(code.co_cellvars) + len(code.co_freevars) - shared


def _loops_in(steps: dict[int, dis.Instruction]) -> dict[range, bool]:
    """The offsets of each loop, and whether it is open. `steps` are by the offset at which a jump reaches them."""
    ends: dict[int, int] = {}  # by where the loop starts; each `continue` jumps there too
    for offset, step in steps.items():
        # The jump that cannot be interrupted is the one inside an `await` or a `yield from`.
        if step.opcode in JUMPS and step.argval <= offset and step.opname != "JUMP_BACKWARD_NO_INTERRUPT":
            ends[step.argval] = offset
    spans = [range(start, end + 1) for start, end in ends.items()]
    return {span: steps[span.start].opname != "FOR_ITER" and _is_open(span, steps) for span in spans}


def _is_open(span: range, steps: dict[int, dis.Instruction]) -> bool:
    """For a `while` loop. Its end is in sight if it has a way out, and counts towards a bound or drains something."""
    body = [step for offset, step in steps.items() if offset in span]
    has_exit = "_IF_" in body[-1].opname or any(
        step.opname.startswith("RETURN") or (step.opcode in JUMPS and step.argval not in span) for step in body
    )
    tests = [index for index, step in enumerate(body) if step.opname == "COMPARE_OP" and step.argval[0] in "<>"]
    compared = [step for index in tests for step in body[max(index - _LONGEST_TEST, 0) : index]]
    counts = not _names(compared, "LOAD_").isdisjoint(_names(body, "STORE_"))
    return not (has_exit and (counts or not _names(body, "LOAD_").isdisjoint(_DRAINING)))


def _names(steps: list[dis.Instruction], prefix: str) -> set[str]:
    """The variables and attributes that these load, or store. From 3.13 one instruction may name two."""
    named = (step.argval for step in steps if prefix in step.opname and "CONST" not in step.opname)
    return {name for each in named for name in (each if type(each) is tuple else (each,)) if type(name) is str}
