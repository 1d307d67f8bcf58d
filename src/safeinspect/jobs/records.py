"""The plain data that passes between a host, the inspector and a copy."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import NamedTuple

from safeinspect.base import wording
from safeinspect.base.causes import Cause, Reason, Refusal, Timeout
from safeinspect.base.placeholder import Placeholder
from safeinspect.jobs.steps import Step
from safeinspect.jobs.style import Style
from safeinspect.static.blame import Site


class OnClick(enum.Enum):
    """What a click on a placeholder does."""

    RUN_LIVE = enum.auto()
    EXTEND = enum.auto()  # the same look again, with extended limits
    EXTEND_THEN_LIVE = enum.auto()  # and then in the program, if that look is refused


class Purpose(enum.Enum):
    """What a piece of the program's code is run for."""

    VALUE = enum.auto()
    TEXT = enum.auto()
    NAMES = enum.auto()


class Action(enum.Enum):
    """What a job asks about its value. `Evaluator` answers each."""

    REACH = enum.auto()  # nothing
    CALL = enum.auto()  # the result of calling it; the value is a `Call`
    ROW = enum.auto()
    OUTLINE = enum.auto()  # its text, with gaps for the values that have to give their own
    ENTRIES = enum.auto()
    SKETCH = enum.auto()  # what can be said of it without its own text
    STORED_ENTRIES = enum.auto()  # a listing that runs none of its code


class Call(NamedTuple):
    """A function of the host's, to be run as one look. It stays in the process: a copy finds it by its path."""

    label: str
    function: Callable[[], object]


class Member(NamedTuple):
    """A piece of the program's code that is about to run."""

    type_name: str
    module: str
    name: str
    place: str
    purpose: Purpose
    origin: int = 0  # tells this value from others of its class, across pauses
    extended: bool = False  # it was clicked, and has the larger limits
    has_parts: bool = False  # its text can be put together from the values that it holds
    is_proxy: bool = False  # it answers for another value's class
    is_watch: bool = False  # it is an expression whose calls the user wrote

    @classmethod
    def labelled(cls, label: str) -> Member:
        """Code that belongs to no class."""
        return cls("", "", label, "", Purpose.VALUE)

    @property
    def label(self) -> str:
        return f"{self.type_name}.{self.name}" if self.type_name else self.name


# For a failure that came before its job had reached any member. Whoever made the job knows which one it was for.
UNKNOWN_MEMBER = Member.labelled("the copy")


class Failure(NamedTuple):
    cause: Cause
    member: Member
    click: OnClick | None = None
    culprit: str = ""  # the outermost of the program's functions, where that is known
    trace: tuple[Site, ...] = ()  # for the log
    earlier: bool = False  # the cause was met at an earlier look, and this one was only a short try
    cut_short: bool = False  # it was stopped in the program after a change that could not be undone
    needs_process: bool = False  # it cannot work in a copy, but may under the guard

    @property
    def placeholder(self) -> Placeholder:
        label, place = self.member.label, self.member.place
        return wording.placeholder(self.cause, label, place, earlier=self.earlier, cut_short=self.cut_short)

    @property
    def postponed(self) -> bool:
        """Whether it was not given its full time."""
        return self.is_refused_for(Reason.NOT_REACHED)

    @property
    def ran_out_of_time(self) -> bool:
        return self.postponed or isinstance(self.cause, Timeout)

    def blaming(self, member: Member) -> Failure:
        """With this member at fault, if no other is known to be."""
        return self._replace(member=member) if self.member == UNKNOWN_MEMBER else self

    @property
    def reason(self) -> Reason | None:
        return self.cause.reason if isinstance(self.cause, Refusal) else None

    def is_refused_for(self, reason: Reason) -> bool:
        return self.reason is reason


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
    is_unresolved: bool = False  # it is a lazy proxy, and a click fetches its target
    failed_parts: tuple[Failure, ...] = ()  # of the values inside a text that was put together by us

    @property
    def is_placeholder(self) -> bool:
        """Whether there is no value at all, as against a value whose text failed."""
        return self.failure is not None and self.failure.member.purpose is Purpose.VALUE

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


class Entry(NamedTuple):
    """One line of a listing. A name of None is the text of `key_step`, which has to be evaluated first."""

    name: str | None
    step: Step
    edit: tuple[str, str] | None = None  # what goes before and after the parent's expression to reach it
    lister: str = ""
    key_step: Step | None = None
    key_id: int = 0


class Hop(NamedTuple):
    key: int
    step: Step
    identity: int  # the address of the value, if the live process has it
    extended: bool


class Job(NamedTuple):
    """A question about the value at the end of a path."""

    action: Action
    path: tuple[Hop, ...]
    style: Style
    origin: int
