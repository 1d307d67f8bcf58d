"""Values that do real work when they are only looked at, in native code that no transaction could take back.

Under the guard these members wait for a click, as with a `lazy` rule. A class is named by its top-level package, less
any leading underscore, since libraries move their classes between private modules.
"""

from __future__ import annotations

from typing import NamedTuple

from safeinspect.base.causes import Reason


class Lazy(NamedTuple):
    reason: Reason
    members: tuple[str, ...] = ()  # all of them, if this is empty
    # It applies only while the value at this path of stored attributes comes from this package.
    holding: tuple[str, str] | None = None
    unless: str = ""  # a native getter that is true once the work has been done


LAZY_CLASSES = {
    "duckdb.DuckDBPyRelation": Lazy(Reason.QUERY, ("__repr__", "__str__", "__format__", "__len__", "shape")),
    "pyarrow.ParquetFileFragment": Lazy(
        Reason.READING, ("metadata", "num_row_groups", "physical_schema", "row_groups")
    ),
    "xarray.DataArray": Lazy(Reason.READING, ("values",), holding=("_variable._data", "dask")),
    "xarray.Variable": Lazy(Reason.READING, ("values",), holding=("_data", "dask")),
    # These proxies call their factory from C. The first is lazy-object-proxy's.
    "builtins.Proxy": Lazy(Reason.CACHE, unless="__resolved__"),
    "wrapt.LazyObjectProxy": Lazy(Reason.CACHE),
}
