"""Telling whether a copy has got all of the program's memory, without `smaps`, which walks every page table.

A mapping that was left out makes the copy smaller. One that was wiped has no page in the copy, and some in the program.
Whatever cannot be told counts as missing, and only `smaps` then says where.
"""

from __future__ import annotations

import ctypes
import errno
import os
import posix
import re
from collections import deque
from contextlib import ExitStack
from functools import partial

from safeinspect.base.standard import mmap
from safeinspect.snapshot.fork import Step
from safeinspect.snapshot.libc import libc
from safeinspect.snapshot.linux import proc

_ANONYMOUS = re.compile(rb"\n(\w+)-(\w+) r..p 00000000 00:00 0 ")
_ENTRY = 8  # bytes of `pagemap` for each page. The last one says whether it is present or swapped
_NEITHER = bytes(range(0x40))
_MOST_PAGES = 1 << 20  # that are searched in one mapping
_MADV_KEEPONFORK = 19

libc.madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


class Completeness:
    def __init__(self, program_pid: int) -> None:
        self._program_pid = program_pid
        self._sizes = [ctypes.create_string_buffer(32) for _ in range(2)]
        # They come just before the fork and just after it, since any allocation would change the size.
        self.last_steps, self.first_steps = map(_reading_size, self._sizes)

    @property
    def has_grown(self) -> bool:
        """Now and then the few objects that are made between the two readings take a new arena. Nothing can be told."""
        before, after = self._pages()
        return 0 < before < after

    def _pages(self) -> list[int]:
        return [int(size.value.partition(b" ")[0] or 0) for size in self._sizes]

    def holds(self, maps: bytes) -> bool:
        """Asked in the copy, before any of the program's code has touched a page."""
        before, after = self._pages()
        try:
            return bool(before and maps) and before == after and not self._any_wiped(maps)
        except OSError:
            return False

    def _any_wiped(self, maps: bytes) -> bool:
        with ExitStack() as stack:
            own, programs = (_open_page_map(stack, pid) for pid in ("self", self._program_pid))
            for start, end in _ANONYMOUS.findall(b"\n" + maps):
                pages = range(int(start, 16) // mmap.PAGESIZE, int(end, 16) // mmap.PAGESIZE)
                if _has_any(own, pages[:1]) or _has_any(own, pages[-1:]):
                    continue
                if len(pages) > _MOST_PAGES:
                    return True
                if not _has_any(own, pages) and _has_any(programs, pages) and not _is_droppable(pages):
                    return True
        return False


def _reading_size(buffer: ctypes.Array[ctypes.c_char]) -> list[Step]:
    opened: list[int] = []
    return [
        partial(opened.extend, map(libc.open, [f"{proc.ROOT}/self/statm".encode()], [os.O_RDONLY | os.O_CLOEXEC])),
        partial(deque, map(libc.read, opened, [buffer], [len(buffer) - 1]), 0),
        partial(deque, map(libc.close, opened), 0),
    ]


def _open_page_map(stack: ExitStack, pid: int | str) -> int:
    descriptor = posix.open(f"{proc.ROOT}/{pid}/pagemap", os.O_RDONLY)
    stack.callback(posix.close, descriptor)
    return descriptor


def _has_any(page_map: int, pages: range) -> bool:
    entries = posix.pread(page_map, len(pages) * _ENTRY, pages.start * _ENTRY)
    if len(entries) < len(pages) * _ENTRY:
        raise OSError("the page map is cut short")
    return bool(entries[_ENTRY - 1 :: _ENTRY].translate(None, _NEITHER))


def _is_droppable(pages: range) -> bool:
    """The kernel may wipe such a mapping at any time, and will not promise otherwise. Its owner expects zeros."""
    refused = libc.madvise(pages.start * mmap.PAGESIZE, len(pages) * mmap.PAGESIZE, _MADV_KEEPONFORK)
    return bool(refused) and ctypes.get_errno() == errno.EINVAL
