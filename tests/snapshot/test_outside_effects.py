"""A look in a copy has no outside effect, from Python or from C."""

import pytest

pytestmark = pytest.mark.linux

WORLD = """
import ctypes, fcntl, logging, mmap, os, select, signal, socket, subprocess, sys, tempfile, warnings
from multiprocessing import Value

libc = ctypes.CDLL(None)
near, far = socket.socketpair()
far.sendall(b"payload")
timed, _ = socket.socketpair()
timed.settimeout(5)
reader, writer = os.pipe()
os.write(writer, b"payload")
os.mkdir("folder")
os.mkfifo("fifo")
file = open("folder/file", "w+b", buffering=0)
file.write(b"payload")
file.seek(0)
buffered = open("folder/buffered", "w")
buffered.write("entry")
shared, counter = mmap.mmap(-1, 1), Value("i", 0)
signals = []
signal.signal(signal.SIGUSR1, lambda *_: signals.append(1))
logging.basicConfig(filename="folder/log", level=logging.INFO)
scratch = ctypes.create_string_buffer(9)

def swallowing():
    try:
        return near.recv(1)
    except BaseException:
        return "default"

def converting():
    try:
        return near.recv(1)
    except OSError as error:
        raise RuntimeError("connection lost") from error

def chatty():
    print("out", flush=True), print("err", file=sys.stderr), os.write(1, b"raw\\n"), libc.puts(b"c"), libc.fflush(None)
    logging.info("logged"), warnings.warn("warned")
    import colorsys
    return 5

def after():
    near.setblocking(False), far.setblocking(False), buffered.close()
    return [
        near.recv(9).decode(), bool(select.select([far], [], [], 0)[0]), os.read(reader, 9).decode(),
        file.read().decode(), sorted(os.listdir("folder")), open("folder/buffered").read(), open("folder/log").read(),
        shared[0], counter.value, signals,
    ]
"""
UNTOUCHED = ["payload", False, "payload", "payload", ["buffered", "file", "log"], "entry", "", 0, 0, []]
BLOCKED = {
    "near.recv(1)": "uses a socket",
    "near.send(b'x')": "uses a socket",
    "timed.recv(1)": "uses a socket",
    "libc.read(near.fileno(), scratch, 1)": "uses a socket",
    "os.dup(near.fileno())": "uses a socket",
    "socket.socket()": "uses a socket",
    "swallowing()": "uses a socket",
    "converting()": "uses a socket",
    "os.read(reader, 1)": "uses a pipe",
    "libc.write(writer, b'x', 1)": "uses a pipe",
    "open('fifo').read()": "uses a pipe",
    "libc.open(b'fifo', os.O_NONBLOCK)": "uses a pipe",
    "libc.openat(os.open('.', 0), b'fifo', os.O_NONBLOCK)": "uses a pipe",
    "libc.open(b'/dev/ptmx', os.O_NOCTTY)": "uses a device",
    "file.write(b'x')": "writes to a file",
    "file.truncate(0)": "writes to a file",
    "buffered.flush()": "writes to a file",
    "open('folder/new', 'w')": "writes to the file system",
    "libc.mkdir(b'folder/new', 0o700)": "writes to the file system",
    "os.remove('folder/file')": "writes to the file system",
    "tempfile.TemporaryFile()": "writes to the file system",
    "fcntl.flock(file, fcntl.LOCK_EX)": "locks a file",
    "shared.write(b'x')": "uses shared memory",
    "setattr(counter, 'value', 1)": "uses shared memory",
    "subprocess.run(['touch', 'folder/new'])": "starts a process",
    "libc.system(b'touch folder/new')": "starts a process",
    "os.fork()": "starts a process",
    "os.kill(os.getpid(), signal.SIGUSR1)": "sends a signal",
    "libc.kill(libc.getppid(), signal.SIGUSR1)": "sends a signal",
}


def subject_with(*expressions):
    lines = (f"    member{index:02} = property(lambda self: {source})\n" for index, source in enumerate(expressions))
    return f"{WORLD}\nclass Subject:\n{''.join(lines)}subject = Subject()\n"


def test_each_effect_is_blocked_and_named(members):
    """Also when the code catches the failure, or turns it into its own error."""
    found = members(subject_with(*BLOCKED))
    for index, (source, effect) in enumerate(BLOCKED.items()):
        assert found[f"member{index:02}"].startswith(f"<not evaluated: Subject.member{index:02} {effect} (app.py:"), (
            source
        )
    assert found["after"] == UNTOUCHED


def test_reading_and_talking_are_allowed_and_leave_no_mark(members):
    """An open file has an offset of its own in the copy. Output, logging and warnings are dropped."""
    found = members(subject_with("file.read()", "open('folder/file').read()", "shared[0]", "chatty()", "near.close()"))
    assert [found[f"member{index:02}"] for index in range(5)] == ["b'payload'", "'payload'", "0", "5", "None"]
    assert (found["after"], found["stdout"], found["stderr"]) == (UNTOUCHED, [], "")


