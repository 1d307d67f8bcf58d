"""Extension modules that need care when they, or the process, may crash."""

# These runtimes fault in the course of normal work, and die if another handler gets the signal first.
FAULTING_RUNTIMES = ("_jpype", "jnius", "jep", "juliacall", "julia", "clr", "wasmtime", "wasmer", "cysignals")
# How the file names begin of libraries whose fault handler only prints a report, and then lets the process die.
CRASH_REPORTERS = ("libtvm", "tvm_ffi", "libglog", "libopen-pal", "libucs")
# The base of every class that pybind11 makes.
PYBIND11_BASE = "pybind11_object"
