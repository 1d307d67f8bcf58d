"""The plain data that passes between a host, the inspector and a copy. None of it holds the program's values."""

from __future__ import annotations

from typing import Any, NamedTuple

from safeinspect.base.placeholder import Placeholder
from safeinspect.static.blame import Site

# What a click on a placeholder does.
CLICK_LIVE = "live"
CLICK_PATIENT = "patient"  # the same look again, with larger limits
CLICK_RETRY = "retry"  # as CLICK_PATIENT, and then live if that is refused

# What a piece of the program's code is run for.
VALUE = "value"
TEXT = "text"
NAMES = "names"

# How a value is reached from its parent: a method of `steps`, and its arguments.
Step = tuple[Any, ...]


class Style(NamedTuple):
    """How a host wants a row or a listing."""

    options: tuple[tuple[str, Any], ...] = ()  # the host's own
    whole: bool = False  # never cut the text
    bare: bool = False  # the value's own repr, and nothing of the host's
    folded: tuple[str, ...] = ()  # groups whose text is not wanted
    lister: str = ""  # which of the host's listings the member came from
    offset: int = 0  # the first item of a page


class Member(NamedTuple):
    """A piece of the program's code that is about to run."""

    type_name: str
    module: str
    name: str
    place: str
    purpose: str
    origin: int = 0  # tells this value from others of its class, across pauses
    patient: bool = False
    has_parts: bool = False  # its text can be put together from the values that it holds

    @property
    def label(self) -> str:
        return f"{self.type_name}.{self.name}" if self.type_name else self.name


class Failure(NamedTuple):
    placeholder: Placeholder
    member: Member
    click: str = ""
    culprit: str = ""  # the outermost of the program's functions, where that is known
    trace: tuple[Site, ...] = ()  # for the log
    postponed: bool = False  # it was not given its full time
    needs_process: bool = False  # it cannot work in a copy, but may under the guard


class Row(NamedTuple):
    type_name: str = ""
    module: str = ""
    text: str = ""
    expandable: bool = False
    group: str = ""  # "function", "class" or ""
    extras: tuple[tuple[str, str], ...] = ()  # whatever else the host's formatter said
    length: int | None = None  # set when the text was put together by us
    folded: bool = False  # only `group` is filled in
    hidden: bool = False  # the host does not list this member
    error: tuple[str, str] | None = None  # the type and text of an ordinary exception from the member
    failure: Failure | None = None

    @property
    def is_placeholder(self) -> bool:
        """Whether there is no value at all, as against a value whose text failed."""
        return self.failure is not None and self.failure.member.purpose == VALUE

    @property
    def is_lazy(self) -> bool:
        return self.failure is not None and self.is_placeholder and bool(self.failure.click)


class Outlined(NamedTuple):
    """A row whose text still has gaps, one for each None in `parts`."""

    row: Row
    parts: list[str | None]
    limit: int


class Entry(NamedTuple):
    """One line of a listing. A name of None is the text of `key_step`, which has to be evaluated first."""

    name: str | None
    step: Step
    edit: tuple[str, str] | None = None  # what goes before and after the parent's expression to reach it
    lister: str = ""
    key_step: Step = ()
    key_id: int = 0


class Hop(NamedTuple):
    key: int
    step: Step
    identity: int  # the address of the value, if the live process has it
    patient: bool


class Job(NamedTuple):
    """A question about the value at the end of a path. `action` names a method of the evaluator."""

    action: str
    path: tuple[Hop, ...]
    style: Style
    origin: int
