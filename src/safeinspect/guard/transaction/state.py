"""The state of one look: clean, undoable or committed.

A look is clean while it has written only to objects that it made itself. It is undoable while all its other writes are
in the journal, and undoing them would leave no trace. Either way it may be stopped. Otherwise it is committed: it runs
to its end as in the stock debugger, and nothing is undone.

Undoing would leave a trace if
- the look has done something unknown, such as calling an extension, or has made a class;
- beside its writes it has done something that outlasts an undo, such as logging or importing;
- another thread, a signal handler or a finaliser has run while its writes were in force;
- a place cannot be put back exactly, as when the program is paused in a loop over it.

The monitor calls a `Transaction` in this order: `begin` once, then `enter`, `step` and `leave` as the look's frames
run, and `close` at the end. At each step the `Judge` says what the instruction is about to do, and there are four
outcomes. A harmless one just runs. A write runs once its place is in the journal. One that is `Refused` leads to
`take_back`, which undoes the look so that the monitor can stop it. One that is `InDoubt` leads to `commit`.
"""

from __future__ import annotations

import collections
import types
from collections import Counter
from typing import Any, Protocol

from safeinspect import static
from safeinspect.base.causes import Reason, Refusal
from safeinspect.cpython import bytecode, frames
from safeinspect.cpython.hooks import Hook
from safeinspect.cpython.plans import Kind, Point
from safeinspect.cpython.stepping import Course, Stepper
from safeinspect.cpython.support import UNDO
from safeinspect.guard import waits
from safeinspect.guard.transaction import InDoubt, Refused, memos, natives, operations, places, writes
from safeinspect.guard.transaction.ages import Ages
from safeinspect.guard.transaction.calls import Judge
from safeinspect.guard.transaction.effort import Advice, Effort
from safeinspect.guard.transaction.functions import Function
from safeinspect.guard.transaction.journal import Journal
from safeinspect.guard.transaction.precedents import PYTHON_CALL
from safeinspect.guard.transaction.terms import Terms
from safeinspect.libraries.natives import MAKING_PRIVATE_CLASSES
from safeinspect.static import blame

_GIVING_AN_ITERATOR = ("__iter__", "__aiter__", "__await__")
_IN_MEMORY = (Reason.ITERATOR, Reason.CHANGE, Reason.CACHE)
_NOTHING, _MAKE, _MAY_WAIT = Kind.NOTHING, Kind.MAKE, (Kind.CALL, Kind.CALL_UNPACKED, Kind.ENTER)


class Monitor(Protocol):
    """What a transaction needs of the hooks that drive it."""

    def on_step(self, frame: types.FrameType, offset: int) -> None: ...

    def on_commit(self) -> None: ...

    def stack(self) -> list[types.FrameType]: ...

    def seconds_left(self) -> float: ...

    def release_time(self) -> float: ...


class _Activation:
    """A frame that is being stepped through, and what is to be done when its present instruction ends."""

    __slots__ = ("first_slot", "function", "late_arguments", "lock_change", "plan", "point", "reads_natively")

    def __init__(self, frame: types.FrameType, function: Function, plan: dict[int, Point]) -> None:
        self.function, self.plan = function, plan
        self.first_slot = frames.first_slot(frame)
        self.point: Point | None = None
        self.reads_natively = False
        self.late_arguments: list[Any] | None = None  # see `Judge`
        self.lock_change: tuple[object, int] | None = None  # a lock, and 1 to take it or -1 to release it


