"""Running looks in a forked copy of the paused process. `Copies` is the door.

The modules behind it import only on a system that has a fork, and only once a copy is needed.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from safeinspect.base.causes import Gap
from safeinspect.cpython import copies
from safeinspect.snapshot.errors import NEEDS_A_FRESH_COPY, NoSnapshot, OriginLost, SandboxLost
from safeinspect.static.interruptions import Suppress, is_interruption

if TYPE_CHECKING:
    from safeinspect.snapshot.channel import Courier
    from safeinspect.snapshot.platform import Platform
    from safeinspect.snapshot.supervisor import Supervisor
    from safeinspect.timing import Pace

__all__ = ["NEEDS_A_FRESH_COPY", "Copies", "NoSnapshot", "OriginLost", "SandboxLost", "load"]

IS_LINUX = sys.platform == "linux"


class Tally:
    """Of some copies, together with the branches of those that were set aside."""

    def __init__(self) -> None:
        self.gaps: set[Gap] = set()  # what they have not been able to enforce
        self.seconds_starting = 0.0  # for which jobs have waited until one was ready


class Copies:
    """The copies of one pause. One serves until it is retired, since the code that it has run may have changed it."""

    def __init__(self, supervisor: Supervisor | None = None) -> None:
        self.are_possible = True  # until one could not be made
        self.tally = supervisor.tally if supervisor else Tally()
        self._supervisor = supervisor

    @property
    def used(self) -> int:
        """How many were asked for, not counting those that took the place of one that had ended."""
        return self._supervisor.used if self._supervisor else 0

    @property
    def megabytes(self) -> float:
        """The memory that their origin holds beyond the program's."""
        return self._supervisor.megabytes if self._supervisor else 0

    @property
    def is_intact(self) -> bool:
        """Whether the copy that gave the last result can answer more."""
        return self._supervisor is not None and self._supervisor.is_intact

    @property
    def is_one_kept(self) -> bool:
        """Whether a copy goes on serving when it is retired, since it was set aside and cannot branch."""
        return self._supervisor is not None and self._supervisor.is_one_kept

    @property
    def is_lost(self) -> bool:
        """Whether these came of a copy that was set aside, and that has gone."""
        return self._supervisor is not None and self._supervisor.is_lost

    def run(self, jobs: Sequence[Any], pace: Pace, new_courier: Callable[[], Courier]) -> Iterator[Any]:
        """The results of the first jobs, and at least one. Raises NoSnapshot or OriginLost only before any."""
        try:
            yield from self._loaded().run(jobs, pace, new_courier)
        except NoSnapshot:
            self.are_possible = False
            raise

    def set_aside(self, activity: object, *, at_all_costs: bool = False) -> Copies | None:
        """Make an origin of the copy that gave the last result, and give the copies that start as it is now.

        `activity` is from before that copy was made. None if the copy has ended. One that cannot branch is set aside
        only if it is wanted `at_all_costs`.
        """
        supervisor = self._loaded().set_aside(activity, at_all_costs)
        if supervisor is None:
            return None
        return self if supervisor is self._supervisor else Copies(supervisor)

    def activity(self) -> object:
        """See `contention.activity`."""
        with Suppress(NoSnapshot):
            return self._loaded().activity()
        return None

    def expect(self, count: int, new_courier: Callable[[], Courier]) -> None:
        """Make each of the next copies before it is needed, as long as the program stays the same meanwhile."""
        with Suppress(NoSnapshot):
            self._loaded().expect(count, new_courier)

    def retire(self) -> None:
        """Later jobs get a fresh copy."""
        if self._supervisor is not None:
            self._supervisor.retire()

    def kill(self) -> None:
        """Leave no live copy. Origins and branches are reaped by the `stop` of the program's own copies."""
        if self._supervisor is not None:
            self._supervisor.kill()

    def stop(self) -> None:
        """Leave no copy, neither a spare nor a dead one."""
        if self._supervisor is not None:
            self._supervisor.stop()

    close = stop

    def _loaded(self) -> Supervisor:
        if self._supervisor is None:
            platform = load()
            from safeinspect.snapshot.supervisor import Supervisor

            self._supervisor = Supervisor(platform, self.tally)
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
