"""The cost of a step, in what can be counted without a clock."""

import re

import pytest

from harness.counting import COUNTING

pytestmark = pytest.mark.linux

REPORT = 'print("forks", Counts.forks, "round trips", Counts.round_trips, "used", Counts.used)'


def program(values, preamble=""):
    assignments = "".join(f"    value{index} = {value}\n" for index, value in enumerate(values))
    return f"{COUNTING}\n{preamble}\ndef main():\n{assignments}    first = 1  # BREAK\n    return\nmain()\n{REPORT}"


def test_built_in_values_need_no_fork(debug):
    """Nor do dataclasses and plain instances that hold only such values, or members that are proved pure."""
    values = [
        *("[1, 2.5, 'text', None]", "{'key': (1, b'x')}", "{1, 2}", "range(9)", "bytearray(3)", "2j", "len", "int"),
        *("collections.deque([1])", "collections.defaultdict(list, a=[1])", "collections.OrderedDict(a=1)"),
        *("Point(1)", "Plain()", "Plain().method", "KeyError('id')", "dataclasses", "list(range(100_000))"),
        *("Pure()", "[Pure(), Pure().method]"),
    ]
    preamble = (
        "import collections, dataclasses\n"
        "@dataclasses.dataclass\nclass Point:\n    x: int\n"
        "class Plain:\n    def method(self): pass\n"
        "class Pure(Plain):\n    size = 3\n    twice = property(lambda self: self.size * 2)\n"
        "    def __repr__(self):\n        return f'Pure({self.twice})'\n"
    )
    client = debug(program(values, preamble))
    rows = client.locals()
    for name in ("value0", "value1", "value8", "value9", "value16"):
        assert client.children(rows[name])
    assert rows["value18"].text.count("Pure(6)") == 2
    assert client.children(rows["value17"])["twice"].text.endswith("6")
    assert client.finish() == 0
    assert "forks 0 round trips 0" in client.stdout


def test_members_that_only_store_need_no_fork_and_change_nothing(debug):
    preamble = (
        "import atexit, functools\n"
        "class Item:\n    looks = 0\n    twice = functools.cached_property(lambda self: self.looks + 14)\n"
        "    def __repr__(self):\n        self.looks += 1\n        LOG.append(self)\n"
        "        return f'Item({self.looks})'\n"
        "    @property\n    def price(self):\n        if 'price' not in CACHE:\n            CACHE['price'] = 9\n"
        "        return CACHE['price']\n"
        "ITEM, LOG, CACHE = Item(), [], {}\natexit.register(lambda: print('stored', vars(ITEM), LOG, CACHE))\n"
    )
    client = debug(program(["ITEM"], preamble))
    for _ in range(2):
        assert client.find("value0").text.endswith("Item(1)")
        assert client.find("value0", "twice").text.endswith("14")
        assert client.find("value0", "price").text.endswith("9")
    assert client.finish() == 0
    assert "forks 0 round trips 0" in client.stdout
    assert client.wait_for_output(r"stored (.*)")[1].strip() == "{} [] {}"


@pytest.mark.libraries
def test_plain_tables_and_arrays_need_no_fork(debug):
    values = ["pandas.DataFrame({'city': ['Oslo'], 'size': [7]})", "numpy.arange(3)", "[pathlib.Path('data')]"]
    client = debug(program(values, "import numpy, pandas, pathlib"))
    assert "Oslo" in client.find("value0").text
    assert client.finish() == 0
    assert "forks 0 round trips 0" in client.stdout


@pytest.mark.libraries
@pytest.mark.debuggers("debugpy")
@pytest.mark.parametrize(("extra", "copies"), [("7", 1), ("Note()", 2)])
def test_a_plain_tables_own_parts_share_a_copy_with_its_getters(debug, extra, copies):
    preamble = (
        "import pandas\nclass Note:\n    __repr__ = lambda self: 'Note()'.expandtabs()\n"
        f"TABLE = pandas.DataFrame({{'count': [7]}})\nTABLE.note = {extra}\n"
    )
    client = debug(program(["TABLE"], preamble))
    rows = client.expand("value0")
    assert (rows["note"].text, rows["shape"].text) == (extra, "(1, 1)")
    assert client.finish() == 0
    assert f"used {copies}" in client.stdout


