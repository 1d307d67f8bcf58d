"""Trying one debugger: a real, short session with a hostile value in it, and the verdict on what it showed.

The program is `debuggee.py`. A placeholder in the row of its endless member is the proof of protection. Before it
ends, the program reports how far safeinspect was loaded in it, which tells the causes of a failure apart, so that each
gets its own fix.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safeinspect.cli.clients import ClientError, Program, client_for
from safeinspect.cli.doctor.findings import Check, Problem, Setting
from safeinspect.cli.doctor.run_configurations import RunConfiguration
from safeinspect.cli.terminal import command_line

# pydevd puts the type in front. Any kind is proof: static mode, a rule or a limit may end the look first.
_PLACEHOLDER = re.compile(r"(?:Placeholder: )?(<[a-z ]+: .*>)")
_GAVE_UP = "protection is off: "
_FELL_BACK = "except from endless recursion"  # in each report of a request that was left to the debugger
_SUPPORTED = "debugpy 1.8, pydevd 3, or PyCharm 2022.3 or later"


@dataclass(frozen=True)
class Observation:
    member: str | None  # How the member that calls itself read.
    messages: list[str]  # Our lines in the debug console, without their prefix.
    state: dict[str, Any]  # What debuggee.py reported.


def diagnose(check: Check, configuration: RunConfiguration | None, python: str) -> None:
    """Run this debugger's session and fill in its findings."""
    env = configuration.env if configuration else {}
    check.python = python
    try:
        seen = _observe(check, python, env)
    except ClientError as error:
        check.problems.append(_why_no_session(error, check, python, env))
        return
    if seen.state["origin"]:
        check.loaded_from = os.path.dirname(seen.state["origin"])
    placeholder = _PLACEHOLDER.fullmatch(seen.member or "")
    if fault := next((message for message in seen.messages if _FELL_BACK in message), None):
        fix = "Upgrade safeinspect, or report this output as a bug. This debugger differs from those that it knows."
        check.problems.append(Problem(f"In this session {fault}.", fix))
        return
    if placeholder is None or "mode" not in seen.state:
        check.problems.append(_why_unprotected(check, seen, python, configuration))
        return
    check.protected, check.proof = True, placeholder[1]
    _record_settings(check, seen)


def _observe(check: Check, python: str, env: Mapping[str, str]) -> Observation:
    """Raises ClientError if the session does not get to its end."""
    scratch = tempfile.TemporaryDirectory(prefix="safeinspect-doctor-")
    with scratch as folder, client_for(check.kind, Path(check.folder)) as client:
        # Run where it lies, it would put a folder of ours on the interpreter's path.
        path = Path(shutil.copy(Path(__file__).with_name("debuggee.py"), folder))
        report = Path(folder, "report.json")
        client.run_to_mark(Program(path, [python], [str(report)], env, Path.cwd()))
        members = [member for row in client.locals() if row.name == "hostile" for member in client.children(row)]
        client.try_other_requests("hostile")  # Each reports it if its adapter fails.
        client.resume()
        exit_code = client.wait_for_exit()
        if exit_code or not report.exists():
            raise ClientError(f"the program ended with code {exit_code}:\n{client.output[-2000:]}")
        lines = (line.partition(":") for line in client.output.splitlines())
        return Observation(
            member=next((row.text for row in members if row.name == "endless"), None),
            messages=list(dict.fromkeys(text.strip() for speaker, _, text in lines if speaker == "safeinspect")),
            state=json.loads(report.read_text(encoding="utf-8")),
        )


def _record_settings(check: Check, seen: Observation) -> None:
    state = seen.state
    check.mode, check.mode_reason = state["mode"], state["mode_reason"]
    check.settings = {name: Setting(value, source) for name, (value, source) in state["settings"].items()}
    check.problems += [Problem(problem, "Correct or remove that setting.") for problem in state["problems"]]
    check.capabilities = state["capabilities"]
    has_left_snapshot = check.mode == "snapshot" and state["changed"]
    if state["why_no_undo"] and (check.mode == "guard" or has_left_snapshot):
        if has_left_snapshot:
            check.mode, check.mode_reason = "guard", "no copy of the process could be made"
        check.protected, check.is_partial = False, True
        check.problems.append(
            Problem(
                f"Recursion is stopped, but a getter can change the program or hang, because {state['why_no_undo']}.",
                'Use the usual 64-bit build of a Python that safeinspect knows, or set mode = "static".',
            )
        )
    elif has_left_snapshot:
        news = [message for message in seen.messages if not any(old in message for old in state["problems"])]
        check.mode, check.mode_reason = "guard", "; ".join(news) or "a look ran in the live program"
        check.problems.append(
            Problem(
                "The mode is set to snapshot, but a look changed the program.",
                "Raise max_process_mb, narrow the `live` rules, or allow the process to fork.",
            )
        )


def _why_no_session(error: ClientError, check: Check, python: str, env: dict[str, str]) -> Problem:
    try:
        _observe(check, python, {**env, "SAFEINSPECT": "0"})
    except ClientError as stock_error:
        return Problem(
            f"This debugger does not work with this interpreter, even without safeinspect: {stock_error}",
            f"Reinstall or upgrade it ({_SUPPORTED}), or use a Python version that it supports.",
        )
    return Problem(
        f"The session works without safeinspect and fails with it: {error}",
        "Upgrade safeinspect, or report this output as a bug. SAFEINSPECT=0 turns it off meanwhile.",
    )


def _why_unprotected(check: Check, seen: Observation, python: str, configuration: RunConfiguration | None) -> Problem:
    env = configuration.env if configuration else {}
    switch = {**os.environ, **env}.get("SAFEINSPECT", "")
    sitecustomize = command_line("safeinspect", "setup", "sitecustomize", "--python", python)
    if switch.strip().lower() in ("0", "false", "no", "off"):
        place = check.configuration if "SAFEINSPECT" in env else "the environment"
        return Problem(f"SAFEINSPECT={switch} turns protection off.", f"Remove SAFEINSPECT from {place}.")
    for message in seen.messages:
        if message.startswith(_GAVE_UP):
            return Problem(
                f"safeinspect could not start: {message.removeprefix(_GAVE_UP)}",
                f"Reinstall or upgrade safeinspect, and use {_SUPPORTED}.",
            )
    if not seen.state["origin"]:
        command = f"safeinspect setup {check.editor}" if check.editor else sitecustomize
        sharing = 'tick "Store as project file" and ' if configuration and configuration.is_private else ""
        return Problem(
            "This interpreter cannot import safeinspect.",
            f"Install safeinspect in its environment, or {sharing}run: {command}",
        )
    if not seen.state["started"]:
        return Problem("safeinspect can be imported, but nothing loads it at start-up.", f"Run: {sitecustomize}")
    return Problem(
        "safeinspect was loaded, but the debugger does not use it.",
        f"Remove any call of safeinspect.uninstall() at start-up, and use {_SUPPORTED}.",
    )
