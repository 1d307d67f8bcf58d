"""Variables over pydevd's line protocol: PyCharm and PyDev. The IDE names a value by its path from the frame."""

from __future__ import annotations

import _thread
import sys
from collections.abc import Callable
from typing import Any

from _pydevd_bundle import pydevd_comm, pydevd_constants, pydevd_vars, pydevd_xml

from safeinspect import static
from safeinspect.hosts.patches import Patches, stock
from safeinspect.hosts.pydevd import commands, members, pauses
from safeinspect.hosts.pydevd.dialects import DIALECT
from safeinspect.hosts.pydevd.line import markup
from safeinspect.hosts.pydevd.pauses import Pause
from safeinspect.hosts.pydevd.results import CONFIRM, RESULT
from safeinspect.pause import Inspector, Node, Row, Style

_LATER = "when the IDE asks"  # from should_evaluate_full_value: true, and told apart from True
_TAB = "@_@TAB_CHAR@_@"


class _Thread(_thread._local):
    collected: list[tuple[Node, Style]] | None = None


_this_thread = _Thread()


def _style(node: Node, *, deferred: bool = False, whole: bool = False) -> Style:
    folded = ("function",) if members.drops_routines(node.lister) else ()
    return Style((("deferred", True),) if deferred else (), whole, folded=folded, lister=node.lister)


def _loads_later() -> bool:
    return not stock(pydevd_xml.should_evaluate_full_value)([])


def _should_evaluate(original: Callable[..., Any], value: object, *arguments: Any) -> Any:
    if type(value) is Node:
        return _LATER if _loads_later() else True
    return type(value) is Row or original(value, *arguments)


def _to_xml(original: Callable[..., Any], value: Any, name: Any, *arguments: Any, **keywords: Any) -> Any:
    is_error = type(value) is pydevd_xml.ExceptionOnEvaluate
    node = value.result if is_error else value
    if type(node) is not Node and type(node) is not Row:
        return original(value, name, *arguments, **keywords)
    given = {**dict(zip(("trim", "additional_in_xml", "evaluate_full_value"), arguments)), **keywords}
    row: Any = node
    if type(node) is Node:
        style = _style(node, deferred=given.get("evaluate_full_value") is _LATER, whole=not given.get("trim", True))
        if pauses.context() is not None:
            style = style._replace(folded=(), lister="")  # an expression, not a line of a listing
        if _this_thread.collected is not None:
            _this_thread.collected.append((node, style))
            return ""
        entry, inspector = pauses.entry_for(node), Inspector.of(node)
        row = entry.row(inspector, node, style) if entry else inspector.row(node, style)
    return markup.variable(str(name), row, given.get("additional_in_xml", ""), is_error=is_error)


@pauses.or_stock
def _frame_to_xml(original: Callable[..., Any], variables: Any, *arguments: Any, **keywords: Any) -> Any:
    with pauses.current() as pause, pause.inspector.request():
        inspector = pause.inspector
        Pause.listed_variables = True
        nodes: dict[str, Any] = {}
        for name, value in list(dict.items(variables) if static.is_a(variables, dict) else variables.items()):
            if name == pydevd_constants.RETURN_VALUES_DICT and type(value) is dict:
                nodes[name] = {key: inspector.root(returned) for key, returned in value.items()}
            else:
                nodes[name] = inspector.root(value)
        # A first pass shows which rows the debugger wants, so that they can be made together.
        wanted = _this_thread.collected = []
        try:
            original(nodes, *arguments, **keywords)
        finally:
            _this_thread.collected = None
        inspector.rows(wanted)
        return original(nodes, *arguments, **keywords)


def _type_name(original: Callable[..., Any], node: object) -> Any:
    """PyCharm groups a frame's variables by `__class__`, which a proxy answers with code."""
    if type(node) is not Node:
        return original(node)
    cls = type(Inspector.of(node).reached_value(node))
    if not static.overrides(cls, "__class__") and not static.overrides(cls, "__getattribute__"):
        return static.name_of(cls)
    style = _style(node, deferred=_loads_later())
    if _this_thread.collected is None:
        return Inspector.of(node).row(node, style).type_name
    _this_thread.collected.append((node, style))
    return ""


