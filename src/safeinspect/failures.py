"""Why a value could not be shown, as plain data.

A `Member` names a piece of the program's code that is about to run, and a `Failure` says what became of it. Both can be
sent from a copy to the program. Code decides what to do next by a failure's cause, and never by its wording.
"""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import NamedTuple

from safeinspect.base import wording
from safeinspect.base.causes import EFFECT_KINDS, NEVER_RUN, Cause, InternalError, Reason, Refusal, Timeout, TooLarge
from safeinspect.base.placeholder import Placeholder
from safeinspect.config import log, settings
from safeinspect.guard.recursion import Stopped
from safeinspect.static import blame, name_of, queries
from safeinspect.static.traits import ARRAY_ATTRIBUTES

_USED_BY_DRIVERS = EFFECT_KINDS["network"] | EFFECT_KINDS["files"] | {Reason.SHARED_MEMORY}
_LOGGED_CALLS = 15


class Purpose(enum.IntEnum):
    """What a piece of the program's code is run for."""

    VALUE = enum.auto()
    TEXT = enum.auto()
    NAMES = enum.auto()


class Patience(enum.IntEnum):
    """Which limits a member gets."""

    USUAL = enum.auto()
    EXTENDED = enum.auto()  # The user has clicked it, or asked for it.
    SHORT = enum.auto()  # It ran into a limit at an earlier look, and may only show that it has recovered.
    SHORT_AND_UNDOABLE = enum.auto()  # The same, for one that the guard had to cut short after it was committed.


class OnClick(enum.Enum):
    """What a click on a placeholder does."""

    RUN_LIVE = enum.auto()
    EXTEND = enum.auto()  # the same look again, with extended limits
    EXTEND_THEN_LIVE = enum.auto()  # and then in the program, if that look is refused


_CLICKS: dict[type, OnClick] = {Refusal: OnClick.RUN_LIVE, Timeout: OnClick.EXTEND, TooLarge: OnClick.EXTEND}


class Member(NamedTuple):
    type_name: str
    module: str
    name: str
    place: str
    purpose: Purpose
    patience: Patience = Patience.USUAL
    has_parts: bool = False  # its text can be put together from the values that it holds
    is_proxy: bool = False  # it answers for another value's class

    @classmethod
    def labelled(cls, label: str) -> Member:
        """Code that belongs to no class."""
        return cls("", "", label, "", Purpose.VALUE)

    @property
    def label(self) -> str:
        return f"{self.type_name}.{self.name}" if self.type_name else self.name

    @property
    def dotted_name(self) -> str:
        return f"{self.module}.{self.label}"


# For a failure that came before its job had reached any member. Whoever made the job knows which one it was for.
UNKNOWN_MEMBER = Member.labelled("the copy")


class Failure(NamedTuple):
    cause: Cause
    member: Member
    click: OnClick | None = None
    culprit: str = ""  # the outermost of the program's functions, where that is known
    trace: tuple[blame.Site, ...] = ()  # for the log
    is_slow: bool = False  # it used up its full time or memory, and is likely to do so again
    earlier: bool = False  # the cause was met at an earlier look, and this one was only a short try
    cut_short: bool = False  # it was stopped in the program after a change that could not be undone
    needs_process: bool = False  # it cannot work in a copy, but may under the guard

    @property
    def placeholder(self) -> Placeholder:
        label, place = self.member.label, self.member.place
        return wording.placeholder(self.cause, label, place, earlier=self.earlier, cut_short=self.cut_short)

    @property
    def reason(self) -> Reason | None:
        return self.cause.reason if type(self.cause) is Refusal else None

    @property
    def postponed(self) -> bool:
        """Whether it was not given its full time."""
        return self.reason is Reason.NOT_REACHED

    @property
    def ran_out_of_time(self) -> bool:
        return self.postponed or type(self.cause) is Timeout

    def blaming(self, member: Member) -> Failure:
        """With this member at fault, if no other is known to be."""
        return self._replace(member=member) if self.member == UNKNOWN_MEMBER else self

    def without_value(self) -> Failure:
        """As the failure of a row that has no value at all, and not merely no text."""
        return self._replace(member=self.member._replace(purpose=Purpose.VALUE))


class Blocked(Exception):
    """Ends a job with a placeholder."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


def fail(member: Member, cause: Cause, trace: Sequence[blame.Site] = ()) -> Failure:
    """The failure of a member. `trace` has the calls that were under way, outermost first."""
    culprit = next((site for site in trace if not blame.is_tool_file(site.path)), None)
    # A debugger's formatter calls more than __repr__.
    is_other_member = culprit and culprit.function != member.name and member.purpose is not Purpose.VALUE
    if culprit and is_other_member and _is_asked_by_formatters(culprit.function):
        member = member._replace(name=culprit.function, place=blame.place(culprit.path, culprit.line))
    if isinstance(cause, Refusal) and cause.reason in _USED_BY_DRIVERS and any(map(queries.is_in_a_driver, trace)):
        cause = Refusal(Reason.DATABASE)
    ends = (*trace[:_LOGGED_CALLS], *trace[max(_LOGGED_CALLS, len(trace) - _LOGGED_CALLS) :])
    click = None if isinstance(cause, Refusal) and cause.reason in NEVER_RUN else _CLICKS.get(type(cause))
    return Failure(cause, member, click, culprit.function if culprit else "", ends, type(cause) is TooLarge)


def _is_asked_by_formatters(name: str) -> bool:
    return (name.startswith("__") and name != "__del__") or name in ARRAY_ATTRIBUTES


def not_reached(member: Member) -> Failure:
    return Failure(Refusal(Reason.NOT_REACHED), member, OnClick.EXTEND_THEN_LIVE)


def interrupted() -> Failure:
    return Failure(Refusal(Reason.INTERRUPTED), Member.labelled("reading it"), OnClick.EXTEND)


def item_missing() -> Failure:
    return fail(Member.labelled("the item"), Refusal(Reason.ITEM_MISSING))


def needs_process(member: Member, refusal: Refusal) -> Failure:
    return fail(member, refusal)._replace(needs_process=True)


def stopped_by_guard(member: Member, stopped: Stopped) -> Failure:
    failure = fail(member, stopped.cause, stopped.trace)
    return failure._replace(cut_short=True) if stopped.cut_short else failure


def internal(member: Member, error: Exception) -> Failure:
    """A fault of ours costs one row. Letting it through would cost the whole request its protection."""
    return fail(member, InternalError(name_of(type(error))), blame.sites(blame.calls_in_traceback(error)))


def report(failure: Failure) -> None:
    """Log a failure with names and places only."""
    if not settings.current().log:
        return
    shown = failure._replace(cause=wording.without_values(failure.cause)).placeholder
    lines = [f'File "{site.path}", line {site.line}, in {site.function}' for site in failure.trace]
    if len(lines) == 2 * _LOGGED_CALLS:
        lines.insert(_LOGGED_CALLS, "...")
    log.record(f"{shown.kind}: {shown.detail}", lines)
