"""`assert_inspectable` and `check`, called from a program of their own."""

import json
import textwrap

import pytest

from safeinspect.testing import assert_inspectable

PRELUDE = """
import ctypes, json, os, pathlib, socket, sys, threading, time
from safeinspect.testing import assert_inspectable, check

class Forwarder:
    def __init__(self, target):
        self.name = "forwarder"
        self.target = target
    def __getattr__(self, name):
        return getattr(self.target, name)

def report(verdict):
    print(json.dumps({**verdict._asdict(), "findings": [finding._asdict() for finding in verdict.findings]}))
"""


@pytest.fixture
def output_of(run_python):
    def output_of(source, **options):
        result = run_python(PRELUDE + textwrap.dedent(source), **options)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return output_of


@pytest.fixture
def verdicts_of(output_of):
    return lambda source, **options: [json.loads(line) for line in output_of(source, **options).splitlines()]


def kinds_by_look(verdict):
    return {look: finding["kind"] for finding in verdict["findings"] for look in finding["looks"]}


@pytest.mark.linux
def test_every_faulty_member_is_found(verdicts_of, tmp_path):
    """Each kind is found, a healthy or merely raising member is not, and nothing has happened."""
    (verdict,) = verdicts_of("""
        lock = threading.Lock()
        lock.acquire()
        class Held:
            def __repr__(self): return ctypes.string_at(0)
        class Sample:
            healthy = property(lambda self: 1)
            raising = property(lambda self: 1 / 0)
            looping = property(lambda self: self.looping)
            crashing = property(lambda self: ctypes.string_at(0))
            exiting = property(lambda self: sys.exit(3))
            waiting = property(lambda self: lock.acquire())
            writing = property(lambda self: pathlib.Path("written").touch())
            held = Held()
        report(check(Sample()))
    """)
    assert kinds_by_look(verdict) == {
        "obj.looping": "recursion",
        "obj.crashing": "crash",
        "obj.exiting": "crash",
        "obj.held": "crash",
        "obj.waiting": "hang",
        "obj.writing": "effect",
    }
    assert not (tmp_path / "written").exists()


@pytest.mark.linux
def test_what_pycharm_probes(verdicts_of):
    """None of these is in the object's `dir`."""
    (verdict,) = verdicts_of("""
        def crash(*arguments): ctypes.string_at(0)
        class Sample:
            __len__ = __str__ = __getattr__ = crash
            __class__ = property(crash)
            def __dir__(self): return []
        report(check(Sample()))
    """)
    looks = {"len(obj)", "str(obj)", "obj.shape", "obj.dtype", "obj.__class__", "hasattr(obj, 'missing')"}
    assert kinds_by_look(verdict) == dict.fromkeys(looks, "crash")


@pytest.mark.linux
def test_the_failure_message(output_of):
    """It names the code, the lines at which it happens and the fix. The fixed class and a whole instance pass."""
    message = output_of("""
        class Fixed(Forwarder):
            target = None
        assert_inspectable(Fixed, args=[1])
        assert_inspectable(Forwarder(1))
        assert_inspectable(Forwarder, ignore=["__getattr__", "shape", "dtype"])
        try:
            assert_inspectable(Forwarder, kwargs={"target": 1})
        except AssertionError as error:
            print(error)
    """)
    assert message.splitlines()[:3] == [
        "__main__.Forwarder is not safe to inspect:",
        "  recursion: Forwarder.__getattr__ calls itself for 'target' (app.py:9)",
        "    on hasattr(obj, 'missing'), obj.dtype, obj.shape; first before __init__, last in __init__ at app.py:7",
    ]
    assert "Raise AttributeError for that name" in message


@pytest.mark.linux
def test_a_fault_at_one_line_of_a_base_class(verdicts_of):
    """Only the arguments let it be seen. The constructor may write a file and start a thread."""
    blank, built = verdicts_of("""
        class Base:
            handle = 1
            def __init__(self):
                self.handle = 0
                self.handle = 1
            def __repr__(self):
                return "Base" if self.handle else ctypes.string_at(0)
        class Derived(Base):
            def __init__(self):
                pathlib.Path("log").write_text("made")
                threading.Thread(target=time.sleep, args=[600]).start()
                super().__init__()
        report(check(Derived))
        report(check(Derived, args=()))
    """)
    assert blank["findings"] == []
    assert {state for finding in built["findings"] for state in finding["states"]} == {"in __init__ at app.py:18"}
    assert built["obstacle"] == ""


