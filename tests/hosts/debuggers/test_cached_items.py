"""A getter caches a collection, and what it was made from changes while one of its items is on show.

Under a stock debugger the cache is filled at once, so the item stays as it was listed. Each stop of one session tries
another kind of item with another change.
"""

import contextlib
import itertools
import os
import re
import signal
import time

import pytest

from harness.clients import Refused

pytestmark = pytest.mark.linux

PROGRAM = """
import functools, os, signal, time

class Task:
    def __init__(self, name, **others): vars(self).update(others, name=name, mark=0)
    def __repr__(self): return f"Task({{self.name!r}})"

def in_a_cycle(task):
    task.group = [task]
    return task

class Plan:
    _cache = None
    def __init__(self, make): self._make, self._filled = make, []
    def _fill(self): self._filled.extend(() if self._filled else self._make())
    {getter}

def stop_with(plan):
    pass  # BREAK

signal.signal(signal.SIGUSR1, lambda *_: exec(change) or print(f"changed {{number}} ", flush=True))
print(os.getpid(), flush=True)
for number, (items, change) in enumerate({cases}):
    tasks = [Task(name) for name in "abc"]
    stop_with(plan := Plan(eval("lambda: " + items)))
    now = [*tasks, *(plan.items.values() if type(plan.items) is dict else plan.items)]
    now = [each if type(each) is dict else vars(each) for each in now]
    marked = "".join({{each["name"] for each in now if each["mark"]}})
    print(f"marked {{number}} {{marked}} end", flush=True)  # in one write, since the debugger may be printing an error
"""
GETTERS = {
    "cached": "items = functools.cached_property(lambda self: time.sleep(0) or self._make())",
    "copied from a cache": """@property
    def items(self):
        self._cache = self._cache or self._make()
        return self._cache.copy()""",
}
ITEMS = (
    "list(tasks)",
    "{task.name: task for task in tasks}",
    "[Task(task.name) for task in tasks]",
    "[in_a_cycle(Task(task.name, token=os.urandom(8))) for task in tasks]",
    "{task.name: Task(task.name, token=os.urandom(8)) for task in tasks}",
    "[dict(name=task.name, mark=0) for task in tasks]",
)
MOVING = ("del tasks[0]", "tasks.append(tasks.pop(0))")
REMOVING = ("del tasks[1]", "tasks[1] = Task('z')", "tasks[:] = map(Task, 'xyz')")


def rows_under(client, row):
    return {re.search(r"\w+", each.name)[0]: each for each in client.children(row)}


@pytest.mark.parametrize("getter", GETTERS.values(), ids=GETTERS)
def test_an_item_opens_as_its_row_and_no_other_is_set(debug, mode, generous_limits, getter):
    with_tokens = ITEMS[3], "[dict(name=task.name, mark=0, token=os.urandom(8)) for task in tasks]"
    rotated = itertools.product(with_tokens, MOVING[1:])
    check_each(debug, getter, [*itertools.product(ITEMS, (MOVING[0], *REMOVING)), *rotated])


@pytest.mark.debuggers("pycharm")
@pytest.mark.parametrize("result", ["self._filled", "self._filled[:]"])
def test_an_item_opens_as_its_row_when_the_getter_fills_a_list_that_was_there(debug, mode, generous_limits, result):
    cases = list(itertools.product((ITEMS[0], ITEMS[-1]), (MOVING[1], *REMOVING[:2])))
    check_each(debug, f"items = property(lambda self: self._fill() or {result})", cases)


def check_each(debug, getter, cases):
    client = debug(PROGRAM.format(getter=getter, cases=cases))
    pid = int(client.wait_for_output(r"\d+")[0])
    for number, case in enumerate(cases):
        if number:
            client.wait_for_stop()
        item = next(row for row in client.children(client.expand("plan")["items"]) if "'b'" in row.text)
        os.kill(pid, signal.SIGUSR1)
        client.wait_for_output(f"changed {number} ")
        rows = rows_under(client, item)
        assert rows["name"].text.strip("'").endswith("b"), case
        with contextlib.suppress(Refused):
            client.set_variable(rows["mark"], "1")
        client.resume()
        marked = client.wait_for_output(rf"marked {number} (\w*) end")[1]
        assert marked == "b" or (marked == "" and case[1] in REMOVING), case


