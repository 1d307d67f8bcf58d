"""Plain writes to objects and containers, older iterators, locks, and files."""

import collections
import concurrent.futures
import contextlib
import functools
import heapq  # noqa: F401 (for the statements)
import io
import itertools
import os  # noqa: F401 (for the statements)
import random
import threading
import types  # noqa: F401 (for the statements)
import zlib

from worlds import BaseWorld

WRITES = """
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
LEVEL += 1
w.bump()
w.local.name = 'set'
w.items.append(w.count)
w.items += [7, 8]
w.items.extend(n for n in range(2) if w.items.append('nested') is None)
w.items[0] = 'first'
w.items[1:2] = 'ab'
w.items.pop(); w.items.insert(0, 0)
w.items.sort(key=str); w.items.reverse()
w.items.append(0); w.items.sort(key=lambda item: str(item))
w.items.clear()
twin = object.__new__(World); twin.__dict__ = vars(w).copy(); twin.count = 5; vars(twin).pop('spare')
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
STATEMENTS = WRITES + ITERATORS + LOCKS + OUTSIDE

CONTAINER_MODULES = ("builtins", "collections")
LEVEL = 0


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
    state = {}  # noqa: RUF012 (all instances share it)

    def __init__(self):
        self.__dict__ = self.state


class Counted:
    def __init__(self, world):
        self.world = world
        world.count += 100

    def __del__(self):
        self.world.count -= 100


class World(BaseWorld):
    shared = 0

    def __init__(self, folder):
        super().__init__(folder)
        if not (folder / "data").exists():
            (folder / "data").write_text("one\ntwo\n")
        self.spare, self.heap, self.tags = 1, [1, 2], {"a", "b"}
        self.ordered = collections.OrderedDict(a=1, b=2, c=3)
        self.groups, self.counts = collections.defaultdict(list), collections.Counter("ab")
        self.queue, self.recent, self.buffer = collections.deque([1, 2]), collections.deque([5, 6], 2), bytearray(b"a")
        self.slotted, self.local = Slotted(), threading.local()
        self.stream, self.dice = io.BytesIO(b"abc"), random.Random(1)
        self.slotted.value = 0
        self.numbers, self.generator = iter([1, 2, 3, 4]), (n for n in [1, 2, 3])
        self.feed = type("Feed", (), {"__neg__": (n for n in range(99)).__next__})()
        self.lock, self.event = threading.Lock(), threading.Event()
        self.file = self.cleanup.enter_context((folder / "data").open())
        self.cleanup.callback(self.remove_new_files)
        self.packer, self.error = zlib.compressobj(), KeyError()
        self.memoised = functools.lru_cache(8)(lambda key: len(self.items))
        self.record, self.stacks, self.serials = Record(), on_another_thread(Stacks), itertools.count(5)
        self.pairs = iter([(1, 2), (3, 4)])
        turns = 0

        def bump():
            nonlocal turns
            turns += 1
            return turns

        self.bump = bump

    def __iter__(self):
        return self.numbers

    @functools.cached_property
    def cached(self):
        return len(self.items)

    def remove_new_files(self):
        (self.folder / "log").unlink(missing_ok=True)
        with contextlib.suppress(FileNotFoundError):
            (self.folder / "made").rmdir()

    def observe(self):
        builtin = {name: value for name, value in vars(self).items() if type(value).__module__ in CONTAINER_MODULES}
        containers = {name: value for name, value in builtin.items() if hasattr(value, "__len__")}
        return {
            **super().observe(),
            **containers,
            "tags": sorted(self.tags),
            "attributes": list(vars(self)),
            "elsewhere": (getattr(self.slotted, "value", None), vars(self.local), self.record, self.stacks.stack),
            "shared": (self.shared, LEVEL, self.bump(), Borg.state, self.memoised.cache_info().currsize),
            "held": (self.lock.locked(), self.event.is_set(), self.error.__traceback__ is None),
            "iterators": (list(self.numbers), list(self.generator), -self.feed, next(self.serials), list(self.pairs)),
            "streams": (self.file.read(), self.stream.closed or (self.stream.tell(), self.stream.getvalue())),
            "native state": (self.dice.random(), self.packer.copy().flush()),
            "files": {path.name: path.is_dir() or path.read_text() for path in sorted(self.folder.iterdir())},
        }


def own_numbers(world):
    with world.reentrant, world.tidy():
        yield 1
        yield 2
