"""Where PyCharm's own debugpy differs from the stock one. The rest of this folder runs under it too."""

import pytest

from harness.comparing import EVERYDAY, differences, look, shown
from harness.counting import COUNTING

pytestmark = pytest.mark.debuggers("imitation")

PROGRAM = """
import collections, ctypes, decimal, os, sys, types
CALLS = []

class Feed:
    def __len__(self):
        CALLS.append("len")
        return 3

class Grid:
    shape = property(lambda self: CALLS.append("shape") or (2, 2))
    dtype = property(lambda self: CALLS.append("dtype") or "int8")
    def __repr__(self):
        CALLS.append("repr")
        return "Grid()"

class Mixed:
    zulu, alpha, _module, _function, _plain, module, cls = 1, 2, os, len, 3, os, int
    _computed = property(lambda self: sys)

class Handle:
    def __len__(self):
        os.abort()
    def __repr__(self):
        return "Handle()"

class Broken:
    def __repr__(self):
        return ctypes.string_at(0)

def main():
    number, xs, subject = 42, [1], SUBJECT
    print("calls", CALLS, xs)  # BREAK
main()
"""
IPYTHON = {"CONSOLE_USES_IPYTHON": True}


def program(subject):
    return PROGRAM.replace("SUBJECT", subject)


def test_rows_are_the_forks_own_and_its_probes_change_nothing(debug, mode):
    """The last element of the long list lies past what the stock formatter reads."""
    source = program("[Feed(), Grid(), [0] * 100 + [Grid()]]")
    stock, protected = (debug(source, protected=on) for on in (False, True))
    assert differences(look(protected, 1), look(stock, 1)) == []
    hints = protected.find("subject", "1").raw["presentationHint"]["attributes"]
    assert (hints[0], hints[2:]) == ("qualifiedType: __main__.Grid", ["shape: (2, 2)", "dtype: int8"])
    assert stock.finish() == protected.finish() == 0
    assert "'dtype'" in stock.stdout
    assert "calls [] [1]" in protected.stdout


@pytest.mark.parametrize(
    "presentation", [None, {"protected": "group"}, {"protected": "hide"}, {"all": "inline"}], ids=str
)
def test_groups_and_order_are_the_forks_own(debug, mode, presentation):
    """A module is special even under a protected name."""
    source, options = program("Mixed(); price = decimal.Decimal(1)"), {"variablePresentation": presentation}
    stock, protected = (debug(source, protected=on, options=options) for on in (False, True))

    def names(client, name):
        return [(row.name, client.children(row).names if not row.type else []) for row in client.expand(name)]

    for name in ("subject", "price"):
        assert names(protected, name) == names(stock, name)
    if not presentation:
        assert protected.expand("price").names == ["Special Variables", "real", "imag"]
        assert protected.expand("subject").names == ["Special Variables", "zulu", "alpha", "_function", "_plain"]


def test_each_context_has_the_forks_text(debug, mode):
    stock, protected = (debug(program("'x' * 6000"), protected=on) for on in (False, True))
    for context in ("hover", "watch", "variables", "clipboard", "repl", "pydevConsole"):
        sources = ("subject", "[subject] * 300", "None", "Grid()", "xs.nothing")
        expected, found = (
            shown({code: each.evaluate(code, context) for code in sources}) for each in (stock, protected)
        )
        assert differences(found, expected) == [], context
    assert len(protected.evaluate("subject", "variables").text) == 6000
    assert protected.evaluate("None", "pydevConsole").text == "None"


def test_loading_on_demand(debug, mode):
    stock, protected = (
        debug(EVERYDAY, protected=on, env={"PYDEVD_LOAD_VALUES_ON_DEMAND": True}) for on in (False, True)
    )
    assert differences(look(protected, 0), look(stock, 0)) == []
    assert (protected.find("subject").text, protected.find("subject", "x").text) == ("__pydevd_value_on_demand", "1")
    for context in ("hover", "watch", "variables"):
        assert protected.evaluate("subject", context).text == "Point(x=1, y=2.5)"


def test_a_large_value_that_the_fork_would_read_whole_is_cut(debug, mode):
    """Under the guard nothing could stop the built-in repr that the fork calls."""
    client = debug(
        program("collections.defaultdict(list, rows=[[types.SimpleNamespace(a='x' * 999)] * 10**4] * 10**4)")
    )
    assert client.find("subject").text.startswith("defaultdict(<class 'list'>, {'rows': [[namespace(a='xxx")


def test_large_plain_values_keep_the_forks_text(debug, mode):
    source = program("dict.fromkeys(range(50_000, 0, -1)); data, words = bytes(10**5), {*range(10**5)}")
    stock, protected = (debug(source, protected=on) for on in (False, True))
    assert differences(look(protected, 0), look(stock, 0)) == []


def test_plain_values_are_shown_in_static_mode(debug):
    rows = debug(program("Feed()"), env={"SAFEINSPECT_MODE": "static"}).locals()
    assert (rows["number"].text, rows["xs"].text) == ("42", "[1]")
    assert "static mode" in rows["subject"].text


@pytest.mark.linux
def test_plain_values_need_no_fork(debug):
    client = debug(COUNTING + program("{'key': (1.5, None)}") + "print('forks', Counts.forks)")
    assert client.find("subject", "'key'").text == "(1.5, None)"
    assert client.finish() == 0
    assert "forks 0" in client.stdout


@pytest.mark.linux
@pytest.mark.libraries
def test_its_console_is_protected_and_the_pane_follows_it(debug, tmp_path):
    client = debug(program("Handle()"), env={**IPYTHON, "IPYTHONDIR": tmp_path})
    client.timeout = 60
    assert (client.find("subject").text, client.find("xs").text) == ("Handle()", "[1]")
    client.evaluate("xs.append(2)", "pydevConsole")
    assert client.find("xs").text == "[1, 2]"
    client.evaluate("len(subject)", "pydevConsole")
    client.evaluate("Broken()", "pydevConsole")
    assert client.finish() == 0
    assert "<crash: SIGABRT in __len__ (app.py:22), tried in a copy" in client.output
    assert "<crash: SIGSEGV in Broken.__repr__" in client.output
    assert "calls [] [1, 2]" in client.stdout


@pytest.mark.linux
def test_a_refused_command_is_not_run_when_ipython_turns_out_to_be_missing(debug):
    client = debug(program("Handle(); sys.modules['IPython'] = None"), env=IPYTHON)
    assert client.evaluate("len(subject)", "pydevConsole").text.startswith("<crash: SIGABRT")
    client.evaluate("xs.append(len(subject)); xs.append(3)", "pydevConsole")
    assert client.evaluate("xs.append(2)", "pydevConsole").text == "None"
    assert client.finish() == 0
    assert "calls [] [1, 2]" in client.stdout


def test_its_console_without_ipython_is_no_look(debug, mode):
    client = debug(program("Grid()"))
    assert client.evaluate("subject.shape", "pydevConsole").text == "(2, 2)"
    assert client.finish() == 0
    assert "calls ['shape']" in client.stdout
