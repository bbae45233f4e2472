from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from quartermaster.model.accounts import Account, Role
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.degradations import Cut, Degradation
from quartermaster.model.agreements.quantities import Constant, Pmf
from quartermaster.model.billing.prices import Tariff
from quartermaster.model.delivery.guarantees import Credit
from quartermaster.model.delivery.usage import Sample
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.settings import Retention, Settings
from quartermaster.services.admin.retention import purge
from quartermaster.services.agreements.approvals import approve, reject
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.lifetime import destroy, terminate
from quartermaster.services.billing.export import exporting
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.usage.samples import report_usage
from tests.support import POOLS
from tests.support.parts import ALICE, BOB, DAY, HOUR, MONDAY, daily, once
from tests.support.settings import apply_settings


def at(hours):
    return MONDAY + hours * HOUR


@pytest.fixture
def export(site, clock):
    def export(start=MONDAY, end=MONDAY + 28 * DAY, tenant=None):
        with exporting(site, start, end, tenant, clock.now) as lines:
            return list(lines)

    return export


def peaks(lines):
    return [(line.part, line.pool, line.peak_unit_hours) for line in lines]


def test_each_part_has_a_line_with_its_hours_in_the_span(book, export):
    web = daily(Pmf(((2, 0.75), (8, 0.25))), name="web")
    disk = once(Constant(1, units="TiB"), 0, None, name="disk", pool="storage")
    broker = Account("alice", Role.BROKER)
    key = book(web, disk, by=broker, agreement_id="shop", on_behalf_of="carol").key
    heading, unpriced = ("alice", "carol", "shop", key), (None, None, None, 0, None, 0)
    assert [tuple(vars(line).values()) for line in export()] == [
        (*heading, "web", "compute", "nodes", 448, 784, 1792, None, 0, *unpriced),
        (*heading, "disk", "storage", "GiB", *[1024 * 672] * 3, None, 0, *unpriced),
    ]
    assert export(MONDAY - DAY, MONDAY) == []


def test_without_a_bank_a_price_falls_where_its_hours_do(site, book, export):
    rates = {"compute": Decimal("0.5"), "storage": Decimal("0.01")}
    apply_settings(site, Settings(tariff=Tariff(currency="EUR", rates=rates)))
    book(once(2, 20, 30), daily(100, 9, 10, name="disk", pool="storage"))
    apply_settings(site, Settings())

    def prices(*span):
        return [(line.part, line.price, line.currency) for line in export(*map(at, span))]

    assert prices(0, 24) == [("main", 4, "EUR"), ("disk", 1, "EUR")]
    assert prices(24, 24 * 100) == [("main", 6, "EUR"), ("disk", 99, "EUR")]


def test_prices_in_two_currencies_are_not_added(site, book, talks, clock, export):
    tariff = Tariff(currency="EUR", rates={"compute": Decimal(1)})
    apply_settings(site, Settings(tariff=tariff))
    key = book(once(2, 0, 10)).key
    apply_settings(site, Settings(tariff=replace(tariff, currency="USD")))
    clock.now = at(4)
    change = talks(agreement=key)
    change.commit(change.ask(once(3, 0, 10))[0])
    lines = [(line.peak_unit_hours, line.price, line.currency) for line in export()]
    assert lines == [(26, 8, "EUR"), (None, 18, "USD")]


def test_march_in_berlin_is_an_hour_short(book, export):
    book(once(2, 0, None))
    first, last = datetime(2027, 2, 28, 23, tzinfo=UTC), datetime(2027, 3, 31, 22, tzinfo=UTC)
    assert peaks(export(first, last)) == [("main", "compute", 2 * 743)]


def test_one_tenant_can_be_picked(book, export):
    book(once(1))
    book(once(2), by=BOB)
    assert [line.tenant for line in export()] == ["alice", "bob"]
    assert peaks(export(tenant="bob")) == [("main", "compute", 16)]
    with pytest.raises(InvalidRequest, match='Did you mean "bob"'):
        export(tenant="Bob")


def test_each_hour_counts_by_the_version_that_held_then(book, talks, clock, export):
    key = book(once(2, 0, 10), once(1, 0, 2, name="early")).key
    clock.now = at(4)
    change = talks(agreement=key)
    change.commit(change.ask(once(5, 0, 12), once(100, 6, 8, name="late", pool="storage"))[0])
    assert peaks(export()) == [
        ("main", "compute", 2 * 4 + 5 * 8),
        ("early", "compute", 2),
        ("late", "storage", 200),
    ]


