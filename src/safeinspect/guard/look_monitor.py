"""The trace hook of a look: it follows the depth, keeps the time, and shows each frame to the transaction."""

from __future__ import annotations

import gc
import sys
import types
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from safeinspect import static
from safeinspect.base.causes import Cause, Reason, Refusal, Timeout
from safeinspect.base.clock import monotonic
from safeinspect.guard import bytecode, doors, waits
from safeinspect.guard.depth import Budget, thread_state
from safeinspect.guard.hooks import Hook, keeping_cells
from safeinspect.guard.overtime import Overtime
from safeinspect.guard.recursion import LEVELS_BETWEEN_CHECKS, Abort, RecursionMonitor, Stopped
from safeinspect.guard.transaction.journal import Overlay
from safeinspect.guard.transaction.state import Transaction
from safeinspect.guard.watchdog import Watchdog
from safeinspect.static import blame

T = TypeVar("T")

_COLLECTION = object()
_STEPS_IN_A_STRETCH = 1000
_CHARGED_SHARE = 0.25
_MOST_STEPS_IF_ASKED_FOR = 200_000
_STEPS_RAISE_THROUGH_THE_TRACE_HOOK = sys.version_info < (3, 12)


class Terms(NamedTuple):
    """What a look may do."""

    seconds: float
    committed_seconds: float  # the limit once it can no longer be undone
    owner: object = None  # the value whose `member` the look starts with, if it starts with one
    member: str = ""
    overlay: Overlay | None = None  # takes the writes of a look that ends well; with none they are undone at once
    # Stepping makes Python code many times slower. A look that was asked for commits before that costs it its value.
    # One that `earns_time` is charged only a share of the time that it spends so.
    is_asked_for: bool = False
    earns_time: bool = False
    objection: Refusal | None = None  # see `Transaction`, for this and the next
    disposable: bool = False


class _Code(NamedTuple):
    code: types.CodeType  # held, so that its address stays taken
    is_tools: bool
    is_notable: bool
    is_uneventful: bool  # it cannot loop, wait or catch an exception
    facts: bytecode.Facts


