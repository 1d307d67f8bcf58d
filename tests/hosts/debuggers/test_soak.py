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
