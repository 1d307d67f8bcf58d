"""Stands in for the classes that PyCharm generates from its Thrift file, which its package lacks."""

import dataclasses
from typing import Any


@dataclasses.dataclass
class DebugValue:
    name: Any = None
    type: Any = None
    qualifier: Any = None
    value: Any = None
    isContainer: Any = None
    shape: Any = None
    isReturnedValue: Any = None
    isIPythonHidden: Any = None
    isErrorOnEval: Any = None
    typeRendererId: Any = None


@dataclasses.dataclass
class CompletionOption:
    name: str
    documentation: str
    arguments: list
    type: str


class CompletionOptionType:
    IMPORT, CLASS, FUNCTION, ATTR, BUILTIN, PARAM, IPYTHON, IPYTHON_MAGIC = map(str, range(8))


def __getattr__(name):
    """The console only names the other classes, or raises them."""
    if name.startswith("__"):
        raise AttributeError(name)
    return globals().setdefault(name, type(name, (Exception,), {}))
