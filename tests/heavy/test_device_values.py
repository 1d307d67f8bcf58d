"""Values on a GPU, through stand-ins that need none."""

import re

import pytest

from harness.counting import COUNTING

pytestmark = [pytest.mark.linux, pytest.mark.usefixtures("generous_limits")]


def test_a_getter_that_reads_a_tensor_on_a_device(run_python):
    """The tensor fails in any other process. That error is not shown, nor what a getter makes of it."""
    result = run_python("""
        import contextlib, ctypes, os, safeinspect, torch
        PROGRAM, libc = os.getpid(), ctypes.CDLL(None)

        class Tensor(torch.Tensor):
            @classmethod
            def __torch_dispatch__(cls, operation, types, arguments, keywords=None):
                if libc.getpid() != PROGRAM:
                    raise RuntimeError("CUDA error: initialization error")
                return operation(torch.tensor(2.0), *arguments[1:])

        class Trainer:
            def __init__(self, loss):
                self._loss = loss
            doubled = property(lambda self: (self._loss * 2).item())
            @property
            def last(self):
                with contextlib.suppress(RuntimeError):
                    return self._loss.item()
            def __repr__(self):
                return f"Trainer({self.last})"

        for loss in (torch.tensor(2.0), torch.Tensor._make_wrapper_subclass(Tensor, (), device="cuda:0")):
            trainer = safeinspect.describe(Trainer(loss))
            print(trainer.text, *(child.text for child in trainer.children[1:]), sep="|")
    """)
    on_cpu, on_gpu = (line.split("|") for line in result.stdout.splitlines())
    assert on_cpu == on_gpu == ["Trainer(2.0)", "4.0", "2.0"]


@pytest.mark.debuggers("debugpy", "pycharm")
def test_a_graph_that_is_being_captured(debug, mode):
    """torch's "lazy" device stands in for CUDA. It counts each time that it has to compute a tensor's data."""
    client = debug("""
        import torch, torch._lazy.metrics, torch._lazy.ts_backend
        torch._lazy.ts_backend.init()
        class Meter:
            def __init__(self, total):
                self.total = total
            mean = property(lambda self: self.total.sum().item() / 8)
            size = property(lambda self: len(self.total))
            waited = property(lambda self: torch.cuda.synchronize())
            def __repr__(self):
                return f"Meter({self.total})"
        def main():
            doubled = torch.ones(8, device="lazy") * 2
            meter, tensors, on_host = Meter(doubled), [doubled], torch.ones(1)
            torch.cuda._initialized, torch.cuda.is_current_stream_capturing = True, lambda: True
            before = torch._lazy.metrics.counter_names()
            print("ran", *set(torch._lazy.metrics.counter_names()) - set(before))  # BREAK
            torch.cuda.is_current_stream_capturing = lambda: False
            torch.cuda._initialized = False  # BREAK
        main()
    """)
    rows = client.locals()
    assert "Tensor(shape=(8,), dtype=torch.float32, device='lazy:0')" in rows["doubled"].text
    assert "tensor([1.])" in rows["on_host"].text
    members = client.expand("meter")
    assert all("captur" in row.text for row in (rows["doubled"], rows["meter"], rows["tensors"], members["mean"]))
    assert "captur" in members["waited"].text
    assert members["size"].text.endswith("8")
    assert "torch.Size([8])" in client.find("doubled", "shape").text
    client.resume_to_stop()
    assert client.find("meter", "mean").text.endswith("2.0")
    assert client.finish() == 0
    assert client.stdout.split() in (["ran"], ["ran", "lazy::permute_copy"])  # `T` is a view, and needs no kernel.


@pytest.mark.debuggers("debugpy", "pycharm")
def test_a_crash_beside_a_tensor_on_a_device(debug, mode):
    """The text can only be made in the program, where it crashes."""
    client = debug("""
        import torch, torch._lazy.ts_backend
        torch._lazy.ts_backend.init()
        class Runner:
            def __init__(self):
                self.inputs = torch.ones(2, device="lazy")
                self.module = torch._C.ScriptObject.__new__(torch._C.ScriptObject)
            def __repr__(self):
                return f"Runner({self.inputs}, {self.module._method_names()})"
        def main():
            runner = Runner()
            print("sum", runner.inputs.sum().item())  # BREAK
        main()
    """)
    assert re.search("<(crash|not evaluated): .*Runner", client.find("runner").text)
    assert client.finish() == 0
    assert "sum 2.0" in client.stdout


@pytest.mark.debuggers("debugpy", "pycharm")
def test_tensors_on_a_device_cost_no_copy(debug):
    """A process that uses a GPU is slow to copy, and the copy could not read them anyway."""
    client = debug(f"""
        {COUNTING}
        import torch, torch._lazy.ts_backend
        torch._lazy.ts_backend.init()
        def main():
            inputs = torch.ones(2, device="lazy")
            batch = [inputs, inputs * 2]
            torch.cuda._initialized, torch.cuda.is_current_stream_capturing = True, lambda: False
            torch.cuda._initialized = False  # BREAK
        main()
        print("forks", Counts.forks)
    """)
    assert "tensor([2., 2.]" in client.find("batch").text
    assert "tensor([1., 1.]" in client.find("inputs").text
    assert client.finish() == 0
    assert "forks 0" in client.stdout


@pytest.mark.debuggers("debugpy")
def test_a_watch_that_computes_with_jax(debug, mode):
    client = debug("import jax.numpy\nparams = {'w': jax.numpy.arange(3)}\nfirst = 1  # BREAK")
    assert "[0, 2, 4]" in client.evaluate("params['w'] * 2", "watch").text
    assert client.finish() == 0
