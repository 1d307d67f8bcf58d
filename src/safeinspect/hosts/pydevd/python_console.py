"""PyCharm's Python Console: its variables pane, watches, completions and documentation pop-ups.

The console is no debugger. The IDE calls the methods of an `interface` object over Thrift, on one thread, while the
main thread runs what the user types. It names values by their paths, as in the line protocol, and gets structures in
place of XML. What the user types is the program, and is left alone.

Nothing is paused, so each request has a `Pause` of its own, and holds none of the program's objects when it ends. The
exception is a pause in which a row was clicked: it keeps the result, and lasts until the user runs something.
"""

from __future__ import annotations

import contextlib
import types
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from _pydev_bundle.pydev_console_utils import BaseInterpreterInterface
from _pydevd_bundle import pydevd_thrift, pydevd_vars
from _pydevd_bundle.pydevd_frame_type_handler import VarsHandlerContainer
from _pydevd_bundle.pydevd_xml import ExceptionOnEvaluate

from safeinspect import static
from safeinspect.hosts.patches import Patches, stock
from safeinspect.hosts.prompt import Prompt
from safeinspect.hosts.pydevd import commands, completions, formatters, line, pauses, providers, results
from safeinspect.hosts.pydevd.fallback import command_or_stock, look_or_stock
from safeinspect.hosts.pydevd.line.paths import Path, split_offset, style_of
from safeinspect.hosts.pydevd.pauses import Pause
from safeinspect.inspection import Node, Row, Style, note_change


class _ConsoleFormatter(formatters.PyCharmFormatter):
    def __init__(self, renderers: dict[str, Any]) -> None:
        super().__init__(renderers)
        pydevd_thrift._TYPE_RESOLVE_HANDLER._initialize()

    def row(self, value: object, style: Style) -> Row:
        in_full = self.shows_text(value, style)
        struct = stock(pydevd_thrift.var_to_struct)(
            value, "", "%s", not style.whole, in_full, **self._renderer_option()
        )
        fields = {name: _plain(field) for name, field in vars(struct).items() if name != "name" and field is not None}
        type_name, module, shown = (fields.pop(name, "") for name in ("type", "qualifier", "value"))
        expandable = fields.pop("isContainer", False)
        return Row(type_name, module, formatters.check_for_exit(value, shown), expandable, extras=tuple(fields.items()))


def _plain(field: object) -> Any:
    return field if type(field) is bool else static.exact_text(str(field))


class _SinceLastCommand:
    """What lasts from one request to the next. It is kept on the interface."""

    def __init__(self) -> None:
        self.token = pauses.new_token()
        self.prompt = Prompt()
        self.shown: dict[int, Node] = {}
        self.clicked: Pause | None = None


def _frame_for(namespace: dict[str, Any]) -> Any:
    """A frame whose globals are the namespace. A generator's has no caller, whose variables it would keep alive."""

    def never_started() -> Iterator[None]:
        yield

    generator = types.FunctionType(never_started.__code__, namespace)()
    return generator.gi_frame


@contextlib.contextmanager
def _looking(interface: Any) -> Iterator[Pause]:
    state = vars(interface).setdefault("_safeinspect", _SinceLastCommand())
    pause = state.clicked or Pause(
        lambda: formatters.tried(_ConsoleFormatter(interface.user_type_renderers or {})), state.shown
    )
    pause.token, pause.prompt, pause.frame = state.token, state.prompt, _frame_for(interface.get_namespace())
    pause.names.clear()
    note_change(may_be_a_command=False)  # The program has been running since the last request.
    try:
        with pauses.entered(pause), pause.inspector.request():
            yield pause
    finally:
        if pause.has_clicks:
            state.clicked = pause
            pause.inspector.drop_copies()
        else:
            pause.close()


def _forget(interface: Any) -> None:
    state = vars(interface).pop("_safeinspect", None)
    if state is not None and state.clicked is not None:
        state.clicked.close()


class _Overriding:
    """The interface with some of its methods replaced, to be given to another of its methods as `self`."""

    def __init__(self, interface: object, **methods: Callable[..., Any]) -> None:
        vars(self).update(methods, _interface=interface)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._interface, name)


class _Loaded(NamedTuple):
    """A finished row, on its way to the thread that sends it."""

    name: str
    row: Row


def _struct(name: str, row: Row, *, is_error: bool = False) -> Any:
    struct = stock(pydevd_thrift.var_to_struct)(None, name)
    struct.type, struct.qualifier, struct.value = row.type_name, row.module or None, row.text
    if is_error:
        struct.isErrorOnEval = True
    elif row.expandable or row.is_lazy:
        struct.isContainer = True
    if row.length is not None and row.length >= 0:
        struct.shape = str(row.length)
    vars(struct).update(row.extras)
    return struct


def _to_struct(original: Callable[..., Any], value: Any, name: Any, *arguments: Any, **keywords: Any) -> Any:
    if type(value) is _Loaded:
        return _struct(*value)
    is_error = type(value) is ExceptionOnEvaluate
    node = value.result if is_error else value
    if type(node) is not Node:
        return original(value, name, *arguments, **keywords)
    row = line.row_for(node, is_trimmed=keywords.get("do_trim", True), in_full=keywords.get("evaluate_full_value"))
    return _struct(name, row, is_error=is_error)


