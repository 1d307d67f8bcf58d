"""The one evaluator of chains: from a node, or from source such as `order.items[first:]`, to the value that it means.

A chain is taken link by link. A link that only reads stored state is taken here, and any other goes through `access`,
so that the rules apply to each member in it and a failure names the very member at fault. An ordinary exception is not
raised but becomes a `Raised`, which is then the value of every link after it.
"""

from __future__ import annotations

import ast
import collections
import contextlib
import operator
import sys
import types
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from itertools import takewhile
from typing import Any, TypeVar

from safeinspect import failures, static
from safeinspect.base import wording
from safeinspect.base.causes import Error, Reason
from safeinspect.failures import Blocked, Failure, Member, Patience, Purpose
from safeinspect.guard import runner
from safeinspect.inspection import holders, nodes
from safeinspect.inspection.access import Access
from safeinspect.inspection.answers import Answers, Kept, Raised
from safeinspect.inspection.fingerprints import Items
from safeinspect.inspection.formatter import Formatter, Found, ListingKind
from safeinspect.inspection.gates import NeedsCode
from safeinspect.inspection.nodes import Node
from safeinspect.inspection.records import Style
from safeinspect.inspection.stores import Stores
from safeinspect.inspection.twins import with_twins
from safeinspect.static import blame, expressions, layouts, text

T = TypeVar("T")

_INDEXED = static.ids_of(list, tuple, str, bytes, bytearray, range, collections.deque)
_CLICKED_TEXT = 1_000_000  # characters
_KEY_TEXT = text.Reach(10_000)
_REPR = nodes.Builtin("repr")


