import random
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest

from quartermaster.model.agreements.constraints import Leeway
from quartermaster.model.agreements.negotiations import ChangeKind, Stance
from quartermaster.model.agreements.quantities import Constant, Pmf, Range
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.billing.prices import Price, Tariff
from quartermaster.model.settings import Settings
from quartermaster.model.sharing import Limit, Policy, PolicyRefused, Quota, Sharing, Sla
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.capacity.pools import apply_pools, entitlements
from tests.support import POOLS
from tests.support.parts import ALICE, BOB, DAY, HOUR, MINUTE, MONDAY, daily, once
from tests.support.settings import apply_settings

WEEKLY = Quota(tenant="alice", pool="compute", unit_hours=100, window=7 * DAY)
PEAK = Quota(tenant="alice", pool="compute", peak=4)


def sla(policy, consumer="alice", epoch=0.3, burst=0.6):
    limits = {"epoch": Limit(10 * HOUR, epoch), "burst": Limit(MINUTE, burst)}
    return Sla(pool="compute", consumer=consumer, policy=Policy(policy), **limits)


@pytest.fixture
def impose(site):
    def impose(*rules, **members):
        quotas = tuple(rule for rule in rules if isinstance(rule, Quota))
        slas = tuple(rule for rule in rules if isinstance(rule, Sla))
        apply_settings(site, Settings(sharing=Sharing(slas=slas, quotas=quotas, members=members)))

    return impose


def by_kind(answers):
    return {a.changes[0].kind: a.offer.parts[0] for a in answers if a.changes}


def test_no_limit_leaves_it_to_capacity(impose, book):
    impose(sla("no-limit"))
    book(once(10))
    with pytest.raises(NoCapacity):
        book(once(1))


def test_fixed_refuses_over_the_share_even_on_an_idle_site(impose, book):
    impose(sla("fixed"))
    book(once(2))
    with pytest.raises(PolicyRefused, match=r'fixed share of "alice".*leaves 1 node .*takes 2'):
        book(once(2))
    book(once(1))
    book(once(7), by=BOB)


def test_extensible_admits_over_the_share_while_nobody_else_is_short(impose, book):
    impose(sla("extensible"), sla("extensible", "bob"))
    book(once(8))
    # Bob asks for more than his share, so he is not short of it.
    with pytest.raises(NoCapacity):
        book(once(4), by=BOB)
    book(once(1))


def test_extensible_refuses_over_the_share_under_contention(impose, book, clock):
    impose(sla("extensible"), sla("extensible", "bob"))
    book(once(8))
    with pytest.raises(NoCapacity):
        book(once(3, 10, 12), by=BOB)
    with pytest.raises(PolicyRefused, match="nobody else is short"):
        book(once(1))
    book(once(1, 12, 17))
    clock.advance(DAY)
    book(once(1))


def test_commitment_refuses_when_the_epoch_is_used_up(impose, book):
    impose(sla("commitment"))
    book(once(5, 0, 7))
    with pytest.raises(PolicyRefused, match="unit-hours"):
        book(once(1, 8, 9))
    book(once(1, 11, 12))


def test_commitment_admits_a_burst_where_there_is_room(impose, book):
    impose(sla("commitment"))
    book(once(3, 9, 10))
    book(once(2, 9, 10))


def test_commitment_offers_a_later_start_within_the_share_at_a_full_site(impose, book, talks):
    impose(sla("commitment"))
    book(once(10, 9, 12), by=BOB)
    answers = talks().ask(once(2, 9, 10))
    assert answers[0].refusal.code == "NoCapacity"
    assert by_kind(answers)[ChangeKind.LATER_START] == once(2, 12, 13)


@pytest.mark.parametrize(("taken", "asked"), [(10, 3), (0, 6)], ids=["full site", "past the burst"])
def test_commitment_refuses_otherwise(impose, book, talks, taken, asked):
    impose(sla("commitment"))
    book(once(taken, 9, 12), by=BOB)
    answers = talks().ask(once(asked, 9, 10))
    assert {answer.refusal.code for answer in answers} == {"PolicyRefused"}
    assert ChangeKind.LATER_START not in by_kind(answers)


def test_commitment_is_not_evaded_by_one_long_booking_or_by_booking_backwards(impose, book):
    impose(sla("commitment"))
    with pytest.raises(PolicyRefused):
        book(once(5, 0, None))
    book(once(1, 8, 9))
    with pytest.raises(PolicyRefused):
        book(once(5, 0, 7))


