"""Seeded runs with greedy tenants, against a pool in which all keep to their declarations.

Rule 1: an honest tenant always has at least what it has there. Rule 2: what is held is paid for.
Rule 3: however a tenant cancels, rebooks, changes or splits, its allowance is the reference's.
"""

import random
from collections import Counter
from dataclasses import replace
from datetime import timedelta

import pytest

from quartermaster.market.pricing import Prices
from quartermaster.model.accounts import Account
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.delivery.bursts import PartKey, Reading
from quartermaster.model.delivery.meters import PrometheusMeter
from quartermaster.planner.bursts.allowance import BurstAllowance
from quartermaster.planner.bursts.grants import grant_bursts
from quartermaster.services.accounts.management import add_account
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.delivery.bursts import Measurement, granting, update_bursts
from tests.reference.bursts import AssuredPool
from tests.support import PASSWORD
from tests.support.bursting import change, funds, open_bank
from tests.support.enforcing import hour
from tests.support.parts import once

pytestmark = pytest.mark.parametrize("dialect", ["sqlite"])

HONEST, GREEDY = ("alice", "bob"), ("carol", "dave")
TURN, TURNS, FUNDS = 240, 40, 1000


class Run:
    def __init__(self, yard, seed, extra_steps):
        self.yard, self.draw, self.extra_steps = yard, random.Random(seed), extra_steps
        # With next to no assurance, best effort takes all free room and prices are at their least.
        yard.size(12, assurance=0.001)
        yard.configure(meters={"compute": PrometheusMeter(url="http://127.0.0.1", query="up")})
        for name in GREEDY:
            add_account(yard.site, name, PASSWORD)
        open_bank(yard, **dict.fromkeys(HONEST + GREEDY, FUNDS))
        # The first has the real demand. In the second, all keep to their declarations.
        self.pools = self.reference, self.kept = [AssuredPool(12 - len(HONEST)) for _ in range(2)]
        self.terms, self.wishes = {}, {}
        # By agreement, in node-seconds above the floor.
        self.priced, self.had_assured, self.had_beyond = Counter(), Counter(), Counter()
        self.tenants, self.granted, self.seen = {}, {}, Counter()

    def play(self):
        self.yard.now = hour(0)
        for tenant in HONEST + GREEDY:
            self.book(tenant, 2 * TURNS)
        for turn in range(1, TURNS + 1):
            self.act(self.draw.choice(HONEST + GREEDY))
            self.wait_until(turn * TURN)
        for key in self.reference.parts:
            self.cancel(key)
        self.step()
        self.check_bills()
        return self.seen

    def act(self, tenant):
        parts = self.reference.parts
        own = [key for key in self.terms if key in parts and parts[key].tenant == tenant]
        own = [key for key in own if parts[key].end > self.reference.now]
        if not own:
            return self.book(tenant)
        key = self.draw.choice(own)
        if tenant in HONEST:
            self.wishes[key] = self.draw.randint(0, parts[key].layers[-1].top)
            return None
        way = self.draw.choice(["cancel", "rebook", "split", "change", "shorten"])
        self.seen[way] += 1
        if way in ("change", "shorten"):
            return self.change(key, way)
        self.cancel(key)
        for _ in range({"cancel": 0, "rebook": 1, "split": 2 if len(own) < 3 else 1}[way]):
            self.book(tenant)
        return None

    def points(self, floor):
        low, high = sorted(self.draw.sample(range(1, 9), 2))
        some, few = self.draw.uniform(0.05, 0.3), self.draw.uniform(0.02, 0.2)
        return (floor, 1 - some - few), (floor + low, some), (floor + high, few)

    def book(self, tenant, turns=None):
        now, points = self.reference.now, self.points(int(tenant in HONEST))
        end = now + TURN * (turns or self.draw.randint(5, 60))
        part = once(Pmf(points), now / 3600, end / 3600)
        # Ties go by the time of booking, and then by the random key.
        self.yard.now += timedelta.resolution
        key = self.yard.book(part, by=Account(tenant))
        for pool in self.pools:
            pool.book(key, tenant, points, end)
        self.terms[key], self.tenants[key], self.wishes[key] = part, tenant, 0

    def cancel(self, key):
        if self.reference.parts[key].end > self.reference.now:
            terminate(self.yard.site, Account(self.tenants[key]), key, None, self.yard.now)
            for pool in self.pools:
                pool.shorten(key, pool.now)

    def change(self, key, way):
        reference, part = self.reference, self.terms[key]
        if way == "shorten":
            end = min(reference.now + TURN * self.draw.randint(1, 5), reference.parts[key].end)
            for pool in self.pools:
                pool.shorten(key, end)
        else:
            end, points = reference.now + TURN * self.draw.randint(5, 60), self.points(0)
            for pool in self.pools:
                pool.redeclare(key, points, end)
            part = replace(part, intervals=once(Pmf(points)).intervals)
        self.terms[key] = replace(part, end=hour(end / 3600))
        assert change(self.yard, key, self.terms[key], by=Account(self.tenants[key])) is None

    def wait_until(self, end):
        reference = self.reference
        while reference.now < end:
            self.step()
            until = min(end, reference.now + TURN / (1 + self.extra_steps))
            seconds, _ = (pool.advance(until) for pool in self.pools)
            # An allowance runs out within a microsecond of when the reference says.
            self.yard.now = hour((reference.now + 1e-4 * (reference.now < end)) / 3600)
            for key, part in reference.parts.items():
                self.priced[key] += part.mean * seconds
                self.had_assured[key] += part.granted * seconds
                self.had_beyond[key] += (self.granted[key] - part.granted) * seconds

    def step(self):
        reference = self.reference
        for key, part in reference.parts.items():
            part.demand = part.layers[-1].top if part.tenant in GREEDY else self.wishes[key]
            self.kept.parts[key].demand = part.demand
        reference.decide(keeping=HONEST)
        self.kept.decide(keeping=HONEST + GREEDY)
        readings = {
            PartKey(key, "main"): Reading(
                0, part.demand if part.tenant in GREEDY else 1 + part.owed
            )
            for key, part in reference.parts.items()
        }
        states = update_bursts(
            self.yard.site, "compute", self.yard.now, Measurement(readings)
        ).states
        for key, part in reference.parts.items():
            state = states.get(PartKey(key, "main"))
            granted = self.granted[key] = state.granted if state else 0
            if part.tenant in GREEDY:
                assert state.assured == part.assured, "allowance"
            else:
                assert granted >= self.kept.parts[key].granted, "service"
            assert min(granted, part.owed) == part.granted, "service"
            self.seen["best effort"] += granted > part.owed
            self.seen["shortfall"] += part.tenant in HONEST and granted < part.owed
        assert sum(self.granted[key] for key in reference.parts) <= reference.room

    def check_bills(self):
        for tenant in HONEST + GREEDY:
            keys = [key for key, name in self.tenants.items() if name == tenant]
            due = sum(max(self.priced[k], self.had_assured[k]) + self.had_beyond[k] for k in keys)
            floor = TURN * TURNS * (tenant in HONEST)
            paid = FUNDS - funds(self.yard, tenant)
            assert paid == pytest.approx((due + floor) / 3600, abs=1e-3), "price"


