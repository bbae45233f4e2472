import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from itertools import pairwise

import pytest

from quartermaster.model.accounts import Account, Role
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.negotiations import Stance
from quartermaster.model.agreements.parts import Interval, Recurrence
from quartermaster.model.agreements.quantities import Constant, Pmf, Range
from quartermaster.model.billing.money import Bank, Funding, InsufficientFunds, OverBudget
from quartermaster.model.billing.prices import OffPeak, Price, Tariff
from quartermaster.model.delivery.guarantees import Credit
from quartermaster.model.errors import InvalidOffer, InvalidRequest, QuartermasterError
from quartermaster.model.settings import Retention, Settings
from quartermaster.services.admin.retention import purge_rows
from quartermaster.services.agreements.approvals import approve, reject
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.lifetime import destroy, set_termination_time, terminate
from quartermaster.services.agreements.negotiations import terminate_negotiation
from quartermaster.services.agreements.queries import history, read_any_agreement
from quartermaster.services.billing import bank as banking
from quartermaster.services.billing.export import exporting
from quartermaster.services.capacity import maintenance
from quartermaster.services.capacity.overload import restore_degraded
from quartermaster.services.capacity.pools import apply_pools, read_settings
from quartermaster.services.delivery.guarantees import grant
from quartermaster.services.delivery.report import delivery_report
from quartermaster.services.site import Site
from tests.support import POOLS
from tests.support.parts import ALICE, BOB, DAY, HOUR, MINUTE, MONDAY, daily, once
from tests.support.settings import apply_settings

EVER = datetime(2000, 1, 1, tzinfo=UTC), datetime(2100, 1, 1, tzinfo=UTC)
NIGHTS = OffPeak(
    amount=Decimal("0.25"),
    recurrence=Recurrence.DAILY,
    intervals=(Interval(6 * HOUR, Constant(0)), Interval(22 * HOUR, Constant(1))),
)


@pytest.fixture
def open_bank(site, clock):
    """A node costs 1 for an hour."""

    def open_bank(deposit=100, rate="1", off_peak=None, **bank):
        tariff = Tariff(
            currency="EUR",
            rates={"compute": Decimal(rate)},
            off_peak={"compute": off_peak} if off_peak else {},
            bank=Bank(**bank),
        )
        apply_settings(site, Settings(tariff=tariff))
        for name in ("alice", "bob"):
            banking.deposit(site, name, Decimal(deposit), "", clock.now)

    return open_bank


@pytest.fixture
def has(site, clock):
    """Available, and in escrow."""

    def has(tenant="alice"):
        balance = banking.balance(site, tenant, clock.now)
        return balance.available, balance.escrowed

    return has


def check_the_books(site, now):
    """From the statements alone, and then against the balances and the site's books."""
    totals = {"available": 0, "escrow": 0}
    for balance in banking.overview(site, now).balances:
        available = escrowed = 0
        for line in banking.statement(site, balance.tenant, *EVER, now):
            available, escrowed = available + line.amount, escrowed + line.escrow
            assert line.balance == available >= 0
            assert escrowed >= 0
        assert (available, escrowed) == (balance.available, balance.escrowed)
        totals = {
            "available": totals["available"] + available,
            "escrow": totals["escrow"] + escrowed,
        }
    books = banking.books(site)
    assert totals == {book: books.get(book, 0) for book in totals}
    assert books.get("revenue", 0) >= 0
    return books


def bills(site, now, *hours):
    """What the usage export has for each span between these hours."""
    found = []
    for span in pairwise(MONDAY + each * HOUR for each in hours):
        with exporting(site, *span, None, now) as lines:
            found.append(sum(line.price for line in lines))
    return found


def test_a_site_without_a_bank_moves_no_money(site, book, clock):
    book(once(1))
    assert (banking.balance(site, "alice", clock.now), banking.books(site)) == (None, {})
    with pytest.raises(InvalidRequest, match="no bank"):
        banking.deposit(site, "alice", Decimal(1), "", clock.now)


def test_a_booking_pays_once_and_too_little_money_books_nothing(open_bank, book, has, free):
    open_bank()
    for _ in range(2):
        book(once(5), agreement_id="job")
    with pytest.raises(InsufficientFunds, match=r'takes 70.00 EUR, and "alice" has 60.00'):
        book(once(5, 9, 23))
    assert (has(), free()) == ((60, 0), [10, 5, 10])


