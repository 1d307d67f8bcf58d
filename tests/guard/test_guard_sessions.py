"""Guard mode through the real debuggers. Each session covers several values, because starting one is the cost."""

import re
from pathlib import Path

import pytest

from harness import walk
from harness.clients import Died


def test_recursion_and_endless_code(guarded):
    """On a small stack with a high limit they are stopped; no breakpoint fires inside, and later ones do."""
    client = guarded(
        """
        import sys, threading

        class Subject:
            lock = threading.Lock()

            @property
            def endless(self):
                with self.lock:
                    while True:
                        try:
                            abs(1)
                        except Exception:
                            pass

            @property
            def parent(self):
                try:
                    return self.parent
                except:
                    return self.parent

            @property
            def healthy(self):
                try:
                    raise KeyError
                except KeyError:
                    return 42  # BREAK

        def main():
            subject = Subject()
            print(subject.lock.locked())  # BREAK
            print(subject.lock.locked(), sys.getprofile(), sys.getrecursionlimit())  # BREAK

        sys.setrecursionlimit(1_000_000)
        threading.stack_size(256 * 1024)
        thread = threading.Thread(target=main)
        thread.start()
        thread.join()
        """,
        timeout=1,
        exceptions=["uncaught"],
    )
    rows = client.expand("subject")
    assert rows["endless"].text.startswith("<timeout: Subject.endless took over 1 s")
    assert rows["parent"].text.startswith("<recursion: Subject.parent calls itself")
    assert rows["healthy"].text.endswith("42")
    assert client.resume_to_stop().frames[0].line == 32
    assert client.finish() == 0
    assert client.stdout.endswith("False\nFalse None 1000000\n")


def test_waits_effects_and_caches(guarded):
    """The first two become click-to-evaluate, caches are shown, the program sees no change, and a click evaluates."""
    client = guarded("""
        import functools, logging, os, queue, socket, subprocess, sys, threading, time

        class Subject:
            def __init__(self):
                self._lock, self._jobs, self._prices = threading.Lock(), queue.Queue(), []
                self._near, self._far = socket.socketpair()
                self._far.sendall(b"payload")
                self._lock.acquire()

            sleeps = property(lambda self: time.sleep(600))
            job = property(lambda self: self._jobs.get())
            body = property(lambda self: self._near.recv(9, 0))
            folder = property(lambda self: os.mkdir("made"))
            version = property(lambda self: subprocess.run([sys.executable, "-V"]))
            total = functools.cached_property(lambda self: sum(self._prices))
            doubled = property(lambda self: self.total * 2)
            memoised = property(functools.cache(lambda self: len(self._prices)))
            noisy = property(lambda self: print("printed") or logging.warning("logged") or 42)

            @property
            def balance(self):
                with self._lock:
                    return 10

        def main():
            subject = Subject()
            subject._prices.append(5)  # BREAK
            print(f"{subject.total} {subject.memoised} {subject._near.recv(9)} {os.path.exists('made')}")
            print("clicked", os.path.exists("made"))  # BREAK

        main()
    """)
    rows = client.expand("subject")
    reasons = {"sleeps": "sleeps", "job": "uses a queue", "body": "uses a socket", "folder": "calls os.mkdir"}
    reasons |= {"version": "starts a process", "balance": "waits for a lock"}
    for name, reason in reasons.items():
        assert rows[name].text.startswith(f"<not evaluated: Subject.{name} {reason}")
        assert rows[name].lazy
    for name in ("total", "doubled", "memoised"):
        assert re.fullmatch("(int: )?0", rows[name].text)
    assert re.fullmatch("(int: )?42", rows["noisy"].text)
    client.resume_to_stop()
    client.wait_for_output("5 1 b'payload' False")
    client.click(client.find("subject", "folder"))
    assert client.finish() == 0
    assert "clicked True" in client.stdout


def test_an_exception_breakpoint_does_not_fire_inside_a_look(guarded):
    """Neither for the getter's own exception nor for the one that stops it. It still fires afterwards."""
    client = guarded(
        """
        import time

        class Subject:
            sleeps = property(lambda self: time.sleep(600))
            fails = property(lambda self: 1 / 0)
            parent = property(lambda self: self.parent)

        def main():
            subject = Subject()
            try:
                {}["first"]
            except KeyError:
                pass
            try:
                {}["second"]
            except KeyError:
                pass

        main()
        """,
        exceptions=["raised"],
    )
    rows = client.expand("subject")
    assert rows["sleeps"].lazy
    assert rows["parent"].text.startswith("<recursion:")
    assert client.resume_to_stop().frames[0].line == 15


