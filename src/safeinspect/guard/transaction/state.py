"""The state of one look: clean while its journal is empty, then undoable, and committed if it cannot be undone."""

from __future__ import annotations

import collections
import contextlib
import types
from collections import Counter
from typing import Any

from safeinspect import static
from safeinspect.base.causes import Reason, Refusal
from safeinspect.guard import bytecode, waits
from safeinspect.guard.hooks import Hook
from safeinspect.guard.transaction import operations, places, plans
from safeinspect.guard.transaction.ages import Ages
from safeinspect.guard.transaction.calls import Judge
from safeinspect.guard.transaction.journal import Journal
from safeinspect.guard.transaction.plans import Kind, Point
from safeinspect.guard.transaction.precedents import PYTHON_CALL, Precedents
from safeinspect.guard.transaction.stepping import Step, Stepper
from safeinspect.guard.transaction.verdicts import InDoubt, Refused
from safeinspect.static import frames

_GIVING_AN_ITERATOR = ("__iter__", "__aiter__", "__await__")
_IN_MEMORY = (Reason.ITERATOR, Reason.CHANGE, Reason.CACHE)
_NOTHING, _MAKE, _MAY_WAIT = Kind.NOTHING, Kind.MAKE, (Kind.CALL, Kind.CALL_UNPACKED, Kind.ENTER)


class _Activation:
    """A frame that is being stepped through, and what is to be done when its present instruction ends."""

    __slots__ = ("facts", "first_slot", "has_places", "lock_change", "plan", "point", "reads_natively")

    def __init__(self, frame: types.FrameType, facts: bytecode.Facts, plan: dict[int, Point]) -> None:
        self.facts, self.plan = facts, plan
        self.first_slot = frames.first_slot(frame)
        self.point: Point | None = None
        self.has_places = self.reads_natively = False
        self.lock_change: tuple[object, int] | None = None  # a lock, and 1 to take it or -1 to release it


