"""The trace hook under which a look runs in the program.

A look is one call of a getter, a repr or the like. `LookMonitor.call` makes that call with `_trace` as the thread's
trace hook. As each frame is entered, `_trace` checks the depth and decides how closely that frame has to be followed.
The program's own frames are shown to the `Transaction`, which judges their instructions one by one. The debugger's
frames are only timed. Some calls, such as an import, are exempt and run unwatched: see `known_calls`.

The monitor decides when a look should stop: it recurses without end, it is out of time or memory, or the transaction
has refused an instruction. The transaction decides whether it may stop, which it may only if all that it has done can
be undone. To stop a look, the monitor notes the cause in `stopped` and raises `Abort`. The look's code may catch that
and go on, so the hooks stay on and raise it again.

A look that cannot be undone is committed. Time no longer stops it. The monitor watches its first events for an endless
recursion or wait, and then takes the hooks off, so that it runs at full speed under the `watchdog`.
"""

from __future__ import annotations

import gc
import math
import sys
import types
from collections.abc import Callable
from typing import Any, TypeVar

from safeinspect import static
from safeinspect.base import tools
from safeinspect.base.causes import Cause, Reason, Refusal, Timeout, TooLarge
from safeinspect.base.clock import monotonic
from safeinspect.cpython import versions
from safeinspect.cpython.hooks import Hook, keeping_cells
from safeinspect.cpython.threads import thread_state
from safeinspect.guard import known_calls, waits, watchdog
from safeinspect.guard.depth import Budget
from safeinspect.guard.known_calls import Exemption
from safeinspect.guard.overtime import Overtime
from safeinspect.guard.recursion import LEVELS_BETWEEN_CHECKS, Abort, RecursionMonitor, Stopped
from safeinspect.guard.transaction import functions
from safeinspect.guard.transaction.state import Transaction
from safeinspect.guard.transaction.terms import Terms
from safeinspect.static import blame

T = TypeVar("T")

_COLLECTION = object()
_SECONDS_BETWEEN_CHECKS = 0.01
_CHARGED_SHARE = 1 / 8  # of the time for which a look is stepped through
# No machine takes longer over one call of a hook. Any more time than that was spent in the look's own native calls.
_MOST_SECONDS_FOR_AN_EVENT = 0.0002
_EVENTS_WATCHED_IF_COMMITTED = 20_000  # for an endless recursion or wait to show itself
_COSTLY_SECONDS = 0.05  # of a look's own time
_SHALLOW = 100  # levels


