"""Tab completion, which evaluates what is before the last dot and asks it for its names."""

from __future__ import annotations

import functools
import re
import sys
import types
from collections.abc import Callable
from typing import Any

from safeinspect import static
from safeinspect.base.placeholder import Placeholder
from safeinspect.hosts import single_values
from safeinspect.hosts.patches import Patches
from safeinspect.hosts.pdb.names import debugger_class, paused_frame
from safeinspect.static import expressions
from safeinspect.static.traits import TraitsCache

_LABEL = "the completion"
_DOTTED_NAME = re.compile(r"[\w.]*$")


def protect(patches: Patches, pdb: types.ModuleType) -> None:
    debugger = debugger_class(pdb)
    own = dict(vars(debugger))
    # complete_p, complete_display and others are further names for one function.
    for name in [name for name, method in own.items() if method is own["_complete_expression"]]:
        patches.wrap(debugger, name, _complete_expression)
    if "completedefault" in own:
        patches.wrap(debugger, "completedefault", _complete)
    patches.wrap(debugger, "setup", functools.partial(_set_up, patches))


def _complete_expression(original: Callable[..., list[str]], debugger: Any, text: str, *position: Any) -> list[str]:
    if "." in text and debugger.curframe:
        owner = _stored_owner(debugger, text)
        if owner is static.ABSENT or not TraitsCache().has_inert_names(owner):
            return _complete(original, debugger, text, *position)
    return original(debugger, text, *position)


def _complete(original: Callable[..., list[str]], debugger: Any, text: str, *position: Any) -> list[str]:
    matches = single_values.call(_LABEL, lambda: list(map(static.exact_text, original(debugger, text, *position))))
    return _stored_matches(debugger, text) if isinstance(matches, Placeholder) else matches


def _stored_owner(debugger: Any, text: str) -> object:
    """The value before the last dot, if reaching it runs no code."""
    tree = expressions.parse(text.rpartition(".")[0])
    if tree is None or not expressions.is_chain(tree):
        return static.ABSENT
    with single_values.inspecting() as inspector:
        return inspector.live_value(inspector.node_for(paused_frame(debugger), tree))


def _stored_matches(debugger: Any, text: str) -> list[str]:
    head, dot, start = text.rpartition(".")
    if dot:
        owner = _stored_owner(debugger, text)
        names = [] if owner is static.ABSENT else static.stored_names(owner)
    else:
        frame = paused_frame(debugger)
        names = sorted({*frame.f_globals, *frame.f_locals})
    return [head + dot + name for name in names if name.startswith(start)]


def _set_up(patches: Patches, original: Callable[..., object], debugger: Any, *arguments: Any) -> object:
    """ipdb has IPython's completer in place of pdb's. It may have been made at any time before this stop."""
    completer = getattr(getattr(debugger, "_ptcomp", None), "ipy_completer", None)
    if completer is not None and "completions" not in vars(completer):
        completer.completions = functools.partial(_complete_in_ipython, debugger, completer)
        patches.on_undo(functools.partial(delattr, completer, "completions"))
    return original(debugger, *arguments)


def _complete_in_ipython(debugger: Any, completer: Any, body: str, offset: int) -> list[Any]:
    def complete() -> list[tuple[int, int, str, str]]:
        # Jedi writes a cache and takes seconds to start, which it would do again in each copy.
        use_jedi, completer.use_jedi = completer.use_jedi, False
        try:
            found = list(type(completer).completions(completer, body, offset))
        finally:
            completer.use_jedi = use_jedi
        return [(each.start, each.end, static.exact_text(each.text), each.type) for each in found]

    matches = single_values.call(_LABEL, complete)
    if isinstance(matches, Placeholder):
        typed = _DOTTED_NAME.findall(body[:offset])[0]
        matches = [(offset - len(typed), offset, match, "") for match in _stored_matches(debugger, typed)]
    completion = sys.modules["IPython.core.completer"].Completion
    return [completion(start, end, match, type=kind) for start, end, match, kind in matches]
