"""Working out what a simple repr or getter gives for one value, so that it needs neither a copy nor a hook.

Most getters are as simple as `return self._name`, and most reprs format a few attributes. Protecting one costs far more
than running it. So a `_Proof` interprets the function's instructions itself, with the real values. It takes only steps
that read stored state or compute with small built-in values, and only a few hundred of them. If it reaches the return,
the real call will do the same, and is safe to make as it is. Any other step, or any exception, means no proof, and the
member is then protected as usual.

Many a getter is pure but for one store, which fills a cache, adds to a counter or appends to a log. The proof keeps
such a store to itself and reads it back from there, so the program is untouched. The real call would not be, so the
proof's own result is shown in its place.

A proof that arrives at an outside effect, such as sending on a socket, has shown that the real call would be refused.
It raises `EffectAhead`, and the member need not be tried.

A proof is about one value at one moment, and not about the function: the same getter may read a plain attribute of one
object and a property of another.
"""

from __future__ import annotations

import _socket
import builtins
import functools
import operator
import re
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from safeinspect import static
from safeinspect.base.causes import Reason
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
# These are kept as they are now, whatever a test patches later.
_SHOWING, _LENGTH, _GETATTR, _SETATTR, _OPEN, _SOCKET = (str, repr), len, getattr, setattr, open, _socket.socket
_WRITING_MODES = frozenset(kind + form for kind in ("w", "a", "x", "w+", "a+", "r+") for form in ("", "b", "t"))
_TEXT_METHODS = (("__repr__", object.__repr__), ("__str__", object.__str__))
_LAZY_IMPORT = getattr(types, "LazyImportType", None)  # reading one imports its module


class _Unproven(Exception):
    pass


class EffectAhead(Exception):
    """The member is sure to reach an outside effect, by way of the calls in `trace`, outermost first."""

    def __init__(self, reason: Reason) -> None:
        self.reason = reason
        self.trace: list[Site] = []


def _effect_of(function: Any, arguments: Sequence[Any]) -> Reason | None:
    """For the native calls that a copy and the guard both refuse, whatever else is true of the program."""
    if function is _OPEN:
        is_writing = len(arguments) > 1 and type(arguments[1]) is str and arguments[1] in _WRITING_MODES
        return Reason.FILE_SYSTEM if is_writing and type(arguments[0]) is str else None
    owner = function.__self__
    is_traffic = static.is_a(owner, _SOCKET) and function.__name__.startswith(("send", "recv"))
    return Reason.SOCKET if is_traffic and _SOCKET.fileno(owner) >= 0 else None


def _require(condition: object) -> None:
    if not condition:
        raise _Unproven


def _is_small(value: Any) -> bool:
    cls = type(value)
    if cls is str:
        return len(value) <= _LONGEST_TEXT
    return value.bit_length() <= _WIDEST_INT if cls is int else id(cls) in _SCALARS


def _check_search(container: Any, key: object) -> None:
    """Looking for a key compares it with others, which must run no code."""
    _require(_is_small(key) and id(type(container)) in _CONTAINERS and len(container) <= _MOST_STEPS)
    _require(_SCALARS.issuperset(map(id, map(type, container))))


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
    is_known = method.__name__ in _STRING_METHODS or (method.__name__ == "encode" and not arguments)
    _require(is_known and all(map(_is_small, (method.__self__, *arguments))))


def _operate(symbol: str, left: Any, right: Any) -> Any:
    """An operator whose operands are as they are in the program."""
    if symbol == "in":
        _check_search(right, left)
        return left in right
    if symbol == "%" and type(left) is str:
        _check_template(left, right if type(right) is tuple else [right])
        return left % right
    _require(_is_small(right))
    if symbol == "[]":
        _require(type(left) is list or type(left) is tuple)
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


def _hooks(cls: type) -> list[bool]:
    return [static.find_in_class(cls, hook)[0] is not None for hook in ("__get__", "__set__", "__delete__")]


_USUAL_DESCRIPTOR_HOOKS = {id(cls): _hooks(cls) for cls in (object, property, types.FunctionType)}


