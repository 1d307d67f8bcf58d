"""The settings in force. In rising priority: defaults, pyproject.toml, SAFEINSPECT_* variables, install()."""

from __future__ import annotations

import os
import sys
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from safeinspect.config import pyproject
from safeinspect.config.setting_values import NAMES, parse, shown

if TYPE_CHECKING:
    from collections.abc import Mapping

_PLATFORM: str = sys.platform  # The first pause may be in a test that has patched it.
_PREFIX = "SAFEINSPECT_"
_OTHER_VARIABLES = ("SAFEINSPECT_CACHE_DIR",)


class Settings(NamedTuple):
    """Every setting, where each came from, and one line for each thing that had to be ignored."""

    mode: str
    mode_reason: str
    timeout: float = 0.5
    request_timeout: float = 2.0
    memory_mb: int = 512
    max_process_mb: int = 16384
    live: tuple[str, ...] = ()
    lazy: tuple[str, ...] = ()
    never: tuple[str, ...] = ()
    log: str = ""
    sources: Mapping[str, str] = MappingProxyType(dict.fromkeys(NAMES, "default"))
    problems: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    tcp_nodelay: bool = True


class _Surroundings:
    """What the file and the variables say. Read once, so that a later chdir cannot change it."""

    def __init__(self) -> None:
        self.values: dict[str, object] = {}
        self.sources: dict[str, str] = {}
        self.problems: list[str] = []
        self._read_file()
        self._read_variables()

    def _read_file(self) -> None:
        path = ""
        try:
            path = pyproject.find()
            table = pyproject.read_table(path) if path else {}
        except Exception as error:
            cause = str(error) if type(error) is ValueError else f"cannot be read ({type(error).__name__}: {error})"
            self._complain(f"{path or 'pyproject.toml'} {cause}")
            return
        for key, value in table.items():
            name = _setting_name(key)
            if name not in NAMES:
                self._complain(f"{path}: {_unknown(key)}")
            elif name in self.values:
                self._complain(f"{path}: {key} sets {name} a second time")
            else:
                self._accept(name, value, source=path, label=f"{path}: {key}", folder=os.path.dirname(path))

    def _read_variables(self) -> None:
        known = {_PREFIX + name.upper(): name for name in NAMES}
        for variable, value in sorted(os.environ.copy().items()):
            if not variable.startswith(_PREFIX) or variable in _OTHER_VARIABLES or not value.strip():
                continue
            if variable in known:
                self._accept(known[variable], _unquoted(value), source=variable, label=variable)
            else:
                self._complain(f"unknown variable {variable} (allowed: {', '.join([*known, *_OTHER_VARIABLES])})")

    def _accept(self, name: str, value: object, *, source: str, label: str, folder: str = "") -> None:
        try:
            self.values[name] = parse(name, value, folder)
            self.sources[name] = source
        except ValueError as error:
            self._complain(f"{label} {error}")

    def _complain(self, problem: str) -> None:
        self.problems.append(" ".join(f"{problem}; it is ignored".splitlines()))


_arguments: dict[str, object] = {}
_surroundings: _Surroundings | None = None
_current: Settings | None = None


def current() -> Settings:
    """The settings in force: the same object until configure() is called."""
    global _current, _surroundings
    settings = _current
    if settings is None:
        arguments = _arguments
        surroundings = _surroundings = _surroundings or _Surroundings()
        settings = _combine(surroundings, arguments)
        if arguments is _arguments:  # Otherwise another thread has called configure() meanwhile.
            _current = settings
    return settings


def configure(arguments: dict[str, object]) -> None:
    """Add install()'s arguments to those of earlier calls. If one is bad, raise ValueError and change nothing."""
    global _arguments, _current
    accepted = {}
    for key, value in arguments.items():
        name = _setting_name(key)
        if name not in NAMES:
            raise ValueError(_unknown(key))
        try:
            accepted[name] = parse(name, value)
        except ValueError as error:
            raise ValueError(f"{key} {error}") from None
    _arguments = {**_arguments, **accepted}
    _current = None


def _combine(surroundings: _Surroundings, arguments: dict[str, object]) -> Settings:
    values: dict[str, Any] = {**surroundings.values, **arguments}
    sources = {**dict.fromkeys(NAMES, "default"), **surroundings.sources, **dict.fromkeys(arguments, "install()")}
    problems = list(surroundings.problems)
    if "mode" not in values:
        values["mode"], reason = _default_mode()
    elif values["mode"] == "snapshot" and not hasattr(os, "fork"):
        values["mode"], reason = "guard", f"{sources['mode']} asks for mode 'snapshot', but this system has no fork"
        problems.append(f"{reason}; using 'guard'")
    else:
        reason = f"set by {sources['mode']}"
    return Settings(**values, mode_reason=reason, sources=MappingProxyType(sources), problems=tuple(problems))


def _default_mode() -> tuple[str, str]:
    platform = _PLATFORM
    if platform == "linux":
        return "snapshot", "the default on Linux"
    if platform == "win32":
        return "guard", "the default on Windows, which has no fork"
    if platform == "darwin":
        return "guard", "the default on macOS, where fork is fragile"
    return "guard", f"the default on {platform}"


def _setting_name(key: str) -> str:
    return key.lower().replace("-", "_")


def _unknown(key: str) -> str:
    return f"unknown setting {shown(key)} (allowed: {', '.join(NAMES)})"


def _unquoted(value: str) -> str:
    """cmd.exe's `set` and some readers of .env files leave the quotes in."""
    value = value.strip()
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'" else value
