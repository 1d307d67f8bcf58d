"""Linux on x86-64 and arm64: the layout of a signal context, libgcc's unwinder, and a kernel timer as the deadline."""

from __future__ import annotations

import ctypes
import os
from ctypes import c_int
from typing import Any

from safeinspect.cpython import Missing
from safeinspect.guard.crashes.systems import common, processors
from safeinspect.guard.crashes.systems.common import Station, Steps, Visit, bind
from safeinspect.guard.crashes.systems.posix import Posix, PosixStation
from safeinspect.guard.crashes.systems.processors import X86, Arm64, Layout
from safeinspect.guard.crashes.systems.routines import Call, Cell

# rbx, rbp and r12 to r15; x19 to x29, and the lower halves of v8 to v15.
_X86 = Layout(ip=16, sp=15, preserved={11: 3, 10: 6, 4: 12, 5: 13, 6: 14, 7: 15})
_ARM64 = Layout(32, 31, {**{x: x for x in range(19, 30)}, **{37 + 2 * v: 64 + v for v in range(8, 16)}}, link=30)
_Registers = Cell * 72
_Step = ctypes.CFUNCTYPE(c_int, Cell, Cell)
_GO_ON, _STOP = 0, 4
_CLOCK_MONOTONIC, _SIGKILL, _RLIMIT_STACK, _PT_LOAD = 1, 9, 3, 1


class Linux(Posix):
    is_tested = True
    anonymous_memory = 0x22
    mask_bytes = 8

    def __init__(self) -> None:
        machine = os.uname().machine
        # The offsets in `ucontext_t` of the registers and the mask, and the numbers of the system calls for timers.
        if machine == "x86_64":
            self.processor, self.listing = X86(_X86), processors.SYSTEM_V_LISTING
            self.registers_offset, self.mask_offset, self.timer_calls = 40, 296, (222, 223, 226)
        elif machine == "aarch64":
            self.processor, self.listing = Arm64(_ARM64), processors.ARM64_LISTING
            self.registers_offset, self.mask_offset, self.timer_calls = 184, 40, (107, 110, 111)
        else:
            raise Missing(f"it has not been written for {machine}")
        try:
            self.unwinder = ctypes.PyDLL("libgcc_s.so.1")
        except OSError:
            raise Missing("libgcc_s.so.1 is not installed") from None
        super().__init__()

    def image_at(self, address: int) -> range:
        """An ELF file's header is mapped at its base, and lists its segments."""
        base = self.library_at(address)[1]
        if not base:
            raise Missing("the interpreter and the C library were not found in memory")
        table = base + Cell.from_address(base + 32).value
        size, count = (ctypes.c_uint16 * 2).from_address(base + 54)
        segments = [(Cell * 6).from_address(table + size * index) for index in range(count)]
        loaded = [(start, start + length) for kind, _, start, _, _, length in segments if kind & 0xFFFFFFFF == _PT_LOAD]
        return range(base, base + max(loaded)[1] - min(loaded)[0])

    def new_station(self) -> Station:
        return _LinuxStation(self)


class _LinuxStation(PosixStation):
    system: Linux

    def __init__(self, system: Linux) -> None:
        # The C library's own functions for timers used to allocate.
        self._system_call = bind(system.libc, "syscall", 5)
        create, self._set_timer, self._delete_timer = system.timer_calls
        self._timer, self._deadline = Cell(-1), (Cell * 4)(0, 0, common.DEADLINE_SECONDS)
        event = (c_int * 16)(0, 0, _SIGKILL)
        start_deadline = [
            Call(self._system_call, create, _CLOCK_MONOTONIC, event, ctypes.addressof(self._timer)),
            Call(self._system_call, self._set_timer, self._timer, 0, self._deadline, 0),
        ]
        super().__init__(system, start_deadline)
        self._create_timer = (create, _CLOCK_MONOTONIC, event, ctypes.addressof(self._timer), None)
        self._backtrace = bind(system.unwinder, "_Unwind_Backtrace", 2, c_int)
        self._get_ip = bind(system.unwinder, "_Unwind_GetIPInfo", 2)
        self._get_sp = bind(system.unwinder, "_Unwind_GetCFA", 1)
        self._get_function = bind(system.unwinder, "_Unwind_GetRegionStart", 1)
        self._get_register = bind(system.unwinder, "_Unwind_GetGR", 2)
        self._stepper = _Step(self._step)
        self._was_interrupted = c_int()
        self._flag = ctypes.addressof(self._was_interrupted)
        self._get_limit, self._limit, self._limit_when_armed = system.libc.getrlimit, (Cell * 2)(), 0
        self._cursor, self._start, self._has_started = 0, (0, 0), False
        self._backtrace(_Step(lambda cursor, _: _STOP), None)  # The first walk sets the unwinder up.

    def arm(self, thread_id: int, state: int, stack: range, undo: Steps) -> None:
        self._get_limit(_RLIMIT_STACK, self._limit)
        self._limit_when_armed = self._limit[0]
        super().arm(thread_id, state, stack, undo)

    def _has_stack_grown(self) -> bool:
        self._get_limit(_RLIMIT_STACK, self._limit)
        return bool(self._limit[0] > self._limit_when_armed)

    def renew_deadline(self) -> None:
        if self._timer.value == Cell(-1).value:
            self._system_call(*self._create_timer)
        self._system_call(self._set_timer, self._timer.value, 0, self._deadline, None)

    def lift_deadline(self) -> None:
        self._system_call(self._delete_timer, self._timer.value, None, None, None)
        self._timer.value = -1

    def _registers_in(self, context: int) -> Any:
        return _Registers.from_address(context + self.system.registers_offset)

    def _mask_in(self, context: int) -> int:
        return context + self.system.mask_offset

    def _address_of_fault(self, number: int, details: int, registers: Any) -> int | None:
        is_sent = c_int.from_address(details + 8).value <= 0  # si_code
        return None if is_sent else Cell.from_address(details + 16).value

    def walk(self, registers: Any, visit: Visit) -> None:
        """libgcc can only start here. It gets to the fault through the signal's frame, which holds `registers`."""
        processor = self.system.processor
        self._visit, self._start, self._has_started = visit, (registers[processor.ip], registers[processor.sp]), False
        self._backtrace(self._stepper, None)

    def _step(self, cursor: int, _: int) -> int:
        self._cursor = cursor
        ip = self._get_ip(cursor, self._flag)
        if self._has_started:
            return _STOP if not ip or self._visit(ip, self._get_sp(cursor)) else _GO_ON
        self._has_started = bool(self._was_interrupted.value and ip == self._start[0])
        return _STOP if self._has_started and self._visit(*self._start) else _GO_ON

    def function(self) -> int:
        entry: int = self._get_function(self._cursor)
        return entry

    def preserved_registers(self) -> list[int]:
        return [self._get_register(self._cursor, number) for number in self.system.processor.preserved.values()]
