"""Values that recurse without end, wherever a debugger meets them."""

import pytest

from harness import walk
from harness.clients import ClientError

CURSOR = """
import sys
sys.setrecursionlimit(1_000_000)

class Cursor:
    def __getattr__(self, name):
        return getattr(self.owner.source, name)

class Node:
    def __repr__(self):
        return "Node(%r)" % (self.other,)

def cycle():
    node = Node()
    node.other = node
    return node
"""
BLAME = "<recursion: Cursor.__getattr__ calls itself for 'owner' (app.py:6)>"
RETRYING = """
class Layered:
    def __getattr__(self, name):
        try:
            return getattr(self.primary, name)
        except Exception:
            return getattr(self.fallback, name)

def main():
    subject = Layered()
    print("done")  # BREAK
main()
"""


def test_hover_watch_and_console_name_the_culprit(debug):
    """Each way of evaluating gives the placeholder, the limit is untouched and later breakpoints still work."""
    client = debug(
        CURSOR
        + """
def main():
    subject = Cursor()
    first = 1  # BREAK
    print(sys.getrecursionlimit())  # BREAK
main()
"""
    )
    assert "Cursor object" in client.find("subject").text
    for expression, context in (("subject.owner", "hover"), ("subject.owner", "watch"), ("subject.owner", "repl")):
        row = client.evaluate(expression, context)
        assert (row.type, row.text, row.expandable) == ("Placeholder", BLAME, False)
    assert client.evaluate("[subject.owner]", "watch").text == BLAME
    assert "first" not in client.locals()
    client.resume_to_stop()
    assert "first" in client.locals()
    assert client.finish() == 0
    assert "1000000" in client.stdout


def test_recursion_that_is_caught_and_retried_ends(debug):
    """It would take 2**depth calls."""
    client = debug(RETRYING)
    assert client.find("subject").type == "Layered"
    assert client.evaluate("subject.colour").text.startswith("<recursion: Layered.__getattr__ calls itself")
    assert client.finish() == 0


def test_retried_recursion_is_fatal_without_protection(debug):
    """The control: the stock debugger hangs, or on 3.9 aborts."""
    client = debug(RETRYING, protected=False)
    client.timeout = 1
    with pytest.raises(ClientError):
        assert not client.evaluate("subject.colour").failed and client.locals()


def test_one_bad_element_costs_only_itself(debug):
    """In containers at any depth, and as a key."""
    client = debug(
        CURSOR
        + """
def main():
    subject = {"rows": [1, cycle(), "last"], cycle(): "by key", "set": {cycle()}}
    print("done")  # BREAK
main()
"""
    )
    blame = "<recursion: Node.__repr__ calls itself (app.py:10)>"
    assert f"'rows': [1, {blame}, 'last'], {blame}: 'by key'" in client.find("subject").text
    rows = walk(client, client.expand("subject"), depth=1, skip=lambda row: row.type not in ("list", "set"))
    assert [row.text for path, row in rows.items() if row.type == "Node"] == [blame, blame]
    assert any(path[0].startswith(blame) and "by key" in row.text for path, row in rows.items())
    assert client.finish() == 0


def test_an_object_whose_text_recurses_still_expands(debug):
    """It keeps its type and its stored state; so does one whose __dir__, __class__ or metaclass recurses."""
    client = debug(
        CURSOR
        + """
class Listing:
    level = 3
    def __dir__(self):
        return dir(self)

class Proxy(Cursor):
    level = 3
    @property
    def __class__(self):
        return self.target.__class__

class Registered(type):
    def __getattr__(cls, name):
        return cls.registry[name]

class Plugin(metaclass=Registered):
    level = 3

class Intercepting:
    def __getattribute__(self, name):
        return self.target

def main():
    node, listing, proxy, plugin, intercepting = cycle(), Listing(), Proxy(), Plugin(), Intercepting()
    node.level = intercepting.level = 3
    print("done")  # BREAK
main()
"""
    )
    for name in ("node", "listing", "proxy", "plugin", "intercepting"):
        assert client.find(name).type == name.capitalize()
        assert client.find(name, "level").text.endswith("3")
    assert client.find("listing", "dir()").text.startswith("<recursion: Listing.__dir__ calls itself")
    assert client.finish() == 0


def test_a_small_stack(debug):
    """The budget comes from the stack that the thread has."""
    client = debug(
        CURSOR
        + """
import threading
def main():
    subject = Cursor()
    print("done")  # BREAK
threading.stack_size(256 * 1024)
threading.Thread(target=main).start()
"""
    )
    assert client.evaluate("subject.owner").text == BLAME
    assert client.evaluate("subject.owner", "repl").text == BLAME
    assert client.finish() == 0


def test_a_stop_just_under_the_limit(debug):
    """A healthy value that needs some depth is still shown."""
    client = debug("""
        import inspect, sys
        class Deep:
            def __repr__(self, levels=100):
                return self.__repr__(levels - 1) if levels else "Deep()"
        def descend(levels):
            if levels:
                return descend(levels - 1)
            subject = Deep()
            print("done")  # BREAK
        sys.setrecursionlimit(200)
        descend(200 - len(inspect.stack(0)) - 45)
    """)
    assert client.find("subject").text.endswith("Deep()")
    assert client.finish() == 0


EXITING = """
import sys
class Config:
    path = "app.toml"
    @property
    def token(self):
        sys.exit("no token configured")
    @property
    def answer(self):
        raise KeyboardInterrupt
class Quitter:
    def __repr__(self):
        sys.exit("not loaded")
def main():
    subject, quitter = Config(), Quitter()
    print("done")  # BREAK
main()
"""


