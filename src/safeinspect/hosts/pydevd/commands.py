"""Evaluating expressions and changing variables: which requests are looks, and the guard round those that are not."""

from __future__ import annotations

import ast
import contextlib
import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from types import FrameType, SimpleNamespace
from typing import Any, NamedTuple

from _pydevd_bundle import pydevd_comm, pydevd_vars
from _pydevd_bundle.pydevd_xml import ExceptionOnEvaluate

from safeinspect import static
from safeinspect.base.placeholder import Placeholder
from safeinspect.base.stand_ins import exception_like
from safeinspect.hosts import tracebacks
from safeinspect.hosts.patches import Patches
from safeinspect.hosts.prompt import Entry
from safeinspect.hosts.pydevd import groups, pauses, results
from safeinspect.hosts.pydevd.dialects import DIALECT
from safeinspect.hosts.pydevd.fallback import Declined, command_or_stock
from safeinspect.hosts.pydevd.messages import refresh_variables, tell_user, uses_dap
from safeinspect.hosts.pydevd.pauses import Pause
from safeinspect.hosts.pydevd.providers import reads_as_in_pane
from safeinspect.inspection import (
    Inspector,
    ItemMissing,
    Node,
    Stopped,
    Style,
    aimed_at_its_row,
    note_change,
    recursion_in,
)
from safeinspect.static import expressions
from safeinspect.static.interruptions import is_interruption

# The contexts of DAP, and ours. Any other is that of a console.
EVALUATE = "evaluate"  # a watch or typed code: the protocol does not say
UNTRIMMED = "untrimmed"  # the same, for View and Copy Value
_HOVER = "hover"
_COPY = "clipboard"
_LOOKS = (_HOVER, _COPY, "watch", "variables")
_RUNNING = "running"
_NO_TEXT = Style(folded=(groups.ORDINARY,))

_tracebacks = Patches()  # for the text of a command's exception, and of each that led to it


class _Boxed(NamedTuple):
    """A command's result, on its way past the debugger's check of `__class__`."""

    value: object


def run(function: Callable[[], Any], entry: Entry, frame: FrameType | None, context: str | None = None) -> Any:
    """Run a command, giving a Placeholder if it crashes or recurses without end."""
    # PyCharm gives a statement the frame's own locals, which at the top of a module are its globals.
    in_place = DIALECT.executes_expressions and frame is not None and frame.f_locals is frame.f_globals
    with pauses.serving(context, entry) as pause:
        try:
            return entry.objection(pause.inspector, frame, in_place=in_place) or entry.run(pause.inspector, function)
        except Stopped as stopped:
            return stopped.placeholder


def as_entered(source: str) -> str:
    return source.replace("@LINE@", "\n")


@command_or_stock
def _serve_dap(original: Callable[..., Any], debugger: Any, request: Any, *arguments: Any) -> Any:
    context = getattr(request.arguments, "context", None) or EVALUATE
    with pauses.current() as pause, pause.inspector.request():
        is_asked = context == _COPY or context not in (*_LOOKS, EVALUATE)
        source = as_entered(request.arguments.expression)
        entry = Entry(source, pause.prompt, is_copy=context == _COPY) if is_asked else None
        if is_asked and not _tracebacks.applied:  # Only now, so that other sessions keep `traceback` as it is.
            tracebacks.protect(_tracebacks, [pydevd_comm.__name__])
        try:
            with pauses.serving(context, entry):
                return original(debugger, request, *arguments)
        finally:
            if context not in _LOOKS and context != EVALUATE and not (entry and entry.result):
                note_change()  # A console may have run the code in some way of its own.


@command_or_stock
def _serve_line(original: Callable[..., Any], *arguments: Any) -> Any:
    source, is_trimmed, temporary_name = DIALECT.evaluation(arguments)
    with pauses.current() as pause, pause.inspector.request():
        may_be_a_watch = is_trimmed and bool(temporary_name or not DIALECT.names_watches)
        with evaluating(pause, source, is_trimmed=is_trimmed, may_be_a_watch=may_be_a_watch):
            return original(*arguments)