def test_a_group_has_a_share_of_its_organisations_share(impose, book):
    rules = sla("fixed", "lab", 0.8, 0.8), sla("fixed", "lab/optics", 0.5)
    impose(*rules, alice="lab/optics", bob="lab")
    with pytest.raises(PolicyRefused, match="lab/optics"):
        book(once(5))
    book(once(4))
    with pytest.raises(PolicyRefused, match=r'"lab".*leaves 4 nodes'):
        book(once(5), by=BOB)


@pytest.mark.parametrize("days", [None, 30])
def test_field_case_17_a_quota_counts_every_occurrence(impose, book, days):
    impose(WEEKLY)
    with pytest.raises(PolicyRefused, match=r"100 unit-hours in any 7 days.*leaves 100.*takes 140"):
        book(daily(10, 9, 11, days))
    book(daily(7, 9, 11, days))
    with pytest.raises(PolicyRefused, match="leaves 2 unit-hours"):
        book(once(3, 24 * 20, 24 * 20 + 1))


def test_two_series_that_first_meet_years_later_keep_a_quota(impose, book):
    impose(PEAK)
    book(replace(daily(3, 9, 10), recurrence="YEARLY"))
    book(replace(daily(3, 58, 59), recurrence="WEEKLY"))
    # New Year's Day first falls on this weekday in 2031.
    with pytest.raises(PolicyRefused, match="2031-01-01"):
        book(replace(daily(3, 57, 58), recurrence="WEEKLY"))


def test_an_endless_series_meets_a_booking_that_is_years_away(impose, book):
    impose(WEEKLY)
    book(once(10, 24 * 3000, 24 * 3000 + 5))
    with pytest.raises(PolicyRefused, match="2035"):
        book(daily(7, 9, 11))


def test_hours_that_were_used_count_and_those_handed_back_do_not(impose, book, site, clock):
    impose(WEEKLY)
    agreement = book(once(10, 0, 10))
    clock.now = MONDAY + 6 * HOUR
    terminate(site, ALICE, agreement.key, None, clock.now)
    (entitlement,) = entitlements(site, ALICE, clock.now)
    assert (entitlement.used_now, entitlement.used_unit_hours) == (0, 60)
    assert entitlements(site, BOB, clock.now) == []
    with pytest.raises(PolicyRefused, match="leaves 40 unit-hours"):
        book(once(10, 20, 25))
    book(once(10, 20, 24))


def test_a_peak_quota_counts_the_top_of_uncertain_demand_and_all_parts(impose, book):
    impose(PEAK)
    for parts in [once(Pmf(((1, 0.9), (5, 0.1))))], [once(3), once(2, name="more")]:
        with pytest.raises(PolicyRefused):
            book(*parts)


def test_a_refusal_of_what_has_no_end_names_no_end(impose, book):
    impose(PEAK)
    with pytest.raises(PolicyRefused, match=r"leaves 4 nodes from 2027-02-01 09:00 UTC on"):
        book(once(5, 9, None))


def test_ranges_windows_and_optional_parts_settle_within_the_rules(impose, book):
    impose(PEAK)
    assert book(once(Range(1, 9))).parts == (once(4),)
    assert book(once(2, 9, 24, duration=HOUR)).parts == (once(2, 17, 18),)
    extra = once(3, 20, 21, name="extra", optional=("resource",))
    assert book(once(2, 20, 21), extra).ignored == (extra,)


def test_holds_count_but_alternatives_do_not_compete(impose, book, talks):
    impose(PEAK)
    negotiation = talks()
    assert [negotiation.ask(once(n))[0].changes for n in (3, 4)] == [(), ()]
    with pytest.raises(PolicyRefused):
        book(once(1))


def test_counter_offers_respect_a_quota_and_can_be_committed(impose, book, talks):
    impose(WEEKLY)
    book(once(10, 0, 8))
    negotiation = talks()
    answers = negotiation.ask(once(10, 24, 28))
    # By then 20 of the first 80 hours have left the window.
    assert by_kind(answers) == {
        ChangeKind.LATER_START: once(10, 166, 170),
        ChangeKind.SMALLER: once(5, 24, 28),
    }
    negotiation.commit(answers[0])
    (answer,) = talks().ask(
        once(10, 30, 34), leeway=(Leeway(latest_start=MONDAY + 2 * DAY, min_quantity=6),)
    )
    assert (answer.stance, answer.refusal.code) == (Stance.REJECTED, "PolicyRefused")