@pytest.mark.linux
def test_the_verdict_is_the_same_everywhere(verdicts_of):
    """Endless recursion is always found and a depth of 200 never is, whatever the limit, stack and settings."""
    source = """
        def descend(levels):
            return next(map(descend, [levels - 1])) if levels else 0
        class Deep(Forwarder):
            deep = property(lambda self: descend(200))
            slow = property(lambda self: time.sleep(0.05))
        def run():
            report(check(Deep))
        run()
        for limit in (100, 1_000_000):
            sys.setrecursionlimit(limit)
            run()
        threading.stack_size(256 << 10)
        thread = threading.Thread(target=run)
        thread.start()
        thread.join()
        import resource
        resource.setrlimit(resource.RLIMIT_STACK, (512 << 10, 512 << 10))
        run()
    """
    settings = {"MODE": "static", "TIMEOUT": "0.01", "REQUEST_TIMEOUT": "0.01", "NEVER": "*", "MAX_PROCESS_MB": "1"}
    first, *others = verdicts_of(source, env={f"SAFEINSPECT_{name}": value for name, value in settings.items()})
    assert kinds_by_look(first) == dict.fromkeys(["hasattr(obj, 'missing')", "obj.dtype", "obj.shape"], "recursion")
    assert others == [first] * 4


@pytest.mark.linux
def test_thread_locals_are_the_callers(output_of):
    """A member that depends on them is judged as a debugger on this thread would meet it."""
    output_of("""
        local = threading.local()
        local.ready = True
        class Sample:
            value = property(lambda self: hasattr(local, "ready") or ctypes.string_at(0))
        assert_inspectable(Sample())
    """)


@pytest.mark.linux
def test_a_constructor_cannot_harm_the_caller(output_of):
    """Each is an error that names the cause, and the caller's memory, file and socket are untouched."""
    lines = output_of("""
        ours, theirs = socket.socketpair()
        ours.setblocking(False)
        file, made = open(__file__, "rb", buffering=0), []
        def meddle():
            made.append(1), theirs.send(b"x"), file.read(), print("noise")
            raise KeyError("late")
        class Sample:
            def __init__(self, action): action()
        class Unborn:
            def __new__(cls): os.abort()
        for cls, args in [(Sample, [meddle]), (Sample, [lambda: os._exit(7)]), (Unborn, None)]:
            try:
                assert_inspectable(cls, args=args)
            except ValueError as error:
                print(error)
        theirs.send(b"y")
        print(made, file.tell(), ours.recv(9))
    """).splitlines()
    assert lines == [
        "__main__.Sample cannot be checked: the constructor raised KeyError: 'late'",
        "__main__.Sample cannot be checked: the constructor ended with exit(7)",
        "__main__.Unborn cannot be checked: __new__ ended with SIGABRT",
        "[] 0 b'y'",
    ]


@pytest.mark.linux
def test_hangs(verdicts_of):
    """A member that never ends is a finding, and a constructor that never ends is given up."""
    (verdict,) = verdicts_of("""
        class Sample:
            endless = property(lambda self: time.sleep(600))
            def __init__(self):
                time.sleep(600)
        report(check(Sample, args=(), timeout=0.5))
    """)
    assert kinds_by_look(verdict)["obj.endless"] == "hang"
    assert verdict["obstacle"] == "the constructor took over 5.5 s"


def test_without_fork(output_of):
    """Recursion is still found, and a warning says what was left out."""
    lines = output_of("""
        import warnings
        vars(os).pop("fork", None)
        print(check(Forwarder).findings[0].kind)
        class Sample:
            def __init__(self): os.abort()
        with warnings.catch_warnings(record=True) as caught:
            assert_inspectable(Sample, args=())
        print(caught[0].category.__name__, caught[0].message)
    """).splitlines()
    assert lines == [
        "recursion",
        "IncompleteCheckWarning __main__.Sample has no findings.",
        "Not checked: crashes, and hangs and effects inside native code, because this system has no fork",
        "Not checked: the lines of __init__, because this system has no fork",
    ]


@pytest.mark.parametrize(
    ("subject", "options", "message"),
    [
        (1, {"args": ()}, "args and kwargs are for a class"),
        (int, {"args": "ab"}, "args must be a list or a tuple"),
        (int, {"kwargs": []}, "kwargs must be a mapping"),
        (int, {"ignore": "name"}, "ignore must be a list"),
        (int, {"timeout": 0}, "timeout must be a number of seconds above 0"),
    ],
)
def test_bad_arguments(subject, options, message):
    """The error names the argument."""
    with pytest.raises((TypeError, ValueError), match=message):
        assert_inspectable(subject, **options)
