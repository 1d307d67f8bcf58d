"""Letting SQLite read its files in a copy, with no lock taken and nothing written.

Its locks are answered as granted, and it gets a private index of the write-ahead log. So nothing keeps writers out,
and one rule takes the locks' place: what was read counts only if the database has not been written since the fork.
That also keeps the files in step with the caches and transactions that the copy has inherited.

SQLite is known by its system calls and not by its symbols, which a static build hides.
"""

from __future__ import annotations

import ctypes
import errno
import fcntl
import os
import posix
import signal
from collections.abc import Callable, Iterable
from functools import partial

from safeinspect.base.causes import Crash, Reason, Refusal
from safeinspect.base.standard import mmap
from safeinspect.libraries import forking
from safeinspect.snapshot.inside import connections
from safeinspect.snapshot.inside.containment import Exits
from safeinspect.snapshot.inside.descriptors import Descriptors
from safeinspect.snapshot.libc import libc, on_fault
from safeinspect.snapshot.linux import memory, proc, syscalls, traps
from safeinspect.snapshot.linux.memory import Fences, Mapping
from safeinspect.snapshot.linux.traps import Trap, as_int

_REFUSAL = Refusal(Reason.DATABASE)
_LOG, _INDEX = b"-wal", b"-shm"
_DELETED = b" (deleted)"  # writes to such a file cannot be noticed by its path
# From SQLite's file formats. Each lock is a byte.
_PENDING_LOCK, _RESERVED_LOCK = 0x40000000, 0x40000001  # in the database
_WRITER_LOCK, _FIRST_READER_LOCK, _LAST_INDEX_LOCK = 120, 123, 128  # in the index
_READ_VERSION, _WAL_VERSION = 19, b"\2"
_INDEX_HEADER = 48  # bytes. A commit writes it twice over

_NOT_SQLITES_FLAGS = os.O_TRUNC | os.O_EXCL | os.O_APPEND | os.O_WRONLY
_MFD_CLOEXEC, _CLOCK_REALTIME_COARSE = 1, 5
_SECOND = 10**9


class _Lock(ctypes.Structure):
    """`struct flock`."""

    _fields_ = (
        ("type", ctypes.c_short),
        ("whence", ctypes.c_short),
        ("start", ctypes.c_int64),
        ("length", ctypes.c_int64),
        ("pid", ctypes.c_int),
    )


def file_clock() -> int:
    """The time in nanoseconds. No later write has an earlier time stamp."""
    now = (ctypes.c_long * 2)()
    libc.clock_gettime(_CLOCK_REALTIME_COARSE, now)
    return int(now[0] * _SECOND + now[1])


class _Database:
    def __init__(self, path: bytes) -> None:
        self.path = path
        self.shared_index: int | None = None  # the descriptor, if the program has it open
        self.is_mapped = False
        self.is_building_index = False
        self.is_used = False
        self._first_seen: tuple[list[int], bytes] | None = None

    def has_changed(self, since: int) -> bool:
        """A commit ends with the index's header, some time after its last write to a file."""
        header = b"" if self.shared_index is None else posix.pread(self.shared_index, 2 * _INDEX_HEADER, 0)
        stamps = [_last_write(self.path), _last_write(self.path + _LOG)]
        self._first_seen = self._first_seen or (stamps, header)
        is_torn = header[:_INDEX_HEADER] != header[_INDEX_HEADER:]
        return is_torn or max(stamps) >= since or (stamps, header) != self._first_seen


