"""A unified diff in linear time, for `--dry-run`.

difflib's own search is quadratic in the number of changes: it takes 10 s for a launch.json that grows to 0.9 MB, and
would take minutes at setup's limit of 4 MB. Setup's changes are short, so looking a few lines ahead is enough.
"""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Sequence

_LONGEST_CHANGE = 40  # lines; a longer one still gives a true diff, but not the shortest


class _NearestMatcher(difflib.SequenceMatcher):  # type: ignore[type-arg]
    """After each difference it goes on from the nearest pair of equal lines."""

    a: Sequence[str]
    b: Sequence[str]

    def get_matching_blocks(self) -> list[difflib.Match]:
        old, new = self.a, self.b
        blocks, i, j = [], 0, 0
        while i < len(old) and j < len(new):
            pairs = ((i + gone, j + both - gone) for both in range(_LONGEST_CHANGE) for gone in range(both + 1))
            i, j = next(((x, y) for x, y in pairs if self._equal(x, y)), (i + 1, j + 1))
            size = 0
            while self._equal(i + size, j + size):
                size += 1
            if size:
                blocks.append(difflib.Match(i, j, size))
            i, j = i + size, j + size
        return [*blocks, difflib.Match(len(old), len(new), 0)]

    def _equal(self, i: int, j: int) -> bool:
        return i < len(self.a) and j < len(self.b) and self.a[i] == self.b[j]


def unified(old: Sequence[str], new: Sequence[str], old_name: str, new_name: str) -> Iterator[str]:
    yield from (f"--- {old_name}", f"+++ {new_name}")
    for hunk in _NearestMatcher(None, old, new).get_grouped_opcodes():
        yield f"@@ -{_span(hunk[0][1], hunk[-1][2])} +{_span(hunk[0][3], hunk[-1][4])} @@"
        for kind, old_start, old_end, new_start, new_end in hunk:
            yield from ((" " if kind == "equal" else "-") + line for line in old[old_start:old_end])
            if kind != "equal":
                yield from ("+" + line for line in new[new_start:new_end])


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"
