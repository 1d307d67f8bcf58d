"""Benchmarks that need no debugger."""

import dataclasses
import subprocess
import sys
import tempfile
import time
import timeit
import venv
from functools import partial
from pathlib import Path

from _pytest._io.saferepr import saferepr

from safeinspect import safe_repr

ROOT = Path(__file__).parents[1]
LENGTH = 240  # pytest's default


@dataclasses.dataclass
class Point:
    x: int
    y: float


def interpreter_start():
    """One bare environment against another that has the start-up file, taking the best of many turns."""
    with tempfile.TemporaryDirectory() as folder:
        pythons = []
        for name in ("bare", "protected"):
            venv.create(Path(folder, name), symlinks=True)
            pythons.append(Path(folder, name, "bin/python"))
        packages = next(Path(folder, "protected").glob("lib/python*/site-packages"))
        for name in ("safeinspect", "safeinspect.pth", "safeinspect.start"):
            (packages / name).symlink_to(ROOT / "src" / name)

        def start(python):
            started = time.perf_counter()
            subprocess.run([python, "-c", "pass"], check=True, env={})
            return time.perf_counter() - started

        bare, protected = map(min, zip(*([start(python) for python in pythons] for _ in range(200))))
    return f"{(protected - bare) * 1000:.2f} ms more"


def against_saferepr(value):
    """pytest shows only the first six items by default, so both are held to the length of its text."""
    length = len(saferepr(value, LENGTH))

    def best(function):
        number, _ = timeit.Timer(function).autorange()
        return min(timeit.repeat(function, number=number, repeat=5)) / number * 1e6

    theirs, ours = best(partial(saferepr, value, LENGTH)), best(partial(safe_repr, value, length))
    return f"{ours / theirs:.2g}x ({ours:.1f} against {theirs:.1f} us)"


BENCHMARKS = [
    (f"interpreter start (Python {sys.version_info[0]}.{sys.version_info[1]})", interpreter_start),
    ("`safe_repr` of an int, against pytest's `saferepr`", partial(against_saferepr, 42)),
    ("`safe_repr` of a short str", partial(against_saferepr, "short text")),
    ("`safe_repr` of a dataclass", partial(against_saferepr, Point(1, 2.5))),
    ("`safe_repr` of a 1,000-item list", partial(against_saferepr, list(range(1000)))),
    ("`safe_repr` of a 100,000-item dict", partial(against_saferepr, dict.fromkeys(range(100_000)))),
]
