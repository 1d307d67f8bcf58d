"""Generate getters, stop the look at each at every point in turn, and compare the world with a twin of it."""

import collections
import concurrent.futures
import contextlib
import functools
import heapq
import io
import itertools
import logging
import os
import pathlib
import random
import sys
import tempfile
import textwrap
import threading
import types
import zlib

import recovery
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

STORES = """
w.count += 1
w.fresh = [w.count]
w.fresh = w.items; w.fresh.append('aliased')
del w.spare
setattr(w, 'named', 2)
object.__setattr__(w.slotted, 'value', w.count)
del w.slotted.value
w.__dict__['direct'] = 1
vars(w).pop('spare', None)
type(w).shared += 1
global LEVEL; LEVEL += 1
w.bump()
w.local.name = 'set'
w.items.append(w.count)
w.items += [7, 8]
w.items.extend(n for n in range(2) if w.items.append('nested') is None)
w.items[0] = 'first'
w.items[1:2] = 'ab'
w.items.pop(); w.items.insert(0, 0)
w.items.sort(key=str); w.items.reverse()
w.items.clear()
heapq.heappush(w.heap, 0)
w.table['new'] = 1
w.table.pop('a', None); w.table['a'] = 9
w.table.update(b=0, **{'z': 1})
w.table |= {'y': 2}
w.table.setdefault('list', []).append(1)
w.table.clear()
w.groups['key'].append(1)
w.ordered.move_to_end('a')
w.ordered.popitem(last=False)
w.counts.update('abc')
w.tags.add('x'); w.tags.discard('a')
w.tags -= {'b'}
w.queue.rotate(1); w.queue.append(w.queue.popleft())
w.recent.append(1)
w.buffer += b'x'
w.cached
w.memoised(w.count)
w.stream.read(1)
w.stream.readinto(w.buffer)
with w.stream: w.items.append(w.stream.read())
w.dice.random()
functools.partial(w.items.append, 5)()
list(map(w.items.append, 'ab'))
Borg().seen = 1
w.record.name = 'set'; w.count += 1
w.stacks.stack.append(1)
LOG.warning('%s', w)
w.count += next(w.serials)
w.items.append('{absent}'.format_map(w.groups))
types.MappingProxyType(w.groups)['seen']
w.items += map(w.memoised, 'ab')
w.items.append(dict(file=w.file, rest=w.generator) and next(iter(()), w.file).name[-4:])
own = {}; own['a'] = [1]; own['a'].append(2); w.own = own
exec('LEVEL = 50', globals())
"""
ITERATORS = """
w.items.append(next(w.numbers, None))
w.items.append(next(w.generator, None))
w.items += itertools.islice(w.numbers, 1)
for n in w.numbers: w.count += n; break
for n in w: w.count += n; break
w.items += [n for n in zip(w.generator, 'a')]
w.count += sum(itertools.chain.from_iterable([w.numbers]))
w.count += sum(itertools.chain.from_iterable(each for each in [w.numbers]))
w.count += len(list(map(list, [w.numbers])))
w.count += 3 in w.numbers
w.count += max(*w.numbers, 0)
w.items += zip(*w.pairs)
w.items += map(next, itertools.islice(itertools.cycle([w.numbers]), 1))
w.items[:0] = w.numbers
w.items += [*w.generator]
w.items.append(-w.feed)
w.count += sum(own_numbers(w))
w.count += next(own_numbers(w))
w.generator = own_numbers(w); next(w.generator)
w.numbers = iter(range(3)); next(w.numbers)
"""
LOCKS = """
with w.reentrant: w.count += 1
w.reentrant.acquire(); w.count += 1; w.reentrant.release()
w.count += w.lock.acquire(blocking=False)
w.event.set()
"""
OUTSIDE = """
w.items.append(w.file.readline())
with open(w.folder / 'data') as file: w.items.append(file.readline())
with open(w.folder / 'log', 'a') as file: file.write('x')
os.makedirs(w.folder / 'made', exist_ok=True)
w.stream.write(b'!')
w.items.append(w.packer.compress(b'x') + w.packer.flush(zlib.Z_SYNC_FLUSH))
Counted(w)
raise w.error
"""
BLOCKS = (
    "{0}\n{1}",
    "with w.reentrant:\n{indented}\n{1}",
    "with tidy(w):\n{indented}\n{1}",
    "for _ in range(2):\n{indented}\n{1}",
    "try:\n{indented}\nfinally:\n{second}",
    "try:\n{indented}\nexcept BaseException:\n{second}",
)
WORLD = """
LEVEL = 0
LOG = logging.Logger("world")
LOG.addHandler(logging.StreamHandler(io.StringIO()))

class Record(dict):
    __setattr__ = dict.__setitem__

class Stacks(threading.local):
    def __init__(self):
        self.stack = []

def on_another_thread(function):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        return pool.submit(function).result()

class Slotted:
    __slots__ = ("value",)

class Borg:
    state = {}
    def __init__(self):
        self.__dict__ = self.state

class Counted:
    def __init__(self, world):
        self.world = world
        world.count += 100
    def __del__(self):
        self.world.count -= 100

class World:
    shared = 0

    def __init__(self, folder):
        self.count, self.spare, self.items, self.heap, self.tags = 0, 1, [3, 1, 2], [1, 2], {"a", "b"}
        self.table, self.ordered = dict(a=1, b=2, c=3), collections.OrderedDict(a=1, b=2, c=3)
        self.groups, self.counts = collections.defaultdict(list), collections.Counter("ab")
        self.queue, self.recent, self.buffer = collections.deque([1, 2]), collections.deque([5, 6], 2), bytearray(b"a")
        self.slotted, self.local = Slotted(), threading.local()
        self.stream, self.dice = io.BytesIO(b"abc"), random.Random(1)
        self.slotted.value = 0
        self.numbers, self.generator = iter([1, 2, 3, 4]), (n for n in [1, 2, 3])
        self.feed = type("Feed", (), {"__neg__": (n for n in range(99)).__next__})()
        self.lock, self.reentrant, self.event = threading.Lock(), threading.RLock(), threading.Event()
        self.folder, self.file, self.packer, self.error = folder, open(folder / "data"), zlib.compressobj(), KeyError()
        self.memoised = functools.lru_cache(8)(lambda key: len(self.items))
        self.record, self.stacks, self.serials = Record(), on_another_thread(Stacks), itertools.count(5)
        self.pairs = iter([(1, 2), (3, 4)])
        turns = 0
        def bump():
            nonlocal turns
            turns += 1
            return turns
        self.bump = bump

    def __str__(self):
        self.count += 1000
        return "world"

    def __iter__(self):
        return self.numbers

    @functools.cached_property
    def cached(self):
        return len(self.items)

@contextlib.contextmanager
def tidy(world):
    world.count += 10
    try:
        yield
    finally:
        world.count -= 10

def own_numbers(world):
    with world.reentrant, tidy(world):
        yield 1
        yield 2
"""
WORLD_CODE = compile(WORLD, "world.py", "exec")
MODULES = {each.__name__: each for each in (collections, contextlib, functools, heapq, io, itertools, os, random)}
MODULES |= {"threading": threading, "zlib": zlib, "logging": logging, "types": types, "concurrent": concurrent}


