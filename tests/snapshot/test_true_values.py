"""What differs in a forked process is shown true, or not at all."""

import pytest

pytestmark = pytest.mark.linux


def test_the_state_of_the_process(members):
    """Each getter compares what it sees with what the program saw."""
    found = members("""
        import asyncio, contextvars, gc, logging, os, random, resource, socket, subprocess, sys, threading, time
        from os import getpid

        child = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
        listener = socket.create_server(("127.0.0.1", 0))
        local, variable = threading.local(), contextvars.ContextVar("name")
        done, held = threading.Event(), threading.Event()
        local.value = 1
        variable.set(2)
        asyncio._set_running_loop(asyncio.new_event_loop())
        def hold():
            with logging._lock:
                held.set(), done.wait()
        worker = threading.Thread(target=hold, daemon=True)
        worker.start(), held.wait()
        def seen():
            return dict(
                pids=(getpid(), os.getppid(), threading.get_native_id()),
                threads=(repr(worker), threading.active_count()),
                listener=repr(listener), loop=asyncio.get_running_loop(), locals=(local.value, variable.get()),
                random=random.getstate(), main=threading.current_thread() is threading.main_thread(),
                streams=(sys.stdout, type(sys.stderr), sys.stdout.buffer),
            )
        expected = seen()

        class State:
            differences = property(lambda self: [key for key, value in seen().items() if value != expected[key]])
            logs = property(lambda self: logging.getLogger("new").warning("anything"))
            child_running = property(lambda self: child.poll() is None)
            memory = property(lambda self: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
            status = property(lambda self: open("/proc/self/status").read())
            objects = property(lambda self: len(gc.get_objects()))
            time = property(lambda self: time.process_time())
        subject = State()

        def after():
            done.set()
            return child.poll(), child.communicate() and child.returncode
    """)
    assert (found["differences"], found["logs"]) == ("[]", "None")
    assert found["child_running"].startswith("<not evaluated: State.child_running asks after a child process")
    assert all("reads the state of the process" in found[name] for name in ("memory", "status", "objects", "time"))
    assert found["after"] == [None, 0]


def test_threads_work_in_a_copy_and_the_programs_own_pools_do_not(members):
    """A getter that waits for one of the program's threads is told apart from a slow one."""
    found = members("""
        from concurrent.futures import ThreadPoolExecutor
        pool, served = ThreadPoolExecutor(1), []
        pool.submit(int).result()
        class Service:
            own = property(lambda self: ThreadPoolExecutor(1).submit(len, "abc").result())
            shared = property(lambda self: pool.submit(served.append, 1).result())
        subject, after = Service(), lambda: served
    """)
    assert found["own"] == "3"
    assert found["shared"].startswith("<not evaluated: Service.shared waits for a lock or another thread")
    assert found["after"] == []


def test_finalisers_do_not_run_in_a_copy(members):
    """Neither those of garbage nor those of another thread's locals, which a plain fork would clear."""
    found = members("""
        import gc, os, threading
        class Marker:
            def __del__(self, mkdir=os.mkdir, pid=os.getpid(), libc=__import__("ctypes").CDLL(None)):
                if libc.getpid() != pid:
                    mkdir("finalised")
        local, ready = threading.local(), threading.Event()
        def hold():
            local.marker = Marker()
            ready.set(), threading.Event().wait()
        threading.Thread(target=hold, daemon=True).start(), ready.wait()
        gc.disable()
        garbage = Marker()
        garbage.cycle = garbage
        del garbage
        class Collector:
            collects = property(lambda self: gc.collect() >= 0)
        subject, after = Collector(), lambda: os.path.exists("finalised")
    """)
    assert (found["collects"], found["after"]) == ("True", False)


def test_stored_values_are_read_before_getters_change_the_copy(members):
    """`advance` sorts first, but the text of `counter` is from before it ran."""
    found = members("""
        class Counter:
            count = 0
            def __repr__(self):
                return f"Counter({self.count})"
        class Feed:
            counter = Counter()
            @property
            def advance(self):
                self.counter.count += 1
                return self.counter.count
        subject, after = Feed(), lambda: Feed.counter.count
    """)
    assert (found["advance"], found["counter"], found["after"]) == ("1", "Counter(0)", 0)
