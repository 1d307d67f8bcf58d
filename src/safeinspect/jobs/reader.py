"""The one gateway through which values are touched: it follows a path, and asks the gate before any code runs."""

from __future__ import annotations

import collections
import contextlib
import sys
import types
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from safeinspect import static
from safeinspect.base.placeholder import NOT_EVALUATED, RAISED
from safeinspect.config import settings
from safeinspect.guard import runner as guard
from safeinspect.jobs import failures, rules
from safeinspect.jobs.failures import Blocked
from safeinspect.jobs.formatter import CUSTOM, ITEMS, Formatter, Found
from safeinspect.jobs.gates import ClosedGate, Gate, NeedsCode
from safeinspect.jobs.records import NAMES, TEXT, VALUE, Hop, Job, Member, Step, Style
from safeinspect.static import blame, layouts, text
from safeinspect.static.traits import TraitsCache

T = TypeVar("T")

_INDEXED = static.ids_of(list, tuple, str, bytes, bytearray, range, collections.deque)
_KEY_TEXT = text.Reach(10_000)


class Raised:
    """The outcome of a member that raised an ordinary exception."""

    def __init__(self, error: Exception, owner: object, *, inert: bool, clicked: bool = False) -> None:
        self.error = error
        self.owner = owner
        self.inert = inert  # it came from Python itself
        self.clicked = clicked


class Stale(Exception):
    """The copy is too old to have a value that the live process has, or has lost it."""


def identity_of(value: object) -> int:
    """An address that is the same in a copy. Bound methods and exceptions are made anew at each lookup."""
    if type(value) is Raised:
        return id(value.owner)
    return id(value.__self__) if type(value) is types.MethodType else id(value)


