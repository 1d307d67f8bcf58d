"""What a system has to provide for a crash to be survived, and the part of it that is the same on all of them.

A `System` stands for the process: it knows where the interpreter and the C library lie in memory, and puts the fault
handlers in place. A `Station` holds all that one thread needs while it is armed, made beforehand so that the handler
need not allocate it. The handler finds the crashed thread's station in native thread-local storage. A thread that has
none is left to whatever would have happened, with no Python run and no GIL taken.
"""

from __future__ import annotations

import ctypes
import gc
from collections.abc import Callable, Sequence
from io import FileIO
from os import getpid
from typing import Any, NamedTuple

from safeinspect.cpython import native_calls
from safeinspect.guard.crashes.systems.processors import Processor, machine_code
from safeinspect.guard.crashes.systems.routines import WORD, Call, Cell, Jump, Routine, address_of

Steps = list[Callable[[], object]]
Visit = Callable[[int, int], bool]  # It takes a frame's instruction pointer and stack pointer. True ends the walk.

# The handler is killed, and the process with it, if it makes no progress for this long.
DEADLINE_SECONDS = 10
# For the handler's Python code. wasmtime would take a signal stack of 256 KiB for good enough, and not make its own.
HANDLER_STACK_BYTES = 224 * 1024
STACK_OVERFLOW = "stack overflow"
# In faulthandler's words, which the crash record reads.
EVIDENCE = b"Fatal Python error\n"
_THREAD_EVIDENCE = b"Current thread 0x%016x \n"


class Fault(NamedTuple):
    name: str
    registers: Any
    is_wild_call: bool = False  # the thread has called an address where there is no code
    is_sent: bool = False  # some thread or process has sent it as a signal
    is_expected: bool = False  # the program has a Python handler for that signal
    can_go_on: bool = False  # it is a stack overflow, and the thread has now been lent a little more stack


def bind(library: Any, name: str, arguments: int, result: Any = Cell) -> Any:
    """A C function whose arguments are all words or pointers. Calling it keeps the GIL."""
    return ctypes.PYFUNCTYPE(result, *[ctypes.c_void_p] * arguments)((name, library))


def addresses(library: Any, names: str) -> list[int]:
    """Of those of these functions that the library has."""
    return [address_of(getattr(library, name)) for name in names.split() if hasattr(library, name)]


class System:
    """Making one raises `Missing` or OSError if it cannot work in this process."""

    is_tested = False  # whether the project's own tests run on the real thing
    no_file = -1
    processor: Processor
    listing: str
    interpreter: range
    runtime: list[range]  # the C library, and what else every native function calls
    allocators: set[int]  # functions that may have a heap locked
    allocator_code = range(0)  # where all code is an allocator's
    corruption_reports: set[int]  # functions that abort because memory has been overwritten
    abort: set[int]
    senders: set[int]  # functions with which a thread signals itself
    failed_assertions: set[int]  # the C library's functions that call abort for the program's sake
    copy: Any  # memcpy

    def __init__(self) -> None:
        self.interface = native_calls.INTERFACE.require()
        self.marker = Cell(self.no_file)  # the file that is told of a crash
        self._routines: list[Routine] = []

    def compile(self, calls: Sequence[Call]) -> int:
        """The address of a C function that makes these calls. It lasts for good, since others may have copied it."""
        self._routines.append(routine := Routine(calls))
        return self.place_code(machine_code(self.listing) + bytes(Cell(routine.start)))

    def place_code(self, code: bytes) -> int:
        """Put it in memory that can be run, and not written."""
        raise NotImplementedError

    def may_run_code(self) -> bool:
        """False if the system is likely to kill a process that runs what `place_code` has placed."""
        return True

    def take_faults(self, undo: Steps) -> None:
        """Put our handlers in place, until the steps added to `undo` have been run, last first."""
        raise NotImplementedError

    def report_to(self, file: FileIO, undo: Steps) -> None:
        """Write evidence of any fault to this file, also of those that another library handles."""
        raise NotImplementedError

    def tell_marker(self, text: ctypes.Array[ctypes.c_char]) -> Call:
        raise NotImplementedError

    def new_station(self) -> Station:
        raise NotImplementedError

    def check_heap(self) -> None:
        """Wait for the allocator now, under the deadline, in case the crashed code holds its lock unrecognised."""
        raise NotImplementedError

    def run_process(self, command: list[str], seconds: float) -> bool:
        """Run a program, unseen by Python and any debugger, keeping the GIL. False if it had to be killed."""
        raise NotImplementedError


