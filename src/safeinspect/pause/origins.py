"""Telling a value from others across pauses, so that only the very one that was slow gets a short try.

An address will not do, since a new object may get it. So a slow value is also known by weak references, which keep
nothing alive. A value that cannot have one is known only for the rest of its pause.
"""

from __future__ import annotations

import types
import weakref
from collections.abc import Sequence
from itertools import count
from operator import is_

from safeinspect.jobs import timing
from safeinspect.static import text
from safeinspect.static.traits import TraitsCache

_PARTS = text.Reach(20_000)
_MOST_KEPT = 10_000

_eras = count(1)
_slow: dict[int, tuple[int, list[weakref.ref[object]]]] = {}  # the origin and the references, by place


class Origins:
    """A `place` is a hash of the address of a live value, its type, and the steps that lead on from it."""

    def __init__(self, traits: TraitsCache) -> None:
        self._traits = traits
        self.renew()

    def renew(self) -> None:
        """The values that were held have been let go."""
        self._era = next(_eras)

    def of(self, place: int, value: object) -> int:
        origin, references = _slow.get(place, (0, ()))
        if references and _are_the_same([each() for each in references], self._witnesses(value)):
            return origin
        return hash((place, self._era))

    def keep_if_slow(self, place: int, value: object, origin: int) -> None:
        if timing.is_remembered(origin):
            if len(_slow) >= _MOST_KEPT:
                _slow.clear()
            _slow[place] = origin, list(map(weakref.ref, self._witnesses(value)))

    def _witnesses(self, value: object) -> list[object]:
        """A list has no weak references, but its text is slow only because of what it holds."""
        if type(value) is types.MethodType:
            value = value.__self__
        parts = [value] if _is_referable(value) else text.Survey(value, _PARTS, self._traits).active
        return parts if all(map(_is_referable, parts)) else []


def _is_referable(value: object) -> bool:
    return bool(vars(type)["__weakrefoffset__"].__get__(type(value)))


def _are_the_same(first: Sequence[object], second: Sequence[object]) -> bool:
    return len(first) == len(second) and all(map(is_, first, second))
