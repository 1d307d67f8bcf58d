"""A look under the guard, with no debugger: what is stopped, what is refused, and what is left behind."""

from textwrap import dedent, indent

import pytest

PRELUDE = """
import asyncio, contextlib, functools, gc, itertools, logging, os, pathlib, queue, socket, sqlite3, subprocess, sys
import threading, time, types
from safeinspect.guard import recursion, runner

def look(function, seconds=60):
    before = sys.gettrace(), sys.getprofile(), list(gc.callbacks), sys.getrecursionlimit()
    try:
        return runner.run(function, "member", seconds=seconds)
    except recursion.Stopped as stopped:
        return str(stopped.placeholder)
    finally:
        assert (sys.gettrace(), sys.getprofile(), gc.callbacks, sys.getrecursionlimit()) == before
        assert sum(1 for _ in range(1000)) == 1000  # Nothing is pending.
"""


@pytest.fixture
def check(run_python):
    def check(*parts):
        result = run_python(PRELUDE + "".join(map(dedent, parts)) + "\nprint('end')", timeout=60)
        assert (result.stderr, result.stdout.splitlines()[-1:]) == ("", ["end"])
        return result.stdout

    return check


ENDLESS = [
    "while True: pass",
    "while True:\n    pass",
    "while True:\n    try:\n        abs(1)\n    except Exception:\n        pass",
    "while True:\n    try:\n        while True:\n            abs(1)\n    except BaseException:\n        pass",
    "while True:\n    with inner:\n        abs(1)",
    "while True:\n    with Tidy():\n        abs(1)",
    "while True:\n    with counted():\n        abs(1)",
    "while True:\n    inner.acquire()\n    for _ in range(100_000):\n        pass\n    inner.release()",
    "sum(0 for _ in itertools.count())",
    "sum(map(lambda n: 0, itertools.count()))",
    "sum(itertools.chain.from_iterable(map(one, itertools.count())))",
    "fibonacci(100)",
]


@pytest.mark.parametrize("body", ENDLESS)
def test_endless_code_is_stopped_cleanly(check, body):
    """It ends as a timeout, with every lock given back and every context manager exited."""
    getter = "def getter():\n    with outer, Tidy():\n" + indent(body, " " * 8)
    check(
        """
        outer, inner, entered = threading.Lock(), threading.Lock(), []

        class Tidy:
            def __enter__(self):
                entered.extend(range(5))

            def __exit__(self, *exception):
                for _ in range(5):
                    entered.pop()

        @contextlib.contextmanager
        def counted():
            entered.append(1)
            try:
                yield
            finally:
                entered.pop()

        def one(n):
            yield 0

        def fibonacci(n):
            return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

        """,
        getter,
        """
        for _ in range(2):
            assert look(getter, 0.01) == "<timeout: ran out of time>"
            assert (outer.locked(), inner.locked(), entered) == (False, False, [])
        """,
    )


def test_recursion_is_stopped_cleanly(check):
    """Every level exits its context manager, even the deepest, wherever the budget happens to end."""
    check("""
        lock, entered = threading.RLock(), []

        @contextlib.contextmanager
        def counted():
            entered.append(1)
            try:
                yield
            finally:
                entered.pop()

        def getter():
            with lock, counted():
                with counted():
                    pass
                return sorted([1], key=lambda _: getter())

        def from_many_depths(levels=9):
            assert look(getter).startswith("<recursion: getter calls itself")
            assert not entered and not lock._is_owned()
            return levels and from_many_depths(levels - 1)

        gc.disable()  # A collection would finish an abandoned generator.
        from_many_depths()
        threading.stack_size(256 * 1024)
        threading.Thread(target=from_many_depths).start()
    """)


