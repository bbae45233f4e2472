"""Give the tenants of a usage history their accounts and agreements, all or none.

They are admitted together, by the calibration that their history gives the pool. One by one each
would count as declared, and batch users declare several times the machine on which they took turns.
"""

import secrets
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import numpy as np

from quartermaster.forecast.calibration import FEWEST_DAYS, MEMORY
from quartermaster.forecast.history import History
from quartermaster.forecast.profiles import profile_of
from quartermaster.model.accounts import account_name
from quartermaster.model.agreements.agreement import Agreement, Offer, State
from quartermaster.model.agreements.parts import Follow, Part, Recurrence
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.agreements.shortfalls import Shortfall
from quartermaster.model.billing.money import InsufficientFunds
from quartermaster.model.billing.prices import Price
from quartermaster.model.delivery.usage import check_time
from quartermaster.model.delivery.usage_steps import UsageSource, UsageSteps, without
from quartermaster.model.errors import InvalidOffer, Unavailable, unknown_pool
from quartermaster.model.pools import Pool
from quartermaster.model.sharing import PolicyRefused
from quartermaster.model.time.instants import MICROSECOND, joined, to_instant, to_time
from quartermaster.model.time.occurrences import segments
from quartermaster.model.time.text import describe_length
from quartermaster.model.units import conversion
from quartermaster.planner.placement.arrangement import first_preference
from quartermaster.planner.probability.points import points_of
from quartermaster.planner.step_budget import StepBudget
from quartermaster.policy.rules import Rules
from quartermaster.services.accounts.management import hash_password
from quartermaster.services.admin.backups import scratch_copy
from quartermaster.services.agreements.admission import Admission, new_agreement
from quartermaster.services.agreements.conclusion import conclude_agreement
from quartermaster.services.agreements.running_bursts import RunningBursts
from quartermaster.services.capacity.calibration import recalibrate
from quartermaster.services.onboarding.newcomers import Newcomer, Roster, roster_of
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.services.usage.measured_total import STALE_AFTER
from quartermaster.services.usage.operator_reports import usage_by_name
from quartermaster.store.usage.series import SeriesKey

_PASSWORD_BYTES = 12
# An agreement that follows its usage may grow to this many times its peak.
_CEILING = 2


@dataclass(frozen=True, kw_only=True)
class ProfileTerms:
    """What the operator chooses of each tenant's profile. No `start` means now."""

    start: datetime | None = None
    end: datetime | None = None
    recurrence: Recurrence | None = None
    time_zone: str = "UTC"
    # Whether the agreement follows its usage.
    follows: bool = False


@dataclass(frozen=True, kw_only=True)
class TenantBooking:
    # As the history spells it.
    name: str
    tenant: str
    is_new_account: bool
    agreement_id: str
    recurrence: Recurrence
    # What it used on average, and the most that its profile declares.
    mean: float
    peak: float
    price: Price | None = None
    # Why a rule other than the pool's capacity refuses it.
    refusal: str | None = None


@dataclass(frozen=True, kw_only=True)
class Onboarding:
    """What was booked or, in a dry run or after a refusal, what would have been."""

    pool: str
    units: str
    capacity: float
    history_end: datetime
    left_out: dict[str, str]
    # The tenants that can sign in only with a first password.
    without_credentials: list[str]
    bookings: list[TenantBooking] = field(default_factory=list)
    # The most capacity that the pool then needs at any time.
    need: float | None = None
    # How many of the bookings count by their history and, if none does, why.
    calibrated: int = 0
    uncalibrated: str | None = None
    # Where it lacks most, and when it first lacks anything.
    shortfall: Shortfall | None = None
    short_from: datetime | None = None
    is_applied: bool = False

    @property
    def fits(self) -> bool:
        return not (self.shortfall or any(booking.refusal for booking in self.bookings))


