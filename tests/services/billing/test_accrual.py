"""Prices that a broker states, which come without rates."""

from dataclasses import replace
from decimal import Decimal

import pytest

from quartermaster.market.accrual import accrued
from quartermaster.model.agreements.agreement import Offer, State
from quartermaster.model.agreements.degradations import Cut
from quartermaster.model.billing.prices import Price
from quartermaster.services.agreements.admission import new_agreement
from quartermaster.store.billing.export import BilledPeriod
from tests.support.parts import ALICE, HOUR, MONDAY, once


def brokered(amount, sites):
    offer = Offer((once(1, 0, 10), once(4, 0, 20, name="disk")))
    agreement = new_agreement(ALICE, offer, offer, State.OBSERVED, MONDAY)
    sites = dict(zip(("main", "disk"), sites, strict=True))
    return replace(agreement, price=Price(Decimal(amount), "EUR"), sites=sites)


def amounts(versions, *hours, cuts=()):
    life, span = BilledPeriod("", MONDAY, MONDAY + 20 * HOUR), (MONDAY + h * HOUR for h in hours)
    return [each.amount for each in accrued(versions, life, *span, cuts, {})]


def test_a_brokers_price_is_spread_over_the_time_of_its_parts():
    versions = [brokered(60, ("east", "west"))]
    assert (amounts(versions, 0, 5), amounts(versions, 5, 24)) == ([10, 10], [10, 30])


def test_a_brokers_price_falls_by_the_share_that_a_peer_has_cut():
    versions, cuts = [brokered(60, ("east", "west"))], [("disk", Cut(MONDAY, MONDAY + 8 * HOUR, 1))]
    assert amounts(versions, 0, 5, cuts=cuts) == [10, 2.5]
    assert amounts(versions, 5, 24, cuts=cuts) == [10, 25.5]


@pytest.mark.parametrize(
    ("sites", "expected"), [(("east", "east"), [10, 10, 5, 15]), (("east", "west"), [10, 10])]
)
def test_a_running_agreement_that_changed_has_a_known_price_only_at_one_site(sites, expected):
    changed = replace(brokered(20, sites), version=2, changed_at=MONDAY + 5 * HOUR)
    assert amounts([brokered(60, sites), changed], 0, 24) == expected
