"""Judging guarantees from what was delivered, and granting credits for violations."""

import heapq
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache, partial

from quartermaster.market.account_transaction import account_transaction, has_bank
from quartermaster.model.agreements.agreement import Agreement, earliest
from quartermaster.model.agreements.choices import guarantees_in
from quartermaster.model.billing.money import describe_money
from quartermaster.model.delivery.assessments import (
    Assessment,
    Evidence,
    Measurement,
    measure,
    next_assessment,
)
from quartermaster.model.delivery.guarantees import Availability, Credit, Guarantee, Verdict
from quartermaster.model.notifications import Event
from quartermaster.model.time.instants import to_instant, to_time
from quartermaster.model.time.text import format_time
from quartermaster.services.delivery.lapses import GRACE, lapses
from quartermaster.services.notifications.subscriptions import notify
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories
from quartermaster.store.delivery.verdicts import AFTERMATH, OpenVerdict

# A tenant's intervals share the site's cap if they overlap or end closer together than this. Else
# it could multiply the cap with many agreements, many terms or short intervals.
_CAP_REACH = timedelta(hours=1)
# Of one term in one pass, so that catching up on it starves no other.
_INTERVALS_AT_ONCE = 100
_AGREEMENTS_IN_MEMORY = 64
# Finds a termination time that was brought forward and passed while no server ran.
_LONGEST_REST = timedelta(days=1)


def verdicts(site: Site, agreement: Agreement, now: datetime) -> list[Verdict]:
    """Return the latest verdict on each of the agreement's guarantees that the site can judge."""
    if not (guarantees := guarantees_in(agreement.foreign)):
        return []
    with site.reading() as records:
        stored, rule = records.verdicts.of(agreement.key), records.settings.get().credits
    found = (stored.get(term, Verdict(term=term)) for term in guarantees)
    return [
        replace(
            verdict,
            currency=verdict.currency or rule.currency,
            cap=rule.cap(guarantees[verdict.term].penalty),
        )
        for verdict in found
    ]


def judge(site: Site, now: datetime) -> None:
    """Decide each interval that has closed. Oldest first: a credit leaves less for the next."""
    with site.reading() as records:
        cases = records.verdicts.due(now)
    versions_of = lru_cache(_AGREEMENTS_IN_MEMORY)(partial(_versions, site, now))
    waiting: list[tuple[int, str, str, int, OpenVerdict]] = []

    def queue(case: OpenVerdict | None, judged: int) -> None:
        if case and judged < _INTERVALS_AT_ONCE and (versions := versions_of(case.agreement)):
            # Keep only its start: the assessments of all cases together could fill the memory.
            assessment, _ = _next_of(versions, case)
            start = assessment.promises[0].start if assessment else 0
            heapq.heappush(waiting, (start, case.agreement, case.verdict.term, judged, case))

    for case in {(due.agreement, due.verdict.term): due for due in cases}.values():
        queue(case, 0)
    while waiting:
        _, key, _, judged, case = heapq.heappop(waiting)
        if versions := versions_of(key):
            queue(_judge_next(site, versions, case, now), judged + 1)


def _versions(site: Site, now: datetime, key: str) -> list[Agreement]:
    with site.reading() as records:
        agreement = records.agreements.get(key, now)
        return records.agreements.all_versions(agreement) if agreement else []


def _next_of(
    versions: Sequence[Agreement], case: OpenVerdict
) -> tuple[Assessment | None, datetime | None]:
    """Return the next interval to judge, and when the agreement stops."""
    stop = earliest(case.stopped_at, versions[-1].termination_time)
    return next_assessment(versions, case.verdict.term, case.open_since, stop), stop


