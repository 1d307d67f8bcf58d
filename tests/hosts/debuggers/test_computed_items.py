"""An item of a collection that a getter gives opens as its row, and a value that is set under it goes to that item."""

import os
import re
import signal
import time
from pathlib import Path

import pytest

from harness.clients import Refused

POST = """
class Post:
    _versions = [{tags}]
    tags = property(lambda self: next(iter(self._versions)))

post = Post()
pass  # BREAK
print("tags", post.tags)
"""


@pytest.mark.debuggers("debugpy")
def test_setting_an_element_of_a_set_that_a_getter_leads_to(debug, mode, generous_limits):
    client = debug(POST.format(tags={1}))
    (element,) = (row for row in client.children(client.expand("post")["tags"]) if row.name.isdecimal())
    client.set_variable(element, "5")
    assert client.finish() == 0
    assert "tags {5}" in client.stdout


GRAPH = """
import functools, time

class Vertex:
    def __init__(self, name): self._names, self.made = [name], CLOCK()
    def __repr__(self): return f"Vertex({self._names[0]})"

class Graph:
    @functools.cached_property
    def vertices(self):
        time.sleep(0)
        return COLLECT({Vertex(number) for number in range(1000, 1000 + SIZE)})

graph = Graph()
"""


@pytest.mark.parametrize(
    ("collect", "clock", "size"),
    [("set", "time.time_ns", 12), ("frozenset", "int", 2000), ("list", "int", 12), ("tuple", "int", 2000)],
)
def test_an_item_opens_as_its_row_although_each_call_orders_them_anew(
    debug, mode, generous_limits, collect, clock, size
):
    """A set of new objects is ordered by their addresses."""
    client = debug(f"import time\nCOLLECT, CLOCK, SIZE = {collect}, {clock}, {size}{GRAPH}pass  # BREAK")
    rows = [row for row in client.children(client.expand("graph")["vertices"]) if row.type == "Vertex"]
    assert len({row.text for row in rows}) == len(rows) >= 12
    for row in rows[:5]:
        assert client.children(row)["_names"].text[-5:-1] == row.text[-5:-1]


HARD_TO_FIND_AGAIN = """
import functools, random, threading, time

class Vertex:
    def __init__(self, name):
        self._name, self.made = name.__int__, time.time_ns()  # Nothing that can be read tells it from the others.
    def __repr__(self): return f"Vertex({self.name})"
    name = property(lambda self: self._name())
    edges = functools.cached_property(lambda self: list(made(40)))

def made(size):
    return {Vertex(number) for number in range(1000, 1000 + size)}

OLDER = list(made(40))

class Graph:
    vertices = functools.cached_property(lambda self: time.sleep(0) or ITEMS())

graph = Graph()
"""


def vertices_under(client, row):
    return [each for each in client.children(row) if each.type == "Vertex"]


def opened_and_shown(client, rows):
    assert rows
    return [client.children(row)["name"].text[-4:] for row in rows], [row.text[-5:-1] for row in rows]


@pytest.mark.parametrize(
    "items", ["made(40)", "list(made(40))[:9]", "[*made(2500)]", "random.SystemRandom().sample(OLDER, 9)"]
)
def test_an_item_opens_as_its_row_although_another_call_may_not_give_it(debug, mode, generous_limits, items):
    client = debug(f"ITEMS = lambda: {items}{HARD_TO_FIND_AGAIN}pass  # BREAK")
    rows = vertices_under(client, client.expand("graph")["vertices"])[:4]
    opened, shown = opened_and_shown(client, rows)
    assert opened == shown
    opened, shown = opened_and_shown(client, vertices_under(client, client.children(rows[0])["edges"])[:3])
    assert opened == shown
    assert client.finish() == 0


@pytest.mark.linux
@pytest.mark.debuggers("debugpy")
def test_two_listings_of_one_getter_each_keep_their_items_while_other_threads_wait(debug, generous_limits):
    threads = """
import socket
def spin():
    while True:
        time.sleep(0.01)
mine, theirs = socket.socketpair()
for work in (spin, lambda: theirs.recv(1)):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.2)
"""
    client = debug(f"ITEMS = lambda: list(made(40)){HARD_TO_FIND_AGAIN}{threads}pass  # BREAK")
    in_pane = vertices_under(client, client.expand("graph")["vertices"])
    in_hover = vertices_under(client, client.evaluate("graph.vertices", "hover"))
    opened, shown = opened_and_shown(client, in_pane[:3] + in_hover[:3])
    assert opened == shown