class _Lookups(dict[str, "_Lookup"]):
    """Those of one class, by name, and what they have in common."""

    def __init__(self, cls: type) -> None:
        self.cls = cls  # so that its address stays taken
        self.has_hook = static.overrides(cls, "__getattribute__")
        self.has_fallback = static.overrides(cls, "__getattr__")
        self.is_generic = not (self.has_hook or type.__subclasscheck__(type, cls)) or looks_up_as_object_does(cls)
        self.is_ordinary = self.is_generic and static.is_all_python(cls)
        self.assigns_as_usual = self.is_ordinary and static.find_in_class(cls, "__setattr__")[0] is object


class _Lookup:
    """How one class reads and assigns the attribute of one name."""

    def __init__(self, common: _Lookups, name: str) -> None:
        self.descriptor = static.find_in_class(common.cls, name)[1]
        self.has_hook, self.is_generic = common.has_hook, common.is_generic
        self.is_slot = type(self.descriptor) is types.MemberDescriptorType
        gets, sets, deletes = _USUAL_DESCRIPTOR_HOOKS.get(id(type(self.descriptor))) or _hooks(type(self.descriptor))
        self.is_in_dict = bool(static.has_dict(common.cls)) and not (sets or deletes)
        self.read: Callable[[Any, str], Any] = static.read_attribute
        if common.is_ordinary and not (gets or common.has_fallback):
            self.read = _GETATTR  # It is several times quicker.
        elif self.is_generic and self.has_hook:
            self.read = static.read_stored  # An extension's class, such as a socket's, has a hook that is object's.
        self.stored_name = self.descriptor.__name__ if self.is_slot else name  # A slot may have a second name.
        has_room = "__slots__" in static.namespace_of(self.descriptor.__objclass__) if self.is_slot else self.is_in_dict
        self.is_assignable = common.assigns_as_usual and has_room

    def holder(self, owner: object) -> object:
        """What has the attribute's value: the instance for a slot, its dictionary, or None if code decides."""
        if not self.is_generic:
            return None
        return owner if self.is_slot else static.instance_dict(owner) if self.is_in_dict else None


class Prover:
    """It remembers how classes look names up. The program's code can change that, so it lasts until some runs."""

    def __init__(self) -> None:
        self._lookups: dict[int, _Lookups] = {}  # by the address of a class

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
                has_stores |= bool(proof.changed)
        return texts if has_stores else {}

    def way_to_attribute(self, owner: object, name: str) -> list[Waypoint]:
        """The frames, outermost first, at the point where the proof is given up. Until then nothing was changed."""
        return _Proof(self, False).way_to_end(_Proof.attribute, owner, name)

    def way_to_text(self, value: object) -> list[Waypoint]:
        """The same for the value's `__repr__`."""
        return _Proof(self, False).way_to_end(_Proof.text, value, self.lookup(value, "__repr__").descriptor)

    def lookup(self, owner: object, name: str) -> _Lookup:
        cls = type(owner)
        if (lookups := self._lookups.get(id(cls))) is None:
            lookups = self._lookups[id(cls)] = _Lookups(cls)
        return lookups.get(name) or lookups.setdefault(name, _Lookup(lookups, name))