def test_a_hold_escrows_the_dearest_alternative_and_a_commit_pays(open_bank, talks, has):
    open_bank()
    negotiation = talks()
    (small,), _ = negotiation.ask(once(2)), negotiation.ask(once(5))
    assert has() == (60, 40)
    negotiation.commit(small)
    assert has() == (84, 0)


def test_a_hold_that_expires_or_is_let_go_is_released(open_bank, talks, has, site, clock):
    open_bank()
    first, second, third = talks(), talks(), talks()
    held = [each.ask(once(n))[0] for n, each in enumerate((first, second, third), 1)]
    first.send(once(1), to=held[0].id, stance=Stance.REJECTED)
    assert has() == (60, 40)
    terminate_negotiation(site, ALICE, second.key, clock.now)
    assert has() == (76, 24)
    clock.advance(5 * MINUTE)
    assert has() == (100, 0)


def test_no_hold_is_made_that_cannot_be_paid_for(open_bank, talks, has, free):
    open_bank(deposit=10)
    with pytest.raises(InsufficientFunds):
        talks().ask(once(5))
    assert (has(), free()) == ((10, 0), [10])
    assert talks().ask(once(5), stance=Stance.ADVISORY)[0].price.amount == 40


def test_a_short_life_is_escrowed_until_it_is_renewed_or_lapses(open_bank, book, has, site, clock):
    open_bank(notice=99 * DAY, cancellation_fee=Decimal(1))
    kept, _ = (book(once(n), initial_termination=MINUTE) for n in (1, 2))
    assert has() == (76, 24)
    set_termination_time(site, ALICE, kept.key, None, clock.now)
    clock.advance(MINUTE)
    assert has() == (92, 0)


@pytest.mark.parametrize(
    ("hour", "refund"), [(0, 40), (7, 40 - 5), (13, 20 - 10), (16, 5 - Decimal("2.5"))]
)
def test_a_cancellation_refunds_what_is_to_come_less_the_fee_on_short_notice(
    open_bank, book, has, site, clock, hour, refund
):
    open_bank(notice=4 * HOUR, cancellation_fee=Decimal("0.5"))
    agreement = book(once(5))
    clock.now = MONDAY + hour * HOUR
    terminate(site, ALICE, agreement.key, None, clock.now)
    destroy(site, ALICE, agreement.key, clock.now)
    assert has() == (60 + refund, 0)
    assert bills(site, clock.now, 0, 24) == [40 - refund]


def test_a_shortened_life_is_no_notice_while_it_can_be_renewed(open_bank, book, has, site, clock):
    open_bank(notice=4 * HOUR, cancellation_fee=Decimal(1))
    early, late = book(once(1)), book(once(1), by=BOB)
    set_termination_time(site, ALICE, early.key, MONDAY + 12 * HOUR, clock.now)
    set_termination_time(site, BOB, late.key, MONDAY + 12 * HOUR, MONDAY + 11 * HOUR)
    clock.now = MONDAY + DAY
    assert (has(), has("bob")) == ((93, 0), (93, 0))


@pytest.fixture
def with_fee(open_bank, clock):
    """Giving back all of `once(5)` costs 20."""
    clock.now = MONDAY
    open_bank(notice=DAY, cancellation_fee=Decimal("0.5"))


@pytest.mark.parametrize("lapses", [False, True])
@pytest.mark.parametrize(("minutes", "fee"), [(30, 0), (31, 20), (9 * 60, 20)])
def test_only_a_short_hold_is_free(with_fee, book, has, site, clock, minutes, fee, lapses):
    key = book(once(5), initial_termination=minutes * MINUTE).key
    assert has() == (60, 40)
    if not lapses:
        terminate(site, ALICE, key, None, clock.now)
    clock.advance(DAY)
    assert has() == (100 - fee, 0)


def test_renewals_do_not_keep_a_hold_short(with_fee, book, has, site, clock):
    key = book(once(5), initial_termination=20 * MINUTE).key
    clock.advance(15 * MINUTE)
    for length in (20 * MINUTE, MINUTE):
        set_termination_time(site, ALICE, key, length, clock.now)
    terminate(site, ALICE, key, None, clock.now)
    assert has() == (80, 0)


