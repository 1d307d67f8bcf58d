"""Calling a getter once more, to learn what changes between two of its calls.

An item that holds a new token looks just like another item with another id. So before `fingerprints` gives an item up,
and before the program itself runs the getter, one more look takes a sample. `differences` judges by it.
"""

from __future__ import annotations

import signal
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, Protocol

from safeinspect import static
from safeinspect.config.settings import Settings
from safeinspect.guard import threads
from safeinspect.guard.transaction.inputs import Input
from safeinspect.inspection.answers import Kept
from safeinspect.inspection.evaluator import Evaluator
from safeinspect.inspection.nodes import Node, Sample
from safeinspect.inspection.origins import Origins
from safeinspect.inspection.records import BARE, Action, Style
from safeinspect.static import blame


class Request(Protocol):
    """What is needed of the request that is under way, which itself comes here when an item is missing."""

    evaluator: Evaluator
    kept: Kept
    origins: Origins
    settings: Settings

    def ask(self, action: Action, wanted: Sequence[tuple[Node, Style]]) -> list[Any]: ...
    def live_value(self, node: Node) -> Any: ...
    def retire_copy(self) -> None: ...
    def restart_clock(self) -> None: ...


def take(request: Request, nodes: Iterable[Node]) -> bool:
    """For the collections of those that are new items. True if one has got a sample that it did not have."""
    samples = request.evaluator.answers.samples
    parents = (node.parent for node in nodes if node.fingerprint and node.fingerprint.needs_sample)
    due = dict.fromkeys(each for each in parents if each and each not in samples)
    samples.update(due)  # Taking one may lead back here.
    # An inner collection is reached by way of an outer one's item, and so needs that one's sample.
    for _, level in groupby(sorted(due, key=_depth), _depth):
        new = []
        for collection in level:
            if request.live_value(collection) is static.ABSENT:
                new.append(collection)
            else:  # The program has made it since, and another call would only give the same.
                samples[collection] = request.kept.samples.get(collection)
        samples.update(zip(new, _from_new_calls(request, new)) if new else ())
    return any(map(samples.get, due))


def take_before_run(request: Request, node: Node) -> bool:
    """The program is about to run the getters on the way here. True if any sample was due.

    All else that has been listed under the first of them needs its sample now too, since it may store its value.
    """
    samples = request.evaluator.answers.samples
    samples.clear()  # One may have come from an origin.
    request.live_value(node)
    start, ahead = request.evaluator.values.last_reached(node)
    take(request, [*start.way_up(), *(ahead[0].subtree() if ahead else ())])
    request.kept.samples.update(samples)
    return bool(samples)


def _from_new_calls(request: Request, collections: list[Node]) -> list[Sample | None]:
    request.retire_copy()
    results = request.ask(Action.SAMPLE, [(each, BARE._replace(trial=True)) for each in collections])
    request.retire_copy()
    request.restart_clock()
    others = Input.OUTSIDE if _may_change_at_any_moment(request) else Input.NONE
    return [each._replace(inputs=each.inputs | others) if type(each) is Sample else None for each in results]


def _may_change_at_any_moment(request: Request) -> bool:
    """Whether the program has a thread that has run since the listing, or a signal handler on a timer."""
    if request.settings.mode != "snapshot":  # The guard would have kept the call that it listed.
        return False
    if threads.free_threads() and not request.origins.have_threads_rested():
        return True
    return bool(blame.signal_handlers()) and any(signal.getitimer(signal.ITIMER_REAL))


def _depth(node: Node) -> int:
    return len(list(node.way_up()))
