"""Which copy answers a question: a fresh one of the program, or a branch of one that was kept for a value.

A computed value goes with the copy that made it, and nearly always its getter can simply run again. Two kinds cannot be
had that way, so their copy is set aside as an origin. What is under them is then read in branches: forks of the origin.

- A value for which a click has waited would take as long again.
- The items of a computed collection may come in another order at the next call, or be other ones, and then a row would
  open as its neighbour. Their origin is the copy that listed them. It differs from the program only by that one call,
  so it serves for as long as nothing in the program has run. After that it is kept in reserve: `fingerprints` looks for
  each item in a new call, and the origin serves only those that are missing there.

Some hosts call a getter again whenever an item is opened, so there an item lasts only if the getter caches something.
Where no cache has been seen, the origin is merely on call. The items come from a new call until one of them differs.
A second call in the origin, just as the debugger's would be, then shows whether there was a cache after all.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator, Iterator, Sequence
from itertools import takewhile
from typing import Any

from safeinspect.base.causes import Reason
from safeinspect.base.clock import monotonic
from safeinspect.config import settings
from safeinspect.failures import Failure
from safeinspect.inspection.answers import Kept
from safeinspect.inspection.jobs import Courier, Job
from safeinspect.inspection.nodes import Doubt, Line, Listed, Node
from safeinspect.inspection.records import BARE, Action
from safeinspect.snapshot import Copies, OriginLost
from safeinspect.static import blame
from safeinspect.timing import Pace

_NOT_ASKED = object()
_MOST_LISTINGS = 16  # Each holds a process.
_MOST_IN_RESERVE = 4  # Each also holds the old contents of whatever memory the program's threads have written since.


class _Origin:
    def __init__(self, copies: Copies | None = None, clicked: Node | None = None) -> None:
        self.copies = copies
        self.clicked = clicked  # the value to compute, whenever there are no copies that have it
        self.is_on_call = False

    @property
    def serving(self) -> Copies | None:
        return None if self.copies is None or self.copies.is_lost else self.copies

    def kill(self) -> None:
        if self.copies is not None:
            self.copies.kill()


class Origins:
    """Those of one pause, and the copies of the program itself."""

    def __init__(self, *, keeps_listings: bool) -> None:
        self.of_program = Copies()
        self._keeps_listings = keeps_listings
        self._of_clicks: dict[Node, _Origin] = {}
        self._of_items: dict[Node, _Origin] = {}
        self._in_reserve: dict[Node, _Origin] = {}  # those of the other items
        self._on_call: dict[Node, _Origin] = {}  # by item; it stays here while it serves in `_of_items` too
        self._of_collections: dict[Node, _Origin] = {}  # until the rest of the listing's rows have been made
        self._of_pages: dict[Node, _Origin] = {}  # by collection, for the next page of its items
        self._listings: list[_Origin] = []  # in the order in which they are given up
        self._activity: object = None  # of the program's threads, when it was last asked for
        self._first_activity: object = _NOT_ASKED

    def add_click(self, node: Node) -> None:
        self._of_clicks.setdefault(node, _Origin(clicked=node))

    def drop_click(self, node: Node) -> None:
        self._of_clicks.pop(node, _Origin()).kill()

    def retire(self) -> None:
        """Later jobs get a fresh copy or branch."""
        self._of_collections.clear()
        kept = (origin.copies for origin in (*self._of_clicks.values(), *self._listings) if origin.copies)
        for copies in (self.of_program, *kept):
            copies.retire()

    def stop(self) -> None:
        """The program is about to change, or has."""
        try:
            for table in (self._of_items, self._in_reserve, self._of_collections, self._of_pages):
                table.clear()
            self._keep_last_listings(0)
        finally:
            self.note_change()

    def note_change(self) -> None:
        """The program has changed, although not by a command, as when another thread has run to its own stop."""
        try:
            for origin in self._of_clicks.values():
                origin.kill()
        finally:
            self.note_look_in_program()

    def note_look_in_program(self) -> None:
        try:
            self._of_collections.clear()
            self._note_outdated()
        finally:
            self.of_program.stop()

    def close(self) -> None:
        self.stop()
        self._of_clicks.clear()

    def check_listings(self) -> None:
        if self._listings:
            self._note_activity()

    def have_threads_rested(self) -> bool:
        """Whether none of the program's other threads has run since a computed value was first listed."""
        activity = self.of_program.activity()
        return activity is not None and activity == self._first_activity

    def _note_activity(self) -> None:
        earlier, self._activity = self._activity, self.of_program.activity()
        if self._first_activity is _NOT_ASKED:
            self._first_activity = self._activity
        if self._activity is None or self._activity != earlier:
            self._note_outdated()

    def _note_outdated(self) -> None:
        self._put_in_reserve(list(self._of_items), unless=Doubt.LOOK_ALIKE)
        self._of_pages.clear()
        self._on_call.clear()
        self._keep_last_listings(min(_MOST_IN_RESERVE, sum(not each.is_on_call for each in self._listings)))

    def _put_in_reserve(self, items: list[Node], unless: Doubt) -> None:
        """Not with this much doubt: a new call is then likelier to give another item than the origin a stale one."""
        self._in_reserve.update((item, self._of_items.pop(item)) for item in items if item.doubt < unless)

    def _keep_last_listings(self, count: int) -> None:
        while len(self._listings) > count:
            self._listings[0].kill()
            del self._listings[0]  # only now, since a signal handler may raise

    def _on_the_way(self, node: Node) -> list[_Origin]:
        """The origins of the node and of those above it, the nearest first."""
        tables = [table for table in (self._of_collections, self._of_clicks, self._of_items) if table]
        return [table[each] for each in node.way_up() for table in tables if each in table] if tables else []

    def copies_for(self, node: Node) -> Copies:
        return self._first_serving(self._on_the_way(node))

    def _first_serving(self, origins: list[_Origin]) -> Copies:
        return next(filter(None, (origin.serving for origin in origins)), self.of_program)

    def run(self, jobs: Sequence[Job], pace: Pace, new_courier: Callable[[], Courier]) -> Iterator[Any]:
        """As `Copies.run`."""
        job = jobs[0]
        if not (self._keeps_listings and job.action is Action.LINES and job.is_computed):
            return self._run_or_fall_back(jobs, pace, new_courier)
        self._note_activity()
        if job.style.offset and job.node in self._of_pages:
            self._of_collections[job.node] = self._of_pages[job.node]
        (lines,) = self._run_or_fall_back([job], pace, new_courier)
        if type(lines) is list:
            self._keep_listing(job, lines)
        return iter([lines])

    def _run_or_fall_back(self, jobs: Sequence[Job], pace: Pace, new_courier: Callable[[], Courier]) -> Iterator[Any]:
        """A job may be run again: in the origin that was in reserve, or without the origin that has failed it."""
        origins, began = self._on_the_way(jobs[0].node), monotonic()
        items = (each for job in jobs for each in job.node.way_up()) if self._on_call else ()
        on_call = {each.parent for each in items if each in self._on_call and self._on_call[each].serving}
        jobs[0].evaluator.answers.with_origins_on_call = on_call
        if self._of_clicks or self._of_items:
            jobs = list(takewhile(lambda each: self._on_the_way(each.node) == origins, jobs))
        with contextlib.closing(self._run_from(origins, jobs, pace, new_courier)) as results:
            for index, result in enumerate(results):
                if type(result) is Failure and self._fall_back(jobs[index], result):
                    break
                yield result
            else:
                return
        if not index:
            yield from self._run_or_fall_back(jobs, self._excused(pace, began), new_courier)

    def _excused(self, pace: Pace, began: float) -> Pace:
        """The time since then has gone into finding the right copy, and is not the request's."""
        self.of_program.tally.seconds_starting += (seconds := monotonic() - began)
        return pace._replace(deadline=pace.deadline + seconds)

    def _fall_back(self, job: Job, failure: Failure) -> bool:
        """True if the job is now to be answered elsewhere."""
        is_missing = failure.reason is Reason.ITEM_MISSING
        if is_missing and (item := _first_served(job.node, self._in_reserve)):
            self._of_items[item] = self._in_reserve.pop(item)
            return True
        if is_missing and (item := _first_served(job.node, self._on_call)) and item not in self._of_items:
            self._of_items.update(pair for pair in self._on_call.items() if pair[1] is self._on_call[item])
            return True
        # The rest is for the outcome of `Courier._call_again`.
        item = None if job.evaluator.formatter.holds_values else _first_served(job.node, self._of_items)
        if item is None or not (is_missing or failure.member.name in (each.member_name for each in item.way_up())):
            return False
        origin = self._of_items[item]
        for table in (self._of_items, self._in_reserve, self._on_call):
            for each in [each for each in table if table[each] is origin]:
                del table[each]
                if is_missing:  # The getter does not cache its items after all, so they go by position.
                    each.amend_fingerprint(would_last=False)
        return True

    def _run_from(
        self, origins: list[_Origin], jobs: Sequence[Job], pace: Pace, new_courier: Callable[[], Courier]
    ) -> Generator[Any, None, None]:
        """In the nearest of these origins that can serve, or else in a copy of the program."""
        first = jobs[0]
        for index, origin in enumerate(origins):
            for _ in range(2):  # A clicked value whose origin is lost in the first try is computed again.
                if origin.clicked and not origin.serving:
                    reach, began = Job(Action.REACH, origin.clicked, BARE, first.member, first.evaluator), monotonic()
                    if failure := self._compute(origin, reach, origins[index + 1 :], pace, new_courier):
                        yield failure
                        return
                    pace = self._excused(pace, began)
                if copies := origin.serving:
                    try:
                        yield from copies.run(jobs, pace, new_courier)
                        return
                    except OriginLost as lost:
                        if lost.was_stuck:  # Only a copy of the program can be made the moment that the lock is free.
                            break
        yield from self.of_program.run(jobs, pace, new_courier)

    def _compute(
        self, origin: _Origin, reach: Job, outer: list[_Origin], pace: Pace, new_courier: Callable[[], Courier]
    ) -> Any:
        """Make a clicked value in a fresh copy, or in a branch of what it is under. Gives its failure, or None."""
        origin.kill()
        self._note_activity()
        self._first_serving(outer).retire()
        (failure,) = self._run_from(outer, [reach], pace, new_courier)
        if failure is None:
            origin.copies = self._first_serving(outer).set_aside(self._activity, at_all_costs=True)
        return failure

    def _keep_listing(self, job: Job, lines: list[Line]) -> None:
        collection, steps = job.node, [line.step for line in lines if type(line.step) is Listed]
        items = self._own_nodes(collection, steps, job.evaluator.kept)
        listed = [step.fingerprint for step in steps if step.fingerprint and step.fingerprint.can_be_opened]
        wanted = [each for each in listed if each.would_last]
        # An origin cannot tell a cache from what a thread or a handler has changed since.
        is_useful = wanted or (listed and self._activity is not None and not blame.signal_handlers())
        copies = self.copies_for(collection).set_aside(self._activity) if is_useful else None
        if copies is None:
            return
        origin = self._of_collections[collection] = _Origin(copies)
        origin.is_on_call = not wanted
        self._listings = sorted([*self._listings, origin], key=lambda each: not each.is_on_call)
        self._make_room()
        if origin.is_on_call:
            self._on_call.update((item, origin) for item in items if item.fingerprint)
            return
        self._of_pages[collection] = origin
        self._of_items.update(dict.fromkeys(items, origin))
        if self._activity is None:
            self._note_outdated()
        elif blame.signal_handlers():  # Nothing tells whether one has run, but few do during a pause.
            if all(each.is_programs_own for each in wanted):  # Those keep their order.
                del self._of_pages[collection]
            else:
                items = [item for item in items if item.fingerprint]  # The others lead to further pages.
            self._put_in_reserve(items, unless=Doubt.NAMELESS)

    def _own_nodes(self, collection: Node, steps: list[Listed], kept: Kept) -> list[Node]:
        """An earlier listing may still be open, as in a hover, so it keeps its nodes. But clicks and failures last."""
        tables, lines = (self._of_items, self._in_reserve, self._on_call), set(steps)
        earlier = {item for item in collection.children if item.step in lines and any(item in each for each in tables)}
        for node in (*self._of_clicks, *kept.nodes_with_outcomes()) if earlier else ():
            for item in earlier.intersection(node.way_up()):
                earlier.remove(item)
                for table in tables:
                    table.pop(item, None)
        for item in earlier:
            item.renewed()
        return [collection.child(step) for step in steps]

    def _make_room(self) -> None:
        self._keep_last_listings(_MOST_LISTINGS)
        while sum(each.copies.megabytes for each in self._listings[:-1] if each.copies) > settings.current().memory_mb:
            self._keep_last_listings(len(self._listings) - 1)


def _first_served(node: Node, origins: dict[Node, _Origin]) -> Node | None:
    """The nearest item on the way to the node that has one of these origins, and can still get a branch of it."""
    return next((each for each in node.way_up() if each in origins and origins[each].serving), None)