@pytest.mark.parametrize("life", [MINUTE, 17 * HOUR - MINUTE / 30])
def test_a_change_does_not_make_a_booking_a_hold(with_fee, book, talks, has, site, clock, life):
    key = book(once(5)).key
    set_termination_time(site, ALICE, key, life, clock.now)
    change = talks(agreement=key)
    change.commit(change.ask(once(5, 9, 18))[0])
    terminate(site, ALICE, key, None, clock.now)
    assert has() == (Decimal("77.5"), 0)


def test_shrinking_a_long_hold_costs_the_fee(with_fee, book, talks, has):
    change = talks(agreement=book(once(5), initial_termination=16 * HOUR).key)
    change.commit(change.ask(once(1))[0])
    assert has() == (100 - 16 - 8, 8)


def test_an_earlier_expiration_costs_the_fee(with_fee, book, talks, has):
    change = talks(agreement=book(once(5)).key)
    change.commit(change.ask(once(5), expiration_time=MONDAY + 11 * HOUR)[0])
    assert has() == (100 - 10 - 15, 0)


def test_an_operators_cancellation_costs_the_tenant_no_fee(with_fee, book, has, site, clock):
    terminate(site, Account("admin", role=Role.OPERATOR), book(once(5)).key, None, clock.now)
    assert has() == (100, 0)


def close(site, clock, start, end, amount=None):
    span = MONDAY + start * HOUR, end and MONDAY + end * HOUR
    return maintenance.plan(site, "compute", *span, clock.now, amount=amount, displace=True)[0].key


def reported(site, now):
    pools = delivery_report(site, MONDAY, now, None, now).pools
    return sum(each.total for pool in pools for each in pool.overbooking.revenue)


@pytest.mark.parametrize(
    ("quantity", "window", "price"),
    [
        (5, (0, 24), 0),
        (5, (11, 13), 30),
        (5, (11, 13, 8), 34),
        # Halfway from the mean to the peak: 3.5 nodes, and 2.25 when at most 3 are left.
        (Pmf(((1, 0.75), (5, 0.25))), (11, 13, 7), Decimal("25.5")),
    ],
)
def test_nobody_pays_for_what_is_cut(open_bank, book, has, site, clock, quantity, window, price):
    open_bank()
    book(once(quantity))
    close(site, clock, *window)
    assert has() == (100 - price, 0)
    clock.now = MONDAY + DAY
    assert has() == (100 - price, 0)
    assert sum(bills(site, clock.now, 0, 100 / 9, 12, 24)) == reported(site, clock.now) == price


def test_a_smaller_pool_refunds_at_the_rate_of_each_hour(open_bank, book, has, site, clock):
    open_bank(off_peak=NIGHTS)
    book(once(4, 20, 24))
    apply_pools(site, [replace(POOLS[0], capacity=1)], clock.now, displace=True)
    assert (has(), bills(site, clock.now, 0, 22, 24)) == ((97.5, 0), [2, 0.5])


def test_a_cut_that_is_lifted_is_paid_for_from_then_on(with_fee, book, has, site, clock):
    key = book(once(5)).key
    window = close(site, clock, 0, 24)
    clock.now = MONDAY + 11 * HOUR
    maintenance.cancel(site, window, clock.now)
    assert (has(), bills(site, clock.now, 0, 11, 24)) == ((70, 0), [0, 30])
    terminate(site, ALICE, key, None, MONDAY + 15 * HOUR)
    assert has() == (75, 0)


@pytest.mark.parametrize("life", [None, 10 * HOUR])
def test_a_cut_is_refunded_once_when_its_agreement_ends(with_fee, book, has, site, clock, life):
    key = book(once(5), initial_termination=life).key
    close(site, clock, 11, 13)
    clock.now = MONDAY + 10 * HOUR
    if life is None:
        terminate(site, ALICE, key, None, clock.now)
    restore_degraded(site, clock.now)
    assert (has(), bills(site, clock.now, 0, 24)) == ((95, 0), [5])


