"""Running looks in a forked copy of the paused process. Its modules import only on a system that has a fork."""

from __future__ import annotations

from typing import TYPE_CHECKING

from safeinspect.snapshot.errors import NoSnapshot, SandboxLost

if TYPE_CHECKING:
    from safeinspect.jobs.evaluator import Evaluator
    from safeinspect.snapshot.supervisor import Supervisor

__all__ = ["NoSnapshot", "SandboxLost", "load", "new_supervisor"]


def load() -> None:
    """Import what makes copies. Raises NoSnapshot."""
    try:
        import safeinspect.snapshot.supervisor  # noqa: F401
    except Exception as error:
        raise NoSnapshot(f"snapshots do not work on this system ({error})") from None


def new_supervisor(evaluator: Evaluator) -> Supervisor:
    load()
    from safeinspect.snapshot.supervisor import Supervisor

    return Supervisor(evaluator)
