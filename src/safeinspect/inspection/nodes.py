"""The tree of what has been looked at in one pause.

A node is not a value but the way to one: a root, which the program holds, and the steps that lead on from it. That is
how an editor can refer to a value that existed only in a copy, or only until the guard undid its getter. `values` takes
the steps again at each request. No node holds an object of the program's, so the tree's cycles keep nothing alive.

Steps are dictionary keys. Tuples of different classes compare equal, so each ends in a tag that tells it apart.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, Union, cast

from safeinspect.guard.transaction.inputs import Input
from safeinspect.inspection.records import Row, Style


class Attribute(NamedTuple):
    name: str
    is_stored: bool = False  # it is read past a `__getattribute__` that has failed
    tag: str = "attribute"


class EmptySlot(NamedTuple):
    """A slot in a listing, which the debugger would have filled by reading the members before it."""

    name: str
    tag: str = "empty slot"


class AmongSiblings(NamedTuple):
    """An attribute as a listing has shown it. All of `names`, which include it, are read in the order of `dir`."""

    name: str
    names: frozenset[str]
    are_resolved: bool  # whether they are read as `Resolved` steps, and not as attributes
    seconds: float  # that they took in the listing
    tag: str = "among siblings"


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


class Page(NamedTuple):
    """The items of a computed collection that were listed together. See `fingerprints`."""

    marks: frozenset[frozenset[int]]  # of each of them
    places: frozenset[int]  # a hash of each one's position and marks
    keys: frozenset[int | None]  # each one's `Fingerprint.key`
    old_objects: frozenset[int] | None  # the addresses of the program's own that the marks name; None if unknown
    order: int  # stands for the addresses of all the items
    commands: int  # how many there had been by then
    time: float  # by the monotonic clock
    is_of_a_copy: bool  # as against a call under the guard
    is_of_a_set: bool
    is_shuffled: bool  # the getter has made them, and in another order


class Doubt(enum.IntEnum):
    """How hard it is to know an item in another call. Each step includes the one before it."""

    NONE = enum.auto()  # It is the program's own, or stores a name.
    NAMELESS = enum.auto()  # The getter has made it, and at most its stamps tell it from the others.
    LOOK_ALIKE = enum.auto()  # Its page is shuffled, and only what could not be read tells it from some other.
    LOST = enum.auto()  # The program's own call has been seen to give other items.


class Fingerprint(NamedTuple):
    """What one of those items stores."""

    marks: frozenset[int]
    page: Page
    key: int | None  # the hash of its key in a mapping, if that is a number or a text
    names: frozenset[int]  # the marks that tell it from some other item, and that a new call should give again
    own_marks: frozenset[int]  # those that no other item has, stamps included
    numbers: frozenset[tuple[int, float]]  # those that stand for a number, each with it
    old_marks: frozenset[int]  # those that stand for the program's own objects
    address: int | None  # if it seems to be the program's own, although the collector cannot tell
    is_surely_older: bool  # a container of the program's had that address before the call
    unique_contents: frozenset[int] | None  # if an address tells it from the others, what else does
    is_twin: bool  # another item has just the same marks
    doubt: Doubt
    would_last: bool  # it can be opened, and the debugger by itself would then have this very object
    can_be_opened: bool  # as against a number or a text in a set
    is_named: bool  # it alone has some word or id
    held_at: int | None = None  # its address, if the guard is holding it
    has_code: bool = False  # it is timed, and some of its listing's items have a getter or a text in Python
    is_timed: bool = False  # it is new, from a call that has read the clock and that the guard has undone

    @property
    def is_programs_own(self) -> bool:
        return self.marks == self.old_marks

    @property
    def telling_marks(self) -> frozenset[int]:
        """Those that a later call has to give again. Its stamps may change if it has a name."""
        return self.names if self.is_named else self.marks

    @property
    def anchors(self) -> frozenset[int]:
        """For an item that goes by its index, the marks of the program's objects that tell it from the others.

        The guard has no marks for those, so all that tells one of them from the others stands in.
        """
        if self.would_last or self.key is not None:
            return frozenset()
        return self.own_marks if self.address and not self.page.is_of_a_copy else self.own_marks & self.old_marks

    @property
    def needs_sample(self) -> bool:
        """Whether a later call may make it anew, with other tokens or a later time."""
        if not self.page.is_of_a_copy:
            return self.would_last and self.is_timed
        return self.would_last and self.address is None and not self.is_programs_own


class Sample(NamedTuple):
    """What one more call has given, just before that in which an item is looked for."""

    marks: frozenset[int]  # of all the items, and their keys
    time: float
    inputs: Input  # A busy thread counts as outside.


class Listed(NamedTuple):
    """A line of the host's listing. It is the same line whatever its item stores, so that it keeps a click's result."""

    style: Style
    position: int
    name: str
    fingerprint: Fingerprint | None = None

    def __hash__(self) -> int:
        return hash(self[:3])

    def __eq__(self, other: object) -> bool:
        return type(other) is Listed and self[:3] == other[:3]

    def __ne__(self, other: object) -> bool:
        return not self == other

    def has_displaced(self, earlier: Listed) -> bool:
        """Whether the same items have come in a new order, which has put another one on this line."""
        now, then = self.fingerprint, earlier.fingerprint
        if now is None or then is None or now.marks == then.marks:
            return False
        return now.page.marks == then.page.marks or (now.page.is_of_a_set and now.page.order != then.page.order)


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


Step = Union[
    Attribute, EmptySlot, AmongSiblings, Subscript, Expression, Builtin, Listed, Resolved, Item, ItemAt, Length, Leaf,
    ErrorOf,
]  # fmt: skip


class Line(NamedTuple):
    """One line of a listing. A name of None is the text of `key_step`, which has to be evaluated first."""

    name: str | None
    step: Step
    edit: tuple[str, str] | None = None  # what goes before and after the parent's expression to reach it
    lister: str = ""
    key_step: Step | None = None
    key_id: int = 0


class Getters:
    """Those of one listing that have run to their end, in order."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.seconds = 0.0


