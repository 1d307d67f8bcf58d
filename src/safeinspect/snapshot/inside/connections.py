"""What only the `sqlite3` module can tell of a look: that it has changed rows, or has met another thread's lock.

Neither need take a system call. An open transaction keeps its changes in memory, and the connections of one process
settle their locks among themselves.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from safeinspect.cpython import copies
from safeinspect.libraries import forking


class _Usage:
    module: Any = None
    has_executed = False
    has_connected = False
    own: set[int] = set()  # noqa: RUF012  # the addresses of the connections that were opened in the copy
    changes: dict[int, tuple[object, int]] = {}  # noqa: RUF012  # the others that this member has used, and their counts


class _Noting:
    """Stands in for a method. Whoever asks for it gets the method itself."""

    def __init__(self, method: Any, connection_of: Callable[[Any], Any]) -> None:
        self._method = method
        self._connection_of = connection_of

    def __get__(self, instance: object, cls: type | None = None) -> Any:
        if instance is not None:
            _note(self._connection_of(instance))
        return self._method.__get__(instance, cls)


def watch(on_locked: Callable[[], NoReturn], has_other_threads: Callable[[], bool]) -> None:
    module = _Usage.module = sys.modules.get("_sqlite3")
    if module is None:
        return
    for cls, connection_of in (
        (module.Connection, lambda each: each),
        (module.Cursor, module.Cursor.connection.__get__),
    ):
        methods = forking.SQLITE_STATEMENT_METHODS
        copies.update_class(cls, {name: _Noting(vars(cls)[name], connection_of) for name in methods})

    def initialise(error: Exception, *arguments: object) -> None:
        error.args = arguments
        message = arguments[0] if arguments and type(arguments[0]) is str else ""
        is_locked = _Usage.has_executed and message.startswith(forking.SQLITE_ERRORS_OF_A_COPY)
        if is_locked or (message.startswith(forking.SQLITE_CURSOR_IN_USE) and has_other_threads()):
            on_locked()

    module.OperationalError.__init__ = module.ProgrammingError.__init__ = initialise


def note_connecting() -> None:
    _Usage.has_connected = True


def any_used() -> bool:
    return _Usage.has_executed


def have_written() -> bool:
    """Whether rows have been changed through one of the program's connections, since this was last asked."""
    before, _Usage.changes = _Usage.changes, {}
    return bool(before) and any(
        _total_changes(connection) not in (count, None) for connection, count in before.values()
    )


def _note(connection: object) -> None:
    _Usage.has_executed = True
    if id(connection) not in _Usage.changes and id(connection) not in _Usage.own:
        count = _total_changes(connection)
        if count == 0 and _Usage.has_connected:
            _Usage.own.add(id(connection))
        elif count is not None:
            _Usage.changes[id(connection)] = connection, count


def _total_changes(connection: object) -> int | None:
    with contextlib.suppress(_Usage.module.Error, TypeError):  # it is closed, or was never opened
        return int(_Usage.module.Connection.total_changes.__get__(connection))
    return None
