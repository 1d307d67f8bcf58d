"""A question that needs the program's code, and how it reaches a copy of the process.

A copy has all the objects that the program had when it was made, at the same addresses. So a job is sent as the address
of the last value on its way that the copy is known to have, and the steps that lead on from there.
"""

from __future__ import annotations

import types
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from itertools import chain, takewhile
from operator import attrgetter
from typing import Any, cast

from safeinspect import failures, static, timing
from safeinspect.base.causes import Reason, Refusal
from safeinspect.cpython.copies import new_objects
from safeinspect.failures import Failure, Member, Patience, Purpose
from safeinspect.guard import devices
from safeinspect.guard.transaction.inputs import Watch
from safeinspect.inspection.answers import Raised
from safeinspect.inspection.evaluator import Evaluator
from safeinspect.inspection.gates import ClosedGate
from safeinspect.inspection.nodes import Attribute, EmptySlot, Line, Node, Sample
from safeinspect.inspection.records import Action, Outlined, Row, Style
from safeinspect.snapshot import NEEDS_A_FRESH_COPY
from safeinspect.static import text

_PARTS = text.Reach(20_000)
_weak_reference_offset = vars(type)["__weakrefoffset__"].__get__


class Job:
    __slots__ = (
        "action",
        "defers_text",
        "evaluator",
        "member",
        "node",
        "only_reads",
        "patience",
        "style",
    )

    def __init__(self, action: Action, node: Node, style: Style, member: Member, evaluator: Evaluator) -> None:
        self.action, self.node, self.style, self.member = action, node, style, member
        self.patience = Patience.USUAL
        self.only_reads = False  # whether it is known to leave a copy fit for the getters that follow
        self.defers_text = False  # whether a copy is to run only its getter, and leave the text for a later turn
        self.evaluator = evaluator  # of its request

    def with_action(self, action: Action) -> Job:
        job = Job(action, self.node, self.style, self.member, self.evaluator)
        job.patience = self.patience
        return job

    @property
    def is_computed(self) -> bool:
        """Whether code has to run for the value itself, as against one that the program has stored."""
        return self.member.purpose is Purpose.VALUE

    @property
    def getter_name(self) -> str:
        """Empty if the program has the value already, or if it is a slot, which no other getter is to fill."""
        is_getter = self.is_computed and type(self.node.step) is not EmptySlot
        return (self.node.attribute_name or "") if is_getter else ""

    @property
    def subject(self) -> object:
        """The last value on its way that the program has. A method or an exception is made anew, so it is its owner."""
        values = self.evaluator.values
        value = values.reached(values.last_reached(self.node)[0])
        if type(value) is types.MethodType:
            return value.__self__
        return value.owner if type(value) is Raised else value

    def active_parts(self) -> list[object]:
        """The values whose own code runs for the subject's text."""
        return text.Survey(self.subject, _PARTS, self.evaluator.access.traits).active

    def is_bound_to_the_process(self) -> bool:
        """Whether it is plain, with no copy made, that a copy could not answer it."""
        values = self.active_parts() if self.member.has_parts else [self.subject]
        return bool(values) and all(map(devices.is_bound_to_the_process, values))

    def whereabouts(self) -> Hashable:
        start, ahead = self.evaluator.values.last_reached(self.node)
        kind = id(type(self.evaluator.values.reached(start)))
        # A getter may be quick in a listing, and slow only when another kind of request runs it without its siblings.
        return self.action, self.style.trial, self.style.options, id(self.subject), kind, *(node.step for node in ahead)

    def witnesses(self) -> list[object]:
        """A list has no weak references, but is slow only because of what it holds. Failing that, the pause will do."""
        value = self.subject
        is_referable = _weak_reference_offset(type(value))
        parts = [value] if is_referable else self.active_parts()
        return parts if parts and all(map(_weak_reference_offset, map(type, parts))) else [self.evaluator.kept]


def _in_built_in_form(action: Action, result: Any) -> Any:
    """The commonest results as built-in values, which are several times quicker to send than our own classes."""
    if type(result) is Row:
        return "row", tuple(result)
    if type(result) is timing.Turn:
        return "turn", int(result)
    if action is Action.LINES and type(result) is list and all(type(line.step) is Attribute for line in result):
        return "members", [(name, tuple(step), *rest) for name, step, *rest in result]
    return ("tuple", result) if type(result) is tuple else result


_REBUILD: dict[str, Callable[[Any], Any]] = {
    "row": Row._make,
    "turn": timing.Turn,
    "members": lambda members: [Line(name, Attribute(*step), *rest) for name, step, *rest in members],
    "tuple": tuple,
}


