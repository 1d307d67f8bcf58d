"""One request, from a host's question to its rows. This module is all that a host or a check may import of it.

A host makes one `Inspector` for each paused thread, with a `Formatter` that brings the tool's own way of showing
values. It gets a `Node` for each value, asks for a node's `Row` or children in some `Style`, and closes the inspector
before the thread resumes. A row that has no value carries a `Failure`.

This is the way of one row, such as that of `order.total`:

1. `inspector` opens a `Request`, and `rows` puts the question to it.
2. `request` has the `evaluator` try to answer it with none of the program's code. Most rows end here.
3. The evaluator asks `values` to follow the node's steps. That finds `total` to be a getter, and so goes to `access`,
   the one way into the program's code. It applies the user's `rules`, and asks its gate, which this time is shut.
4. `request` gathers the questions that were turned away, as jobs. It has them answered by the same evaluator, either in
   a copy of the process or behind the guard's gate, for as long as `safeinspect.timing` allows. `repeats` spares
   those that are sure to be refused as the one before them was, and `sharing` orders those in a copy.
5. A failure may go on to run in the program, if `permissions` says so. Otherwise `rows` makes a placeholder of it.

Everything that was read is dropped when the request ends, so that the next one shows the program as it is by then.
`answers` has the few exceptions. So opening a computed value runs its getter again, which is the concern of
`reopening`, `listed_items` (with `holders` and `stores`), `fingerprints` (with `samples` and `differences`) and
`assignments`. Where that would not do, `origins` keeps the copy that has the value.

Code that the user asked for goes through `Inspector.command`, and a breakpoint's condition through `run_command`.
Either raises `Stopped` for an endless recursion. Whoever lets the program change in any other way calls `note_change`.
A request that a host cannot answer is left to the tool's own code, inside `run_as_last_resort`.

A check has no pause. It gives `Task`s to `try_in_copies` or `try_under_guard`, perhaps inside `run_in_sandbox`.
"""

from safeinspect.failures import Failure
from safeinspect.guard.depth import headroom
from safeinspect.guard.last_resort import run as run_as_last_resort
from safeinspect.guard.recursion import Stopped
from safeinspect.guard.runner import cause_of, recursion_in
from safeinspect.guard.runner import run as run_command
from safeinspect.guard.runner import suspended as outside_command
from safeinspect.inspection.answers import note_change
from safeinspect.inspection.assignments import address_in_program, aimed_at_its_row
from safeinspect.inspection.formatter import DEFAULT_LISTER, Formatter, Found, ListingKind
from safeinspect.inspection.inspector import Inspector, ItemMissing
from safeinspect.inspection.nodes import Node
from safeinspect.inspection.records import BARE, Row, Style, Task
from safeinspect.inspection.trials import run_in_sandbox, try_in_copies, try_under_guard
from safeinspect.snapshot import NoSnapshot, SandboxLost
from safeinspect.snapshot import load as load_snapshots

__all__ = [
    "BARE",
    "DEFAULT_LISTER",
    "Failure",
    "Formatter",
    "Found",
    "Inspector",
    "ItemMissing",
    "ListingKind",
    "NoSnapshot",
    "Node",
    "Row",
    "SandboxLost",
    "Stopped",
    "Style",
    "Task",
    "address_in_program",
    "aimed_at_its_row",
    "cause_of",
    "headroom",
    "load_snapshots",
    "note_change",
    "outside_command",
    "recursion_in",
    "run_as_last_resort",
    "run_command",
    "run_in_sandbox",
    "try_in_copies",
    "try_under_guard",
]