class ListedRow(NamedTuple):
    """A row that was made in a copy where other getters had run. See `reopening`."""

    row: Row
    style: Style
    getters: Getters
    before_it: slice  # which of them had run there when the row was made
    opens_as: Node | None = None  # once that is settled: the row's own node, or one that has them run too


class Node:
    """Hosts use `lister`, `last_row`, `listed`, `parent` and what is above `fingerprint`, and nothing else."""

    __slots__ = (
        "_children", "inspector", "is_extended", "is_resolved", "last_row", "listed", "lister", "parent", "step",
    )  # fmt: skip

    def __init__(self, parent: Node | None = None, step: Step | None = None) -> None:
        self.inspector: object = None  # Only a root has one.
        self.parent = parent
        self.step = step
        self.lister = ""  # which of the host's listings it is a member of
        self.last_row: Row | None = None  # what the editor was last shown, which is never given as an answer again
        self.listed: ListedRow | None = None
        self.is_extended = False  # it was clicked, and has the larger limits
        self.is_resolved = False  # it is a proxy whose target the user has had fetched
        self._children: dict[Step, Node] = {}

    def attribute(self, name: str) -> Node:
        return self.child(Attribute(name))

    def subscript(self, key: int | str | bytes | None) -> Node:
        return self.child(Subscript(key))

    def resolved(self, name: str) -> Node:
        """What the formatter's `resolve` gives for the name."""
        return self.child(Resolved(name))

    def error(self) -> Node:
        """The exception of a node whose row has an `error`."""
        return self.child(ErrorOf())

    def computed_item(self, name: str) -> Node | None:
        """The item that was last listed under this name, if a new listing could give the name to another."""
        opened = (self.listed and self.listed.opens_as) or self
        lines = (each for each in reversed(opened.children) if type(each.step) is Listed and each.step.name == name)
        item = next(lines, None)
        return item if item and item.fingerprint else None

    @property
    def attribute_name(self) -> str | None:
        return self.step.name if isinstance(self.step, (Attribute, EmptySlot, AmongSiblings)) else None

    @property
    def member_name(self) -> str:
        """Also where the host reads the member in a way of its own. Empty for any other step."""
        return self.step.name if isinstance(self.step, (Attribute, Resolved)) else ""

    @property
    def fingerprint(self) -> Fingerprint | None:
        return self.step.fingerprint if type(self.step) is Listed else None

    @property
    def doubt(self) -> Doubt:
        return self.fingerprint.doubt if self.fingerprint else Doubt.NONE

    def amend_fingerprint(self, **changes: Any) -> None:
        if type(self.step) is Listed and self.step.fingerprint:
            self.step = self.step._replace(fingerprint=self.step.fingerprint._replace(**changes))

    def child(self, step: Step) -> Node:
        """The same step always gives the same node, so that a hover finds what a click in the pane has left."""
        node = self._children.pop(step, None)  # They are kept in the order of their last use.
        if node is None or (type(step) is Listed and step.has_displaced(cast(Listed, node.step))):
            node = Node(self, step)
        self._children[step] = node
        node.step = step  # An attribute that was read as stored gets another chance.
        return node

    @property
    def children(self) -> list[Node]:
        return list(self._children.values())

    def renewed(self) -> Node:
        """A node of which nothing is known yet, which takes this one's place."""
        assert self.parent is not None and self.step is not None
        del self.parent._children[self.step]
        return self.parent.child(self.step)

    def bring_to_front(self) -> None:
        """An item of an earlier listing is open, so it is the one that its expression stands for again."""
        for node in self.way_up():
            if node.parent is not None and type(node.step) is Listed:
                node.parent._children[node.step] = node

    def way_up(self) -> Iterator[Node]:
        """This node and those above it."""
        node: Node | None = self
        while node is not None:
            yield node
            node = node.parent

    def subtree(self) -> list[Node]:
        """This node and all those under it."""
        nodes = [self]
        for node in nodes:
            nodes += node.children
        return nodes

    @property
    def seconds_for_siblings(self) -> float:
        """How long the getters take that have to run along with those on the way here."""
        return sum(node.step.seconds for node in self.way_up() if type(node.step) is AmongSiblings)

    @property
    def is_watch(self) -> bool:
        return type(self.step) is Expression and self.step.is_watch


class Child(NamedTuple):
    name: str
    node: Node
    edit: tuple[str, str] | None = None