def book_history(
    site: Site,
    pool_name: str,
    history: History,
    terms: ProfileTerms,
    now: datetime,
    *,
    dry_run: bool = False,
    save_passwords: Callable[[Mapping[str, str]], None] | None = None,
) -> Onboarding:
    """Book a profile for each name that has nothing in the pool. Nothing changes unless all fit.

    `save_passwords` gets a first password for each tenant that cannot sign in, before the commit,
    so that none is lost. Without it, new accounts have none.
    """
    history_end = to_time(_end_of(history))
    check_time(max(history_end, now), f"The usage at {history_end:%Y-%m-%d %H:%M} UTC", now)
    with site.snapshot() as records:
        pools = {pool.name: pool for pool in records.pools.all()}
        if (pool := pools.get(pool_name)) is None:
            raise unknown_pool(pool_name, pools)
        roster = roster_of(records, pool_name, history, now)
    # All that is slow or asks a back end comes before the locks.
    usage = usage_by_name(history, pool, None, now)
    offers = {each: _offer(each, pool, history, terms, now) for each in roster.newcomers}
    for newcomer in offers:
        site.check_identities(newcomer.account.name)
    wanting = roster.without_credentials if save_passwords and not dry_run else []
    passwords = {tenant: secrets.token_hex(_PASSWORD_BYTES) for tenant in wanting}
    hashes = {tenant: hash_password(password) for tenant, password in passwords.items()}
    outcome = Onboarding(
        pool=pool.name,
        units=pool.units,
        capacity=pool.capacity,
        history_end=history_end,
        left_out=roster.left_out,
        without_credentials=roster.without_credentials,
    )
    with ExitStack() as stack:
        if dry_run:
            # It books and calibrates to find out, so it does that in a copy that nobody waits for.
            site = stack.enter_context(scratch_copy(site))
        site.load_ledgers([pool.name])
        work = stack.enter_context(site.transaction(now))
        _lock(work, pool, history, roster)
        if offers:
            outcome = _book_together(work, site.operator, outcome, offers, history, usage)
        if dry_run or not outcome.fits:
            return outcome
        for tenant, password_hash in hashes.items():
            work.records.accounts.set_password_hash(tenant, password_hash, None)
            work.audit(site.operator, "user.password", tenant)
        if save_passwords and passwords:
            save_passwords(passwords)
        work.commit()
    return replace(outcome, is_applied=True)


def _end_of(history: History) -> int:
    return history.span[1] if history.span else int(history.instants[-1])


def _offer(
    newcomer: Newcomer, pool: Pool, history: History, terms: ProfileTerms, now: datetime
) -> Offer:
    column = history.names.index(newcomer.name)
    part = profile_of(
        History(history.instants, (newcomer.name,), history.usage[:, [column]], history.units),
        pool=pool.name,
        start=terms.start or now,
        end=terms.end,
        recurrence=terms.recurrence,
        time_zone=terms.time_zone,
    )
    part = replace(part, partial_first=part.recurrence is not Recurrence.NONE)
    if pool.calibrates:
        # The calibration carries growth forward, and a part with a trend would count as declared.
        part = replace(part, trend=None)
    if terms.follows:
        part = replace(part, follow=Follow(ceiling=Constant(_CEILING * _peak(part, pool))))
    return Offer((part,), agreement_id=newcomer.agreement_id)


def _lock(work: UnitOfWork, pool: Pool, history: History, roster: Roster) -> None:
    work.lock_tenants([*(n.account.name for n in roster.newcomers), *roster.without_credentials])
    work.lock([pool.name])
    if work.pools != {pool.name: pool} or roster != roster_of(
        work.records, pool.name, history, work.now
    ):
        raise Unavailable("Someone else has just changed the pool or its tenants. Try again.")


