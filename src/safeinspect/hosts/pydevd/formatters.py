"""The debuggers' own formatters and resolvers, as the inspector's `Formatter`."""

from __future__ import annotations

import collections
import contextlib
import html
import inspect
import re
import sys
import threading
import types
import warnings
from itertools import islice
from typing import Any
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
from safeinspect.hosts.patches import stock
from safeinspect.hosts.pydevd import members
from safeinspect.hosts.pydevd.dialects import DIALECT
from safeinspect.pause import Formatter, Found, ListingKind, Row, Style
from safeinspect.static import text
from safeinspect.static.traits import TraitsCache

# A value of each group, for asking the debugger where a name goes without showing it the real one.
SAMPLES = {"function": len, "class": int, "": None}

_GROUPS = {"function variables": "function", "class variables": "class"}
_LISTING_KINDS = {
    **dict.fromkeys(("NoneType", "DefaultResolver"), ListingKind.MEMBERS),
    **dict.fromkeys(
        ("TupleResolver", "DequeResolver", "SetResolver", "DictResolver", "OrderedDictResolver"), ListingKind.ITEMS
    ),
}
_CUT_BY_DAP = (list, tuple, set, frozenset, dict, collections.deque)
_XML_ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')
_GAVE_UP = "Unable to get repr for"
_DAP_GAVE_UP = re.compile(r"^An exception was raised|<\w+, len\(\) = \w+>")
_PARENT = "\0"
_LONG = 20_000  # characters or keys; up to here the debugger's own formatter is cheap enough


def uses_dap() -> bool:
    debugger = pydevd_constants.get_global_debugger()
    return "Json" in type(getattr(debugger, "cmd_factory", None)).__name__


def for_this_session() -> Formatter:
    return DapFormatter() if uses_dap() else PyCharmFormatter() if DIALECT.has_type_renderers else LineFormatter()


def tell_user(message: str) -> None:
    line = f"safeinspect: {message}\n"
    debugger = pydevd_constants.get_global_debugger()
    if uses_dap() and debugger.writer is not None:
        debugger.writer.add_command(debugger.cmd_factory.make_io_message(line, 2))
        return
    # The program may have put a buffer in place of stderr; the debugger's own redirection leads to the IDE.
    stream = sys.stderr if "pydev" in type(sys.stderr).__module__ else sys.__stderr__
    with contextlib.suppress(Exception):
        print(line, end="", file=stream, flush=True)


def _is_the_programs(thread: object) -> bool:
    return static.read_stored(thread, "is_pydev_daemon_thread") is not True


class _Unheard:
    """A class that no plugin can know."""


def _provides(provider: Any, cls: type) -> bool:
    try:
        return bool(provider.can_provide(cls, cls.__name__))
    except Exception:
        return False


