"""Whether a value that differs between two calls of a getter may mean that the item is another one.

A time may be when the item was made, or it may be all that names an appointment. A UUID may be a token or an id. Their
looks cannot settle that, so two other things do. One is the sample: what differs from it too is made afresh at each
call, unless something is changing the getter's source all the time. The other is what else the item is known by. The
less that is, the less may differ.

Any doubt counts against the item. Its rows then come from the call that listed it, and Set Value is declined.
"""

from __future__ import annotations

import enum
import re
from collections.abc import Iterable
from time import time

from safeinspect.guard.transaction.inputs import Input
from safeinspect.inspection.nodes import Sample

_STAMP, _SMALLEST_STAMP = re.compile(r"[0-9a-f]{8}|\d{6}|\d:\d\d|datetime\."), 10**8
_TIME = re.compile(r"\d:\d\d|datetime\.|\b20\d{6}\D?\d{4,6}\b|(?<![0-9a-f])[12]\d{9}(?![0-9a-f])")
_FLOAT = re.compile(r"-?\d+\.\d+(e.\d+)?")  # A float is read as its text.
_FRACTION, _SMALLEST_FINE_TIME = re.compile(r"\.\d{3}|\d{12}|, \d{3,6}[,)]|0x"), 10**11
_SLACK, _THIRTY_YEARS = 1.5, 30 * 365 * 86_400  # seconds


class KnownBy(enum.Enum):
    """What tells an item from the others of its listing, and has not changed."""

    PLACE = enum.auto()
    NUMBER = enum.auto()  # It may be an id, or may only count the lines.
    NAME = enum.auto()  # a word, an id or one of the program's objects


def is_explained(mark: int, content: object, sample: Sample, known_by: KnownBy, *, is_on_every_item: bool) -> bool:
    """Whether chance or the passing of time accounts for this new value or key, so that the item is the same."""
    inputs, may_be_its_name = sample.inputs, known_by is not KnownBy.NAME and not is_on_every_item
    # It stays from call to call, as an id does, unless a second has just ended. But so does a time in whole seconds.
    if mark in sample.marks or (inputs is Input.CLOCK and not _is_finer_than_seconds(content)):
        return not may_be_its_name and Input.CLOCK in inputs and _is_time(content)
    if not inputs & (Input.OUTSIDE | Input.ORDER):
        return True
    # A busy thread, a growing file or a random choice also gives each call something else, which is another item.
    if may_be_its_name and known_by is KnownBy.PLACE:
        return False
    if _is_time(content):
        return Input.CLOCK in inputs or not may_be_its_name  # Native code reads the clock unheard.
    if type(content) is str and "0x" in content:
        return True
    is_number = number_in(content) is not None
    return Input.ORDER not in inputs and (Input.TOKENS in inputs or (is_number and Input.CLOCK in inputs))


def has_kept_pace(content: object, earlier: Iterable[float], seconds: float, sample: Sample, known_by: KnownBy) -> bool:
    """Whether it is one of the earlier numbers, moved by the seconds that have passed, as a deadline or a countdown is.

    So are the ids in a window of time, which is why something else has to tell the item from the others. One that is
    alone needs nothing else, unless its number is the very next, as that of a new minute's or day's item would be.
    """
    if (number := number_in(content)) is None or sample.inputs & ~Input.TOKENS != Input.CLOCK:
        return False
    predecessor = number - 1 if type(content) is int and known_by is KnownBy.PLACE else None
    return any(abs(abs(number - each) - seconds) < _SLACK for each in earlier if each != predecessor)


def number_in(content: object) -> float | None:
    if type(content) is int:
        return content if content.bit_length() < 1000 else None  # A longer one is too large for a float.
    return float(content) if type(content) is str and _FLOAT.fullmatch(content) else None


def is_stamp(content: object) -> bool:
    """Whether it looks like a time, a token or a long id, and so may well be another at the next call."""
    if type(content) is int:
        return abs(content) >= _SMALLEST_STAMP
    return type(content) is str and bool(_STAMP.search(content))


def is_word(content: object) -> bool:
    return type(content) is str and content[:1].isalpha() and not is_stamp(content)


def is_name(content: object) -> bool:
    """For a value that two calls have given. A count or a time, unlike a word or an id, often passes to a neighbour."""
    return is_word(content) or (is_stamp(content) and not _is_time(content))


def _is_finer_than_seconds(content: object) -> bool:
    return abs(content) >= _SMALLEST_FINE_TIME if type(content) is int else bool(_FRACTION.search(repr(content)))


def _is_time(content: object) -> bool:
    """A number may be in seconds or in any unit down to nanoseconds."""
    if type(content) is int:
        return any(abs(content // 1000**power - int(time())) < _THIRTY_YEARS for power in range(4))
    return type(content) is str and bool(_TIME.search(content))
