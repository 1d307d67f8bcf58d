"""The PYTHONPATH of debugpy's launcher, if that started this process.

The launcher runs in the editor's terminal, so it has what direnv, conda or the terminal's settings put there. It then
replaces that value with the one from launch.json, and only its own process keeps the original.
"""

import os
import sys

if sys.platform == "win32":

    def _read_parent() -> "tuple[str, list[str]]":
        import ctypes

        kernel, native = ctypes.WinDLL("kernel32"), ctypes.WinDLL("ntdll")
        word = ctypes.c_size_t
        size = ctypes.sizeof(word)
        kernel.OpenProcess.restype = word
        # Offsets in the PEB, and then in its RTL_USER_PROCESS_PARAMETERS.
        parameters_at, command_at, variables_at, length_at = (32, 112, 128, 1008) if size == 8 else (16, 64, 72, 656)

        def read(address: int, length: int) -> bytes:
            data = ctypes.create_string_buffer(length)
            if not kernel.ReadProcessMemory(process, word(address), data, word(length), None):
                raise ctypes.WinError()
            return data.raw

        def number(address: int, length: int = size) -> int:
            return int.from_bytes(read(address, length), "little")

        def text(address: int, length: int) -> str:
            return read(address, length).decode("utf-16-le", "replace")

        # A virtual environment's python.exe starts the real one as its child.
        generations = 1 if getattr(sys, "_base_executable", sys.executable) == sys.executable else 2
        pid = os.getppid()
        while True:
            process = word(kernel.OpenProcess(0x0410, False, pid))  # To query it and read its memory.
            try:
                basics = (word * 6)()
                if native.NtQueryInformationProcess(process, 0, basics, ctypes.sizeof(basics), None):
                    raise OSError("the parent process cannot be read")
                parameters = number(basics[1] + parameters_at)
                command = text(number(parameters + command_at + size), number(parameters + command_at, 2))
                variables = text(number(parameters + variables_at), number(parameters + length_at))
            finally:
                kernel.CloseHandle(process)
            pid, generations = basics[5], generations - 1
            if not generations or _is_launcher(command):
                return command, variables.partition("\0\0")[0].split("\0")

elif sys.platform == "darwin":

    def _read_parent() -> "tuple[str, list[str]]":
        import ctypes

        data = ctypes.create_string_buffer(os.sysconf("SC_ARG_MAX"))
        length = ctypes.c_size_t(len(data))
        name = (ctypes.c_int * 3)(1, 49, os.getppid())  # CTL_KERN, KERN_PROCARGS2
        if ctypes.CDLL(None).sysctl(name, 3, data, ctypes.byref(length), None, ctypes.c_size_t(0)):
            raise OSError("the parent process cannot be read")
        # The number of arguments, the program, some padding, the arguments and the variables.
        count = int.from_bytes(data.raw[:4], sys.byteorder)
        words = os.fsdecode(data.raw[4 : length.value]).partition("\0")[2].lstrip("\0").split("\0")
        return " ".join(words[:count]), words[count:]

else:

    def _read_parent() -> "tuple[str, list[str]]":
        def words(name: str) -> "list[str]":
            with open(f"/proc/{os.getppid()}/{name}", "rb") as file:
                return os.fsdecode(file.read()).split("\0")

        return " ".join(words("cmdline")), words("environ")


def _is_launcher(command: str) -> bool:
    """Its command is `python .../debugpy/launcher PORT -- ARGUMENTS`."""
    before, separator, _ = command.replace("\\", "/").partition(" -- ")
    return bool(separator) and "debugpy/" in before and before.rpartition(" ")[0].rstrip('"').endswith("/launcher")


def read() -> str:
    """An empty string if there is none, or if it cannot be known."""
    if sys.platform != "win32" and os.getpgrp() != os.getpid():
        return ""  # The launcher gives its program a process group of its own.
    try:
        command, variables = _read_parent()
    except OSError:
        return ""
    fold = str.upper if sys.platform == "win32" else str
    pairs = [variable.partition("=") for variable in variables] if _is_launcher(command) else []
    return next((value for name, _, value in pairs if fold(name) == "PYTHONPATH"), "")
