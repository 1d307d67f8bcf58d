"""A new class is listed by its bases, and an abstract class remembers its answers, whatever happens to the getter.

Each statement keeps its class, since one that is dropped would be listed until the collector happens to run.
"""

import abc
import collections  # noqa: F401 (for the statements)
import dataclasses  # noqa: F401 (for the statements)
import enum
import functools
import os
import types  # noqa: F401 (for the statements)

from worlds import BaseWorld

STATEMENTS = """
w.kept.append(type('Made', (Handler,), {}))
w.kept.append(by_statement(Handler))
w.kept.append(by_statement(Registering))
w.kept.append(by_statement(Counted))
w.kept.append(by_statement(Shape))
w.kept.append(type('Made', (Registering,), {}))
w.kept.append(type.__new__(type, 'Made', (Handler,), {}))
w.kept.append(types.new_class('Made', (Handler,)))
w.kept.append(type('Made', (Handler,), {'field': w.field}))
w.kept.extend(map(type, ['Made'], [(Handler,)], [{}]))
w.kept.append(collections.namedtuple(w.row_name, 'x y'))
w.kept.append(dataclasses.make_dataclass('Made', ['x'], bases=(Handler,)))
w.kept.append(Colours('Made', 'RED'))
w.handler_class
w.count += 1; Shape.register(Square)
Square.corners = 4; w.items.append(issubclass(Square, Shape))
Square.corners = 4; w.items.append(isinstance(w.square, Shape))
Movable.__bases__ = (Handler,)
w.square.__class__ = Handler
Handler.__len__ = lambda self: 7
w.count += 1; describe.register(Square, lambda value: 'a square')
w.items.append(len(Handler.__subclasses__()))
"""
REGISTRY = []


class Handler:
    pass


class Registering:
    def __init_subclass__(cls):
        REGISTRY.append(cls.__name__)


class Counting(type):
    made = 0

    def __init__(cls, *arguments):
        Counting.made += 1


class Counted(metaclass=Counting):
    pass


class Shape(abc.ABC):  # noqa: B024 (it is only for `issubclass`)
    @classmethod
    def __subclasshook__(cls, other):
        return hasattr(other, "corners") or NotImplemented


class Square:
    pass


class Movable(Square):
    pass


class Colours(enum.Enum):
    pass


class Field:
    def __set_name__(self, owner, name):
        self.name = name


@functools.singledispatch
def describe(value):
    return "anything"


def by_statement(base):
    class Made(base):
        pass

    return Made


class World(BaseWorld):
    def __init__(self, folder):
        super().__init__(folder)
        self.kept, self.field, self.square = [], Field(), Square()
        # `tuple` also lists the classes of earlier worlds.
        self.row_name = f"Row{os.urandom(8).hex()}"

    @functools.cached_property
    def handler_class(self):
        return type("Cached", (Handler,), {})

    def observe(self):
        bases = (Handler, Registering, Counted, Shape, Square, Colours)
        return {
            **super().observe(),
            "kept": (len(self.kept), "handler_class" in vars(self)),
            "subclasses": {base.__name__: [cls.__name__ for cls in base.__subclasses__()] for base in bases},
            "named tuples": sum(cls.__name__ == self.row_name for cls in tuple.__subclasses__()),
            "registered": (REGISTRY, Counting.made, vars(self.field), describe(self.square)),
            "relations": (issubclass(Square, Shape), type(self.square).__name__, hasattr(Handler, "__len__")),
        }