class _PydevdFormatter(Formatter):
    has_pane = takes_proofs = True

    def __init__(self) -> None:
        self._has_threads = False
        pydevd_xml._TYPE_RESOLVE_HANDLER._initialize()  # again, for what has been imported since the last pause
        providers = pydevd_extension_utils.extensions_of_type(StrPresentationProvider)
        # A plugin that offers text for any type is the debugger's formatter, and knows nothing of this value's.
        self._providers = [provider for provider in providers if not _provides(provider, _Unheard)]
        self._has_general_provider = len(self._providers) < len(providers)
        self.page_size = 1 + getattr(pydevd_constants, "PYDEVD_CONTAINER_RANDOM_ACCESS_MAX_ITEMS", 300)

    def is_customised(self, value: object) -> bool:
        if any(_provides(provider, type(value)) for provider in self._providers):
            return True
        if not self._has_general_provider or id(type(value)) in static.SCALARS:
            return False
        # How much of a container it reads is not known, so all of it has to be inert.
        survey = text.Survey(value, text.Reach(_LONG), TraitsCache())
        return survey.too_long or bool(survey.active)

    def is_own(self, value: object) -> bool:
        return id(type(value)) in DIALECT.buckets

    def listed_value(self, value: Any) -> object:
        return value.value if self.is_own(value) else value

    def group(self, value: object) -> str:
        if id(type(value)) in static.SCALARS:
            return ""
        return _GROUPS.get(stock(pydevd_resolver.get_var_scope)("name", value, "", False), "")

    def around_getter(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext() if DIALECT.silences_requests else pydevd_resolver.suppress_warnings()

    def error_text(self, lister: str, name: str, error: Exception) -> str | None:
        return members.error_text(lister, error)

    def listing_kind(self, value: object) -> ListingKind:
        resolver = type(pydevd_xml.get_type(value)[2])
        return (
            _LISTING_KINDS.get(resolver.__name__, ListingKind.CUSTOM)
            if "pydevd_plugin" not in resolver.__module__
            else ListingKind.CUSTOM
        )

    def children(self, value: object, style: Style) -> list[Found] | None:
        resolver = pydevd_xml.get_type(value)[2]
        if resolver is None:
            return []
        # Other resolvers may compute with what the default one lists, so they must get real values.
        home = type(resolver).__module__
        stock_resolver = (
            home in (pydevd_resolver.__name__, members.PANDAS_PLUGIN) and type(value) is not types.FrameType
        )
        with members.deferring(value) if stock_resolver else contextlib.nullcontext():
            listed = [_found(*entry) for entry in self._entries(resolver, value, style)]
        return listed if stock_resolver else [found._replace(lister=members.PLUGIN_LISTER) for found in listed]

    def resolve(self, value: object, name: str) -> object:
        return pydevd_xml.get_type(value)[2].resolve(value, name)

    def _entries(self, resolver: Any, value: object, style: Style) -> list[tuple[Any, Any, Any]]:
        return [(name, child, None) for name, child in resolver.get_dictionary(value).items()]

    def members(self, names: list[str]) -> list[Found]:
        return [_found(name, token, f".{name}") for name, token in members.tokens_for(names).items()]

    def tell_user(self, message: str) -> None:
        tell_user(message)

    def program_may_be_running(self) -> bool:
        # A thread that has ended since the last request counts too.
        threads = list(vars(threading)["_active"].values())
        had_threads, self._has_threads = self._has_threads, sum(map(_is_the_programs, threads)) > 1
        return had_threads or self._has_threads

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
    if suffix is not None:
        before, _, after = (suffix(_PARENT) if callable(suffix) else _PARENT + suffix).partition(_PARENT)
        edit = before, after
    if type(value) is members.Token:
        return Found(str(name), attribute=value.attribute, edit=edit, lister=value.lister)
    return Found(str(name), value, edit=edit)


def _check_for_exit(value: object, shown: str) -> str:
    """The debugger swallows even SystemExit. Asking again lets one through, to be reported."""
    if shown.startswith(_GAVE_UP):
        with contextlib.suppress(Exception):
            repr(value)
    return static.exact_text(shown)


class DapFormatter(_PydevdFormatter):
    """Its options are DAP's `format`, and the `context` and limits of an evaluate request."""

    def __init__(self) -> None:
        super().__init__()
        self.probes_values = self._has_general_provider  # as in PyCharm's debugpy, which adds `shape` and `dtype`

    def reach(self, style: Style) -> text.Reach:
        return text.Reach(2**16, self._items_read)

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
        if type(value) is dict and len(value) > _LONG:
            first = list(islice(value.items(), 100))
            if all(id(type(key)) in static.SCALARS for key, _ in first):
                return dict(first)
        return value

    def row(self, value: object, style: Style) -> Row:
        from _pydevd_bundle.pydevd_suspended_frames import _ObjectVariable

        options = dict(style.options)
        variable = _ObjectVariable(self, "", value, lambda variable: None)
        data = stock(_ObjectVariable.get_var_data)(variable, _dap_format(options), **options)
        attributes = tuple((each, "") for each in data.get("presentationHint", {}).get("attributes", ()))
        shown = _check_for_exit(value, data["value"])
        if type(value) is not str and _DAP_GAVE_UP.search(shown):
            self._probe_elements(value, style)
        return Row(static.exact_text(data["type"]), "", shown, bool(data["variablesReference"]), extras=attributes)

    def _probe_elements(self, value: object, style: Style) -> None:
        """The debugger gives up on a whole container if one element raises. Raising here has it shown by its parts."""
        for element in text.Survey(value, self.reach(style), TraitsCache()).active:
            if element is not value:
                isinstance(element, str)
                hasattr(element, "__iter__")

    def _entries(self, resolver: Any, value: object, style: Style) -> list[tuple[Any, Any, Any]]:
        if hasattr(resolver, "get_contents_debug_adapter_protocol"):
            return list(resolver.get_contents_debug_adapter_protocol(value, fmt=_dap_format(dict(style.options))))
        entries = super()._entries(resolver, value, style)
        return sorted(entries, key=lambda entry: pydevd_resolver.sorted_attributes_key(entry[0]))

    def members(self, names: list[str]) -> list[Found]:
        return super().members(sorted(names, key=pydevd_resolver.sorted_attributes_key))


def _dap_format(options: dict[str, Any]) -> dict[str, bool] | None:
    return {key: True for key in ("hex", "rawString") if options.pop(key, False)} or None


class LineFormatter(_PydevdFormatter):
    """For PyDev. The option `deferred` leaves the text out where the IDE will ask for it later."""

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
        return Row(type_name, module, _check_for_exit(value, unquote(shown)), expandable, extras=extras)

    def _renderer_option(self) -> dict[str, Any]:
        return {}


class PyCharmFormatter(LineFormatter):
    """It also applies the user's type renderers."""

    probes_values = True
    length_name = "__len__"

    def __init__(self) -> None:
        super().__init__()
        debugger = pydevd_constants.get_global_debugger()
        self._renderers: dict[str, Any] = getattr(debugger, "get_user_type_renderers", dict)() or {}
        self.page_size = pydevd_resolver.MAX_ITEMS_TO_HANDLE

    def reach(self, style: Style) -> text.Reach:
        return text.Reach(_LONG, self._items_read if hasattr(pydevd_xml, "get_value_repr") else self._items_read_by_223)

    @staticmethod
    def _items_read(cls: type, length: int, depth: int) -> int | None:
        if cls is str:
            return 0
        sorted_first = length > 256 and (cls is dict or cls is set or cls is frozenset)
        return None if sorted_first or not any(cls is each for each in _CUT_BY_DAP) else 256 * (depth < 6)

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

    def group(self, value: object) -> str:
        if id(type(value)) in static.SCALARS:
            return ""
        with contextlib.suppress(Exception):
            if inspect.isroutine(value) or isinstance(value, types.MethodWrapperType):
                return "function"
        return ""

    def _entries(self, resolver: Any, value: object, style: Style) -> list[tuple[Any, Any, Any]]:
        renderer = None if style.offset else self._renderer(value)
        if renderer is not None:
            listed = pydevd_vars._resolve_custom_variable_fields(value, "", resolver, 0, renderer)
        else:
            listed = resolver.get_dictionary(
                pydevd_utils.VariableWithOffset(value, style.offset) if style.offset else value
            )
        return [(name, child, None) for name, child in listed.items()]
