"""Healthy values read exactly as they do in the stock debugger."""

import itertools
import re

import pytest

from harness import walk

EVERYDAY = """
import collections, dataclasses, datetime, decimal, enum, fractions, pathlib, types

@dataclasses.dataclass
class Point:
    x: int
    y: float
    @property
    def mirrored(self):
        return Point(-self.x, self.y)
    @property
    def broken(self):
        return {}["missing"]
    @property
    def absent(self):
        raise AttributeError("absent")
    @property
    def exhausted(self):
        return next(iter(()))
    @property
    def handler(self):
        return len
    @property
    def _norm(self):
        return abs(self.x)

class Colour(enum.Enum):
    RED = 1

class Slotted:
    __slots__ = ("unset", "value", "__private")
    def __init__(self):
        self.value, self.__private = "\\u00fc<&>%20\\"'\\t\\x01", 5

class Forwarder:
    def __init__(self, target):
        self.target = target
    def __getattr__(self, name):
        return getattr(self.target, name)
    def __dir__(self):
        return dir(self.target)

class Stack(list):
    kind = int

class Spoken:
    def __str__(self):
        return "spoken"
    def __len__(self):
        return 7

class Simple:
    _size = 2
    size = property(lambda self: self._size)
    def __repr__(self):
        return f"{type(self).__name__}({self.size!r})"
    def __str__(self):
        return "simple %d" % self.size

class Failing:
    def __repr__(self):
        raise ValueError("no text")

def main():
    subject = Point(1, 2.5)
    scalars = (None, True, 10**30, 1.5, 2j, "text\\n", "", b"\\x00", bytearray(b"ab"), range(3), ...)
    nested = {"rows": [Point(3, 4.0)], (1, 2): {3}, "__dunder__": len, Colour.RED: frozenset([4])}
    counts, queue = collections.Counter("abca"), collections.deque([1, 2], maxlen=5)
    ordered, defaults = collections.OrderedDict(b=1, a=2), collections.defaultdict(list, key=[1])
    pair = collections.namedtuple("Pair", "left right")(1, 2)
    day, price, path = datetime.date(2020, 2, 29), decimal.Decimal("1.10"), pathlib.PurePosixPath("a/b.txt")
    colour, slotted, forwarder, error = Colour.RED, Slotted(), Forwarder(Point(5, 6.0)), KeyError("id")
    stack, spoken, failing, space = Stack([1]), Spoken(), Failing(), types.SimpleNamespace(a=1)
    long_list, long_dict, long_text = list(range(1200)), dict.fromkeys(range(700)), "x" * 100_000
    loop, simple, simples = [], Simple(), {"key": [Simple()]}
    loop.append(loop)
    function, cls, _protected = main, Spoken, fractions.Fraction(1, 3)
    print("done")  # BREAK
main()
"""
TABLES = """
import numpy, pandas
def main():
    subject = numpy.arange(12.0).reshape(3, 4)
    table = pandas.DataFrame({"city": ["Oslo", "Lima"], "size": [1, 2]})
    mixed = [subject, numpy.float32(1.5)]
    print("done")  # BREAK
main()
"""
PATH_CACHE = r"\(\('path', '_\w+_cached'"
# Sets are in the same order, and the limits are the shipped ones.
AS_SHIPPED = {"PYTHONHASHSEED": "0", "SAFEINSPECT_TIMEOUT": None, "SAFEINSPECT_REQUEST_TIMEOUT": None}
EXPRESSIONS = (
    *(
        "subject",
        "subject.mirrored.x",
        "nested['rows'][0]",
        "scalars[-2]",
        "scalars[1:3]",
        "scalars[1]",
        "scalars[1.0]",
        "subject.x + 1",
    ),
    *("subject.broken", "subject.nothing", "nothing", "scalars[99]", "1 +", "len(scalars)", "slotted.__private"),
    *("scalars[nothing:]", "subject.broken[1:]", "scalars[-subject.x :: 2]", "nested[1, 2]", "subject[1:]"),
)


def shown(rows):
    """What an editor shows, without the addresses, which differ from run to run."""
    return [
        re.sub(
            r"0x[0-9a-fA-F]*|[0-9a-f]{4,}>|\d{9,15}\b",
            "ADDRESS",
            repr((path, row.type, row.text, row.expandable, row.evaluate_name, rest)),
        )
        for path, row in rows.items()
        for rest in [{key: value for key, value in row.raw.items() if key != "variablesReference"}]
    ]