class Values:
    def __init__(self, formatter: Formatter, access: Access, answers: Answers, kept: Kept) -> None:
        self._formatter = formatter
        self._access = access
        self._traits = access.traits
        self._answers = answers
        self._known = answers.known
        self._kept = kept
        # Only a pane's listings keep their items.
        self._notes_throwaways = formatter.has_pane and not formatter.holds_values

    def reached(self, node: Node) -> Any:
        """The node's value or its Raised, if this request has got that far; otherwise `static.ABSENT`."""
        return (self._kept.held if node.parent is None else self._known).get(node, static.ABSENT)

    def last_reached(self, node: Node) -> tuple[Node, list[Node]]:
        """The nearest node on the way to this one whose value is at hand, and those that lead on from it."""
        ahead = []
        while node.parent is not None and node not in self._known:
            ahead.append(node)
            node = node.parent
        return node, ahead[::-1]

    def follow(self, node: Node, patience: Patience) -> Any:
        """The node's value, or a Raised. A node on the way that has been clicked keeps its larger limits."""
        access, overlay = self._access, self._answers.overlay
        start, ahead = self.last_reached(node)
        value = self.reached(start)
        if overlay.journals:
            self._answers.undo(down_to=start)
        for each in ahead:
            access.patience = Patience.EXTENDED if each.is_extended else patience
            if type(value) is not Raised:
                if self._answers.made_in_copy is not None and (name := each.member_name or each.attribute_name):
                    self._answers.stores[each] = self._answers.stores.get(each) or Stores(value, name)
                try:
                    value = _TAKE[type(each.step)](self, value, each.step, each.parent)
                except LookupError as error:
                    value = self._raised(error, value)
            elif type(each.step) is nodes.ErrorOf:
                value = value.error
            self._answers.add(each, value, overlay.last)
            if self._notes_throwaways and (access.gate.is_copy or overlay.journals) and self._is_throwaway(each):
                self._answers.throwaways[each] = holders.shared_items(value)
        access.patience = Patience.EXTENDED if node.is_extended else patience
        return value

    def _is_throwaway(self, node: Node) -> bool:
        """Whether the getters have not stored this new value, so that the next call makes another."""
        if node.parent in self._answers.throwaways:
            return id(self._known[node]) not in self._answers.throwaways[node.parent]
        return sys.getrefcount(self._known[node]) <= holders.OWN_REFERENCES

    def outline(self, node: Node, value: object, limit: int) -> text.Outline:
        return self._once((node, limit), lambda: text.Outline(value, limit, self._traits))

    def listing(self, node: Node, value: object, style: Style) -> list[Found] | None:
        """The host's own listing of the value's children. None if its stored names and items are to be listed."""
        return self._once((node, style), lambda: self._list(value, style))

    def items(self, node: Node, value: object, page: nodes.Page) -> Items:
        """The value's items, among which those of this page are to be found."""
        collection, old = self._formatter.listed_value(value), page.old_objects or frozenset()
        return self._once((node, Items, old), lambda: Items(collection, self._traits, lambda each: id(each) in old))

    def is_as_listed(self, item: Node) -> bool:
        """Whether the item has been reached, and stores just what it did when it was listed."""
        found, wanted, parent = self.reached(item), item.fingerprint, item.parent
        if found is static.ABSENT or type(found) is Raised or wanted is None or parent is None:
            return False
        return self.items(parent, self.reached(parent), wanted.page).marks_of(found) == wanted.marks

    def has_a_successor(self, item: Node) -> bool:
        """Whether the item, which has been reached, has left its index to another of the program's objects."""
        wanted, parent = item.fingerprint, item.parent
        if wanted is None or parent is None or not wanted.anchors or self.reached(parent) is static.ABSENT:
            return False
        return self.items(parent, self.reached(parent), wanted.page).is_a_successor(wanted, self.reached(item))

    def _once(self, key: Hashable, read: Callable[[], T]) -> T:
        if key not in self._known:
            self._answers.add(key, read(), self._answers.overlay.last)
        answer: T = self._known[key]
        return answer

    # Running code

    def _compute(
        self,
        owner: object,
        link: Hashable,
        name: str,
        function: Callable[[], object],
        by_proof: Callable[[], object] | None = None,
        purpose: Purpose = Purpose.VALUE,
    ) -> Any:
        """Run a member for its value. A look that is blocked may be tried again, but a click is never repeated."""
        clicked, is_click = self._kept.clicked, self._access.gate.is_click
        if clicked and (id(owner), link) in clicked:
            outcome = clicked[id(owner), link][1]
        else:
            try:
                outcome = self._access.run(owner, name, purpose, function, by_proof)
            except NeedsCode:
                raise
            except Blocked as blocked:
                if not is_click:
                    raise
                outcome = _Refused(blocked.failure)
            except Exception as error:
                outcome = Raised(blame.without_own_frames(error), owner, inert=False, clicked=is_click)
                if not is_click:
                    self._answers.raised.append(outcome)
            if is_click:
                clicked[id(owner), link] = owner, outcome
        if type(outcome) is _Refused:
            raise Blocked(outcome.failure)
        return outcome

    def _raised(self, error: Exception, owner: object) -> Raised:
        """For an exception that came from Python itself."""
        return Raised(error.with_traceback(None), owner, inert=True)

    # One method for each kind of step. It takes the parent's value, the step and the parent.

    def _attribute(
        self, owner: object, step: nodes.Attribute, parent: object = None, *, is_filler: bool = False
    ) -> Any:
        name = step.name
        try:
            # The first try is only quicker, but for a step that is to get past a `__getattribute__`.
            is_direct = step.is_stored or (self._traits.of(owner).inert_type and type(owner) is not types.MethodType)
            value = static.read_stored(owner, name) if is_direct else static.ABSENT
            if value is static.ABSENT:
                value = static.read_attribute(owner, name)
        except AttributeError as error:
            return self._raised(error, owner)
        if value is not static.NEEDS_CODE:
            return value

        def by_proof() -> object:
            # A proof's stores are not made, which will not do where the getter is run for their sake.
            return self._traits.prover.attribute(owner, name, may_store=not (is_filler or self._access.gate.is_open))

        with self._formatter.around_getter() if self._access.may_run(owner, name) else _NOTHING:
            return self._compute(owner, step, name, partial(getattr, owner, name), by_proof)

    def step_to_member(self, owner: object, name: str) -> nodes.Step:
        """For a line of the owner's listing."""
        is_private = name.startswith("_") and not name.endswith("__")
        is_slot = is_private and type(static.find_in_class(type(owner), name)[1]) is types.MemberDescriptorType
        is_empty = is_slot and static.read_stored(owner, name) is static.ABSENT
        return nodes.EmptySlot(name) if is_empty and not self._access.is_static_mode else nodes.Attribute(name)

    def _empty_slot(self, owner: object, step: nodes.EmptySlot, parent: object) -> Any:
        is_empty = static.read_stored(owner, step.name) is static.ABSENT
        for filler in self._fillers_of_slot(owner, step.name) if is_empty else ():
            with contextlib.suppress(Blocked):
                if isinstance(filler, nodes.Attribute):
                    self._attribute(owner, filler, is_filler=True)
                else:
                    self._builtin(owner, _REPR)
        return self._attribute(owner, nodes.Attribute(step.name))

    def _fillers_of_slot(self, owner: object, name: str) -> list[nodes.Step]:
        """The owner's repr, as pathlib's does, and the properties that name the slot and come before it in `dir`."""
        cls = type(owner)
        fillers: list[nodes.Step] = [] if self._traits.has_inert_text(owner) else [_REPR]
        for earlier in takewhile(name.__gt__, static.stored_names(owner)):
            member = static.find_in_class(cls, earlier)[1]
            getter = member.fget if type(member) is property else None
            if type(getter) is types.FunctionType and name in getter.__code__.co_names:
                fillers.append(nodes.Attribute(earlier))
        return fillers

    def _among_siblings(self, owner: object, step: nodes.AmongSiblings, parent: Node) -> Any:
        for name in sorted(step.names):
            if (parent, name) not in self._known:  # Another such row may have had it run already.
                # A click keeps what it runs under that step. With a tag of its own, the siblings' rows do not find it.
                if step.are_resolved:
                    value = self._resolved(owner, nodes.Resolved(name, tag=step.tag), parent)
                else:
                    value = self._attribute(owner, nodes.Attribute(name, tag=step.tag), is_filler=True)
                self._answers.add((parent, name), value, self._answers.overlay.last)
        return self._known[parent, step.name]

    def _subscript(self, owner: Any, step: nodes.Subscript, parent: object) -> Any:
        return self._index(owner, step.key, step)

    def _index(self, owner: Any, key: object, link: Hashable) -> Any:
        if id(type(key)) in static.SCALARS and id(type(owner)) in _INDEXED:
            try:
                return owner[key]
            except TypeError as error:
                return self._raised(error, owner)
        if static.is_a(owner, dict) and not static.overrides(type(owner), "__getitem__"):
            # A lookup compares the key with others.
            has_plain_keys = static.SCALARS.issuperset(map(id, map(type, (key, *dict.keys(owner)))))
            if has_plain_keys and (type(owner) is dict or dict.__contains__(owner, key)):
                return dict.__getitem__(owner, key)
        return self._compute(owner, link, "__getitem__", lambda: owner[key])

    def _builtin(self, owner: object, step: nodes.Builtin, parent: object = None) -> Any:
        function: Callable[[], object] = partial(repr if step == _REPR else dir, owner)
        if step == _REPR and self._access.gate.is_click and self._traits.of(owner).reader:
            outline = text.Outline(owner, _CLICKED_TEXT, self._traits)
            if outline.parts != [None] and (id(owner), step) not in self._kept.clicked:
                # One by one, so that the rules apply to each element, and its own row can show the result.
                texts = map(self._clicked_text, outline.leaves)
                self._kept.clicked[id(owner), step] = owner, text.fill(outline.parts, texts.__next__, _CLICKED_TEXT)
        return self._compute(owner, step, f"__{step.name}__", function)

    def _clicked_text(self, value: object) -> str:
        try:
            outcome = self._compute(value, _REPR, "__repr__", partial(repr, value))
        except Blocked as blocked:
            return str(blocked.failure.placeholder)
        if type(outcome) is Raised:
            return str(wording.placeholder(runner.cause_of(outcome.error)))
        return static.exact_text(outcome)

    def _resolved(self, owner: object, step: nodes.Resolved, parent: object) -> Any:
        return self._compute(owner, step, step.name, partial(self._formatter.resolve, owner, step.name))

    def _listed(self, owner: object, step: nodes.Listed, parent: Node) -> Any:
        # In a later copy a set may be in another order, and names that hold an address may differ.
        listing = self.listing(parent, owner, step.style) or []
        is_made_again = bool(self._answers.overlay.journals)  # Its order is the same, but an address may be another's.
        lines = listing[step.position : step.position + 1]
        if not (lines and (is_made_again or lines[0].name == step.name)):
            lines = [found for found in listing if found.name == step.name] or lines
        if (wanted := step.fingerprint) is None:
            return lines[0].value
        items, in_its_place = self.items(parent, owner, wanted.page), lines[0].value if lines else static.ABSENT
        has_its_name = bool(lines) and lines[0].name == step.name
        held = self._kept.items.get((parent, wanted.held_at), static.ABSENT)
        item = items.find(wanted, in_its_place, held, self._answers.samples.get(parent), has_its_name=has_its_name)
        gate, marks = self._access.gate, None if item is static.ABSENT else items.marks_of(item)
        if held is not static.ABSENT and not gate.is_open and self._shows_held(wanted, marks, parent):
            return held
        is_for_origin = gate.is_copy and parent in self._answers.with_origins_on_call
        if marks is None or (is_for_origin and not wanted.telling_marks <= marks):
            raise Blocked(failures.item_missing())
        # A look may go by position. But nothing is done to an object that the user has not seen there.
        if gate.is_open and items.is_a_successor(wanted, item):
            raise Blocked(failures.item_missing())
        return item

    def _shows_held(self, wanted: nodes.Fingerprint, found: frozenset[int] | None, collection: Node) -> bool:
        """`found` has the marks of what the new call offers instead. A held item is only to be looked at."""
        if not wanted.is_timed:
            return found is None  # The program has dropped it.
        if not self._answers.overlay.journals:
            return False  # The program has made its own by now, and has never had this one.
        if wanted.has_code:  # It may look for itself in the new call's cache, so it is the last resort.
            return found is None and collection in self._answers.samples
        return found != wanted.marks

    def _item(self, owner: object, step: nodes.Item, parent: object) -> Any:
        return _stored_items(owner, step.position + 1)[step.position]

    def _item_at(self, owner: object, step: nodes.ItemAt, parent: object) -> Any:
        return {id(item): item for item in _stored_items(owner, step.most)}[step.address]

    def _length(self, owner: object, step: nodes.Length, parent: object) -> int:
        items = layouts.stored_items(owner, 0)
        return items.length if items else 0

    def _leaf(self, owner: object, step: nodes.Leaf, parent: Node) -> Any:
        return self.outline(parent, owner, step.limit).leaves[step.position]

    def _error(self, owner: object, step: nodes.ErrorOf, parent: object) -> Any:
        raise LookupError("it has not raised this time")

    def _expression(self, frame: types.FrameType, step: nodes.Expression, parent: object) -> Any:
        tree = expressions.parse(step.source)
        if tree is not None and expressions.is_chain(tree):
            return self._chain(frame, tree)
        names = expressions.namespace(frame)
        compute = partial(self._compute, static.ABSENT, (id(frame), step), "the expression")
        try:
            return compute(partial(eval, step.source, names))
        except Blocked as blocked:
            if blocked.failure.reason is not Reason.ITERATOR:
                raise
        used = expressions.names_read_by(step.source)
        return compute(lambda: eval(step.source, with_twins(names, used)))

    def _chain(self, frame: types.FrameType, tree: ast.expr | None) -> Any:
        """For the chains that nodes cannot spell, since they have a slice or a key that is computed."""
        if tree is None or (value := expressions.constant(frame, tree)) is not static.ABSENT:
            return None if tree is None else value
        if isinstance(tree, ast.Name):
            return self._raised(NameError(f"name {tree.id!r} is not defined"), None)
        parts = []
        for part in (tree.lower, tree.upper, tree.step) if isinstance(tree, ast.Slice) else ast.iter_child_nodes(tree):
            if part is None or isinstance(part, ast.expr):
                parts.append(self._chain(frame, part))
                if type(parts[-1]) is Raised:
                    return parts[-1]
        if isinstance(tree, ast.Attribute):
            return self._attribute(parts[0], nodes.Attribute(expressions.mangled(parts[0], tree.attr)))
        if isinstance(tree, (ast.Slice, ast.Tuple)):
            return slice(*parts) if isinstance(tree, ast.Slice) else tuple(parts)
        link = id(frame), ast.unparse(tree)
        if isinstance(tree, ast.Subscript):
            return self._index(parts[0], parts[1], link)
        return self._compute(parts[0], link, "__neg__", partial(operator.neg, parts[0]))

    # Listings

    def _list(self, value: object, style: Style) -> list[Found] | None:
        list_children = partial(self._formatter.children, value, style)
        if self._has_inert_listing(self._formatter.listed_value(value), style):
            with contextlib.suppress(Exception):
                return list_children()
        active_keys = [each for survey in self._key_surveys(value, style) for each in survey.active]
        if self._access.holds_ruled_value(value, active_keys):
            return None
        listing = self._compute(value, style, "__dir__", list_children, purpose=Purpose.NAMES)
        if type(listing) is Raised:
            member = Member(static.name_of(type(value)), "", "__dir__", "", Purpose.NAMES)
            raise Blocked(failures.fail(member, Error(static.name_of(type(listing.error)))))
        return listing  # type: ignore[no-any-return]

    def _has_inert_listing(self, value: object, style: Style) -> bool:
        if not self._traits.has_inert_names(value):
            return False
        kind = self._formatter.listing_kind(value)
        if kind is not ListingKind.ITEMS:
            return kind is ListingKind.MEMBERS
        if not self._traits.of(value).inert_items or layouts.stored_items(value, 0) is None:
            return False
        # Walking an OrderedDict hashes its keys.
        hashes_inert = type(value) is dict or all(self._traits.of(key).inert_key for key in self._keys(value, style))
        return hashes_inert and not any(survey.active or survey.too_long for survey in self._key_surveys(value, style))

    def _keys(self, value: object, style: Style) -> list[object]:
        """The keys of a page that are not plain strings."""
        most = style.offset + self._formatter.page_size
        items = layouts.stored_items(value, most) if static.is_a(value, dict) else None
        return [key for key in items.values[2 * style.offset :: 2] if type(key) is not str] if items else []

    def _key_surveys(self, value: object, style: Style) -> list[text.Survey]:
        return [text.Survey(key, _KEY_TEXT, self._traits) for key in self._keys(value, style)]


class _Refused:
    """The outcome of a click that a `never` rule or an endless recursion has stopped."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


_NOTHING = contextlib.nullcontext()
_TAKE: dict[type, Callable[..., Any]] = {
    nodes.Attribute: Values._attribute,
    nodes.EmptySlot: Values._empty_slot,
    nodes.AmongSiblings: Values._among_siblings,
    nodes.Subscript: Values._subscript,
    nodes.Expression: Values._expression,
    nodes.Builtin: Values._builtin,
    nodes.Listed: Values._listed,
    nodes.Resolved: Values._resolved,
    nodes.Item: Values._item,
    nodes.ItemAt: Values._item_at,
    nodes.Length: Values._length,
    nodes.Leaf: Values._leaf,
    nodes.ErrorOf: Values._error,
}


def _stored_items(owner: object, most: int) -> Sequence[Any]:
    items = layouts.stored_items(owner, most)
    return items.values if items else ()
