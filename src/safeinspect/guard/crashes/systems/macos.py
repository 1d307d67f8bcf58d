"""macOS on arm64 and x86-64. This follows Apple's published headers and source, and has never run on a Mac.

The layouts are those of xnu's `_ucontext.h`, `_mcontext.h` and `_structs.h`. The stack is walked with libunwind, which
is part of libSystem and can start from a signal's registers. Unlike Linux, macOS
- does not say whether a signal was sent, and gives every SIGSEGV the same code;
- has no timer but the program's own, so a thread keeps the deadline. Starting one needs no `malloc` there;
- blocks all signals on every thread in `abort`, and ends a failed check of its own libraries with SIGTRAP;
- describes most frames only as they are after their prologue, which is just where a stack overflows.
"""

from __future__ import annotations

import ctypes
import os
from ctypes import byref, c_int, c_uint32
from typing import Any

from safeinspect.cpython import Missing
from safeinspect.guard.crashes.systems import common, processors
from safeinspect.guard.crashes.systems.common import Fault, Station, Visit, addresses, bind
from safeinspect.guard.crashes.systems.posix import Posix, PosixStation
from safeinspect.guard.crashes.systems.processors import X86, Arm64, Layout, Processor
from safeinspect.guard.crashes.systems.routines import WORD, Call, Cell, Jump, word_at

_signal = __import__("_signal")
# These count from the thread's state, which follows two words about the exception. The vector registers follow it.
# rbx, rbp and r12 to r15; x19 to x29, and the lower halves of v8 to v15.
X86_LAYOUT = Layout(ip=16, sp=7, preserved={1: 3, 6: 6, 12: 12, 13: 13, 14: 14, 15: 15})
ARM64_LAYOUT = Layout(32, 31, {**{x: x for x in range(19, 30)}, **{34 + 2 * v: 64 + v for v in range(8, 16)}}, link=30)
_RBP = 6
_FIRST_VECTOR, _FIRST_VECTOR_NUMBER = 34, 64
_Registers = Cell * 98
_MASK_OFFSET, _MACHINE_CONTEXT_OFFSET, _ADDRESS_OFFSET = 4, 48, 24  # in a ucontext_t, twice, and in a siginfo_t
_IP, _SP = -1, -2  # as libunwind numbers them
_LONGEST_PROLOGUE = 128
_SIGNATURE_IS_ENFORCED = 0x1000  # CS_ENFORCEMENT


class MacOS(Posix):
    anonymous_memory = 0x1002
    mask_bytes = 4

    def __init__(self) -> None:
        machine = os.uname().machine
        if machine == "x86_64":
            self.processor, self.listing = X86(X86_LAYOUT), processors.SYSTEM_V_LISTING
        elif machine == "arm64":
            self.processor, self.listing = Arm64(ARM64_LAYOUT), processors.ARM64_LISTING
        else:
            raise Missing(f"it has not been written for {machine}")
        super().__init__()
        self.allocator_code = self.image_at(*addresses(self.libc, "malloc"))
        self.kernel_code = self.image_at(*addresses(self.libc, "kill"))

    def image_at(self, address: int) -> range:
        base, size = self.library_at(address)[1], Cell()
        start = base and bind(self.libc, "getsegmentdata", 3)(base, b"__TEXT", byref(size))
        if not start:
            raise Missing("the interpreter and the C library were not found in memory")
        return range(start, start + size.value)

    def place_code(self, code: bytes) -> int:
        address = super().place_code(code)
        bind(self.libc, "sys_icache_invalidate", 2)(address, len(code))
        return address

    def may_run_code(self) -> bool:
        flags = c_uint32()
        has_failed = bind(self.libc, "csops", 4, c_int)(os.getpid(), 0, byref(flags), ctypes.sizeof(flags))
        return not has_failed and not flags.value & _SIGNATURE_IS_ENFORCED

    def new_station(self) -> Station:
        return _MacStation(self)


