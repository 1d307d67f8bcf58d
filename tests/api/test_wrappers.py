"""safe_getattr, safe_dir, safe_repr and Placeholder."""

import collections
import dataclasses
import datetime
import pathlib
import pickle
from textwrap import dedent

import pytest

from safeinspect import Placeholder, safe_dir, safe_getattr, safe_repr

PRELUDE = """
import _thread, collections, signal, sys, threading, types
from safeinspect import Placeholder, safe_dir, safe_getattr, safe_repr

class Proxy:
    def __getattr__(self, name):
        return getattr(self.target, name)

    def __repr__(self):
        return repr(self.target)

    def __dir__(self):
        return dir(self.target)

def depth_left():
    try:
        return depth_left() + 1
    except RecursionError:
        return 0

def on_thread(function, kib=256):
    threading.stack_size(kib * 1024)
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()
"""

Point = dataclasses.make_dataclass("Point", ["x", "y"])
HEALTHY = [None, 1.5, 10**100, "it's", b"\0", [1, (2,), {3: {4}}], Point(1, [2]), Point, len, pathlib.PurePath("a")]
HEALTHY += [collections.OrderedDict(a=1), collections.deque([1]), datetime.date.min, KeyError("k"), dataclasses]


@pytest.fixture
def check(run_python):
    def check(*parts):
        result = run_python(PRELUDE + "".join(map(dedent, parts)) + "\nprint('end')", timeout=100)
        assert (result.stderr, result.stdout) == ("", "end\n")

    return check


@pytest.mark.parametrize("value", HEALTHY, ids=lambda value: type(value).__name__)
def test_healthy_values_give_what_the_built_ins_give(value):
    """With a limit, that is the start of the same text."""
    assert (safe_repr(value), safe_dir(value)) == (repr(value), dir(value))
    assert safe_getattr(value, "__class__") is value.__class__
    assert safe_repr(value, limit=len(repr(value))) == repr(value)
    assert safe_repr(value, limit=2) == repr(value)[:2] + "..."


def test_missing_attributes_and_bad_arguments():
    """They are errors, as with getattr."""
    assert safe_getattr(1, "absent", None) is None
    with pytest.raises(AttributeError, match="'int' object has no attribute 'absent'"):
        safe_getattr(1, "absent")
    with pytest.raises(TypeError):
        safe_getattr(1, 2)
    with pytest.raises(ValueError, match="limit"):
        safe_repr(1, limit=-1)


def test_text_past_the_limit_is_not_built():
    """This list's repr would take terabytes."""
    nested = [0] * 1000
    for _ in range(4):
        nested = [nested] * 1000
    assert safe_repr(nested, limit=12) == "[[[[[0, 0, 0..."


@pytest.mark.parametrize("error", [ValueError, SystemExit, KeyboardInterrupt, GeneratorExit])
def test_an_exception_is_a_placeholder(error):
    """It costs a container only that element."""

    class Broken:
        def __repr__(self):
            raise error("two\nlines")

        member, __dir__ = property(__repr__), __repr__

    expected = Placeholder("raised", f"{error.__name__}: two\nlines")
    assert safe_getattr(Broken(), "member", None) == expected
    assert safe_repr([1, Broken()]) == f"[1, <raised: {error.__name__}: two\\nlines>]"
    assert "member" in safe_dir(Broken())


def test_placeholder():
    """It is one short line, and a plain value."""
    placeholder = Placeholder("timeout", "Job.result took over 0.5 s")
    assert (placeholder.kind, str(placeholder)) == ("timeout", "<timeout: Job.result took over 0.5 s>")
    assert {pickle.loads(pickle.dumps(placeholder)), placeholder} == {placeholder}
    assert len(str(Placeholder("raised", "x" * 10_000))) < 400


RECURSIONS = """
class Retrying:
    def __getattr__(self, name):
        try:
            return self.first
        except Exception:
            return self.second

class Stubborn:
    def __getattr__(self, name):
        try:
            return self.first
        except:
            return self.second

class Sorting:
    @property
    def member(self):
        return sorted([1], key=lambda _: self.member)

class Native:
    member = __str__ = property(str)

class Reentrant:
    @property
    def member(self):
        return safe_getattr(self, "member")

    def __repr__(self):
        return safe_repr(self)

class Unspeakable(Exception):
    def __str__(self):
        return str(self)

    def __repr__(self):
        raise self

nests = []
for wrap in (lambda x: [x], lambda x: {1: x}, lambda x: types.SimpleNamespace(x=x), lambda x: collections.deque([x])):
    nests.append([None])
    for _ in range(30_000):
        nests[-1].append(wrap(nests[-1][-1]))
    nests[-1].reverse()

def survive():
    shown = str(safe_getattr(Proxy(), "colour"))
    assert shown == "<recursion: Proxy.__getattr__ calls itself for 'target' (app.py:6)>", shown
    assert safe_repr([1, Proxy()]) == f"[1, {shown}]"
    assert "__getattr__" in safe_dir(Proxy())
    for cls in (Retrying, Stubborn, Sorting, Native, Reentrant):
        assert safe_getattr(cls(), "member").kind == "recursion", cls
    assert safe_repr(Reentrant()).startswith("<recursion:")
    assert safe_repr(Unspeakable()) == "<raised: Unspeakable>"
    for nest in nests:
        shown = safe_repr(nest[0])
        assert shown.startswith("<recursion:") or "None" in shown, shown[:80]
"""


