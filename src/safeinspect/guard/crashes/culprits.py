"""Whom to blame for a crash, and what to hold back because of it.

What crashes is mostly a native handle that all of a value's members use, and each crash can leak or take seconds. So
after one, none of the members of that class may run native code without a click. A crash that was survived counts for
the rest of this run. One that was fatal is in `record`, and counts in later runs.

The text of a list, a bound method or a `functools.partial` is made from that of the values inside it. Such a wrapper's
class is not at fault, so the blame goes through to the value behind it.
"""

from __future__ import annotations

import gc
import types

from safeinspect import static
from safeinspect.base.causes import Crash, Reason, Refusal
from safeinspect.guard.crashes import record

_TEXT = "__repr__"
_MOST_SEARCHED = 200
_NOT_SHOWN_INSIDE = (type, types.ModuleType, types.FunctionType, types.FrameType)

# Neither holds any of the program's objects.
_survived_by_class: dict[str, str] = {}  # the member that crashed first, by its class as `module.Class`
_survived_by_value: dict[tuple[int, str], Crash] = {}  # by the value's address and `module.Class.member`


def name_to_record(owner: object, member: str) -> str:
    """What a fatal crash in the owner's member, given as `module.Class.name`, is to be recorded against."""
    behind, are_all = _behind(owner, member)
    names = {static.dotted_name_of(type(value)) for value in behind}
    return f"{names.pop()}.{_TEXT}" if are_all and len(names) == 1 else member


def note_survived(owner: object, member: str, crash: Crash) -> None:
    _survived_by_value[id(owner), member] = crash
    behind, are_all = _behind(owner, member)
    if are_all and len(behind) == 1:
        note_survived(behind[0], f"{static.dotted_name_of(type(behind[0]))}.{_TEXT}", crash)
    elif are_all and not behind:  # Of several, the one at fault is found when each is asked for its own text.
        _survived_by_class.setdefault(static.dotted_name_of(type(owner)), member.rpartition(".")[2])


def earlier_crash(owner: object, member: str) -> Crash | None:
    """How this very value's member has crashed in this run."""
    return _survived_by_value.get((id(owner), member))


def objection(value: object, member: str = _TEXT) -> Refusal | None:
    """Why this member of the value must not run native code."""
    if not _survived_by_class and record.is_empty():
        return None
    for suspect in (value, *_behind(value, member)[0]):
        for base in static.mro_of(type(suspect)):
            name = static.dotted_name_of(base)
            if name in _survived_by_class:
                return Refusal(Reason.CLASS_CRASHED, f"{static.name_of(base)}.{_survived_by_class[name]}")
            for crashed in record.crashed_members(name):
                return Refusal(Reason.CLASS_CRASHED_BEFORE, f"{static.name_of(base)}.{crashed}")
    return None


def _is_wrapper(value: object) -> bool:
    """An extension's class that names no module seems to be a built-in, but lies on the heap."""
    module = static.module_of(type(value))
    return not static.is_on_heap(type(value)) if module == "builtins" else record.is_standard(module)


def _behind(owner: object, member: str) -> tuple[list[object], bool]:
    """The values, of classes with a `__repr__` of their own, that a standard wrapper's text may be made from.

    With them comes whether those are all, since a large one is not searched to its end.
    """
    if member.rpartition(".")[2] != _TEXT or not _is_wrapper(owner):
        return [], True
    found, waiting, seen = [], [owner], {id(owner)}
    while waiting and len(seen) < _MOST_SEARCHED:
        for value in gc.get_referents(waiting.pop())[:_MOST_SEARCHED]:
            if id(value) not in seen and not issubclass(type(value), _NOT_SHOWN_INSIDE):
                seen.add(id(value))
                if _is_wrapper(value):
                    waiting.append(value)
                elif static.overrides(type(value), _TEXT):
                    found.append(value)
    return found, len(seen) < _MOST_SEARCHED
