"""How a host wants a row or a listing."""

from __future__ import annotations

from typing import Any, NamedTuple


class Style(NamedTuple):
    options: tuple[tuple[str, Any], ...] = ()  # the host's own
    whole: bool = False  # never cut the text
    bare: bool = False  # the value's own repr, and nothing of the host's
    folded: tuple[str, ...] = ()  # groups whose text is not wanted
    lister: str = ""  # which of the host's listings the member came from
    offset: int = 0  # the first item of a page
    asked: bool = False  # the user asked for this text: it has a click's limits, and may have outside effects
    trial: bool = False  # nothing runs in the program, whatever is allowed


BARE = Style(bare=True)
