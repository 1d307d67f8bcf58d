"""Catching a fault on 64-bit Windows, where it is a structured exception.

Our handler is the filter for unhandled exceptions, so it comes after every `__except` of the code that crashed. ctypes,
for one, turns an access violation in a function that it calls into an OSError, and still does. `abort` ends the process
with no exception, but first calls the handler of SIGABRT, and ours then runs into a breakpoint.

The filter is called on the stack that has just overflowed, so it moves to one of its own before it runs any Python.
"""

from __future__ import annotations

import ctypes
from ctypes import byref, c_int, c_uint32
from functools import partial
from io import FileIO
from typing import Any

from safeinspect.cpython import Missing, native_calls, versions
from safeinspect.guard.crashes.systems import common, processors
from safeinspect.guard.crashes.systems.common import Fault, Station, Steps, System, Visit, addresses, bind
from safeinspect.guard.crashes.systems.processors import X86, Layout
from safeinspect.guard.crashes.systems.routines import WORD, Branch, Call, Cell, Jump, Routine, address_of, word_at
from safeinspect.guard.stack import RESERVE
from safeinspect.libraries.native_code import CRASH_REPORTERS

_signal = __import__("_signal")
_msvcrt = __import__("msvcrt")
_ACCESS_VIOLATION, _BREAKPOINT, _OVERFLOW = 0xC0000005, 0x80000003, 0xC00000FD
# They get the names that the same crashes have on Linux.
_NAMES = {
    _ACCESS_VIOLATION: "SIGSEGV",
    0xC0000006: "SIGBUS",
    0xC000001D: "SIGILL",
    0xC0000096: "SIGILL",
    0xC0000094: "SIGFPE",
    0xC0000095: "SIGFPE",
    _BREAKPOINT: "SIGTRAP",
    _OVERFLOW: common.STACK_OVERFLOW,
}
# Words of a CONTEXT: rbx, rbp, rsi, rdi, r12 to r15, and both halves of xmm6 to xmm15. They have no DWARF numbers here.
_LAYOUT = Layout(ip=31, sp=19, preserved=dict.fromkeys((18, 20, 21, 22, *range(27, 31), *range(64, 84)), 0))
_Registers = Cell * 154
_CONTINUE_SEARCH, _CONTINUE_EXECUTION = 0, -1
_NEW_MEMORY, _READ_WRITE, _READ_RUN = 0x3000, 0x04, 0x20
_CHAINED = 0x20  # UNW_FLAG_CHAININFO, as it lies in the first byte of an UNWIND_INFO
_NO_WINDOW, _OWN_STANDARD_HANDLES = 0x08000000, 0x100
_Handler = ctypes.CFUNCTYPE(None, *[Cell] * 6)


