"""How built-in and generated reprs are put together, so that their parts can be reached without calling them.

For each kind of repr that is understood, such as a list's or a dataclass's, there is a reader. It gives a `Layout`: the
values inside, and the text that goes round them. Readers use the methods of the built-in base class, never those of a
subclass, so they run none of the program's code.
"""

from __future__ import annotations

import collections
import gc
import heapq
import sys
import types
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from operator import is_, itemgetter
from typing import Any, NamedTuple

from safeinspect import static
from safeinspect.cpython import versions

_COUNTS = static.ids_of(int, bool, float)


class Layout(NamedTuple):
    """The first values inside a repr, and the text round them."""

    opening: str
    closing: str
    length: int
    values: Sequence[Any]
    labels: Sequence[str] = ()  # one for each value, as in `x=1`
    paired: bool = False  # keys and values alternate
    hashed: bool = False  # a debugger may sort or look up the keys
    complete: bool = True  # the real repr reaches nothing but `values`
    pair: tuple[str, str, str] = ("", ": ", "")  # what goes before, between and after a key and its value
    again: str = ""  # what stands for it inside itself, unless that is its brackets round three dots


# Takes a value and the most items to read. None means that this instance is not laid out as its class suggests.
Reader = Callable[[Any, int], "Layout | None"]


def _name(value: object) -> str:
    return static.name_of(type(value))


def _list(value: Any, most: int) -> Layout:
    return Layout("[", "]", list.__len__(value), list.__getitem__(value, slice(most)))


def _tuple(value: Any, most: int) -> Layout:
    length = tuple.__len__(value)
    return Layout("(", ",)" if length == 1 else ")", length, tuple.__getitem__(value, slice(most)), again="(...)")


def _set(value: Any, most: int) -> Layout:
    base: Any = set if static.is_a(value, set) else frozenset
    length = base.__len__(value)
    opening, closing = ("{", "}") if type(value) is set else (f"{_name(value)}({{", "})")
    if not length:
        opening, closing = f"{_name(value)}(", ")"
    values = list(islice(base.__iter__(value), most))
    return Layout(opening, closing, length, values, hashed=True, again=f"{_name(value)}(...)")


def _deque(value: Any, most: int) -> Layout:
    deque: Any = collections.deque
    bound = deque.maxlen.__get__(value)
    closing = "])" if bound is None else f"], maxlen={bound})"
    values = list(islice(deque.__iter__(value), most))
    return Layout(f"{_name(value)}([", closing, deque.__len__(value), values, again="[...]")


def _pairs(opening: str, closing: str, value: Any, items: Iterable[Any], most: int) -> Layout:
    values = list(chain.from_iterable(islice(items, most)))
    return Layout(opening, closing, dict.__len__(value), values, paired=True, hashed=True)


def _dict(value: Any, most: int) -> Layout:
    return _pairs("{", "}", value, dict.items(value), most)


def _named_dict(value: Any, items: Iterable[Any], most: int) -> Layout:
    opening, closing = ("({", "})") if dict.__len__(value) else ("(", ")")
    return _pairs(_name(value) + opening, closing, value, items, most)


def _counter(value: Any, most: int) -> Layout | None:
    """The most common come first, so every count has to be read."""
    kinds = set(map(id, map(type, dict.values(value))))
    owners = [static.find_in_class(type(value), name)[0] for name in ("most_common", "items")]
    if not _COUNTS.issuperset(kinds) or owners[0] is not collections.Counter or owners[1] is not dict:
        return None
    # Only a full sort puts a NaN where the repr does.
    wanted = dict.__len__(value) if most and id(float) in kinds else most
    items = heapq.nlargest(wanted, dict.items(value), key=itemgetter(1))
    return _named_dict(value, items, most)._replace(complete=False)


def _ordered_dict(value: Any, most: int) -> Layout:
    layout = _named_dict(value, _ordered_items(value, most), most)._replace(again="...")
    if versions.ORDERED_DICT_SHOWS_PAIRS and layout.length:
        return layout._replace(opening=f"{_name(value)}([", closing="])", pair=("(", ", ", ")"))
    return layout


def _ordered_items(value: Any, most: int) -> Iterable[Any]:
    """Walking it in its own order hashes the keys, which is harmless only for scalars."""
    items, cursor = [], collections.OrderedDict.__iter__(value)
    for _ in range(min(most, dict.__len__(value))):
        # The cursor holds the key that it will hash next.
        if not all(id(type(held)) in static.SCALARS for held in gc.get_referents(cursor) if held is not value):
            break
        key = next(cursor)
        items.append((key, dict.__getitem__(value, key)))
    else:
        return items
    # The collector is told the keys in their order, and then the dictionary's values, each perhaps with its key.
    by_address = {id(item[0]): item for item in dict.items(value)}
    length, held = len(by_address), gc.get_referents(value)
    end = -length if all(map(is_, held[-length:], dict.values(value))) else -2 * length
    ordered = [by_address.get(id(key)) for key in held[end - length : end]]
    return ordered if len(ordered) == length and all(ordered) else dict.items(value)


def _default_dict(value: Any, most: int) -> Layout:
    factory = vars(collections.defaultdict)["default_factory"].__get__(value)
    known = factory is None or type(factory) is type or type(factory) is types.FunctionType
    opening = f"{_name(value)}({repr(factory) if known else '...'}, {{"
    return _pairs(opening, "})", value, dict.items(value), most)._replace(complete=known)


def _view(value: Any, most: int) -> Layout:
    return Layout(f"{_name(value)}([", "])", len(value), list(islice(value, most)), again="...")


