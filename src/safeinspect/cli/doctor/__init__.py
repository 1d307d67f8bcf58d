"""Prove with a real debug session that each of an interpreter's debuggers is protected.

Run it in the project's folder, so that it sees the project's settings and run configurations.
It exits with 1 unless every debugger found is protected.
"""

from __future__ import annotations

import argparse
import dataclasses
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from safeinspect.cli.doctor import discovery, interpreter, snapshot_trial, text
from safeinspect.cli.doctor.diagnosis import diagnose
from safeinspect.cli.doctor.findings import Report, UnusableError
from safeinspect.cli.terminal import command_line

_SESSIONS_AT_ONCE = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--python", metavar="PATH", default=sys.executable, help="the interpreter (default: this one)")
    parser.add_argument(
        "--debugger", metavar="FOLDER", type=Path, help="check only the debugpy/ or pydevd.py in this folder"
    )
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")


def run(arguments: argparse.Namespace) -> int:
    report = Report(arguments.python)
    try:
        _investigate(report, arguments.debugger)
    except UnusableError as error:
        report.problems.append(error.problem)
    print(json.dumps(dataclasses.asdict(report), indent=2) if arguments.json else "\n".join(text.lines(report)))
    return 0 if report.protected else 1


def _investigate(report: Report, debugger_folder: Path | None) -> None:
    python = interpreter.examine(report.python)
    report.python, report.python_version = python.path, python.version
    report.debuggers = discovery.in_folder(debugger_folder) if debugger_folder else discovery.find(python)
    if not report.debuggers:
        raise UnusableError(
            "No debugger is installed in this interpreter, and none is in the usual folders of VS Code and PyCharm.",
            "Name your editor's copy with --debugger FOLDER, or run: "
            + command_line(python.path, "-m", "pip", "install", "debugpy"),
        )
    with ThreadPoolExecutor(_SESSIONS_AT_ONCE) as pool:
        list(pool.map(lambda check: diagnose(check, python.path), report.debuggers))
    report.protected = all(check.protected for check in report.debuggers)
    package = next((check.loaded_from for check in report.debuggers if check.protected), None)
    if package and hasattr(os, "fork"):
        report.snapshot = snapshot_trial.run(python.path, package)
