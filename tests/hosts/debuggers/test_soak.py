"""A long session leaves nothing behind."""

import json

import pytest

pytestmark = [pytest.mark.linux, pytest.mark.heavy]

PAUSES = 1000
PROGRAM = f"""
import ctypes, glob, json, os

class Model:
    def __init__(self, index):
        self.index = index
    def __repr__(self):
        return "Model()"
    @property
    def name(self):
        return "healthy" if self.index % 3 else ctypes.string_at(0)

def footprint():
    with open("/proc/self/statm") as sizes:
        megabytes = int(sizes.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20
    children = "".join(open(path).read() for path in glob.glob("/proc/self/task/*/children"))
    return dict(megabytes=megabytes, descriptors=len(os.listdir("/proc/self/fd")), children=children)

def pause(index):
    subject = Model(index)
    return index  # BREAK

before = footprint()
for index in range({PAUSES}):
    pause(index)
print(json.dumps([before, footprint()]))
"""


@pytest.mark.debuggers("pycharm")
def test_a_thousand_pauses_with_crashes(debug):
    """No child, zombie or descriptor stays, and the program grows by under 10 MB."""
    client = debug(PROGRAM)
    for index in range(PAUSES):
        assert ("healthy" if index % 3 else "<crash: SIGSEGV") in client.find("subject", "name").text
        if index < PAUSES - 1:
            client.resume_to_stop()
    assert client.finish() == 0
    before, after = json.loads(client.wait_for_output(r"\[\{.*\}\]")[0])
    assert (after["children"], after["descriptors"]) == ("", before["descriptors"])
    assert after["megabytes"] - before["megabytes"] < 10


BUSY = """
import ctypes, glob, importlib, json, logging, os, signal, subprocess, sys, threading, time
import numpy

libc = ctypes.CDLL(None)
libc.malloc.restype = libc.fopen.restype = libc.fdopen.restype = ctypes.c_void_p
logging.basicConfig(filename=os.devnull, level=logging.INFO)
ONES, NULL = numpy.ones((200, 200)), ctypes.c_void_p(libc.fopen(b"/dev/null", b"w"))
done, lock, rounds, faults, workers = threading.Event(), threading.Lock(), {}, [], {}

def blas():
    assert (ONES @ ONES == 200).all()
def malloc():
    for block in [libc.malloc(size) for size in (2_000, 50_000, 100_000) * 10]:
        libc.free(ctypes.c_void_p(block))
def stdio():
    libc.fputs(b"x" * 100_000, NULL), libc.fflush(NULL)
def log():
    with lock:
        logging.info("busy"), time.sleep(0.001)
def imports():
    importlib.import_module("colorsys")
    del sys.modules["colorsys"]
def threads():
    thread = threading.Thread(target=int)
    thread.start(), thread.join()

def repeat(work):
    try:
        while not done.wait(0.01):
            work()
            rounds[work.__name__] = rounds.get(work.__name__, 0) + 1
    except BaseException as error:
        faults.append(repr(error))

def reap(*_):
    faults.append(f"SIGCHLD for {os.waitpid(-1, os.WNOHANG)}")

class Model:
    def __init__(self, index):
        self.index = index
    def __repr__(self):
        return f"Model({self.index})"
    @property
    def crashes(self):
        return self.index % 10 or ctypes.string_at(0)
    @property
    def total(self):
        with lock:
            logging.info("looked at")
            return int((ONES @ ONES).sum()) + len(bytes(100_000)) + self.index

def pause(index):
    subject = Model(index)
    return index  # BREAK

child = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
signal.signal(signal.SIGCHLD, reap)
threading.Thread(target=libc.fgetc, args=[ctypes.c_void_p(libc.fdopen(os.pipe()[0], b"r"))], daemon=True).start()
for work in (blas, malloc, stdio, log, imports, threads):
    workers[work.__name__] = threading.Thread(target=repeat, args=[work], daemon=True)
    workers[work.__name__].start()
for index in range(int(sys.argv[1])):
    pause(index)
done.set()
frozen = [name for name, worker in workers.items() if worker.join(30) or worker.is_alive()]
children = "".join(open(path).read() for path in glob.glob(f"/proc/self/task/{os.getpid()}/children")).split()
orphans = [pid for pid in children if int(pid) != child.pid]
print(json.dumps(dict(faults=faults, frozen=frozen, orphans=orphans, fewest_rounds=min(rounds.values()))), flush=True)
signal.signal(signal.SIGCHLD, signal.SIG_DFL), child.communicate()
os._exit(0)
"""


@pytest.mark.timeout(900)
@pytest.mark.debuggers("pycharm")
def test_a_thousand_pauses_beside_busy_threads(debug):
    """PyCharm leaves them running. Nothing freezes, every value is right, and the program hears of no copy."""
    client = debug(BUSY, arguments=[str(PAUSES)])
    client.timeout = 60
    for index in range(PAUSES):
        subject = client.find("subject")
        members = client.children(subject)
        assert subject.text.endswith(f"Model({index})")
        assert members["total"].text.endswith(str(8_100_000 + index))
        assert members["crashes"].text.startswith("<crash: SIGSEGV") == (index % 10 == 0)
        if index < PAUSES - 1:
            client.resume_to_stop()
    assert client.finish() == 0
    report = json.loads(client.wait_for_output(r'\{"faults.*\}')[0])
    assert report.pop("fewest_rounds") > PAUSES
    assert report == {"faults": [], "frozen": [], "orphans": []}
    assert "safeinspect:" not in client.output
