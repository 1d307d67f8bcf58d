"""A value's class and its first stored fields, for when its own text cannot be had."""

from __future__ import annotations

import types
from collections.abc import Iterator
from itertools import islice

from safeinspect import static
from safeinspect.static import text
from safeinspect.static.traits import TraitsCache

_MOST_FIELDS = 4
_WIDEST_FIELD = 30


def sketch(value: object, traits: TraitsCache) -> str:
    """Such as `Book(id=1, title='Dune', ...)`. It is empty for a value that stores nothing under a public name."""
    fields = list(islice(_public_fields(value), _MOST_FIELDS + 1))
    shown = [f"{name}={_brief(field, traits)}" for name, field in fields[:_MOST_FIELDS]]
    shown += ["..."] * (len(fields) > _MOST_FIELDS)
    return f"{static.name_of(type(value))}({', '.join(shown)})" if shown else ""


def _public_fields(value: object) -> Iterator[tuple[str, object]]:
    stored = list(dict.items(static.instance_dict(value)))
    for base in reversed(static.mro_of(type(value))):
        slots = [name for name, each in static.namespace_of(base).items() if type(each) is types.MemberDescriptorType]
        stored += [(name, static.read_stored(value, name)) for name in slots]
    for name, field in stored:
        is_there = field is not static.ABSENT and field is not static.NEEDS_CODE
        if is_there and type(name) is str and not name.startswith("_"):
            yield name, field


def _brief(field: object, traits: TraitsCache) -> str:
    outline = text.Outline(field, _WIDEST_FIELD, traits)
    leaves = (f"<{static.name_of(type(leaf))}>" for leaf in outline.leaves)
    return text.fill(outline.parts, leaves.__next__, _WIDEST_FIELD)
