"""Variables over the Debug Adapter Protocol: debugpy, and the variable explorer that ipykernel builds from it."""

from __future__ import annotations

import _thread
import contextlib
import threading
import types
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from typing import Any

from _pydevd_bundle import pydevd_constants, pydevd_resolver, pydevd_vars
from _pydevd_bundle.pydevd_constants import get_global_debugger

from safeinspect import static
from safeinspect.base.standard import copy
from safeinspect.hosts.patches import Patches
from safeinspect.hosts.pydevd import formatters, groups, members, pauses, threads
from safeinspect.hosts.pydevd.dialects import DIALECT
from safeinspect.hosts.pydevd.fallback import command_or_stock, look_or_stock
from safeinspect.hosts.pydevd.providers import Click, dap_style, is_shown_as_set, reads_as_in_pane
from safeinspect.inspection import Inspector, ItemMissing, Node, Row, Style, address_in_program, note_change

if DIALECT.speaks_dap:
    from _pydevd_bundle.pydevd_suspended_frames import _AbstractVariable, _FrameVariable, _ObjectVariable
    from _pydevd_bundle.pydevd_utils import DAPGrouper

_SECONDS_BEFORE_RELEASE = 3.0  # as in the releases of debugpy that do it by themselves


class _Listing:
    """What the calls inside one `get_children_variables` need to know. It is kept on the parent variable."""

    def __init__(self, inspector: Inspector, style: Style) -> None:
        self.inspector = inspector
        self.style = style
        self.usual_rows_have_only_names = False

    def style_for(self, node: Node, folded: tuple[str, ...] = ()) -> Style:
        return _listed_style(self.style, node.lister, folded)


@lru_cache(maxsize=64)
def _listed_style(style: Style, lister: str, folded: tuple[str, ...]) -> Style:
    if members.drops_routines(lister) and groups.ROUTINE not in folded:
        folded = (*folded, groups.ROUTINE)
    return style._replace(folded=folded, lister=lister)


@lru_cache(maxsize=64)
def _with_lister(style: Style, lister: str) -> Style:
    return style._replace(lister=lister)


def _is_left_out(node: Node, row: Row) -> bool:
    return row.hidden or (row.group == groups.ROUTINE and members.drops_routines(node.lister))


@contextlib.contextmanager
def _inspector_for(variable: Any) -> Iterator[Inspector]:
    value = variable.value
    if type(value) is DAPGrouper and value.contents_debug_adapter_protocol:
        value = value.contents_debug_adapter_protocol[0][1]
    node = value.node if type(value) is Click else value
    if pauses.is_paused():
        with pauses.current() as pause:
            yield Inspector.of(node) if type(node) is Node else pause.inspector
        return
    # ipykernel asks between cells, so not even a failure is still true, and no copy may stay.
    note_change()
    inspector = Inspector.of(node) if type(node) is Node else Inspector(formatters.tried(formatters.DapFormatter()))
    try:
        yield inspector
    finally:
        inspector.drop_copies()


def _adopt(variable: Any, inspector: Inspector) -> None:
    """Put a node in place of a value that reached the debugger some other way."""
    if not any(type(variable.value) is cls for cls in (Node, Click, DAPGrouper)):
        variable.value = inspector.root(variable.value)
        variable._register_variable(variable)


def _with_real_value(variable: Any) -> Any:
    """The opposite of `_adopt`. A value that only a copy had is fetched, as the debugger would have fetched it."""
    vars(variable).pop("_safeinspect", None)
    vars(variable).pop("_safeinspect_row", None)
    vars(variable).pop("_safeinspect_is_listed", None)
    value = static.ABSENT
    if type(variable.value) is Node:
        with contextlib.suppress(ItemMissing):
            value = Inspector.of(variable.value).fetch(variable.value)
    if value is not static.ABSENT:
        variable.value = value
        vars(variable).pop("get_variable_reference", None)
        variable._register_variable(variable)
    return variable


