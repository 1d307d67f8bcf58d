"""The entry point. A subcommand is a module with add_arguments() and run(), and its docstring is its help."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence

import safeinspect
from safeinspect.cli import check, demo, doctor, forget, setup

_SUBCOMMANDS = {
    "check": check,
    "demo": demo,
    "doctor": doctor,
    "forget": forget,
    "setup": setup,
}
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Paths and values may hold characters that the console lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = _parser().parse_args(argv)
    try:
        exit_code: int = _SUBCOMMANDS[arguments.subcommand].run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more at exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return exit_code


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="safeinspect", description=(safeinspect.__doc__ or "").partition("\n")[0])
    parser.add_argument("--version", action="version", version=f"safeinspect {safeinspect.__version__}")
    subparsers = parser.add_subparsers(dest="subcommand", required=True, metavar="COMMAND")
    for name, module in _SUBCOMMANDS.items():
        summary = (module.__doc__ or "").partition("\n")[0]
        module.add_arguments(subparsers.add_parser(name, help=summary, description=module.__doc__))
    return parser
