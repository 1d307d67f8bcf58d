"""Getting a thread out of a crash, by making the native call that crashed seem to have failed.

The handler walks outwards from the fault to a place where the interpreter has called a getter, a slot or a method. That
is the *landing*. It puts back the registers that the interpreter expects there, and has the thread go on in a function
that sets an exception and returns NULL or -1. Only native frames are discarded, so every Python frame unwinds as usual,
with its `finally` and `with` blocks. The discarded ones run no destructors, so they leak and their locks stay held.

When in doubt it refuses, and the program ends as it would have. That is so if a Python frame, an allocator or a
destructor would be discarded, if the C library has found memory overwritten, or if the stack cannot be walked.

The crashed code may hold the lock of `malloc`. So the innermost frames are examined first, with nothing but small
objects, which Python takes from pools of its own. A stack overflow is often inside `malloc` or the interpreter, merely
because their frames are the deepest. Those are let finish on a little more stack, and a trap is set where they return.
"""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from os import getpid
from typing import NamedTuple

from safeinspect.cpython import native_calls
from safeinspect.guard.crashes.systems.common import Fault, Station
from safeinspect.guard.crashes.systems.routines import WORD, Cell, word_at

_INNERMOST = 48  # A list of more frames would be too big for Python's pools.
_MOST_CANDIDATES = 48
_FRAMES_FOR_ONE_DEADLINE = 4096
_FRAMES_OF_A_FOREIGN_CALL = 8
_LARGEST_FRAME = 1024 * 1024
_ADDRESS_BITS = (1 << 47) - 1  # arm64 may keep a signature in the others.
_FUNCTION = attrgetter("function")


class _Frame(NamedTuple):
    ip: int
    sp: int
    function: int
    registers: list[int] | None = None  # only for a frame that might be landed in


class _Trap(NamedTuple):
    """A return address that has been replaced, in a word of the stack or else in the link register."""

    frame: _Frame
    word: Cell | None
    content: int
    crash: str