class Courier:
    """Both ends of the exchange with a copy, or its branches. It is made just before the fork, so they have it too.

    Only one kind of copy serves a second request: that which holds a value for which a click has waited, and cannot
    branch. It stands for the program as a stock debugger would have left it, so each row's getter runs there again.
    """

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, self._kept = evaluator, evaluator.kept
        values = list(chain(self._kept.held.values(), evaluator.answers.known.values()))
        self._inherited = dict(zip(map(id, values), values))  # Holding them keeps their addresses from being reused.
        self._starts: dict[Node, int] = {}
        # The rest is used in the copy.
        self._request: int | None = None  # the number of the last
        self._has_made_text = False  # in this request
        self._read_earlier: set[Hashable] = set()
        self._closed = ClosedGate()
        self._watch = Watch()  # One getter may have made the collections of several samples.

    # In the program

    def describe(self, jobs: Sequence[Job]) -> list[Any] | None:
        """None if the copy is too old for one of them."""
        described = []
        for job in jobs:
            node, steps, answers = job.node, [], job.evaluator.answers
            while (address := self._address_of(node, job.evaluator.values.reached(node))) is None:
                if node.parent is None:
                    return None
                is_on_call = node.parent in answers.with_origins_on_call
                steps.append((node.step, node.is_extended, answers.samples.get(node.parent), is_on_call))
                node = node.parent
            patience = Patience.EXTENDED if job.node.is_extended and not steps else job.patience
            question = job.action, address, steps, job.style, patience
            described.append((*question, job.is_computed, job.only_reads, job.defers_text, answers.number))
        return described

    def _address_of(self, node: Node, value: object) -> int | None:
        """If the copy has the node's value. An origin's is still the same when the program has made a new one."""
        if value is not static.ABSENT and type(value) is not Raised and id(value) in self._inherited:
            self._starts[node] = id(value)
        return self._starts.get(node)

    def result_of(self, answer: tuple[Any, ...]) -> Any:
        form, result = answer
        return _REBUILD[form](result)

    # In the copy

    def begin(self, gate: Any) -> None:
        self._evaluator.access.gate = gate
        if not self._evaluator.answers.has_run_in_program:
            self._evaluator.answers.made_in_copy = {}

    def prepare(self) -> None:
        self._evaluator.formatter.prepare_copy()

    def answer(self, described: Any) -> Any:
        action, address, steps, style, patience, is_computed, only_reads, defers_text, request = described
        evaluator, answers, roots = self._evaluator, self._evaluator.answers, self._kept.roots
        is_later, self._request = self._request not in (None, request), request
        if is_later:
            self._has_made_text, self._read_earlier = False, set(answers.known)
        node = roots.get(address)
        if node is None:
            node = roots[address] = Node()
            self._kept.held[node] = self._inherited[address]
        node.is_extended = False
        answers.with_origins_on_call.clear()
        for step, is_extended, sample, is_on_call in reversed(steps):
            answers.samples[node] = sample
            if is_on_call:
                answers.with_origins_on_call.add(node)
            node = node.child(step)
            node.is_extended = is_extended
        if is_later and not evaluator.formatter.holds_values and (failure := self._call_again(node, style, patience)):
            return failure
        # Only a new listing replaces a value that the editor may still open.
        is_outdated = action is Action.ROW and node in self._read_earlier and not node.is_extended
        if is_outdated and (defers_text or id(type(evaluator.values.reached(node))) in static.SCALARS):
            node = node.renewed()
        may_be_listed = action is Action.LINES or style.trial or (action is Action.REACH and node.is_extended)
        if not (is_computed and may_be_listed) or action is Action.SAMPLE:
            answers.made_in_copy = None  # No listing of a getter's items follows, so this copy is spared the cost.
        result = NEEDS_A_FRESH_COPY if action is Action.LINES and self._has_made_text else None
        if action is Action.ROW and is_computed:
            result = self._row_before_any_text(node, style, patience, defers_text)
        elif action is Action.SAMPLE:
            result = self._sample(node, style, patience)
        if result is None:
            self._has_made_text |= action is Action.ROW and not only_reads
            result = evaluator.answer(action, node, style, patience)
        if answers.made_in_copy is not None:
            answers.made_in_copy.update(new_objects())
        return _in_built_in_form(action, result)

    def _call_again(self, node: Node, style: Style, patience: Patience) -> Failure | None:
        """The debugger by itself would now run the getters on the way to a listed item for a second time.

        One that has cached its items gives them again, unchanged. After any other outcome `origins` gives this one up.
        """
        evaluator, known = self._evaluator, self._evaluator.answers.known
        item = next((each for each in node.way_up() if each.fingerprint and each.parent in known), None)
        if item is None or item.parent is None or any(each.is_extended for each in node.way_up()):
            return None
        getters = list(takewhile(attrgetter("member_name"), item.parent.way_up()))  # An outer item stays as it is.
        if not getters:
            return None
        for key in [key for key in known if (key[0] if type(key) is tuple else key) in (item, *getters)]:
            del known[key]
        if failure := evaluator.answer(Action.REACH, item, style, patience):
            return cast(Failure, failure)
        if evaluator.values.is_as_listed(item):
            return None
        return failures.fail(Member.labelled(getters[0].member_name), Refusal(Reason.NOT_IN_A_COPY))

    def _sample(self, node: Node, style: Style, patience: Patience) -> Any:
        answer, watch = self._evaluator.answer, self._watch
        failure = watch.call(partial(answer, Action.REACH, node, style, patience))
        sample = failure or answer(Action.SAMPLE, node, style, patience)
        return sample._replace(inputs=watch.inputs) if type(sample) is Sample else sample

    def _row_before_any_text(self, node: Node, style: Style, patience: Patience, defers_text: bool) -> Any:
        """Run the row's getter. Gives what the job comes to without its text, or None if that is to be made now."""
        evaluator, closed = self._evaluator, self._closed
        # Here the code itself is quicker than its proof. But with a proof, a listing after a trial can use this copy.
        closed.wants_proofs = style.trial
        if self._has_made_text and type(evaluator.answer(Action.REACH, node, style, patience, closed)) is Member:
            return NEEDS_A_FRESH_COPY
        if failure := evaluator.answer(Action.REACH, node, style, patience):
            return failure
        row = evaluator.answer(Action.ROW, node, style, patience, closed)
        if type(row) is not Member and not (defers_text and type(row) is Outlined):
            return row
        if not defers_text:
            return None
        traits = evaluator.access.traits.of(evaluator.values.reached(node))
        is_probed = evaluator.formatter.probes_values and traits.has_probes_in_python
        return timing.Turn.PROBES if is_probed else timing.Turn.TEXT
