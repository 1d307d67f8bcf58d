"""A tensor that says it is on a GPU, and whose operations fail in any other process, stands in for a real one."""

import pytest

pytestmark = [pytest.mark.linux, pytest.mark.usefixtures("generous_limits")]


def test_a_getter_that_reads_a_tensor_on_a_device(run_python):
    """Its error is not shown as its own, nor what it makes of that error. On the CPU the same getters are shown."""
    result = run_python("""
        import contextlib, ctypes, os, safeinspect, torch
        PROGRAM, libc = os.getpid(), ctypes.CDLL(None)

        class Tensor(torch.Tensor):
            @classmethod
            def __torch_dispatch__(cls, *arguments, **keywords):
                if libc.getpid() != PROGRAM:
                    raise RuntimeError("CUDA error: initialization error")
                return 2.0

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
    assert on_cpu == ["Trainer(2.0)", "4.0", "2.0"]
    assert on_gpu[0] == "Trainer(2.0)"
    assert ["uses the GPU" in text for text in on_gpu[1:]] == [True, True]
