"""`typing.assert_never`, which Python has only from 3.11."""

from typing import NoReturn


def assert_never(value: NoReturn) -> NoReturn:
    """Ends a chain of `if`s, so that mypy reports a case that the chain leaves out."""
    raise AssertionError(f"unhandled {type(value).__name__}")
