"""Making a copy does nothing to a healthy program."""

import pytest

pytestmark = pytest.mark.linux

BOX = """
import ctypes, os, safeinspect, signal, sys, threading, time
libc = ctypes.CDLL(None)
class Box:
    def __repr__(self):
        return "Box()"
def look(times):
    return {safeinspect.describe(Box(), 0).text for _ in range(times)}
def start(target, *arguments):
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread
"""


@pytest.fixture
def printed(run_python):
    def printed(source):
        result = run_python(BOX + source, timeout=60)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout.strip()

    return printed


@pytest.mark.libraries
def test_a_thread_in_blas(printed):
    """OpenBLAS's at-fork handler would stop its pool under that thread. A getter can multiply too."""
    assert (
        printed("""
import numpy
from safeinspect.testing import assert_inspectable
ones, done, products = numpy.ones((200, 200)), threading.Event(), []
def multiply():
    while not done.is_set():
        products.append(bool((ones @ ones == 200).all()))
class Layer:
    total = property(lambda self: int((ones @ ones).sum()))
worker = start(multiply)
texts, total = look(10), safeinspect.describe(Layer()).children[0].text
for _ in range(3):
    assert_inspectable(Box())
done.set(), worker.join(30)
print(texts, total, worker.is_alive(), all(products))
""")
        == "{'Box()'} 8000000 False True"
    )


def test_threads_that_wait_in_stdio(printed):
    """One holds its stream's lock, and the other waits for that with the lock of the list of streams."""
    assert (
        printed("""
look(1)
libc.fdopen.restype = ctypes.c_void_p
stream = ctypes.c_void_p(libc.fdopen(os.pipe()[0], b"r"))
for call, argument in ((libc.fgetc, stream), (libc.fflush, None)):
    start(call, argument), time.sleep(0.1)
print(look(2), flush=True)
os._exit(0)
""")
        == "{'Box()'}"
    )


def test_a_program_that_waits_for_its_children(printed):
    """It gets no SIGCHLD and no status but its own child's."""
    assert (
        printed("""
import subprocess
signals, reaped = [], []
signal.signal(signal.SIGCHLD, lambda *_: signals.append(1))
child = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
waiter = start(lambda: reaped.append(os.wait()[0]))
print(look(5), signals, end=" ")
child.stdin.close(), waiter.join()
print(reaped == [child.pid])
""")
        == "{'Box()'} [] True"
    )


def test_no_finaliser_runs_in_a_copy_while_threads_come_and_go(printed):
    """Each thread leaves a local and some garbage, and the collector runs at nearly every allocation."""
    assert (
        printed("""
import gc
PROGRAM, local, keeping_the_gil, done = os.getpid(), threading.local(), ctypes.PyDLL(None), threading.Event()
def mark(*_):
    if keeping_the_gil.getpid() != PROGRAM and keeping_the_gil.prctl(21) != 2:  # in a copy that has no filter yet
        keeping_the_gil.mkdir(b"finalised", 0o700)
class Marker:
    __del__ = mark
def work():
    local.marker, garbage = Marker(), Marker()
    garbage.cycle = garbage
    time.sleep(0.001)
def churn():
    while not done.is_set():
        start(work).join()
look(1)
gc.callbacks.append(mark), gc.set_threshold(5), sys.setswitchinterval(1e-6)
workers = [start(churn) for _ in range(3)]
texts = look(25)
done.set(), gc.callbacks.clear()
Marker.__del__ = lambda self: None
for worker in workers:
    worker.join()
print(texts, os.path.exists("finalised"))
""")
        == "{'Box()'} False"
    )


def test_the_collector_and_the_signal_mask_are_left_as_they_were(printed):
    assert (
        printed("""
import gc
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
for switch in (gc.enable, gc.disable):
    switch(), look(1)
    print(gc.isenabled(), end=" ")
print(signal.pthread_sigmask(signal.SIG_BLOCK, []) == {signal.SIGUSR1})
""")
        == "True False True"
    )


def test_a_getter_cannot_move_the_programs_thread(printed):
    """By the process id, or by the id that the C library has noted for the thread."""
    assert (
        printed("""
libc.pthread_self.restype = ctypes.c_void_p
before = os.sched_getaffinity(0)
one = (1 << min(before)).to_bytes(128, "little")
class Pinner:
    by_pid = property(lambda self: os.sched_setaffinity(os.getpid(), [min(before)]))
    by_thread = property(lambda self: libc.pthread_setaffinity_np(ctypes.c_void_p(libc.pthread_self()), 128, one))
safeinspect.describe(Pinner())
print(os.sched_getaffinity(0) == before)
""")
        == "True"
    )


def test_no_copy_is_left_after_several_refusals(printed):
    """Each of them ends a copy, which is not waited for at once."""
    assert (
        printed("""
import glob
class Writer:
    first = second = third = property(lambda self: os.mkdir("written"))
descriptors = os.listdir("/proc/self/fd")
print({child.text[:15] for child in safeinspect.describe(Writer()).children}, end=" ")
print([open(path).read() for path in glob.glob("/proc/self/task/*/children")], end=" ")
print(os.listdir("/proc/self/fd") == descriptors)
""")
        == "{'<not evaluated:'} [''] True"
    )
