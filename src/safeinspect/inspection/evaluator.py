"""Answering one question about one value, with plain data.

The tool's own formatter makes each row, so that a healthy value reads as it does without us. This module finds out
beforehand whether that would run any of the program's code. If not, it simply calls the formatter, and otherwise it
calls it through `access`. A value whose text would be too long is outlined instead, with gaps for its parts.
"""

from __future__ import annotations

import types
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from safeinspect import failures, static
from safeinspect.base import stand_ins
from safeinspect.base.placeholder import Placeholder
from safeinspect.config.settings import Settings
from safeinspect.failures import Blocked, Failure, Member, Patience, Purpose
from safeinspect.guard import devices, runner
from safeinspect.inspection import nodes
from safeinspect.inspection.access import Access
from safeinspect.inspection.answers import Answers, Kept, Raised
from safeinspect.inspection.fingerprints import sample_of
from safeinspect.inspection.formatter import Formatter, Found, is_expandable
from safeinspect.inspection.gates import Gate, NeedsCode
from safeinspect.inspection.listed_items import ListedItems
from safeinspect.inspection.nodes import Line, Node
from safeinspect.inspection.records import Action, Outlined, Row, Style, Task
from safeinspect.inspection.values import Values
from safeinspect.libraries.databases import SQL_ATTRIBUTES
from safeinspect.static import layouts, text
from safeinspect.static.interruptions import is_interruption
from safeinspect.static.purity import EffectAhead
from safeinspect.static.text import sketch

T = TypeVar("T")

_PLAIN = Formatter()
_Owner = stand_ins.class_like("Owner", "Owner", __name__, ["__repr__"])
_SHORT_SCALARS = static.ids_of(type(None), bool, float)


