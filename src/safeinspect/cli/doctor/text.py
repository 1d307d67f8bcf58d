"""The report, for people."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterator

from safeinspect.cli.doctor.findings import Check, Problem, Report, SnapshotTrial
from safeinspect.cli.doctor.snapshot_trial import PROBES
from safeinspect.cli.terminal import paint

_LABEL_WIDTH = 12


def lines(report: Report) -> Iterator[str]:
    yield f"Python {report.python_version} at {report.python}" if report.python_version else report.python
    if report.python_source:
        yield _entry("chosen as", report.python_source)
    yield from _problems(report.problems)
    for check in report.debuggers:
        yield ""
        yield from _check(check, report.python)
    if report.snapshot:
        yield ""
        yield from _snapshot(report.snapshot)
    yield ""
    counted = [check.protected for check in report.debuggers if check.counts]
    if report.protected and all(check.protected for check in report.debuggers):
        yield paint("Protected.", "green")
    elif report.protected:
        yield "Only the project's run configurations load safeinspect. A debugger started in another way does not."
        yield paint("Protected.", "green")
    elif counted and all(check.protected or check.is_partial for check in report.debuggers if check.counts):
        yield paint("Only partly protected: on this Python, looking at a value can change the program.", "yellow")
    elif counted:
        yield paint(f"Not protected in {counted.count(False)} of {len(counted)} ways to debug this project.", "red")
    else:
        yield paint("Protection could not be checked.", "red")


def _check(check: Check, python: str) -> Iterator[str]:
    verdict = (
        paint("protected", "green") if check.protected else paint("NOT protected", "red" if check.counts else "dim")
    )
    yield f"{paint(check.name, 'bold')}: {paint('partly protected', 'yellow') if check.is_partial else verdict}"
    if not check.counts:
        yield _entry("not counted", "none of the project's run configurations starts it in this way")
    yield _entry("debugger", check.folder)
    if check.configuration:
        yield _entry("run as", check.configuration)
    if check.python != python:
        yield _entry("python", str(check.python))
    if check.protected or check.is_partial:
        yield _entry("safeinspect", str(check.loaded_from))
        yield _entry("proof", str(check.proof))
        yield _entry("mode", f"{check.mode} ({check.mode_reason})")
        chosen = [
            f"{name} = {json.dumps(setting.value, ensure_ascii=False)} (from {setting.source})"
            for name, setting in check.settings.items()
            if setting.source != "default"
        ]
        yield _entry("settings", "\n".join([*chosen, "the rest are defaults"]) if chosen else "all defaults")
        for name, reason in check.capabilities.items():
            yield _entry("cannot", f"{name}, because {reason}") if reason else _entry("can", name)
    yield from _problems(check.problems)


def _snapshot(trial: SnapshotTrial) -> Iterator[str]:
    yield paint("snapshot mode", "bold")
    for name, held in trial.held.items():
        yield _entry("held", PROBES[name]) if held else paint(_entry("did NOT hold", PROBES[name]), "yellow")
    for message in trial.messages:
        yield _entry("note", message)
    if trial.advice:
        yield _entry("advice", trial.advice)


def _problems(problems: list[Problem]) -> Iterator[str]:
    for problem in problems:
        yield paint(_entry("problem", problem.what), "yellow")
        yield _entry("fix", problem.fix)


def _entry(label: str, text: str) -> str:
    start = f"  {label:<{_LABEL_WIDTH}} "
    return start + textwrap.indent(text, " " * len(start)).lstrip()
