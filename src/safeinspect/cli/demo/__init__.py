"""Debug four hostile programs under real debugpy, without and with protection."""

from __future__ import annotations

import argparse
import importlib.util
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from safeinspect.cli import terminal
from safeinspect.cli.clients import ClientError
from safeinspect.cli.demo.cases import CASES, Case, debug
from safeinspect.cli.demo.columns import side_by_side
from safeinspect.config import settings

_SESSIONS_AT_ONCE = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cases", nargs="*", type=_case, metavar="CASE", help=f"{', '.join(CASES)} (default: all)")


def run(arguments: argparse.Namespace) -> int:
    debugpy = importlib.util.find_spec("debugpy")
    if debugpy is None or debugpy.origin is None:
        install = terminal.command_line(sys.executable, "-m", "pip", "install", "debugpy")
        return _fail(f"debugpy is not installed. Install it with: {install}")
    current = settings.current()
    _say(
        "Each program stops at a breakpoint under debugpy, has one variable expanded, and is continued. "
        f"safeinspect is in {current.mode} mode ({current.mode_reason})."
    )
    _forbid_core_dumps()
    try:
        failed = _compare(Path(debugpy.origin).parents[1], arguments.cases or list(CASES.values()), current.mode)
    except ClientError as error:
        return _fail(f"debugpy could not run a session: {error}\n`safeinspect doctor` looks for the cause.")
    if failed:
        return _fail(f"protection failed in {', '.join(failed)}. `safeinspect doctor` looks for the cause.")
    return 0


def _compare(debugpy: Path, cases: list[Case], mode: str) -> list[str]:
    """Print each case as soon as it is ready, and return the programs in which this mode broke its promise."""
    failed = []
    pool = ThreadPoolExecutor(_SESSIONS_AT_ONCE)
    try:
        session = partial(debug, debugpy)
        trials = [(case, pool.submit(session, case, None), pool.submit(session, case, mode)) for case in cases]
        for case, stock, protected in trials:
            outcome = protected.result()
            print(f"\n{terminal.paint(case.title, 'bold')}\n{side_by_side(stock.result(), outcome)}", flush=True)
            if outcome.unharmed:
                continue
            if case.needs_snapshot and mode == "guard":
                _say("Guard mode runs the code in the live program. Preventing this takes snapshot mode.", indent="  ")
            else:
                failed.append(case.file_name)
    finally:
        pool.shutdown(cancel_futures=True)
    return failed


def _case(name: str) -> Case:
    if name not in CASES:
        raise argparse.ArgumentTypeError(f"there is no case {name!r} (choose from {', '.join(CASES)})")
    return CASES[name]


def _forbid_core_dumps() -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))


def _say(text: str, indent: str = "") -> None:
    print(textwrap.fill(text, max(terminal.width() - 1, 40), initial_indent=indent, subsequent_indent=indent))


def _fail(message: str) -> int:
    sys.stdout.flush()
    print(f"safeinspect demo: {message}", file=sys.stderr)
    return 1