class _Path:
    """Follows the names of a request. `confirmed` is set when the last of them was this pause's confirmation."""

    def __init__(self, pause: Pause, place: tuple[Any, ...], scope: str, names: list[str]) -> None:
        self._pause = pause
        self.confirmed = False
        self.node: Node | None = self._start(place, scope, names)
        for name in names:
            if self.node is not None:
                self.node = self._descend(self.node, name)

    def _start(self, place: tuple[Any, ...], scope: str, names: list[str]) -> Node | None:
        inspector = self._pause.inspector
        if scope == "BY_ID":
            return inspector.root(stock(pydevd_vars.getVariable)(*place, scope, None))
        frame = DIALECT.frame_at(place)
        if frame is None:
            return None
        if scope == "GLOBAL":
            del names[:1]
            return inspector.root(frame.f_globals)
        if not names:
            return inspector.root({**frame.f_globals, **static.locals_of(frame)})
        first = names.pop(0)
        if (id(frame), first) in self._pause.names:
            return self._pause.names[id(frame), first]
        if scope == "EXPRESSION":
            with pauses.serving(commands.EVALUATE):
                result = pydevd_vars.evaluate_expression(*DIALECT.evaluation_arguments(place, frame), first, False)
            return result if type(result) is Node else None
        for namespace in (static.locals_of(frame), frame.f_globals):
            if first in namespace:
                return inspector.root(namespace[first])
        return None

    def _descend(self, node: Node, name: str) -> Node | None:
        after_confirmation, self.confirmed = self.confirmed, name == CONFIRM + self._pause.token
        if self.confirmed or (after_confirmation and name == RESULT):
            return node
        if name.startswith(CONFIRM):
            return None
        key = node.key, name.replace(_TAB, "\t")
        if key not in self._pause.names:
            _list(self._pause, node, Style())
        if key in self._pause.names:
            return self._pause.names[key]
        # A name that no listing gave: an index on a later page, a plain key, or a hidden attribute.
        if name.isdecimal():
            return node.subscript(int(name))
        is_dict = type(Inspector.of(node).live_value(node)) is dict
        return node.subscript(name) if is_dict else node.attribute(name)


def _list(pause: Pause, node: Node, style: Style) -> dict[str, Node]:
    children = {child.name: child.node for child in Inspector.of(node).children(node, style)}
    for name, child in children.items():
        from_plugin = child.lister == members.PLUGIN_LISTER
        pause.names[node.key, name] = node.resolved(name) if from_plugin else child
    return children


@pauses.or_stock
def _resolve_fields(original: Callable[..., Any], *arguments: Any) -> Any:
    place, (scope, path, *_) = DIALECT.split_place(arguments)
    names = path.split("\t") if path else []
    offset = int(names.pop(0)) if DIALECT.pages_by_offset and names and names[0].isdecimal() else 0
    with pauses.current() as pause, pause.inspector.request():
        inspector = pause.inspector
        found = _Path(pause, place, scope, names)
        node = found.node
        if node is None:
            return "", {}
        if found.confirmed:
            inspector.click(node, _style(node))
            return "", {RESULT: inspector.row(node, _style(node)._replace(folded=()))}
        row = inspector.row(node, _style(node, deferred=_loads_later()))
        if row.is_lazy:
            return "", {CONFIRM + pause.token: row}
        children = _list(pause, node, Style(offset=offset))
        deferred = _loads_later()
        rows = inspector.rows([(child, _style(child, deferred=deferred)) for child in children.values()])
        return "", {name: row for name, row in zip(children, rows) if not (row.hidden or row.folded)}


def _load_values(original: Callable[..., Any], request: Any, debugger: Any) -> Any:
    """The debugger makes the text on another thread. It is made here first, where the pause's copy is."""
    place = DIALECT.place_of_request(request, debugger)
    with pauses.serving("load") as pause, pause.inspector.request():
        paths = [path.strip().split("\t") for path in request.vars if path.strip()]
        nodes = [_Path(pause, place, scope, names).node for scope, *names in paths]
        pause.inspector.rows([(node, _style(node)) for node in nodes if node])
        return original(request, debugger)


def _get_variable(original: Callable[..., Any], *arguments: Any) -> Any:
    if pauses.context() != "load":
        return original(*arguments)
    *place, scope, path = arguments
    with pauses.current() as pause:
        node = _Path(pause, tuple(place), scope, path.split("\t") if path else []).node
        return pause.inspector.row(node, _style(node)) if node else None


def apply(patches: Patches) -> None:
    patches.wrap(pydevd_xml, "var_to_xml", _to_xml)
    patches.wrap(pydevd_xml, "frame_vars_to_xml", _frame_to_xml)
    patches.wrap(pydevd_xml, "should_evaluate_full_value", _should_evaluate)
    patches.wrap(pydevd_vars, "resolve_compound_variable_fields", _resolve_fields)
    patches.wrap(pydevd_vars, "getVariable", _get_variable)
    patches.wrap(pydevd_comm.InternalLoadFullValue, "do_it", _load_values)
    handlers = sys.modules.get("_pydevd_bundle.pydevd_frame_type_handler")
    if handlers is not None:
        patches.wrap(handlers, "get_type", _type_name)
        # It keeps the var_to_xml that it was first given.
        handlers.VarsHandlerContainer.instance_xml_handler = None