@pytest.mark.linux
def test_a_click_under_such_an_item_is_about_that_item(debug):
    slow = "Vertex.slow = property(lambda self: time.sleep(1.3) or self.name)"
    program = f"ITEMS = lambda: list(made(40)){HARD_TO_FIND_AGAIN}{slow}\npass  # BREAK"
    client = debug(program, env={"SAFEINSPECT_TIMEOUT": "1", "SAFEINSPECT_REQUEST_TIMEOUT": "20"})
    row = vertices_under(client, client.expand("graph")["vertices"])[3]
    assert client.click(client.children(row)["slow"]).text[-4:] == row.text[-5:-1]


POOL = """
        import threading, time, types

        class Pool:
            _workers = [types.SimpleNamespace(state="idle")]
            workers = property(lambda self: time.sleep(0) or list(self._workers))
"""


@pytest.mark.linux
@pytest.mark.debuggers("pycharm")
def test_an_item_shows_what_a_thread_has_done_since_it_was_listed(debug, tmp_path, generous_limits):
    """The thread sleeps in one call until then, so the listing's copy is kept."""
    os.mkfifo(tmp_path / "go")
    client = debug(f"""{POOL}
        def work():
            pool._workers[0].state = open({str(tmp_path / "go")!r}).read()
            print("worked", flush=True)

        pool = Pool()
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.2)
        pass  # BREAK
    """)
    worker = client.children(client.expand("pool")["workers"])["0"]
    assert "idle" in client.children(worker)["state"].text
    (tmp_path / "go").write_text("busy")
    client.wait_for_output("worked")
    assert "busy" in client.children(worker)["state"].text


@pytest.mark.debuggers("pycharm")
@pytest.mark.parametrize("path", [["files"], ["folder", "files"]])
def test_new_items_are_made_again_where_the_debugger_would_do_so(debug, mode, tmp_path, generous_limits, path):
    """The first file now has the size that the second had, which does not make it the second."""
    for name, size in (("a", 1), ("b", 2)):
        (tmp_path / name).write_bytes(bytes(size))
    client = debug(f"""
        import os, time
        from types import SimpleNamespace

        class Store:
            _paths = [os.path.join({str(tmp_path)!r}, name) for name in "ab"]
            folder = property(lambda self: SimpleNamespace(files=self.files))

            @property
            def files(self):
                return [SimpleNamespace(size=os.path.getsize(each), at=time.time_ns()) for each in self._paths]

        store = Store()
        pass  # BREAK
    """)
    second = client.children(client.find("store", *path))["1"]
    for name, size in (("a", 2), ("b", 3)):
        (tmp_path / name).write_bytes(bytes(size))
    assert client.children(second)["size"].text == "3"


@pytest.mark.linux
@pytest.mark.debuggers("pycharm")
def test_an_item_shows_what_a_paused_thread_has_done_before_it_ended(debug, tmp_path, generous_limits):
    os.mkfifo(tmp_path / "go")
    client = debug(f"""{POOL}
        def work():
            pool._workers[0].state = "done"  # BREAK

        pool, thread = Pool(), threading.Thread(target=work)
        thread.start()
        open({str(tmp_path / "go")!r}).read()
        pass  # BREAK
    """)
    in_thread = client.stop
    (tmp_path / "go").write_text("")
    in_main = client.wait_for_stop()
    worker = client.children(client.expand("pool")["workers"])["0"]
    client._stop = in_thread
    client.resume()
    client._stop = in_main
    while Path("/proc", client.evaluate("thread._native_id").text).exists():
        time.sleep(0.01)
    assert "done" in client.children(worker)["state"].text


@pytest.mark.linux
@pytest.mark.debuggers("debugpy")
def test_an_item_that_hangs_is_waited_for_once_however_often_it_is_listed(debug):
    client = debug("""
import time

class Stuck:
    __repr__ = lambda self: time.sleep(600)

class Pool:
    workers = property(lambda self: time.sleep(0) or [Stuck()])

pool = Pool()
pass  # BREAK
""")
    workers = client.expand("pool")["workers"]
    first, second = (client.children(workers)["0"].text for _ in range(2))
    assert "<timeout" in first
    assert second == first  # After a short try it would say that the timeout was an earlier one.


