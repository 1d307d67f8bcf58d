"""Libraries that do not work, or work differently, in a forked copy."""

from safeinspect.base.causes import Reason

# Their values live on a device, or behind threads that a copy does not have.
BOUND_TO_THE_PROCESS = frozenset({"jax", "jaxlib", "cupy", "tensorflow", "mlx"})
# Most of what they do works in a copy. The rest waits for a thread pool.
WITH_THREAD_POOLS = BOUND_TO_THE_PROCESS | {"polars", "pyarrow", "duckdb", "_duckdb", "PySide6", "PyQt5", "PyQt6"}
# Classes whose instances are bound to the process unless their `device.type` is one of HOST_DEVICES.
TENSOR_CLASSES = ("torch._C:TensorBase", "torch._C:_TensorBase")
HOST_DEVICES = ("cpu", "meta")
# Functions through which other code reaches such a value, which is their first argument.
DEVICE_READERS = (
    "torch._tensor_str:_str",
    *(f"jax._src.array:ArrayImpl.{name}" for name in ("__repr__", "__str__", "__format__")),
)
# Modules that set `_initialized` once they have used their device, and call `_lazy_init` before each first use.
DEVICE_MODULES = ("torch.cuda", "torch.xpu")
# By package and lower-case member. ZeroMQ notices the fork before it makes a system call, and then retries for ever.
REFUSED_MEMBERS = {("zmq", "events"): Reason.SOCKET}
OPENMP_RUNTIMES = rb"/lib(?:gomp|omp|iomp5)[-.]"
# Imported on first use, and known to do nothing but define things. Any other import stays in the copy.
FORMATTING_MODULES = ("pandas.io.formats.", "numpy._core.arrayprint", "numpy.core.arrayprint")
