"""Catching a fault as a signal, which Linux and macOS do alike.

Our handler goes only in front of those that could not have saved the program: the default action, Python's own, and
those of libraries that are known just to print a report. Any other may belong to a runtime that faults on purpose, so
its signal is left to it. If that is SIGSEGV, no thread is armed.

The handler runs on a stack of its own. The last pages of the thread's stack are made inaccessible while it is armed, so
that an overflow comes a little early, and there is something left to lend to a `malloc` that has to finish.
"""

from __future__ import annotations

import ctypes
import os
import sys
from ctypes import byref, c_int
from functools import partial
from io import FileIO
from os import fsencode, getpid
from typing import Any

from safeinspect.base.clock import monotonic
from safeinspect.base.native import system_library
from safeinspect.base.signals import SA_ONSTACK, SA_SIGINFO, SignalAction, SignalStack
from safeinspect.cpython import Missing, native_calls
from safeinspect.guard.crashes.systems import common
from safeinspect.guard.crashes.systems.common import Fault, Station, Steps, System, addresses, bind
from safeinspect.guard.crashes.systems.routines import Branch, Call, Cell, Jump, Routine
from safeinspect.guard.stack import RESERVE, SMALLEST_WITH_A_RESERVE
from safeinspect.libraries.native_code import CRASH_REPORTERS, FAULTING_RUNTIMES

_signal = __import__("_signal")
NAMES = {getattr(_signal, name): name for name in ("SIGSEGV", "SIGBUS", "SIGABRT", "SIGFPE", "SIGILL", "SIGTRAP")}
_BAD_ACCESS = (_signal.SIGSEGV, _signal.SIGBUS)
_NO_ACCESS, _READ_WRITE, _READ_RUN = 0, 3, 5
_LARGEST_FRAME = 1024 * 1024
_LARGEST_RESERVED_STACK = 1 << 30  # Touching the end of a stack makes the whole of it count as mapped.
_ROOM_TO_FAIL = 2048
_BLOCK_THAT_NEEDS_THE_LOCK = 64 * 1024
_POLL_MICROSECONDS = 5000
_Handler = ctypes.CFUNCTYPE(None, c_int, Cell, Cell)


def _has_faulting_runtime() -> bool:
    return not sys.modules.keys().isdisjoint(FAULTING_RUNTIMES)


