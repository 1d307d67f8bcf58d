"""Judging what a call is about to do to objects that are older than the look.

Every instruction that matters amounts to a call: `a[k] = v` is `__setitem__`, and `a.b` may be a getter. The `Judge`
follows that call through wrappers such as bound methods, partials and descriptors, until it reaches real code.

Python code needs no verdict, since its own instructions will be stepped through. Native code cannot be stepped through,
so it is judged by what it is, from the tables in `libraries`, and by what it is handed. `sum` changes nothing by
itself, for example, but would use up an older iterator. Native code is called contained if it changes nothing but its
`self`.

A method of `Judge` returns if the journal can hold the call, and by then has saved the places that the call will write
to. Otherwise it raises Refused or InDoubt. What else it has learned is left in the attributes that `reset` lists, for
the transaction to act on. The judge never runs any of the program's code.
"""

from __future__ import annotations

import collections
import functools
import gc
import io
import itertools
import types
import weakref
from collections.abc import Callable, Iterable
from typing import Any

from safeinspect import static
from safeinspect.base.causes import Reason
from safeinspect.cpython import plans
from safeinspect.guard import lazy, waits
from safeinspect.guard.transaction import InDoubt, Refused, effort, memos, natives, outside, places, sqlite, writes
from safeinspect.guard.transaction.ages import Ages
from safeinspect.guard.transaction.inputs import Input, input_of
from safeinspect.guard.transaction.journal import Journal
from safeinspect.guard.transaction.memos import MEMOISED
from safeinspect.guard.transaction.natives import Native
from safeinspect.guard.transaction.precedents import Precedents
from safeinspect.libraries import effects
from safeinspect.libraries import natives as known
from safeinspect.static import layouts

_FACTORY = vars(collections.defaultdict)["default_factory"]
_ITEMS_MET = 16
_FIELDS = static.ids_of(types.MemberDescriptorType, types.GetSetDescriptorType)
_PLAIN = static.SCALARS | static.ids_of(complex, list, tuple, dict, set, frozenset, range, slice, types.FunctionType)
COLLECTIONS = static.ids_of(list, tuple, set, frozenset, collections.deque, type({}.values()))
# The functions that only ask their first argument for a special method.
_ASKING = {"repr": "__repr__", "ascii": "__repr__", "str": "__str__", "format": "__format__", "len": "__len__"}
_ASKING |= {"bool": "__bool__", "hash": "__hash__", "dir": "__dir__", "isinstance": "__class__"}
_REFERRING_WEAKLY = (static.name_of(weakref.ref), "proxy")
# The verdict on these depends on what their arguments are, and not only on their classes.
_JUDGED_BY_VALUE = frozenset(
    {
        *("getattr", "hasattr", "setattr", "delattr", "vars", "print", "object", "sleep", "__getattribute__"),
        *("__getattr__", "__setattr__", "__delattr__", "__get__", "__set__", "__delete__", "__call__"),
        *_REFERRING_WEAKLY,
        *known.INDIRECT,
        *known.ITERATING_ITEMS,
    }
)
_MODULES_JUDGED_BY_VALUE = ("io", "_io")


