from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.parts import Interval
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.delivery.guarantees import (
    Availability,
    CreditRule,
    Guarantee,
    Months,
    Penalty,
    StartDelay,
)
from quartermaster.model.notifications import Event
from quartermaster.model.pools import Pool
from quartermaster.model.settings import Settings
from quartermaster.services.agreements.approvals import approve
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.lifetime import destroy, set_termination_time, terminate
from quartermaster.services.agreements.queries import read_any_agreement
from quartermaster.services.capacity import maintenance
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.delivery.guarantees import judge, verdicts
from quartermaster.services.site import Site
from quartermaster.wire.terms.guarantees import write_guarantee
from tests.support.notices import HOOKS, drain, listen
from tests.support.parts import ALICE, BOB, DAY, HOUR, MINUTE, MONDAY, daily, once
from tests.support.settings import apply_settings

RULE = CreditRule(currency="EUR", max_credit=Decimal(50))


def at(hours):
    return MONDAY + hours * HOUR


def term(objective=0.9, amount="0.10", interval=DAY, name="up", parts=(), currency="EUR"):
    objective = (
        StartDelay(objective) if isinstance(objective, timedelta) else Availability(objective)
    )
    penalty = Penalty(Decimal(amount), currency, interval)
    return write_guarantee(Guarantee(name, objective, parts, penalty))


@pytest.fixture(autouse=True)
def _credits_are_granted(site):
    apply_settings(site, Settings(credits=RULE, callback_urls=(HOOKS,)))


@pytest.fixture
def outage(site, clock):
    def outage(start, end, pool="compute", amount=None):
        maintenance.plan(site, pool, at(start), at(end), clock.now, amount=amount, displace=True)

    return outage


@pytest.fixture
def judged(site):
    """The first term's verdict after a pass at that hour."""

    def judged(agreement, hours):
        judge(site, at(hours))
        return verdicts(site, read_any_agreement(site, agreement.key, at(hours)), at(hours))[0]

    return judged


def credits(site):
    with site.reading() as records:
        found = records.verdicts.credits(MONDAY, MONDAY + 999 * DAY)
    return [((credit.at - MONDAY) / HOUR, str(credit.amount)) for credit in found]


def test_a_guarantee_is_judged_when_its_interval_closes_and_not_before(book, judged, site):
    agreement = book(once(4), foreign=(term(),))
    assert judged(agreement, 16.99).state == "NotDetermined"
    verdict = judged(agreement, 17)
    assert (verdict.state, verdict.measured, verdict.judged_until) == ("Fulfilled", 1, at(17))
    assert credits(site) == []


@pytest.mark.parametrize(("target", "state"), [(0.7, "Fulfilled"), (0.700001, "Violated")])
def test_availability_counts_promised_time_only(book, outage, judged, target, state):
    agreement = book(daily(4, 9, 19, days=1), foreign=(term(target),))
    outage(16, 23)
    verdict = judged(agreement, 24)
    assert (verdict.state, verdict.measured) == (state, 0.7)


def test_each_interval_missed_in_downtime_earns_its_exact_credit(book, outage, judged, site, clock):
    agreement = book(daily(4, days=5), foreign=(term(),))
    listen(site, clock.now, Event.GUARANTEE_JUDGED)
    outage(0, 72)
    judged(agreement, 200)
    verdict = judged(agreement, 201)
    assert (verdict.state, verdict.violations, verdict.credit) == ("Fulfilled", 3, Decimal("0.3"))
    assert credits(site) == [(24, "0.10"), (48, "0.10"), (72, "0.10")]
    details = [notice.detail for notice in drain(site, at(201))]
    assert (len(details), details[0]) == (
        5,
        '"up" was Violated in the interval up to 2027-02-02T00:00:00Z: availability 0. '
        "The credit is 0.10 EUR.",
    )


def test_an_interval_can_be_a_count_of_occurrences(book, outage, judged, site):
    parts = daily(4, days=5), daily(4, days=5, name="disk", pool="storage")
    agreement = book(*parts, foreign=(term(interval=2),))
    outage(0, 120)
    judged(agreement, 120)
    assert credits(site) == [(41, "0.10"), (89, "0.10"), (120, "0.10")]


def test_an_interval_can_be_a_calendar_month(book, outage, judged):
    agreement = book(once(4, 0, None), foreign=(term(interval=Months(1)),))
    outage(0, 7 * 24)
    verdict = judged(agreement, 40 * 24)
    assert (verdict.measured, verdict.judged_until) == (0.75, datetime(2027, 3, 1, tzinfo=UTC))


@pytest.mark.parametrize(("parts", "share"), [((), 0.5), (("main",), 1), (("other",), None)])
def test_the_worst_part_in_scope_decides(book, outage, judged, parts, share):
    agreement = book(once(4), once(9, name="disk", pool="storage"), foreign=(term(parts=parts),))
    outage(9, 13, "storage")
    assert judged(agreement, 17).measured == share


def test_a_cut_is_no_violation_while_it_leaves_all_that_is_needed(book, outage, judged):
    levels = Interval(0 * HOUR, Constant(2)), Interval(HOUR / 2, Constant(8))
    part = once(0, 0, 48, recurrence="HOURLY", intervals=levels)
    agreement = book(part, foreign=(term(),))
    outage(0, 24, amount=5)
    assert judged(agreement, 24).measured == 0.5


@pytest.mark.parametrize(
    ("window", "seconds", "state"),
    [((8, 9.25), 900, "Fulfilled"), ((8, 9.5), 1800, "Violated"), ((10, 16), 0, "Fulfilled")],
)
def test_a_start_delay_is_the_wait_at_the_start(book, outage, judged, window, seconds, state):
    agreement = book(once(4), foreign=(term(15 * MINUTE),))
    outage(*window)
    verdict = judged(agreement, 17)
    assert (verdict.measured, verdict.state) == (seconds, state)