def _get_children(original: Callable[..., Any], variable: Any, fmt: Any = None, scope: Any = None) -> Any:
    with _inspector_for(variable) as inspector, inspector.request():
        if type(variable) is _ObjectVariable:
            _adopt(variable, inspector)
        parent = variable.value
        opened = (
            [entry[1] for entry in parent.contents_debug_adapter_protocol] if type(parent) is DAPGrouper else [parent]
        )
        inspector.recall([parent.node] if type(parent) is Click else [node for node in opened if type(node) is Node])
        if vars(variable).pop("_safeinspect_is_listed", False):
            variable.value = inspector.reopen(parent)
        listing = variable._safeinspect = _Listing(inspector, dap_style(fmt))
        children = original(variable, fmt=fmt, scope=scope)
        shown = [child for child in children if type(child.value) is Node]
        nodes = [child.value for child in shown]
        rows = inspector.rows([(node, listing.style_for(node)) for node in nodes])
        if type(variable.value) is Node:
            inspector.hold_way_to(variable.value)
        # The debugger asks each child for its row next, when this request of ours has ended.
        for child, row, value in zip(shown, rows, inspector.hold(nodes)):
            child._safeinspect_listing, child._safeinspect_row = listing, (listing.style, row, value)
        if is_shown_as_set(variable.value) and pauses.is_paused():
            with pauses.current() as pause:
                pause.names.update(((id(variable.value), child.name), child.value) for child in shown)
        left_out = {node for node, row in zip(nodes, rows) if _is_left_out(node, row) and type(parent) is not Click}
        return [child for child in children if type(child.value) is not Node or child.value not in left_out]


@command_or_stock
def _change_child(original: Callable[..., Any], variable: Any, name: str, *arguments: Any, **keywords: Any) -> Any:
    """A set's row is named by its element's address. If a getter makes the set, that is another in the program."""
    if is_shown_as_set(variable.value) and name.isdecimal():
        with pauses.current() as pause:
            if (node := pause.names.get((id(variable.value), name))) is not None:
                name = str(address_in_program(pause.inspector, node) or name)
    return original(variable, name, *arguments, **keywords)


def _group_entries(original: Callable[..., Any], variable: Any, entries: list[Any], handle_return_values: bool) -> Any:
    """Evaluate, all at once, each entry that is shown now or whose group depends on its value."""
    listing: _Listing | None = vars(variable).pop("_safeinspect", None)
    if type(variable.value) is Click:
        return entries, []
    if listing is None or type(variable.value) is DAPGrouper:
        return original(variable, entries, handle_return_values)
    inspector = listing.inspector
    presentation = variable.py_db.variable_presentation.get_presentation

    @cache
    def folded_kinds(*scopes: tuple[str, str]) -> tuple[str, ...] | None:
        """Of the values that a name with these scopes may have. None if its row is in a group whatever its value."""
        folded = tuple(kind for kind, scope in scopes if scope and presentation(scope) != "inline")
        return None if folded and len({scope for _, scope in scopes}) == 1 else folded

    converted, wanted = [], []
    for name, value, evaluate_name in entries:
        if handle_return_values and name == pydevd_constants.RETURN_VALUES_DICT and type(value) is dict:
            value = {key: inspector.root(returned) for key, returned in value.items()}
            wanted += [(node, listing.style) for node in value.values()]
        else:
            value = value if type(value) is Node else inspector.root(value)
            if (folded := folded_kinds(*groups.scopes_by_kind(name, handle_return_values).items())) is not None:
                wanted.append((value, listing.style_for(value, folded)))
        converted.append((name, value, evaluate_name))
    left_out = {node for (node, _), row in zip(wanted, inspector.rows(wanted)) if _is_left_out(node, row)}
    inspector.hold([entry[1] for entry in converted if type(entry[1]) is Node])  # for those in a group
    kept = [entry for entry in converted if type(entry[1]) is not Node or entry[1] not in left_out]
    return original(variable, kept, handle_return_values)


