"""How a value is reached from its parent. `paths.Follower` takes each kind of step.

Steps are dictionary keys. Tuples of different classes compare equal, so each ends in a tag that tells it apart.
"""

from __future__ import annotations

from typing import Literal, NamedTuple, Union

from safeinspect.jobs.style import Style


class Root(NamedTuple):
    """The start of a path: a value that the program holds."""

    tag: str = "root"


class Attribute(NamedTuple):
    name: str
    tag: str = "attribute"


class Subscript(NamedTuple):
    key: int | str | bytes | None
    tag: str = "subscript"


class Expression(NamedTuple):
    """Evaluated in the parent, which is a frame."""

    source: str
    is_watch: bool = False  # the user wrote its calls, so they may have an outside effect
    tag: str = "expression"


class Builtin(NamedTuple):
    """The result of `repr` or `dir`, offered as a row of its own."""

    name: Literal["repr", "dir"]
    tag: str = "builtin"


class Listed(NamedTuple):
    """A line of the host's listing."""

    style: Style
    position: int
    name: str
    tag: str = "listed"


class Resolved(NamedTuple):
    """What the host opens under a name."""

    name: str
    tag: str = "resolved"


class Item(NamedTuple):
    """What a built-in container stores at a position. A mapping's keys and values alternate."""

    position: int
    tag: str = "item"


class ItemAt(NamedTuple):
    """The one among a built-in container's first `most` items that has this address."""

    most: int
    address: int
    tag: str = "item at"


class Length(NamedTuple):
    tag: str = "length"


class Leaf(NamedTuple):
    """A value that gives its own text inside the parent's outline."""

    limit: int
    position: int
    tag: str = "leaf"


class ErrorOf(NamedTuple):
    """The exception that reaching the parent raised."""

    tag: str = "error"


Step = Union[Root, Attribute, Subscript, Expression, Builtin, Listed, Resolved, Item, ItemAt, Length, Leaf, ErrorOf]
