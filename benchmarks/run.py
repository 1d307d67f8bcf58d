"""Measure safeinspect against the stock debuggers, and print the tables of docs/performance.md.

Run it with `nox -s benchmarks`. Words on the command line choose the rows whose titles contain them.
"""

import os
import platform
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import calls
import steps

import notebooks


def print_head(*titles):
    print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|")


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_steps(benchmark, debugger):
    """A step after a rest stands after one in a row."""
    sides = list(zip(*benchmark.milliseconds(debugger)))
    cells = [" / ".join(f"{time:,.0f}" for time in times) for times in sides]
    ratios = ["", "", *(f" ({times[0] / sides[0][0]:.2f}x)" for times in sides[2:])]
    print_row(benchmark.title, *map(str.__add__, cells, ratios))


def main(words):
    def is_chosen(title):
        return not words or any(word in title for word in words)

    print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores")
    for debugger in steps.MEASURED:
        print_head(f"{debugger}, in ms", *steps.SIDES)
        for benchmark in steps.BENCHMARKS:
            if is_chosen(benchmark.title):
                print_steps(benchmark, debugger)
    if is_chosen(title := "a notebook with 200 variables"):
        print_head(f"{title}, in ms", *notebooks.SIDES)
        for view, (stock, *ours) in notebooks.milliseconds():
            print_row(view, f"{stock:,.0f}", *(f"{time:,.0f} ({time / stock:.1f}x)" for time in ours))
    print_head("Other work", "Result")
    if is_chosen(title := "the program's peak memory while looking at 100 MB values"):
        print_row(title, ", ".join(f"{steps.peak_memory(name)} in {name}" for name in steps.MEASURED))
    for title, measure in calls.BENCHMARKS:
        if is_chosen(title):
            print_row(title, measure())


if __name__ == "__main__":
    main(sys.argv[1:])
