"""A healthy getter is never hidden because stepping made it slow, and going faster gives up no more than it must."""

import pytest

LOOPS = {
    "reading for": "for line in self.lines:\n    total += len(line.lower().split()) // 4",
    "reading while": "while total < len(self.lines):\n    total += len(self.lines[total].split()) // 4",
    "writing its own": "own = []\nfor line in self.lines:\n    own.append(line)\ntotal = len(own)",
    "writing the program's": "for line in self.lines:\n    self.seen += 1\ntotal = self.seen",
    "counting and writing": "while total < len(self.lines):\n    total += 1\n    self.seen += 1",
    "draining": "own = list(self.lines)\nwhile own:\n    own.pop()\n    total += 1",
    "open": "while total != len(self.lines):\n    total += 1",
    "branching": "size = lambda n: 1 if n == 1 else size(n // 2) + size(n - n // 2)\ntotal = size(len(self.lines))",
    "calling": "total = sum(map(self.weigh, self.lines))",
}


@pytest.mark.parametrize("loop", LOOPS.values(), ids=LOOPS)
def test_a_long_loop_stops_being_stepped_through(check, loop):
    """Judging each of its turns would take over 200,000 steps. What it has written stays, whole."""
    check(f"""
        import textwrap
        from safeinspect.guard.transaction.state import Transaction

        exec("def total(self):\\n" + textwrap.indent("total = 0\\n" + {loop!r} + "\\nreturn total", "    "))

        class Corpus:
            lines, seen = ["one two three four"] * 100_000, 0
            total = property(total)

            def weigh(self, line):
                return len(line.split()) // 4

        step, steps = Transaction.step, itertools.count()
        Transaction.step = lambda *arguments: (next(steps), step(*arguments))[1]
        corpus = Corpus()
        assert texts(corpus)["total"] == "100000"
        assert corpus.seen in (0, 100_000) and next(steps) < 20_000
    """)


@pytest.mark.parametrize(
    "loop",
    [
        "while True",
        "while self.turns is not None",
        "while self.done < 1",
        "for _ in itertools.count()",
        "for _ in range(10**12)",
    ],
)
def test_a_loop_with_no_end_in_sight_is_stopped_and_undone(check, loop):
    check(f"""
        class Job:
            turns = done = 0

            @property
            def result(self):
                {loop}:
                    self.turns += 1

        safeinspect.install(timeout=0.05)
        job = Job()
        assert (texts(job)["result"].startswith("<timeout: Job.result took over 0.05 s"), vars(job)) == (True, {{}})
    """)


def test_nested_loops_that_would_take_hours_are_stopped(check):
    check("""
        class Points:
            numbers = list(range(500_000))
            closest = property(lambda self: min(abs(a - b) for a in self.numbers for b in self.numbers if a != b))

        safeinspect.install(timeout=0.05)
        assert texts(Points())["closest"].startswith("<timeout: Points.closest")
    """)


def test_a_cycle_is_stopped_although_the_same_walk_has_ended_before(check):
    """One walk follows links, and the other a list that it extends. A pool's idle worker changes nothing."""
    check("""
        import concurrent.futures

        class Node:
            def __init__(self, parent):
                self.parent = parent

            @property
            def depth(self):
                node, Node.walked = self, 0
                while node is not None:
                    node = node.parent
                    Node.walked += 1
                    Node.walked % 1000 or time.sleep(0)
                return Node.walked

            @property
            def ancestors(self):
                found = [self]
                for node in found:
                    found.extend([node.parent] if node.parent else [])
                return len(found)

        pool = concurrent.futures.ThreadPoolExecutor(1)
        pool.submit(int).result()
        last = root = Node(None)
        for _ in range(1999):
            last = Node(last)
        assert [texts(last)[name] for name in ("depth", "ancestors")] == ["2000"] * 2
        root.parent = last
        safeinspect.install(timeout=0.05)
        shown = texts(last)
        assert [shown[name][:9] for name in ("depth", "ancestors")] == ["<timeout:"] * 2, shown
    """)


def test_a_key_that_a_long_loop_adds_late_is_undone(check):
    """For thousands of turns the instruction only reads."""
    check("""
        class Totals:
            by_id = collections.defaultdict(int, dict.fromkeys(range(5000), 1))

            @property
            def total(self):
                number = 0
                while True:
                    number += self.by_id[number] + 1

        safeinspect.install(timeout=0.05)
        assert (texts(Totals())["total"][:9], len(Totals.by_id)) == ("<timeout:", 5000)
    """)


def test_siblings_do_not_each_pay_for_one_slow_loader(check):
    """The first is undone, and the second is kept for the rest."""
    check("""
        class Report:
            @functools.cached_property
            def data(self):
                time.sleep(0.1)
                return time.monotonic()

        for number in range(8):
            setattr(Report, f"part{number}", property(lambda self: self.data))
        assert len(set(texts(Report()).values())) == 2
    """)


def test_a_write_that_goes_unseen_after_a_long_loop_stays_with_the_others(check):
    """The instruction that makes it has only read until then."""
    check("""
        class Log:
            def __init__(self):
                self.lines, self.is_open = [], False

            @property
            def size(self):
                self.is_open = True
                functions, index = [len] * 10_000 + [self.lines.append], 0
                while index != len(functions):
                    functions[index]("line")
                    index += 1
                os.mkdir("made")
                return len(self.lines)

        log = Log()
        assert (texts(log)["size"], vars(log)) == ("1", {"lines": ["line"], "is_open": True})
    """)


def test_endless_allocation_is_stopped(check):
    check("""
        class Stream:
            def __repr__(self):
                return repr(list(bytes([number % 256]) * 65536 for number in itertools.count()))

        safeinspect.install(memory_mb=100)
        assert safeinspect.describe(Stream()).text.startswith("<too large: Stream.__repr__ needed over 100 MB")
    """)


def test_a_long_harmless_look_is_known_again_by_how_it_begins(check):
    """The second time it runs with no hook. One that begins otherwise is still refused its effect."""
    check("""
        class Query:
            def __init__(self, rows):
                self.rows = rows

            @property
            def summary(self):
                if self.rows is None:
                    os.mkdir("made")
                return sum([len(row.strip()) for row in self.rows]), sys.gettrace() is None

        shown = [texts(Query(rows))["summary"] for rows in (["a"] * 600, ["a"] * 600, None)]
        assert shown[:2] == ["(600, False)", "(600, True)"] and "calls os.mkdir" in shown[2], shown
    """)


def test_an_objects_text_is_made_once_for_all_its_methods(debug, mode, generous_limits):
    """The text counts its calls."""
    client = debug("""
        import zlib

        class Model:
            calls = 0

            def __repr__(self):
                PACKER.compress(b"")  # This commits the look.
                Model.calls += 1
                return f"Model {Model.calls}"

            def _first(self): pass
            def _second(self): pass
            def _third(self): pass

        PACKER = zlib.compressobj()

        def main():
            model = Model()
            held = dict(first=model._first, second=model._second, third=model._third)
            print("done")  # BREAK

        main()
    """)
    rows = client.expand("held")
    texts = [row.text for row in rows if "bound method" in row.text]
    assert len(texts) == 3 and len({text.rpartition(" of ")[2] for text in texts}) == 1, texts
