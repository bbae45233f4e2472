"""Report each usage SLA's or quota's entitlement against what was reserved and used."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from quartermaster.model import limits
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.pools import Pool
from quartermaster.model.sharing import Policy, Quota, Sharing, Sla
from quartermaster.model.time.instants import HOUR, MICROSECOND, to_instant
from quartermaster.policy.rules import consumer_of, window_of
from quartermaster.policy.use import Use, use_of
from quartermaster.services.billing.export import hours_used
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories
from quartermaster.store.usage.series import SeriesKey

_HOUR = timedelta(hours=1)
_DIGITS = 6
# A rule's window reaches back from the start, and must stay on the calendar.
_FIRST_YEAR = 2


@dataclass(frozen=True)
class HighestReserved:
    """The highest reserved mean over the interval (without one, at an instant), in pool units."""

    interval: timedelta | None
    limit: float | None
    reserved: float


@dataclass(frozen=True, kw_only=True)
class RuleReport:
    """One rule's figures. Shares are of the whole pool, over the whole span."""

    rule: str
    consumer: str
    pool: str
    units: str
    tenants: list[str]
    entitled_unit_hours: float | None
    entitled_share: float | None
    reserved_unit_hours: float
    reserved_share: float | None
    # For a quota, its window and its peak.
    epoch: HighestReserved | None
    burst: HighestReserved
    used_unit_hours: float | None


def report_rules(
    site: Site, pools: Mapping[str, Pool], start: datetime, end: datetime, now: datetime
) -> list[RuleReport]:
    """Report on the rules for these pools, which at a broker can be its peers'."""
    _check_span(start, end)
    reports = []
    with site.snapshot() as records:
        sharing = records.settings.get().sharing
        accounts = {account.name for account in records.accounts.all()}
        rules: list[Sla | Quota] = [*sharing.slas, *sharing.quotas]
        for rule in (rule for rule in rules if rule.pool in pools):
            pool, consumer = pools[rule.pool], consumer_of(rule)
            tenants = sorted(accounts.intersection(sharing.members_of(consumer)))
            use = use_of(records, pool, tenants, start - window_of(rule), end, now)
            epoch, burst = _highest(rule, sharing, pool, use, start, end)
            most, hours = _entitled(rule, sharing, pool, end - start), (end - start) / _HOUR
            reserved, whole = use.unit_hours(start, end), pool.capacity * hours
            reports.append(
                RuleReport(
                    rule=str(rule),
                    consumer=consumer,
                    pool=pool.name,
                    units=pool.units,
                    tenants=tenants,
                    entitled_unit_hours=None if most is None else _rounded(most),
                    entitled_share=_rounded(most / whole) if whole and most is not None else None,
                    reserved_unit_hours=_rounded(reserved),
                    reserved_share=_rounded(reserved / whole) if whole else None,
                    epoch=epoch,
                    burst=burst,
                    used_unit_hours=_reported(records, pool.name, tenants, start, end, now),
                )
            )
    return reports


def reserved_uses(
    site: Site, pool: Pool, start: datetime, end: datetime, now: datetime
) -> tuple[dict[str, Use], Use]:
    """Return what each organisation and group has reserved of the pool, and the total."""
    _check_span(start, end)
    with site.snapshot() as records:
        sharing = records.settings.get().sharing
        tenants = [account.name for account in records.accounts.all()]
        paths = [sharing.members.get(tenant, tenant).split("/") for tenant in tenants]
        consumers = {"/".join(path[: n + 1]) for path in paths for n in range(len(path))}
        uses = {
            consumer: use_of(records, pool, sharing.members_of(consumer), start, end, now)
            for consumer in sorted(consumers)
        }
        total = use_of(records, pool, tenants, start, end, now)
    return {consumer: use for consumer, use in uses.items() if use.levels.any()}, total


def _check_span(start: datetime, end: datetime) -> None:
    if start.year <= _FIRST_YEAR:
        raise InvalidRequest(f"The start must come after the year {_FIRST_YEAR}.")
    if not timedelta(0) < end - start <= timedelta(days=limits.USAGE_DAYS):
        raise InvalidRequest(
            f"The end must come after the start, by at most {limits.USAGE_DAYS} days."
        )


def _reported(
    records: Repositories,
    pool: str,
    tenants: list[str],
    start: datetime,
    end: datetime,
    now: datetime,
) -> float | None:
    """Return the unit-hours used, counted as in billing, or None without samples."""
    taken = records.consumption.taken(pool, tenants, start, now)
    series = {SeriesKey(each.owner, each.part.name, pool) for each in taken}
    found = [hours_used(records, each, start, end) for each in series]
    return _rounded(sum(used for used, _ in found)) if any(hours for _, hours in found) else None


def _highest(
    rule: Sla | Quota, sharing: Sharing, pool: Pool, use: Use, start: datetime, end: datetime
) -> tuple[HighestReserved | None, HighestReserved]:
    first, last = to_instant(start), to_instant(end)

    def mean(interval: timedelta, limit: float | None) -> HighestReserved:
        length = interval // MICROSECOND
        turns = use.mean_over(interval)[0].clip(first, last)
        return HighestReserved(
            interval, limit, _rounded(use.hours_within(length, turns).max() * HOUR / length)
        )

    instants = use.instants.clip(first, last - 1)
    if isinstance(rule, Quota):
        peak = HighestReserved(None, rule.peak, _rounded(use.peak_at(instants).max()))
        if rule.window is None or rule.unit_hours is None:
            return None, peak
        return mean(rule.window, _rounded(rule.unit_hours / (rule.window / _HOUR))), peak
    epoch, burst = (
        None if rule.policy is Policy.NO_LIMIT else _rounded(share * pool.capacity)
        for share in sharing.shares(rule)
    )
    if rule.policy is Policy.COMMITMENT:
        return mean(rule.epoch.interval, epoch), mean(rule.burst.interval, burst)
    at_once = HighestReserved(None, epoch, _rounded(use.level_at(instants).max()))
    return mean(rule.epoch.interval, epoch), at_once


def _entitled(rule: Sla | Quota, sharing: Sharing, pool: Pool, span: timedelta) -> float | None:
    """Return the most unit-hours that the rule allows in a span, or None for no limit."""

    def within(window: timedelta, unit_hours: float, peak: float) -> float:
        # All of a window's unit-hours may be used in a part of it.
        whole, rest = divmod(span, window)
        each, last = (min(unit_hours, peak * (length / _HOUR)) for length in (window, rest))
        return whole * each + last

    if isinstance(rule, Quota):
        peak = pool.capacity if rule.peak is None else rule.peak
        if rule.window and rule.unit_hours is not None:
            return within(rule.window, rule.unit_hours, peak)
        return peak * (span / _HOUR)
    if rule.policy is Policy.NO_LIMIT:
        return None
    amounts = [share * pool.capacity for share in sharing.shares(rule)]
    if rule.policy is not Policy.COMMITMENT:
        return amounts[0] * (span / _HOUR)
    return min(
        within(limit.interval, amount * (limit.interval / _HOUR), pool.capacity)
        for limit, amount in zip((rule.epoch, rule.burst), amounts, strict=True)
    )


def _rounded(amount: float) -> float:
    return round(float(amount), _DIGITS)
