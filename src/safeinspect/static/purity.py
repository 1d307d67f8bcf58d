"""Working out what a simple repr or getter gives for one value, so that it needs neither a copy nor a hook.

Most getters are as simple as `return self._name`, and most reprs format a few attributes. Protecting one costs far more
than running it. So a `_Proof` interprets the function's instructions itself, with the real values. It takes only steps
that read stored state or compute with small built-in values, and only a few hundred of them. If it reaches the return,
the real call will do the same, and is safe to make as it is. Any other step, or any exception, means no proof, and the
member is then protected as usual.

Many a getter is pure but for one assignment, which fills a cache or adds to a counter. The proof keeps such a store to
itself and reads it back from there, so the program is untouched. The real call would not be, so the proof's own result
is shown in its place.

A proof is about one value at one moment, and not about the function: the same getter may read a plain attribute of one
object and a property of another.
"""

from __future__ import annotations

import builtins
import functools
import operator
import re
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from safeinspect import static
from safeinspect.cpython.instructions import Op, listing_of
from safeinspect.cpython.memory import looks_up_as_object_does
from safeinspect.static.blame import Site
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
_TEXT_METHODS = (("__repr__", object.__repr__), ("__str__", object.__str__))
_LAZY_IMPORT = getattr(types, "LazyImportType", None)  # reading one imports its module


class _Unproven(Exception):
    pass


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


class Waypoint(NamedTuple):
    """Where one frame was when a proof was given up."""

    code: types.CodeType
    index_in_listing: int
    operands: Sequence[object]  # of a call: the function, and then its arguments

    def is_at(self, site: Site) -> bool:
        """Whether a real call was at this instruction, and for the first time."""
        listing = listing_of(self.code)
        if listing is None or listing.loops or (site.path, site.function) != (self.code.co_filename, self.code.co_name):
            return False
        return listing.index_of(site.offset) == self.index_in_listing


class _Lookup:
    """How one class reads and assigns the attribute of one name."""

    def __init__(self, cls: type, name: str) -> None:
        self.cls = cls  # so that its address stays taken
        self.descriptor = static.find_in_class(cls, name)[1]
        has_no_hook = not static.overrides(cls, "__getattribute__") and not type.__subclasscheck__(type, cls)
        self.is_generic = has_no_hook or looks_up_as_object_does(cls)
        self.is_slot = type(self.descriptor) is types.MemberDescriptorType
        gets, sets, deletes = (
            static.find_in_class(type(self.descriptor), hook)[0] is not None
            for hook in ("__get__", "__set__", "__delete__")
        )
        self.is_in_dict = bool(static.has_dict(cls)) and not (sets or deletes)
        is_ordinary = self.is_generic and static.is_all_python(cls)
        self.read: Callable[[Any, str], Any] = static.read_attribute
        if is_ordinary and not (gets or static.overrides(cls, "__getattr__")):
            self.read = getattr  # It is several times quicker.
        elif self.is_generic and not has_no_hook:
            self.read = static.read_stored  # An extension's class, such as a socket's, has a hook that is object's.
        self.stored_name = self.descriptor.__name__ if self.is_slot else name  # A slot may have a second name.
        has_room = "__slots__" in static.namespace_of(self.descriptor.__objclass__) if self.is_slot else self.is_in_dict
        self.is_assignable = is_ordinary and has_room and static.find_in_class(cls, "__setattr__")[0] is object

    def holder(self, owner: object) -> object:
        """What has the attribute's value: the instance for a slot, its dictionary, or None if code decides."""
        if not self.is_generic:
            return None
        return owner if self.is_slot else static.instance_dict(owner) if self.is_in_dict else None


