"""Telling a crash in a copy from the faults that are none.

One kind has touched a fence of ours. Another is made on purpose: Java finds a null reference by reading through it,
WebAssembly traps with an illegal instruction, and some collectors hear of writes by protecting pages. Their handlers
count on threads that a copy does not have, so such a look is left to the program.
"""

from __future__ import annotations

import ctypes
import faulthandler
import os
import signal
from collections.abc import Collection
from functools import partial

from safeinspect.base.causes import Crash, Reason, Refusal
from safeinspect.base.signals import SignalAction
from safeinspect.cpython.memory import WORD
from safeinspect.libraries.native_code import CRASH_REPORTERS
from safeinspect.snapshot.inside.containment import Stop
from safeinspect.snapshot.libc import libc, on_fault
from safeinspect.snapshot.linux import proc, syscalls
from safeinspect.snapshot.linux.memory import Fences, path_at

_FAULTS = [int(each) for each in (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE)]
_CODE_OFFSET, _ADDRESS_OFFSET = 8, 8 + WORD  # in siginfo_t
_INSTRUCTION_OFFSET = WORD * (21 if syscalls.MACHINE == "x86_64" else 55)  # in the signal's context
_SEGV_ACCERR = 2  # The page is there, but protected.


def handlers() -> list[tuple[int, int]]:
    """Each fault with the address of a handler of it. This takes faulthandler away, since one may lie behind it."""
    in_front = [(number, _handler_of(number)) for number in _FAULTS]
    faulthandler.disable()
    return [*in_front, *((number, _handler_of(number)) for number in _FAULTS)]


def _handler_of(number: int) -> int:
    action = SignalAction()
    libc.sigaction(number, None, ctypes.byref(action))
    return action.handler or 0


def handled_by_the_program(earlier: list[tuple[int, int]], maps: bytes) -> set[int]:
    """The faults whose `earlier` handler may have done more than report a crash. By now faulthandler has them all."""
    usual = (0, int(signal.SIG_IGN), _handler_of(signal.SIGSEGV))
    paths = {address: path_at(address, maps) for _, address in earlier if address not in usual}
    own = {address for address, path in paths.items() if path and not _only_reports(path)}
    return {number for number, address in earlier if address in own} if syscalls.SUPPORTED else set()


def _only_reports(library: bytes) -> bool:
    return os.fsdecode(os.path.basename(library)).startswith(CRASH_REPORTERS)


def report_to(stop: Stop, fences: Fences, handled: Collection[int]) -> None:
    """Any other fault stays with faulthandler, which needs no room on the stack to say where it was."""

    def on_signal(number: int, information: int, context: int) -> None:
        address = ctypes.c_size_t.from_address(information + _ADDRESS_OFFSET).value
        if fences.lift_at(address):
            return
        reason = fences.reason_at(address)
        if not reason and number in handled and _is_on_purpose(number, address, information, context):
            reason = Reason.HANDLED_FAULT
        stop(Refusal(reason) if reason else Crash(signal.Signals(number).name))

    for number in {*handled, *[int(signal.SIGSEGV)] * bool(fences)}:
        on_fault(number, partial(on_signal, number))


def _is_on_purpose(number: int, address: int, information: int, context: int) -> bool:
    """Whether it has touched a protected page, or comes from code that was generated while the program ran."""
    instruction = ctypes.c_size_t.from_address(context + _INSTRUCTION_OFFSET).value
    if number == signal.SIGSEGV and address == instruction:
        return False  # It has jumped to where there is no code.
    if number == signal.SIGSEGV and ctypes.c_int.from_address(information + _CODE_OFFSET).value == _SEGV_ACCERR:
        return True
    library = path_at(instruction, proc.read("self/maps"))
    return not library or library.startswith(b"/memfd:")