def _list_namespace(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    return line.list_frame(original, *arguments, **keywords) if pauses.is_paused() else original(*arguments, **keywords)


@look_or_stock
def _get_frame(original: Callable[..., Any], interface: Any, *arguments: Any) -> Any:
    with _looking(interface):
        return original(interface, *arguments)


@look_or_stock
def _get_children(original: Callable[..., Any], interface: Any, path: str) -> Any:
    offset, (first, *names) = split_offset(path)
    with _looking(interface) as pause:
        # A variable may be gone by now. Unlike loading, expanding never evaluates a watch again.
        value = interface.get_namespace().get(first)
        rows = Path(pause, pause.inspector.root(value), names).rows_below(offset)
    return [_struct(name, row) for name, row in rows.items()]


def _start(pause: Pause, namespace: dict[str, Any], name: str) -> Node:
    """A path starts with a variable, or else with the expression of a watch."""
    if name in namespace:
        return pause.inspector.root(namespace[name])
    with pauses.serving(commands.EVALUATE):
        result = pydevd_vars.eval_in_context(name, namespace, namespace)
    result = result.result if type(result) is ExceptionOnEvaluate else result
    return result if type(result) is Node else pause.inspector.root(result)


@look_or_stock
def _load_values(original: Callable[..., Any], interface: Any, request: int, paths: list[str]) -> Any:
    """The console makes the text on yet another thread. It is given finished rows, as if they were its variables."""
    split = [path.split("\t") for path in paths]
    with _looking(interface) as pause:
        ends = [Path(pause, _start(pause, interface.get_namespace(), first), names).node for first, *names in split]
        nodes = [node or pause.inspector.root(None) for node in ends]
        wanted = [(node, style_of(node)._replace(folded=())) for node in nodes]
        pause.inspector.load_texts(wanted)
        rows = pause.inspector.rows(wanted)
    loaded = {str(index): _Loaded(names[0], row) for index, (names, row) in enumerate(zip(split, rows))}
    return original(_Overriding(interface, get_namespace=loaded.copy), request, list(loaded))


@command_or_stock
def _evaluate(original: Callable[..., Any], interface: Any, source: str, is_trimmed: bool) -> Any:
    with (
        _looking(interface) as pause,
        commands.evaluating(pause, source, is_trimmed=is_trimmed, may_be_a_watch=is_trimmed),
    ):
        return original(interface, source, is_trimmed)


@look_or_stock
def _complete(original: Callable[..., Any], interface: Any, line_so_far: str, typed: str) -> Any:
    def completer(frame: Any, typed: str) -> list[tuple[str, ...]]:
        scope = _Overriding(interface, get_namespace=lambda: {**frame.f_globals, **frame.f_locals})
        found = type(interface).do_get_completions(scope, line_so_far, typed)
        return [tuple(map(_plain, each)) for each in found]

    with _looking(interface):
        found = completions.complete(completer, _frame_for(interface.get_namespace()), typed)
    return original(_Overriding(interface, do_get_completions=lambda *_: found), line_so_far, typed)


@look_or_stock
def _describe(original: Callable[..., Any], interface: Any, source: str) -> Any:
    if not isinstance(interface, BaseInterpreterInterface):
        return original(interface, source)  # The debugger's console has the same base class, and is protected already.
    with _looking(interface):
        return completions.describe(original, interface, source)


def _execute(original: Callable[..., Any], interface: Any, *arguments: Any) -> Any:
    _forget(interface)
    return original(interface, *arguments)


@command_or_stock
def _change_variable(original: Callable[..., Any], interface: Any, name: str, *arguments: Any) -> None:
    frame, name = _frame_for(interface.get_namespace()), results.as_python(name)
    with contextlib.ExitStack() as aiming:
        with _looking(interface) as pause:
            name = aiming.enter_context(commands.aimed(pause, frame, name))
        _execute(original, interface, name, *arguments)
        interface.exec_queue.put(aiming.pop_all().close)  # The console has only queued the assignment.


def apply(patches: Patches) -> None:
    patches.wrap(pydevd_thrift, "_create_default_type_map", providers.map_loaded_types, everywhere=False)
    patches.wrap(pydevd_thrift, "var_to_struct", _to_struct)
    patches.wrap(pydevd_thrift, "frame_vars_to_struct", _list_namespace)
    VarsHandlerContainer.instance_thrift_handler = None  # It keeps the var_to_struct that it was first given.
    for method, wrapper in {
        "do_exec_code": _execute,
        "changeVariable": _change_variable,
        "getFrame": _get_frame,
        "getVariable": _get_children,
        "loadFullValue": _load_values,
        "evaluate": _evaluate,
        "getCompletions": _complete,
        "getDescription": _describe,
    }.items():
        patches.wrap(BaseInterpreterInterface, method, wrapper)