@pytest.mark.parametrize("hour", [1, 48])
def test_a_refund_that_was_spent_is_owed_when_the_cut_is_lifted(
    with_fee, book, has, site, clock, hour
):
    book(once(5))
    window = close(site, clock, 0, 24)
    banking.deposit(site, "alice", Decimal(-90), "", clock.now)
    maintenance.cancel(site, window, clock.now)
    clock.now = MONDAY + hour * HOUR
    assert has() == (0, 0)
    banking.deposit(site, "alice", Decimal(50), "", clock.now)
    clock.advance(HOUR)
    assert (has(), bills(site, clock.now, 0, 24)) == ((20, 0), [40])


@pytest.mark.parametrize("is_lifted", [False, True])
def test_a_pending_request_pays_only_for_what_is_left(open_bank, site, has, clock, is_lifted):
    apply_pools(site, [replace(POOLS[0], approval=True)], clock.now)
    open_bank()
    key = create_agreement(site, ALICE, Offer((once(2),)), clock.now, may_wait=True).key
    window = close(site, clock, 0, 24)
    if is_lifted:
        maintenance.cancel(site, window, clock.now)
    assert has() == (100 - 16 * is_lifted, 16 * is_lifted)
    approve(site, key, clock.now)
    assert has() == (100 - 16 * is_lifted, 0)
    assert bills(site, clock.now, 0, 24) == [16 * is_lifted]


def test_no_period_is_billed_for_its_cuts(open_bank, book, has, site, clock):
    open_bank(deposit=35)
    book(daily(1, 9, 10))
    window = close(site, clock, 20 * 24, None)
    assert has() == (15, 0)
    for day in (29, 59):
        clock.now = MONDAY + day * DAY
        assert has() == (15, 0)
    clock.now = MONDAY + 80 * DAY
    maintenance.cancel(site, window, clock.now)
    assert (has(), bills(site, clock.now, 0, 25 * 24, 80 * 24, 90 * 24)) == ((5, 0), [20, 0, 10])


def test_listing_balances_changes_nothing(open_bank, book, has, site, clock):
    funding = Funding(amount=Decimal(10), every=DAY)
    tariff = Tariff(currency="EUR", rates={"compute": Decimal(1)}, bank=Bank(funding=funding))
    apply_settings(site, Settings(tariff=tariff))
    book(once(1), initial_termination=MINUTE)
    stored = banking.books(site)
    clock.advance(DAY)
    balances, books = banking.overview(site, clock.now, ["alice", "bob"])
    assert [(each.available, each.escrowed) for each in balances] == [(20, 0), (0, 0)]
    assert list(banking.statement(site, "bob", *EVER, clock.now)) == []
    assert banking.books(site) == stored
    assert (has(), banking.books(site)) == ((20, 0), books)
    clock.advance(9 * DAY)
    assert has("bob") == (10, 0)


def test_a_change_pays_the_difference_at_todays_rate(open_bank, book, talks, has, clock):
    open_bank(notice=HOUR, cancellation_fee=Decimal(1))
    agreement = book(once(5))
    clock.now = MONDAY + 13 * HOUR
    open_bank(deposit=0, rate="2", notice=HOUR, cancellation_fee=Decimal(1))
    change = talks(agreement=agreement.key)
    (held,) = change.ask(once(3))
    assert (held.price.amount, has()) == (24, (56, 4))
    change.commit(held)
    # 20 come back, less 2 for the nodes that are handed back within the hour.
    assert has() == (60 + 18 - 24, 0)


def test_the_export_bills_what_the_bank_kept_however_it_is_split(
    open_bank, book, talks, site, clock
):
    open_bank(rate="0.7", off_peak=NIGHTS, notice=HOUR, cancellation_fee=Decimal("0.5"))
    clock.now = MONDAY + HOUR / 7
    negotiation = talks()
    (held,) = negotiation.ask(once(Pmf(((1, 0.7), (3, 0.3))), 0, 30))
    clock.advance(MINUTE)
    key = negotiation.commit(held).key
    clock.now = MONDAY + 8 * HOUR - MINUTE / 7
    change = talks(agreement=key)
    (held,) = change.ask(once(1, 0, 30))
    clock.advance(MINUTE)
    change.commit(held)
    terminate(site, ALICE, key, None, MONDAY + 161 * HOUR / 8)
    kept = banking.books(site)["revenue"]
    assert [kept] == bills(site, clock.now, 0, 48)
    assert kept == sum(bills(site, clock.now, 0, 0.15, 1 / 3, 8, 8.001, 100 / 7, 48))
    kinds = [line.kind for line in banking.statement(site, "alice", *EVER, clock.now)]
    assert kinds[-2:] == ["refund", "fee"]


