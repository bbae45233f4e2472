"""Preemption, degradation, acquiring and guarantees, as a tenant's program sees them."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
import requests

from quartermaster.client import (
    Availability,
    Constant,
    Cut,
    Guarantee,
    InvalidOffer,
    InvalidRequest,
    NoCapacity,
    Penalty,
    StartDelay,
    largest,
    verify_receipt,
)
from quartermaster.formats.offers import build_part
from quartermaster.model.delivery.guarantees import CreditRule
from quartermaster.model.settings import Settings
from quartermaster.services.agreements.queries import read_any_agreement
from quartermaster.services.capacity import maintenance
from quartermaster.services.delivery.guarantees import judge
from tests.support.settings import apply_settings
from tests.support.soap import get, offer

HOUR = timedelta(hours=1)
NINE = datetime(2040, 1, 2, 9, tzinfo=UTC)
DAY = {"start": NINE, "duration": 8 * HOUR}
RUNNING = {"end": NINE}
UPTIME = Guarantee("uptime", Availability(0.999), penalty=Penalty(Decimal("12.50"), "EUR", HOUR))


def close(site, clock, pool="compute", amount=6):
    maintenance.plan(site, pool, NINE, NINE + HOUR, clock.now, amount=amount, displace=True)


def test_every_way_to_book_takes_the_preemptible_flag(client):
    parts = [build_part("compute", 1, **DAY)]
    assert not client.reserve(parts).read().preemptible
    for book in (client.reserve, client.hold, client.bargain):
        assert book(parts, preemptible=True).read().preemptible
    smaller = client.bargain("compute", 11, **DAY, strategy=largest, preemptible=True)
    assert smaller.read().preemptible


def test_a_strategys_own_counter_keeps_the_flag_and_the_guarantees(client):
    def halve(reply):
        answer = reply.proposals[0]
        smaller = (build_part("compute", 5, **DAY),)
        return replace(answer.offer, parts=smaller, preemptible=False) if answer.changes else answer

    terms = {"preemptible": True, "guarantees": [UPTIME]}
    booking = client.bargain("compute", 11, **DAY, strategy=halve, **terms)
    assert booking.read().preemptible
    assert [verdict.term for verdict in booking.verdicts()] == ["uptime"]


def test_a_change_keeps_the_flag_and_the_guarantees(client):
    booking = client.reserve("compute", 2, **DAY, preemptible=True, guarantees=[UPTIME])
    changed = booking.change(quantity=3)
    assert changed.preemptible
    assert [each.guarantee for each in changed.foreign] == [UPTIME]


@pytest.mark.parametrize("values", [["yes"], ["true", "false"]])
def test_an_unclear_preemptible_flag_is_refused(alice, values):
    flags = "".join(f"<qm:Preemptible>{value}</qm:Preemptible>" for value in values)
    reply = alice.send(offer(context=flags))
    assert (reply.code, "Preemptible" in reply.description) == ("InvalidOffer", True)


def test_a_degradation_arrives_as_it_is_stored(client, site, clock):
    booking, spared = client.reserve("compute", 8, **DAY), client.reserve("storage", 8, **DAY)
    close(site, clock)
    (degradation,) = booking.read().degradations
    assert degradation.cuts == (Cut(NINE, NINE + HOUR, 4),)
    assert (degradation,) == read_any_agreement(site, booking.key, clock.now).degradations
    assert {s.key: s.degraded for s in client.agreements()} == {
        booking.key: True,
        spared.key: False,
    }


def test_a_receipt_of_a_degraded_agreement_still_shows_the_whole_promise(
    client, site, clock, alice, tmp_path
):
    booking = client.reserve("compute", 8, **DAY, preemptible=True)
    close(site, clock)
    (receipt,) = booking.receipts()
    trust = tmp_path / "site.pem"
    trust.write_bytes(requests.get(f"{alice.server}/certificates", timeout=30).content)
    assert verify_receipt(receipt, trust).subject == replace(booking.read(), degradations=())


def test_taking_an_alternative_ends_the_degradation(client, site, clock):
    booking = client.reserve("compute", 8, **DAY)
    close(site, clock)
    first, second, *_ = booking.read().degradations[0].alternatives
    with pytest.raises(InvalidOffer, match="same part"):
        booking.take_alternative(first, second)
    with pytest.raises(InvalidOffer, match="no part 'other'"):
        booking.take_alternative(replace(first, part=replace(first.part, name="other")))
    changed = booking.take_alternative(second)
    assert (changed.parts, changed.degradations) == ((second.part,), ())


def test_an_alternative_that_was_sold_meanwhile_changes_nothing(client, site, clock):
    booking = client.reserve("compute", 8, **DAY)
    close(site, clock)
    before = booking.read()
    later = next(a for a in before.degradations[0].alternatives if a.part.end > before.end)
    client.reserve("compute", 10, start=before.end, duration=24 * HOUR)
    with pytest.raises(NoCapacity):
        booking.take_alternative(later)
    assert booking.read().parts == before.parts


def test_a_tenant_acquires_up_to_the_peak_and_releases_down_to_the_floor(client):
    booking = client.reserve("compute", {2: 0.9, 8: 0.1}, **RUNNING)
    assert booking.acquire(5).acquired == 5
    with pytest.raises(InvalidRequest, match="at most 1 can be acquired"):
        booking.acquire(2)
    after = booking.release(3)
    assert (after.state, after.floor, after.acquired, after.peak) == ("Ready", 2, 2, 8)
    assert booking.deliveries() == [after]
    with pytest.raises(InvalidRequest, match="at most 2 can be released"):
        booking.release(3)


def test_an_amount_with_units_counts_in_those_of_the_named_part(client):
    nodes = replace(build_part("compute", {1: 0.5, 2: 0.5}, **RUNNING), name="web")
    disks = replace(build_part("storage", {1: 0.5, 1500: 0.5}, **RUNNING), name="disks")
    booking = client.reserve([nodes, disks])
    assert booking.acquire(Constant(1, units="TiB"), "disks").acquired == 1024
    with pytest.raises(InvalidRequest, match="several parts"):
        booking.acquire(Constant(1, units="TiB"))
    with pytest.raises(InvalidRequest, match="do not convert"):
        booking.acquire(Constant(1, units="TiB"), "web")


@pytest.mark.parametrize("amount", [0, -1, float("nan"), float("inf")])
def test_an_amount_must_be_a_number_above_zero(client, amount):
    booking = client.reserve("compute", {2: 0.9, 8: 0.1}, **RUNNING)
    with pytest.raises(InvalidRequest, match="amount"):
        booking.acquire(amount)


def test_a_violated_guarantee_shows_in_its_state_with_measure_and_credit(
    client, alice, site, clock
):
    apply_settings(site, Settings(credits=CreditRule(currency="EUR", max_credit=Decimal(10))))
    prompt = Guarantee("prompt", StartDelay(2 * HOUR))
    booking = client.reserve("compute", 8, **DAY, guarantees=[UPTIME, prompt])
    assert [verdict.state for verdict in booking.verdicts()] == ["NotDetermined"] * 2
    close(site, clock)
    clock.now = NINE + 1.5 * HOUR
    judge(site, clock.now)
    verdict, _ = booking.verdicts()
    assert (verdict.state, verdict.measured, verdict.judged_until) == ("Violated", 0, NINE + HOUR)
    assert (verdict.violations, verdict.credit, verdict.currency) == (1, 10, "EUR")
    states = alice.send(get("wsag:GuaranteeTermState"), booking.address).all("wsag:State")
    assert [state.text for state in states] == ["Violated", "NotDetermined"]
