"""From what a session showed to a verdict, with a fix for everything that is wrong."""

from __future__ import annotations

import os
import re
from pathlib import Path

from safeinspect.cli.clients import ClientError, Debugger
from safeinspect.cli.doctor.findings import Check, Problem, Setting
from safeinspect.cli.doctor.run_configurations import RunConfiguration
from safeinspect.cli.doctor.session import Observation, observe
from safeinspect.cli.terminal import command_line

# pydevd puts the type in front. Any kind is proof: static mode, a rule or a limit may end the look first.
_PLACEHOLDER = re.compile(r"(?:Placeholder: )?(<[a-z ]+: .*>)")
_GAVE_UP = "protection is off: "
_SUPPORTED = "debugpy 1.8, pydevd 3, or PyCharm 2022.3 or later"


def diagnose(check: Check, configuration: RunConfiguration | None, python: str) -> None:
    """Run this debugger's session and fill in its findings."""
    env = configuration.env if configuration else {}
    check.python = python
    debugger = Debugger(check.kind, Path(check.folder))
    try:
        seen = observe(debugger, python, env)
    except ClientError as error:
        check.problems.append(_why_no_session(error, debugger, python, env))
        return
    if seen.state["origin"]:
        check.loaded_from = os.path.dirname(seen.state["origin"])
    placeholder = _PLACEHOLDER.fullmatch(seen.member or "")
    if placeholder is None or "mode" not in seen.state:
        check.problems.append(_why_unprotected(check, seen, python, configuration))
        return
    check.protected, check.proof = True, placeholder[1]
    _record_settings(check, seen)


def _record_settings(check: Check, seen: Observation) -> None:
    state = seen.state
    check.mode, check.mode_reason = state["mode"], state["mode_reason"]
    check.settings = {name: Setting(value, source) for name, (value, source) in state["settings"].items()}
    check.problems += [Problem(problem, "Correct or remove that setting.") for problem in state["problems"]]
    if check.mode == "snapshot" and state["changed"]:
        news = [message for message in seen.messages if not any(old in message for old in state["problems"])]
        check.mode, check.mode_reason = "guard", "; ".join(news) or "a look ran in the live program"
        check.problems.append(
            Problem(
                "The mode is set to snapshot, but a look changed the program.",
                "Raise max_process_mb, narrow the `live` rules, or allow the process to fork.",
            )
        )


def _why_no_session(error: ClientError, debugger: Debugger, python: str, env: dict[str, str]) -> Problem:
    try:
        observe(debugger, python, {**env, "SAFEINSPECT": "0"})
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