class Rescue:
    """Handles one station's faults. `make_error` takes the crash's name, and gives None if it is not to be survived."""

    def __init__(self, station: Station, make_error: Callable[[str], BaseException | None]) -> None:
        self.is_wanted = False
        self._station, self._system, self._processor = station, station.system, station.system.processor
        self._make_error = make_error
        self._trap: _Trap | None = None
        self._callees: native_calls.Callees | None = None
        self._frames: list[_Frame] = []
        self._functions: dict[int, int] = {}  # by an address inside each
        self._candidates = self._python_frame = self._visited = self._last_repeat = 0
        station.on_fault = self._handle
        native_calls.reserve_frames([Rescue, type(station), type(self._processor)])

    def _handle(self, fault: Fault) -> bool:
        if not self.is_wanted or self._station.pid != getpid():
            return False
        registers, processor = fault.registers, self._processor
        ip, sp = registers[processor.ip], registers[processor.sp]
        try:
            if self._survive(fault):
                return True
            registers[processor.ip], registers[processor.sp] = ip, sp
            return fault.can_go_on  # It may yet have stack enough, and otherwise it will be back.
        finally:
            self._frames, self._functions = [], {}

    def _survive(self, fault: Fault) -> bool:
        registers, stack = fault.registers, self._station.stack
        if self._trap is not None:
            fault = self._after_trap(fault, self._trap)
        elif fault.is_wild_call:
            self._processor.take_back_call(registers)
        if not stack.start - _LARGEST_FRAME <= registers[self._processor.sp] < stack.stop:
            return False  # It is on the stack of some coroutine or runtime.
        self._station.walk(registers, self._visit_innermost)
        if fault.can_go_on and self._let_finish(fault):
            return True
        if not self._frames or not self._is_own_doing(fault) or self._is_memory_in_doubt():
            return False
        self._system.check_heap()
        return self._land(fault)

    # Before it is known that `malloc` can be called

    def _visit_innermost(self, ip: int, sp: int) -> bool:
        frame = _Frame(ip, sp, self._station.function())
        self._frames.append(frame)
        # Beyond an overwritten frame the unwinder would crash.
        return len(self._frames) == _INNERMOST or frame.function in self._system.corruption_reports

    def _is_in_runtime(self, ip: int) -> bool:
        return any(map(range.__contains__, self._system.runtime, [ip] * len(self._system.runtime)))

    def _is_in_extension(self, ip: int) -> bool:
        return ip not in self._system.interpreter and not self._is_in_runtime(ip)

    def _has_any(self, functions: set[int]) -> bool:
        return not functions.isdisjoint(map(_FUNCTION, self._frames))

    def _is_own_doing(self, fault: Fault) -> bool:
        """A signal from elsewhere is meant to end the program. One that it handles is no crash, unless from abort."""
        return not fault.is_sent or self._has_any(self._system.abort if fault.is_expected else self._system.senders)

    def _is_memory_in_doubt(self) -> bool:
        system = self._system
        if self._has_any(system.allocators) or self._has_any(system.corruption_reports):
            return True
        callee = 0
        for frame in self._frames:
            # The C library aborts when it finds its heap corrupt, in a function that has no name to look for.
            is_librarys_abort = callee in system.abort and self._is_in_runtime(frame.ip)
            if frame.ip in system.allocator_code or (is_librarys_abort and not self._has_any(system.failed_assertions)):
                return True
            callee = frame.function
        return False

    def _let_finish(self, fault: Fault) -> bool:
        """Set a trap at the return to an extension's code, or failing that from the C library to the interpreter."""
        chosen = 0
        for index, frame in enumerate(self._frames):
            if self._is_in_extension(frame.ip):
                chosen = index
                break
            if index and not chosen and self._is_in_runtime(self._frames[index - 1].ip):
                chosen = 0 if self._is_in_runtime(frame.ip) else index
        return bool(chosen) and self._set_trap(fault, self._frames[chosen - 1], self._frames[chosen])

    def _set_trap(self, fault: Fault, callee: _Frame, frame: _Frame) -> bool:
        link, registers = self._processor.link, fault.registers
        # A function that has not saved its link register yet is the innermost, and has not called anything.
        if link is not None and callee is self._frames[0] and registers[link] & _ADDRESS_BITS == frame.ip:
            self._trap = _Trap(frame, None, registers[link], fault.name)
            registers[link] = self._station.trap_for(frame.ip)
        # On x86-64 it is the frame's highest word. On arm64 it is above the frame pointer, which is mostly the lowest.
        lowest = frame.sp - WORD if link is None else max(callee.sp, self._station.stack.start)
        for word in map(word_at, range(lowest, frame.sp, WORD)):
            if word.value & _ADDRESS_BITS == frame.ip:
                self._trap = _Trap(frame, word, word.value, fault.name)
                word.value = self._station.trap_for(frame.ip)
                break
        return self._trap is not None

    def _after_trap(self, fault: Fault, trap: _Trap) -> Fault:
        """The thread has either returned to the trap, or crashed again before it got there."""
        self._trap = None
        registers, processor = fault.registers, self._processor
        address = self._station.trap_for(trap.frame.ip)
        if registers[processor.sp] == trap.frame.sp:
            registers[processor.ip] = trap.frame.ip
        else:
            if processor.link is not None and registers[processor.link] == address:
                registers[processor.link] = trap.content
            if trap.word is not None and trap.word.value == address:
                trap.word.value = trap.content
        return Fault(trap.crash, registers)

    # After

    def _land(self, fault: Fault) -> bool:
        station, processor, registers = self._station, self._processor, fault.registers
        if self._system.interface.frame_chain:
            self._python_frame = native_calls.innermost_frame(station.frame_chain.value, station.stack)
            if not self._python_frame:
                return False
        # The call of a wild pointer has been taken back, so its caller has to be given something to have called.
        self._frames = [_Frame(0, 0, 0)] if fault.is_wild_call else []
        self._candidates = 0
        station.walk(registers, self._visit)
        self._callees = self._callees or native_calls.Callees()
        self._callees.update()
        landing = self._choose(self._callees)
        if landing is None:
            return False
        station.lift_deadline()  # The mechanism may have to be proved first, which has a time limit of its own.
        error = self._make_error(fault.name)
        if error is None:
            return False
        frame, result = landing
        station.prepare_failure(error, result)
        for index, value in zip(processor.preserved, frame.registers or ()):
            registers[index] = value
        registers[processor.ip], registers[processor.sp] = frame.ip, frame.sp
        processor.call(registers, station.failure)
        station.before_landing(fault)
        return True

    def _visit(self, ip: int, sp: int) -> bool:
        """Collects the frames as far as the caller of the innermost bytecode loop.

        There may be half a million. So where an extension's frames only repeat, just the last of them is kept.
        """
        frames, station = self._frames, self._station
        self._visited += 1
        if not self._visited % _FRAMES_FOR_ONE_DEADLINE:
            station.renew_deadline()
        is_past_loop = bool(frames) and frames[-1].function == self._system.interface.bytecode_loop
        if ip not in self._system.interpreter:
            function = self._functions.get(ip)
            if function is None:
                function = self._functions[ip] = station.function()
            else:
                if self._last_repeat == self._visited - 1:
                    frames.pop()
                self._last_repeat = self._visited
            frames.append(_Frame(ip, sp, function))
            return is_past_loop
        is_candidate = bool(frames) and sp >= station.lowest_landing and self._candidates < _MOST_CANDIDATES
        self._candidates += is_candidate
        frames.append(_Frame(ip, sp, station.function(), station.preserved_registers() if is_candidate else None))
        if self._python_frame:
            return sp > self._python_frame or self._candidates == _MOST_CANDIDATES
        return is_past_loop

    def _innermost_python_frame(self) -> int:
        """An address in the C frame of the innermost bytecode loop.

        The compiler may have split part of that loop off, under another name. So where the interpreter keeps no address
        on the C stack, any frame of its own that is as large as the loop's is taken for one.
        """
        if self._python_frame:
            return self._python_frame
        frames = self._frames
        if len(frames) < 2 or frames[-2].function != self._system.interface.bytecode_loop:
            return 0
        size = frames[-1].sp - frames[-2].sp
        pairs = zip(frames, frames[1:])
        return next(
            frame.sp for frame, caller in pairs if frame.ip in self._system.interpreter and caller.sp - frame.sp == size
        )

    def _choose(self, callees: native_calls.Callees) -> tuple[_Frame, int] | None:
        """The landing, and what the call there has to return.

        That is the innermost call that is sure to take a failure. If there is none, it is the innermost call through a
        pointer, which most likely went to a function that ended by jumping to another.
        """
        system, frames, limit = self._system, self._frames, self._innermost_python_frame()
        forbidden = system.interface.never_left | callees.never_failing | system.allocators
        unsure = None
        for index in range(1, len(frames)):
            callee, frame = frames[index - 1], frames[index]
            if callee.function in forbidden or frame.function in callees.never_failing or frame.sp > limit:
                break
            if frame.registers is None:
                continue
            named = self._processor.named_function(frame.ip, system.interpreter)
            if named in forbidden:
                break
            # NULL is the safer guess. Taken for a number it is a late exception, but -1 taken for a pointer crashes.
            landing = frame, 0 if callees.failing_with_minus_one.isdisjoint({named, callee.function}) else -1
            if named in callees.failing or (named is None and callee.function in callees.failing):
                return landing
            if self._is_in_extension(callee.ip) and (named is None or named in system.interpreter):
                callers = frames[index : index + _FRAMES_OF_A_FOREIGN_CALL]
                if self._station.had_gil() or callees.foreign_call not in map(_FUNCTION, callers):
                    return landing
            elif named is None and unsure is None and self._station.had_gil() and not self._is_in_runtime(callee.ip):
                unsure = landing
        return unsure