def test_crash_once_never_twice(guarded):
    """A fatal crash: the second run names the member, runs no other native code of its class, and shows the rest."""
    program = """
        import ctypes, threading

        def crash_a_worker():
            nowhere = ctypes.c_char.from_address(8)  # Native code commits the look, so the thread is not refused.
            worker = threading.Thread(target=lambda: nowhere.value)
            worker.start()
            worker.join()

        class Model:
            handle = 7
            name = property(lambda self: crash_a_worker())
            title = property(lambda self: ctypes.string_at(0))
            doubled = property(lambda self: self.handle * 2)

        def main():
            subject = Model()
            print("done")  # BREAK

        main()
    """
    with pytest.raises(Died):
        guarded(program).expand("subject")
    client = guarded(program)
    rows = client.expand("subject")
    assert rows["name"].text.startswith("<not evaluated: Model.name ended an earlier run")
    assert rows["title"].lazy
    assert "Model.name" in rows["title"].text
    assert rows["handle"].text.endswith("7")
    assert rows["doubled"].text.endswith("14")
    assert client.finish() == 0


def test_a_native_object_inside_its_init(guarded):
    """Its code waits for a click, and what it stores is shown."""
    client = guarded("""
        import array

        class Samples(array.array):
            def __init__(self, code):
                self.rate = 8000
                print("done")  # BREAK

        Samples("h")
    """)
    assert "__init__ is still running" in client.find("self").text
    assert client.find("self", "rate").text.endswith("8000")
    assert client.finish() == 0


@pytest.mark.libraries
def test_lazy_proxies_and_look_alikes_stay_unfilled(guarded):
    """Django, werkzeug, lazy-object-proxy and wrapt give the value of the time when the program first asks."""
    client = guarded("""
        import types
        import lazy_object_proxy.simple, lazy_object_proxy.slots, werkzeug.utils, wrapt
        from django.utils import functional

        state = {"name": "early"}
        make = lambda *owner: types.SimpleNamespace(**state)

        class Owner:
            django = functional.cached_property(make)
            werkzeug = werkzeug.utils.cached_property(make, name="werkzeug")
            both = property(lambda self: (self.django, self.werkzeug))

        def main():
            kinds = [lazy_object_proxy.Proxy, lazy_object_proxy.simple.Proxy, lazy_object_proxy.slots.Proxy]
            proxies = [kind(make) for kind in (*kinds, wrapt.LazyObjectProxy, functional.SimpleLazyObject)]
            owner = Owner()
            state["name"] = "late"  # BREAK
            print(*(each.name for each in (*proxies, *owner.both)))

        main()
    """)
    rows = client.locals()
    walk(client, [rows["proxies"], rows["owner"]], skip=lambda row: " variables" in row.name)
    assert client.finish() == 0
    assert client.stdout.split()[-7:] == ["late"] * 7


@pytest.mark.libraries
def test_healthy_values_read_as_in_the_stock_debugger(guarded, debug):
    """Names, types and text are equal, one level down."""
    program = """
        import collections, datetime, decimal, enum, fractions, ipaddress, logging, pathlib, re, threading, uuid
        import numpy, pandas

        def main():
            array = numpy.arange(12.0).reshape(3, 4)
            table = pandas.DataFrame({"a": range(30), "b": ["x", "y"] * 15})
            column, index = table["a"], pandas.Index([3, 1, 2])
            path, logger, network = pathlib.Path("app.py"), logging.getLogger("a"), ipaddress.ip_network("10.0.0.0/8")
            day, price, third = datetime.datetime(2020, 1, 2), decimal.Decimal("1.5"), fractions.Fraction(1, 3)
            colour, pattern, key = enum.Enum("Colour", "RED").RED, re.compile("a+"), uuid.UUID(int=1)
            counts, event = collections.Counter("aab"), threading.Event()
            print("done")  # BREAK

        main()
    """

    address = r"0x\w+|\d{8,}"

    def pane(client):
        rows = walk(client, client.locals(), depth=1)
        public = {path: row for path, row in rows.items() if not path[-1].startswith("_")}
        return {
            re.sub(address, "", str(path)): (row.type, re.sub(address, "", row.text)) for path, row in public.items()
        }

    ours, stock = pane(guarded(program)), pane(debug(program, protected=False))
    assert {path: row for path, row in ours.items() if row != stock.get(path)} == {}
    assert ours.keys() == stock.keys()


@pytest.mark.heavy
def test_a_native_class_crashes_only_once(guarded):
    """Three members of an unopened Parquet reader would crash."""
    program = """
        import pyarrow.parquet

        def main():
            subject = pyarrow.parquet.ParquetReader()
            print("done")  # BREAK

        main()
    """
    client = guarded(program)
    rows = client.expand("subject")
    assert sum(row.text.startswith("<crash: SIGSEGV") for row in rows) == 1
    assert rows["metadata"].lazy
    assert client.finish() == 0