FROM_A_FILE = """
import functools, pathlib, time, types, uuid

Item = types.SimpleNamespace
as_uuid = lambda number: str(uuid.uuid5(uuid.NAMESPACE_DNS, str(number)))

class Plan:
    @functools.cached_property
    def items(self):
        return make([as_id(int(word)) for word in source.read_text().split()])

def stop_with(plan):
    pass  # BREAK

source = pathlib.Path({source!r})
for number, (kind, items, _) in enumerate({cases}):
    as_id, make = eval(kind), eval("lambda ids: " + items)
    own = {{as_id(each): Item(id=as_id(each), mark=0) for each in range(10)}}
    source.write_text("1 2 3")
    stop_with(plan := Plan())
    now = [*own.values(), *(plan.items.values() if type(plan.items) is dict else plan.items)]
    marked = {{each for each in range(10) for item in now if item.mark and item.id == as_id(each)}}
    print(f"marked {{number}} {{list(marked)}} end", flush=True)
"""


def test_an_item_that_only_an_id_names_is_not_mistaken_once_its_file_has_changed(
    debug, mode, generous_limits, tmp_path
):
    ids = "int", "as_uuid"
    shapes = (
        "[Item(id=id, mark=0) for id in ids]",
        "[Item(id=id, mark=0, at=time.time()) for id in ids]",
        "{id: Item(id=id, mark=0) for id in ids}",
        "[own[id] for id in ids]",
    )
    cases = [
        *itertools.product(ids, shapes, ["7 8 9"]),
        *itertools.product(ids[1:], shapes, ["2 3"]),
        ("as_uuid", "[Item(line=line, id=id, mark=0) for line, id in enumerate(ids, 1)]", "1 9 3"),
    ]
    client = debug(FROM_A_FILE.format(source=str(source := tmp_path / "ids"), cases=cases))
    for number, case in enumerate(cases):
        if number:
            client.wait_for_stop()
        item = [row for row in client.children(client.expand("plan")["items"]) if row.type == "SimpleNamespace"][1]
        source.write_text(case[2])
        rows = rows_under(client, item)
        assert f"id={rows['id'].text.split()[-1]}".replace("'", "") in item.text.replace("'", ""), case
        with contextlib.suppress(Refused):
            client.set_variable(rows["mark"], "1")
        client.resume()
        marked = client.wait_for_output(rf"marked {number} (.*) end")[1]
        assert marked == "[2]" or (marked == "[]" and "2" not in case[2]), case


def test_an_item_that_only_a_time_names_is_not_mistaken_once_its_file_has_changed(
    debug, mode, generous_limits, tmp_path
):
    times = "lambda hour: f'{hour + 8}:30'", "lambda each: int(time.time()) // 10**6 * 10**6 + each"
    shapes = (
        "time.time() and [Item(id=id, mark=0) for id in ids]",
        "[Item(line=line, id=id, mark=0, read=time.time()) for line, id in enumerate(ids)]",
        "time.time() and {id: Item(id=id, mark=0) for id in ids}",
        "time.time() and [Item(id=ids[1], mark=0)]",
    )
    cases = list(itertools.product(times, shapes, ["7 8 9"]))
    client = debug(FROM_A_FILE.format(source=str(source := tmp_path / "ids"), cases=cases))
    for number, case in enumerate(cases):
        if number:
            client.wait_for_stop()
        mark = client.children(items_of(client)[:2][-1])["mark"]
        source.write_text(case[2])
        with contextlib.suppress(Refused):
            client.set_variable(mark, "1")
        client.resume()
        assert client.wait_for_output(rf"marked {number} (.*) end")[1] in ("[2]", "[]"), case


