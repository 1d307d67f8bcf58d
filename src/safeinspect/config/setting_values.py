"""What each setting may be set to, whether the value comes from TOML, a variable or a Python argument."""

from __future__ import annotations

import os
from collections.abc import Callable

from safeinspect.base.causes import ALL_EFFECTS, EFFECT_KINDS

MODES = ("snapshot", "guard", "static")
_EFFECTS = (*EFFECT_KINDS, ALL_EFFECTS)

# Much larger limits overflow the system calls that they are passed to.
_MOST_SECONDS = 86_400
_MOST_MEGABYTES = 2**30
_NAME_PUNCTUATION = frozenset("_*?[]!-<>")
_SWITCHES = {**dict.fromkeys(("1", "true", "yes", "on"), True), **dict.fromkeys(("0", "false", "no", "off"), False)}
_NOT_FILE_NAMES = (*_SWITCHES, "stdout", "-")
_LONGEST_SHOWN = 60


def parse(name: str, value: object, folder: str = "") -> object:
    """The value in its normal form, or ValueError saying what is allowed. A log path is relative to `folder`."""
    parser, allowed = _SETTINGS[name]
    try:
        parsed = parser(value)
    except (ValueError, OverflowError):
        raise ValueError(f"must be {allowed}, not {shown(value)}") from None
    if name == "log" and parsed not in ("", "stderr"):
        return _absolute(os.path.join(folder, os.path.expanduser(str(parsed))))
    return parsed


def shown(value: object) -> str:
    """A short one-line form of a rejected key or value, which runs none of the value's own code."""
    if _is_collection(value):
        assert isinstance(value, (list, tuple, set, frozenset))
        text = f"[{', '.join(_shown_item(item) for item in value)}]"
    else:
        text = _shown_item(value)
    return text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "..."


def _shown_item(value: object) -> str:
    if any(type(value) is plain for plain in (str, int, float, bool, type(None))):
        return repr(value)
    return f"a value of type {type(value).__name__}"


def _is_collection(value: object) -> bool:
    return any(type(value) is kind for kind in (list, tuple, set, frozenset))


def _absolute(path: str) -> str:
    try:
        return os.path.abspath(path)
    except OSError:  # The working directory has been deleted.
        return path


def _mode(value: object) -> str:
    if isinstance(value, str) and value.strip().lower() in MODES:
        return value.strip().lower()
    raise ValueError


def _switch(value: object) -> bool:
    if isinstance(value, (int, str)) and str(value).strip().lower() in _SWITCHES:
        return _SWITCHES[str(value).strip().lower()]
    raise ValueError


def _number(value: object, most: int) -> float:
    if isinstance(value, (int, float, str)) and not isinstance(value, bool) and 0 < float(value) <= most:
        return float(value)
    raise ValueError


def _seconds(value: object) -> float:
    return _number(value, _MOST_SECONDS)


def _megabytes(value: object) -> int:
    number = _number(value, _MOST_MEGABYTES)
    if not number.is_integer():
        raise ValueError
    return int(number)


def _items(value: object) -> tuple[object, ...]:
    if isinstance(value, str):
        # Brackets here are a list typed into a variable, which would otherwise pass for a wildcard.
        if value.strip().startswith("[") and value.strip().endswith("]"):
            raise ValueError
        value = [name for name in value.split(",") if name.strip()]
    if not isinstance(value, (list, tuple, set, frozenset)):
        raise ValueError
    return tuple(value)


def _effects(value: object) -> tuple[str, ...]:
    words = tuple(word.strip().lower() if isinstance(word, str) else "" for word in _items(value))
    if not set(words) <= set(_EFFECTS):
        raise ValueError
    return words


def _dotted_names(value: object) -> tuple[str, ...]:
    return tuple(map(_dotted_name, _items(value)))


def _dotted_name(value: object) -> str:
    if isinstance(value, str):
        name = value.strip()
        letters = set(name) - _NAME_PUNCTUATION - {"."}
        if all(name.split(".")) and all(f"a{letter}".isidentifier() for letter in letters):
            return name
    raise ValueError


def _log(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if not isinstance(value, str) or not value.isprintable() or value.strip().lower() in _NOT_FILE_NAMES:
        raise ValueError
    return "stderr" if value.strip().lower() == "stderr" else value.strip()


_SECONDS = (_seconds, f"a number of seconds above 0 and up to {_MOST_SECONDS}, such as 0.5")
_MEGABYTES = (_megabytes, f"a whole number of megabytes from 1 to {_MOST_MEGABYTES}, such as 512")
_DOTTED_NAMES = (_dotted_names, "dotted names such as 'shop.Order.total' or 'shop.models.*', listed or comma-separated")

_SETTINGS: dict[str, tuple[Callable[[object], object], str]] = {
    "mode": (_mode, "'snapshot', 'guard' or 'static'"),
    "timeout": _SECONDS,
    "request_timeout": _SECONDS,
    "memory_mb": _MEGABYTES,
    "max_process_mb": _MEGABYTES,
    "allow": (_effects, f"any of {', '.join(map(repr, _EFFECTS))}, listed or comma-separated"),
    "live": _DOTTED_NAMES,
    "lazy": _DOTTED_NAMES,
    "never": _DOTTED_NAMES,
    "tcp_nodelay": (_switch, "true or false"),
    "log": (_log, "the path of a file, 'stderr', or '' for no log"),
}

NAMES = tuple(_SETTINGS)