def test_a_wait_across_the_end_of_an_interval_is_judged_once(book, outage, judged):
    agreement = book(daily(4, 23.75, 26, days=3), foreign=(term(HOUR),))
    outage(23, 25.5)
    assert judged(agreement, 24).state == "NotDetermined"
    assert judged(agreement, 25).state == "Violated"
    assert judged(agreement, 72).violations == 1


@pytest.mark.parametrize(
    ("rule", "asked", "granted"),
    [
        (CreditRule(), {"amount": "5"}, 0),
        (RULE, {"amount": "1000000"}, 50),
        (RULE, {"amount": "5", "currency": None}, 5),
        (RULE, {"amount": "5", "currency": "eur"}, 5),
        (RULE, {"amount": "5", "currency": "USD"}, 0),
    ],
)
def test_the_site_grants_the_cap_that_it_shows(book, outage, judged, site, rule, asked, granted):
    apply_settings(site, Settings(credits=rule))
    agreement = book(once(4), foreign=(term(**asked),))
    assert judged(agreement, 0).cap == granted
    outage(9, 17)
    verdict = judged(agreement, 17)
    assert (verdict.state, verdict.credit, verdict.currency) == ("Violated", granted, rule.currency)


def test_short_intervals_and_many_terms_do_not_multiply_the_cap(book, outage, judged, site):
    terms = tuple(term(amount="20", interval=10 * MINUTE, name=name) for name in "abc")
    agreement = book(once(4, 9, 10), foreign=terms)
    outage(9, 10)
    assert judged(agreement, 10).violations == 6
    assert [amount for _, amount in credits(site)] == ["20", "20", "10"]


def test_a_booking_split_into_many_earns_one_cap_for_an_outage(book, outage, judged, site):
    # Their intervals end hours apart, and all hold the outage.
    for hours in (2, 5, 8):
        last = book(once(1), foreign=(term(0.99, "20", hours * HOUR),))
    other = book(once(1), foreign=(term(0.99, "50"),), by=BOB)
    outage(9, 10)
    assert (judged(last, 17).violations, judged(other, 17).credit) == (1, 50)
    assert sum(Decimal(amount) for _, amount in credits(site)) == 50 + 50


def test_after_downtime_each_day_still_has_its_own_cap(book, outage, judged, site):
    for _ in range(2):
        agreement = book(daily(1, days=3), foreign=(term(amount="30"),))
    outage(0, 72)
    judged(agreement, 72)
    expected = [(24 * day, amount) for day in (1, 2, 3) for amount in ("20", "30")]
    assert sorted(credits(site)) == expected


def test_a_preemptible_agreement_that_gives_way_is_owed_nothing(book, outage, judged, site):
    agreement = book(once(4), foreign=(term(), term(MINUTE, name="soon")), preemptible=True)
    outage(9, 13)
    assert judged(agreement, 17).measured == 1
    assert credits(site) == []


def test_an_ended_agreement_is_judged_up_to_its_first_end(book, outage, judged, site):
    agreement = book(once(4), foreign=(term(),))
    outage(9, 10)
    terminate(site, ALICE, agreement.key, None, at(11))
    destroy(site, ALICE, agreement.key, at(15))
    verdict = judged(agreement, 16)
    assert (verdict.measured, verdict.judged_until) == (0.5, at(11))


def test_judging_follows_the_termination_time(book, judged, site):
    agreement = book(once(4, 9, None), foreign=(term(interval=1),), initial_termination=at(5))
    judged(agreement, 4)
    set_termination_time(site, ALICE, agreement.key, None, at(4.5))
    assert judged(agreement, 10).state == "NotDetermined"
    set_termination_time(site, ALICE, agreement.key, at(12), at(11))
    assert judged(agreement, 12).judged_until == at(12)


def test_time_before_approval_was_not_promised(site, clock, outage, judged):
    apply_pools(site, [Pool("compute", 10, "nodes", approval=True)], clock.now)
    approved, never = (
        create_agreement(
            site, ALICE, Offer((once(4),), foreign=(term(),)), clock.now, may_wait=True
        )
        for _ in range(2)
    )
    outage(9, 14)
    approve(site, approved.key, at(13))
    assert (judged(approved, 17).measured, judged(never, 17).state) == (0.75, "NotDetermined")


def test_a_penalty_raised_after_an_outage_does_not_reach_back(
    book, outage, judged, site, clock, talks
):
    agreement = book(once(4), foreign=(term(amount="1"),))
    outage(9, 11)
    clock.now = at(12)
    change = talks(agreement=agreement.key)
    change.commit(change.ask(once(4), foreign=(term(amount="40"),))[0])
    assert judged(agreement, 17).state == "Fulfilled"
    assert credits(site) == [(12, "1")]


def test_two_servers_judge_each_interval_once(book, outage, site, site_url):
    book(daily(4, days=20), foreign=(term(),))
    outage(0, 480)
    with Site.open(site_url) as other, ThreadPoolExecutor() as threads:
        list(threads.map(judge, [site, other] * 2, [at(480)] * 4))
    assert credits(site) == [(24 * day, "0.10") for day in range(1, 21)]


def test_a_pass_reads_only_what_is_due(book, judged, site):
    def due(hours):
        with site.reading() as records:
            return [case.agreement for case in records.verdicts.due(at(hours))]

    book(once(1))
    agreement = book(once(4), foreign=(term(),))
    judged(agreement, 9)
    assert (due(16), due(17)) == ([], [agreement.key])
    judged(agreement, 18)
    assert due(9999) == []