class Prover:
    """It remembers how classes look names up. The program's code can change that, so it lasts until some runs."""

    def __init__(self) -> None:
        self._lookups: dict[tuple[int, str], _Lookup] = {}

    def attribute(self, owner: object, name: str, *, may_store: bool = True) -> Any:
        """What `getattr` would give, or `static.ABSENT` if there is no proof."""
        return _Proof(self, may_store).result(_Proof.attribute, owner, name)

    def has_pure_text(self, value: object) -> bool:
        """For `repr`, `str` and `format` alike."""
        return _Proof(self, False).result(_Proof.show, value) is not static.ABSENT

    def texts_despite_stores(self, value: object) -> dict[str, str] | None:
        """What the value's own `__repr__` and `__str__` would give, by name. It is empty if they are pure after all."""
        if self.lookup(value, "__format__").descriptor is not object.__format__:
            return None
        texts, has_stores = {}, False
        for name, default in _TEXT_METHODS:
            if (method := self.lookup(value, name).descriptor) is not default:
                proof = _Proof(self, True)
                texts[name] = proof.result(_Proof.text, value, method)
                if texts[name] is static.ABSENT:
                    return None
                has_stores |= bool(proof.stores)
        return texts if has_stores else {}

    def way_to_attribute(self, owner: object, name: str) -> list[Waypoint]:
        """The frames, outermost first, at the point where the proof is given up. Until then nothing was changed."""
        proof = _Proof(self, False)
        proof.result(_Proof.attribute, owner, name)
        return proof.way

    def way_to_text(self, value: object) -> list[Waypoint]:
        """The same for the value's `__repr__`."""
        proof = _Proof(self, False)
        proof.result(_Proof.text, value, self.lookup(value, "__repr__").descriptor)
        return proof.way

    def lookup(self, owner: object, name: str) -> _Lookup:
        key = id(type(owner)), name
        return self._lookups.get(key) or self._lookups.setdefault(key, _Lookup(type(owner), name))


