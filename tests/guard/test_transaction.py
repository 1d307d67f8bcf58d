"""What is undone, what is refused, and what runs as it would with no guard. There is no debugger here."""

from textwrap import dedent

import pytest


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


def test_writes_that_another_thread_may_have_seen_stay(check):
    """The other thread answers the look's write while the look waits for it."""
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
        assert vars(shared) == {"state": "the thread's", "mine": 1, "log": ["the look's", "the thread's"]}
    """)


@pytest.mark.parametrize("work", ["done.wait()", "while not done.is_set(): pass"])
def test_writes_are_undone_beside_a_thread_that_did_not_see_them(check, work):
    """The look keeps the GIL. A machine that stalls it may make it commit, so one undo in several is asked for."""
    check(f"""
        class Basket:
            total = functools.cached_property(lambda self: sum([number for number in range(100)]))

        done, interval = threading.Event(), sys.getswitchinterval()
        thread = threading.Thread(target=exec, args=({work!r}, globals()))
        thread.start()
        baskets = [Basket() for _ in range(10)]
        shown = [texts(basket)["total"] for basket in baskets]
        done.set(), thread.join()
        assert (shown, sys.getswitchinterval()) == (["4950"] * 10, interval)
        assert sum(not vars(basket) for basket in baskets) >= 5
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
        assert (shown, gc.get_threshold()) == (["300"] * 4, threshold)
        assert all(vars(each) in ({}, {"count": 300}) for each in tallies)
    """)


@pytest.mark.parametrize("first", ["pass", "self.reads += 1"])
def test_a_lock_that_is_held_for_a_moment_is_waited_for(check, first):
    """A look that has written is undone first, so that the other thread sees nothing, and starts again."""
    check(f"""
        class Stats:
            lock, reads = threading.Lock(), 0

            @property
            def count(self):
                {first}
                with self.lock:
                    return 7

        def release_when_asked(main=threading.get_ident()):
            while sys._current_frames()[main].f_back.f_code.co_name != "_until":
                time.sleep(0.0005)
            Stats.lock.release()

        Stats.lock.acquire()
        threading.Thread(target=release_when_asked, daemon=True).start()
        stats = Stats()
        assert any(texts(stats)["count"] == "7" for _ in range(10))
        assert stats.reads in (0, 1)
    """)


def test_a_slow_committed_look_runs_to_its_end_once(run_python, prelude):
    """It passes twenty times the limit. One line says so, and then it waits for a click, in later runs too."""
    program = prelude + dedent("""
        class Dataset:
            name = property(lambda self: "shards".swapcase())

            @property
            def shards(self):
                self.loaded = []
                commit()
                for number in range(3):
                    self.loaded.append(number)
                    time.sleep(0.8)
                return len(self.loaded)

        safeinspect.install(timeout=0.1)
        for shown in (texts(Dataset()), texts(Dataset())):
            print(shown["name"], shown["shards"])
    """)
    held_back = "'SHARDS' <not evaluated: Dataset.shards took over 2 s when last tried (app.py:20)>"
    first, second = run_python(program), run_python(program)
    assert first.stdout.splitlines() == ["'SHARDS' 3", held_back]
    assert first.stderr.startswith("safeinspect: Dataset.shards (app.py:20) has taken over 2 s")
    assert (first.stderr.count("\n"), second.stderr, second.stdout.splitlines()) == (1, "", [held_back] * 2)
    forgotten = run_python("from safeinspect.cli.main import main; main(['forget'])")
    assert forgotten.stdout.startswith("Forgot __main__.Dataset.shards")


def test_a_committed_look_is_cut_short_only_where_python_would_die_or_hang(check):
    check("""
        import concurrent.futures

        class Stuck:
            lock = threading.Lock()

            @property
            def growing(self):
                commit()
                chunks = []
                while len(chunks) < 2000:
                    chunks.append(b"x" * 2**20)
                    time.sleep(0.001)

            @property
            def recursing(self):
                commit()
                try:
                    return self.recursing
                except BaseException:
                    return self.recursing

            @property
            def waiting(self):
                commit()
                with self.lock:
                    pass

        Stuck.lock.acquire()
        pool = concurrent.futures.ThreadPoolExecutor(1)
        pool.submit(int).result()  # An idle worker is no reason to go on waiting.
        safeinspect.install(memory_mb=100)
        found = texts(Stuck())
        starts = {
            "growing": "<too large: Stuck.growing needed over 100 MB",
            "recursing": "<recursion: Stuck.recursing calls itself",
            "waiting": "<not evaluated: Stuck.waiting waits for a lock",
        }
        for name, start in starts.items():
            assert found[name].startswith(start) and "it was cut short" in found[name], found[name]
    """)


def test_a_look_that_has_only_logged_or_imported_is_still_refused(check):
    """Beside a write, either commits it."""
    check("""
        import logging, pathlib

        pathlib.Path("client.py").write_text("")
        log, lines = logging.Logger("own"), io.StringIO()
        log.addHandler(logging.StreamHandler(lines))

        class Store:
            @property
            def clean(self):
                import client
                log.warning("clean")
                os.mkdir("clean")

            @property
            def writing(self):
                log.warning("writing")
                self.is_open = True
                os.mkdir("writing")

        store = Store()
        shown = texts(store)
        assert shown["clean"].startswith("<not evaluated: Store.clean calls os.mkdir") and not os.path.exists("clean")
        assert (shown["writing"], vars(store), os.path.isdir("writing")) == ("None", {"is_open": True}, True)
    """)


def test_a_write_through_a_proxys_descriptor_is_seen(check):
    """As with werkzeug's, whose special methods are partials that a descriptor makes."""
    check("""
        import types

        target = types.SimpleNamespace()

        class Lookup:
            def __get__(self, instance, owner):
                return functools.partial(setattr, target)

        class Proxy:
            __setattr__ = Lookup()

        class Page:
            context = Proxy()

            @property
            def title(self):
                self.context.title = self.seen = "set"
                return target.title

        page = Page()
        assert (texts(page)["title"], vars(page), vars(target)) == ("'set'", {}, {})
    """)


