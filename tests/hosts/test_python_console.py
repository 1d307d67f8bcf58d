"""PyCharm's Python Console: its real code, on a stand-in for its transport."""

import contextlib
import textwrap

import pytest

from harness.clients import Died, Refused, Setup, marked_breakpoints
from harness.comparing import EVERYDAY, differences, look, shown
from harness.python_console import PythonConsole
from safeinspect.cli.clients.line import LOOPBACK, VERSION

pytestmark = [pytest.mark.debuggers("pycharm"), pytest.mark.usefixtures("generous_limits")]

LOADING = pytest.mark.parametrize("loads_later", [False, True], ids=["at once", "asynchronously"])
# The same values, as the console's own variables.
VARIABLES = EVERYDAY.partition("def main():")[0] + textwrap.dedent(
    EVERYDAY.partition("def main():\n")[2].partition('    print("done")')[0].replace("= main,", "= lambda: 0,")
)
HOSTILE = """
import ctypes, sys
sys.setrecursionlimit(10**6)

class Endless:
    def __getattr__(self, name):
        return self.target
    def __repr__(self):
        return repr(self)

class Account:
    owner, reads = "Ada", 0
    @property
    def counted(self):
        self.reads += sum([1])
        return self.reads
    @property
    def parent(self):
        return next(map(getattr, [self], ["parent"]))
    @property
    def saved(self):
        with open("saved.txt", "a") as file:
            file.write("x")
        return ["written"]

endless, account, number = Endless(), Account(), 42
"""
CRASHING = """
import ctypes
class Broken:
    '''Its manual.'''
    size = 3
    handle = property(lambda self: ctypes.string_at(0))
    def __repr__(self):
        return ctypes.string_at(0)
broken, number = Broken(), 42
mixed = [1, broken]
"""


@pytest.fixture
def console(debugger, tmp_path):
    """console(code) starts a console and enters the code."""
    with contextlib.ExitStack() as consoles:

        def console(code, *, protected=True, loads_later=False, **env):
            env = {"SAFEINSPECT": int(protected), "PYDEVD_LOAD_VALUES_ASYNC": loads_later, "PYTHONHASHSEED": 0, **env}
            started = consoles.enter_context(PythonConsole(debugger.python, debugger.folder, tmp_path, env))
            started.enter(code)
            return started

        yield console


@LOADING
@pytest.mark.linux
def test_the_rows_under_a_value_agree_with_a_row_that_rests_on_a_sibling(console, loads_later):
    program = """
class Message:
    _parsed = []
    body = property(lambda self: self._parsed.extend([["subject"]]))
    headers = property(lambda self: next(iter(self._parsed), None))

message = Message()
"""
    client = console(program, loads_later=loads_later)
    headers = client.children(client.locals()["message"])["headers"]
    assert "subject" in headers.text
    assert "subject" in client.children(headers)["0"].text
    assert client.evaluate("Message._parsed").text.endswith("[]")
    client.call("changeVariable", "message.headers[0]", "'sender'")
    client.enter("print('parsed', Message._parsed)")  # The console queues both, so this follows the assignment.
    assert client.wait_for_output(r"parsed (\[.*\])").group(1) == "[['sender']]"


DECK = """
import functools, os, random

class Card:
    def __init__(self, rank): self.rank, self.is_marked = rank, False
    def __repr__(self): return str(self.rank)

class Deck:
    cards = functools.cached_property(lambda self: {cards})

deck, pack, draw = Deck(), list(map(Card, range(40))), random.SystemRandom().sample
"""


def check_that_the_shown_card_is_marked(client):
    card = client.children(client.find("deck", "cards"))["07"]
    client.call("changeVariable", "deck.cards[7].is_marked", "True")
    client.enter("print('marked', [card for card in deck.cards if card.is_marked])")
    assert client.wait_for_output(r"marked \[(.*)\]").group(1) == card.text


@LOADING
@pytest.mark.parametrize("collect", ["set", "list"])
def test_an_item_opens_as_its_row_although_each_call_orders_them_anew(console, mode, loads_later, collect):
    client = console(DECK.format(cards=f"{collect}(map(Card, draw(range(50), 50)))"), loads_later=loads_later)
    rows = [row for row in client.children(client.find("deck", "cards")) if row.type == "Card"]
    assert sorted(int(row.text) for row in rows) == list(range(50))
    assert [client.children(row)["rank"].text for row in rows[:5]] == [row.text for row in rows[:5]]


@pytest.mark.linux
def test_a_value_that_is_set_under_an_item_of_a_reordered_list_goes_to_that_item(console):
    check_that_the_shown_card_is_marked(console(DECK.format(cards="list(map(Card, draw(range(50), 50)))")))


@pytest.mark.linux
def test_no_other_item_is_set_in_the_place_of_one_that_is_missing(console, tmp_path):
    client = console(DECK.format(cards="pack[20:] if os.path.exists('dealt') else pack[:20]"))
    client.children(client.find("deck", "cards"))
    (tmp_path / "dealt").touch()
    with pytest.raises(Refused):
        client.call("changeVariable", "deck.cards[7].is_marked", "True")
    client.wait_for_output("was not set: the item was not found again")
    check_that_the_shown_card_is_marked(client)


