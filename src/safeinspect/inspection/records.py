"""The plain data of a question and its answer, which can pass between a host, the program and a copy."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any, NamedTuple

from safeinspect.failures import Failure, OnClick, Purpose


class Action(enum.IntEnum):
    """What is asked about a value."""

    REACH = enum.auto()  # nothing; it is only followed to
    PERFORM = enum.auto()  # the result of its function; the value is a `Task`
    ROW = enum.auto()
    OUTLINE = enum.auto()  # its text, with gaps for the values that have to give their own
    SKETCH = enum.auto()  # what can be said of it without its own text
    LINES = enum.auto()  # the host's listing of its children
    STORED_LINES = enum.auto()  # a listing that runs none of its code
    SAMPLE = enum.auto()  # what its items store; see `fingerprints.sample_of`


class Task(NamedTuple):
    """A function of the host's, to be run as one look. It is never sent anywhere: a copy has it already."""

    label: str
    function: Callable[[], object]


class Style(NamedTuple):
    """How a host wants a row or a listing."""

    options: tuple[tuple[str, Any], ...] = ()  # the host's own
    whole: bool = False  # never cut the text
    bare: bool = False  # the value's own repr, and nothing of the host's
    folded: tuple[str, ...] = ()  # groups whose text is not wanted
    lister: str = ""  # which of the host's listings the member came from
    offset: int = 0  # the first item of a page
    asked: bool = False  # the user asked for this text: it has a click's limits, and may have outside effects
    trial: bool = False  # nothing runs in the program, whatever is allowed


BARE = Style(bare=True)


class Row(NamedTuple):
    type_name: str = ""
    module: str = ""
    text: str = ""
    expandable: bool = False
    group: str = ""  # the kind of value by which the host sorts it into a group
    extras: tuple[tuple[str, Any], ...] = ()  # whatever else the host's formatter said
    length: int | None = None  # set when the text was put together by us
    folded: bool = False  # only `group` is filled in
    hidden: bool = False  # the host does not list this member
    error: tuple[str, str] | None = None  # the type and text of an ordinary exception from the member
    failure: Failure | None = None
    is_unresolved: bool = False  # it is a lazy proxy, and a click fetches its target
    failed_parts: tuple[Failure, ...] = ()  # of the values inside a text that was put together by us

    @property
    def is_placeholder(self) -> bool:
        """Whether there is no value at all, as against a value whose text failed."""
        return self.failure is not None and self.failure.member.purpose is Purpose.VALUE

    @property
    def is_unreached(self) -> bool:
        return self.failure is not None and self.failure.postponed

    @property
    def has_no_value(self) -> bool:
        """As against a proxy that is shown as a placeholder until its target has been fetched."""
        return self.is_placeholder and not self.is_unresolved

    @property
    def runs_live_on_click(self) -> bool:
        return self.failure is not None and self.failure.click is OnClick.RUN_LIVE

    @property
    def is_lazy(self) -> bool:
        return self.failure is not None and self.is_placeholder and bool(self.failure.click)


class Outlined(NamedTuple):
    """A row whose text still has gaps, one for each None in `parts`."""

    row: Row
    parts: list[str | None]
    limit: int