def test_exit_and_interrupt_are_placeholders(debug):
    """They are not exceptions that a member may simply show."""
    client = debug(EXITING)
    members = client.expand("subject")
    assert members["token"].text == client.evaluate("subject.token").text == "<raised: SystemExit: no token configured>"
    assert members["answer"].text == "<raised: KeyboardInterrupt>"
    assert "app.toml" in members["path"].text
    assert client.find("quitter").text == "<raised: SystemExit: not loaded>"
    assert client.finish() == 0


def test_exit_loses_the_row_without_protection(debug):
    """The control: the stock debugger hangs, dies or answers with an error."""
    client = debug(EXITING, protected=False)
    client.timeout = 1
    with pytest.raises((ClientError, AssertionError)):
        assert not client.evaluate("subject.token").failed


def test_globals_return_values_and_completions(debug):
    """None of them is a row of the locals."""
    client = debug(
        CURSOR
        + """
SHARED = cycle()
class Holder(Cursor):
    stored = 1
    def __dir__(self):
        return self.names
def main():
    subject = Holder()
    cycle()  # BREAK
    print("done")
main()
""",
        return_values=True,
    )
    assert client.globals()["SHARED"].text.startswith("<recursion: Node.__repr__")
    assert "stored" in client.completions("subject.sto")
    assert "subject" in client.completions("subj")
    client.step_over()
    assert [row.text[:25] for row in client.return_values()] == ["<recursion: Node.__repr__"]
    assert client.finish() == 0


def test_setting_a_variable(debug):
    """Neither the new value's text nor its truth can do harm, and a recursing expression changes nothing."""
    client = debug(
        CURSOR
        + """
class Untruthful(Node):
    def __bool__(self):
        return bool(self)
def main():
    target, other, source, cursor = 1, 2, Untruthful(), Cursor()
    source.other = source
    print(type(target).__name__, other)  # BREAK
main()
"""
    )
    assert client.set_variable(client.find("target"), "source").text.startswith("<recursion: Node.__repr__")
    client.set_variable(client.find("other"), "cursor.owner")
    assert client.finish() == 0
    assert "Untruthful 2" in client.stdout


def test_an_exception_stop(debug):
    """The exception's own text recurses."""
    client = debug(
        """
        import sys
        sys.setrecursionlimit(1_000_000)
        class Broken(Exception):
            def __str__(self):
                return str(self)
            __repr__ = __str__
        def fail():
            raise Broken
        try:
            fail()
        except Broken:
            print("done")
        """,
        exceptions=["raised"],
    )
    assert "<recursion: Broken.__str__ calls itself" in client.exception_text()
    with pytest.raises(ClientError):
        for _ in range(5):
            client.resume_to_stop()
    assert client.finish() == 0


def test_log_points_and_conditions(debug):
    """A message shows the placeholder, and a condition that recurses stops and says so."""
    client = debug(
        CURSOR
        + """
def main():
    subject, count = Cursor(), 3
    count += 1  # BREAK log got {subject.owner}
    count += 1  # BREAK if count == 3
    count += 1  # BREAK if subject.owner
    print("done")
main()
"""
    )
    assert client.find("count").text.endswith("5")
    client.wait_for_output("the condition 'subject.owner' gave <recursion: Cursor.__getattr__")
    assert client.finish() == 0
    assert client.output.count(BLAME) == 2


def test_stepping_through_the_constructor_of_a_proxy(debug):
    """The tracer reads self.__class__ at each return, to label the value."""
    client = debug(
        """
        import sys
        sys.setrecursionlimit(1_000_000)
        class Proxy:
            def __init__(self, target):
                self.prepare()
                self.prepare()
                self._target = target
            def prepare(self):
                return 1
            @property
            def __class__(self):
                return self._target.__class__
            def __getattr__(self, name):
                return getattr(self._target, name)
        def main():
            subject = Proxy([])  # BREAK
            subject = None
            print("done")  # BREAK
        main()
        """,
        return_values=True,
    )
    client.step_in()
    lines = []
    while client.frame.function != "main":
        lines.append(client.frame.line)
        assert client.find("self").type == "Proxy"
        client.step_over()
    assert lines[:3] == [5, 6, 7]
    client.resume_to_stop()
    assert client.frame.line == 18
    assert client.finish() == 0


@pytest.mark.debuggers("pycharm", "pydevd")
def test_asynchronous_loading(debug):
    """The text is left out at first, and asked for on another thread."""
    client = debug(
        CURSOR + "def main():\n    good, bad = [1], [cycle()]\n    print('done')  # BREAK\nmain()",
        env={"PYDEVD_LOAD_VALUES_ASYNC": "True"},
    )
    assert client.request(114, client.stop.thread, client.frame.id, "FRAME", 0).count("__pydevd_value_async") == 2
    loaded = client.locals()
    assert loaded["good"].text.endswith("[1]")
    assert "[<recursion: Node.__repr__" in loaded["bad"].text
    assert client.finish() == 0


@pytest.mark.debuggers("pycharm")
def test_paging(debug):
    """A later page holds a bad element, which expands."""
    client = debug(CURSOR + "def main():\n    items = [*range(150), cycle()]\n    print('done')  # BREAK\nmain()")
    page = client.children(client.find("items"), offset=100)
    assert page.names[:2] == ["100", "101"]
    assert page["150"].text.startswith("<recursion: Node.__repr__")
    assert "other" in client.children(page["150"])
    assert client.finish() == 0
