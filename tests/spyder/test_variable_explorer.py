import pytest

from harness import ends

OFF = {"SAFEINSPECT": "0"}
HEALTHY = """
import collections, dataclasses, datetime, decimal, enum, pathlib, types, weakref
import numpy as np, pandas as pd
class Colour(enum.IntEnum):
    RED = 1
@dataclasses.dataclass
class Point:
    x: int
    size: int = 3
class Grid:
    shape = property(lambda self: (np.int64(2), 3))
class Sized:
    def __len__(self):
        return 7
class Failing:
    def __len__(self):
        raise ValueError
class Disguised:
    __class__ = property(lambda self: list)
    def __len__(self):
        return 2
nothing, number, text, raw, huge = None, 1.5, "é" * 100, b"ab", 10**5000
colour, point, grid, sized, failing, disguised = Colour.RED, Point(1), Grid(), Sized(), Failing(), Disguised()
proxy, space, queue = weakref.proxy(sized), types.SimpleNamespace(shape=(1, 2)), collections.deque([1])
moment, path, money = datetime.datetime(2020, 1, 2), pathlib.Path("a/b"), decimal.Decimal(2)
array, scalar, masked = np.arange(40.0).reshape(5, 8), np.float32(2), np.ma.array([1, 2])
frame = pd.DataFrame({"a": [1, 2], 3: [4, 5]})
series, index, generator = frame.a, frame.columns, (each for each in "ab")
nested = [1, colour, array, {"k": [moment, point], path: frame}, (scalar, [[colour]]), *range(20)]
"""
FATAL = """
import ctypes
class Fatal:
    def __len__(self):
        return len(ctypes.string_at(0))
fatal = Fatal()
"""
HOSTILE = """
import socket, time
import numpy as np
class Counter:
    reads = 0
    def __len__(self):
        self.reads += 1
        return 4
class Stream:
    def __len__(self):
        return len(_ours.recv(4))
class Stuck:
    @property
    def shape(self):
        while True:
            pass
class Proxy:
    @property
    def __class__(self):
        return self.target.__class__
    def __getattr__(self, name):
        return getattr(self.target, name)
_ours, _theirs = socket.socketpair()
_theirs.send(b"data")
counter, stream, stuck, proxy = Counter(), Stream(), Stuck(), Proxy()
mixed = [1, proxy]
"""


def test_healthy_values_read_as_in_stock(spyder):
    """In both modes, with Spyder's default filters and with their opposites."""
    for settings in ({}, {"minmax": True, "exclude_callables_and_modules": False, "exclude_unsupported": True}):
        stock = spyder(OFF, **settings).run(HEALTHY)
        assert stock["namespace_view"]["frame"]["view"] == "Column names: a, 3"
        for mode in ("snapshot", "guard"):
            kernel = spyder({"SAFEINSPECT_MODE": mode}, **settings)
            assert kernel.run(HEALTHY) == stock
            assert kernel.call("get_namespace_view") == stock["namespace_view"]
            assert kernel.printed == ""


def test_hostile_values(spyder, mode):
    """Each costs only its own cell of the table, and the next cell finds the program as it was."""
    kernel = spyder({"SAFEINSPECT_TIMEOUT": "2"})
    state = kernel.run(HOSTILE)
    rows = state["namespace_view"]
    assert rows["counter"]["size"] == 4
    assert rows["stream"]["size"].startswith("<not evaluated: Stream.size uses a socket")
    assert rows["stream"]["view"] == "Stream object of __main__ module"
    assert rows["stuck"]["size"].startswith("<timeout: Stuck.size")
    assert (rows["proxy"]["type"], rows["proxy"]["view"][:29]) == ("Proxy", "<recursion: Proxy.__getattr__")
    assert rows["mixed"]["view"].startswith("[1, <recursion: Proxy.__getattr__")
    assert state["var_properties"]["stuck"]["len"] is None
    after = kernel.run("""
assert counter.reads == 0 and _ours.recv(4) == b"data" and np.get_printoptions()["threshold"] == 1000
Counter.__len__ = lambda self: 5
del stuck
""")
    assert after["namespace_view"]["counter"]["size"] == 5


def test_the_settings_hold_for_a_plain_value(spyder):
    for setting in ({"SAFEINSPECT_NEVER": "numpy.ndarray"}, {"SAFEINSPECT_MODE": "static"}):
        rows = spyder(setting).run("import numpy\nvalue = numpy.arange(2)")["namespace_view"]
        assert rows["value"]["view"].startswith("<not evaluated: ndarray.text")


def test_a_crash(spyder):
    """The kernel survives it, after a cell and when the user refreshes the table."""
    kernel = spyder()
    assert kernel.run(FATAL)["namespace_view"]["fatal"]["size"].startswith("<crash: SIGSEGV in Fatal.size")
    assert kernel.call("get_namespace_view")["fatal"]["size"].startswith("<crash: SIGSEGV")
    assert kernel.run("alive = 1")["namespace_view"]["alive"]["view"] == "1"


def test_the_stock_kernel_dies(spyder):
    kernel = spyder(OFF)
    kernel.client.execute(FATAL)
    assert ends(kernel.pid, 60)


def test_a_crash_under_the_guard_is_survived(spyder):
    kernel = spyder({"SAFEINSPECT_MODE": "guard"})
    assert kernel.run(FATAL)["namespace_view"]["fatal"]["size"].startswith("<crash: SIGSEGV in Fatal.size")
    assert kernel.run("answer = 42")["namespace_view"]["answer"]["view"] == "42"


@pytest.mark.usefixtures("mode")
def test_at_a_stop_of_spyders_debugger(spyder):
    kernel = spyder()
    kernel.run(HOSTILE + "del stuck\ndef work(local):\n    breakpoint()\n    return local.reads")
    rows = kernel.debug("reads = work(Counter())")["namespace_view"]
    assert rows["local"]["size"] == 4
    assert rows["proxy"]["view"].startswith("<recursion:")
    assert kernel.resume()["namespace_view"]["reads"]["view"] == "0"


def test_the_kernel_holds_nothing_after_a_refresh(spyder, mode):
    kernel = spyder()
    kernel.run(HOSTILE + "del stuck\nimport gc, weakref\ngc.disable()\n_seen = weakref.ref(counter)")
    assert "counter" not in kernel.run("del counter\nassert _seen() is None")["namespace_view"]
