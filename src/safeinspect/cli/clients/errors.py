"""The ways in which a debug session goes wrong."""

from __future__ import annotations

import signal

_WINDOWS_CRASHES = {0xC0000005: "an access violation", 0xC00000FD: "a stack overflow", 0xC0000409: "an abort"}


class ClientError(Exception):
    """A debug session failed."""


class Died(ClientError):
    """The program or its debugger ended while an answer was awaited."""

    def __init__(self, awaited: str, exit_code: int | None, output: str) -> None:
        super().__init__(f"the program {describe_exit(exit_code)} before {awaited}{_tail(output)}")
        self.exit_code = exit_code


class Hung(ClientError):
    """An answer did not come in time."""

    def __init__(self, awaited: str, seconds: float, output: str) -> None:
        super().__init__(f"waited {seconds:g} s for {awaited}{_tail(output)}")
        self.seconds = seconds


class Refused(ClientError):
    """The debugger answered with an error, or with something that cannot be read."""


def describe_exit(code: int | None) -> str:
    """Finish the sentence "the program ..."."""
    if code is None:
        return "lost its debugger"
    if code & 0xFFFFFFFF in _WINDOWS_CRASHES:
        return f"died of {_WINDOWS_CRASHES[code & 0xFFFFFFFF]}"
    if -code in set(signal.Signals):
        return f"died of {signal.Signals(-code).name}"
    return f"exited with code {code}"


def _tail(output: str) -> str:
    return f"; its output ends:\n{output[-2000:].rstrip()}" if output.strip() else ""
