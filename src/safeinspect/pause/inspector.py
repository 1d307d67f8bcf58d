"""What a host talks to: rows and children for the values of one pause."""

from __future__ import annotations

import ast
import contextlib
import types
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar, cast

from safeinspect import static
from safeinspect.base.causes import Crash, Reason
from safeinspect.base.placeholder import Placeholder
from safeinspect.guard import runner
from safeinspect.jobs import steps
from safeinspect.jobs.formatter import Formatter
from safeinspect.jobs.records import Action, Call, Failure, OnClick, Row
from safeinspect.jobs.style import BARE, Style
from safeinspect.pause.children import Children
from safeinspect.pause.nodes import Child, Node
from safeinspect.pause.questions import Questions
from safeinspect.pause.rows import Rows, placeholder_row
from safeinspect.snapshot import NoSnapshot
from safeinspect.static import expressions, text

T = TypeVar("T")

_KEYS = static.ids_of(type(None), int, str, bytes)  # as steps, True and 1.0 would be taken for 1


class Inspector:
    """One paused thread's view of the program. It must be used on that thread, and closed when the thread resumes."""

    def __init__(self, formatter: Formatter) -> None:
        self._questions = Questions(formatter)
        self._rows = Rows(self._questions)
        self._children = Children(self._questions, self._rows)

    @staticmethod
    def of(node: Node) -> Inspector:
        """The inspector that made the node."""
        return cast(Inspector, node.owner)

    def close(self) -> None:
        """Drop the copy and every value, so that none of the program's objects outlives the pause because of us."""
        self._questions.close()

    def drop_copy(self) -> None:
        self._questions.dispatcher.drop_copy()

    def request(self) -> contextlib.AbstractContextManager[None]:
        """Everything inside shares one time limit."""
        return self._questions.request()

    # Nodes

    def root(self, value: object) -> Node:
        """The node for a value that the live process holds."""
        node = self._questions.roots.get(id(value))
        if node is None:
            node = Node(self, None, steps.Root())
            self._questions.add_root(node, value)
        return node

    def node_for(self, frame: types.FrameType, tree: ast.expr, named: Mapping[str, Node] | None = None) -> Node:
        """The node for an expression. For a chain it is the very node that the Variables pane shows.

        A chain may start with one of the host's own names, which are `named`.
        """
        if isinstance(tree, ast.Name) and named and tree.id in named:
            return named[tree.id]
        if isinstance(tree, ast.Name) and (value := expressions.look_up(frame, tree.id)) is not static.ABSENT:
            return self.root(value)
        if isinstance(tree, ast.Attribute):
            owner = self.node_for(frame, tree.value, named)
            return owner.attribute(expressions.mangled(self.live_value(owner), tree.attr))
        if isinstance(tree, ast.Subscript) and id(type(key := expressions.constant(frame, tree.slice))) in _KEYS:
            return self.node_for(frame, tree.value, named).subscript(key)
        return self.root(frame).child(steps.Expression(ast.unparse(tree)))

    def watch(self, frame: types.FrameType, tree: ast.expr) -> Node:
        """As `node_for`, but what is more than a chain runs in the program if it is refused for an outside effect."""
        if expressions.is_chain(tree):
            return self.node_for(frame, tree)
        return self.root(frame).child(steps.Expression(ast.unparse(tree), is_watch=True))

    def live_value(self, node: Node) -> Any:
        """The node's value if the live process has it, and otherwise `static.ABSENT`."""
        return self._questions.live_value(node)

    def reached_value(self, node: Node) -> Any:
        """As `live_value`, for a root or a node that has just been looked at."""
        return self._questions.reached_value(node)

    # Looks

    def row(self, node: Node, style: Style) -> Row:
        return self._rows.one(node, style)

    def rows(self, wanted: Sequence[tuple[Node, Style]]) -> list[Row]:
        """Many rows, in one round trip if nothing goes wrong."""
        return self._rows.many(wanted)

    def known_row(self, node: Node, style: Style) -> Row | None:
        """The row, if it has been made and is still true. Any thread may ask."""
        return node.cached_row(style) if self._questions.is_current else None

    def extended_row(self, node: Node, style: Style) -> Row:
        """The row again, with the limits that a click gives."""
        node.extended = True
        node.rows.clear()
        return self.row(node, style)

    def read_ahead(self, values: Sequence[object]) -> None:
        """Make the rows that are about to be asked for, if that runs nothing in the program."""
        self._questions.dispatcher.copy_only = True
        try:
            self.rows([(self.root(value), Style()) for value in values])
        except NoSnapshot:
            pass
        finally:
            self._questions.dispatcher.copy_only = False

    def children(self, node: Node, style: Style) -> list[Child]:
        """The lines under a node. No member's code has run until its row is asked for."""
        return self._children.of(node, style)

    def call(self, label: str, function: Callable[[], T], *, asked: bool = False) -> T | Placeholder:
        """Run a function of the host's as one look. It must give plain data. See `Style` for `asked`."""
        with self.request():
            result = self._questions.ask(Action.CALL, self.root(Call(label, function)), BARE._replace(asked=asked))
        return result.placeholder if type(result) is Failure else result

    def text(self, value: object, convert: Callable[[object], str], member: str, *, asked: bool = False) -> str:
        """`convert(value)` as a look, for a function such as `str`; the text of a placeholder if that fails."""
        with self.request():
            if not text.Survey(value, text.Reach(text.UNLIMITED), self._questions.traits).active:
                return convert(value)
            label = f"{static.name_of(type(value))}.{member}"
            return str(self.call(label, lambda: static.exact_text(convert(value)), asked=asked))

    # Commands

    def click(self, node: Node, style: Style) -> None:
        """Evaluate a click-to-evaluate row. Its result is kept, so a second click does nothing."""
        row = self.row(node, style)
        if row.failure is None or not row.is_lazy:
            return
        click = row.failure.click
        if click is not OnClick.RUN_LIVE:
            row = self.extended_row(node, style)
            self._questions.restart_clock()
            if row.failure is None or not row.is_lazy:
                return
            if not row.runs_live_on_click:
                node.rows = dict.fromkeys(node.rows, row._replace(failure=row.failure._replace(click=None)))
            if not row.runs_live_on_click or click is OnClick.EXTEND:
                return
        self._run_clicked(node, style, row)

    def _run_clicked(self, node: Node, style: Style, row: Row) -> None:
        node.extended, node.resolved_by_click = False, row.is_unresolved
        wanted = node.attribute("__class__") if row.is_unresolved else node
        reach = partial(self._questions.reach_as_click, wanted, style)
        # Any other refusal came from a look, which was the rehearsal.
        if row.failure is not None and row.failure.is_refused_for(Reason.RULE):
            failure = self.rehearse(reach, row.failure.member.label)
            if failure is not None and isinstance(failure.cause, Crash):
                node.rows = dict.fromkeys(node.rows, placeholder_row(failure._replace(member=row.failure.member)))
                return
        reach()

    def fetch(self, node: Node) -> Any:
        """The node's value in the program, running whatever leads to it there; `static.ABSENT` if it has none."""
        if self.live_value(node) is static.ABSENT:
            row = self.row(node, Style())
            if row.error is None and (not row.has_no_value or row.runs_live_on_click):
                self._questions.reach_as_click(node, BARE)
        return self.live_value(node)

    def unprotected_row(self, node: Node, style: Style) -> Row:
        """The row as the program makes it, however long that takes."""
        with self.request():
            row = self._questions.run_in_program(Action.ROW, node, style)
        if isinstance(row, Row):
            node.cache_row(style, row)
        return self.row(node, style)

    def rehearse(self, function: Callable[[], object], label: str) -> Failure | None:
        """How the function fails in a copy, if there can be one and it fails soon. Nothing else comes of it."""

        def discarding_its_result() -> None:
            with contextlib.suppress(Exception):
                function()

        nothing, call = Call(label, type(None)), Call(label, discarding_its_result)
        return self._questions.rehearse(self.root(nothing), self.root(call))

    def command(self, function: Callable[[], T], label: str, *, is_suspect: bool = False) -> T:
        """Run something that the user asked for in the live process. Raises `Stopped` if it recurses."""
        self.drop_copy()
        try:
            return runner.run_at_full_speed(function, label, is_suspect=is_suspect)
        finally:
            self._questions.note_command()
