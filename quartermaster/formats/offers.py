"""Build offers and parts from keyword arguments."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from secrets import token_hex
from typing import Literal, TypedDict, Unpack, cast

from quartermaster.formats.parsing.times import NOW
from quartermaster.formats.values import (
    Amount,
    Ceiling,
    Length,
    Money,
    PreferenceTerms,
    Time,
    following,
    to_end,
    to_intervals,
    to_length,
    to_spike,
    to_time,
    to_trend,
    with_budget,
    with_preference,
)
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.parts import Part, Recurrence, Term
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.agreements.requirements import Requirement
from quartermaster.model.delivery.guarantees import Guarantee
from quartermaster.model.errors import InvalidOffer, did_you_mean
from quartermaster.model.time.deviations import Trend
from quartermaster.wire.terms.guarantees import read_guarantees, write_guarantee

# A pool's name, everything spelt out, or None to let the site choose the pool.
Wanted = str | Sequence[Part] | Offer | None

# The site puts its own now in place of this. Unlike our clock, it comes before any end.
_AT_ONCE = datetime(2000, 1, 1, tzinfo=UTC)
_TESTS: dict[str, Literal["equals", "atLeast", "atMost"]] = {
    "=": "equals",
    "==": "equals",
    ">=": "atLeast",
    "≥": "atLeast",
    "<=": "atMost",
    "≤": "atMost",
}
_REQUIREMENT = re.compile(r"([^<>=!≥≤]+)([<>=!≥≤]+)([^<>=!≥≤]+)")


class PartTerms(TypedDict, total=False):
    start: Time | None
    end: Time | None
    duration: Length | None
    between: tuple[Time, Time] | None
    recurrence: Recurrence | str | None
    time_zone: str | None
    intervals: Mapping[timedelta, Amount] | None
    group: str | None
    kind: str | None
    requires: str | Sequence[str]
    each: Mapping[str, float | Constant]
    trend: float | Trend | None
    spikes: Sequence[tuple[Time, Time, Amount]]
    fixed: str | Sequence[str]
    optional: bool
    follow: Ceiling | None


class OfferTerms(PartTerms, PreferenceTerms, total=False):
    """The keywords of a part, and those about the whole offer, which also go with ready parts."""

    preemptible: bool
    guarantees: Sequence[Guarantee]
    budget: Money | None


def build_offer(
    what: Wanted,
    quantity: Amount | None,
    terms: OfferTerms,
    agreement_id: str | None = None,
    name: str | None = None,
    on_behalf_of: str | None = None,
) -> Offer:
    """Build an offer. It always gets an AgreementId, so that sending it again books only once."""
    check_keywords(terms, OfferTerms.__annotations__)
    of_part = {key: value for key, value in terms.items() if key in PartTerms.__annotations__}
    if what is None or isinstance(what, str):
        what = [build_part(what, quantity, **cast(PartTerms, of_part))]
    elif quantity is not None or of_part:
        raise TypeError("Parts and offers hold their own terms. Give terms only with a pool name.")
    offer = what if isinstance(what, Offer) else Offer(tuple(what))
    if agreement_id is None:
        agreement_id = offer.agreement_id or token_hex(8)
    if on_behalf_of is not None:
        offer = replace(offer, on_behalf_of=on_behalf_of)
    if terms.get("preemptible"):
        offer = replace(offer, preemptible=True)
    offer = with_preference(with_guarantees(offer, terms.get("guarantees", ())), terms)
    offer = with_budget(offer, terms.get("budget"))
    return replace(offer, agreement_id=agreement_id, name=name or offer.name)


def with_guarantees(offer: Offer, guarantees: Sequence[Guarantee]) -> Offer:
    """Add the guarantees that the offer does not have yet. A site's answer has them already."""
    had = read_guarantees(offer.foreign)
    added = (write_guarantee(guarantee) for guarantee in guarantees if guarantee not in had)
    return replace(offer, foreign=(*offer.foreign, *added))


def check_keywords(given: Mapping[str, object], known: Mapping[str, object]) -> None:
    for keyword in given.keys() - known:
        raise TypeError(f'There is no term "{keyword}".{did_you_mean(keyword, known)}')