class _Change:
    """Part of a thread's state that is different while its fault handler runs."""

    def __init__(self, offset: int, during: bytes) -> None:
        self.offset, self.address = offset, Cell()
        self.before = ctypes.create_string_buffer(len(during))
        self.during = ctypes.create_string_buffer(during, len(during))


class Station:
    """It serves one thread at a time. `on_fault` gives True if it has changed the registers so that it can go on."""

    on_fault: Callable[[Fault], bool]

    def __init__(self, system: System, own_stack: range) -> None:
        self.system, interface = system, system.interface
        self.pid, self.stack, self._state = 0, range(0), 0
        self.lowest_landing = 0  # a stack pointer that leaves room for `failure`
        self.frame_chain, self._running_thread = Cell(), Cell()
        self._thread_evidence = ctypes.create_string_buffer(_THREAD_EVIDENCE % 0, len(_THREAD_EVIDENCE % 0))
        self._chain_address = Cell()
        self._was_collecting = False
        self._changes = [_Change(interface.tracing, bytes(ctypes.c_int(1)))]
        if interface.stack_limits:
            limits = (Cell * 3)(*native_calls.limits_for(own_stack))
            self._changes.append(_Change(interface.stack_limits, bytes(limits)))
        self._error_class, self._error, self._result = Cell(), Cell(), Cell()
        self._evidence = [
            system.tell_marker(ctypes.create_string_buffer(EVIDENCE, len(EVIDENCE))),
            system.tell_marker(self._thread_evidence),
        ]
        # What has to be noted or changed in the thread's state before the handler's own Python frames exist.
        self._before_python = [
            Call(interface.running_thread, result=self._running_thread),
            Call(system.copy, ctypes.addressof(self.frame_chain), self._chain_address, WORD),
            *(Call(system.copy, each.before, each.address, len(each.before)) for each in self._changes),
            *(Call(system.copy, each.address, each.during, len(each.during)) for each in self._changes),
        ]
        self._failing = [
            Call(interface.take_gil),
            Call(interface.release_gil, 0),
            Call(interface.set_exception, self._error_class, self._error, 0),
            Jump(0, otherwise=self._result),
        ]
        self.failure = 0  # the function that stands in for the crashed one

    def arm(self, thread_id: int, state: int, stack: range, undo: Steps) -> None:
        """For the calling thread, until the steps added to `undo` have been run, last first."""
        self.pid, self.stack, self._state = getpid(), stack, state
        self._thread_evidence.raw = _THREAD_EVIDENCE % thread_id
        for change in self._changes:
            change.address.value = state + change.offset
        self._chain_address.value = state + self.system.interface.frame_chain
        undo.append(self._resume_collecting)

    def had_gil(self) -> bool:
        return self._running_thread.value == self._state

    def prepare_failure(self, error: BaseException, result: int) -> None:
        native_calls.add_reference(type(error))
        native_calls.add_reference(error)
        self._error_class.value, self._error.value, self._result.value = id(type(error)), id(error), result

    def walk(self, registers: Any, visit: Visit) -> None:
        """Visit the frames from the fault outwards, for as long as the stack can be unwound."""
        raise NotImplementedError

    def function(self) -> int:
        """The entry of the function whose frame is being visited."""
        raise NotImplementedError

    def preserved_registers(self) -> list[int]:
        """As the frame that is being visited expects them, in the order of the processor's `preserved`."""
        raise NotImplementedError

    def trap_for(self, return_address: int) -> int:
        """An address that faults, with the same stack pointer, when a function returns to it instead."""
        return 0x10

    def renew_deadline(self) -> None:
        raise NotImplementedError

    def lift_deadline(self) -> None:
        raise NotImplementedError

    def before_landing(self, fault: Fault) -> None:
        """Repair what else the crash has changed. The registers are already those of the landing."""

    def mend(self) -> None:
        """Get ready for another overflow. This is called once the stack has been unwound."""

    def _enter_handler(self) -> None:
        """The first thing that a handler does. The collector would run the program's finalisers inside it.

        It stays off until the thread is disarmed. The handler may return into `malloc`, and a collection on its way out
        would wait for the lock that is held there.
        """
        self._was_collecting |= gc.isenabled()
        gc.disable()

    def _leave_handler(self) -> None:
        for change in self._changes:
            ctypes.memmove(change.address.value, change.before, len(change.before))

    def _resume_collecting(self) -> None:
        if self._was_collecting:
            self._was_collecting = False
            gc.enable()
