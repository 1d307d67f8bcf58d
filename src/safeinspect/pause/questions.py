"""Putting questions about nodes: making the jobs, running them within a request's time, and knowing what is stale."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from safeinspect import static
from safeinspect.config import settings
from safeinspect.guard.depth import headroom
from safeinspect.jobs import failures, timing
from safeinspect.jobs.evaluator import Evaluator
from safeinspect.jobs.formatter import Formatter
from safeinspect.jobs.gates import ClickGate, OpenGate
from safeinspect.jobs.outcomes import Raised, identity_of
from safeinspect.jobs.records import Action, Failure, Hop, Job, Member, Outlined, Purpose, Row
from safeinspect.jobs.steps import Expression
from safeinspect.jobs.style import BARE, Style
from safeinspect.pause.dispatcher import Dispatcher
from safeinspect.pause.nodes import Node
from safeinspect.pause.origins import Origins
from safeinspect.pause.permissions import explanation, is_permitted

_SHARE_FOR_LEAVES = 0.1  # of a request, kept for the parts of the containers whose text failed


class _Program:
    """What all pauses know about the live process."""

    changes = 0
    settings: settings.Settings | None = None


def note_change() -> None:
    """The program may have changed, so that nothing that any inspector has read can be trusted."""
    _Program.changes += 1


class Questions:
    def __init__(self, formatter: Formatter) -> None:
        evaluator = Evaluator(formatter)
        self.formatter = formatter
        self.traits = evaluator.gateway.traits
        self.dispatcher = Dispatcher(evaluator)
        self.roots: dict[int, Node] = {}  # by the address of the value
        self._follower = evaluator.follower
        self._origins = Origins(self.traits)
        self._values = evaluator.follower.values
        self._outcomes = evaluator.gateway.outcomes
        self._root_values: dict[int, object] = {}
        self._stored: list[dict[Style, Any]] = []  # the rows and listings that took no code
        self._allowance: timing.Allowance | None = None  # during a request
        self._changes = _Program.changes
        self._watch_has_run = False  # in the program, during the last request

    @property
    def is_current(self) -> bool:
        return self._changes == _Program.changes

    def add_root(self, node: Node, value: object) -> None:
        self.roots[id(value)] = node
        self._values[node.key] = self._root_values[node.key] = value

    def supply(self, node: Node, value: object) -> None:
        """Give a node its value, which was found without following its path."""
        self._values[node.key] = value

    def live_value(self, node: Node) -> Any:
        with self.request():
            self.catch_up()
            self.dispatcher.try_statically(self._job(Action.REACH, node, BARE))
        return self.reached_value(node)

    def held_value(self, node: Node) -> Any:
        value = self.live_value(node)
        return static.ABSENT if self._follower.rests_on_undone_writes(node.key) else value

    def reached_value(self, node: Node) -> Any:
        value = self._values.get(node.key, static.ABSENT)
        return static.ABSENT if type(value) is Raised else value

    @contextlib.contextmanager
    def request(self) -> Iterator[None]:
        if self._allowance is not None:
            yield
            return
        with headroom():
            current = settings.current()
            if current is not _Program.settings:
                _Program.settings = current
                timing.forget()
                for problem in current.problems:
                    self.dispatcher.tell_once(problem)
            self.traits.clear()
            if self._watch_has_run or self.formatter.program_may_be_running():
                self._forget_stored()
            if self._watch_has_run:
                self._watch_has_run = False
                self._forget_rows()
            self._allowance = timing.Allowance(current)
            try:
                yield
            finally:
                self._allowance = None

    def restart_clock(self) -> None:
        if self._allowance is not None:
            self._allowance = timing.Allowance(settings.current())

    def ask(self, action: Action, node: Node, style: Style) -> Any:
        return self.ask_all(action, [(node, style)])[0]

    def ask_all(self, action: Action, wanted: Sequence[tuple[Node, Style]], *, leave_time: bool = False) -> list[Any]:
        """A result or a Failure for each. `leave_time` keeps some of the request back for follow-up questions."""
        results = self._look(action, wanted, leave_time)
        # The value comes first and alone, so that its text and its listing still get their protection.
        unreached = [
            index
            for index, result in enumerate(results)
            if self._is_permitted(result, *wanted[index]) and result.member.purpose is Purpose.VALUE
        ]
        if unreached and action is not Action.CALL:
            for index in unreached:
                results[index] = self.run_in_program(Action.REACH, *wanted[index])
                self._watch_has_run |= _is_watch(wanted[index][0])
            reached = [index for index in unreached if results[index] is None]
            for index, result in zip(reached, self._look(action, [wanted[index] for index in reached], leave_time)):
                results[index] = result
        for index, (node, style) in enumerate(wanted):
            if self._is_permitted(results[index], node, style):
                results[index] = self.run_in_program(action, node, style)
            if type(results[index]) is Failure:
                self._report(results[index], style)
        return results

    def _look(self, action: Action, wanted: Sequence[tuple[Node, Style]], leave_time: bool) -> list[Any]:
        results = [self.dispatcher.try_statically(self._job(action, node, style)) for node, style in wanted]
        pending = [index for index, result in enumerate(results) if type(result) is Member]
        for (node, _), result in zip(wanted, results):
            if type(result) is Row or type(result) is list or (type(result) is Outlined and None not in result.parts):
                self._stored.append(node.listings if type(result) is list else node.rows)
        if pending:
            # The static try has shown how far along each path the live process can go.
            places = [self._place(wanted[index][0]) for index in pending]
            jobs = [
                (self._job(action, *wanted[index], self._origins.of(*place)), results[index])
                for index, place in zip(pending, places)
            ]
            current = settings.current()
            reserve = current.request_timeout * _SHARE_FOR_LEAVES if leave_time and not wanted[0][1].bare else 0
            answers = self.dispatcher.run(jobs, self._allowance or timing.Allowance(current), reserve)
            for index, result in zip(pending, answers):
                results[index] = result
            if wanted[0][1].asked:
                self.restart_clock()
            for index, (job, _), place in zip(pending, jobs, places):
                if type(results[index]) is Failure:
                    self._origins.keep_if_slow(*place, job.origin)
        return results

    def run_in_program(self, action: Action, node: Node, style: Style) -> Any:
        """The answer, with nothing refused and no time limit."""
        return self.dispatcher.run_in_program(self._job(action, node, style), OpenGate())

    def reach_as_click(self, node: Node, style: Style) -> None:
        """Follow the node's path in the program, and keep what it gives for the rest of the pause."""
        self.dispatcher.drop_copy()
        with headroom():
            self.dispatcher.run_in_program(self._job(Action.REACH, node, style), ClickGate())
        note_change()
        self.restart_clock()

    def rehearse(self, nothing: Node, call: Node) -> Failure | None:
        with headroom():
            return self.dispatcher.rehearse(self._job(Action.CALL, nothing, BARE), self._job(Action.CALL, call, BARE))

    def note_command(self) -> None:
        self._outcomes.forget_clicked_text()
        note_change()
        self.restart_clock()

    def _report(self, failure: Failure, style: Style) -> None:
        failures.report(failure)
        if self.formatter.has_pane and not style.trial and (line := explanation(failure)):
            self.formatter.tell_user(line)

    def _is_permitted(self, result: object, node: Node, style: Style) -> bool:
        if type(result) is not Failure or result.member.has_parts:
            return False  # A container is left to `Rows`, since another of its elements may crash.
        is_watch = _is_watch(node) and result.member.purpose is Purpose.VALUE
        return is_permitted(result, style, is_watch=is_watch)

    def catch_up(self) -> None:
        """If the program has changed, keep only the roots and what was clicked."""
        if not self.is_current:
            self._changes = _Program.changes
            self._forget_computed()
            self._forget_rows()

    def close(self) -> None:
        self.roots.clear()
        self._root_values.clear()
        self._forget_computed()
        self._outcomes.forget_clicked()

    def _forget_rows(self) -> None:
        for node in self.roots.values():
            node.forget()

    def _forget_stored(self) -> None:
        """A thread that is not paused may have changed anything. What took no code to read is read again."""
        self._follower.forget(self._root_values)
        self._origins.renew()
        self._outcomes.forget_stored()
        while self._stored:
            self._stored.pop().clear()

    def _forget_computed(self) -> None:
        self.dispatcher.drop_copy()
        self._stored.clear()
        self._forget_stored()
        self._outcomes.forget_computed()
        self.traits.clear()

    def _job(self, action: Action, node: Node, style: Style, origin: int = 0) -> Job:
        path = []
        for each in node.lineage():
            value = self._values.get(each.key, static.ABSENT)
            identity = 0 if value is static.ABSENT else identity_of(value)
            path.append(Hop(each.key, each.step, identity, each.extended or style.asked))
        return Job(action, tuple(path), style, origin)

    def _place(self, node: Node) -> tuple[int, object]:
        """The node's place, as `Origins` wants it, and the last value on its path that the live process has."""
        steps = []
        while (value := self.reached_value(node)) is static.ABSENT and node.parent is not None:
            steps.append(node.step)
            node = node.parent
        return hash((identity_of(value), id(type(value)), *steps)), value


def _is_watch(node: Node) -> bool:
    return isinstance(node.step, Expression) and node.step.is_watch