def test_a_change_is_judged_in_place_of_what_it_replaces(impose, book, talks):
    agreement = book(once(8))
    impose(PEAK)

    def change(part):
        return talks(agreement=agreement.key).ask(part)[0].refusal

    assert change(once(6)) is None
    assert change(once(9)).code == change(once(8, 9, 18)).code == "PolicyRefused"


def test_an_agreement_is_not_moved_past_a_quota(impose, book, site, clock):
    impose(replace(PEAK, pool="spare"))
    book(once(8))
    pools = [replace(POOLS[0], capacity=1), replace(POOLS[0], name="spare")]
    changes = apply_pools(site, pools, clock.now, displace=True)
    assert [effect.kind for change in changes for effect in change.effects] == ["degraded"]


@pytest.mark.parametrize("dialect", ["sqlite"])
@pytest.mark.parametrize("seed", range(4))
def test_a_quota_admits_just_what_counting_by_the_hour_admits(impose, book, seed):
    draw, hours = random.Random(seed), [0] * 400
    impose(Quota(tenant="alice", pool="compute", peak=6, unit_hours=90, window=30 * HOUR))
    outcomes = set()
    for _ in range(30):
        amount, start = draw.randint(1, 4), draw.randrange(150)
        if draw.random() < 0.3:
            opens, days = start % 20, draw.randint(1, 9)
            part = daily(amount, opens, opens + 3, days)
            busy = {24 * day + opens + hour for day in range(days) for hour in range(3)}
        else:
            busy = range(start, start + draw.randint(1, 30))
            part = once(amount, busy.start, busy.stop)
        new = [level + amount * (hour in busy) for hour, level in enumerate(hours)]
        fits = max(new) <= 6 and all(sum(new[n : n + 30]) <= 90 for n in range(400))
        outcomes.add(fits)
        if fits:
            book(part)
            hours = new
        else:
            with pytest.raises(PolicyRefused):
                book(part)
    assert outcomes == {True, False}


def test_an_offers_price_holds_when_the_tariff_changes(book, talks, site):
    def charge(rate):
        rates = {"compute": Decimal(rate)}
        apply_settings(site, Settings(tariff=Tariff(currency="EUR", rates=rates)))

    assert book(once(1)).price is None
    charge("0.1")
    negotiation = talks()
    (held,) = negotiation.ask(once(3))
    charge("1")
    assert negotiation.commit(held).price == held.price == Price(Decimal("2.40"), "EUR")
    assert book(daily(Constant(1), 0, 2)).price == Price(60, "EUR", timedelta(days=30))
    assert book(once(Pmf(((2, 0.95), (8, 0.05))), 20, 21)).price.amount == Decimal("5.15")


def test_what_is_left_is_what_can_still_be_booked_beside_later_bookings(impose, book, site, clock):
    impose(replace(WEEKLY, peak=9, unit_hours=500))
    book(once(5, 72, 152))
    (rule,) = entitlements(site, ALICE, clock.now)
    assert (rule.used_now, rule.used_unit_hours) == (0, 0)
    assert (rule.left_peak, rule.booked_peak.at) == (4, MONDAY + 72 * HOUR)
    assert (rule.left_unit_hours, rule.booked_unit_hours.at) == (100, MONDAY + 152 * HOUR)
    with pytest.raises(PolicyRefused, match="leaves 4 nodes"):
        book(once(5, 80, 81))
    with pytest.raises(PolicyRefused, match="leaves 100 unit-hours"):
        book(once(1, 10, 111))
    book(once(4, 80, 105))
    (rule,) = entitlements(site, ALICE, clock.now)
    assert (rule.left_peak, rule.left_unit_hours) == (0, 0)


def test_what_is_left_counts_series_shares_and_the_far_future(impose, book, site, clock):
    impose(WEEKLY, sla("fixed", epoch=0.8))
    book(daily(1))
    book(once(2, 24 * 900 + 10, 24 * 900 + 11))
    quota, share = entitlements(site, ALICE, clock.now)
    assert quota.left_unit_hours == 100 - 7 * 8 - 2
    assert (share.left_peak, share.booked_peak.at) == (5, MONDAY + 900 * DAY + 10 * HOUR)
