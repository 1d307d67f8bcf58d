"""A thread or a signal handler changes a computed collection between its listing and the opening of an item."""

import os
import re
import signal

import pytest

pytestmark = pytest.mark.linux

STAFF = """
import functools, os, signal, time, types

class Member:
    def __init__(self, name): self.name, self.mark = name, 0

def renew():
    '''Each is replaced, and the new b lies where the old a did.'''
    address, successor = id(MEMBERS["a"]), Member("new a")
    MEMBERS["a"] = RANKS[0] = successor
    spares = [Member("new b") for _ in range(10_000)]
    MEMBERS["b"] = RANKS[1] = next(each for each in spares if id(each) == address)

def turn():
    '''The first job gets on and goes to the end, and the last one leaves.'''
    JOBS[0]["done"] = 10
    JOBS[-1] = JOBS.pop(0)

class Staff:
    items = property(lambda self: time.sleep(0) or {items})

def main(staff):
    print(os.getpid(), flush=True)
    pass  # BREAK
    print("marked", [name for name in MEMBERS if MEMBERS[name].mark], [job["name"] for job in JOBS if job["mark"]])

MEMBERS = dict(a=Member("a"), b=Member("b"))
RANKS, TEAM, BUSY = list(MEMBERS.values()), set(map(Member, "xyz")), Member("c")
BUSY.mark = 1
JOBS = [dict(name=name, done=0, mark=0) for name in {names}]
signal.signal(signal.SIGUSR1, lambda *_: print("changed", {change}, flush=True))
main(Staff())
"""


def have_changed(client):
    os.kill(int(client.wait_for_output(r"\d+")[0]), signal.SIGUSR1)
    client.wait_for_output("changed")


def first_item_once_changed(debug, items, change, names="'ab'"):
    """Gives the client, and a function that opens the item that was listed first."""
    client = debug(STAFF.format(items=items, change=change, names=names))
    rows = client.children(client.expand("staff")["items"])
    first = next(row for row in rows if row.type in ("Member", "dict", "SimpleNamespace"))
    have_changed(client)
    return client, {re.search(r"\w+", row.name)[0]: row for row in client.children(first)}


@pytest.mark.parametrize(
    "items", ["dict(MEMBERS)", "list(RANKS)", "[types.SimpleNamespace(of=each) for each in RANKS]"]
)
def test_an_item_is_not_taken_for_one_that_has_been_given_its_address(debug, generous_limits, items):
    client, rows = first_item_once_changed(debug, items, "renew()")
    assert (client.children(rows["of"]) if "of" in rows else rows)["name"].text.strip("'").endswith("a")


@pytest.mark.debuggers("pycharm")
@pytest.mark.parametrize("items", ["MEMBERS", "RANKS", "dict(MEMBERS)", "list(RANKS)"])
def test_an_item_that_has_been_replaced_gives_way_where_the_debugger_would_go_by_its_place(
    debug, generous_limits, items
):
    client, rows = first_item_once_changed(debug, items, "renew()")
    assert rows["name"].text == "new a"
    client.set_variable(rows["mark"], "1")
    assert client.finish() == 0
    assert "marked ['a'] []" in client.stdout


@pytest.mark.debuggers("debugpy")
@pytest.mark.parametrize("names", ["'abc'", "['aaaa0001', 'aaaa0002', 'aaaa0003']"])
def test_a_dictionary_of_numbers_is_followed_when_it_has_moved_and_changed(debug, generous_limits, names):
    client, rows = first_item_once_changed(debug, "list(JOBS)", "turn()", names)
    assert rows["done"].text.endswith("10")
    client.set_variable(rows["mark"], "1")
    assert client.finish() == 0
    assert f"marked [] [{eval(names)[0]!r}]" in client.stdout


@pytest.mark.debuggers("pycharm")
def test_an_element_that_has_left_a_set_of_the_programs_does_not_open_as_another(debug, mode, generous_limits):
    client = debug(STAFF.format(items="TEAM", change="TEAM.pop()", names="''"))
    first = next(row for row in client.children(client.expand("staff")["items"]) if row.type == "Member")
    have_changed(client)
    (row,) = client.children(first)
    assert "was not found again" in row.text


@pytest.mark.debuggers("debugpy")
def test_an_item_is_followed_when_one_with_its_old_state_has_taken_its_place(debug, generous_limits):
    ranked = "sorted([*RANKS, BUSY], key=lambda each: each.mark)"
    _, rows = first_item_once_changed(debug, ranked, "setattr(RANKS[0], 'mark', 2)")
    assert (rows["name"].text.strip("'"), rows["mark"].text) == ("a", "2")


@pytest.mark.debuggers("debugpy")
@pytest.mark.parametrize("items", ["dict(MEMBERS)", "list(MEMBERS.values())"])
def test_a_value_is_set_under_the_newer_record_that_has_replaced_an_item(debug, generous_limits, items):
    client, rows = first_item_once_changed(debug, items, "MEMBERS.update(a=Member('a'))")
    client.set_variable(rows["mark"], "1")
    assert client.finish() == 0
    assert "marked ['a'] []" in client.stdout


