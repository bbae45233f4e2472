"""Compute an agreement's new parts from the changes that its tenant asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TypedDict

from quartermaster.formats.offers import check_keywords, later
from quartermaster.formats.values import (
    Amount,
    Ceiling,
    Length,
    Time,
    following,
    to_end,
    to_intervals,
    to_length,
    to_quantity,
    to_spike,
    to_time,
    to_trend,
)
from quartermaster.model.agreements.agreement import Agreement, Offer
from quartermaster.model.agreements.degradations import Alternative
from quartermaster.model.agreements.parts import Interval, Part
from quartermaster.model.agreements.quantities import Quantity, is_zero
from quartermaster.model.errors import InvalidOffer, did_you_mean
from quartermaster.model.time.deviations import FOR_GOOD, Trend
from quartermaster.model.time.text import check_ahead, format_time


class Changes(TypedDict, total=False):
    quantity: Amount | None
    intervals: Mapping[timedelta, Amount] | None
    end: Time | None
    extend: Length | None
    trend: float | Trend | None
    spikes: Sequence[tuple[Time, Time, Amount]]
    skip: Time | Sequence[Time]
    unskip: Time | Sequence[Time]
    move: tuple[Time, Time] | None
    follow: Ceiling | None


def changed_parts(
    agreement: Agreement, name: str | None, changes: Changes, now: datetime
) -> tuple[Part, ...]:
    check_keywords(changes, Changes.__annotations__)
    asked = {key for key, value in changes.items() if value not in (None, [], ())}
    if not asked:
        raise InvalidOffer("Say what to change, such as the quantity or the end.")
    for exclusive in ({"end", "extend"}, {"quantity", "intervals"}):
        if exclusive <= asked:
            raise InvalidOffer(f"Give only one of {' or '.join(sorted(exclusive))}.")
    of_all_parts = {"follow", "end", "extend"} if share_their_end(agreement) else {"follow"}
    if name is None and asked <= of_all_parts:
        return tuple(_changed(part, changes, now) for part in agreement.parts)
    chosen = part_named(agreement, name)
    return tuple(
        _changed(part, changes, now) if part is chosen else part for part in agreement.parts
    )


def share_their_end(agreement: Agreement) -> bool:
    return len({part.end for part in agreement.parts}) == 1


def part_named(agreement: Agreement, name: str | None) -> Part:
    """Return the part with this name. An only part needs no name."""
    names = [part.name for part in agreement.parts]
    if name is None and len(names) > 1:
        raise InvalidOffer(f"Name the part to change: {', '.join(names)}.")
    if name is not None and name not in names:
        raise InvalidOffer(
            f"The agreement has no part {name!r}. It has: {', '.join(names)}."
            + did_you_mean(name, names)
        )
    return next(part for part in agreement.parts if name in (None, part.name))


def with_alternatives(
    agreement: Agreement, alternatives: Sequence[Alternative]
) -> tuple[Part, ...]:
    taken = {alternative.part.name: alternative.part for alternative in alternatives}
    if len(taken) < len(alternatives):
        raise InvalidOffer("Two of these alternatives are for the same part. Take one of them.")
    if unknown := taken.keys() - {part.name for part in agreement.parts}:
        raise InvalidOffer(
            f"The agreement has no part {min(unknown)!r}. Take one of its own alternatives."
        )
    return tuple(taken.get(part.name, part) for part in agreement.parts)


def _changed(part: Part, changes: Changes, now: datetime) -> Part:
    # They load numpy, which most of the client's calls do without.
    from quartermaster.model.time.moves import with_moves_of
    from quartermaster.model.time.occurrences import is_one_off, moving, skipping, unskipping

    old = part
    if (quantity := changes.get("quantity")) is not None:
        part = _resized(part, to_quantity(quantity))
    if (intervals := changes.get("intervals")) is not None:
        part = replace(part, intervals=to_intervals(intervals))
    if (end := changes.get("end")) is not None:
        part = _ending(part, to_end(end))
    if (extend := changes.get("extend")) is not None:
        if part.end is None:
            raise InvalidOffer(f'Part "{part.name}" never ends, so it cannot be extended.')
        part = _ending(part, later(part.end, to_length(extend, "extend")))
    if (trend := changes.get("trend")) is not None:
        part = replace(part, trend=to_trend(trend))
    if (part.intervals, part.trend) != (old.intervals, old.trend):
        part = with_moves_of(old, part, now)
    if (ceiling := changes.get("follow")) is not None:
        part = following(part, ceiling)
    unskip = changes.get("unskip") or ()
    for start in [unskip] if isinstance(unskip, Time) else unskip:
        part = unskipping(part, to_time(start, "unskip"))
    skip = changes.get("skip") or ()
    for start in [skip] if isinstance(skip, Time) else skip:
        part = skipping(part, to_time(start, "skip"))
    if move := changes.get("move"):
        start, new_start = (to_time(each, "move") for each in move)
        if is_one_off(part):
            check_ahead(start, "The start of what is to be moved", now)
            check_ahead(new_start, "The new start", now)
        part = moving(part, start, new_start)
    spikes = (to_spike(*spike) for spike in changes.get("spikes", ()))
    return replace(part, spikes=(*part.spikes, *spikes))


def _resized(part: Part, quantity: Quantity) -> Part:
    """Give the part a new quantity. The hours in which a series holds nothing stay empty."""
    levels = {interval.quantity for interval in part.intervals}
    if len(levels) > 1:
        levels = {level for level in levels if not is_zero(level)}
    if len(levels) != 1:
        raise InvalidOffer(
            f'Part "{part.name}" has several levels, so one quantity does not say which to '
            "change. Give all its new intervals."
        )
    resized = (Interval(i.offset, quantity) if i.quantity in levels else i for i in part.intervals)
    return replace(part, intervals=tuple(resized))


def _ending(part: Part, end: datetime | None) -> Part:
    last = next((skip.start for skip in part.skips if skip.end == FOR_GOOD), None)
    if last and part.end and (end is None or end > max(part.end, last)):
        raise InvalidOffer(
            f'Part "{part.name}" was booked day by day and has none after {format_time(last)}, '
            "so a later end adds nothing. Book the further days as a new agreement."
        )
    if end is None:
        return replace(part, end=None)
    spikes = (replace(spike, end=min(spike.end, end)) for spike in part.spikes if spike.start < end)
    return replace(part, end=end, spikes=tuple(spikes))


def offer_to_change(agreement: Agreement, parts: tuple[Part, ...]) -> Offer:
    return Offer(
        parts,
        agreement_id=agreement.agreement_id,
        name=agreement.name,
        expiration_time=agreement.expiration_time,
        zone_rules=agreement.zone_rules,
        foreign=agreement.foreign,
        ignored=agreement.ignored,
        preemptible=agreement.preemptible,
    )