def evaluating(pause: Pause, source: str, *, is_trimmed: bool, may_be_a_watch: bool) -> AbstractContextManager[Pause]:
    """A block that serves a request to evaluate, of a protocol that does not say what it is for."""
    # The IDE evaluates a watch again whenever it refreshes its views.
    prompt = None if may_be_a_watch else pause.prompt
    entry = Entry(results.as_python(as_entered(source)), prompt, is_copy=not is_trimmed)
    return pauses.serving(EVALUATE if is_trimmed else UNTRIMMED, entry)


@command_or_stock
def _evaluate(original: Callable[..., Any], first: Any, second: Any, source: str, is_exec: bool) -> Any:
    """Gives a node for the debugger to show. The data viewers, which set no context, get the real value."""
    if pauses.context() in (None, _RUNNING):
        return original(first, second, source, is_exec)
    with pauses.current() as pause:
        try:
            frame = DIALECT.evaluated_frame(first, second)
            return _answer(pause, frame, source, is_exec, partial(original, first, second))
        except (Exception, KeyboardInterrupt) as error:
            # The debugger expects a statement to raise, but for an expression it would leave the request unanswered.
            if is_exec or not is_interruption(error):
                raise
            return _command_error(pause.inspector, ExceptionOnEvaluate(error, type(error), None), False)


def _answer(pause: Pause, frame: Any, source: str, is_exec: bool, evaluate: Callable[[str, bool], Any]) -> Any:
    """`evaluate` is the debugger's own function, which takes the code and whether it is a statement."""
    context, code = pause.context, results.as_python(source)
    tree = expressions.parse(as_entered(code))
    is_chain = tree is not None and expressions.is_chain(tree)
    is_look = context in _LOOKS or (is_chain and context in (EVALUATE, UNTRIMMED))
    if frame is not None and tree is not None and is_look and not is_exec and not _awaits(tree, context):
        outcome = _look(pause, frame, tree, is_asked=context in (_COPY, UNTRIMMED))
    else:
        if frame is not None and pause.unfetched:
            results.fetch(pause, as_entered(code), frame.f_locals)
        if frame is not None and is_exec and context == EVALUATE and uses_dap():  # This is DAP's `setExpression`.
            with aimed(pause, frame, code) as target:
                return _execute(pause, frame, code, lambda: evaluate(target, True))
        if is_exec and not (DIALECT.executes_expressions and tree):
            return _execute(pause, frame, code, lambda: evaluate(code, True))
        outcome = _compute(pause, frame, code, lambda: evaluate(code, False), prints=is_exec)
    if type(outcome) is Node and not source.isidentifier():
        pause.names[id(frame), source] = outcome
    return outcome


def _awaits(tree: ast.expr, context: str | None) -> bool:
    """Only the debugger can run that, on an event loop of its own."""
    return context != _HOVER and any(isinstance(part, ast.Await) for part in ast.walk(tree))


def _look(pause: Pause, frame: FrameType, tree: ast.expr, *, is_asked: bool) -> Any:
    if pause.context == _HOVER or pause.unfetched:
        node = pause.inspector.node_for(frame, tree, pause.unfetched)
    else:
        node = pause.inspector.watch(frame, tree)
    if is_asked and pause.entry is not None:
        pause.entry.result = node
    # A text that has a style of its own is made later. Making one now would run its code twice.
    is_plain = not is_asked and (pause.context == EVALUATE or reads_as_in_pane(pause.context))
    error = pause.inspector.row(node, Style() if is_plain else _NO_TEXT).error
    return node if error is None else _error(node.error(), *error)


def _execute(pause: Pause, frame: FrameType | None, source: str, function: Callable[[], Any]) -> Any:
    result = run(function, pause.entry or Entry(as_entered(source)), frame)
    if type(result) is Placeholder and not uses_dap():
        return pause.inspector.root(result)
    return None if result is None else pause.inspector.text(result, str, "__str__", asked=True)


def _compute(pause: Pause, frame: FrameType | None, source: str, function: Callable[[], Any], *, prints: bool) -> Any:
    inspector, entry = pause.inspector, pause.entry or Entry(as_entered(source))
    result = run(function, entry, frame, _RUNNING)
    if type(result) is ExceptionOnEvaluate:
        if not static.is_a(result.result, RecursionError):
            return _command_error(inspector, result, prints)
        result = recursion_in(result.result, "the expression").placeholder
    result = result.value if type(result) is _Boxed else result
    if prints and result is not None:
        sys.stdout.write(inspector.text(result, str, "__str__", asked=True) + "\n")
    if prints or (result is None and uses_dap()):
        return None  # Whether None is shown is for the debugger to say.
    entry.result = inspector.root(result)
    return entry.result


