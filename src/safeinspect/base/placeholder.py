"""What is shown in place of a value that could not be read safely."""

from __future__ import annotations

RECURSION = "recursion"
CRASH = "crash"
TIMEOUT = "timeout"
TOO_LARGE = "too large"
NOT_EVALUATED = "not evaluated"
RAISED = "raised"

_LONGEST_DETAIL = 300


class Placeholder:
    """Why a value is missing: a `kind` such as "recursion", and a `detail` that names the member at fault."""

    __module__ = "safeinspect"
    __slots__ = ("detail", "kind")

    def __init__(self, kind: str, detail: str) -> None:
        if len(detail) > _LONGEST_DETAIL:
            detail = detail[:_LONGEST_DETAIL] + "..."
        self.kind = kind
        if not detail.isprintable():
            detail = "".join(char if char.isprintable() else repr(char)[1:-1] for char in detail)
        self.detail = detail

    def __repr__(self) -> str:
        return f"<{self.kind}: {self.detail}>"

    def __eq__(self, other: object) -> bool:
        if type(other) is not Placeholder:
            return NotImplemented
        return (self.kind, self.detail) == (other.kind, other.detail)

    def __hash__(self) -> int:
        return hash((self.kind, self.detail))