@pytest.mark.linux
@pytest.mark.debuggers("debugpy")
def test_the_copies_of_listings_are_few_and_end_with_the_pause(debug, generous_limits):
    ending = """
import os
graphs = [Graph() for _ in range(30)]
children = lambda: open(f"/proc/self/task/{os.getpid()}/children").read().split()
before = len(os.listdir("/proc/self/fd"))
print(os.getpid(), flush=True)
pass  # BREAK
print("left", children(), len(os.listdir("/proc/self/fd")) - before)
"""
    client = debug(f"ITEMS = lambda: list(made(2)){HARD_TO_FIND_AGAIN}{ending}")
    for index in range(30):
        assert len(vertices_under(client, client.evaluate(f"graphs[{index}].vertices"))) == 2
    pid = client.stdout.split()[0]
    # A few more have been killed, and are not reaped yet.
    assert 16 <= len(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()) <= 20
    assert client.finish() == 0
    assert "left [] 0" in client.stdout


@pytest.mark.parametrize(
    "items",
    [
        "[Vertex(first) for first, _ in {(each, each) for each in range(1001, 1004)}]",
        "[Vertex(1000 + each + datetime.date.today().year * 0) for each in range(3) if uuid.uuid4()]",
        "random.Random(42).sample(OLDER, 3)",
        "uuid.uuid4() and all(made(2)) and list(OLDER)",
        "[Vertex(int(line)) for line in io.TextIOWrapper(io.BytesIO(b'1001 1002')).read().split()]",
    ],
)
def test_a_getter_that_repeats_itself_is_still_undone_when_its_items_are_opened(debug, generous_limits, items):
    ending = 'pass  # BREAK\nprint("stored", list(vars(graph)))'
    program = f"import datetime, io, uuid\nITEMS = lambda: {items}{HARD_TO_FIND_AGAIN}{ending}"
    client = debug(program, env={"SAFEINSPECT_MODE": "guard"})
    opened, shown = opened_and_shown(client, vertices_under(client, client.expand("graph")["vertices"])[:2])
    assert opened == shown
    assert client.finish() == 0
    assert "stored []" in client.stdout


@pytest.mark.debuggers("debugpy")
def test_a_value_is_set_in_the_listing_whose_item_is_open(debug, mode, generous_limits):
    ending = 'pass  # BREAK\nprint("set", *(vertex for vertex in graph.vertices if vertex.made == 1))'
    client = debug(f"COLLECT, CLOCK, SIZE = list, int, 40{GRAPH}{ending}")
    row = vertices_under(client, client.expand("graph")["vertices"])[7]
    client.children(client.evaluate("graph.vertices", "hover"))
    client.set_variable(client.children(row)["made"], "1")
    assert client.finish() == 0
    assert f"set {row.text[-12:]}\n" in client.stdout


def test_a_value_that_is_set_follows_the_name_of_its_item_and_not_its_state(debug, mode, tmp_path, generous_limits):
    (tmp_path / "down").write_text("b")
    client = debug(f"""
        import functools, time, types

        class Monitor:
            @functools.cached_property
            def checks(self):
                with open({str(tmp_path / "down")!r}) as file:
                    down = file.read()
                state = lambda is_up: dict(is_up=is_up, code=200 if is_up else 500, message="ok" * is_up)
                return [types.SimpleNamespace(host=host, at=time.time_ns(), **state(host != down)) for host in "ab"]

        def main(monitor):
            pass  # BREAK
            print("set", *(check.host for check in monitor.checks if check.at == 1))

        main(Monitor())
    """)
    at = client.children(client.children(client.expand("monitor")["checks"])["0"])["at"]
    (tmp_path / "down").write_text("a")
    client.set_variable(at, "1")
    assert client.finish() == 0
    assert "set a\n" in client.stdout


@pytest.mark.parametrize("clock", ["int", "time.time_ns"])
def test_a_value_that_is_set_under_such_an_item_goes_to_that_item(debug, mode, generous_limits, clock):
    ending = """
def main(graph):
    pass  # BREAK
    print("set", *(vertex for vertex in graph.vertices if vertex.made == 1))

main(graph)
"""
    client = debug(f"import time\nCOLLECT, CLOCK, SIZE = list, {clock}, 40{GRAPH}{ending}")
    row = [row for row in client.children(client.expand("graph")["vertices"]) if row.type == "Vertex"][7]
    client.set_variable(client.children(row)["made"], "1")
    assert client.finish() == 0
    assert f"set {row.text[-12:]}\n" in client.stdout


