"""The booking form, read as an offer: its parts, and what they ask for."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from functools import partial

from quartermaster.console.booking_times import TIMED, PartFields, timed_part
from quartermaster.console.context import page_context
from quartermaster.console.forms import Form, as_pool
from quartermaster.formats.parsing.quantities import parse_quantity
from quartermaster.formats.values import with_budget
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.parts import Part, Term
from quartermaster.model.agreements.quantities import Constant, Pmf, Quantity, is_zero
from quartermaster.model.agreements.queue import DEFAULT_WAIT, as_soon_as_possible
from quartermaster.model.errors import InvalidOffer, InvalidRequest
from quartermaster.model.pools import Pool
from quartermaster.model.units import conversion

# The form travels in the page's address, which the server limits to 4 KB.
MOST_PARTS = 5
# What follows a field's name in each part.
SUFFIXES = ("", *(f"-{number}" for number in range(2, MOST_PARTS + 1)))
VARYING = ("usual", "peak", "share")
_OF_DEMAND = ("pool", "demand", "quantity", *VARYING, "fitted", "samples")
_OF_FILE = ("column", "file_zone", "dates", "decimals")
_OF_PART = (*_OF_DEMAND, *_OF_FILE, *TIMED)
_FIELDS = (
    *(name + suffix for suffix in SUFFIXES for name in _OF_PART),
    *("name", "budget", "timing", "week", "shown"),
)


@dataclass
class Draft:
    """One part of the form, and as much of it as could be read."""

    fields: PartFields
    pool: Pool | None = None
    quantity: Quantity | None = None
    # With the quantity 1 while its own is missing, so that its hours can be shown.
    part: Part | None = None


class BookingForm(Form):
    def __init__(self, typed: Mapping[str, str], pools: Mapping[str, Pool]) -> None:
        super().__init__(typed)
        self.pools = pools
        self.typed.setdefault("pool", next(iter(pools), ""))
        kept = [s for s in SUFFIXES if not s or (f"pool{s}" in typed and s != typed.get("remove"))]
        for suffix in set(SUFFIXES) - set(kept):
            for name in _OF_PART:
                self.typed.pop(name + suffix, None)
        self.drafts = [Draft(PartFields(self, suffix)) for suffix in kept]
        self.next_suffix = next((each for each in SUFFIXES if each not in kept), None)
        for draft in self.drafts:
            draft.fields.fill_in_defaults()

    @property
    def state(self) -> dict[str, str]:
        """What is filled in, as the query of an address that shows this form again."""
        return {name: self.typed[name] for name in _FIELDS if self.typed.get(name)}

    @property
    def unused_pool(self) -> str:
        """The pool that a new part begins with."""
        used = {draft.fields["pool"] for draft in self.drafts}
        return next((name for name in self.pools if name not in used), self.typed["pool"])

    def offer(self) -> Offer | None:
        """Read the form. Return None if it has a mistake."""
        first = self.drafts[0].fields
        for draft in self.drafts:
            fields = draft.fields
            draft.pool = fields.required("pool", partial(as_pool, self.pools))
            draft.quantity = _demand(fields, draft.pool)
            if draft.pool:
                times = first if fields["when"] == "same" and fields is not first else fields
                draft.part = timed_part(times, draft.pool.name, draft.quantity or Constant(1))
        parts = [draft.part for draft in self.drafts if draft.part]
        if self.mistakes or not parts:
            return None
        with self.blaming():
            offer = Offer(_named(parts))
            offer = self.optional("name", lambda name: replace(offer, name=name)) or offer
            offer = self.optional("budget", partial(_with_budget, offer)) or offer
            offer = self.optional("timing", partial(_with_timing, offer)) or offer
        return None if self.mistakes else offer


def quantity_for(pool: Pool | None, text: str) -> Quantity:
    quantity = parse_quantity(text)
    if is_zero(quantity):
        raise InvalidOffer("That would reserve nothing. Give a quantity above 0.")
    if pool:
        conversion(quantity.units, pool.units)
    return quantity


def starting_earliest(offer: Offer) -> Offer:
    """Return the offer for the earliest start. A part from now to an end keeps its length."""
    parts = (
        replace(part, from_now=(Term.START, Term.END)) if part.from_now and part.end else part
        for part in offer.parts
    )
    return as_soon_as_possible(replace(offer, parts=tuple(parts)))


def _demand(fields: PartFields, pool: Pool | None) -> Quantity | None:
    read: Callable[[str], Quantity] = partial(quantity_for, pool)
    if fields["demand"] == "file":
        if not fields["fitted"]:
            fields.blame("usage", "Choose a file, and have it read.")
        with fields.blaming("usage"):
            return read(fields["fitted"]) if fields["fitted"] else None
        return None
    if fields["demand"] != "varies":
        return fields.required("quantity", read)
    return varying_quantity(fields)


def varying_quantity(fields: PartFields) -> Quantity | None:
    """Read "usually 2, up to 8 for 5% of the time". Return None if it has a mistake."""
    usual, peak, percent = (fields.required(name, _number) for name in VARYING)
    if percent is not None and not 0 < percent < 100:
        fields.blame("share", "Give a percentage above 0 and below 100.")
    elif usual is not None and peak is not None and peak <= usual:
        fields.blame("peak", "Give more than the usual amount.")
    elif usual is not None and peak is not None and percent is not None:
        with fields.blaming("peak"):
            share = percent / 100
            return Pmf(((float(usual), float(1 - share)), (float(peak), float(share))))
    return None


def _number(text: str) -> Decimal:
    try:
        if re.fullmatch(r"[\d.]+([eE][-+]?\d\d?)?", text):
            return Decimal(text)
    except InvalidOperation:
        pass
    raise InvalidRequest("Give a number of 0 or more, like 2 or 2.5.")


def _named(parts: list[Part]) -> tuple[Part, ...]:
    """Name several parts after their pools."""
    if len(parts) == 1:
        return tuple(parts)
    pools = [part.placed_in for part in parts]
    return tuple(
        replace(part, name=pool if pools.count(pool) == 1 else f"{pool} {nth}")
        for nth, (part, pool) in enumerate(zip(parts, pools, strict=True), 1)
    )


def _with_budget(offer: Offer, text: str) -> Offer:
    offer, service = with_budget(offer, text), page_context().service
    tariff = service.settings.tariff
    # Only to see that the site knows the currency. A peer may know others.
    if offer.budget and tariff.currency and offer.parts[0].pool in service.own_pools:
        tariff.converted(offer.budget, tariff.currency)
    return offer


def _with_timing(offer: Offer, timing: str) -> Offer:
    if timing == "earliest":
        return starting_earliest(offer)
    return replace(offer, wait_until=DEFAULT_WAIT) if timing == "queue" else offer
