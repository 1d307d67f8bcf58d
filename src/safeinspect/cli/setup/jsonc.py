"""Reading JSON with comments and trailing commas, keeping where each part lies in the text."""

from __future__ import annotations

import contextlib
import json
import re
from dataclasses import dataclass, field

from safeinspect.cli.setup.plan import UnreadableError

COMMENT = r"//[^\r\n]*|/\*(?s:.*?)\*/"
_GAP = re.compile(rf"(?:[\s\ufeff]+|{COMMENT})*")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f]")
_DECODER = json.JSONDecoder(strict=False)  # VS Code allows a tab in a string.
_WORD = re.compile(r"true|false|null|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
_DEEPEST = 100


@dataclass
class Node:
    """A value: an element of an array, or with its key a member of an object."""

    key: str | None
    start: int  # Of the key, where there is one.
    value_start: int
    gap_start: int = 0  # Of the blanks and comments before it.
    end: int = 0
    comma: int | None = None
    string: str | None = None
    bracket: str | None = None
    children: list[Node] = field(default_factory=list)

    def get(self, key: str) -> Node | None:
        """The member of that name. Of two the last counts, as in VS Code."""
        return next((child for child in reversed(self.children) if child.key == key), None)

    def get_string(self, key: str) -> str | None:
        member = self.get(key)
        return member.string if member else None


def is_blank(text: str) -> bool:
    return _skip_gap(text, 0) == len(text)


def parse(text: str) -> Node:
    start = _skip_gap(text, 0)
    root = _read_value(text, Node(None, start, start), 0)
    rest = _skip_gap(text, root.end)
    if rest < len(text):
        raise _expected("the end of the file", text, rest)
    return root


def _skip_gap(text: str, offset: int) -> int:
    gap = _GAP.match(text, offset)
    return gap.end() if gap else offset


def _read_value(text: str, node: Node, depth: int) -> Node:
    start = node.value_start
    if text.startswith(("{", "["), start):
        if depth > _DEEPEST:
            raise UnreadableError.at(text, start, f"values are nested more than {_DEEPEST} deep")
        node.bracket = text[start]
        node.end = _read_children(text, node, depth)
    elif text.startswith('"', start):
        node.string, node.end = _read_string(text, start)
    elif word := _WORD.match(text, start):
        node.end = word.end()
    else:
        raise _expected("a value", text, start)
    return node


def _read_children(text: str, parent: Node, depth: int) -> int:
    closer = "}" if parent.bracket == "{" else "]"
    gap_start = parent.value_start + 1
    offset = _skip_gap(text, gap_start)
    while not text.startswith(closer, offset):
        child = _read_key(text, offset) if closer == "}" else Node(None, offset, offset)
        child.gap_start = gap_start
        parent.children.append(_read_value(text, child, depth + 1))
        offset = _skip_gap(text, child.end)
        if text.startswith(",", offset):
            child.comma, gap_start = offset, offset + 1
            offset = _skip_gap(text, gap_start)
        elif not text.startswith(closer, offset):
            raise _expected(f"',' or '{closer}'", text, offset)
    return offset + 1


def _read_key(text: str, start: int) -> Node:
    if not text.startswith('"', start):
        raise _expected("a name in double quotes or '}'", text, start)
    key, end = _read_string(text, start)
    colon = _skip_gap(text, end)
    if not text.startswith(":", colon):
        raise _expected("':'", text, colon)
    return Node(key, start, _skip_gap(text, colon + 1))


def _read_string(text: str, start: int) -> tuple[str, int]:
    with contextlib.suppress(json.JSONDecodeError):
        string, end = _DECODER.raw_decode(text, start)
        if not _CONTROL.search(text, start, end):
            return string, end
    raise UnreadableError.at(text, start, "a string is not closed, or has a backslash that should be doubled")


def _expected(wanted: str, text: str, offset: int) -> UnreadableError:
    if text.startswith("/*", offset):
        return UnreadableError.at(text, offset, "a comment is not closed")
    found = repr(text[offset]) if offset < len(text) else "the end of the file"
    return UnreadableError.at(text, offset, f"expected {wanted} but found {found}")
