"""A look as a transaction: what it writes to the program's objects is undone, unless something cannot be.

Raising an exception into a getter that has half changed something would corrupt the program. So the guard steps through
the getter's instructions, and saves each place just before it is written to. While every write is saved and nobody
else can have seen one, the look can be stopped and undone without a trace. As soon as that is no longer so, the look is
committed: it runs to its end, exactly as it would without safeinspect.

An object is the look's own if the look made it, and otherwise it is older. Only writes to older objects matter.

Start with `state`. `cpython.plans` says which instructions matter, and `cpython.stepping` stops before them.

| Module         | Job                                                                        |
|----------------|----------------------------------------------------------------------------|
| `state`        | the transaction itself: whether it is committed, and what each step does   |
| `terms`        | what a look may do, and what it shares with the others of its request      |
| `functions`    | all that is known about a function, worked out once                        |
| `effort`       | how much of a look is stepped through                                      |
| `operations`   | each instruction that matters, as the call that it amounts to              |
| `calls`        | what a call will do: nothing, write somewhere, or worse                    |
| `precedents`   | remembering what was harmless, for speed                                   |
| `natives`      | telling which native function a callable is                                |
| `writes`       | saving the place that an operation is about to write to                    |
| `outside`      | which native calls have an outside effect                                  |
| `inputs`       | which ones may give something else at the next call                        |
| `ages`         | telling the look's own objects from older ones                             |
| `solitude`     | knowing whether another thread has run, and keeping them from running      |
| `places`       | saving and putting back what one place in memory holds                     |
| `containers`   | the same for lists, dictionaries, sets and deques                          |
| `memos`        | the same for an `lru_cache`                                                |
| `journal`      | a look's places, and the journals whose writes are in force                |

The two exceptions below are how any of these says that an operation is more than the journal can hold.
"""

from __future__ import annotations

from safeinspect.base.causes import Reason, Refusal


class Refused(Exception):
    """It is known that it cannot be undone. The look is stopped before it, if the look still may be."""

    def __init__(self, reason: Reason, subject: str = "") -> None:
        self.refusal = Refusal(reason, subject)


class InDoubt(Exception):
    """What it does is not known. Most such code is harmless, so it runs, and the look is committed."""