class LookMonitor(RecursionMonitor):
    """The hooks run at every call and line of the program's code, so each starts with its commonest case."""

    def __init__(self, budget: Budget, member: str, terms: Terms) -> None:
        super().__init__(budget, member)
        assert terms.batch is not None
        self._terms, self._batch = terms, terms.batch
        self._began = monotonic()
        self._deadline = self._began + terms.seconds
        self._last_check, self._next_check = self._began, self._began + min(terms.seconds, _SECONDS_BETWEEN_CHECKS)
        self._events = 0  # since the last check
        self._peak_megabytes = 0 if terms.disposable else watchdog.peak_megabytes()  # A copy has a limit of its own.
        self._release_time = 0.0
        self._events_left = _EVENTS_WATCHED_IF_COMMITTED
        self._has_hooks = True
        self._thread = thread_state()
        self._unraisable_hooks: tuple[Any, Any] | None = None  # ours, and the one that it stands in for
        self._opcodes_paused = False
        self._watch: watchdog.Watch | None = None
        self._overtime: Overtime | None = None
        self._signal_handlers = set(map(id, blame.signal_handlers()))
        self._exempt: object = None  # the frame, or the garbage collection, that is running unwatched
        self._exempt_since = 0.0
        # Logging is exempt, but the `__str__` that it calls is not. By such a frame, what is exempt again after it.
        self._suspended_exemptions: dict[types.FrameType, object] = {}
        self._transaction: Transaction
        vars(self)["_trace"] = keeping_cells(self._trace)

    def call(self, function: Callable[[], T]) -> T:
        terms = self._terms
        transaction = self._transaction = Transaction(self, terms)

        def look() -> T:
            try:
                if refusal := transaction.begin(terms.owner, terms.member):
                    self._note_stop(None, refusal)
                    raise Abort
                self._settrace(self._trace)
                try:
                    return function()
                finally:
                    if self._watch is not None:
                        self._watch.end()
            finally:
                if self._watch is not None:
                    self._watch.end()  # Again, since its one exception may have cut the first call short.
                    self._watch.report_if_slow()  # Native code may have kept the watchdog from running.
                    if self._watch.has_fired:
                        self._note_stop(None, TooLarge(self._committed_megabytes()))
                self._has_hooks = False
                if self.stopped is None and sys.gettrace() != self._trace:
                    transaction.commit()
                self._commit_if_costly_again()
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

    def _commit_if_costly_again(self) -> None:
        """Keep the writes of a request's second costly look.

        The members of one object often share a lazy loader. If each look were undone, each would pay for it again.
        """
        if self.stopped is None and not self._transaction.committed and monotonic() - self._began > _COSTLY_SECONDS:
            self._limit_passed()
            if self._terms.seconds - (self._deadline - monotonic()) > _COSTLY_SECONDS:
                if self._batch.has_had_costly_look:
                    self._transaction.commit()
                self._batch.has_had_costly_look = True

    def _arm(self) -> None:
        """A look needs no profile hook. Its trace hook follows the depth too, and `call` sets that."""

    def _end(self, ended_well: bool) -> None:
        transaction = self._transaction
        # The monitor and the transaction refer to each other, and both to the program's objects.
        del self._transaction, self._terms, self._batch
        self._overtime = self._exempt = self._watch = None
        self._suspended_exemptions.clear()
        if self._unraisable_hooks and sys.unraisablehook is self._unraisable_hooks[0]:
            sys.unraisablehook = self._unraisable_hooks[1]
        if self._on_collection in gc.callbacks:
            gc.callbacks.remove(self._on_collection)
        try:
            transaction.close(ended_well)
        finally:
            self.committed = transaction.committed
            if self.stopped is not None and not self.committed:
                self.stopped.awaited = transaction.awaited

    def stack(self) -> list[types.FrameType]:
        calls = blame.calls_in_stack(sys._getframe(1), self._base)  # With this frame, the list would hold itself.
        return [frame for frame, _ in calls if not blame.is_own_file(frame.f_code.co_filename)]

    def seconds_left(self) -> float:
        return max(self._deadline - monotonic(), 0)

    def release_time(self) -> float:
        """When the debugger lets the paused threads go, for a committed look that waits for one of them."""
        return self._release_time

    def on_commit(self) -> None:
        """Lift the time limit, and hand the look to the watchdog. It now runs as it would in the stock debugger."""
        if not self._has_hooks or self.stopped is not None:
            return
        terms = self._terms
        self._deadline = self._next_check = math.inf
        self._overtime = None
        if self._transaction.effort.is_familiar:
            self._events_left = 0
        self._release_time = tools.release_threads_if_slow()
        most_megabytes = self._peak_megabytes + self._committed_megabytes()
        self._watch = watchdog.Watch(self._began + terms.slow_seconds, terms.on_slow, most_megabytes, Abort)
        self._batch.watchdog.take(self._watch)

    def _committed_megabytes(self) -> int:
        return self._terms.committed_megabytes or watchdog.machine_megabytes() // 2

    def note_recursion(self, calls: list[blame.Call]) -> None:
        if self._base is not None and self.stopped is None:
            self._transaction.take_back(is_lost=True)
            self._begin_stopping()
        super().note_recursion(calls)

    def _trace(self, frame: types.FrameType, event: str, argument: Any) -> Any:
        """Called as a frame is entered. Gives the hook for what happens in that frame."""
        if self._base is None:
            return None
        is_due = abs(self._counter.value - self._checked_at) >= LEVELS_BETWEEN_CHECKS or self._cycle
        if is_due and self._is_too_deep(frame):
            self._abort_from_trace(frame, None)
        if self._exempt is not None:
            if known_calls.is_import(frame):
                self._before_import(frame)
            if not known_calls.is_callback_from_exempt_code(frame) or not self._is_in_exempt_report():
                return None
            self._suspended_exemptions[frame] = self._exempt
            self._end_exemption()
        code = frame.f_code
        function = functions.known.get(id(code)) or functions.learn(code)
        if function.sets_recursion_limit:
            sys.setprofile(self._profile)
        if (code.co_name in known_calls.NOTABLE_NAMES or id(code) in self._signal_handlers) and self._refuse_or_exempt(
            frame
        ):
            return self._trace_exempt_call
        if self.stopped is not None and code.co_name == "__repr__" and self._has_only_tools_beneath(frame):
            self._abort_from_trace(frame, None)  # A debugger that has caught the exception tries again, in vain.
        transaction = self._transaction
        if transaction.committed and self.stopped is None:
            if self._drop_hooks_if_due(frame) or function.is_tools or not function.may_wait:
                return None
            is_programs = True
        else:
            self._events += 1
            if monotonic() > self._next_check:
                self._check_limits(frame, event)
            is_programs = not function.is_tools and (
                transaction.follows(frame.f_back) or not known_calls.is_helper(frame)
            )
        if function.is_disturbed_by_hooks:
            if is_programs and (refusal := transaction.doubt()):
                self._refuse(frame, refusal)
            return None
        if is_programs:
            is_plain = function.is_uneventful and transaction.has_nothing_to_see(function)
        else:  # A tool's loop is only as long as its data, unless it calls Python code. Each call checks the time.
            is_plain = not function.has_handlers
        if is_plain and not (self._overtime or self._suspended_exemptions):
            return None
        hook: Hook = self._trace_frame
        if is_programs:
            hook, refusal = transaction.enter(frame, function, hook)
            if refusal:
                self._refuse(frame, refusal)
        frame.f_trace_lines = (function.loops and is_programs) or self._overtime is not None
        if function.spins_unseen:
            frame.f_trace_opcodes = True
        return keeping_cells(hook) if code.co_freevars or code.co_cellvars else hook

    def _has_only_tools_beneath(self, frame: types.FrameType) -> bool:
        """Otherwise it may be called by the program's clean-up code, which has to run."""
        callers = blame.calls_in_stack(frame.f_back, self._base)
        return all(blame.is_tool_file(each.f_code.co_filename) for each, _ in callers)

    def _is_in_exempt_report(self) -> bool:
        """Only logging and the like may have their callbacks watched. An import or a finaliser is exempt throughout."""
        return type(self._exempt) is types.FrameType and known_calls.is_reporting(self._exempt)

    def _refuse_or_exempt(self, frame: types.FrameType) -> bool:
        """Apply what `known_calls` says about the function that is being entered. True if it is exempt."""
        transaction = self._transaction
        if known_calls.is_import(frame):
            self._before_import(frame)
        if self.stopped is not None and sys.exc_info()[0] is Abort and known_calls.is_tools_report(frame):
            self._abort_from_trace(frame, None)  # A tool has caught it, and must not print it.
        exemption = Exemption.INTRUSION if id(frame.f_code) in self._signal_handlers else known_calls.exemption(frame)
        if exemption is Exemption.REPORT and (refusal := transaction.before_lasting_effect()):
            self._refuse(frame, refusal)
        if exemption is Exemption.INTRUSION:
            transaction.note_intrusion()
        if exemption is not None:
            self._begin_exemption(frame)
            return True
        reason = None if transaction.committed else known_calls.reason_to_refuse(frame)
        is_own_queue = reason is Reason.QUEUE and transaction.is_own(known_calls.first_argument(frame))
        if reason and not is_own_queue and transaction.take_back():
            self._refuse(frame, Refusal(reason))
        return False

    def _before_import(self, frame: types.FrameType) -> None:
        transaction = self._transaction
        if self._exempt is None:
            # A module runs only once, and may read what the look has written or add to it.
            if known_calls.module_to_run(frame) and (refusal := transaction.before_lasting_effect()):
                self._refuse(frame, refusal)
        elif known_calls.would_block_import(frame):
            transaction.commit()  # Half of the importing module has run.

        def is_free(seconds: float) -> bool:
            if seconds:
                waits.pause(seconds)
            return not known_calls.would_block_import(frame)

        if not is_free(0) and (refusal := transaction.wait_for(is_free)):
            self._refuse(frame, refusal)

    def on_step(self, frame: types.FrameType, offset: int) -> None:
        if self._transaction.committed and self._drop_hooks_if_due(frame):
            return
        self._events += 1
        if self._exempt is None and (refusal := self._transaction.step(frame, offset)):
            self._note_stop(frame, refusal)
            if not versions.HAS_MONITORING:  # This is the trace hook, which the interpreter removes when it raises.
                self._abort_from_trace(frame, frame.f_trace)
            raise Abort

    def _trace_frame(self, frame: types.FrameType, event: str, argument: Any) -> Any:
        # Returning None keeps the frame's hook.
        if event == "line" or event == "opcode":
            self._events += 1
            if monotonic() > self._next_check:
                self._check_limits(frame, "line")
            elif self._watch is not None:
                self._drop_hooks_if_due(frame)
        elif self._base is None:
            pass
        elif event == "return":
            _unhook(frame)
            if refusal := self._transaction.leave(frame, argument):
                self._refuse(frame, refusal)
            if frame in self._suspended_exemptions:
                self._begin_exemption(self._suspended_exemptions.pop(frame))
        elif event == "exception":
            if self._opcodes_paused:
                frame.f_trace_opcodes, self._opcodes_paused = True, False
            self._transaction.on_exception(frame)
            if type.__subclasscheck__(RecursionError, argument[0]):
                self.note_recursion(blame.calls_in_stack(frame, self._base))

    def _trace_exempt_call(self, frame: types.FrameType, event: str, argument: Any) -> None:
        if event == "return" and self._exempt is frame:
            self._end_exemption()

    def _on_collection(self, phase: str, details: object) -> None:
        """Exempt a garbage collection, since the finalisers that it runs are no part of the look."""
        if thread_state() != self._thread or self._base is None:
            return
        if phase == "start" and self._exempt is None:
            self._transaction.note_intrusion()
            self._begin_exemption(_COLLECTION)
        elif phase == "stop" and self._exempt is _COLLECTION:
            self._end_exemption()

    def _begin_exemption(self, cause: object) -> None:
        self._exempt, self._exempt_since = cause, monotonic()
        self._transaction.before_exempt_code()

    def _end_exemption(self) -> None:
        seconds = monotonic() - self._exempt_since
        self._deadline += seconds
        self._last_check += seconds
        self._exempt = None
        self._transaction.after_exempt_code()

    def _check_limits(self, frame: types.FrameType, event: str) -> None:
        """Called every few milliseconds, and at each event once a limit has been passed."""
        if self._base is None or self._exempt is not None or frame.f_code.co_name == "_on_collection":
            return
        if self._overtime is None:
            self._transaction.commit_if_sure_to_end()
            cause = self.stopped.cause if self.stopped else self._limit_passed()
            if cause is None:
                return
            self._overtime, self._next_check = Overtime(self._base, cause), 0
        overtime = self._overtime
        if overtime.stops_here(frame, event) and (self.stopped or self._transaction.take_back(is_lost=True)):
            self._note_stop(frame, overtime.cause)
            # Before 3.11 an opcode event would follow this one, and lose the exception.
            self._opcodes_paused = event == "line" and frame.f_trace_opcodes
            frame.f_trace_opcodes = False
            self._abort_from_trace(frame, frame.f_trace)

    def _limit_passed(self) -> Cause | None:
        if self._transaction.committed:
            return None
        now, terms = monotonic(), self._terms
        if terms.earns_time:
            slowed_for = min(now - self._last_check, self._events * _MOST_SECONDS_FOR_AN_EVENT)
            self._deadline += (earned := slowed_for * (1 - _CHARGED_SHARE))
            self._batch.seconds_earned += earned
        self._last_check, self._events = now, 0
        self._next_check = now + _SECONDS_BETWEEN_CHECKS
        if not terms.disposable and watchdog.peak_megabytes() > self._peak_megabytes + terms.megabytes:
            return TooLarge(terms.megabytes)
        return Timeout() if now > self._deadline else None

    def _drop_hooks_if_due(self, frame: types.FrameType) -> bool:
        """Count an event of a committed look. After enough, unless it is deep, take its hooks off and give True."""
        self._events_left -= 1
        if self._events_left > 0 or self.stopped is not None or self._budget.used > _SHALLOW:
            return False
        self._settrace(None)
        for each, _ in blame.calls_in_stack(frame, self._base):
            _unhook(each)
        self._transaction.stop_stepping()
        if self._budget.needs_monitor():
            sys.setprofile(self._profile)
        else:
            self._budget.fit(monitored=False)
        return True

    def _refuse(self, frame: types.FrameType, refusal: Refusal) -> None:
        """Stop the look from inside the trace hook."""
        self._note_stop(frame, refusal)
        self._abort_from_trace(frame, frame.f_trace)

    def _begin_stopping(self) -> None:
        self._transaction.note_stop()
        # A generator that is dropped on the way out is finalised where Python can only report an exception.
        report = sys.unraisablehook
        sys.unraisablehook = quiet = lambda error: error.exc_type is Abort or report(error)
        self._unraisable_hooks = quiet, report

    def _note_stop(self, frame: types.FrameType | None, cause: Cause) -> None:
        if self.stopped is None:
            self.stopped = Stopped(cause, blame.calls_in_stack(frame, self._base))
            self._begin_stopping()
            if frame is not None and versions.HOOKS_COPY_VARIABLES:
                frame.f_locals  # noqa: B018 (see `keeping_cells`; the undo may have changed a closure's variable)
            self._deadline = self._next_check = 0  # If it catches the exception and goes on, it is stopped again.


def _unhook(frame: types.FrameType) -> None:
    """Put a frame's tracing back to the defaults, since a generator's frame may outlive the look."""
    frame.f_trace, frame.f_trace_lines, frame.f_trace_opcodes = None, True, False
