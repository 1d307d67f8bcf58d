"""Fences round the memory that a copy must not use as it finds it. Touching one ends the copy with the reason."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from safeinspect.base.causes import Reason
from safeinspect.base.standard import mmap
from safeinspect.libraries import forking
from safeinspect.snapshot.fork import Step
from safeinspect.snapshot.libc import libc

NO_ACCESS = 0

_MAP_FIXED, _MREMAP_MAYMOVE = 0x10, 1
_NOT_FORKED = re.compile(rb"\nVmFlags:.* (?:dc|wf) .*")
_SHARED = re.compile(rb"s (?<= [-r]([-w])[-x]s )(\w+) \S+ \d+ *(.*)")  # a plain start is searched for much faster
_DRIVER = re.compile(rb"/lib(?:%b)[-.]" % b"|".join(forking.GPU_DRIVERS))

libc.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long)
libc.mremap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)
libc.mmap.restype = libc.mremap.restype = ctypes.c_ssize_t


class Mapping(NamedTuple):
    region: range
    is_writable: bool
    offset: int
    path: bytes


def shared_mappings(maps: bytes) -> list[Mapping]:
    return [
        Mapping(_region(_line_at(maps, found.start())), found[1] == b"w", int(found[2], 16), found[3])
        for found in _SHARED.finditer(maps)
    ]


def path_at(address: int, maps: bytes) -> bytes:
    """The file that is mapped there; empty if there is none. There can be thousands of lines, in order of address."""
    low, high = 0, len(maps)
    while low < high:
        middle = (low + high) // 2
        line = _line_at(maps, middle)
        if address in (region := _region(line)):
            return line[line.find(b"/") :] if b"/" in line else b""
        low, high = (low, middle) if address < region.start else (middle + 1, high)
    return b""


def map_private(size: int, address: int = 0) -> int:
    """Fresh memory, in place of whatever is at the address if one is given. Negative on failure."""
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANON | (_MAP_FIXED if address else 0)
    return int(libc.mmap(address, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, 0))


def map_again(shared: range) -> int:
    """A second view of the same memory. Negative on failure."""
    return int(libc.mremap(shared.start, 0, len(shared), _MREMAP_MAYMOVE))


class Fences:
    def __init__(self) -> None:
        self._fenced: list[tuple[range, Reason]] = []
        self._liftable: list[tuple[range, Callable[[], bool]]] = []

    def round_unforked_memory(self, smaps: bytes) -> Iterator[Step]:
        """Steps for the child, from the program's own map. They come first, before an allocation can fill a hole."""
        for flags in _NOT_FORKED.finditer(smaps):
            # The kernel may wipe a droppable mapping at any time, so its owner, such as getrandom, expects zeros.
            if b" dp " not in flags[0]:
                region = _region(_line_at(smaps, smaps.rfind(b"\nSize:", 0, flags.start())))
                self._fenced.append((region, Reason.UNFORKED_MEMORY))
                # With no MAP_FIXED the address is only a wish, which a hole is granted and a wiped mapping is not.
                yield partial(libc.mmap, region.start, len(region), NO_ACCESS, mmap.MAP_PRIVATE | mmap.MAP_ANON, -1, 0)
                yield partial(libc.mprotect, region.start, len(region), NO_ACCESS)

    def round_shared_memory(self, mappings: Iterable[Mapping]) -> bool:
        """False if some of it is still writable."""
        fenced = [self._make_read_only(each.region, Reason.SHARED_MEMORY) for each in mappings if each.is_writable]
        return all(fenced)

    def until_touched(self, region: range, protection: int, lift: Callable[[], bool]) -> None:
        """A fault there calls `lift`, and the instruction is tried again if that gives True."""
        self._liftable.append((region, lift))
        libc.mprotect(region.start, len(region), protection)

    def round_gpu_drivers(self, maps: bytes) -> None:
        """Every library reaches a GPU through its driver, which in a copy would fail with an error of its own."""
        for line in (_line_at(maps, found.start()) for found in _DRIVER.finditer(maps)):
            if b" r-xp " in line:
                self._make_read_only(_region(line), Reason.GPU)

    def __bool__(self) -> bool:
        return bool(self._fenced or self._liftable)

    def lift_at(self, address: int) -> bool:
        """Whether there was a fence there that has now been taken away."""
        return any(address in region and lift() for region, lift in self._liftable)

    def reason_at(self, address: int) -> Reason | None:
        return next((reason for region, reason in self._fenced if address in region), None)

    def _make_read_only(self, region: range, reason: Reason) -> bool:
        self._fenced.append((region, reason))
        return not libc.mprotect(region.start, len(region), mmap.PROT_READ)


def _line_at(text: bytes, position: int) -> bytes:
    return text[text.rfind(b"\n", 0, position) + 1 : text.find(b"\n", position)]


def _region(line: bytes) -> range:
    return range(*(int(bound, 16) for bound in line.partition(b" ")[0].split(b"-")))
