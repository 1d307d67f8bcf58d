"""A getter caches a collection, and what it was made from changes while one of its items is on show.

Under a stock debugger the cache is filled at once, so the item stays as it was listed. Each stop of one session tries
another kind of item with another change.
"""

import contextlib
import itertools
import os
import re
import signal

import pytest

from harness.clients import Refused

pytestmark = pytest.mark.linux

PROGRAM = """
import functools, os, signal, time

class Task:
    def __init__(self, name, **others): vars(self).update(others, name=name, mark=0)
    def __repr__(self): return f"Task({{self.name!r}})"

def in_a_cycle(task):
    task.group = [task]
    return task

class Plan:
    _cache = None
    def __init__(self, make): self._make = make
    {getter}

def stop_with(plan):
    pass  # BREAK

signal.signal(signal.SIGUSR1, lambda *_: print("changed", number, exec(change), flush=True))
print(os.getpid(), flush=True)
for number, (items, change) in enumerate({cases}):
    tasks = [Task(name) for name in "abc"]
    stop_with(plan := Plan(eval("lambda: " + items)))
    now = [*tasks, *(plan.items.values() if type(plan.items) is dict else plan.items)]
    now = [each if type(each) is dict else vars(each) for each in now]
    print("marked", number, "".join({{each["name"] for each in now if each["mark"]}}), "end", flush=True)
"""
GETTERS = {
    "cached": "items = functools.cached_property(lambda self: time.sleep(0) or self._make())",
    "copied from a cache": """@property
    def items(self):
        self._cache = self._cache or self._make()
        return self._cache.copy()""",
}
ITEMS = (
    "list(tasks)",
    "{task.name: task for task in tasks}",
    "[Task(task.name) for task in tasks]",
    "[in_a_cycle(Task(task.name, token=os.urandom(8))) for task in tasks]",
    "{task.name: Task(task.name, token=os.urandom(8)) for task in tasks}",
    "[dict(name=task.name, mark=0) for task in tasks]",
)
MOVING = "del tasks[0]"
REMOVING = ("del tasks[1]", "tasks[1] = Task('z')", "tasks[:] = map(Task, 'xyz')")


def rows_under(client, row):
    return {re.search(r"\w+", each.name)[0]: each for each in client.children(row)}


@pytest.mark.parametrize("getter", GETTERS.values(), ids=GETTERS)
def test_an_item_opens_as_its_row_and_no_other_is_set(debug, mode, generous_limits, getter):
    cases = list(itertools.product(ITEMS, (MOVING, *REMOVING)))
    client = debug(PROGRAM.format(getter=getter, cases=cases))
    pid = int(client.wait_for_output(r"\d+")[0])
    for number, case in enumerate(cases):
        if number:
            client.wait_for_stop()
        item = next(row for row in client.children(client.expand("plan")["items"]) if "'b'" in row.text)
        os.kill(pid, signal.SIGUSR1)
        client.wait_for_output(f"changed {number} ")
        rows = rows_under(client, item)
        assert rows["name"].text.strip("'").endswith("b"), case
        with contextlib.suppress(Refused):
            client.set_variable(rows["mark"], "1")
        client.resume()
        marked = client.wait_for_output(rf"marked {number} (\w*) end")[1]
        assert marked == "b" or (marked == "" and case[1] in REMOVING), case


@pytest.mark.debuggers("pycharm")
@pytest.mark.parametrize("items", ["list(self._jobs)", "self._jobs"])
def test_an_item_that_nothing_would_have_held_is_freed_during_the_pause(debug, mode, generous_limits, items):
    client = debug(f"""
        import os, signal

        class Job:
            def __del__(self): print("freed", flush=True)

        class Pool:
            _jobs, calls = [Job(), Job()], 0

            @property
            def jobs(self):
                self.calls += 1
                return {items}

        def handle(*_):
            del Pool._jobs[0]
            print("handled", flush=True)

        signal.signal(signal.SIGUSR1, handle)
        pool = Pool()
        print(os.getpid(), flush=True)
        pass  # BREAK
    """)
    assert client.children(client.expand("pool")["jobs"])["0"].type == "Job"
    os.kill(int(client.wait_for_output(r"\d+")[0]), signal.SIGUSR1)
    client.wait_for_output("handled")
    assert "freed" in client.stdout