def test_neither_a_move_nor_a_new_assurance_alters_a_price(open_bank, book, has, site, clock):
    pools = [POOLS[0], replace(POOLS[0], name="spare")]
    apply_pools(site, pools, clock.now)
    open_bank()
    # Halfway from its mean of 2 to its assured 5, for 4 hours a day.
    key = book(daily(Pmf(((1, 0.75), (5, 0.25))), 9, 13, days=2)).key
    clock.now = MONDAY + DAY
    maintenance.plan(site, "compute", clock.now, MONDAY + 2 * DAY, clock.now, displace=True)
    assert read_any_agreement(site, key, clock.now).pools == ("spare",)
    apply_pools(site, [replace(pool, assurance=0.5) for pool in pools], clock.now)
    terminate(site, ALICE, key, None, MONDAY + 34 * HOUR)
    assert (has(), bills(site, clock.now, 0, 12, 48)) == ((82.5, 0), [10.5, 7])


def test_a_change_to_a_free_pool_does_not_dodge_the_fee(open_bank, book, talks, has, site, clock):
    apply_pools(site, [POOLS[0], replace(POOLS[0], name="spare")], clock.now)
    open_bank(notice=99 * DAY, cancellation_fee=Decimal("0.5"))
    change = talks(agreement=book(once(5)).key)
    change.commit(change.ask(once(5, pool="spare"), to="spare")[0])
    assert has() == (80, 0)


def test_a_pending_agreement_pays_only_from_its_approval(open_bank, site, has, clock):
    apply_pools(site, [replace(POOLS[0], approval=True)], clock.now)
    open_bank()
    first, second = (
        create_agreement(site, ALICE, Offer((once(2),)), clock.now, may_wait=True) for _ in range(2)
    )
    assert has() == (68, 32)
    clock.now = MONDAY + 12 * HOUR
    approve(site, first.key, clock.now)
    reject(site, second.key, None, clock.now)
    assert has() == (90, 0)
    assert bills(site, clock.now, 0, 13, 24) == [2, 8]


def test_what_has_no_end_is_billed_by_the_period_until_the_money_ends(
    open_bank, book, has, site, clock
):
    open_bank(deposit=70)
    agreement = book(daily(1, 9, 10))
    assert has() == (40, 0)
    clock.now = MONDAY + 29 * DAY
    assert has() == (10, 0)
    clock.now = MONDAY + 59.5 * DAY
    assert (has(), read_any_agreement(site, agreement.key, clock.now).state) == (
        (10, 0),
        "Observed",
    )
    clock.now = MONDAY + 60 * DAY
    banking.settle_due(site, clock.now)
    assert "could not be paid" in read_any_agreement(site, agreement.key, clock.now).reason
    assert has() == (10, 0)
    assert bills(site, clock.now, 0, 28 * 24, 59 * 24, 99 * 24) == [28, 31, 1]


def test_periodic_funding_catches_up_and_stops_at_its_cap(open_bank, has, clock):
    open_bank(deposit=0, funding=Funding(amount=Decimal(10), every=DAY, cap=Decimal(45)))
    seen = []
    for days in (0, 2.5, 0.5, 9):
        clock.advance(days * DAY)
        seen.append(has()[0])
    assert seen == [10, 30, 40, 45]


def test_a_budget_recharges_and_nothing_comes_back_twice(open_bank, book, has, site, clock):
    open_bank(deposit=0, fundings={"alice": Funding(amount=Decimal(50), recharge=DAY)})
    first, second = book(once(2)), book(once(3))
    terminate(site, ALICE, first.key, None, clock.now)
    assert (has(), has("bob")) == ((26, 0), (0, 0))
    clock.advance(DAY)
    assert has() == (50, 0)
    terminate(site, ALICE, second.key, None, clock.now)
    assert has() == (50, 0)


