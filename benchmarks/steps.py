"""Benchmarks through real debuggers. A step is: resume, stop again, list the locals, and expand `opened`."""

import contextlib
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import programs
from programs import stepping

from harness.clients import Program, Setup, marked_breakpoints
from harness.environments import DEBUGGERS

MEASURED = ("debugpy", "pycharm")
SET_THE_OPTION = """
import pydevd, socket
pydevd.get_global_debugger().writer.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
"""
# What goes before the program, and its variables.
SIDES = {
    "stock": ("", {"SAFEINSPECT": "0"}),
    "stock with `TCP_NODELAY`": (SET_THE_OPTION, {"SAFEINSPECT": "0"}),
    "snapshot": ("", {"SAFEINSPECT_MODE": "snapshot"}),
    "guard": ("", {"SAFEINSPECT_MODE": "guard"}),
}


@contextlib.contextmanager
def paused(debugger, source, side):
    environment, (preamble, variables) = DEBUGGERS[debugger], SIDES[side]
    with tempfile.TemporaryDirectory() as folder, environment.client(timeout=600, run_timeout=600) as client:
        path = Path(folder, "app.py")
        path.write_text(preamble + source)
        variables = {**variables, "SAFEINSPECT_CACHE_DIR": folder}
        client.launch(Program(path, [environment.python], (), variables), Setup(marked_breakpoints(path)))
        client.wait_for_stop()
        yield client


def step(client):
    started = time.perf_counter()
    client.resume_to_stop()
    rows = client.children(client.locals()["opened"])
    if "function variables" in rows:  # PyCharm lists no methods
        client.children(rows["function variables"])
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


class Benchmark(NamedTuple):
    title: str
    source: str
    measures: tuple[Callable, ...] = (steps_in_a_row, step_after_a_rest)
    rounds: int = 5
    summary: Callable = statistics.median

    def milliseconds(self, debugger):
        """For each measure, the time of each side. They take turns, so that a change in the machine meets them all."""
        with contextlib.ExitStack() as stack:
            clients = [stack.enter_context(paused(debugger, self.source, side)) for side in SIDES]
            for client in clients * (self.rounds > 1):
                self.measures[-1](client)  # a warm-up
            for measure in self.measures:
                times = [[measure(client) for client in clients] for _ in range(self.rounds)]
                yield [self.summary(column) * 1000 for column in zip(*times)]


def peak_memory(debugger):
    values = [programs.big_values(1)[0], "b'x' * 100 * 2**20", "'x' * 100 * 2**20", "[0] * (100 * 2**20 // 8)"]
    with paused(debugger, stepping(values), "snapshot") as client:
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
    Benchmark("40 built-in values", stepping(programs.BUILT_IN)),
    Benchmark("40 objects with a pure `__repr__` and property", stepping(programs.OBJECTS)),
    Benchmark("40 objects whose `__repr__` and property write", stepping(programs.COUNTED)),
    Benchmark("40 whose `__repr__` and property need protection", stepping(programs.LOGGED)),
    Benchmark("one pure object in a process holding 1 GB", stepping(programs.OBJECTS[:1], programs.GIGABYTE)),
    Benchmark("one that writes, in that process", stepping(programs.COUNTED[:1], programs.GIGABYTE)),
    Benchmark("one that needs protection, in that process", stepping(programs.LOGGED[:1], programs.GIGABYTE)),
    Benchmark("a list of 20 objects whose text is refused", stepping(*programs.REFUSED)),
    Benchmark("a list of 500 such objects, expanded", stepping(programs.MANY_REFUSED), (step,)),
    Benchmark("one object that holds 500 of them", stepping(["Bag(500, Remote)"]), (step,)),
    Benchmark("one that holds 500 which have to be tried", stepping(["Bag(500, Locked)"]), (step,)),
    Benchmark("a pandas frame, expanded, and a torch model", stepping(*programs.LIBRARIES)),
    Benchmark("two million objects and a 100 MB buffer", stepping(programs.big_values(1)), (step,), 3),
    Benchmark("running between breakpoints", programs.WORK, (work,), 15, min),
    Benchmark("a list of 100 lists of 200 pure objects", stepping([programs.GRID]), (step,), 3),
    Benchmark("one object with 20,000 attributes, pure", stepping(["Bag(20_000, Item)"]), (step,), 1),
    Benchmark("one object with 1,000 attributes that write", stepping(["Bag(1000, Counted)"]), (step,)),
    Benchmark("one with 1,000 that need protection", stepping(["Bag(1000, Logged)"]), (step,)),
    *(
        Benchmark(
            f"one that needs protection, and {size:,} open sockets",
            stepping(programs.LOGGED[:1], programs.sockets(size)),
        )
        for size in (1_500, 15_000)
    ),
]
