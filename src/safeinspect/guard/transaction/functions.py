"""What the guard knows about one function of the program.

The hooks need this at every call, so it is worked out once and kept in `known`. The plan costs far more than the rest,
and is made only when the function is first stepped through.
"""

from __future__ import annotations

import types

from safeinspect.cpython import bytecode, plans
from safeinspect.static import blame

_MOST_REMEMBERED = 16_384


class Function(bytecode.Facts):
    def __init__(self, code: types.CodeType) -> None:
        super().__init__(code)
        self.code = code  # It is held, so that no other code gets its address.
        self.is_tools = blame.is_tool_file(code.co_filename)
        self.sets_recursion_limit = "setrecursionlimit" in code.co_names
        # It cannot loop, wait or catch an exception.
        self.is_uneventful = not (self.loops or self.may_wait or self.has_handlers or self.is_resumable)
        self._plan: plans.Plan | None = None

    @property
    def plan(self) -> plans.Plan:
        if self._plan is None:
            self._plan = plans.plan_of(self.code)
        return self._plan

    def is_in_open_loop(self, offset: int) -> bool:
        return self._plan is not None and any(offset in loop for loop in self._plan.open_loops)


known: dict[int, Function] = {}  # by the address of the code


def learn(code: types.CodeType) -> Function:
    if len(known) >= _MOST_REMEMBERED:
        known.clear()
    function = known[id(code)] = Function(code)
    return function