def is_shut(row):
    """Below these, the stock debugger shows the marks of its own looking."""
    is_code = row.name.startswith("__") or "method" in row.type or row.type in ("function", "module")
    # It adds "default_factory" as a key, fills a path's caches, and names a shared list after its last owner.
    return is_code or row.name in ("default_factory", "parent") or (row.evaluate_name or "").startswith("path.")


def differences(found, expected):
    """The first few, since pytest takes minutes to explain two such lists."""
    return [pair for pair in itertools.zip_longest(found, expected) if pair[0] != pair[1]][:3]


def look(client, depth):
    return shown(walk(client, client.locals(), depth, is_shut))


def test_everyday_values(debug, mode):
    """Names, types, text, order, groups and the expression for editing, three levels down."""
    stock, protected = (debug(EVERYDAY, protected=on, env=AS_SHIPPED) for on in (False, True))
    expected, found = look(stock, 2), look(protected, 2)
    if mode == "guard":
        # From 3.12 the stock debugger fills these by reading the getters next to them, which the guard undoes.
        expected, found = ([row for row in rows if not re.match(PATH_CACHE, row)] for rows in (expected, found))
    assert len(expected) > 200
    assert differences(found, expected) == []
    assert "safeinspect" not in protected.output


def test_expressions(debug, mode):
    """Hover, watch and the console, with their errors."""
    stock, protected = (debug(EVERYDAY, protected=on) for on in (False, True))
    for context in ("hover", "watch"):
        expected, found = (
            shown({source: client.evaluate(source, context) for source in EXPRESSIONS}) for client in (stock, protected)
        )
        assert found == expected
    for source in ("subject", "None", "value = 3", "value", "long_text"):
        assert protected.evaluate(source, "repl").text == stock.evaluate(source, "repl").text
    assert protected.completions("subject.mi") == stock.completions("subject.mi") == ["mirrored"]


@pytest.mark.libraries
def test_arrays_and_tables(debug, mode):
    """The debuggers' numpy and pandas plugins still make the rows."""
    stock, protected = (debug(TABLES, protected=on, env=AS_SHIPPED) for on in (False, True))
    expected = look(stock, 1)
    assert len(expected) > 30
    assert differences(look(protected, 1), expected) == []


def test_objects_are_freed_as_soon_as_without_a_look(debug, mode):
    """An empty slot and a raising member each give an exception that holds the object."""
    client = debug("""
        import gc, weakref

        class Basket:
            __slots__ = ("empty", "_empty", "__weakref__")
            discount = property(lambda self: self.voucher)
            parent = property(lambda self: self.parent)

            def __repr__(self):
                return "Basket()"

        def work():
            basket = Basket()
            return weakref.ref(basket)  # BREAK

        gc.disable()
        print("freed", work()() is None)
    """)
    assert "parent" in [row.name for row in client.expand("basket")]
    assert client.evaluate("basket.discount", "hover").failed
    assert client.finish() == 0
    assert "freed True" in client.stdout


@pytest.mark.usefixtures("generous_limits")
@pytest.mark.parametrize("action", ["error", "always"])
def test_a_deprecated_member_is_read_in_silence(debug, mode, action):
    """The debuggers ignore its warning. At the second stop a copy has been made before any request."""
    client = debug(
        f"""
        import warnings

        def deprecated(self):
            warnings.warn("use length", DeprecationWarning)
            return 3

        class Shelf:
            size = property(deprecated)

            def __repr__(self):
                return "Shelf()".strip()

        class Ruled:
            size = property(deprecated)

        def work():
            shelf, ruled = Shelf(), Ruled()
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter({action!r})
                for _ in range(2):
                    filters = list(warnings.filters)  # BREAK
                print("caught", len(caught), warnings.filters == filters, filters[0][0])

        work()
        """,
        env={"SAFEINSPECT_LIVE": "*.Ruled.size"},
    )
    for move_on in (client.resume_to_stop, client.finish):
        assert [client.find(name, "size").text.removeprefix("int: ") for name in ("shelf", "ruled")] == ["3", "3"]
        move_on()
    assert f"caught 0 True {action}" in client.stdout
