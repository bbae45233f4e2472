"""The short ways to write an offer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from secrets import token_hex
from typing import SupportsFloat, TypedDict, Unpack

from quartermaster.model.agreements import Offer
from quartermaster.model.errors import InvalidOffer, did_you_mean
from quartermaster.model.parts import Interval, Part, Recurrence
from quartermaster.model.quantities import Constant, Pmf, Quantity
from quartermaster.model.times import in_utc, parse_duration, parse_time

# A number, {value: probability}, or a quantity of any kind.
Amount = float | Mapping[float, float] | Mapping[int, float] | Quantity
# A pool's name, or everything spelt out.
Wanted = str | Sequence[Part] | Offer

# A site reads a start in the past as its own now. Unlike our clock, this is the same in a retry.
_AT_ONCE = datetime(2000, 1, 1, tzinfo=UTC)


class PartTerms(TypedDict, total=False):
    start: datetime | str | None
    end: datetime | str | None
    duration: timedelta | str | None
    recurrence: Recurrence | str | None
    time_zone: str | None
    intervals: Mapping[timedelta, Amount] | None
    group: str | None


def build_offer(
    what: Wanted,
    quantity: Amount | None,
    terms: PartTerms,
    *,
    agreement_id: str | None,
    name: str | None,
) -> Offer:
    """The offer always has an AgreementId, so that sending it again books nothing more."""
    if isinstance(what, str):
        what = [build_part(what, quantity, **terms)]
    elif quantity is not None or terms:
        raise TypeError("Parts and offers hold their own terms. Give terms only with a pool name.")
    offer = what if isinstance(what, Offer) else Offer(tuple(what))
    if agreement_id is None:
        agreement_id = offer.agreement_id or token_hex(8)
    return replace(offer, agreement_id=agreement_id, name=name or offer.name)


def build_part(pool: str, quantity: Amount | None, **terms: Unpack[PartTerms]) -> Part:
    known = PartTerms.__annotations__
    for keyword in terms.keys() - known:
        raise TypeError(f'There is no term "{keyword}".{did_you_mean(keyword, known)}')
    intervals = terms.get("intervals")
    if intervals is None and quantity is not None:
        intervals = {timedelta(0): quantity}
    elif intervals is None or quantity is not None:
        raise InvalidOffer("Give either a quantity or intervals.")
    start, end = _span(terms)
    return Part(
        pool=pool,
        start=start,
        end=end,
        intervals=tuple(Interval(at, _quantity(amount)) for at, amount in intervals.items()),
        recurrence=_recurrence(terms.get("recurrence") or Recurrence.NONE),
        time_zone=terms.get("time_zone") or "UTC",
        group=terms.get("group"),
    )


def _span(terms: PartTerms) -> tuple[datetime, datetime | None]:
    given, end, duration = terms.get("start"), terms.get("end"), terms.get("duration")
    start = None if given is None else _time(given, "start")
    if end is not None and duration is None:
        return start or _AT_ONCE, None if end == "never" else _time(end, "end")
    if end is not None or duration is None:
        raise InvalidOffer('Give either an end (a time, or "never") or a duration.')
    if isinstance(duration, str):
        duration = parse_duration(duration, "duration")
    start = start or datetime.now(UTC).replace(microsecond=0)
    try:
        return start, start + duration
    except OverflowError:
        raise InvalidOffer('The duration runs past the year 9999. Use the end "never".') from None


def _time(time: datetime | str, field: str) -> datetime:
    return parse_time(time, field) if isinstance(time, str) else in_utc(time, field)


def _recurrence(word: str) -> Recurrence:
    if word.upper() not in Recurrence.__members__:
        raise InvalidOffer(
            f"The recurrence {word!r} is unknown. Use one of {', '.join(Recurrence)}."
        )
    return Recurrence(word.upper())


def _quantity(amount: Amount) -> Quantity:
    if isinstance(amount, Quantity):
        return amount
    if isinstance(amount, Mapping):
        return Pmf(tuple((float(value), float(prob)) for value, prob in amount.items()))
    if not isinstance(amount, SupportsFloat):
        raise TypeError(f"{amount!r} is no number, {{value: probability}} or Quantity.")
    return Constant(float(amount))
