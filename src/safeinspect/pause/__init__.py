"""The door to a pause: all that a host, or a check, may import from the layers that run code.

A host makes one `Inspector` for each paused thread, with a `Formatter` that brings the tool's own way of showing
values. It gets a `Node` for each value, asks for a node's `Row` or children in some `Style`, and closes the inspector
before the thread resumes. A row that has no value carries a `Failure`.

Code that the user asked for goes through `Inspector.command`, and a breakpoint's condition through `run_command`.
Either raises `Stopped` for an endless recursion. Whoever lets the program change in any other way calls `note_change`.

A check has no pause. It gives `Call`s to `try_in_copies` or `try_under_guard`, perhaps inside `run_in_sandbox`.
"""

from safeinspect.guard.depth import headroom
from safeinspect.guard.recursion import Stopped
from safeinspect.guard.runner import cause_of, recursion_in
from safeinspect.guard.runner import run as run_command
from safeinspect.guard.runner import suspended as outside_command
from safeinspect.jobs.formatter import DEFAULT_LISTER, Formatter, Found, ListingKind
from safeinspect.jobs.records import Call, Failure, Row
from safeinspect.jobs.style import Style
from safeinspect.pause.inspector import Inspector
from safeinspect.pause.nodes import Node
from safeinspect.pause.questions import note_change
from safeinspect.pause.trials import run_in_sandbox, try_in_copies, try_under_guard
from safeinspect.snapshot import NoSnapshot, SandboxLost
from safeinspect.snapshot import load as load_snapshots

__all__ = [
    "DEFAULT_LISTER",
    "Call",
    "Failure",
    "Formatter",
    "Found",
    "Inspector",
    "ListingKind",
    "NoSnapshot",
    "Node",
    "Row",
    "SandboxLost",
    "Stopped",
    "Style",
    "cause_of",
    "headroom",
    "load_snapshots",
    "note_change",
    "outside_command",
    "recursion_in",
    "run_command",
    "run_in_sandbox",
    "try_in_copies",
    "try_under_guard",
]
