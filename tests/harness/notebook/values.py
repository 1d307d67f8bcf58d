"""Values for the tests of notebooks and terminals, as source for a cell or a program."""

import re

HOSTILE = """\
import ctypes, time
class Crashing{n}:
    "It has a docstring."
    def __repr__(self):
        return ctypes.string_at(0)
    __len__ = _repr_html_ = __repr__
class Recursing{n}:
    def __repr__(self):
        return self.name
    def __getattr__(self, name):
        return getattr(self.target, name)
    __len__ = __repr__
class Sleeping{n}:
    def __repr__(self):
        time.sleep(3600)
    __len__ = __repr__
class Counting{n}:
    reads = 0
    def __repr__(self):
        self.reads += 1
        return "Counting()"
class Holder{n}:
    plain = 1
    @property
    def fatal(self):
        return ctypes.string_at(0)
    @property
    def endless(self):
        return self.endless
    @property
    def slow(self):
        time.sleep(3600)
    @property
    def computed(self):
        return sorted({{"b", "a"}})
crashing, recursing, sleeping, counting = Crashing{n}(), Recursing{n}(), Sleeping{n}(), Counting{n}()
holder, healthy = Holder{n}(), [1, 2]
__import__("sys").setrecursionlimit(10**6)  # The recursion now overflows the stack.
"""
HEALTHY = """\
import collections, dataclasses, datetime, decimal, enum, pathlib
import numpy, pandas
@dataclasses.dataclass
class Point:
    "A place."
    x: int
    tags: list
class Account:
    def __init__(self, owner="nobody"):
        self.owner, self._secret, self.nothing = owner, {1, 2}, None
    def __repr__(self):
        return f"Account({self.owner.title().expandtabs()})"
    def __len__(self):
        return 3
    def __call__(self, amount: int = 5):
        "Pays."
    def _repr_html_(self):
        return "<b>account</b>"
    @property
    def history(self):
        return {"opened": [Point(1, [])], 2: "two"}
    @property
    def broken(self):
        raise ValueError("not ready")
class Colour(enum.Enum):
    RED = 1
def function(first, second=Point(0, [])):
    "Does nothing."
number, text, nothing, numbers = 1.5, "two\\nlines " * 40, None, list(range(130))
mapping = {"point": Point(2, ["a"]), "items": 1, 3: [Account()], (1, 2): 0, "[0]": "odd"}
ordered, members = collections.OrderedDict(a=1), {3, 4}
point, account, colour, method = Point(1, ["b"]), Account("ann"), Colour.RED, Account().__call__
day, price, path = datetime.datetime(2020, 1, 2), decimal.Decimal("1.50"), pathlib.PurePosixPath("a/b")
array, large = numpy.arange(6).reshape(2, 3), numpy.zeros(200_000)
a_table_with_a_long_name = pandas.DataFrame({"a": range(100), "b": 0.5})
series = a_table_with_a_long_name["a"]
"""

LIMITS = {"SAFEINSPECT_TIMEOUT": "0.75", "SAFEINSPECT_REQUEST_TIMEOUT": "30"}
PLACEHOLDERS = {
    "crashing": r"<crash: SIGSEGV in Crashing\d+\.",
    "recursing": r"<recursion: Recursing\d+\.__getattr__ calls itself",
    "sleeping": r"<(not evaluated|timeout): Sleeping\d+\.\w+ (sleeps|took over)",
}


def assert_placeholders(text_of):
    for name, placeholder in PLACEHOLDERS.items():
        text = text_of(name)
        assert re.search(placeholder, text), text
