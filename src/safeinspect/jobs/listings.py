"""The host's own listing of a value's children, made with no protection where that runs no code."""

from __future__ import annotations

import contextlib

from safeinspect import static
from safeinspect.base.causes import Error
from safeinspect.jobs import failures
from safeinspect.jobs.failures import Blocked
from safeinspect.jobs.formatter import Formatter, Found, ListingKind
from safeinspect.jobs.gateway import Gateway
from safeinspect.jobs.outcomes import Raised
from safeinspect.jobs.records import Member, Purpose
from safeinspect.jobs.style import Style
from safeinspect.static import layouts, text

_KEY_TEXT = text.Reach(10_000)


class Listings:
    def __init__(self, formatter: Formatter, gateway: Gateway) -> None:
        self._formatter = formatter
        self._gateway = gateway
        self._traits = gateway.traits

    def of(self, value: object, style: Style) -> list[Found] | None:
        """None if the stored names and items are to be listed instead."""
        gateway, question = self._gateway, ("listing", style)

        def list_children() -> list[Found] | None:
            return self._formatter.children(value, style)

        def list_if_inert() -> tuple[list[Found] | None] | None:
            if self._is_inert(self._formatter.listed_value(value), style):
                with contextlib.suppress(Exception):
                    return (list_children(),)
            return None

        def list_protected() -> list[Found] | None:
            active_keys = [each for survey in self._key_surveys(value, style) for each in survey.active]
            if gateway.holds_ruled_value(value, active_keys):
                return None
            return gateway.run(value, "__dir__", Purpose.NAMES, list_children)

        if inert := gateway.outcomes.stored(value, question, list_if_inert):
            return inert[0]
        outcome = gateway.once(value, question, list_protected)
        if isinstance(outcome, Raised):
            member = Member(static.name_of(type(value)), "", "__dir__", "", Purpose.NAMES)
            raise Blocked(failures.fail(member, Error(static.name_of(type(outcome.error)))))
        return outcome

    def _is_inert(self, value: object, style: Style) -> bool:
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