class Databases:
    """Made in the copy. `forked_at` is the `file_clock` from just before the fork.

    In a transaction that it has inherited, SQLite reads without asking for a lock. Trapping each read makes a scan
    several times slower, so an open database is simply taken to have been read. Its reads are trapped only with
    `trap_reads`, or if it has a writer already, as a notebook's history has after each cell.
    """

    def __init__(self, descriptors: Descriptors, forked_at: int, exits: Exits, *, trap_reads: bool) -> None:
        self._forked_at = forked_at
        self._exits = exits
        self._by_path: dict[bytes, _Database] = {}
        self._files: dict[int, tuple[_Database, bytes]] = {}  # with the suffix of the file's name
        # A database sorts before its other files. SQLite never follows a link, and that tells its files from most.
        inherited = descriptors.unfollowed if syscalls.SUPPORTED else {}
        for path, number in sorted((os.fsencode(path), number) for number, path in inherited.items()):
            if database := self._by_path.get(path[:-4]) if path.endswith((_LOG, _INDEX)) else None:
                self._files[number] = database, path[-4:]
                if path.endswith(_INDEX):
                    database.shared_index = number
            elif not path.endswith(_DELETED) and _magic_of(number) in (forking.SQLITE_MAGIC, b""):
                self._files[number] = self._by_path.setdefault(path, _Database(path)), b""
        self.any_open = bool(self._files)
        self._assumed_read = {
            each for each in self._by_path.values() if not (trap_reads or each.has_changed(forked_at))
        }
        files = ((number, each) for number, (each, suffix) in self._files.items() if suffix != _INDEX)
        self.trapped = [number for number, each in files if each not in self._assumed_read]
        handlers: dict[str, Callable[..., int | None]] = {
            "open": partial(self._open, traps.AT_FDCWD),
            "openat": self._open,
            "pread64": self._read,
            "fcntl": self._lock,
            "mmap": self._map,
            "fchown": self._set_permissions,
            "fchmod": self._set_permissions,
            "clock_nanosleep": self._sleep,
        }
        self._handlers = {syscalls.ALL[name]: handler for name, handler in handlers.items() if name in syscalls.ALL}

    def fence(self, mappings: Iterable[Mapping], fences: Fences) -> list[Mapping]:
        """Hear of the first read of a database through memory. Gives the mappings that belong to none."""
        others = []
        for mapping in mappings:
            database = self._by_path.get(mapping.path.removesuffix(_INDEX))
            if database is None or (mapping.is_writable and mapping.path == database.path):
                others.append(mapping)
            else:
                database.is_mapped = True
                fences.until_touched(mapping.region, memory.NO_ACCESS, partial(self._use, database))
        return others

    def have_changed(self) -> bool:
        """Whether one that the copy has read has been written since the fork."""
        read = (each for each in self._by_path.values() if each.is_used or each in self._assumed_read)
        return any(each.has_changed(self._forked_at) for each in read)

    def emulate(self, trap: Trap) -> bool:
        """Answer the call in the kernel's place. False if it is none that SQLite makes in order to read."""
        handler = self._handlers.get(trap.number)
        result = handler(*trap.arguments) if handler else None
        if result is not None:
            trap.answer(result)
        return result is not None

    def _use(self, database: _Database) -> bool:
        """False if it was in use already."""
        if database.is_used:
            return False
        database.is_used = True
        if database.has_changed(self._forked_at):
            self._exits.retry(_REFUSAL)
        on_fault(signal.SIGBUS, self._on_bus_error)
        # SQLite may have dropped some since the fork.
        for mapping in memory.shared_mappings(proc.read("self/maps")) if database.is_mapped else ():
            if mapping.path == database.path:
                libc.mprotect(mapping.region.start, len(mapping.region), mmap.PROT_READ)
            elif mapping.path == database.path + _INDEX and database.shared_index is not None:
                self._load_index(database.shared_index, mapping.offset, len(mapping.region), mapping.region.start)
        return True

    def _on_bus_error(self, information: int, context: int) -> None:
        """A writer may have cut a mapped database short."""
        if self.have_changed():
            self._exits.retry(_REFUSAL)
        self._exits.stop(Crash("SIGBUS"))

    def _load_index(self, number: int, offset: int, size: int, address: int = 0) -> int:
        address = memory.map_private(size, address)
        if address < 0 or traps.call("pread64", number, address, size, offset) < 0:
            self._exits.stop(_REFUSAL)
        return address

    def _open(self, folder: int, name: int, flags: int, *_: int) -> int | None:
        if flags & _NOT_SQLITES_FLAGS or not flags & os.O_NOFOLLOW:
            return None
        path = ctypes.string_at(name)
        owner = self._by_path.get(path[:-4]) if path.endswith((_LOG, _INDEX)) else None
        database, suffix = owner, path[-4:] if owner else b""
        number = -errno.ENOENT
        if suffix != _INDEX:
            number = traps.call("openat", folder, name, flags & ~(os.O_RDWR | os.O_CREAT))
        if database is None:
            if not path.startswith(b"/") or _magic_of(number) != forking.SQLITE_MAGIC:
                return None if flags & (os.O_RDWR | os.O_CREAT) else number
            database = self._by_path.setdefault(path, _Database(path))
        elif number == -errno.ENOENT and flags & os.O_CREAT:
            # From an empty index SQLite builds its own, as the first to open a database does.
            number = traps.call("memfd_create", name + len(path) - len(suffix), _MFD_CLOEXEC)
            database.is_building_index |= suffix == _INDEX
        if number < 0:
            return None
        self._use(database)
        self._files[number] = database, suffix
        return number

    def _read(self, number: int, buffer: int, size: int, offset: int, *_: int) -> int | None:
        if as_int(number) not in self._files:
            return None
        self._use(self._files[as_int(number)][0])
        return traps.call("pread64", number, buffer, size, offset)

    def _lock(self, number: int, command: int, address: int, *_: int) -> int | None:
        number, command = as_int(number), as_int(command)
        if number not in self._files or command not in (fcntl.F_GETLK, fcntl.F_SETLK):
            return None
        (database, suffix), lock = self._files[number], _Lock.from_address(address)
        is_sqlites = _WRITER_LOCK <= lock.start <= _LAST_INDEX_LOCK if suffix else lock.start >= _PENDING_LOCK
        if not is_sqlites and lock.type != fcntl.F_UNLCK:
            return None
        self._use(database)
        if command == fcntl.F_GETLK:
            return traps.call("fcntl", number, command, address)
        return self._lock_index(database, lock) if suffix else self._lock_database(number, lock)

    def _lock_database(self, number: int, lock: _Lock) -> int:
        if lock.type == fcntl.F_WRLCK:
            if lock.start == _RESERVED_LOCK or _read(number, 1, _READ_VERSION) != _WAL_VERSION:
                self._exits.stop(_REFUSAL)
            return -errno.EAGAIN  # a connection that closes asks whether it is the last, which would fold the log in
        if lock.type == fcntl.F_RDLCK:
            holder = _Lock.from_buffer_copy(lock)
            if traps.call("fcntl", number, fcntl.F_GETLK, ctypes.addressof(holder)) or holder.type != fcntl.F_UNLCK:
                self._exits.retry(_REFUSAL)  # a commit is half written
        return 0

    def _lock_index(self, database: _Database, lock: _Lock) -> int:
        if lock.type == fcntl.F_WRLCK and lock.start < _FIRST_READER_LOCK and not database.is_building_index:
            self._exits.stop(_REFUSAL)
        if lock.type == fcntl.F_UNLCK and lock.start == _WRITER_LOCK:
            database.is_building_index = False
        return 0

    def _map(self, wish: int, size: int, protection: int, flags: int, number: int, offset: int) -> int | None:
        database, suffix = self._files.get(as_int(number), (None, b""))
        if database is None or suffix != _INDEX:
            return None
        self._use(database)
        return self._load_index(number, offset, size)

    def _set_permissions(self, number: int, *_: int) -> int | None:
        """SQLite gives a log and an index those of their database whenever it opens them."""
        return 0 if self._files.get(as_int(number), (None, b""))[1] else None

    def _sleep(self, clock: int, flags: int, duration: int, left: int, *_: int) -> int:
        """SQLite sleeps while another connection has a lock. If that one is the program's, it never lets go here."""
        if connections.any_used() or any(each.is_used for each in self._by_path.values()):
            self._exits.retry(_REFUSAL)
        return traps.call("clock_nanosleep", clock, flags, duration, left)


def _read(number: int, size: int, offset: int) -> bytes | None:
    buffer = ctypes.create_string_buffer(size)
    count = traps.call("pread64", number, ctypes.addressof(buffer), size, offset)
    return None if count < 0 else buffer.raw[:count]


def _magic_of(number: int) -> bytes | None:
    return _read(number, len(forking.SQLITE_MAGIC), 0)


def _last_write(path: bytes) -> int:
    """The latest time at which it may have been."""
    try:
        stamp = posix.stat(path).st_ctime_ns
    except OSError:
        return 0
    return stamp if stamp % _SECOND else stamp + 2 * _SECOND  # some file systems count in seconds, and FAT in twos
