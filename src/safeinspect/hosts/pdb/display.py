"""`display`, which is a watch: a look, unless its own calls have an outside effect."""

from __future__ import annotations

import ast
import re
import sys
import types
from collections.abc import Callable
from typing import Any

from safeinspect import static
from safeinspect.hosts import single_values
from safeinspect.hosts.patches import Patches
from safeinspect.hosts.pdb.names import debugger_class, paused_frame
from safeinspect.hosts.pdb.printing import text_or_error
from safeinspect.inspection import Formatter, Row, Style
from safeinspect.static import expressions, text
from safeinspect.static.traits import TraitsCache

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+>")


def protect(patches: Patches, pdb: types.ModuleType) -> None:
    debugger = debugger_class(pdb)
    patches.wrap(debugger, "_getval_except", _evaluate)


class _Displayed(single_values.Verbatim):
    """What pdb keeps from stop to stop, compares and prints. A value that only a copy had is kept as its text."""

    def __init__(self, expression: str, value: object, fields: str = "") -> None:
        self._expression = expression
        self._value = value
        self._fields = fields  # of a value that is kept as its text, which may say no more than where it was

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
        return self._likeness() != (other if type(other) is _Displayed else _Displayed("", other))._likeness()

    def _likeness(self) -> tuple[str, str]:
        is_text = type(self._value) is single_values.Verbatim
        return _ADDRESS.sub(">", repr(self)), self._fields if is_text else text.sketch(self._value, TraitsCache())


class _WithFields(Formatter):
    def reach(self, style: Style) -> text.Reach:
        return text.Reach(text.UNLIMITED)

    def row(self, value: object, style: Style) -> Row:
        return super().row(value, style)._replace(extras=(("fields", text.sketch(value, TraitsCache())),))


def _evaluate(original: Callable[..., object], debugger: Any, arg: str, frame: Any = None) -> object:
    if sys._getframe(2).f_globals.get("__name__") != "pdb":  # A subclass that asks wants the value itself.
        return original(debugger, arg, frame)
    tree = expressions.parse(arg)
    names = frame or paused_frame(debugger)
    if tree is None or _has_unknown_name(names, tree) or any(map(_needs_the_real_locals, ast.walk(tree))):
        result = original(debugger, arg, frame)
        is_error_text = type(result) is vars(sys.modules["pdb"]).get("_rstr")
        return _Displayed(arg, single_values.Verbatim(repr(result)) if is_error_text else result)
    with single_values.inspecting(_WithFields()) as inspector, inspector.request():
        node = inspector.watch(names, tree)
        value = inspector.live_value(node)
        if value is not static.ABSENT:
            return _Displayed(arg, value)
        row = inspector.row(node, Style(whole=True))
    shown = f"** raised {': '.join(filter(None, row.error))} **" if row.error else row.text
    return _Displayed(arg, single_values.Verbatim(shown), dict(row.extras).get("fields", ""))


def _needs_the_real_locals(part: ast.AST) -> bool:
    """A look has one namespace of its own, which holds the globals too."""
    if isinstance(part, ast.Call):
        return not part.args and getattr(part.func, "id", "") in ("locals", "vars", "dir")
    return isinstance(part, ast.NamedExpr)


def _has_unknown_name(frame: types.FrameType, chain: ast.expr) -> bool:
    """Then evaluating it fails before any code has run."""
    while isinstance(chain, (ast.Attribute, ast.Subscript)):
        chain = chain.value
    return isinstance(chain, ast.Name) and expressions.look_up(frame, chain.id) is static.ABSENT
