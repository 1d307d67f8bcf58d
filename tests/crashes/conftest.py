"""Each Python that the session has installed, with `fragile.cpp` built for it."""

import contextlib
import subprocess
import sys
import sysconfig
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

import pytest

import harness

HERE = Path(__file__).parent
TARGETS = {"own": None, **{path.name: path for path in sorted(Path(sys.prefix, "targets").iterdir())}}

PRELUDE = """
import ctypes, gc, os, sys, threading
sys.path[1:1] = sys.argv[1:]
import fragile
from fragile import Doomed, Fragile
from safeinspect import safe_getattr, safe_repr

if os.name == "nt":
    ctypes.windll.kernel32.SetErrorMode(3)
else:
    import resource
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_STACK, (1024 * 1024, resource.getrlimit(resource.RLIMIT_STACK)[1]))
threading.stack_size(512 * 1024)

def called_from_c():
    return [str(number) for number in range(3)]

def crash_in_a_python_frame():
    "The bytecode loop itself reads through a bad pointer, under an extension's call."
    global called_from_c
    variable = None
    called_from_c = lambda: variable
    gc.disable()
    pointer = id(called_from_c.__closure__[0]) + object.__basicsize__
    if sys.version_info < (3, 11):  # A hook would read the variable first, outside the loop. It reads no constant.
        called_from_c = lambda: 0.5
        pointer = id(called_from_c.__code__.co_consts) + tuple.__basicsize__ + tuple.__itemsize__
    ctypes.c_size_t.from_address(pointer).value = 64
    repr(Fragile("call Python"))

def on_thread(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results.pop()

def look(function):
    return str(safe_getattr(type("Subject", (), {"member": property(lambda self: function())})(), "member"))

on_thread(object)  # malloc takes no lock before there has been a thread.
"""
# Wine's server kills a program that is slow to go once it has exited, and Unix then reports that in place of its code.
NOTE_EXIT_CODE = """
import subprocess, sys
with open(sys.argv[1], "w") as note:
    print(subprocess.call([sys.executable, *sys.argv[2:]]), file=note)
"""


class Target(NamedTuple):
    python: list
    extension: Path


@pytest.fixture(scope="session", params=TARGETS)
def target(request, tmp_path_factory):
    name, prefix, folder = request.param, TARGETS[request.param], tmp_path_factory.mktemp("extension")
    if name.startswith("win"):
        # For the fixed addresses, see `in_wine` in noxfile.py.
        python, include = ["setarch", "-R", "wine", prefix / "python.exe"], prefix / "include"
        build = ["x86_64-w64-mingw32-g++", "-DMS_WIN64", "-static", "-o", "fragile.pyd"]
        libraries = [prefix / "python3.dll"]
    else:
        python = [prefix / "bin/python" if prefix else sys.executable]
        include = next(prefix.glob("include/python3*")) if prefix else sysconfig.get_paths()["include"]
        build, libraries = ["g++", "-fPIC", "-fstack-protector-strong", "-o", "fragile.so"], ["-pthread"]
        if "aarch64" in name:
            python[:0], build[0] = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"], "aarch64-linux-gnu-g++"
    command = [*build, "-O2", "-w", "-shared", f"-I{include}", HERE / "fragile.cpp", *libraries]
    subprocess.run(command, cwd=folder, check=True)
    with contextlib.ExitStack() as stack:
        if name.startswith("win"):
            # Wine's servers keep the streams of the program that starts them, so that must not be a test's.
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            shell = stack.enter_context(subprocess.Popen(["wine", "cmd"], **pipes))
            assert shell.stdout.readline()  # Its greeting. A process that started later would count as a test's.
        yield Target(python, folder)


@pytest.fixture
def run(target, write, tmp_path_factory):
    """run(source) runs it after the prelude. A target's tests share a cache, so that its trial runs once."""

    def run(source, cache=None):
        path = write(PRELUDE + dedent(source))
        env = {"SAFEINSPECT_CACHE_DIR": cache or target.extension, "PYTHONPYCACHEPREFIX": target.extension / "compiled"}
        env["PYTHONDONTWRITEBYTECODE"] = None
        arguments, note = ["-S", path, target.extension, harness.ROOT / "src"], path.with_name("exit code")
        if "wine" not in target.python:
            return harness.run(*target.python, *arguments, env=env, timeout=90)
        result = harness.run(*target.python, "-S", "-c", NOTE_EXIT_CODE, note, *arguments, env=env, timeout=90)
        result.returncode = int(note.read_text())
        return result

    return run


def pytest_collection_modifyitems(config, items):
    """`posix` is about the target here, and not about the machine that runs pytest."""
    others = [
        item
        for item in items
        if HERE in item.path.parents and item.get_closest_marker("posix") and "win-64" in item.name
    ]
    items[:] = [item for item in items if item not in others]
    config.hook.pytest_deselected(items=others)
