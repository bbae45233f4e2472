"""Renegotiate the agreements that follow their usage, as their tenants could themselves."""

import logging
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal

from quartermaster.forecast.following import followed_part
from quartermaster.market.pricing import cost, over_budget
from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, Offer
from quartermaster.model.agreements.amendments import check_change
from quartermaster.model.agreements.parts import Part
from quartermaster.model.billing.prices import Price
from quartermaster.model.delivery.usage import REVIEW_DAYS
from quartermaster.model.errors import InvalidOffer, QuartermasterError, Unavailable
from quartermaster.model.log_events import LogEvent
from quartermaster.model.notifications import Event
from quartermaster.model.time.instants import to_instant
from quartermaster.model.units import conversion
from quartermaster.planner.placement.arrangement import arrange
from quartermaster.services.agreements import holds
from quartermaster.services.agreements.admission import Admission
from quartermaster.services.agreements.changes import amend
from quartermaster.services.capacity.overload import as_assured
from quartermaster.services.notifications.subscriptions import notify
from quartermaster.services.short_transactions import loading_outside_locks
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.services.usage.review import review_samples, review_start
from quartermaster.store.database import Repositories
from quartermaster.store.usage.series import SeriesKey

log = logging.getLogger(__name__)

_EVERY = timedelta(days=1)
# Nightly reports can miss a weekend.
_SILENCE = timedelta(days=3)


def follow_usage(site: Site, now: datetime) -> None:
    """Compare each agreement that follows its usage with it once a day, and change it if due."""
    with site.reading() as records:
        due = records.agreements.due_to_follow(now - _EVERY, now)
    for key in due:
        try:
            _follow(site, key, now)
        except Unavailable:
            raise
        except Exception:
            # One agreement must not hold up those after it.
            log.exception(LogEvent("duty_failed", duty="follow", agreement=key))


def _follow(site: Site, key: str, now: datetime) -> None:
    with site.reading() as records:
        if (agreement := records.agreements.get(key, now)) is None:
            return
    try:
        # The fitting holds no lock.
        with site.reading() as records:
            refits = [_refit(records, agreement, part, now) for part in agreement.parts]
        parts = tuple(part for part, _ in refits)
        obstacle = next((obstacle for _, obstacle in refits if obstacle), None)
        if parts != agreement.parts:
            _change(site, agreement, parts, obstacle, now)
            return
    except Unavailable:
        raise
    except QuartermasterError as error:
        obstacle = f"A profile that fits its usage was refused ({error.code}). {error}"
    with site.transaction(now, agreement.tenant) as work:
        if _is_still_due(work, agreement):
            _record(work, agreement, obstacle, work.records.agreements.not_followed(key))
            work.commit()


def _refit(
    records: Repositories, agreement: Agreement, part: Part, now: datetime
) -> tuple[Part, str | None]:
    """Return the part as it should be, and what keeps it from following its usage all the way."""
    pool = next((pool for pool in records.pools.all() if pool.name == part.pool), None)
    is_running = part.start <= now and (part.end is None or now < part.end)
    if not (part.follow and pool and is_running):
        return part, None
    series = SeriesKey(agreement.key, part.name, pool.name)
    instants, amounts = usage = review_samples(records, series, review_start(now, REVIEW_DAYS))
    if not len(instants) or instants[-1] < to_instant(now - _SILENCE):
        silent = f'Part "{part.name}" has no usage from the last {_SILENCE.days} days to follow.'
        return part, silent if part.start < now - _SILENCE else None
    limit = part.follow.ceiling
    ceiling = limit.value * float(conversion(limit.units, pool.units))
    obstacle = None
    if (above := (amounts > ceiling).mean()) > 1 - pool.assurance:
        obstacle = (
            f'Part "{part.name}" uses more than its ceiling. It was above {ceiling:g} '
            f"{pool.units} in {above:.1%} of its samples."
        )
    return followed_part(part, pool, ceiling, usage, agreement.agreed_at, now), obstacle


@loading_outside_locks
def _change(
    site: Site, agreement: Agreement, parts: tuple[Part, ...], obstacle: str | None, now: datetime
) -> None:
    """Admit the parts by the rules of a renegotiation and commit them, or raise the refusal."""
    offer = Offer(
        parts,
        expiration_time=agreement.expiration_time,
        zone_rules=agreement.zone_rules,
        foreign=agreement.foreign,
        ignored=agreement.ignored,
        preemptible=agreement.preemptible,
    )
    site.check_identities(agreement.tenant)
    site.check_occupancy(agreement.pools)
    with site.transaction(now, agreement.tenant) as work:
        work.lock(agreement.pools)
        own = holds.entries_in_slot(work, agreement.key)
        # A hold among them is the tenant's own change, which goes first.
        if not _is_still_due(work, agreement) or any(entry.hold for entry in own):
            return
        admission = Admission(work, agreement.tenant, agreement.key)
        with work.setting_aside(own), as_assured(work, own):
            context = admission.planning_context({part.name: part for part in agreement.parts})
            if set(arrange(context, offer).parts) != set(parts):
                raise InvalidOffer("Only some of its parts would fit.")
        check_change(agreement, offer, work.pools.values(), now)
        if price := admission.price(offer):
            _check_budget(work, agreement, price)
        work.release(own)
        names = ", ".join(f'"{part.name}"' for part in parts if part not in agreement.parts)
        note = f"The site refitted {names} to its usage." + (f" It costs {price}." if price else "")
        told = work.records.agreements.not_followed(agreement.key)
        changed = amend(work, Account(agreement.tenant), agreement.key, offer, price, note)
        _record(work, changed, obstacle, told)
        work.commit()


def _is_still_due(work: UnitOfWork, agreement: Agreement) -> bool:
    """Whether no other server has compared it, and nobody has changed or ended it, meanwhile."""
    return bool(work.records.agreements.due_to_follow(work.now - _EVERY, work.now, agreement.key))


def _check_budget(work: UnitOfWork, agreement: Agreement, price: Price) -> None:
    """Raise OverBudget if the price passes what is left of a following part's budget."""
    tariff = work.records.settings.get().tariff
    for budget in _budgets(agreement):
        spent = 0 if price.per else _spent(work, agreement, budget)
        total = replace(price, amount=price.amount + spent)
        if refusal := over_budget(total, budget, tariff):
            raise refusal


def _budgets(agreement: Agreement) -> set[Price]:
    follows = (part.follow for part in agreement.parts if part.follow)
    return {Price(f.budget, f.currency) for f in follows if f.budget is not None and f.currency}


def _spent(work: UnitOfWork, agreement: Agreement, budget: Price) -> Decimal:
    """Return the price of the time that has passed since the budget was set."""
    spent, until = Decimal(0), work.now
    for version in reversed(work.records.agreements.all_versions(agreement)):
        if budget not in _budgets(version):
            break
        # A budget for an endless agreement is one for each period, and nothing adds up.
        if (price := version.price) and price.basis and not price.per:
            spent += cost(version.parts, price.basis, price.basis.start, until)
        until = version.agreed_at
    return spent


def _record(work: UnitOfWork, agreement: Agreement, obstacle: str | None, told: str | None) -> None:
    """Store the outcome. The tenant hears of an obstacle once, and not of each day's figures."""
    work.records.clock.check()
    if obstacle and obstacle.partition(". ")[0] != (told or "").partition(". ")[0]:
        notify(work.records, agreement, Event.NOT_FOLLOWED, obstacle, work.now)
        work.audit("site", "agreement.not_followed", agreement.key, obstacle)
    work.records.agreements.set_followed(agreement.key, obstacle, work.now)
