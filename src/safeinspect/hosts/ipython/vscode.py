"""The scripts that VS Code's Jupyter extension runs as hidden cells, to fill its views of a notebook's variables.

One gives the Variables panel a value's shape. The other lists variables and their children for the Run and Debug view,
on a thread of its own. Each cell defines its functions anew, so they cannot be patched beforehand. They are known by
their names in the cell's syntax tree, and get a decorator there.

The script's own code still makes every answer. Its functions that read one value run as looks. Those that loop over
many run twice with stand-ins: first to learn which values they want, so that one batch serves them all.
"""

from __future__ import annotations

import ast
import collections
import contextlib
import functools
import types
from collections.abc import Callable
from json import dumps, loads
from typing import Any

from safeinspect import static
from safeinspect.hosts import single_values, views
from safeinspect.hosts.patches import Patches, UnexpectedInternals, name_in, with_names
from safeinspect.inspection import Found, Inspector, ListingKind, Node, Row, Style
from safeinspect.static import text
from safeinspect.static.plain import is_array

FILE = "<VS Code's script>"  # in place of the cell's name, so that the script does not get the blame for a value

_BACKGROUND = "__jupyter_exec_background__"
_DESCRIBE, _CHILD, _NAMES = "getVariableDescription", "getChildProperty", "getPropertyNames"
_CONTAINERS = static.ids_of(list, tuple, set, frozenset, dict, collections.deque)
_ITEMS_SHOWN = (100, 30)  # more than the script shows of a container, and of one inside it
_KEY, _INDEXES = "key", "indexes"
_UNLISTED = "unlisted"

# A kernel has no pause to keep this in: what has been opened since the view listed the variables, as after each cell.
_shown: dict[int, Node] = {}


def protect(patches: Patches, shell_class: Any) -> None:
    patches.wrap(shell_class, "transform_ast", _transform)
    patches.on_undo(_shown.clear)


def _transform(original: Callable[..., Any], shell: object, node: Any) -> Any:
    for statement in getattr(node, "body", ()) if isinstance(node, ast.Module) else ():
        if isinstance(statement, ast.FunctionDef) and statement.name in (_BACKGROUND, *_ENTRIES):
            _decorate(statement)
    return original(shell, node)


def _decorate(outermost: ast.FunctionDef) -> None:
    entries = [each for each in _definitions(outermost) if each.name in _ENTRIES]
    # Other extensions run code of their own in the background, which is no business of ours.
    for definition in dict.fromkeys([outermost, *entries]) if entries else ():
        decorator = ast.parse(f"__import__('sys').modules[{__name__!r}].adopt", mode="eval").body
        for part in ast.walk(decorator):
            ast.copy_location(part, definition)
        definition.decorator_list.append(decorator)


def _definitions(outer: ast.FunctionDef) -> list[ast.FunctionDef]:
    inner = (each for each in outer.body if isinstance(each, ast.FunctionDef))
    return [outer, *(definition for each in inner for definition in _definitions(each))]


def adopt(function: Any) -> Any:
    """The decorator."""
    function.__code__ = _renamed(function.__code__)
    return functools.partial(_ENTRIES[function.__name__], function) if function.__name__ in _ENTRIES else function


def _renamed(code: types.CodeType) -> types.CodeType:
    if code.co_filename == FILE:
        return code
    constants = tuple(_renamed(each) if type(each) is types.CodeType else each for each in code.co_consts)
    return code.replace(co_filename=FILE, co_consts=constants)


# The Variables panel


class _Shape(views.View):
    def is_own(self, value: object) -> bool:
        return id(type(value)) in _CONTAINERS or is_array(value)


@views.or_stock
def _get_variable(original: Callable[..., Any], question: str, is_debugging: bool, *arguments: Any) -> Any:
    if question != "info":
        return original(question, is_debugging, *arguments)
    # It returns its answer to a debugger, and otherwise prints it.
    (answer,) = _Shape(functools.partial(original, question, True)).answers(arguments)
    return answer if is_debugging else print(answer)


# The Run and Debug view