def test_waits_and_outside_effects_are_refused(check):
    """Each is refused before it happens, also when the code swallows the refusal and tries again."""
    check("""
        held, foreign, free = threading.Lock(), threading.RLock(), threading.Lock()
        held.acquire()
        done, taken = threading.Event(), threading.Event()
        thread = threading.Thread(target=lambda: (foreign.acquire(), taken.set(), done.wait()), daemon=True)
        thread.start()
        taken.wait()
        near, far = socket.socketpair()
        far.sendall(b"payload")
        pathlib.Path("data").write_text("one\\ntwo\\n")
        file, jobs, database = open("data"), queue.Queue(), sqlite3.connect(":memory:")
        heard, begun, older = sqlite3.connect(":memory:"), sqlite3.connect(":memory:"), database.cursor()
        heard.set_trace_callback([].append), begun.execute("begin")
        jobs.put("job")
        box = types.SimpleNamespace(lock=held, file=file, get_lock=lambda: held)
        unstarted = threading.Thread()
        condition = threading.Condition(threading.Lock())
        refused = {
            "sleeps": ["time.sleep(600)", "free.acquire(); time.sleep(600); free.release()"],
            "waits for a lock": [
                "held.acquire()", "foreign.acquire()", "with held: pass", "with foreign: pass", "with box.lock: pass",
                "with free, box.lock: pass", "with box.get_lock(): pass", "done.wait()", "thread.join()",
                "with condition: condition.wait()", "threading.Semaphore(0).acquire()",
            ],
            "uses a queue": ["jobs.get()", "queue.SimpleQueue().get()"],
            "uses a socket": ["near.recv(9)", "near.send(b'x')", "near.close()", "socket.socket()", "with near: pass"],
            "uses a file": [
                "file.read()", "file.seek(3)", "for line in file: pass", "next(box.file)", "list(file)",
                "[line for line in file]", "with file: pass", "open('made', 'w')",
                "sum(1 for line in file)", "pathlib.Path('data').write_text('')",
            ],
            "calls os.": ["os.mkdir('made')", "os.remove('data')", "os.chdir('..')", "os.environ['MADE'] = '1'"],
            "starts a process": ["subprocess.run([sys.executable, '-V'])", "os.system('echo')"],
            "starts a thread": ["unstarted.start()"],
            "queries the database": [
                "database.execute('create table made (a)')", "with database: pass",
                "database.cursor().execute('create table made (a)')", "sqlite3.Cursor(database).execute('vacuum')",
                "database.execute(f'select {len(jobs.queue)}')", "heard.execute('select 1')",
                "begun.execute('select 1')", "older.execute('select 1')",
                "database.execute('select 1').execute('create table made (a)')",
            ],
            "runs an event loop": ["asyncio.run(None)"],
            "would end the process": ["os._exit(1)"],
        }
        for why, statements in refused.items():
            for statement in statements:
                once = f"    try:\\n        {statement}\\n    except BaseException:\\n        pass\\n"
                exec("def getter():\\n" + once * 2)
                shown = look(getter)
                assert str(shown).startswith(f"<not evaluated: {why}"), (statement, shown)
                assert not free.locked(), statement
        assert str(look(lambda: os.abort())).startswith("<crash: SIGABRT")
        assert (near.recv(9), file.read(), jobs.get_nowait()) == (b"payload", "one\\ntwo\\n", "job")
        assert thread.is_alive() and held.locked() and condition.acquire(blocking=False)
        assert not os.path.exists("made") and "MADE" not in os.environ
        near.close(), far.close(), file.close(), database.close(), heard.close(), begun.close()
    """)


def test_harmless_code_runs(check):
    """Free locks, questions to the system, imports, printing and logging are no reason to refuse."""
    output = check("""
        logging.basicConfig(stream=open("log", "w"), format="%(message)s")
        lock, own = threading.Lock(), threading.RLock()
        own.acquire()

        def getter():
            import colorsys
            with lock, own:
                print("printed")
                logging.warning("logged")
            sys.setrecursionlimit(2000)
            sys.setrecursionlimit(1000)
            return pathlib.Path("app.py").resolve().is_file(), os.getpid() > 0, threading.current_thread().is_alive()

        assert look(getter) == (True, True, True)
        assert pathlib.Path("log").read_text() == "logged\\n"
    """)
    assert "printed" in output


def test_an_import_that_would_wait_is_refused(check):
    """Another thread has the import lock, or is half-way through the same module."""
    check("""
        import _imp, builtins

        builtins.started, builtins.done = threading.Event(), threading.Event()
        pathlib.Path("slow.py").write_text("started.set(); done.wait()")
        for hold, name in (("_imp.acquire_lock(); started.set(); done.wait(); _imp.release_lock()", "colorsys"),
                           ("import slow", "slow")):
            started.clear(), done.clear()
            thread = threading.Thread(target=exec, args=(hold, globals()))
            thread.start()
            started.wait()
            shown = look(lambda: __import__(name))
            done.set()
            thread.join()
            assert shown.startswith("<not evaluated: waits for a lock"), shown
            __import__(name)
    """)


def test_the_programs_finalizers_are_left_alone(check):
    """A garbage collection that happens during a look does its work, and is not held against the value."""
    check("""
        import weakref

        class Garbage:
            pass

        gc.disable()
        garbage = Garbage()
        garbage.cycle = garbage
        weakref.finalize(garbage, os.mkdir, "made")
        del garbage
        assert look(lambda: gc.collect() > 0) is True
        assert os.path.isdir("made")
    """)


def test_the_programs_signal_handlers_are_left_alone(check):
    """A signal that arrives during a look is handled in full."""
    check("""
        import signal

        signal.signal(signal.SIGINT, lambda *arguments: os.mkdir("made"))

        class Interrupted:
            __neg__ = staticmethod(functools.partial(signal.raise_signal, signal.SIGINT))  # No instruction shows this.

        assert look(lambda: -Interrupted() or 42) == 42
        assert os.path.isdir("made")
    """)


@pytest.mark.linux
def test_no_thread_of_ours_can_start_after_a_look(check):
    """It would abort a program that is exiting. One that has ended has no Python state, but may still be listed."""
    check("""
        import ctypes
        api = ctypes.pythonapi
        api.PyInterpreterState_Get.restype = api.PyInterpreterState_ThreadHead.restype = ctypes.c_void_p
        newest_state = lambda: api.PyInterpreterState_ThreadHead(ctypes.c_void_p(api.PyInterpreterState_Get()))
        sys.setswitchinterval(60)
        own = newest_state()
        for _ in range(50):
            assert look(lambda: type("Committing", (), {}) and 1) == 1
            sum(range(100_000))  # The GIL stays here, so a thread that is late would now be waiting for it.
            assert newest_state() == own
    """)


def test_a_generator_keeps_no_hook(check):
    """The frame of a generator that a look has resumed outlives the look."""
    check("""
        numbers = (n for n in range(9))

        class Feed:
            __neg__ = numbers.__next__

        assert look(lambda: -Feed()) == 0
        assert numbers.gi_frame.f_trace is None
    """)
