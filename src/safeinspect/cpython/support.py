"""What safeinspect can and cannot do on this interpreter, in the user's terms."""

from __future__ import annotations

from safeinspect.cpython import Capability, bytecode, frames, hooks, objects, threads
from safeinspect.cpython.copies import COPIES

__all__ = ["COPIES", "UNDO", "reasons", "warning"]

# All that the guard needs in order to see what a look does. With any of it missing, each look is committed at once.
UNDO = Capability(
    "refuse or undo what a look does in guard mode",
    lambda: None,
    *(bytecode.BYTECODE, frames.FRAMES, frames.GENERATORS, objects.COLLECTOR, objects.CONTAINERS, threads.GIL),
)
# The capabilities that a user would miss, each with what happens without it.
_WITHOUT: dict[Capability[object], str] = {
    COPIES: "there are no snapshots",
    UNDO: "a getter in guard mode can change the program or hang, as in the debugger alone",
    objects.CACHES: "a getter that fills an lru_cache leaves it filled",
    threads.COUNTERS: "values may fail to show when the program stops near its recursion limit",
    hooks.HOOKS: "guard mode protects nothing while a profiler that is written in C is on",
}


def reasons() -> dict[str, str | None]:
    """By the name of each capability, why it is missing; None if it is not. This runs every self-test."""
    return {capability.name: capability.reason for capability in _WITHOUT}


def warning(*, wants_copies: bool) -> str | None:
    """The one line for the user of an interpreter that lacks something. `doctor` has the rest."""
    missing = [each for each in _WITHOUT if (wants_copies or each is not COPIES) and not each]
    if not missing:
        return None
    gravest = [each for each in (COPIES, UNDO) if each in missing] or missing[:1]
    losses = ", and ".join(_WITHOUT[each] for each in gravest)
    return f"{losses}, because {missing[0].reason}. `safeinspect doctor` says what still works."
