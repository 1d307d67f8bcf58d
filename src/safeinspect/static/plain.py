"""Knowing the everyday values of other libraries whose text cannot do harm, and so needs no protection.

Such a value is of one of the library's own classes, holds only numbers and text in memory that the library has
allocated, and shows a bounded part of that. Where the library is not as expected, the value is simply not plain.
"""

from __future__ import annotations

import math
import sys
from itertools import chain
from typing import Any

from safeinspect import static
from safeinspect.libraries import plain
from safeinspect.static.interruptions import Suppress

_MOST_NUMBERS = 2000  # in the text of an array
_MOST_LINES = 300  # of a table: its columns, and the rows that it shows


def is_array(value: object) -> bool:
    """Its shape and dtype are stored. Only its text reads the data, which may be unmapped."""
    return type(value) is static.find_loaded(plain.ARRAY)


class PlainValues:
    """It lasts for one request, since a library may be imported or set up between two."""

    def __init__(self) -> None:
        loaded = {path: static.find_loaded(path) for path in plain.ALL_CLASSES}
        self._paths = {id(cls): path for path, cls in loaded.items() if _is_genuine(cls, path)}
        self._cells = static.SCALARS | {address for address, path in self._paths.items() if path in plain.CLASSES}

    def __contains__(self, value: Any) -> bool:
        if not (path := self._path_of(value)):
            return False
        if path in plain.ZONED_CLASSES:
            return value.tzinfo is None or self._path_of(value.tzinfo) == plain.TIME_ZONE
        if path == plain.ARRAY:
            return value.dtype.kind in plain.NUMBER_KINDS and self._owns_its_data(value) and _shows_few_numbers(value)
        if path in plain.TABLES:
            with Suppress(Exception):
                return self._is_plain_table(value)
        return path in plain.CLASSES

    def _path_of(self, value: object) -> str:
        return self._paths.get(id(type(value)), "")

    def _owns_its_data(self, array: Any) -> bool:
        owner = array if array.base is None else array.base
        return self._path_of(owner) == plain.ARRAY and owner.flags.owndata

    def _is_plain_table(self, table: object) -> bool:
        stored, option = static.instance_dict(table), sys.modules["pandas"].get_option
        manager = stored["_mgr"]
        if self._path_of(manager) not in plain.TABLE_MANAGERS or type(stored["_attrs"]) is not dict or stored["_attrs"]:
            return False
        if option("display.float_format") or not 0 < option("display.max_rows") <= _MOST_LINES:
            return False
        if not all(self._path_of(axis) in plain.INDEXES for axis in manager.axes):
            return False
        *columns, _ = manager.axes
        axes = list(map(static.instance_dict, manager.axes))
        names = [each.get("_name") for each in (stored, *axes)]
        if any(len(each) > _MOST_LINES for each in columns) or not self._are_cells(names):
            return False
        labels = (axis["_data"] for axis in axes if "_range" not in axis)
        return all(map(self._is_plain_column, chain(labels, (block.values for block in manager.blocks))))

    def _is_plain_column(self, column: Any) -> bool:
        """It is an array of one column's values, or of several in its rows."""
        path = self._path_of(column)
        if path == plain.ARROW_STRINGS:  # Arrow's buffers are read-only unless it has allocated them.
            buffers = chain.from_iterable(chunk.buffers() for chunk in column._pa_array.chunks)
            return all(each is None or each.is_mutable for each in buffers)
        if path in plain.ARRAY_WRAPPERS and getattr(column, "tz", None) is None:
            column = column._ndarray
        if self._path_of(column) != plain.ARRAY or not self._owns_its_data(column):
            return False
        if column.dtype.kind == "O":
            return all(self._are_cells(end.flat) for end in (column[..., :_MOST_LINES], column[..., -_MOST_LINES:]))
        return column.dtype.kind in plain.NUMBER_KINDS + plain.TIME_KINDS

    def _are_cells(self, values: Any) -> bool:
        return self._cells.issuperset(map(id, map(type, values)))


def _is_genuine(cls: Any, path: str) -> bool:
    """A test may have put a class of its own there."""
    package = path.partition(":")[0].partition(".")[0]
    return static.is_a(cls, type) and static.package_of(cls) == package


def _shows_few_numbers(array: Any) -> bool:
    """And the program has no say in how they are written."""
    options = sys.modules["numpy"].get_printoptions()
    at_the_edges = math.prod(min(length, 2 * options["edgeitems"]) for length in array.shape)
    shown = array.size if array.size <= options["threshold"] else at_the_edges
    return shown <= _MOST_NUMBERS and not any(map(options.get, plain.ARRAY_TEXT_HOOKS))
