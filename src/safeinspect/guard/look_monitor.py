"""A monitor that also keeps the time, with a trace hook, and refuses outside effects."""

from __future__ import annotations

import gc
import sys
import types
from collections.abc import Callable
from typing import Any, TypeVar

from safeinspect.base.causes import Cause, Reason, Refusal, Timeout
from safeinspect.base.clock import monotonic
from safeinspect.guard import bytecode, effects, locks
from safeinspect.guard.depth import Budget, thread_state
from safeinspect.guard.overtime import Overtime
from safeinspect.guard.recursion import LEVELS_BETWEEN_CHECKS, RecursionMonitor, Stopped
from safeinspect.libraries.effects import Excuse
from safeinspect.static import blame

T = TypeVar("T")

_COLLECTION = object()
_COMMITTED_TIME = 20  # how much longer a look gets once it may have changed something


class LookMonitor(RecursionMonitor):
    """The hooks run at every call and line of the program's code, so each starts with its commonest case."""

    def __init__(self, budget: Budget, member: str, seconds: float, pure: bool) -> None:
        super().__init__(budget, member)
        self._deadline = monotonic() + seconds
        self._pure = pure
        self._seconds = seconds
        self.committed = False
        self._thread = thread_state()
        self._overtime: Overtime | None = None
        self._locks = locks.Ledger()
        self._signal_handlers = blame.signal_handlers()
        self._notable_names = effects.NOTABLE_NAMES.union(code.co_name for code in self._signal_handlers)
        self._excused: object = None  # the frame, or the garbage collection, that may do anything
        self._excused_since = 0.0
        self._reporting: types.FrameType | None = None
        # By address. Each entry holds its key's object, so that the address stays taken.
        self._harmless: dict[int, object] = {}  # functions of modules, and classes
        self._operands: dict[int, tuple[types.CodeType, dict[int, list[bytecode.Operand]]]] = {}
        self._spinning: set[int] = set()

    def call(self, function: Callable[[], T]) -> T:
        try:
            gc.callbacks.append(self._on_collection)
            return super().call(function)
        finally:
            if self._on_collection in gc.callbacks:
                gc.callbacks.remove(self._on_collection)
            self._overtime = self._excused = self._reporting = None
            self._harmless.clear()
            if self.stopped is not None:
                self._locks.release_all()

    def _arm(self) -> None:
        self._settrace(self._trace)
        super()._arm()

    def _on_collection(self, phase: str, details: object) -> None:
        """The finalizers that a collection runs are the program's own business."""
        if thread_state() != self._thread:
            return
        if phase == "start" and self._excused is None:
            self._excuse(_COLLECTION)
        elif phase == "stop" and self._excused is _COLLECTION:
            self._end_excuse()

    def _excuse(self, cause: object) -> None:
        self._excused, self._excused_since = cause, monotonic()

    def _end_excuse(self) -> None:
        self._deadline += monotonic() - self._excused_since
        self._excused = None

    def _profile(self, frame: types.FrameType, event: str, argument: Any) -> None:
        if event == "c_call":
            if id(argument) not in self._harmless and self._base is not None:
                self._before_native_call(frame, argument)
        elif event == "call":
            if abs(self._counter.value - self._checked_at) >= LEVELS_BETWEEN_CHECKS or self._cycle:
                self._check_depth(frame)
            if self._pure or frame.f_code.co_name in self._notable_names:
                self._before_python_call(frame)
            if bytecode.is_resumable(frame.f_code) or bytecode.stores_outside_itself(frame.f_code):
                self._commit(frame)
        elif event != "return":
            if argument is sys.setrecursionlimit:
                self._follow_new_limit(event)
        elif frame is self._excused:
            self._end_excuse()
        elif frame is self._reporting:
            self._reporting = None
        elif id(type(argument)) in locks.TYPES and frame.f_back and bytecode.enters_result(frame.f_back):
            self._refuse(frame.f_back, effects.of_entering(argument))

    def _commit(self, frame: types.FrameType) -> None:
        """The look may change something from here on, so an exception could leave that change half-made."""
        if self.committed or self._base is None or self._excused is not None or self.stopped is not None:
            return
        if not blame.is_tool_file(frame.f_code.co_filename):
            self.committed = True
            self._deadline += self._seconds * (_COMMITTED_TIME - 1)

    def _before_python_call(self, frame: types.FrameType) -> None:
        if self._base is None or self._excused is not None or blame.is_own_file(frame.f_code.co_filename):
            return
        excuse = effects.excuse(frame)
        if excuse == Excuse.ANYTHING or frame.f_code in self._signal_handlers:
            self._excuse(frame)
        elif excuse == Excuse.REPORTING:
            self._reporting = self._reporting or frame
        else:
            self._refuse(frame, effects.of_python_call(frame, pure=self._pure and self._reporting is None))

    def _before_native_call(self, frame: types.FrameType, function: Any) -> None:
        if not isinstance(function, types.BuiltinFunctionType):
            return
        owner = function.__self__
        cls = type(owner)
        if id(cls) in self._harmless:
            return
        if function is sys.setrecursionlimit:
            self._follow_new_limit("c_call")
        elif self._excused is None and not blame.is_own_file(frame.f_code.co_filename):
            pure = self._pure and self._reporting is None
            effect = effects.of_native_call(function, frame, pure=pure)
            self._refuse(frame, effect)
            if id(cls) not in locks.TYPES and effects.of_native_call(function, frame, pure=True):
                self._commit(frame)
            if id(cls) in locks.TYPES:
                self._locks.note(owner, function.__name__)
            elif not effect and self.committed and (cls is types.ModuleType or not effects.may_matter(cls)):
                key = function if cls is types.ModuleType else cls
                self._harmless[id(key)] = key
        elif id(cls) in locks.TYPES and effects.waits_for_an_import(function, frame):
            self._note(frame, Refusal(Reason.LOCK))
            self._abort_from_profile()

    def _refuse(self, frame: types.FrameType, effect: Refusal | None) -> None:
        """For the profile hook."""
        if self._is_refused(frame, effect):
            self._abort_from_profile()

    def _is_refused(self, frame: types.FrameType, effect: Refusal | None) -> bool:
        if not effect or self._excused is not None or (self._reporting is not None and effect.reason is Reason.FILE):
            return False
        if self.committed and effect.reason is not Reason.LOCK:
            return False
        self._note(frame, effect)
        self._deadline = min(self._deadline, monotonic())  # Whatever it goes on to do is of no use.
        return True

    def _trace(self, frame: types.FrameType, event: str, argument: Any) -> Any:
        if self._base is None or self._excused is not None:
            return super()._trace(frame, event, argument)
        if self.stopped is not None:
            super()._trace(frame, event, argument)
        code = frame.f_code
        if id(code) not in self._operands:
            started = monotonic()
            self._operands[id(code)] = code, bytecode.operands_by_line(code)
            if bytecode.spins_unseen(code):
                self._spinning.add(id(code))
            self._deadline += monotonic() - started
        if id(code) in self._spinning:
            frame.f_trace_opcodes = True
        if monotonic() > self._deadline:
            self._stop_if_possible(frame, event)
        return self._trace_operands if self._operands[id(code)][1] else self._trace_line

    def _trace_operands(self, frame: types.FrameType, event: str, argument: Any) -> Any:
        """`with lock:` and `for line in file:` call nothing that a hook sees, so their operands are read beforehand."""
        if event == "line" and self._base is not None:
            for operand in self._operands[id(frame.f_code)][1].get(frame.f_lineno, ()):
                if frame.f_lasti <= operand.offset:
                    value = operand.value_in(frame)
                    effect = effects.of_entering(value) if operand.is_entered else effects.of_using(value)
                    if self._is_refused(frame, effect):
                        self._abort_from_trace(frame, self._trace_operands)
        self._trace_line(frame, event, argument)

    def _trace_line(self, frame: types.FrameType, event: str, argument: Any) -> Any:
        # Returning None keeps the frame's hook.
        if event == "line" or event == "opcode":
            if monotonic() > self._deadline:
                self._stop_if_possible(frame, "line")
        elif event == "return":
            frame.f_trace, frame.f_trace_opcodes = None, False  # A generator may outlive the look.
        elif event == "exception" and self._base is not None:
            super()._trace(frame, event, argument)
            if type.__subclasscheck__(RecursionError, argument[0]):
                self.note_recursion(blame.calls_in_stack(frame, self._base))

    def _stop_if_possible(self, frame: types.FrameType, event: str) -> None:
        if self._base is None or self._excused is not None or frame.f_code is LookMonitor._on_collection.__code__:
            return
        self._overtime = self._overtime or Overtime(self._base)
        if self._overtime.stops_here(frame, event):
            self._note(frame, Timeout())
            self._abort_from_trace(frame, frame.f_trace)

    def _note(self, frame: types.FrameType, cause: Cause) -> None:
        self.stopped = self.stopped or Stopped(cause, blame.calls_in_stack(frame, self._base))
