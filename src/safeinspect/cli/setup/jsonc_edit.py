"""Adding marked values to JSON with comments and taking them out again, with every other byte left alone."""

from __future__ import annotations

import json
import re

from safeinspect.cli.setup import marks
from safeinspect.cli.setup.jsonc import COMMENT, Node
from safeinspect.cli.setup.plan import indentation, line_end

_COMMENTS_ON_THIS_LINE = re.compile(rf"(?:[ \t]*(?:{COMMENT}))*")
_STRING_OR_COMMENT = re.compile(rf'"(?:[^"\\]|\\.)*"|{COMMENT}')
_MARK = re.compile(rf"/\* ({marks.PATTERN}) \*/\s*\Z")
_LEAD = re.compile(r"(?:(?:\r\n|\n|\r)[ \t]*| )\Z")


def append(text: str, parent: Node, key: str | None, value: object) -> str:
    """Add a last child to an object or, with no key, to an array, in the style of its neighbours."""
    last = parent.children[-1] if parent.children else None
    offset = parent.value_start + 1 if last is None else last.end if last.comma is None else last.comma + 1
    indent = _child_indentation(text, parent)
    source = _format(key, value, _indentation_step(text) if indent is not None else None)
    addition = f"/* {marks.mark_for(source)} */ {source}"
    if indent is None:
        addition = " " + addition if last else addition
    else:
        addition = f"\n{addition}".replace("\n", line_end(text) + indent)
        comments = _COMMENTS_ON_THIS_LINE.match(text, offset)
        offset = comments.end() if comments else offset
    if last is None:
        return text[:offset] + addition + text[offset:]
    if last.comma is None:
        return text[: last.end] + "," + text[last.end : offset] + addition + text[offset:]
    return text[:offset] + addition + "," + text[offset:]


def delete(text: str, parent: Node, child: Node) -> str:
    """Undo append."""
    mark = _mark_before(text, child)
    start = mark.start() if mark else child.start
    after = text[child.end :] if child.comma is None else text[child.end : child.comma] + text[child.comma + 1 :]
    before = _without_lead(text[:start], after)
    earlier = parent.children[: parent.children.index(child)]
    if child.comma is None and earlier and (comma := earlier[-1].comma) is not None:
        before = before[:comma] + before[comma + 1 :]
    return before + after


def is_marked(text: str, node: Node) -> bool:
    return _mark_before(text, node) is not None


def is_as_added(text: str, node: Node) -> bool:
    """Whether append added this, and nobody has changed it since."""
    mark = _mark_before(text, node)
    return mark is not None and mark[1] == marks.mark_for(text[node.start : node.end])


def unmark(text: str, node: Node) -> str:
    mark = _mark_before(text, node)
    return text[: mark.start()] + text[node.start :] if mark else text


def _mark_before(text: str, node: Node) -> re.Match[str] | None:
    return _MARK.search(text, 0, node.start)


def _without_lead(before: str, after: str) -> str:
    trimmed = _LEAD.sub("", before, count=1)
    ends_in_comment = any(
        part[0].startswith("//") and part.end() == len(trimmed) for part in _STRING_OR_COMMENT.finditer(trimmed)
    )
    # Without its line end, a comment would swallow what follows.
    return before if ends_in_comment and not re.match(r"[ \t]*[\r\n]", after) else trimmed


def _child_indentation(text: str, parent: Node) -> str | None:
    """How a new child's line starts, or None if it should share a line."""
    multiline = re.search(r"[\r\n]", text[parent.value_start : parent.end])
    if parent.children:
        return indentation(text, parent.children[-1].start) if multiline else None
    if multiline or (parent.bracket == "[" and re.search(r"[\r\n]", text.strip())):
        return indentation(text, parent.start) + _indentation_step(text)
    return None


def _indentation_step(text: str) -> str:
    first = re.search(r'[\r\n]([ \t]+)"', text)
    return first[1] if first else "    "


def _format(key: str | None, value: object, step: str | None) -> str:
    """An array's object gets a line for each member. Anything else fits on one."""
    if key is None and step is not None and isinstance(value, dict):
        return "{\n" + ",\n".join(step + _format(name, member, None) for name, member in value.items()) + "\n}"
    source = json.dumps(value, ensure_ascii=False)
    return source if key is None else f"{json.dumps(key)}: {source}"
