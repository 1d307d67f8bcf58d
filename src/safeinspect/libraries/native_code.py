"""Extension modules that need care when they, or the process, may crash."""

# These runtimes fault in the course of normal work, and die if another handler gets the signal first.
FAULTING_RUNTIMES = ("_jpype", "jnius", "jep", "juliacall", "julia", "clr", "wasmtime", "wasmer")
# The base of every class that pybind11 makes.
PYBIND11_BASE = "pybind11_object"
