"""JupyterLab's rich view of a variable, for which the kernel calls `_repr_html_` and the like.

The user has opened the view, so its text is one that was asked for: it has a click's limits, and may have an outside
effect, as drawing a figure does. At a breakpoint the kernel has debugpy make it, which the pydevd host protects.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from json import dumps, loads
from typing import Any

from safeinspect.hosts import views
from safeinspect.hosts.patches import Patches
from safeinspect.inspection import Row

_REQUEST = "richInspectVariables"


def protect(patches: Patches, shell_class: Any) -> None:
    if "ipykernel.debugger" in sys.modules:
        patches.wrap(shell_class, "_format_user_obj", _format)
        patches.wrap(sys.modules["ipykernel.debugger"].Debugger, "_forward_message", _forward)


class _Rich(views.View):
    def is_customised(self, value: object) -> bool:
        return True  # A formatter can be registered for any type.

    def describe_failure(self, row: Row) -> str:
        return dumps({"status": "ok", "data": {"text/plain": row.text}, "metadata": {}})


def _is_for_rich_view() -> bool:
    """The kernel bound the request's handler before there was a shell, so it is too late to wrap that."""
    frame: Any = sys._getframe(1)
    while frame is not None and frame.f_globals.get("__name__") != "ipykernel.debugger":
        frame = frame.f_back
    return frame is not None and frame.f_code.co_name == _REQUEST


def _format(original: Callable[..., Any], shell: Any, value: object) -> Any:
    """This also serves a cell's `user_expressions`, which are part of its output."""
    return _look(original, shell, value) if _is_for_rich_view() else original(shell, value)


@views.or_stock
def _look(original: Callable[..., Any], shell: Any, value: object) -> Any:
    # What a formatter gives need not be plain data until the kernel sends it.
    to_json = importlib.import_module("jupyter_client.jsonutil").json_default
    return loads(_Rich(lambda each: dumps(original(shell, each), default=to_json)).answers([value], asked=True)[0])


def _forward(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    reply = original(*arguments, **keywords)
    return _readable(reply) if _is_for_rich_view() else reply


async def _readable(pending: Any) -> Any:
    """The kernel passes the debugger's answer to `eval`, and would never reply if that were a placeholder."""
    reply = await pending
    body = reply.get("body") or {}
    if str(body.get("result")).startswith("<"):
        body["result"] = repr(({"text/plain": body["result"]}, {}))
    return reply
