"""Variables over the Debug Adapter Protocol: debugpy, and the variable explorer that ipykernel builds from it."""

from __future__ import annotations

import contextlib
import types
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

from _pydevd_bundle import pydevd_constants, pydevd_resolver, pydevd_utils, pydevd_vars

from safeinspect import static
from safeinspect.hosts.patches import Patches, stock
from safeinspect.hosts.pydevd import members, pauses
from safeinspect.hosts.pydevd.dialects import DIALECT
from safeinspect.hosts.pydevd.formatters import SAMPLES, DapFormatter
from safeinspect.hosts.pydevd.providers import Click, dap_style
from safeinspect.pause import Inspector, Node, Row, Style, note_change

_GROUP_SCOPES = {"function": "function variables", "class": "class variables"}


class _Listing:
    """What the calls inside one `get_children_variables` need to know. It is kept on the parent variable."""

    def __init__(self, inspector: Inspector, style: Style) -> None:
        self.inspector = inspector
        self.style = style

    def style_for(self, node: Node, folded: tuple[str, ...] = ()) -> Style:
        return _listed_style(self.style, node.lister, folded)


@lru_cache(maxsize=64)
def _listed_style(style: Style, lister: str, folded: tuple[str, ...]) -> Style:
    if members.drops_routines(lister) and "function" not in folded:
        folded = (*folded, "function")
    return style._replace(folded=folded, lister=lister)


@lru_cache(maxsize=64)
def _with_lister(style: Style, lister: str) -> Style:
    return style._replace(lister=lister)


def _is_left_out(node: Node, row: Row) -> bool:
    return row.hidden or (row.group == "function" and members.drops_routines(node.lister))


@contextlib.contextmanager
def _inspector_for(variable: Any) -> Iterator[Inspector]:
    value = variable.value
    if type(value) is pydevd_utils.DAPGrouper and value.contents_debug_adapter_protocol:
        value = value.contents_debug_adapter_protocol[0][1]
    node = value.node if type(value) is Click else value
    if pauses.is_paused():
        with pauses.current() as pause:
            yield Inspector.of(node) if type(node) is Node else pause.inspector
        return
    # ipykernel asks between cells, so nothing from an earlier request is still true and no copy may stay.
    inspector = Inspector.of(node) if type(node) is Node else Inspector(DapFormatter())
    try:
        yield inspector
    finally:
        inspector.drop_copy()


def _adopt(variable: Any, inspector: Inspector) -> None:
    """Put a node in place of a value that reached the debugger some other way."""
    if not any(type(variable.value) is cls for cls in (Node, Click, pydevd_utils.DAPGrouper)):
        variable.value = inspector.root(variable.value)
        variable._register_variable(variable)


@pauses.or_stock
def _get_children(original: Callable[..., Any], variable: Any, fmt: Any = None, scope: Any = None) -> Any:
    if not pauses.is_paused() and type(variable.value) is Node:
        note_change()
    with _inspector_for(variable) as inspector, inspector.request():
        if type(variable).__name__ == "_ObjectVariable":
            _adopt(variable, inspector)
        else:
            pauses.Pause.listed_variables = True
        listing = variable._safeinspect = _Listing(inspector, dap_style(fmt))
        children = original(variable, fmt=fmt, scope=scope)
        nodes = [child.value for child in children if type(child.value) is Node]
        rows = inspector.rows([(node, listing.style_for(node)) for node in nodes])
        left_out = {
            node for node, row in zip(nodes, rows) if _is_left_out(node, row) and type(variable.value) is not Click
        }
        return [child for child in children if type(child.value) is not Node or child.value not in left_out]


def _group_entries(original: Callable[..., Any], variable: Any, entries: list[Any], handle_return_values: bool) -> Any:
    """Evaluate, all at once, each entry that is shown now or whose group depends on its value."""
    listing: _Listing | None = vars(variable).pop("_safeinspect", None)
    if type(variable.value) is Click:
        return entries, []
    if listing is None or type(variable.value) is pydevd_utils.DAPGrouper:
        return original(variable, entries, handle_return_values)
    inspector = listing.inspector
    presentation = variable.py_db.variable_presentation.get_presentation
    folded = tuple(group for group, scope in _GROUP_SCOPES.items() if presentation(scope) != "inline")
    converted, wanted = [], []
    for name, value, evaluate_name in entries:
        if handle_return_values and name == pydevd_constants.RETURN_VALUES_DICT and type(value) is dict:
            value = {key: inspector.root(returned) for key, returned in value.items()}
            wanted += [(node, listing.style) for node in value.values()]
        else:
            value = value if type(value) is Node else inspector.root(value)
            scope = stock(pydevd_resolver.get_var_scope)(name, SAMPLES["function"], "", handle_return_values)
            if scope == _GROUP_SCOPES["function"]:
                wanted.append((value, listing.style_for(value, folded)))
            elif not scope or presentation(scope) == "inline":
                wanted.append((value, listing.style_for(value)))
        converted.append((name, value, evaluate_name))
    left_out = {node for (node, _), row in zip(wanted, inspector.rows(wanted)) if _is_left_out(node, row)}
    kept = [entry for entry in converted if type(entry[1]) is not Node or entry[1] not in left_out]
    return original(variable, kept, handle_return_values)


