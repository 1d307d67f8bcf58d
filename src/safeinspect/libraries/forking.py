"""Libraries that do not work, or work differently, in a forked copy."""

from safeinspect.base.causes import Reason

# Their values live on a device, or behind threads that a copy does not have.
BOUND_TO_THE_PROCESS = frozenset({"jax", "jaxlib", "cupy", "tensorflow", "mlx"})
# Most of what they do works in a copy. The rest waits for a thread pool.
WITH_THREAD_POOLS = BOUND_TO_THE_PROCESS | {"polars", "pyarrow", "duckdb", "_duckdb", "PySide6", "PyQt5", "PyQt6"}
# Classes whose instances are bound to the process unless their `device.type` is one of HOST_DEVICES.
TENSOR_CLASSES = ("torch._C:TensorBase", "torch._C:_TensorBase")
HOST_DEVICES = ("cpu", "meta")
WRAPPER_TENSOR_HOOK = "__torch_dispatch__"  # a subclass that has it does its operations in Python
FUNCTION_MODE = "torch.overrides:TorchFunctionMode"
# What can be asked of a tensor without its device. "__get__" is any getter, such as that of `shape`.
TENSOR_METADATA = frozenset(
    {
        *("__get__", "__len__", "__hash__", "__dir__", "size", "dim", "ndimension", "numel", "nelement", "stride"),
        *("storage_offset", "element_size", "data_ptr", "get_device", "is_contiguous", "is_floating_point"),
        *("is_complex", "has_names"),
    }
)
CUPY_ARRAY, CUPY_STREAM = "cupy:ndarray", "cupy:cuda.get_current_stream"
CUPY_FIELD_WITH_A_KERNEL = "imag"  # Of a real array, it fills a new one with zeros.
# Streams and events, whose getters ask the device. Up to this `ptr` a stream is a default one, made without CUDA.
CUPY_HANDLES, CUPY_LAST_DEFAULT_STREAM = ("cupy.cuda.stream:_BaseStream", "cupy.cuda.stream:Event"), 2
WITH_DEVICES = BOUND_TO_THE_PROCESS | {"torch"}
# Methods that give an array's data as something else.
CONVERSIONS = ("item", "tolist", "numpy", "__array__", "__bool__", "__float__", "__int__", "__index__", "__complex__")
_ARRAY_CLASSES = (
    "jax._src.array:ArrayImpl",
    CUPY_ARRAY,
    "tensorflow.python.framework.ops:EagerTensor",
    "tensorflow.python.ops.resource_variable_ops:BaseResourceVariable",
    "mlx.core:array",
)
# Functions through which other code reads such a value, which is their first argument.
DEVICE_READERS = (
    "torch._tensor_str:_str",
    "jax._src.compiler:compile_or_get_cached",  # It takes the device's client, and would wait for its threads.
    *(f"{cls}.{name}" for cls in _ARRAY_CLASSES for name in (*CONVERSIONS, "get", "__repr__", "__str__", "__format__")),
)
# How the paths of the device files begin that the drivers open.
GPU_DEVICES = ("/dev/nvidia", "/dev/kfd", "/dev/dri/", "/dev/dxg")
# The shared libraries through which all others reach a GPU, without their "lib".
GPU_DRIVERS = (b"cuda", b"nvidia-ml", b"amdhip64", b"hsa-runtime64", b"ze_loader", b"OpenCL")
# Modules that set `_initialized` once they have used their device, and call `_lazy_init` before each first use.
DEVICE_MODULES = ("torch.cuda", "torch.xpu")
# Exceptions that a copy ends at, since making one shows that the call cannot work there. ZeroMQ notices the fork before
# it touches its descriptors, reports an interruption instead, and is then tried again for ever.
TELLTALE_ERRORS = {"zmq.error:InterruptedSystemCall": Reason.SOCKET}
# How the names of shared libraries start, the functions that make their pools serial, and the argument for those.
POOL_SWITCHES = (
    ((b"libgomp", b"libomp", b"libiomp5"), ("omp_set_max_active_levels",), 0),
    (
        # conda names OpenBLAS for what it provides, and numpy's and scipy's own builds rename its functions.
        (b"libopenblas", b"libscipy_openblas", b"libblas", b"libcblas", b"liblapack"),
        tuple(f"{prefix}openblas_set_num_threads{suffix}" for prefix in ("", "scipy_") for suffix in ("", "64_")),
        1,
    ),
    ((b"libmkl_rt",), ("MKL_Set_Num_Threads",), 1),
    ((b"libflexiblas",), ("flexiblas_set_num_threads",), 1),
)
# The texts of their own classes load nothing, so their own getters need no copy that has made no text.
TEXTS_THAT_ONLY_READ = ("sklearn", "torch", "transformers")
# Imported on first use, and known to do nothing but define things. Any other import stays in the copy.
FORMATTING_MODULES = (
    *("pandas.io.formats.", "numpy._core.arrayprint", "numpy.core.arrayprint", "sklearn.utils._pprint"),
    "torch._subclasses.schema_check_mode",
)
# How an SQLite database starts, and the methods of a connection or a cursor that run a statement.
SQLITE_MAGIC = b"SQLite format 3\0"
SQLITE_STATEMENT_METHODS = ("execute", "executemany", "executescript")
# How those messages start that a copy may get where the program would not.
SQLITE_ERRORS_OF_A_COPY = (
    *(f"database {what}is locked" for what in ("", "table ", "schema ")),
    "locking protocol",
    "disk I/O error",
)
SQLITE_CURSOR_IN_USE = "Recursive use of cursors"  # One that a thread was stepping at the fork stays so in the copy.
