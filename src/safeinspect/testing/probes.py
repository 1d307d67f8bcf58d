"""What debuggers do to a value when they show it and when it is expanded."""

from __future__ import annotations

import collections
import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from safeinspect import static
from safeinspect.static.traits import ASKED_OF_ALL

_MISSING = "safeinspect_missing_name"
_CONTAINERS = (list, tuple, set, frozenset, dict, collections.deque)
_ITEMS_SHOWN = 100


class Probe(NamedTuple):
    member: str
    look: str  # as the user would write it
    action: Callable[[], object]

    def run(self) -> list[str]:
        """The further names that it learned. Debuggers cope with an ordinary exception, so that is no fault."""
        try:
            result = self.action()
            names: Iterable[Any] = result if type(result) is list else ()
            return [static.exact_text(name) for name in names if static.is_a(name, str)]
        except RecursionError:
            raise
        except Exception:
            return []


def of_whole(value: Any) -> Iterator[Probe]:
    yield Probe("__repr__", "repr(obj)", lambda: repr(value))
    yield Probe("__str__", "str(obj)", lambda: str(value))
    yield Probe("__len__", "len(obj)", lambda: len(value))
    yield Probe("__dir__", "dir(obj)", lambda: dir(value))
    yield Probe("__getattr__", "hasattr(obj, 'missing')", lambda: hasattr(value, _MISSING))
    if any(static.is_a(value, container) for container in _CONTAINERS):
        yield Probe("__iter__", "its items", lambda: _show_items(value))


def of_members(value: object, listed: Iterable[str]) -> Iterator[Probe]:
    for name in sorted({*listed, *static.stored_names(value), *ASKED_OF_ALL, "__class__"}):
        with contextlib.suppress(AttributeError):
            stored = static.read_attribute(value, name)
            # A method's text holds that of its object, and `__dict__` those of its members. Each has its own probe.
            if id(type(stored)) not in static.ROUTINES and (name != "__dict__" or stored is static.NEEDS_CODE):
                yield Probe(name, f"obj.{name}", functools.partial(_show_member, value, name))


def _show_member(value: object, name: str) -> None:
    member = getattr(value, name)
    if id(type(member)) not in static.ROUTINES and name != "__dict__":
        repr(member)


def _show_items(container: Any) -> None:
    for item in islice(container.items() if static.is_a(container, dict) else container, _ITEMS_SHOWN):
        repr(item)
