"""What goes wrong round a copy never sends a value to the program, where it could do harm."""

import textwrap

import pytest

pytestmark = pytest.mark.linux

HOSTILE = """
import ctypes, os
class Hostile:
    crashes = property(lambda self: ctypes.string_at(0))
    healthy = property(lambda self: 7)
    writes = property(lambda self: ctypes.CDLL(None).mkdir(b"written", 0o700))
subject, after = Hostile(), lambda: os.path.exists("written")
"""
OBSTACLES = {
    "frozen collector": """
        import gc, logging, random
        gc.freeze()
    """,
    "second interpreter": """
        import atexit, sys
        interpreters = __import__("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
        atexit.register(interpreters.destroy, interpreters.create())
    """,
    "import lock held": """
        import _imp, atexit, safeinspect, threading
        safeinspect.describe(type("Warm", (), {"__repr__": lambda self: ""})())
        import ctypes, json
        held, done = threading.Event(), threading.Event()
        def hold():
            _imp.acquire_lock(), held.set(), done.wait(), _imp.release_lock()
        threading.Thread(target=hold, daemon=True).start(), held.wait()
        atexit.register(done.set)
    """,
    "mixed descriptors": """
        import resource, socket
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
        clients = [(socket.socket(), open(__file__), open("/dev/null"), open(__file__)) for _ in range(600)]
        for client in clients[300:]:
            client[3].close()
    """,
    # As under SELinux, memory cannot be both written and run, so libffi maps a file twice for its callbacks.
    "callbacks in shared memory": """
        import ctypes, struct
        from safeinspect.snapshot.linux.syscalls import ALL
        rules = [(0x20, 0, 0, 0), (0x15, 0, 4, ALL["mmap"]), (0x20, 0, 0, 32), (0x54, 0, 0, 6), (0x15, 0, 1, 6),
                 (0x06, 0, 0, 0x5000D), (0x06, 0, 0, 0x7FFF0000)]
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
        prctl = ctypes.CDLL(None).prctl
        assert not prctl(38, 1, 0, 0, 0)
        assert not prctl(22, 2, struct.pack("HP", len(rules), ctypes.addressof(code)), 0, 0)
        callback = ctypes.CFUNCTYPE(None)(print)
    """,
}


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_the_protection_is_whole(members, obstacle):
    found = members(textwrap.dedent(OBSTACLES[obstacle]) + HOSTILE)
    assert found["crashes"].startswith("<crash: SIGSEGV in Hostile.crashes")
    assert found["writes"].startswith("<not evaluated: Hostile.writes writes to the file system")
    assert (found["healthy"], found["after"], found["stderr"]) == ("7", False, "")


def test_files_among_very_many_descriptors(members):
    """A new file and an early one can be read. A late one is refused, and never reads as empty."""
    found = members(
        textwrap.dedent(OBSTACLES["mixed descriptors"])
        + textwrap.dedent("""
        class Server:
            new = property(lambda self: [open(__file__).read(6) for _ in range(3)])
            early = property(lambda self: clients[0][1].read(6))
            late = property(lambda self: clients[-1][1].read(6))
            peer = property(lambda self: os.read(clients[-1][0].fileno(), 1))
        import os
        subject = Server()
        """)
    )
    assert (found["new"], found["early"]) == (repr(["import"] * 3), "'import'")
    assert found["late"].startswith("<not evaluated: Server.late uses a file")
    assert found["peer"].startswith("<not evaluated: Server.peer uses a socket")


@pytest.mark.parametrize(
    ("finaliser", "kind"), [("ctypes.string_at(0)", "<crash: SIGSEGV"), ("time.sleep(3600)", "<timeout:")]
)
def test_a_finaliser_that_runs_after_its_member(members, finaliser, kind):
    """It is the fault of the member that made the object, and never of a healthy one that comes later."""
    found = members(
        f"""
        import ctypes, gc, time
        class Handle:
            def __del__(self):
                {finaliser}
        class Report:
            def __repr__(self):
                handle = Handle()
                raise ValueError
        class Owner:
            report = Report()
            @property
            def leaves_garbage(self):
                handle = Handle()
                handle.cycle = handle
                return 1
            tidies = property(lambda self: gc.collect() >= 0)
        gc.disable()
        subject = Owner()
        """,
        env={"SAFEINSPECT_TIMEOUT": "1"},
    )
    assert found["report"].startswith(kind)
    assert (found["leaves_garbage"], found["tidies"], found["stderr"]) == ("1", "True", "")