class Transaction:
    """The monitor tells it of each frame and step. A method that gives a Refusal wants the look stopped there.

    With `objection`, native code that is not known to be harmless is refused for that cause. With `disposable` the
    process is a copy: nothing is ever committed, and only outside effects are refused.
    """

    def __init__(
        self, step: Step, clock: waits.Clock, objection: Refusal | None = None, *, disposable: bool = False
    ) -> None:
        self.journal = Journal()
        self.committed = False
        self._clock = clock
        self._objection = self._refusal_for_doubt = objection
        self._disposable = disposable
        self._stopping = False
        self._frames: dict[types.FrameType, _Activation] = {}
        self._native_reads = 0  # how many of the operations in progress are in an extension's code
        self._locks: Counter[Any] = Counter()  # the older ones that it holds
        self._suspended: set[types.FrameType] = set()  # of its own generators that have clean-up code
        self._ages = Ages()
        self._judge = Judge(self._ages)
        self._precedents = Precedents(self._ages)
        self._plans: dict[int, dict[int, Point]] = {}  # by the address of code that the monitor holds
        try:
            self._stepper = Stepper(step) if frames.READABLE and plans.KNOWN_BYTECODE else None
        except LookupError:
            self._stepper = None

    def begin(self, owner: object, member: str) -> Refusal | None:
        """The look is about to ask the owner for a member, from a frame that is not stepped through."""
        if self._stepper is None:
            return self.doubt()  # Nothing can be seen, so only the floor holds.
        if not member:
            return None
        try:
            self._judge.read(owner, member)
            if member == "__getitem__" and static.is_a(owner, collections.defaultdict):
                self._judge.write(places.NewKeys(owner))  # type: ignore[arg-type]
            return self._take_verdict(self)[0]
        except Exception as error:
            return self._after(error)

    def prepare(self, code: types.CodeType) -> None:
        """Do now what is done once for each function, so that the look is not charged for it."""
        with contextlib.suppress(Exception):
            if self._stepper is not None and (not self.committed or bytecode.facts_of(code).may_wait):
                self._plans[id(code)] = plans.plan_of(code)

    def is_own(self, value: object) -> bool:
        return not self.committed and self._ages.is_own(value)

    def follows(self, frame: types.FrameType | None) -> bool:
        return frame in self._frames

    def enter(self, frame: types.FrameType, facts: bytecode.Facts, hook: Hook) -> tuple[Hook, Refusal | None]:
        """Start stepping through a frame whose code has been prepared, as far as is needed. Gives its trace hook."""
        if self._stepper is None or (self.committed and not facts.may_wait):
            return hook, None
        try:
            if self.committed:
                pass
            elif facts.is_resumable:
                self._suspended.discard(frame)
                if not self._ages.is_own(frames.generator_of(frame)):
                    self._commit()  # It has been resumed already, and an exception would now end it.
            elif facts.keywords_position is not None:
                self._ages.adopt(frames.argument(frame, facts.keywords_position))
            activation = self._frames[frame] = _Activation(frame, facts, self._plans[id(frame.f_code)])
        except Exception:
            return hook, self.doubt()
        return self._stepper.follow(frame, activation.plan, hook, facts.spins_unseen), None

    def step(self, frame: types.FrameType, offset: int) -> Refusal | None:
        activation = self._frames.get(frame)
        if activation is None:
            return None
        point = activation.plan[offset]
        try:
            if activation.point is not None:
                self._end_operation(activation, offset)
            if point.kind is _NOTHING or (self.committed and point.kind not in _MAY_WAIT):
                return None
            start = activation.first_slot + point.slot
            covered = point.kind is _MAKE or self._precedents.covers(point, start)
            if not covered:
                return self._judge_operation(frame, activation, point, frames.read_slots(start, point.operands))
            if point.next_offset >= 0 and covered is not PYTHON_CALL and not self.committed:
                activation.point = point
        except Exception as error:
            return self._after(error)
        return None

    def _judge_operation(
        self, frame: types.FrameType, activation: _Activation, point: Point, operands: list[Any]
    ) -> Refusal | None:
        judge, call = self._judge, operations.call_at(point, operands)
        if call is not None and (refusal := waits.before(*call, self._clock)) and self.may_stop(waiting=True):
            return refusal
        if self.committed:
            return None
        judge.reset()
        operations.examine(judge, frame, point, operands, call)
        activation.point = point
        if judge.places or judge.reads_natively or judge.lock_call or judge.raised is not None:
            refusal, activation.has_places, activation.reads_natively = self._take_verdict(activation)
            return refusal
        if judge.relies_on is not None:
            self._precedents.note(point, operands, judge.relies_on)
        return None

    def on_exception(self, frame: types.FrameType) -> None:
        activation = self._frames.get(frame)
        if activation is not None and activation.point is not None:
            try:
                self._end_operation(activation, -1)
            except Exception:
                self._commit()

    def leave(self, frame: types.FrameType, result: object) -> Refusal | None:
        """The frame returns, yields or is unwound."""
        self.on_exception(frame)
        activation = self._frames.pop(frame, None)
        if activation is None or self._stepper is None:
            return None
        self._stepper.leave(frame)
        if self.committed:
            return None
        facts = activation.facts
        try:
            if facts.is_resumable:
                if facts.has_handlers and bytecode.is_yielding(frame):
                    self._suspended.add(frame)
                if self._judge.hands_over_items:
                    self._judge.consume(result)
            elif frame.f_code.co_name in _GIVING_AN_ITERATOR:
                self._judge.consume(result)
        except Exception as error:
            return self.doubt() if facts.is_resumable else self._after(error)
        return None

    def before_excused_code(self) -> None:
        if not self.committed:
            self._ages.catch_up()

    def after_excused_code(self) -> None:
        if not self.committed:
            self._ages.skip_ahead()

    def doubt(self) -> Refusal | None:
        """Something that may not be undone is about to happen."""
        if not self.committed and (self._stopping or self._refusal_for_doubt):
            return self._refusal_for_doubt or Refusal(Reason.NOT_REACHED)  # One that is stopping has its cause already.
        self._commit()
        return None

    def may_stop(self, *, waiting: bool = False) -> bool:
        """Whether an exception now leaves nothing that cannot be undone. An endless wait is stopped in any case."""
        if self._native_reads and not self._stopping and not self._objection:
            was_committed = self.committed
            self._commit()  # The extension may be half-way through a change of its own.
            return waiting and was_committed
        return waiting or not self.committed

    def note_stop(self) -> None:
        """From now on nothing new may be committed to: the code that runs is only cleaning up."""
        self._stopping = True

    def finish_generators(self) -> None:
        """Their clean-up must not run after the writes that it cleans up have been undone. Hooks are still on."""
        while self._suspended and not self.committed:
            generator: Any = frames.generator_of(self._suspended.pop())
            if generator is not None and not self._stopping:
                self._commit()
            elif generator is not None:
                try:  # noqa: SIM105 (suppress has frames, which would be stepped through)
                    generator.close()
                except BaseException:
                    pass

    def stop_stepping(self) -> None:
        stepper, self._stepper = self._stepper, None
        if stepper is not None:
            while self._frames:
                stepper.leave(self._frames.popitem()[0])
            stepper.close()

    def close(self) -> None:
        """Hooks are off. Unless the look is committed, the journal is now whole."""
        self.stop_stepping()
        self._judge.reset()
        self._suspended.clear()
        if not self.committed:
            self._ages.close()
            self.journal.close()
            for lock in self._locks.elements():
                self.journal.note(places.Change(places.Held(lock), False, True))

    def lose_sight(self) -> None:
        """Some of the look's code has run unwatched."""
        self._commit()

    def _commit(self) -> None:
        if self.committed or self._disposable:
            return
        self.committed = True
        self._clock.commit()
        self.journal.clear()
        self._ages.close()
        self._suspended.clear()
        for frame, activation in list(self._frames.items()):
            activation.point = None
            if self._stepper is not None and not activation.facts.may_wait:
                self._stepper.leave(frame)
                del self._frames[frame]

    def _after(self, error: Exception) -> Refusal | None:
        """The judge has raised. A fault of its own is as good a reason for doubt as any."""
        if type(error) is not Refused:
            return self.doubt()
        if self._disposable and error.refusal.reason in _IN_MEMORY:
            return None
        return error.refusal if self.may_stop() else None

    def _take_verdict(self, operation: Any) -> tuple[Refusal | None, bool, bool]:
        """Start on what the judge has found. Gives whether that was any places, and whether a native read."""
        judge = self._judge
        found, reads_natively, lock_call, raised = judge.places, judge.reads_natively, judge.lock_call, judge.raised
        if reads_natively and self._objection:
            return self._objection, False, False
        if found and self._native_reads:
            raise InDoubt  # The extension may keep a result that rests on these writes.
        if lock_call is not None and not self._ages.is_own(lock_call[0]):
            self._use_lock(operation, *lock_call)
        if raised is not None:
            self.journal.watch_raised(raised)
        if found:
            self.journal.begin(operation, found)
        if not self._disposable and any(type(place) is places.Stream for place in found):
            # Reading was allowed only because it can be undone, so the look must not be committed now.
            self._refusal_for_doubt = self._refusal_for_doubt or Refusal(Reason.CHANGE, "a BytesIO")
        self._native_reads += reads_natively
        return None, bool(found), reads_natively

    def _use_lock(self, activation: _Activation, lock: Any, method: str) -> None:
        if method in waits.TAKING:
            activation.lock_change = lock, 1
        elif method in waits.RELEASING and self._locks[lock] > 0:
            activation.lock_change = lock, -1
        elif method in waits.RELEASING or method in waits.RESETTING:
            raise Refused(Reason.CHANGE, "a lock")

    def _end_operation(self, activation: _Activation, offset: int) -> None:
        """`offset` is where the frame has got to, or -1 if the operation has raised."""
        point, activation.point = activation.point, None
        result = 0
        if point is not None and offset == point.next_offset >= 0:
            result = frames.WORDS[activation.first_slot + point.slot]
            if frames.is_only_reference(result):
                self._ages.adopt(frames.object_at(result))
        if activation.lock_change is not None:
            (lock, change), activation.lock_change = activation.lock_change, None
            if offset >= 0 and not frames.holds(result, False):
                self._locks[lock] += change
        if activation.has_places:
            activation.has_places = False
            self.journal.end(activation)
            if self.journal.is_entangled and not self._stopping:
                self._commit()
        if activation.reads_natively:
            activation.reads_natively = False
            self._native_reads -= 1
