"""Running looks in a forked copy of the paused process. Its modules import only on a system that has a fork."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from safeinspect.snapshot.errors import NoSnapshot, SandboxLost
from safeinspect.static.interruptions import is_interruption

if TYPE_CHECKING:
    from safeinspect.jobs.evaluator import Evaluator
    from safeinspect.snapshot.platform import Platform
    from safeinspect.snapshot.supervisor import Supervisor

__all__ = ["NoSnapshot", "SandboxLost", "load", "new_supervisor"]

IS_LINUX = sys.platform == "linux"


def load() -> type[Platform]:
    """Import what makes copies, and give the platform for this system. Raises NoSnapshot."""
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


def new_supervisor(evaluator: Evaluator) -> Supervisor:
    platform = load()
    from safeinspect.snapshot.supervisor import Supervisor

    return Supervisor(evaluator, platform)
