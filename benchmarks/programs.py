"""The programs that are stepped through. Each stops in a loop, with a variable named `opened`."""

PREAMBLE = """
import collections, dataclasses, socket, threading

class Item:
    def __init__(self, size):
        self.size = size
    def __repr__(self):
        return f"Item({self.size})"
    @property
    def double(self):
        return self.size * 2

class Counted(Item):
    looks = 0
    def __repr__(self):
        self.looks += 1
        return f"Item({self.size})"
    @property
    def double(self):
        self.looks += 1
        return self.size * 2

class Logged(Item):
    def __repr__(self):
        LOG.extend([self.size])
        return f"Item({self.size})"
    @property
    def double(self):
        LOG.extend([self.size])
        return self.size * 2

class Remote(Item):
    def __repr__(self):
        NEAR.send(b"?")
        return f"Remote({FAR.recv(1)})"
    def save(self): pass
    def delete(self): pass
    def refresh(self): pass
    def validate(self): pass

@dataclasses.dataclass
class Frame:
    pixels: bytearray

class Locked(Remote):
    def __repr__(self):
        with LOCK:
            return super().__repr__()

class Bag:
    def __init__(self, size, kind):
        vars(self).update({f"a{index}": kind(index) for index in range(size)})

LOG, LOCK = [], threading.Lock()
NEAR, FAR = socket.socketpair()
"""
BUILT_IN = ["{'a': 1, 'b': [2]}", *(["1", "2.5", "'text' * 9", "[1, 2, 3]", "(None, True)", "{1, 2}"] * 7)][:40]
OBJECTS = [f"Item({size})" for size in range(40)]
COUNTED = [f"Counted({size})" for size in range(40)]
LOGGED = [f"Logged({size})" for size in range(40)]
REFUSED = ["REMOTES[0]", "REMOTES"], "REMOTES = [Remote(size) for size in range(20)]"
MANY_REFUSED = ["[Remote(size) for size in range(500)]"]
GRID = "[[Item(column) for column in range(200)] for row in range(100)]"
GIGABYTE = "BALLAST = bytearray(b'x') * 2**30"
LIBRARIES = (
    [
        "pandas.DataFrame(numpy.arange(5000.0).reshape(1000, 5), columns=list('abcde'))",
        "torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 10))",
    ],
    "import numpy, pandas, torch",
)
WORK = """
import time
def work():
    total = 0
    for index in range(300_000):
        total += abs(index) % 7
    return total
while True:
    started = time.perf_counter()
    work()
    took = time.perf_counter() - started
    continue  # BREAK
"""


def big_values(scale):
    return [
        f"Frame(bytearray(b'x') * {scale * 100 * 2**20})",
        f"collections.defaultdict(list, items=[Item(size) for size in range({scale * 2_000_000})])",
    ]


def stepping(values, preamble=""):
    names = ["opened", *(f"value{index}" for index in range(1, len(values)))]
    assignments = "".join(f"    {name} = {value}\n" for name, value in zip(names, values))
    return f"{PREAMBLE}\n{preamble}\ndef main():\n{assignments}    while True:\n        steps = 1  # BREAK\nmain()\n"


def sockets(count):
    return f"""
import resource
most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
SOCKETS = [socket.socket() for _ in range({count})]
"""