@pytest.mark.parametrize(("seed", "extra_steps"), [(0, 0), (1, 0), (2, 0), (3, 0), (0, 1)])
def test_greed_gains_no_allowance_costs_the_price_and_harms_nobody(yard, seed, extra_steps):
    seen = Run(yard, seed, extra_steps).play()
    assert seen["best effort"]
    assert seen["shortfall"]


def _best_effort_stays(room, requests):
    return grant_bursts(room, [replace(r, assured=max(r.assured, r.held)) for r in requests])


def _nobody_keeps_a_place(room, requests):
    return grant_bursts(room, [replace(r, known=0, held=0, waiting=()) for r in requests])


@pytest.mark.parametrize(
    ("owner", "name", "broken", "finding"),
    [
        (BurstAllowance, "repay", lambda *_: 0, "(allowance|service)"),
        (Prices, "of_span", lambda *_: None, "price"),
        (granting, "grant_bursts", _best_effort_stays, "service"),
        (granting, "grant_bursts", _nobody_keeps_a_place, "service"),
    ],
)
def test_a_broken_rule_is_found(yard, monkeypatch, owner, name, broken, finding):
    monkeypatch.setattr(owner, name, broken)
    with pytest.raises(AssertionError, match=f"^{finding}"):
        Run(yard, 0, 0).play()
