"""The places in memory that a look can write to, and how each is put back.

A place is made just before the look's first write to it, and remembers what it held then. Putting it back takes native
calls only, so that a whole journal can be undone with no other thread or signal handler coming in between.
`containers` and `memos` have the places that hold many values.
"""

from __future__ import annotations

import _random
import gc
import io
import sys
import types
import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from safeinspect import static
from safeinspect.cpython import objects
from safeinspect.cpython.objects import NativeCall
from safeinspect.guard.transaction import InDoubt
from safeinspect.static import ABSENT
from safeinspect.static.layouts import is_blank

_SET_BY_RAISING = [vars(BaseException)[f"__{name}__"] for name in ("traceback", "context", "cause", "suppress_context")]
_DEEPEST = 3
_LASTING = static.SCALARS | static.ids_of(type, types.ModuleType, types.FunctionType, types.CodeType)


def holding(*displaced: object) -> NativeCall:
    """A call that does nothing. It keeps these alive to the end of the undo, or their deaths would run code in it."""
    return partial(len, displaced)


class Place:
    # Whether native code goes on writing to it while a stopped look is unwound, so that it is put back again after.
    changes_while_unwinding = False

    def has_changed(self) -> bool:
        raise NotImplementedError

    def added(self) -> Sequence[object]:
        """The items by which a small container has grown. For a set, all that it has."""
        return ()

    def written_keys(self) -> Iterable[object]:
        """Those of a mapping that may have changed."""
        return ()

    def has_filled_a_blank(self) -> bool:
        """Whether it looks like a cache that has just got its value."""
        return False

    def way_back(self) -> list[NativeCall]:
        """The calls that would put it back now. Raises InDoubt if the program could tell that from never writing."""
        raise NotImplementedError


class Reference(Place):
    """It holds one object, or ABSENT."""

    def __init__(self, read: Callable[[], object], write: Callable[[object], object], delete: NativeCall) -> None:
        self._read, self._write, self._delete = read, write, delete
        self.before = read()

    def has_changed(self) -> bool:
        return self._read() is not self.before

    def has_filled_a_blank(self) -> bool:
        return is_blank(self.before) and not is_blank(self._read())

    def way_back(self) -> list[NativeCall]:
        if not self.has_changed():
            return []
        return [holding(self._read()), self._delete if self.before is ABSENT else partial(self._write, self.before)]


def slot(owner: object, descriptor: Any, if_empty: type[Exception] = AttributeError) -> Reference:
    """What a native descriptor stores in an object. `if_empty` is what it raises when there is nothing."""

    def read() -> object:
        try:
            return descriptor.__get__(owner)
        except if_empty:
            return ABSENT

    return Reference(read, partial(descriptor.__set__, owner), partial(descriptor.__delete__, owner))


def class_attribute(cls: type, name: str) -> Reference:
    read = partial(static.namespace_of(cls).get, name, ABSENT)
    return Reference(read, partial(type.__setattr__, cls, name), partial(type.__delattr__, cls, name))


def cell(owner: types.CellType) -> Reference:
    return slot(owner, vars(types.CellType)["cell_contents"], ValueError)


class _AlwaysRestored(Place):
    """Its way back is known from the start, and does no harm if nothing has changed."""

    def __init__(self, calls: list[NativeCall]) -> None:
        self._calls = calls

    def has_changed(self) -> bool:
        return True

    def way_back(self) -> list[NativeCall]:
        return self._calls


class RaisedAgain(_AlwaysRestored):
    """An older exception. The interpreter writes to it for as long as it travels, also once it has left the look."""

    changes_while_unwinding = True

    def __init__(self, error: BaseException) -> None:
        super().__init__([partial(field.__set__, error, field.__get__(error)) for field in _SET_BY_RAISING])
        self.error = error


def held_lock(lock: Any, times: int) -> Place:
    """An older lock that the look has taken, and has not released by its end."""
    return _AlwaysRestored([lock.release] * times)


class _State(Place):
    """A native object's state, as plain data."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner
        self._before = self.read()

    def read(self) -> Any:
        raise NotImplementedError

    def has_changed(self) -> bool:
        return bool(self.read() != self._before)


class RandomState(_State):
    def read(self) -> Any:
        return _random.Random.getstate(self._owner)

    def way_back(self) -> list[NativeCall]:
        return [partial(_random.Random.setstate, self._owner, self._before)]


class Count(_State):
    """The next number of an `itertools.count` that counts whole numbers by one."""

    def read(self) -> int:
        return objects.next_number(self._owner)

    def way_back(self) -> list[NativeCall]:
        return [objects.setting_next_number(self._owner, self._before)]


class Stream(_State):
    """The bytes of a BytesIO, which it shares and does not copy, and its position. None once it is closed."""

    def read(self) -> tuple[bytes, int] | None:
        is_closed = vars(io.BytesIO)["closed"].__get__(self._owner)
        return None if is_closed else (io.BytesIO.getvalue(self._owner), io.BytesIO.tell(self._owner))

    def way_back(self) -> list[NativeCall]:
        if not self.has_changed():
            return []
        content, position = self._before
        # `__init__` also opens it again.
        return [partial(io.BytesIO.__init__, self._owner, content), partial(io.BytesIO.seek, self._owner, position)]


def check_deaths(values: Sequence[object]) -> None:
    """Raises InDoubt if dropping one of these could be noticed. The caller may have one other reference to each.

    A place keeps alive whatever a look replaces or removes. That is wrong for an object whose death is noticed: its
    finaliser would run late, and the getter would find a weak reference still alive. Such a write commits the look.
    """
    # The getter may have a variable for the value too, so a few references do not prove that it will live on.
    most_references = _LONE + 2
    for _ in range(_DEEPEST):
        counts = _reference_counts(values)
        values = [
            each for each, count in zip(values, counts) if count <= most_references and id(type(each)) not in _LASTING
        ]
        if any(map(weakref.getweakrefcount, values)) or any(map(_has_finaliser, values)):
            raise InDoubt
        values, most_references = gc.get_referents(*values), _LONE


def _reference_counts(values: Sequence[object]) -> list[int]:
    return list(map(sys.getrefcount, values))


def _has_finaliser(value: object) -> bool:
    return static.find_in_class(type(value), "__del__")[0] is not None


_LONE = _reference_counts([object()])[0] + 1  # for an object that only one place of the program's refers to
