"""Variables over pydevd's line protocol: PyCharm and PyDev. The IDE names a value by its path from the frame."""

from __future__ import annotations

import _thread
import sys
from collections.abc import Callable
from typing import Any

from _pydevd_bundle import pydevd_comm, pydevd_constants, pydevd_vars, pydevd_xml
from _pydevd_bundle.pydevd_xml import ExceptionOnEvaluate

from safeinspect import static
from safeinspect.base import tools
from safeinspect.hosts.patches import Patches, assigned, stock
from safeinspect.hosts.pydevd import commands, pauses
from safeinspect.hosts.pydevd.dialects import DIALECT
from safeinspect.hosts.pydevd.fallback import look_or_stock
from safeinspect.hosts.pydevd.line import markup
from safeinspect.hosts.pydevd.line.paths import Path, loads_later, split_offset, style_of
from safeinspect.hosts.pydevd.pauses import Pause
from safeinspect.inspection import Inspector, Node, Row, Style
from safeinspect.static.interruptions import Suppress

_LATER = "when the IDE asks"  # from should_evaluate_full_value: true, and told apart from True


class _Thread(_thread._local):
    collected: list[tuple[Node, Style]] | None = None
    loaded: dict[tuple[str, str], Node | None] | None = None  # by scope and path, while their text is being written


_this_thread = _Thread()


def _should_evaluate(original: Callable[..., Any], value: object, *arguments: Any) -> Any:
    if type(value) is Node:
        return _LATER if loads_later() else True
    return type(value) is Row or original(value, *arguments)


def row_for(node: Node, *, is_trimmed: bool, in_full: object) -> Row:
    """The row that the debugger is about to write. `in_full` is what `should_evaluate_full_value` gave it."""
    style = style_of(node, deferred=in_full is _LATER, whole=not is_trimmed)
    if pauses.context() is not None:
        style = style._replace(folded=(), lister="")  # an expression, not a line of a listing
    if _this_thread.collected is not None:
        _this_thread.collected.append((node, style))
        return Row()
    entry, inspector = pauses.entry_for(node), Inspector.of(node)
    return entry.row(inspector, node, style) if entry else inspector.row(node, style)


def _to_xml(original: Callable[..., Any], value: Any, name: Any, *arguments: Any, **keywords: Any) -> Any:
    is_error = type(value) is ExceptionOnEvaluate
    row = value.result if is_error else value
    if pauses.context() in (commands.EVALUATE, commands.UNTRIMMED) and type(row) is not Node and row is not None:
        with pauses.current() as pause:  # The debugger has evaluated it by itself.
            row = pause.inspector.root(row)
    if type(row) is not Node and type(row) is not Row:
        return original(value, name, *arguments, **keywords)
    given = {**dict(zip(("trim", "additional_in_xml", "evaluate_full_value"), arguments)), **keywords}
    if type(row) is Node:
        row = row_for(row, is_trimmed=given.get("trim", True), in_full=given.get("evaluate_full_value"))
    if _this_thread.collected is not None:
        return ""
    return markup.variable(str(name), row, given.get("additional_in_xml", ""), is_error=is_error)


def list_frame(original: Callable[..., Any], variables: Any, *arguments: Any, **keywords: Any) -> Any:
    with pauses.current() as pause, pause.inspector.request():
        inspector = pause.inspector
        nodes: dict[str, Any] = {}
        for name, value in list(dict.items(variables) if static.is_a(variables, dict) else variables.items()):
            if name == pydevd_constants.RETURN_VALUES_DICT and type(value) is dict:
                nodes[name] = {key: inspector.root(returned) for key, returned in value.items()}
            else:
                nodes[name] = inspector.root(value)
        # A first pass shows which rows the debugger wants, so that they can be made together.
        wanted: list[tuple[Node, Style]] = []
        with assigned(_this_thread, "collected", wanted):
            original(nodes, *arguments, **keywords)
        inspector.rows(wanted)
        return original(nodes, *arguments, **keywords)


