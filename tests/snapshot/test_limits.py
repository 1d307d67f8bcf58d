"""The limits on time and memory, and a fork that fails."""

import pytest

pytestmark = pytest.mark.linux


def test_memory(members):
    """The value that grows is blamed, and not one that comes after others have grown."""
    found = members(
        """
        import itertools
        class Stream:
            endless = property(lambda self: [bytes([n % 256]) * 65536 for n in itertools.count()])
        for name in "abcd":
            setattr(Stream, name, property(lambda self: len(KEPT.append(b"x" * (30 << 20)) or "ok")))
        KEPT, subject = [], Stream()
        """,
        env={"SAFEINSPECT_MEMORY_MB": "64"},
    )
    assert found["endless"].startswith("<too large: Stream.endless needed over 64 MB")
    assert [found[name] for name in "abcd"] == ["2"] * 4


def test_fifty_hanging_members_do_not_starve_a_healthy_one(members):
    """Their full timeouts would add up to 50 s. Those that were not given theirs say so."""
    found = members(
        """
        import time
        class Slow:
            zebra = property(lambda self: "healthy")
        for index in range(50):
            setattr(Slow, f"member{index}", property(lambda self: time.sleep(3600)))
        subject = Slow()
        """,
        env={"SAFEINSPECT_TIMEOUT": "1", "SAFEINSPECT_REQUEST_TIMEOUT": "6"},
    )
    texts = [text for name, text in found.items() if name.startswith("member")]
    timeouts = sum(text.startswith("<timeout:") for text in texts)
    assert 1 <= timeouts <= 6
    assert sum("was not reached in time" in text for text in texts) == 50 - timeouts
    assert found["zebra"] == "'healthy'"


def test_paging_is_excused_but_not_for_ever(members):
    """A copy pays for each page that it touches, and a virtual machine can make that several times as slow."""
    found = members(
        """
        import mmap, time
        def page(seconds):
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                mmap.mmap(-1, 8 << 20, flags=mmap.MAP_PRIVATE | 0x8000).close()  # MAP_POPULATE
            return "ready"
        class Table:
            big = property(lambda self: page(1.2))
            endless = property(lambda self: page(10))
            idle = property(lambda self: time.sleep(1.9))
        subject = Table()
        """,
        env={"SAFEINSPECT_TIMEOUT": "1", "SAFEINSPECT_REQUEST_TIMEOUT": "30"},
    )
    assert found["big"] == "'ready'"
    assert found["endless"].startswith("<timeout: Table.endless took over 1 s")
    assert found["idle"].startswith("<timeout: Table.idle took over 1 s")


def test_a_slow_value_gets_only_a_short_try_next_time_and_can_recover(members):
    """With its full time, the second look would have shown the value."""
    found = members(
        """
        import safeinspect, time
        class Job:
            seconds = 3600
            result = property(lambda self: time.sleep(self.seconds) or "ready")
        subject = Job()
        def look(job, seconds):
            job.seconds = seconds
            return safeinspect.describe(job).children[0].text[:9]
        def after():
            return look(subject, 0.4), look(Job(), 0.4), look(subject, 0)
        """,
        env={"SAFEINSPECT_TIMEOUT": "2"},
    )
    assert found["after"] == ["<timeout:", "'ready'", "'ready'"]


def test_a_native_stack_overflow(run_python):
    """A chain of `map`s recurses in C, out of the recursion limit's sight. The thread fixes the stack size."""
    result = run_python("""
        import safeinspect, threading
        class Chain:
            @property
            def total(self):
                chain = iter([1])
                for _ in range(200_000):
                    chain = map(abs, chain)
                return next(chain)
        threading.stack_size(512 * 1024)
        threading.Thread(target=lambda: print(safeinspect.describe(Chain()).children[0].text)).start()
    """)
    assert result.stdout.startswith(("<crash: SIGSEGV in Chain.total", "<recursion: Chain.total"))


def test_a_fork_that_fails_falls_back_to_the_guard(members):
    """The process limit does not bind root, so the program gives that up first."""
    found = members("""
        import json, os, resource, safeinspect
        class Box:
            size = property(lambda self: 3)
        subject = Box()
        safeinspect.describe(subject)
        if os.geteuid() == 0:
            os.setuid(65534)
        resource.setrlimit(resource.RLIMIT_NPROC, (0, 0))
        descriptors = os.listdir("/proc/self/fd") if os.access("/proc/self/fd", os.R_OK) else None
        after = lambda: descriptors is None or descriptors == os.listdir("/proc/self/fd")
    """)
    assert (found["size"], found["after"]) == ("3", True)
    assert found["stderr"].count("safeinspect: no snapshot, because the fork failed") == 1


def test_in_a_multiprocessing_child(members):
    """A daemon process may not start another through multiprocessing."""
    found = members("""
        import multiprocessing, os, safeinspect
        class Module:
            def __repr__(self):
                os.abort()
        def look():
            return safeinspect.describe(Module()).text
        with multiprocessing.get_context("fork").Pool(1) as pool:
            subject = [look(), pool.apply(look)]
    """)
    assert found["repr"].count("<crash: SIGABRT in Module.__repr__") == 2


def test_the_log_has_the_stack_of_a_crash_and_no_values(members, tmp_path):
    """Not the text of an exception, and not the name that a recursion was asked for."""
    members(
        """
        import os, sys
        def helper(secret):
            os.abort()
        class Vault:
            crashes = property(lambda self: helper("hunter2"))
            exits = property(lambda self: sys.exit("hunter2"))
            def __getattr__(self, name):
                return getattr(self, "hunter2")
            def __dir__(self):
                return ["crashes", "exits", "recurses"]
        subject = Vault()
        """,
        env={"SAFEINSPECT_LOG": str(tmp_path / "log")},
    )
    log = (tmp_path / "log").read_text()
    for part in ("crash: SIGABRT in Vault.crashes", "in helper", "raised: SystemExit", "recursion: Vault.__getattr__"):
        assert part in log
    assert "hunter2" not in log


@pytest.mark.parametrize(
    ("slots", "make"), [("", "Job(seconds)"), ("__slots__ = ['seconds']", "Job(seconds)"), ("", "[Job(seconds)]")]
)
def test_a_new_value_at_the_address_of_a_slow_one_gets_its_full_time(members, slots, make):
    """With a short try it would be a timeout too."""
    found = members(
        f"""
        import safeinspect, time
        class Job:
            {slots}
            def __init__(self, seconds):
                self.seconds = seconds
            def __repr__(self):
                return time.sleep(self.seconds) or "Job()"
        def make(seconds):
            return {make}
        slow = [make(3600) for _ in range(100)].pop()  # the first instances of a class are bigger
        first, address = safeinspect.describe(slow, 0).text, id(slow)
        candidates = []
        del slow
        for _ in range(100_000):
            candidates.append(make(0.2))
        subject = next(each for each in candidates if id(each) == address)
        after = lambda: first
        """,
        env={"SAFEINSPECT_TIMEOUT": "1"},
    )
    assert "<timeout:" in found["after"]
    assert found["repr"].strip("[]") == "Job()"


def test_a_recursion_after_a_collection(members):
    """The class that a copy raises for it is referred to only from C."""
    found = members("""
import gc
class Node:
    def descend(self):
        return self.descend()
    depth = property(lambda self: (gc.collect(), [type("Filler", (), {}) for _ in range(99)], self.descend()))
subject = Node()
""")
    assert found["depth"].startswith("<recursion: Node.descend calls itself")
