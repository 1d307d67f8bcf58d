"""The one way into the program's code.

Whatever is about to run a getter, a `__repr__` or an expression calls `Access.run`. That names the member, applies the
user's rules, and hands the code to the gate that is in place. The gate decides what protection it runs under, if it
runs at all, so the code above this module is the same statically, under the guard and in a copy.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from safeinspect import failures, static
from safeinspect.base.causes import Reason, Refusal
from safeinspect.config.settings import Settings
from safeinspect.failures import Blocked, Member, Patience, Purpose
from safeinspect.guard import runner
from safeinspect.guard.recursion import Abort
from safeinspect.guard.transaction.journal import Overlay
from safeinspect.inspection import rules
from safeinspect.inspection.gates import Gate
from safeinspect.static import blame
from safeinspect.static.purity import EffectAhead, Prover
from safeinspect.static.traits import TraitsCache

T = TypeVar("T")

_MOST_FAILED_PROOFS = 3  # for one member of one class; its other instances are then unlikely to have a proof either


class Access:
    """It lasts for one request, since a class may be changed between two."""

    def __init__(self, settings: Settings, overlay: Overlay, *, takes_proofs: bool) -> None:
        self.gate = Gate()
        self.traits = TraitsCache()
        self.patience = Patience.USUAL  # with the code that runs next
        self.is_static_mode = settings.mode == "static"
        self._settings = settings
        self._overlay = overlay
        self._takes_proofs = takes_proofs and not self.is_static_mode
        self._members: dict[tuple[int, str, Purpose], tuple[Member, str, type]] = {}  # with the rule and the class
        self._failed_proofs: dict[Member, int] = {}

    def run(
        self,
        owner: object,
        name: str,
        purpose: Purpose,
        function: Callable[[], T],
        by_proof: Callable[[], T] | None = None,
    ) -> T:
        """Call `function`, which runs the owner's member, as the rules and the gate allow.

        `by_proof` gives the same result with no need of a gate, or `static.ABSENT`, or raises `EffectAhead`.
        For code that is no member of any one value, such as an expression, the owner is `static.ABSENT`.
        """
        member, rule = self._member(owner, name, purpose)
        gate = self.gate
        if gate.runs_code:
            self.traits.prover = Prover()  # The code that ran last may have changed a class, and so may its undo.
        if by_proof and self._takes_proofs and gate.wants_proofs and not rule:
            failed = self._failed_proofs.get(member, 0) if self._failed_proofs else 0
            if failed < _MOST_FAILED_PROOFS:
                try:
                    if (result := by_proof()) is not static.ABSENT:
                        return result
                except EffectAhead as ahead:
                    # A refusal that `allow` may lift leads to a run in the program, so it has to be a real look's.
                    if not (gate.is_open or self._settings.allow):
                        raise Blocked(failures.fail(member, Refusal(ahead.reason), ahead.trace)) from None
                self._failed_proofs[member] = failed + (not member.has_parts)
        if self.patience is not Patience.USUAL:
            member = member._replace(patience=self.patience)

        def attempt() -> T:
            try:
                return function()
            except BaseException as error:
                if static.is_a(error, Exception) or type(error) is Abort or blame.came_from_signal(error):
                    raise
                failure = failures.fail(member, runner.cause_of(error))
            raise Blocked(failure._replace(culprit=name if member.type_name else ""))

        if gate.runs_code or rule:
            self.traits.prover = Prover()
        if rule != rules.NEVER and (rule == rules.LIVE or gate.is_open):
            self._overlay.keep()
            return gate.run_live(member, attempt)
        if rule:
            failure = failures.fail(member, Refusal(Reason.RULE, rule))._replace(culprit=name)
            raise Blocked(failure._replace(click=None) if rule == rules.NEVER else failure)
        return gate.run(member, None if owner is static.ABSENT else owner, attempt)

    def may_run(self, owner: object, name: str) -> bool:
        """False if `run` can only find that the getter is pure, is refused or needs another gate."""
        return self.gate.runs_code or self._member(owner, name, Purpose.VALUE)[1] == rules.LIVE

    def is_plain(self, owner: object, name: str) -> bool:
        """Whether the owner is a value that can do no harm, and the settings let its member run."""
        return owner in self.traits.plain and not (self.is_static_mode or self._member(owner, name, Purpose.VALUE)[1])

    def holds_ruled_value(self, value: object, held: list[object]) -> bool:
        """Whether making this value's text or listing would run the repr of one that must be asked by itself."""
        for each in held:
            if each is not value and (self._member(each, "__repr__", Purpose.TEXT)[1] or self.gate.objects_to(each)):
                return True
        return False

    def _member(self, owner: Any, name: str, purpose: Purpose) -> tuple[Member, str]:
        """The member's description, and the rule for it."""
        if owner is static.ABSENT:
            return Member.labelled(name), ""
        cls = type(owner)
        is_class = type.__subclasscheck__(type, cls)
        key = ~id(owner) if is_class else id(cls), name, purpose
        found = self._members.get(key)
        if found is None:
            traits = self.traits.of(owner)
            member = Member(
                static.name_of(owner if is_class and purpose is Purpose.VALUE else cls),
                static.module_of(cls),
                name,
                blame.place_of_member(cls, name),
                purpose,
                has_parts=purpose is Purpose.TEXT and traits.reader is not None,
                is_proxy=not traits.inert_type and static.overrides(cls, "__class__"),
            )
            found = self._members[key] = member, rules.find(self._settings, owner, name), owner if is_class else cls
        return found[0], found[1]
