"""The processors: how each makes a call, and the few instructions that run a list of calls with no interpreter.

A fault handler is the whole process's, and one that ctypes makes starts by waiting for the GIL. A crash on another
thread would then hang, if the thread with the GIL were waiting for that one. So a handler has to tell the threads apart
before any Python runs, and the C library has no function that does. The listings below are the least machine code that
can. They only step through a list of calls, so all that a handler does is still written in Python: see `routines.py`.

Each call is eight words: where to find the function, where to find each of five arguments, where to put the result, and
its kind. Kind 0 is a plain call. After kind 1, a result other than zero is the next call's address. Kind 2 ends the
list, by jumping to its function with the routine's own arguments, or if that is zero by returning its first argument.
The address of the list is the word `first`, which follows the code.
"""

from __future__ import annotations

import ctypes
from typing import Any, NamedTuple

from safeinspect.guard.crashes.systems.routines import WORD, word_at

SYSTEM_V_LISTING = """
    f30f1efa              endbr64
    53                    push rbx
    57                    push rdi
    56                    push rsi
    52                    push rdx
    50                    push rax
    488b1d61000000        mov rbx, [rip+first]
    488b03          next: mov rax, [rbx]
    4c8b18                mov r11, [rax]
    488b4308              mov rax, [rbx+8]
    488b38                mov rdi, [rax]
    48837b3802            cmp qword ptr [rbx+56], 2
    743c                  je last
    488b4310              mov rax, [rbx+16]
    488b30                mov rsi, [rax]
    488b4318              mov rax, [rbx+24]
    488b10                mov rdx, [rax]
    488b4320              mov rax, [rbx+32]
    488b08                mov rcx, [rax]
    488b4328              mov rax, [rbx+40]
    4c8b00                mov r8, [rax]
    31c0                  xor eax, eax
    41ffd3                call r11
    488b4b30              mov rcx, [rbx+48]
    488901                mov [rcx], rax
    4883c340              add rbx, 64
    48837bf801            cmp qword ptr [rbx-8], 1
    75b9                  jne next
    4885c0                test rax, rax
    480f45d8              cmovne rbx, rax
    ebb0                  jmp next
    4889f8          last: mov rax, rdi
    5a                    pop rdx
    5a                    pop rdx
    5e                    pop rsi
    5f                    pop rdi
    5b                    pop rbx
    4d85db                test r11, r11
    7403                  jz done
    41ffe3                jmp r11
    c3              done: ret
"""

# Here a kind above 2 is a plain call on another stack, whose top it gives. Each call gets the routine's own first
# argument as its sixth.
WINDOWS_LISTING = """
    53                    push rbx
    56                    push rsi
    51                    push rcx
    4889e6                mov rsi, rsp
    488b1d6a000000        mov rbx, [rip+first]
    4889f4          next: mov rsp, rsi
    488b03                mov rax, [rbx]
    4c8b18                mov r11, [rax]
    488b4308              mov rax, [rbx+8]
    488b08                mov rcx, [rax]
    48837b3802            cmp qword ptr [rbx+56], 2
    7444                  je last
    480f476338            cmova rsp, [rbx+56]
    ff36                  push qword ptr [rsi]
    488b4328              mov rax, [rbx+40]
    ff30                  push qword ptr [rax]
    4883ec20              sub rsp, 32
    488b4310              mov rax, [rbx+16]
    488b10                mov rdx, [rax]
    488b4318              mov rax, [rbx+24]
    4c8b00                mov r8, [rax]
    488b4320              mov rax, [rbx+32]
    4c8b08                mov r9, [rax]
    41ffd3                call r11
    488b4b30              mov rcx, [rbx+48]
    488901                mov [rcx], rax
    4883c340              add rbx, 64
    48837bf801            cmp qword ptr [rbx-8], 1
    75ae                  jne next
    4885c0                test rax, rax
    480f45d8              cmovne rbx, rax
    eba5                  jmp next
    4889c8          last: mov rax, rcx
    59                    pop rcx
    5e                    pop rsi
    5b                    pop rbx
    4d85db                test r11, r11
    7403                  jz done
    41ffe3                jmp r11
    c3              done: ret
"""