@pytest.mark.parametrize(
    "situation",
    [
        "survive()",
        "sys.setrecursionlimit(1_000_000); survive()",
        "on_thread(survive)",
        "sys.setrecursionlimit(1_000_000); on_thread(survive)",
        "(descend := lambda n: descend(n - 1) if n else survive())(depth_left() - 8)",
    ],
    ids=["plain", "high limit", "small stack", "high limit and small stack", "just under the limit"],
)
def test_every_kind_of_recursion_ends(check, situation):
    """Afterwards the thread has the depth that it had before."""
    ending = "\nsys.setrecursionlimit(1000)\nassert depth_left() == before\nfor nest in nests: nest.reverse()"
    check(RECURSIONS, "before = depth_left()\n", situation, ending)


def test_healthy_deep_recursion_still_works(check):
    """Whatever the limit allows is allowed, also a limit that the code itself raises."""
    check("""
        def count(n):
            return count(n - 1) + 1 if n else 0

        class Deep:
            shallow = property(lambda self: count(950))

            @property
            def deep(self):
                sys.setrecursionlimit(3000)
                return count(2500)

        assert (safe_getattr(Deep(), "shallow"), safe_getattr(Deep(), "deep")) == (950, 2500)
        assert 2900 < depth_left() < 3000
    """)


def test_threads_do_not_affect_each_other(check):
    """While some are deep inside a wrapper, another has the limit and the depth that it always had."""
    check("""
        inside, measured, results = threading.Barrier(5), threading.Event(), []

        class Waiting(Proxy):
            @property
            def member(self):
                inside.wait()
                measured.wait()
                return self.target

        sys.setrecursionlimit(1500)
        before = depth_left()
        threading.stack_size(256 * 1024)
        look = lambda: results.extend(safe_getattr(each, "member").kind for each in [Waiting(), *[Proxy()] * 20])
        threads = [threading.Thread(target=look) for _ in range(4)]
        [thread.start() for thread in threads]
        inside.wait()
        during = sys.getrecursionlimit(), depth_left()
        measured.set()
        [thread.join() for thread in threads]
        assert during == (1500, before)
        assert results == ["recursion"] * 84
    """)


def test_signals_still_interrupt(check):
    """A real Ctrl-C goes through every wrapper, and so does an exception from a signal handler."""
    check("""
        class Busy:
            def __repr__(self):
                _thread.start_new_thread(signal.raise_signal, (signal.SIGINT,))
                while True:
                    abs(1)

            member, __dir__ = property(__repr__), __repr__

        def time_is_up(*arguments):
            raise TimeoutError

        before = depth_left()
        for handler, error in ((signal.default_int_handler, KeyboardInterrupt), (time_is_up, TimeoutError)):
            signal.signal(signal.SIGINT, handler)
            for wrapper in (safe_repr, safe_dir, lambda value: safe_getattr(value, "member")):
                try:
                    raise AssertionError(wrapper(Busy()))
                except error:
                    assert (sys.getprofile(), sys.gettrace(), depth_left()) == (None, None, before)
    """)


def test_profilers_and_tracers_are_left_as_they_were(check):
    """Each goes on recording, and sees a return for every call."""
    check("""
        import cProfile, ctypes, pstats

        def after():
            pass

        def work():
            assert safe_getattr(Proxy(), "colour").kind == "recursion"
            after()

        profiler = cProfile.Profile()
        profiler.runcall(work)
        assert "after" in {name for _, _, name in pstats.Stats(profiler).stats}

        def hook(frame, event, argument):
            events[event, frame.f_code.co_name] += 1
            return hook

        for install, installed in ((sys.setprofile, sys.getprofile), (sys.settrace, sys.gettrace)):
            events = collections.Counter()
            install(hook)
            work()
            assert installed() is hook
            install(None)
            assert events["call", "after"] == 1
            assert all(events["call", name] == events["return", name] for _, name in list(events)), events

        # As coverage, yappi and pyinstrument do it: a C function, and an object that cannot be called.
        @ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.py_object, ctypes.c_int, ctypes.c_void_p)
        def native_hook(state, frame, event, argument):
            names.add(frame.f_code.co_name)
            return 0

        for install in (ctypes.pythonapi.PyEval_SetProfile, ctypes.pythonapi.PyEval_SetTrace):
            names = set()
            install(native_hook, ctypes.py_object("state"))
            work()
            install(None, None)
            assert "after" in names
    """)
