"""Special methods that are native and change something. No frame is entered for them, and no call is in sight."""

import array
import collections
import functools
import io

from worlds import BaseWorld

STATEMENTS = """
w.native + 1
1 + w.native
w.native @ 1
w.native << 1
w.native **= 2
-w.native
~w.native
w.native < 1
1 < w.native
w.native == 1
[w.native] == [1]
1 in [w.native]
1 in w.native
if w.native: w.count += 1
w.items.append(not w.native)
w.items.append(w.native and 1)
if w.sized: w.count += 1
for n in w.native: w.count += n
for n in w.countdown: w.count += n; break
first, second = w.native
w.items += [*w.native]
w.native[1]
w.native[1:2]
w.native[1] = 2
del w.native[1]
w.native.absent
w.native.described
w.native.stored = 1
w.native()
with w.native: w.count += 1
w.items.append(f'{w.native}')
w.items.append('%s' % w.native)
w.items.append('abcd'[w.native])
w.items.append(w.native in w.table)
w.items.append(len(w.sized))
w.items.append(abs(w.native))
w.items.append(any([w.native]))
w.items.append(sum([w.native]))
w.items.append(len(sorted([w.native, w.native])))
w.items.append(isinstance(1, Checked))
w.items.append('%(absent)s' % w.groups)
w.items.append(w.lookup['absent'])
w.numbers += w.numbers
w.numbers *= 2
w.numbers[0] = 9
w.items.append('two\\n' in w.lines)
for line in w.lines: w.items.append(line); break
"""
CALLS = []
ANSWERS = {}


def recording():
    """A bound built-in that notes its one argument."""
    return CALLS.append


def answering(name, answer):
    """A partial that uses up one of its answers, and takes no argument."""
    ANSWERS[name] = [answer] * 99
    return staticmethod(functools.partial(list.pop, ANSWERS[name]))


def answering_any(name, answer):
    """A partial that uses up one of its answers, and takes one argument, which `next` ignores."""
    ANSWERS[name] = [answer] * 99
    return staticmethod(functools.partial(next, iter(ANSWERS[name].pop, None)))


class Native:
    __add__ = __matmul__ = __lshift__ = __gt__ = __eq__ = __contains__ = __getitem__ = __delitem__ = recording()
    __getattr__ = recording()
    __radd__ = answering_any("radd", 1)
    __ipow__ = answering_any("ipow", 1)
    __lt__ = answering_any("lt", True)
    __format__ = answering_any("format", "text")
    __neg__ = answering("neg", 1)
    __invert__ = answering("invert", 1)
    __abs__ = answering("abs", 1)
    __bool__ = answering("bool", True)
    __hash__ = answering("hash", 1)
    __index__ = answering("index", 1)
    __str__ = answering("str", "text")
    __call__ = answering("call", 1)
    __enter__ = answering("enter", 1)
    __iter__ = answering("iter", iter([1, 2]))
    __setitem__ = CALLS.insert
    __setattr__ = ANSWERS.setdefault("attributes", {}).__setitem__
    described = property(answering_any("property", 1).__func__)

    def __exit__(self, *exception):
        pass


class Sized:
    __len__ = answering("len", 2)


class Countdown:
    __next__ = answering("next", 1)

    def __iter__(self):
        return self


class Checking(type):
    __instancecheck__ = recording()


class Checked(metaclass=Checking):
    pass


class Lookup(dict):
    __missing__ = recording()


class World(BaseWorld):
    def __init__(self, folder):
        super().__init__(folder)
        self.native, self.sized, self.countdown, self.lookup = Native(), Sized(), Countdown(), Lookup()
        self.groups, self.numbers = collections.defaultdict(list), array.array("i", [1, 2])
        self.lines = io.StringIO("one\ntwo\nthree\n")

    def observe(self):
        return {
            **super().observe(),
            "calls": CALLS,
            "answers left": {name: len(answers) for name, answers in ANSWERS.items() if len(answers) != 99},
            "containers": (type(self.native).__name__, self.groups, self.numbers, self.lines.tell()),
        }