ARM64_LISTING = """
    fd7bbda9              stp x29, x30, [sp, #-48]!
    e00701a9              stp x0, x1, [sp, #16]
    e24f02a9              stp x2, x19, [sp, #32]
    93030058              ldr x19, first
    700240a9        next: ldp x16, x0, [x19]
    100240f9              ldr x16, [x16]
    000040f9              ldr x0, [x0]
    691e40f9              ldr x9, [x19, #56]
    3f0900f1              cmp x9, #2
    e0010054              b.eq last
    610a41a9              ldp x1, x2, [x19, #16]
    631242a9              ldp x3, x4, [x19, #32]
    210040f9              ldr x1, [x1]
    420040f9              ldr x2, [x2]
    630040f9              ldr x3, [x3]
    840040f9              ldr x4, [x4]
    00023fd6              blr x16
    692a43a9              ldp x9, x10, [x19, #48]
    200100f9              str x0, [x9]
    73020191              add x19, x19, #64
    0afeffb4              cbz x10, next
    e0fdffb4              cbz x0, next
    f30300aa              mov x19, x0
    edffff17              b next
    e90741a9        last: ldp x9, x1, [sp, #16]
    e24f42a9              ldp x2, x19, [sp, #32]
    fd7bc3a8              ldp x29, x30, [sp], #48
    700000b4              cbz x16, done
    e00309aa              mov x0, x9
    00021fd6              br x16
    c0035fd6        done: ret
"""

_BRANCH_TARGET = b"\xf3\x0f\x1e\xfa"  # endbr64
_JUMP_PREFIXES = (b"", _BRANCH_TARGET, _BRANCH_TARGET + b"\xf2")
_LANDING_PAD = 0xD503245F  # bti c


def machine_code(listing: str) -> bytes:
    return bytes.fromhex("".join(line.split()[0] for line in listing.strip().splitlines()))


class Layout(NamedTuple):
    """Where a system's signal context, taken as an array of words, keeps each register."""

    ip: int
    sp: int
    preserved: dict[int, int]  # those that a function must give back to its caller, with each one's DWARF number
    link: int | None = None  # the one that a call puts its return address in; None if that goes on the stack


class Processor:
    """`registers` is always a signal context, whose thread goes on with whatever is written there."""

    def __init__(self, layout: Layout) -> None:
        self.ip, self.sp, self.preserved, self.link = layout

    def call(self, registers: Any, function: int) -> None:
        """As if the instruction before the present one were a call of this function."""
        if self.link is None:
            registers[self.sp] -= WORD
            word_at(registers[self.sp]).value = registers[self.ip]
        else:
            registers[self.link] = registers[self.ip]
        registers[self.ip] = function

    def take_back_call(self, registers: Any) -> None:
        """Go back to the caller of a function that has done nothing yet."""
        if self.link is None:
            registers[self.ip] = word_at(registers[self.sp]).value
            registers[self.sp] += WORD
        else:
            registers[self.ip] = registers[self.link]

    def named_function(self, return_address: int, image: range) -> int | None:
        """The function that the call before this address names; None if it calls through a pointer."""
        raise NotImplementedError


class X86(Processor):
    def named_function(self, return_address: int, image: range) -> int | None:
        opcode = ctypes.string_at(return_address - 6, 2)
        target = return_address + ctypes.c_int32.from_address(return_address - 4).value
        if target not in image:
            return None
        if opcode == b"\xff\x15":  # call [import]
            return word_at(target).value
        if opcode[1] != 0xE8:
            return None
        prefix, jump, _ = ctypes.string_at(target, 7).partition(b"\xff\x25")
        if not jump or prefix not in _JUMP_PREFIXES:
            return target
        end = target + len(prefix) + 6  # The linker's stub: jmp [import]
        return word_at(end + ctypes.c_int32.from_address(end - 4).value).value


class Arm64(Processor):
    def named_function(self, return_address: int, image: range) -> int | None:
        instruction = ctypes.c_uint32.from_address(return_address - 4).value
        if instruction >> 26 != 0b100101:  # bl
            return None
        target = stub = return_address - 4 + 4 * _signed(instruction, 26)
        if ctypes.c_uint32.from_address(stub).value == _LANDING_PAD:
            stub += 4
        page, load = (ctypes.c_uint32 * 2).from_address(stub)
        # The linker's stub begins: adrp x16, import; ldr x16 or x17, [x16, offset]
        if page & 0x9F00001F != 0x90000010 or load & 0xFFC003FE != 0xF9400210:
            return target
        pages = _signed(page >> 5, 19) << 2 | page >> 29 & 3
        return word_at(((stub >> 12) + pages << 12) + WORD * (load >> 10 & 0xFFF)).value


def _signed(number: int, bits: int) -> int:
    """The value of a number's lowest bits."""
    return (number & (1 << bits - 1) - 1) - (number & 1 << bits - 1)