TASKS = """
import functools, os, threading, time, types

class Plan:
    _tasks = [types.SimpleNamespace(name=name, state=0, mark=0) for name in "abc"]
    tasks = functools.cached_property(lambda self: time.sleep(0) or {items})

def work(pipe):
    pipe.read(1)
    {change}
    print("worked", flush=True)

def main(plan):
    pass  # BREAK
    print("marked", [task.name for task in plan.tasks if task.mark])

threading.Thread(target=work, args=[open({pipe!r}, "rb+", 0)], daemon=True).start()
time.sleep(0.2)
main(Plan())
"""


@pytest.fixture
def second_task_once_changed(debug, tmp_path, generous_limits):
    """Gives the client and the rows under the task `b`. The thread sleeps while they are listed."""

    def second_task_once_changed(items, change):
        os.mkfifo(pipe := tmp_path / "go")
        client = debug(TASKS.format(items=items, change=change, pipe=str(pipe)))
        second = client.children(client.expand("plan")["tasks"])["1"]
        pipe.write_text("x")
        client.wait_for_output("worked")
        return client, client.children(second)

    return second_task_once_changed


@pytest.mark.debuggers("pycharm")
@pytest.mark.parametrize(
    ("items", "change"),
    [
        ("list(self._tasks)", "del Plan._tasks[0]"),
        ("sorted(self._tasks, key=lambda task: task.state)", "Plan._tasks[1].state = 5"),
        ("[types.SimpleNamespace(name=task.name, mark=0) for task in self._tasks]", "del Plan._tasks[0]"),
    ],
)
def test_an_item_of_a_stored_collection_is_followed_when_a_thread_has_moved_it(
    second_task_once_changed, mode, items, change
):
    client, rows = second_task_once_changed(items, change)
    assert rows["name"].text == "b"
    client.set_variable(rows["mark"], "1")
    assert client.finish() == 0
    assert "marked ['b']" in client.stdout


@pytest.mark.debuggers("pycharm")
def test_an_item_that_has_left_a_stored_collection_does_not_open_as_its_neighbour(second_task_once_changed, mode):
    _, rows = second_task_once_changed("[task for task in self._tasks if not task.state]", "Plan._tasks[1].state = 5")
    assert rows
    assert "c" not in [row.text for row in rows]


WITH_TOKENS = "[types.SimpleNamespace(name=task.name, token=os.urandom(8)) for task in self._tasks]"


@pytest.mark.debuggers("pycharm")
def test_a_new_item_with_a_token_opens_as_itself_when_a_thread_has_moved_its_source(second_task_once_changed, mode):
    _, rows = second_task_once_changed(WITH_TOKENS, "del Plan._tasks[0]")
    assert rows["name"].text.strip("'") == "b"


HANDLED = """
import functools, os, signal, time, types

class Plan:
    _tasks = [types.SimpleNamespace(name=name) for name in "abc"]
    tasks = functools.cached_property(lambda self: time.sleep(0) or {items})

signal.signal(signal.SIGUSR1, lambda *_: print("changed", Plan._tasks.pop(0), flush=True))
plan = Plan()
print(os.getpid(), flush=True)
pass  # BREAK
print("stored", list(vars(plan)))
"""


@pytest.mark.parametrize(("items", "stored"), [(WITH_TOKENS, ["tasks"]), ("list(self._tasks)", [])])
def test_under_the_guard_an_item_opens_as_itself_when_a_signal_handler_has_moved_it(
    debug, generous_limits, items, stored
):
    client = debug(HANDLED.format(items=items), env={"SAFEINSPECT_MODE": "guard"})
    second = client.children(client.expand("plan")["tasks"])["1"]
    have_changed(client)
    assert client.children(second)["name"].text.removeprefix("str: ").strip("'") == "b"
    assert client.finish() == 0
    assert f"stored {stored}" in client.stdout


COUNTING = """
import os, signal, time, types

class Plan:
    _tasks, size = [types.SimpleNamespace(name=name) for name in "abc"], 0

    @property
    def tasks(self):
        self.size += time.sleep(0) or len(self._tasks)
        return list(self._tasks)

signal.signal(signal.SIGUSR1, lambda *_: print("changed", exec({change!r}), flush=True))
plan = Plan()
print(os.getpid(), flush=True)
pass  # BREAK
"""


@pytest.mark.debuggers("pycharm")
@pytest.mark.parametrize(
    ("change", "name"), [("del Plan._tasks[0]", "b"), ("Plan._tasks[1] = types.SimpleNamespace(name='z')", "z")]
)
def test_a_getter_that_only_counts_has_its_item_followed_but_not_held(debug, mode, generous_limits, change, name):
    client = debug(COUNTING.format(change=change))
    second = client.children(client.expand("plan")["tasks"])["1"]
    have_changed(client)
    assert client.children(second)["name"].text == name