@pytest.mark.linux
def test_setting_a_value_under_an_item_calls_its_getter_once_and_leaves_the_list_current(debug, generous_limits):
    client = debug("""
        import types

        class Pool:
            _workers = [types.SimpleNamespace(name=name) for name in "abc"]

            @property
            def in_turn(self):
                self._workers.insert(0, self._workers.pop())
                return list(self._workers)

        def main(pool):
            pass  # BREAK
            print("left", *(worker.name for worker in pool._workers))

        main(Pool())
    """)
    first = client.children(client.expand("pool")["in_turn"])["0"]
    client.set_variable(client.children(first)["name"], "'set'")
    assert "b" in client.children(client.children(client.expand("pool")["in_turn"])["0"])["name"].text
    assert client.finish() == 0
    assert "left set a b" in client.stdout


@pytest.mark.debuggers("debugpy")
def test_setting_an_element_that_has_left_its_set_replaces_no_other(debug, mode, generous_limits):
    client = debug(POST.format(tags={1, 2, 3}))
    element = next(row for row in client.children(client.expand("post")["tags"]) if row.name.isdecimal())
    client.evaluate("post.tags.discard(1)", "repl")
    with pytest.raises(Refused):
        client.set_variable(element, "9")
    assert client.finish() == 0
    assert "tags {2, 3}" in client.stdout


def test_setting_a_value_runs_a_committed_getter_above_it_once(debug, generous_limits):
    program = """
        import types

        class Plan:
            _tasks = [types.SimpleNamespace(state=state) for state in "ab"]
            tasks = property(lambda self: print("called") or list(self._tasks))

        def main(plan):
            pass  # BREAK
            print("left", plan._tasks[1].state)

        main(Plan())
    """
    calls = []
    for is_set in (False, True):
        client = debug(program, env={"SAFEINSPECT_MODE": "guard"})
        state = client.children(client.children(client.expand("plan")["tasks"])["1"])["state"]
        if is_set:
            client.set_variable(state, "'c'")
        assert client.finish() == 0
        calls.append(client.stdout.count("called"))
    assert "left c" in client.stdout
    assert calls[1] == calls[0] + 1


@pytest.mark.debuggers("debugpy")
@pytest.mark.parametrize("collect", ["list", "set"])
def test_an_object_of_the_programs_keeps_its_row_when_it_changes(debug, mode, generous_limits, collect):
    """By then each stores what the other did."""
    client = debug(f"""
        import time

        class Worker:
            def __init__(self, done): self.done = done
            def __repr__(self): return f"did {{self.done}}"

        class Pool:
            _workers = [Worker(1), Worker(2)]
            workers = property(lambda self: time.sleep(0) or {collect}(self._workers))

        pool = Pool()
        pass  # BREAK
    """)
    (second,) = (row for row in client.children(client.expand("pool")["workers"]) if "did 2" in row.text)
    client.evaluate("for worker in pool._workers: worker.done = 3 - worker.done", "repl")
    assert client.children(second)["done"].text.endswith("1")


@pytest.mark.debuggers("debugpy")
@pytest.mark.parametrize("size", [3, 500])
def test_an_item_that_has_been_set_is_not_taken_for_its_twin(debug, mode, generous_limits, size):
    client = debug(f"""
        import functools, time, types

        class Plan:
            @functools.cached_property
            def tasks(self):
                return time.sleep(0) or [types.SimpleNamespace(state="pending") for _ in range({size})]

        plan = Plan()
        pass  # BREAK
    """)
    first = next(row for row in client.children(client.expand("plan")["tasks"]) if row.type == "SimpleNamespace")
    client.set_variable(client.children(first)["state"], "'done'")
    assert "done" in client.children(first)["state"].text


@pytest.mark.linux
def test_a_click_under_an_item_lasts_although_the_item_reads_the_clock(debug):
    program = """
        import time

        class Event:
            def __init__(self): self.made = time.time_ns()
            slow = property(lambda self: time.sleep(1.3) or 7)

        class Log:
            events = property(lambda self: [Event() for _ in "ab"])

        log = Log()
        pass  # BREAK
    """
    client = debug(program, env={"SAFEINSPECT_TIMEOUT": "1"})

    def slow_row():
        return client.children(client.children(client.expand("log")["events"])["0"])["slow"]

    client.click(slow_row())
    assert slow_row().text.endswith("7")


