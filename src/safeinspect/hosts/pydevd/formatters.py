"""The debuggers' own formatters and resolvers, as the inspector's `Formatter`."""

from __future__ import annotations

import collections
import contextlib
import functools
import html
import inspect
import re
import sys
import types
import warnings
from itertools import islice
from typing import Any, TypeVar
from urllib.parse import unquote

from _pydevd_bundle import (
    pydevd_constants,
    pydevd_extension_utils,
    pydevd_resolver,
    pydevd_utils,
    pydevd_vars,
    pydevd_xml,
)
from _pydevd_bundle.pydevd_extension_api import StrPresentationProvider

from safeinspect import static
from safeinspect.hosts.patches import UnexpectedInternals, stock
from safeinspect.hosts.pydevd import groups, members
from safeinspect.hosts.pydevd.dialects import DIALECT
from safeinspect.hosts.pydevd.messages import tell_user, uses_dap
from safeinspect.inspection import Formatter, Found, ListingKind, Row, Style
from safeinspect.static import text
from safeinspect.static.plain import PlainValues
from safeinspect.static.traits import TraitsCache

F = TypeVar("F", bound="_PydevdFormatter")

_CUT_BY_DAP = (list, tuple, set, frozenset, dict, collections.deque)
_XML_ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')
_GAVE_UP = "Unable to get repr for"
_DAP_GAVE_UP, _DAP_GAVE_ONLY_A_LENGTH = "An exception was raised", re.compile(r"<\w+, len\(\) = \w+>")
_OWN_PLUGINS = "pydevd_plugins.extensions.types."
_PARENT = "\0"
_ROW_FIELDS = {"name", "value", "type", "variablesReference"}  # of DAP, which a `Row` has places for
_USES_REPRLIB = hasattr(pydevd_xml, "get_value_repr")  # PyCharm, from 2023
_REPRLIB_ITEMS = 256
_QUICK = 2**20  # keys to sort, or bytes to quote
_LONG = 20_000  # characters or keys; up to here the debugger's own formatter is cheap enough


def for_this_session() -> Formatter:
    return tried(
        DapFormatter() if uses_dap() else PyCharmFormatter() if DIALECT.has_type_renderers else LineFormatter()
    )


def tried(formatter: F) -> F:
    """Raises if the debugger is not as this formatter expects. In a look, that would pass for a fault of the value."""
    if type(formatter) not in _working:
        formatter.try_out()
        _working.add(type(formatter))
    return formatter


_working: set[type] = set()


def _resolver_of(value: object) -> Any:
    return pydevd_xml.get_type(value)[2]


@functools.cache
def _listing_kinds() -> dict[type, ListingKind]:
    """By the class of each resolver that the debugger itself has for objects and for the built-in containers."""
    containers: tuple[object, ...] = ((), {}, set(), collections.deque(), collections.OrderedDict())
    kinds = {type(_resolver_of(each)): ListingKind.ITEMS for each in containers}
    kinds[type(pydevd_resolver.defaultResolver)] = ListingKind.MEMBERS
    own = {cls: kind for cls, kind in kinds.items() if cls.__module__ == pydevd_resolver.__name__}
    return {**own, type(None): ListingKind.MEMBERS}


@functools.cache
def _length_name() -> str:
    """What the debugger calls the row that has a container's length."""
    listed = pydevd_resolver.tupleResolver.get_dictionary((None,))
    return str(next(name for name, value in listed.items() if type(value) is int))


def _items_read_by_reprlib(cls: type, length: int, depth: int) -> int | None:
    """PyCharm's text is reprlib's, which cuts the exact built-in types and leaves all others to their own `repr`."""
    if cls is str:
        return 0
    sorted_first = length > _REPRLIB_ITEMS and (cls is dict or cls is set or cls is frozenset)
    return None if sorted_first or not any(cls is each for each in _CUT_BY_DAP) else _REPRLIB_ITEMS * (depth < 6)


