"""What the evaluator asks of a host. The defaults use plain `repr` and `dir`; a debugger brings its own code."""

from __future__ import annotations

import contextlib
import enum
import sys
from typing import Any, NamedTuple

from safeinspect import static
from safeinspect.inspection.records import Row, Style
from safeinspect.static import layouts, text

DEFAULT_LISTER = "default"

_SCALARS = (type(None), int, float, complex, str, bytes)


class ListingKind(enum.Enum):
    """How a host lists the children of a value."""

    MEMBERS = enum.auto()  # by `dir`
    ITEMS = enum.auto()  # as a built-in container
    CUSTOM = enum.auto()  # by a plugin, which may do anything


class Found(NamedTuple):
    """One child. A member has an `attribute` in place of a value, so that listing it does not run its getter."""

    name: str
    value: Any = static.ABSENT
    attribute: str | None = None
    edit: tuple[str, str] | None = None
    lister: str = ""


class Formatter:
    """Methods that take a value may run its code; the evaluator calls them under protection."""

    text_limit = 1000  # where text that we put together is cut
    page_size = 500  # the most items in one listing
    probes_values = False  # whether a row also calls len() and the like
    # Whether code that is proved pure may simply be called. Coverage and profilers must not see this host's looks.
    takes_proofs = False
    takes_stand_ins = False  # whether a plain object's row shows no more than the names of its class, and its text
    asks_for_str = True  # whether a plain object's row may use `str` or `format`, and not only `repr`
    length_name = "len()"
    has_pane = False  # whether its rows are for someone who can click them, and not for a report that is kept
    holds_values = False  # whether the tool by itself opens the value that it has shown, and runs no getter again
    gesture = "click"  # what that user does to a row to have it evaluated

    def reach(self, style: Style) -> text.Reach:
        return text.Reach(self.text_limit)

    def shorten(self, value: object) -> object:
        """A smaller built-in value that gives the same text, or the value itself."""
        return value

    def is_customised(self, value: object) -> bool:
        """Whether a plugin or the user has a say in this value's text. The value's type is inert."""
        return False

    def is_own(self, value: object) -> bool:
        """Whether this is a helper object of the host's, whose text is harmless."""
        return False

    def shows_text(self, value: object, style: Style) -> bool:
        """False if the host will ask for the text later. The value's type is inert."""
        return True

    def group(self, value: object) -> str:
        """The kind by which the host sorts the value into a group. If its type is inert, that alone decides."""
        return ""

    def row(self, value: object, style: Style) -> Row:
        cls = type(value)
        shown = static.exact_text(repr(value))
        shown = shown if style.whole else text.cut(shown, self.text_limit)
        return Row(static.name_of(cls), static.module_of(cls), shown, is_expandable(value))

    def around_getter(self) -> contextlib.AbstractContextManager[object]:
        """What the host's own listing puts round each `getattr`."""
        return contextlib.nullcontext()

    def error_text(self, lister: str, name: str, error: Exception) -> str | None:
        """What a listing shows for a member that raised; None if it leaves the member out."""
        return f"{static.name_of(type(error))}: {error}"

    def listed_value(self, value: object) -> object:
        """The value whose children a helper object of the host's stands for."""
        return value

    def listing_kind(self, value: object) -> ListingKind:
        """The value's type is inert."""
        return ListingKind.MEMBERS if layouts.stored_items(value, 0) is None else ListingKind.ITEMS

    def children(self, value: object, style: Style) -> list[Found] | None:
        """The host's own listing, or None to have the stored items and names listed."""
        return self.members(dir(value)) if layouts.stored_items(value, 0) is None else None

    def resolve(self, value: object, name: str) -> object:
        """What opens under a name, for a host where that need not be what the listing showed."""
        return getattr(value, name)

    def members(self, names: list[str]) -> list[Found]:
        """The lines for these attribute names."""
        names = [static.exact_text(name) for name in names if static.is_a(name, str)]
        names = [name for name in names if not static.is_dunder(name)]
        return [Found(name, attribute=name, edit=("", f".{name}"), lister=DEFAULT_LISTER) for name in names]

    def item_name(self, key_text: str, key_id: int) -> str:
        return key_text

    def tell_user(self, message: str) -> None:
        if sys.stderr:
            sys.stderr.write(f"safeinspect: {message}\n")

    def prepare_copy(self) -> None:
        """Called in a new copy, to switch off what belongs to the host."""


def is_expandable(value: object) -> bool:
    return not issubclass(type(value), _SCALARS)