def _judge_next(
    site: Site, versions: Sequence[Agreement], case: OpenVerdict, now: datetime
) -> OpenVerdict | None:
    """Judge the next interval. Returns None if it is still open, or another server was first."""
    agreement = versions[-1]
    assessment, stop = _next_of(versions, case)
    case = replace(case, revision=case.revision + 1)
    if assessment is None or assessment.ready > to_instant(now):
        with site.writing() as records:
            records.verdicts.advance(case, _next_check(assessment, stop, now))
            records.commit()
        return None
    with site.reading() as records:
        until = min(now, stop or now)
        measurement = measure(assessment, _evidence(records, agreement, case.open_since, until))
    case = replace(case, open_since=to_time(assessment.end))
    with site.transaction(now, agreement.tenant) as work:
        if measurement:
            after = _record(work.records, agreement, assessment, case, measurement, now)
        else:
            after = case if work.records.verdicts.advance(case, now) else None
        work.commit()
    return after


def _next_check(
    assessment: Assessment | None, stop: datetime | None, now: datetime
) -> datetime | None:
    if assessment:
        return min(to_time(assessment.ready), now + _LONGEST_REST)
    if stop is None or stop > now:
        # A renewal may yet bring more to judge.
        return earliest(stop, now + _LONGEST_REST)
    return stop + AFTERMATH if now < stop + AFTERMATH else None


def _evidence(
    records: Repositories, agreement: Agreement, since: datetime, until: datetime
) -> Evidence:
    return Evidence(
        lapses=lapses(records, agreement.key, since, until),
        lag=GRACE,
        cuts=records.degradations.shortened(agreement.key, since, until),
        cuts_are_excused=agreement.preemptible,
        units={pool.name: pool.units for pool in records.pools.all()},
        until=to_instant(until),
    )


def _record(
    records: Repositories,
    agreement: Agreement,
    assessment: Assessment,
    case: OpenVerdict,
    measurement: Measurement,
    now: datetime,
) -> OpenVerdict | None:
    """Store and announce a verdict and its credit. Returns None if another server was first."""
    credit = None if measurement.fulfilled else _credit(records, agreement, assessment)
    verdict = replace(
        case.verdict,
        state="Fulfilled" if measurement.fulfilled else "Violated",
        measured=measurement.measured,
        judged_until=case.open_since,
        violations=case.verdict.violations + (not measurement.fulfilled),
    )
    if credit:
        before = verdict.credit if verdict.currency == credit.currency else Decimal(0)
        verdict = replace(verdict, credit=before + credit.amount, currency=credit.currency)
    if not records.verdicts.advance(case := replace(case, verdict=verdict), now):
        return None
    if credit:
        grant(records, credit, now)
    news = _describe_verdict(assessment.guarantee, case, credit)
    notify(records, agreement, Event.GUARANTEE_JUDGED, news, now)
    return case


def _credit(records: Repositories, agreement: Agreement, assessment: Assessment) -> Credit | None:
    rule, guarantee = records.settings.get().credits, assessment.guarantee
    if rule.currency is None:
        return None
    at = to_time(assessment.end)
    since = min(to_time(assessment.promises[0].start), at - _CAP_REACH)
    room = rule.max_credit - records.verdicts.credited_after(agreement.tenant, since, rule.currency)
    if (amount := min(rule.cap(guarantee.penalty), room)) <= 0:
        return None
    return Credit(
        tenant=agreement.tenant,
        agreement=agreement.key,
        term=guarantee.name,
        at=at,
        amount=amount,
        currency=rule.currency,
    )


def grant(records: Repositories, credit: Credit, now: datetime) -> None:
    """Grant a credit, in the transaction of its verdict. No other function gives one."""
    records.verdicts.add_credit(credit)
    if has_bank(records):
        with account_transaction(records, credit.tenant, now) as txn:
            txn.move("credit", credit.amount, credit.agreement)
    detail = f'{credit.amount:f} {credit.currency} for "{credit.term}"'
    records.audit.add("site", "agreement.credit", credit.agreement, detail, now)


def _describe_verdict(guarantee: Guarantee, case: OpenVerdict, credit: Credit | None) -> str:
    is_share = isinstance(guarantee.objective, Availability)
    measured = case.verdict.measured
    figure = f"availability {measured:.9g}" if is_share else f"start delay {measured:.9g} s"
    paid = f" The credit is {describe_money(credit.amount, credit.currency)}." if credit else ""
    return (
        f'"{guarantee.name}" was {case.verdict.state} in the interval up to '
        f"{format_time(case.open_since)}: {figure}.{paid}"
    )
