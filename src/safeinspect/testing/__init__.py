"""A check for a library's own tests: can a debugger that has no protection look at this value?"""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping, Sequence

from safeinspect.testing.checker import DEFAULT_TIMEOUT, check
from safeinspect.testing.verdict import Finding, Verdict

__all__ = ["Finding", "IncompleteCheckWarning", "Verdict", "assert_inspectable", "check"]


class IncompleteCheckWarning(UserWarning):
    """Nothing was found, but not everything could be checked here."""


def assert_inspectable(
    obj: object,
    *,
    args: Sequence[object] | None = None,
    kwargs: Mapping[str, object] | None = None,
    ignore: Collection[str] = (),
    timeout: float = DEFAULT_TIMEOUT,
) -> None:
    """Fail with every member of `obj` that recurses, crashes, hangs or has an outside effect when it is looked at.

    For a class, that is an instance on which `__init__` has not run. With `args` or `kwargs`, even empty ones, it
    is also the instance at each line of `__init__`, and the finished one. `ignore` holds patterns for members to
    leave out. A member hangs if it takes over `timeout` seconds.
    """
    __tracebackhide__ = True
    verdict = check(obj, args=args, kwargs=kwargs, ignore=ignore, timeout=timeout)
    if verdict.findings:
        raise AssertionError(str(verdict))
    if verdict.obstacle:
        raise ValueError(f"{verdict.subject} cannot be checked: {verdict.obstacle}")
    if verdict.unchecked:
        warnings.warn(str(verdict), IncompleteCheckWarning, stacklevel=2)
