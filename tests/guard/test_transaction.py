"""What is undone, what is refused, and what runs as it would with no guard. There is no debugger here."""

from textwrap import dedent

import pytest

PRELUDE = """
import collections, functools, gc, io, itertools, os, sys, threading, time, weakref, zlib
import safeinspect

safeinspect.install(mode="guard", timeout=20, request_timeout=100)

def rows(value, depth=1):
    return {row.name: row for row in safeinspect.describe(value, depth).children}

def texts(value):
    return {name: row.text for name, row in rows(value).items()}

PACKER = zlib.compressobj()

def commit():
    PACKER.compress(b"")  # a method of an older native object
"""


@pytest.fixture
def check(run_python):
    def check(source):
        result = run_python(PRELUDE + dedent(source) + "\nprint('end')")
        assert (result.stderr, result.stdout) == ("", "end\n"), result.stderr

    return check


def test_caches_counters_and_mocks_are_shown_and_left_untouched(check):
    check("""
        from unittest import mock

        class Basket:
            def __init__(self):
                self.prices, self.looks, self._sender, self._cheapest = [2, 1], 0, mock.Mock(return_value=5), None

            total = functools.cached_property(lambda self: sum(self.prices))
            doubled = property(lambda self: self.total * 2)
            memoised = property(functools.lru_cache(lambda self: len(self.prices)))
            sent = property(lambda self: self._sender())

            @property
            def cheapest(self):
                self.looks += 1
                self._cheapest = self._cheapest or min(self.prices)
                return self._cheapest

        basket = Basket()
        shown = texts(basket)
        assert [shown[name] for name in ("total", "doubled", "memoised", "sent", "cheapest")] == list("36251"), shown
        basket.prices.append(0.5)
        assert (basket.looks, basket._sender.called) == (0, False)
        assert (basket.total, basket.memoised, basket.cheapest) == (3.5, 3, 0.5)
    """)


def test_a_value_is_shown_with_the_writes_that_it_rests_on(check):
    """The getter fills an older list and gives it back. Its text and its children are those of the filled list."""
    check("""
        class Report:
            def __init__(self):
                self._lines = []

            @property
            def lines(self):
                self._lines += ["a", "b"]
                return self._lines

        report = Report()
        found = rows(report, 2)
        assert found["lines"].text == "['a', 'b']"
        assert [row.text for row in found["lines"].children] == ["'a'", "'b'", "2"]
        assert (found["_lines"].text, report._lines) == ("[]", [])
    """)


def test_undoing_is_all_or_nothing(check):
    """Once a look is committed its earlier writes stay, as do those of the getters that led to it."""
    check("""
        class Inner:
            @property
            def packed(self):
                self.flag = True
                commit()
                os.mkdir("made")
                return "whole"

        class Outer:
            inner = functools.cached_property(lambda self: Inner())

        outer = Outer()
        assert {row.name: row.text for row in rows(outer, 2)["inner"].children} == {"packed": "'whole'"}
        assert vars(outer)["inner"].flag and os.path.isdir("made")
    """)


def test_another_threads_writes_are_left(check):
    """The other thread writes while the look waits for it, to the same place and next to the look's writes."""
    check("""
        class Shared:
            def __init__(self):
                self.state, self.mine, self.log = "before", 0, []

            @property
            def busy(self):
                self.state, self.mine = "the look's", 1
                self.log.append("the look's")
                while len(self.log) < 2:
                    time.sleep(0.001)
                return 1

        def work():
            while not shared.log:
                time.sleep(0.001)
            shared.state = "the thread's"
            shared.log.append("the thread's")

        shared = Shared()
        threading.Thread(target=work, daemon=True).start()
        assert texts(shared)["busy"] == "1"
        assert vars(shared) == {"state": "the thread's", "mine": 0, "log": ["the thread's"]}
    """)


def test_threads_can_look_at_the_same_time(check):
    check("""
        class Tally:
            count = 0

            @property
            def sum(self):
                for _ in range(300):
                    self.count += 1
                    time.sleep(0)
                return self.count

        threshold, tallies, shown = gc.get_threshold(), [Tally() for _ in range(4)], []
        threads = [threading.Thread(target=lambda each=each: shown.append(texts(each)["sum"])) for each in tallies]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        assert (shown, list(map(vars, tallies)), gc.get_threshold()) == (["300"] * 4, [{}] * 4, threshold)
    """)