def test_each_request_over_objects_takes_one_copy_and_one_round_trip(debug):
    """Forks are not counted, since whether a copy that was made in advance can be used depends on timing."""
    preamble = (
        "class Item:\n    __repr__ = lambda self: 'Item()'.expandtabs()\n"
        "class Box:\n    size = weight = property(lambda self: sum([7]))\n"
    )
    client = debug(program(["Box()", *["Item()"] * 40], preamble))
    rows = client.locals()
    assert client.children(rows["value0"])["size"].text.endswith("7")
    assert client.evaluate("value0.size").text.endswith("7")
    assert client.finish() == 0
    assert "round trips 3 used 3" in client.stdout


@pytest.mark.debuggers("pycharm")
@pytest.mark.parametrize(("hook", "copies"), [("pass", 3), ("ASKED.append(name)", 4)])
def test_only_probes_that_may_write_cost_a_listing_another_copy(debug, hook, copies):
    """PyCharm asks each value for its shape, which must not show in a sibling."""
    preamble = (
        "ASKED = []\n"
        f"class Config:\n    def __getattr__(self, name):\n        {hook}\n        raise AttributeError(name)\n"
        "class Model:\n    def __init__(self): self.config = Config()\n"
        "    __repr__ = lambda self: 'Model()'.expandtabs()\n"
        "    shapes_asked = property(lambda self: ASKED.count('shape'))\n"
    )
    client = debug(program(["Model()"], preamble))
    assert client.children(client.locals()["value0"])["shapes_asked"].text == "0"
    assert client.finish() == 0
    assert f"used {copies}" in client.stdout


@pytest.mark.debuggers("debugpy")
def test_a_listing_takes_one_copy_for_its_stored_values_and_one_for_its_getters_and_their_texts(debug):
    preamble = (
        "class Name:\n    __repr__ = lambda self: 'Name()'.expandtabs()\n"
        "class Model:\n    def __init__(self): self.first, self.last = Name(), Name()\n"
        "    alias = title = property(lambda self: [Name()].pop())\n    size = property(lambda self: sum([7]))\n"
    )
    client = debug(program(["Model()"], preamble))
    rows = client.expand("value0")
    assert [rows[name].text for name in ("first", "last", "alias", "title", "size")] == [*["Name()"] * 4, "7"]
    assert client.finish() == 0
    assert "used 2" in client.stdout


@pytest.mark.debuggers("pycharm")
@pytest.mark.parametrize(("step", "copies"), [("pass", 1), ("ASKED.append(1)", 2)])
def test_a_row_whose_text_comes_later_needs_no_copy_for_a_pure_length(debug, step, copies):
    preamble = (
        "import atexit\nASKED = []\natexit.register(lambda: print('asked', len(ASKED)))\n"
        "class Basket:\n    items = [1, 2, 3]\n"
        f"    def __len__(self):\n        {step}\n        return len(self.items)\n"
        "    __repr__ = lambda self: 'Basket()'.expandtabs()\n"
    )
    client = debug(program(["Basket()"], preamble))
    row = client.locals()["value0"]
    assert (row.text, row.raw["shape"]) == ("Basket()", "3")
    assert client.finish() == 0
    assert f"used {copies}" in client.stdout
    assert client.wait_for_output(r"asked (\d+)")[1] == "0"


@pytest.mark.debuggers("pycharm")
def test_a_container_whose_text_comes_later_needs_no_copy_until_then(debug):
    preamble = "class Item:\n    __repr__ = lambda self: 'Item()'.expandtabs()\n"
    client = debug(program(["[Item(), 1]", "{'key': Item()}"], preamble))
    assert [row.text for row in client.locals() if row.name.startswith("value")] == ["[Item(), 1]", "{'key': Item()}"]
    assert client.finish() == 0
    assert "forks 1 " in client.stdout


@pytest.mark.python(since=(3, 10))
def test_an_effect_that_a_proof_sees_coming_is_refused_with_no_fork(debug):
    preamble = (
        "import atexit, select, socket\nNEAR, FAR = socket.socketpair()\n"
        "atexit.register(lambda: print('arrived', len(select.select([FAR], [], [], 0)[0])))\n"
        "class Remote:\n    def __init__(self, key): self.key = key\n"
        "    def __repr__(self):\n        return str(NEAR.send(self.key.encode()))\n"
        "    size = property(lambda self: NEAR.send(b'size'))\n"
    )
    client = debug(program(["[Remote('a'), Remote('b'), 7]", "Remote('c')"], preamble))
    assert re.search(r"\[(<not evaluated: Remote.__repr__ uses a socket.*, ){2}7\]", client.find("value0").text)
    assert "Remote.size uses a socket" in client.find("value1", "size").text
    assert client.finish() == 0
    assert "forks 0 round trips 0" in client.stdout
    assert client.wait_for_output(r"arrived (\d)")[1] == "0"


