"""The crash record on disk: one small file for each look in progress, and one for each look that crashed.

Both begin with the format line. A `.look` goes on with a line `thread<TAB>member<TAB>file` for each thread, an empty
line, and whatever a crash wrote. A later run turns it into a `.crash`, which has only `member<TAB>file` lines. The
file is that of the member's top-level module. A `.slow` has such a line too, with the program's file, for a member that
was slow. No two processes write to the same file, so there is no lock to wait for.
"""

from __future__ import annotations

import codecs
import os
import sys
from contextlib import suppress
from io import FileIO
from os import makedirs, rename, replace, scandir, unlink, urandom
from os.path import expanduser, isabs, join

if sys.platform != "win32":
    import fcntl

_FORMAT_LINE = b"safeinspect crash record 1\n"
_MOST_BYTES = 1024 * 1024
# Finding a codec imports it, which cannot be done while a paused thread holds the import lock.
_ESCAPES = codecs.lookup("unicode_escape")
# Windows reports exceptions before anything has had the chance to handle them. Those left out here are routine.
_SIGNS_OF_A_CRASH = (
    b"Fatal Python error",
    b"exception: access violation",
    b"exception: stack overflow",
    b"exception: int divide by zero",
    b"exception: page error",
    b"exception: code 0xc0",
)


def folder() -> str:
    """Where the record is kept."""
    chosen = os.environ.get("SAFEINSPECT_CACHE_DIR", "").strip()
    return join(expanduser(chosen or join(_user_cache(), "safeinspect")), "crashes")


def _user_cache() -> str:
    if sys.platform == "win32":
        return os.environ.get("LOCALAPPDATA") or "~\\AppData\\Local"
    if sys.platform == "darwin":
        return "~/Library/Caches"
    chosen = os.environ.get("XDG_CACHE_HOME", "")
    return chosen if isabs(chosen) else "~/.cache"


def open_marker(folder: str) -> FileIO:
    """Create the file for this process's looks. It counts as in use for as long as it is open."""
    path = f"{folder}{os.sep}{urandom(8).hex()}.look"
    try:
        marker = FileIO(path, "x")
    except FileNotFoundError:
        if folder.startswith("~"):  # There is no home folder; do not make one in the working directory.
            raise
        makedirs(folder, mode=0o700, exist_ok=True)
        marker = FileIO(path, "x")
    if sys.platform != "win32":
        with suppress(OSError):
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
    return marker


def write_marker(marker: FileIO, looks: dict[int, tuple[str, str]]) -> None:
    """Say what each thread is looking at. This also wipes out any fault that the process has survived."""
    if marker.tell():
        marker.seek(0)
        marker.truncate()
    lines = [b"%x\t%s" % (thread, _line(*look)) for thread, look in looks.items()]
    marker.write(b"".join([_FORMAT_LINE, *lines, b"\n"]))


def void_marker(marker: FileIO) -> None:
    """Say that no thread is looking at anything, by putting the empty line first."""
    marker.seek(len(_FORMAT_LINE))
    marker.write(b"\n")


def remove_marker(marker: FileIO) -> None:
    """Close the marker and delete it. Windows insists on that order, so it is emptied first there."""
    try:
        if sys.platform == "win32":
            marker.truncate(0)
            marker.close()
        unlink(marker.name)
    finally:
        marker.close()


def read(folder: str) -> set[tuple[str, str]]:
    """Every member that has crashed, with its module's file."""
    crashes: set[tuple[str, str]] = set()
    # Markers first: one that another process settles meanwhile is then found under its new name.
    for path in _paths(folder, ".look"):
        with suppress(OSError, ValueError):
            crashes.update(_settle(path))
    for path in _paths(folder, ".crash"):
        with suppress(OSError, ValueError):
            crashes.update([_parse(line) for line in _body(path).split(b"\n")[:-1]])
    return crashes


def read_slow(folder: str) -> dict[tuple[str, str], str]:
    """Every member that was slow, with its program's file; and the path of the file that says so."""
    found = {}
    for path in _paths(folder, ".slow"):
        with suppress(OSError, ValueError):
            found[_parse(_body(path).rstrip(b"\n"))] = path
    return found


def write_slow(folder: str, member: str, program: str) -> None:
    if not folder.startswith("~"):
        makedirs(folder, mode=0o700, exist_ok=True)
        with FileIO(f"{folder}{os.sep}{urandom(8).hex()}.slow", "x") as file:
            file.write(_FORMAT_LINE + _line(member, program))


def remove_slow(folder: str, member: str, program: str) -> None:
    while path := read_slow(folder).get((member, program)):
        unlink(path)


def remove_all(folder: str) -> None:
    """Delete the record, corrupt files included, except for looks still in progress."""
    for path in _paths(folder, (".look", ".crash", ".slow", ".verdict", ".new")):
        with suppress(OSError):
            if not (path.endswith(".look") and _is_in_use(path)):
                unlink(path)


def _paths(folder: str, suffix: str | tuple[str, ...]) -> list[str]:
    try:
        with scandir(folder) as entries:
            return [entry.path for entry in entries if entry.name.endswith(suffix) and entry.is_file()]
    except OSError:
        return []


def _body(path: str) -> bytes:
    with FileIO(path) as file:
        # A crash on Windows, or an editor there, ends lines its own way.
        content = file.read(_MOST_BYTES).replace(b"\r\n", b"\n")
    if not content.startswith(_FORMAT_LINE):
        raise ValueError("corrupt, not yet written, or of another format")
    return content[len(_FORMAT_LINE) :]


def _is_in_use(path: str) -> bool:
    """Whether the marker's process is running. Its pid would not tell: pids are reused, and containers share them."""
    if sys.platform == "win32":
        try:
            rename(path, path)
        except PermissionError:
            return True
    else:
        with FileIO(path) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except OSError as error:
                return isinstance(error, BlockingIOError)
    return False


def _settle(path: str) -> list[tuple[str, str]]:
    """Remove a dead process's marker, and keep the names in it if the process crashed."""
    if _is_in_use(path):
        return []
    culprits = _culprits(_body(path))
    with suppress(OSError):
        if culprits:
            stem = path[: -len(".look")]
            draft = f"{stem}.{urandom(4).hex()}.new"
            with FileIO(draft, "w") as file:
                file.write(b"".join([_FORMAT_LINE, *(_line(*culprit) for culprit in culprits)]))
            replace(draft, f"{stem}.crash")
        unlink(path)
    return culprits


def _culprits(marker_body: bytes) -> list[tuple[str, str]]:
    header, _, report = marker_body.partition(b"\n\n")
    if marker_body.startswith(b"\n") or not any(sign in report for sign in _SIGNS_OF_A_CRASH):
        return []
    looks = {int(thread, 16): _parse(rest) for thread, rest in (line.split(b"\t", 1) for line in header.split(b"\n"))}
    for thread, look in looks.items():
        if any(b"Current thread 0x%0*x " % (width, thread) in report for width in (8, 16)):
            return [look]
    # The fault was in some other thread, to which any of the looks may have handed work.
    return list(looks.values())


def _line(member: str, file: str) -> bytes:
    return b"%s\t%s\n" % (_ESCAPES.encode(member)[0], _ESCAPES.encode(file)[0])


def _parse(line: bytes) -> tuple[str, str]:
    member, file = line.split(b"\t")
    return _ESCAPES.decode(member)[0], _ESCAPES.decode(file)[0]
