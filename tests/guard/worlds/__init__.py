"""The small programs in which generated getters run. Each module is about one kind of thing that an undo can get wrong.

A module has `STATEMENTS`, one on each line, and a subclass of `BaseWorld` called `World`. A statement sees the module's
globals, and the world as `w`. The module is executed afresh for each run of a getter, so its classes and globals belong
to that one world.
"""

import contextlib
import threading

KINDS = ("stores", "threads", "loops", "output", "imports", "classes", "weak_references", "memoised", "operators")

# These work in any world. Mixed with its own statements, they give a look something to undo before and after those.
PLAIN_WRITES = ("w.count += 1", "w.items.append(w.count)", "w.table['new'] = w.count")


class BaseWorld:
    # A world may set this to a method, which one more look then calls between the getter's end and the undo.
    before_undo = None

    def __init__(self, folder):
        """The folder is shared by all the worlds of one kind."""
        self.folder = folder
        self.count, self.items, self.table = 0, [3, 1, 2], {"a": 1, "b": 2, "c": 3}
        self.reentrant = threading.RLock()
        self.cleanup = contextlib.ExitStack()

    def observe(self):
        """All that the program could find out about its world, by name. Finding out may change the world."""
        return {"count": self.count, "items": self.items, "table": self.table, "owned": self.reentrant._is_owned()}

    @contextlib.contextmanager
    def tidy(self):
        self.count += 10
        try:
            yield
        finally:
            self.count -= 10