def test_a_lock_that_is_held_for_a_moment_is_waited_for(check):
    check("""
        class Stats:
            lock = threading.Lock()

            @property
            def count(self):
                with self.lock:
                    return 7

        def release_when_asked(main=threading.get_ident()):
            while sys._current_frames()[main].f_code.co_name != "_is_free_within":
                time.sleep(0.0005)
            Stats.lock.release()

        Stats.lock.acquire()
        threading.Thread(target=release_when_asked, daemon=True).start()
        assert any(texts(Stats())["count"] == "7" for _ in range(10))
    """)


def test_a_committed_look_outlasts_its_limit(check):
    """It takes far longer than the limit, and would take far longer again under the hooks."""
    check("""
        class Index:
            @property
            def size(self):
                self.entries = []
                commit()
                end = time.monotonic() + 0.6
                while time.monotonic() < end:
                    pass
                self.entries.append(sys.gettrace())
                return len(self.entries)

        safeinspect.install(timeout=0.4)
        index = Index()
        assert (texts(index)["size"], index.entries) == ("1", [None])
    """)


def test_a_committed_look_is_cut_short_only_where_python_would_die_or_hang(check):
    check("""
        class Stuck:
            lock = threading.Lock()

            @property
            def endless(self):
                commit()
                while True:
                    pass

            @property
            def recursing(self):
                commit()
                return self.recursing

            @property
            def waiting(self):
                commit()
                with self.lock:
                    pass

            @property
            def sleeping(self):
                commit()
                time.sleep(600)

        def shown(name):
            return texts(type("Stuck", (), {name: vars(Stuck)[name], "lock": Stuck.lock})())[name]

        Stuck.lock.acquire()
        found = {name: shown(name) for name in ("recursing", "waiting", "sleeping")}
        safeinspect.install(timeout=0.1)
        found["endless"] = shown("endless")
        starts = {
            "endless": "<timeout: Stuck.endless took over 2 s",
            "recursing": "<recursion: Stuck.recursing calls itself",
            "waiting": "<not evaluated: Stuck.waiting waits for a lock",
            "sleeping": "<not evaluated: Stuck.sleeping sleeps",
        }
        for name, start in starts.items():
            assert found[name].startswith(start) and "it was cut short" in found[name], found[name]
    """)


def test_what_an_import_makes_is_the_programs(check):
    """A module runs once, so it stays, with what it has registered. Later writes to it are undone like any other."""
    check("""
        import builtins, pathlib

        pathlib.Path("plugin.py").write_text("HOST.registry.append('plugin')")
        pathlib.Path("table.py").write_text("ROWS = []")

        class Host:
            registry = None

            @property
            def plugins(self):
                if self.registry is None:
                    self.registry = []
                    import plugin
                return self.registry

            @property
            def rows(self):
                import table
                table.ROWS.append(1)
                return len(table.ROWS)

        builtins.HOST = Host()
        shown = texts(HOST)
        assert (shown["plugins"], shown["rows"]) == ("['plugin']", "1"), shown
        assert (HOST.plugins, sys.modules["table"].ROWS) == (["plugin"], [])
    """)


def test_nothing_is_kept_alive(check):
    """Not until the next collection either, whichever way the member ends."""
    check("""
        def store_and_raise(self):
            self.error = KeyError()
            raise self.error

        gc.disable()
        for member in (
            lambda self: 1 / 0, lambda self: self.member, lambda self: next(self.items), lambda self: sys.exit(),
            lambda self: self.absent, lambda self: vars(self).setdefault("cycle", [self]), store_and_raise,
            lambda self: commit() or 1 / 0,
        ):
            value = type("Value", (), {"member": property(member)})()
            value.items, watcher = iter([1]), weakref.ref(value)
            rows(value, 2)
            del value
            assert watcher() is None, member.__code__.co_firstlineno
    """)


