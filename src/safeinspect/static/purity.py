"""Proving that a repr or a getter is pure for one value, so that it needs neither a copy nor a hook.

Most getters are as simple as `return self._name`, and most reprs format a few attributes. Protecting one costs far more
than running it. So a `_Proof` interprets the function's instructions itself, with the real values. It takes only steps
that read stored state or compute with small built-in values, and only a few hundred of them. If it reaches the return,
the real call will do the same, and is safe to make as it is. Any other step, or any exception, means no proof, and the
member is then protected as usual.

A proof is about one value at one moment, and not about the function: the same getter may read a plain attribute of one
object and a property of another.
"""

from __future__ import annotations

import builtins
import operator
import re
import types
from collections.abc import Callable, Sequence
from typing import Any

from safeinspect import static
from safeinspect.cpython.instructions import Op, listing_of
from safeinspect.static.interruptions import is_interruption

_MOST_STEPS = 300
_DEEPEST = 8
_LONGEST_TEXT = 2000
_WIDEST_INT = 256  # bits
_NUMBERS = static.ids_of(bool, int, float)
_SCALARS = _NUMBERS | static.ids_of(type(None), str)  # not bytes, which may warn
_CONTAINERS = static.ids_of(list, tuple, set, frozenset, dict)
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
_ON_ANYTHING, _ON_SCALARS = (type, id), (abs, bool, float, hex, max, min)
# None of these takes a width, and so none can make a huge string from small ones.
_STRING_METHODS = frozenset(
    {"capitalize", "endswith", "join", "lower", "lstrip", "rstrip", "startswith", "strip", "title", "upper"}
)
_SHOWING, _LENGTH = (str, repr), len  # as they are now, whatever a test patches later
_LAZY_IMPORT = getattr(types, "LazyImportType", None)  # reading one imports its module


class _Unproven(Exception):
    pass


def has_pure_attribute(owner: object, name: str) -> bool:
    return _holds(lambda: _Proof().attribute(owner, name))


def has_pure_text(value: object) -> bool:
    """For `repr`, `str` and `format` alike."""
    return _holds(lambda: _Proof().show(value))


def _holds(prove: Callable[[], object]) -> bool:
    try:
        prove()
    except Exception as error:
        if type(error) is not _Unproven and is_interruption(error):
            raise
        return False
    return True


def _require(condition: object) -> None:
    if not condition:
        raise _Unproven


def _is_small(value: Any) -> bool:
    cls = type(value)
    if cls is str:
        return len(value) <= _LONGEST_TEXT
    return value.bit_length() <= _WIDEST_INT if cls is int else id(cls) in _SCALARS


def _truth(value: object) -> bool:
    cls = type(value)
    if id(cls) not in _SCALARS and id(cls) not in _CONTAINERS:
        _require(all(static.find_in_class(cls, name)[0] is None for name in ("__bool__", "__len__")))
    return bool(value)


def _global(function: types.FunctionType, name: str) -> Any:
    namespace = function.__globals__
    _require(type(namespace) is dict)
    if name not in namespace:
        found = getattr(function, "__builtins__", namespace.get("__builtins__"))
        _require(found is builtins or found is vars(builtins))
        namespace = vars(builtins)
    _require(type(namespace[name]) is not _LAZY_IMPORT)
    return namespace[name]


def _check_template(template: object, values: Sequence[object]) -> None:
    _require(type(template) is str and _is_small(template) and not _MAY_BE_WIDE.search(template))
    _require(len(values) <= _MOST_STEPS and all(map(_is_small, values)))


def _check_string_method(method: Any, arguments: Sequence[Any]) -> None:
    if method.__name__ == "format":
        _check_template(method.__self__, arguments)
        return
    if method.__name__ == "join":
        (arguments,) = arguments
        _require((type(arguments) is list or type(arguments) is tuple) and len(arguments) <= _MOST_STEPS)
    _require(method.__name__ in _STRING_METHODS and all(map(_is_small, (method.__self__, *arguments))))


def _operate(symbol: str, left: Any, right: Any) -> Any:
    if symbol == "is":
        return left is right
    if symbol == "%" and type(left) is str:
        _check_template(left, right if type(right) is tuple else [right])
        return left % right
    _require(_is_small(right))
    if symbol == "[]":
        # A lookup compares the key with others.
        is_plain = type(left) is dict and len(left) <= _MOST_STEPS and all(map(_is_small, list(left)))
        _require(is_plain or type(left) is list or type(left) is tuple)
        return left[right]
    _require(_is_small(left))
    if symbol in _COMPARISONS:
        return _COMPARISONS[symbol](left, right)
    _require(symbol == "+" or (id(type(left)) in _NUMBERS and id(type(right)) in _NUMBERS))
    return _ARITHMETIC[symbol](left, right)