@LOADING
def test_healthy_values_read_as_before(console, mode, loads_later):
    stock, protected = (console(VARIABLES, protected=on, loads_later=loads_later) for on in (False, True))
    expected, found = ([row for row in look(each, 1) if "'path', '_" not in row] for each in (stock, protected))
    assert len(expected) > 200
    assert differences(found, expected) == []
    for ask in (
        lambda each: {row.name: row for row in each.locals(group=1) if row.name != "__builtins__"},
        lambda each: {row.name: row for row in each.children(each.find("long_list"), offset=100)},
        lambda each: {code: each.evaluate(code) for code in ("subject.mirrored", "subject.broken", "len(pair)", "1 +")},
        lambda each: {code: each.evaluate(code, trim=False) for code in ("long_text", "None", "nothing")},
    ):
        assert differences(shown(ask(protected)), shown(ask(stock))) == []
    for request in (("getCompletions", "", "subject.mi"), ("getCompletions", "", "spo"), ("getDescription", "Point")):
        assert protected.call(*request) == stock.call(*request)
    assert protected.load([("len(pair)",), ("pair", "left")]) == stock.load([("len(pair)",), ("pair", "left")])
    assert protected.call("getVariable", "nothing") == []
    assert "safeinspect" not in protected.output


@pytest.mark.linux
@LOADING
def test_a_crash_is_a_placeholder(console, loads_later):
    with pytest.raises(Died):
        console(CRASHING, protected=False, loads_later=loads_later).locals()
    protected = console(CRASHING, loads_later=loads_later)
    rows = protected.locals()
    assert rows["broken"].text.startswith("<crash: SIGSEGV in Broken.__repr__")
    assert rows["mixed"].text.startswith("[1, <crash: SIGSEGV")
    assert rows["number"].text == "42"
    members = protected.children(rows["broken"])
    assert (members["handle"].text[:7], members["size"].text) == ("<crash:", "3")
    for expression in ("broken", "broken.handle", "str(broken)"):
        assert protected.evaluate(expression).text.startswith("<crash:")
    assert {"handle", "size"} <= set(protected.completions("broken."))
    assert protected.call("getDescription", "broken.handle").startswith("<crash:")
    protected.enter("print('alive', number)")
    assert protected.wait_for_output("alive 42")


@LOADING
def test_a_look_neither_recurses_nor_changes_anything(console, mode, loads_later, tmp_path):
    protected = console(HOSTILE, loads_later=loads_later)
    assert protected.find("endless").text.startswith("<recursion:")
    members = protected.children(protected.find("account"))
    assert members["parent"].text.startswith("<recursion:")
    assert (members["owner"].text, members["counted"].text) == ("Ada", "1")
    assert protected.evaluate("account.reads").text == "0"
    assert "counted" in protected.completions("account.")
    protected.enter("print('reads', account.reads)")
    assert protected.wait_for_output(r"reads (\d+)")[1] == "0"
    assert not (tmp_path / "saved.txt").exists()


def test_a_click_runs_once_and_is_not_repeated_after_a_command(console, mode, tmp_path):
    protected = console(HOSTILE)
    result = protected.click(protected.find("account", "saved"))
    assert protected.children(result)["0"].text == "written"
    protected.enter("number += 1")
    assert protected.children(result) == []  # The IDE opens the same paths again.
    assert (tmp_path / "saved.txt").read_text() == "x"
    assert protected.find("number").text == "43"


def test_the_pane_holds_no_value_and_follows_the_program(console, mode):
    protected = console("""
        import gc, threading, weakref
        gc.disable()
        class Box:
            size = property(lambda self: len(self.items))
        box, go, done = Box(), threading.Event(), threading.Event()
        box.items, reference = [], weakref.ref(box)
        threading.Thread(target=lambda: (go.wait(), box.items.append(1), print("appended"))).start()
    """)
    assert protected.find("box", "size").text == protected.evaluate("box.size").text == "0"
    protected.evaluate("go.set()")
    protected.wait_for_output("appended")
    assert protected.find("box", "size").text == "1"
    protected.call("changeVariable", "box.items", "[1, 2]")
    protected.enter("print('size', box.size); del box; print('freed', reference() is None)")
    assert protected.wait_for_output(r"size (\d)\s+freed (\w+)").groups() == ("2", "True")


@pytest.mark.libraries
def test_with_ipython(console, mode):
    stock, protected = (console(VARIABLES, protected=on, IPYTHONENABLE=True) for on in (False, True))
    assert differences(look(protected, 0), look(stock, 0)) == []
    protected.enter(HOSTILE)
    assert protected.evaluate("type(get_ipython()).__name__").text == "PyDevTerminalInteractiveShell"
    assert protected.find("endless").text.startswith("<recursion:")


def test_a_debugger_that_is_attached_later_is_protected_too(console, new_client, write):
    path = write(HOSTILE + "print('done')  # BREAK")
    protected, client = console("number = 1"), new_client()
    assert protected.find("number").text == "1"
    protected.call("connectToDebugger", client.port, LOOPBACK, {}, {})
    client.accept(Setup(marked_breakpoints(path)))
    client.request(VERSION, "1.1")  # The console does not wait for the breakpoints, and this follows them.
    protected.call(
        "execMultipleLines", f"import pydevd; pydevd.get_global_debugger().enable_tracing(); runfile({str(path)!r})"
    )
    client.wait_for_stop()
    assert client.find("account", "parent").text.startswith("<recursion:")
    client.resume()
    protected.wait_for_command()
    assert protected.find("endless").text.startswith("<recursion:")
