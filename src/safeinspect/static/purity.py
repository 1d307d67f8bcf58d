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

import builtins
import contextlib
import functools
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from safeinspect import static
from safeinspect.base.causes import Reason
from safeinspect.cpython.instructions import Op, listing_of
from safeinspect.static.blame import Site
from safeinspect.static.interruptions import is_interruption
from safeinspect.static.lookups import Lookup, Lookups
from safeinspect.static.operations import (
    SCALARS,
    SIZED,
    Unproven,
    check_search,
    check_string_method,
    check_template,
    effect_of,
    is_small,
    operate,
    require,
)

_MOST_STEPS = 300
_DEEPEST = 8
_ON_ANYTHING, _ON_SCALARS = (type, id, object.__repr__), (abs, bool, float, hex, max, min)
# These are kept as they are now, whatever a test patches later.
_SHOWING, _LENGTH, _GETATTR, _SETATTR, _SUPER = (str, repr), len, getattr, setattr, super
_METHODS = static.ids_of(types.FunctionType, types.WrapperDescriptorType)
_TEXT_METHODS = (("__repr__", object.__repr__), ("__str__", object.__str__))
_LAZY_IMPORT = getattr(types, "LazyImportType", None)  # reading one imports its module


class _NoSuchAttribute(Exception):
    """The real call would raise AttributeError here. No handler is ever followed."""


class EffectAhead(Exception):
    """The member is sure to reach an outside effect, by way of the calls in `trace`, outermost first."""

    def __init__(self, reason: Reason) -> None:
        self.reason = reason
        self.trace: list[Site] = []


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


class Prover:
    """It remembers how classes look names up. The program's code can change that, so it lasts until some runs."""

    def __init__(self) -> None:
        self._lookups: dict[int, Lookups] = {}  # by the address of a class

    def attribute(self, owner: object, name: str, *, may_store: bool = True) -> Any:
        """What `getattr` would give, or `static.ABSENT` if there is no proof."""
        return _Proof(self, may_store).result(_Proof.attribute, owner, name)

    def has_pure_text(self, value: object, *, is_sure_to_run: bool = False) -> bool:
        """For `repr`, `str` and `format` alike. It raises `EffectAhead` only if the text `is_sure_to_run`."""
        return _Proof(self, False, is_sure_to_run).result(_Proof.show, value) is not static.ABSENT

    def texts_despite_stores(self, value: object, *, with_str: bool = True) -> dict[str, str] | None:
        """What the value's own `__repr__` and `__str__` would give, by name. It is empty if they are pure after all."""
        if with_str and self.lookup(value, "__format__").descriptor is not object.__format__:
            return None
        texts, has_stores = {}, False
        for name, default in _TEXT_METHODS if with_str else _TEXT_METHODS[:1]:
            if (method := self.lookup(value, name).descriptor) is not default:
                proof = _Proof(self, True)
                texts[name] = proof.result(_Proof.text, value, method)
                if texts[name] is static.ABSENT:
                    return None
                has_stores |= bool(proof.changed)
        return texts if has_stores else {}

    def has_plain_answer(self, value: object, name: str) -> bool:
        """Whether asking for this member runs only pure hooks, and finds either nothing or a small built-in value."""
        member = self.lookup(value, name).descriptor
        is_data = member is static.ABSENT or is_small(member)
        return is_data and is_small(_Proof(self, False).result(_Proof.ask_hooks, value, name))

    def has_pure_length(self, value: object) -> bool:
        """Whether looking for `__len__`, and calling it if it is there, does nothing but read."""
        method = self.lookup(value, "__len__").descriptor
        if method is static.ABSENT:
            return self.has_plain_answer(value, "__len__")
        is_found = _Proof(self, False).result(_Proof.ask_hooks, value, "__len__") is not static.ABSENT
        return is_found and type(_Proof(self, False, False).result(_Proof.follow, method, [value])) is int

    def way_to_attribute(self, owner: object, name: str) -> list[Waypoint]:
        """The frames, outermost first, at the point where the proof is given up. Until then nothing was changed."""
        return _Proof(self, False).way_to_end(_Proof.attribute, owner, name)

    def way_to_text(self, value: object) -> list[Waypoint]:
        """The same for the value's `__repr__`."""
        return _Proof(self, False).way_to_end(_Proof.text, value, self.lookup(value, "__repr__").descriptor)

    def lookup(self, owner: object, name: str) -> Lookup:
        try:
            return self._lookups[id(type(owner))][name]
        except KeyError:
            return self._lookups.setdefault(id(type(owner)), Lookups(type(owner)))[name]