class Evaluator:
    def __init__(self, formatter: Formatter, settings: Settings, kept: Kept) -> None:
        self.formatter = formatter
        self.kept, self.answers = kept, Answers()
        self.access = Access(settings, self.answers.overlay, takes_proofs=formatter.takes_proofs)
        self.values = Values(formatter, self.access, self.answers, kept)
        self._traits = self.access.traits
        self._groups: dict[int, str] = {}  # by the address of a class, which `_traits` keeps alive

    def answer(
        self, action: Action, node: Node, style: Style, patience: Patience = Patience.USUAL, gate: Gate | None = None
    ) -> Any:
        """The result, a Failure, or the Member whose code is needed if the gate has turned it away.

        A `gate` takes the place of the usual one for this answer.
        """
        usual = self.access.gate
        self.access.gate = gate or usual
        try:
            value = self.values.follow(node, Patience.EXTENDED if style.asked else patience)
            return _ANSWER[action](self, value, node, style)
        except NeedsCode as needed:
            return needed.member
        except Blocked as blocked:
            return blocked.failure
        except KeyboardInterrupt:
            if not self.formatter.has_pane:
                raise
            return failures.interrupted()  # An editor is waiting for its answer, and has nobody to raise this in.
        except Exception as error:
            if is_interruption(error):
                raise
            return failures.internal(Member.labelled("safeinspect"), error)
        finally:
            self.access.gate = usual

    def _perform(self, task: Task, node: Node, style: Style) -> Any:
        def attempt() -> Any:
            try:
                return task.function()
            except Exception as error:
                raise Blocked(failures.fail(Member.labelled(task.label), runner.cause_of(error))) from None

        return self.access.run(static.ABSENT, task.label, Purpose.VALUE, attempt)

    # Rows

    def _row(self, value: Any, node: Node, style: Style) -> Row | Outlined:
        cls = type(value)
        if cls is Raised:
            return self._error_row(value, node, style)
        if cls is Placeholder:
            return Row("Placeholder", "safeinspect", repr(value))
        formatter, traits = _PLAIN if style.bare else self.formatter, self._traits.of(value)
        group = None
        if traits.inert_type:
            group = "" if style.bare else self._groups.get(id(cls))
            if group is None:
                group = self._groups[id(cls)] = formatter.group(value)
            if group in style.folded:
                return Row(group=group, folded=True)
        show = partial(self._format, formatter, style, group)
        if group is None or formatter.is_customised(value):
            return self.access.run(value, "__repr__", Purpose.TEXT, partial(show, value))
        if id(cls) in _SHORT_SCALARS or formatter.is_own(value):
            return show(value)
        if traits.reader or traits.inert_text:
            return self._surveyed_row(value, node, style, formatter, show)
        # The commonest object has a text of its own making, so there is nothing in it to survey.
        if (has_text := formatter.shows_text(value, style)) or not self._traits.has_inert_probes(value):
            return self._show(value, value, self._traits.harmless_form, show, has_text)
        return show(value)

    def _surveyed_row(
        self, value: Any, node: Node, style: Style, formatter: Formatter, show: Callable[[object], Row]
    ) -> Row | Outlined:
        """For a value whose text Python itself puts together, from those of the values that it holds."""
        access, traits = self.access, self._traits
        if not style.whole:
            value = formatter.shorten(value)
        reach = _EVERYTHING if style.whole else formatter.reach(style)
        survey = text.Survey(value, reach._replace(limit=text.UNLIMITED) if style.asked else reach, traits)
        if survey.too_long or (survey.active and access.holds_ruled_value(value, survey.active)):
            return self._outline(value, node, style)
        has_text = bool(survey.active) and formatter.shows_text(value, style)
        if has_text or (survey.active and not (traits.has_inert_probes(value) or traits.has_inert_text(value))):
            is_method = type(value) is types.MethodType and type(value.__func__) is types.FunctionType
            is_look = is_method and not access.gate.is_open and access.patience is not Patience.EXTENDED
            if not (is_look and (shown := self._text_of_owner(value, survey))):
                return self._show(value, value, survey.harmless_form, show, has_text)
            value = types.MethodType(value.__func__, _Owner({"__repr__": shown}))
        return show(value)

    def _show(
        self,
        owner: object,
        value: object,
        harmless_form: Callable[..., Any],
        show: Callable[[object], T],
        has_text: bool,
    ) -> T:
        """`show(value)`, which runs the program's code on behalf of the owner's `__repr__`.

        A row whose text the host will ask for later runs only the probes for its length and shape.
        """

        def by_proof() -> Any:
            if not has_text and self._traits.of(value).is_all_python and self._traits.has_pure_probes(value):
                return show(value)
            # Only a host that takes stand-ins is sure to ask for the text, and so to meet an effect in it.
            takes_stand_ins, form = self.formatter.takes_stand_ins, static.ABSENT
            try:
                form = harmless_form(value, with_str=self.formatter.asks_for_str and value is owner)
            except EffectAhead:
                if takes_stand_ins and has_text:
                    raise
            is_usable = form is value or (form is not static.ABSENT and takes_stand_ins)
            return show(form) if is_usable else static.ABSENT

        return self.access.run(owner, "__repr__", Purpose.TEXT, partial(show, value), by_proof)

    def _format(self, formatter: Formatter, style: Style, group: str | None, value: object) -> Row:
        """The group is None if finding it may run the program's code too."""
        try:
            group = formatter.group(value) if group is None else group
            if group in style.folded:
                return Row(group=group, folded=True)
            row = formatter.row(value, style)
            return row._replace(group=group) if group else row
        except (Blocked, RecursionError):
            raise
        except Exception as error:
            cls, has_parts = type(value), self._traits.of(value).reader is not None
            member = Member(static.name_of(cls), static.module_of(cls), "__repr__", "", Purpose.TEXT)
            failure = failures.fail(member._replace(has_parts=has_parts), runner.cause_of(error))
        # The host's formatter may have tripped over something that a plain repr does not touch.
        raise Blocked(failure._replace(culprit="__repr__" if style.bare else "formatter"))

    def _text_of_owner(self, method: types.MethodType, survey: text.Survey) -> str:
        """A bound method's text holds that of its object, which is made once for all the object's methods.

        It is empty if that raises, since each host has its own way to show such a method.
        """

        def make_text(owner: object) -> str:
            try:
                return static.exact_text(repr(owner))
            except RecursionError:
                raise
            except Exception:
                return ""

        # Text stays true when the writes that made it are undone, so it rests only on those that came before.
        key, journal = ("text", id(method.__self__)), self.answers.overlay.last
        if key not in self.answers.known:
            outcome: str | Failure
            try:
                outcome = self._show(method, method.__self__, survey.harmless_form, make_text, has_text=True)
            except Blocked as blocked:
                if blocked.failure.postponed:
                    raise
                outcome = blocked.failure
            self.answers.add(key, (method.__self__, outcome), journal)
        shown: str | Failure = self.answers.known[key][1]
        if isinstance(shown, Failure):
            raise Blocked(shown)
        return shown

    def _outline(self, value: Any, node: Node, style: Style) -> Outlined:
        cls, traits = type(value), self._traits.of(value)
        limit = self.formatter.text_limit * (100 if style.whole else 1)
        sized = layouts.stored_items(value, 0) if traits.reader and traits.reader(value, 0) else None
        length = sized.length if sized else len(value) if cls is bytes or cls is bytearray else -1
        group = self.formatter.group(value) if traits.inert_type else ""
        expandable = cls is bytes or is_expandable(value)
        row = Row(static.name_of(cls), static.module_of(cls), "", expandable, group, length=length)
        return Outlined(row, self.values.outline(node, value, limit).parts, limit)

    def _sketch(self, value: object, node: Node, style: Style) -> str:
        for path, attribute in SQL_ATTRIBUTES.items():
            if static.is_a(cls := static.find_loaded(path), type) and static.is_a(value, cls):
                return self._sql(value, attribute)
        return devices.sketch(value) or sketch(value, self._traits)

    def _sql(self, query: object, attribute: str) -> str:
        try:
            sql = self.access.run(query, attribute, Purpose.TEXT, lambda: str(getattr(query, attribute)))
        except NeedsCode:
            raise
        except Exception:
            return sketch(query, self._traits)
        return text.cut(" ".join(sql.split()), self.formatter.text_limit)

    def _error_row(self, raised: Raised, node: Node, style: Style) -> Row:
        error, name = raised.error, node.attribute_name or ""

        def make_row() -> Row:
            shown = self.formatter.error_text(style.lister, name, error) if style.lister else ""
            row = Row(hidden=True) if shown is None else self.formatter.row(shown, style)
            try:
                message = static.exact_text(str(error))
            except Exception:
                message = "<exception str() failed>"
            return row._replace(error=(static.name_of(type(error)), message))

        if raised.clicked:
            # Wording the error is part of what the user asked for.
            return Gate().run_live(Member(static.name_of(type(error)), "", "__str__", "", Purpose.VALUE), make_row)
        # A traceback suggests similar names, which it gets from dir().
        if raised.inert and self._traits.has_inert_names(raised.owner):
            return make_row()
        return self.access.run(raised.owner, name or "__getitem__", Purpose.VALUE, make_row)

    # Listings

    def _lines(self, value: object, node: Node, style: Style) -> list[Line]:
        if type(value) is Raised:
            # Its row had a value, but what the getter reads has changed since.
            return [Line("exception", nodes.ErrorOf())]
        if not self.access.gate.is_open and self.values.has_a_successor(node):
            raise Blocked(failures.item_missing())  # so that the program hears of it, and asks again
        listed = ListedItems(value, node, self.formatter, self.access, self.answers)
        listing = self.values.listing(node, value, style)
        if listing is None:
            return self._stored_lines(value, node, style)
        # Keys may need a copy for their text, but what is stored under them is still read from the program.
        most = style.offset + self.formatter.page_size
        items = layouts.stored_items(value, most) if self.access.gate.is_copy and node.parent is None else None
        held = set(map(id, items.values)) if items else set()
        may_be_made_again = self.access.gate.runs_code and node.parent is not None
        fingerprints = listed.fingerprints(listing, self.kept) if may_be_made_again else {}

        def step_to(position: int, found: Found) -> nodes.Step:
            if found.attribute is not None:
                return self.values.step_to_member(value, found.attribute)
            if id(found.value) in held:
                return nodes.ItemAt(most, id(found.value))
            return nodes.Listed(style, position, found.name, fingerprints.get(id(found.value)))

        return [_line(found, step_to(position, found)) for position, found in enumerate(listing)]

    def _sample(self, value: object, node: Node, style: Style) -> nodes.Sample | None:
        if type(value) is Raised:
            return None
        return sample_of(self.formatter.listed_value(value), self._traits, self.answers.overlay.inputs)

    def _stored_lines(self, value: object, node: Node, style: Style) -> list[Line]:
        """A listing made without the value's help."""
        members = self.formatter.members([] if style.offset else static.stored_names(value))
        lines = [_line(found, nodes.Attribute(found.attribute or found.name)) for found in members]
        items = layouts.stored_items(value, style.offset + self.formatter.page_size)
        if items is None:
            return lines
        for index in range(style.offset, len(items.values) // (1 + items.paired)):
            if items.paired:
                key = items.values[2 * index]
                edit = ("", f"[{key!r}]") if type(key) is str or (type(key) is int and abs(key) < 2**64) else None
                lines.append(Line(None, nodes.Item(2 * index + 1), edit, "", nodes.Item(2 * index), id(key)))
            elif items.hashed:
                lines.append(Line(str(id(items.values[index])), nodes.Item(index)))
            else:
                lines.append(Line(str(index), nodes.Item(index), ("", f"[{index}]")))
        return [*lines, Line(self.formatter.length_name, nodes.Length(), ("len(", ")"))]


_EVERYTHING = text.Reach(text.UNLIMITED)
_ANSWER: dict[Action, Any] = {
    Action.REACH: lambda *_: None,
    Action.PERFORM: Evaluator._perform,
    Action.ROW: Evaluator._row,
    Action.OUTLINE: Evaluator._outline,
    Action.SKETCH: Evaluator._sketch,
    Action.LINES: Evaluator._lines,
    Action.STORED_LINES: Evaluator._stored_lines,
    Action.SAMPLE: Evaluator._sample,
}


def _line(found: Found, step: nodes.Step) -> Line:
    return Line(static.exact_text(found.name), step, found.edit, found.lister)