@pytest.mark.debuggers("pycharm")
def test_an_event_of_a_busy_thread_does_not_give_way_to_a_later_one(debug, mode, generous_limits):
    client = debug("""
        import collections, functools, threading, time, types

        class Plan:
            @functools.cached_property
            def items(self):
                return [types.SimpleNamespace(at=at, age=time.time() - at, mark=0) for at in list(recent)]

        def work():
            while not time.sleep(0.001):
                recent.append(time.time())

        def main(plan):
            pass  # BREAK
            print("marked", *(item.at for item in plan.items if item.mark), "end")

        recent = collections.deque([1.0, 2.0, 3.0], 3)
        threading.Thread(target=work, daemon=True).start()
        main(Plan())
    """)
    rows = client.children(items_of(client)[1])
    with contextlib.suppress(Refused):
        client.set_variable(rows["mark"], "1")
    assert client.finish() == 0
    assert re.search("marked(.*)end", client.stdout)[1].strip() in ("", rows["at"].text)


CHOSEN = """
import functools, pathlib, types

read = lambda: pathlib.Path({source!r}).read_text().split()
start = lambda: "abcxyz".index(read()[0]) + 2
remembered, new = functools.lru_cache(read), lambda name: types.SimpleNamespace(name=name, mark=0)

class Shelf:
    names = None
    def load(self):
        self.names = self.names or read()
        return self.names

class Plan:
    key, names, log, none, zero = 7, (), [], None, 0
    cached = functools.cached_property(lambda self: read())

def stop_with(plan):
    pass  # BREAK

for number, source in enumerate({cases}):
    OWN = {{name: new(name) for name in "abcxyz"}}
    CACHES, SHELVES = [[] for _ in range(10)], [Shelf() for _ in range(10)]
    RANKED, FAR = [None, None, *OWN.values()], types.SimpleNamespace(shelf=Shelf())
    for _ in range(20):
        FAR = types.SimpleNamespace(next=FAR)
    Plan.items = property(eval("lambda self: " + source))
    remembered.cache_clear()
    pathlib.Path({source!r}).write_text("a b c")
    stop_with(Plan())
    print(f"marked {{number}} {{[name for name in OWN if OWN[name].mark]}} end", flush=True)
"""


HIDDEN = "globals()['SHELVES'.lower().upper()][7]"


def second_items_once_changed(debug, source, cases):
    """Gives, for each getter, the client and the rows of the item that was second before the file changed."""
    client = debug(CHOSEN.format(source=str(source), cases=cases))
    for number in range(len(cases)):
        if number:
            client.wait_for_stop()
        item = items_of(client)[1]
        source.write_text("x y z")
        yield client, rows_under(client, item)


@pytest.mark.debuggers("pycharm")
def test_an_item_opens_as_its_row_when_the_getter_has_cached_only_its_choice(debug, mode, generous_limits, tmp_path):
    cases = [
        "CACHES[self.key] or CACHES[self.key].extend(map(OWN.get, read())) or CACHES[self.key]",
        "list(CACHES[len('seven..')] or CACHES[len('seven..')].extend(map(OWN.get, read())) or CACHES[len('seven..')])",
        "[OWN[name] for name in self.cached]",
        "[new(name) for name in self.cached]",
        "[OWN[name] for name in remembered()]",
        "[OWN[name] for name in SHELVES[self.key].load()]",
        "[OWN[name] for name in self.cached if pathlib.Path('/').exists()]",
        "(self.none or setattr(self, 'none', start())) and () or RANKED[self.none :][:3]",
        "(self.zero or setattr(self, 'zero', start())) and () or RANKED[self.zero :][:3]",
        f"[OWN[name] for name in {HIDDEN}.load()]",
        f"[new(name) for name in {HIDDEN}.load()]",
        f"[OWN[name] for name in FAR{'.next' * 20}.shelf.load()]",
    ]
    for number, (client, rows) in enumerate(second_items_once_changed(debug, tmp_path / "names", cases)):
        assert rows["name"].text == "b", cases[number]
        with contextlib.suppress(Refused):
            client.set_variable(rows["mark"], "1")
        client.resume()
        assert client.wait_for_output(rf"marked {number} (.*) end")[1] in ("['b']", "[]"), cases[number]