@pytest.mark.debuggers("debugpy")
def test_setting_an_element_of_a_set_that_a_getter_makes(debug, mode, generous_limits):
    ending = 'pass  # BREAK\nprint("left", *sorted(map(str, graph.vertices)))'
    client = debug(f"COLLECT, CLOCK, SIZE = lambda made: made | {{'size%d' % len(made)}}, int, 3{GRAPH}{ending}")
    for old, new in (("Vertex(1001)", "1"), ("size3", "2")):
        (element,) = (row for row in client.children(client.expand("graph")["vertices"]) if old in row.text)
        client.set_variable(element, new)
    assert client.finish() == 0
    assert "left 1 2 Vertex(1000) Vertex(1002)" in client.stdout


CARDS = """
import array, functools, random, signal, threading, time, uuid

class Card:
    def __init__(self, rank):
        self._rank, self.mark = KEEP(rank), 0
    def __repr__(self): return f"Card({self.rank})"
    rank = property(lambda self: int(READ(self._rank)))

def made(size):
    return {Card(rank) for rank in range(1000, 1000 + size)}

def tick():
    while True:
        time.sleep(0.002)

OLDER, draw = list(made(900)), random.SystemRandom().sample

class Deck:
    cards = functools.cached_property(lambda self: time.sleep(0) or ITEMS())

def main(deck):
    pass  # BREAK
    print("marked", [card for card in deck.cards if card.mark])
"""
KEPT = {
    "stored": "int, int",
    "enclosed": "lambda rank: lambda: rank, lambda read: read()",
    "stamped": "lambda rank: (rank, time.time(), uuid.uuid4()), lambda kept: kept[0]",
    "native": "lambda rank: memoryview(array.array('i', [rank])), lambda kept: kept[0]",
}
BESIDE = {
    "nothing": "",
    "handler": "signal.signal(signal.SIGTERM, lambda *_: None)",
    "thread": "threading.Thread(target=tick, daemon=True).start()",
}


def deck_of(items, kept="stored", beside="nothing"):
    return f"ITEMS = lambda: {items}\nKEEP, READ = {KEPT[kept]}\n{CARDS}{BESIDE[beside]}\nmain(Deck())"


def cards_of(client):
    return [row for row in client.children(client.expand("deck")["cards"]) if row.type == "Card"]


def ranks(client, rows):
    assert rows
    return [client.children(row)["rank"].text[-4:] for row in rows], [row.text[-5:-1] for row in rows]


def check_items_open_as_their_rows(client):
    opened, shown = ranks(client, cards_of(client)[:4])
    assert opened == shown
    assert client.finish() == 0


@pytest.mark.linux
@pytest.mark.debuggers("debugpy")
@pytest.mark.parametrize(
    ("items", "kept"),
    [
        ("draw(OLDER, 5)", "stored"),
        ("[*map(Card, draw(range(1000, 9999), 5))]", "native"),
        ("[*made(40)][:9]", "stamped"),
    ],
)
def test_an_item_opens_as_its_row_in_a_program_with_a_signal_handler(debug, generous_limits, items, kept):
    check_items_open_as_their_rows(debug(deck_of(items, kept, "handler")))


@pytest.mark.linux
@pytest.mark.debuggers("pycharm")
@pytest.mark.parametrize(
    ("items", "kept"),
    [("draw(OLDER, 5)", "native"), ("[*map(Card, draw(range(1000, 9999), 5))]", "stored"), ("[*made(40)]", "native")],
)
def test_an_item_opens_as_its_row_while_a_thread_runs(debug, generous_limits, items, kept):
    check_items_open_as_their_rows(debug(deck_of(items, kept, "thread")))


@pytest.mark.linux
@pytest.mark.debuggers("debugpy")
@pytest.mark.parametrize("items", ["list(OLDER[:3])", "[types.SimpleNamespace(card=card) for card in OLDER[:3]]"])
def test_an_item_shows_what_a_signal_handler_has_done_since_it_was_listed(debug, generous_limits, items):
    client = debug(f"""
        import os, signal, time, types

        def handle(*_):
            OLDER[0].mark = "handled"
            print("done", flush=True)

        class Deck:
            cards = property(lambda self: time.sleep(0) or {items})

        OLDER, deck = [types.SimpleNamespace(mark=0) for _ in range(3)], Deck()
        signal.signal(signal.SIGUSR1, handle)
        print(os.getpid(), flush=True)
        pass  # BREAK
    """)
    first = client.children(client.expand("deck")["cards"])["0"]
    os.kill(int(client.wait_for_output(r"\d+")[0]), signal.SIGUSR1)
    client.wait_for_output("done")
    assert any("handled" in row.text for row in client.children(first))