def _get_scope(original: Callable[..., Any], name: str, value: object, *arguments: Any) -> Any:
    if type(value) is not Node:
        return original(name, value, *arguments)
    return groups.scope_of(name, value.last_row.group if value.last_row else groups.ORDINARY, arguments[-1])


def _share_reference(variable: Any, value: object) -> None:
    """The debugger numbers a row by its value's address, so that all the rows of one object are one reference."""
    if value is not static.ABSENT and type(value) is not types.FrameType:
        variable.get_variable_reference = partial(id, value)
        variable._register_variable(variable)


def _reference_as_listed(variable: Any) -> int:
    """A watch gets the pane's own variable for the same node. So a row that may differ from the watch's gets a twin."""
    twin = copy.copy(variable)
    twin._safeinspect_is_listed = True
    twin.get_variable_reference = id(twin).__int__  # A cycle would keep the paused frame alive.
    twin._register_variable(twin)
    return id(twin)


def _give_values_back() -> None:
    """Once the wrappers are gone, the debugger would find a node under the address of a value."""
    manager = getattr(get_global_debugger(), "suspended_frames_manager", None)
    for tracker in list(getattr(manager, "_thread_id_to_tracker", {}).values()):
        for variable in list(tracker._variable_reference_to_variable.values()):
            if type(variable.get_variable_reference) is partial:
                (variable.value,) = vars(variable).pop("get_variable_reference").args


def _hinted_attributes(data: dict[str, Any]) -> list[str]:
    return list(data.get("presentationHint", {}).get("attributes", ()))


@cache
def _data_of_none() -> dict[str, Any]:
    return formatters.stock_data(None)


def _about_variable(original: Callable[..., Any], variable: Any) -> tuple[dict[str, Any], list[str]]:
    """The fields and hints that do not come from the value, such as the name and `readOnly`.

    The debugger must not describe our node. It is given None instead, and whatever it says of any None is taken out.
    It has things to say only of the rows that it makes up, so a public name or an index is asked about once a listing.
    """
    name, expression = variable.name, variable.evaluate_name
    only_names = {"name": name} if expression is None else {"name": name, "evaluateName": expression}
    listing = vars(variable).pop("_safeinspect_listing", None)
    is_public = type(name) is str and (name.isalnum() or (name.isidentifier() and name[0] != "_"))
    is_made_up = expression is not None and expression.startswith(("len(", pydevd_constants.RETURN_VALUES_DICT))
    is_usual = listing is not None and is_public and not is_made_up
    if is_usual and listing.usual_rows_have_only_names:
        return only_names, []
    node, variable.value = variable.value, None
    try:
        data, usual = original(variable), _data_of_none()
    finally:
        variable.value = node
    fields = {key: value for key, value in data.items() if key == "name" or key not in usual}
    fields.pop("presentationHint", None)
    attributes = [each for each in _hinted_attributes(data) if each not in _hinted_attributes(usual)]
    if is_usual:
        listing.usual_rows_have_only_names = fields == only_names and not attributes
    return fields, attributes


def _get_data(original: Callable[..., Any], variable: Any, fmt: Any = None, context: Any = None, **limits: Any) -> Any:
    if type(variable.value) is DAPGrouper or type(variable) is not _ObjectVariable:
        return original(variable, fmt, context, **limits)
    style = dap_style(fmt) if reads_as_in_pane(context) else dap_style(fmt, context=context, **limits)
    listed_style, row, value = vars(variable).pop("_safeinspect_row", (None, None, None))
    if style is not listed_style and style != listed_style:
        with _inspector_for(variable) as inspector, inspector.request():
            entry = pauses.entry_for(variable.value)
            _adopt(variable, inspector)
            style = _with_lister(style, variable.value.lister) if context is None else style
            row = entry.row(inspector, variable.value, style) if entry else inspector.row(variable.value, style)
            (value,) = inspector.hold([variable.value])
    node = variable.value
    _share_reference(variable, value)
    data, attributes = _about_variable(original, variable)
    data.update(row.extras, value=row.text, type=row.type_name)
    hint = dict(data.pop("presentationHint", {}))
    if attributes:
        hint["attributes"] = [*hint.get("attributes", ()), *attributes]
    if row.is_lazy:
        click = Click(node, variable.name, _with_lister(style, node.lister) if context is None else style)
        type(variable)(variable.py_db, variable.name, click, variable._register_variable, False, variable.evaluate_name,
                       variable.frame)  # fmt: skip
        data["variablesReference"] = id(click)
        hint["lazy"] = True
    elif row.expandable and node.listed and listed_style is not None:
        data["variablesReference"] = _reference_as_listed(variable)
    else:
        data["variablesReference"] = variable.get_variable_reference() if row.expandable else 0
    return {**data, "presentationHint": hint} if hint else data