class Transaction:
    """The monitor tells it of each frame and step. A method that gives a Refusal wants the look stopped there.

    With `objection`, native code that is not known to be harmless is refused for that cause. With `disposable` the
    process is a copy: nothing is ever committed, and only outside effects are refused.
    """

    def __init__(self, monitor: Monitor, terms: Terms) -> None:
        overlay, objection, disposable = terms.overlay, terms.objection, terms.disposable
        assert overlay is not None and terms.batch is not None
        self._precedents = terms.batch.precedents
        self.effort = Effort((id(type(terms.owner)), terms.member))
        self.committed = False
        self.awaited: waits.Wait | None = None  # It was refused this wait only because nobody may see its writes.
        self._monitor = monitor
        self._overlay = overlay
        self._journal = Journal()
        self._solitude = overlay.begin_look(is_alone=disposable)
        self._intrusions = self._solitude.intrusions()
        self._has_lasting_effect = False
        self._has_skipped = False  # some of its reads have gone unjudged
        self._may_have_waited = False
        self._objection = self._refusal_for_doubt = objection
        self._disposable = disposable
        self._stopping = False
        self._frames: dict[types.FrameType, _Activation] = {}
        self._native_reads = 0  # how many of the operations in progress are in an extension's code
        self._locks: Counter[Any] = Counter()  # the older ones that it holds
        self._suspended: set[types.FrameType] = set()  # of its own generators that have clean-up code
        self._ages = Ages(self._solitude)
        self._judge = Judge(self._ages, self._journal, self._precedents)
        self._courses: dict[Function, Course] = {}
        try:
            self._stepper = Stepper(monitor.on_step) if UNDO else None
        except LookupError:
            self._stepper = None
        self._can_step = self._stepper is not None

    def begin(self, owner: object, member: str) -> Refusal | None:
        """The look is about to ask the owner for a member, from a frame that is not stepped through."""
        if self._stepper is None:
            return self.doubt()  # Its instructions cannot be watched here, so it has to run as in the stock debugger.
        if not member:
            return None
        try:
            self._judge.read(owner, member)
            if member == "__getitem__" and static.is_a(owner, collections.defaultdict):
                self._judge.write(writes.before_new_keys, owner)
            if natives.is_computing_member(owner, member) and not self._objection:
                raise InDoubt
            return self._take_verdict(None)
        except Exception as error:
            return self._take_error(error)

    def is_own(self, value: object) -> bool:
        return not self.committed and self._ages.is_own(value)

    def follows(self, frame: types.FrameType | None) -> bool:
        return frame in self._frames

    def has_nothing_to_see(self, function: Function) -> bool:
        """Whether all of a function's points have been dropped."""
        return self._has_skipped and function in self._courses and not self._courses[function].points

    def enter(self, frame: types.FrameType, function: Function, hook: Hook) -> tuple[Hook, Refusal | None]:
        """Start stepping through a frame, as far as is needed. Gives its trace hook."""
        if self._stepper is None or (self.committed and not function.may_wait):
            return hook, None
        try:
            if self.committed:
                pass
            elif function.is_resumable:
                self._suspended.discard(frame)
                if not self._ages.is_own(frames.generator_of(frame)):
                    self.commit()  # It has been resumed already, and an exception would now end it.
            elif function.keywords_position is not None:
                self._ages.adopt(frames.argument(frame, function.keywords_position))
            if not self.committed:
                self._before_implicit_call(frame, function)
            course = self._courses.get(function)
            if course is None:
                course = self._courses[function] = Course(function.plan.points)
            self._frames[frame] = _Activation(frame, function, course.points)
        except Exception:
            return hook, self.doubt()
        return self._stepper.follow(frame, course, hook, function.spins_unseen), None

    def _before_implicit_call(self, frame: types.FrameType, function: Function) -> None:
        """Native code calls special methods where no instruction shows it, and may remember what they give."""
        code = frame.f_code
        if code.co_name == "__subclasshook__" and any(key[0] is places.class_attribute for key in self._journal.places):
            raise InDoubt  # The abstract class remembers an answer that may rest on this write.
        if code.co_argcount:
            cls = type(frames.argument(frame, 0))
        elif function.variadic_position is not None and not function.is_resumable:
            cls = type(next(iter(frames.argument(frame, function.variadic_position)), None))
        else:
            return
        known = self._precedents.memoised_methods.get(id(cls))
        if known is None:
            known = self._precedents.memoised_methods[id(cls)] = cls, memos.memoised_methods(cls)
        for function in known[1].get(id(code), ()):
            if (memos.Memo, id(function)) not in self._journal.places:
                self._journal.places[memos.Memo, id(function)] = memos.Memo(function, has_missed=True)

    def step(self, frame: types.FrameType, offset: int) -> Refusal | None:
        activation = self._frames.get(frame)
        if activation is None or (point := activation.plan.get(offset)) is None:
            return None
        try:
            if not self.committed:
                path = self.effort.path
                path.append(point)
                if self._solitude.intrusions() != self._intrusions:
                    self.note_intrusion()
                elif len(path) >= self.effort.next_review:
                    self._review()
            if activation.point is not None:
                self._end_operation(activation, offset)
            if point.kind is _NOTHING or (self.committed and point.kind not in _MAY_WAIT):
                return None
            start = activation.first_slot + point.slot
            covered = point.kind is _MAKE or self._precedents.covers(point, start, self._ages)
            if not covered:
                return self._judge_operation(frame, activation, point, frames.read_slots(start, point.operands))
            if point.next_offset >= 0 and covered is not PYTHON_CALL and not self.committed:
                activation.point = point
        except Exception as error:
            return self._take_error(error)
        return None

    def _review(self) -> None:
        advice = self.effort.review(self._monitor.stack, self._judge.has_met_endless_iterable)
        if advice is Advice.GO_ON or self._stopping:
            return
        self._solitude.let_go()  # The other threads have waited long enough.
        if self._refusal_for_doubt or self._disposable:
            return
        if advice is Advice.COMMIT:
            self.commit()
            return
        self._has_skipped = True
        reads = {point for point in self.effort.stretch if not point.acts}
        for course in self._courses.values():
            course.drop(reads)

    def commit_if_sure_to_end(self) -> None:
        """For a look that skips its reads, and so may take no more steps. It is asked every few milliseconds."""
        if self._has_skipped and not self._stopping and not self.effort.may_be_endless(self._monitor.stack):
            self.commit()

    def _judge_operation(
        self, frame: types.FrameType, activation: _Activation, point: Point, operands: list[Any]
    ) -> Refusal | None:
        judge, call = self._judge, operations.call_at(point, operands)
        if call is not None and waits.may_wait(call[0]):
            point.acts = self._may_have_waited = True
            if (wait := waits.wait_in(*call)) and (refusal := self._before_wait(wait)):
                return refusal
        if self.committed:
            return None
        judge.reset()
        judge.code = frame.f_code
        operations.examine(judge, frame, point, operands, call)
        point.acts |= bool(judge.minds_age or judge.writes or judge.outlasts or judge.lock_call)
        activation.point = point
        activation.late_arguments = judge.late_arguments
        if judge.makes_class and dict.get(frame.f_globals, "__name__") not in MAKING_PRIVATE_CLASSES:
            raise InDoubt  # Its bases list it from now on.
        if judge.writes or judge.reads_natively or judge.outlasts or judge.lock_call:
            return self._take_verdict(activation)
        if judge.iterated is not None and point.next_offset >= 0:  # It gives an iterator, for a loop to use.
            self.effort.note_loop(point, judge.iterated)
        elif judge.relies_on is not None:
            self._precedents.note(point, operands, judge.relies_on)
        return None

    def _before_wait(self, wait: waits.Wait) -> Refusal | None:
        seconds_left = self._monitor.seconds_left()
        if wait.lock is None:
            is_too_long = (wait.seconds or 0) > seconds_left
            return Refusal(Reason.SLEEP) if is_too_long and self.take_back(is_lost=True) else None
        if wait.seconds is not None and wait.seconds <= min(seconds_left, waits.SHORT_SECONDS):
            return None
        if not self.committed and self._has_places and self._solitude.has_company and self.take_back():
            self.awaited = wait
            return Refusal(Reason.LOCK)
        return self.wait_for(wait.is_over, has_end=wait.seconds is not None)

    def wait_for(self, is_ready: waits.IsReady, *, has_end: bool = False) -> Refusal | None:
        """Do a wait here before the look's own code does it, because here it can be given up."""
        if not self.committed:
            if waits.briefly(is_ready, self._monitor.seconds_left()):
                return None
            if self.take_back():
                return Refusal(Reason.LOCK)
        if has_end or waits.while_there_is_hope(is_ready, self._monitor.release_time()):
            return None
        return Refusal(Reason.LOCK)

    def on_exception(self, frame: types.FrameType) -> None:
        activation = self._frames.get(frame)
        if activation is not None and activation.point is not None:
            try:
                self._end_operation(activation, -1)
            except Exception:
                self.commit()

    def leave(self, frame: types.FrameType, result: object) -> Refusal | None:
        """The frame returns, yields or is unwound."""
        self.on_exception(frame)
        activation = self._frames.pop(frame, None)
        if activation is None or self._stepper is None:
            return None
        self._stepper.leave(frame, activation.function.spins_unseen)
        if self.committed:
            return None
        function = activation.function
        try:
            if function.is_resumable:
                if function.has_handlers and bytecode.is_yielding(frame):
                    self._suspended.add(frame)
                if self._judge.hands_over_items:
                    self._judge.consume(result)
            elif frame.f_code.co_name in _GIVING_AN_ITERATOR:
                self._judge.consume(result)
            elif frame.f_code.co_name == "__get__" and (caller := self._frames.get(frame.f_back)):  # type: ignore[arg-type]
                return self._before_late_call(caller, result)
        except Exception as error:
            return self.doubt() if function.is_resumable else self._take_error(error)
        return None

    def _before_late_call(self, caller: _Activation, method: object) -> Refusal | None:
        """A proxy's descriptor has given the special method that the caller's instruction is about to call."""
        arguments, caller.late_arguments = caller.late_arguments, None
        if arguments is None or caller.reads_natively:
            return None
        self._judge.reset()
        self._judge.call(method, arguments, {})
        return self._take_verdict(caller)

    def before_exempt_code(self) -> None:
        """What exempt code makes belongs to the program and not to the look, as a newly imported module does."""
        if not self.committed:
            self._ages.catch_up()

    def after_exempt_code(self) -> None:
        if not self.committed:
            self._ages.skip_ahead()

    def doubt(self) -> Refusal | None:
        """Something is about to happen that perhaps cannot be undone. Commit the look, unless it must not be."""
        if (self._stopping or self._refusal_for_doubt) and self.take_back():
            return self._refusal_for_doubt or Refusal(Reason.NOT_REACHED)  # One that is stopping has its cause already.
        self.commit()
        return None

    def before_lasting_effect(self) -> Refusal | None:
        """Something is about to happen that is harmless by itself, but that would outlast an undo."""
        refusal = self.doubt() if self._stopping or self._has_written() else None
        self._has_lasting_effect |= refusal is None
        return refusal

    def note_intrusion(self) -> None:
        """Code of the program's own has run, or is about to, and may act on what the look has written."""
        self._intrusions = self._solitude.intrusions()
        if self._has_places and not self._stopping:
            self.commit()

    def take_back(self, *, is_lost: bool = False) -> bool:
        """Undo the look so far, in order to stop it. If that cannot be done exactly, it is committed and must go on.

        This comes before the look is unwound, since its clean-up may close a file, and so let other threads run.
        A look that has skipped reads is stopped only if it `is_lost`: out of time, memory or stack.
        """
        if self.committed or self._stopping or self._disposable:
            return not self.committed
        # An extension may be half-way through a change of its own.
        is_unsure = (self._native_reads and not self._objection) or (self._has_skipped and not is_lost)
        unsettled = {key: place for key, place in self._journal.places.items() if place.changes_while_unwinding}
        if is_unsure or not self._is_undoable() or not self._overlay.undo_own(self._journal, self._intrusions):
            self.commit()
        else:
            self._journal.places.update(unsettled)
        return not self.committed

    @property
    def _has_places(self) -> bool:
        return bool(self._journal.places or self._overlay.journals)

    def _has_written(self) -> bool:
        return bool(self._overlay.journals) or self._journal.has_changes()

    def _is_undoable(self) -> bool:
        if self._solitude.intrusions() != self._intrusions:
            self.note_intrusion()
        return not self.committed and not (self._has_lasting_effect and self._journal.has_changes())

    def note_stop(self) -> None:
        """From now on nothing new may be committed to: the code that runs is only cleaning up."""
        self._stopping = True
        self._judge.allows_writes = False  # All is about to be undone, which a write could only make inexact.

    def finish_generators(self) -> None:
        """Deal with the generators that the look has left suspended inside a `try` or a `with`. Hooks are still on.

        Their clean-up code must not run after the writes that it cleans up have been undone. So they are closed now if
        the look is being stopped, and otherwise the look is committed.
        """
        while self._suspended and not self.committed:
            generator = frames.generator_of(self._suspended.pop())
            if generator is not None and not self._stopping:
                self.commit()
            elif generator is not None:
                try:  # noqa: SIM105 (suppress has frames, which would be stepped through)
                    generator.close()
                except BaseException:
                    pass

    def stop_stepping(self) -> None:
        stepper, self._stepper = self._stepper, None
        if stepper is not None:
            while self._frames:
                frame, activation = self._frames.popitem()
                stepper.leave(frame, activation.function.spins_unseen)
            stepper.close()

    def close(self, ended_well: bool) -> None:
        """Hooks are off. The writes of a look that ended well stay in force, for the overlay to undo."""
        self.stop_stepping()
        self._judge.reset()
        self._suspended.clear()
        self.effort.let_go()
        if ended_well and self._has_skipped:
            self.commit()
        # A look is known again by its first steps. Without any, a harmless one would vouch for every later one.
        if ended_well and self._can_step and (self.committed or not self._journal.has_changes()):
            self.effort.remember_as_harmless(was_committed=self.committed, may_have_waited=self._may_have_waited)
        if self.committed:
            return
        self._ages.close()
        if self._disposable:
            self._journal.clear()
            return
        for lock, times in (+self._locks).items():
            self._journal.place(places.held_lock, lock, times)
        for place in self._journal.places.values():
            if type(place) is places.RaisedAgain:
                blame.without_own_frames(place.error)
        if ended_well and self._is_undoable():
            has_trace = self._has_lasting_effect or bool(self._journal.places)
            self.committed = not self._overlay.add(self._journal, self._intrusions) and has_trace
        elif not (self._stopping or self._is_undoable()) or not self._undo_in_any_case():
            self.commit()
            self._journal.clear()

    def _undo_in_any_case(self) -> bool:
        """Undo even if another thread has run. Only a lock or a traceback can be left, and both are better undone."""
        return self._overlay.undo_own(self._journal, self._solitude.intrusions())

    def commit(self) -> None:
        """Its writes stay, and nothing more is refused. Unlike `doubt`, this cannot be turned down."""
        if self.committed or self._disposable:
            return
        self.committed = True
        self._ages.close()
        self._overlay.keep()
        self._journal.clear()
        self.effort.let_go()
        self._suspended.clear()
        for frame, activation in list(self._frames.items()):
            activation.point = None
            if self._stepper is not None and not activation.function.may_wait:
                self._stepper.leave(frame, activation.function.spins_unseen)
                del self._frames[frame]
        self._monitor.on_commit()

    def _take_error(self, error: Exception) -> Refusal | None:
        """Act on an exception from the judge. Anything but Refused counts as doubt, even a fault in the judge."""
        if type(error) is not Refused:
            return self.doubt()
        if self._disposable and error.refusal.reason in _IN_MEMORY:
            return None
        return error.refusal if self.take_back() else None

    def _take_verdict(self, activation: _Activation | None) -> Refusal | None:
        """Act on what the judge has found about an operation that it allows."""
        judge = self._judge
        if judge.reads_natively and self._objection:
            raise InDoubt
        if judge.writes:
            if self._native_reads:
                raise InDoubt  # The extension may keep a result that rests on these writes.
            if not self._has_skipped:
                self._solitude.hold()
        if judge.reads_stream and not self._disposable:
            # Reading is allowed only because it can be undone, so the look must not be committed after it.
            if self._has_lasting_effect:
                raise Refused(Reason.CHANGE, "a BytesIO")
            self._refusal_for_doubt = self._refusal_for_doubt or Refusal(Reason.CHANGE, "a BytesIO")
        if activation is not None and judge.lock_call is not None and not self._ages.is_own(judge.lock_call[0]):
            self._use_lock(activation, *judge.lock_call)
        if (judge.reads_natively or judge.outlasts) and (refusal := self.before_lasting_effect()):
            return refusal
        if judge.reads_natively:
            self._native_reads += 1
            if activation is not None:
                activation.reads_natively = True
        return None

    def _use_lock(self, activation: _Activation, lock: Any, method: str) -> None:
        if method in waits.TAKING:
            activation.lock_change = lock, 1
        elif method in waits.RELEASING and self._locks[lock] > 0:
            activation.lock_change = lock, -1
        elif method in waits.RELEASING or method in waits.RESETTING:
            raise Refused(Reason.CHANGE, "a lock")

    def _end_operation(self, activation: _Activation, offset: int) -> None:
        """`offset` is where the frame has got to, or -1 if the operation has raised."""
        point, activation.point, activation.late_arguments = activation.point, None, None
        slot = activation.first_slot + point.slot if point is not None and offset == point.next_offset >= 0 else 0
        if slot and (result := frames.unshared_object(slot)) is not None:
            self._ages.adopt(result)
        if activation.lock_change is not None:
            (lock, change), activation.lock_change = activation.lock_change, None
            if offset >= 0 and not (slot and frames.first_operand(slot) is False):
                self._locks[lock] += change
                activation.plan[offset].acts = True  # The lock is counted here, so this point must not be dropped.
        if activation.reads_natively:
            activation.reads_natively = False
            self._native_reads -= 1
