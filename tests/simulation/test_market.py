import math
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from quartermaster.simulation.market.engine import Market, MarketJob, Trace, draw_jobs
from quartermaster.simulation.market.figures import Figures, SeedValues
from quartermaster.simulation.market.findings import findings_of
from quartermaster.simulation.market.inputs import RECHARGING, STEADY, DemandLevel
from quartermaster.simulation.market.scenario import MarketScenario

SHIPPED = Path(__file__).parents[2] / "examples/scenarios/hybrid-market.toml"


def scenario(**changes):
    table = tomllib.loads(SHIPPED.read_text())
    for key, value in changes.items():
        table[key] = table[key] | value if isinstance(value, dict) else value
    return MarketScenario.model_validate(table)


def traded(*jobs, under=STEADY, **changes):
    """In a pool of 4 and 4 nodes, with 10 for each client at each step."""
    pool = {"leased": 4, "auctioned": 4} | changes.pop("pool", {})
    inputs = scenario(steps=20, pool=pool, **changes)
    numbered = [each._replace(id=nth) for nth, each in enumerate(jobs)]
    return Market(inputs, inputs.funding.fundings()[under]).run(numbered)


def job(step, client, nodes=4, steps=2, lease=False):
    return MarketJob(0, step, client, nodes, steps, lease)


def test_prices_and_shares_follow_bids_as_they_arrive_and_expire():
    # 20 over 4 steps is a bid of 5, and 30 over 2 steps one of 15.
    trace = traded(job(1, 0, steps=4), job(2, 1, nodes=2))
    assert trace.auction_prices[:6] == [0, 1.25, 5, 5, 1.25, 0]
    assert trace.lease_prices[:6] == [0, 2.5, 10, 10, 2.5, 0]
    # A quarter of what the one wants, and more than all that the other wants.
    assert trace.auction_shares == [1, 0.625, 0.625, 1]


def test_a_lease_keeps_its_price_and_leaves_the_change_in_the_bank_account():
    trace = traded(job(1, 0, steps=4), job(4, 1, lease=True), job(9, 1, steps=1))
    assert trace.lease_prices_paid == [2.5, 2.5]
    assert trace.auction_prices[9] == (100 - 2.5 * 4 * 2) / 4


@pytest.mark.parametrize(
    ("second", "leases"),
    [
        (job(1, 1, nodes=1, lease=True), 2),
        (job(1, 1, nodes=2, lease=True), 1),
        (job(2, 1, nodes=4, lease=True), 2),
        (job(2, 1, nodes=100_000, lease=True), 1),
    ],
)
def test_a_lease_that_does_not_fit_becomes_a_bid(second, leases):
    trace = traded(job(0, 0, nodes=3, lease=True), second)
    assert (trace.leases, trace.bids) == (leases, 2 - leases)
    assert set(trace.lease_shares) == {1}


@pytest.mark.parametrize(("floor", "leases"), [(1.25, 1), (1.26, 0)])
def test_a_lease_that_costs_more_than_the_balance_becomes_a_bid(floor, leases):
    trace = traded(job(0, 0, lease=True), pool={"lease_floor": floor})
    assert (trace.leases, trace.bids) == (leases, 1 - leases)


def test_a_spent_budget_buys_nothing_until_it_recharges():
    jobs = (job(step, 0, steps=1) for step in (3, 7, 8))
    trace = traded(*jobs, under=RECHARGING, funding={"recharge_steps": 5})
    assert trace.unfunded == 1
    assert {step: p for step, p in enumerate(trace.auction_prices) if p} == {3: 12.5, 8: 12.5}


def test_a_cap_and_a_share_to_spend_hold_a_bid_down():
    trace = traded(job(9, 0, steps=1), funding={"cap": 40}, clients={"spend": 0.5})
    assert trace.auction_prices[9] == 20 / 4


def test_jobs_are_poisson_with_the_stated_means():
    jobs = draw_jobs(scenario(), DemandLevel(20, 4), seed=1)
    for values, mean, variance in (
        (np.bincount([each.step for each in jobs]), 20, 20),
        ([each.nodes for each in jobs], 4, 3),
        ([each.steps for each in jobs], 10, 9),
    ):
        assert np.mean(values) == pytest.approx(mean, rel=0.03)
        assert np.var(values) == pytest.approx(variance, rel=0.15)


def test_a_ramp_settles_when_its_smoothed_price_is_within_a_tenth_of_its_level():
    ramp = Trace(auction_prices=[min(step, 40) for step in range(100)])
    figures = Figures.of([ramp, ramp])
    # The first five steps with a mean above 36 are those from 35 to 39.
    assert figures.settling_step.mean == 40
    assert figures.inflation.mean == pytest.approx(40 / 12)
    assert figures.late_drift.mean == 1
    assert math.isnan(figures.lease_share.mean)


def test_a_difference_within_the_noise_of_the_seeds_counts_for_nothing():
    assert SeedValues([2, 6, 10]).exceeds(SeedValues([1, 5, 9]))
    assert not SeedValues([9, 1, 8]).exceeds(SeedValues([1, 5, 9]))
    assert not SeedValues([9, math.nan, 20]).exceeds(SeedValues([1, 5, 9]))


def steady(value):
    return SeedValues([value, value])


def as_published(inflation):
    return {
        DemandLevel(rate, size): Figures(
            lease_share=steady(1),
            auction_share=steady(1 / rate / size),
            auction_price=steady(rate * size),
            lease_price=steady(2 * rate * size),
            lease_price_paid=steady(20),
            leased=steady(0.5),
            unfunded=steady(0),
            inflation=steady(inflation),
            late_drift=steady(1),
            settling_step=steady(rate * size),
            course=[],
        )
        for rate in (1, 2)
        for size in (1, 2)
    }


@pytest.mark.parametrize(
    ("funding", "figure", "value", "failing"),
    [
        (STEADY, "lease_share", 0.99, "1."),
        (STEADY, "auction_share", 0.5, "1."),
        (STEADY, "lease_price_paid", 4, "2."),
        (STEADY, "auction_price", 2, "3."),
        (RECHARGING, "lease_price", 4, "3."),
        (STEADY, "late_drift", 1.3, "4."),
        (STEADY, "settling_step", 1, "4."),
        (STEADY, "inflation", 1.05, "5. Steady"),
        (RECHARGING, "inflation", 1.2, "5. Self-recharging"),
    ],
)
def test_each_finding_fails_on_figures_that_contradict_it(funding, figure, value, failing):
    sweeps = {STEADY: as_published(2), RECHARGING: as_published(1)}
    assert all(finding.holds for finding in findings_of(sweeps))
    most = DemandLevel(2, 2)
    sweeps[funding][most] = replace(sweeps[funding][most], **{figure: steady(value)})
    (failed,) = (finding for finding in findings_of(sweeps) if not finding.holds)
    assert failed.claim.startswith(failing)
    assert funding in failed.claim.lower()


def test_the_shipped_scenario_is_the_published_experiment():
    shipped = scenario()
    assert (shipped.steps, shipped.pool.leased) == (1000, shipped.pool.auctioned)
    assert shipped.seeds >= 3
