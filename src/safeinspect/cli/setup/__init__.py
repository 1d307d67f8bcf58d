"""Protect a project's debug sessions without installing anything in its environment."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from safeinspect.cli.interpreter import UnusableError
from safeinspect.cli.setup import pycharm, python_path, sitecustomize, vscode
from safeinspect.cli.setup.plan import Plan, SetupError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    targets = parser.add_subparsers(dest="target", required=True, metavar="TARGET")
    for name, module in (("vscode", vscode), ("pycharm", pycharm), ("sitecustomize", sitecustomize)):
        target = targets.add_parser(name, help=module.__doc__, description=module.__doc__)
        if module is sitecustomize:
            target.add_argument("--python", metavar="PATH", help="the interpreter to protect (default: this one)")
        else:
            target.add_argument("project", nargs="?", default=".", type=Path, help="its folder (default: this one)")
        target.add_argument("--dry-run", action="store_true", help="print the changes as a diff and write nothing")
        target.add_argument("--remove", action="store_true", help="take out what setup added")


def run(arguments: argparse.Namespace) -> int:
    try:
        plan = _plan(arguments)
        for change in plan.changes:
            print(change.diff() if arguments.dry_run else change.apply())
    except (SetupError, OSError) as error:
        print(f"safeinspect setup: {error}", file=sys.stderr)
        return 1
    except UnusableError as error:
        print(f"safeinspect setup: {error} {error.fix}", file=sys.stderr)
        return 1
    if not plan.changes:
        print("Nothing to remove." if arguments.remove else "Nothing to change.")
    for note in plan.notes:
        print(f"Note: {note}")
    return 0


def _plan(arguments: argparse.Namespace) -> Plan:
    if arguments.target == "sitecustomize":
        return sitecustomize.plan(arguments.python, remove=arguments.remove)
    if not arguments.project.is_dir():
        raise SetupError(f"{arguments.project} is not a folder")
    editor = vscode if arguments.target == "vscode" else pycharm
    plan: Plan = (
        editor.plan_removal(arguments.project)
        if arguments.remove
        else editor.plan(arguments.project, python_path.bootstrap_folder())
    )
    return plan
