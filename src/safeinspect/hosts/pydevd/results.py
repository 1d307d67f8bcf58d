"""The expressions by which an IDE of the line protocol names a row, to view it, copy it or set it.

It keeps each result under a temporary name in the frame, and adds the names of the rows under it. A result that only a
copy has is stored there as a placeholder, and is fetched when something needs the value itself.
"""

from __future__ import annotations

import re
from collections.abc import MutableMapping

from safeinspect import static
from safeinspect.base.placeholder import NOT_EVALUATED, Placeholder
from safeinspect.hosts.pydevd.pauses import Pause
from safeinspect.inspection import Node
from safeinspect.static import expressions

# The IDE opens the same paths again after each step. A name that differs at each pause keeps that from clicking.
CONFIRM = "expand to evaluate #"
RESULT = "value"

_CLICK = rf"\.{CONFIRM}\w+(?:\.{RESULT})?"
# A row that a click on its sibling stood for, and that is shown under that sibling.
_BESIDE_A_CLICK = re.compile(rf"\.\w+\.{CONFIRM}\w+(?=\.(?!{RESULT}\b))")
# Under a list, a tuple or a dict the IDE writes the row `repr()` as an item.
_CLICKED_BUILTIN = re.compile(rf"(.+)(?:\.(repr|dir)\(\)|\[(repr|dir)\]){_CLICK}")
_STAND_IN = Placeholder(NOT_EVALUATED, "the program does not hold this result")


def as_python(source: str) -> str:
    """The source without the rows that lead through a click."""
    if CONFIRM not in source:
        return source
    return re.sub(_CLICK, "", _CLICKED_BUILTIN.sub(r"\2\3(\1)", _BESIDE_A_CLICK.sub("", source)))


def keep(pause: Pause, name: str, node: Node) -> object:
    """What to store in the frame. There has to be something, or the IDE's one `del` of all its names stops there."""
    (value,) = pause.inspector.hold([node])
    if value is not static.ABSENT:
        pause.unfetched.pop(name, None)
        return value
    pause.unfetched[name] = node
    return _STAND_IN


def fetch(pause: Pause, source: str, variables: MutableMapping[str, object]) -> None:
    """Put the values in place that this source is about to use."""
    for name in pause.unfetched.keys() & expressions.names_read_by(source) if pause.unfetched else ():
        value = pause.inspector.fetch(pause.unfetched[name])
        if value is not static.ABSENT:
            variables[name] = value
            del pause.unfetched[name]
