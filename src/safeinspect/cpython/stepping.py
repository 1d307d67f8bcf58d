"""Getting control just before chosen instructions of a running frame, which is called stepping through it.

There are two ways, behind one interface. Before Python 3.12 a trace hook is told of every instruction, and passes over
those that are of no interest. From then on `sys.monitoring` is used, which can be told to stop reporting the others. A
trace hook would not do there, because another thread that runs the same code turns its events off.
"""

from __future__ import annotations

import _thread
import sys
import types
from collections.abc import Callable, Container
from typing import Any, ClassVar

from safeinspect.cpython import versions
from safeinspect.cpython.hooks import Hook, monitoring
from safeinspect.cpython.plans import Point

OnStep = Callable[[types.FrameType, int], None]

_FREE_TOOLS = (3, 4)  # the ids that are not set aside for debuggers, coverage, profilers or optimisers


class Course:
    """The points of one function at which one look still stops."""

    __slots__ = ("lines", "points")

    def __init__(self, plan: dict[int, Point]) -> None:
        self.points = dict(plan)
        self.lines: Container[int | None] | None = None  # those that have a point left, once any has been dropped

    def drop(self, unwanted: Container[Point]) -> None:
        for offset in [offset for offset, point in self.points.items() if point in unwanted]:
            del self.points[offset]
        self.lines = {point.line for point in self.points.values()}


class TraceStepper:
    def __init__(self, step: OnStep) -> None:
        self._step = step

    def follow(self, frame: types.FrameType, course: Course, hook: Hook, spins_unseen: bool) -> Hook:
        """Call `step` before each point of the course. Gives a trace hook that also serves `hook`."""
        step, offsets = self._step, course.points

        def stepping_hook(frame: types.FrameType, event: str, argument: Any) -> None:
            if event != "opcode":
                if course.lines is not None and event == "line":
                    frame.f_trace_opcodes = spins_unseen or frame.f_lineno in course.lines
                hook(frame, event, argument)
            elif frame.f_lasti in offsets:
                step(frame, frame.f_lasti)
            elif spins_unseen:
                hook(frame, event, argument)

        frame.f_trace_opcodes = True
        return stepping_hook

    def leave(self, frame: types.FrameType, spins_unseen: bool) -> None:
        frame.f_trace_opcodes = frame.f_trace is not None and spins_unseen

    def close(self) -> None:
        pass


class MonitoringStepper:
    """Events are turned on for a code object in all threads, and several of them may be looking."""

    _lock = _thread.RLock()
    _tool = 0
    _steppers = 0
    _courses: ClassVar[dict[int, list[Course]]] = {}  # of all the looks, by the address of a code object
    _steps: ClassVar[dict[types.FrameType, OnStep]] = {}

    def __init__(self, step: OnStep) -> None:
        """Raises LookupError if other tools have taken all the ids."""
        self._step = step
        self._codes: dict[int, tuple[types.CodeType, Course]] = {}
        shared = MonitoringStepper
        with self._lock:
            if not shared._steppers:
                shared._tool = {monitoring.get_tool(tool): tool for tool in _FREE_TOOLS}[None]
                monitoring.use_tool_id(shared._tool, "safeinspect")
                monitoring.register_callback(shared._tool, monitoring.events.INSTRUCTION, _on_instruction)
            shared._steppers += 1

    def follow(self, frame: types.FrameType, course: Course, hook: Hook, spins_unseen: bool) -> Hook:
        code = frame.f_code
        if id(code) not in self._codes:
            with self._lock:
                self._codes[id(code)] = code, course
                if id(code) in self._courses:
                    monitoring.set_local_events(self._tool, code, 0)  # The other look may have turned some off.
                self._courses[id(code)] = [*self._courses.get(id(code), ()), course]
                monitoring.set_local_events(self._tool, code, monitoring.events.INSTRUCTION)
        self._steps[frame] = self._step
        return hook

    def leave(self, frame: types.FrameType, spins_unseen: bool) -> None:
        self._steps.pop(frame, None)

    def close(self) -> None:
        with self._lock:
            while self._codes:
                address, (code, course) = self._codes.popitem()
                self._courses[address] = [each for each in self._courses[address] if each is not course]
                if not self._courses[address]:
                    del self._courses[address]
                    monitoring.set_local_events(self._tool, code, 0)
            MonitoringStepper._steppers -= 1
            if not self._steppers:
                monitoring.register_callback(self._tool, monitoring.events.INSTRUCTION, None)
                monitoring.free_tool_id(self._tool)


def _on_instruction(code: types.CodeType, offset: int) -> Any:
    for course in MonitoringStepper._courses.get(id(code), ()):
        if offset in course.points:
            frame = sys._getframe(1)
            step = MonitoringStepper._steps.get(frame)
            return step and step(frame, offset)
    return monitoring.DISABLE


Stepper: type[TraceStepper] | type[MonitoringStepper] = MonitoringStepper if versions.HAS_MONITORING else TraceStepper