@pytest.mark.linux
@pytest.mark.debuggers("pycharm")
@pytest.mark.parametrize("beside", ["nothing", "handler"])
def test_the_pages_of_a_stored_collection_are_of_one_call(debug, generous_limits, beside):
    client = debug(deck_of("draw([*made(300)], 300)", beside=beside))
    cards = client.expand("deck")["cards"]
    pages = [[row for row in client.children(cards, offset) if row.type == "Card"] for offset in (0, 100, 200)]
    assert len({row.text for page in pages for row in page}) == 300
    opened, shown = ranks(client, [page[7] for page in pages])
    assert opened == shown


@pytest.mark.parametrize(
    ("items", "kept"),
    [
        ("[*made(40)]", "enclosed"),
        ("draw(OLDER[:20], 20)", "native"),
        ("[*map(Card, range(1000, 1005))]", "native"),
        ("[Card(1000 + each % 2) for each in range(5)]", "stamped"),
    ],
)
def test_a_value_is_set_under_an_item_that_stores_no_plain_name(debug, generous_limits, items, kept):
    client = debug(deck_of(items, kept))
    row = cards_of(client)[2]
    client.set_variable(client.children(row)["mark"], "1")
    assert client.finish() == 0
    assert f"marked [{row.text[-10:]}]" in client.stdout


# Each gives other items once the file `first` has changed.
REPLACED = pytest.mark.parametrize(
    ("items", "kept"),
    [
        ("OLDER[first() :][:3]", "stored"),
        ("[Card(1000 + each) for each in range(first() // 50, 4)]", "stored"),
        ("[*{Card(1000 + first() + each) for each in range(40)}]", "stored"),
        ("[*{Card(1000 + first() + each) for each in range(40)}]", "native"),
    ],
    ids=["the program's own", "moved up", "shuffled", "look-alikes"],
)


@pytest.fixture
def replaceable(debug, tmp_path, generous_limits):
    """Gives the client, the rows of the cards, and a function that has the getter give other cards."""

    def replaceable(items, kept="stored"):
        first = tmp_path / "first"
        first.write_text("0")
        additions = f"""
first = lambda: int(pathlib.Path({str(first)!r}).read_text())
Card.played = property(lambda self: open({str(tmp_path / "played")!r}, "w").close())
main(Deck())
"""
        client = debug("import pathlib\n" + deck_of(items, kept).replace("main(Deck())", additions))
        return client, cards_of(client), lambda: first.write_text("50")

    return replaceable


@pytest.mark.linux
@pytest.mark.debuggers("debugpy")
@pytest.mark.parametrize("items", ["OLDER[first() :][:3]", "[Card(1000 + first() + each) for each in range(3)]"])
def test_an_item_whose_copy_has_gone_says_that_it_is_missing(replaceable, items):
    client, rows, replace = replaceable(items)
    replace()
    for _ in range(16):
        cards_of(client)
    (row,) = client.children(rows[0])
    assert "was not found again" in row.text


@pytest.mark.linux
@REPLACED
def test_no_other_item_is_set_in_the_place_of_one_that_is_missing(replaceable, items, kept):
    client, rows, replace = replaceable(items, kept)
    mark = client.children(rows[0])["mark"]
    replace()
    for _ in range(2):
        with pytest.raises(Refused):
            client.set_variable(mark, "1")
    client.wait_for_output("was not set: the item was not found again")
    row = cards_of(client)[2]
    client.set_variable(client.children(row)["mark"], "1")
    assert client.finish() == 0
    assert f"marked [{row.text[-10:]}]" in client.stdout


@pytest.mark.linux
@REPLACED
def test_a_click_does_not_run_on_another_item(replaceable, tmp_path, items, kept):
    client, rows, replace = replaceable(items, kept)
    played = client.children(rows[0])["played"]
    replace()
    assert "was not found again" in client.click(played).text
    assert not (tmp_path / "played").exists()