class Judge:
    def __init__(self, ages: Ages, journal: Journal, precedents: Precedents) -> None:
        self._ages, self._journal = ages, journal
        self._plain_reads, self._ordinary_classes = precedents.plain_reads, precedents.ordinary_classes
        self.allows_writes = True
        self.code: types.CodeType | None = None  # of the operation that is being judged
        self.has_met_endless_iterable = False
        self.hands_over_items = False  # whether native code may iterate over what a generator yields
        self.reset()

    def reset(self) -> None:
        """Clear the findings about the last operation, before the next one is judged."""
        self.writes = 0  # to older objects, whose places are in the journal by now
        self.reads_natively = False  # it asks an extension's object for something, which mostly changes nothing
        self.outlasts = False  # it does something that no undo would take back, such as printing
        self.makes_class = False
        self.iterated: object = None
        self.minds_age = False  # it may change something, so it matters whether that is the look's own
        self.reads_stream = False  # it moves an older BytesIO on
        self.late_arguments: list[Any] | None = None  # for a special method that a descriptor is going to give
        self.lock_call: tuple[Any, str] | None = None
        # The own objects on which the verdict rests. None if it rests on more than those and the operands' classes.
        self.relies_on: list[object] | None = []

    def is_own(self, value: object) -> bool:
        is_own, self.minds_age = self._ages.is_own(value), True
        if is_own and self.relies_on is not None:
            self.relies_on.append(value)
        else:
            self.relies_on = None
        return is_own

    def meet(self, values: Iterable[Any]) -> None:
        """Native code may call any special method of these, or of their items, where no instruction shows it."""
        for value in values:
            cls = type(value)
            if effort.is_endless(value):
                self.has_met_endless_iterable, self.relies_on = True, None
            elif cls is list or cls is tuple:
                self.meet(item for item in value[:_ITEMS_MET] if type(item) is not list and type(item) is not tuple)
            elif id(cls) not in _PLAIN and id(cls) not in self._ordinary_classes:
                borrowed = natives.borrowed_methods(cls)
                if not borrowed:
                    self._ordinary_classes[id(cls)] = cls
                for name, method in borrowed.items():
                    if type(method) is not MEMOISED or name == "__iter__":
                        raise InDoubt
                    self.write(Journal.place, memos.Memo, method)

    def call(self, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> None:
        kind = type(function)
        if kind is types.FunctionType:
            if plans.iterates_unseen(function):
                self.iterate(arguments[0])
        elif kind is weakref.ref:
            return
        elif kind is types.MethodType:
            if type(function.__func__) is types.BuiltinFunctionType and function.__name__ not in effects.QUERIES:
                outside.check_class(type(function.__self__))  # pybind11's methods do not say whose they are.
            self.call(function.__func__, [function.__self__, *arguments], keywords)
        elif kind is type:
            self._construct(function, arguments, keywords)
        elif native := natives.identify(function, arguments, keywords):
            self._native(native)
        elif kind is functools.partial:
            self.relies_on = None
            self.call(function.func, [*function.args, *arguments], {**function.keywords, **keywords})
        elif kind is MEMOISED:
            self._memoised(function, arguments, keywords)
        else:
            self.special_method("__call__", [function, *arguments], keywords)

    def special_method(self, name: str, arguments: list[Any], keywords: dict[str, Any] | None = None) -> None:
        """The method of the first argument's class that an operator stands for, if the class has it."""
        method = static.find_in_class(type(arguments[0]), name)[1]
        if type(method) is types.FunctionType or method is static.ABSENT or method is None:
            return
        if type(method) is classmethod or type(method) is staticmethod:
            self.call(method.__func__, arguments[1:], keywords or {})
        elif static.find_in_class(type(method), "__get__")[0] is None:
            self.call(method, arguments[1:], keywords or {})
        elif type(static.find_in_class(type(method), "__get__")[1]) is not types.FunctionType:
            self.call(method, arguments, keywords or {})
        else:
            self.late_arguments, self.relies_on = arguments[1:], None

    def read(self, owner: Any, name: str) -> None:
        """Getting an attribute, or asking a special method that only describes its object."""
        cls = type(owner)
        if (id(cls), name) in self._plain_reads:
            return
        if name == "__dict__" and not static.is_a(owner, type) and self.is_own(owner):
            self._ages.adopt(static.instance_dict(owner))
        if reason := lazy.objection(owner, name):
            raise Refused(reason)
        member = static.find_in_class(cls, name)[1]
        kind = type(member)
        hooks = [static.find_in_class(cls, hook)[1] for hook in ("__getattribute__", "__getattr__")]
        if kind is property and type(member.fget) is not types.FunctionType and member.fget is not None:
            self.call(member.fget, [owner], {})
        elif kind is MEMOISED and static.is_dunder(name):
            self.call(member, [owner], {})
        elif _is_foreign(static.find_in_class(kind, "__get__")[1]) and not callable(member):
            # A cached property that is written in C. It fills `__dict__`, or a dictionary in an attribute.
            stores = [static.instance_dict(owner), *static.instance_dict(owner).values(), *gc.get_referents(owner)]
            if not self.is_own(owner):
                for store in stores:
                    if type(store) is dict:
                        self.write(writes.before_new_keys, store)
        elif any(_is_foreign(each) and not natives.only_computes(each.__objclass__) for each in (member, *hooks)):
            self.reads_natively = True
        elif name != "__dict__" and not lazy.may_object(cls):
            self._plain_reads[id(cls), name] = cls
            return
        self.relies_on = None

    def store(self, owner: Any, name: str, deletes: bool) -> None:
        """Setting or deleting an attribute whose name is part of the instruction."""
        method = "__delattr__" if deletes else "__setattr__"
        hook = static.find_in_class(type(owner), method)[1]
        if type(hook) is types.WrapperDescriptorType and hook.__name__ == method and _sets_as_usual(hook.__objclass__):
            self._set_attribute(owner, name, deletes)
        else:
            self.special_method(method, [owner, name])

    def _set_attribute(self, owner: Any, name: str, deletes: bool) -> None:
        """The ordinary way of setting or deleting one, after any `__setattr__`."""
        member = static.find_in_class(type(owner), name)[1]
        if type(member) is property:
            self.call(member.fdel if deletes else member.fset, [owner], {})
        elif id(type(member)) not in _FIELDS and static.find_in_class(type(member), "__set__")[0] is not None:
            self.special_method("__delete__" if deletes else "__set__", [member, owner])
        elif not self.is_own(owner):
            # Its attributes may be in a dictionary that the look has made and given it, as a `clone` method does.
            if id(type(member)) in _FIELDS or not self._ages.is_own(static.instance_dict(owner)):
                self.write(writes.before_attribute, owner, name, deletes)
        elif name == "__dict__":
            self.relies_on = None
            self._ages.disown(owner)  # Its attributes may now be those of an older object.
        elif _is_foreign(member):
            raise InDoubt

    def iterate(self, value: Any) -> None:
        self.iterated = value
        self._note_order(value)
        if id(type(value)) not in _PLAIN:
            self.consume(value)
            self.special_method("__iter__", [value])

    def _note_order(self, value: object) -> None:
        """The value is about to give its items. New objects have other addresses at the next call of the getter."""
        if layouts.is_set(value):
            self.relies_on = None
            if self._holds_new_address(value):
                self._journal.inputs |= Input.ORDER

    def _holds_new_address(self, collection: object) -> bool:
        """Whether the hash of one of its first items rests on the address of an object that the look has made."""
        for item in layouts.stored_objects(collection, _ITEMS_MET):
            home = static.find_in_class(type(item), "__hash__")[0]
            if self._holds_new_address(item) if home is tuple else home is object and self._ages.is_own(item):
                return True
        return False

    def consume(self, value: Any) -> None:
        """Native code gets the value, and may take items from it."""
        if natives.is_iterator(type(value)) and not self.is_own(value):
            outside.check_use(value)
            raise Refused(Reason.ITERATOR)

    def operator(self, methods: tuple[str, ...], operands: list[Any]) -> None:
        """An instruction that may call any of these special methods, of any of its operands."""
        for operand in operands:
            if id(type(operand)) not in _PLAIN:
                for name in natives.unusual_methods(type(operand), methods):
                    self.special_method(name, [operand])
                if len(operands) > 1 and static.is_a(operand, collections.defaultdict) and not self.is_own(operand):
                    self.write(writes.before_new_keys, operand)  # as `"%(name)s" % table` does

    def write(self, save: Callable[..., object], *what: Any) -> None:
        """`save` is one of the functions of `writes`."""
        if not self.allows_writes:
            raise InDoubt
        self.writes += 1
        self.relies_on = None
        save(self._journal, *what)

    def _note_name(self, call: Native) -> None:
        if call.name in _JUDGED_BY_VALUE or call.module in _MODULES_JUDGED_BY_VALUE:
            self.relies_on = None
        if drawn := input_of(call):
            self.relies_on = None
            self._journal.inputs |= _use_of_chance(call, self.code) if drawn is Input.TOKENS else drawn

    def _native(self, call: Native) -> None:
        self._note_name(call)
        if call.home is None:
            self._function(call)
        elif call.name in ("__getattribute__", "__getattr__") and natives.is_contained(call.home):
            self.read(*call.arguments)
        elif call.name in ("__setattr__", "__delattr__") and _sets_as_usual(call.home):
            self._set_attribute(call.arguments[0], static.exact_text(call.arguments[1]), call.name == "__delattr__")
        elif call.home is type and call.name == "__call__":
            self._construct(call.arguments[0], call.arguments[1:], call.keywords)
        elif call.name in ("__get__", "__set__", "__delete__") and static.is_trusted(call.home):
            self._descriptor(call.name, *call.arguments[:2])
        elif id(call.home) in waits.LOCK_TYPES:
            self.lock_call = call.arguments[0], call.name
        else:
            self._method(call)

    def _function(self, call: Native) -> None:
        self._note_name(call)
        outside.check_function(call)
        name, arguments = call.name, call.arguments
        if not call.is_contained or (name == "object" and arguments and _has_finaliser(arguments[0])):
            raise InDoubt
        if call.module == "builtins" and name in ("getattr", "hasattr", "vars"):
            if arguments:
                self.read(arguments[0], "__dict__" if name == "vars" else static.exact_text(arguments[1]))
        elif call.module == "builtins" and name in ("setattr", "delattr"):
            self.special_method(f"__{name}__", arguments)
        elif call.module == "builtins" and name in _ASKING and arguments:
            self.read(arguments[0], _ASKING[name])
        elif name == "next" and type(arguments[0]) is itertools.count:
            self.special_method("__next__", arguments[:1])
        elif call.module == "builtins" and name == "print":
            stream = call.keywords.get("file")
            if stream is None or outside.is_standard_stream(stream):
                self.outlasts = True
            else:
                self.special_method("write", [stream])
        elif call.module == "builtins" and (name == "__build_class__" or (name == "type" and len(arguments) != 1)):
            self.makes_class = True
        elif name in _REFERRING_WEAKLY:
            self.outlasts = _is_callback_of_the_programs(arguments)
        else:
            if name in known.CHANGING_FUNCTIONS and not self.is_own(arguments[0]):
                self.write(writes.before_container, arguments[0])
            self._hand_over(call, arguments)

    def _method(self, call: Native) -> None:
        owner, *arguments = call.arguments
        if call.name in ("pop", "__iter__"):
            self._note_order(owner)
        if id(type(owner)) not in _PLAIN:
            if call.module == "sqlite3":
                self.relies_on = None
                if sqlite.only_reads(call, self.code, self.is_own):
                    return
            if lazy.may_object(type(owner)):
                self.relies_on = None
            if outside.is_standard_stream(owner) and call.name in ("write", "writelines", "flush"):
                self.outlasts = True
                return
            if reason := lazy.objection(owner, call.name):
                raise Refused(reason)
            if not call.only_reads and call.name not in effects.QUERIES and not self.is_own(owner):
                outside.check_use(owner)
        if call.name == "readinto" and not self.is_own(arguments[0]):
            if not static.is_a(arguments[0], bytearray):
                self.consume(owner)
            self.write(writes.before_container, arguments[0])
        if not call.is_contained:
            if call.home is not None and natives.is_contained(call.home):
                self.consume(owner)
            if call.home is types.GeneratorType or call.home is types.CoroutineType:
                return
            if call.name == "__iter__" or not (static.is_dunder(call.name) and call.only_reads):
                raise InDoubt
            self.reads_natively |= call.home is None or not natives.only_computes(call.home)
        elif call.name == "__copy__":
            self.consume(owner)  # The copies of a `tee` share their source.
        elif call.name == "__getitem__" and type(owner) is types.MappingProxyType:
            self.relies_on = None
            self.special_method("__getitem__", [*gc.get_referents(owner), *arguments])
        elif call.name == "__getitem__" and static.is_a(owner, collections.defaultdict):
            self.relies_on, self.minds_age = None, True  # The next key may be missing.
            if not dict.__contains__(owner, arguments[0]):
                self._call_later(_FACTORY.__get__(owner) or dict)
                if not self.is_own(owner):
                    self.write(writes.before_new_keys, owner)
        elif not call.only_reads and natives.forwards(type(owner)):
            raise InDoubt
        elif not call.only_reads and not self.is_own(owner):
            self.write(writes.before_method, call)
            self.reads_stream |= static.is_a(owner, io.BytesIO)
        self._hand_over(call, arguments)

    def _construct(self, cls: Any, arguments: list[Any], keywords: dict[str, Any]) -> None:
        if _has_finaliser(cls):
            outside.check_class(cls)
            raise InDoubt  # It would later take back what has already been undone.
        if type.__subclasscheck__(BaseException, cls):
            arguments = []
        homes = [static.find_in_class(cls, name) for name in ("__new__", "__init__")]
        is_stream = natives.is_python_stream(cls)
        python_init = type(homes[1][1]) is types.FunctionType
        for home, step in homes:
            if home is not None and home is not object and type(step) not in (types.FunctionType, staticmethod):
                # A built-in `__new__` leaves the arguments to an `__init__` that is overridden, unless it is immutable.
                ignored = python_init and static.name_of(home) not in known.IMMUTABLE_CLASSES
                call = Native(natives.module_of(home), None, static.name_of(home), arguments, keywords)
                if not (
                    ignored and call.is_contained and (call.module not in ("_io", "_socket", "itertools") or is_stream)
                ):
                    self._function(call)

    def _descriptor(self, method: str, descriptor: Any, owner: object = None) -> None:
        if static.is_a(descriptor, property):
            accessor = vars(property)[{"__get__": "fget", "__set__": "fset", "__delete__": "fdel"}[method]]
            if owner is not None:
                self.call(accessor.__get__(descriptor), [owner], {})
        elif method != "__get__":
            if _is_foreign(descriptor):
                raise InDoubt
            if not self.is_own(owner):
                self.write(writes.before_reference, places.slot, owner, descriptor)

    def _memoised(self, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> None:
        """`functools.lru_cache`."""
        self.relies_on = None
        if not self.is_own(function):
            self.write(Journal.place, memos.Memo, function)
        self.call(memos.wrapped_by(function), arguments, keywords)

    def _hand_over(self, call: Native, arguments: list[Any]) -> None:
        """Contained native code is about to get these values."""
        consumes = call.name not in known.NOT_CONSUMING
        is_indirect = call.name in known.INDIRECT
        keywords = [value for name, value in call.keywords.items() if name in known.USED_KEYWORDS]
        for value in (*arguments[: 1 if call.name == "next" else None], *keywords):
            if (consumes and call.name not in known.IGNORING_ORDER) or call.name == "iter":
                self._note_order(value)
            if consumes and static.is_a(value, collections.defaultdict) and not self.is_own(value):
                self.write(writes.before_new_keys, value)  # as `format_map` does
            if is_indirect and callable(value) and not (call.name == "iter" and len(arguments) == 1):
                self._call_later(value)
            elif call.name in known.ITERATING_ITEMS and id(type(value)) in COLLECTIONS:
                for item in layouts.stored_objects(value, _ITEMS_MET):
                    self._note_order(item)
                for item in value if any(map(natives.is_iterator, _classes_in(value))) else ():
                    self.consume(item)
            elif (consumes or call.name == "iter") and id(type(value)) not in _PLAIN:
                if consumes:
                    self.hands_over_items |= call.name in known.ITERATING_ITEMS
                    self.consume(value)
                if not static.is_a(value, type):
                    self.read(value, "__iter__")

    def _call_later(self, function: Any) -> None:
        """Native code will call this where no instruction shows it, so it must need no journal."""
        known_writes = self.writes
        native = natives.identify(function, [], {})
        if native is not None and native.home is not None and not native.arguments:
            harmless = native.is_contained and native.only_reads  # It is unbound, as in `map(str.strip, lines)`.
        else:
            self.call(function, [], {})
            harmless = (self.writes == known_writes or type(function) is MEMOISED) and self.lock_call is None
        if not harmless or function is next:
            raise InDoubt


def _use_of_chance(call: Native, caller: types.CodeType | None) -> Input:
    """A generator with no seed may choose items, and so may `SystemRandom`. The bytes for an id or a token do not."""
    if call.name == "seed":
        return Input.ORDER if all(argument is None for argument in call.arguments[1:]) else Input.NONE
    return Input.ORDER if caller is not None and caller.co_name in ("random", "getrandbits") else Input.TOKENS


def _is_callback_of_the_programs(arguments: list[Any]) -> bool:
    """For the arguments of a weak reference. The weak containers' own callbacks only tidy up after their entry."""
    is_new = bool(arguments) and static.is_a(arguments[0], type) and type.__subclasscheck__(weakref.ref, arguments[0])
    callback = next(iter(arguments[1 + is_new :]), None)
    home = dict.get(callback.__globals__, "__name__") if type(callback) is types.FunctionType else ""
    return callback is not None and home not in ("weakref", "_weakrefset")


def _classes_in(values: Any) -> Any:
    classes = list(map(type, values))
    return dict(zip(map(id, classes), classes)).values()


def _is_foreign(member: Any) -> bool:
    """Whether a class's member is native code that nothing is known about."""
    if type(member) is types.GetSetDescriptorType:
        # Python gives its own classes such getters for these two.
        return member.__name__ not in ("__dict__", "__weakref__") and not natives.is_contained(member.__objclass__)
    return id(type(member)) in natives.UNBOUND_METHODS and not natives.is_contained(member.__objclass__)


def _sets_as_usual(home: type) -> bool:
    return static.is_trusted(home) or static.dotted_name_of(home) == "_thread._local"


def _has_finaliser(cls: Any) -> bool:
    """A stream's is native, but calls `close`."""
    if not static.is_a(cls, type):
        return False
    names = ("__del__", "close") if natives.is_python_stream(cls) else ("__del__",)
    return any(type(static.find_in_class(cls, name)[1]) is types.FunctionType for name in names)
