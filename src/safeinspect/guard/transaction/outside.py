"""Which native calls have an effect outside the program's memory. Each function raises Refused for such a call."""

from __future__ import annotations

import contextlib
import io
import stat
import sys
from os import fspath
from os import stat as status_of
from typing import Any

from safeinspect import static
from safeinspect.base.causes import Reason
from safeinspect.guard.transaction import InDoubt, Refused
from safeinspect.guard.transaction.natives import Native
from safeinspect.libraries import effects as known

_WRAPPERS: tuple[tuple[type, str], ...] = (
    (io.TextIOWrapper, "buffer"),
    (io.BufferedReader, "raw"),
    (io.BufferedWriter, "raw"),
    (io.BufferedRandom, "raw"),
)


def is_standard_stream(value: object) -> bool:
    return value is not None and id(value) in map(id, (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__))


def check_function(call: Native) -> None:
    name = call.name
    if call.module in ("posix", "nt"):
        if name in known.OS_EFFECTS:
            raise Refused(known.OS_EFFECTS[name])
        if name not in known.HARMLESS_OS and not name.startswith(("_", "get", "W")):
            raise Refused(Reason.OS_CALL, name)
    elif call.module in ("io", "_io") and name in ("open", "open_code", "FileIO"):
        _check_opening(dict(zip(("file", "mode"), call.arguments), **call.keywords))
    else:
        reason, prefixes = known.FUNCTIONS.get(call.module, (None, ()))
        reason = reason if name.startswith(prefixes) else known.CLASSES.get(f"{call.module}.{name}")
        if reason:
            raise Refused(reason)


def _check_opening(arguments: dict[str, Any]) -> None:
    """Reading a regular file through a descriptor of the look's own is harmless."""
    path, mode = arguments["file"], arguments.get("mode", "r")
    if type(mode) is not str or not set(mode) <= set("rbt") or type(path) is int:
        raise Refused(Reason.FILE)
    home = static.find_in_class(type(path), "__fspath__")[0]
    if home is not None and not static.module_of(home).startswith(("pathlib", "posix", "nt")):
        raise InDoubt  # Asking for the path would run the program's code unwatched.
    with contextlib.suppress(OSError):
        kind = status_of(fspath(path)).st_mode
        if not stat.S_ISREG(kind) and not stat.S_ISDIR(kind):
            raise Refused(Reason.PIPE if stat.S_ISFIFO(kind) else Reason.DEVICE)


def check_use(value: Any) -> None:
    """For reading, writing or closing a value that the look did not make."""
    for wrapper, inner in _WRAPPERS:
        if static.is_a(value, wrapper):
            with contextlib.suppress(AttributeError, ValueError):  # It is detached.
                value = vars(wrapper)[inner].__get__(value)
    check_class(type(value))


def check_class(cls: type) -> None:
    for name in map(static.dotted_name_of, static.mro_of(cls)):
        if name in known.CLASSES:
            raise Refused(known.CLASSES[name])