def test_nothing_dies_in_the_middle_of_an_undo(check):
    """A weak dictionary's callback would take out the look's entry, and the undo would then take out the program's."""
    check("""
        registry = weakref.WeakValueDictionary()

        class Plugin:
            def __init__(self, name):
                self.name, registry[name] = name, self

        class Host:
            plugin = None

            @property
            def name(self):
                self.plugin = self.plugin or Plugin("lazy")
                return self.plugin.name

        older, host = [Plugin("a"), Plugin("b")], Host()
        assert (texts(host)["name"], list(registry), vars(host)) == ("'lazy'", ["a", "b"], {})
    """)


def test_each_element_of_a_cached_set_opens_to_its_own_fields(check):
    check("""
        class Tag:
            def __init__(self, name):
                self.name = name

            def __repr__(self):
                return repr(self.name)

        class Post:
            tags = functools.cached_property(lambda self: set(map(Tag, "abcdefgh")))

        elements = [row for row in rows(Post(), 3)["tags"].children if row.children]
        assert len(elements) == 8 and all(row.text == row.children[0].text for row in elements)
    """)


def test_a_getter_that_changes_what_locals_gave(check):
    check("""
        class Search:
            def _encode(self, page=1):
                parameters = locals()
                del parameters["self"]
                return list(parameters)

            query = property(lambda self: self._encode())

        assert texts(Search())["query"] == "['page']"
    """)


def test_expanding_a_value_runs_its_getter_again(check):
    """Nothing is redone, so what the first run wrote does not come back over what a sibling has changed since."""
    check("""
        class Batch:
            def __init__(self, rows):
                self.rows = list(rows)

            first = property(lambda self: self.rows[:1])
            size = property(lambda self: commit() or len(self.rows))

        class Series:
            rows, _batch = [1], None

            @property
            def batch(self):
                self._batch = self._batch or Batch(self.rows)
                return self._batch

            @property
            def total(self):
                self.rows, self._batch = [1, 2], None
                return commit() or sum(self.rows)

        series = Series()
        rows(series, 2)
        assert series.batch.rows == [1, 2]
    """)


def test_what_an_import_makes_is_the_programs(check):
    """A module runs once, so it stays, with what it has registered and with the writes of the look that imported it."""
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
        assert (HOST.plugins, sys.modules["table"].ROWS) == (["plugin"], [1])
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
    """Its new entries are taken out, or, once one has pushed another out or a look has committed, all stay."""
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
                chunks = []
                while len(chunks) < 2000:
                    chunks.append(b"x" * 2**20)
                    time.sleep(0.001)

        safeinspect.install(memory_mb=100)
        job = Job()
        first, second = texts(job), texts(job)
        assert "cut short" in first["result"] and "when last tried" in second["result"], (first, second)
        assert (first["status"], job.starts) == ("'running'", 1)
    """)
