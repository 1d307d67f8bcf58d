"""The two ways in which an operation can be more than the journal can hold."""

from __future__ import annotations

from safeinspect.base.causes import Reason, Refusal


class Refused(Exception):
    """It is known that it cannot be undone. The look is stopped before it, if the look still may be."""

    def __init__(self, reason: Reason, subject: str = "") -> None:
        self.refusal = Refusal(reason, subject)


class InDoubt(Exception):
    """What it does is not known. Most such code is harmless, so it runs, and the look is committed."""
