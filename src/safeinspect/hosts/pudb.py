"""pudb's Variables pane, with its watches, and the text of the exception that it has caught.

pudb walks the tree of variables at each stop, and makes a widget for each as it goes. Here its walk is done twice over.
A recorder takes one step of it inside a look, and keeps plain data: one value's text, or the lines under it. The real
walker then gets only that data. What is typed in pudb's shell runs as usual.
"""

from __future__ import annotations

import _thread
import contextlib
import functools
import inspect
import sys
import types
import warnings
from collections.abc import Callable, Iterator
from json import dumps, loads
from typing import Any

from safeinspect import static
from safeinspect.hosts import single_values, tracebacks, views
from safeinspect.hosts.host import Host
from safeinspect.hosts.patches import assigned, stock
from safeinspect.inspection import Found, Inspector, ListingKind, Node, Row, Style
from safeinspect.static import expressions
from safeinspect.static.plain import is_array

_VIEW = "pudb.var_view"
_WITHOUT_TEXT = {"default", "type", "id"}  # the stringifiers that ask a container or an object for its length at most
_BUILT_IN = {*_WITHOUT_TEXT, "repr", "str"}
_ROUTINE = "routine"
_LINE = "line"  # in place of the first half of a child's expression; the other half has pudb's label and path


class _Thread(_thread._local):
    pane: _Pane | None = None


_this_thread = _Thread()


class _Member(str):
    """The name of an attribute whose getter has not run."""


class _Unread:
    """Has an object's names, and gives each name in place of the attribute."""

    def __init__(self, owner: object) -> None:
        object.__setattr__(self, "names", dir(owner))

    def __dir__(self) -> Any:
        return object.__getattribute__(self, "names")

    def __getattribute__(self, name: str) -> _Member:
        return _Member(name)


@functools.cache
def _recorder_class() -> Any:
    base: Any = sys.modules[_VIEW].ValueWalker

    class Recorder(base):  # type: ignore[misc]
        """A walker that goes no deeper, and keeps the lines that it would have made."""

        def __init__(self, settings: object) -> None:
            super().__init__(settings)
            self.lines: list[Found] = []

        def add_item(self, parent: object, label: str, text: str | None, id_path: str, *_: object) -> None:
            self.lines.append(Found(label, None, edit=(_LINE, dumps([label, id_path, text]))))

        def walk_value(self, parent: object, label: str, value: Any, id_path: str) -> None:
            attribute = static.exact_text(value) if type(value) is _Member else None
            self.lines.append(Found(label, value, attribute, (_LINE, dumps([label, id_path]))))

        def walk_container(self, *_: object) -> None:
            pass

        walk_attributes = walk_container

    return Recorder


def _style(path: str, *, folded: tuple[str, ...] = ()) -> Style:
    return Style(options=(("path", path),), folded=folded)


class _Formatter(views.View):
    def __init__(self, settings: Any) -> None:
        super().__init__(repr)
        self._view, self._settings = sys.modules[_VIEW], settings
        self._recorder = functools.partial(_recorder_class(), settings)
        in_use = [settings.get_inspect_info("", read_only=True), *settings.id_path_to_iinfo.values()]
        for each in in_use:
            self._view.get_stringifier(each)  # The user's own is loaded on first use, which must not be in a look.
        self._stringifiers = {each.display_type for each in in_use}

    def is_customised(self, value: object) -> bool:
        has_hook = static.find_in_class(type(value), "safely_stringify_for_pudb")[0] is not None
        return has_hook or not self._stringifiers <= _BUILT_IN

    def is_own(self, value: object) -> bool:
        is_measured = id(type(value)) in static.CONTAINERS or is_array(value)
        return (is_measured and self._stringifiers <= _WITHOUT_TEXT) or super().is_own(value)

    def shows_text(self, value: object, style: Style) -> bool:
        return not self._stringifiers <= _WITHOUT_TEXT

    def group(self, value: object) -> str:
        return _ROUTINE if inspect.isroutine(value) else ""

    def row(self, value: object, style: Style) -> Row:
        recorder = self._recorder()
        stock(self._view.ValueWalker.walk_value)(recorder, None, "", value, style.options[0][1])
        return Row(text=loads(recorder.lines[0].edit[1])[2])

    @contextlib.contextmanager
    def around_getter(self) -> Iterator[None]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield

    def listing_kind(self, value: object) -> ListingKind:
        has_hooks = any(static.overrides(type(value), name) for name in ("__iter__", "__getattr__"))
        return ListingKind.CUSTOM if has_hooks else super().listing_kind(value)

    def children(self, value: object, style: Style) -> list[Found]:
        walker, recorder, path = self._view.ValueWalker, self._recorder(), style.options[0][1]
        walker.walk_container(recorder, None, path, value, path)
        options = self._settings.get_inspect_info(path, read_only=True)
        options = types.SimpleNamespace(**{**vars(options), "show_methods": True})  # Their rows will tell.
        walker.walk_attributes(recorder, None, path, _Unread(value), path, options)
        return list(recorder.lines)


