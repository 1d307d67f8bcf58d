"""Making a look of everything that pytest reads from a value in order to report a failure."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from importlib import import_module
from json import dumps, loads  # by name, since the failing test may be mocking them
from typing import Any

import pytest

from safeinspect import _boot, static
from safeinspect.base.stand_ins import exception_like
from safeinspect.config import settings
from safeinspect.hosts import pdb, single_values, tracebacks
from safeinspect.hosts.host import Host
from safeinspect.hosts.patches import Patches, UnexpectedInternals
from safeinspect.inspection import NoSnapshot, load_snapshots
from safeinspect.static.traits import TraitsCache


class PytestHost(Host):
    """It protects one run. pytest's entry point switches it on, so it has no trigger module."""

    own_modules = ("_pytest.",)

    def __init__(self, config: pytest.Config) -> None:
        super().__init__()
        self._config = config

    def patch(self) -> None:
        if not pdb.HOST.is_active:
            pdb.HOST.activate()
            self.patches.on_undo(pdb.HOST.deactivate)
        _protect(self.patches, self._config)


def activate(config: pytest.Config) -> None:
    """Protect this run, until it ends."""
    if not _boot.is_enabled():
        return
    host = PytestHost(config)
    config.add_cleanup(host.deactivate)
    try:
        host.activate()
    except (ImportError, AttributeError, UnexpectedInternals) as error:
        config.issue_config_time_warning(pytest.PytestConfigWarning(f"safeinspect: protection is off: {error}"), 2)
        return
    # The first look may come inside a test that has changed directory, or has mocked `os` or the environment.
    if settings.current().mode == "snapshot":
        with contextlib.suppress(NoSnapshot):
            load_snapshots()


def _protect(patches: Patches, config: pytest.Config) -> None:
    saferepr, rewrite = import_module("_pytest._io.saferepr"), import_module("_pytest.assertion.rewrite")
    patches.wrap(saferepr.SafeRepr, "repr", _abridged)
    patches.wrap(saferepr, "safeformat", _whole)
    patches.wrap(saferepr, "saferepr_unlimited", _whole)
    patches.wrap(rewrite, "_saferepr", _after_isinstance)
    patches.wrap(rewrite, "_format_assertmsg", _after_isinstance)
    patches.wrap(rewrite, "_should_repr_global_name", _shows_global)
    patches.wrap(import_module("_pytest._code.code").Traceback, "recursionindex", _recursion_index)
    patches.wrap(pytest.ExceptionInfo, "exconly", _summary)
    tracebacks.protect(patches, ("_pytest._code.code",))
    # Other plugins' explanations may be meant to have effects, such as saving an image of the difference.
    for hook in config.hook.pytest_assertrepr_compare.get_hookimpls():
        if hook.plugin_name == "assertion":
            patches.on_undo(functools.partial(setattr, hook, "function", hook.function))
            hook.function = functools.partial(_explain, hook.function)  # type: ignore[misc]


def _abridged(original: Callable[[Any, object], str], formatter: Any, value: object) -> str:
    most_items = 0 if formatter.use_ascii else max(formatter.maxlist, formatter.maxtuple)
    return single_values.shown(value, functools.partial(original, formatter), most_items=most_items)


def _whole(original: Callable[..., str], obj: object, *options: Any, **keywords: Any) -> str:
    return single_values.shown(obj, lambda value: original(value, *options, **keywords))


def _after_isinstance(original: single_values.Convert, value: object) -> str:
    """These call `isinstance`, which asks a proxy for its class, and then a formatter that is protected already."""
    return original(value) if TraitsCache().of(value).inert_type else single_values.shown(value, original)


def _shows_global(original: Callable[[object], bool], value: object) -> bool:
    """pytest asks a global in an assertion whether it has a `__name__`."""
    with contextlib.suppress(AttributeError):
        if not TraitsCache().of(value).inert_type or static.read_attribute(value, "__name__") is static.NEEDS_CODE:
            return single_values.call("__name__", lambda: original(value)) is not False
    return original(value)


def _explain(original: Callable[..., object], config: pytest.Config, op: str, *operands: object) -> Any:
    def explain(pair: tuple[object, object]) -> str:
        return dumps(original(config, op, *pair))

    return loads(single_values.shown(operands, explain, compares=True))


def _summary(original: Callable[[Any, bool], str], information: Any, tryshort: bool = False) -> str:
    """The short form of a group of one exception is that one's `repr`. The long form is protected already."""
    bases = static.mro_of(type(information.value))
    if not tryshort or all(static.name_of(base) != "BaseExceptionGroup" for base in bases):
        return original(information, tryshort)
    short = single_values.call("the exception group", lambda: original(information, True))
    return short if isinstance(short, str) else original(information, False)


def _recursion_index(original: Callable[[Any], int | None], traceback: Any) -> int | None:
    """After a RecursionError pytest compares the locals of the frames."""

    def search() -> int | tuple[str, str] | None:
        try:
            return original(traceback)
        except Exception as error:
            return static.name_of(type(error)), str(error)

    found = single_values.call("the search for the recursion", search)
    if isinstance(found, tuple):
        raise exception_like(*found)
    return found if isinstance(found, int) else None