class _Proof:
    def __init__(self) -> None:
        self._steps_left = _MOST_STEPS
        self._depth = 0

    def attribute(self, owner: object, name: str) -> Any:
        value = static.read_attribute(owner, name)
        if value is not static.NEEDS_CODE:
            _require(type(value) is not _LAZY_IMPORT)
            return value
        descriptor = static.find_in_class(type(owner), name)[1]
        _require(type(descriptor) is property and not static.overrides(type(owner), "__getattribute__"))
        return self._follow(descriptor.fget, [owner])

    def show(self, value: Any) -> None:
        cls = type(value)
        if id(cls) in _SCALARS:
            _require(_is_small(value))
        elif id(cls) in _CONTAINERS:
            self._steps_left -= len(value)
            self._depth += 1
            _require(self._steps_left > 0 and self._depth < _DEEPEST)
            for item in [*value, *(value.values() if cls is dict else ())]:
                self.show(item)
            self._depth -= 1
        else:
            _require(static.find_in_class(cls, "__format__")[0] is object)
            for name in ("__repr__", "__str__"):
                owner, function = static.find_in_class(cls, name)
                shown = "" if owner is object else self._follow(function, [value])
                _require(type(shown) is str and _is_small(shown))

    def _call(self, function: Any, arguments: list[Any]) -> Any:
        if type(function) is types.FunctionType:
            return self._follow(function, arguments)
        if type(function) is types.MethodType:
            return self._follow(function.__func__, [function.__self__, *arguments])
        if type(function) is types.BuiltinFunctionType and type(function.__self__) is str:
            _check_string_method(function, arguments)
        elif any(function is each for each in _ON_SCALARS):
            _require(all(map(_is_small, arguments)))
        else:
            (argument,) = arguments
            if function is _LENGTH:
                _require(type(argument) is str or id(type(argument)) in _CONTAINERS)
            elif any(function is each for each in _SHOWING):
                self.show(argument)
            else:
                _require(any(function is each for each in _ON_ANYTHING))
        return function(*arguments)

    def _follow(self, function: Any, arguments: list[Any]) -> Any:
        """What the call of a Python function gives."""
        _require(type(function) is types.FunctionType and self._depth < _DEEPEST)
        code = function.__code__
        listing = listing_of(code)
        if listing is None or code.co_argcount != len(arguments):
            raise _Unproven
        variables, stack, index = dict(zip(code.co_varnames, arguments)), list[Any](), 0
        self._depth += 1
        while self._steps_left > 0:
            self._steps_left -= 1
            op, argument = listing.instructions[index]
            index += 1
            if op is Op.RETURN:
                self._depth -= 1
                return stack.pop()
            if op is Op.LOAD:
                stack.append(variables[argument])
            elif op is Op.STORE:
                variables[argument] = stack.pop()
            elif op is Op.GLOBAL:
                stack.append(_global(function, argument))
            elif op is not Op.JUMP_IF:
                self._compute(op, argument, stack)
            elif _truth(stack.pop()) is argument[0]:
                index = listing.index_at[argument[1]]
        raise _Unproven

    def _compute(self, op: Op, argument: Any, stack: list[Any]) -> None:
        if op is Op.CONSTANT:
            stack.append(argument)
        elif op is Op.ATTRIBUTE:
            stack[-1] = self.attribute(stack[-1], argument)
        elif op is Op.FORMAT:
            specification = stack.pop() if argument else ""
            _check_template(specification, ())
            self.show(stack[-1])
            stack[-1] = format(stack[-1], specification)
        elif op is Op.CONVERT:
            convert, depth = argument
            self.show(stack[-depth])
            stack[-depth] = convert(stack[-depth])
        elif op is Op.JOIN:
            stack.append("".join(_take(stack, argument)))
        elif op is Op.TUPLE:
            stack.append(tuple(_take(stack, argument)))
        elif op is Op.OPERATOR:
            stack.append(_operate(argument, *_take(stack, 2)))
        elif op is Op.CALL:
            arguments = _take(stack, argument)
            stack[-1] = self._call(stack[-1], arguments)
        elif op is Op.TRUTH:
            stack[-1] = _truth(stack[-1]) is argument
        elif op is Op.COPY:
            stack.append(stack[-argument])
        else:
            _require(op is Op.POP)
            stack.pop()


def _take(stack: list[Any], count: int) -> list[Any]:
    start = len(stack) - count
    taken, stack[start:] = stack[start:], ()
    return taken
