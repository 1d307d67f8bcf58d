"""Reading and editing JSON with comments and trailing commas, as VS Code's launch.json is written.

The `json` module would lose the user's comments and layout. So the parser here keeps where each value lies in the text,
and an edit adds or cuts only its own characters. What is added gets a marking comment, by which it is found again.
"""

from __future__ import annotations

import contextlib
import functools
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from safeinspect.cli.setup.draft import MARK, Draft, mark_for
from safeinspect.cli.setup.plan import UnreadableError

_COMMENT = re.compile(r"//[^\r\n]*|/\*(?s:.*?)\*/")
_GAP = re.compile(rf"(?:[\s\ufeff]+|{_COMMENT.pattern})*")
_COMMENTS_ON_THIS_LINE = re.compile(rf"(?:[ \t]*(?:{_COMMENT.pattern}))*")
_MARKING_COMMENT = re.compile(rf"/\* ({MARK}) \*/\s*")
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


def unescape(source: str) -> str:
    """The text of a part of a string."""
    return str(_DECODER.decode(f'"{source}"'))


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


class JsonDraft(Draft):
    """`root` stays the tree of the unedited text. An object or array takes one `append` or one `delete`."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.root = parse(text)

    def append(self, parent: Node, key: str | None, value: object) -> None:
        """Add a last child to an object or, with no key, to an array, in the style of its neighbours."""
        last = parent.children[-1] if parent.children else None
        offset = parent.value_start + 1 if last is None else last.end if last.comma is None else last.comma + 1
        indent = self._child_indentation(parent)
        source = _format(key, value, self._indentation_step if indent is not None else None)
        addition = f"/* {mark_for(source)} */ {source}"
        if indent is None:
            addition = " " + addition if last else addition
        else:
            addition = f"\n{addition}".replace("\n", self.line_end + indent)
            comments = _COMMENTS_ON_THIS_LINE.match(self.text, offset)
            offset = comments.end() if comments else offset
        if last is not None and last.comma is None:
            self.insert(last.end, ",")
        self.insert(offset, addition if last is None or last.comma is None else addition + ",")

    def delete(self, parent: Node, children: list[Node]) -> None:
        """Undo append."""
        for child in reversed(children):
            if child.comma is not None:
                self.cut(child.comma, child.comma + 1)
            self.cut(self._start_with_lead(child), child.end)
        gone = set(map(id, children))
        last_kept = next((child for child in reversed(parent.children) if id(child) not in gone), None)
        if parent.children[-1].comma is None and last_kept and last_kept.comma is not None:
            self.cut(last_kept.comma, last_kept.comma + 1)

    def rewrite(self, string: Node, change: Callable[[str], str]) -> None:
        """Change a string as it is spelled in the file, so that the user's escapes stay."""
        start, end = string.value_start + 1, string.end - 1
        self.replace(start, end, change(self.text[start:end]))

    def is_marked(self, node: Node) -> bool:
        return bool(self._marks_before(node))

    def is_as_added(self, node: Node) -> bool:
        """Whether append added this, and nobody has changed it since."""
        found = self._marks_before(node)
        return bool(found) and found[0][1] == mark_for(self.text[node.start : node.end])

    def unmark(self, node: Node) -> None:
        for mark in self._marks_before(node):
            self.cut(*mark.span())

    def _marks_before(self, node: Node) -> list[re.Match[str]]:
        """Those that only blanks and other marks part from the node, the nearest first."""
        adjacent: list[re.Match[str]] = []
        for mark in reversed(list(_MARKING_COMMENT.finditer(self.text, node.gap_start, node.start))):
            if mark.end() == (adjacent[-1].start() if adjacent else node.start):
                adjacent.append(mark)
        return adjacent

    def _start_with_lead(self, node: Node) -> int:
        start = next((mark.start() for mark in self._marks_before(node)), node.start)
        lead = self.lead_start(start)
        if lead == start and self.text.endswith(" ", 0, start):
            lead -= 1
        comments = _COMMENT.finditer(self.text, node.gap_start, lead)
        ends_in_comment = any(comment[0].startswith("//") and comment.end() == lead for comment in comments)
        # Without its line end, a comment would swallow what follows.
        return start if ends_in_comment and not self.ends_line(node.end) else lead

    def _child_indentation(self, parent: Node) -> str | None:
        """How a new child's line starts, or None if it should share a line."""
        multiline = self.spans_lines(parent.value_start, parent.end)
        if parent.children:
            return self.indentation(parent.children[-1].start) if multiline else None
        if multiline or (parent.bracket == "[" and re.search(r"[\r\n]", self.text.strip())):
            return self.indentation(parent.start) + self._indentation_step
        return None

    @functools.cached_property
    def _indentation_step(self) -> str:
        first = re.search(r'[\r\n]([ \t]+)"', self.text)
        return first[1] if first else "    "


def _format(key: str | None, value: object, step: str | None) -> str:
    """An array's object gets a line for each member. Anything else fits on one."""
    if key is None and step is not None and isinstance(value, dict):
        return "{\n" + ",\n".join(step + _format(name, member, None) for name, member in value.items()) + "\n}"
    source = json.dumps(value, ensure_ascii=False)
    return source if key is None else f"{json.dumps(key)}: {source}"
