"""Review usage against agreements: a tenant's own, or all of them for the operator."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from quartermaster.forecast.overuse import Excess, excess, time_above
from quartermaster.forecast.usage_correction import correction_of
from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, State, Version
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.shortfalls import Shortfall
from quartermaster.model.delivery.usage import PoolReview, Review, check_days
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import DAY, NEVER, Ints, to_instant, to_time
from quartermaster.planner.probability.declarations import declared_in
from quartermaster.planner.probability.distributions import Floats
from quartermaster.services.agreements.queries import own_agreement
from quartermaster.services.ledger_cache import enter
from quartermaster.services.site import Site
from quartermaster.services.usage.history import pool_history
from quartermaster.services.usage.rationing import own_shares
from quartermaster.services.usage.stored_usage import read_usage, usage_of
from quartermaster.store.database import Repositories
from quartermaster.store.usage.series import SeriesKey

Reviewed = tuple[Agreement, list[Review]]


def review_usage(site: Site, caller: Account, key: str, days: int, now: datetime) -> list[Review]:
    with site.reading() as records:
        return _with_shares(records, own_agreement(records, caller, key, now), days, now)


def review_agreement(site: Site, agreement: Agreement, days: int, now: datetime) -> list[Review]:
    """Review any agreement for the operator, even one that has ended."""
    with site.reading() as records:
        return _with_shares(records, agreement, days, now)


def review_site(site: Site, days: int, now: datetime) -> tuple[list[PoolReview], list[Reviewed]]:
    """Review every pool, and every agreement with samples in the last `days`."""
    since = review_start(now, days)
    with site.snapshot() as records:
        pools = records.pools.all()
        reported = {p.name: records.usage.with_usage(p.name, since) for p in pools}
        keys = {series.agreement for each in reported.values() for series in each}
        agreements = filter(None, (records.agreements.get(key, now) for key in keys))
        reviewed = [
            (agreement, list(_reviews(records, agreement, since, now)))
            for agreement in sorted(agreements, key=lambda a: (a.tenant, a.agreement_id))
        ]
        above = [_time_above(records, pool, reported[pool.name], since) for pool in pools]
        histories = [pool_history(records, pool, to_time(since), now, now, 1) for pool in pools]
    pool_reviews = []
    for pool, share, history in zip(pools, above, histories, strict=True):
        shortfall = _shortfall_if_corrected(site, pool.name, reviewed, now)
        served = (history.kept, None if share is None else 1 - share)
        broken = any(each is not None and round(each, 12) < pool.assurance for each in served)
        pool_reviews.append(
            PoolReview(
                pool=pool.name,
                assurance=pool.assurance,
                time_above_capacity=share,
                shortfall=shortfall,
                at_risk=broken or shortfall is not None,
                kept=history.kept,
                coverage=history.coverage,
                self_reported=history.self_reported_share,
                fully_measured=history.measured_share,
            )
        )
    return pool_reviews, reviewed


def review_start(now: datetime, days: int) -> int:
    """Return the first instant of a review of the last `days`."""
    check_days(days)
    return to_instant(now) - days * DAY


def review_samples(records: Repositories, series: SeriesKey, since: int) -> tuple[Ints, Floats]:
    return usage_of(records, series, since).samples(since)


def excess_of_part(
    versions: Sequence[Version], name: str, pool: Pool, instants: Ints, amounts: Floats
) -> tuple[int, Excess]:
    """Return the number of samples since the part's start, and their excess over its terms."""
    start = min(part.start for version in versions for part in version.parts if part.name == name)
    first = instants.searchsorted(to_instant(start))
    instants, amounts = instants[first:], amounts[first:]
    declared = declared_in(versions, name, pool, instants)
    return len(instants), excess(instants, amounts, declared, pool.assurance)


def _time_above(
    records: Repositories, pool: Pool, keys: Sequence[SeriesKey], since: int
) -> float | None:
    usage = read_usage(records, pool.name, keys, since, NEVER)
    return time_above(pool.capacity, (each.steps.between(since, NEVER) for _, each in usage))


def _with_shares(
    records: Repositories, agreement: Agreement, days: int, now: datetime
) -> list[Review]:
    reviews = list(_reviews(records, agreement, review_start(now, days), now))
    shares = own_shares(records, agreement, now)
    return [replace(review, share=shares.get((review.part, review.pool))) for review in reviews]


def _reviews(
    records: Repositories, agreement: Agreement, since: int, now: datetime
) -> Iterator[Review]:
    pools = {pool.name: pool for pool in records.pools.all()}
    versions = records.agreements.versions_of(agreement)
    for part in agreement.parts:
        if (pool := pools.get(part.placed_in)) is None:
            continue
        usage = review_samples(records, SeriesKey(agreement.key, part.name, pool.name), since)
        count, found = excess_of_part(versions, part.name, pool, *usage)
        cure = _cure(agreement, part, pool, usage, now) if found.over else None
        yield Review(
            part=part.name,
            pool=pool.name,
            units=pool.units,
            samples=count,
            **found._asdict(),
            correction=cure if isinstance(cure, Part) else None,
            reason=cure if isinstance(cure, str) else None,
            not_followed=records.agreements.not_followed(agreement.key) if part.follow else None,
        )


def _cure(
    agreement: Agreement, part: Part, pool: Pool, usage: tuple[Ints, Floats], now: datetime
) -> Part | str:
    """Return the correction of a part that is over, or the reason why it has none."""
    if agreement.state is not State.OBSERVED:
        return f"The agreement is {agreement.state.in_words}, so it cannot be changed."
    if to_instant(part.end) <= to_instant(now):
        return "It has ended."
    if agreement.bid:
        return "A bid cannot be changed."
    return correction_of(part, pool, *usage)


def _shortfall_if_corrected(
    site: Site, pool: str, reviewed: Sequence[Reviewed], now: datetime
) -> Shortfall | None:
    corrections = {
        (agreement.key, review.part): review.correction
        for agreement, reviews in reviewed
        for review in reviews
        if review.correction and review.pool == pool
    }
    if not corrections:
        return None
    with site.question(now) as work:
        work.read([pool])
        ledger, stored = work.ledgers[pool], work.records.entries
        refs = (ref for key in {key for key, _ in corrections} for ref in stored.owned_by(key))
        for entry in stored.with_ids([ref.id for ref in refs if ref.pool == pool]):
            if part := corrections.get((entry.owner, entry.part.name)):
                enter(ledger, replace(entry, part=part))
        return ledger.overload(now)
