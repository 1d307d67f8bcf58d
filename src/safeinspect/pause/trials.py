"""Trying functions out, each with its full time. The user's mode, rules and request limit play no part."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from safeinspect.guard import runner
from safeinspect.guard.recursion import Stopped
from safeinspect.jobs import failures, steps
from safeinspect.jobs.evaluator import Evaluator
from safeinspect.jobs.formatter import Formatter
from safeinspect.jobs.records import Action, Call, Failure, Hop, Job, Member
from safeinspect.jobs.style import Style
from safeinspect.jobs.timing import Pace
from safeinspect.snapshot import load, new_supervisor

_origins = itertools.count(1)


def try_in_copies(calls: Sequence[Call], seconds: float) -> Iterator[Any]:
    """The result of each call, or its Failure, as soon as it is known; then each `Gap`. Raises NoSnapshot."""
    evaluator, jobs = Evaluator(Formatter()), []
    for call in calls:
        evaluator.follower.values[id(call)] = call
        # A new origin, so that no call inherits the short try of one that timed out.
        jobs.append(Job(Action.CALL, (Hop(id(call), steps.Root(), id(call), False),), Style(), next(_origins)))
    supervisor, done = new_supervisor(evaluator), 0
    try:
        while done < len(jobs):
            for outcome in supervisor.run(jobs[done:], Pace(seconds, seconds, math.inf)):
                yield outcome.blaming(Member.labelled(calls[done].label)) if type(outcome) is Failure else outcome
                done += 1
        yield from supervisor.gaps
    finally:
        supervisor.stop()


def run_in_sandbox(work: Callable[[Callable[[Any], None]], None], seconds: float, *, cut_off: bool) -> Iterator[Any]:
    """See `snapshot.sandbox.run`, which not every system can import."""
    from safeinspect.snapshot import sandbox

    return sandbox.run(load()(), work, seconds, cut_off=cut_off)


def try_under_guard(calls: Sequence[Call], seconds: float) -> Iterator[Any]:
    """As `try_in_copies`, but in this process, for a system with no fork."""
    for label, function in calls:
        try:
            outcome = runner.run(function, label, seconds=seconds)
        except Stopped as stopped:
            outcome = failures.fail(Member.labelled(label), stopped.cause)
        except SystemExit as error:
            outcome = failures.fail(Member.labelled(label), runner.cause_of(error))
        yield outcome
