"""A row as the line protocol's XML."""

from __future__ import annotations

import re
from urllib.parse import quote

from _pydevd_bundle import pydevd_resolver, pydevd_xml

from safeinspect.hosts.patches import stock
from safeinspect.hosts.pydevd.formatters import SAMPLES
from safeinspect.hosts.pydevd.members import IS_PYCHARM
from safeinspect.jobs.records import Row

# The IDE does not unquote a type's name, and XML has no way to write these.
_UNWRITABLE = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def variable(name: str, row: Row, additional: str = "", *, is_error: bool = False) -> str:
    shown = row.text
    if row.length is not None and not IS_PYCHARM:
        shown = f"{row.type_name}: {shown}"
    attributes = {"name": _quoted(name), "type": _plain(row.type_name)}
    if row.module:
        attributes["qualifier"] = _plain(row.module)
    if shown or IS_PYCHARM:
        attributes["value"] = _quoted(shown)
    if is_error:
        attributes["isErrorOnEval"] = "True"
    elif row.expandable or row.is_lazy:
        attributes["isContainer"] = "True"
    if IS_PYCHARM and row.length is not None and row.length >= 0:
        attributes["shape"] = str(row.length)
    attributes.update((key, _UNWRITABLE.sub("?", value)) for key, value in row.extras)
    scope = "" if IS_PYCHARM else stock(pydevd_resolver.get_var_scope)(name, SAMPLES[row.group], "", True)
    if scope:
        attributes["scope"] = scope
    written = "".join(f' {key}="{value}"' for key, value in attributes.items())
    return f"<var{written}{additional} />\n"


def _quoted(text: str) -> str:
    return pydevd_xml.make_valid_xml_value(quote(text, "/>_= ", errors="backslashreplace"))  # type: ignore[no-any-return]


def _plain(text: str) -> str:
    return pydevd_xml.make_valid_xml_value(_UNWRITABLE.sub("?", text))  # type: ignore[no-any-return]
