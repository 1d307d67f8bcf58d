"""What making and watching a copy asks of the system. This class is what any system with a fork can do."""

from __future__ import annotations

import _signal
import contextlib
import posix
import signal
from collections.abc import Callable, Collection, Container, Sequence
from typing import NamedTuple

from safeinspect.base.causes import Gap, Refusal
from safeinspect.base.standard import resource
from safeinspect.snapshot.errors import NoSnapshot
from safeinspect.snapshot.fork import Step, fork
from safeinspect.snapshot.inside.containment import Exits
from safeinspect.snapshot.inside.descriptors import Descriptors
from safeinspect.snapshot.libc import libc


class Wait(NamedTuple):
    """A thread that is asleep on a lock."""

    address: int
    expected: int  # what the word at that address holds until the thread is woken
    is_timed: bool
    progress: bytes  # differs if the thread has run in between


class Platform:
    """One instance serves one child. It starts with every gap, and a subclass removes those that it has closed."""

    wait_flags = 0  # what `waitpid` needs to see the child

    def __init__(self) -> None:
        self.gaps = set(Gap)
        self.can_branch = False  # whether the child was made in a way that `branch` can repeat

    # In the program

    def fork(self, pids: list[int], wait: Callable[[], None], *, unnoticed: bool) -> None:
        """As `fork.fork`, straight after `wait` returns.

        With `unnoticed` it hides the child from the program as far as it can, and raises NoSnapshot rather than set off
        a handler of SIGCHLD. Without, it is the C library's fork, which lets libraries restart their threads.
        """
        self._fork_in_sight(libc.fork, (), pids, wait, unnoticed)

    def _fork_in_sight(
        self, call: Step, first_steps: Sequence[Step], pids: list[int], wait: Callable[[], None], refuse: bool
    ) -> None:
        if refuse and callable(_signal.getsignal(signal.SIGCHLD)):
            raise NoSnapshot("the program handles SIGCHLD, and this system cannot hide a copy from it")
        wait()
        fork(call, first_steps, pids)

    def allow_guessing(self) -> None:
        """Let a copy take for granted what is slow to make sure of. If it was wrong, it asks for a fresh one."""

    def note_wrong_guess(self, *, may_be_chance: bool = False) -> None:
        """The child has ended before it was ready, perhaps for that reason. By chance that does not happen twice."""

    def megabytes(self, pid: int | None = None) -> float:
        """The resident memory that no file backs, of a child or of this process."""
        return 0

    def seconds_queued(self, pid: int) -> float:
        """How long a child has been ready to run while the processors were busy with others."""
        return 0

    def seconds_in_kernel(self, pid: int) -> float:
        """How long the system has worked for a child, chiefly to copy its pages and find it new ones."""
        return 0

    def waits(self, pid: int | None = None, skipped: Container[int] = ()) -> dict[int, Wait | None]:
        """The threads of a child or of this process by native id. None stands for no wait on a lock, or not asked."""
        return {}

    def progress(self, skipped: Container[int]) -> dict[int, bytes]:
        """By native id, what differs for a thread of this process once it has run. Empty for one that is running."""
        return {}

    def read_memory(self, pid: int, address: int, size: int) -> bytes:
        return b""

    def note_watching(self, pid: int) -> None:
        """Find out how much can be seen of a child."""

    # In the child

    def be_expendable(self) -> None:
        """Leave no core file behind."""
        resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))

    def cut_descriptors(self, keep: Collection[int]) -> Descriptors:
        with contextlib.suppress(OSError):
            return Descriptors(map(int, posix.listdir("/dev/fd")), keep)
        return Descriptors(None, keep)

    def libraries(self) -> list[bytes]:
        """The paths of the shared libraries whose thread pools have not heard of the fork."""
        return []

    def note_fault_handlers(self) -> None:
        """Find out whether the program handles faults of its own, before those handlers are taken away."""

    def contain(self, descriptors: Descriptors, own_memory: int, exits: Exits) -> None:
        """Have whatever reaches outside the copy end it. `own_memory` is a shared mapping that stays writable."""

    def branch(self) -> int:
        """Fork the child, as `fork.fork` does, into another child of the program's. Gives its id, or 0 in that one."""
        raise OSError("this system cannot copy a copy")

    def outdated(self) -> Refusal | None:
        """Why the copy's answers are not to be believed, if something has changed that it read without a real lock."""
        return None