def _evaluate_in_namespace(
    original: Callable[..., Any], source: str, names: Any, variables: Any, *more: Any, **keywords: Any
) -> Any:
    if pauses.context() is None:  # for a data viewer
        source = results.as_python(source)
    if pauses.is_paused():
        with pauses.current() as pause:
            if pause.context is None:
                results.fetch(pause, source, variables)
            elif pause.frame is not None and pause.context != _RUNNING:  # The Python Console calls this directly.
                return _answer(pause, pause.frame, source, False, lambda code, _: original(code, names, variables))
    result = original(source, names, variables, *more, **keywords)
    is_error = type(result) is ExceptionOnEvaluate
    return _Boxed(result) if pauses.context() == _RUNNING and not is_error else result


def _error(node: Node, type_name: str, message: str) -> Any:
    """DAP makes a message of an exception, and the line protocol a row."""
    if uses_dap():
        stand_in = exception_like(type_name, message)
        return ExceptionOnEvaluate(stand_in, type(stand_in), None)
    return DIALECT.evaluation_error(node)


def _command_error(inspector: Inspector, failed: Any, is_exec: bool) -> Any:
    error = failed.result
    if is_exec:
        raise error
    if not uses_dap():
        failed.result = inspector.root(error)
    return failed


@contextlib.contextmanager
def aimed(pause: Pause, frame: FrameType, source: str) -> Iterator[str]:
    """As `aimed_at_its_row`, but an assignment whose item is missing is declined."""
    try:
        with aimed_at_its_row(pause.inspector, frame, source) as target:
            yield target
    except ItemMissing as missing:
        tell_user(f"{source.partition('=')[0].strip()} was not set: {missing}. List it again, and then set the value.")
        if uses_dap():
            refresh_variables()
        raise Declined(str(missing)) from None


@command_or_stock
def _change_variable(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    frame, place, (name, source, debugger, *given) = DIALECT.split_assignment(arguments)
    with pauses.current() as pause:
        if given:
            # The IDE keeps each result under a temporary name, by which it asks for the children.
            result = given[0].result if type(given[0]) is ExceptionOnEvaluate else given[0]
            if type(result) is Node:
                pause.names[id(frame), name] = result
                result = results.keep(pause, name, result)
            return original(*place, name, source, debugger, result)
        name = results.as_python(name)
        if frame is not None and pause.unfetched:
            results.fetch(pause, name, frame.f_locals)
        entry = Entry(f"{name} = {as_entered(source)}" if not name.startswith("Globals") else as_entered(source))
        if DIALECT.tests_truth_of_new_value and source.isidentifier():
            source = f"({source})"
        with contextlib.nullcontext(name) if frame is None else aimed(pause, frame, name) as target:
            result = run(lambda: original(*place, target, source, debugger, **keywords), entry, frame)
        if type(result) is Placeholder and uses_dap():
            tell_user(f"{name} was not set: {result}")
        return pause.inspector.root(result)


@command_or_stock
def _assign(original: Callable[..., Any], source: str, names: Any, variables: Any) -> Any:
    frame: Any = SimpleNamespace(f_globals=names, f_locals=variables)
    with pauses.current() as pause, aimed(pause, frame, source) as target:
        stopped = run(lambda: original(target, names, variables), Entry(source), frame)
    if type(stopped) is Placeholder:
        tell_user(f"{source.partition('=')[0]} was not set: {stopped}")
        raise Declined(stopped.detail)


def apply(patches: Patches) -> None:
    patches.wrap(pydevd_vars, "evaluate_expression", _evaluate)
    patches.wrap(pydevd_vars, "eval_in_context", _evaluate_in_namespace)
    patches.wrap(pydevd_vars, "change_attr_expression", _change_variable)
    patches.wrap(*DIALECT.evaluate_request(), _serve_line)
    if DIALECT.speaks_dap:
        patches.on_undo(_tracebacks.undo)
        patches.wrap(pydevd_comm, "internal_evaluate_expression_json", _serve_dap)
        patches.wrap(pydevd_comm, "internal_set_expression_json", _serve_dap)
        frames = importlib.import_module("_pydevd_bundle.pydevd_suspended_frames")
        patches.wrap(frames, "Exec", _assign, everywhere=False)