class Windows(System):
    no_file = 0

    def __init__(self) -> None:
        if "AMD64" not in versions.BUILD:
            raise Missing("on Windows it has been written only for x86-64")
        super().__init__()
        self.processor, self.listing = X86(_LAYOUT), processors.WINDOWS_LISTING
        kernel, ntdll, ucrt = self.kernel, self.ntdll, self.ucrt = [
            ctypes.PyDLL(name) for name in ("kernel32", "ntdll", "ucrtbase")
        ]
        runtimes = ucrt, ctypes.PyDLL("msvcrt")  # MinGW's extensions use the second.
        self.copy, self.set_local = ntdll.memcpy, bind(kernel, "TlsSetValue", 2)
        self.key, self.abort_key = kernel.TlsAlloc(), kernel.TlsAlloc()
        if -1 in (self.key, self.abort_key):
            raise Missing("no thread-local storage is left")
        self._base_of = bind(ntdll, "RtlPcToFileHeader", 2)
        self._set_filter = bind(kernel, "SetUnhandledExceptionFilter", 1)
        self._written = c_uint32()

        def find(names: str) -> set[int]:
            return {address for runtime in runtimes for address in addresses(runtime, names)}

        self.interpreter = self.image_at(self.interface.take_gil)
        others = map(ctypes.PyDLL, ("kernelbase", "vcruntime140"))
        self.runtime = [self.image_at(library._handle) for library in (kernel, ntdll, *runtimes, *others)]
        self.allocators = find("malloc calloc realloc free")
        self.allocators.update(addresses(ntdll, "RtlAllocateHeap RtlReAllocateHeap RtlFreeHeap"))
        self.corruption_reports = set()  # Windows ends the process at once for these.
        self.abort = self.senders = find("abort")
        self.failed_assertions = find("_assert _wassert terminate _purecall")
        self.breakpoint = address_of(ntdll.DbgBreakPoint)
        self.to_breakpoint = Routine([Jump(self.breakpoint)])
        self.aborts = [_AbortHandler(self, runtime) for runtime in runtimes]
        self._make_filter()

    def _make_filter(self) -> None:
        self.previous_filter, self._filter_key = Cell(), Cell()
        ask = Branch(self.kernel.TlsGetValue, self._filter_key)
        self._filter = self.compile([ask, self.evidence(), Jump(self.previous_filter, otherwise=_CONTINUE_SEARCH)])

    def evidence(self) -> Call:
        return self.tell_marker(ctypes.create_string_buffer(common.EVIDENCE, len(common.EVIDENCE)))

    def image_at(self, address: int) -> range:
        base = self._base_of(address, byref(Cell()))
        if not base:
            return range(0)
        header = base + c_int.from_address(base + 0x3C).value
        return range(base, base + c_uint32.from_address(header + 0x50).value)  # SizeOfImage

    def new_memory(self, size: int) -> int:
        address: int = bind(self.kernel, "VirtualAlloc", 4)(None, size, _NEW_MEMORY, _READ_WRITE)
        if not address:
            raise OSError("there is no memory for a fault handler")
        return address

    def place_code(self, code: bytes) -> int:
        address = self.new_memory(len(code))
        ctypes.memmove(address, code, len(code))
        if not bind(self.kernel, "VirtualProtect", 4, c_int)(address, len(code), _READ_RUN, byref(c_uint32())):
            raise Missing("this process may not make memory executable")
        return address

    def tell_marker(self, text: ctypes.Array[ctypes.c_char]) -> Call:
        return Call(self.kernel.WriteFile, self.marker, text, len(text), self._written, 0)

    def take_faults(self, undo: Steps) -> None:
        self._filter_key.value = self.key
        self.previous_filter.value = previous = self._set_filter(self._filter)
        undo.append(self._give_filter_back)
        if not self._would_give_up(previous):
            self._filter_key.value = -1  # No thread is then found to be armed, so it only tells the crash record.
        for handler in self.aborts:
            undo.append(handler.remove)
            handler.install()

    def _would_give_up(self, handler: int) -> bool:
        """python.exe has the C runtime's own filter, which only looks for C++ exceptions."""
        base = handler and self._base_of(handler, byref(Cell()))
        known = bind(self.kernel, "GetModuleHandleW", 1)(None), self.interpreter.start
        if not handler or base in known or any(handler in image for image in self.runtime):
            return True
        path = ctypes.create_unicode_buffer(1024)
        bind(self.kernel, "GetModuleFileNameW", 3)(base, path, len(path))
        return bool(base) and path.value.rpartition("\\")[2].startswith(CRASH_REPORTERS)

    def _give_filter_back(self) -> None:
        present = self._set_filter(self.previous_filter.value)
        if present != self._filter:
            # Whoever has replaced it may pass faults on to it, so it must go on passing them to the one before.
            self._set_filter(present)
            self._make_filter()

    def report_to(self, file: FileIO, undo: Steps) -> None:
        undo.append(partial(setattr, self.marker, "value", self.no_file))
        self.marker.value = _msvcrt.get_osfhandle(file.fileno())

    def new_station(self) -> Station:
        return _WindowsStation(self)

    def check_heap(self) -> None:
        """A heap's lock lets its own thread in again, so it cannot be found out by waiting."""

    def run_process(self, command: list[str], seconds: float) -> bool:
        start, process = (c_uint32 * 26)(), (Cell * 3)()  # a STARTUPINFOW and a PROCESS_INFORMATION
        start[0], start[15] = ctypes.sizeof(start), _OWN_STANDARD_HANDLES  # They are all null.
        line = ctypes.create_unicode_buffer(" ".join(f'"{part}"' for part in command))
        create = bind(self.kernel, "CreateProcessW", 10, c_int)
        if not create(None, line, None, None, False, _NO_WINDOW, None, None, start, process):
            return True
        is_late = bind(self.kernel, "WaitForSingleObject", 2, c_uint32)(process[0], int(seconds * 1000))
        if is_late:
            bind(self.kernel, "TerminateProcess", 2)(process[0], 1)
        for handle in process[:2]:
            bind(self.kernel, "CloseHandle", 1)(handle)
        return not is_late


