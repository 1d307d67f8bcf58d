"""Refusing a run of values at once, when they would all make the very call that has just been refused.

Hundreds of rows may each begin by using one connection, or by opening one file. A refusal is the slowest kind of
answer, since it ends a look or spoils a copy. But a proof follows a simple member up to its first unknown call. If the
refusal came from inside that call, then any member that is proved to reach it in the same way, and with the same
objects as arguments, would be refused too. Members that pass anything of their own, such as a key, are each tried.
"""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Hashable, Iterator, Sequence
from functools import partial
from itertools import takewhile
from typing import Any

from safeinspect import static, timing
from safeinspect.base.causes import KIND_OF_EFFECT
from safeinspect.failures import Failure, Purpose
from safeinspect.inspection.jobs import Job
from safeinspect.static import blame
from safeinspect.static.purity import Waypoint

_SHORTEST_RUN = 12  # Fewer are not worth the new copy that the jobs after them would need.


class Repeats:
    """For one listing. Its `run` takes the place of the function that it is given, for a `timing.Schedule`."""

    def __init__(self, run: timing.Run[Job]) -> None:
        self._run = run
        self._refused: tuple[Job, Failure, list[Waypoint]] | None = None  # The way keeps its operands' addresses taken.

    def run(self, jobs: Sequence[Job], pace: timing.Pace) -> Generator[Any, None, None]:
        refusals = self._refusals_for(jobs)
        if not refusals:
            with contextlib.closing(self._run(jobs, pace)) as results:
                for done, (result, job) in enumerate(zip(results, jobs), 1):
                    yield result
                    self._refused = None
                    is_refused = type(result) is Failure and result.reason in KIND_OF_EFFECT
                    if is_refused and len(jobs) - done >= _SHORTEST_RUN:
                        self._refused = job, result, _way_to_refusal(job, result)
                        if refusals := self._refusals_for(jobs[done:]):
                            break
        yield from refusals

    def _refusals_for(self, jobs: Sequence[Job]) -> list[Failure]:
        """For those at the start that repeat the last refusal, if they are many."""
        if self._refused is None or not self._refused[2]:
            return []
        first, failure, way = self._refused
        repeats = list(takewhile(partial(_is_repeat, first, set(_calls_on(way))), jobs))
        if len(repeats) < min(_SHORTEST_RUN, len(jobs)):
            return []
        return [failure if job.member == failure.member else failure._replace(member=job.member) for job in repeats]


def _way_of(job: Job) -> list[Waypoint]:
    """How far the proof of the job's member gets. It is empty unless that member is all that the job has to run."""
    traits, reached, name = job.evaluator.access.traits, job.evaluator.values.reached, job.member.name
    if job.member.purpose is Purpose.TEXT:
        value = reached(job.node)
        return traits.prover.way_to_text(value) if value is not static.ABSENT and traits.has_inert_probes(value) else []
    owner = reached(job.node.parent) if job.node.parent and job.getter_name == name else static.ABSENT
    return [] if owner is static.ABSENT else traits.prover.way_to_attribute(owner, name)


def _way_to_refusal(job: Job, failure: Failure) -> list[Waypoint]:
    """The part of the job's way that the real call was still on when it was refused."""
    sites = (site for site in failure.trace if not blame.is_tool_file(site.path))
    return [point for point, _ in takewhile(lambda pair: pair[0].is_at(pair[1]), zip(_way_of(job), sites))]


def _calls_on(way: list[Waypoint]) -> Iterator[Hashable]:
    """Each is equal for two ways that lead through the same instructions to a call with the same operands."""
    route: tuple[object, ...] = ()
    for point in way:
        route += id(point.code), point.index_in_listing
        if point.operands:
            yield route, *map(id, point.operands)


def _is_repeat(first: Job, refused_calls: set[Hashable], job: Job) -> bool:
    is_alike = (job.action, job.style, job.node.parent) == (first.action, first.style, first.node.parent)
    is_alike &= job.member == first.member or job.member.purpose is first.member.purpose is Purpose.VALUE
    return is_alike and not refused_calls.isdisjoint(_calls_on(_way_of(job)))