def _get_scope(original: Callable[..., Any], name: str, value: object, *arguments: Any) -> Any:
    if type(value) is Node:
        value = SAMPLES[next((row.group for row in value.rows_so_far), "")]
    return original(name, value, *arguments)


def _share_reference(variable: Any, node: Node) -> None:
    """The debugger numbers a row by its value's address, so that all the rows of one object are one reference."""
    value = Inspector.of(node).reached_value(node)
    if value is not static.ABSENT and type(value) is not types.FrameType:
        variable.get_variable_reference = partial(id, value)
        variable._register_variable(variable)


def _give_values_back() -> None:
    """Once the wrappers are gone, the debugger would find a node under the address of a value."""
    manager = getattr(pydevd_constants.get_global_debugger(), "suspended_frames_manager", None)
    for tracker in list(getattr(manager, "_thread_id_to_tracker", {}).values()):
        for variable in list(tracker._variable_reference_to_variable.values()):
            if "get_variable_reference" in vars(variable):
                (variable.value,) = vars(variable).pop("get_variable_reference").args


@pauses.or_stock
def _get_data(original: Callable[..., Any], variable: Any, fmt: Any = None, context: Any = None, **limits: Any) -> Any:
    if type(variable.value) is pydevd_utils.DAPGrouper or type(variable).__name__ != "_ObjectVariable":
        return original(variable, fmt, context, **limits)
    # Only these two contexts change the text, so a hover shares the pane's row.
    style = dap_style(fmt, context=context, **limits) if context in ("repl", "clipboard") else dap_style(fmt)
    node = variable.value
    if type(node) is Node and context is None:
        style = _with_lister(style, node.lister)
    if entry := pauses.entry_for(node):
        row: Row | None = entry.row(Inspector.of(node), node, style)
    else:
        row = Inspector.of(node).known_row(node, style) if type(node) is Node else None
    if row is None:
        with _inspector_for(variable) as inspector:
            _adopt(variable, inspector)
            node = variable.value
            row = inspector.row(node, style)
    _share_reference(variable, node)
    data = original(variable)
    data.update(value=row.text, type=row.type_name)
    hint = data.pop("presentationHint", {})
    attributes = [*(name for name, _ in row.extras), *hint.get("attributes", ())]
    hint = {"attributes": attributes} if attributes else {}
    if row.is_lazy:
        click = Click(node, variable.name, style)
        type(variable)(variable.py_db, variable.name, click, variable._register_variable, False, variable.evaluate_name,
                       variable.frame)  # fmt: skip
        data["variablesReference"] = id(click)
        hint["lazy"] = True
    elif not row.expandable:
        data["variablesReference"] = 0
    return {**data, "presentationHint": hint} if hint else data


def _serve_variables(original: Callable[..., Any], debugger: Any, request: Any) -> Any:
    try:
        click = debugger.suspended_frames_manager.get_variable(request.arguments.variablesReference).value
        is_command = type(click) is Click and Inspector.of(click.node).row(click.node, click.style).runs_live_on_click
    except KeyError:
        is_command = False
    with pauses.serving("click" if is_command else "variables"):
        return original(debugger, request)


def _unblock_threads(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """debugpy resumes the other threads when a request is slow. A look never waits for them, so they stay paused."""
    return contextlib.nullcontext() if pauses.context() == "variables" else original(*arguments, **keywords)


def apply(patches: Patches) -> None:
    if not DIALECT.speaks_dap:
        return
    from _pydevd_bundle import pydevd_comm
    from _pydevd_bundle import pydevd_suspended_frames as frames

    patches.on_undo(_give_values_back)
    patches.wrap(frames._ObjectVariable, "get_children_variables", _get_children)
    patches.wrap(frames._FrameVariable, "get_children_variables", _get_children)
    patches.wrap(frames._AbstractVariable, "_group_entries", _group_entries)
    patches.wrap(frames._AbstractVariable, "get_var_data", _get_data)
    patches.wrap(pydevd_resolver, "get_var_scope", _get_scope)
    if hasattr(pydevd_vars, "unblock_threads_on_timeout"):
        patches.wrap(pydevd_comm, "internal_get_variable_json", _serve_variables)
        patches.wrap(pydevd_vars, "unblock_threads_on_timeout", _unblock_threads)
