"""Which refused looks go on to run in the program with no click, and how the user can have more do so."""

from __future__ import annotations

from safeinspect.base import wording
from safeinspect.base.causes import (
    ALL_EFFECTS,
    BY_THE_SETTINGS,
    HELD_BACK,
    IN_MEMORY,
    KIND_OF_EFFECT,
    NEVER_RUN,
    Refusal,
)
from safeinspect.config import settings
from safeinspect.failures import Failure, OnClick, Purpose
from safeinspect.inspection.records import Style

_RULED_AS = {Purpose.TEXT: "__repr__", Purpose.NAMES: "__dir__"}

_explained: set[str] = set()


def is_permitted(failure: Failure, style: Style, *, is_watch: bool = False) -> bool:
    """`is_watch` is for an expression with calls or operators in it, which the user wrote."""
    reason = failure.reason
    if reason is None or reason in HELD_BACK or failure.click is not OnClick.RUN_LIVE or style.trial:
        return False
    if style.asked or (is_watch and reason not in IN_MEMORY):
        return True
    allowed = settings.current().allow
    return reason not in BY_THE_SETTINGS and (ALL_EFFECTS in allowed or KIND_OF_EFFECT.get(reason) in allowed)


def explanation(failure: Failure) -> str:
    """A line for the first refusal of each kind that a setting would lift, and otherwise nothing."""
    refusal, member = failure.cause, failure.member
    if not isinstance(refusal, Refusal) or refusal.reason in HELD_BACK | NEVER_RUN | BY_THE_SETTINGS:
        return ""
    kind = KIND_OF_EFFECT.get(refusal.reason, ALL_EFFECTS)
    # The element that is at fault gets the line, and not its container.
    if kind in _explained or member.has_parts or is_permitted(failure, Style()):
        return ""
    _explained.add(kind)
    # The formatter's calls of `len` and the like come under the rule for the text.
    name = member.name if member.purpose is Purpose.VALUE else _RULED_AS[member.purpose]
    rule = f"{member.module}.{member.type_name}.{name}" if member.module else ""
    return wording.how_to_allow(refusal, member.label, kind, rule)
