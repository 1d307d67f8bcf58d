"""Following a path of steps to its value."""

from __future__ import annotations

import collections
import contextlib
import sys
import types
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from safeinspect import static
from safeinspect.base import wording
from safeinspect.base.dispatch import assert_never
from safeinspect.config import settings
from safeinspect.guard import runner
from safeinspect.guard.transaction.journal import Journal
from safeinspect.jobs import steps
from safeinspect.jobs.chains import Chain
from safeinspect.jobs.failures import Blocked
from safeinspect.jobs.formatter import Formatter
from safeinspect.jobs.gates import ClosedGate, NeedsCode
from safeinspect.jobs.gateway import Gateway
from safeinspect.jobs.listings import Listings
from safeinspect.jobs.outcomes import Raised, Stale, identity_of
from safeinspect.jobs.records import Hop, Job, Purpose
from safeinspect.jobs.steps import Step
from safeinspect.static import blame, expressions, layouts, purity, text

_INDEXED = static.ids_of(list, tuple, str, bytes, bytearray, range, collections.deque)
_CLICKED_TEXT = 1_000_000  # characters


class Follower:
    """A copy inherits the follower, with every value that it had reached by then."""

    def __init__(self, formatter: Formatter, gateway: Gateway, listings: Listings) -> None:
        self.values: dict[int, Any] = {}  # by the key of a hop
        self._journals: dict[int, list[Journal]] = {}  # the undone writes that a value rests on, if any
        self.in_copy = False
        self._formatter = formatter
        self._gateway = gateway
        self._listings = listings

    def value_of(self, job: Job) -> Any:
        """The value at the end of the job's path, or a Raised."""
        path, values = job.path, self.values
        self._gateway.origin = job.origin
        last_live = max((index for index, hop in enumerate(path) if hop.identity), default=0) if self.in_copy else -1
        known = next((index for index in reversed(range(len(path))) if self._can_start_at(path[index])), None)
        if known is None:
            known = 0
            values[path[0].key] = _find_on_stack(path[0].identity)
        for index in range(known + 1, len(path)):
            follow = self._follow_stored if index <= last_live else self._follow
            values[path[index].key] = follow(values[path[index - 1].key], path[index])
            self._journals[path[index].key] = list(self._gateway.overlay.journals)
        if self.in_copy and identity_of(values.get(path[last_live].key)) != path[last_live].identity:
            raise Stale
        self._gateway.extended = path[-1].extended
        return values[path[-1].key]

    def outline(self, value: object, limit: int) -> text.Outline:
        make = partial(text.Outline, value, limit, self._gateway.traits)
        return self._gateway.outcomes.stored(value, ("outline", limit), make)

    def rests_on_undone_writes(self, key: int) -> bool:
        return bool(self._journals.get(key))

    def forget(self, roots: dict[int, object]) -> None:
        self.values.clear()
        self.values.update(roots)
        self._journals.clear()

    def _can_start_at(self, hop: Hop) -> bool:
        return hop.key in self.values and self._gateway.overlay.redo(self._journals.get(hop.key, []))

    def _follow_stored(self, owner: Any, hop: Hop) -> Any:
        """The program has reached this value with no code, so a copy that needs code for it is out of date."""
        try:
            with self._gateway.behind(ClosedGate()):
                return self._follow(owner, hop)
        except NeedsCode:
            raise Stale from None

    def _follow(self, owner: Any, hop: Hop) -> Any:
        if type(owner) is Raised:
            return owner.error if isinstance(hop.step, steps.ErrorOf) else owner
        self._gateway.extended = hop.extended
        try:
            return self._take(owner, hop.step)
        except LookupError as error:
            return Raised(error, owner, inert=True)

    def _take(self, owner: Any, step: Step) -> Any:
        if isinstance(step, steps.Attribute):
            return self._attribute(owner, step)
        if isinstance(step, steps.Subscript):
            return self._subscript(owner, step)
        if isinstance(step, steps.Listed):
            return self._listed(owner, step)
        if isinstance(step, steps.Item):
            return _stored_items(owner, step.position + 1)[step.position]
        if isinstance(step, steps.ItemAt):
            return {id(item): item for item in _stored_items(owner, step.most)}[step.address]
        if isinstance(step, steps.Length):
            items = layouts.stored_items(owner, 0)
            return items.length if items else 0
        if isinstance(step, steps.Leaf):
            return self.outline(owner, step.limit).leaves[step.position]
        if isinstance(step, steps.Builtin):
            return self._builtin(owner, step)
        if isinstance(step, steps.Resolved):
            return self._run(owner, step, step.name, partial(self._formatter.resolve, owner, step.name))
        if isinstance(step, steps.Expression):
            return self._expression(owner, step)
        if isinstance(step, (steps.Root, steps.ErrorOf)):
            raise LookupError(f"no {step.tag} here")
        return assert_never(step)

    def _run(self, owner: object, step: Step, member: str, function: Callable[[], object]) -> Any:
        return self._gateway.once(owner, step, partial(self._gateway.run, owner, member, Purpose.VALUE, function))

    def _builtin(self, owner: object, step: steps.Builtin) -> Any:
        if step.name == "repr" and self._gateway.gate.is_click and self._gateway.traits.of(owner).reader:
            outline = self.outline(owner, _CLICKED_TEXT)
            if outline.parts != [None]:
                # One by one, so that the rules apply to each element, and its own row can show the result.
                texts = (self._clicked_text(leaf, step) for leaf in outline.leaves)
                return self._gateway.once(owner, step, partial(text.fill, outline.parts, texts.__next__, _CLICKED_TEXT))
        return self._run(owner, step, f"__{step.name}__", partial(repr if step.name == "repr" else dir, owner))

    def _clicked_text(self, value: object, step: steps.Builtin) -> str:
        try:
            outcome = self._run(value, step, "__repr__", partial(repr, value))
        except Blocked as blocked:
            return str(blocked.failure.placeholder)
        if type(outcome) is Raised:
            return str(wording.placeholder(runner.cause_of(outcome.error)))
        return static.exact_text(outcome)

    def _attribute(self, owner: object, step: steps.Attribute) -> Any:
        try:
            value = static.read_attribute(owner, step.name)
        except AttributeError as error:
            if not self._is_empty_cache_slot(owner, step.name):
                return Raised(error.with_traceback(None), owner, inert=True)
            if not self.in_copy:  # What the repr wrote has been undone, so it is brought back.
                with contextlib.suppress(Blocked):
                    self._take(owner, steps.Builtin("repr"))
            value = static.NEEDS_CODE
        if value is not static.NEEDS_CODE:
            return value
        getter, is_pure = lambda: getattr(owner, step.name), partial(purity.has_pure_attribute, owner, step.name)
        run = partial(self._gateway.run, owner, step.name, Purpose.VALUE, getter, is_pure)
        with self._formatter.around_getter() if self._gateway.may_run(owner, step.name) else contextlib.nullcontext():
            return self._gateway.once(owner, step, run)

    def _is_empty_cache_slot(self, owner: object, name: str) -> bool:
        """A repr may fill a private slot, as pathlib's does. It is read where the repr ran, as a debugger shows it."""
        slot = static.find_in_class(type(owner), name)[1]
        private = name.startswith("_") and type(slot) is types.MemberDescriptorType
        return private and settings.current().mode != "static" and not self._gateway.traits.has_inert_text(owner)

    def _subscript(self, owner: Any, step: steps.Subscript) -> Any:
        key = step.key
        if id(type(owner)) in _INDEXED:
            try:
                return owner[key]
            except TypeError as error:
                return Raised(error, owner, inert=True)
        # A lookup compares the key with others.
        stock_dict = static.is_a(owner, dict) and not static.overrides(type(owner), "__getitem__")
        plain_keys = stock_dict and static.SCALARS.issuperset(map(id, map(type, dict.keys(owner))))
        if plain_keys and (type(owner) is dict or dict.__contains__(owner, key)):
            return dict.__getitem__(owner, key)
        return self._run(owner, step, "__getitem__", lambda: owner[key])

    def _expression(self, frame: types.FrameType, step: steps.Expression) -> Any:
        tree = expressions.parse(step.source)
        if tree is not None and expressions.is_chain(tree):
            return Chain(
                self._gateway, frame, lambda owner, name: self._attribute(owner, steps.Attribute(name))
            ).evaluate(tree)
        evaluate = partial(eval, step.source, expressions.namespace(frame))
        run = partial(self._gateway.run_labelled, "the expression", evaluate, is_watch=step.is_watch)
        return self._gateway.once(frame, step, run)

    def _listed(self, owner: object, step: steps.Listed) -> Any:
        # In a later copy a set may be in another order, and names that hold an address may differ.
        listing = self._listings.of(owner, step.style) or []
        if step.position < len(listing) and listing[step.position].name == step.name:
            return listing[step.position].value
        return (next((found for found in listing if found.name == step.name), None) or listing[step.position]).value


def _stored_items(owner: object, most: int) -> Sequence[Any]:
    items = layouts.stored_items(owner, most)
    return items.values if items else ()


def _find_on_stack(address: int) -> object:
    """A root that was named after the fork is nearly always a variable of the paused thread."""
    frame: types.FrameType | None = sys._getframe()
    searched = set()
    while frame is not None:
        if id(frame) == address:
            return frame
        if not blame.is_tool_file(frame.f_code.co_filename):
            for namespace in (
                static.locals_of(frame),
                *(() if id(frame.f_globals) in searched else (frame.f_globals,)),
            ):
                for value in list(namespace.values()):
                    if id(value) == address:
                        return value
            searched.add(id(frame.f_globals))
        frame = frame.f_back
    raise Stale
