"""The program is paused in loops over the containers that the getter changes, and goes on with them after the look.

Equal contents are not enough here. An iterator holds a position in the container's table, or a count of its changes.
"""

import collections
import types

from worlds import BaseWorld

STATEMENTS = """
w.mapping.clear(); w.mapping.update(a=1, b=2, c=3, d=4)
w.mapping['a'] = w.mapping.pop('a')
w.mapping['d'] = w.mapping.pop('d')
w.mapping['c'] = 0
w.mapping['e'] = 5
w.mapping['e'] = 5; del w.mapping['e']
del w.mapping['b']
w.mapping.popitem()
w.mapping.update(dict.fromkeys(range(20)))
w.sparse['e'] = 5
w.sparse[0] = 5
w.sparse.update(dict.fromkeys(range(20)))
w.sparse.setdefault('a', []); w.sparse.pop('a')
w.groups['new'].append(1)
w.record.e = 5
del w.record.a; w.record.a = 1
w.ordered.move_to_end('a')
w.ordered['c'] = 0
w.ordered['e'] = 5
w.ordered.clear(); w.ordered.update(a=1, b=2, c=3, d=4)
w.members.add(4)
w.members.discard(0); w.members.add(0)
w.members.clear(); w.members.update([24, 16, 8, 0])
w.members.update(range(100, 120))
w.members.add(w.members.pop())
w.unvisited.add(32)
w.unvisited.remove(0)
w.unvisited.pop()
w.unvisited |= set(range(100, 120))
w.unvisited -= {8, 16}
w.queue.append(5)
w.queue.rotate(1)
w.queue[2] = 0
w.queue.appendleft(w.queue.popleft())
w.queue.clear(); w.queue.extend([1, 2, 3, 4])
w.sequence.clear(); w.sequence.extend([1, 2, 3, 4])
w.sequence.insert(0, 0)
w.sequence.sort(reverse=True)
w.sequence += range(50)
del w.sequence[1:]
"""


def rest_of(loop):
    found = []
    try:
        for item in loop:
            found.append(item)
    except (RuntimeError, KeyError) as error:
        found.append(error)
    return found


class World(BaseWorld):
    def __init__(self, folder):
        super().__init__(folder)
        self.mapping = {"a": 1, "b": 2, "c": 3, "d": 4}
        # Its table is full and starts with a hole, so that one more key moves all the others.
        self.sparse = {}
        for key in ("gone", "a", "b", "c", "d"):
            self.sparse[key] = 0
        del self.sparse["gone"]
        self.groups = collections.defaultdict(list, self.mapping)
        self.record = types.SimpleNamespace(**self.mapping)
        self.ordered = collections.OrderedDict(self.mapping)
        # These numbers collide, so their order tells how each set came about. No loop is walking the second set.
        self.members, self.unvisited = set(range(0, 32, 8)), set(range(24, -8, -8))
        self.queue, self.sequence = collections.deque([1, 2, 3, 4]), [1, 2, 3, 4]
        walked = [self.mapping, self.mapping.items(), self.sparse, self.groups, vars(self.record), self.ordered]
        walked += [self.members, self.queue, self.sequence]
        self.loops = [*map(iter, walked), *map(reversed, (self.ordered, self.queue, self.sequence))]
        for loop in self.loops:
            next(loop), next(loop)

    def observe(self):
        loops, self.loops = self.loops, []
        return {
            **super().observe(),
            **{f"loop {index}, a {type(loop).__name__}": rest_of(loop) for index, loop in enumerate(loops)},
            "dictionaries": (self.mapping, self.sparse, self.groups, self.record, self.ordered),
            "order of the sets": (list(self.members), list(self.unvisited)),
            "sequences": (self.queue, self.sequence),
        }