class _Pane:
    """One refresh."""

    def __init__(self, inspector: Inspector) -> None:
        self.inspector = inspector

    def add(self, walker: Any, parent: object, label: str, node: Node, path: str, style: Style, *more: object) -> None:
        row = self.inspector.row(node, style)
        if row.error:
            error = sys.modules[_VIEW].WatchEvalError()
            self.add(walker, parent, label, self.inspector.root(error), path, _style(path), *more)
        elif not row.folded:
            item = walker.add_item(parent, label, row.text, path, *more)
            options = walker.frame_var_info.get_inspect_info(path, read_only=True)
            if options.show_detail:
                self._add_children(walker, item, node, path, () if options.show_methods else (_ROUTINE,))

    def _add_children(self, walker: Any, item: object, node: Node, path: str, folded: tuple[str, ...]) -> None:
        self.inspector.restart_clock()
        lines = []
        for child in self.inspector.children(self.inspector.reopen(node), _style(path)):
            before, after = child.edit or ("", f"[{child.name}]")
            # The inspector has lines of its own for a listing or a text that has failed.
            own = [child.name if before else after, f"{path}{before}{after}"]
            label, child_path, *text = loads(after) if before == _LINE else own
            style = _style(child_path, folded=folded if child.node.attribute_name else ())
            lines.append((label, child.node, child_path, style, text))
        self.inspector.rows([(each, style) for _, each, _, style, text in lines if not text])
        for label, each, child_path, style, text in lines:
            if text:
                walker.add_item(item, label, text[0], child_path)
            else:
                self.add(walker, item, label, each, child_path, style)


@views.or_stock
def _refresh(original: Callable[..., Any], settings: Any, variables: dict[str, object], *more: Any) -> Any:
    with single_values.inspecting(_Formatter(settings)) as inspector, inspector.request():
        shown = [name for name in variables if not static.is_dunder(name)]
        inspector.rows([(inspector.root(variables[name]), _style(name)) for name in shown])
        with assigned(_this_thread, "pane", _Pane(inspector)):
            return original(settings, variables, *more)


def _walk(
    original: Callable[..., Any], walker: Any, parent: object, label: str, value: object, *more: Any, **options: Any
) -> Any:
    pane = _this_thread.pane
    if pane is None:
        return original(walker, parent, label, value, *more, **options)
    node = value if type(value) is Node else pane.inspector.root(value)
    return pane.add(walker, parent, label, node, label, _style(label), options.get("attr_prefix"))


def _watch(source: str, names: dict[str, Any], variables: dict[str, Any]) -> object:
    pane, tree = _this_thread.pane, expressions.parse(source)
    if pane is None or tree is None:
        return eval(source, names, variables)
    frame: Any = types.SimpleNamespace(f_globals=names, f_locals=variables)
    pane.inspector.restart_clock()
    return pane.inspector.watch(frame, tree)


class PudbHost(Host):
    def patch(self) -> None:
        view = sys.modules[_VIEW]
        self.own_files = (str(view.__file__),)
        self.patches.wrap(view, "make_var_view", _refresh, everywhere=False)
        self.patches.wrap(view.ValueWalker, "walk_value", _walk)
        self.patches.shadow_builtin(view, "eval", _watch)
        tracebacks.protect(self.patches, ("pudb.debugger",))

    def tracer_kept_out(self) -> contextlib.AbstractContextManager[object]:
        return single_values.unseen_by_pdb()


HOST = PudbHost()
