"""What the hosts have in common whose tool describes each value with one function, as `%whos` and `obj?` do.

A `View` makes that function the formatter of a row. So it runs as it is where the value is plain data, and as a look
where it is not, and all the looks of one listing share a copy. When a look fails, the same function describes a
stand-in that has the value's type name and the placeholder for its text, and the tool's own layout comes out.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

from safeinspect import static
from safeinspect.base import tools, wording
from safeinspect.hosts.patches import Wrapper
from safeinspect.hosts.single_values import inspecting
from safeinspect.inspection import Formatter, Row, Style, run_as_last_resort
from safeinspect.static import text
from safeinspect.static.interruptions import is_interruption

_SEQUENCES = static.ids_of(list, tuple, set, frozenset)

_told: set[str] = set()


class View(Formatter):
    """`describe` must give plain data. A subclass says where it reads more or less of a value than its text."""

    takes_proofs = True  # Coverage and profilers see these tools' calls without us too.

    def __init__(self, describe: Callable[[Any], Any]) -> None:
        self.describe = describe

    def reach(self, style: Style) -> text.Reach:
        return text.Reach(text.UNLIMITED)

    def is_own(self, value: Any) -> bool:
        # Surveying a long list of numbers would take several times as long as its text does.
        if type(value) is not dict and id(type(value)) not in _SEQUENCES:
            return False
        items = chain(value, value.values()) if type(value) is dict else value
        return static.SCALARS.issuperset(map(id, map(type, items)))

    def row(self, value: object, style: Style) -> Row:
        return answered(self.describe(value))

    def describe_failure(self, row: Row) -> object:
        return self.describe(stand_in(row))

    def answer_in(self, row: Row) -> Any:
        return row.extras[0][1] if row.extras else self.describe_failure(row)

    def answers(self, values: Iterable[object], *, asked: bool = False) -> list[Any]:
        """The description of each value, from one request. See `Style` for `asked`."""
        with inspecting(self) as inspector:
            rows = inspector.rows([(inspector.root(value), Style(asked=asked)) for value in values])
            return list(map(self.answer_in, rows))


def answered(answer: object) -> Row:
    return Row(extras=(("answer", answer),))


def stand_in(row: Row, doc: str | None = None) -> object:
    """A harmless object with what is known of the row's value: its type's name, its text and perhaps its length."""
    members: dict[str, object] = {"__module__": row.module, "__doc__": doc, "__repr__": lambda _: row.text}
    if row.length is not None and row.length >= 0:
        members["__len__"] = lambda _: row.length
    if not row.expandable:
        members["__slots__"] = ()
    return type(row.type_name, (), members)()


def or_stock(wrapper: Wrapper) -> Wrapper:
    """If the tool is not as the wrapper expects, say so once, and let the tool answer by itself."""

    @functools.wraps(wrapper)
    def protected(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        try:
            return wrapper(original, *arguments, **keywords)
        except Exception as error:
            if is_interruption(error):
                raise
            report("a request was answered without protection", error, original.__name__)
        return run_as_last_resort(lambda: original(*arguments, **keywords))

    return protected


def report(news: str, error: Exception, place: str) -> None:
    if place not in _told:
        _told.add(place)
        tools.tell_user(wording.unprotected(news, f"{type(error).__name__} in {place}", str(error)))
