"""Linux's answers to `Platform`. A container or an emulator may withhold any, so each gap is closed by trying."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import posix
import signal
from collections.abc import Callable, Collection, Container, Iterable
from functools import cache, partial

from safeinspect.base.causes import Gap, Reason, Refusal
from safeinspect.base.standard import resource
from safeinspect.cpython.memory import peek
from safeinspect.snapshot.fork import Step, branch, fork
from safeinspect.snapshot.inside.containment import Exits
from safeinspect.snapshot.inside.descriptors import Descriptors
from safeinspect.snapshot.libc import libc, on_fault
from safeinspect.snapshot.linux import effects, faults, proc, seccomp, syscalls
from safeinspect.snapshot.linux.completeness import Completeness
from safeinspect.snapshot.linux.databases import Databases, file_clock
from safeinspect.snapshot.linux.files import Files
from safeinspect.snapshot.linux.memory import Fences, shared_mappings
from safeinspect.snapshot.linux.semaphores import Semaphores
from safeinspect.snapshot.linux.sockets import Sockets
from safeinspect.snapshot.linux.traps import PASSWORD, Trap
from safeinspect.snapshot.platform import Platform, Wait

_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE = 1, 4
_CLONE_PARENT = 0x8000
_REFUSED = (errno.EINVAL, errno.ENOSYS, errno.EPERM)
_SURVEYS_AFTER_A_WRONG_GUESS = 20
_FEW_DESCRIPTORS = 256
_THREAD_BYTES = 1024  # of the C library's record of a thread, which has the thread's id among them
# The C library's fork runs the at-fork handlers of every library in the program, and takes its own locks: OpenBLAS
# stops its pool under a thread that is using it, and a thread that waits in stdio is waited for. The bare system call
# does neither. With no exit signal its child sends no SIGCHLD, and only a `wait` with __WALL can see it.
_clone = partial(libc.syscall, *map(ctypes.c_long, (syscalls.ALL["clone"], 0, 0, 0, 0, 0)))
# A branch is the program's child, as its origin is, so that it is watched and reaped like any other copy.
_clone_as_sibling = partial(
    libc.syscall, *map(ctypes.c_long, (syscalls.ALL["clone"], _CLONE_PARENT, 0, 0, 0, PASSWORD))
)
_fork_without_handlers = getattr(libc, "_Fork", None)
libc.pthread_self.restype = ctypes.c_size_t


class _LinkMap(ctypes.Structure):
    """The dynamic loader's record of one library."""

    _fields_ = (("base", ctypes.c_size_t), ("path", ctypes.c_char_p), ("_", ctypes.c_size_t), ("next", ctypes.c_size_t))


