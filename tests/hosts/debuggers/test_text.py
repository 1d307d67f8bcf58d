"""Text from objects stays text, and is cut as the debugger cuts it."""

import re

import pytest

AWKWARD = r"""
class Odd:
    def __init__(self, text):
        self.text = text
    def __repr__(self):
        return self.text
    @property
    def exits(self):
        raise SystemExit(self.text)

def main():
    markup, control, surrogate = Odd('<a b="c">&amp;%41</a>'), Odd("a\x00\x1b\n\tb"), Odd("a\ud800b")
    plain, named = "a\ud800b", type("N\x01<&", (), {})()
    long = Odd("start" + "x" * 200_000 + "end")
    many = list(range(50))
    print("done")  # BREAK
main()
"""


def test_awkward_characters(debug):
    """No row is lost, and a placeholder stays on one line."""
    client = debug(AWKWARD)
    rows = client.locals()
    assert rows["markup"].text.endswith('<a b="c">&amp;%41</a>')
    assert rows["control"].text.endswith("a\x00\x1b\n\tb")
    for name in ("surrogate", "plain"):
        assert "a\ud800b" in rows[name].text or r"a\ud800b" in rows[name].text
    assert rows["named"].type.endswith("<&")
    assert client.find("control", "exits").text == r"<raised: SystemExit: a\x00\x1b\n\tb>"
    assert client.find("markup", "exits").text == '<raised: SystemExit: <a b="c">&amp;%41</a>>'
    assert client.finish() == 0


def test_copying_gives_the_whole_value(debug, debugger):
    """The pane has it cut. PyCharm's debugpy has a context of its own for the whole text."""
    context = "variables" if debugger.name == "imitation" else "clipboard"
    client = debug(AWKWARD)
    assert len(client.find("long").text) < 70_000
    assert client.evaluate("long", context).text.endswith("start" + "x" * 200_000 + "end")
    assert client.finish() == 0


@pytest.mark.debuggers("debugpy")
def test_hexadecimal_format(debug, debugger):
    """DAP's format options reach the formatter, in rows and in names. PyCharm's plugin for text ignores them."""
    client = debug(AWKWARD)
    reference = client.find("many").address.reference
    rows = client.request("variables", variablesReference=reference, format={"hex": True})["body"]["variables"]
    (row,) = (row for row in rows if row["name"] == "0x1f")
    assert row["value"] == ("31" if debugger.name == "imitation" else "0x1f")
    assert client.finish() == 0


def test_an_element_whose_attributes_raise_costs_the_container_nothing(debug):
    """debugpy by itself shows only the exception, or only the length."""
    client = debug("""
        import collections
        class Locked:
            def __getattribute__(self, name):
                raise RuntimeError("locked")
            def __repr__(self):
                return "Locked()"
        def main():
            flat, nested = ["first", Locked(), "last"], {"first": (Locked(), "last")}
            defaults = collections.defaultdict(list, first=Locked(), last=1)
            print("done")  # BREAK
        main()
    """)
    rows = client.locals()
    for name in ("flat", "nested", "defaults"):
        assert re.search(r"'first'.*Locked\(\).*'last'", rows[name].text), rows[name].text
    assert client.finish() == 0
