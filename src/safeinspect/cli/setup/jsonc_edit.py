"""Adding marked values to JSON with comments and taking them out again, with every other byte left alone."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Callable

from safeinspect.cli.setup import jsonc, marks
from safeinspect.cli.setup.draft import Draft
from safeinspect.cli.setup.jsonc import COMMENT, Node

_COMMENT = re.compile(COMMENT)
_COMMENTS_ON_THIS_LINE = re.compile(rf"(?:[ \t]*(?:{COMMENT}))*")
_MARK = re.compile(rf"/\* ({marks.PATTERN}) \*/\s*")


class JsonDraft(Draft):
    """`root` stays the tree of the unedited text. An object or array takes one `append` or one `delete`."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.root = jsonc.parse(text)

    def append(self, parent: Node, key: str | None, value: object) -> None:
        """Add a last child to an object or, with no key, to an array, in the style of its neighbours."""
        last = parent.children[-1] if parent.children else None
        offset = parent.value_start + 1 if last is None else last.end if last.comma is None else last.comma + 1
        indent = self._child_indentation(parent)
        source = _format(key, value, self._indentation_step if indent is not None else None)
        addition = f"/* {marks.mark_for(source)} */ {source}"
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
        return bool(found) and found[0][1] == marks.mark_for(self.text[node.start : node.end])

    def unmark(self, node: Node) -> None:
        for mark in self._marks_before(node):
            self.cut(*mark.span())

    def _marks_before(self, node: Node) -> list[re.Match[str]]:
        """Those that only blanks and other marks part from the node, the nearest first."""
        adjacent: list[re.Match[str]] = []
        for mark in reversed(list(_MARK.finditer(self.text, node.gap_start, node.start))):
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
