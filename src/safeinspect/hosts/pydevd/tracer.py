"""What the debugger does to values while the program runs: conditions, log messages, and checks made at each step."""

from __future__ import annotations

import ast
import functools
import itertools
import sys
import types
from collections.abc import Callable
from typing import Any, TypeVar

from _pydevd_bundle import pydevd_utils

from safeinspect import static
from safeinspect.hosts.patches import Patches, UnexpectedInternals
from safeinspect.hosts.pydevd import ignoring
from safeinspect.hosts.pydevd.dialects import DIALECT
from safeinspect.hosts.pydevd.fallback import command_or_stock
from safeinspect.hosts.pydevd.messages import tell_user
from safeinspect.inspection import Stopped, cause_of, run_command
from safeinspect.static import expressions

T = TypeVar("T")

_TEMPLATE_CHECKS = {
    "pydevd_plugins.django_debug": ("_is_django_render_call", "_is_django_context_get_call", "_is_django_resolve_call"),
    "pydevd_plugins.jinja2_debug": ("_is_jinja2_internal_function",),
}
# Surviving a crash takes longer than most conditions do, so one in a hot loop does without.
_RUNS_SAFE_FROM_CRASHES = 1000
_runs = itertools.count()


def _run(function: Callable[[], T], label: str) -> T:
    return run_command(function, label, is_hot=next(_runs) >= _RUNS_SAFE_FROM_CRASHES)


def _class_name(original: Callable[..., Any], code: types.CodeType, frame: types.FrameType) -> str | None:
    """The class that a returning method belongs to, found without asking `self`."""
    first = frame.f_locals.get(code.co_varnames[0], static.ABSENT) if code.co_varnames else static.ABSENT
    cls: type = first if static.is_a(first, type) else type(first)
    method = static.find_in_class(cls, code.co_name)[1]
    if type(method) is classmethod or type(method) is staticmethod:
        method = method.__func__
    return static.name_of(cls) if type(method) is types.FunctionType and method.__code__ is code else None


def _unless_self_is_a_proxy(original: Callable[..., Any], frame: Any) -> Any:
    cls = type(frame.f_locals.get("self"))
    return not static.overrides(cls, "__class__") and not static.overrides(cls, "__getattribute__") and original(frame)


def wrap_template_plugins(patches: Patches) -> None:
    """They are loaded late, and read `self.__class__` in each frame that is stepped into."""
    for module, names in _TEMPLATE_CHECKS.items():
        for name in names:
            if patches.applied and hasattr(sys.modules.get(module), name):
                patches.wrap(sys.modules[module], name, _unless_self_is_a_proxy, everywhere=False)


@functools.lru_cache(maxsize=256)
def _names_in(source: str) -> tuple[str, ...] | None:
    """The names in an expression that has no attributes, calls or scopes of its own."""
    tree = expressions.parse(source)
    parts = list(ast.walk(tree)) if tree else []
    if not parts or any(isinstance(part, (ast.Attribute, ast.Call, ast.Lambda, ast.comprehension)) for part in parts):
        return None
    return tuple(part.id for part in parts if isinstance(part, ast.Name))


def _is_about_scalars(source: str | None, frame: types.FrameType) -> bool:
    """Such an expression needs no guard, which matters for a condition in a hot loop."""
    names = _names_in(source) if source else ()
    return names is not None and all(id(type(expressions.look_up(frame, name))) in static.SCALARS for name in names)


@command_or_stock
def _check_condition(original: Callable[..., Any], debugger: Any, info: Any, point: Any, frame: Any) -> Any:
    if _is_about_scalars(point.condition, frame):
        return original(debugger, info, point, frame)
    try:
        return _run(lambda: bool(original(debugger, info, point, frame)), "the condition")
    except Stopped as stopped:
        tell_user(f"stopping, because the condition {point.condition!r} gave {stopped.placeholder}")
        return True


@functools.lru_cache(maxsize=256)
def _message_parts(source: str) -> tuple[str, list[types.CodeType]] | None:
    """DAP turns `a is {a}` into `'a is %s' % (a,)`."""
    tree = expressions.parse(source)
    if isinstance(tree, ast.BinOp) and isinstance(tree.left, ast.Constant) and isinstance(tree.right, ast.Tuple):
        template = tree.left.value
        if isinstance(template, str) and template.replace("%%", "").count("%") == template.count("%s"):
            return template, [compile(ast.Expression(part), "<string>", "eval") for part in tree.right.elts]
    return None


@command_or_stock
def _make_message(original: Callable[..., Any], *arguments: Any) -> None:
    point, info, frame = arguments[-3:]

    def text_of(part: types.CodeType) -> str:
        try:
            return _run(lambda: str(eval(part, frame.f_globals, frame.f_locals)), "the log message")
        except Stopped as stopped:
            return str(stopped.placeholder)

    if not hasattr(info, "pydev_message"):
        raise UnexpectedInternals("the debugger keeps a log message somewhere else")
    parts = _message_parts(point.expression)
    if _is_about_scalars(point.expression, frame):
        original(*arguments)
    elif parts is not None:
        try:
            info.pydev_message = parts[0] % tuple(text_of(part) for part in parts[1])
        except BaseException as error:
            info.pydev_message = cause_of(error).message
    else:
        try:
            _run(lambda: original(*arguments), "the log message")
        except Stopped as stopped:
            info.pydev_message = str(stopped.placeholder)


def _program_frame(callback: object) -> types.FrameType | None:
    """The frame that a monitoring callback was called for, found without asking its `self` for `__class__`."""
    # Compiled callbacks have no frames, and then there is none to skip.
    own_globals = vars(sys.modules[type(callback).__module__])
    frame: types.FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_globals is own_globals:
        frame = frame.f_back
    return frame


def _top_level_frame(original: Callable[..., Any]) -> Any:
    """It walks the whole stack for each frame that an exception leaves, which takes minutes after a deep recursion."""
    return None if ignoring.is_ignored() else original()


def _stops_on_exception(original: Callable[..., Any], state: object, frame: object, *event: object) -> Any:
    return (False, frame) if ignoring.is_ignored() else original(state, frame, *event)


def apply(patches: Patches, debugger_class: type) -> None:
    """Not before there is a debugger: the Python Console imports the tracer only when one is attached."""
    for owner in DIALECT.breakpoint_handler_owners(debugger_class):
        patches.wrap(owner, "handle_breakpoint_condition", _check_condition)
        patches.wrap(owner, "handle_breakpoint_expression", _make_message)
    patches.wrap(pydevd_utils, "get_clsname_for_code", _class_name)
    for module in ignoring.switchless_monitors():
        patches.wrap(module, "should_stop_on_exception", _stops_on_exception, everywhere=False)
        if hasattr(module, "PEP669CallbackBase"):  # 2023.3
            patches.replace(module.PEP669CallbackBase, "frame", property(_program_frame))
        if hasattr(module, "_get_top_level_frame"):  # 2024
            patches.wrap(module, "_get_top_level_frame", _top_level_frame, everywhere=False)