class _Proof:
    __slots__ = ("_depth", "_is_sure_to_run", "_lookup", "_may_store", "_steps_left", "_stores", "_way", "changed")

    def __init__(self, prover: Prover, may_store: bool, is_sure_to_run: bool = True) -> None:
        # By address, what the real call would have changed: containers, instances' dictionaries, owners of slots.
        self.changed: dict[int, object] = {}
        self._stores: dict[object, dict[int, Any]] = {}  # by a name or key, and then by the address of its holder
        self._way: list[Waypoint] | None = None
        self._lookup = prover.lookup
        self._may_store = may_store
        self._is_sure_to_run = is_sure_to_run
        self._steps_left = _MOST_STEPS
        self._depth = 0

    def result(self, step: Callable[..., Any], *arguments: object) -> Any:
        """What one of the methods below gives, or `static.ABSENT`."""
        try:
            result = step(self, *arguments)
        except Exception as error:
            if type(error) is EffectAhead or (type(error) is not Unproven and is_interruption(error)):
                raise
            return static.ABSENT
        # The row of any other result may show something that lacks the stores.
        return result if not self.changed or is_small(result) else static.ABSENT

    def way_to_end(self, step: Callable[..., Any], *arguments: object) -> list[Waypoint]:
        way = self._way = []
        self._is_sure_to_run = False
        self.result(step, *arguments)
        return way

    def ask_hooks(self, owner: object, name: str) -> Any:
        """As `getattr` with the default None, by way of the class's `__getattribute__` and `__getattr__`."""
        self._is_sure_to_run = False
        for hook in ("__getattribute__", "__getattr__"):
            if (method := self._lookup(owner, hook).descriptor) is not static.ABSENT:
                with contextlib.suppress(_NoSuchAttribute):
                    return self._call(method, [owner, name])
        return None

    def attribute(self, owner: object, name: str) -> Any:
        if type(owner) is super:
            return _inherited_method(owner, name)
        lookup = self._lookup(owner, name)
        if stores := self._stores.get(lookup.stored_name):
            holder = lookup.holder(owner)
            require(holder is not None)
            if id(holder) in stores:
                return stores[id(holder)]
        value = lookup.read(owner, name)
        if value is not static.NEEDS_CODE:
            require(value is not static.ABSENT and type(value) is not _LAZY_IMPORT)
            return value
        require(not lookup.has_hook)
        try:
            return self._computed_attribute(owner, name, lookup.descriptor)
        except _NoSuchAttribute:
            raise Unproven from None  # Python would go on to the owner's `__getattr__`.

    def _computed_attribute(self, owner: object, name: str, descriptor: Any) -> Any:
        if type(descriptor) is property:
            return self.follow(descriptor.fget, [owner])
        if type(descriptor) is not functools.cached_property:
            require(not static.is_a(owner, type))  # A class looks among its own members too.
            return self.follow(static.find_in_class(type(descriptor), "__get__")[1], [descriptor, owner, type(owner)])
        require(descriptor.attrname == name)
        require(type(self._lookup(owner, "__dict__").descriptor) is types.GetSetDescriptorType)
        value = self.follow(descriptor.func, [owner])
        self._store_attribute(owner, name, value)
        return value

    def _item(self, table: dict[Any, Any], key: object, default: object = static.ABSENT) -> Any:
        stores = self._stores.get(key)
        value = stores[id(table)] if stores and id(table) in stores else table.get(key, default)
        require(type(value) is not _LAZY_IMPORT)
        return value

    def _global(self, function: types.FunctionType, name: str) -> Any:
        namespace = function.__globals__
        require(type(namespace) is dict)
        if (value := self._item(namespace, name)) is static.ABSENT:
            found = getattr(function, "__builtins__", namespace.get("__builtins__"))
            require(found is builtins or found is vars(builtins))
            value = self._item(vars(builtins), name)
            require(value is not static.ABSENT)
        return value

    def _store_attribute(self, owner: object, name: str, value: object) -> None:
        lookup = self._lookup(owner, name)
        require(lookup.is_assignable)
        if lookup.is_slot:
            self._store(owner, lookup.stored_name, value, static.read_stored(owner, name))
        else:
            self._store_item(lookup.holder(owner), name, value)

    def _store_item(self, table: Any, key: object, value: object) -> None:
        # Python itself reads some special names from a dictionary, where a proof would not see it.
        require(type(table) is dict and not (type(key) is str and static.is_dunder(key)))
        self._store(table, key, value, table.get(key))

    def _store(self, holder: object, key: object, value: object, replaced: object) -> None:
        require(replaced is static.ABSENT or is_small(replaced))  # Anything else may have a finaliser.
        self._change(holder)
        self._stores.setdefault(key, {})[id(holder)] = value

    def _change(self, holder: object) -> None:
        require(self._may_store)
        self.changed[id(holder)] = holder

    def _as_it_is(self, value: Any) -> Any:
        """For a value that is about to be read as a whole, which would miss the proof's stores."""
        require(id(value) not in self.changed)
        return value

    def _truth(self, value: object) -> bool:
        cls = type(value)
        if id(cls) in static.CONTAINERS:
            self._as_it_is(value)
        elif id(cls) not in SCALARS:
            require(all(static.find_in_class(cls, name)[0] is None for name in ("__bool__", "__len__")))
        return bool(value)

    def _operate(self, symbol: str, left: Any, right: Any) -> Any:
        if symbol == "is":
            return left is right
        if symbol == "in" and type(right) is dict:
            check_search(right, left)
            return self._item(right, left) is not static.ABSENT
        if symbol == "[]" and type(left) is dict:
            check_search(left, right)
            require((value := self._item(left, right)) is not static.ABSENT)
            return value
        if self.changed:
            require(id(left) not in self.changed and id(right) not in self.changed)
        return operate(symbol, left, right)

    def text(self, value: object, method: object) -> str:
        # Of a `__repr__` and a `__str__`, both are proved and only one is called.
        self._is_sure_to_run &= self._lookup(value, "__str__").descriptor is object.__str__
        shown = self.follow(method, [value])
        require(type(shown) is str and is_small(shown))
        return shown  # type: ignore[no-any-return]

    def show(self, value: Any) -> None:
        """Prove that the real `repr`, `str` or `format` may be called on the value."""
        cls = type(value)
        if id(cls) in SCALARS:
            require(is_small(value))
        elif id(cls) in static.CONTAINERS:
            self._steps_left -= len(self._as_it_is(value))
            self._depth += 1
            require(self._steps_left > 0 and self._depth < _DEEPEST)
            for item in [*value, *(value.values() if cls is dict else ())]:
                self.show(item)
            self._depth -= 1
        else:
            require(self._lookup(value, "__format__").descriptor is object.__format__)
            for name, default in _TEXT_METHODS:
                if (method := self._lookup(value, name).descriptor) is not default:
                    self.text(value, method)
            require(not self.changed)  # The real call would not see them, and would make its own.

    def _format(self, specification: Any, value: object) -> str:
        if type(specification) is not str or specification:
            check_template(specification, ())
        if not is_small(value):
            self.show(value)
        return format(value, specification)

    def _call(self, function: Any, arguments: list[Any]) -> Any:
        if type(function) is types.FunctionType:
            return self.follow(function, arguments)
        if type(function) is types.MethodType:
            return self.follow(function.__func__, [function.__self__, *arguments])
        if type(function) is types.MethodWrapperType and function.__objclass__ is object:
            return self._call(vars(object)[function.__name__], [function.__self__, *arguments])
        if function is object.__getattribute__:
            return self._stored_attribute(*arguments)
        if function is _SUPER:
            require(static.is_a(arguments[1], arguments[0]) and not static.is_a(arguments[1], type))
            return function(*arguments)
        if function is AttributeError:
            return function(*arguments)
        owner = function.__self__ if type(function) is types.BuiltinFunctionType else None
        if owner is not None and self._is_sure_to_run and (reason := effect_of(function, arguments)):
            raise EffectAhead(reason)
        if id(type(owner)) in static.CONTAINERS:
            return self._container_method(owner, function.__name__, *arguments)
        if function is _GETATTR or function is _SETATTR:
            require(type(arguments[1]) is str)
            return (self.attribute if function is _GETATTR else self._store_attribute)(*arguments)
        if type(owner) is str:
            check_string_method(function, list(map(self._as_it_is, arguments)))
        elif any(function is each for each in _ON_SCALARS):
            require(all(map(is_small, arguments)))
        else:
            (argument,) = arguments
            if function is _LENGTH:
                require(id(type(self._as_it_is(argument))) in SIZED)
            elif any(function is each for each in _SHOWING):
                self.show(argument)
            else:
                require(any(function is each for each in _ON_ANYTHING))
        return function(*arguments)

    def _stored_attribute(self, owner: object, name: str) -> Any:
        require(type(name) is str and not self.changed and not static.is_a(owner, type))
        if (value := static.read_stored(owner, name)) is static.ABSENT:
            raise _NoSuchAttribute
        require(value is not static.NEEDS_CODE and type(value) is not _LAZY_IMPORT)
        return value

    def _container_method(self, owner: Any, name: str, first: object, *more: object) -> Any:
        if name != "append":
            check_search(owner, first)
        if name == "get":
            return self._item(owner, first, *(more or [None]))
        require(name in ("append", "add") and not more)
        return self._change(owner)

    def follow(self, function: Any, arguments: list[Any]) -> Any:
        """What the call of a Python function gives."""
        require(type(function) is types.FunctionType and self._depth < _DEEPEST)
        code = function.__code__
        listing = listing_of(code)
        if missing := code.co_argcount - len(arguments):
            require(type(function.__defaults__) is tuple and 0 < missing <= len(function.__defaults__))
            arguments = [*arguments, *function.__defaults__[-missing:]]
        if listing is None:
            raise Unproven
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
                elif op == "operator":
                    stack.append(self._operate(argument, stack.pop(-2), stack.pop()))
                elif op == "format":
                    stack.append(self._format(stack.pop() if argument else "", stack.pop()))
                elif op == "store attribute":
                    self._store_attribute(stack.pop(), argument, stack.pop())
                elif op == "store":
                    variables[argument] = stack.pop()
                elif op == "copy":
                    stack.append(stack[-argument])
                elif op == "swap":
                    stack[-1], stack[-argument] = stack[-argument], stack[-1]
                elif op == "join":
                    stack.append("".join(_take(stack, argument)))
                elif op == "global":
                    stack.append(self._global(function, argument))
                elif op == "call":
                    operands = _take(stack, argument + 1)
                    if not argument and operands[0] is _SUPER:
                        operands += _free_variable(function, "__class__"), variables[code.co_varnames[0]]
                    stack.append(self._call(operands[0], operands[1:]))
                elif op != "jump if":
                    self._compute(op, argument, stack, function)
                elif self._truth(stack.pop()) is argument[0]:
                    index = listing.index_at[argument[1]]
        except EffectAhead as ahead:
            module = function.__globals__.get("__name__")
            line = listing.lines[index - 1]
            path = static.exact_text(code.co_filename)
            ahead.trace.insert(0, Site(path, line, code.co_name, module if type(module) is str else ""))
            raise
        except Exception as error:
            if self._way is not None:
                self._way.insert(0, Waypoint(code, index - 1, _unbound(operands) if op == "call" else ()))
            require(type(error) is not _NoSuchAttribute or not listing.has_handlers)
            raise
        raise Unproven

    def _compute(self, op: Op, argument: Any, stack: list[Any], function: Any) -> None:
        """The rarer instructions."""
        if op == "convert":
            convert, depth = argument
            self.show(stack[-depth])
            stack[-depth] = convert(stack[-depth])
        elif op == "tuple":
            stack.append(tuple(_take(stack, argument)))
        elif op == "truth":
            stack[-1] = self._truth(stack[-1]) is argument
        elif op == "store item":
            value, table, key = _take(stack, 3)
            check_search(table, key)
            self._store_item(table, key, value)
        elif op == "store global":
            self._store_item(function.__globals__, argument, stack.pop())
        elif op == "free":
            stack.append(_free_variable(function, argument))
        elif op == "raise":
            require(type(stack[-1]) is AttributeError or stack[-1] is AttributeError)
            raise _NoSuchAttribute
        else:
            require(op == "pop")
            stack.pop()


def _free_variable(function: Any, name: str) -> Any:
    return function.__closure__[function.__code__.co_freevars.index(name)].cell_contents


def _inherited_method(proxy: super, name: str) -> Any:
    """Whichever base the proxy takes it from, binding it runs no code."""
    namespaces = map(static.namespace_of, static.mro_of(vars(_SUPER)["__self_class__"].__get__(proxy)))
    kinds = {id(type(namespace[name])) for namespace in namespaces if name in namespace}
    require(kinds and kinds <= _METHODS)
    return _GETATTR(proxy, name)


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
