"""Evaluating expressions and changing variables: which requests are looks, and the guard round those that are not."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from _pydevd_bundle import pydevd_comm, pydevd_vars, pydevd_xml

from safeinspect import static
from safeinspect.base.placeholder import Placeholder
from safeinspect.base.stand_ins import exception_like
from safeinspect.hosts.patches import Patches
from safeinspect.hosts.pydevd import formatters, pauses
from safeinspect.hosts.pydevd.dialects import DIALECT
from safeinspect.pause import Inspector, Node, Stopped, Style
from safeinspect.static import expressions

WATCH = "watch"
_RUNNING = "running"


class _Boxed(NamedTuple):
    """A command's result, on its way past the debugger's check of `__class__`."""

    value: object


def run(function: Callable[[], Any], context: str | None = None) -> Any:
    """Run a command, giving a Placeholder if it recurses without end."""
    with pauses.serving(context) as pause:
        try:
            return pause.inspector.command(function, "the expression")
        except Stopped as stopped:
            return stopped.placeholder


def _serve_dap(original: Callable[..., Any], debugger: Any, request: Any, *arguments: Any) -> Any:
    with pauses.serving(getattr(request.arguments, "context", None) or WATCH) as pause, pause.inspector.request():
        return original(debugger, request, *arguments)


def _serve_line(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    # One request serves hover, watch and the dialog.
    with pauses.serving(WATCH) as pause, pause.inspector.request():
        return original(*arguments, **keywords)


def _evaluate(original: Callable[..., Any], first: Any, second: Any, source: str, is_exec: bool) -> Any:
    """Gives a node for the debugger to show. The data viewers, which set no context, get the real value."""
    context = pauses.context()
    if context in (None, _RUNNING):
        return original(first, second, source, is_exec)
    with pauses.current() as pause:
        inspector = pause.inspector
        frame = DIALECT.evaluated_frame(first, second)
        tree = expressions.parse(source.replace("@LINE@", "\n"))
        if is_exec and not (DIALECT.executes_expressions and tree):
            result = run(lambda: original(first, second, source, True))
            if type(result) is Placeholder and not formatters.uses_dap():
                return inspector.root(result)
            return None if result is None else inspector.text(result, str, "__str__")
        is_look = context == "hover" or (context != "repl" and tree is not None and expressions.is_chain(tree))
        if frame is not None and tree is not None and is_look and not is_exec:
            node = inspector.node_for(frame, tree)
            error = inspector.row(node, Style()).error
            if error is not None:
                return _error(node.error(), *error)
        else:
            result = run(lambda: original(first, second, source, False), _RUNNING)
            if type(result) is pydevd_xml.ExceptionOnEvaluate:
                return _command_error(inspector, result, is_exec)
            result = result.value if type(result) is _Boxed else result
            if is_exec and result is not None:
                sys.stdout.write(inspector.text(result, str, "__str__") + "\n")
            if is_exec or (result is None and context == "repl"):
                return None
            node = inspector.root(result)
        if not source.isidentifier():
            pause.names[id(frame), source] = node
        return node


def _box_result(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    result = original(*arguments, **keywords)
    is_error = type(result) is pydevd_xml.ExceptionOnEvaluate
    return _Boxed(result) if pauses.context() == _RUNNING and not is_error else result


def _error(node: Node, type_name: str, message: str) -> Any:
    """DAP makes a message of an exception, and the line protocol a row."""
    if formatters.uses_dap():
        stand_in = exception_like(type_name, message)
        return pydevd_xml.ExceptionOnEvaluate(stand_in, type(stand_in), None)
    return DIALECT.evaluation_error(node)


def _command_error(inspector: Inspector, failed: Any, is_exec: bool) -> Any:
    error = failed.result
    if is_exec:
        raise error
    if not formatters.uses_dap():
        failed.result = inspector.root(error)
    elif static.overrides(type(error), "__str__") and static.module_of(type(error)) != "builtins":
        # The debugger is about to call it, so it gets an exception that only has the same name and text.
        message = inspector.text(error, str, "__str__")
        failed.result = exception_like(static.name_of(type(error)), message, static.module_of(type(error)))
        failed.etype = type(failed.result)
    return failed


def _change_variable(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    frame, place, (name, source, debugger, *given) = DIALECT.split_assignment(arguments)
    with pauses.current() as pause:
        if given and type(given[0]) is pydevd_xml.ExceptionOnEvaluate:
            return None
        if given and type(given[0]) is Node:
            # PyCharm keeps each result under a temporary name, by which it asks for the children.
            pause.names[id(frame), name] = given[0]
            value = pause.inspector.live_value(given[0])
            return None if value is static.ABSENT else original(*place, name, source, debugger, value)
        if DIALECT.tests_truth_of_new_value and source.isidentifier():
            source = f"({source})"
        result = run(lambda: original(*place, name, source, debugger, *given, **keywords))
        return pause.inspector.root(result)


def _assign(original: Callable[..., Any], *arguments: Any) -> Any:
    if type(stopped := run(lambda: original(*arguments))) is Placeholder:
        raise RecursionError(stopped.detail)


def apply(patches: Patches) -> None:
    patches.wrap(pydevd_vars, "evaluate_expression", _evaluate)
    patches.wrap(pydevd_vars, "eval_in_context", _box_result)
    patches.wrap(pydevd_vars, "change_attr_expression", _change_variable)
    patches.wrap(*DIALECT.evaluate_request(), _serve_line)
    if DIALECT.speaks_dap:
        patches.wrap(pydevd_comm, "internal_evaluate_expression_json", _serve_dap)
        patches.wrap(pydevd_comm, "internal_set_expression_json", _serve_dap)
        frames = importlib.import_module("_pydevd_bundle.pydevd_suspended_frames")
        patches.wrap(frames, "Exec", _assign, everywhere=False)
