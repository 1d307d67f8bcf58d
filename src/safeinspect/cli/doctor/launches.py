"""The sessions to try: each debugger in each way that the project starts it, and which of them decide the verdict."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import NamedTuple

from safeinspect.cli.doctor import run_configurations
from safeinspect.cli.doctor.findings import Check, Problem
from safeinspect.cli.doctor.run_configurations import RunConfiguration, UnreadableConfigurationError

_ENGINES = {"vscode": ("debugpy",), "pycharm": ("pycharm", "debugpy")}


class Launch(NamedTuple):
    check: Check
    configuration: RunConfiguration | None = None


def plan(found: list[Check], project: Path) -> list[Launch]:
    installed = [check for check in found if check.editor is None]
    launches = [Launch(check) for check in installed]
    used: list[Check] = []
    for editor, engines in _ENGINES.items():
        configurations, problems = _read(editor, project)
        starting = [each for each in configurations if each.attaches_to is None]
        copies = [check for check in found if check.editor == editor]
        if not copies and (starting or problems):
            # The editor is somewhere that we do not look, so an installed debugger stands in for its copy.
            copies = [check for check in installed if check.kind in engines]
        own = [_launch(copy, editor, each, problems) for copy in copies for each in _one_of_each(starting)]
        launches += own
        if starting or problems or (editor == "pycharm" and (project / ".idea").is_dir()):
            used += [launch.check for launch in own]
        # A program that the editor only joins imports the installed debugger, and gets no variables from the editor.
        joined = {each.attaches_to for each in configurations}
        used += [check for check in installed if check.kind in joined]
    for check, _ in launches:
        check.counts = not used or any(check is each for each in used)
    return launches


def _read(editor: str, project: Path) -> tuple[list[RunConfiguration], list[Problem]]:
    try:
        return run_configurations.read(editor, project), []
    except UnreadableConfigurationError as error:
        return [], [Problem(f"{error}.", "Correct the file. The session ran without its variables.")]


def _one_of_each(configurations: list[RunConfiguration]) -> list[RunConfiguration | None]:
    """The first of those that load safeinspect alike."""
    first: dict[object, RunConfiguration | None] = {}
    for each in configurations:
        first.setdefault((each.python, each.bootstrap_folders, each.env.get("SAFEINSPECT")), each)
    return list(first.values()) or [None]


def _launch(debugger: Check, editor: str, configuration: RunConfiguration | None, problems: list[Problem]) -> Launch:
    label = configuration.label if configuration else None
    return Launch(
        dataclasses.replace(debugger, editor=editor, configuration=label, problems=[*problems]), configuration
    )