@pytest.mark.debuggers("pycharm")
def test_no_other_object_is_set_when_a_getters_cache_cannot_be_seen(debug, mode, generous_limits, tmp_path):
    cases = [
        f"[OWN[name] for name in {HIDDEN}.load()]",
        "(self.zero or setattr(self, 'zero', start() - 1)) and () or RANKED[self.zero + 1 :][:3]",
    ]
    client = debug(CHOSEN.format(source=str(source := tmp_path / "names"), cases=cases))
    for number in range(len(cases)):
        if number:
            client.wait_for_stop()
        mark = client.children(items_of(client)[1])["mark"]
        source.write_text("x y z")
        with pytest.raises(Refused):
            client.set_variable(mark, "1")
        client.resume()
        client.wait_for_output(rf"marked {number} \[\] end")


@pytest.mark.debuggers("pycharm")
def test_a_getter_that_stores_something_and_reads_again_gives_what_is_there_now(debug, generous_limits, tmp_path):
    cases = [
        "setattr(self, 'last', [new(name) for name in read()]) or self.last",
        "self.cached and [new(name) for name in read()]",
        "self.log.append(self) or [OWN[name] for name in read()]",
    ]
    for number, (client, rows) in enumerate(second_items_once_changed(debug, tmp_path / "names", cases)):
        assert rows["name"].text == "y", cases[number]
        client.resume()


@pytest.mark.debuggers("pycharm")
@pytest.mark.parametrize("batch", ["self.pending[:3]", "[Item(name=job.name, mark=0) for job in self.pending[:3]]"])
def test_a_getter_that_drains_a_queue_and_reads_the_clock_shows_its_first_batch(debug, mode, generous_limits, batch):
    client = debug(f"""
        import time
        from types import SimpleNamespace as Item

        class Plan:
            def __init__(self): self.pending, self.sent = [Item(name=name, mark=0) for name in "abcdef"], []

            @property
            def items(self):
                batch, self.pending, self.polled = {batch}, self.pending[3:], time.monotonic()
                self.sent.extend(batch)
                return batch

        plan = Plan()
        pass  # BREAK
        print("pending", len(plan.pending))
    """)
    item = items_of(client)[1]
    assert "'b'" in item.text
    assert client.children(item)["name"].text == "b"
    assert client.finish() == 0
    assert "pending 6" in client.stdout


def test_an_item_that_has_the_time_agrees_with_what_its_getter_has_written(debug, mode, generous_limits):
    client = debug("""
        import functools, time

        class Slot:
            def __init__(self, plan, start): self._plan, self._start = plan, start
            room = property(lambda self: self._plan.rooms.get(self._start))

        class Plan:
            rooms = {}

            @functools.cached_property
            def items(self):
                slots = [Slot(self, time.time_ns() + number) for number in range(3)]
                self.rooms.update((slot._start, number) for number, slot in enumerate(slots, 100))
                return slots

        plan = Plan()
        pass  # BREAK
        print("rooms", len(plan.rooms))
    """)
    assert client.children(client.children(client.expand("plan")["items"])["1"])["room"].text.endswith("101")
    assert client.finish() == 0
    assert f"rooms {3 if mode == 'guard' else 0}" in client.stdout  # The guard has to keep that call.


