"""Where the system withholds something, the rest still holds, and the user is told once of what does not."""

import pytest

from safeinspect.base.causes import Gap

pytestmark = pytest.mark.linux

# Makes one system call fail when its first argument has this value, as a container or an emulator does.
REFUSE = """
import ctypes, struct
from safeinspect.snapshot.linux.syscalls import ALL
rules = [(0x20, 0, 0, 0), (0x15, 0, 3, ALL[{!r}]), (0x20, 0, 0, 16), (0x15, 0, 1, {}), (0x06, 0, 0, 0x50016),
         (0x06, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
prctl = ctypes.CDLL(None).prctl
assert not prctl(38, 1, 0, 0, 0) and not prctl(22, 2, struct.pack("HP", len(rules), ctypes.addressof(code)), 0, 0)
"""
NO_SECCOMP, NO_CLONE = REFUSE.format("prctl", 22), REFUSE.format("clone", 0)
NO_PROC = "from safeinspect.snapshot.linux import proc\nproc.ROOT = '/nowhere'\n"
PORTABLE = "from safeinspect import snapshot\nsnapshot.IS_LINUX = False\n"
WITHOUT_PROC = {Gap.SHARED_MEMORY, Gap.UNFORKED_MEMORY, Gap.MEMORY_LIMIT, Gap.LOCK_WAITS}

SUBJECT = """
import ctypes, itertools, mmap, os, safeinspect, socket
near, far = socket.socketpair()
far.sendall(b"payload")
shared, file = mmap.mmap(-1, 1), open("data", "w+b", buffering=0)
file.write(b"payload"), file.seek(0)
class Subject:
    calls = []
    counts = property(lambda self: self.calls.append(1) or len(self.calls))
    crashes = property(lambda self: ctypes.string_at(0))
    from_c = property(lambda self: ctypes.CDLL(None).mkdir(b"from_c", 0o700))
    from_python = property(lambda self: os.mkdir("from_python"))
    hangs = property(lambda self: sum(itertools.repeat(1)))
    reads = property(lambda self: file.read(9))
    receives = property(lambda self: near.recv(1))
    shares = property(lambda self: memoryview(shared).__setitem__(0, 1))
safeinspect.describe(type("First", (), {"__repr__": lambda self: ""})())
subject = Subject()
def after():
    untouched = [Subject.calls, near.recv(9), file.tell(), os.path.exists("from_python")] == [[], b"payload", 0, False]
    return dict(untouched=untouched, from_c=os.path.exists("from_c"), shared=bool(shared[0]))
"""


@pytest.mark.parametrize(
    ("withheld", "gaps"),
    [
        pytest.param(NO_SECCOMP, {Gap.NATIVE_EFFECTS}, id="seccomp"),
        pytest.param(NO_PROC, WITHOUT_PROC, id="proc"),
        pytest.param(NO_SECCOMP + NO_PROC, {Gap.NATIVE_EFFECTS, *WITHOUT_PROC}, id="both"),
        pytest.param(NO_CLONE, {Gap.VISIBLE_CHILD}, id="clone"),
        pytest.param(PORTABLE, set(Gap), id="all-but-fork"),
    ],
)
def test_what_is_withheld_is_told_and_the_rest_holds(members, withheld, gaps):
    found = members(withheld + SUBJECT, env={"SAFEINSPECT_TIMEOUT": "1"})
    assert (found["counts"], found["crashes"][:15], found["hangs"][:9]) == ("1", "<crash: SIGSEGV", "<timeout:")
    assert all(found[name].startswith("<not evaluated:") for name in ("from_python", "receives"))
    assert found["reads"].startswith(("b'payload'", "<not evaluated:"))
    leaks = {"from_c": Gap.NATIVE_EFFECTS in gaps, "shared": Gap.SHARED_MEMORY in gaps}
    assert found["after"] == {"untouched": True, **leaks}
    (message,) = found["stderr"].splitlines()
    assert {gap for gap in Gap if gap.value in message} == gaps


CLICKED = """
import os, time
from safeinspect.inspection import BARE, Formatter, Inspector

class Queue:
    def __init__(self): self.items, self.made = [1, 2, 3], time.time_ns()
    crashes = property(lambda self: os.abort())
    head = property(lambda self: self.items.pop(0))

class Job:
    queue = property(lambda self: time.sleep(1.5) or Queue())

def children():
    return open(f"/proc/self/task/{os.getpid()}/children").read().split()

inspector = Inspector(Formatter())
queue = inspector.root(Job()).attribute("queue")
inspector.click(queue, BARE)
seen = [inspector.row(queue.attribute(name), BARE).text for name in ("made", "head", "crashes", "head", "made")]
inspector.close()
subject, after = None, lambda: [seen, children()]
"""


@pytest.mark.parametrize(
    ("withheld", "can_branch"),
    [("", True), (NO_SECCOMP, True), (NO_PROC, False), (NO_CLONE, False), (PORTABLE, False)],
    ids=["nothing", "seccomp", "proc", "clone", "all-but-fork"],
)
def test_a_clicked_value_outlasts_a_crash_under_it_if_its_copy_can_branch(members, withheld, can_branch):
    seen, children_left = members(withheld + CLICKED, env={"SAFEINSPECT_TIMEOUT": "1"})["after"]
    made, head, crashes, head_again, made_again = seen
    assert (head, head_again, crashes[:15], children_left) == ("1", "1", "<crash: SIGABRT", [])
    assert (made == made_again) == can_branch


@pytest.mark.parametrize("withheld", [NO_CLONE, PORTABLE], ids=["clone", "all-but-fork"])
def test_a_program_that_handles_sigchld_gets_no_copy_that_it_would_notice(members, withheld):
    found = members(
        withheld
        + "import signal\nsignals = []\nsignal.signal(signal.SIGCHLD, lambda *_: signals.append(1))\n"
        + "class Box:\n    size = property(lambda self: 3)\nsubject, after = Box(), lambda: signals\n"
    )
    assert (found["size"], found["after"]) == ("3", [])
    assert "no snapshot, because the program handles SIGCHLD" in found["stderr"]


def test_a_check_says_what_it_could_not_watch_for(run_python):
    result = run_python(NO_SECCOMP + "from safeinspect.testing import check\nprint(check(object()))")
    assert "Not checked: effects inside native code" in result.stdout


def test_with_no_filter_a_refusal_leaves_the_guard_on_for_the_next_member(members):
    program = """
import os
class Subject:
    first = property(lambda self: os.listdir("/proc/self/task"))
    second = property(lambda self: os.mkdir("made"))
subject = Subject()
def after():
    return os.path.exists("made")
"""
    found = members(NO_SECCOMP + program)
    assert all(found[name].startswith("<not evaluated:") for name in ("first", "second"))
    assert not found["after"]


def test_a_thread_id_that_is_also_the_upper_half_of_a_pointer_still_gets_its_copies(members):
    """The ids from 32,512 to 32,767 are. A test cannot choose its id, so it plants one in the record."""
    alike = """
import struct, threading
from safeinspect.snapshot.linux import platform
peek, own_id = platform.peek, struct.pack("i", threading.get_native_id())
platform.peek = lambda address, size: peek(address, 4) + own_id + peek(address + 8, size - 8)
"""
    found = members(alike + SUBJECT, env={"SAFEINSPECT_TIMEOUT": "1"})
    assert (found["hangs"][:9], found["stderr"]) == ("<timeout:", "")