def _mapping_proxy(value: Any, most: int) -> Layout | None:
    mapping = gc.get_referents(value)[0]
    return _pairs("mappingproxy({", "})", mapping, dict.items(mapping), most) if type(mapping) is dict else None


def _slice(value: Any, most: int) -> Layout:
    return Layout("slice(", ")", 3, (value.start, value.stop, value.step))


def _exception(value: Any, most: int) -> Layout:
    arguments = vars(BaseException)["args"].__get__(value) or ()
    return Layout(f"{_name(value)}(", ")", len(arguments), arguments[:most])


def _method(value: Any, most: int) -> Layout | None:
    if type(value.__func__) is not types.FunctionType:
        return None
    return Layout(f"<bound method {static.exact_text(value.__func__.__qualname__)} of ", ">", 1, (value.__self__,))


def _namespace(value: Any, most: int) -> Layout | None:
    fields = static.instance_dict(value)
    names = list(islice(dict.keys(fields), most))
    layout = _fields("namespace" if type(value) is types.SimpleNamespace else _name(value), value, names)
    return layout and layout._replace(length=dict.__len__(fields), again="")


def _named_tuple(value: Any, most: int) -> Layout | None:
    names = static.find_in_class(type(value), "_fields")[1]
    if type(names) is not tuple or len(names) != tuple.__len__(value) or any(type(name) is not str for name in names):
        return None
    return Layout(f"{_name(value)}(", ")", len(names), tuple.__getitem__(value, slice(None)), names)


def _fields(title: str, value: object, names: Sequence[str]) -> Layout | None:
    values = []
    for name in names:
        field = static.read_stored(value, name) if type(name) is str else static.ABSENT
        if field is static.ABSENT or field is static.NEEDS_CODE:
            return None
        values.append(field)
    return Layout(f"{title}(", ")", len(values), values, names, again="...")


def _generated_reader(owner: type, function: types.FunctionType) -> Reader | None:
    """The reader for a `__repr__` that dataclasses or attrs wrote."""
    inner = function.__dict__.get("__wrapped__", function)
    source = inner.__code__.co_filename if type(inner) is types.FunctionType else ""
    namespace = static.namespace_of(owner)
    dataclasses = sys.modules.get("dataclasses")
    if source == "<string>" and inner is not function and dataclasses:
        fields = namespace.get("__dataclass_fields__")
        if type(fields) is not dict or any(type(field) is not dataclasses.Field for field in fields.values()):
            return None
        real = [field for field in fields.values() if field._field_type is dataclasses._FIELD]
        names = [field.name for field in real if field.repr is not False]
        return lambda value, most: _fields(static.qualified_name_of(type(value)), value, names)
    attributes: Any = namespace.get("__attrs_attrs__")
    if source.startswith("<attrs generated") and static.is_a(attributes, tuple):
        shown = [each for each in tuple.__iter__(attributes) if static.read_stored(each, "repr") is not False]
        if all(static.read_stored(each, "repr") is True for each in shown):
            names = [static.read_stored(each, "name") for each in shown]
            return lambda value, most: _fields(static.qualified_name_of(type(value)).split(">.")[-1], value, names)
    return None


_READERS: dict[int, Reader] = {
    id(list): _list,
    id(tuple): _tuple,
    id(set): _set,
    id(frozenset): _set,
    id(dict): _dict,
    id(slice): _slice,
    id(type({}.keys())): _view,
    id(type({}.values())): _view,
    id(type({}.items())): _view,
    id(BaseException): _exception,
    id(collections.deque): _deque,
    id(collections.defaultdict): _default_dict,
    id(collections.OrderedDict): _ordered_dict,
    id(collections.Counter): _counter,
    id(types.MappingProxyType): _mapping_proxy,
    id(types.MethodType): _method,
    id(types.SimpleNamespace): _namespace,
}
_CONTAINERS: tuple[tuple[type, Reader], ...] = (
    (list, _list),
    (tuple, _tuple),
    (set, _set),
    (frozenset, _set),
    (collections.deque, _deque),
    (collections.OrderedDict, _ordered_dict),
    (dict, _dict),
)
_MAY_BE_EMPTY = static.SCALARS | static.ids_of(*(base for base, _ in _CONTAINERS))
_NAMED_TUPLE_REPR = vars(collections.namedtuple("Sample", ""))["__repr__"].__code__


def repr_reader(cls: type) -> Reader | None:
    """How to lay out the repr of this class's instances, if it is one that is understood."""
    owner, function = static.find_in_class(cls, "__repr__")
    if id(owner) in _READERS:
        return _READERS[id(owner)]
    if owner is None or type(function) is not types.FunctionType:
        return None
    if function.__code__ is _NAMED_TUPLE_REPR:
        return _named_tuple if type.__subclasscheck__(tuple, cls) else None
    return _generated_reader(owner, function)


def is_set(value: object) -> bool:
    return static.is_a(value, set) or static.is_a(value, frozenset)


def is_blank(value: object) -> bool:
    """Whether a cache may hold this before it is filled. Any number counts, since a counter is no cache."""
    cls = type(value)
    return cls is object or cls is int or cls is float or (id(cls) in _MAY_BE_EMPTY and not value)


def stored_objects(value: object, most: int) -> list[object]:
    """Those of a built-in container's first items that are no numbers or texts."""
    items = stored_items(value, most)
    return [item for item in items.values if id(type(item)) not in static.SCALARS] if items else []


def stored_items(value: object, most: int) -> Layout | None:
    """What a built-in container, or a subclass of one, really holds."""
    return next((reader(value, most) for base, reader in _CONTAINERS if static.is_a(value, base)), None)
