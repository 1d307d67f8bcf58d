"""`%whos`, which prints each line of its table as it goes.

It has no function for one value. So it is run on a namespace of one variable at a time, with a `print` that keeps the
output, and the last columns are put together again.
"""

from __future__ import annotations

import importlib
import io
import types
from collections.abc import Callable
from typing import Any

from safeinspect import static
from safeinspect.hosts import views
from safeinspect.hosts.patches import Patches, stock, with_names
from safeinspect.inspection import Row
from safeinspect.static.plain import is_array
from safeinspect.static.traits import has_text_from_its_spec

_COUNTED = static.ids_of(list, tuple, dict)  # Only their length is shown.


def protect(patches: Patches, shell_class: Any) -> None:
    magics = importlib.import_module("IPython.core.magics.namespace").NamespaceMagics
    patches.wrap(magics, "whos", _list_variables)
    # A shell that is running already has the old method in its table.
    table = shell_class.instance().magics_manager.magics["line"] if shell_class.initialized() else {}
    if getattr(table.get("whos"), "__func__", None) is stock(magics.whos):
        table["whos"] = table["whos"].__self__.whos


class _LastColumn(views.View):
    def is_own(self, value: object) -> bool:
        if type(value) is types.ModuleType:  # It is asked for nothing that its `__getattr__` would have to give.
            return has_text_from_its_spec(value)
        return id(type(value)) in _COUNTED or is_array(value) or super().is_own(value)

    def describe_failure(self, row: Row) -> str:
        """The table would cut the middle out of a placeholder."""
        return row.text.replace("\n", "\\n")


@views.or_stock
def _list_variables(original: Callable[..., Any], magics: Any, parameter_s: str = "") -> Any:
    names = magics.who_ls(parameter_s)
    if not names:
        return original(magics, parameter_s)
    output: list[io.StringIO] = []
    whos = with_names(original, {"print": lambda *parts, **options: print(*parts, **options, file=output[-1])})

    def table(name: str, value: object) -> list[str]:
        output.append(io.StringIO())
        whos(types.SimpleNamespace(who_ls=lambda _: [name], shell=types.SimpleNamespace(user_ns={name: value})))
        return output.pop().getvalue().split("\n")

    def last_column(value: object) -> str:
        titles, _, line, _ = table("name", value)
        return line[titles.rindex(" ") + 1 :]

    values = [magics.shell.user_ns[name] for name in names]
    kinds = [static.name_of(type(value)) for value in values]
    titles, rule, _, _ = table(max(names, key=len), views.stand_in(Row("x" * max(map(len, kinds)))))
    _, second, third = map(titles.index, titles.split())
    rows = zip(names, kinds, _LastColumn(last_column).answers(values))
    return print(
        titles, rule, *((name.ljust(second) + kind).ljust(third) + info for name, kind, info in rows), sep="\n"
    )
