"""A question that needs the program's code, and how it reaches a copy of the process.

A copy has all the objects that the program had when it was made, at the same addresses. So a job is sent as the address
of the last value on its way that the copy is known to have, and the steps that lead on from there.
"""

from __future__ import annotations

import types
from collections.abc import Hashable, Sequence
from itertools import chain
from typing import Any

from safeinspect import static
from safeinspect.failures import Member, Patience, Purpose
from safeinspect.guard import devices
from safeinspect.inspection.answers import Raised
from safeinspect.inspection.evaluator import Evaluator
from safeinspect.inspection.nodes import EmptySlot, Node
from safeinspect.inspection.records import BARE, Action, Row, Style
from safeinspect.static import text
from safeinspect.static.fingerprint import Fingerprint
from safeinspect.static.traits import ASKED_OF_ALL

_PARTS = text.Reach(20_000)
_PROBED = (*ASKED_OF_ALL, "__len__", "__getattr__", "__getattribute__")
_NATIVE_MEMBERS = static.ids_of(
    types.WrapperDescriptorType, types.MethodDescriptorType, types.GetSetDescriptorType, types.MemberDescriptorType
)
_weak_reference_offset = vars(type)["__weakrefoffset__"].__get__


class Job:
    __slots__ = ("action", "evaluator", "member", "node", "patience", "probes_later", "style")

    def __init__(self, action: Action, node: Node, style: Style, member: Member, evaluator: Evaluator) -> None:
        self.action, self.node, self.style, self.member = action, node, style, member
        self.patience = Patience.USUAL
        self.probes_later = False  # A copy is to answer None if the row's probes would run the program's code.
        self.evaluator = evaluator  # of its request

    @property
    def getter_name(self) -> str:
        """Empty if the program has the value already, or if it is a slot, which no other getter is to fill."""
        is_getter = self.member.purpose is Purpose.VALUE and type(self.node.step) is not EmptySlot
        return (self.node.attribute_name or "") if is_getter else ""

    @property
    def subject(self) -> object:
        """The last value on its way that the program has. A method or an exception is made anew, so it is its owner."""
        values = self.evaluator.values
        value = values.reached(values.last_reached(self.node)[0])
        if type(value) is types.MethodType:
            return value.__self__
        return value.owner if type(value) is Raised else value

    def is_bound_to_the_process(self) -> bool:
        """Whether it is plain, with no copy made, that a copy could not answer it."""
        values = [self.subject]
        if self.member.has_parts:
            values = text.Survey(self.subject, _PARTS, self.evaluator.access.traits).active
        return bool(values) and all(map(devices.is_bound_to_the_process, values))

    def has_probes_that_may_write(self) -> bool:
        """For a stored value. Many a class has a hook on its attributes that only reads, as torch's modules do."""
        value, traits = self.evaluator.values.reached(self.node), self.evaluator.access.traits
        return _has_probes_in_python(value) and not (traits.has_pure_probes(value) or traits.plain.is_manager(value))

    def whereabouts(self) -> Hashable:
        start, ahead = self.evaluator.values.last_reached(self.node)
        kind = id(type(self.evaluator.values.reached(start)))
        return self.action, id(self.subject), kind, *(node.step for node in ahead)

    def witnesses(self) -> list[object]:
        """A list has no weak references, but is slow only because of what it holds. Failing that, the pause will do."""
        value = self.subject
        is_referable = _weak_reference_offset(type(value))
        parts = [value] if is_referable else text.Survey(value, _PARTS, self.evaluator.access.traits).active
        return parts if parts and all(map(_weak_reference_offset, map(type, parts))) else [self.evaluator.kept]


def _has_probes_in_python(value: object) -> bool:
    """Whether asking for its length or its shape runs the program's Python code, which may keep a record of that."""
    members = (static.find_in_class(type(value), name)[1] for name in _PROBED)
    return any(each is not static.ABSENT and id(type(each)) not in _NATIVE_MEMBERS for each in members)


class Courier:
    """Both ends of the exchange with one copy. It is made just before the fork, so the copy has it too."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, self._kept = evaluator, evaluator.kept
        values = list(chain(self._kept.held.values(), evaluator.answers.known.values()))
        self._inherited = dict(zip(map(id, values), values))  # Holding them keeps their addresses from being reused.
        self._has_text_written = False  # in the copy: whether making a stored value's row has changed that value

    # In the program

    def describe(self, jobs: Sequence[Job]) -> list[Any] | None:
        """None if the copy is too old for one of them."""
        described = []
        for job in jobs:
            node, steps, reached = job.node, [], job.evaluator.values.reached
            while (
                (value := reached(node)) is static.ABSENT or type(value) is Raised or id(value) not in self._inherited
            ):
                if node.parent is None:
                    return None
                steps.append((node.step, node.is_extended))
                node = node.parent
            patience = Patience.EXTENDED if job.node.is_extended and not steps else job.patience
            is_stored = job.member.purpose is not Purpose.VALUE
            described.append((is_stored, job.action, id(value), steps, job.style, patience, job.probes_later))
        return described

    def has_sequel(self, job: Job) -> bool:
        return job.action is Action.LINES  # A listing is followed by its rows.

    def result_of(self, answer: tuple[Any, ...]) -> Any:
        is_row, result = answer
        return tuple.__new__(Row, result) if is_row else result

    # In the copy

    def begin(self, gate: Any) -> None:
        self._evaluator.access.gate = gate

    def prepare(self) -> None:
        self._evaluator.formatter.prepare_copy()

    def can_answer(self, described: Any) -> bool:
        """A debugger runs the getters before it makes any text, so they must not see what a text has loaded."""
        is_stored: bool = described[0]
        return is_stored or not self._has_text_written

    def answer(self, described: Any) -> Any:
        is_stored, action, address, steps, style, patience, probes_later = described
        evaluator, roots = self._evaluator, self._kept.roots
        node = roots.get(address)
        if node is None:
            node = roots[address] = Node(None)
            self._kept.held[node] = self._inherited[address]
        node.is_extended = False
        for step, is_extended in reversed(steps):
            node = node.child(step)
            node.is_extended = is_extended
        if probes_later:
            failure = evaluator.answer(Action.REACH, node, style, patience)
            if failure is not None or _has_probes_in_python(evaluator.values.reached(node)):
                return failure
        # What a click has waited for stays in its copy, so that copy has to serve the getters under it.
        is_watched = is_stored and action is Action.ROW and patience is not Patience.EXTENDED
        fingerprint = self._fingerprint(node) if is_watched and not self._has_text_written else None
        result = evaluator.answer(action, node, style, patience)
        if fingerprint and fingerprint.has_changed():
            self._has_text_written = True
        return (True, tuple(result)) if type(result) is Row else (False, result) if type(result) is tuple else result

    def _fingerprint(self, node: Node) -> Fingerprint | None:
        """The text of a table's manager fills only caches."""
        evaluator = self._evaluator
        evaluator.answer(Action.REACH, node, BARE)
        value = evaluator.values.reached(node)
        return None if evaluator.access.traits.plain.is_manager(value) else Fingerprint(value)