@pytest.mark.parametrize(
    "item",
    ["Reading(self, time.time_ns())", "Reading(self, [Slot(self, f'slot {number}', time.time_ns())])"],
)
def test_a_call_is_still_undone_if_its_timed_items_can_be_held_or_found(debug, mode, generous_limits, item):
    client = debug(f"""
        import dataclasses, functools, time

        @dataclasses.dataclass
        class Reading:
            plan: object
            at: object
            title = property(lambda self: self.plan.title)

        class Slot:
            def __init__(self, plan, name, at): self._plan, self._name, self._at = plan, name, at
            def __repr__(self): return f"{{self._name}} of {{len(self._plan.items)}}"

        class Plan:
            title = "readings"
            items = functools.cached_property(lambda self: [{item} for number in range(3)])

        plan = Plan()
        pass  # BREAK
        print("stored", vars(plan))
    """)
    assert "readings" in client.expand("plan", "items", "1")["title"].text
    assert client.finish() == 0
    assert "stored {}" in client.stdout


@pytest.mark.parametrize("name", ["letter", "None"])
def test_a_timed_item_finds_itself_in_its_owners_cache(debug, mode, generous_limits, name):
    client = debug(f"""
        import functools, time, weakref

        class Job:
            def __init__(self, name, plan): self.name, self.at, self._plan = name, time.time_ns(), weakref.ref(plan)
            rank = property(lambda self: self._plan().rank_of(self))

        class Plan:
            items = functools.cached_property(lambda self: [Job({name}, self) for letter in "abc"])
            def rank_of(self, job): return self.items.index(job)

        plan = Plan()
        pass  # BREAK
    """)
    assert client.expand("plan", "items", "1")["rank"].text.split()[-1] == "1"


def test_a_timed_item_with_a_text_of_its_own_does_not_give_way_to_its_successor(debug, mode, generous_limits):
    client = debug("""
        import dataclasses, functools, time

        Slot = dataclasses.make_dataclass("Slot", ["start"])

        class Plan:
            items = functools.cached_property(lambda self: [Slot(int(time.time()) % 999 * 10 + n) for n in range(3)])

        plan = Plan()
        pass  # BREAK
    """)
    row = client.expand("plan", "items")["1"]
    time.sleep(1 - time.time() % 1)
    assert f"start={client.children(row)['start'].text.split()[-1]})" in row.text


@pytest.mark.debuggers("pycharm")
@pytest.mark.parametrize("on_a_hit", ["open(__file__ + '.used', 'w').close()", "self._items[1].seen += 1", "1 / 0"])
def test_what_a_getter_does_on_a_cache_hit_does_not_show_in_its_items(debug, generous_limits, on_a_hit):
    client = debug(f"""
        import time, types

        class Plan:
            _items = None

            @property
            def items(self):
                if self._items:
                    {on_a_hit}
                self._items = self._items or time.sleep(0) or [types.SimpleNamespace(name=n, seen=0) for n in "abc"]
                return self._items

        plan = Plan()
        pass  # BREAK
    """)
    rows = client.children(items_of(client)[1])
    assert (rows["name"].text, rows["seen"].text) == ("b", "0")


def test_looking_for_a_getters_stores_compares_none_of_the_programs_keys(debug, generous_limits):
    client = debug("""
        import time, types

        class User:
            def __init__(self, id): self.id = id
            def __hash__(self): return hash(self.id)
            def __eq__(self, other): return self.id == other.id

        class Plan:
            scores = {User(1): 10, User("scores"): 20}

            @property
            def items(self):
                return time.sleep(0) or [types.SimpleNamespace(score=each + 1) for each in self.scores.values()]

        plan = Plan()
        pass  # BREAK
    """)
    assert len(items_of(client)) == 2