@pytest.mark.heavy
def test_values_that_work_when_looked_at_wait_for_a_click(guarded):
    """Also inside a list or another object's text. An array of the same class that is not lazy is shown."""
    client = guarded("""
        import dask.array, duckdb, numpy, pyarrow.dataset, pyarrow.parquet, xarray

        class Report:
            def __init__(self, relation):
                self.relation = relation

            def __repr__(self):
                return f"Report({self.relation})"

        def main():
            connection, loads = duckdb.connect(), []
            connection.create_function("load", lambda n: loads.append(n) or n, ["BIGINT"], "BIGINT", side_effects=True)
            relation = connection.sql('select n from (select "load"(range) as n from range(3)) where n < 5')
            held, report = [1, relation], Report(relation)
            chunk = dask.delayed(lambda: loads.append(1) or numpy.zeros(3))()
            lazy, eager = xarray.DataArray(dask.array.from_delayed(chunk, (3,), float)), xarray.DataArray([1, 2])
            pyarrow.parquet.write_table(pyarrow.table({"a": [1]}), "a.parquet")
            fragment = next(pyarrow.dataset.dataset("a.parquet").get_fragments())
            print("loads", len(loads), "rows", len(relation.fetchall()), "then", bool(loads))  # BREAK

        main()
    """)
    opened = ("relation", "lazy", "eager", "fragment")
    rows = walk(client, client.locals(), depth=1, skip=lambda row: row.name not in opened)
    for name in ("relation", "held", "report"):
        assert "runs a query" in rows[name,].text
    assert (rows["lazy", "values"].lazy, rows["fragment", "metadata"].lazy) == (True, True)
    assert "1, 2" in rows["eager", "values"].text or "1 2" in rows["eager", "values"].text
    assert client.finish() == 0
    assert "loads 0 rows 3 then True" in client.stdout


@pytest.mark.heavy
def test_a_cached_property_that_is_written_in_c(guarded):
    """aiohttp's would keep the headers of a response that has none yet."""
    client = guarded("""
        from aiohttp.helpers import reify

        class Reply:
            def __init__(self):
                self._cache, self._headers = {}, None

            @reify
            def headers(self):
                return self._headers

        def main():
            reply = Reply()
            reply._headers = "arrived"  # BREAK
            print(reply.headers, type(Reply.headers).__module__)

        main()
    """)
    assert client.find("reply", "headers").text.endswith("None")
    assert client.finish() == 0
    assert "arrived propcache._helpers_c" in client.stdout


@pytest.mark.heavy
def test_few_rows_of_everyday_objects_are_placeholders(guarded, debug, write):
    """Under 1 in 100 of the rows that the stock debugger shows for the corpus, one level down."""
    write(Path(__file__).with_name("corpus.py").read_text(), "corpus.py")
    program = """
        import types, warnings
        import corpus

        def main():
            warnings.simplefilter("ignore")
            made = {name: make() for name, make in {**corpus.STANDARD, **corpus.LIBRARIES}.items()}
            values = types.SimpleNamespace(**{name: value for name, (value, _) in made.items()})
            print("done")  # BREAK

        main()
    """

    def pane(client):
        values = [row for row in client.children(client.find("values")) if not row.name.startswith(("_", "special"))]
        return walk(client, values, depth=1)

    ours, stock = pane(guarded(program)), pane(debug(program, protected=False))
    hidden = [path for path, row in ours.items() if re.match("<(not evaluated|timeout|recursion|raised):", row.text)]
    print(len(hidden), "of", len(stock), hidden)  # the figure in docs/internals/guard.md
    assert len(stock) > 700
    assert len(hidden) < len(stock) / 100


@pytest.mark.heavy
def test_half_built_torch_objects(guarded):
    """A pybind11 object before its constructor, inside `__init__` or not, is not asked; a built one is."""
    client = guarded("""
        import torch.distributed

        class Group(torch.distributed.ProcessGroup):
            def __init__(self):
                bare = torch._C.ScriptObject.__new__(torch._C.ScriptObject)
                held, built, tensor = [1, bare], torch._C.IntType.get(), torch.ones(2)
                super().__init__(0, 1)  # BREAK

        Group()
    """)
    rows = walk(client, client.locals(), depth=1)
    assert "never constructed" in rows["bare",].text
    assert any(row.lazy for path, row in rows.items() if path[0] == "self")
    assert rows["built",].text.endswith("int")
    assert "tensor([1., 1.])" in rows["tensor",].text
    assert client.finish() == 0


@pytest.mark.heavy
def test_the_text_of_an_interactive_ibis_table_waits_for_a_click(guarded):
    client = guarded("""
        import ibis

        def main():
            ibis.options.interactive = True
            store, statements = ibis.sqlite.connect(), []
            store.con.execute("create table tickets (number integer)")
            table = store.table("tickets", database="main")
            store.con.set_trace_callback(statements.append)
            print("before", len(statements), "after", len(repr(table)) > 0 < len(statements))  # BREAK

        main()
    """)
    assert "runs a query" in client.find("table").text
    assert client.finish() == 0
    assert "before 0 after True" in client.stdout