def build_part(pool: str | None, quantity: Amount | None, **terms: Unpack[PartTerms]) -> Part:
    check_keywords(terms, PartTerms.__annotations__)
    if pool is None and not (terms.get("kind") or terms.get("requires")):
        raise InvalidOffer("Give a pool, or a kind or requirements by which the site can choose.")
    intervals = terms.get("intervals")
    if intervals is None and quantity is not None:
        intervals = {timedelta(0): quantity}
    elif intervals is None or quantity is not None:
        raise InvalidOffer("Give either a quantity or intervals.")
    start, end, duration = _window(terms) or (*_span(terms), None)
    part = Part(
        pool=pool,
        start=start,
        end=end,
        duration=duration,
        intervals=to_intervals(intervals),
        recurrence=_recurrence(terms.get("recurrence") or Recurrence.NONE),
        time_zone=terms.get("time_zone") or "UTC",
        group=terms.get("group"),
        kind=terms.get("kind"),
        requires=tuple(map(_requirement, _listed(terms.get("requires", ())))),
        each={
            dimension: share if isinstance(share, Constant) else Constant(float(share))
            for dimension, share in terms.get("each", {}).items()
        },
        trend=to_trend(terms.get("trend")),
        spikes=tuple(to_spike(*spike) for spike in terms.get("spikes", ())),
        fixed=tuple(map(_term, _listed(terms.get("fixed", ())))),
        optional=tuple(Term) if terms.get("optional") else (),
        from_now=_from_now(terms),
    )
    ceiling = terms.get("follow")
    return part if ceiling is None else following(part, ceiling)


def _from_now(terms: PartTerms) -> tuple[Term, ...]:
    if between := terms.get("between"):
        return (Term.START,) if between[0] == NOW else ()
    if terms.get("start") not in (None, NOW):
        return ()
    return (Term.START,) if terms.get("duration") is None else (Term.START, Term.END)


def _window(terms: PartTerms) -> tuple[datetime, datetime | None, timedelta] | None:
    between, duration = terms.get("between"), terms.get("duration")
    if between is None:
        return None
    if len(between) != 2 or duration is None or terms.get("start") or terms.get("end"):
        raise InvalidOffer('"between" takes two times and a duration, and no start or end.')
    opens = _AT_ONCE if between[0] == NOW else to_time(between[0], "between")
    return opens, to_end(between[1]), to_length(duration, "duration")


def _span(terms: PartTerms) -> tuple[datetime, datetime | None]:
    given, end, duration = terms.get("start"), terms.get("end"), terms.get("duration")
    start = None if given is None or given == NOW else to_time(given, "start")
    now = datetime.now(UTC).replace(microsecond=0)
    if end is not None and duration is None:
        # A trend counts its months from the start, which must then be a real one.
        return start or (now if terms.get("trend") else _AT_ONCE), to_end(end)
    if end is not None or duration is None:
        raise InvalidOffer(
            'Give either an end (a time, or "never") or a duration. '
            'For any stretch within a window, give a duration and "between".'
        )
    start = start or now
    return start, later(start, to_length(duration, "duration"))


def later(time: datetime, length: timedelta) -> datetime:
    try:
        return time + length
    except OverflowError:
        raise InvalidOffer('The duration runs past the year 9999. Use the end "never".') from None


def _listed(words: str | Sequence[str]) -> Sequence[str]:
    return [words] if isinstance(words, str) else words


def _requirement(text: str) -> Requirement:
    match = _REQUIREMENT.fullmatch(text)
    if not match or match[2] not in _TESTS:
        raise InvalidOffer(
            f"The requirement {text[:80]!r} is not understood. Write one attribute, then =, >= or "
            '<=, then a value, like "memory >= 256 GiB". In a shell, put it in quotes.'
        )
    return Requirement(match[1].strip(), match[3].strip().strip("\"'"), _TESTS[match[2]])


def _term(word: str) -> Term:
    if word.upper() not in Term.__members__:
        raise InvalidOffer(
            f"There is no term {word!r} to fix. Use {', '.join(Term)}; "
            "the pool is in resource, and the quantity in intervals."
        )
    return Term(word.lower())


def _recurrence(word: str) -> Recurrence:
    if word.upper() not in Recurrence.__members__:
        raise InvalidOffer(
            f"The recurrence {word!r} is unknown. Use one of {', '.join(Recurrence)}. "
            'An RRULE, or days like "first monday", go in "during".'
        )
    return Recurrence(word.upper())