@command_or_stock
def _serve_variables(original: Callable[..., Any], debugger: Any, request: Any) -> Any:
    try:
        click = debugger.suspended_frames_manager.get_variable(request.arguments.variablesReference).value
        is_command = type(click) is Click and (click.node.last_row or Row()).runs_live_on_click
    except KeyError:
        is_command = False
    with pauses.serving("click" if is_command else "variables"):
        if is_command or hasattr(pydevd_vars, "unblock_threads_on_timeout"):
            return original(debugger, request)
        with threads.released_on_demand(partial(_releasing_threads, debugger), _SECONDS_BEFORE_RELEASE):
            return original(debugger, request)


@contextlib.contextmanager
def _releasing_threads(debugger: Any) -> Iterator[None]:
    """Up to 1.8.21 debugpy does this only for an expression, and hangs on a getter that waits for a paused thread."""
    thread, notices = threading.current_thread(), debugger.threads_suspended_single_notification
    thread_id, turn = pydevd_vars.get_current_thread_id(thread), _thread.allocate_lock()
    has_ended = has_released = False

    def release() -> None:
        nonlocal has_released
        with turn:
            if not has_ended and debugger.multi_threads_single_notification:
                has_released = True
                pydevd_vars.resume_threads("*", except_thread=thread)
                notices.on_thread_resume(thread_id, thread)

    try:
        with debugger.timeout_tracker.call_on_timeout(_SECONDS_BEFORE_RELEASE, release):
            yield
    finally:
        with turn:
            has_ended = True
        if has_released:
            pydevd_vars.mark_thread_suspended(thread, pydevd_vars.CMD_SET_BREAK)
            notices.increment_suspend_time()
            pydevd_vars.suspend_all_threads(debugger, except_thread=thread)
            notices.on_thread_suspend(thread_id, thread, pydevd_vars.CMD_SET_BREAK)


def _unblock_threads(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    if pauses.context() != "variables":
        return original(*arguments, **keywords)
    if message := keywords.get("on_timeout_message"):
        keywords["on_timeout_message"] = f"{message}\n"  # or the program's next line would run on from it
    return threads.released_on_demand(partial(original, *arguments, **keywords), seconds=arguments[2])


def apply(patches: Patches) -> None:
    if not DIALECT.speaks_dap:
        return
    from _pydevd_bundle import pydevd_comm

    patches.on_undo(_give_values_back)
    for cls in (_ObjectVariable, _FrameVariable):
        patches.wrap(cls, "get_children_variables", look_or_stock(_get_children, _with_real_value))
    patches.wrap(_ObjectVariable, "change_variable", _change_child)
    patches.wrap(_AbstractVariable, "_group_entries", _group_entries)
    patches.wrap(_AbstractVariable, "get_var_data", look_or_stock(_get_data, _with_real_value))
    patches.wrap(pydevd_resolver, "get_var_scope", _get_scope)
    if hasattr(pydevd_vars, "unblock_threads_on_timeout"):
        patches.wrap(pydevd_vars, "unblock_threads_on_timeout", _unblock_threads)
    if hasattr(pydevd_vars, "unblock_threads_on_timeout") or hasattr(pydevd_vars, "suspend_threads_lock"):
        patches.wrap(pydevd_comm, "internal_get_variable_json", _serve_variables)