def test_a_crash_that_an_earlier_getter_has_prepared(members):
    """The program does not have that getter's change, so the second one is healthy."""
    found = members("""
        import ctypes
        class Model:
            text = ctypes.create_string_buffer(b"name")
            handle = ctypes.addressof(text)
            close = property(lambda self: setattr(self, "handle", 0))
            name = property(lambda self: ctypes.string_at(self.handle))
        subject = Model()
    """)
    assert found["name"] == "b'name'"


@pytest.mark.parametrize("handler", ["expire", "functools.partial(expire)", "once"])
@pytest.mark.parametrize("error", ["TimeoutError", "ValueError"])
def test_an_exception_from_a_signal_handler_reaches_the_program(run_python, handler, error):
    """No copy is left, and the next look is protected."""
    result = run_python(
        HOSTILE
        + textwrap.dedent(f"""
        import functools, glob, safeinspect, signal, time
        def expire(*_):
            raise {error}("expired")
        def once(number, frame):
            signal.signal(number, signal.SIG_DFL)
            raise {error}("expired")
        class Slow:
            result = property(lambda self: time.sleep(3600))
        safeinspect.describe(subject)
        signal.signal(signal.SIGALRM, {handler}), signal.setitimer(signal.ITIMER_REAL, 0.1)
        try:
            safeinspect.describe(Slow())
        except {error} as error:
            print(error, [open(path).read() for path in glob.glob("/proc/self/task/*/children")])
        print(safeinspect.describe(subject).children[0].text[:15])
        """)
    )
    assert (result.stdout.splitlines(), result.stderr) == (["expired ['']", "<crash: SIGSEGV"], "")


def test_a_value_that_has_crashed_is_not_run_when_the_next_fork_fails(run_python):
    """Copying its text asks again, in another style."""
    result = run_python("""
        import os, safeinspect
        from safeinspect.inspection import Formatter, Inspector, Style
        class Module:
            def __repr__(self):
                os.abort()
        inspector = Inspector(Formatter())
        node = inspector.root(Module())
        print(inspector.row(node, Style()).text[:15])
        safeinspect.install(max_process_mb=1)
        print(inspector.row(node, Style(whole=True)).text[:15])
    """)
    assert result.stdout.splitlines() == ["<crash: SIGABRT"] * 2
    assert "no snapshot" in result.stderr


def test_an_effect_of_a_thread_that_an_earlier_getter_has_started(members):
    """It comes while a healthy member is running, which is not to blame."""
    found = members("""
        import os, threading
        go, threads = threading.Event(), []
        class Client:
            @property
            def begins(self):
                threads.append(threading.Thread(target=lambda: go.wait() and os.mkdir("written")))
                return threads[0].start()
            @property
            def healthy(self):
                go.set()
                for thread in threads:
                    thread.join()
                return 7
        subject, after = Client(), lambda: os.path.exists("written")
    """)
    assert (found["begins"], found["healthy"], found["after"]) == ("None", "7", False)


def test_the_longest_filter(members):
    """Files, sockets and databases take turns, so each kind has as many runs as the filter will hold."""
    found = members(
        textwrap.dedent("""
        import resource, socket, sqlite3
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
        from safeinspect.snapshot.linux.platform import LinuxPlatform
        LinuxPlatform.allow_guessing = lambda self: None  # as once a writer has been met
        clients = [(socket.socket(), sqlite3.connect("empty.db"), open("/dev/null")) for _ in range(203)]
        """)
        + HOSTILE
    )
    assert (found["healthy"], found["after"], found["stderr"]) == ("7", False, "")
