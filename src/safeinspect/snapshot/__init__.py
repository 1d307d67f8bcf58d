"""Running looks in a forked copy of the paused process. `Copies` is the door.

The modules behind it import only on a system that has a fork, and only once a copy is needed.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from safeinspect.base.causes import Gap
from safeinspect.cpython import copies
from safeinspect.snapshot.errors import NEEDS_A_FRESH_COPY, NoSnapshot, SandboxLost
from safeinspect.static.interruptions import Suppress, is_interruption

if TYPE_CHECKING:
    from safeinspect.snapshot.channel import Courier
    from safeinspect.snapshot.platform import Platform
    from safeinspect.snapshot.supervisor import Supervisor
    from safeinspect.timing import Pace

__all__ = ["NEEDS_A_FRESH_COPY", "Copies", "NoSnapshot", "SandboxLost", "load"]

IS_LINUX = sys.platform == "linux"


class Copies:
    """The copies of one pause. One serves until it is retired, since the code that it has run may have changed it."""

    def __init__(self) -> None:
        self.are_possible = True  # until one could not be made
        self.gaps: set[Gap] = set()  # what they have not been able to enforce
        self._supervisor: Supervisor | None = None

    @property
    def used(self) -> int:
        """How many were asked for, not counting those that took the place of one that had ended."""
        return self._supervisor.used if self._supervisor else 0

    @property
    def seconds_starting(self) -> float:
        """How long jobs have waited, in all, for new copies to be ready."""
        return self._supervisor.seconds_starting if self._supervisor else 0

    @property
    def is_intact(self) -> bool:
        """Whether the copy that gave the last result can answer more."""
        return self._supervisor is not None and self._supervisor.is_intact

    @property
    def is_one_kept(self) -> bool:
        """Whether a copy goes on serving when it is retired, since it alone has what `start_from` has made."""
        return self._supervisor is not None and self._supervisor.is_one_kept

    def run(self, jobs: Sequence[Any], pace: Pace, new_courier: Callable[[], Courier]) -> Iterator[Any]:
        """The results of the first jobs, and at least one. Raises NoSnapshot only if none of them has been started."""
        try:
            yield from self._loaded().run(jobs, pace, new_courier)
        except NoSnapshot:
            self.are_possible = False
            raise

    def start_from(self, job: Any, pace: Pace, new_courier: Callable[[], Courier]) -> Any:
        """Have later copies start with what this job leaves behind. Gives its failure, or None.

        It runs only if there is no such copy yet. If none can be made, it is left to `run` to say so.
        """
        with Suppress(NoSnapshot):
            return self._loaded().start_from(job, pace, new_courier)
        return None

    def expect(self, count: int, new_courier: Callable[[], Courier]) -> None:
        """Make each of the next copies before it is needed, as long as the program stays the same meanwhile."""
        with Suppress(NoSnapshot):
            self._loaded().expect(count, new_courier)

    def retire(self) -> None:
        """Later jobs get a fresh copy."""
        if self._supervisor is not None:
            self._supervisor.retire()

    def stop(self) -> None:
        """Leave no copy, neither a spare nor a dead one."""
        if self._supervisor is not None:
            self._supervisor.stop()

    close = stop

    def _loaded(self) -> Supervisor:
        if self._supervisor is None:
            platform = load()
            from safeinspect.snapshot.supervisor import Supervisor

            self._supervisor = Supervisor(platform, self.gaps)
        return self._supervisor


def load() -> type[Platform]:
    """Import what makes copies, and give the platform for this system. Raises NoSnapshot."""
    if not copies.COPIES:
        raise NoSnapshot(copies.COPIES.reason)
    try:
        import safeinspect.snapshot.supervisor  # noqa: F401
        from safeinspect.snapshot.platform import Platform

        if not IS_LINUX:
            return Platform
        from safeinspect.snapshot.linux.platform import LinuxPlatform
    except Exception as error:
        if is_interruption(error):
            raise
        raise NoSnapshot(f"snapshots do not work on this system ({error})") from None
    return LinuxPlatform
