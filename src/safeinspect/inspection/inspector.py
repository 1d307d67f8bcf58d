"""What a host talks to: rows and children for the values of one pause, and the clicks and commands that change them.

Each method is one request, unless it is called inside `with inspector.request()`, which makes one of them all. A click
or a command changes the program, so what follows it is a new request even there.
"""

from __future__ import annotations

import ast
import contextlib
import math
import types
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar, cast

from safeinspect import static, timing
from safeinspect.base.causes import Crash, Gap, Reason
from safeinspect.base.placeholder import Placeholder
from safeinspect.failures import UNKNOWN_MEMBER, Failure, OnClick, item_missing
from safeinspect.guard import runner
from safeinspect.guard.crashes import survival
from safeinspect.guard.depth import headroom
from safeinspect.inspection import answers, nodes, reopening, samples
from safeinspect.inspection.answers import Kept, note_change
from safeinspect.inspection.formatter import Formatter
from safeinspect.inspection.gates import ClickGate, ClosedGate, OpenGate
from safeinspect.inspection.jobs import Job
from safeinspect.inspection.nodes import Child, Node
from safeinspect.inspection.origins import Origins
from safeinspect.inspection.records import BARE, Action, Row, Style, Task
from safeinspect.inspection.request import Question, Request
from safeinspect.inspection.rows import children_of, placeholder_row, rows_for
from safeinspect.snapshot import Copies
from safeinspect.static import expressions, text
from safeinspect.static.interruptions import Suppress

T = TypeVar("T")

_KEYS = static.ids_of(type(None), int, str, bytes)  # as steps, True and 1.0 would be taken for 1
_REHEARSAL_SECONDS = 0.2  # Making the copy and ending it come on top, since a big process takes longer over those.
# An effect would happen twice, or a healthy command would crash.
_NO_REHEARSAL_WITH = {Gap.NATIVE_EFFECTS, Gap.SHARED_MEMORY, Gap.UNFORKED_MEMORY}


class ItemMissing(LookupError):
    """The program's own call of a getter has not given the item that a row has shown. The text is for the user."""


def missing(item: Node) -> ItemMissing:
    reopening.note_lost(item)
    return ItemMissing(item_missing().placeholder.detail)


