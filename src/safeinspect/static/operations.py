"""The built-in operations that a proof can really carry out, and those that it knows to be outside effects.

An operation qualifies only with operands that are small and of the exact built-in types. It then runs none of the
program's code, and takes no time or memory to speak of. Each check raises `Unproven` for anything else.
"""

from __future__ import annotations

import _socket
import operator
import re
from collections import OrderedDict, defaultdict, deque
from collections.abc import Sequence
from typing import Any

from safeinspect import static
from safeinspect.base.causes import Reason

_MOST_ITEMS = 300
_LONGEST_TEXT = 2000
_WIDEST_INT = 256  # bits
_NUMBERS = static.ids_of(bool, int, float)
SCALARS = _NUMBERS | static.ids_of(type(None), str)  # not bytes, which may warn
SIZED = static.CONTAINERS | static.ids_of(str, bytes, bytearray, deque, defaultdict, OrderedDict)
_ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
}
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_MAY_BE_WIDE = re.compile(r"\d{3}|\*|\{[^}]*\{")  # a big width or precision, or one that is an argument
# None of these takes a width, and so none can make a huge string from small ones.
_STRING_METHODS = frozenset(
    {"capitalize", "endswith", "join", "lower", "lstrip", "rstrip", "startswith", "strip", "title", "upper"}
)
_OPEN, _SOCKET = open, _socket.socket  # as they are now, whatever a test patches later
_WRITING_MODES = frozenset(kind + form for kind in ("w", "a", "x", "w+", "a+", "r+") for form in ("", "b", "t"))


class Unproven(Exception):
    pass


def require(condition: object) -> None:
    if not condition:
        raise Unproven


def is_small(value: Any) -> bool:
    cls = type(value)
    if cls is str:
        return len(value) <= _LONGEST_TEXT
    return value.bit_length() <= _WIDEST_INT if cls is int else id(cls) in SCALARS


def check_search(container: Any, key: object) -> None:
    """Looking for a key compares it with others, which must run no code."""
    require(is_small(key) and id(type(container)) in static.CONTAINERS and len(container) <= _MOST_ITEMS)
    require(SCALARS.issuperset(map(id, map(type, container))))


def check_template(template: object, values: Sequence[object]) -> None:
    require(type(template) is str and is_small(template) and not _MAY_BE_WIDE.search(template))
    require(len(values) <= _MOST_ITEMS and all(map(is_small, values)))


def check_string_method(method: Any, arguments: Sequence[Any]) -> None:
    if method.__name__ == "format":
        check_template(method.__self__, arguments)
        return
    if method.__name__ == "join":
        (arguments,) = arguments
        require((type(arguments) is list or type(arguments) is tuple) and len(arguments) <= _MOST_ITEMS)
    is_known = method.__name__ in _STRING_METHODS or (method.__name__ == "encode" and not arguments)
    require(is_known and all(map(is_small, (method.__self__, *arguments))))


def operate(symbol: str, left: Any, right: Any) -> Any:
    """An operator whose operands are as they are in the program."""
    if symbol == "in":
        check_search(right, left)
        return left in right
    if symbol == "%" and type(left) is str:
        check_template(left, right if type(right) is tuple else [right])
        return left % right
    require(is_small(right))
    if symbol == "[]":
        require(type(left) is list or type(left) is tuple)
        return left[right]
    require(is_small(left))
    if symbol in _COMPARISONS:
        return _COMPARISONS[symbol](left, right)
    require(symbol == "+" or (id(type(left)) in _NUMBERS and id(type(right)) in _NUMBERS))
    return _ARITHMETIC[symbol](left, right)


def effect_of(function: Any, arguments: Sequence[Any]) -> Reason | None:
    """For the native calls that a copy and the guard both refuse, whatever else is true of the program."""
    if function is _OPEN:
        is_writing = len(arguments) > 1 and type(arguments[1]) is str and arguments[1] in _WRITING_MODES
        return Reason.FILE_SYSTEM if is_writing and type(arguments[0]) is str else None
    owner, name = function.__self__, function.__name__
    if len(arguments) != 1 or not static.is_a(owner, _SOCKET) or _SOCKET.fileno(owner) < 0:
        return None
    # With anything else, the call may return or raise before it has reached the system.
    sends = name in ("send", "sendall") and type(arguments[0]) is bytes and arguments[0]
    receives = name == "recv" and type(arguments[0]) is int and arguments[0] > 0
    return Reason.SOCKET if sends or receives else None