def block(template, first, second):
    indented, indented_second = textwrap.indent(first, "    "), textwrap.indent(second, "    ")
    return template.format(first, second, indented=indented, second=indented_second)


STATEMENTS = [kind.strip().splitlines() for kind in (STORES, ITERATORS, LOCKS, OUTSIDE)]
statements = st.one_of(map(st.sampled_from, [STATEMENTS[0], STATEMENTS[0], *STATEMENTS]))
bodies = st.recursive(statements, lambda inner: st.builds(block, st.sampled_from(BLOCKS), inner, inner), max_leaves=5)


def everything(namespace, w):
    """All that the program could find out about its world."""
    plain = {name: value for name, value in vars(w).items() if type(value).__module__ in ("builtins", "collections")}
    shown = repr([(name, value) for name, value in plain.items() if hasattr(value, "__len__") and name != "tags"])
    values = shown, list(vars(w)), w.count, sorted(w.tags), getattr(w.slotted, "value", None), vars(w.local).copy()
    shared = w.shared, namespace["LEVEL"], w.bump(), dict(namespace["Borg"].state), w.memoised.cache_info().currsize
    held = w.lock.locked(), w.reentrant._is_owned(), w.event.is_set(), w.error.__traceback__ is None
    positions = list(w.numbers), list(w.generator), -w.feed, w.file.read(), w.stream.closed or w.stream.read()
    others = dict(w.record), w.stacks.stack, next(w.serials), list(w.pairs)
    files = {path.name: path.is_dir() or path.read_text() for path in w.folder.iterdir()}
    return (
        values,
        others,
        shared,
        held,
        positions,
        w.stream.closed or w.stream.getvalue(),
        w.dice.random(),
        w.packer.flush(),
        files,
    )


def after(action, code, folder):
    """What `action` gives when it is handed the getter of a new world, and that world afterwards."""
    namespace = {**MODULES, "__name__": "world"}
    exec(WORLD_CODE, namespace), exec(code, namespace)
    world = namespace["World"](folder)
    with world.file:
        result = action(functools.partial(namespace["getter"], world))
        found = everything(namespace, world)
    (folder / "log").unlink(missing_ok=True)
    with contextlib.suppress(FileNotFoundError):
        (folder / "made").rmdir()
    return result, found


def run_plainly(getter):
    try:
        return getter()
    except Exception as error:
        return type(error)


def prove(body, folder, tally):
    source = "global LEVEL\n" + body.replace("global LEVEL; ", "") + "\nreturn repr((w.count, w.items, w.table))"
    code = compile("def getter(w):\n" + textwrap.indent(source, "    "), "getter.py", "exec")
    never_run = after(lambda getter: None, code, folder)[1]
    value, run_to_its_end = after(run_plainly, code, folder)
    points = [None]
    for point in points:
        outcome, found = after(functools.partial(recovery.look, stop_at=point), code, folder)
        expected = run_to_its_end if outcome.committed else never_run
        assert found == expected, (point, outcome, [pair for pair in zip(found, expected) if pair[0] != pair[1]])
        assert outcome.value == value if not outcome.stopped else not outcome.committed, (point, outcome)
        tally["committed" if outcome.committed else "stopped" if outcome.stopped else "undone"] += 1
        if point is None:
            points += range(1, outcome.steps + 1)


def main(folder, examples, first_seed=1):
    tally = collections.Counter()
    (folder / "data").write_text("one\ntwo\n")
    for statement in itertools.chain(*STATEMENTS):
        try:
            prove(statement, folder, tally)
        except AssertionError as error:
            raise AssertionError(statement) from error

    @seed(first_seed)
    @settings(max_examples=examples, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(bodies)
    def hold_for_any_getter(body):
        prove(body, folder, tally)

    hold_for_any_getter()
    print(*(tally[name] for name in ("undone", "stopped", "committed")))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(pathlib.Path(name), *map(int, sys.argv[1:]))