def test_a_penalty_is_credited(open_bank, book, has, site, clock):
    open_bank()
    key = book(once(0)).key
    credit = Credit(
        tenant="alice", agreement=key, term="up", at=clock.now, amount=Decimal(7), currency="EUR"
    )
    with site.writing() as records:
        grant(records, credit, clock.now)
        records.commit()
    assert (has(), check_the_books(site, clock.now)["penalties"]) == ((107, 0), -7)


def test_uncertain_demand_costs_less_than_its_peak(open_bank, book):
    open_bank()
    assert 8 * 2 < book(once(Pmf(((2, 0.95), (8, 0.05))))).price.amount < 8 * 8


def test_a_budget_counts_only_the_time_before_the_expiration(open_bank, book):
    open_bank()
    agreement = book(once(4), budget=Price(Decimal(8), "EUR"), expiration_time=MONDAY + 11 * HOUR)
    assert agreement.price.amount == 8


def test_an_agreement_is_not_purged_before_its_escrow_is_settled(open_bank, book, site, has):
    open_bank()
    apply_settings(site, replace(read_settings(site), retention=Retention(agreements=7 * DAY)))
    book(once(4), initial_termination=HOUR)
    after_downtime = MONDAY + 40 * DAY
    assert purge_rows(site, after_downtime)["agreements"] == 0
    banking.settle_due(site, after_downtime)
    assert (purge_rows(site, after_downtime)["agreements"], has()) == (1, (100, 0))


def test_a_budget_bounds_bookings_ranges_and_counter_offers(open_bank, book, talks, has):
    open_bank(off_peak=NIGHTS)
    budget = Price(Decimal(20), "eur")
    with pytest.raises(OverBudget, match=r"costs 32.00 EUR"):
        book(once(4), budget=budget)
    with pytest.raises(InvalidOffer, match='currency "USD" is unknown'):
        book(once(4), budget=Price(Decimal(99), "USD"))
    assert has() == (100, 0)
    answers = talks().ask(once(4), budget=budget)
    assert [(a.offer.parts[0], a.price.amount) for a in answers] == [
        (once(4, -2, 6), 8),
        (once(2), 16),
    ]
    assert book(once(Range(1, 9)), budget=budget).parts == (once(2),)


def test_counter_offers_and_quotes_include_a_cheaper_time(open_bank, book, talks):
    open_bank(deposit=999, off_peak=NIGHTS)
    quoted = talks().ask(daily(1, 9, 11, days=2), stance=Stance.ADVISORY)
    assert [answer.price.amount for answer in quoted] == [4, 1]
    book(once(10, -24, 17), by=BOB)
    cheaper = talks().ask(once(4, 9, 19))[-1]
    assert (cheaper.offer.parts[0], cheaper.price.amount) == (once(4, 22, 32), 4 * (2 + 2))
    assert cheaper.changes[0].description.startswith("Cheaper")


@pytest.mark.parametrize("amount", ["NaN", "Infinity", "0.0000001", "1e13", "-101"])
def test_an_impossible_deposit_or_withdrawal_moves_nothing(open_bank, site, has, clock, amount):
    open_bank()
    with pytest.raises((InvalidRequest, InsufficientFunds)):
        banking.deposit(site, "alice", Decimal(amount), "", clock.now)
    assert has() == (100, 0)


def act(draw, site, clock, talks, by, keys):
    start = (clock.now - MONDAY) // HOUR + draw.randrange(4)
    part = once(draw.choice([1, 2, Pmf(((0, 0.7), (1, 0.3)))]), start, start + draw.randint(1, 9))
    key, move = draw.choice(keys or [""]), draw.randrange(8)
    if move < 3:
        offer = Offer((part,), initial_termination=draw.choice([None, HOUR]))
        keys.append(create_agreement(site, by, offer, clock.now).key)
    elif move < 6:
        negotiation = talks(by=by, agreement=key if move == 5 else None)
        answers = negotiation.ask(part)
        if move > 3:
            keys.append(negotiation.commit(draw.choice(answers)).key)
    elif move == 6:
        terminate(site, by, key, None, clock.now)
    else:
        set_termination_time(site, by, key, draw.choice([None, 2 * HOUR]), clock.now)


