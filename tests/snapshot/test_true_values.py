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
            frame = property(lambda self: sys._current_frames()[worker.ident])
            tasks = property(lambda self: os.listdir("/proc/self/task"))
        subject = State()

        def after():
            done.set()
            return child.poll(), child.communicate() and child.returncode
    """)
    assert (found["differences"], found["logs"]) == ("[]", "None")
    assert found["child_running"].startswith("<not evaluated: State.child_running asks after a child process")
    for name in ("memory", "status", "objects", "time", "frame", "tasks"):
        assert "reads the state of the process" in found[name]
    assert found["after"] == [None, 0]


def test_other_interpreters_are_still_there(members):
    found = members("""
        import sys
        interpreters = __import__("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
        other = interpreters.create()
        class Pool:
            size = property(lambda self: len(interpreters.list_all()))
        subject, after = Pool(), lambda: interpreters.destroy(other)
    """)
    assert found["size"] == "2"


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


@pytest.mark.parametrize("advice", ["mmap.MADV_DONTFORK", "18"], ids=["missing", "wiped"])
def test_memory_that_is_not_forked(members, advice):
    """Each look is made again in the program. The hole is one that the copy could fill."""
    found = members(f"""
        import mmap, os
        class Buffer:
            memory = mmap.mmap(-1, 64 << 20, flags=mmap.MAP_PRIVATE)
            memory.madvise({advice})
            memory[-1] = 7
            last = property(lambda self: bytes(8 << 20) and self.memory[-1])
            random = property(lambda self: len(os.urandom(4)))
            def __repr__(self):
                return f"Buffer({{self.last}})"
        subject = Buffer()
    """)
    assert (found["repr"], found["last"], found["random"]) == ("Buffer(7)", "7", "4")
    assert found["stderr"].count("are read in the program itself") == 1


def test_a_call_into_a_gpu_driver(members):
    """The C library's maths under the driver's name stands in for it. The getter cannot catch the refusal."""
    found = members("""
        import ctypes, math, shutil
        maths = next(line.split()[-1] for line in open("/proc/self/maps") if "/libm.so" in line or "/libm-" in line)
        driver = ctypes.CDLL(shutil.copy(maths, "./libcuda.so.1"))
        driver.lround.argtypes = [ctypes.c_double]
        class Trainer:
            epoch = property(lambda self: 3)
            @property
            def loss(self):
                try:
                    return driver.lround(2.0)
                except BaseException:
                    return -1
            def __repr__(self):
                return f"Trainer({self.loss})"
        subject = Trainer()
    """)
    assert (found["repr"], found["epoch"], found["loss"]) == ("Trainer(2)", "3", "2")


def test_objects_that_hold_a_value_on_a_device(members, write):
    """A package of CuPy's name, whose arrays fail in any other process, stands in for it."""
    write(
        """
        import ctypes, os
        PROGRAM = os.getpid()
        class ndarray:
            def sum(self):
                if ctypes.CDLL(None).getpid() != PROGRAM:
                    raise RuntimeError("cudaErrorInitializationError")
                return 5
            def item(self):
                return self.sum()
        """,
        "cupy.py",
    )
    found = members("""
        import contextlib, cupy
        class Trainer:
            def __init__(self):
                self._losses = [cupy.ndarray()]
            total = property(lambda self: self._losses[0].sum())
            native = property(lambda self: len(self._losses[0]))
            @property
            def last(self):
                with contextlib.suppress(RuntimeError):
                    return self._losses[0].item()
            def __repr__(self):
                return f"Trainer({self.last})"
        class Plain:
            wrong = property(lambda self: 1 / 0)
        subject, after = Trainer(), lambda: safeinspect.describe(Plain()).children[0].text
    """)
    assert (found["total"], found["last"]) == ("5", "5")
    assert "has no len()" in found["native"]
    assert (found["repr"], found["after"]) == ("Trainer(5)", "'ZeroDivisionError: division by zero'")


@pytest.mark.parametrize("mode", ["snapshot", "guard"])
def test_a_capture_by_cupy(run_python, write, mode):
    """In this stand-in, a kernel is a native call that counts itself."""
    write(
        """
        import ctypes, sys, types
        stream, launches = types.SimpleNamespace(ptr=1, is_capturing=lambda: True), ctypes.create_string_buffer(9)
        cuda, launch = types.SimpleNamespace(get_current_stream=lambda: stream), ctypes.CDLL(None).strcat
        class ndarray:
            def item(self):
                return launch(launches, b"+") and 5
        class _BaseStream:
            ptr = 77
            done = property(lambda self: launch(launches, b"?") and True)
        sys.modules["cupy.cuda.stream"] = sys.modules[__name__]
        """,
        "cupy.py",
    )
    source = """
        import cupy, safeinspect
        class Meter:
            def __init__(self):
                self._losses = [cupy.ndarray()]
            last = property(lambda self: self._losses[-1].item())
            size = property(lambda self: sum(1 for _ in self._losses))
        for _ in range(2):
            rows = [*safeinspect.describe(Meter()).children[1:], safeinspect.describe(cupy._BaseStream()).children[0]]
            print(*(row.text for row in rows), cupy.launches.value, sep="|")
            cupy.stream.is_capturing = lambda: False
    """
    during, after = run_python(source, env={"SAFEINSPECT_MODE": mode}).stdout.splitlines()
    assert during.startswith("<not evaluated: Meter.last would spoil the CUDA graph")
    size, done, launched = during.split("|")[1:]
    assert done.startswith("<not evaluated: _BaseStream.done would spoil the CUDA graph")
    assert (size, launched, after) == ("1", "b''", "5|1|True|b'+?'")


@pytest.mark.parametrize(("stream", "is_refused"), [(0, False), (1, False), (2, False), (77, True)])
def test_cupy_is_not_asked_about_a_capture_for_its_default_streams(run_python, write, stream, is_refused):
    """Asking starts CUDA. The default streams, 0 to 2, are the only ones that exist before that."""
    write(
        """
        import sys, types
        asked = []
        current = types.SimpleNamespace(ptr=77, is_capturing=lambda: True)
        cuda = types.SimpleNamespace(get_current_stream=lambda: asked.append(1) or current)
        class ndarray: pass
        class _BaseStream: pass
        sys.modules["cupy.cuda.stream"] = sys.modules[__name__]
        """,
        "cupy.py",
    )
    source = f"""
        import ctypes, cupy, safeinspect
        class Job:
            _stream, absolute = cupy._BaseStream(), ctypes.CDLL(None).abs
            size = property(lambda self: self.absolute(-5))
        job = Job()
        job.stream, Job._stream.ptr = Job._stream, {stream}
        rows = {{row.name: row.text for row in safeinspect.describe(job).children}}
        print("CUDA graph" in rows["size"], bool(cupy.asked))
    """
    assert run_python(source, env={"SAFEINSPECT_MODE": "guard"}).stdout.split() == [str(is_refused)] * 2


@pytest.mark.parametrize("lock", ["Lock", "RLock"])
def test_a_lock_that_a_running_thread_nearly_always_holds(members, lock):
    """A getter that would give up after a while is not shown as having given up."""
    found = members(f"""
        import safeinspect, threading, time
        lock, held = threading.{lock}(), threading.Event()
        def work():
            while True:
                with lock:
                    held.set(), time.sleep(0.05)
                time.sleep(0.002)
        threading.Thread(target=work, daemon=True).start(), held.wait()
        class Stats:
            waits = property(lambda self: lock.acquire())
        class Impatient:
            waits = property(lambda self: lock.acquire(timeout=1))
        subject = [safeinspect.describe(cls()).children[0].text for cls in (Stats, Impatient) * 3]
    """)
    assert found["repr"] == repr(["True"] * 6)


def test_a_timed_wait_for_one_of_the_programs_threads(members):
    """It would raise TimeoutError in a copy, and in the program it would not."""
    found = members("""
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor(1)
        pool.submit(int).result()
        class Service:
            answer = property(lambda self: pool.submit(int).result(timeout=2))
        subject = Service()
    """)
    assert found["answer"].startswith("<not evaluated: Service.answer waits for a lock or another thread")


def test_the_addresses_of_many_sockets(members):
    """Of each family, connected or not. Each getter compares what it sees with what the program saw."""
    found = members("""
        import contextlib, socket
        def trio(family, address):
            listener, client = socket.socket(family), socket.socket(family)
            listener.bind(address), listener.listen(), client.connect(listener.getsockname())
            return [listener, client, listener.accept()[0]]
        sockets = [socket.socket() for _ in range(300)] + [socket.socket(socket.AF_NETLINK, socket.SOCK_RAW)]
        sockets += trio(socket.AF_INET, ("127.0.0.1", 0)) + trio(socket.AF_UNIX, "path") + trio(socket.AF_UNIX, "")
        with contextlib.suppress(OSError):
            sockets += trio(socket.AF_INET6, ("::1", 0))
        def peer(connection):
            try:
                return connection.getpeername()
            except OSError as error:
                return repr(error)
        def seen():
            return [(repr(each), each.getsockname(), peer(each)) for each in sockets]
        expected = seen()
        class Server:
            differences = property(lambda self: [pair for pair in zip(seen(), expected) if pair[0] != pair[1]])
        subject = Server()
    """)
    assert found["differences"] == "[]"


def test_what_replacing_a_descriptor_has_changed(members):
    """The copy has the file open for reading only, no terminal as its output, and /dev/null for the socket."""
    found = members("""
        import fcntl, io, os, socket, sys
        file, connection, (_, terminal), output = open("log", "a+"), socket.socket(), os.openpty(), os.dup(1)
        os.dup2(terminal, 1)
        sys.stdout = io.StringIO()
        class Service:
            flags = property(lambda self: fcntl.fcntl(file, fcntl.F_GETFL))
            inheritable = property(lambda self: connection.get_inheritable())
            colours = property(lambda self: sys.__stdout__.isatty())
            descriptors = property(lambda self: os.listdir("/dev/fd"))
        subject = Service()
        def after():
            os.dup2(output, 1)
            return subject.flags
        print = lambda text: os.write(output, text.encode())
    """)
    assert (found["flags"], found["colours"]) == (str(found["after"]), "True")
    assert found["inheritable"].startswith("<not evaluated: Service.inheritable uses a socket")
    assert found["descriptors"].startswith("<not evaluated:")


def test_a_fence_that_the_kernel_runs_into(members):
    """It reports a bad address, where the program would have read the file."""
    found = members("""
        import mmap
        shared = mmap.mmap(-1, 4)
        class Loader:
            loaded = property(lambda self: open(__file__, "rb", buffering=0).readinto(shared))
        subject = Loader()
    """)
    assert found["loaded"].startswith("<not evaluated: Loader.loaded does not work in a copy")


@pytest.mark.parametrize(("times", "has_surveyed"), [(1, False), (99, True)])
def test_a_copy_that_grows_as_it_is_made_is_replaced(members, times, has_surveyed):
    """Python may take a new arena between the two readings of the size. Here a step of the fork maps a page."""
    found = members(f"""
        import mmap
        from functools import partial
        from safeinspect.snapshot.linux import completeness, proc
        paths, read, pages, set_up = [], proc.read, [], completeness.Completeness.__init__
        proc.read = lambda path, **part: (part or paths.append(path), read(path, **part))[1]
        def set_up_to_grow(self, pid):
            set_up(self, pid)
            if len(pages) < {times}:
                self.last_steps.append(partial(pages.extend, map(mmap.mmap, [-1], [1])))
        completeness.Completeness.__init__ = set_up_to_grow
        class Order:
            total = property(lambda self: [7].pop())
        subject = Order()
        after = lambda: (len(pages), "self/smaps" in paths)
    """)
    assert found["total"] == "7"
    assert found["after"] == [min(times, 2), has_surveyed]


@pytest.mark.parametrize("advice", ["mmap.MADV_DONTFORK", "18"], ids=["missing", "wiped"])
@pytest.mark.parametrize("size", [1 << 12, 1 << 20], ids=["page", "arena"])
def test_memory_that_stops_being_forked_between_two_looks(members, advice, size):
    """No look reads all of `smaps` until a copy finds that it lacks something."""
    found = members(f"""
        import mmap, safeinspect
        from safeinspect.snapshot.linux import proc
        paths, read = [], proc.read
        proc.read = lambda path, **part: (part or paths.append(path), read(path, **part))[1]
        class Buffer:
            memory = mmap.mmap(-1, {size}, flags=mmap.MAP_PRIVATE)
            memory[{size // 2}] = 7
            middle = property(lambda self: self.memory[{size // 2}])
        subject = Buffer()
        before = [safeinspect.describe(subject).children[1].text for _ in range(3)], paths.count("self/smaps")
        Buffer.memory.madvise({advice})
        after = lambda: before
    """)
    assert found["after"] == [["7"] * 3, 0]
    assert found["middle"] == "7"