@pytest.mark.parametrize(("getter", "expected"), [("len(str(self))>0", "True"), ("log.tell()", "5")])
def test_a_watched_folder_hears_nothing_of_the_programs_open_files(members, getter, expected):
    found = members(f"""
        import ctypes, os, select
        os.mkdir("folder")
        log, libc = open("folder/log", "w"), ctypes.CDLL(None)
        log.write("entry"), log.flush()
        events = libc.inotify_init()
        assert libc.inotify_add_watch(events, b"folder", 0xFFF) > 0
        class Order:
            value = property(lambda self: {getter})
        subject, after = Order(), lambda: select.select([events], [], [], 0)[0]
    """)
    assert (found["value"], found["after"]) == (expected, [])


def test_a_getter_that_reads_a_watched_file_is_heard_once_as_in_stock(members):
    found = members("""
        import ctypes, os, pathlib
        os.mkdir("folder")
        pathlib.Path("folder/name").write_text("Ada")
        libc, IN_OPEN, IN_CLOSE_NOWRITE = ctypes.CDLL(None), 0x20, 0x10
        events = libc.inotify_init1(os.O_NONBLOCK)
        libc.inotify_add_watch(events, b"folder", IN_OPEN | IN_CLOSE_NOWRITE)
        class Profile:
            name = property(lambda self: pathlib.Path("folder/name").read_text())
        subject, after = Profile(), lambda: os.read(events, 4096).count(b"name")
    """)
    assert (found["name"], found["after"]) == ("'Ada'", 2)


def test_without_a_kernel_filter_the_guard_works_inside_the_copy(members):
    """As on macOS, or on a processor whose system calls are not known."""
    found = members(
        "from safeinspect.snapshot.linux import syscalls\nsyscalls.SUPPORTED = False\n"
        + subject_with("near.recv(1)", "os.mkdir('folder/new')", "ctypes.string_at(0)", "1 + 1")
    )
    assert found["member00"].startswith("<not evaluated: Subject.member00 uses a socket")
    assert found["member01"].startswith("<not evaluated: Subject.member01 calls os.mkdir")
    assert found["member02"].startswith("<crash: SIGSEGV")
    assert (found["member03"], found["after"]) == ("2", UNTOUCHED)


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_sqlite_in_a_file(members, journal):
    """An open transaction, a second connection and one that belongs to another thread all survive a look."""
    found = members(f"""
        import sqlite3, threading
        def connect(name):
            connection = sqlite3.connect(name)
            connection.execute("PRAGMA journal_mode={journal}")
            connection.execute("CREATE TABLE IF NOT EXISTS note (text)")
            return connection

        ready, go, local = threading.Event(), threading.Event(), threading.local()
        def work():
            local.connection = connect("other.db")
            local.connection.execute("INSERT INTO note VALUES ('from a thread')")
            ready.set(), go.wait()
            local.connection.commit()
        worker = threading.Thread(target=work)
        worker.start(), ready.wait()

        busy, idle = connect("notes.db"), connect("notes.db")
        busy.execute("INSERT INTO note VALUES ('open')")

        class Store:
            commits = property(lambda self: busy.commit())
            inserts = property(lambda self: busy.execute("INSERT INTO note VALUES ('look')") and busy.commit())
            reads = property(lambda self: idle.execute("SELECT * FROM note").fetchall())
            pure = property(lambda self: busy.in_transaction)
        subject = Store()

        def after():
            uncommitted = idle.execute("SELECT * FROM note").fetchall()
            busy.commit(), go.set(), worker.join()
            connections = connect("notes.db"), connect("other.db")
            return [uncommitted, *(each.execute("SELECT * FROM note").fetchall() for each in connections)]
    """)
    assert all(found[name].startswith("<not evaluated:") for name in ("commits", "inserts"))
    assert (found["reads"], found["pure"]) == ("[]", "True")
    assert found["after"] == [[], [["open"]], [["from a thread"]]]


def test_a_peer_sees_a_stream_end_while_the_copy_lives(members):
    """A thread that is still running may close a descriptor during the pause."""
    found = members("""
        import os, socket
        from safeinspect.inspection import Formatter, Inspector
        near, far = socket.socketpair()
        inspector = Inspector(Formatter())
        with inspector.request():
            inspector.perform("anything", os.getpid)
            near.close()
            far.settimeout(20)
            subject = [far.recv(1)]
        inspector.close()
    """)
    assert found["repr"] == "[b'']"


def test_a_terminal_hangs_up_while_the_copy_lives(members):
    """A thread may be running another program in it. The copy still has a terminal of that size."""
    found = members("""
        import fcntl, os, select, struct, termios
        from safeinspect.inspection import Formatter, Inspector
        master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 7, 99, 0, 0))
        modes = termios.tcgetattr(slave)
        termios.tcsetattr(slave, termios.TCSANOW, [*modes[:3], modes[3] & ~termios.ECHO, *modes[4:]])
        def seen():
            return os.isatty(master), tuple(os.get_terminal_size(slave)), termios.tcgetattr(slave)
        inspector = Inspector(Formatter())
        with inspector.request():
            same = inspector.perform("anything", seen) == seen()
            os.close(master)
            subject = [same, select.select([slave], [], [], 20)[0] == [slave]]
        inspector.close()
    """)
    assert found["repr"] == "[True, True]"
