"""torch, TVM and the libraries whose thread pools do not survive a fork."""

import pytest

from harness.clients import Died

pytestmark = pytest.mark.usefixtures("generous_limits")

LONG_LIMITS = {"SAFEINSPECT_TIMEOUT": "15", "SAFEINSPECT_REQUEST_TIMEOUT": "100"}


def test_one_bare_instance_of_every_torch_class(debug):
    """All in one frame. The program lives, where under the stock debugger it dies."""
    program = """
        import os, sys, torch
        modules = [module for name, module in sys.modules.items() if (name + ".").startswith("torch._C.")]
        for cls in {cls for module in modules for cls in vars(module).values() if isinstance(cls, type)}:
            try:
                globals()[f"bare_{cls.__module__}_{cls.__name__}".replace(".", "_")] = cls.__new__(cls)
            except Exception:
                pass
        print("done", flush=True)  # BREAK
        os._exit(0)
    """
    client = debug(program, env=LONG_LIMITS)
    client.timeout = 120
    rows = [row for row in client.locals() if row.name.startswith("bare_")]
    assert len(rows) > 400
    # Which of them crash varies, since they read memory that was never set.
    crashed = [row for row in rows if row.text.startswith("<crash: SIG")]
    assert crashed
    assert not any("was not reached" in row.text for row in rows)
    for row in crashed[:3]:
        client.children(row)
    assert client.finish() == 0
    with pytest.raises(Died):
        debug(program, protected=False).locals()


def test_a_tvm_chain_can_be_walked_node_by_node(debug):
    """Its printer overflows the stack, whose size the thread fixes."""
    client = debug("""
        import os, threading
        from tvm import tirx
        def main():
            names = [tirx.Var(f"v{i}", "int32") for i in range(2001)]
            subject = names[-1]
            for i in range(2000, 0, -1):
                subject = tirx.Let(names[i], names[i - 1] + 1, subject)
            print("done", flush=True)  # BREAK
            os._exit(0)
        threading.stack_size(1 << 20)
        threading.Thread(target=main).start()
    """)
    client.timeout = 60
    row = client.find("subject")
    for depth in range(1, 4):
        assert (row.type, row.text[:15]) == ("Let", "<crash: SIGSEGV")
        members = client.children(row)
        assert members["var"].text.endswith(f"v{depth}")
        row = members["body"]
    assert client.finish() == 0


@pytest.mark.debuggers("debugpy")
def test_healthy_values_of_libraries_with_thread_pools(debug):
    """After parallel work, alone and inside another object, they read as under the stock debugger."""
    program = """
        import dataclasses, os
        import jax.numpy, polars, pyarrow, torch
        from PySide6 import QtCore, QtWidgets

        @dataclasses.dataclass
        class Batch:
            value: object

        class Wrapper(Batch):
            def __repr__(self):
                return f"Wrapper({self.value!r})"

        def main():
            torch.set_num_threads(2)
            torch.ones(2000, 2000).abs().sum()
            tensor, array = torch.ones([6] * 6), jax.numpy.arange(6.0).reshape(2, 3) + 1
            table = polars.DataFrame({"a": [3, 1, 2], "b": [1.0, 2.0, 3.0]}).sort("a")
            table.group_by("a").sum()
            arrow = pyarrow.table({"a": [1, 2]})
            application = QtWidgets.QApplication([])
            widget, point = QtWidgets.QLabel("text"), QtCore.QPoint(1, 2)
            batch, wrapper = Batch([torch.ones(2), array]), Wrapper(array)
            print("done", flush=True)  # BREAK
            os._exit(0)
        main()
    """
    texts = []
    for protected in (False, True):
        client = debug(program, protected=protected, env={"QT_QPA_PLATFORM": "offscreen", **LONG_LIMITS})
        client.timeout = 120
        rows = client.locals()
        found = {name: rows[name].text for name in ("tensor", "array", "table", "arrow", "point", "batch", "wrapper")}
        for name, member in (("tensor", "mT"), ("array", "T"), ("table", "shape"), ("arrow", "num_rows")):
            members = client.children(rows[name])
            found[name, member] = members[member].text
            assert not [row for row in members if row.text.startswith(("<crash:", "<timeout:"))]
        assert "QLabel" in rows["widget"].text
        texts.append(found)
        assert client.finish() == 0
    assert texts[1] == texts[0]


def test_tensors_on_a_device_are_read_in_the_program(run_python):
    """A tensor that says it is on a GPU stands in for one. It is decided by value, and also inside another's text."""
    result = run_python("""
        import ctypes, os, safeinspect, torch
        PROGRAM, libc = os.getpid(), ctypes.CDLL(None)

        class Tensor(torch.Tensor):
            @classmethod
            def __torch_dispatch__(cls, *arguments, **keywords):
                raise NotImplementedError

        torch._tensor_str._str = lambda *_, **__: "in the program" if libc.getpid() == PROGRAM else "in a copy"

        class Model:
            def __init__(self, device):
                self.weight = torch.Tensor._make_wrapper_subclass(Tensor, (2,), device=device)
            def __repr__(self):
                return f"Model({self.weight!r})"

        for device in ("cpu", "cuda:0"):
            model = safeinspect.describe(Model(device))
            print(model.text, model.children[0].text)
    """)
    on_cpu, on_gpu = result.stdout.splitlines()
    assert (on_cpu.count("in a copy"), on_gpu.count("in the program")) == (2, 2)


def test_a_lazy_array_is_not_computed_in_the_program(debug):
    """Expanding an xarray reads `.values`, which runs the dask graph."""
    client = debug("""
        import dask, dask.array, numpy, xarray
        dask.config.set(scheduler="synchronous")
        LOADS = []
        def load():
            LOADS.append(1)
            return numpy.ones(3)
        def main():
            subject = xarray.DataArray(dask.array.from_delayed(dask.delayed(load)(), (3,), float))
            print("loads", LOADS)  # BREAK
        main()
    """)
    client.timeout = 60
    assert "1." in client.find("subject", "values").text
    assert client.finish() == 0
    assert "loads []" in client.stdout
