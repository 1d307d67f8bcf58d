"""Where the debuggers of the pydevd family differ. `DIALECT` is the one for the debugger in this process.

A `place` is how a debugger's functions are told of a frame. It is the first two or three of their arguments.
"""

from __future__ import annotations

import importlib
import sys
import types
from typing import Any

from _pydevd_bundle import pydevd_comm, pydevd_resolver, pydevd_vars, pydevd_xml

from safeinspect import static

# A function to wrap: its module or class, and its name.
Site = tuple[Any, str]


class Pydevd:
    """PyDev's debugger, and debugpy, which bundles it."""

    speaks_dap = True  # as well as the line protocol
    default_lister = "_get_py_dictionary"  # the method of DefaultResolver that calls getattr for each name
    lists_routines = True
    has_scopes = True  # whether it names the group of each row
    pages_by_offset = False  # whether a path may start with the first item of a page
    executes_expressions = False  # whether a request to run a statement prints the value of an expression
    tests_truth_of_new_value = False  # whether setting a variable to a bare name asks that variable for its truth
    names_watches = False  # whether the request to evaluate a watch always comes with a temporary name
    silences_requests = True  # whether warnings are ignored for the whole of a look, and not only in getters
    has_type_renderers = False
    writes_empty_values = False

    def __init__(self) -> None:
        # The helper objects that stand for a range of a long container's items.
        self.buckets = static.ids_of(*filter(None, map(vars(pydevd_resolver).get, ("MoreItems", "MoreItemsRange"))))

    # Where things are

    def console_module(self) -> Any:
        return pydevd_comm.pydevconsole

    def evaluate_request(self) -> Site:
        """What serves the line protocol's request to evaluate."""
        return pydevd_comm, "internal_evaluate_expression"

    def completer(self) -> Site:
        return importlib.import_module("_pydev_bundle._pydev_completer"), "generate_completions"

    def command_factory(self) -> Any:
        return importlib.import_module("_pydevd_bundle.pydevd_net_command_factory_xml").NetCommandFactory

    def breakpoint_handler_owners(self, debugger_class: type) -> list[Any]:
        return [debugger_class]

    # How frames are named

    def split_place(self, arguments: tuple[Any, ...]) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """The place that a request for children starts with, and the other arguments."""
        return arguments[:3], arguments[3:]

    def place_of_request(self, request: Any, debugger: Any) -> tuple[Any, ...]:
        return debugger, request.thread_id, request.frame_id

    def frame_at(self, place: tuple[Any, ...]) -> Any:
        return place[0].find_frame(*place[1:])

    def evaluation(self, arguments: tuple[Any, ...]) -> tuple[str, bool, str]:
        """The source in the arguments of `evaluate_request`, whether its text is to be cut, and its temporary name."""
        return arguments[4], arguments[6], arguments[7]

    def evaluation_arguments(self, place: tuple[Any, ...], frame: types.FrameType) -> tuple[Any, ...]:
        """What `evaluate_expression` takes before the source."""
        return place[0], frame

    def evaluated_frame(self, first: Any, second: Any) -> Any:
        """The frame that those two arguments name."""
        return second

    def split_assignment(self, arguments: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...], tuple[Any, ...]]:
        """The frame of a call of `change_attr_expression`, the arguments that name it, and the others."""
        return arguments[0], arguments[:1], arguments[1:]

    # The shapes of results

    def member_names(self, resolver: Any, value: object) -> tuple[list[Any], bool]:
        """The names that the default lister would take, and whether it would read them from `__dict__`."""
        return resolver.get_names(value)  # type: ignore[no-any-return]

    def listed_members(self, result: Any) -> dict[str, Any]:
        return result[0]  # type: ignore[no-any-return]

    def plain_completions(self, found: Any) -> Any:
        return [tuple(static.exact_text(str(part)) for part in each) for each in found]

    def evaluation_error(self, error: object) -> Any:
        return pydevd_xml.ExceptionOnEvaluate(error, None, None)

    def assembled_text(self, type_name: str, text: str) -> str:
        """A text that the inspector put together, as the debugger would have written it."""
        return f"{type_name}: {text}"

    def length_attributes(self, length: int) -> dict[str, str]:
        return {}


class PyCharm(Pydevd):
    """JetBrains' fork, pydevd-pycharm."""

    speaks_dap = False
    default_lister = "_getPyDictionary"
    lists_routines = False
    has_scopes = False
    pages_by_offset = True
    executes_expressions = True
    tests_truth_of_new_value = True
    names_watches = True
    silences_requests = False
    has_type_renderers = True
    writes_empty_values = True

    def console_module(self) -> Any:
        return pydevd_comm.pydevd_console_integration

    def evaluate_request(self) -> Site:
        return pydevd_comm.InternalEvaluateExpression, "do_it"

    def completer(self) -> Site:
        return super().completer()[0], "generate_completions_as_xml"

    def command_factory(self) -> Any:
        return pydevd_comm.NetCommandFactory

    def breakpoint_handler_owners(self, debugger_class: type) -> list[Any]:
        # They are functions, once in Python and once in Cython.
        loaded = [module for name, module in list(sys.modules.items()) if name.startswith("_pydevd_")]
        return [module for module in loaded if hasattr(module, "handle_breakpoint_condition")]

    def split_place(self, arguments: tuple[Any, ...]) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        return arguments[:2], arguments[2:]

    def place_of_request(self, request: Any, debugger: Any) -> tuple[Any, ...]:
        return request.thread_id, request.frame_id

    def frame_at(self, place: tuple[Any, ...]) -> Any:
        return pydevd_vars.find_frame(*place)

    def evaluation(self, arguments: tuple[Any, ...]) -> tuple[str, bool, str]:
        return arguments[0].expression, arguments[0].doTrim, arguments[0].temp_name

    def evaluation_arguments(self, place: tuple[Any, ...], frame: types.FrameType) -> tuple[Any, ...]:
        return place

    def evaluated_frame(self, first: Any, second: Any) -> Any:
        return self.frame_at((first, second))

    def split_assignment(self, arguments: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...], tuple[Any, ...]]:
        return self.frame_at(arguments[:2]), arguments[:2], arguments[2:]

    def member_names(self, resolver: Any, value: object) -> tuple[list[Any], bool]:
        return resolver.get_names(value), False

    def listed_members(self, result: Any) -> dict[str, Any]:
        return result  # type: ignore[no-any-return]

    def plain_completions(self, found: Any) -> Any:
        return found  # It is XML already.

    def evaluation_error(self, error: object) -> Any:
        return pydevd_xml.ExceptionOnEvaluate(error)

    def assembled_text(self, type_name: str, text: str) -> str:
        return text

    def length_attributes(self, length: int) -> dict[str, str]:
        return {"shape": str(length)}


DIALECT = PyCharm() if hasattr(pydevd_resolver.DefaultResolver, PyCharm.default_lister) else Pydevd()