SEATS = """
import datetime, functools, secrets, time

class Seat:
    def __init__(self, ticket): self.ticket, self.mark = ticket, 0

class Row:
    seats = functools.cached_property(lambda self: time.sleep(0) or {seats})

def main(row):
    pass  # BREAK
    seats = list(row.seats.values() if type(row.seats) is dict else row.seats)
    marked = [seat for seat in seats if seat.mark]
    print("marked", [*map(seats.index, marked)], [seat.ticket for seat in marked])

main(Row())
"""


def seats_of(client):
    return [row for row in client.children(client.expand("row")["seats"]) if row.type == "Seat"]


@pytest.mark.parametrize(
    "seats",
    [
        "[Seat(secrets.token_urlsafe(8)) for _ in 'abc']",
        "{name: Seat(secrets.randbelow(10**5)) for name in 'abc'}",
        "[Seat(datetime.datetime.now()) for _ in 'abc']",
        "[Seat(secrets.token_urlsafe([[] for _ in range(999)] and 8)) for _ in 'abc']",  # The collector runs.
    ],
)
def test_an_item_that_differs_at_each_call_is_set_in_its_place(debug, generous_limits, seats):
    client = debug(SEATS.format(seats=seats))
    client.set_variable(client.children(seats_of(client)[1])["mark"], "1")
    assert client.finish() == 0
    assert "marked [1]" in client.stdout


def test_an_item_is_known_by_its_date(debug, generous_limits):
    client = debug(SEATS.format(seats="[*{Seat(datetime.date(2001, 1, day)) for day in range(1, 31)}]"))
    rows = client.children(seats_of(client)[7])
    client.set_variable(rows["mark"], "1")
    assert client.finish() == 0
    assert re.search(r"(\d+)\)\]", client.stdout)[1] == str(int(re.findall(r"\d+", rows["ticket"].text)[-1]))


@pytest.mark.linux
@pytest.mark.debuggers("debugpy")
def test_an_item_with_a_new_token_opens_in_its_place_once_its_copy_has_gone(debug, generous_limits):
    client = debug(SEATS.format(seats="[Seat(secrets.token_urlsafe(8)) for _ in 'abc']"))
    seat = seats_of(client)[1]
    for _ in range(16):
        client.children(client.evaluate("row.seats[:]"))
    assert client.children(seat)["mark"].text == "0"


@pytest.mark.linux
@pytest.mark.debuggers("debugpy")
def test_an_item_opens_as_its_row_after_another_thread_has_stopped(debug, tmp_path, generous_limits):
    os.mkfifo(tmp_path / "go")
    thread = f"""
def wake(pipe):
    pipe.read(1)
    time.sleep(0)
threading.Thread(target=wake, args=[open({str(tmp_path / "go")!r}, "rb+", 0)], daemon=True).start()
time.sleep(0.2)
main(Deck())
"""
    client = debug(deck_of("draw(OLDER, 5)").replace("main(Deck())", thread))
    rows = cards_of(client)
    (tmp_path / "go").write_text("x")
    time.sleep(0.5)  # The debugger tells of no second stop. Without this wait the test would only be easier.
    opened, shown = ranks(client, rows)
    assert opened == shown


@pytest.mark.linux
@pytest.mark.debuggers("pycharm")
@pytest.mark.parametrize(
    ("kind", "items", "counting"),
    [
        ("functools.cached_property", "list(COUNTS.values())", "COUNTS[name]['done'] = number"),
        ("property", "dict(COUNTS)", "COUNTS[name] = dict(done=number)"),
        ("property", "[Pool, *(dict(each, held=[]) for each in COUNTS.values())]", "COUNTS[name]['done'] = number"),
    ],
    ids=["changed", "replaced", "copied, beside one that lasts"],
)
def test_a_dictionary_of_numbers_shows_what_a_thread_has_counted(debug, generous_limits, kind, items, counting):
    """The collector does not know such a dictionary, and so cannot tell that it is the program's own."""
    client = debug(f"""
        import functools, itertools, threading, time

        class Pool:
            counts = {kind}(lambda self: time.sleep(0) or {items})

        def work():
            for number, name in enumerate(itertools.cycle("ab")):
                time.sleep(0.002)
                {counting}

        COUNTS, pool = dict(a=dict(done=0), b=dict(done=-1)), Pool()
        threading.Thread(target=work, daemon=True).start()
        pass  # BREAK
    """)
    first = next(row for row in client.children(client.expand("pool")["counts"]) if row.type == "dict")
    start = int(client.evaluate("COUNTS['a']['done']").text)
    while (done := int(client.evaluate("COUNTS['a']['done']").text)) == start:
        pass
    assert int(next(row for row in client.children(first) if "done" in row.name).text) >= done


