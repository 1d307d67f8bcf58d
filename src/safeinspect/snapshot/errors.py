"""Why a child process gave no answer. The text of each is for the user."""


class NoSnapshot(Exception):
    """A copy cannot be made now."""


class OriginLost(Exception):
    """The copy that was set aside has ended, or is out of date."""

    def __init__(self, *, was_stuck: bool) -> None:
        self.was_stuck = was_stuck  # on a lock


class SandboxLost(Exception):
    """The work in a sandbox did not come to its end, as in "ended with SIGSEGV"."""


# What a courier gives in place of an answer, if the jobs before this one may have changed what it would find.
NEEDS_A_FRESH_COPY = object()
