"""The first line of torchdata 0.5.1's `DataLoader2Iterator.__init__`, where `self` forwards to nothing."""

from pathlib import Path

import pytest

from harness import run
from harness.clients import Breakpoint, Died

pytestmark = pytest.mark.usefixtures("generous_limits")

PROGRAM = """
import sys, threading
from torchdata.dataloader2 import DataLoader2
from torchdata.datapipes.iter import IterableWrapper

def main():
    print("total", sum(DataLoader2(IterableWrapper(range(4)))))

sys.setrecursionlimit(1_000_000)
threading.stack_size(8 << 20)
threading.Thread(target=main).start()
"""
FIRST_LINE = """
import dis
from torchdata.dataloader2.dataloader2 import DataLoader2Iterator
code = DataLoader2Iterator.__init__.__code__
print(code.co_filename, next(dis.findlinestarts(code))[1], sep="\\n")
"""


@pytest.fixture
def in_the_constructor(debug, debugger):
    path, line = run(debugger.python, "-c", FIRST_LINE).stdout.splitlines()
    return lambda **options: debug(PROGRAM, breakpoints=[Breakpoint(Path(path), int(line))], **options)


@pytest.mark.parametrize("mode", ["snapshot", "guard"])
def test_the_program_runs_to_its_end(in_the_constructor, mode):
    """The placeholder names the method at fault."""
    client = in_the_constructor(env={"SAFEINSPECT_MODE": mode})
    assert client.frame.function == "__init__"
    assert client.find("self").type == "DataLoader2Iterator"
    client.expand("self")
    assert client.evaluate("self.dataloader").text.startswith(
        "<recursion: DataLoader2Iterator.__getattr__ calls itself"
    )
    assert client.finish() == 0
    assert "total 6" in client.stdout


def test_the_stock_debugger_kills_it(in_the_constructor):
    """The control: PyCharm 223 dies listing the locals, and debugpy on the hover."""
    client = in_the_constructor(protected=False)
    with pytest.raises(Died):
        client.locals()
        client.evaluate("self.dataloader")