@pytest.mark.parametrize("twin", ["dict(limit=10)", "types.SimpleNamespace(limit=10)"])
def test_one_of_the_programs_identical_items_is_followed(debug, mode, generous_limits, twin):
    client = debug(f"""
        import functools, os, signal, time, types

        class Limiter:
            quotas = functools.cached_property(lambda self: time.sleep(0) or list(ACTIVE))

        def main(limiter):
            pass  # BREAK
            print("limits", *((each if type(each) is dict else vars(each))["limit"] for each in ALL))

        ALL = [{twin} for _ in range(3)]
        ACTIVE = ALL[:]
        signal.signal(signal.SIGUSR1, lambda *_: print("changed", ACTIVE.append(ACTIVE.pop(0)), flush=True))
        print(os.getpid(), flush=True)
        main(Limiter())
    """)
    limit = rows_under(client, client.children(client.expand("limiter")["quotas"])["1"])["limit"]
    os.kill(int(client.wait_for_output(r"\d+")[0]), signal.SIGUSR1)
    client.wait_for_output("changed")
    client.set_variable(limit, "99")
    assert client.finish() == 0
    assert "limits 10 99 10" in client.stdout


@pytest.mark.debuggers("pycharm")
@pytest.mark.parametrize("items", ["list(self._jobs)", "self._jobs"])
def test_an_item_that_nothing_would_have_held_is_freed_during_the_pause(debug, mode, generous_limits, items):
    client = debug(f"""
        import os, signal

        class Job:
            def __del__(self): print("freed", flush=True)

        class Pool:
            _jobs, calls = [Job(), Job()], 0

            @property
            def jobs(self):
                self.calls += 1
                return {items}

        def handle(*_):
            del Pool._jobs[0]
            print("handled", flush=True)

        signal.signal(signal.SIGUSR1, handle)
        pool = Pool()
        print(os.getpid(), flush=True)
        pass  # BREAK
    """)
    assert client.children(client.expand("pool")["jobs"])["0"].type == "Job"
    os.kill(int(client.wait_for_output(r"\d+")[0]), signal.SIGUSR1)
    client.wait_for_output("handled")
    assert "freed" in client.stdout


STEADY = """
import datetime, functools, os, random, time, types, uuid
from concurrent.futures import ThreadPoolExecutor

now, second = functools.partial(datetime.datetime.now), lambda: int(time.time())
started = second()

class Plan:
    @functools.cached_property
    def items(self):
        items = [types.SimpleNamespace(id=id, mark=0) for id in make_ids()]
        return {{item.id: item for item in items}} if is_mapping else items

def stop_with(plan):
    pass  # BREAK

for number, (ids, is_mapping) in enumerate({cases}):
    make_ids, stopped = eval("lambda: " + ids), second()
    stop_with(plan := Plan())
    items = plan.items.values() if is_mapping else plan.items
    marks, marked = [item.mark for item in items], [item.id for item in items if item.mark]
    print(f"marks {{number}} {{marks}} {{marked}} end", flush=True)
"""


def items_of(client):
    return [row for row in client.children(client.expand("plan")["items"]) if row.type == "SimpleNamespace"]


