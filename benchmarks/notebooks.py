"""A refresh of each view of a kernel that holds 200 ordinary variables."""

import contextlib
import importlib.util
import statistics
import tempfile
import textwrap
import time

from harness import spyder
from harness.notebook import Kernel

SIDES = {"Stock": {"SAFEINSPECT": "0"}, "Snapshot": {}, "Guard": {"SAFEINSPECT_MODE": "guard"}}
ROUNDS = 9
VARIABLES = """
    import dataclasses, datetime, pathlib, numpy, pandas
    @dataclasses.dataclass
    class Point:
        x: int
    class Account:
        owner = "ann"
        def __repr__(self):
            return f"Account({self.owner.title()})"
    for index in range(20):
        values = [
            index, "text", [1.5] * 20, {"key": index}, Point(index), Account(), datetime.date(2020, 1, 2),
            pathlib.Path("data"), numpy.arange(100), pandas.DataFrame({"a": range(100)}),
        ]
        globals().update({f"v{index}_{kind}": value for kind, value in enumerate(values)})
    del values, index
"""


def variables_panel(kernel):
    """VS Code asks about each variable in turn."""
    for name in kernel.types():
        kernel.inspect(name)


VIEWS = {
    "VS Code's Variables panel": variables_panel,
    "VS Code's Run and Debug view": Kernel.variables,
    "`%whos`": lambda kernel: kernel.run("%whos"),
}
# Spyder's kernel needs an older ipykernel, and so an environment of its own.
HAS_SPYDER = importlib.util.find_spec("spyder_kernels") is not None
SPYDER_VIEWS = {"Spyder's Variable Explorer, after an empty cell": lambda kernel: kernel.run("pass")}


def milliseconds():
    """Each view's title, and its median time on each side. The sides take turns."""
    with contextlib.ExitStack() as cleanup:
        kernels = []
        for env in SIDES.values():
            folder = cleanup.enter_context(tempfile.TemporaryDirectory())
            started = spyder.started(folder, env) if HAS_SPYDER else contextlib.closing(Kernel(folder, **env))
            kernels.append(cleanup.enter_context(started))
            kernels[-1].run(textwrap.dedent(VARIABLES))
        for title, refresh in (SPYDER_VIEWS if HAS_SPYDER else VIEWS).items():
            rounds = [[_time(refresh, kernel) for kernel in kernels] for _ in range(ROUNDS)]
            yield title, list(map(statistics.median, zip(*rounds)))


def _time(refresh, kernel):
    started = time.perf_counter()
    refresh(kernel)
    return (time.perf_counter() - started) * 1000
