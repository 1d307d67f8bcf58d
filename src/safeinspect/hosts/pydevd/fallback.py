"""What happens when the debugger is not as the adapter expects: it answers by itself, safe from recursion and crashes.

A fault shows either as the adapter is put in place, or in the middle of a request. For the first kind,
`adapting` spreads a net under every request that the debugger serves from then on. For the second, each wrapper that
a request comes in by is decorated with `look_or_stock` or `command_or_stock`. Both kinds are reported to the user, in
words that `doctor` and the tests look for.

This module imports nothing of the debugger's.
"""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any

from safeinspect import static
from safeinspect.base import wording
from safeinspect.config import log
from safeinspect.hosts.patches import Patches, Wrapper
from safeinspect.hosts.pydevd import threads
from safeinspect.hosts.pydevd.messages import tell_user
from safeinspect.inspection import note_change, run_as_last_resort
from safeinspect.static import blame
from safeinspect.static.interruptions import Suppress, is_interruption

_MOST_INTERRUPTIONS = 10
_CONSOLE_LOOKS = ("getFrame", "getVariable", "evaluate", "getCompletions", "getDescription", "loadFullValue")

_net = Patches()
_told: set[str] = set()


class Declined(RuntimeError):
    """How a wrapper makes the debugger report that a command was not carried out. It is no fault."""


def _report(news: str, error: BaseException, place: str) -> None:
    fault = f"{type(error).__name__} in {place}"
    log.record(fault, [f"{site.path}:{site.line}" for site in blame.sites(blame.calls_in_traceback(error))])
    _guard_value_threads()
    if news not in _told:
        _told.add(news)
        tell_user(wording.unprotected(f"{news}, except from endless recursion", fault, str(error)))


def _name_of(wrapper: Wrapper) -> str:
    return wrapper.__name__.lstrip("_")


def _as_it_is(argument: Any) -> Any:
    return argument


def _answer_by_stock(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    threads.release_if_slow()  # as the debugger would, since its code may wait for one of them
    try:
        return run_as_last_resort(lambda: original(*arguments, **keywords))
    finally:
        note_change()


def look_or_stock(wrapper: Wrapper, restore: Callable[[Any], Any] = _as_it_is) -> Wrapper:
    """For a request that can be started again. `restore` takes our nodes out of its first argument."""

    @functools.wraps(wrapper)
    def protected(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        interruptions = 0
        while True:
            try:
                return wrapper(original, *arguments, **keywords)
            except (Exception, KeyboardInterrupt) as error:
                if not is_interruption(error):
                    _report("a request was answered without protection", error, _name_of(wrapper))
                    break
                # The debugger too swallows what a signal handler raises. That is no reason to look unprotected.
                if (interruptions := interruptions + 1) > _MOST_INTERRUPTIONS:
                    raise
        with Suppress(Exception):
            arguments = (restore(arguments[0]), *arguments[1:])
        return _answer_by_stock(original, *arguments, **keywords)

    return protected


def command_or_stock(wrapper: Wrapper) -> Wrapper:
    """For a request that must not run twice. Once the debugger's function has been called, an error is its answer."""

    @functools.wraps(wrapper)
    def protected(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        has_started = False

        def start(*arguments: Any, **keywords: Any) -> Any:
            nonlocal has_started
            has_started = True
            return original(*arguments, **keywords)

        try:
            return wrapper(start, *arguments, **keywords)
        except Exception as error:
            if has_started or type(error) is Declined or is_interruption(error):
                raise
            _report("a request was answered without protection", error, _name_of(wrapper))
        return _answer_by_stock(original, *arguments, **keywords)

    return protected


@contextlib.contextmanager
def adapting(patches: Patches, part: str, *, is_essential: bool = False) -> Iterator[None]:
    """A block that puts one part of the adapter in place. If an essential one fails, all the others are taken out."""
    try:
        yield
    except Exception as error:
        if is_essential:
            patches.undo()
        _guard_every_request()
        _report("protection is off" if is_essential else "some requests are answered without protection", error, part)
    patches.on_undo(_net.undo)


def _run_thread(original: Callable[..., Any], thread: object) -> Any:
    """PyCharm makes most text on a thread that it starts for the purpose. Its other threads show no values."""
    return _answer_by_stock(original, thread) if "Value" in type(thread).__name__ else original(thread)


def _guard_value_threads() -> None:
    for cls in _debugger_classes():
        if issubclass(cls, threading.Thread) and "run" in vars(cls):
            _net.wrap(cls, "run", _run_thread)


def _guard_every_request() -> None:
    for cls in _debugger_classes():
        for name, method in list(vars(cls).items()):
            if _serves_request(cls, name, method):
                _net.wrap(cls, name, _answer_by_stock)


def _serves_request(cls: type, name: str, method: object) -> bool:
    """Each of a debugger's requests is an object, whose method `do_it` takes the debugger. One sign is enough."""
    if type(method) is not types.FunctionType:
        return False
    parameters = method.__code__.co_varnames[: method.__code__.co_argcount]
    is_request = cls.__name__.startswith("Internal") and parameters == ("self", "dbg")
    return name == "do_it" or is_request or (name in _CONSOLE_LOOKS and "Interpreter" in cls.__name__)


def _debugger_classes() -> list[type]:
    """They are found by searching, so as not to share the fault that has made them necessary."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("_pydev") and module]
    classes = [value for module in modules for value in list(vars(module).values()) if type(value) is type]
    return [cls for cls in classes if static.module_of(cls).startswith("_pydev")]
