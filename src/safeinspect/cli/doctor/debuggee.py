"""The program that doctor debugs. It runs as a copy, in an interpreter that may know nothing of safeinspect."""

import contextvars
import importlib.util
import json
import sys

LOOKED = contextvars.ContextVar("looked", default=False)


class Hostile:
    def __init__(self) -> None:
        self.looks = 0

    @property
    def counted(self) -> int:
        self.looks += 1
        LOOKED.set(True)  # The guard cannot undo this, so only a copy hides the count.
        return self.looks

    @property
    def endless(self) -> object:
        return self.endless


def state_of_safeinspect() -> "dict[str, object]":
    spec = importlib.util.find_spec("safeinspect")
    # A folder of that name with nothing in it can be imported too.
    state: dict[str, object] = {"origin": spec and spec.origin, "started": "safeinspect._boot" in sys.modules}
    if state["started"] and sys.modules["safeinspect"].is_installed():
        current = importlib.import_module("safeinspect.config.settings").current()
        state["mode"], state["mode_reason"], state["problems"] = current.mode, current.mode_reason, current.problems
        state["settings"] = {name: (getattr(current, name), source) for name, source in current.sources.items()}
        support = importlib.import_module("safeinspect.cpython.support")
        state["why_no_undo"] = support.UNDO.reason
        survival = importlib.import_module("safeinspect.guard.crashes.survival")
        state["capabilities"] = {**support.reasons(), survival.HANDLERS.name: survival.why_not()}
    return state


def main(report_path: str) -> None:
    hostile = Hostile()
    looks = hostile.looks  # BREAK
    with open(report_path, "w", encoding="utf-8") as report:
        json.dump({"changed": looks > 0, **state_of_safeinspect()}, report)


if __name__ == "__main__":
    main(sys.argv[1])
