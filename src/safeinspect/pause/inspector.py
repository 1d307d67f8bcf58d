"""What a host talks to: rows and children for the values of one pause."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from safeinspect import static
from safeinspect.base.placeholder import CRASH, RAISED, Placeholder
from safeinspect.config import settings
from safeinspect.guard import runner as guard
from safeinspect.guard.depth import headroom
from safeinspect.jobs import failures, timing
from safeinspect.jobs.evaluator import Evaluator
from safeinspect.jobs.formatter import Formatter
from safeinspect.jobs.reader import Raised, identity_of
from safeinspect.jobs.records import (
    CLICK_LIVE,
    CLICK_PATIENT,
    TEXT,
    VALUE,
    Entry,
    Failure,
    Hop,
    Job,
    Member,
    Outlined,
    Row,
    Style,
)
from safeinspect.pause.dispatcher import Dispatcher, NoSnapshot
from safeinspect.pause.nodes import Child, Node
from safeinspect.static import text

T = TypeVar("T")

BARE = Style(bare=True)
_FIRST_LEAVES = 16
_SHARE_FOR_LEAVES = 0.1  # of a request, kept for the parts of the containers whose text failed


class _Program:
    """What all inspectors know about the live process."""

    changes = 0
    settings: settings.Settings | None = None


def note_change() -> None:
    """The program may have changed, so that nothing any inspector has read can be trusted."""
    _Program.changes += 1


class Inspector:
    """One paused thread's view of the program. It must be used on that thread, and closed when the thread resumes."""

    def __init__(self, formatter: Formatter) -> None:
        self.formatter = formatter
        self._evaluator = Evaluator(formatter)
        self._reader = self._evaluator.reader
        self._dispatcher = Dispatcher(self._evaluator)
        self._roots: dict[int, Node] = {}
        self._root_values: dict[int, object] = {}
        self._stored: list[dict[Style, Any]] = []  # the rows and listings that took no code
        self._deadline: float | None = None
        self._changes = _Program.changes

    @property
    def is_current(self) -> bool:
        return self._changes == _Program.changes

    def drop_copy(self) -> None:
        self._dispatcher.drop_copy()

    def close(self) -> None:
        """Drop the copy and every value, so that none of the program's objects outlives the pause because of us."""
        self.drop_copy()
        self._roots.clear()
        self._stored.clear()
        self._root_values.clear()
        self._reader.close()

    @contextlib.contextmanager
    def request(self) -> Iterator[None]:
        """Everything inside shares one time limit."""
        if self._deadline is not None:
            yield
            return
        with headroom():
            current = settings.current()
            if current is not _Program.settings:
                _Program.settings = current
                timing.forget()
                for problem in current.problems:
                    self._dispatcher.tell_once(problem)
            self._reader.traits.clear()
            if self.formatter.program_may_be_running():
                self._forget_stored()
            self._deadline = timing.request_deadline(current)
            try:
                yield
            finally:
                self._deadline = None

    def root(self, value: object) -> Node:
        """The node for a value that the live process holds."""
        node = self._roots.get(id(value))
        if node is None:
            node = self._roots[id(value)] = Node(self)
            self._reader.values[node.key] = self._root_values[node.key] = value
        return node

    def live_value(self, node: Node) -> Any:
        """The node's value if the live process has it, and otherwise `static.ABSENT`."""
        with self.request():
            self._catch_up()
            self._dispatcher.try_statically(self._job("value", node, BARE))
        return self.reached_value(node)

    def reached_value(self, node: Node) -> Any:
        """As `live_value`, for a root or a node that has just been looked at."""
        value = self._reader.values.get(node.key, static.ABSENT)
        return static.ABSENT if type(value) is Raised else value

    def row(self, node: Node, style: Style) -> Row:
        self._catch_up()
        return node.cached_row(style) or self.rows([(node, style)])[0]

    def rows(self, wanted: Sequence[tuple[Node, Style]]) -> list[Row]:
        """Many rows, in one round trip if nothing goes wrong."""
        self._catch_up()
        missing = list(dict.fromkeys(pair for pair in wanted if pair[0].cached_row(pair[1]) is None))
        if missing:
            with self.request():
                for (node, style), result in zip(missing, self._run("row", missing, leave_time=True)):
                    node.cache_row(style, self._finish_row(node, style, result))
        return [node.cached_row(style) or Row() for node, style in wanted]

    def read_ahead(self, values: Sequence[object]) -> None:
        """Make the rows that are about to be asked for, if that runs nothing in the program."""
        self._dispatcher.copy_only = True
        try:
            self.rows([(self.root(value), Style()) for value in values])
        except NoSnapshot:
            pass
        finally:
            self._dispatcher.copy_only = False

    def children(self, node: Node, style: Style) -> list[Child]:
        """The lines under a node. No member's code has run until its row is asked for."""
        self._catch_up()
        children = node.listings.get(style)
        if children is None:
            with self.request():
                children = node.listings[style] = self._list(node, style)
        return children

    def call(self, label: str, function: Callable[[], T]) -> T | Placeholder:
        """Run a function of the host's as one look. It must give plain data."""
        with self.request():
            result = self._run("call", [(self.root((label, function)), BARE)])[0]
        return result.placeholder if type(result) is Failure else result

    def text(self, value: object, convert: Callable[[object], str], member: str) -> str:
        """`convert(value)` as a look, for a function such as `str`; the text of a placeholder if that fails."""
        with self.request():
            survey = text.Survey(value, text.Reach(text.UNLIMITED), self._reader.traits)
            if not survey.active:
                return convert(value)
            label = f"{static.name_of(type(value))}.{member}"
            return str(self.call(label, lambda: static.exact_text(convert(value))))

    def click(self, node: Node, style: Style) -> None:
        """Evaluate a click-to-evaluate row. Its result is kept, so a second click does nothing."""
        row = self.row(node, style)
        if row.failure is None or not row.is_lazy:
            return
        click = row.failure.click
        if click != CLICK_LIVE:
            node.patient = True
            node.rows.clear()
            row = self.row(node, style)
            self._restart_clock()
            if row.failure is None or not row.is_lazy:
                return
            if row.failure.click != CLICK_LIVE:
                node.rows = dict.fromkeys(node.rows, row._replace(failure=row.failure._replace(click="")))
            if row.failure.click != CLICK_LIVE or click == CLICK_PATIENT:
                return
        node.patient = False
        self.drop_copy()
        with headroom():
            self._dispatcher.run_as_command(self._job("value", node, style))
        note_change()
        self._restart_clock()

    def command(self, function: Callable[[], T], label: str) -> T:
        """Run something that the user asked for in the live process. Raises `guard.Stopped` if it recurses."""
        self.drop_copy()
        try:
            return guard.run(function, label)
        finally:
            note_change()
            self._restart_clock()

    def _forget_stored(self) -> None:
        """A thread that is not paused may have changed anything. What took no code to read is read again."""
        self._reader.forget_stored(self._root_values)
        while self._stored:
            self._stored.pop().clear()

    def _restart_clock(self) -> None:
        if self._deadline is not None:
            self._deadline = timing.request_deadline(settings.current())

    def _catch_up(self) -> None:
        if not self.is_current:
            self._changes = _Program.changes
            self.drop_copy()
            self._reader.forget(self._root_values)
            for node in self._roots.values():
                node.forget()

    def _job(self, action: str, node: Node, style: Style) -> Job:
        values = self._reader.values
        path, origin = [], 0
        for each in node.lineage():
            value = values.get(each.key, static.ABSENT)
            identity = 0 if value is static.ABSENT else identity_of(value)
            origin = hash((identity, id(type(value))) if identity else (origin, each.step))
            path.append(Hop(each.key, each.step, identity, each.patient))
        return Job(action, tuple(path), style, origin)

    def _run(self, action: str, wanted: Sequence[tuple[Node, Style]], *, leave_time: bool = False) -> list[Any]:
        results = [self._dispatcher.try_statically(self._job(action, node, style)) for node, style in wanted]
        pending = [index for index, result in enumerate(results) if type(result) is Member]
        for (node, _), result in zip(wanted, results):
            if type(result) is Row or type(result) is list or (type(result) is Outlined and None not in result.parts):
                self._stored.append(node.listings if type(result) is list else node.rows)
        if pending:
            # The static try has shown how far along each path the live process can go.
            jobs = [(self._job(action, *wanted[index]), results[index]) for index in pending]
            deadline = self._deadline or 0
            if leave_time and not wanted[0][1].bare:
                deadline -= settings.current().request_timeout * _SHARE_FOR_LEAVES
            for index, result in zip(pending, self._dispatcher.run(jobs, deadline)):
                results[index] = result
        for result in results:
            if type(result) is Failure:
                failures.report(result)
        return results

    def _finish_row(self, node: Node, style: Style, result: Row | Outlined | Failure) -> Row:
        if isinstance(result, Row):
            return result
        if isinstance(result, Outlined):
            return self._fill(node, result)
        member, shown = result.member, str(result.placeholder)
        if member.purpose == VALUE:
            return self._stored_row(node, style) or Row("Placeholder", "safeinspect", shown, failure=result)
        row = Row(member.type_name, member.module, shown, True, failure=result)
        if member.has_parts:
            outlined = self._run("outline", [(node, style)])[0]
            if isinstance(outlined, Outlined) and outlined.parts != [None]:
                return self._fill(node, outlined)
        elif not style.bare and self._may_have_healthy_repr(result):
            bare = self.row(node, BARE._replace(whole=style.whole))
            return row if bare.failure else row._replace(text=bare.text, length=-1, failure=None)
        return row

    def _may_have_healthy_repr(self, failure: Failure) -> bool:
        """The host's formatter also asks for `__class__`, `len` and the like, and one of those may be at fault."""
        if failure.culprit:
            return failure.culprit not in ("__repr__", "__str__")
        return self.formatter.probes_values and failure.placeholder.kind == CRASH

    def _stored_row(self, node: Node, style: Style) -> Row | None:
        """What is stored under a name is shown even when the class's `__getattribute__` fails."""
        if node.parent is None or node.step[0] != "attribute" or self.live_value(node.parent) is static.ABSENT:
            return None
        value = static.read_stored(self.live_value(node.parent), node.step[1])
        if value is static.ABSENT or value is static.NEEDS_CODE:
            return None
        self._reader.values[node.key] = value
        return self._finish_row(node, style, self._run("row", [(node, style)])[0])

    def _fill(self, node: Node, outlined: Outlined) -> Row:
        leaves = [node.child(("leaf", outlined.limit, index)) for index in range(outlined.parts.count(None))]

        def texts() -> Iterator[str]:
            # In growing batches, since a few long ones fill the row.
            start, size = 0, _FIRST_LEAVES
            while start < len(leaves):
                yield from (row.text for row in self.rows([(leaf, BARE) for leaf in leaves[start : start + size]]))
                start, size = start + size, size * 4

        return outlined.row._replace(text=text.fill(outlined.parts, texts().__next__, outlined.limit))

    def _list(self, node: Node, style: Style) -> list[Child]:
        entries = self._run("entries", [(node, style)])[0]
        offered = [row.failure for row in node.rows.values()]
        if isinstance(entries, Failure):
            if entries.member.purpose == VALUE:
                return []
            failure, entries = entries, self._run("stored_entries", [(node, style)])[0]
            # With a container's items listed nothing is missing, unless it has a __dir__ of its own.
            has_items = not isinstance(entries, Failure) and any(entry.step == ("length",) for entry in entries)
            offered += [failure] if failure.culprit == "__dir__" or not has_items else []
        children = [] if isinstance(entries, Failure) else self._name(node, entries)
        if style.offset:
            return children
        # What failed for the object as a whole gets a line of its own, to be read or clicked.
        failed = {each.member.purpose: each for each in offered if each and each.member.purpose != VALUE}
        for purpose, failure in failed.items():
            name = "repr" if purpose == TEXT else "dir"
            if failure.click or (name == "dir" and failure.placeholder.kind != RAISED):
                children.insert(0, Child(f"{name}()", self._offer(node, name, failure), (f"{name}(", ")")))
        return children

    def _offer(self, node: Node, name: str, failure: Failure) -> Node:
        child = node.child(("builtin", name))
        if not child.rows and self.live_value(child) is static.ABSENT:
            failure = failure._replace(member=failure.member._replace(purpose=VALUE))
            child.cache_row(BARE, Row("Placeholder", "safeinspect", str(failure.placeholder), failure=failure))
        return child

    def _name(self, node: Node, entries: list[Entry]) -> list[Child]:
        key_rows = iter(self.rows([(node.child(entry.key_step), BARE) for entry in entries if entry.name is None]))
        children: dict[str, Child] = {}
        for entry in entries:
            name = entry.name
            if name is None:
                name = self.formatter.item_name(next(key_rows).text, entry.key_id)
            if name in children:
                name = f"{name} (id: {entry.key_id or len(children)})"
            children[name] = Child(name, node.child(entry.step), entry.edit)
            children[name].node.lister = entry.lister
        return list(children.values())