def test_where_nothing_can_be_seen_only_the_floor_holds(check):
    """As on a build whose frames cannot be read."""
    check("""
        from safeinspect.guard.transaction import plans
        plans.KNOWN_BYTECODE = False

        class Basket:
            total = functools.cached_property(lambda self: os.mkdir("made") or 3)
            parent = property(lambda self: self.parent)

        basket = Basket()
        shown = texts(basket)
        assert (shown["total"], vars(basket)) == ("3", {"total": 3}) and shown["parent"].startswith("<recursion:")
    """)


def test_a_first_use_under_mock_open(run_python):
    result = run_python("""
        import os
        from unittest import mock
        import safeinspect

        os.environ["SAFEINSPECT_MODE"] = "guard"

        class Nested:
            def __init__(self, depth):
                self.inner = Nested(depth - 1) if depth else None

            def __repr__(self):
                return f"({self.inner!r})"

        with mock.patch("builtins.open", mock.mock_open()) as opened:
            safeinspect.describe(Nested(1))
        print(opened.called, safeinspect.safe_repr(Nested(120)) == repr(Nested(120)))
    """)
    assert result.stdout == "False True\n", result.stderr


def test_coverage_and_profilers_do_not_count_a_look(check):
    """From Python 3.12 they are told of every thread's code through `sys.monitoring`."""
    check("""
        import cProfile, coverage, pathlib, pstats

        source = "class Model:\\n    def __repr__(self):\\n        return 'text'\\ndef used():\\n    pass"
        pathlib.Path("model.py").write_text(source)
        os.environ["COVERAGE_CORE"] = "sysmon" if sys.version_info >= (3, 12) else "pytrace"
        measured, profile = coverage.Coverage(data_file=None, include="model.py"), cProfile.Profile()
        measured.start(), profile.enable()
        import model
        assert safeinspect.describe(model.Model()).text == "text"
        model.used()
        profile.disable(), measured.stop()
        assert measured.analysis(model.__file__)[2] == [3]
        counted = {name for path, _, name in pstats.Stats(profile).stats if "model.py" in path}
        assert counted == {"<module>", "Model", "used"}
    """)


def test_a_bounded_cache_stays_sound(check):
    """Its entries are taken out, and the looks under the value, one of which commits, never put them back."""
    check("""
        class Part:
            def __init__(self, number):
                self.number = number

            packed = property(lambda self: commit())

        part_for = functools.lru_cache(2)(lambda number: Part(number))

        for size in range(5):
            owner = type("Owner", (), {"parts": property(lambda self: [part_for(n) for n in range(size)])})()
            rows(owner, 3)
            assert [part_for(n).number for n in (*range(6), 0, 1, 0)] == [*range(6), 0, 1, 0]
            assert part_for.cache_info().currsize == 2
            part_for.cache_clear()
    """)


def test_another_threads_counting_is_not_lost(check):
    """The getter only reads the closure variable, and brackets its work with a count that the thread shares."""
    check("""
        def main():
            ticks, expected, lock, done = 0, 0, threading.Lock(), threading.Event()

            class Pool:
                users = 0

                @property
                def busy(self):
                    for _ in range(200):
                        use(self)
                        seen = ticks
                    return seen >= 0

            def use(pool):
                with lock:
                    pool.users += 1
                time.sleep(0)
                with lock:
                    pool.users -= 1

            def work():
                nonlocal ticks, expected
                while not done.is_set():
                    ticks, expected = ticks + 1, expected + 1
                    use(pool)

            pool, thread = Pool(), threading.Thread(target=work)
            pool.users = 0
            sys.setswitchinterval(1e-5)
            thread.start()
            for _ in range(5):
                rows(pool)
            done.set(), thread.join()
            assert (ticks, pool.users) == (expected, 0)

        main()
    """)


def test_a_look_that_was_cut_short_costs_no_sibling_and_is_not_committed_again(check):
    check("""
        class Job:
            starts = 0
            status = property(lambda self: "running")

            @property
            def result(self):
                self.starts += 1
                commit()
                while True:
                    pass

        safeinspect.install(timeout=0.1, request_timeout=1.5)
        job = Job()
        first, second = texts(job), texts(job)
        assert "cut short" in first["result"] and "at an earlier look" in second["result"], (first, second)
        assert (first["status"], job.starts) == ("'running'", 1)
    """)
