"""Prove with a real debug session that each of an interpreter's debuggers is protected.

Run it in the project's folder, so that it sees the project's settings and run configurations.
It exits with 1 unless every way in which the project is started is protected.
"""

from __future__ import annotations

import argparse
import dataclasses
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from safeinspect.cli import interpreter
from safeinspect.cli.doctor import discovery, launches, snapshot_trial, text
from safeinspect.cli.doctor.diagnosis import diagnose
from safeinspect.cli.doctor.findings import Problem, Report
from safeinspect.cli.doctor.launches import Launch
from safeinspect.cli.interpreter import UnusableError
from safeinspect.cli.terminal import command_line

_SESSIONS_AT_ONCE = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--python",
        metavar="PATH",
        help="the interpreter (default: the active environment's, or else the project's .venv)",
    )
    parser.add_argument(
        "--debugger", metavar="FOLDER", type=Path, help="check only the debugpy/ or pydevd.py in this folder"
    )
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")


def run(arguments: argparse.Namespace) -> int:
    report = Report(arguments.python or sys.executable)
    try:
        _investigate(report, arguments.python, arguments.debugger)
    except UnusableError as error:
        report.problems.append(Problem(str(error), error.fix))
    print(json.dumps(dataclasses.asdict(report), indent=2) if arguments.json else "\n".join(text.lines(report)))
    return 0 if report.protected else 1


def _investigate(report: Report, named_python: str | None, debugger_folder: Path | None) -> None:
    project = Path.cwd()
    report.python, report.python_source = (named_python, "--python") if named_python else interpreter.choose(project)
    python = interpreter.examine(report.python)
    python.require_support()
    report.python, report.python_version = python.path, python.version
    if debugger_folder:
        planned = [Launch(check) for check in discovery.in_folder(debugger_folder)]
    else:
        planned = launches.plan(discovery.find(python), project)
    report.debuggers = [launch.check for launch in planned]
    if not report.debuggers:
        raise UnusableError(
            "No debugger is installed in this interpreter, and none is in the usual folders of VS Code and PyCharm.",
            "Name your editor's copy with --debugger FOLDER, or run: "
            + command_line(python.path, "-m", "pip", "install", "debugpy"),
        )

    def try_out(launch: Launch) -> None:
        own_python = launch.configuration.python if launch.configuration and not named_python else None
        diagnose(*launch, own_python or python.path)

    with ThreadPoolExecutor(_SESSIONS_AT_ONCE) as pool:
        list(pool.map(try_out, planned))
    report.protected = all(check.protected for check in report.debuggers if check.counts)
    proven = next((check for check in report.debuggers if check.protected), None)
    if proven and proven.python and proven.loaded_from and hasattr(os, "fork"):
        report.snapshot = snapshot_trial.run(proven.python, proven.loaded_from)
