"""`obj?`, and a kernel's `inspect_request`, which serves JupyterLab's tooltips and VS Code's Jupyter Variables panel.

Both find the object by its dotted name, and then have IPython's inspector describe it: its text, its length, its
docstring and its signature.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from typing import Any

from safeinspect import static
from safeinspect.base.placeholder import Placeholder
from safeinspect.hosts import single_values, views
from safeinspect.hosts.patches import Patches
from safeinspect.inspection import Row, Stopped, run_command

Bundle = dict[str, Any]

_FOLLOWED = ("getdoc", "__wrapped__")  # IPython calls the one, and describes the other


def protect(patches: Patches, shell_class: Any) -> None:
    patches.wrap(importlib.import_module("IPython.core.oinspect").Inspector, "_get_info", _describe)
    patches.wrap(shell_class, "object_inspect_mime", _answer_request)
    patches.wrap(shell_class, "_object_find", _find)


class _Info(views.View):
    def __init__(self, describe: Callable[..., Bundle], found: Any, value: object) -> None:
        super().__init__(functools.partial(describe, found))
        self._describe_stand_in = functools.partial(describe, None)
        self._has_parent = getattr(found, "parent", None) is not None  # It is asked for its members' docstrings.
        self._doc = static.read_stored(value, "__doc__")

    def is_customised(self, value: object) -> bool:
        # A signature holds the text of each default.
        if self._has_parent or callable(value) or id(type(self._doc)) not in static.SCALARS:
            return True
        return any(static.read_stored(value, name) is not static.ABSENT for name in _FOLLOWED)

    def describe_failure(self, row: Row) -> Bundle:
        return self._describe_stand_in(views.stand_in(row, self._doc if type(self._doc) is str else None))


@views.or_stock
def _describe(
    original: Callable[..., Bundle],
    inspector: Any,
    obj: object,
    oname: str = "",
    formatter: object = None,
    info: object = None,
    detail_level: int = 0,
    *arguments: Any,
    **keywords: Any,
) -> Any:
    def describe(found: object, value: object) -> Bundle:
        return _plain(original(inspector, value, oname, formatter, found, detail_level, *arguments, **keywords))

    if single_values.is_looking():
        return describe(info, obj)
    # Finding and colouring the source of a big class can take longer than a look may.
    return _Info(describe, info, obj).answers([obj], asked=detail_level > 0)[0]


def _plain(bundle: Bundle) -> Bundle:
    return {kind: static.exact_text(data) if isinstance(data, str) else data for kind, data in bundle.items()}


def _is_bare(name: str) -> bool:
    """Whether finding it is only a look-up in the namespaces."""
    return "." not in name and "[" not in name


def _answer_request(original: Callable[..., Bundle], shell: Any, oname: str, *arguments: Any, **keywords: Any) -> Any:
    """An editor sends these by itself as the cursor moves, so the getters on the way are part of the look."""
    if _is_bare(oname) or single_values.is_looking():
        return original(shell, oname, *arguments, **keywords)

    def describe() -> Bundle | None:
        try:
            return original(shell, oname, *arguments, **keywords)
        except KeyError:
            return None

    with single_values.inspecting() as inspector:
        bundle = inspector.perform(oname, describe, asked=bool(keywords.get("detail_level")))
    if bundle is None:
        raise KeyError(oname)
    return shell.inspector._get_info(_shown(bundle), oname) if isinstance(bundle, Placeholder) else bundle


def _find(original: Callable[..., object], shell: Any, oname: str, namespaces: object = None) -> object:
    """The user has typed `order.customer.name?`, so the getters on the way run in the program, as a command."""
    if _is_bare(oname) or single_values.is_looking():
        return original(shell, oname, namespaces)
    try:
        return run_command(lambda: original(shell, oname, namespaces), oname)
    except Stopped as stopped:
        return original(shell, "value", [("Interactive", {"value": _shown(stopped.placeholder)})])


def _shown(placeholder: Placeholder) -> object:
    return views.stand_in(Row("Placeholder", text=str(placeholder)))
