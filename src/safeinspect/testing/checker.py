"""Deciding which states of a value to examine, and where that can safely be done."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from safeinspect import inspection, static
from safeinspect.base import wording
from safeinspect.inspection import cause_of, headroom
from safeinspect.testing import construction
from safeinspect.testing.examiner import Examiner
from safeinspect.testing.verdict import Verdict, combine

DEFAULT_TIMEOUT = 5.0
_GRACE_SECONDS = 5.0  # for forking and ending copies on a busy machine

# An instance that __init__ never saw may have a __del__ that is not ready for that.
_never_finalised: list[object] = []


def check(
    obj: object,
    *,
    args: Sequence[object] | None = None,
    kwargs: Mapping[str, object] | None = None,
    ignore: Collection[str] = (),
    timeout: float = DEFAULT_TIMEOUT,
) -> Verdict:
    """What `assert_inspectable` finds, as data."""
    is_class, constructs = static.is_a(obj, type), args is not None or kwargs is not None
    cls: Any = obj if is_class else type(obj)
    if constructs and not is_class:
        raise TypeError(f"args and kwargs are for a class, and this is an instance of {static.name_of(cls)}")
    _validate(args, kwargs, ignore, timeout)
    subject = f"{static.module_of(cls)}.{static.qualified_name_of(cls)}"
    with headroom():
        if reason := why_no_sandbox():
            return _check_in_process(
                Examiner(subject, ignore, timeout, inspection.try_under_guard), obj, constructs, reason
            )
        examiner = Examiner(subject, ignore, timeout, inspection.try_in_copies)
        if not is_class:
            return combine(list(_in_sandbox(examiner, lambda visit: visit(obj, ""), "")))
        steps = {"__new__": construction.allocate}
        if constructs:
            steps["the constructor"] = construction.initialise
        verdicts: list[Verdict] = []
        for name, step in steps.items():
            verdicts += _in_sandbox(examiner, functools.partial(step, cls, args or (), kwargs or {}), name)
        return combine(verdicts)


def why_no_sandbox() -> str:
    if not hasattr(os, "fork"):
        return "this system has no fork"
    try:
        inspection.load_snapshots()
    except inspection.NoSnapshot as reason:
        return str(reason)
    return ""


def _validate(args: object, kwargs: object, ignore: object, timeout: object) -> None:
    if args is not None and not isinstance(args, (list, tuple)):
        raise TypeError(f"args must be a list or a tuple, not {type(args).__name__}")
    if kwargs is not None and not isinstance(kwargs, Mapping):
        raise TypeError(f"kwargs must be a mapping, not {type(kwargs).__name__}")
    if isinstance(ignore, str) or not isinstance(ignore, Collection) or any(type(name) is not str for name in ignore):
        raise TypeError(f"ignore must be a list of member names, not {ignore!r}")
    if isinstance(timeout, bool) or not isinstance(timeout, (int, float)) or not 0 < timeout < math.inf:
        raise ValueError(f"timeout must be a number of seconds above 0, not {timeout!r}")


def _in_sandbox(examiner: Examiner, step: Callable[[construction.Visit], None], name: str) -> Iterator[Verdict]:
    """Examine each state that `step` visits. `name` says which of the class's code it runs, if any."""

    def work(send: Callable[[Verdict], None]) -> None:
        def visit(value: object, state: str) -> None:
            _never_finalised.append(value)
            for verdict in examiner.examine(value, state):
                send(verdict)

        try:
            step(visit)
        except BaseException as error:
            raised = wording.placeholder(cause_of(error)).detail
            send(Verdict(examiner.subject, obstacle=f"{name or 'the check'} raised {raised}"))

    yield Verdict(examiner.subject)
    try:
        yield from inspection.run_in_sandbox(work, examiner.timeout + _GRACE_SECONDS, cut_off=bool(name))
    except inspection.SandboxLost as lost:
        yield Verdict(examiner.subject, obstacle=f"{name or 'the check'} {lost}")
    except inspection.NoSnapshot as reason:
        yield Verdict(examiner.subject, obstacle=str(reason))
    except OSError as error:
        yield Verdict(examiner.subject, obstacle=f"the fork failed ({error.strerror or error})")


def _check_in_process(examiner: Examiner, obj: Any, constructs: bool, reason: str) -> Verdict:
    """Run only what is unlikely to end this process: no constructor, and nothing of an extension type's."""
    is_class = static.is_a(obj, type)
    cls = obj if is_class else type(obj)

    def gap(what: str) -> Verdict:
        return Verdict(examiner.subject, unchecked=(f"{what}, because {reason}",))

    if static.has_foreign_native_base(cls):
        return gap("any member of this native type")
    if is_class:
        allocator: Any = static.find_in_class(cls, "__new__")[0]
        if allocator is None or not static.is_trusted(allocator):
            return gap("any member of a class that has its own __new__")
        try:
            obj = allocator.__new__(cls)
        except TypeError as error:
            return Verdict(examiner.subject, obstacle=f"__new__ raised TypeError: {error}")
        _never_finalised.append(obj)
    verdicts = [gap("crashes, and hangs and effects inside native code")]
    verdicts += [gap("the lines of __init__")] if constructs else []
    return combine([*verdicts, *examiner.examine(obj, construction.BEFORE if is_class else "")])
