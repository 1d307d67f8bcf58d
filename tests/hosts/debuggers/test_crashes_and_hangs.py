"""What only a snapshot survives."""

import pytest

from harness.clients import Died, Hung

pytestmark = pytest.mark.linux

CRASHING = """
import ctypes, mmap, os, tempfile

class Module:
    loaded = False
    def __repr__(self):
        os.abort()

class Model:
    handle = 0
    @property
    def name(self):
        return ctypes.string_at(self.handle)
    @property
    def exits(self):
        os._exit(3)
    @property
    def truncated(self):
        return MAPPING[0]
    @property
    def parts(self):
        return {"inner": [Model()]}

FILE = tempfile.TemporaryFile()
FILE.truncate(1)
MAPPING = mmap.mmap(FILE.fileno(), 1, access=mmap.ACCESS_READ)
FILE.truncate(0)

def main():
    model, module, mixed = Model(), Module(), [1, Module(), "last"]
    print("done")  # BREAK
main()
"""
HANGING = """
import itertools, threading, time

class Job:
    name = "nightly"
    def __init__(self, seconds):
        self.seconds, self.lock = seconds, threading.Lock()
        self.lock.acquire()
    @property
    def result(self):
        time.sleep(self.seconds)
        return "ready"
    @property
    def busy(self):
        return sum(itertools.repeat(1)) if self.seconds else 0
    @property
    def locked(self):
        with self.lock:
            return 1

def main():
    slow, quick = Job(3600), Job(0)
    first = 1  # BREAK
    print("done")  # BREAK
main()
"""


def test_a_crash_costs_one_row(debug):
    """Siblings, stored state and the rest of a container are still shown."""
    client = debug(CRASHING)
    members = client.expand("model")
    assert members["name"].text == "<crash: SIGSEGV in Model.name (app.py:10)>"
    assert members["exits"].text == "<crash: exit(3) in Model.exits (app.py:13)>"
    assert members["truncated"].text == "<crash: SIGBUS in Model.truncated (app.py:16)>"
    assert (members["name"].type, members["name"].expandable) == ("Placeholder", False)
    assert members["handle"].text.endswith("0")
    module = client.find("module")
    assert (module.type, module.text) == ("Module", "<crash: SIGABRT in Module.__repr__ (app.py:5)>")
    assert client.children(module)["loaded"].text.endswith("False")
    assert client.find("mixed").text.endswith(f"[1, {module.text}, 'last']")
    assert client.finish() == 0
    assert "Fatal Python error" not in client.output


def test_a_crash_kills_the_program_without_protection(debug):
    """The control."""
    client = debug(CRASHING, protected=False)
    with pytest.raises(Died):
        client.locals()


def test_computed_values_expand_after_the_copy_is_replaced(debug):
    """Each level has members that kill the copy which holds it."""
    client = debug(CRASHING)
    row = client.find("model")
    for _ in range(3):
        parts = client.children(client.children(row)["parts"])
        inner = next(each for each in parts if each.name.startswith("'inner'"))
        row = client.children(inner)["0"]
        assert row.type == "Model"
    assert client.children(row)["name"].text.startswith("<crash: SIGSEGV")
    assert client.finish() == 0


def test_hangs_cost_one_row_each(debug):
    """A sleep, a loop in C and a held lock; a healthy instance of the same class is not hidden, now or later."""
    client = debug(HANGING, env={"SAFEINSPECT_TIMEOUT": "0.5"})
    for stop, ending in enumerate((";", " when last tried;")):
        slow = client.expand("slow")
        assert slow["result"].text.startswith("<timeout: Job.result took over 0.5 s (app.py:8)" + ending)
        assert slow["busy"].text.startswith("<timeout: Job.busy took over 0.5 s (app.py:12)" + ending)
        assert slow["locked"].text.startswith(
            "<not evaluated: Job.locked waits for a lock or another thread (app.py:15);"
        )
        assert "nightly" in slow["name"].text
        assert "ready" in client.find("quick", "result").text
        if not stop:
            client.resume_to_stop()
    assert client.finish() == 0


def test_a_hang_stops_the_debugger_without_protection(debug):
    """The control."""
    client = debug(HANGING, protected=False)
    client.timeout = 1
    with pytest.raises(Hung):
        client.expand("slow")


def test_edits_and_the_console_act_on_the_live_process(debug):
    """The next look shows the result, in stored and in computed values."""
    client = debug("""
        class Box:
            def __init__(self):
                self.size = 1
            def __repr__(self):
                return f"Box({self.size})"
            @property
            def double(self):
                return self.size * 2
        def main():
            box = Box()
            print("size", box.size)  # BREAK
        main()
    """)
    box = client.find("box")
    client.set_variable(client.children(box)["size"], "5")
    assert client.children(box)["double"].text.endswith("10")
    client.evaluate("box.size += 1", "repl")
    assert client.find("box").text.endswith("Box(6)")
    assert client.evaluate("box.double").text.endswith("12")
    assert client.finish() == 0
    assert "size 6" in client.stdout


def test_a_console_result_is_a_look(debug):
    """The expression runs in the program, and its text is made in a copy."""
    client = debug(CRASHING)
    assert client.evaluate("Module()", "repl").text.startswith("<crash: SIGABRT in Module.__repr__")
    assert "handle" in client.completions("model.ha")
    assert client.finish() == 0


@pytest.mark.debuggers("pycharm")
@pytest.mark.parametrize("ipython", ["False", pytest.param("True", marks=pytest.mark.libraries)])
def test_pycharms_console_prints_a_placeholder(debug, ipython, tmp_path):
    """Its two console commands print the result themselves, through IPython where that is installed."""
    client = debug(CRASHING, env={"IPYTHONENABLE": ipython, "IPYTHONDIR": tmp_path})
    client.execute("module")
    client.console("[1, module]")
    assert client.finish() == 0
    assert "<crash: SIGABRT in Module.__str__>" in client.output
    assert "[1, <crash: SIGABRT in Module.__repr__" in client.output


@pytest.mark.debuggers("pycharm")
def test_a_bad_len_does_not_cost_the_text(debug):
    """PyCharm asks every value for its length and shape."""
    client = debug("""
        import os
        class Feed:
            def __len__(self):
                os.abort()
            def __repr__(self):
                return "Feed()"
        def main():
            feed = Feed()
            print("done")  # BREAK
        main()
    """)
    assert client.find("feed").text == "Feed()"
    assert client.finish() == 0


def test_an_exception_from_a_signal_handler_does_not_end_the_protection(debug):
    """The handler raises once, while a look waits for its copy. The stock debugger swallows such an exception too."""
    client = debug("""
        import ctypes, signal, time
        def expire(number, frame):
            if "snapshot" in frame.f_code.co_filename:
                signal.setitimer(signal.ITIMER_REAL, 0)
                raise TimeoutError
        class Model:
            first = property(lambda self: time.sleep(0.3) or "slow")
            name = property(lambda self: ctypes.string_at(0))
        def main():
            model = Model()
            signal.signal(signal.SIGALRM, expire), signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
            print("timer", signal.setitimer(signal.ITIMER_REAL, 0))  # BREAK
        main()
    """)
    members = client.expand("model")
    assert "slow" in members["first"].text
    assert members["name"].text.startswith("<crash: SIGSEGV")
    assert client.finish() == 0
    assert "timer (0.0, 0.0)" in client.stdout
    assert "safeinspect:" not in client.output
