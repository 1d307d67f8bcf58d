"""A cache remembers a call whose set-up an undo would take back. Here no call is in sight: syntax reaches the cache.

The counts of hits and misses are not compared. What a cache holds is, and so is the order in which it would evict.
"""

import functools
import operator  # noqa: F401 (for the statements)

from worlds import BaseWorld

STATEMENTS = """
w.memo.requests
getattr(w.memo, 'requests')
hasattr(w.memo, 'requests')
w.memo.described
w.memo['key']
w.memo['key'] = 1
w.memo()
len(w.memo)
if w.memo: w.count += 1
w.items.append('key' in w.memo)
for n in w.memo: w.count += n
first, second = w.memo
hash(w.hashed)
w.items.append(w.hashed in w.table)
w.items.append(w.memo == 1)
w.items.append(1 in [w.memo])
w.items.append(w.memo < 1)
w.items.append(w.memo + 1)
w.items.append(1 + w.memo)
w.items.append(sum([w.memo]))
w.items.append(-w.memo)
w.items.append(f'{w.memo}')
w.items.append('%r' % w.memo)
w.items.append('abcd'[w.memo])
with w.memo: w.count += 1
w.full('new')
w.full('old')
w.full('recent')
w.full.cache_clear()
for key in ('new', 'newer', 'old', 'recent'): w.full(key)
for key in ('a', 'b', 'c', 'd', 'old', 'recent', 'a'): w.roomy(key)
w.items += map(operator.attrgetter('described'), [w.weighed])
w.roomy('new')
w.roomy('old')
w.roomy('new'); w.roomy('newer')
w.unbounded('new')
w.unbounded('old')
w.bounded_memo['new']
w.bounded_memo['old']
"""
SET_UP = []
CACHES = {}


def memoised(name, result, size=None):
    @functools.lru_cache(size)
    def method(*arguments):
        SET_UP.append((name, *(each for each in arguments if type(each) is str)))
        return result

    CACHES[name] = method
    return method


class Memo:
    __getattr__ = memoised("getattr", 1)
    described = property(memoised("property", 1))
    __getitem__ = memoised("getitem", 1)
    __setitem__ = memoised("setitem", None)
    __call__ = memoised("call", 1)
    __len__ = memoised("len", 2)
    __bool__ = memoised("bool", True)
    __contains__ = memoised("contains", True)
    __eq__ = memoised("eq", False)
    __hash__ = object.__hash__
    __lt__ = memoised("lt", True)
    __add__ = memoised("add", 1)
    __radd__ = memoised("radd", 1)
    __neg__ = memoised("neg", 1)
    __format__ = memoised("format", "text")
    __repr__ = memoised("repr", "text")
    __index__ = memoised("index", 1)
    __enter__ = memoised("enter", None)
    __exit__ = memoised("exit", None)
    __iter__ = memoised("iter", iter([1, 2]))


class Weighed:
    described = property(memoised("weighed", 1))


class Hashed:
    # A cache that was given the instance would ask for its hash again.
    __hash__ = staticmethod(memoised("hash", 1))


class BoundedMemo:
    __getitem__ = memoised("bounded getitem", 1, size=2)


class World(BaseWorld):
    def __init__(self, folder):
        super().__init__(folder)
        self.memo, self.hashed, self.bounded_memo = Memo(), Hashed(), BoundedMemo()
        self.full, self.roomy = memoised("full", 1, size=2), memoised("roomy", 1, size=3)
        self.unbounded, self.weighed = memoised("unbounded", 1), Weighed()
        for key in ("old", "recent"):
            self.full(key), self.roomy(key), self.unbounded(key), self.bounded_memo[key]

    def observe(self):
        sizes = {name: cache.cache_info().currsize for name, cache in CACHES.items()}
        # These evict the entry that was used least recently, and then show whether that was "old".
        self.full("probe"), self.bounded_memo["probe"], self.roomy("probe"), self.roomy("second probe")
        self.full("old"), self.bounded_memo["old"], self.roomy("old")
        return {**super().observe(), "filled": {name: size for name, size in sizes.items() if size}, "set up": SET_UP}
