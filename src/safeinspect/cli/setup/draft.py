"""Editing a user's file so that every other byte stays, and so that the edit can be taken out again.

A draft notes many edits to one text by their offsets and makes them together, so that each costs no more than its own
size. What setup adds carries a mark with a checksum.
"""

from __future__ import annotations

import bisect
import re
import zlib

from safeinspect.cli.setup.plan import LINE_END, line_end, to_bytes

MARK = r"added by safeinspect [0-9a-f]{8}"  # A stored format: every later release has to read it.
_BLANKS = re.compile(r"[ \t]*")


def mark_for(content: str) -> str:
    """The checksum tells --remove whether the user has since put work of their own into the addition."""
    # A formatter may move blanks and add trailing commas.
    essence = "".join(content.split()).replace(",", "")
    return f"added by safeinspect {zlib.crc32(to_bytes(essence)):08x}"


class Draft:
    def __init__(self, text: str) -> None:
        self.text = text
        self.line_end = line_end(text)
        self._line_starts = [0, *(found.end() for found in LINE_END.finditer(text))]
        self._edits: list[tuple[int, int, str]] = []
        self._cuts: dict[int, int] = {}

    def replace(self, start: int, end: int, new: str) -> None:
        """Edits may not overlap. Insertions at one offset keep their order."""
        if self.text[start:end] != new:
            self._edits.append((start, end, new))

    def insert(self, offset: int, new: str) -> None:
        self.replace(offset, offset, new)

    def cut(self, start: int, end: int) -> None:
        self.replace(start, end, "")
        self._cuts[start] = end

    @property
    def is_changed(self) -> bool:
        return bool(self._edits)

    def result(self) -> str:
        pieces, offset = [], 0
        for start, end, new in sorted(self._edits, key=lambda edit: edit[:2]):
            pieces += [self.text[offset:start], new]
            offset = end
        return "".join([*pieces, self.text[offset:]])

    def indentation(self, offset: int) -> str:
        """The blanks that start the line which holds `offset`."""
        blanks = _BLANKS.match(self.text, self._line_start(offset), offset)
        return blanks[0] if blanks else ""

    def spans_lines(self, start: int, end: int) -> bool:
        return self._line_start(end) > start

    def lead_start(self, offset: int) -> int:
        """Where the previous line's text ends, if only blanks come before `offset` on its own. Otherwise `offset`."""
        start = self._line_start(offset)
        if not start or start + len(self.indentation(offset)) < offset:
            return offset
        return start - (2 if self.text.endswith("\r\n", 0, start) else 1)

    def ends_line(self, offset: int) -> bool:
        """Whether only blanks, and what has been cut so far, follow on this line."""
        while offset in self._cuts or self.text.startswith((" ", "\t"), offset):
            offset = self._cuts.get(offset, offset + 1)
        return self.text.startswith(("\r", "\n"), offset)

    def _line_start(self, offset: int) -> int:
        return self._line_starts[bisect.bisect_right(self._line_starts, offset) - 1]
