"""The only code that knows the interpreter's memory, bytecode or version.

safeinspect does things for which Python has no interface, such as reading a running frame's value stack. They rest on
details that any release may change, and a wrong guess about memory kills the program. So each of them is a
`Capability`, which is used only after three checks, in this order:

1. The implementation and the version are ones that safeinspect has been tested on. `versions` knows these, and has
   every fact that differs between them.
2. The capabilities that it builds on are there. Reading any object's memory, for one, needs the usual build.
3. Its self-test has passed. A self-test makes a sample whose contents are known, and reads only memory that is known to
   belong to that sample. It follows no pointer before it has seen where that pointer leads.

The checks run when a capability is first asked for, and once only. A capability that fails one is missing and keeps the
reason, which the user is told. The code that wanted it then does without.

| Module         | Job                                                                             |
|----------------|---------------------------------------------------------------------------------|
| `versions`     | the known versions and builds, and all that differs between them                |
| `support`      | the capabilities as a user sees them, for the warning and for `doctor`          |
| `memory`       | raw memory and the C API, on which the others build                             |
| `frames`       | a running function's variables and value stack                                  |
| `objects`      | the hidden state of dictionaries, sets, caches and the garbage collector        |
| `threads`      | recursion counters and the GIL                                                  |
| `hooks`        | setting tracers and profilers aside                                             |
| `copies`       | what a forked copy rewrites                                                     |
| `bytecode`     | simple facts about a function, such as whether it loops                         |
| `instructions` | a simple function's instructions in one form for all versions, to prove it pure |
| `plans`        | which instructions can change something, and where their operands are           |
| `stepping`     | getting control before those instructions                                       |
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

from safeinspect.cpython import versions

T = TypeVar("T", covariant=True)


class Missing(Exception):
    """A capability cannot be used. The text says why, in a clause that can follow "because"."""


class Capability(Generic[T]):
    """Something that safeinspect can do only on some interpreters. It is true if it can be done on this one.

    `name` completes "safeinspect can ...". `self_test` gives what it has found, such as an offset, or raises Missing.
    """

    def __init__(self, name: str, self_test: Callable[[], T], *needs: Capability[object]) -> None:
        self.name, self._self_test, self._needs = name, self_test, needs
        self._is_there = False
        self._reason: str | None = None

    @property
    def reason(self) -> str | None:
        """Why it is missing; None if it is not."""
        if not self._is_there and self._reason is None:
            self._reason = self._test()
            self._is_there = self._reason is None
        return self._reason

    def __bool__(self) -> bool:
        return self._is_there or self.reason is None

    def require(self) -> T:
        """What the self-test found. Raises Missing."""
        if not self._is_there and self.reason is not None:
            raise Missing(self._reason)
        return self._found

    def _test(self) -> str | None:
        if versions.WHY_UNKNOWN:
            return versions.WHY_UNKNOWN
        try:
            for need in self._needs:
                need.require()
            self._found = self._self_test()
        except Missing as missing:
            return str(missing)
        # These come from a symbol or a value that is not there. Any other error, such as a RecursionError or one from a
        # signal handler, says nothing about the interpreter, so the test is tried again at the next use.
        except (AttributeError, LookupError, ValueError) as error:
            return f"a self-test failed ({type(error).__name__}: {error})"
        return None


def expect(condition: object, subject: str) -> None:
    """For a self-test. `subject` is what it examines, such as "a frame"."""
    if not condition:
        raise Missing(f"{subject} is not laid out as expected")
