"""Listing the program's threads, which both modes do."""

import pytest

PROGRAM = """
import gc, sys, threading, time, zlib
import safeinspect

safeinspect.install(mode="guard", timeout=20, request_timeout=100)
lock, held, packer = threading.Lock(), threading.Event(), zlib.compressobj()

def rest():
    time.sleep(0.001)  # Each call is a frame that has no object yet.

def hold():
    with lock:
        held.set()
        for _ in range(300):
            rest()

class Pool:
    @property
    def size(self):
        packer.compress(b"")  # This commits the look, and so the collector runs again.
        with lock:
            return 3

threading.Thread(target=hold).start()
held.wait()
gc.callbacks.append(lambda *_: sys._current_frames())  # as a profiler's does
gc.set_threshold(1)
print([row.text for row in safeinspect.describe(Pool()).children], gc.isenabled())
"""


def test_a_collection_cannot_hang_a_look_that_waits_for_a_thread(run_python):
    assert run_python(PROGRAM, timeout=30).stdout == "['3'] True\n"


@pytest.mark.parametrize("is_enabled", [True, False])
def test_the_collector_is_left_as_it_was_even_if_an_audit_hook_raises(run_python, is_enabled):
    result = run_python(f"""
import gc, sys
from safeinspect.cpython.threads import other_threads_tops

{is_enabled} or gc.disable()
print(other_threads_tops(), gc.isenabled())
sys.addaudithook(lambda event, _: event != "sys._current_frames" or 1 / 0)
try:
    other_threads_tops()
except ZeroDivisionError:
    print(gc.isenabled())
""")
    assert result.stdout == f"{{}} {is_enabled}\n{is_enabled}\n"
