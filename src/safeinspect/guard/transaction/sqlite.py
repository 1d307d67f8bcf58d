"""The one kind of query that the guard lets through: a SELECT on SQLite that a getter spells out itself.

Such a query changes nothing, so the look stays undoable. Any other may write, or comes from an ORM, which has state of
its own to bring up to date, and is refused.
"""

from __future__ import annotations

import gc
import types
from collections.abc import Callable
from typing import Any

from safeinspect import static
from safeinspect.base.causes import Reason
from safeinspect.guard.transaction import Refused
from safeinspect.guard.transaction.memos import MEMOISED
from safeinspect.guard.transaction.natives import Native

_FETCHING = ("fetchone", "fetchmany", "fetchall", "close", "__iter__", "__next__")


def only_reads(call: Native, caller: types.CodeType | None, is_own: Callable[[object], bool]) -> bool:
    """False for a call that is to be judged like any other. Raises Refused."""
    owner, *arguments = call.arguments
    is_cursor = type(owner) is static.find_loaded("_sqlite3:Cursor") and is_own(owner)
    if not is_cursor and type(owner) is not static.find_loaded("_sqlite3:Connection"):
        return False
    if is_cursor and call.name in _FETCHING:
        return True
    sql = arguments[0] if call.name == "execute" and arguments else None
    is_spelt_out = type(sql) is str and caller is not None and any(sql is each for each in caller.co_consts)
    is_select = is_spelt_out and str(sql).lstrip()[:6].lower() == "select"
    opens_cursor = call.name == "cursor" and not (arguments or call.keywords)
    if (is_select or opens_cursor) and _leaves_no_trace(owner.connection if is_cursor else owner):
        return True
    if is_cursor:
        raise Refused(Reason.DATABASE)
    return False


def _leaves_no_trace(connection: Any) -> bool:
    """A read takes a lock that lasts as long as the transaction does, and a callback would hear of it."""
    if type(connection) is not static.find_loaded("_sqlite3:Connection") or not gc.is_tracked(connection):
        return False  # Before Python 3.10 its callbacks cannot be seen.
    held = [each for each in gc.get_referents(connection) if each is not connection.row_factory]
    has_callback = any(callable(each) and type(each) is not type and type(each) is not MEMOISED for each in held)
    return not has_callback and not connection.in_transaction