class _Proof:
    __slots__ = ("_depth", "_is_sure_to_run", "_lookup", "_may_store", "_steps_left", "_stores", "_way", "changed")

    def __init__(self, prover: Prover, may_store: bool) -> None:
        # By address, what the real call would have changed: containers, instances' dictionaries, owners of slots.
        self.changed: dict[int, object] = {}
        self._stores: dict[object, dict[int, Any]] = {}  # by a name or key, and then by the address of its holder
        self._way: list[Waypoint] | None = None
        self._lookup = prover.lookup
        self._may_store = may_store
        self._is_sure_to_run = True
        self._steps_left = _MOST_STEPS
        self._depth = 0

    def result(self, step: Callable[..., Any], *arguments: object) -> Any:
        """What one of the methods below gives, or `static.ABSENT`."""
        try:
            result = step(self, *arguments)
        except Exception as error:
            if type(error) is EffectAhead or (type(error) is not _Unproven and is_interruption(error)):
                raise
            return static.ABSENT
        # The row of any other result may show something that lacks the stores.
        return result if not self.changed or _is_small(result) else static.ABSENT

    def way_to_end(self, step: Callable[..., Any], *arguments: object) -> list[Waypoint]:
        way = self._way = []
        self._is_sure_to_run = False
        self.result(step, *arguments)
        return way

    def attribute(self, owner: object, name: str) -> Any:
        lookup = self._lookup(owner, name)
        if stores := self._stores.get(lookup.stored_name):
            holder = lookup.holder(owner)
            _require(holder is not None)
            if id(holder) in stores:
                return stores[id(holder)]
        value = lookup.read(owner, name)
        if value is not static.NEEDS_CODE:
            _require(value is not static.ABSENT and type(value) is not _LAZY_IMPORT)
            return value
        descriptor = lookup.descriptor
        _require(not lookup.has_hook)
        if type(descriptor) is property:
            return self._follow(descriptor.fget, [owner])
        _require(type(descriptor) is functools.cached_property and descriptor.attrname == name)
        _require(type(self._lookup(owner, "__dict__").descriptor) is types.GetSetDescriptorType)
        value = self._follow(descriptor.func, [owner])
        self._store_attribute(owner, name, value)
        return value

    def _item(self, table: dict[Any, Any], key: object, default: object = static.ABSENT) -> Any:
        stores = self._stores.get(key)
        value = stores[id(table)] if stores and id(table) in stores else table.get(key, default)
        _require(type(value) is not _LAZY_IMPORT)
        return value

    def _global(self, function: types.FunctionType, name: str) -> Any:
        namespace = function.__globals__
        _require(type(namespace) is dict)
        if (value := self._item(namespace, name)) is static.ABSENT:
            found = getattr(function, "__builtins__", namespace.get("__builtins__"))
            _require(found is builtins or found is vars(builtins))
            value = self._item(vars(builtins), name)
            _require(value is not static.ABSENT)
        return value

    def _store_attribute(self, owner: object, name: str, value: object) -> None:
        lookup = self._lookup(owner, name)
        _require(lookup.is_assignable)
        if lookup.is_slot:
            self._store(owner, lookup.stored_name, value, static.read_stored(owner, name))
        else:
            self._store_item(lookup.holder(owner), name, value)

    def _store_item(self, table: Any, key: object, value: object) -> None:
        # Python itself reads some special names from a dictionary, where a proof would not see it.
        _require(type(table) is dict and not (type(key) is str and static.is_dunder(key)))
        self._store(table, key, value, table.get(key))

    def _store(self, holder: object, key: object, value: object, replaced: object) -> None:
        _require(replaced is static.ABSENT or _is_small(replaced))  # Anything else may have a finaliser.
        self._change(holder)
        self._stores.setdefault(key, {})[id(holder)] = value

    def _change(self, holder: object) -> None:
        _require(self._may_store)
        self.changed[id(holder)] = holder

    def _as_it_is(self, value: Any) -> Any:
        """For a value that is about to be read as a whole, which would miss the proof's stores."""
        _require(id(value) not in self.changed)
        return value

    def _truth(self, value: object) -> bool:
        cls = type(value)
        if id(cls) in _CONTAINERS:
            self._as_it_is(value)
        elif id(cls) not in _SCALARS:
            _require(all(static.find_in_class(cls, name)[0] is None for name in ("__bool__", "__len__")))
        return bool(value)

    def _operate(self, symbol: str, left: Any, right: Any) -> Any:
        if symbol == "is":
            return left is right
        if symbol == "in" and type(right) is dict:
            _check_search(right, left)
            return self._item(right, left) is not static.ABSENT
        if symbol == "[]" and type(left) is dict:
            _check_search(left, right)
            _require((value := self._item(left, right)) is not static.ABSENT)
            return value
        return _operate(symbol, self._as_it_is(left), self._as_it_is(right))

    def text(self, value: object, method: object) -> str:
        # Of a `__repr__` and a `__str__`, both are proved and only one is called.
        self._is_sure_to_run &= self._lookup(value, "__str__").descriptor is object.__str__
        shown = self._follow(method, [value])
        _require(type(shown) is str and _is_small(shown))
        return shown  # type: ignore[no-any-return]

    def show(self, value: Any) -> None:
        """Prove that the real `repr`, `str` or `format` may be called on the value."""
        cls = type(value)
        if id(cls) in _SCALARS:
            _require(_is_small(value))
        elif id(cls) in _CONTAINERS:
            self._steps_left -= len(self._as_it_is(value))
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
            _require(not self.changed)  # The real call would not see them, and would make its own.

    def _call(self, function: Any, arguments: list[Any]) -> Any:
        if type(function) is types.FunctionType:
            return self._follow(function, arguments)
        if type(function) is types.MethodType:
            return self._follow(function.__func__, [function.__self__, *arguments])
        owner = function.__self__ if type(function) is types.BuiltinFunctionType else None
        if owner is not None and self._is_sure_to_run and (reason := _effect_of(function, arguments)):
            raise EffectAhead(reason)
        if id(type(owner)) in _CONTAINERS:
            return self._container_method(owner, function.__name__, *arguments)
        if function is _GETATTR or function is _SETATTR:
            _require(type(arguments[1]) is str)
            return (self.attribute if function is _GETATTR else self._store_attribute)(*arguments)
        if type(owner) is str:
            _check_string_method(function, list(map(self._as_it_is, arguments)))
        elif any(function is each for each in _ON_SCALARS):
            _require(all(map(_is_small, arguments)))
        else:
            (argument,) = arguments
            if function is _LENGTH:
                _require(type(argument) is str or id(type(self._as_it_is(argument))) in _CONTAINERS)
            elif any(function is each for each in _SHOWING):
                self.show(argument)
            else:
                _require(any(function is each for each in _ON_ANYTHING))
        return function(*arguments)

    def _container_method(self, owner: Any, name: str, first: object, *more: object) -> Any:
        if name != "append":
            _check_search(owner, first)
        if name == "get":
            return self._item(owner, first, *(more or [None]))
        _require(name in ("append", "add") and not more)
        return self._change(owner)

    def _follow(self, function: Any, arguments: list[Any]) -> Any:
        """What the call of a Python function gives."""
        _require(type(function) is types.FunctionType and self._depth < _DEEPEST)
        code = function.__code__
        listing = listing_of(code)
        if missing := code.co_argcount - len(arguments):
            _require(type(function.__defaults__) is tuple and 0 < missing <= len(function.__defaults__))
            arguments = [*arguments, *function.__defaults__[-missing:]]
        if listing is None:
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
                    stack.append(self._global(function, argument))
                elif op == "call":
                    operands = _take(stack, argument + 1)
                    stack.append(self._call(operands[0], operands[1:]))
                elif op != "jump if":
                    self._compute(op, argument, stack, function)
                elif self._truth(stack.pop()) is argument[0]:
                    index = listing.index_at[argument[1]]
        except EffectAhead as ahead:
            module = function.__globals__.get("__name__")
            line = listing.lines[index - 1]
            ahead.trace.insert(0, Site(code.co_filename, line, code.co_name, module if type(module) is str else ""))
            raise
        except Exception:
            if self._way is not None:
                self._way.insert(0, Waypoint(code, index - 1, _unbound(operands) if op == "call" else ()))
            raise
        raise _Unproven

    def _compute(self, op: Op, argument: Any, stack: list[Any], function: Any) -> None:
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
            stack.append(self._operate(argument, stack.pop(-2), stack.pop()))
        elif op == "truth":
            stack[-1] = self._truth(stack[-1]) is argument
        elif op == "copy":
            stack.append(stack[-argument])
        elif op == "swap":
            stack[-1], stack[-argument] = stack[-argument], stack[-1]
        elif op == "store attribute":
            self._store_attribute(stack.pop(), argument, stack.pop())
        elif op == "store item":
            value, table, key = _take(stack, 3)
            _check_search(table, key)
            self._store_item(table, key, value)
        elif op == "store global":
            self._store_item(function.__globals__, argument, stack.pop())
        elif op == "free":
            stack.append(function.__closure__[function.__code__.co_freevars.index(argument)].cell_contents)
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