def test_an_item_keeps_its_place_when_only_time_or_chance_has_changed_it(debug, mode, generous_limits):
    cases = [
        ("['default', uuid.uuid4().hex, uuid.uuid4().hex]", True),
        ("[0, time.time_ns(), time.time_ns() + 1]", True),
        ("[now(), now(), now()]", False),  # The clock is read by native code.
        ("os.stat('/') and [(name, now()) for name in 'abc']", False),
        ("os.stat('/') and [(number, time.time() - started, uuid.uuid4().hex) for number in range(3)]", False),
        ("[(name, started + 600 - second()) for name in 'abc']", False),
        ("[(number, second() + number * 3600) for number in range(3)]", False),
        ("[started + 600 - second()]", False),
        ("[round(time.time() - started, 1) + 0 * second()]", False),
        ("[(number, repr(object())) for number in range(3) if os.stat('/')]", False),
        ("os.stat('/') and [f'run_{second()}'] * 3", False),
        ("sum(len(str(each).strip()) for each in range(30_000)) and [second() + 10**8] * 3", False),
    ]
    if mode == "snapshot":  # The guard refuses to start a thread.
        cases.append(("[ThreadPoolExecutor().submit(second).result()] * 3", False))
    client = debug(STEADY.format(cases=cases))
    for number, case in enumerate(cases):
        if number:
            client.wait_for_stop()
        items = items_of(client)
        mark = client.children(items[len(items) // 2])["mark"]
        if "second()" in case[0]:
            time.sleep(1 - time.time() % 1)
        client.set_variable(mark, "1")
        client.resume()
        assert client.wait_for_output(rf"marks {number} (\[.*?\])")[1] in ("[0, 1, 0]", "[1]"), case


def test_an_item_that_the_clock_has_chosen_does_not_give_way_to_its_successor(debug, mode, generous_limits):
    ids = (
        "[second() + each for each in range(3)]",
        "[(second() - started) * 10 + each for each in range(3)]",
        "[f'job {second() - started + each}' for each in range(3)]",
        "[time.strftime('%H:%M:%S', time.gmtime(second() + each)) for each in range(3)]",
        "[(line, started + (second() - started + line) * 1800) for line in range(3)]",
        "[started + (second() - started) * 1800]",
        "[min(second() - stopped, 1)]",
    )
    client = debug(STEADY.format(cases=[(each, False) for each in ids]))
    for number, case in enumerate(ids):
        if number:
            client.wait_for_stop()
        item = items_of(client)[-1]
        shown = re.search(r"id=(.*), mark", item.text)[1]
        time.sleep(1 - time.time() % 1)
        rows = client.children(item)
        assert shown.strip("'") in rows["id"].text, case
        with contextlib.suppress(Refused):
            client.set_variable(rows["mark"], "1")
        client.resume()
        assert client.wait_for_output(rf"marks {number} \[.*?\] \[(.*)\] end")[1] in ("", shown), case


@pytest.mark.parametrize(
    ("keys", "is_first_set"),
    [("[time.time_ns() + each for each in range(3)]", True), ("[f'{second()}-{n}' for n in 'abc']", False)],
)
def test_no_value_is_lost_under_a_key_that_the_clock_has_made(debug, mode, generous_limits, keys, is_first_set):
    client = debug(STEADY.format(cases=[(keys, True)]))
    first, second = (client.children(item)["mark"] for item in items_of(client)[:2])
    time.sleep(1 - time.time() % 1)
    with contextlib.nullcontext() if is_first_set else pytest.raises(Refused):
        client.set_variable(first, "1")
    with pytest.raises(Refused):
        client.set_variable(second, "1")
    client.set_variable(client.children(items_of(client)[2])["mark"], "1")
    client.resume()
    assert client.wait_for_output(r"marks 0 (\[.*?\])")[1] == str([int(is_first_set), 0, 1])


def test_an_item_that_was_chosen_by_chance_does_not_give_way_to_another_draw(debug, mode, generous_limits):
    client = debug(STEADY.format(cases=[("random.Random().sample(range(10**5), 3)", False)]))
    rows = client.children(items_of(client)[1])
    with contextlib.suppress(Refused):
        client.set_variable(rows["mark"], "1")
    client.resume()
    assert client.wait_for_output(r"marks 0 .* \[(\d*)\] end")[1] in ("", rows["id"].text.split()[-1])


NESTED = """
import functools, os, uuid

class Cell:
    def __init__(self): self.id, self.mark = uuid.uuid4().hex, 0
    saved = property(lambda self: os.close(os.open(__file__ + ".out", os.O_CREAT | os.O_WRONLY)) or "saved")

class Plan:
    rows = functools.cached_property(lambda self: [[Cell() for _ in "abc"] for _ in "ab"])

def main(plan):
    pass  # BREAK
    print("marks", [[cell.mark for cell in row] for row in plan.rows])

main(Plan())
"""


@pytest.mark.parametrize("is_another_clicked", [False, True])
def test_an_item_with_a_token_is_set_inside_another(debug, mode, generous_limits, is_another_clicked):
    client = debug(NESTED)
    rows = client.children(client.expand("plan")["rows"])
    first, second = (client.children(rows[index]) for index in "01")
    if is_another_clicked:
        assert "saved" in client.click(client.children(first["0"])["saved"]).text
    client.set_variable(client.children(second["1"])["mark"], "1")
    assert client.finish() == 0
    assert "marks [[0, 0, 0], [0, 1, 0]]" in client.stdout


@pytest.mark.debuggers("pycharm")
def test_a_mapping_that_was_listed_often_is_made_once_for_set_value(debug, generous_limits):
    client = debug(SOURCE.format(jobs="{f'job {job.number}': job for job in self._jobs}"))
    for _ in range(3):
        job = next(row for row in client.expand("source", "jobs") if row.type == "Job")
    client.set_variable(client.children(job)["number"], "5")
    assert client.finish() == 0
    assert "calls 1 " in client.stdout


def test_under_the_guard_an_item_has_the_id_that_its_key_shows(debug, generous_limits):
    client = debug(STEADY.format(cases=[("[uuid.uuid4().hex]", True)]), env={"SAFEINSPECT_MODE": "guard"})
    (item,) = items_of(client)
    key = re.search(r"\w{32}", item.name)[0]
    assert key in item.text
    assert key in client.children(item)["id"].text


SOURCE = """
import gc, signal, weakref

class Job:
    def __init__(self, number): self.number = number

class Source:
    calls = 0
    def __init__(self): self._jobs = [Job(0), Job(1)]

    @property
    def jobs(self):
        self.calls += 1
        return {jobs}

def stop_with(source):
    pass  # BREAK

signal.signal(signal.SIGTERM, lambda *_: None)
gc.disable()
stop_with(source := Source())
calls, first = source.calls, weakref.ref(source._jobs[0])
del source
print("calls", calls, "left", first())
"""


@pytest.mark.debuggers("debugpy")
@pytest.mark.parametrize(("jobs", "calls"), [("[Job(self.calls)]", 1), ("self._jobs", 0)])
def test_a_call_that_the_guard_has_kept_is_not_repeated_for_the_same_row(debug, generous_limits, jobs, calls):
    client = debug(SOURCE.format(jobs=jobs), env={"SAFEINSPECT_MODE": "guard"})
    row = client.expand("source")["jobs"]
    assert len({client.children(client.children(row)["0"])["number"].text for _ in range(3)}) == 1
    assert client.finish() == 0
    assert f"calls {calls} " in client.stdout


@pytest.mark.parametrize("jobs", ["list(self._jobs)", "vars(self).setdefault('cache', list(self._jobs))[:]"])
def test_the_guard_holds_no_item_after_the_pause(debug, generous_limits, jobs):
    client = debug(SOURCE.format(jobs=jobs), env={"SAFEINSPECT_MODE": "guard"})
    assert client.expand("source", "jobs", "0")["number"].text.endswith("0")
    assert client.finish() == 0
    assert "calls 0 left None" in client.stdout


BATCHES = """
import os, signal, types

class Job:
    def __init__(self, name): self.name = name
    saved = property(lambda self: os.close(os.open(__file__ + ".out", os.O_CREAT | os.O_WRONLY)) or self.name)

class Source:
    todo = list("abcdef")
    batch = property(lambda self: types.SimpleNamespace(x=[Job(self.todo.pop(0))], y=[Job(self.todo.pop(0))]))

signal.signal(signal.SIGTERM, lambda *_: None)
source = Source()
pass  # BREAK
print("left", "".join(source.todo))
"""


@pytest.mark.debuggers("debugpy")
def test_a_kept_call_also_serves_a_sibling_and_a_click(debug, generous_limits):
    client = debug(BATCHES, env={"SAFEINSPECT_MODE": "guard"})
    batch = client.expand("source", "batch")
    first, second = (client.children(client.children(batch[name])["0"]) for name in "xy")
    shown = first["name"], second["name"], client.click(first["saved"])
    assert [row.text.strip("'") for row in shown] == ["a", "b", "a"]
    assert client.finish() == 0
    assert "left cdef" in client.stdout