class Unwinder:
    """libunwind, started from a thread's state as macOS lays it out. libunwind's own context begins in the same way."""

    def __init__(self, library: Any, processor: Processor) -> None:
        self._processor = processor
        self._start, self._step = bind(library, "unw_init_local", 2, c_int), bind(library, "unw_step", 1, c_int)
        self._get, self._describe = bind(library, "unw_get_reg", 3, c_int), bind(library, "unw_get_proc_info", 2, c_int)
        self._get_vector = bind(library, "unw_get_fpreg", 3, c_int)
        self._context, self._cursor, self._function, self._value = (Cell * 256)(), (Cell * 256)(), (Cell * 16)(), Cell()

    def walk(self, registers: Any, visit: Visit) -> None:
        context, processor = self._context, self._processor
        ctypes.memmove(context, registers, WORD * (processor.ip + 1))
        for vector in range(0 if processor.link is None else 32):
            context[_FIRST_VECTOR + vector] = registers[_FIRST_VECTOR + 2 * vector]
        if self._start(self._cursor, context) or visit(self._register(_IP), self._register(_SP)):
            return
        if self._has_left_prologue():
            has_caller = not self._start(self._cursor, context)
        else:
            has_caller = self._step(self._cursor) > 0
        while has_caller and not visit(self._register(_IP), self._register(_SP)):
            has_caller = self._step(self._cursor) > 0

    def _has_left_prologue(self) -> bool:
        """Go back to the caller by hand if the innermost function is still saving registers, and has changed none."""
        context, processor, entry = self._context, self._processor, self.function()
        length = context[processor.ip] - entry
        if not entry or not 0 <= length <= _LONGEST_PROLOGUE:
            return False
        if processor.link is not None:
            for instruction in (c_uint32 * (length // 4)).from_address(entry):
                is_reserving = instruction & 0xFF8003FF == 0xD10003FF  # sub sp, sp, size
                is_saving = instruction & 0x3A4003E0 == 0x280003E0  # stp first, second, [sp, offset]
                if not (is_reserving or is_saving):
                    return False
                if is_reserving:
                    context[processor.sp] += (instruction >> 10 & 0xFFF) << 12 * (instruction >> 22 & 1)
                elif instruction >> 23 & 3 == 3:  # It has moved the stack pointer too, and the offset is negative.
                    context[processor.sp] += (128 - (instruction >> 15 & 127)) * WORD
            processor.take_back_call(context)
            return True
        code = ctypes.string_at(entry, length)
        is_framed = code.startswith(b"\x55\x48\x89\xe5")  # push rbp; mov rbp, rsp
        if not is_framed or code[4:].strip(b"\x41\x50\x53\x54\x55\x56\x57"):  # Anything but more pushes.
            if length:
                return False
        else:
            context[processor.sp] = context[_RBP] + WORD
            context[_RBP] = word_at(context[_RBP]).value
        processor.take_back_call(context)
        return True

    def function(self) -> int:
        return 0 if self._describe(self._cursor, self._function) else int(self._function[0])

    def preserved_registers(self) -> list[int]:
        return list(map(self._register, self._processor.preserved.values()))

    def _register(self, number: int) -> int:
        (self._get_vector if number >= _FIRST_VECTOR_NUMBER else self._get)(self._cursor, number, byref(self._value))
        return self._value.value


class _MacStation(PosixStation):
    system: MacOS

    def __init__(self, system: MacOS) -> None:
        libc = system.libc
        self._unwinder = Unwinder(libc, system.processor)
        # `sleep` is a point at which a thread can be cancelled.
        keep_deadline = system.compile(
            [Call(libc.sleep, common.DEADLINE_SECONDS), Call(libc["raise"], _signal.SIGKILL), Jump(0)]
        )
        self._keeper, self._create = Cell(), bind(libc, "pthread_create", 4, c_int)
        self._keeping = (ctypes.addressof(self._keeper), 0, keep_deadline, 0)
        self._cancel, self._join = bind(libc, "pthread_cancel", 1, c_int), bind(libc, "pthread_join", 2, c_int)
        self._mask_every_thread = bind(libc, "sigprocmask", 3, c_int)
        super().__init__(system, [Call(self._create, *self._keeping)])

    def renew_deadline(self) -> None:
        self.lift_deadline()
        self._create(*self._keeping)

    def lift_deadline(self) -> None:
        if self._keeper.value:
            self._cancel(self._keeper.value)
            self._join(self._keeper.value, None)
            self._keeper.value = 0

    def _registers_in(self, context: int) -> Any:
        return _Registers.from_address(word_at(context + _MACHINE_CONTEXT_OFFSET).value + 2 * WORD)

    def _mask_in(self, context: int) -> int:
        return context + _MASK_OFFSET

    def _address_of_fault(self, number: int, details: int, registers: Any) -> int | None:
        # A signal that was sent is nearly always delivered in a system call, and those do not fault.
        if number == _signal.SIGABRT or registers[self.system.processor.ip] in self.system.kernel_code:
            return None
        return Cell.from_address(details + _ADDRESS_OFFSET).value

    def before_landing(self, fault: Fault) -> None:
        if fault.name == "SIGABRT":
            # What the other threads had blocked is lost, so they get this one's mask, as they did when they started.
            self._mask_every_thread(_signal.SIG_SETMASK, self._mask, None)
        super().before_landing(fault)

    def walk(self, registers: Any, visit: Visit) -> None:
        self._unwinder.walk(registers, visit)

    def function(self) -> int:
        return self._unwinder.function()

    def preserved_registers(self) -> list[int]:
        return self._unwinder.preserved_registers()