def _type_name(original: Callable[..., Any], node: object) -> Any:
    """PyCharm groups a frame's variables by `__class__`, which a proxy answers with code."""
    if type(node) is not Node:
        return original(node)
    cls = type(Inspector.of(node).live_value(node))
    if not static.overrides(cls, "__class__") and not static.overrides(cls, "__getattribute__"):
        return static.name_of(cls)
    style = style_of(node, deferred=loads_later())
    if _this_thread.collected is None:
        return Inspector.of(node).row(node, style).type_name
    _this_thread.collected.append((node, style))
    return ""


def _follow(pause: Pause, place: tuple[Any, ...], scope: str, names: list[str]) -> Path:
    inspector = pause.inspector
    if scope == "BY_ID":
        return Path(pause, inspector.root(stock(pydevd_vars.getVariable)(*place, scope, None)), names)
    frame = DIALECT.frame_at(place)
    if frame is None:
        return Path(pause, None, names)
    if scope == "GLOBAL":
        return Path(pause, inspector.root(frame.f_globals), names[1:])
    if not names:
        return Path(pause, inspector.root({**frame.f_globals, **static.locals_of(frame)}), names)
    return Path(pause, _first_node(pause, place, frame, scope, names[0]), names[1:])


def _first_node(pause: Pause, place: tuple[Any, ...], frame: Any, scope: str, name: str) -> Node | None:
    if (id(frame), name) in pause.names:
        pause.inspector.recall([pause.names[id(frame), name]])
        return pause.names[id(frame), name]
    if scope == "EXPRESSION":
        with pauses.serving(commands.EVALUATE):
            result = pydevd_vars.evaluate_expression(*DIALECT.evaluation_arguments(place, frame), name, False)
        return result if type(result) is Node else None
    for namespace in (static.locals_of(frame), frame.f_globals):
        if name in namespace:
            return pause.inspector.root(namespace[name])
    return None


@look_or_stock
def _resolve_fields(original: Callable[..., Any], *arguments: Any) -> Any:
    place, (scope, path, *_) = DIALECT.split_place(arguments)
    offset, names = split_offset(path)
    with pauses.current() as pause, pause.inspector.request():
        return "", _follow(pause, place, scope, names).rows_below(offset)


@look_or_stock
def _load_values(original: Callable[..., Any], request: Any, debugger: Any) -> Any:
    """The debugger makes the text on another thread. It is made here first, where the pause's copy is."""
    place = DIALECT.place_of_request(request, debugger)
    with pauses.current() as pause, pause.inspector.request():
        paths = [path.strip().split("\t") for path in request.vars if path.strip()]
        loaded = {(scope, "\t".join(names)): _follow(pause, place, scope, names).node for scope, *names in paths}
        nodes = list(filter(None, loaded.values()))
        pause.inspector.recall([node for node in nodes if node.attribute_name], let_go=True)
        pause.inspector.load_texts([(node, style_of(node)) for node in nodes])
        with assigned(_this_thread, "loaded", loaded):
            return original(request, debugger)


def _write_values(original: Callable[..., Any], thread: object) -> Any:
    tools.note_passing_thread()
    return original(thread)


def _get_variable(original: Callable[..., Any], *arguments: Any) -> Any:
    if _this_thread.loaded is None:
        return original(*arguments)
    node = _this_thread.loaded[arguments[-2], arguments[-1] or ""]
    return node and Inspector.of(node).row(node, style_of(node))


def apply(patches: Patches) -> None:
    patches.wrap(pydevd_xml, "var_to_xml", _to_xml)
    patches.wrap(pydevd_xml, "frame_vars_to_xml", look_or_stock(list_frame))
    patches.wrap(pydevd_xml, "should_evaluate_full_value", _should_evaluate)
    patches.wrap(pydevd_vars, "resolve_compound_variable_fields", _resolve_fields)
    patches.wrap(pydevd_vars, "getVariable", _get_variable)
    patches.wrap(pydevd_comm.InternalLoadFullValue, "do_it", _load_values)
    with Suppress(Exception):  # Without it, a copy is now and then dropped for nothing.
        patches.wrap(pydevd_comm.AbstractGetValueAsyncThread, "_on_run", _write_values)
    handlers = sys.modules.get("_pydevd_bundle.pydevd_frame_type_handler")
    if handlers is not None:
        patches.wrap(handlers, "get_type", _type_name)
        # It keeps the var_to_xml that it was first given.
        handlers.VarsHandlerContainer.instance_xml_handler = None