class LookMonitor(RecursionMonitor):
    """The hooks run at every call and line of the program's code, so each starts with its commonest case."""

    def __init__(self, budget: Budget, member: str, terms: Terms) -> None:
        super().__init__(budget, member)
        self._terms = terms
        self._clock = waits.Clock(terms.seconds, terms.committed_seconds)
        self._thread = thread_state()
        self._unraisable_hooks: tuple[Any, Any] | None = None  # ours, and the one that it stands in for
        self._opcodes_paused = False
        self._watchdog: Watchdog | None = None
        self._overtime: Overtime | None = None
        self._signal_handlers = blame.signal_handlers()
        self._excused: object = None  # the frame, or the garbage collection, that is the program's own business
        self._excused_since = 0.0
        self._excuses_on_hold: dict[types.FrameType, object] = {}  # by the frame whose end resumes them
        self._steps, self._stretch_began = 0, monotonic()
        self._codes: dict[int, _Code] = {}
        self._transaction: Transaction
        vars(self)["_trace"] = keeping_cells(self._trace)

    def call(self, function: Callable[[], T]) -> T:
        terms = self._terms
        transaction = Transaction(self._on_step, self._clock, terms.objection, disposable=terms.disposable)
        self._transaction = transaction

        def look() -> T:
            try:
                if refusal := transaction.begin(terms.owner, terms.member):
                    self._note(None, refusal)
                    raise Abort
                self._settrace(self._trace)
                try:
                    return function()
                finally:
                    if self._watchdog is not None:
                        self._watchdog.cancel()
            finally:
                if self._watchdog is not None:
                    self._watchdog.cancel()  # Again, since its one exception may have cut the first call short.
                    if self._watchdog.has_fired:
                        self._note(None, Timeout())
                if self.stopped is None and sys.gettrace() != self._trace:
                    transaction.lose_sight()
                transaction.finish_generators()

        ended_well = False
        try:
            gc.callbacks.append(self._on_collection)
            result = super().call(look)
            ended_well = True
            return result
        except Exception as error:
            if self.stopped is not None and not blame.came_from_signal(error):
                raise Abort from None  # It may be an older exception, which must travel no further once it is undone.
            ended_well = not static.is_a(error, RecursionError)
            raise
        finally:
            self._end(ended_well and self.stopped is None)

    def _arm(self) -> None:
        """The trace hook does all, and is set when the transaction has begun."""

    def _end(self, ended_well: bool) -> None:
        transaction, overlay = self._transaction, self._terms.overlay
        # The monitor and the transaction refer to each other, and both to the program's objects.
        del self._transaction, self._terms
        self._overtime = self._excused = None
        self._excuses_on_hold.clear()
        if self._unraisable_hooks and sys.unraisablehook is self._unraisable_hooks[0]:
            sys.unraisablehook = self._unraisable_hooks[1]
        if self._on_collection in gc.callbacks:
            gc.callbacks.remove(self._on_collection)
        try:
            transaction.close()
        finally:
            self.committed = transaction.committed
            if self.committed and overlay is not None:
                overlay.keep()
            elif ended_well and overlay is not None and transaction.journal.changes:
                overlay.journals.append(transaction.journal)
            else:
                transaction.journal.undo()
                transaction.journal.clear()

    def note_recursion(self, calls: list[blame.Call]) -> None:
        if self._base is not None and self.stopped is None:
            self._transaction.may_stop()
            self._begin_stopping()
        super().note_recursion(calls)

    def _trace(self, frame: types.FrameType, event: str, argument: Any) -> Any:
        """Called as a frame is entered. Gives the hook for what happens in that frame."""
        if self._base is None:
            return None
        is_due = abs(self._counter.value - self._checked_at) >= LEVELS_BETWEEN_CHECKS or self._cycle
        if is_due and self._is_too_deep(frame):
            self._abort_from_trace(frame, None)
        if self._excused is not None:
            if doors.is_import(frame):
                self._before_import(frame)
            if not doors.ends_excuse(frame) or not self._is_excused_call_of_the_look():
                return None
            self._excuses_on_hold[frame] = self._excused
            self._end_excuse()
        code = self._codes.get(id(frame.f_code)) or self._learn(frame.f_code)
        if code.is_notable and self._pass_door(frame):
            return self._trace_excused
        if monotonic() > self._clock.deadline:
            self._stop_if_possible(frame, event)
            if self._watchdog is not None:
                return None
        transaction = self._transaction
        is_programs = not code.is_tools and (
            transaction.committed or transaction.follows(frame.f_back) or not doors.is_helper(frame)
        )
        is_stepped = is_programs and not transaction.committed
        if code.is_uneventful and not (is_stepped or self._overtime or self._excuses_on_hold):
            return None
        hook: Hook = self._trace_frame
        if is_programs:
            hook, refusal = transaction.enter(frame, code.facts, hook)
            if refusal:
                self._refuse(frame, refusal)
        frame.f_trace_lines = code.facts.loops or self._overtime is not None
        if code.facts.spins_unseen:
            frame.f_trace_opcodes = True
        return keeping_cells(hook) if frame.f_code.co_freevars or frame.f_code.co_cellvars else hook

    def _is_excused_call_of_the_look(self) -> bool:
        """As against an import, a finaliser or a signal handler, which must not be stopped whatever they call."""
        return type(self._excused) is types.FrameType and doors.is_reporting(self._excused)

    def _learn(self, code: types.CodeType) -> _Code:
        started = monotonic()
        is_tools = blame.is_tool_file(code.co_filename)
        is_notable = (
            code.co_name in doors.NOTABLE_NAMES or code in self._signal_handlers or "setrecursionlimit" in code.co_names
        )
        if not is_tools:
            self._transaction.prepare(code)
        facts = bytecode.facts_of(code)
        is_uneventful = not (facts.loops or facts.may_wait or facts.has_handlers or facts.is_resumable)
        known = self._codes[id(code)] = _Code(code, is_tools, is_notable, is_uneventful, facts)
        self._clock.credit(monotonic() - started)
        return known

    def _pass_door(self, frame: types.FrameType) -> bool:
        """Act on what is known about this function. True if it is excused."""
        transaction = self._transaction
        if "setrecursionlimit" in frame.f_code.co_names:
            sys.setprofile(self._profile)
        if doors.is_import(frame):
            self._before_import(frame)
        if self.stopped is not None and sys.exc_info()[0] is Abort and doors.is_tools_report(frame):
            self._abort_from_trace(frame, None)  # A tool has caught it, and must not print it.
        if doors.is_excused(frame) or frame.f_code in self._signal_handlers:
            self._excuse(frame)
            return True
        reason = doors.objection(frame)
        is_own_queue = reason is Reason.QUEUE and transaction.is_own(doors.first_argument(frame))
        if reason and not is_own_queue and transaction.may_stop():
            self._refuse(frame, Refusal(reason))
        return False

    def _before_import(self, frame: types.FrameType) -> None:
        transaction = self._transaction
        if self._excused is None:
            # A module runs only once, so what it adds to something that is then undone would be lost for good.
            rests_on_writes = transaction.journal.changes or (self._terms.overlay and self._terms.overlay.journals)
            if rests_on_writes and not doors.imports_standard_module(frame) and (refusal := transaction.doubt()):
                self._refuse(frame, refusal)
        elif doors.would_block_import(frame):
            transaction.lose_sight()  # Half of the importing module has run.

        def is_free(seconds: float) -> bool:
            waits.pause(seconds)
            return not doors.would_block_import(frame)

        if not waits.until(is_free, self._clock):
            self._refuse(frame, Refusal(Reason.LOCK))

    def _on_step(self, frame: types.FrameType, offset: int) -> None:
        self._steps += 1
        if not self._steps % _STEPS_IN_A_STRETCH:
            self._after_stretch()
        if self._excused is None and (refusal := self._transaction.step(frame, offset)):
            self._note(frame, refusal)
            if _STEPS_RAISE_THROUGH_THE_TRACE_HOOK:
                self._abort_from_trace(frame, frame.f_trace)
            raise Abort

    def _after_stretch(self) -> None:
        began, self._stretch_began = self._stretch_began, monotonic()
        if self.stopped is not None or self._transaction.committed:
            return
        if self._terms.earns_time:
            self._clock.credit((self._stretch_began - began) * (1 - _CHARGED_SHARE))
        if self._terms.is_asked_for and self._steps >= _MOST_STEPS_IF_ASKED_FOR:
            self._transaction.doubt()

    def _trace_frame(self, frame: types.FrameType, event: str, argument: Any) -> Any:
        # Returning None keeps the frame's hook.
        if event == "line" or event == "opcode":
            if monotonic() > self._clock.deadline:
                self._stop_if_possible(frame, "line")
        elif self._base is None:
            pass
        elif event == "return":
            _unhook(frame)
            if refusal := self._transaction.leave(frame, argument):
                self._refuse(frame, refusal)
            if frame in self._excuses_on_hold:
                self._excuse(self._excuses_on_hold.pop(frame))
        elif event == "exception":
            if self._opcodes_paused:
                frame.f_trace_opcodes, self._opcodes_paused = True, False
            self._transaction.on_exception(frame)
            if type.__subclasscheck__(RecursionError, argument[0]):
                self.note_recursion(blame.calls_in_stack(frame, self._base))

    def _trace_excused(self, frame: types.FrameType, event: str, argument: Any) -> None:
        if event == "return" and self._excused is frame:
            self._end_excuse()

    def _on_collection(self, phase: str, details: object) -> None:
        """The finalisers that a collection runs are the program's own business."""
        if thread_state() != self._thread or self._base is None:
            return
        if phase == "start" and self._excused is None:
            self._excuse(_COLLECTION)
        elif phase == "stop" and self._excused is _COLLECTION:
            self._end_excuse()

    def _excuse(self, cause: object) -> None:
        self._excused, self._excused_since = cause, monotonic()
        self._transaction.before_excused_code()

    def _end_excuse(self) -> None:
        self._clock.credit(monotonic() - self._excused_since)
        self._excused = None
        self._transaction.after_excused_code()

    def _stop_if_possible(self, frame: types.FrameType, event: str) -> None:
        if self._base is None or self._excused is not None or frame.f_code.co_name == "_on_collection":
            return
        if self.stopped is None and not self._transaction.may_stop() and self._clock.seconds_left():
            self._run_at_full_speed(frame)
            return
        self._overtime = self._overtime or Overtime(self._base)
        if self._overtime.stops_here(frame, event):
            self._note(frame, Timeout())
            # Before 3.11 an opcode event would follow this one, and lose the exception.
            self._opcodes_paused = event == "line" and frame.f_trace_opcodes
            frame.f_trace_opcodes = False
            self._abort_from_trace(frame, frame.f_trace)

    def _run_at_full_speed(self, frame: types.FrameType) -> None:
        """A committed look has to reach its end, and the hooks could make a slow one miss even its longer limit."""
        try:
            self._watchdog = Watchdog(self._clock.seconds_left(), Abort)
        except OSError:
            self._clock.deadline = monotonic() + self._clock.seconds_left()
            return
        self._settrace(None)
        for each, _ in blame.calls_in_stack(frame, self._base):
            _unhook(each)
        self._transaction.stop_stepping()
        self._budget.fit(monitored=False)

    def _refuse(self, frame: types.FrameType, refusal: Refusal) -> None:
        """For the trace hook."""
        self._note(frame, refusal)
        self._abort_from_trace(frame, frame.f_trace)

    def _begin_stopping(self) -> None:
        self._transaction.note_stop()
        # A generator that is dropped on the way out is finalised where Python can only report an exception.
        report = sys.unraisablehook
        sys.unraisablehook = quiet = lambda error: error.exc_type is Abort or report(error)
        self._unraisable_hooks = quiet, report

    def _note(self, frame: types.FrameType | None, cause: Cause) -> None:
        if self.stopped is None:
            self.stopped = Stopped(cause, blame.calls_in_stack(frame, self._base))
            self._begin_stopping()
            self._clock.deadline = min(self._clock.deadline, monotonic())  # Whatever it goes on to do is of no use.


def _unhook(frame: types.FrameType) -> None:
    """A generator's frame may outlive the look."""
    frame.f_trace, frame.f_trace_lines, frame.f_trace_opcodes = None, True, False