@pytest.mark.debuggers("debugpy")
def test_an_effect_in_an_element_that_the_debugger_leaves_out_costs_nothing(debug, debugger, mode):
    preamble = (
        "import socket\nNEAR, FAR = socket.socketpair()\n"
        "class Remote:\n    def __repr__(self):\n        return str(NEAR.send(b'?'))\n"
    )
    shown, shown_if_nested = (256, 256) if debugger.name == "imitation" else (59, 19)
    client = debug(program([f"[*[0] * {shown}, Remote()]", f"[[*[0] * {shown_if_nested}, Remote()]]"], preamble))
    assert client.find("value0").text == f"[{'0, ' * shown}...]"
    assert client.find("value1").text == f"[[{'0, ' * shown_if_nested}...]]"


def test_a_str_that_writes_is_protected_wherever_the_debugger_asks_for_it(debug, debugger):
    preamble = (
        "import atexit\nCALLS = []\natexit.register(lambda: print('calls', len(CALLS)))\n"
        "class Query:\n    __repr__ = lambda self: 'Query()'\n    def run(self): pass\n"
        "    def __str__(self):\n        CALLS.extend([1])\n        return 'Query()'\n"
    )
    client = debug(program(["Query()", "Query().run"], preamble))
    assert "Query()" in client.find("value0").text
    assert "Query()" in client.evaluate("value1").text
    assert client.finish() == 0
    assert client.wait_for_output(r"calls (\d+)")[1] == "0"
    assert ("forks 0 " in client.stdout) == (debugger.name == "debugpy")


@pytest.mark.parametrize("size", [20_000, 200_000])
def test_the_items_touched_do_not_grow_with_the_container(debug, size):
    """The guard runs reprs in the program, where they can be counted."""
    preamble = (
        "import atexit, collections, dataclasses\n"
        "CALLS = []\natexit.register(lambda: print('calls', len(CALLS)))\n"
        "class Item:\n    def __repr__(self):\n        CALLS.extend([1])\n        return 'Item(' + 'x' * 50 + ')'\n"
        "class Stack(list): pass\n"
        "@dataclasses.dataclass\nclass Holder:\n    items: list\n    def method(self): pass\n"
        f"ITEMS = [Item()] * {size}\n"
    )
    values = ["collections.defaultdict(list, a=ITEMS)", "Holder(Stack(ITEMS))", "[Holder(ITEMS).method]"]
    client = debug(program(values, preamble), env={"SAFEINSPECT_MODE": "guard"})
    assert all("Item(xxx" in row.text for row in client.locals() if row.name.startswith("value"))
    assert client.finish() == 0
    assert int(client.wait_for_output(r"calls (\d+)")[1]) <= 250


@pytest.mark.parametrize(
    ("variables", "why"), [({"SAFEINSPECT_MODE": "static"}, "static mode"), ({"SAFEINSPECT_NEVER": "*.Item"}, "never")]
)
def test_the_settings_hold_back_pure_members_too(debug, variables, why):
    preamble = "class Item:\n    size = property(lambda self: 7)\n    __repr__ = lambda self: 'Item()'\n"
    client = debug(program(["Item()", "[Item()]"], preamble), env=variables)
    assert all(why in row.text for row in (client.find("value0"), client.find("value1"), client.find("value0", "size")))


@pytest.mark.debuggers("debugpy")
def test_rows_that_need_no_protection_use_none_of_the_requests_time(debug):
    preamble = (
        "import types\nclass Item:\n    __repr__ = lambda self: 'Item()'\n"
        "class Last:\n    __repr__ = lambda self: 'Last()'.expandtabs()\n"
    )
    value = "types.SimpleNamespace(**{f'a{index}': Item() for index in range(20_000)}, z=Last())"
    client = debug(program([value], preamble), env={"SAFEINSPECT_TIMEOUT": "0.5", "SAFEINSPECT_REQUEST_TIMEOUT": "1"})
    texts = [row.text for row in client.expand("value0")]
    assert (texts.count("Item()"), texts.count("Last()")) == (20_000, 1)


def test_many_elements_are_left_to_a_copy_which_is_quicker_than_proving_each(debug):
    preamble = "class Cell:\n    __repr__ = lambda self: 'Cell()'\n"
    client = debug(program(["[[Cell() for _ in range(50)] for _ in range(50)]"], preamble))
    assert sum("Cell()" in row.text for row in client.expand("value0")) == 50
    assert client.finish() == 0
    assert re.search("forks [1-3] ", client.stdout)
