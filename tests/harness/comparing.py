"""Comparing a protected session's rows with those of the stock tool."""

import itertools
import re

from harness.looking import walk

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

class Storing(Simple):
    class Nested:
        def __repr__(self):
            size = self.size = 3
            return f"<Nested & {size}>"
        def __init__(self):
            self.size = 3
    def __init__(self):
        self._size, self.nested = 2, self.Nested()
    @property
    def size(self):
        self._size = 2
        return self._size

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
    storing = Storing()
    function, cls, _protected = main, Spoken, fractions.Fraction(1, 3)
    print("done")  # BREAK
main()
"""


def shown(rows):
    """What an editor shows, without the addresses, which differ from run to run."""
    return [
        re.sub(
            r"0x[0-9a-fA-F]*|[0-9a-f]{4,}>|\d{9,15}\b|(?<= \()\d{6,8}(?=\))",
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
