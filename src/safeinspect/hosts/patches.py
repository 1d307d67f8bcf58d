"""Replacing a tool's functions, and putting them back."""

from __future__ import annotations

import contextlib
import functools
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from safeinspect import static

# Takes the function that it replaces, and then that function's arguments.
Wrapper = Callable[..., Any]


class UnexpectedInternals(RuntimeError):
    pass


def stock(function: Any) -> Any:
    """The tool's own function, whether or not it is wrapped now."""
    return getattr(function, "_safeinspect_original", function)


def name_in(function: Any, name: str, default: object = None) -> Any:
    """What a name that is not local means to this function."""
    cell = dict(zip(function.__code__.co_freevars, function.__closure__ or ())).get(name)
    return function.__globals__.get(name, default) if cell is None else cell.cell_contents


def with_names(function: Any, names: dict[str, object]) -> Callable[..., Any]:
    """A copy of the function to which these names mean something else. Other threads still get the real ones."""
    code = function.__code__
    cells = zip(code.co_freevars, function.__closure__ or ())
    closure = tuple(types.CellType(names[name]) if name in names else cell for name, cell in cells)
    return types.FunctionType(code, {**function.__globals__, **names}, None, function.__defaults__, closure)


@contextlib.contextmanager
def assigned(owner: object, name: str, value: object) -> Iterator[None]:
    """A block in which the attribute has this value. It is how a wrapper tells those below it what is being served."""
    outer = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, outer)


class Patches:
    def __init__(self, module_prefixes: tuple[str, ...] = ()) -> None:
        self._module_prefixes = module_prefixes
        self._undo: list[Callable[[], object]] = []
        self._wrappers: set[object] = set()

    @property
    def applied(self) -> bool:
        return bool(self._undo)

    def on_undo(self, action: Callable[[], object]) -> None:
        self._undo.append(action)

    def undo(self) -> None:
        while self._undo:
            self._undo.pop()()
        self._wrappers.clear()

    def replace(self, owner: Any, name: str, value: object) -> None:
        self.on_undo(functools.partial(setattr, owner, name, vars(owner)[name]))
        setattr(owner, name, value)

    def shadow_builtin(self, module: types.ModuleType, name: str, function: object) -> None:
        """Replace a built-in for one module. Each release calls it from other functions, and this reaches them all."""
        setattr(module, name, function)
        self.on_undo(functools.partial(delattr, module, name))

    def wrap(self, owner: Any, name: str, wrapper: Wrapper, *, everywhere: bool = True) -> None:
        """Wrap a method of a class, or a function of a module under every name that the tool has for it."""
        if isinstance(owner, type):
            owner = static.find_in_class(owner, name)[0] or owner
        original = vars(owner).get(name)
        if not callable(original):
            raise UnexpectedInternals(f"this version of the tool has no {owner.__name__}.{name}")
        if original in self._wrappers:
            return

        @functools.wraps(original)
        def wrapped(*arguments: Any, **keywords: Any) -> Any:
            # The tool may have stored it somewhere that undo() cannot reach.
            if wrapped not in self._wrappers:
                return original(*arguments, **keywords)
            return wrapper(original, *arguments, **keywords)

        vars(wrapped)["_safeinspect_original"] = original
        self._wrappers.add(wrapped)
        if everywhere and isinstance(owner, types.ModuleType):
            self._rebind(name, original, wrapped)
            self.on_undo(functools.partial(self._rebind, name, wrapped, original))
        if vars(owner)[name] is not wrapped:
            self.replace(owner, name, wrapped)

    def _rebind(self, name: str, old: object, new: object) -> None:
        for module_name, module in list(sys.modules.items()):
            ours = module_name.startswith(self._module_prefixes) and type(module) is types.ModuleType
            if ours and vars(module).get(name) is old:
                vars(module)[name] = new