@pytest.mark.parametrize("seed", range(3))
def test_money_is_conserved_and_the_site_earns_just_what_was_used(
    open_bank, site, clock, talks, seed
):
    draw, keys, refusals = random.Random(seed), {ALICE: [], BOB: []}, set()
    clock.now = MONDAY
    open_bank(deposit=40)
    for _ in range(60):
        by = draw.choice([ALICE, BOB])
        try:
            act(draw, site, clock, talks, by, keys[by])
        except QuartermasterError as error:
            refusals.add(error.code)
        clock.advance(draw.choice([0, 0, 0, 1]) * HOUR)
    check_the_books(site, clock.now)
    clock.advance(9 * DAY)
    books = check_the_books(site, clock.now)
    assert "InsufficientFunds" in refusals
    assert (books["escrow"], books["available"] + books["revenue"]) == (0, 80)
    with exporting(site, *EVER, None, clock.now) as lines:
        used = sum((line.expected_unit_hours + line.peak_unit_hours) / 2 for line in lines)
    assert float(books["revenue"]) == pytest.approx(used)
    assert sum(bills(site, clock.now, 0, 5, 12, 999)) == books["revenue"]


@pytest.mark.parametrize("seed", range(2))
def test_the_bank_the_export_and_the_report_agree_through_cuts_and_fees(
    open_bank, site, clock, talks, seed
):
    draw, keys, windows = random.Random(seed), {ALICE: [], BOB: []}, []
    clock.now = MONDAY
    open_bank(deposit=60, rate="0.7", notice=2 * HOUR, cancellation_fee=Decimal("0.5"))
    for _ in range(50):
        by, move = draw.choice([ALICE, BOB]), draw.random()
        start = (clock.now - MONDAY) / HOUR + draw.randrange(4)
        with suppress(QuartermasterError):
            if move < 0.2:
                end, amount = start + draw.randint(1, 5), draw.choice([None, 7, 9])
                windows.append(close(site, clock, start, end, amount))
            elif move < 0.35 and windows:
                maintenance.cancel(site, windows.pop(), clock.now)
            else:
                act(draw, site, clock, talks, by, keys[by])
        restore_degraded(site, clock.now)
        clock.advance(draw.choice([0, 0, 3]) * HOUR / 7)
    # So that all that is owed can be paid.
    open_bank(deposit=99, rate="0.7", notice=2 * HOUR, cancellation_fee=Decimal("0.5"))
    clock.advance(9 * DAY)
    books = check_the_books(site, clock.now)
    assert (books["escrow"], books["available"] + books["revenue"]) == (0, 318)
    assert sum(bills(site, clock.now, 0, 5, 100 / 9, 999)) == books["revenue"]
    with exporting(site, *EVER, None, clock.now) as lines:
        parts = [line for line in lines if line.part]
    earned = float(sum(line.price for line in parts))
    with site.reading() as records:
        assert any(records.degradations.shortened(line.key, *EVER) for line in parts)
    left = sum((line.expected_unit_hours + line.peak_unit_hours) / 2 for line in parts)
    assert earned == pytest.approx(0.7 * left, abs=1e-4)
    assert earned == pytest.approx(float(reported(site, clock.now)), abs=1e-4)


def test_racing_servers_never_spend_the_same_money_twice(open_bank, site, site_url, clock):
    pools = [replace(POOLS[0], name=f"pool{n}", capacity=99) for n in range(4)]
    apply_pools(site, pools, clock.now)
    rates = dict.fromkeys((pool.name for pool in pools), Decimal(1))
    apply_settings(site, Settings(tariff=Tariff(currency="EUR", rates=rates, bank=Bank())))
    banking.deposit(site, "alice", Decimal(100), "", clock.now)

    def spend(pool):
        with Site.open(site_url) as server:
            for nth in range(12):
                with suppress(InsufficientFunds):
                    offer = Offer((once(1, pool=pool.name),))
                    key = create_agreement(server, ALICE, offer, clock.now).key
                    if nth < 4:
                        terminate(server, ALICE, key, None, clock.now)

    with ThreadPoolExecutor(len(pools)) as threads:
        list(threads.map(spend, pools))
    live = [each for each in history(site, clock.now) if each.state == "Observed"]
    assert len(live) == 12
    assert check_the_books(site, clock.now) == {"funds": -100, "available": 4, "revenue": 96}