class Inspector:
    """One paused thread's view of the program. It must be used on that thread, and closed when the thread resumes."""

    def __init__(self, formatter: Formatter, shown: dict[int, Node] | None = None) -> None:
        """A host with an inspector for each request passes `shown` on, until the next command. It holds no values."""
        self._shown = shown
        self.may_have_rows_from_before_a_command = shown is None
        self._formatter = formatter
        self._kept = Kept()
        self._origins = Origins(keeps_listings=formatter.has_pane and shown is None)
        self._request: Request | None = None
        self._recalled: list[Node] = []  # in that request
        self._changes, self._commands = answers.changes_anywhere(), answers.commands_anywhere()

    @staticmethod
    def of(node: Node) -> Inspector:
        """The inspector that made the node."""
        *_, root = node.way_up()
        return cast(Inspector, root.inspector)

    def close(self) -> None:
        """Drop every copy and value, so that none of the program's objects outlives the pause because of us."""
        self._origins.close()
        if self._shown is not None:
            self._shown.update(self._kept.roots)
            for node in self._kept.roots.values():
                node.inspector = None  # Its formatter holds some of the program's classes.
        with survival.letting_go():
            self._kept.close()

    def drop_copies(self) -> None:
        self._origins.stop()

    def retire_copy(self) -> None:
        """The rest of the request that is under way gets a fresh one."""
        if self._request is not None:
            self._request.retire_copy()

    @property
    def copies_used(self) -> int:
        return self._origins.of_program.used

    def expect(self, values: Iterable[object], copies: int) -> None:
        """Requests about these values are about to come, and to need this many copies. Each is then made in advance."""
        with self.request() as request:
            for value in values:
                self.root(value)
            if request.settings.mode == "snapshot":
                self._origins.of_program.expect(copies, request.new_courier)

    @contextlib.contextmanager
    def request(self) -> Iterator[Request]:
        """Everything inside shares one time limit, one copy and its answers."""
        if self._request is not None:
            yield self._current()
            return
        with headroom(), survival.hold():
            try:
                yield self._begin()
            finally:
                request, self._request, self._recalled = self._request, None, []
                if request is not None:
                    request.close()

    def _begin(self) -> Request:
        if self._changes != answers.changes_anywhere():
            self._changes = answers.changes_anywhere()
            self._kept.failures.clear()
            self._kept.failed_texts.clear()
            self._origins.note_change()
        if self._commands != answers.commands_anywhere():
            self._commands = answers.commands_anywhere()
            self._kept.items.clear()
            self._kept.samples.clear()
            self.drop_copies()
        self._origins.check_listings()
        request = self._request = Request(self._formatter, self._kept, self._origins)
        return request

    def _current(self) -> Request:
        """Another thread's stop does not end a request, or that request's getters would run twice."""
        request = self._request
        assert request is not None
        if request.changes == answers.changes_by_this_thread():
            return request
        request.close()
        request, recalled, self._recalled = self._begin(), self._recalled, []
        self.recall(recalled)
        return request

    def restart_clock(self) -> None:
        """Give the request that is under way its whole time again."""
        if self._request is not None:
            self._request.restart_clock()

    # Nodes

    def root(self, value: object) -> Node:
        """The node for a value that the live process holds."""
        node = self._kept.roots.get(id(value))
        if node is None:
            node = self._kept.roots[id(value)] = (self._shown or {}).get(id(value)) or Node()
            node.inspector, self._kept.held[node] = self, value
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
            owner, is_private = self.node_for(frame, tree.value, named), tree.attr.startswith("__")
            return owner.attribute(expressions.mangled(self.live_value(owner), tree.attr) if is_private else tree.attr)
        if isinstance(tree, ast.Subscript) and id(type(key := expressions.constant(frame, tree.slice))) in _KEYS:
            return self.node_for(frame, tree.value, named).subscript(key)
        return self.root(frame).child(nodes.Expression(ast.unparse(tree)))

    def watch(self, frame: types.FrameType, tree: ast.expr) -> Node:
        """As `node_for`, but what is more than a chain runs in the program if it is refused for an outside effect."""
        if expressions.is_chain(tree):
            return self.node_for(frame, tree)
        return self.root(frame).child(nodes.Expression(ast.unparse(tree), is_watch=True))

    def live_value(self, node: Node) -> Any:
        """The node's value if the live process has it, and otherwise `static.ABSENT`, as after the guard's undo."""
        if node.parent is None:
            return self._kept.held.get(node, static.ABSENT)
        with self.request() as request:
            return request.live_value(node)

    def is_stored(self, frame: types.FrameType, tree: ast.expr) -> bool:
        """Whether the expression is a chain that can be followed without running anything that needs protection."""
        if not expressions.is_chain(tree):
            return False
        with self.request() as request:
            node = self.root(frame).child(nodes.Expression(ast.unparse(tree)))
            return request.behind(ClosedGate(), Action.REACH, node, BARE) is None

    def is_plain(self, value: object, member: str) -> bool:
        """Whether the host may ask the value for this member by itself, as it may a date for its text."""
        with self.request() as request:
            return request.evaluator.access.is_plain(value, member)

    def hold(self, shown: Sequence[Node]) -> list[Any]:
        """The editor is being handed references to these nodes. Gives their values, or `static.ABSENT` for each.

        A value that the program has is kept, so that opening it later does not run its getter or its watch again.
        """
        with self.request() as request:
            values = [request.reached_value(node) for node in shown]
        for node, value in zip(shown, values):
            if value is static.ABSENT:
                self._kept.held.pop(node, None)
            else:
                self._kept.held[node] = value
        return values

    def hold_way_to(self, opened: Node) -> None:
        """Opening it may have run the getters on the way for good, and then they are not to run again."""
        with self.request() as request:
            self.hold([node for node in opened.way_up() if request.reached_value(node) is not static.ABSENT])

    def recall(self, opened: Sequence[Node], *, let_go: bool = False) -> None:
        """The request that is under way is about these references, and starts from the values that `hold` has kept."""
        with self.request() as request:
            held = self._kept.held
            self._recalled += opened
            for node in opened:
                start = next(each for each in node.way_up() if each.parent is None or each in held)
                if start.parent is not None:
                    request.evaluator.answers.known.setdefault(start, held[start])
                    if let_go and start is node:
                        del held[node]

    # Looks

    def row(self, node: Node, style: Style) -> Row:
        with self.request() as request:
            return rows_for(request, [(node, style)])[0]

    def rows(self, wanted: Sequence[Question]) -> list[Row]:
        """Many rows, in one round trip if nothing goes wrong."""
        with self.request() as request:
            return rows_for(request, wanted)

    def extended_row(self, node: Node, style: Style) -> Row:
        """The row again, with the limits that a click gives. It is kept for the rest of the pause."""
        with self.request() as request:
            node.is_extended = True
            for rows in (request.evaluator.answers.rows, self._kept.clicked_rows):
                rows.pop(node, None)
            try:
                return rows_for(request, [(node, style)])[0]
            finally:
                request.restart_clock()

    def reopen(self, node: Node) -> Node:
        """The node whose children go under the row that a listing has shown for this one. It is mostly the same."""
        with self.request() as request:
            return reopening.node_to_open(request, node)

    def load_texts(self, wanted: Sequence[Question]) -> None:
        """Make rows that a listing has shown without their text. `row` gives them for the rest of the request."""
        with self.request() as request:
            reopening.load_texts(request, wanted)

    def children(self, node: Node, style: Style) -> list[Child]:
        """The lines under a node. No member's code has run until its row is asked for."""
        with self.request() as request:
            return children_of(request, node, style)

    def perform(self, label: str, function: Callable[[], T], *, asked: bool = False) -> T | Placeholder:
        """Run a function of the host's as one look. It must give plain data. See `Style` for `asked`."""
        with self.request() as request:
            (result,) = request.ask(Action.PERFORM, [(self.root(Task(label, function)), BARE._replace(asked=asked))])
        return result.placeholder if type(result) is Failure else result

    def text(self, value: object, convert: Callable[[object], str], member: str, *, asked: bool = False) -> str:
        """`convert(value)` as a look, for a function such as `str`; the text of a placeholder if that fails."""
        with self.request() as request:
            if not text.Survey(value, text.Reach(text.UNLIMITED), request.evaluator.access.traits).active:
                return convert(value)
            label = f"{static.name_of(type(value))}.{member}"
            return str(self.perform(label, lambda: static.exact_text(convert(value)), asked=asked))

    # Commands

    def click(self, node: Node, style: Style) -> bool:
        """Evaluate a click-to-evaluate row. Its result is kept, so a second click does nothing.

        The answer is True if the rows should be asked for again. That is so if an item on the way has turned out to be
        missing, and for a row that was not reached in time, which stands for all such rows.
        """
        row, kept = self.row(node, style), self._kept
        try:
            self._evaluate_clicked(node, style, row)
        except ItemMissing:
            return True
        if not row.is_unreached:
            return False
        kept.has_more_time = True
        kept.failures = {key: found for key, found in kept.failures.items() if not found[1].postponed}
        kept.failed_texts = {each: failure for each, failure in kept.failed_texts.items() if not failure.postponed}
        self.restart_clock()
        return True

    def _evaluate_clicked(self, node: Node, style: Style, row: Row) -> None:
        if row.failure is not None and row.is_lazy and not row.runs_live_on_click:
            may_go_on = row.failure.click is OnClick.EXTEND_THEN_LIVE
            self._origins.add_click(node)
            row = self.extended_row(node, style)
            if row.failure is not None and row.is_lazy and not row.runs_live_on_click:
                self._settle(node, style, row.failure._replace(click=None))
            if not may_go_on:
                return
        if row.failure is not None and row.is_lazy and row.runs_live_on_click:
            self._run_clicked(node, style, row, row.failure)

    def _run_clicked(self, node: Node, style: Style, row: Row, refusal: Failure) -> None:
        node.is_extended, node.is_resolved = False, row.is_unresolved
        self._kept.clicked_rows.pop(node, None)
        self._origins.drop_click(node)
        wanted = node.attribute("__class__") if row.is_unresolved else node
        # Any other refusal came from a look, which was the rehearsal.
        if refusal.reason is Reason.RULE:
            with self.request() as request:
                reach = partial(request.behind, ClickGate(), Action.REACH, wanted, style)
                failure = self.rehearse(reach, refusal.member.label)
            if failure is not None and isinstance(failure.cause, Crash):
                self._settle(node, style, failure._replace(member=refusal.member))
                return
        self._reach_in_program(wanted, style, ClickGate())

    def _settle(self, node: Node, style: Style, failure: Failure) -> None:
        """The click has failed, and that is the node's row from now on."""
        node.last_row = placeholder_row(failure)
        self._kept.clicked_rows[node] = {style: node.last_row}

    def _reach_in_program(self, node: Node, style: Style, gate: OpenGate) -> Any:
        """Gives the node's value there, or `static.ABSENT`. Raises ItemMissing."""
        with self.request() as request:
            look_alikes = reopening.look_alikes_on_the_way(request, node)
            self.drop_copies()
            if samples.take_before_run(request, node):
                self.drop_copies()
            try:
                for item, shown in look_alikes:
                    request.behind(gate, Action.REACH, item, style)
                    if not reopening.reads_as_shown(request, item, shown):
                        raise missing(item)
                    self.drop_copies()
                failure = request.behind(gate, Action.REACH, node, style)
                if failure and failure.reason is Reason.ITEM_MISSING:
                    raise missing(request.evaluator.values.last_reached(node)[1][0])
                return request.reached_value(node) if gate.is_click else self.hold([node])[0]
            finally:
                note_change(may_be_a_command=False)

    def fetch(self, node: Node, *, as_click: bool = True) -> Any:
        """The node's value in the program, running whatever leads to it there; `static.ABSENT` if it has none.

        With `as_click` those getters do not run again in this pause. Without, only the value itself is held.
        Raises ItemMissing.
        """
        with self.request():
            self.recall([node])
            if (value := self.live_value(node)) is not static.ABSENT:
                return value
            row = self.row(node, Style())
            is_missing = row.failure is not None and row.failure.reason is Reason.ITEM_MISSING
            if row.error or (row.has_no_value and not (row.runs_live_on_click or is_missing)):
                return static.ABSENT
            return self._reach_in_program(node, BARE, ClickGate() if as_click else OpenGate())

    def unprotected_row(self, node: Node, style: Style) -> Row:
        """The row as the program makes it, however long that takes."""
        with self.request() as request:
            row = request.behind(OpenGate(), Action.ROW, node, style)
            return row if isinstance(row, Row) else self.row(node, style)

    def rehearse(self, function: Callable[[], object], label: str) -> Failure | None:
        """How the function fails in a copy, if there can be one and it fails soon. Nothing else comes of it."""

        def discarding_its_result() -> None:
            with contextlib.suppress(Exception):
                function()

        tasks = [self.root(Task(label, type(None))), self.root(Task(label, discarding_its_result))]
        result = None
        with self.request() as request:
            if request.settings.mode != "snapshot" or not self._origins.of_program.are_possible:
                return None
            nothing, rehearsal = (Job(Action.PERFORM, task, BARE, UNKNOWN_MEMBER, request.evaluator) for task in tasks)
            pace = timing.Pace(math.inf, _REHEARSAL_SECONDS, math.inf)
            copies = Copies()  # Its failure to make one is no reason for the looks to stop trying.
            self.drop_copies()
            # The user's code is to run, whatever becomes of the copy.
            with Suppress(Exception), contextlib.closing(copies):
                list(copies.run([nothing], pace, request.new_courier))  # This shows what the copy cannot contain.
                if not copies.tally.gaps & _NO_REHEARSAL_WITH:
                    (result,) = copies.run([rehearsal], pace, request.new_courier)
        return result if type(result) is Failure else None

    def command(self, function: Callable[[], T], label: str, *, is_suspect: bool = False) -> T:
        """Run something that the user asked for in the live process. Raises `Stopped` if it recurses."""
        self.drop_copies()
        try:
            return runner.run_at_full_speed(function, label, is_suspect=is_suspect)
        finally:
            # An object's row shows the text that a click gave, which must not outlive a change to the object.
            for key in [key for key in self._kept.clicked if key[1] == nodes.Builtin("repr")]:
                del self._kept.clicked[key]
            note_change()
