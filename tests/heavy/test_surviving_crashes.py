"""Guard mode with real libraries that crash, and with real runtimes that fault on purpose."""

import pytest

GUARD = {"SAFEINSPECT_MODE": "guard", "SAFEINSPECT_TIMEOUT": "15", "SAFEINSPECT_REQUEST_TIMEOUT": "100"}


def test_two_hundred_crashes(debug):
    """Each pause has a new class, so that none is held back. The program steps after each, and its sum is right."""
    client = debug(
        """
        import ctypes

        def segfault(self):
            return ctypes.string_at(0)

        def abort(self):
            return ctypes.CDLL(None).abort()

        def main():
            total = 0
            for index in range(200):
                subject = type(f"Model{index}", (), {"name": property(abort if index % 2 else segfault)})()
                total += index  # BREAK
                total += 1
            print("total", total)

        main()
        """,
        env=GUARD,
    )
    for index in range(200):
        crash = "SIGABRT" if index % 2 else "SIGSEGV"
        assert client.find("subject", "name").text.startswith(f"<crash: {crash} in Model{index}.name")
        line = client.stop.line
        assert client.step_over().line == line + 1
        if index < 199:
            client.resume_to_stop()
    assert client.finish() == 0
    assert "total 20100" in client.stdout


@pytest.mark.debuggers("debugpy")
def test_crashes_of_libraries(debug):
    """Each is survived in one session, beside TVM's own fault handler, and the libraries still work afterwards."""
    client = debug(
        """
        import ctypes, mmap, os, tempfile, threading
        import numpy, pandas, polars, pyarrow, torch
        from tvm import tirx

        def calling(name, function):
            return type(name, (), {"__repr__": lambda self: repr(function())})()

        def main():
            names = [tirx.Var(f"v{i}", "int32") for i in range(2001)]
            chain = names[-1]
            for i in range(2000, 0, -1):
                chain = tirx.Let(names[i], names[i - 1] + 1, chain)
            del names
            nowhere = pyarrow.Array.from_buffers(pyarrow.int64(), 9, [None, pyarrow.foreign_buffer(64, 72)])
            far = numpy.lib.stride_tricks.as_strided(numpy.zeros(1), (4,), (1 << 60,))
            file = tempfile.TemporaryFile()
            file.truncate(1 << 16)
            shrunk = mmap.mmap(file.fileno(), 1 << 16)
            file.truncate(0)
            tensor = torch.frombuffer((ctypes.c_float * 8).from_address(64), dtype=torch.float32)
            crash_of = {
                "tvm": chain,
                "numpy": calling("Numpy", lambda far=far: far.sum()),
                "pandas": calling("Pandas", lambda far=far: pandas.unique(far)),
                "pyarrow": calling("Arrow", lambda nowhere=nowhere: nowhere.to_string()),
                "polars": calling("Polars", lambda nowhere=nowhere: polars.from_arrow(nowhere).item(0)),
                "torch": calling("Torch", lambda tensor=tensor: tensor.sum()),
                "mmap": calling("Mapped", lambda: numpy.frombuffer(shrunk, "u1").sum()),
            }
            del chain, nowhere, far, tensor
            makers = numpy.array, pandas.Series, polars.Series, torch.tensor  # BREAK
            sums = [make([1, 2]).sum() for make in makers]
            print("sums", *map(int, sums), pyarrow.array([3])[0], tirx.Var("x", "int32"), flush=True)
            os._exit(0)

        threading.stack_size(1 << 20)
        threading.Thread(target=main).start()
        """,
        env=GUARD,
    )
    client.timeout = 120
    crashes = {"tvm": "stack overflow", "mmap": "SIGBUS"}
    for name in ("tvm", "numpy", "pandas", "pyarrow", "polars", "torch", "mmap"):
        assert client.evaluate(f"crash_of[{name!r}]").text.startswith(f"<crash: {crashes.get(name, 'SIGSEGV')} in ")
    assert client.finish() == 0
    assert "sums 3 3 3 3 3 x" in client.stdout


@pytest.mark.debuggers("debugpy")
@pytest.mark.parametrize("start", ["before", "in a command"])
def test_runtimes_that_fault_on_purpose(debug, start):
    """Java's null checks and stack overflows, and WebAssembly's traps, are faults that their runtimes handle."""
    client = debug(
        f"""
        def start():
            global jpype, wasmtime, trap, store
            import jpype, wasmtime
            jpype.startJVM()
            store = wasmtime.Store()
            text = '(module (memory 1) (func (export "read") (result i32) (i32.load (i32.const 100000))))'
            trap = wasmtime.Instance(store, wasmtime.Module(store.engine, text), []).exports(store)["read"]
            return Runtimes().faults

        def caught(function):
            try:
                function()
            except Exception as error:
                return type(error).__name__.rpartition(".")[2]

        class Runtimes:
            @property
            def faults(self):
                endless = jpype.JClass("java.util.ArrayList")()
                endless.add(endless)
                functions = lambda: jpype.JClass("java.io.StringReader")(None), endless.hashCode, lambda: trap(store)
                return " ".join(map(caught, functions))

        def main():
            runtimes = Runtimes()
            {"start()" if start == "before" else ""}
            print(runtimes.faults)  # BREAK

        main()
        """,
        env=GUARD,
    )
    client.timeout = 120
    faults = "NullPointerException StackOverflowError Trap"
    if start == "in a command":
        assert faults in client.evaluate("start()", "repl").text
    row = client.find("runtimes", "faults")
    assert faults in (client.click(row) if row.lazy else row).text
    assert client.finish() == 0
    assert faults in client.stdout
    assert "survived" not in client.output