class LinuxPlatform(Platform):
    wait_flags = 0x40000000  # __WALL
    _surveys_due = 0  # copies for which `smaps` is to be read, before the next may guess that all memory is forked
    _was_last_guess_wrong = False

    def __init__(self) -> None:
        super().__init__()
        self._program_pid: int = libc.getpid()
        self._fences = Fences()
        self._fault_handlers: list[tuple[int, int]] = []
        self._forked_at = 0
        self._may_guess = False
        self._guess: Completeness | None = None
        self._checks: dict[Reason, Callable[[], bool]] = {}  # whether what the copy has read has changed

    def fork(self, pids: list[int], wait: Callable[[], None], *, unnoticed: bool) -> None:
        self._close(Gap.ORPHAN)
        first_steps = [*self._dying_with_the_program(), *(self._guess.first_steps if self._guess else self._survey())]

        def wait_and_note_the_time() -> None:
            wait()
            self._forked_at = file_clock()

        if not unnoticed:
            self._fork_in_sight(libc.fork, first_steps, pids, wait, False)
        elif not self._clone(first_steps, pids, wait_and_note_the_time):
            LinuxPlatform._surveys_due = 1  # an emulator's /proc tells of the emulator's memory
            self._close(Gap.FORK_HANDLERS, _fork_without_handlers is not None)
            self._fork_in_sight(_fork_without_handlers or libc.fork, first_steps, pids, wait_and_note_the_time, True)

    def allow_guessing(self) -> None:
        self._may_guess = True
        if not LinuxPlatform._surveys_due and _can_survey():
            self._guess = Completeness(self._program_pid)

    def note_wrong_guess(self, *, may_be_chance: bool = False) -> None:
        if self._guess:
            if LinuxPlatform._was_last_guess_wrong or not may_be_chance:
                LinuxPlatform._surveys_due = _SURVEYS_AFTER_A_WRONG_GUESS
            LinuxPlatform._was_last_guess_wrong = True

    def _survey(self) -> list[Step]:
        """The steps that fence off the memory which the child will not get."""
        smaps = proc.read("self/smaps")
        self._close(Gap.UNFORKED_MEMORY, b"\nVmFlags:" in smaps)
        steps = list(self._fences.round_unforked_memory(smaps))
        least = bool(steps) or Gap.UNFORKED_MEMORY in self.gaps
        LinuxPlatform._surveys_due = max(LinuxPlatform._surveys_due - 1, least)
        return steps

    def _clone(self, first_steps: list[Step], pids: list[int], wait: Callable[[], None]) -> bool:
        """False where the call is not known, or is refused, as qemu-user refuses it."""
        if not syscalls.SUPPORTED:
            return False
        try:
            _fork_by_clone(_clone, first_steps, pids, wait, self._guess.last_steps if self._guess else ())
        except OSError as error:
            if pids or error.errno not in _REFUSED:
                raise
            return False
        self.can_branch = True
        self.gaps -= {Gap.FORK_HANDLERS, Gap.VISIBLE_CHILD}
        return True

    def branch(self) -> int:
        pids: list[int] = []
        _fork_by_clone(_clone_as_sibling, self._dying_with_the_program(), pids, lambda: None, ())
        return pids[0]

    def _dying_with_the_program(self) -> list[Step]:
        return [
            partial(libc.prctl, _PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0),
            branch(libc.getppid, self._program_pid, [], [partial(posix._exit, 0)]),
        ]

    def _close(self, gap: Gap, closed: bool = True) -> None:
        if closed:
            self.gaps.discard(gap)

    def megabytes(self, pid: int | None = None) -> float:
        megabytes = proc.private_megabytes(pid or "self")
        self._close(Gap.MEMORY_LIMIT, megabytes > 0)
        return megabytes

    def seconds_queued(self, pid: int) -> float:
        return proc.seconds_queued(pid)

    def seconds_in_kernel(self, pid: int) -> float:
        return proc.seconds_in_kernel(pid)

    def waits(self, pid: int | None = None, skipped: Container[int] = ()) -> dict[int, Wait | None]:
        return proc.waits(pid or "self", skipped)

    def progress(self, skipped: Container[int]) -> dict[int, bytes]:
        return proc.progress(skipped)

    def read_memory(self, pid: int, address: int, size: int) -> bytes:
        return proc.read_memory(pid, address, size)

    def note_watching(self, pid: int) -> None:
        LinuxPlatform._was_last_guess_wrong &= not self._guess
        self._close(Gap.LOCK_WAITS, syscalls.SUPPORTED and bool(proc.read(f"{pid}/syscall")))

    def be_expendable(self) -> None:
        """Also be the first to go when memory runs out, and keep away from the system's crash reporter."""
        super().be_expendable()
        with contextlib.suppress(OSError):
            score = posix.open(f"{proc.ROOT}/self/oom_score_adj", os.O_WRONLY)
            posix.write(score, b"1000")
            posix.close(score)
        if proc.read("sys/kernel/core_pattern")[:1] in (b"|", b""):
            try:
                resource.setrlimit(resource.RLIMIT_CORE, (1, 1))  # the only limit that a reporter's pipe obeys
            except (OSError, ValueError):
                libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)

    def cut_descriptors(self, keep: Collection[int]) -> Descriptors:
        if not (limit := proc.descriptor_limit()):
            return Descriptors(None, keep)
        folder = f"{proc.ROOT}/self/fd"
        if limit <= _FEW_DESCRIPTORS:
            try:
                numbers = list(map(int, posix.listdir(folder)))
            except OSError:
                return Descriptors(None, keep)
            return Descriptors(numbers, keep, folder)
        sockets = Sockets(limit, {*keep, 1, 2})
        descriptors = Descriptors(sockets.others, keep, folder)
        descriptors.cut_sockets(sockets.numbers, sockets.address)
        return descriptors

    def libraries(self) -> list[bytes]:
        paths, address = [], libc._handle
        while address:
            library = _LinkMap.from_address(address)
            paths.append(library.path or b"")
            address = library.next
        return paths

    def note_fault_handlers(self) -> None:
        self._fault_handlers = faults.handlers()

    def contain(self, descriptors: Descriptors, own_memory: int, exits: Exits) -> None:
        maps = proc.read("self/maps")
        if self._guess:
            if self._guess.has_grown:
                raise OSError("its size has changed")  # Another copy is made, which may guess again.
            if not self._guess.holds(maps):
                exits.retry(Refusal(Reason.UNFORKED_MEMORY))
            self._close(Gap.UNFORKED_MEMORY)
        shared = [each for each in shared_mappings(maps) if each.region.start != own_memory]
        self._close(Gap.SHARED_MEMORY, bool(maps) and self._fences.round_shared_memory(shared))
        self._fences.round_gpu_drivers(maps)
        ranges = seccomp.make_fit(descriptors)
        databases = Databases(descriptors, self._forked_at, exits, trap_reads=not self._may_guess)
        files = Files(descriptors, exits.stop)

        def on_trap(information: int, context: int) -> None:
            trap = Trap(information, context)
            files.refuse_if_noticed(trap)
            if not (databases.emulate(trap) or effects.answer_flags(descriptors, trap) or files.emulate(trap)):
                effects.report(exits.stop, descriptors, self._program_pid, trap)

        on_fault(signal.SIGSYS, on_trap)
        # With no filter, SQLite would write to the real files by what its private index says.
        if seccomp.install(libc.getpid(), self._program_pid, ranges, databases.trapped, sleeps=databases.any_open):
            self._close(Gap.NATIVE_EFFECTS)
            others = databases.fence(shared, self._fences)
            semaphores = Semaphores([each for each in others if each.is_writable], self._fences)
            self._checks = {Reason.DATABASE: databases.have_changed, Reason.SHARED_MEMORY: semaphores.have_changed}
        else:
            descriptors.wake(descriptors.dormant)
        faults.report_to(exits.stop, self._fences, faults.handled_by_the_program(self._fault_handlers, maps))

    def outdated(self) -> Refusal | None:
        return next((Refusal(reason) for reason, has_changed in self._checks.items() if has_changed()), None)


@cache
def _can_survey() -> bool:
    """A /proc that does not show the flags of a mapping is not trusted for a guess either."""
    return b"\nVmFlags:" in proc.read("self/smaps", only_the_start=True)


def _fork_by_clone(
    call: Step, first_steps: list[Step], pids: list[int], wait: Callable[[], None], last_steps: Iterable[Step]
) -> None:
    own_id = _cached_thread_id()
    wait()
    fork(call, first_steps, pids, last_steps)
    if pids == [0]:
        own_id.value = libc.getpid()  # or what the child did to its thread would be done to its parent's


def _cached_thread_id() -> ctypes.c_int:
    """Where the C library keeps the calling thread's id. Its own fork would have brought that up to date."""
    thread = libc.pthread_self()
    # It follows a pointer in glibc and in musl. The upper half of a pointer, such as 0x7f6b, is a possible id too.
    fields = memoryview(peek(thread, _THREAD_BYTES)).cast("i")[::2].tolist()
    own_id = libc.syscall(ctypes.c_long(syscalls.ALL["gettid"]))
    return ctypes.c_int.from_address(thread + 8 * fields.index(own_id)) if own_id in fields else ctypes.c_int()