def _book_together(
    work: UnitOfWork,
    operator: str,
    outcome: Onboarding,
    offers: Mapping[Newcomer, Offer],
    history: History,
    usage: Mapping[str, UsageSteps],
) -> Onboarding:
    pool, now = work.pools[outcome.pool], work.now
    # The limit on searching is for one tenant's request.
    work.ledgers[pool.name].limit(StepBudget())
    parts = [part for offer in offers.values() for part in offer.parts]
    in_the_way = RunningBursts(work, "", None).refusal(parts, {})
    remembered = without([(_end_of(history) - MEMORY, to_instant(now))], joined(history.gaps))
    bookings, keys = [], set()
    # In order of tenant, in which bank accounts must be locked.
    for newcomer in sorted(offers, key=lambda each: each.account.name):
        offer, account = offers[newcomer], newcomer.account
        if newcomer.is_new:
            work.records.accounts.add(account, None)
            work.audit(operator, "user.add", account.name, account.role)
        booking = _describe(newcomer, offer.parts[0], history, pool)
        try:
            agreement = _book(work, operator, newcomer, offer)
        except (InvalidOffer, PolicyRefused, InsufficientFunds) as refusal:
            bookings.append(replace(booking, refusal=str(refusal)))
            continue
        bookings.append(replace(booking, price=agreement.price))
        keys.add(agreement.key)
        series = SeriesKey(agreement.key, agreement.parts[0].name, pool.name)
        steps = usage[newcomer.name].during(remembered)
        work.records.usage.days.put(UsageSource.OPERATOR, {series: steps})
    calibration = recalibrate(work, pool.name, operator)
    calibrated = len(keys & {m.agreement for m in calibration.members}) if calibration else 0
    ledger = work.ledgers[pool.name]
    ledger.limit(StepBudget())
    shortage = ledger.shortage(now)
    return replace(
        outcome,
        bookings=bookings,
        need=ledger.most_needed(now),
        calibrated=calibrated,
        uncalibrated=None if calibrated else _why_declared(pool, history, parts[0].start, now),
        shortfall=ledger.overload(now) or (in_the_way and in_the_way.shortfall) or None,
        short_from=shortage.since if shortage else None,
    )


def _book(work: UnitOfWork, operator: str, newcomer: Newcomer, offer: Offer) -> Agreement:
    """Book under every rule but capacity. An operator's own booking needs no approval."""
    tenant, pool = newcomer.account.name, offer.parts[0].placed_in
    _check_identity(work, newcomer, pool)
    admission = Admission(work, tenant)
    terms = first_preference(admission.planning_context(), offer)
    Rules(work.records, tenant, work.pools, work.now).check(terms.parts)
    agreement = new_agreement(newcomer.account, offer, terms, State.OBSERVED, work.now)
    agreement = replace(agreement, price=admission.price(terms))
    admission.booked(terms)
    conclude_agreement(work, agreement, offer, agreement.parts, actor=operator)
    return agreement


def _check_identity(work: UnitOfWork, newcomer: Newcomer, pool: str) -> None:
    tenant, name = newcomer.account.name, newcomer.name
    if (setup := work.records.settings.get().enforcement.get(pool)) is None:
        return
    # A name that was made up for the account may be someone else's in the cluster.
    if account_name(name) != name and tenant not in setup.identities:
        raise PolicyRefused(
            f"Its name at the back end is not its account's. Add \"{tenant}\" to the pool's "
            "identities."
        )
    if work.identities.refusal(tenant, [pool]):
        cure = ", or try --by-user" if setup.kind == "slurm" else ""
        raise PolicyRefused(
            f'The cluster does not know "{setup.identities.get(tenant, tenant)}". Set that up, '
            f"name another under the pool's identities{cure}."
        )


def _describe(newcomer: Newcomer, part: Part, history: History, pool: Pool) -> TenantBooking:
    size = float(conversion(history.units, pool.units))
    mean = float(np.nanmean(history.usage[:, history.names.index(newcomer.name)]))
    return TenantBooking(
        name=newcomer.name,
        tenant=newcomer.account.name,
        is_new_account=newcomer.is_new,
        agreement_id=newcomer.agreement_id,
        recurrence=part.recurrence,
        mean=float(f"{mean * size:.3g}"),
        peak=_peak(part, pool),
    )


def _peak(part: Part, pool: Pool) -> float:
    quantities = (interval.quantity for interval in part.intervals)
    peak = max(points_of(q)[-1][0] * conversion(q.units, pool.units) for q in quantities)
    growth = max((factor for _, factor in segments(part)), default=1)
    return float(f"{peak * growth:.6g}")


def _why_declared(pool: Pool, history: History, start: datetime, now: datetime) -> str:
    if not pool.calibrates:
        return "it has a fixed correlation"
    age = now - to_time(_end_of(history))
    if age > STALE_AFTER[UsageSource.OPERATOR] * MICROSECOND:
        return f"the history ended {describe_length(timedelta(age.days))} ago; export it up to now"
    if start > now:
        return "a part counts by its history only once it has begun"
    return f"the history has under {FEWEST_DAYS} days of varying demand"
