"""Benchmarks through real debuggers. A step is: resume, stop again, list the locals, and expand `opened`."""

import contextlib
import re
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from harness.environments import DEBUGGERS
from safeinspect.cli.clients import Program, Setup, marked_breakpoints

PREAMBLE = """
import collections, dataclasses

class Item:
    def __init__(self, size):
        self.size = size
    def __repr__(self):
        return f"Item({self.size})"
    @property
    def double(self):
        return self.size * 2

@dataclasses.dataclass
class Frame:
    pixels: bytearray
"""
BUILT_IN = ["{'a': 1, 'b': [2]}", *(["1", "2.5", "'text' * 9", "[1, 2, 3]", "(None, True)", "{1, 2}"] * 7)][:40]
OBJECTS = [f"Item({size})" for size in range(40)]
GIGABYTE = "BALLAST = bytearray(b'x') * 2**30"
LIBRARIES = [
    "pandas.DataFrame(numpy.arange(5000.0).reshape(1000, 5), columns=list('abcde'))",
    "torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 10))",
]
WORK = """
import time
def work():
    total = 0
    for index in range(300_000):
        total += abs(index) % 7
    return total
while True:
    started = time.perf_counter()
    work()
    took = time.perf_counter() - started
    continue  # BREAK
"""


def big_values(scale):
    return [
        f"Frame(bytearray(b'x') * {scale * 100 * 2**20})",
        f"collections.defaultdict(list, items=[Item(size) for size in range({scale * 2_000_000})])",
    ]


def stepping(values, preamble=""):
    names = ["opened", *(f"value{index}" for index in range(1, len(values)))]
    assignments = "".join(f"    {name} = {value}\n" for name, value in zip(names, values))
    return f"{PREAMBLE}\n{preamble}\ndef main():\n{assignments}    while True:\n        steps = 1  # BREAK\nmain()\n"


@contextlib.contextmanager
def paused(debugger, source, protected):
    environment = DEBUGGERS[debugger]
    with tempfile.TemporaryDirectory() as folder, environment.client(timeout=600, run_timeout=600) as client:
        path = Path(folder, "app.py")
        path.write_text(source)
        variables = {"SAFEINSPECT": "1" if protected else "0"}
        client.launch(Program(path, [environment.python], (), variables), Setup(marked_breakpoints(path)))
        client.wait_for_stop()
        yield client


def step(client):
    started = time.perf_counter()
    client.resume_to_stop()
    client.children(client.locals()["opened"])
    return time.perf_counter() - started


def steps_in_a_row(client):
    """The first is left out, since TCP acknowledges at once after a rest, and 40 ms late from then on."""
    return statistics.median([step(client) for _ in range(4)][1:])


def step_after_a_rest(client):
    time.sleep(0.3)
    return step(client)


def work(client):
    client.resume_to_stop()
    return float(client.evaluate("took").text)


def in_turn(debugger, sides, measure, rounds, summary=statistics.median):
    """The sides take turns, so that a change in the machine's speed meets them all. The first round is a warm-up."""
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(paused(debugger, *side)) for side in sides]
        times = [[measure(client) for client in clients] for _ in range(rounds + 1)]
    return [summary(column) * 1000 for column in zip(*times[1:])]


def against_stock(source, debugger, rounds=8, measure=steps_in_a_row, summary=statistics.median):
    stock, protected = in_turn(debugger, [(source, False), (source, True)], measure, rounds, summary)
    return f"{protected / stock:.2f}x ({protected:.0f} against {stock:.0f} ms)"


def at_ten_times_the_size(debugger):
    small, large = in_turn(debugger, [(stepping(big_values(scale)), True) for scale in (1, 10)], steps_in_a_row, 4)
    return f"{large:.0f} ms against {small:.0f} ms"


def peak_memory(debugger):
    values = [big_values(1)[0], "b'x' * 100 * 2**20", "'x' * 100 * 2**20", "[0] * (100 * 2**20 // 8)"]
    with paused(debugger, stepping(values), True) as client:
        status = Path(f"/proc/{client.pid}/status")
        Path(f"/proc/{client.pid}/clear_refs").write_text("5")  # the peak starts again from here

        def peak():
            return int(re.search(r"VmHWM:\s+(\d+)", status.read_text())[1]) / 1024

        before = peak()
        for row in client.locals():
            if row.expandable:
                client.children(row)
        return f"{peak() - before:.1f} MB more"


BENCHMARKS = [
    ("a step over 40 built-in values", "1.1x", partial(against_stock, stepping(BUILT_IN))),
    ("a step over 40 objects with a `__repr__` and a property", "1.15x", partial(against_stock, stepping(OBJECTS))),
    (
        "the same, resting before each step",
        "1.15x",
        partial(against_stock, stepping(OBJECTS), rounds=20, measure=step_after_a_rest),
    ),
    ("40 such objects in a process holding 1 GB", "1.5x", partial(against_stock, stepping(OBJECTS, GIGABYTE))),
    (
        "a step with two million objects in a defaultdict and 100 MB in a dataclass",
        "0.2x",
        partial(against_stock, stepping(big_values(1)), rounds=2),
    ),
    ("the same at ten times the size, against the row above (both protected)", "", at_ten_times_the_size),
    (
        "a step with a pandas frame (expanded) and a torch model",
        "1.25x",
        partial(against_stock, stepping(LIBRARIES, "import numpy, pandas, torch")),
    ),
    (
        "the same with the model expanded",
        "1.25x",
        partial(against_stock, stepping(LIBRARIES[::-1], "import numpy, pandas, torch")),
    ),
    ("running between breakpoints", "1.02x", partial(against_stock, WORK, rounds=30, measure=work, summary=min)),
    ("the program's peak memory while looking at 100 MB values", "10 MB more", peak_memory),
]