class _AbortHandler:
    """Our handler of SIGABRT in one C runtime, which takes it out again before each call of it."""

    def __init__(self, system: Windows, runtime: Any) -> None:
        self.image = system.image_at(runtime._handle)
        self._system, self._set = system, bind(runtime, "signal", 2)
        self._raise, self._abort = addresses(runtime, "raise abort")
        self._previous, self._next = Cell(), Cell()
        passing_on = [system.evidence(), Call(self._set, _signal.SIGABRT, self._previous), Jump(self._next)]
        self.pass_on = system.compile(passing_on)
        self._address = system.compile([Branch(system.kernel.TlsGetValue, system.abort_key), *passing_on])

    def install(self) -> None:
        previous = self._set(_signal.SIGABRT, self._address)
        if previous != self._address:  # Or someone who had replaced it has put it back.
            self._previous.value = previous
        handler = self._previous.value
        self._next.value = self._raise if handler else self._abort
        if handler and handler not in self._system.interpreter:
            self._set(_signal.SIGABRT, handler)

    def renew(self) -> None:
        self._set(_signal.SIGABRT, self._address)

    def remove(self) -> None:
        present = self._set(_signal.SIGABRT, self._previous.value)
        if present != self._address:
            self._set(_signal.SIGABRT, present)


class _WindowsStation(Station):
    system: Windows

    def __init__(self, system: Windows) -> None:
        bottom = system.new_memory(common.HANDLER_STACK_BYTES)
        top = bottom + common.HANDLER_STACK_BYTES
        super().__init__(system, range(bottom, top))
        kernel, ntdll = system.kernel, system.ntdll
        self._lookup, self._unwind = bind(ntdll, "RtlLookupFunctionEntry", 3), bind(ntdll, "RtlVirtualUnwind", 8)
        self._set_timer, self._set_signal = bind(kernel, "SetThreadpoolTimer", 4), bind(system.ucrt, "signal", 2)
        self._query_thread = bind(ntdll, "NtQueryInformationThread", 5, c_int)
        self._lay_guard_page = bind(system.ucrt, "_resetstkoflw", 0, c_int)
        self._is_wine = hasattr(ntdll, "wine_get_version")
        self._frame, self._base, self._unused, self._entry = _Registers(), Cell(), Cell(), 0
        self._thread_block, self._has_overflowed = 0, False

        self._deadline = ctypes.c_int64(-common.DEADLINE_SECONDS * 10_000_000)
        end_process = system.compile([Call(kernel.TerminateProcess, -1, _ACCESS_VIOLATION), Jump(0)])
        self._timer = bind(kernel, "CreateThreadpoolTimer", 3)(end_process, None, None)
        if not self._timer:
            raise OSError("there is no timer for a fault handler")

        # The guard page can be laid only from the thread's own stack, once that has been unwound.
        self._nothing = address_of(kernel.GetCurrentThreadId)
        self._mending = Cell(self._nothing)
        self.failure = system.compile([Call(self._mending), *self._failing])
        # Windows finds no handler if it cannot walk the stack, so the trap puts the real return address back first.
        self._return_address = Cell()
        load = b"\x48\xb8" + bytes(Cell(ctypes.addressof(self._return_address)))  # mov rax, address
        code = load + b"\xff\x30\xcc"  # push [rax]; int3
        self._trap = range(start := system.place_code(code), start + len(code) + 1)

        self._stack_ends, ends, saved_ends = Cell(), (Cell * 2)(top, bottom), (Cell * 2)()
        self._handler = _Handler(self._handle)
        self._next, self._answer = Cell(), Cell()
        # Should the Python code fail to start, the exception goes unhandled.
        give_up = [Call(system.copy, ctypes.addressof(cell), (Cell * 1)(), WORD) for cell in (self._next, self._answer)]
        on_own_stack = [
            Call(system.set_local, system.key, 0),
            Call(system.set_local, system.abort_key, 0),
            *give_up,
            *self._evidence,
            Call(self._set_timer, self._timer, self._deadline, 0, 0),
            *self._before_python,
            Call(self._handler),
        ]
        for call in on_own_stack:
            call.kind = top
        self._routine = Routine(
            [
                Call(system.copy, saved_ends, self._stack_ends, ctypes.sizeof(ends)),
                Call(system.copy, self._stack_ends, ends, ctypes.sizeof(ends)),
                *on_own_stack,
                Call(system.copy, self._stack_ends, saved_ends, ctypes.sizeof(ends)),
                Jump(self._next, otherwise=self._answer),
            ]
        )

    def arm(self, thread_id: int, state: int, stack: range, undo: Steps) -> None:
        super().arm(thread_id, state, stack, undo)
        facts = (Cell * 6)()
        if self._query_thread(-2, 0, facts, ctypes.sizeof(facts), None):
            raise OSError("the thread's environment block was not found")
        self._thread_block = facts[1]
        self._stack_ends.value = self._thread_block + WORD  # StackBase and StackLimit
        self.lowest_landing = stack.start - RESERVE // 2
        guarantee = c_uint32(RESERVE)  # It cannot be lowered again.
        self.system.kernel.SetThreadStackGuarantee(byref(guarantee))
        if self._is_wine and guarantee.value < RESERVE:
            self._lay_guard_page()  # Wine applies the guarantee only then.
        # The C runtime calls faulthandler's handlers before any filter, and they end the process.
        for number in (_signal.SIGSEGV, _signal.SIGILL, _signal.SIGFPE):
            if not callable(_signal.getsignal(number)) and (handler := self._set_signal(number, None)):
                if handler in self.system.interpreter:
                    undo.append(partial(self._give_signal_back, number, handler))
                else:
                    self._set_signal(number, handler)
        undo.append(self.mend)
        undo.append(partial(self.system.set_local, self.system.key, None))
        undo.append(partial(self.system.set_local, self.system.abort_key, None))
        self._listen()

    def _listen(self) -> None:
        self.system.set_local(self.system.key, self._routine.start)
        self.system.set_local(self.system.abort_key, self.system.to_breakpoint.start)

    def _give_signal_back(self, number: int, handler: int) -> None:
        if present := self._set_signal(number, handler):
            self._set_signal(number, present)

    def _handle(self, _1: int, _2: int, _3: int, _4: int, _5: int, pointers: int) -> None:
        native_calls.clear_exception()  # One that the crashed code had set would fail the first call made here.
        self._enter_handler()
        self._next.value = self.system.previous_filter.value
        try:
            record, registers = word_at(pointers).value, _Registers.from_address(word_at(pointers + WORD).value)
            code = c_uint32.from_address(record).value
            if code not in _NAMES:
                self._listen()  # The C runtime's filter calls abort for a C++ exception that nothing has caught.
            elif self._goes_on(code, record, registers):
                self._next.value, self._answer.value = 0, _CONTINUE_EXECUTION
        finally:
            self.lift_deadline()
            self._leave_handler()

    def _goes_on(self, code: int, record: int, registers: Any) -> bool:
        ip, sp = registers[_LAYOUT.ip], registers[_LAYOUT.sp]
        abort = None
        for handler in self.system.aborts:
            if 0 <= ip - self.system.breakpoint <= 1 and word_at(sp).value in handler.image:
                abort = handler
        if ip in self._trap:
            registers[_LAYOUT.sp] += WORD
        self._has_overflowed |= code == _OVERFLOW
        if abort is None:
            is_wild_call = code == _ACCESS_VIOLATION and word_at(record + 5 * WORD).value == ip
            fault = Fault(_NAMES[code], registers, is_wild_call, can_go_on=code == _OVERFLOW)
        else:
            fault = Fault("SIGABRT", registers, is_sent=callable(_signal.getsignal(_signal.SIGABRT)), is_expected=True)
        if self.on_fault(fault):
            self._listen()
            if abort is not None:
                abort.renew()
            return True
        if abort is not None:
            registers[_LAYOUT.ip] = abort.pass_on
        return abort is not None

    def trap_for(self, return_address: int) -> int:
        self._return_address.value = return_address
        return self._trap.start

    def before_landing(self, fault: Fault) -> None:
        self._mending.value = address_of(self._lay_guard_page) if self._has_overflowed else self._nothing
        if self._is_wine:  # It keeps a list of handlers in the frames themselves, as 32-bit Windows did.
            first = word_at(self._thread_block)
            while 0 < first.value < fault.registers[_LAYOUT.sp]:
                first.value = word_at(first.value).value

    def mend(self) -> None:
        self._has_overflowed = self._has_overflowed and not self._lay_guard_page()

    def renew_deadline(self) -> None:
        self._set_timer(self._timer, byref(self._deadline), None, None)

    def lift_deadline(self) -> None:
        self._set_timer(self._timer, None, None, None)

    def walk(self, registers: Any, visit: Visit) -> None:
        frame, unused = self._frame, byref(self._unused)
        ctypes.memmove(frame, registers, ctypes.sizeof(frame))
        is_innermost = True
        while ip := frame[_LAYOUT.ip]:
            self._entry = self._lookup(ip, byref(self._base), None)
            # Only a function that calls no other may have no unwind data.
            if not (self._entry or is_innermost) or visit(ip, frame[_LAYOUT.sp]):
                return
            if self._entry:
                self._unwind(0, self._base.value, ip, self._entry, frame, unused, unused, None)
            else:
                self.system.processor.take_back_call(frame)
            is_innermost = False

    def function(self) -> int:
        """The compiler may have split it, and then each part's RUNTIME_FUNCTION leads to the first one's."""
        entry, base = self._entry, self._base.value
        while entry:
            start, _, data = (c_uint32 * 3).from_address(entry)
            flags, _, codes = ctypes.string_at(base + data, 3)
            if not flags & _CHAINED:
                return base + int(start)
            entry = base + data + 4 + (codes + 1) // 2 * 4
        ip: int = self._frame[_LAYOUT.ip]
        return ip

    def preserved_registers(self) -> list[int]:
        return [self._frame[index] for index in _LAYOUT.preserved]