class Posix(System):
    anonymous_memory: int  # the flags of mmap
    mask_bytes: int  # of a signal mask, as far as the kernel uses it

    def __init__(self) -> None:
        super().__init__()
        libc = self.libc = system_library()
        self.copy, self.page = libc.memcpy, libc.getpagesize()
        self.sigaction, self.sigaltstack = libc.sigaction, libc.sigaltstack
        self.protect, self.set_local = bind(libc, "mprotect", 3, c_int), bind(libc, "pthread_setspecific", 2, c_int)
        self.mask, self.send = bind(libc, "pthread_sigmask", 3, c_int), bind(libc, "raise", 1, c_int)
        self._map = bind(libc, "mmap", 6, ctypes.c_ssize_t)
        self._allocate, self._free = bind(libc, "malloc", 1), bind(libc, "free", 1)
        self.key = Cell()
        if libc.pthread_key_create(byref(self.key), None):
            raise Missing("no thread-local storage is left")

        self.interpreter = self.image_at(self.interface.take_gil)
        # A program's own executable may have a stub for one of these, so the C library is also asked directly.
        libraries = libc, ctypes.PyDLL(os.fsdecode(self.library_at(addresses(libc, "sigaltstack")[0])[0]))

        def find(names: str) -> set[int]:
            return {address for library in libraries for address in addresses(library, names)}

        parts = {self.image_at(each) for each in find("malloc memcpy abort kill pthread_kill __tls_get_addr")}
        self.runtime = list(parts - {self.interpreter})
        self.allocators = find("malloc calloc realloc free memalign posix_memalign aligned_alloc")
        self.corruption_reports = find("__stack_chk_fail __fortify_fail __chk_fail")
        self.abort, self.senders = find("abort"), find("abort raise kill pthread_kill")
        self.failed_assertions = find("__assert_fail __assert_perror_fail __assert_rtn")
        self._gives_up: dict[int | None, bool] = {None: True, _signal.SIG_IGN: False}  # by a handler's address
        self._handlers = {number: _OwnHandler(self, number) for number in NAMES}
        self._witnesses: dict[int, _OwnHandler] = {}

    def library_at(self, address: int) -> tuple[bytes, int]:
        """The path and the base address of the loaded file that an address lies in."""
        found = (Cell * 4)()
        if not self.libc.dladdr(Cell(address), found) or not found[0]:
            return b"", 0
        return ctypes.string_at(found[0]), found[1]

    def image_at(self, address: int) -> range:
        raise NotImplementedError

    def new_memory(self, size: int) -> int:
        address: int = self._map(None, size, _READ_WRITE, self.anonymous_memory, -1, None)
        if address == -1:
            raise OSError("there is no memory for a fault handler")
        return address

    def place_code(self, code: bytes) -> int:
        address = self.new_memory(self.page)
        ctypes.memmove(address, code, len(code))
        if self.protect(address, self.page, _READ_RUN):
            raise Missing("this process may not make memory executable")
        return address

    def tell_marker(self, text: ctypes.Array[ctypes.c_char]) -> Call:
        return Call(self.libc.write, self.marker, text, len(text))

    def take_faults(self, undo: Steps) -> None:
        # faulthandler may have gone in front of such a runtime's handler, and would pass the fault on to it.
        has_runtime = _has_faulting_runtime()
        for number, handler in self._handlers.items():
            present = handler.look()
            if present is None or (not has_runtime and self._would_give_up(present)):
                undo.append(partial(self._give_back, self._handlers, number))
                handler.install()

    def has_segfaults(self) -> bool:
        return self._handlers[_signal.SIGSEGV].is_installed

    def report_to(self, file: FileIO, undo: Steps) -> None:
        undo.append(partial(setattr, self.marker, "value", self.no_file))
        self.marker.value = file.fileno()
        if not _has_faulting_runtime():
            for number in [number for number, handler in self._handlers.items() if not handler.is_installed]:
                witness = self._witnesses[number] = self._witnesses.get(number) or _Witness(self, number)
                if (witness.look() or 0) > _signal.SIG_IGN:
                    undo.append(partial(self._give_back, self._witnesses, number))
                    witness.install()

    def _give_back(self, handlers: dict[int, _OwnHandler], number: int) -> None:
        if not handlers[number].remove():
            # Whoever has replaced it may pass faults on to it, so it must go on passing them to the one before.
            handlers[number] = type(handlers[number])(self, number)

    def _would_give_up(self, handler: int) -> bool:
        if handler not in self._gives_up:
            name = os.fsdecode(self.library_at(handler)[0].rpartition(b"/")[2])
            self._gives_up[handler] = handler in self.interpreter or name.startswith(CRASH_REPORTERS)
        return self._gives_up[handler]

    def check_heap(self) -> None:
        self._free(self._allocate(_BLOCK_THAT_NEEDS_THE_LOCK))

    def run_process(self, command: list[str], seconds: float) -> bool:
        libc, pid, actions = self.libc, c_int(), (Cell * 32)()
        arguments = (ctypes.c_char_p * (len(command) + 1))(*map(fsencode, command))
        libc.posix_spawn_file_actions_init(actions)
        for descriptor in range(3):
            libc.posix_spawn_file_actions_addopen(actions, descriptor, b"/dev/null", os.O_RDWR, 0)
        programs_action = SignalAction()
        self.sigaction(_signal.SIGCHLD, byref(SignalAction()), byref(programs_action))
        try:
            if libc.posix_spawn(byref(pid), arguments[0], actions, None, arguments, Cell.in_dll(libc, "environ")):
                return True
            deadline = monotonic() + seconds
            while not libc.waitpid(pid, None, os.WNOHANG):
                if monotonic() > deadline:
                    libc.kill(pid, _signal.SIGKILL)
                    libc.waitpid(pid, None, 0)
                    return False
                libc.usleep(_POLL_MICROSECONDS)
            return True
        finally:
            libc.posix_spawn_file_actions_destroy(actions)
            self.sigaction(_signal.SIGCHLD, byref(programs_action), None)
            # The program has not heard of our child, but must hear of any of its own that has ended meanwhile.
            ended = (c_int * 64)()
            libc.waitid(os.P_ALL, 0, ended, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            if ended[0]:
                libc.kill(getpid(), _signal.SIGCHLD)


class _OwnHandler:
    """Our handler for one signal. On a thread that is not armed it steps aside, and has the signal delivered again."""

    def __init__(self, system: Posix, number: int) -> None:
        self.is_installed = False
        self._previous, self._present, self._action = SignalAction(), SignalAction(), SignalAction()
        evidence = system.tell_marker(ctypes.create_string_buffer(common.EVIDENCE, len(common.EVIDENCE)))
        self._address = self._action.handler = system.compile(self._calls(system, number, evidence))
        self._action.flags = SA_SIGINFO | SA_ONSTACK
        # A fault inside the handler is then the end of the process.
        ctypes.c_uint32.from_buffer(self._action, SignalAction.mask.offset).value = sum(1 << each - 1 for each in NAMES)
        # Arming is on the path of every request, so its calls are put together once.
        self._read_previous = partial(system.sigaction, number, None, byref(self._previous))
        self._read_present = partial(system.sigaction, number, None, byref(self._present))
        self._put_in = partial(system.sigaction, number, byref(self._action), None)
        self._put_back = partial(system.sigaction, number, byref(self._previous), None)

    def _calls(self, system: Posix, number: int, evidence: Call) -> list[Call]:
        step_aside = Call(system.sigaction, number, self._previous, 0)
        return [Branch(system.libc.pthread_getspecific, system.key), evidence, step_aside, Jump(system.send)]

    def look(self) -> int | None:
        """The handler that this one would go in front of; None for the default action."""
        self._read_previous()
        handler: int | None = self._previous.handler
        return handler

    def install(self) -> None:
        self.is_installed = True
        self._put_in()

    def remove(self) -> bool:
        """False if another handler has taken its place."""
        self.is_installed = False
        self._read_present()
        if self._present.handler == self._address:
            self._put_back()
            return True
        return bool(self._present.handler == self._previous.handler)


class _Witness(_OwnHandler):
    """Goes in front of another library's handler, only to tell the crash record. That one then runs as it would."""

    def _calls(self, system: Posix, number: int, evidence: Call) -> list[Call]:
        return [evidence, Jump(Cell.from_buffer(self._previous))]

    def install(self) -> None:
        ctypes.memmove(byref(self._action), byref(self._previous), ctypes.sizeof(SignalAction))
        self._action.handler = self._address
        super().install()


class PosixStation(Station):
    system: Posix

    def __init__(self, system: Posix, start_deadline: list[Call]) -> None:
        # A page below the handler's stack stays inaccessible.
        bottom = system.new_memory(system.page + common.HANDLER_STACK_BYTES) + system.page
        system.protect(bottom - system.page, system.page, _NO_ACCESS)
        super().__init__(system, range(bottom, bottom + common.HANDLER_STACK_BYTES))
        self.failure = system.compile(self._failing)
        self._handler = _Handler(self._handle)
        # Until the handler has finished, another fault on this thread finds it unarmed.
        disarm = Call(system.set_local, system.key, 0)
        calls = [disarm, *self._evidence, *start_deadline, *self._before_python, Jump(self._handler)]
        self._routine = Routine(calls)
        self._own_stack = SignalStack(start=bottom, size=common.HANDLER_STACK_BYTES)
        self._previous_stack, self._present_stack = SignalStack(), SignalStack()
        self._mask = (Cell * 16)()  # as it was when the thread was armed
        self._reserve = range(0)
        self._is_reserved = False
        self._context = 0

    def arm(self, thread_id: int, state: int, stack: range, undo: Steps) -> None:
        super().arm(thread_id, state, stack, undo)
        system, self._reserve = self.system, range(0)
        if not system.has_segfaults():
            return  # The runtime that has them may count on its own signal stack, and on guard pages of its own.
        if system.sigaltstack(byref(self._own_stack), byref(self._previous_stack)):
            raise OSError("the thread is in a signal handler")
        undo.append(self._give_stack_back)
        system.mask(_signal.SIG_BLOCK, None, self._mask)
        end = -(-stack.start // system.page) * system.page
        self.lowest_landing = end + _ROOM_TO_FAIL
        has_room = SMALLEST_WITH_A_RESERVE <= len(stack) <= _LARGEST_RESERVED_STACK
        has_reserve = has_room and system.page <= RESERVE and not _has_faulting_runtime()
        self._reserve = range(end, end + RESERVE * has_reserve)
        undo.append(self._give_reserve_back)
        self.mend()
        undo.append(partial(system.set_local, system.key.value, None))
        system.set_local(system.key.value, self._routine.start)

    def _give_stack_back(self) -> None:
        previous, present = self._previous_stack, self._present_stack
        previous.size = previous.size or common.HANDLER_STACK_BYTES  # macOS checks it even when disabling.
        self.system.sigaltstack(byref(previous), byref(present))
        if present.start != self._own_stack.start:  # The program has set up another meanwhile.
            present.size = present.size or common.HANDLER_STACK_BYTES
            self.system.sigaltstack(byref(present), None)

    def mend(self) -> None:
        system, reserve = self.system, self._reserve
        if reserve and not self._is_reserved:
            self._is_reserved = True
            if system.protect(reserve.start, len(reserve), _NO_ACCESS):
                # The first thread's stack is mapped only as far as it has been used. If the kernel writes to it, it
                # either grows or gives an error.
                system.mask(_signal.SIG_BLOCK, None, reserve.start)
                self._is_reserved = not system.protect(reserve.start, len(reserve), _NO_ACCESS)

    def _give_reserve_back(self) -> None:
        if _has_faulting_runtime():  # It has started meanwhile, and may have put its guard pages in the same place.
            self._is_reserved = False
        self._lend_reserve()

    def _lend_reserve(self) -> None:
        if self._is_reserved:
            self.system.protect(self._reserve.start, len(self._reserve), _READ_WRITE)
            self._is_reserved = False

    def _handle(self, number: int, details: int, context: int) -> None:
        """Keep this short. Its end may be traced, and for a long function Python 3.11 then calls `malloc`."""
        native_calls.clear_exception()  # One that the crashed code had set would fail the first call made here.
        try:
            self._try_to_go_on(number, details, context)
        finally:
            self._leave_handler()

    def _try_to_go_on(self, number: int, details: int, context: int) -> None:
        self._enter_handler()
        system, goes_on = self.system, False
        try:
            self._context = context
            goes_on = self._goes_on(self._fault(number, details, self._registers_in(context)))
        finally:
            self.lift_deadline()
            if goes_on:
                system.set_local(system.key.value, self._routine.start)
            else:
                system.send(number)  # It is blocked until this returns, and then finds the thread unarmed.

    def _goes_on(self, fault: Fault) -> bool:
        return (fault.can_go_on and self._has_stack_grown()) or self.on_fault(fault)

    def _fault(self, number: int, details: int, registers: Any) -> Fault:
        processor, end = self.system.processor, self._reserve.start
        is_expected = callable(_signal.getsignal(number))
        address = self._address_of_fault(number, details, registers)
        # A trap lets the thread go on by itself, if its handler returns.
        if address is None or (is_expected and number == _signal.SIGTRAP):
            return Fault(NAMES[number], registers, is_sent=True, is_expected=is_expected)
        is_access = number in _BAD_ACCESS
        is_near_end = registers[processor.sp] < end + 4 * RESERVE
        if not (is_access and is_near_end and end - _LARGEST_FRAME <= address < end + RESERVE):
            return Fault(NAMES[number], registers, is_wild_call=is_access and address == registers[processor.ip])
        can_go_on = self._is_reserved and address in self._reserve
        self._lend_reserve()
        return Fault(common.STACK_OVERFLOW, registers, can_go_on=can_go_on)

    def before_landing(self, fault: Fault) -> None:
        ctypes.memmove(self._mask_in(self._context), self._mask, self.system.mask_bytes)  # abort changes it.
        if fault.registers[self.system.processor.sp] > self._reserve.stop + 4 * RESERVE:
            self.mend()

    def _has_stack_grown(self) -> bool:
        """Whether the program has moved the end of this stack since the thread was armed."""
        return False

    def _registers_in(self, context: int) -> Any:
        raise NotImplementedError

    def _mask_in(self, context: int) -> int:
        raise NotImplementedError

    def _address_of_fault(self, number: int, details: int, registers: Any) -> int | None:
        """None if the signal was sent. `details` is the address of its `siginfo_t`."""
        raise NotImplementedError