@pytest.mark.debuggers("pycharm")
def test_the_programs_own_items_go_by_position_where_the_debugger_would(debug, tmp_path, generous_limits):
    client = debug(f"""
        import os, types

        class Queue:
            _jobs = [types.SimpleNamespace(name=name) for name in "abc"]
            jobs = property(lambda self: self._jobs[os.path.exists({str(tmp_path / "taken")!r}) :])

        queue = Queue()
        pass  # BREAK
    """)
    first = client.children(client.expand("queue")["jobs"])["0"]
    (tmp_path / "taken").touch()
    assert client.children(first)["name"].text == "b"


def test_a_second_value_is_set_under_the_item_that_has_moved_up(debug, mode, generous_limits):
    client = debug("""
        import types

        class Queue:
            _tasks = [types.SimpleNamespace(name=name, done=0) for name in "abc"]
            pending = property(lambda self: [task for task in self._tasks if not task.done])

        def main(queue):
            pass  # BREAK
            print("done", *(task.done for task in queue._tasks))

        main(Queue())
    """)
    for value in "12":
        first = client.children(client.expand("queue")["pending"])["0"]
        client.set_variable(client.children(first)["done"], value)
    assert client.finish() == 0
    assert "done 1 2 0" in client.stdout


@pytest.mark.linux
@pytest.mark.debuggers("pycharm")
@pytest.mark.parametrize("kind", ["types.SimpleNamespace", "dict"])
def test_an_item_opens_as_its_row_when_the_getter_has_filled_a_list_of_the_programs(debug, generous_limits, kind):
    client = debug(f"""
        import secrets, types

        class Pool:
            _accounts = []

            @property
            def accounts(self):
                if not self._accounts:
                    self._accounts.extend({kind}(token=secrets.token_hex()) for _ in "abc")
                return self._accounts

        pool = Pool()
        pass  # BREAK
    """)
    account = client.children(client.expand("pool")["accounts"])["1"]
    assert next(row for row in client.children(account) if "token" in row.name).text in account.text


@pytest.mark.linux
@pytest.mark.debuggers("debugpy")
def test_a_twin_is_not_taken_for_the_one_that_another_call_has_put_at_its_address(debug, tmp_path, generous_limits):
    """The collector cannot tell the age of these. Taking them from a pool stands for the luck of the allocator."""
    client = debug(f"""
        import functools, os

        class Limiter:
            _pool = [dict(limit=10) for _ in range(3)]

            @functools.cached_property
            def quotas(self):
                pool = getattr(self, "_POOL".lower())  # The code does not name it, so it is not read beforehand.
                return pool[:: -1 if os.path.exists({str(tmp_path / "later")!r}) else 1]

        def main(limiter):
            pass  # BREAK
            print("limits", *(quota["limit"] for quota in limiter.quotas))

        main(Limiter())
    """)
    limit = client.children(client.children(client.expand("limiter")["quotas"])["0"])["'limit'"]
    (tmp_path / "later").touch()
    client.set_variable(limit, "99")
    assert client.finish() == 0
    assert "limits 99 10 10" in client.stdout


@pytest.mark.parametrize("beside", ["", "threading.Thread(target=threading.Event().wait, daemon=True).start()"])
def test_a_deadline_is_set_under_its_key_although_a_neighbour_has_its_time(
    debug, mode, tmp_path, generous_limits, beside
):
    client = debug(f"""
        import functools, os, threading, types

        class Job:
            @functools.cached_property
            def deadlines(self):
                now = 1_700_000_000 + os.path.exists({str(tmp_path / "later")!r})
                return dict(zip("abc", (types.SimpleNamespace(at=now + each, mark=0) for each in range(3))))

        def main(job):
            pass  # BREAK
            print("marked", [key for key, deadline in job.deadlines.items() if deadline.mark])

        {beside}
        main(Job())
    """)
    second = next(row for row in client.children(client.expand("job")["deadlines"]) if row.name.startswith("'b'"))
    (tmp_path / "later").touch()
    client.set_variable(client.children(second)["mark"], "1")
    assert client.finish() == 0
    assert "marked ['b']" in client.stdout
