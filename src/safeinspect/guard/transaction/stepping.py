"""Getting control before chosen instructions of a frame.

Before Python 3.12 a trace hook is told of every instruction. From then on `sys.monitoring` is used, which can be told
to stop reporting the others. A trace hook would not do there: another thread that runs the same code turns its
events off.
"""

from __future__ import annotations

import _thread
import sys
import types
from collections import Counter
from collections.abc import Callable, Container
from typing import Any, ClassVar

from safeinspect.guard import bytecode
from safeinspect.guard.hooks import Hook

Step = Callable[[types.FrameType, int], None]

_monitoring: Any = getattr(sys, "monitoring", None)
_FREE_TOOLS = (3, 4)  # the ids that are not set aside for debuggers, coverage, profilers or optimisers


class TraceStepper:
    def __init__(self, step: Step) -> None:
        self._step = step

    def follow(self, frame: types.FrameType, offsets: Container[int], hook: Hook, spins_unseen: bool) -> Hook:
        """Call `step` before the instructions at these offsets. Gives a trace hook that also serves `hook`."""
        step = self._step

        def stepping_hook(frame: types.FrameType, event: str, argument: Any) -> None:
            if event != "opcode":
                hook(frame, event, argument)
            elif frame.f_lasti in offsets:
                step(frame, frame.f_lasti)
            elif spins_unseen:
                hook(frame, event, argument)

        frame.f_trace_opcodes = True
        return stepping_hook

    def leave(self, frame: types.FrameType) -> None:
        frame.f_trace_opcodes = frame.f_trace is not None and bytecode.facts_of(frame.f_code).spins_unseen

    def close(self) -> None:
        pass


class MonitoringStepper:
    """Events are turned on for a code object in all threads, and several of them may be looking."""

    _lock = _thread.RLock()
    _tool = 0
    _steppers = 0
    _users: ClassVar[Counter[int]] = Counter()  # by the address of a code object, as is the next
    _offsets: ClassVar[dict[int, Container[int]]] = {}
    _steps: ClassVar[dict[types.FrameType, Step]] = {}

    def __init__(self, step: Step) -> None:
        """Raises LookupError if other tools have taken all the ids."""
        self._step = step
        self._codes: dict[int, types.CodeType] = {}
        shared = MonitoringStepper
        with self._lock:
            if not shared._steppers:
                shared._tool = {_monitoring.get_tool(tool): tool for tool in _FREE_TOOLS}[None]
                _monitoring.use_tool_id(shared._tool, "safeinspect")
                _monitoring.register_callback(shared._tool, _monitoring.events.INSTRUCTION, _on_instruction)
            shared._steppers += 1

    def follow(self, frame: types.FrameType, offsets: Container[int], hook: Hook, spins_unseen: bool) -> Hook:
        code = frame.f_code
        if id(code) not in self._codes:
            with self._lock:
                self._codes[id(code)], self._offsets[id(code)] = code, offsets
                self._users[id(code)] += 1
                _monitoring.set_local_events(self._tool, code, _monitoring.events.INSTRUCTION)
        self._steps[frame] = self._step
        return hook

    def leave(self, frame: types.FrameType) -> None:
        self._steps.pop(frame, None)

    def close(self) -> None:
        with self._lock:
            while self._codes:
                address, code = self._codes.popitem()
                self._users[address] -= 1
                if not self._users[address]:
                    del self._users[address], self._offsets[address]
                    _monitoring.set_local_events(self._tool, code, 0)
            MonitoringStepper._steppers -= 1
            if not self._steppers:
                _monitoring.register_callback(self._tool, _monitoring.events.INSTRUCTION, None)
                _monitoring.free_tool_id(self._tool)


def _on_instruction(code: types.CodeType, offset: int) -> Any:
    if offset not in MonitoringStepper._offsets.get(id(code), ()):
        return _monitoring.DISABLE
    frame = sys._getframe(1)
    step = MonitoringStepper._steps.get(frame)
    return step and step(frame, offset)


Stepper: type[TraceStepper] | type[MonitoringStepper] = MonitoringStepper if _monitoring else TraceStepper
