"""The snapshot in the places where programs stop, and what happens when there can be none."""

import os
import signal
import time
from pathlib import Path

import pytest

from harness import ends
from harness.clients import Hung
from harness.counting import COUNTING

pytestmark = pytest.mark.linux

MODEL = """
import ctypes, os, threading, time

class Model:
    @property
    def name(self):
        return ctypes.string_at(0)
    def __repr__(self):
        return "Model()".expandtabs()

def pause():
    subject = Model()
    print("done")  # BREAK
"""


def children_of(pid):
    return [
        int(child) for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()
    ]


@pytest.mark.parametrize(
    "start",
    [
        pytest.param("threading.Thread(target=pause).start()", id="thread"),
        pytest.param("import asyncio\nasync def main():\n    pause()\nasyncio.run(main())", id="asyncio"),
        pytest.param(
            "def spin():\n    while True: pass\nthreading.Thread(target=spin, daemon=True).start()\npause()", id="busy"
        ),
        pytest.param("import signal\nsignal.signal(signal.SIGCHLD, signal.SIG_IGN)\npause()", id="no-sigchld"),
    ],
)
def test_a_crash_is_survived(debug, start):
    """On another thread, in a coroutine, beside a running thread, and in a program that ignores its children."""
    client = debug(MODEL + start)
    assert client.find("subject", "name").text.startswith("<crash: SIGSEGV in Model.name")
    assert client.finish() == 0


@pytest.mark.libraries
def test_under_gevent(debug):
    """Everything is monkey-patched, and the stop is in a greenlet."""
    program = "from gevent import monkey, spawn\nmonkey.patch_all()\n" + MODEL + "spawn(pause).get()"
    client = debug(program, env={"GEVENT_SUPPORT": "True"})
    assert client.find("subject", "name").text.startswith("<crash: SIGSEGV in Model.name")
    assert client.finish() == 0


def test_with_no_snapshot_the_guard_is_used_and_the_console_says_so_once(debug):
    """Two pauses give one message."""
    client = debug(MODEL + "pause()\npause()\nos._exit(0)", env={"SAFEINSPECT_MAX_PROCESS_MB": "1"})
    assert client.find("subject").text.endswith("Model()")
    client.resume_to_stop()
    assert client.find("subject").text.endswith("Model()")
    client.wait_for_output("the process holds more than max_process_mb")
    assert client.finish() == 0
    assert client.output.count("safeinspect: no snapshot") == 1


def test_killing_the_copy_costs_nothing(debug):
    """The next look makes another."""
    client = debug(MODEL + "pause()")
    subject = client.find("subject")
    copies = children_of(client.pid)  # One that has been replaced is there too, until it is reaped.
    assert copies
    for copy in copies:
        os.kill(copy, signal.SIGKILL)
    assert client.children(subject)["name"].text.startswith("<crash: SIGSEGV")
    assert client.finish() == 0


def test_killing_the_program_ends_the_copy(debug):
    """Even while the copy is in a loop that never looks up."""
    client = debug(
        MODEL.replace("ctypes.string_at(0)", "sum(__import__('itertools').repeat(0))") + "pause()",
        env={"SAFEINSPECT_TIMEOUT": "600", "SAFEINSPECT_REQUEST_TIMEOUT": "600"},
    )
    subject = client.find("subject")
    earlier = set(children_of(client.pid))
    client.timeout = 0.3
    with pytest.raises(Hung):
        client.children(subject)
    deadline = time.monotonic() + 30
    while not (copies := set(children_of(client.pid)) - earlier) and time.monotonic() < deadline:
        time.sleep(0.05)
    os.kill(client.pid, signal.SIGKILL)
    assert copies
    assert all(map(ends, copies))


