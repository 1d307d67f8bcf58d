"""Forget which members crashed earlier debug runs or were slow in them, so that they are evaluated again."""

from __future__ import annotations

import argparse
import sys

from safeinspect.guard.crashes import files as crash_files
from safeinspect.guard.crashes import record as crash_record


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """This command has no arguments."""


def run(arguments: argparse.Namespace) -> int:
    """Clear the crash record and list what was in it."""
    crashes = crash_record.recorded()
    crash_record.clear()
    remaining = crash_record.recorded()
    if not crashes:
        print(f"No crashes are on record in {crash_files.folder()}")
    for member, file in crashes:
        if (member, file) not in remaining:
            print(f"Forgot {member} ({file})" if file else f"Forgot {member}")
    if remaining:
        members = ", ".join(member for member, _ in remaining)
        print(f"safeinspect: cannot forget {members}: cannot delete from {crash_files.folder()}", file=sys.stderr)
    return 1 if remaining else 0