class _Descriptions(views.View):
    def __init__(self, entry: Callable[..., object]) -> None:
        describe = _helper(entry, _DESCRIBE)
        super().__init__(lambda value: dumps(describe(value)))
        self._entry = entry
        self.unlisted_types = name_in(entry, "typesToExclude", ())

    def reach(self, style: Style) -> text.Reach:
        return text.Reach(text.UNLIMITED - 1, _items_read)  # With no limit at all, each container is visited once.

    def is_own(self, value: object) -> bool:
        return id(type(value)) not in _CONTAINERS and super().is_own(value)

    def group(self, value: object) -> str:
        return _UNLISTED if value is None or static.name_of(type(value)) in self.unlisted_types else ""

    def listing_kind(self, value: object) -> ListingKind:
        return ListingKind.CUSTOM if static.overrides(type(value), "__getattr__") else super().listing_kind(value)

    def children(self, value: Any, style: Style) -> list[Found]:
        if indexes := dict(style.options).get(_INDEXES):
            return [Found(str(index), self.resolve(value, dumps([index]))) for index in indexes]
        keys = _helper(self._entry, _NAMES)(value) if hasattr(value, "__dict__") else value.keys()
        # The script finds no child for a key of any other type.
        return [Found("", edit=(_KEY, dumps(key))) for key in keys if isinstance(key, (str, int))]

    def resolve(self, value: object, name: str) -> object:
        return _helper(self._entry, _CHILD)(value, loads(name) if name.startswith("[") else [name])

    def child(self, inspector: Inspector, parent: Node, key: str | int) -> Node:
        if item := parent.computed_item(str(key)):
            return item
        name = key if isinstance(key, str) and not key.startswith("[") else dumps([key])
        value = inspector.live_value(parent) if parent.parent is None else static.ABSENT
        is_stored = id(type(value)) in _CONTAINERS
        if value is not static.ABSENT and not is_stored and isinstance(key, str):
            with contextlib.suppress(AttributeError):
                is_stored = static.read_attribute(value, key) is not static.NEEDS_CODE
        return inspector.root(self.resolve(value, name)) if is_stored else parent.resolved(name)


def _helper(entry: Callable[..., object], name: str) -> Any:
    function = name_in(entry, name)
    if not callable(function):
        raise UnexpectedInternals(f"this version of the extension has no {name}")
    return function


def _items_read(cls: type, length: int, depth: int) -> int | None:
    return (*_ITEMS_SHOWN, 0)[min(depth, len(_ITEMS_SHOWN))] if id(cls) in _CONTAINERS else None


@views.or_stock
def _list_variables(original: Callable[..., Any], *arguments: Any) -> Any:
    view, wanted = _Descriptions(original), {}
    _shown.clear()

    def note(value: object) -> dict[str, object]:
        wanted[id(value)] = value
        return {}

    def describe(value: object) -> Any:
        # A cell may have made it since the first run.
        return loads(answers[id(value)] if id(value) in answers else view.answers([value])[0])

    with_names(original, {_DESCRIBE: note})(*arguments)
    answers = dict(zip(wanted, view.answers(wanted.values())))
    return with_names(original, {_DESCRIBE: describe})(*arguments)


class _Described:
    """What the script gets in place of a value."""

    def __init__(self, description: dict[str, object]) -> None:
        self.description = description


@views.or_stock
def _list_children(original: Callable[..., Any], root: str, chain: list[str | int], *arguments: Any) -> Any:
    view, value = _Descriptions(original), original.__globals__.get(root)
    for name in (_CHILD, _NAMES):
        _helper(original, name)
    if value is None:
        return original(root, chain, *arguments)
    with single_values.inspecting(view, _shown) as inspector, inspector.request():
        node = inspector.root(value)
        for key in chain:
            node = inspector.reopen(view.child(inspector, node, key))
        top, parent = _Described({}), _Described(loads(view.answer_in(inspector.row(node, Style()))))
        inspector.restart_clock()
        children: dict[str | int, _Described | None] = {}

        def get_child(owner: object, keys: list[str | int]) -> _Described | None:
            return parent if owner is top else children.setdefault(keys[0], _Described({}))

        names = {root: top if chain else parent, _CHILD: get_child, _DESCRIBE: lambda each: each.description}
        run = with_names(original, {**names, _NAMES: functools.cache(lambda _: _keys_of(inspector, node))})
        run(root, chain, *arguments)
        if children and "count" in parent.description and node.parent is not None:
            inspector.children(node, Style(((_INDEXES, tuple(children)),)))  # So that each can be found again.
        style = Style(folded=(_UNLISTED,) if view.unlisted_types and "count" not in parent.description else ())
        rows = inspector.rows([(view.child(inspector, node, key), style) for key in children])
        children = {key: _described(view, row) for key, row in zip(children, rows)}
        return run(root, chain, *arguments)


def _keys_of(inspector: Inspector, node: Node) -> list[str | int]:
    """If the listing fails, the inspector gives the stored names in its place."""
    lines = inspector.children(node, Style())
    keys = (loads(line.edit[1]) if line.edit and line.edit[0] == _KEY else line.node.attribute_name for line in lines)
    return [key for key in keys if key is not None]


def _described(view: _Descriptions, row: Row) -> _Described | None:
    return None if row.folded or row.error else _Described(loads(view.answer_in(row)))


_ENTRIES: dict[str, Callable[..., Any]] = {
    "_VSCODE_getVariable": _get_variable,
    "_VSCODE_getVariableDescriptions": _list_variables,
    "_VSCODE_getAllChildrenDescriptions": _list_children,
}
