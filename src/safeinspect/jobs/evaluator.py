"""Answering a job with plain data. The same code runs statically, under the guard and in a copy."""

from __future__ import annotations

from typing import Any

from safeinspect import static
from safeinspect.base.causes import InternalError
from safeinspect.base.dispatch import assert_never
from safeinspect.base.placeholder import Placeholder
from safeinspect.guard import runner
from safeinspect.jobs import failures, steps
from safeinspect.jobs.failures import Blocked
from safeinspect.jobs.formatter import Formatter, Found, is_expandable
from safeinspect.jobs.gates import Gate, NeedsCode
from safeinspect.jobs.gateway import Gateway
from safeinspect.jobs.listings import Listings
from safeinspect.jobs.outcomes import Raised, Stale
from safeinspect.jobs.paths import Follower
from safeinspect.jobs.records import Action, Call, Entry, Job, Member, Outlined, Purpose, Row
from safeinspect.jobs.steps import Step
from safeinspect.libraries.databases import SQL_ATTRIBUTES
from safeinspect.static import blame, layouts, text
from safeinspect.static.interruptions import is_interruption
from safeinspect.static.sketch import sketch

_PLAIN = Formatter()


class Evaluator:
    def __init__(self, formatter: Formatter) -> None:
        self.formatter = formatter
        self.gateway = Gateway(takes_proofs=formatter.takes_proofs)
        self._traits = self.gateway.traits
        self._listings = Listings(formatter, self.gateway)
        self.follower = Follower(formatter, self.gateway, self._listings)

    def move_into_copy(self, gate: Gate) -> None:
        """Called in a new copy, whose gate every later job passes."""
        self.gateway.gate, self.follower.in_copy = gate, True

    def answer(self, job: Job) -> Any:
        """The job's result, or a Failure. Raises NeedsCode or Stale if the gate or the copy is not up to it."""
        try:
            return self._act(self.follower.value_of(job), job)
        except Blocked as blocked:
            return blocked.failure
        except (NeedsCode, Stale):
            raise
        except Exception as error:
            if is_interruption(error):
                raise
            # A fault of ours costs one row. Letting it through would cost the whole request its protection.
            trace = blame.sites(blame.calls_in_traceback(error))
            return failures.fail(Member.labelled("safeinspect"), InternalError(static.name_of(type(error))), trace)
        finally:
            self.gateway.overlay.undo()

    def _act(self, value: Any, job: Job) -> Any:
        action = job.action
        if action is Action.ROW:
            return self._row(value, job)
        if action is Action.OUTLINE:
            return self._outline(value, job)
        if action is Action.ENTRIES:
            return self._entries(value, job)
        if action is Action.STORED_ENTRIES:
            return self._stored_entries(value, job)
        if action is Action.SKETCH:
            return self._sketch(value)
        if action is Action.CALL:
            return self._call(value)
        if action is Action.REACH:
            return None
        return assert_never(action)

    def _call(self, call: Call) -> Any:
        def attempt() -> Any:
            try:
                return call.function()
            except Exception as error:
                raise Blocked(failures.fail(Member.labelled(call.label), runner.cause_of(error))) from None

        return self.gateway.run_labelled(call.label, attempt)

    def _row(self, value: Any, job: Job) -> Row | Outlined:
        if type(value) is Raised:
            return self._error_row(value, job)
        if type(value) is Placeholder:
            return Row("Placeholder", "safeinspect", repr(value))
        style = job.style
        formatter = _PLAIN if style.bare else self.formatter
        inert_type = self._traits.of(value).inert_type
        if inert_type and style.folded and (group := formatter.group(value)) in style.folded:
            return Row(group=group, folded=True)
        reach = text.Reach(text.UNLIMITED) if style.whole else formatter.reach(style)
        if style.asked:
            reach = reach._replace(limit=text.UNLIMITED)
        customised = inert_type and formatter.is_customised(value)
        if not (style.whole or customised):
            value = formatter.shorten(value)
        survey = text.Survey(None if formatter.is_own(value) else value, reach, self._traits)
        if not customised and inert_type and (survey.too_long or self.gateway.holds_ruled_value(value, survey.active)):
            return self._outline(value, job)

        def make_row() -> Row:
            try:
                group = formatter.group(value)
                if group in style.folded:
                    return Row(group=group, folded=True)
                return formatter.row(value, style)._replace(group=group)
            except (Blocked, RecursionError):
                raise
            except Exception as error:
                raise self._text_raised(value, error, job) from None

        if customised or not inert_type:
            return self.gateway.run(value, "__repr__", Purpose.TEXT, make_row)
        if survey.active and (formatter.shows_text(value, style) or not self._traits.has_inert_probes(value)):
            return self.gateway.run(value, "__repr__", Purpose.TEXT, make_row, survey.is_pure)
        return make_row()

    def _text_raised(self, value: object, error: Exception, job: Job) -> Blocked:
        cls = type(value)
        has_parts = self._traits.of(value).reader is not None
        member = Member(static.name_of(cls), static.module_of(cls), "__repr__", "", Purpose.TEXT, has_parts=has_parts)
        failure = failures.fail(member, runner.cause_of(error))
        # The host's formatter may have tripped over something that a plain repr does not touch.
        return Blocked(failure._replace(culprit="__repr__" if job.style.bare else "formatter"))

    def _outline(self, value: Any, job: Job) -> Outlined:
        cls = type(value)
        limit = self.formatter.text_limit * (100 if job.style.whole else 1)
        reader = self._traits.of(value).reader
        layout = reader(value, 0) if reader else None
        sized = layouts.stored_items(value, 0) if layout else None
        length = sized.length if sized else len(value) if cls is bytes or cls is bytearray else -1
        group = self.formatter.group(value) if self._traits.of(value).inert_type else ""
        expandable = cls is bytes or is_expandable(value)
        row = Row(static.name_of(cls), static.module_of(cls), "", expandable, group, length=length)
        return Outlined(row, self.follower.outline(value, limit).parts, limit)

    def _sketch(self, value: object) -> str:
        for base in static.mro_of(type(value)):
            if attribute := SQL_ATTRIBUTES.get(f"{static.module_of(base)}.{static.name_of(base)}"):
                return self._sql(value, attribute)
        return sketch(value, self._traits)

    def _sql(self, query: object, attribute: str) -> str:
        try:
            sql = self.gateway.run(query, attribute, Purpose.TEXT, lambda: str(getattr(query, attribute)))
        except (NeedsCode, Stale):
            raise
        except Exception:
            return sketch(query, self._traits)
        return text.cut(" ".join(sql.split()), self.formatter.text_limit)

    def _error_row(self, raised: Raised, job: Job) -> Row:
        error, step = raised.error, job.path[-1].step
        name = step.name if isinstance(step, steps.Attribute) else ""

        def make_row() -> Row:
            shown = self.formatter.error_text(job.style.lister, name, error) if job.style.lister else ""
            row = Row(hidden=True) if shown is None else self.formatter.row(shown, job.style)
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
        return self.gateway.run(raised.owner, name or "__getitem__", Purpose.VALUE, make_row)

    def _entries(self, value: object, job: Job) -> list[Entry]:
        if type(value) is Raised:
            return []
        listing = self._listings.of(value, job.style)
        if listing is None:
            return self._stored_entries(value, job)
        # Keys may need a copy for their text, but what is stored under them is still read from the program.
        most = job.style.offset + self.formatter.page_size
        in_program = self.follower.in_copy and job.path[-1].identity
        items = layouts.stored_items(value, most) if in_program else None
        held = set(map(id, items.values)) if items else set()

        def step_to(position: int, found: Found) -> Step:
            if found.attribute is not None:
                return steps.Attribute(found.attribute)
            if id(found.value) in held:
                return steps.ItemAt(most, id(found.value))
            return steps.Listed(job.style, position, found.name)

        return [_entry(found, step_to(position, found)) for position, found in enumerate(listing)]

    def _stored_entries(self, value: object, job: Job) -> list[Entry]:
        """A listing made without the value's help."""
        offset = job.style.offset
        names = [] if offset else static.stored_names(value)
        entries = [
            _entry(found, steps.Attribute(found.attribute or found.name)) for found in self.formatter.members(names)
        ]
        items = layouts.stored_items(value, offset + self.formatter.page_size)
        if items is None:
            return entries
        for index in range(offset, len(items.values) // (1 + items.paired)):
            if items.paired:
                key = items.values[2 * index]
                edit = ("", f"[{key!r}]") if type(key) is str or (type(key) is int and abs(key) < 2**64) else None
                entries.append(Entry(None, steps.Item(2 * index + 1), edit, "", steps.Item(2 * index), id(key)))
            elif items.hashed:
                entries.append(Entry(str(id(items.values[index])), steps.Item(index)))
            else:
                entries.append(Entry(str(index), steps.Item(index), ("", f"[{index}]")))
        return [*entries, Entry(self.formatter.length_name, steps.Length(), ("len(", ")"))]


def _entry(found: Found, step: Step) -> Entry:
    return Entry(static.exact_text(found.name), step, found.edit, found.lister)