class _Proof:
    __slots__ = ("_depth", "_has_met_dict", "_lookup", "_may_store", "_steps_left", "stores", "way")

    def __init__(self, prover: Prover, may_store: bool) -> None:
        # By a name and the address of its holder: the value, and the holder, so that its address stays taken.
        self.stores: dict[str, dict[int, tuple[Any, object]]] = {}
        self.way: list[Waypoint] = []
        self._lookup = prover.lookup
        self._may_store = may_store
        self._has_met_dict = False
        self._steps_left = _MOST_STEPS
        self._depth = 0

    def result(self, step: Callable[..., Any], *arguments: object) -> Any:
        """What one of the methods below gives, or `static.ABSENT`."""
        try:
            result = step(self, *arguments)
        except Exception as error:
            if type(error) is not _Unproven and is_interruption(error):
                raise
            return static.ABSENT
        # A dictionary may be that of an instance, and the row of an object may show one. Neither would have the stores.
        is_true = not self.stores or (_is_small(result) and not self._has_met_dict)
        return result if is_true else static.ABSENT

    def attribute(self, owner: object, name: str) -> Any:
        lookup = self._lookup(owner, name)
        stores = self.stores.get(lookup.stored_name)
        if stores and (stored := stores.get(id(lookup.holder(owner)))):
            return stored[0]
        value = lookup.read(owner, name)
        if value is not static.NEEDS_CODE:
            _require(value is not static.ABSENT and type(value) is not _LAZY_IMPORT)
            return value
        descriptor = lookup.descriptor
        _require(not static.overrides(type(owner), "__getattribute__"))
        if type(descriptor) is property:
            return self._follow(descriptor.fget, [owner])
        _require(type(descriptor) is functools.cached_property and descriptor.attrname == name)
        _require(type(self._lookup(owner, "__dict__").descriptor) is types.GetSetDescriptorType)
        value = self._follow(descriptor.func, [owner])
        self._store(owner, name, value)
        return value

    def _store(self, owner: object, name: str, value: object) -> None:
        lookup = self._lookup(owner, name)
        _require(self._may_store and lookup.is_assignable)
        holder: Any = lookup.holder(owner)
        _require(holder is owner or type(holder) is dict)
        replaced = static.read_stored(owner, name) if lookup.is_slot else holder.get(name)
        _require(replaced is static.ABSENT or _is_small(replaced))  # Anything else may have a finaliser.
        self.stores.setdefault(lookup.stored_name, {})[id(holder)] = value, holder

    def text(self, value: object, method: object) -> str:
        shown = self._follow(method, [value])
        _require(type(shown) is str and _is_small(shown))
        return shown  # type: ignore[no-any-return]

    def show(self, value: Any) -> None:
        """Prove that the real `repr`, `str` or `format` may be called on the value."""
        cls = type(value)
        if id(cls) in _SCALARS:
            _require(_is_small(value))
        elif id(cls) in _CONTAINERS:
            self._has_met_dict |= cls is dict
            self._steps_left -= len(value)
            self._depth += 1
            _require(self._steps_left > 0 and self._depth < _DEEPEST)
            for item in [*value, *(value.values() if cls is dict else ())]:
                self.show(item)
            self._depth -= 1
        else:
            _require(self._lookup(value, "__format__").descriptor is object.__format__)
            for name, default in _TEXT_METHODS:
                if (method := self._lookup(value, name).descriptor) is not default:
                    self.text(value, method)
            _require(not self.stores)  # The real call would not see them, and would make its own.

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
        variables, instructions, index = dict(zip(code.co_varnames, arguments)), listing.instructions, 0
        stack: list[Any] = []
        self._depth += 1
        try:
            while self._steps_left > 0:
                self._steps_left -= 1
                op, argument = instructions[index]
                index += 1
                if op == "load":
                    stack.append(variables[argument])
                elif op == "constant":
                    stack.append(argument)
                elif op == "attribute":
                    stack[-1] = self.attribute(stack[-1], argument)
                elif op == "return":
                    self._depth -= 1
                    return stack.pop()
                elif op == "store":
                    variables[argument] = stack.pop()
                elif op == "global":
                    _require(id(function.__globals__) not in self.stores.get(argument, ()))
                    stack.append(_global(function, argument))
                elif op == "call":
                    operands = _take(stack, argument + 1)
                    stack.append(self._call(operands[0], operands[1:]))
                elif op != "jump if":
                    self._compute(op, argument, stack)
                elif _truth(stack.pop()) is argument[0]:
                    index = listing.index_at[argument[1]]
                if stack and type(stack[-1]) is dict:
                    self._has_met_dict = True
        except Exception:
            self.way.insert(0, Waypoint(code, index - 1, _unbound(operands) if op == "call" else ()))
            raise
        raise _Unproven

    def _compute(self, op: Op, argument: Any, stack: list[Any]) -> None:
        if op == "format":
            specification = stack.pop() if argument else ""
            if argument:
                _check_template(specification, ())
            self.show(stack[-1])
            stack[-1] = format(stack[-1], specification)
        elif op == "convert":
            convert, depth = argument
            self.show(stack[-depth])
            stack[-depth] = convert(stack[-depth])
        elif op == "join":
            stack.append("".join(_take(stack, argument)))
        elif op == "tuple":
            stack.append(tuple(_take(stack, argument)))
        elif op == "operator":
            stack.append(_operate(argument, stack.pop(-2), stack.pop()))
        elif op == "truth":
            stack[-1] = _truth(stack[-1]) is argument
        elif op == "copy":
            stack.append(stack[-argument])
        elif op == "swap":
            stack[-1], stack[-argument] = stack[-argument], stack[-1]
        elif op == "store attribute":
            self._store(stack.pop(), argument, stack.pop())
        else:
            _require(op == "pop")
            stack.pop()


def _unbound(operands: list[Any]) -> list[Any]:
    """A bound method is made anew each time, so it gives way to its parts, which are the same objects each time."""
    function, *arguments = operands
    if type(function) is types.MethodType:
        return [function.__func__, function.__self__, *arguments]
    if type(function) is types.BuiltinFunctionType:
        return [sys.intern(function.__name__), function.__self__, *arguments]
    return operands


def _take(stack: list[Any], count: int) -> list[Any]:
    start = len(stack) - count
    taken, stack[start:] = stack[start:], ()
    return taken
