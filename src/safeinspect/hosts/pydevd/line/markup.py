"""A row as the line protocol's XML."""

from __future__ import annotations

import re
from urllib.parse import quote

from _pydevd_bundle.pydevd_xml import make_valid_xml_value

from safeinspect.hosts.pydevd import groups
from safeinspect.hosts.pydevd.dialects import DIALECT
from safeinspect.inspection import Row

# The IDE does not unquote a type's name, and XML has no way to write these.
_UNWRITABLE = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def variable(name: str, row: Row, additional: str = "", *, is_error: bool = False) -> str:
    shown = row.text if row.length is None else DIALECT.assembled_text(row.type_name, row.text)
    attributes = {"name": _quoted(name), "type": _plain(row.type_name)}
    if row.module:
        attributes["qualifier"] = _plain(row.module)
    if shown or DIALECT.writes_empty_values:
        attributes["value"] = _quoted(shown)
    if is_error:
        attributes["isErrorOnEval"] = "True"
    elif row.expandable or row.is_lazy:
        attributes["isContainer"] = "True"
    if row.length is not None and row.length >= 0:
        attributes.update(DIALECT.length_attributes(row.length))
    attributes.update((key, _UNWRITABLE.sub("?", value)) for key, value in row.extras)
    if DIALECT.has_scopes and (scope := groups.scope_of(name, row.group, True)):
        attributes["scope"] = scope
    written = "".join(f' {key}="{value}"' for key, value in attributes.items())
    return f"<var{written}{additional} />\n"


def _quoted(text: str) -> str:
    return make_valid_xml_value(quote(text, "/>_= ", errors="backslashreplace"))  # type: ignore[no-any-return]


def _plain(text: str) -> str:
    return make_valid_xml_value(_UNWRITABLE.sub("?", text))  # type: ignore[no-any-return]
