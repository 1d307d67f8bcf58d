"""What the debugger does to values while the program runs: conditions, log messages, and checks made at each step."""

from __future__ import annotations

import _thread
import ast
import contextlib
import functools
import sys
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any

from _pydevd_bundle import pydevd_utils

from safeinspect import static
from safeinspect.hosts.patches import Patches
from safeinspect.hosts.pydevd import formatters
from safeinspect.hosts.pydevd.dialects import DIALECT
from safeinspect.pause import Stopped, cause_of, run_command
from safeinspect.static import expressions

_MONITORS = ("_pydevd_bundle.pydevd_pep_669_tracing", "_pydevd_bundle.pydevd_pep_669_tracing_cython")
_TEMPLATE_CHECKS = {
    "pydevd_plugins.django_debug": ("_is_django_render_call", "_is_django_context_get_call", "_is_django_resolve_call"),
    "pydevd_plugins.jinja2_debug": ("_is_jinja2_internal_function",),
}


class _Thread(_thread._local):
    ignored = False


_this_thread = _Thread()


@contextlib.contextmanager
def ignoring_this_thread() -> Iterator[None]:
    """Neither sys.monitoring nor frame evaluation has a switch for one thread, so the debugger's own are used."""
    # Not current_thread(), which would register a thread that Python did not start.
    thread = vars(threading)["_active"].get(threading.get_ident())
    with contextlib.ExitStack() as stack:

        def override(state: object, field: str, value: object) -> None:
            if hasattr(state, field):
                stack.callback(setattr, state, field, getattr(state, field))
                setattr(state, field, value)

        override(_this_thread, "ignored", True)
        monitoring: Any = sys.modules.get("_pydevd_sys_monitoring.pydevd_sys_monitoring")
        if sys.version_info < (3, 12) or _switchless_monitors():
            override(getattr(thread, "additional_info", None), "is_tracing", 1)
        elif hasattr(monitoring, "suspend_current_thread_tracing"):
            if monitoring.suspend_current_thread_tracing():
                stack.callback(monitoring.resume_current_thread_tracing)
        elif hasattr(monitoring, "stop_monitoring") and not getattr(thread, "pydev_do_not_trace", False):
            monitoring.stop_monitoring(False)
            stack.callback(monitoring.start_monitoring, False)
        for name in _MONITORS:
            state = getattr(getattr(sys.modules.get(name), "_thread_local_info", None), "thread_info", None)
            override(state, "trace", False)
            override(state, "additional_info", None)  # not all of PyCharm's callbacks look at `trace`
        yield


def _switchless_monitors() -> list[Any]:
    """Before 2025 PyCharm's callbacks keep no state for a thread, other than `is_tracing` for lines."""
    loaded = filter(None, map(sys.modules.get, _MONITORS))
    return [module for module in dict.fromkeys(loaded) if not hasattr(module, "_thread_local_info")]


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


def _check_condition(original: Callable[..., Any], debugger: Any, info: Any, point: Any, frame: Any) -> Any:
    if _is_about_scalars(point.condition, frame):
        return original(debugger, info, point, frame)
    try:
        return run_command(lambda: bool(original(debugger, info, point, frame)), "the condition")
    except Stopped as stopped:
        formatters.tell_user(f"stopping, because the condition {point.condition!r} gave {stopped.placeholder}")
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


def _make_message(original: Callable[..., Any], *arguments: Any) -> None:
    point, info, frame = arguments[-3:]

    def text_of(part: types.CodeType) -> str:
        try:
            return run_command(lambda: str(eval(part, frame.f_globals, frame.f_locals)), "the log message")
        except Stopped as stopped:
            return str(stopped.placeholder)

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
            run_command(lambda: original(*arguments), "the log message")
        except Stopped as stopped:
            info.pydev_message = str(stopped.placeholder)


def wrap_breakpoint_handlers(patches: Patches, debugger_class: type) -> None:
    for owner in DIALECT.breakpoint_handler_owners(debugger_class):
        patches.wrap(owner, "handle_breakpoint_condition", _check_condition)
        patches.wrap(owner, "handle_breakpoint_expression", _make_message)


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
    return None if _this_thread.ignored else original()


def _stops_on_exception(original: Callable[..., Any], state: object, frame: object, *event: object) -> Any:
    return (False, frame) if _this_thread.ignored else original(state, frame, *event)


def apply(patches: Patches) -> None:
    patches.wrap(pydevd_utils, "get_clsname_for_code", _class_name)
    for module in _switchless_monitors():
        patches.wrap(module, "should_stop_on_exception", _stops_on_exception, everywhere=False)
        if hasattr(module, "PEP669CallbackBase"):  # 2023.3
            patches.replace(module.PEP669CallbackBase, "frame", property(_program_frame))
        if hasattr(module, "_get_top_level_frame"):  # 2024
            patches.wrap(module, "_get_top_level_frame", _top_level_frame, everywhere=False)
