"""The line protocol's command numbers, and the XML in its answers."""

from __future__ import annotations

import re
from typing import NamedTuple
from urllib.parse import unquote

from harness.clients.rows import Row, Rows
from harness.clients.session import Frame, Stop
from safeinspect.cli.clients.line import SET_BREAKPOINT, elements

# The commands that the product's client does not use.
STEP_IN, STEP_OVER, STEP_OUT, CHANGE_VARIABLE, CONSOLE_EXECUTE = 107, 108, 109, 117, 121
ADD_EXCEPTION_BREAKPOINT, STEP_CAUGHT_EXCEPTION, GET_ARRAY, SHOW_RETURN_VALUES = 122, 137, 143, 146

_REASONS: dict[int, str] = {
    SET_BREAKPOINT: "breakpoint",
    STEP_IN: "step",
    STEP_OVER: "step",
    STEP_OUT: "step",
    ADD_EXCEPTION_BREAKPOINT: "exception",
    STEP_CAUGHT_EXCEPTION: "exception",
}
_ROW_FIELDS = {"name", "type", "value", "isContainer", "isErrorOnEval"}
_KEY_ID = re.compile(r" \(\d+\)$")


class Address(NamedTuple):
    """The debugger keeps no objects: each request walks to one by name, from FRAME, GLOBAL or EXPRESSION."""

    scope: str
    path: tuple[str, ...] = ()
    types: tuple[str, ...] = ()  # of the rows along the path

    def child(self, name: str, type_name: str) -> Address:
        return Address(self.scope, (*self.path, name), (*self.types, type_name))

    @property
    def expression(self) -> str:
        """How the IDE names the row, to view it or to change it."""
        first, *rest = self.path
        parents = self.types[:-1]
        if self.scope == "GLOBAL":
            first, parents = first + "." + key_text(rest.pop(0)).strip("'"), parents[1:]
        return first + "".join(map(_accessor, rest, parents))


def key_text(name: str) -> str:
    """A dict entry's name, less the id that some versions append."""
    return _KEY_ID.sub("", name)


def _accessor(name: str, parent_type: str) -> str:
    if parent_type not in ("dict", "list", "tuple"):
        return f".{name}"
    return f"[{int(name) if name.isdigit() else key_text(name).removesuffix('()')}]"


def parse_rows(xml: str, parent: Address) -> Rows:
    return Rows(_row(element.attrib, parent) for element in elements(xml, "var"))


def _row(fields: dict[str, str], parent: Address) -> Row:
    name, type_name = unquote(fields.get("name", "")), fields.get("type", "")
    expandable = fields.get("isContainer") == "True"
    return Row(
        name=name,
        type=type_name,
        text=unquote(fields.get("value", "")),
        expandable=expandable,
        lazy=expandable and type_name == "Placeholder",
        failed=fields.get("isErrorOnEval") == "True",
        raw={key: value for key, value in fields.items() if key not in _ROW_FIELDS},
        address=parent.child(name, type_name),
    )


def parse_stop(xml: str) -> tuple[Stop, str]:
    """The stop, and the value of the breakpoint's log expression."""
    (thread,) = elements(xml, "thread")
    frames = [
        Frame(frame.attrib["id"], frame.attrib["name"], unquote(frame.attrib["file"]), int(frame.attrib["line"]))
        for frame in thread.iter("frame")
    ]
    code = thread.get("stop_reason", "")
    reason = _REASONS.get(int(code) if code.isdigit() else 0, "pause")
    return Stop(reason, thread.attrib["id"], frames), unquote(thread.get("message", ""))