class Reader:
    """A copy inherits the reader, with every value that it had reached by then, and gives it another gate."""

    def __init__(self, formatter: Formatter) -> None:
        self.formatter = formatter
        self.gate = Gate()
        self.traits = TraitsCache()
        self.values: dict[int, Any] = {}  # by the key of a hop
        self.in_copy = False
        self._origin = 0
        self._patient = False
        # By the owner's address and a step. Each entry holds its owner, so that the address stays taken.
        self._outcomes: dict[tuple[int, Step], tuple[object, Any]] = {}
        self._stored: dict[tuple[int, Step], tuple[object, Any]] = {}  # what took no code to make
        self._clicked: dict[tuple[int, Step], tuple[object, Any]] = {}

    def forget(self, roots: dict[int, Any]) -> None:
        """The program has changed: keep only the roots and what was clicked."""
        self.forget_stored(roots)
        self._outcomes.clear()
        self.traits.clear()

    def forget_stored(self, roots: dict[int, Any]) -> None:
        """Read stored state afresh, and keep what took code to compute."""
        self.values = dict(roots)
        self._stored.clear()

    def close(self) -> None:
        self.forget({})
        self._clicked.clear()

    def value_of(self, job: Job) -> Any:
        """The value at the end of the job's path, or a Raised."""
        path = job.path
        self._origin = job.origin
        last_live = max((index for index, hop in enumerate(path) if hop.identity), default=0) if self.in_copy else -1
        known = next((index for index in reversed(range(len(path))) if path[index].key in self.values), None)
        if known is None:
            known = 0
            self.values[path[0].key] = _find_on_stack(path[0].identity)
        for index in range(known + 1, len(path)):
            self.values[path[index].key] = self._follow(
                self.values[path[index - 1].key], path[index], index <= last_live
            )
        if self.in_copy and identity_of(self.values.get(path[last_live].key)) != path[last_live].identity:
            raise Stale
        self._patient = path[-1].patient
        return self.values[path[-1].key]

    def _follow(self, owner: Any, hop: Hop, must_be_stored: bool) -> Any:
        if type(owner) is Raised:
            return owner.error if hop.step == ("error",) else owner
        self._patient = hop.patient
        gate, self.gate = self.gate, ClosedGate() if must_be_stored else self.gate
        try:
            return getattr(self, f"_{hop.step[0]}")(owner, *hop.step[1:])
        except LookupError as error:
            return Raised(error, owner, inert=True)
        except NeedsCode:
            if must_be_stored:
                raise Stale from None
            raise
        finally:
            self.gate = gate

    def run(self, owner: object, name: str, purpose: str, function: Callable[[], T], *, label: str = "") -> T:
        """Run code of the program, as the rules and the gate allow. `label` replaces the name of the member."""
        cls = type(owner)
        if label:
            member, rule = Member("", "", label, "", purpose, self._origin, self._patient), ""
        else:
            member = Member(
                static.name_of(owner if purpose == VALUE and static.is_a(owner, type) else cls),  # type: ignore[arg-type]
                static.module_of(cls),
                name,
                self.traits.of(owner).place_of(name),
                purpose,
                self._origin,
                self._patient,
                purpose == TEXT and self.traits.of(owner).reader is not None,
            )
            rule = rules.find(settings.current(), owner, name)

        def attempt() -> T:
            try:
                return function()
            except BaseException as error:
                if static.is_a(error, Exception) or type(error) is guard.Abort or blame.came_from_signal(error):
                    raise
                failure = failures.fail(member, RAISED, guard.raised(error).detail)
            raise Blocked(failure._replace(culprit=name))

        if rule == rules.NEVER:
            raise Blocked(failures.fail(member, NOT_EVALUATED, "has the rule 'never'")._replace(click="", culprit=name))
        if rule == rules.LIVE or self.gate.is_command:
            return self.gate.run_live(member, attempt)
        if rule == rules.LAZY:
            raise Blocked(failures.fail(member, NOT_EVALUATED, "has the rule 'lazy'")._replace(culprit=name))
        return self.gate.run(member, owner, attempt)

    def holds_ruled_value(self, value: object, held: list[object]) -> bool:
        """Whether making this value's text or listing would run the repr of one that must be asked by itself."""
        current = settings.current()
        others = (each for each in held if each is not value)
        return any(rules.find(current, each, "__repr__") or self.gate.objects_to(each) for each in others)

    def _once(self, owner: object, step: Step, compute: Callable[[], Any]) -> Any:
        """Code runs once a pause, so that every view of a member agrees."""
        key = id(owner), step
        found = self._clicked.get(key) or self._outcomes.get(key)
        if found is None:
            try:
                outcome = compute()
            except (NeedsCode, Stale):
                raise
            except Blocked as blocked:
                if not self.gate.is_command:
                    raise
                outcome = blocked
            except Exception as error:
                outcome = Raised(_without_our_frames(error), owner, inert=False, clicked=self.gate.is_command)
            found = (self._clicked if self.gate.is_command else self._outcomes)[key] = owner, outcome
        if type(found[1]) is Blocked:
            raise Blocked(found[1].failure)
        return found[1]

    def listing(self, value: object, style: Style) -> list[Found] | None:
        """The host's own listing of a value's children."""

        key = id(value), ("listing", style)
        if key not in self._stored and self._has_inert_listing(self.formatter.listed_value(value), style):
            with contextlib.suppress(Exception):
                self._stored[key] = value, self.formatter.children(value, style)
        if key in self._stored:
            return self._stored[key][1]  # type: ignore[no-any-return]

        def compute() -> list[Found] | None:
            keys = self._key_surveys(value, style)
            if self.holds_ruled_value(value, [each for survey in keys for each in survey.active]):
                return None
            return self.run(value, "__dir__", NAMES, lambda: self.formatter.children(value, style))

        outcome = self._once(value, ("listing", style), compute)
        if type(outcome) is Raised:
            member = Member(static.name_of(type(value)), "", "__dir__", "", NAMES)
            raise Blocked(failures.fail(member, RAISED, f"{static.name_of(type(outcome.error))} from {member.label}"))
        return outcome  # type: ignore[no-any-return]

    def _has_inert_listing(self, value: object, style: Style) -> bool:
        if not self.traits.has_inert_names(value):
            return False
        kind = self.formatter.listing_kind(value)
        if kind != ITEMS:
            return kind != CUSTOM
        if not self.traits.of(value).inert_items:
            return False
        if layouts.stored_items(value, 0) is None:
            return False
        # Walking an OrderedDict hashes its keys.
        hashes_inert = type(value) is dict or all(self.traits.of(key).inert_key for key in self._keys(value, style))
        return hashes_inert and not any(survey.active or survey.too_long for survey in self._key_surveys(value, style))

    def _keys(self, value: object, style: Style) -> list[object]:
        """The keys of a page that are not plain strings."""
        items = (
            layouts.stored_items(value, style.offset + self.formatter.page_size) if static.is_a(value, dict) else None
        )
        return [key for key in items.values[2 * style.offset :: 2] if type(key) is not str] if items else []

    def _key_surveys(self, value: object, style: Style) -> list[text.Survey]:
        return [text.Survey(key, _KEY_TEXT, self.traits) for key in self._keys(value, style)]

    def _is_empty_cache_slot(self, owner: object, name: str) -> bool:
        """A repr may fill a private slot, as pathlib's does. It is read where the repr ran, as a debugger shows it."""
        slot = static.find_in_class(type(owner), name)[1]
        private = name.startswith("_") and type(slot) is types.MemberDescriptorType
        return private and settings.current().mode != "static" and not self.traits.has_inert_text(owner)

    # The steps that a path is made of. Each takes the parent's value.

    def _attribute(self, owner: object, name: str) -> Any:
        try:
            value = static.read_attribute(owner, name)
        except AttributeError as error:
            if not self._is_empty_cache_slot(owner, name):
                return Raised(error.with_traceback(None), owner, inert=True)
            value = static.NEEDS_CODE
        if value is not static.NEEDS_CODE:
            return value
        return self._once(
            owner, ("attribute", name), lambda: self.run(owner, name, VALUE, lambda: getattr(owner, name))
        )

    def _subscript(self, owner: Any, key: Any) -> Any:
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
        return self._once(owner, ("subscript", key), lambda: self.run(owner, "__getitem__", VALUE, lambda: owner[key]))

    def _expression(self, frame: types.FrameType, source: str) -> Any:
        def evaluate() -> Any:
            return eval(source, {**frame.f_globals, **static.locals_of(frame)})

        step = "expression", source
        return self._once(frame, step, lambda: self.run(frame, "", VALUE, evaluate, label="the expression"))

    def _builtin(self, owner: object, name: str) -> Any:
        function: Callable[[object], object] = repr if name == "repr" else dir
        return self._once(
            owner, ("builtin", name), lambda: self.run(owner, f"__{name}__", VALUE, lambda: function(owner))
        )

    def _child(self, owner: object, style: Style, index: int, name: str) -> Any:
        # In a later copy a set may be in another order, and names that hold an address may differ.
        listing = self.listing(owner, style) or []
        if index < len(listing) and listing[index].name == name:
            return listing[index].value
        return (next((found for found in listing if found.name == name), None) or listing[index]).value

    def _resolved(self, owner: object, name: str) -> Any:
        resolve = partial(self.formatter.resolve, owner, name)
        return self._once(owner, ("resolved", name), lambda: self.run(owner, name, VALUE, resolve))

    def _item(self, owner: object, index: int) -> Any:
        items = layouts.stored_items(owner, index + 1)
        return (items.values if items else ())[index]

    def _held(self, owner: object, most: int, address: int) -> Any:
        items = layouts.stored_items(owner, most)
        return {id(item): item for item in (items.values if items else ())}[address]

    def _length(self, owner: object) -> Any:
        items = layouts.stored_items(owner, 0)
        return items.length if items else 0

    def _leaf(self, owner: object, limit: int, index: int) -> Any:
        return self.outline(owner, limit).leaves[index]

    def outline(self, value: object, limit: int) -> text.Outline:
        key = id(value), ("outline", limit)
        if key not in self._stored:
            self._stored[key] = value, text.Outline(value, limit, self.traits)
        return self._stored[key][1]  # type: ignore[no-any-return]


def _without_our_frames(error: Exception) -> Exception:
    entry = vars(BaseException)["__traceback__"].__get__(error)
    while entry is not None and blame.is_own_file(entry.tb_frame.f_code.co_filename):
        entry = entry.tb_next
    return BaseException.with_traceback(error, entry)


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
