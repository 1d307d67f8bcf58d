"""The one way into the program's code: it names the member, applies the rules, and asks the gate."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterator
from typing import TypeVar

from safeinspect import static
from safeinspect.base.causes import Reason, Refusal
from safeinspect.config import settings
from safeinspect.guard import runner
from safeinspect.guard.recursion import Abort
from safeinspect.guard.transaction.journal import Overlay
from safeinspect.jobs import failures, rules
from safeinspect.jobs.failures import Blocked
from safeinspect.jobs.gates import Gate
from safeinspect.jobs.outcomes import Outcomes, Raised
from safeinspect.jobs.records import Member, Purpose
from safeinspect.static import blame
from safeinspect.static.traits import TraitsCache

T = TypeVar("T")


class Gateway:
    """A copy inherits the gateway, with every outcome that it had by then, and gives it another gate."""

    def __init__(self, *, takes_proofs: bool) -> None:
        self._takes_proofs = takes_proofs
        self.gate = Gate()
        self.traits = TraitsCache()
        self.overlay = Overlay()
        self.outcomes = Outcomes(self.overlay)
        # Of the value that the job in hand has reached; see `Member`.
        self.origin = 0
        self.extended = False

    @contextlib.contextmanager
    def behind(self, gate: Gate) -> Iterator[None]:
        previous, self.gate = self.gate, gate
        try:
            yield
        finally:
            self.gate = previous

    def run(
        self, owner: object, name: str, purpose: Purpose, function: Callable[[], T], is_pure: Callable[[], bool] = bool
    ) -> T:
        """Call `function`, which runs the owner's member, as the rules and the gate allow. Pure code needs no gate."""
        current = settings.current()
        rule = rules.find(current, owner, name)
        if self._takes_proofs and self.gate.wants_proofs and not rule and current.mode != "static" and is_pure():
            return function()
        cls, traits = type(owner), self.traits.of(owner)
        member = Member(
            static.name_of(owner if purpose is Purpose.VALUE and static.is_a(owner, type) else cls),  # type: ignore[arg-type]
            static.module_of(cls),
            name,
            traits.place_of(name),
            purpose,
            self.origin,
            self.extended,
            purpose is Purpose.TEXT and traits.reader is not None,
            not traits.inert_type and static.overrides(cls, "__class__"),
        )
        return self._run(member, owner, function, rule)

    def run_labelled(self, label: str, function: Callable[[], T], *, is_watch: bool = False) -> T:
        """As `run`, for code that is no member of any one value, such as an expression."""
        member = Member.labelled(label)._replace(origin=self.origin, extended=self.extended, is_watch=is_watch)
        return self._run(member, None, function)

    def may_run(self, owner: object, name: str) -> bool:
        """False if `run` can only find that the member is pure, is refused or needs another gate."""
        return self.gate.runs_code or rules.find(settings.current(), owner, name) == rules.LIVE

    def once(self, owner: object, question: Hashable, compute: Callable[[], T]) -> T | Raised:
        return self.outcomes.computed(owner, question, compute, clicked=self.gate.is_click)

    def holds_ruled_value(self, value: object, held: list[object]) -> bool:
        """Whether making this value's text or listing would run the repr of one that must be asked by itself."""
        current = settings.current()
        others = (each for each in held if each is not value)
        return any(rules.find(current, each, "__repr__") or self.gate.objects_to(each) for each in others)

    def _run(self, member: Member, owner: object, function: Callable[[], T], rule: str = "") -> T:
        culprit = member.name if member.type_name else ""

        def attempt() -> T:
            try:
                return function()
            except BaseException as error:
                if static.is_a(error, Exception) or type(error) is Abort or blame.came_from_signal(error):
                    raise
                failure = failures.fail(member, runner.cause_of(error))
            raise Blocked(failure._replace(culprit=culprit))

        if rule != rules.NEVER and (rule == rules.LIVE or self.gate.is_open):
            try:
                return self.gate.run_live(member, attempt)
            finally:
                if self.gate.ran_live:
                    self.overlay.keep()
        if rule:
            failure = failures.fail(member, Refusal(Reason.RULE, rule))._replace(culprit=culprit)
            raise Blocked(failure._replace(click=None) if rule == rules.NEVER else failure)
        return self.gate.run(member, owner, attempt, self.overlay)