def test_a_part_that_moved_has_a_line_for_each_pool(site, book, talks, clock, export):
    apply_pools(site, [*POOLS, replace(POOLS[0], name="spare")], clock.now)
    key = book(once(2, 0, 10)).key
    clock.now = at(4)
    change = talks(agreement=key)
    change.commit(change.ask(once(2, 0, 10, pool="spare"), to="spare")[0])
    assert peaks(export()) == [("main", "compute", 8), ("main", "spare", 12)]


def test_hours_stop_at_the_real_end(site, book, export):
    names = ["cancelled", "destroyed", "never-began", "tidied"]
    cancelled, destroyed, never, tidied = (book(once(1), agreement_id=n).key for n in names)
    book(once(1), agreement_id="lapsed", initial_termination=at(12))
    terminate(site, ALICE, never, None, at(8))
    terminate(site, ALICE, cancelled, None, at(10))
    destroy(site, ALICE, destroyed, at(11))
    terminate(site, ALICE, tidied, None, at(13))
    destroy(site, ALICE, tidied, at(16))
    expected = {"cancelled": 1, "destroyed": 2, "lapsed": 3, "tidied": 4}
    assert {line.agreement_id: line.peak_unit_hours for line in export()} == expected
    apply_settings(site, Settings(retention=Retention(audit=7 * DAY)))
    purge(site, MONDAY + 99 * DAY)
    assert {line.agreement_id: line.peak_unit_hours for line in export()} == expected


def test_an_agreement_that_needs_approval_counts_from_then_on(site, clock, export):
    apply_pools(site, [replace(POOLS[0], approval=True)], clock.now)
    late, rejected, withdrawn, _waiting = (
        create_agreement(site, ALICE, Offer((once(1),)), clock.now, may_wait=True).key
        for _ in range(4)
    )
    approve(site, late, at(14))
    reject(site, rejected, None, at(14))
    destroy(site, ALICE, rejected, at(15))
    destroy(site, ALICE, withdrawn, at(15))
    assert [(line.key, line.peak_unit_hours) for line in export()] == [(late, 3)]


def test_hours_that_were_cut_are_left_out(site, book, export):
    key = book(once(6), once(1, name="other")).key
    cut = Degradation(
        part="main", pool="compute", since=MONDAY, cause="Repairs.", cuts=(Cut(at(10), None, 2),)
    )
    with site.writing() as records:
        records.degradations.put(key, "main", cut, MONDAY)
        records.degradations.put(key, "main", None, at(13))
        records.commit()
    assert peaks(export()) == [("main", "compute", 6 * 5 + 2 * 3), ("other", "compute", 8)]


def test_a_sample_stands_until_the_next_and_is_shared_between_spans(site, book, export):
    key = book(once(4, 0, 24)).key
    amounts = {9: 2, 9.5: 4, 10: 1, 15: 6}
    samples = [Sample("main", at(hour), amount) for hour, amount in amounts.items()]
    report_usage(site, ALICE, key, samples, None, at(16))

    def used(*span):
        return [(line.used_unit_hours, line.reported_hours) for line in export(*map(at, span))]

    # Before the long gap, and at the end, a sample stands for the usual half hour.
    assert used(0, 24) == [(6.5, 2)]
    assert used(0, 9.75) == [(2, 0.75)]
    assert used(9.75, 24) == [(4.5, 1.25)]
    assert used(0, 9) == [(None, 0)]


@pytest.mark.parametrize("later", [[], [replace(POOLS[1], units="tapes")]])
def test_what_was_booked_outlasts_its_pool(site, book, export, later):
    book(once(Constant(10, units="GiB"), pool="storage"))
    apply_pools(site, [POOLS[0], *later], MONDAY + DAY)
    assert [(line.units, line.peak_unit_hours) for line in export()] == [("GiB", 80)]


def test_credits_are_summed_once_for_an_agreement_in_the_span_that_earned_them(site, book, export):
    key = book(once(1, 0, 24), once(1, 0, 24, name="other")).key
    earned = [(0, "9", "EUR"), (1, "0.10", "EUR"), (2, "5", "USD"), (24, "0.20", "EUR")]
    with site.writing() as records:
        for hour, amount, currency in earned:
            named = {"tenant": "alice", "agreement": key, "term": "up", "currency": currency}
            records.verdicts.add_credit(Credit(**named, at=at(hour), amount=Decimal(amount)))
        records.commit()
    assert [(line.part, line.credit, line.currency) for line in export(at(0), at(24))] == [
        ("main", None, None),
        ("other", None, None),
        (None, Decimal("0.30"), "EUR"),
        (None, 5, "USD"),
    ]
    assert export(at(24), at(48)) == export(tenant="bob") == []
