"""Trying functions out, each with its full time. The user's mode, rules and request limit play no part."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from safeinspect import failures
from safeinspect.config import settings
from safeinspect.failures import Failure, Member
from safeinspect.guard import runner
from safeinspect.guard.recursion import Stopped
from safeinspect.inspection.answers import Kept
from safeinspect.inspection.evaluator import Evaluator
from safeinspect.inspection.formatter import Formatter
from safeinspect.inspection.jobs import Courier, Job
from safeinspect.inspection.nodes import Node
from safeinspect.inspection.records import BARE, Action, Task
from safeinspect.snapshot import Copies, load
from safeinspect.timing import Pace


def try_in_copies(tasks: Sequence[Task], seconds: float) -> Iterator[Any]:
    """The result of each task, or its Failure, as soon as it is known; then each `Gap`. Raises NoSnapshot."""
    evaluator = Evaluator(Formatter(), settings.current(), Kept())
    jobs = [Job(Action.PERFORM, Node(), BARE, Member.labelled(task.label), evaluator) for task in tasks]
    evaluator.kept.held.update(zip((job.node for job in jobs), tasks))
    with contextlib.closing(Copies()) as copies:
        done = 0
        while done < len(jobs):
            for outcome in copies.run(jobs[done:], Pace(seconds, seconds, math.inf), partial(Courier, evaluator)):
                yield outcome.blaming(jobs[done].member) if type(outcome) is Failure else outcome
                done += 1
        yield from copies.tally.gaps


def run_in_sandbox(work: Callable[[Callable[[Any], None]], None], seconds: float, *, cut_off: bool) -> Iterator[Any]:
    """See `snapshot.sandbox.run`, which not every system can import."""
    from safeinspect.snapshot import sandbox

    return sandbox.run(load()(), work, seconds, cut_off=cut_off)


def try_under_guard(tasks: Sequence[Task], seconds: float) -> Iterator[Any]:
    """As `try_in_copies`, but in this process, for a system with no fork."""
    for label, function in tasks:
        try:
            outcome = runner.run(function, label, seconds=seconds)
        except Stopped as stopped:
            outcome = failures.fail(Member.labelled(label), stopped.cause)
        except SystemExit as error:
            outcome = failures.fail(Member.labelled(label), runner.cause_of(error))
        yield outcome
