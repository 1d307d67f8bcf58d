"""Measure safeinspect against the stock debuggers, and print the table of docs/performance.md.

Run it with `nox -s benchmarks`. Words on the command line choose the rows whose titles contain them.
"""

import os
import platform
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import calls
import steps


def main(words):
    print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores\n")
    print("| Work | Goal | debugpy | pydevd-pycharm |\n|---|---|---|---|")
    for title, goal, measure in steps.BENCHMARKS:
        if not words or any(word in title for word in words):
            print(f"| {title} | {goal} | {measure('debugpy')} | {measure('pycharm')} |", flush=True)
    print("\n| With no debugger | Goal | Result |\n|---|---|---|")
    for title, goal, measure in calls.BENCHMARKS:
        if not words or any(word in title for word in words):
            print(f"| {title} | {goal} | {measure()} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