def test_the_program_finds_no_trace_of_the_copy(debug):
    """No child, descriptor, warning, at-fork call or second flush, and no object is kept alive."""
    client = debug(
        MODEL.replace('    print("done")  # BREAK', "    return weakref.ref(subject)  # BREAK")
        + """
import atexit, gc, sys, warnings, weakref
warnings.simplefilter("error")
forks = []
os.register_at_fork(before=lambda: forks.append(1))
atexit.register(print, "exit handler")
descriptors = os.listdir("/proc/self/fd")
reference = pause()
try:
    os.waitpid(-1, os.WNOHANG)
except ChildProcessError:
    print("childless", forks, descriptors == os.listdir("/proc/self/fd"), reference())
"""
    )
    assert client.find("subject", "name").text.startswith("<crash:")
    assert client.find("subject").text.endswith("Model()")
    assert client.finish() == 0
    assert client.stdout.split("\n")[:3] == ["childless [] True None", "exit handler", ""]


def test_inside_a_test_that_has_mocked_the_standard_library(debug, write):
    """The mocks are neither called nor in the way, and the project's settings are still found."""
    write("[tool.safeinspect]\nnever = ['*.Model.__repr__']", "pyproject.toml")
    client = debug(
        MODEL
        + """
import contextlib
from unittest import mock
with contextlib.ExitStack() as stack:
    names = ("pickle.dumps", "mmap.mmap", "os.urandom", "ast.parse", "os.path.isfile", "time.monotonic")
    mocks = {name: stack.enter_context(mock.patch(name)) for name in names}
    stack.enter_context(mock.patch("sys.platform", "darwin"))
    pause()
print("called", [name for name, each in mocks.items() if each.called and name != "time.monotonic"])
"""
    )
    assert "has the rule 'never'" in client.find("subject").text
    assert client.evaluate("subject.name").text.startswith("<crash: SIGSEGV")
    assert client.finish() == 0
    assert "called []" in client.stdout


@pytest.mark.debuggers("pycharm", "pydevd")
def test_stored_state_follows_a_thread_that_keeps_running(debug, tmp_path):
    """These two pause only the thread that hit the breakpoint."""
    client = debug("""
        import os, threading, time
        def work(box):
            while not os.path.exists("go"):
                time.sleep(0.01)
            box.append(1)
            print("appended")
        def main():
            box = [0]
            threading.Thread(target=work, args=(box,)).start()
            print("done")  # BREAK
        main()
    """)
    assert client.evaluate("box").text.endswith("[0]")
    assert "1" not in client.expand("box")
    (tmp_path / "go").touch()
    client.wait_for_output("appended")
    assert client.evaluate("box").text.endswith("[0, 1]")
    assert "1" in client.expand("box")
    assert client.finish() == 0


def test_what_is_stored_under_an_awkward_key_or_name_comes_from_the_program(debug):
    """The key's text needs the copy, in which a getter has since emptied the list."""
    client = debug("""
        import enum
        class Colour(str, enum.Enum):
            RED = "red"
        class Feed:
            items = [1, 2]
            first = property(lambda self: self.items.clear())
        def main():
            feed = Feed()
            setattr(feed, Colour.RED, 5)
            by_colour = {Colour.RED: feed.items}
            print("done")  # BREAK
        main()
    """)
    assert client.find("feed", "red").text.endswith("5")
    assert next(row for row in client.expand("by_colour") if "RED" in row.name or "red" in row.name).text.endswith(
        "[1, 2]"
    )
    assert client.finish() == 0


def test_the_second_stop_is_read_ahead_and_is_fresh(debug):
    """Its rows are made before the IDE asks, with one fork."""
    client = debug(f"""
        {COUNTING}
        class Box:
            size = 3
            def __repr__(self):
                return f"Box({{self.size}})".expandtabs()
        def main():
            subject = Box()
            subject.size += 1  # BREAK
            return  # BREAK
        main()
        print("forks", Counts.forks, "round trips", Counts.round_trips)
    """)
    assert client.find("subject").text.endswith("Box(3)")
    client.resume_to_stop()
    assert client.find("subject").text.endswith("Box(4)")
    assert client.finish() == 0
    assert "forks 2 round trips 2" in client.stdout
