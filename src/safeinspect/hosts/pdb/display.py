"""`display`, which is a watch: a look, unless its own calls have an outside effect."""

from __future__ import annotations

import ast
import sys
import types
from collections.abc import Callable
from typing import Any

from safeinspect import static
from safeinspect.hosts import single_values
from safeinspect.hosts.patches import Patches
from safeinspect.hosts.pdb.names import paused_frame
from safeinspect.hosts.pdb.printing import text_or_error
from safeinspect.static import expressions


def protect(patches: Patches, pdb: types.ModuleType) -> None:
    patches.wrap(pdb.Pdb, "_getval_except", _evaluate)


class _Displayed(single_values.Verbatim):
    """What pdb keeps from stop to stop, compares and prints. A value that only a copy had is kept as its text."""

    def __init__(self, expression: str, value: object) -> None:
        self._expression = expression
        self._value = value

    def __repr__(self) -> str:
        return text_or_error(self._value, self._expression)

    def __ne__(self, other: object) -> bool:
        new, old = self._value, other._value if type(other) is _Displayed else other
        if new is old:
            return False
        if type(new) is not single_values.Verbatim and type(old) is not single_values.Verbatim:
            if single_values.compares_inertly((new, old)):
                return new != old
            differs = single_values.call("the comparison", lambda: bool(new != old))
            if type(differs) is bool:
                return differs
        return repr(self) != text_or_error(old, self._expression)


def _evaluate(original: Callable[..., object], debugger: Any, source: str, frame: Any = None) -> _Displayed:
    tree = expressions.parse(source)
    names = frame or paused_frame(debugger)
    if tree is None or _has_unknown_name(names, tree) or any(map(_lists_locals, ast.walk(tree))):
        result = original(debugger, source, frame)
        is_error_text = type(result) is vars(sys.modules["pdb"]).get("_rstr")
        return _Displayed(source, single_values.Verbatim(repr(result)) if is_error_text else result)
    with single_values.inspecting() as inspector:
        node = inspector.watch(names, tree)
        value = inspector.live_value(node)
        if value is static.ABSENT:
            row = inspector.row(node, single_values.WHOLE_REPR)
            value = single_values.Verbatim(
                f"** raised {': '.join(filter(None, row.error))} **" if row.error else row.text
            )
    return _Displayed(source, value)


def _lists_locals(part: ast.AST) -> bool:
    """A look has one namespace, which holds the globals too."""
    return isinstance(part, ast.Call) and not part.args and getattr(part.func, "id", "") in ("locals", "vars", "dir")


def _has_unknown_name(frame: types.FrameType, chain: ast.expr) -> bool:
    """Then evaluating it fails before any code has run."""
    while isinstance(chain, (ast.Attribute, ast.Subscript)):
        chain = chain.value
    return isinstance(chain, ast.Name) and expressions.look_up(frame, chain.id) is static.ABSENT
