"""`getattr`, `dir` and `repr` that always come back. They run in the calling thread, under the guard."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from safeinspect import static
from safeinspect.base import wording
from safeinspect.base.placeholder import Placeholder
from safeinspect.guard import runner
from safeinspect.guard.depth import headroom
from safeinspect.guard.recursion import Abort, Stopped
from safeinspect.static import blame, text
from safeinspect.static.flat import flat_repr
from safeinspect.static.traits import TraitsCache

T = TypeVar("T")

_FALLBACK_LIMIT = 100_000


class _Failed(Exception):
    def __init__(self, placeholder: Placeholder) -> None:
        self.placeholder = placeholder


def _attempt(function: Callable[[], T], owner: object, name: str, passes: tuple[type, ...] = ()) -> T:
    try:
        return runner.run(function, f"{static.name_of(type(owner))}.{name}")
    except Stopped as stopped:
        placeholder = stopped.placeholder
    except BaseException as error:
        if type(error) is Abort or any(static.is_a(error, cls) for cls in passes) or blame.came_from_signal(error):
            raise
        placeholder = wording.placeholder(runner.cause_of(error))
    raise _Failed(placeholder)


def safe_getattr(obj: object, name: str, default: Any = static.ABSENT) -> Any:
    """`getattr`, giving a Placeholder where that would recurse without end or raise anything but AttributeError."""
    if not isinstance(name, str):
        raise TypeError(f"attribute name must be string, not {type(name).__name__!r}")
    with headroom():
        try:
            return _attempt(lambda: getattr(obj, name), obj, name, passes=(AttributeError,))
        except _Failed as failed:
            return failed.placeholder
        except AttributeError:
            if default is static.ABSENT:
                raise
            return default


def safe_dir(obj: object) -> list[str]:
    """`dir`, giving the names that are stored in the object and its classes where that fails."""
    with headroom():
        try:
            return _attempt(lambda: dir(obj), obj, "__dir__")
        except _Failed:
            return static.stored_names(obj)


def safe_repr(obj: object, limit: int | None = None) -> str:
    """`repr`, with a placeholder for each part that fails.

    Text over `limit` characters is cut there and ends in "...". The rest of it is never built, where the value is
    made of built-in containers, dataclasses and their like.
    """
    if limit is not None and (type(limit) is not int or limit < 0):
        raise ValueError(f"limit must be None or a whole number of at least 0, not {limit!r}")
    most = text.UNLIMITED if limit is None else limit
    flat = flat_repr(obj, most)
    if flat is not None:
        return text.cut(flat, most)
    with headroom():
        traits = TraitsCache()
        if limit is None or not text.Survey(obj, text.Reach(limit), traits).too_long:
            try:
                return text.cut(static.exact_text(_attempt(lambda: repr(obj), obj, "__repr__")), most)
            except _Failed as failed:
                return _repr_by_parts(obj, min(most, _FALLBACK_LIMIT), traits, failed.placeholder)
        return _repr_by_parts(obj, most, traits)


def _repr_by_parts(value: object, limit: int, traits: TraitsCache, failure: Placeholder | None = None) -> str:
    outline = text.Outline(value, limit, traits)
    if failure and outline.parts == [None]:
        return text.cut(str(failure), limit)
    leaves = iter(outline.leaves)
    leaf_failures = []

    def next_leaf() -> str:
        leaf = next(leaves)
        try:
            return static.exact_text(_attempt(lambda: repr(leaf), leaf, "__repr__"))
        except _Failed as failed:
            leaf_failures.append(failed.placeholder)
            return str(failed.placeholder)

    whole = text.fill(outline.parts, next_leaf, limit)
    # If no part is at fault then the whole is, and text without a placeholder would hide that.
    return text.cut(str(failure), limit) if failure and not leaf_failures else whole
