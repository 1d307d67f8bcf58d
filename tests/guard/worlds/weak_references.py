"""Objects die during the look, or because of the undo, and the program hears of it."""

import weakref

from worlds import BaseWorld

STATEMENTS = """
w.kept.append(Thing()); w.references.append(weakref.ref(w.kept[-1], w.note_death))
w.kept.append(Thing()); w.references.append(weakref.proxy(w.kept[-1], w.note_death))
w.kept.append(Thing()); own = weakref.ref(w.kept[-1], w.note_death); w.kept[-1].reference = own
w.references.append(weakref.ref(w.lasting, w.note_death))
w.references.append(weakref.ref(Thing(), w.note_death))
w.kept.append(Thing()); weakref.finalize(w.kept[-1], w.deaths.append, 'finalised')
weakref.finalize(Thing(), w.deaths.append, 'finalised at once')
weakref.finalize(w.lasting, w.deaths.append, 'finalised late')
w.finaliser()
w.finaliser.detach()
w.kept.append(Thing()); w.members.add(w.kept[-1])
w.kept.append(Thing()); w.by_name['new'] = w.kept[-1]
w.kept.append(Thing()); w.by_object[w.kept[-1]] = 'new'
w.members.add(Thing()); w.items.append(len(w.members))
w.members.discard(w.lasting)
w.by_name['new'] = w.lasting
w.by_name.pop('watched', None)
w.watched = None
w.watched = None; w.items.append(w.reference() is None)
w.watched = Thing(); w.items.append(len(w.members) + len(w.by_name))
w.references.clear(); w.watched = None
w.mortal = None
w.mortal = None; w.items.append(len(w.deaths))
w.owners.clear(); w.items.append(len(w.deaths))
w.owners.pop(); w.deaths.append('after the pop')
w.suspended = None; w.items.append(len(w.deaths))
w.kept.append(Mortal(w.deaths))
w.count += 1; Mortal(w.deaths)
w.kept.append(object.__new__(Mortal)); w.kept[-1].deaths = w.deaths
"""


class Thing:
    pass


class Mortal:
    def __init__(self, deaths):
        self.deaths = deaths

    def __del__(self):
        self.deaths.append("__del__")


def suspended_in_try(deaths):
    try:
        yield
    finally:
        deaths.append("finally")


class World(BaseWorld):
    def __init__(self, folder):
        super().__init__(folder)
        deaths = self.deaths = []
        self.note_death = lambda reference: deaths.append("callback")
        self.kept, self.lasting = [], Thing()
        # The world has the only strong reference to each of these.
        self.watched, self.mortal, self.owners = Thing(), Mortal(deaths), [[Mortal(deaths)]]
        self.suspended = suspended_in_try(deaths)
        next(self.suspended)
        self.reference, self.references = weakref.ref(self.watched), [weakref.ref(self.watched, self.note_death)]
        self.finaliser = weakref.finalize(self.lasting, deaths.append, "the older finaliser")
        self.members = weakref.WeakSet([self.watched, self.lasting])
        self.by_name = weakref.WeakValueDictionary(watched=self.watched)
        self.by_object = weakref.WeakKeyDictionary({self.watched: "watched"})
        # Nothing of this world may be left to die during a later one's look.
        self.cleanup.callback(self.drop_everything)

    def drop_everything(self):
        self.kept.clear(), self.owners.clear()
        self.lasting = self.watched = self.mortal = self.suspended = None

    def observe(self):
        found = {
            **super().observe(),
            "deaths": list(self.deaths),
            "alive": (len(self.kept), len(self.references), self.reference() is not None, self.finaliser.alive),
            "weak containers": (len(self.members), list(self.by_name), list(self.by_object.values())),
        }
        # Its death shows which callbacks it had.
        self.lasting = Thing()
        return {**found, "later deaths": self.deaths}
