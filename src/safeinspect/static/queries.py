"""What the stack of a refused look says about it: whether it is a database query, and whether a click could run it.

An ORM that serves an event loop cannot query from a plain attribute access. Django only raises, but SQLAlchemy raises
half-way and leaves its session broken. So such a refusal gets a reason of its own, which nothing lifts.
"""

from __future__ import annotations

import functools
import os
import weakref
from collections.abc import Sequence

from safeinspect import static
from safeinspect.base.causes import Cause, Reason, Refusal
from safeinspect.libraries import databases
from safeinspect.static.blame import Call, Site, module_name


def is_in_a_driver(site: Site) -> bool:
    return any(static.find_loaded(landmark) is not static.ABSENT for landmark in _landmarks_of(site.module))


@functools.lru_cache(maxsize=1024)
def _landmarks_of(module: str) -> tuple[str, ...]:
    return tuple(landmark for package, landmark in databases.DRIVERS.items() if _is_within(module, package))


def noting_await(cause: Cause, calls: Sequence[Call]) -> Cause:
    """The cause, or in its place the refusal of a query that has to be awaited. Call it on the thread of the look."""
    is_query = isinstance(cause, Refusal) and cause.reason is Reason.DATABASE
    if is_query and (_is_django_in_an_event_loop(calls) or _is_asynchronous_sqlalchemy(calls)):
        return Refusal(Reason.AWAIT)
    return cause


def _is_django_in_an_event_loop(calls: Sequence[Call]) -> bool:
    modules = {module_name(call.frame) for call in calls}
    if not any(_is_within(module, package) for module in modules for package in databases.DJANGO_QUERY_MODULES):
        return False
    running_loop = static.find_loaded("asyncio.events:_get_running_loop")
    has_loop = running_loop is not static.ABSENT and running_loop() is not None
    return has_loop and not os.environ.get(databases.DJANGO_ASYNC_OVERRIDE)


def _is_asynchronous_sqlalchemy(calls: Sequence[Call]) -> bool:
    references = static.find_loaded(databases.SQLALCHEMY_ASYNC_TARGETS)
    if type(references) is not dict or _is_being_awaited():
        return False
    targets = {id(reference()) for reference in list(references) if type(reference) is weakref.ref} - {id(None)}
    frames = [call.frame for call in calls if _is_within(module_name(call.frame), "sqlalchemy")]
    return any(id(frame.f_locals.get("self")) in targets for frame in frames)


def _is_being_awaited() -> bool:
    """Whether the program is paused under one of SQLAlchemy's own awaits, as it is in `run_sync`."""
    current = static.find_loaded("greenlet:getcurrent")
    return current is not static.ABSENT and static.name_of(type(current())) == databases.SQLALCHEMY_GREENLET


def _is_within(module: str, package: str) -> bool:
    return module == package or module.startswith(package + ".")