def _items_slow_in_reprlib(cls: type, length: int, depth: int) -> int | None:
    """As above, less what it reads whole but quickly: the keys that it sorts, and bytes."""
    if length > _QUICK:
        return _items_read_by_reprlib(cls, length, depth)
    return 0 if cls is bytes or cls is bytearray else _items_read_by_reprlib(cls, 0, depth)


def _cuts_like_reprlib(provider: Any) -> bool:
    """Whether a plugin stops reading a long container where `_items_read_by_reprlib` says."""
    spy = _Spy()
    with contextlib.suppress(Exception):
        provider.get_str([None] * _REPRLIB_ITEMS + [spy])
        provider.get_str([[[[[[[spy]]]]]]])
        return not spy.was_read
    return False


class _Spy:
    was_read = False

    def __repr__(self) -> str:
        self.was_read = True
        return ""


class _Unheard:
    """A class that no plugin can know."""


def _provides(provider: Any, cls: type) -> bool:
    try:
        return bool(provider.can_provide(cls, cls.__name__))
    except Exception:
        return False


class _PydevdFormatter(Formatter):
    has_pane = takes_proofs = takes_stand_ins = True

    def __init__(self) -> None:
        pydevd_xml._TYPE_RESOLVE_HANDLER._initialize()  # again, for what has been imported since the last pause
        providers = pydevd_extension_utils.extensions_of_type(StrPresentationProvider)
        # A plugin that offers text for any type is the debugger's formatter, and knows nothing of this value's.
        self._providers = [provider for provider in providers if not _provides(provider, _Unheard)]
        self._general_providers = [provider for provider in providers if _provides(provider, _Unheard)]
        self._provided: dict[int, tuple[type, list[str]]] = {}  # by address, a class and the plugins that have its text
        self._reach_is_known = not self._general_providers
        self.page_size = 1 + getattr(pydevd_constants, "PYDEVD_CONTAINER_RANDOM_ACCESS_MAX_ITEMS", 300)
        self.length_name = _length_name()

    def try_out(self) -> None:
        """Use each of the debugger's functions that a look needs, on values of our own."""
        for sample in (_Unheard(), [None], len):
            self.row(sample, Style())
            self.listing_kind(sample)
            self.children(sample, Style())
        self.is_customised(_Unheard())
        self.members(["name"])
        self.around_getter()
        if self.group(len) != groups.ROUTINE:
            raise UnexpectedInternals("the debugger's groups cannot be read")

    def is_customised(self, value: object) -> bool:
        cls = type(value)
        if id(cls) not in self._provided:
            self._provided[id(cls)] = cls, [type(each).__module__ for each in self._providers if _provides(each, cls)]
        if plugins := self._provided[id(cls)][1]:
            # The debugger's own plugins read no more of a plain array or table than its repr may.
            return not (all(each.startswith(_OWN_PLUGINS) for each in plugins) and value in PlainValues())
        if self._reach_is_known or id(type(value)) in static.SCALARS:
            return False
        # How much of a container it reads is not known, so all of it has to be inert.
        survey = text.Survey(value, text.Reach(_LONG), TraitsCache())
        return survey.too_long or bool(survey.active)

    def is_own(self, value: object) -> bool:
        return id(type(value)) in DIALECT.buckets

    def listed_value(self, value: Any) -> object:
        return value.value if self.is_own(value) else value

    def group(self, value: object) -> str:
        with contextlib.suppress(Exception):  # from a `__class__` that raises
            if DIALECT.has_scopes:
                return groups.kind_of(value)
            if id(type(value)) not in static.SCALARS and groups.is_routine(value):
                return groups.ROUTINE
        return groups.ORDINARY

    def around_getter(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext() if DIALECT.silences_requests else pydevd_resolver.suppress_warnings()

    def error_text(self, lister: str, name: str, error: Exception) -> str | None:
        return members.error_text(lister, error)

    def listing_kind(self, value: object) -> ListingKind:
        return _listing_kinds().get(type(_resolver_of(value)), ListingKind.CUSTOM)

    def children(self, value: object, style: Style) -> list[Found] | None:
        resolver = _resolver_of(value)
        if resolver is None:
            return []
        # Other resolvers may compute with what the default one lists, so they must get real values.
        home = type(resolver).__module__
        stock_resolver = (
            home in (pydevd_resolver.__name__, members.PANDAS_PLUGIN) and type(value) is not types.FrameType
        )
        deferring = members.deferring(value, without_methods=groups.ROUTINE in style.folded)
        with deferring if stock_resolver else contextlib.nullcontext():
            listed = [_found(*entry) for entry in self._entries(resolver, value, style)]
        return listed if stock_resolver else [found._replace(lister=members.PLUGIN_LISTER) for found in listed]

    def resolve(self, value: object, name: str) -> object:
        return _resolver_of(value).resolve(value, name)

    def _entries(self, resolver: Any, value: object, style: Style) -> list[tuple[Any, Any, Any]]:
        return [(name, child, None) for name, child in resolver.get_dictionary(value).items()]

    def members(self, names: list[str]) -> list[Found]:
        return [_found(name, token, f".{name}") for name, token in members.tokens_for(names).items()]

    def tell_user(self, message: str) -> None:
        tell_user(message)

    def prepare_copy(self) -> None:
        # With no debugger, pydevd's hooks on threads, timers and output do nothing.
        pydevd_constants.GlobalDebuggerHolder.global_dbg = None
        if DIALECT.silences_requests:  # This copy may have been made outside one, with warnings as errors.
            warnings.simplefilter("ignore")
        # Its frame evaluator takes more stack for each call than the copy's recursion budget allows for.
        stop = getattr(sys.modules.get("_pydevd_frame_eval.pydevd_frame_eval_main"), "stop_frame_eval", None)
        if stop is not None:
            stop()


def _found(name: object, value: object, suffix: Any) -> Found:
    edit = None
    if callable(suffix):
        before, _, after = suffix(_PARENT).partition(_PARENT)
        edit = before, after
    elif suffix is not None:
        edit = "", suffix
    if type(value) is members.Token:
        return Found(str(name), static.ABSENT, value.attribute, edit, value.lister)
    return Found(str(name), value, edit=edit)


def check_for_exit(value: object, shown: str) -> str:
    """The debugger swallows even SystemExit. Asking again lets one through, to be reported."""
    if shown.startswith(_GAVE_UP):
        with contextlib.suppress(Exception):
            repr(value)
    return static.exact_text(shown)


class DapFormatter(_PydevdFormatter):
    """Its options are DAP's `format`, and the `context` and limits of an evaluate request."""

    holds_values = True

    def __init__(self) -> None:
        super().__init__()
        # PyCharm's debugpy makes its text in such a plugin, and adds `shape` and `dtype`.
        self.probes_values = self.asks_for_str = bool(self._general_providers)
        self._reach_is_known = all(map(_cuts_like_reprlib, self._general_providers))
        self._own_reach = text.Reach(2**16, self._items_read)
        self._variable = _variable_for(None)
        self._get_var_data = stock(type(self._variable).get_var_data)

    def reach(self, style: Style) -> text.Reach:
        if not self._general_providers:
            return self._own_reach
        return text.Reach(2**16, None if style.asked else _items_read_by_reprlib)  # The console's text is not trimmed.

    def is_customised(self, value: object) -> bool:
        """A long value of plain data keeps the plugin's own text, as long as that is quick to make."""
        if super().is_customised(value):
            return True
        if not self._general_providers or not text.Survey(value, self.reach(Style()), TraitsCache()).too_long:
            return False
        survey = text.Survey(value, text.Reach(2**16, _items_slow_in_reprlib), TraitsCache())
        return not (survey.too_long or survey.active)

    @staticmethod
    def _items_read(cls: type, length: int, depth: int) -> int | None:
        if cls is str or cls is bytes or (cls is bytearray and length > 60):
            return 0
        if not any(type.__subclasscheck__(base, cls) for base in _CUT_BY_DAP):
            return None
        owner = static.find_in_class(cls, "__repr__")[0]
        if not any(owner is base for base in (*_CUT_BY_DAP, collections.OrderedDict)):
            return 0 if length > 60 else None  # it gives only the length of a long one
        # It makes a list of all the keys first.
        return None if length > _LONG and type.__subclasscheck__(dict, cls) else (60, 20, 0)[min(depth, 2)]

    def shorten(self, value: Any) -> object:
        if type(value) is dict and len(value) > _LONG and not self._general_providers:
            first = list(islice(value.items(), 100))
            if all(id(type(key)) in static.SCALARS for key, _ in first):
                return dict(first)
        return value

    def row(self, value: object, style: Style) -> Row:
        data = stock_data(value, **dict(style.options)) if style.options else self._usual_data(value)
        is_usual = data.keys() <= _ROW_FIELDS
        extras = () if is_usual else tuple(field for field in data.items() if field[0] not in _ROW_FIELDS)
        shown = check_for_exit(value, data["value"])
        has_only_a_length = "len()" in shown and _DAP_GAVE_ONLY_A_LENGTH.search(shown)
        if type(value) is not str and (has_only_a_length or shown.startswith(_DAP_GAVE_UP)):
            self._probe_elements(value, style)
        return Row(static.exact_text(data["type"]), "", shown, bool(data["variablesReference"]), "", extras)

    def _usual_data(self, value: object) -> Any:
        """As `stock_data` with no options. One variable serves all of this thread's rows, which may be thousands."""
        variable = self._variable
        outer, variable.value = variable.value, value
        try:
            return self._get_var_data(variable)
        finally:
            variable.value = outer

    def _probe_elements(self, value: object, style: Style) -> None:
        """The debugger gives up on a whole container if one element raises. Raising here has it shown by its parts."""
        for element in text.Survey(value, self.reach(style), TraitsCache()).active:
            if element is not value:
                isinstance(element, str)
                hasattr(element, "__iter__")

    def _entries(self, resolver: Any, value: object, style: Style) -> list[tuple[Any, Any, Any]]:
        fmt = _dap_format(dict(style.options))
        if hasattr(resolver, "get_contents_debug_adapter_protocol"):
            return list(resolver.get_contents_debug_adapter_protocol(value, fmt=fmt))
        # Such a resolver leaves the order to the debugger, whose listing is taken from it just before it is grouped.
        entries: list[tuple[Any, Any, Any]] = []

        def take(listed: list[tuple[Any, Any, Any]], handle_return_values: bool) -> tuple[list[Any], list[Any]]:
            entries.extend(listed)
            return [], []

        variable = _variable_for(value)
        variable._group_entries = take
        inspect.unwrap(type(variable).get_children_variables)(variable, fmt)
        return entries

    def members(self, names: list[str]) -> list[Found]:
        return [_found(*entry) for entry in members.dap_entries_for(names)]

    def try_out(self) -> None:
        super().try_out()
        # Once the debugger holds a node, it is too late to find that one of these is missing.
        variable = _variable_for(None)
        for name in (
            "name",
            "value",
            "py_db",
            "frame",
            "evaluate_name",
            "get_variable_reference",
            "_register_variable",
        ):
            getattr(variable, name)


def _variable_for(value: object) -> Any:
    """One of the debugger's variables, which is in no frame and is known to no editor."""
    return sys.modules["_pydevd_bundle.pydevd_suspended_frames"]._ObjectVariable(_Unheard, "", value, type)


def stock_data(value: object, **options: Any) -> dict[str, Any]:
    """The debugger's own row for a value, over DAP."""
    variable = _variable_for(value)
    return stock(type(variable).get_var_data)(variable, _dap_format(options), **options)  # type: ignore[no-any-return]


def _dap_format(options: dict[str, Any]) -> dict[str, bool] | None:
    return (options and {key: True for key in ("hex", "rawString") if options.pop(key, False)}) or None


class LineFormatter(_PydevdFormatter):
    """For PyDev. The option `deferred` leaves the text out where the IDE will ask for it later."""

    gesture = "expand"

    probes_values = True  # PyDev asks for `str`, and PyCharm for the length and the shape.

    def reach(self, style: Style) -> text.Reach:
        return text.Reach(_LONG, self._items_read)

    @staticmethod
    def _items_read(cls: type, length: int, depth: int) -> int | None:
        return 0 if not depth and length > 300 and (cls is list or cls is tuple) else None

    def shorten(self, value: Any) -> object:
        return value[: _LONG // 2] if type(value) is str else value

    def item_name(self, key_text: str, key_id: int) -> str:
        return f"{key_text} ({key_id})"

    def shows_text(self, value: object, style: Style) -> bool:
        return not dict(style.options).get("deferred") or stock(pydevd_xml.should_evaluate_full_value)(value)

    def row(self, value: object, style: Style) -> Row:
        full = self.shows_text(value, style)
        markup = stock(pydevd_xml.var_to_xml)(value, "", not style.whole, "", full, **self._renderer_option())
        found = dict(_XML_ATTRIBUTE.findall(markup))
        type_name, module, shown = (html.unescape(found.pop(key, "")) for key in ("type", "qualifier", "value"))
        expandable = "isContainer" in found
        extras = tuple(pair for pair in found.items() if pair[0] not in ("name", "scope", "isContainer"))
        return Row(type_name, module, check_for_exit(value, unquote(shown)), expandable, extras=extras)

    def _renderer_option(self) -> dict[str, Any]:
        return {}


class PyCharmFormatter(LineFormatter):
    """It also applies the user's type renderers."""

    def __init__(self, renderers: dict[str, Any] | None = None) -> None:
        super().__init__()
        if renderers is None:
            debugger = pydevd_constants.get_global_debugger()
            renderers = debugger and debugger.get_user_type_renderers()
        self._renderers = renderers or {}
        self.page_size = pydevd_resolver.MAX_ITEMS_TO_HANDLE

    def reach(self, style: Style) -> text.Reach:
        return text.Reach(_LONG, _items_read_by_reprlib if _USES_REPRLIB else self._items_read_by_223)

    @staticmethod
    def _items_read_by_223(cls: type, length: int, depth: int) -> int | None:
        cut = not depth and cls is not collections.deque and any(cls is each for each in _CUT_BY_DAP)
        return pydevd_resolver.MAX_ITEMS_TO_HANDLE + 1 if cut else None

    def _renderer(self, value: object) -> Any:
        return pydevd_xml.try_get_type_renderer_for_var(value, self._renderers) if self._renderers else None

    def _renderer_option(self) -> dict[str, Any]:
        return {"user_type_renderers": self._renderers} if self._renderers else {}

    def is_customised(self, value: object) -> bool:
        return self._renderer(value) is not None or super().is_customised(value)

    def listing_kind(self, value: object) -> ListingKind:
        return ListingKind.CUSTOM if self._renderer(value) else super().listing_kind(value)

    def _entries(self, resolver: Any, value: object, style: Style) -> list[tuple[Any, Any, Any]]:
        renderer = None if style.offset else self._renderer(value)
        if renderer is not None:
            listed = pydevd_vars._resolve_custom_variable_fields(value, "", resolver, 0, renderer)
        else:
            listed = resolver.get_dictionary(
                pydevd_utils.VariableWithOffset(value, style.offset) if style.offset else value
            )
        return [(name, child, None) for name, child in listed.items()]
